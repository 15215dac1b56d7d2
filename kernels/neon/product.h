/* A strip times several tokens, by sdot on the operand's byte planes.
 *
 * Two sdot do 16 multiply-adds, where two smlal on int16 do 8. One block of eight rows stays in 16
 * registers while the tokens pass, and each sdot picks its four columns out of a plane's 16. */
#ifndef KERNELS_NEON_PRODUCT_H
#define KERNELS_NEON_PRODUCT_H

#include "kernels/neon/byte_dot.h"
#include "kernels/vector/product.h"
#include "kernels/vector/quantize.h"

enum {
    HELD_VECTORS = 2,
    PLANE_QUADS = VECTOR_BYTES / 4,
    RUN_TOKENS = 32, /* whose planes of one group fill 16 KiB of the first-level cache */
};

/* One block of one vector of rows. */
typedef struct {
    int8x16_t quads[BLOCK_QUADS]; /* level - zero */
    Lanes sub_scales[2];
    Lanes scale, min;
} HeldBlock;

/* One token's sums over a group so far: dots if the group has one scale, else scaled dots. */
typedef struct {
    Lanes dots[HELD_VECTORS];
    int64x2_t scaled[HELD_VECTORS][2]; /* lanes 0 and 1, then 2 and 3 */
} GroupSums;

SPECIALIZED void hold_block(Layout layout, Band band, size_t v, size_t block, HeldBlock *w)
{
    size_t codes = codes_offset(layout, band.blocks, block);
    UNROLLED
    for (size_t quad = 0; quad < BLOCK_QUADS; quad++)
        w->quads[quad] =
            (int8x16_t)((uint8x16_t)band_quad(layout, band, v, codes, quad) - layout.zero);
    size_t subs = BLOCK_COLUMNS / byte_dot_span(layout);
    UNROLLED
    for (size_t i = 0; i < subs; i++)
        w->sub_scales[i] =
            layout.sub_columns ? band_sub_scales(layout, band, v, block * subs + i) : splat(0);
    if (layout.block_scales)
        w->scale = band_scales(band, v, scale_offset(layout, block));
    if (layout.block_scales && layout.has_min)
        w->min = band_scales(band, v, min_offset(layout, block));
}

/* Adds 16 columns. */
SPECIALIZED Lanes add_plane_dot(Lanes sum, const int8x16_t quads[PLANE_QUADS], const int8_t *plane)
{
    int8x16_t x = (int8x16_t)load(plane);
    int32x4_t dot = vdotq_laneq_s32((int32x4_t)sum, quads[0], x, 0);
    dot = vdotq_laneq_s32(dot, quads[1], x, 1);
    dot = vdotq_laneq_s32(dot, quads[2], x, 2);
    return (Lanes)vdotq_laneq_s32(dot, quads[3], x, 3);
}

SPECIALIZED Lanes add_held_dot(Layout layout, Lanes sum, const HeldBlock *w, const OperandBytes *x,
                               size_t block)
{
    size_t span = byte_dot_span(layout);
    UNROLLED
    for (size_t first = 0; first < BLOCK_COLUMNS; first += span) {
        ByteDot dot = { { 0 }, { 0 } };
        UNROLLED
        for (size_t i = first; i < first + span; i += VECTOR_BYTES) {
            dot.low = add_plane_dot(dot.low, &w->quads[i / 4], &x->low[block * BLOCK_COLUMNS + i]);
            dot.high =
                add_plane_dot(dot.high, &w->quads[i / 4], &x->high[block * BLOCK_COLUMNS + i]);
        }
        sum = byte_dot_finish(layout, sum, dot, w->sub_scales[first / span]);
    }
    return sum;
}

SPECIALIZED void add_widened(int64x2_t sums[2], Lanes a, Lanes b)
{
    sums[0] = vmlal_s32(sums[0], vget_low_s32((int32x4_t)a), vget_low_s32((int32x4_t)b));
    sums[1] = vmlal_high_s32(sums[1], (int32x4_t)a, (int32x4_t)b);
}

