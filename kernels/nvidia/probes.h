/* What gpu-check's kernels, in device/probes.c, share with the code that checks them. */
#ifndef KERNELS_NVIDIA_PROBES_H
#define KERNELS_NVIDIA_PROBES_H

#include "rt/base.h"

enum { PROBE_THREADS = 256, PROBE_SMALL_WORDS = 256, PROBE_LARGE_WORDS = 48 * 256 };
/* What one block of k_probe_read adds up. */
enum { PROBE_READ_BYTES = 128 << 10 };

typedef struct {
    uint64_t in, out; /* GPU addresses of words */
    uint32_t count, value;
} ProbeParameters;

/* As long as parameters can be. */
typedef struct {
    uint64_t out;
    uint32_t first, unused[124], last;
} LongProbeParameters;

/* A permutation of the words, in which each bit depends on all. */
static inline uint32_t probe_mix(uint32_t x)
{
    x = (x ^ x >> 15) * 0x2c1b3c6du;
    x = (x ^ x >> 12) * 0x297a2d39u;
    return x ^ x >> 15;
}

/* What thread i of a grid gives, when its block exchanges `count` words of shared memory. */
static inline uint32_t probe_exchanged(uint32_t count, uint32_t i, uint32_t value)
{
    uint32_t sum = 0;
    for (uint32_t at = i % PROBE_THREADS; at < count; at += PROBE_THREADS)
        sum = 3 * sum + probe_mix(i / PROBE_THREADS * count + (count - 1 - at) + value);
    return sum;
}

#endif
