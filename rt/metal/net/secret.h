/* Numbers that nobody on the network can predict. */
#ifndef RT_METAL_NET_SECRET_H
#define RT_METAL_NET_SECRET_H

#include "rt/metal/net/wire.h"
#include "rt/sha256.h"

/* Fill it with os_entropy. */
typedef struct {
    uint8_t bytes[32];
} NetSecret;

static inline uint32_t secret_number(const NetSecret *secret, const void *subject, size_t len)
{
    Sha256 hash;
    uint8_t digest[SHA256_BYTES];
    sha256_init(&hash);
    sha256_update(&hash, secret->bytes, sizeof secret->bytes);
    sha256_update(&hash, subject, len);
    sha256_final(&hash, digest);
    return load_be32(digest);
}

#endif
