/* Strip block_y() times the run of tokens block_x(), on int8 tiles. The warps share out the groups.
 * In the terms of Tile, a lane holds rows g + 8 i of the strip, and tokens 2 t and 2 t + 1 of each
 * eight. */
#include "kernels/nvidia/device/deliver.h"

enum {
    TILE_TOKENS = 8,
    RUN_TILES = RUN_TOKENS / TILE_TOKENS,
    LANE_ROWS = STRIP_ROWS / 8,
    LANE_TOKENS = 2 * RUN_TILES,
};

/* Each warp's sums so far. Registers are short. */
SHARED int64_t totals[MANY_WARPS][RUN_TOKENS][STRIP_ROWS];

DEVICE uint32_t lane_row(uint32_t i)
{
    return lane_index() / 4 + 8 * i;
}

DEVICE uint32_t lane_token(uint32_t i)
{
    return i / 2 * TILE_TOKENS + lane_index() % 4 * 2 + i % 2;
}

/* Past the end of the batch, the last token stands in. */
DEVICE GLOBAL const GpuGroup *group_in_run(const ProductParameters *p, uint32_t token,
                                           uint32_t group)
{
    return operand_group(p, MIN(block_x() * RUN_TOKENS + token, p->tokens - 1), group);
}

DEVICE uint32_t of_part(const QuadPlace *places, size_t field, size_t piece)
{
    int32_t choices[4];
    UNROLLED
    for (size_t t = 0; t < 4; t++) {
        const QuadPlace *place = &places[t];
        choices[t] = (int32_t)(field == 0   ? place->line
                               : field == 1 ? place->shift
                                            : place->mask)[piece];
    }
    return (uint32_t)of_four(choices, lane_index());
}

/* The place of quad 4 * half + t. */
DEVICE QuadPlace lane_place(Layout layout, uint32_t half)
{
    QuadPlace places[4], own;
    UNROLLED
    for (uint32_t t = 0; t < 4; t++)
        places[t] = place_of_quad(layout, 4 * half + t);
    UNROLLED
    for (size_t i = 0; i < QUAD_PIECES; i++) {
        own.line[i] = of_part(places, 0, i);
        own.shift[i] = of_part(places, 1, i);
        own.mask[i] = of_part(places, 2, i);
    }
    return own;
}

/* A lane's quads of one row of a block, by half. */
typedef struct {
    uint32_t low[2], high[2];
} RowQuads;

/* dots[i][half], for each of a Tile's four results. */
DEVICE void multiply_tile(Layout layout, const RowQuads *upper, const RowQuads *lower,
                          FourWords bytes, int32_t dots[4][2])
{
    const Tile zero = { { 0, 0, 0, 0 } };
    uint32_t low[2] = { bytes[0], bytes[1] }, high[2] = { bytes[2], bytes[3] };
    UNROLLED
    for (uint32_t half = 0; half < 2; half++) {
        /* By how many of the two factors are high bytes. */
        Tile none = zero, one = zero, both = zero;
        if (scales_halves(layout)) {
            none = tile_dot_16(upper->low[half], lower->low[half], low[half], zero);
            one = tile_dot_16(upper->low[half], lower->low[half], high[half], zero);
        } else if (half == 0) {
            none = tile_dot_32(upper->low, lower->low, low, zero);
            one = tile_dot_32(upper->low, lower->low, high, zero);
        }
        if (layout.bits == 16 && half == 0) {
            one = tile_dot_32(upper->high, lower->high, low, one);
            both = tile_dot_32(upper->high, lower->high, high, zero);
        }
        UNROLLED
        for (size_t i = 0; i < 4; i++)
            dots[i][half] = join_planes(none.sum[i], join_planes(one.sum[i], both.sum[i]));
    }
}

typedef struct {
    QuadPlace places[2];
    WeightGroup rows[LANE_ROWS];
    GLOBAL const GpuGroup *columns[RUN_TILES]; /* whose bytes the lane gives each tile */
    GLOBAL const GpuGroup *tokens[LANE_TOKENS];
    GroupSum sums[LANE_ROWS][LANE_TOKENS];
} LaneWork;

