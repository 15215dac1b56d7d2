/* The two products of attention, which have one form: a few vectors of int16, queries or weights,
 * times lines that hold a pair of numbers in each lane, for a key or for a channel. */
#ifndef KERNELS_VECTOR_HEAD_DOTS_H
#define KERNELS_VECTOR_HEAD_DOTS_H

#include "kernels/vector/lanes.h"

enum { QUERY_RUN = 6, DOTS_AT_ONCE = TILE_KEYS, MOST_DOT_VECTORS = 4 };

/* The spare line keeps a run's vectors out of each other's cache sets. */
typedef int16_t HeadCodes[MAX_HEAD_SIZE + CACHE_LINE / sizeof(int16_t)];
typedef Lanes HeadDots[QUERY_RUN][DOTS_AT_ONCE / LANES];

/* Bytes to ask for while the multiplies run. */
typedef struct {
    const uint8_t *next, *end;
} Ahead;

static inline Ahead ahead_of(const uint8_t *bytes, size_t size)
{
    return (Ahead){ bytes, bytes + size };
}

/* Fewer vectors take more lanes at a time, to fill the registers with sums. */
SPECIALIZED size_t dot_vectors(size_t count)
{
    return MIN(count <= QUERY_RUN / 2 ? (size_t)MOST_DOT_VECTORS : 2,
               (size_t)BLOCK_COLUMNS / LANES);
}

SPECIALIZED void add_line_dots(size_t count, const int16_t *codes, const int16_t *line,
                               Lanes sums[QUERY_RUN][MOST_DOT_VECTORS])
{
    UNROLLED
    for (size_t q = 0; q < count; q++) {
        Lanes two = load_splat((const uint8_t *)codes + q * sizeof(HeadCodes));
        UNROLLED
        for (size_t v = 0; v < dot_vectors(count); v++)
            sums[q][v] = add_pair_dot(sums[q][v], two, load(line + 2 * v * LANES));
        if (count == QUERY_RUN / 2) /* twelve sums leave no room for four lines */
            forget_loads();
    }
}

SPECIALIZED void dots_of_run(size_t count, const HeadCodes *vectors, const int16_t *lines,
                             size_t line_lanes, size_t pairs, size_t lanes, Ahead *ahead,
                             HeadDots dots)
{
    size_t width = dot_vectors(count), step_bytes = 2 * width * VECTOR_BYTES;
    const uint8_t *next = ahead->next;
    for (size_t first = 0; first < lanes; first += width * LANES) {
        Lanes sums[QUERY_RUN][MOST_DOT_VECTORS];
        UNROLLED
        for (size_t q = 0; q < count; q++) {
            UNROLLED
            for (size_t v = 0; v < width; v++)
                sums[q][v] = splat(0);
        }
        const int16_t *line = lines + 2 * first, *codes = *vectors;
        const int16_t *end = codes + 4 * ((pairs + 1) / 2);
        size_t stride = next < ahead->end ? step_bytes : 0;
#pragma GCC unroll 1
        do {
            UNROLLED
            for (size_t i = 0; i < step_bytes; i += CACHE_LINE)
                __builtin_prefetch(next + i);
            next += stride;
            add_line_dots(count, codes, line, sums);
            add_line_dots(count, codes + 2, line + 2 * line_lanes, sums);
            line += 4 * line_lanes;
            codes += 4;
        } while (codes != end);
        UNROLLED
        for (size_t q = 0; q < count; q++) {
            UNROLLED
            for (size_t v = 0; v < width; v++)
                dots[q][first / LANES + v] = sums[q][v];
        }
    }
    ahead->next = next;
}

/* dots[q] gets, for the first `lanes` lanes at least, the sum over `pairs` lines of that line times
 * that pair of vectors[q]. With an odd number of pairs, the next must be zero in every vector. */
__attribute__((noinline)) static void head_dots(size_t count, const HeadCodes *vectors,
                                                const int16_t *lines, size_t line_lanes,
                                                size_t pairs, size_t lanes, Ahead *ahead,
                                                HeadDots dots)
{
    UNROLLED
    for (size_t length = 1; length <= QUERY_RUN; length++) {
        if (count == length)
            dots_of_run(length, vectors, lines, line_lanes, pairs, lanes, ahead, dots);
    }
}

/* sums += dots * unit, for whole blocks of channels. */
static inline void add_channel_dots(int64_t *sums, const Lanes *dots, size_t channels,
                                    uint32_t unit)
{
    for (size_t first = 0; first < channels; first += BLOCK_COLUMNS) {
        UNROLLED
        for (size_t lane = 0; lane < BLOCK_COLUMNS; lane += LANES) {
            WideSums wide = load_sums(sums + first, lane);
            Lanes dot = dots[(first + lane) / LANES];
            wide.even += multiply_even(dot, splat(unit));
            wide.odd += multiply_even(odd_lanes(dot), splat(unit));
            store_sums(sums + first, lane, wide);
        }
    }
}

#endif
