/* The byte layouts of the quantized types. d and m are binary16.
 *   Q4_0  d, low[16]               Q4_1  d, m, low[16]              Q8_0  d, int8[32]
 *   Q5_0  d, high[4], low[16]      Q5_1  d, m, high[4], low[16]
 *   Q4_K  d, dmin, subs[12], low[128]
 *   Q5_K  d, dmin, subs[12], high[32], low[128]
 *   Q6_K  low[128], high[64], int8 sub_scale[16], d
 * Loading a model unpacks all of it, so the loops have fixed lengths and vectorize. */
#include "gguf/blocks.h"

enum { F16_SIGN = 0x8000 };

static uint16_t load_u16(const uint8_t *src)
{
    return (uint16_t)(src[0] | src[1] << 8);
}

static void store_u16(uint8_t *dst, uint16_t value)
{
    dst[0] = (uint8_t)value;
    dst[1] = (uint8_t)(value >> 8);
}

/* Byte i of a run of `run` bytes holds code i in its low half and code run + i in its high half. */
static inline void unpack_nibbles(const uint8_t *restrict src, size_t run, uint8_t *restrict code)
{
    for (size_t i = 0; i < run; i++)
        code[i] = src[i] & 15;
    for (size_t i = 0; i < run; i++)
        code[run + i] = src[i] >> 4;
}

static inline void pack_nibbles(const uint8_t *restrict code, size_t run, uint8_t *restrict dst)
{
    for (size_t i = 0; i < run; i++)
        dst[i] = (uint8_t)((code[i] & 15) | code[run + i] << 4);
}

/* Bit i of the four bytes is bit 4 of code i. */
static inline void unpack_fifth_bits(const uint8_t *restrict high, uint8_t *restrict code)
{
    for (size_t i = 0; i < 4; i++) {
        /* Keeps bit k of the byte in lane k, then carries any such bit to the top of its lane. */
        uint64_t lanes = high[i] * UINT64_C(0x0101010101010101) & UINT64_C(0x8040201008040201);
        uint64_t tops = (lanes + UINT64_C(0x7f7f7f7f7f7f7f7f)) & UINT64_C(0x8080808080808080);
        uint64_t codes;
        __builtin_memcpy(&codes, code + 8 * i, sizeof codes);
        codes |= tops >> 3;
        __builtin_memcpy(code + 8 * i, &codes, sizeof codes);
    }
}

static inline void unpack_small(const uint8_t *restrict src, unsigned bits, bool has_min,
                                Block *restrict out)
{
    const uint8_t *codes = src + (has_min ? 4 : 2);
    out->scale_f16 = load_u16(src);
    out->min_f16 = has_min ? load_u16(src + 2) : 0;
    out->sub_scale[0] = out->sub_scale[1] = 1;
    out->sub_min[0] = out->sub_min[1] = 1;
    if (bits == 8) {
        for (size_t i = 0; i < 32; i++)
            out->code[i] = codes[i] ^ 0x80;
        return;
    }
    unpack_nibbles(codes + (bits == 5 ? 4 : 0), 16, out->code);
    if (bits == 5)
        unpack_fifth_bits(codes, out->code);
}

static void pack_small(const Block *block, unsigned bits, bool has_min, uint8_t *dst)
{
    uint8_t *codes = dst + (has_min ? 4 : 2);
    store_u16(dst, block->scale_f16);
    if (has_min)
        store_u16(dst + 2, block->min_f16);
    if (bits == 8) {
        for (size_t i = 0; i < 32; i++)
            codes[i] = block->code[i] ^ 0x80;
        return;
    }
    pack_nibbles(block->code, 16, codes + (bits == 5 ? 4 : 0));
    for (size_t i = 0; bits == 5 && i < 4; i++) {
        unsigned high = 0;
        for (size_t k = 0; k < 8; k++)
            high |= (unsigned)(block->code[8 * i + k] >> 4) << k;
        codes[i] = (uint8_t)high;
    }
}

/* subs[12] holds eight six-bit scales and minimums. Bytes 0-3 and 4-7 have the first four of each
 * in their low bits and the top bits of the other four above; bytes 8-11 have those nibbles. */
static inline void unpack_k(const uint8_t *restrict src, unsigned bits, Block *restrict out)
{
    const uint8_t *subs = src + 4, *high = src + 16, *low = src + (bits == 5 ? 48 : 16);
    out->scale_f16 = load_u16(src);
    out->min_f16 = load_u16(src + 2) ^ F16_SIGN;
    for (size_t j = 0; j < 4; j++) {
        out->sub_scale[2 * j] = out->sub_scale[2 * j + 1] = (int8_t)(subs[j] & 63);
        out->sub_min[2 * j] = out->sub_min[2 * j + 1] = subs[4 + j] & 63;
        out->sub_scale[8 + 2 * j] = out->sub_scale[9 + 2 * j] =
            (int8_t)((subs[8 + j] & 15) | (subs[j] >> 6) << 4);
        out->sub_min[8 + 2 * j] = out->sub_min[9 + 2 * j] =
            (uint8_t)(subs[8 + j] >> 4 | (subs[4 + j] >> 6) << 4);
    }
    for (size_t j = 0; j < 4; j++)
        unpack_nibbles(low + 32 * j, 32, out->code + 64 * j);
    /* Bit j of high[i] is bit 4 of code 32 j + i. */
    for (size_t j = 0; bits == 5 && j < 8; j++) {
        uint8_t bit = (uint8_t)(1 << j);
        for (size_t i = 0; i < 32; i++)
            out->code[32 * j + i] |= (uint8_t)(high[i] & bit ? 16 : 0);
    }
}