DEVICE void add_many(Layout layout, LaneWork *work, uint32_t block)
{
    RowQuads quads[LANE_ROWS];
    BlockFactors factors[LANE_ROWS];
    UNROLLED
    for (size_t r = 0; r < LANE_ROWS; r++) {
        factors[r] = take_factors(layout, &work->rows[r], block);
        UNROLLED
        for (size_t half = 0; half < 2; half++) {
            Quad quad = read_quad(layout, &work->rows[r], block, &work->places[half]);
            quads[r].low[half] = quad.low;
            quads[r].high[half] = quad.high;
        }
    }
    UNROLLED
    for (size_t tile = 0; tile < RUN_TILES; tile++) {
        FourWords bytes = read_four(work->columns[tile]->bytes[block][lane_index() % 4]);
        TwoWords half_sums[2] = { half_sums_of(layout, work->tokens[2 * tile], block),
                                  half_sums_of(layout, work->tokens[2 * tile + 1], block) };
        UNROLLED
        for (size_t r = 0; r < LANE_ROWS; r += 2) {
            int32_t dots[4][2];
            multiply_tile(layout, &quads[r], &quads[r + 1], bytes, dots);
            UNROLLED
            for (size_t i = 0; i < 4; i++)
                add_block(layout, &factors[r + i / 2], dots[i], half_sums[i % 2],
                          &work->sums[r + i / 2][2 * tile + i % 2]);
        }
    }
}

DEVICE void add_group(Layout layout, const ProductParameters *p, LaneWork *work, uint32_t plane,
                      uint32_t group)
{
    uint32_t blocks = group_blocks(layout, p, group);
    prefetch_group(layout, p, plane, group + warp_count());
    UNROLLED
    for (uint32_t r = 0; r < LANE_ROWS; r++)
        work->rows[r] = open_group(layout, p, lane_row(r), plane, group, blocks);
    UNROLLED
    for (uint32_t tile = 0; tile < RUN_TILES; tile++)
        work->columns[tile] = group_in_run(p, tile * TILE_TOKENS + lane_index() / 4, group);
    UNROLLED
    for (uint32_t t = 0; t < LANE_TOKENS; t++) {
        work->tokens[t] = group_in_run(p, lane_token(t), group);
        UNROLLED
        for (size_t r = 0; r < LANE_ROWS; r++)
            work->sums[r][t] = (GroupSum){ 0, 0, 0 };
    }
#pragma nounroll
    for (uint32_t block = 0; block < blocks; block++)
        add_many(layout, work, block);
    UNROLLED
    for (uint32_t t = 0; t < LANE_TOKENS; t++) {
        UNROLLED
        for (uint32_t r = 0; r < LANE_ROWS; r++)
            totals[warp_index()][lane_token(t)][lane_row(r)] +=
                group_total(&work->rows[r], &work->sums[r][t], work->tokens[t]->shift);
    }
}

DEVICE void product_many(Layout layout, const ProductParameters *p)
{
    UNROLLED
    for (uint32_t t = 0; t < LANE_TOKENS; t++) {
        UNROLLED
        for (uint32_t r = 0; r < LANE_ROWS; r++)
            totals[warp_index()][lane_token(t)][lane_row(r)] = 0;
    }
    LaneWork work;
    work.places[0] = lane_place(layout, 0);
    work.places[1] = lane_place(layout, 1);
#pragma nounroll
    for (uint32_t plane = 0; plane < p->planes; plane++) {
        prefetch_group(layout, p, plane, warp_index());
#pragma nounroll
        for (uint32_t group = warp_index(); group < column_groups(p->columns);
             group += warp_count())
            add_group(layout, p, &work, plane, group);
    }
    block_barrier();
    uint32_t first = block_x() * RUN_TOKENS, count = MIN(p->tokens - first, (uint32_t)RUN_TOKENS);
#pragma nounroll
    for (uint32_t token = warp_index(); token < count; token += warp_count()) {
        int64_t total = 0;
        for (uint32_t warp = 0; warp < warp_count(); warp++)
            total += totals[warp][token][lane_index()];
        deliver(p, first + token, total);
    }
}

#define KERNEL(name, ...)                                                                          \
    void k_many_##name(ProductParameters p)                                                        \
    {                                                                                              \
        product_many((Layout){ __VA_ARGS__ }, &p);                                                 \
    }
EACH_LAYOUT(KERNEL)
