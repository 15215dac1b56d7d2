#include "rt/sha256.h"

#include "rt/cpu.h"
#include "rt/sha256_blocks.h"

/* The first 32 fraction bits of the cube roots of the first 64 primes. */
const uint32_t sha256_round_constants[64] = {
    0x428A2F98, 0x71374491, 0xB5C0FBCF, 0xE9B5DBA5, 0x3956C25B, 0x59F111F1, 0x923F82A4, 0xAB1C5ED5,
    0xD807AA98, 0x12835B01, 0x243185BE, 0x550C7DC3, 0x72BE5D74, 0x80DEB1FE, 0x9BDC06A7, 0xC19BF174,
    0xE49B69C1, 0xEFBE4786, 0x0FC19DC6, 0x240CA1CC, 0x2DE92C6F, 0x4A7484AA, 0x5CB0A9DC, 0x76F988DA,
    0x983E5152, 0xA831C66D, 0xB00327C8, 0xBF597FC7, 0xC6E00BF3, 0xD5A79147, 0x06CA6351, 0x14292967,
    0x27B70A85, 0x2E1B2138, 0x4D2C6DFC, 0x53380D13, 0x650A7354, 0x766A0ABB, 0x81C2C92E, 0x92722C85,
    0xA2BFE8A1, 0xA81A664B, 0xC24B8B70, 0xC76C51A3, 0xD192E819, 0xD6990624, 0xF40E3585, 0x106AA070,
    0x19A4C116, 0x1E376C08, 0x2748774C, 0x34B0BCB5, 0x391C0CB3, 0x4ED8AA4A, 0x5B9CCA4F, 0x682E6FF3,
    0x748F82EE, 0x78A5636F, 0x84C87814, 0x8CC70208, 0x90BEFFFA, 0xA4506CEB, 0xBEF9A3F7, 0xC67178F2,
};

/* The same of the square roots of the first 8. */
static const uint32_t initial_state[8] = {
    0x6A09E667, 0xBB67AE85, 0x3C6EF372, 0xA54FF53A, 0x510E527F, 0x9B05688C, 0x1F83D9AB, 0x5BE0CD19,
};

static uint32_t rotate_right(uint32_t x, int bits)
{
    return x >> bits | x << (32 - bits);
}

static void expand_schedule(const uint8_t *block, uint32_t w[64])
{
    memcpy(w, block, SHA256_BLOCK);
    for (size_t i = 0; i < 16; i++)
        w[i] = __builtin_bswap32(w[i]);
    for (size_t i = 16; i < 64; i++) {
        uint32_t s0 = rotate_right(w[i - 15], 7) ^ rotate_right(w[i - 15], 18) ^ w[i - 15] >> 3;
        uint32_t s1 = rotate_right(w[i - 2], 17) ^ rotate_right(w[i - 2], 19) ^ w[i - 2] >> 10;
        w[i] = w[i - 16] + s0 + w[i - 7] + s1;
    }
}

void sha256_blocks_portable(uint32_t state[8], const uint8_t *blocks, size_t count)
{
    for (; count > 0; count--, blocks += SHA256_BLOCK) {
        uint32_t w[64];
        expand_schedule(blocks, w);
        uint32_t a = state[0], b = state[1], c = state[2], d = state[3];
        uint32_t e = state[4], f = state[5], g = state[6], h = state[7];
#pragma GCC unroll 8
        for (size_t i = 0; i < 64; i++) {
            uint32_t sum1 = rotate_right(e, 6) ^ rotate_right(e, 11) ^ rotate_right(e, 25);
            uint32_t sum0 = rotate_right(a, 2) ^ rotate_right(a, 13) ^ rotate_right(a, 22);
            uint32_t t1 = h + sum1 + ((e & f) ^ (~e & g)) + sha256_round_constants[i] + w[i];
            uint32_t t2 = sum0 + ((a & b) ^ (a & c) ^ (b & c));
            h = g, g = f, f = e, e = d + t1;
            d = c, c = b, b = a, a = t1 + t2;
        }
        state[0] += a, state[1] += b, state[2] += c, state[3] += d;
        state[4] += e, state[5] += f, state[6] += g, state[7] += h;
    }
}

static void compress(Sha256 *hash, const uint8_t *blocks, size_t count)
{
    if (cpu_has(CPU_SHA))
        sha256_blocks_hardware(hash->state, blocks, count);
    else
        sha256_blocks_portable(hash->state, blocks, count);
}

void sha256_init(Sha256 *hash)
{
    *hash = (Sha256){ 0 };
    memcpy(hash->state, initial_state, sizeof initial_state);
}

void sha256_update(Sha256 *hash, const void *bytes, size_t len)
{
    const uint8_t *next = bytes;
    while (len > 0) {
        size_t held = hash->len % SHA256_BLOCK, taken;
        if (held == 0 && len >= SHA256_BLOCK) {
            taken = len - len % SHA256_BLOCK;
            compress(hash, next, taken / SHA256_BLOCK);
        } else {
            taken = MIN(len, SHA256_BLOCK - held);
            memcpy(hash->pending + held, next, taken);
            if (held + taken == SHA256_BLOCK)
                compress(hash, hash->pending, 1);
        }
        hash->len += taken;
        next += taken;
        len -= taken;
    }
}

void sha256_final(Sha256 *hash, uint8_t digest[SHA256_BYTES])
{
    static const uint8_t padding[SHA256_BLOCK] = { 0x80 };
    uint64_t bits = __builtin_bswap64(hash->len * 8);
    sha256_update(hash, padding, SHA256_BLOCK - (hash->len + sizeof bits) % SHA256_BLOCK);
    sha256_update(hash, &bits, sizeof bits);
    for (size_t i = 0; i < SHA256_BYTES; i++)
        digest[i] = (uint8_t)(hash->state[i / 4] >> (24 - 8 * (i % 4)));
}

void sha256(const void *bytes, size_t len, uint8_t digest[SHA256_BYTES])
{
    Sha256 hash;
    sha256_init(&hash);
    sha256_update(&hash, bytes, len);
    sha256_final(&hash, digest);
}