static void pack_k(const Block *block, unsigned bits, uint8_t *dst)
{
    uint8_t *subs = dst + 4, *high = dst + 16, *low = dst + (bits == 5 ? 48 : 16);
    store_u16(dst, block->scale_f16);
    store_u16(dst + 2, block->min_f16 ^ F16_SIGN);
    for (size_t j = 0; j < 4; j++) {
        uint8_t scale = (uint8_t)block->sub_scale[8 + 2 * j], min = block->sub_min[8 + 2 * j];
        subs[j] = (uint8_t)((uint8_t)block->sub_scale[2 * j] | (scale >> 4) << 6);
        subs[4 + j] = (uint8_t)(block->sub_min[2 * j] | (min >> 4) << 6);
        subs[8 + j] = (uint8_t)((scale & 15) | min << 4);
        pack_nibbles(block->code + 64 * j, 32, low + 32 * j);
    }
    for (size_t i = 0; bits == 5 && i < 32; i++) {
        unsigned fifths = 0;
        for (size_t j = 0; j < 8; j++)
            fifths |= (unsigned)(block->code[32 * j + i] >> 4) << j;
        high[i] = (uint8_t)fifths;
    }
}

/* In each half of 128 codes, bits 2 j and 2 j + 1 of high[i] are the top of code 32 j + i. */
static void unpack_q6_k(const uint8_t *restrict src, Block *restrict out)
{
    for (size_t half = 0; half < 2; half++) {
        const uint8_t *low = src + 64 * half, *high = src + 128 + 32 * half;
        uint8_t *code = out->code + 128 * half;
        for (size_t i = 0; i < 32; i++) {
            code[i] = (uint8_t)((low[i] & 15) | (high[i] << 4 & 48));
            code[32 + i] = (uint8_t)((low[32 + i] & 15) | (high[i] << 2 & 48));
            code[64 + i] = (uint8_t)(low[i] >> 4 | (high[i] & 48));
            code[96 + i] = (uint8_t)(low[32 + i] >> 4 | (high[i] >> 2 & 48));
        }
    }
    __builtin_memcpy(out->sub_scale, src + 192, sizeof out->sub_scale);
    __builtin_memset(out->sub_min, 0, sizeof out->sub_min);
    out->scale_f16 = load_u16(src + 208);
    out->min_f16 = 0;
}

static void pack_q6_k(const Block *block, uint8_t *dst)
{
    for (size_t half = 0; half < 2; half++) {
        const uint8_t *code = block->code + 128 * half;
        pack_nibbles(code, 64, dst + 64 * half);
        for (size_t i = 0; i < 32; i++)
            dst[128 + 32 * half + i] = (uint8_t)(code[i] >> 4 | (code[32 + i] & 48) >> 2 |
                                                 (code[64 + i] & 48) | (code[96 + i] & 48) << 2);
    }
    memcpy(dst + 192, block->sub_scale, sizeof block->sub_scale);
    store_u16(dst + 208, block->scale_f16);
}

/* Flattened, so that each case is compiled for its own constants. */
__attribute__((flatten)) void block_unpack(GgufType type, const uint8_t *src, Block *out)
{
    switch (type) {
    case GGUF_Q4_0:
        unpack_small(src, 4, false, out);
        break;
    case GGUF_Q4_1:
        unpack_small(src, 4, true, out);
        break;
    case GGUF_Q5_0:
        unpack_small(src, 5, false, out);
        break;
    case GGUF_Q5_1:
        unpack_small(src, 5, true, out);
        break;
    case GGUF_Q8_0:
        unpack_small(src, 8, false, out);
        break;
    case GGUF_Q4_K:
        unpack_k(src, 4, out);
        break;
    case GGUF_Q5_K:
        unpack_k(src, 5, out);
        break;
    default:
        ASSERT(type == GGUF_Q6_K);
        unpack_q6_k(src, out);
    }
}

void block_pack(GgufType type, const Block *block, uint8_t *dst)
{
    const GgufTypeInfo *info = gguf_type_info(type);
    ASSERT(info->code_bits);
    if (type == GGUF_Q6_K)
        pack_q6_k(block, dst);
    else if (info->block_values == BLOCK_MAX_VALUES)
        pack_k(block, info->code_bits, dst);
    else
        pack_small(block, info->code_bits, info->has_min, dst);
}
