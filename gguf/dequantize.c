#include "gguf/quantize.h"
#include "rt/fixed/ieee.h"

enum { F16_FIXED_BITS = 24 };

/* Zeros take the sign that float arithmetic would give them, so the bits equal other tools'.
 * Bound: in units of 2^-24 a binary16 is below 2^40, and |sub_scale * code| <= 2^12. */
static bool dequantize_block(const GgufTypeInfo *info, const Block *block, uint32_t *out)
{
    if (!ieee_is_finite(IEEE_F16, block->scale_f16) || !ieee_is_finite(IEEE_F16, block->min_f16))
        return false;
    int64_t scale = ieee_to_fixed(IEEE_F16, block->scale_f16, F16_FIXED_BITS, INT64_MAX);
    int64_t min = ieee_to_fixed(IEEE_F16, block->min_f16, F16_FIXED_BITS, INT64_MAX);
    bool scale_negative = block->scale_f16 >> 15, min_negative = block->min_f16 >> 15;
    for (size_t i = 0; i < info->block_values; i++) {
        int sub_scale = block->sub_scale[i / BLOCK_SUB_VALUES];
        int code = code_level(info->table, block->code[i]) - info->zero_point;
        int64_t sum = scale * sub_scale * code + min * block->sub_min[i / BLOCK_SUB_VALUES];
        bool product_negative = scale_negative ^ (sub_scale < 0) ^ (code < 0);
        out[i] = sum ? ieee_encode(IEEE_F32, sum, -F16_FIXED_BITS)
                     : ieee_sign(IEEE_F32, product_negative && (min_negative || !info->has_min));
    }
    return true;
}

/* Both codes for zero give +0, as they do in ggml. */
static bool dequantize_mxfp4(const Block *block, uint32_t *out)
{
    uint32_t values[TABLE_LEVELS];
    for (unsigned code = 0; code < TABLE_LEVELS; code++)
        values[code] = ieee_encode(IEEE_F32, code_level(TABLE_FP4, code) - FP4_ZERO,
                                   block->scale_e8m0 - MX_BIAS);
    bool finite = block->scale_e8m0 != MX_NAN;
    for (size_t i = 0; i < MX_VALUES; i++) {
        out[i] = values[block->code[i]];
        finite &= ieee_is_finite(IEEE_F32, out[i]);
    }
    return finite;
}

__attribute__((flatten)) static bool widen(GgufType type, const uint8_t *src, size_t count,
                                           uint32_t *out)
{
    if (type == GGUF_F32)
        copy_bytes(out, src, count * sizeof *out);
    for (size_t i = 0; type == GGUF_BF16 && i < count; i++)
        out[i] = (uint32_t)(src[2 * i] | src[2 * i + 1] << 8) << 16;
    for (size_t i = 0; type == GGUF_F16 && i < count; i++)
        out[i] = ieee_convert(IEEE_F16, IEEE_F32, (uint32_t)(src[2 * i] | src[2 * i + 1] << 8));
    bool finite = true;
    for (size_t i = 0; i < count; i++)
        finite &= ieee_is_finite(IEEE_F32, out[i]);
    return finite;
}

bool dequantize_row(GgufType type, const uint8_t *src, size_t count, uint32_t *f32_bits)
{
    const GgufTypeInfo *info = gguf_type_info(type);
    ASSERT(info->supported && count % info->block_values == 0);
    if (!info->code_bits)
        return widen(type, src, count, f32_bits);
    Block block;
    for (size_t i = 0; i < count; i += info->block_values, src += info->block_bytes) {
        block_unpack(type, src, &block);
        if (!(type == GGUF_MXFP4 ? dequantize_mxfp4(&block, f32_bits + i)
                                 : dequantize_block(info, &block, f32_bits + i)))
            return false;
    }
    return true;
}
