/* Whole aligned cache lines, which a core writes without first reading them. The first and the
 * last line are unaligned, and overlap their neighbours. */
#include "rt/long_moves.h"

#include <arm_neon.h>

static size_t to_next_line(const void *address)
{
    return CACHE_LINE - (uintptr_t)address % CACHE_LINE;
}

static inline void copy_line(uint8_t *restrict to, const uint8_t *restrict from)
{
#pragma GCC unroll 4
    for (size_t i = 0; i < CACHE_LINE; i += sizeof(uint8x16_t))
        vst1q_u8(to + i, vld1q_u8(from + i));
}

static inline void fill_line(uint8_t *to, uint8_t byte)
{
#pragma GCC unroll 4
    for (size_t i = 0; i < CACHE_LINE; i += sizeof(uint8x16_t))
        vst1q_u8(to + i, vdupq_n_u8(byte));
}

void long_copy(void *restrict to, const void *restrict from, size_t len)
{
    uint8_t *target = to;
    const uint8_t *source = from;
    size_t last = len - CACHE_LINE;
    copy_line(target, source);
    for (size_t i = to_next_line(to); i < last; i += CACHE_LINE)
        copy_line(target + i, source + i);
    copy_line(target + last, source + last);
}

void long_fill(void *to, uint8_t byte, size_t len)
{
    uint8_t *target = to;
    size_t last = len - CACHE_LINE;
    fill_line(target, byte);
    for (size_t i = to_next_line(to); i < last; i += CACHE_LINE)
        fill_line(target + i, byte);
    fill_line(target + last, byte);
}