SPECIALIZED void add_held_block(Layout layout, const HeldBlock w[HELD_VECTORS], size_t block,
                                const OperandGroup *x, const OperandBytes *bytes,
                                GroupSums *restrict sums)
{
    Lanes dots[HELD_VECTORS];
    UNROLLED
    for (size_t v = 0; v < HELD_VECTORS; v++)
        dots[v] = add_held_dot(layout, layout.block_scales ? splat(0) : sums->dots[v], &w[v], bytes,
                               block);
    UNROLLED
    for (size_t v = 0; v < HELD_VECTORS; v++) {
        if (!layout.block_scales) {
            sums->dots[v] = dots[v];
            continue;
        }
        add_widened(sums->scaled[v], dots[v], w[v].scale);
        if (layout.has_min)
            add_widened(sums->scaled[v], load_splat(&x->sum[block]), w[v].min);
    }
}

SPECIALIZED Lanes sub_min(Layout layout, Band band, size_t v, size_t block)
{
    return band_bytes(band, v, sub_mins_offset(layout, band.blocks), block) & 0xff;
}

/* Turns the dots of a group with one scale into scaled dots, and adds its minimums. */
SPECIALIZED void scale_dots(Layout layout, Band band, size_t first, const OperandGroup *x,
                            size_t tokens, GroupSums *restrict sums)
{
    Mins mins = mins_of(layout);
    UNROLLED
    for (size_t v = 0; v < HELD_VECTORS; v++) {
        Lanes scale = band_scales(band, first + v, scale_offset(layout, 0));
        Lanes min = layout.has_min ? band_scales(band, first + v, min_offset(layout, 0)) : scale;
        Lanes sub_mins[GROUP_BLOCKS];
        UNROLLED
        for (size_t block = 0; block < GROUP_BLOCKS; block++)
            sub_mins[block] =
                mins == MINS_OF_BLOCKS ? sub_min(layout, band, first + v, block) : splat(0);
        SubMins of_halves;
        if (mins == MINS_OF_HALVES)
            band_sub_mins(layout, band, first + v, &of_halves);
#pragma GCC unroll 1
        for (size_t t = 0; t < tokens; t++) {
            int64x2_t scaled[2] = { { 0 }, { 0 } };
            add_widened(scaled, sums[t].dots[v], scale);
            if (mins == MINS_OF_HALVES)
                add_widened(scaled, min_dot(mins, &of_halves, &x[t]), min);
            if (mins == MINS_OF_BLOCKS) {
                Lanes weighted = { 0 };
                UNROLLED
                for (size_t block = 0; block < GROUP_BLOCKS; block++)
                    weighted += sub_mins[block] * (uint32_t)x[t].sum[block];
                add_widened(scaled, weighted, min);
            }
            sums[t].scaled[v][0] = scaled[0];
            sums[t].scaled[v][1] = scaled[1];
        }
    }
}

SPECIALIZED void add_to_strip(const GroupSums *sums, int32_t shift, size_t lane,
                              StripValues *restrict out)
{
    UNROLLED
    for (size_t v = 0; v < HELD_VECTORS; v++) {
        const int64x2_t *scaled = sums->scaled[v];
        WideSums totals = load_sums(out->row, lane + v * LANES);
        totals.even += (Wide)vshlq_s64(vzip1q_s64(scaled[0], scaled[1]), vdupq_n_s64(shift));
        totals.odd += (Wide)vshlq_s64(vzip2q_s64(scaled[0], scaled[1]), vdupq_n_s64(shift));
        store_sums(out->row, lane + v * LANES, totals);
    }
}

/* Adds one group of the band that starts at `lane`, for up to RUN_TOKENS tokens. */
SPECIALIZED void add_run(Layout layout, Band band, size_t lane, const OperandGroup *x,
                         const OperandBytes *bytes, size_t tokens, StripValues *out)
{
    GroupSums sums[RUN_TOKENS];
#pragma GCC unroll 1
    for (size_t first = 0; first < BAND_VECTORS; first += HELD_VECTORS) {
#pragma GCC unroll 1
        for (size_t t = 0; t < tokens; t++) {
            UNROLLED
            for (size_t v = 0; v < HELD_VECTORS; v++) {
                if (layout.block_scales)
                    sums[t].scaled[v][0] = sums[t].scaled[v][1] = vdupq_n_s64(0);
                else
                    sums[t].dots[v] = splat(0);
            }
        }
#pragma GCC unroll 1
        for (size_t block = 0; block < band.blocks; block++) {
            if (first == 0 && lane == 0)
                prefetch_block(layout, band, (GROUP_BLOCKS + block) * block_share(layout));
            HeldBlock w[HELD_VECTORS];
            UNROLLED
            for (size_t v = 0; v < HELD_VECTORS; v++)
                hold_block(layout, band, first % BAND_VECTORS + v, block, &w[v]);
#pragma GCC unroll 1
            for (size_t t = 0; t < tokens; t++)
                add_held_block(layout, w, block, &x[t], &bytes[t], &sums[t]);
        }
        if (!layout.block_scales)
            scale_dots(layout, band, first, x, tokens, sums);
#pragma GCC unroll 1
        for (size_t t = 0; t < tokens; t++)
            add_to_strip(&sums[t], x[t].shift, lane + first * LANES, &out[t]);
    }
}

