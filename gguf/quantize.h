/* Rows of IEEE binary32 bits to and from the supported tensor types, in integer arithmetic. */
#ifndef GGUF_QUANTIZE_H
#define GGUF_QUANTIZE_H

#include "gguf/blocks.h"

/* Writes gguf_row_bytes(type, count) bytes; count is a whole number of blocks, of a type that
 * a mix can choose.
 * Returns false if a value is NaN or infinite, or too large for the type. */
MUST_USE bool quantize_row(GgufType type, const uint32_t *f32_bits, size_t count, uint8_t *dst);

/* The exact values, each rounded once to binary32. Returns false if one is NaN or infinite. */
MUST_USE bool dequantize_row(GgufType type, const uint8_t *src, size_t count, uint32_t *f32_bits);

#endif
