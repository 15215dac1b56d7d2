/* SHA-256's compression function over count 64-byte blocks, in two forms with equal results. */
#ifndef RT_SHA256_BLOCKS_H
#define RT_SHA256_BLOCKS_H

#include "rt/sha256.h"

extern const uint32_t sha256_round_constants[64];

void sha256_blocks_portable(uint32_t state[8], const uint8_t *blocks, size_t count);
/* Needs CPU_SHA. */
void sha256_blocks_hardware(uint32_t state[8], const uint8_t *blocks, size_t count);

#endif
