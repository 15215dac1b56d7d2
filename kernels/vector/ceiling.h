/* Probes of the machine's limits, with the set's own loads and multiply-add. */
#ifndef KERNELS_VECTOR_CEILING_H
#define KERNELS_VECTOR_CEILING_H

#include "kernels/vector/lanes.h"

static inline uint32_t vector_probe_reads(const uint32_t *words, size_t count, ReadPattern pattern)
{
    enum { LINE_WORDS = CACHE_LINE / sizeof *words };
    size_t length = count / pattern.streams;
    Lanes sum = { 0 };
    for (size_t at = 0; at < length; at += LINE_WORDS) {
        for (const uint32_t *line = words + at; line < words + count; line += length) {
            if (pattern.ahead)
                __builtin_prefetch((const uint8_t *)line + pattern.ahead);
            UNROLLED
            for (size_t i = 0; i < LINE_WORDS; i += LANES)
                sum += load(line + i);
        }
    }
    return sum_of_lanes(sum);
}

/* Each sum is also its own next factor, so that no multiply can be hoisted. Twelve chains hide the
 * latency of that, and fit sixteen registers. */
static inline uint64_t vector_probe_multiplies(size_t rounds)
{
    enum { CHAINS = 12 };
    Lanes sums[CHAINS], factor = splat((uint32_t)rounds);
    UNROLLED
    for (size_t i = 0; i < CHAINS; i++)
        sums[i] = splat((uint32_t)(rounds + i));
    for (size_t round = 0; round < rounds; round++) {
        UNROLLED
        for (size_t i = 0; i < CHAINS; i++)
            sums[i] = add_pair_dot(sums[i], sums[i], factor);
    }
    UNROLLED
    for (size_t i = 0; i < CHAINS; i++)
        __asm__ volatile("" : : "r"(sum_of_lanes(sums[i])));
    return (uint64_t)rounds * CHAINS * 2 * LANES;
}

#endif
