/* Tells whether bytes are what they were before, at the speed of memory. The key is secret and
 * lasts for one process, so even a chosen change is missed about once in 2^63. */
#ifndef RT_CHECKSUM_H
#define RT_CHECKSUM_H

#include "rt/base.h"

enum { CHECKSUM_BLOCK_WORDS = 256 };

/* Fill it with os_entropy. */
typedef struct {
    uint64_t words[CHECKSUM_BLOCK_WORDS];
} ChecksumKey;

uint64_t checksum(const ChecksumKey *key, Str bytes);

#endif
