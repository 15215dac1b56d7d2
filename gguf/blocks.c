/* The byte layouts of the quantized types. d and m are binary16.
 *   Q4_0  d, low[16]               Q4_1  d, m, low[16]              Q8_0  d, int8[32]
 *   Q5_0  d, high[4], low[16]      Q5_1  d, m, high[4], low[16]
 *   Q4_K  d, dmin, subs[12], low[128]
 *   Q5_K  d, dmin, subs[12], high[32], low[128]
 *   Q6_K  low[128], high[64], int8 sub_scale[16], d
 *   Q2_K  subs[16], low[64], d, dmin
 *   Q3_K  high[32], low[64], subs[12], d
 *   IQ4_NL  as Q4_0                MXFP4  e, low[16]
 *   IQ4_XS  d, high subs[2], low subs[4], eight times low[16]
 * Loading a model unpacks all of it, so the loops have fixed lengths and vectorize. */
#include "gguf/blocks.h"

enum { F16_SIGN = 0x8000, SUB_SCALE_ZERO = 32 /* of Q3_K and IQ4_XS */ };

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

/* In each half of 128 codes, bits 2 j and 2 j + 1 of byte i are the bottom of code 32 j + i. */
static void unpack_bit_pairs(const uint8_t *restrict src, uint8_t *restrict code)
{
    for (size_t j = 0; j < 8; j++) {
        for (size_t i = 0; i < 32; i++)
            code[32 * j + i] = src[j / 4 * 32 + i] >> j % 4 * 2 & 3;
    }
}

static void pack_bit_pairs(const uint8_t *restrict code, uint8_t *restrict dst)
{
    memset(dst, 0, BLOCK_MAX_VALUES / 4);
    for (size_t j = 0; j < 8; j++) {
        for (size_t i = 0; i < 32; i++)
            dst[j / 4 * 32 + i] |= (uint8_t)((code[32 * j + i] & 3) << j % 4 * 2);
    }
}

/* Each of subs[16] has a scale in its low half and a minimum in its high half. */
static void unpack_q2_k(const uint8_t *restrict src, Block *restrict out)
{
    for (size_t j = 0; j < 16; j++) {
        out->sub_scale[j] = (int8_t)(src[j] & 15);
        out->sub_min[j] = src[j] >> 4;
    }
    unpack_bit_pairs(src + 16, out->code);
    out->scale_f16 = load_u16(src + 80);
    out->min_f16 = load_u16(src + 82) ^ F16_SIGN;
}

static void pack_q2_k(const Block *block, uint8_t *dst)
{
    for (size_t j = 0; j < 16; j++)
        dst[j] = (uint8_t)(block->sub_scale[j] | block->sub_min[j] << 4);
    pack_bit_pairs(block->code, dst + 16);
    store_u16(dst + 80, block->scale_f16);
    store_u16(dst + 82, block->min_f16 ^ F16_SIGN);
}

/* Bit j of high[i] is bit 2 of code 32 j + i. subs[12] has sixteen six-bit scales: their nibbles,
 * and then the top of scale 4 j + i in bits 2 j and 2 j + 1 of byte i. */
static void unpack_q3_k(const uint8_t *restrict src, Block *restrict out)
{
    unpack_bit_pairs(src + 32, out->code);
    for (size_t j = 0; j < 8; j++) {
        for (size_t i = 0; i < 32; i++)
            out->code[32 * j + i] |= (uint8_t)((src[i] >> j & 1) << 2);
    }
    uint8_t low[16];
    unpack_nibbles(src + 96, 8, low);
    for (size_t j = 0; j < 16; j++)
        out->sub_scale[j] =
            (int8_t)((low[j] | (src[104 + j % 4] >> j / 4 * 2 & 3) << 4) - SUB_SCALE_ZERO);
    __builtin_memset(out->sub_min, 0, sizeof out->sub_min);
    out->scale_f16 = load_u16(src + 108);
    out->min_f16 = 0;
}

