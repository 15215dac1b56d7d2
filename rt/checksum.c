/* UMAC's NH hash shortens each block to 16 bytes, and SHA-256 joins those. */
#include "rt/checksum.h"

#include "rt/fixed/round.h"
#include "rt/sha256.h"

static void add_block(Sha256 *hash, const ChecksumKey *key, const uint8_t *block)
{
    Uint128 sum = 0;
    for (size_t i = 0; i < CHECKSUM_BLOCK_WORDS; i += 2) {
        uint64_t pair[2];
        memcpy(pair, block + i * sizeof *pair, sizeof pair);
        sum += (Uint128)(pair[0] + key->words[i]) * (pair[1] + key->words[i + 1]);
    }
    sha256_update(hash, &sum, sizeof sum);
}

uint64_t checksum(const ChecksumKey *key, Str bytes)
{
    Sha256 hash;
    sha256_init(&hash);
    sha256_update(&hash, &bytes.len, sizeof bytes.len);
    uint8_t last[sizeof *key] = { 0 }, digest[SHA256_BYTES];
    size_t whole = bytes.len / sizeof last * sizeof last;
    for (size_t at = 0; at < whole; at += sizeof last)
        add_block(&hash, key, bytes.ptr + at);
    if (whole < bytes.len)
        add_block(&hash, key, memcpy(last, bytes.ptr + whole, bytes.len - whole));
    sha256_final(&hash, digest);
    uint64_t result;
    memcpy(&result, digest, sizeof result);
    return result;
}
