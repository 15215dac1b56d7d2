/* Probes of the machine's limits, in plain loops. */
#ifndef KERNELS_SCALAR_CEILING_H
#define KERNELS_SCALAR_CEILING_H

#include "kernels/kernels.h"

static inline uint32_t scalar_probe_reads(const uint32_t *words, size_t count, ReadPattern pattern)
{
    enum { LINE_WORDS = CACHE_LINE / sizeof *words };
    size_t length = count / pattern.streams;
    uint32_t sums[LINE_WORDS] = { 0 }, total = 0;
    for (size_t at = 0; at < length; at += LINE_WORDS) {
        for (const uint32_t *line = words + at; line < words + count; line += length) {
            if (pattern.ahead)
                __builtin_prefetch((const uint8_t *)line + pattern.ahead);
            for (size_t i = 0; i < LINE_WORDS; i++)
                sums[i] += line[i];
        }
    }
    for (size_t i = 0; i < LINE_WORDS; i++)
        total += sums[i];
    return total;
}

/* A dot product, which is the form that compilers give their best multiply-add. */
static inline uint64_t scalar_probe_multiplies(size_t rounds)
{
    int16_t a[GROUP_COLUMNS] = { 0 }, b[GROUP_COLUMNS] = { 0 };
    int32_t sum = 0;
    for (size_t round = 0; round < rounds; round++) {
        /* For all that the compiler knows, this reads the sum and changes the factors. */
        __asm__ volatile("" : : "r"(a), "r"(b), "r"(sum) : "memory");
        for (size_t i = 0; i < GROUP_COLUMNS; i++)
            sum += a[i] * b[i];
    }
    __asm__ volatile("" : : "r"(sum));
    return (uint64_t)rounds * GROUP_COLUMNS;
}

#endif
