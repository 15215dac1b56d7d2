/* Tensor types, and the one unpacked form that every quantized type is read through. */
#ifndef GGUF_BLOCKS_H
#define GGUF_BLOCKS_H

#include "rt/base.h"

/* The supported types, by their numbers in the file. Any other number may appear in a tensor. */
typedef enum {
    GGUF_F32 = 0,
    GGUF_F16 = 1,
    GGUF_Q4_0 = 2,
    GGUF_Q4_1 = 3,
    GGUF_Q5_0 = 6,
    GGUF_Q5_1 = 7,
    GGUF_Q8_0 = 8,
    GGUF_Q2_K = 10,
    GGUF_Q3_K = 11,
    GGUF_Q4_K = 12,
    GGUF_Q5_K = 13,
    GGUF_Q6_K = 14,
    GGUF_IQ4_NL = 20,
    GGUF_IQ4_XS = 23,
    GGUF_BF16 = 30,
    GGUF_MXFP4 = 39,
} GgufType;

/* A code is its own level, or else has four bits and picks one from a table. */
typedef enum { TABLE_NONE, TABLE_IQ4, TABLE_FP4, TABLE_COUNT } LevelTable;

enum { TABLE_LEVELS = 16, IQ4_ZERO = 128, FP4_ZERO = 16 };

/* Each with its zero point added. FP4's are twice the values of E2M1. */
static const uint8_t level_tables[TABLE_COUNT][TABLE_LEVELS] = {
    [TABLE_IQ4] = { 1, 24, 45, 63, 79, 93, 106, 118, 129, 141, 153, 166, 181, 197, 217, 241 },
    [TABLE_FP4] = { 16, 17, 18, 19, 20, 22, 24, 28, 16, 15, 14, 13, 12, 10, 8, 4 },
};

static inline int code_level(LevelTable table, unsigned code)
{
    return table ? level_tables[table][code] : (int)code;
}

/* MXFP4's scale is a byte e, which for the levels above stands for 2^(e - MX_BIAS). */
enum { MX_VALUES = 32, MX_BIAS = 128, MX_NAN = 255 };

typedef struct {
    const char *name;
    uint16_t block_values; /* 1 for floats, else 32 or 256; 0 if the layout is not known */
    uint16_t block_bytes;
    bool supported;
    /* The rest is filled for supported quantized types only. */
    uint8_t code_bits; /* 2 to 6, or 8; 0 for F32, F16 and BF16 */
    uint8_t zero_point;
    bool has_min;
    LevelTable table;
} GgufTypeInfo;

/* Never NULL: a number nobody has assigned gets the name "unknown". */
const GgufTypeInfo *gguf_type_info(GgufType type);

/* Bytes in a row of `values` values, a whole number of blocks of a type with a known layout. */
size_t gguf_row_bytes(GgufType type, size_t values);

enum { BLOCK_MAX_VALUES = 256, BLOCK_SUB_VALUES = 16 };

/* value[i] = scale * sub_scale[i / 16] * (level - zero_point) + min * sub_min[i / 16], where the
 * level is code_level(table, code[i]).
 * Types of 32 values fill 32 codes and two sub entries, with sub_scale = sub_min = 1.
 * Q4_K and Q5_K repeat each sub entry (0..63) twice, and min_f16 is their dmin negated.
 * Q2_K has sub entries in 0..15, and the same min_f16.
 * Q6_K has sub_scale in -128..127, Q3_K in -32..31, and IQ4_XS repeats each (-32..31) twice. Their
 * sub_min = 0. Without a minimum, min_f16 = 0. MXFP4 has scale_e8m0, and scale_f16 = 0.
 * The scales are as in the file, so they may be NaN or infinite. */
typedef struct {
    uint8_t code[BLOCK_MAX_VALUES];
    int8_t sub_scale[BLOCK_MAX_VALUES / BLOCK_SUB_VALUES];
    uint8_t sub_min[BLOCK_MAX_VALUES / BLOCK_SUB_VALUES];
    uint16_t scale_f16, min_f16;
    uint8_t scale_e8m0;
} Block;

/* One block of a supported quantized type; the bytes may have any alignment. */
void block_unpack(GgufType type, const uint8_t *src, Block *out);
/* The inverse. Codes and sub entries must be in the type's range. */
void block_pack(GgufType type, const Block *block, uint8_t *dst);

#endif