static void pack_q3_k(const Block *block, uint8_t *dst)
{
    memset(dst, 0, 108);
    for (size_t i = 0; i < BLOCK_MAX_VALUES; i++)
        dst[i % 32] |= (uint8_t)(block->code[i] >> 2 << i / 32);
    pack_bit_pairs(block->code, dst + 32);
    for (size_t j = 0; j < 16; j++) {
        int sub = block->sub_scale[j] + SUB_SCALE_ZERO;
        dst[96 + j % 8] |= (uint8_t)((sub & 15) << j / 8 * 4);
        dst[104 + j % 4] |= (uint8_t)(sub >> 4 << j / 4 * 2);
    }
    store_u16(dst + 108, block->scale_f16);
}

/* The eight six-bit scales have their top two bits in order, and then their nibbles in order. */
static void unpack_iq4_xs(const uint8_t *restrict src, Block *restrict out)
{
    for (size_t j = 0; j < 8; j++) {
        int low = src[4 + j / 2] >> j % 2 * 4 & 15, high = load_u16(src + 2) >> 2 * j & 3;
        out->sub_scale[2 * j] = out->sub_scale[2 * j + 1] =
            (int8_t)((low | high << 4) - SUB_SCALE_ZERO);
        unpack_nibbles(src + 8 + 16 * j, 16, out->code + 32 * j);
    }
    __builtin_memset(out->sub_min, 0, sizeof out->sub_min);
    out->scale_f16 = load_u16(src);
    out->min_f16 = 0;
}

static void pack_iq4_xs(const Block *block, uint8_t *dst)
{
    memset(dst, 0, 8);
    store_u16(dst, block->scale_f16);
    for (size_t j = 0; j < 8; j++) {
        int sub = block->sub_scale[2 * j] + SUB_SCALE_ZERO;
        dst[2 + j / 4] |= (uint8_t)(sub >> 4 << j % 4 * 2);
        dst[4 + j / 2] |= (uint8_t)((sub & 15) << j % 2 * 4);
        pack_nibbles(block->code + 32 * j, 16, dst + 8 + 16 * j);
    }
}

static void unpack_mxfp4(const uint8_t *restrict src, Block *restrict out)
{
    out->scale_e8m0 = src[0];
    out->scale_f16 = out->min_f16 = 0;
    out->sub_scale[0] = out->sub_scale[1] = 1;
    out->sub_min[0] = out->sub_min[1] = 1;
    unpack_nibbles(src + 1, 16, out->code);
}

static void pack_mxfp4(const Block *block, uint8_t *dst)
{
    dst[0] = block->scale_e8m0;
    pack_nibbles(block->code, 16, dst + 1);
}

/* Flattened, so that each case is compiled for its own constants. */
__attribute__((flatten)) void block_unpack(GgufType type, const uint8_t *src, Block *out)
{
    switch (type) {
    case GGUF_Q4_0:
    case GGUF_IQ4_NL:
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
    case GGUF_Q2_K:
        unpack_q2_k(src, out);
        break;
    case GGUF_Q3_K:
        unpack_q3_k(src, out);
        break;
    case GGUF_IQ4_XS:
        unpack_iq4_xs(src, out);
        break;
    case GGUF_MXFP4:
        unpack_mxfp4(src, out);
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
    else if (type == GGUF_Q2_K)
        pack_q2_k(block, dst);
    else if (type == GGUF_Q3_K)
        pack_q3_k(block, dst);
    else if (type == GGUF_IQ4_XS)
        pack_iq4_xs(block, dst);
    else if (type == GGUF_MXFP4)
        pack_mxfp4(block, dst);
    else if (info->block_values == BLOCK_MAX_VALUES)
        pack_k(block, info->code_bits, dst);
    else
        pack_small(block, info->code_bits, info->has_min, dst);
}