SPECIALIZED void strip_times_planes(Layout layout, const Matrix *matrix, size_t strip,
                                    const Operand *operand, StripValues *out)
{
    memset(out, 0, operand->tokens * sizeof *out);
    for (size_t plane = 0; plane < matrix->planes; plane++) {
        for (size_t group = 0; group < column_groups(matrix->columns); group++) {
            for (size_t t = 0; t < operand->tokens; t += RUN_TOKENS) {
                size_t index = operand_index(operand, group, t);
                size_t tokens = MIN(operand->tokens - t, (size_t)RUN_TOKENS);
#pragma GCC unroll 1
                for (size_t lane = 0; lane < STRIP_ROWS; lane += BAND_ROWS)
                    add_run(layout,
                            band_group(layout, matrix, strip * STRIP_ROWS + lane, plane, group),
                            lane, &operand->groups[index], &operand->bytes[index], tokens, out + t);
            }
        }
    }
}

/* One token, and weights too wide for a byte, go the way of every vector set. */
SPECIALIZED void neon_strip(Layout layout, const Matrix *matrix, size_t strip,
                            const Operand *operand, StripValues *out)
{
    if (level_bits(layout) > BYTE_DOT_MAX_BITS)
        sum_strip(layout, matrix, strip, operand, out);
    else if (operand->tokens > 1)
        strip_times_planes(layout, matrix, strip, operand, out);
    else
        strip_times_few(layout, matrix, strip, operand, out);
}

#define DEFINE_NEON_STRIP(name, ...)                                                               \
    static void neon_strip_##name(const Matrix *matrix, size_t strip, const Operand *operand,      \
                                  StripValues *out)                                                \
    {                                                                                              \
        neon_strip((Layout){ __VA_ARGS__ }, matrix, strip, operand, out);                          \
    }
EACH_LAYOUT(DEFINE_NEON_STRIP)

#define NAME_NEON_STRIP(name, ...) neon_strip_##name,

static inline void neon_product(const Matrix *matrix, size_t strip, const Operand *operand,
                                StripValues *out)
{
    static SumStrip *const strip_of[LAYOUT_COUNT] = { EACH_LAYOUT(NAME_NEON_STRIP) };
    strip_of[matrix->layout](matrix, strip, operand, out);
    round_sums(matrix, strip, operand, out);
}

static inline void neon_quantize(const Value *x, const Operand *operand, size_t token)
{
    vector_quantize(x, operand, token);
    if (operand->tokens > FEW_TOKENS)
        split_token(operand, token);
}

/* A 16-bit multiply-add takes one byte product from each plane. */
static inline uint64_t neon_probe_multiplies(size_t rounds)
{
    enum { CHAINS = 16 };
    Lanes sums[CHAINS], factor = splat((uint32_t)rounds);
    UNROLLED
    for (size_t i = 0; i < CHAINS; i++)
        sums[i] = splat((uint32_t)(rounds + i));
    for (size_t round = 0; round < rounds; round++) {
        UNROLLED
        for (size_t i = 0; i < CHAINS; i++)
            sums[i] = add_quad_dot(sums[i], sums[i], factor);
    }
    UNROLLED
    for (size_t i = 0; i < CHAINS; i++)
        __asm__ volatile("" : : "w"(sums[i]));
    return (uint64_t)rounds * CHAINS * VECTOR_BYTES / 2;
}

#endif
