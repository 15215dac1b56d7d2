/* A strip's group times many tokens, for layouts with a scale to each block.
 *
 * A step is one block of one panel by eight tokens. Both planes of each token are rows of the same
 * tile, so a step takes one tile product and one store, and its 64-bit totals fit 16 registers.
 * Scaling takes 56 vector instructions a step and sets the pace, so the tiles run ahead of it. */
#ifndef KERNELS_AMX_BLOCK_SCALES_H
#define KERNELS_AMX_BLOCK_SCALES_H

#include "kernels/amx/tiles.h"

enum { BLOCK_TILE_TOKENS = TILE_HEIGHT / 2, STEPS_AHEAD = 4 };

typedef struct {
    Lanes codes[BLOCK_QUADS]; /* level - zero, as signed bytes */
    Lanes scale, min;
    size_t column; /* within the group */
} SignedBlock;

SPECIALIZED void unpack_blocks(Layout layout, Band band, size_t panel, SignedBlock *restrict out)
{
    typedef VECTOR_OF(uint8_t) FourBytes;
#pragma GCC unroll 1
    for (size_t block = 0; block < band.blocks; block++) {
        size_t codes = codes_offset(layout, band.blocks, block);
        UNROLLED
        for (size_t quad = 0; quad < BLOCK_QUADS; quad++)
            out[block].codes[quad] =
                (Lanes)((FourBytes)band_quad(layout, band, panel, codes, quad) - layout.zero);
        out[block].column = block * BLOCK_COLUMNS;
        out[block].scale = band_scales(band, panel, scale_offset(layout, block));
        if (layout.has_min)
            out[block].min = band_scales(band, panel, min_offset(layout, block));
    }
}

/* The tiles' place in the work. Steps go through blocks, then panels, then tokens. */
typedef struct {
    size_t turn;
    const SignedBlock *weights;
    const OperandBytes *tokens;
} TileCursor;

/* Takes turns among the tiles, so that none is written while an earlier step still needs it. */
#define RUN_STEP(turn, planes, codes, dots)                                                        \
    do {                                                                                           \
        TILE_ZERO(SUMS_0 + (turn));                                                                \
        TILE_LOAD(OPERAND_0 + (turn) % 2, planes, PLANE_STRIDE);                                   \
        TILE_LOAD(WEIGHTS_0 + (turn) % 2, codes, LINE_BYTES);                                      \
        TILE_DOT_SIGNED(SUMS_0 + (turn), OPERAND_0 + (turn) % 2, WEIGHTS_0 + (turn) % 2);          \
        TILE_STORE(SUMS_0 + ((turn) ^ 2), (dots)[(turn) ^ 2], LINE_BYTES);                         \
    } while (0)

/* Starts a step, and stores the dots of the one two before, which are ready by now. Past the end,
 * it repeats the last tokens and nothing reads the result. */
SPECIALIZED void run_step(TileCursor *at, const SignedBlock *w, size_t blocks, TokenGroups x,
                          Lanes dots[STEPS_AHEAD][TILE_HEIGHT])
{
    const int8_t *planes = &at->tokens->low[at->weights->column];
    const Lanes *codes = at->weights->codes;
    if (at->turn == 0)
        RUN_STEP(0, planes, codes, dots);
    else if (at->turn == 1)
        RUN_STEP(1, planes, codes, dots);
    else if (at->turn == 2)
        RUN_STEP(2, planes, codes, dots);
    else
        RUN_STEP(3, planes, codes, dots);
    at->turn = (at->turn + 1) % STEPS_AHEAD;
    if (__builtin_expect(++at->weights == &w[STRIP_PANELS * blocks], false)) {
        at->weights = w;
        at->tokens = MIN(at->tokens + BLOCK_TILE_TOKENS, &x.bytes[x.count - BLOCK_TILE_TOKENS]);
    }
}

SPECIALIZED void add_step_dots(bool has_min, const Lanes dots[TILE_HEIGHT], const SignedBlock *w,
                               const OperandGroup *x, size_t block,
                               WideSums totals[BLOCK_TILE_TOKENS])
{
    UNROLLED
    for (size_t t = 0; t < BLOCK_TILE_TOKENS; t++) {
        add_products(&totals[t], dots[2 * t] + (dots[2 * t + 1] << 8), w->scale);
        if (has_min) {
            Lanes sum = load_splat(&x[t].sum[block]);
            totals[t].even += multiply_even(sum, w->min);
            totals[t].odd += multiply_even(sum, odd_lanes(w->min));
        }
    }
}

/* Skips the tile's first `done` tokens. */
SPECIALIZED void add_totals(const WideSums totals[BLOCK_TILE_TOKENS], size_t done,
                            const OperandGroup *x, size_t panel, StripValues *out)
{
    UNROLLED
    for (size_t t = 0; t < BLOCK_TILE_TOKENS; t++) {
        if (t >= done)
            add_shifted(&out[t], panel * LANES, totals[t], x[t].shift);
    }
}

/* w holds the first panel's blocks, and then the second's. */
SPECIALIZED void add_blocks(bool has_min, const SignedBlock *w, size_t blocks, TokenGroups x,
                            Lookahead ahead, StripValues *out)
{
    Lanes dots[STEPS_AHEAD][TILE_HEIGHT];
    TileCursor at = { 0, w, x.bytes };
    do
        run_step(&at, w, blocks, x, dots);
    while (at.turn);
    for (size_t token = 0; token < x.count; token += BLOCK_TILE_TOKENS) {
        size_t start = tile_start(x, token, BLOCK_TILE_TOKENS);
#pragma GCC unroll 1
        for (size_t panel = 0; panel < STRIP_PANELS; panel++) {
            WideSums totals[BLOCK_TILE_TOKENS] = { 0 };
#pragma GCC unroll 1
            for (size_t block = 0; block < blocks; block++) {
                const Lanes *ready = dots[at.turn];
                prefetch_plane(x, 2 * (token + BLOCK_TILE_TOKENS) + panel * GROUP_BLOCKS + block);
                run_step(&at, w, blocks, x, dots);
                look_ahead(&ahead);
                add_step_dots(has_min, ready, &w[panel * blocks + block], &x.groups[start], block,
                              totals);
            }
            add_totals(totals, token - start, &x.groups[start], panel, &out[start]);
        }
    }
}

#endif
