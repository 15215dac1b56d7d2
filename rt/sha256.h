/* SHA-256 (FIPS 180-4), on the CPU's SHA instructions where it has them. */
#ifndef RT_SHA256_H
#define RT_SHA256_H

#include "rt/base.h"

enum { SHA256_BYTES = 32, SHA256_HEX_SIZE = 2 * SHA256_BYTES + 1, SHA256_BLOCK = 64 };

/* A plain value: copy it to take the digest so far and carry on. */
typedef struct {
    uint32_t state[8];
    uint64_t len;
    uint8_t pending[SHA256_BLOCK];
} Sha256;

void sha256_init(Sha256 *hash);
void sha256_update(Sha256 *hash, const void *bytes, size_t len);
void sha256_final(Sha256 *hash, uint8_t digest[SHA256_BYTES]);

void sha256(const void *bytes, size_t len, uint8_t digest[SHA256_BYTES]);

#endif
