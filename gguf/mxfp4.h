/* Makes MXFP4 blocks: a power of two, and 32 E2M1 numbers, whose sizes are 0, 0.5, 1, 1.5, 2, 3, 4
 * and 6. */
#ifndef GGUF_MXFP4_H
#define GGUF_MXFP4_H

#include "gguf/blocks.h"

/* Takes the least scale at which the largest size is at most 7, so that it lies in (3.5, 7] unless
 * the scale is the least of all. Each value then goes to its nearest code, and a tie to the even
 * one. Returns false if a value is not finite, or would not be once rounded. */
MUST_USE bool mxfp4_quantize(const uint32_t f32_bits[MX_VALUES], uint8_t *dst);

/* From compressed-tensors' form, in which byte j holds code 2 j below code 2 j + 1. */
void mxfp4_from_pairs(uint8_t scale_e8m0, const uint8_t pairs[MX_VALUES / 2], uint8_t *dst);

#endif
