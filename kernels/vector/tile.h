/* The inner loop of a product of many tokens: a band by up to TILE_TOKENS, in registers.
 *
 * With CROSS_PRODUCTS, four columns take one multiply instruction, by Winograd's identity
 *     (w0 + x2)(w2 + x0) + (w1 + x3)(w3 + x1) = w.x + (w0 w2 + w1 w3) + (x0 x2 + x1 x3),
 * whose last two terms are known for each row and each token. It is exact modulo 2^32, and
 * OPERAND_LIMIT keeps each factor within int16. A block's dot keeps the weights' terms, which add
 * at most 2^18 to it. */
#ifndef KERNELS_VECTOR_TILE_H
#define KERNELS_VECTOR_TILE_H

#include "kernels/vector/unpack.h"

enum {
    STRIP_BANDS = STRIP_ROWS / BAND_ROWS,
    BAND_PANELS = BAND_ROWS / PANEL_ROWS,
    TURN_COLUMNS = 8, /* of the loop; unrolling further is slower */
    GROUP_TURNS = GROUP_COLUMNS / TURN_COLUMNS,
};

typedef Lanes TileDots[TILE_TOKENS][BAND_VECTORS];

/* What a tile asks for, a little in each turn: the next tile's tokens and the next weights. */
typedef struct {
    uintptr_t tokens, weights;
    size_t weight_stride, panel_distance;
} TileAhead;

SPECIALIZED Lanes add_words(Lanes a, Lanes b)
{
    return (Lanes)((Words)a + (Words)b);
}

/* `codes` are the first token's. */
SPECIALIZED void multiply_quad(const Lanes pairs[2][BAND_VECTORS], const uint8_t *codes,
                               size_t tokens, TileDots dots)
{
    const Lanes *w01 = pairs[0], *w23 = pairs[1];
    UNROLLED
    for (size_t t = 0; t < tokens; t++) {
        const uint8_t *x = codes + t * sizeof(OperandGroup);
        Lanes x01 = load_splat(x), x23 = load_splat(x + 2 * sizeof(int16_t));
        UNROLLED
        for (size_t v = 0; v < BAND_VECTORS; v++) {
            if (CROSS_PRODUCTS)
                dots[t][v] =
                    add_pair_dot(dots[t][v], add_words(w01[v], x23), add_words(w23[v], x01));
            else
                dots[t][v] = add_pair_dot(add_pair_dot(dots[t][v], w01[v], x01), w23[v], x23);
        }
    }
}

SPECIALIZED Lanes starting_dot(bool block_scales, const UnpackedBand *w, const OperandGroup *x,
                               size_t block, size_t v)
{
    if (!CROSS_PRODUCTS)
        return splat(0);
    return block_scales ? load_splat(&x->cross[block]) : load_splat(&x->cross_total) - w->cross[v];
}

/* The bytes of the next tile's tokens that one turn asks for. */
SPECIALIZED size_t token_stride(size_t tokens)
{
    return tokens * sizeof(OperandGroup) / GROUP_TURNS / STRIP_BANDS;
}

SPECIALIZED void prefetch_turn(size_t tokens, TileAhead *ahead)
{
    UNROLLED
    for (size_t i = 0; i < token_stride(tokens); i += CACHE_LINE)
        prefetch(ahead->tokens + i);
    ahead->tokens += token_stride(tokens);
    UNROLLED
    for (size_t panel = 0; panel < BAND_PANELS; panel++)
        prefetch(ahead->weights + panel * ahead->panel_distance);
    ahead->weights += ahead->weight_stride;
}

/* Writes the dots of each block, or of the whole group. */
SPECIALIZED void multiply_tile(bool block_scales, size_t tokens, const UnpackedBand *w,
                               const OperandGroup *x, TileAhead ahead, TileDots *out)
{
    size_t runs = block_scales ? w->blocks : 1;
    size_t span = block_scales ? BLOCK_COLUMNS : w->blocks * BLOCK_COLUMNS;
    const Lanes(*pairs)[BAND_VECTORS] = w->pairs;
    const uint8_t *codes = (const uint8_t *)x;
#pragma GCC unroll 1
    for (size_t run = 0; run < runs; run++) {
        TileDots dots;
        UNROLLED
        for (size_t t = 0; t < tokens; t++) {
            UNROLLED
            for (size_t v = 0; v < BAND_VECTORS; v++)
                dots[t][v] = starting_dot(block_scales, w, &x[t], run, v);
        }
        const uint8_t *end = codes + span * sizeof(int16_t);
#pragma GCC unroll 1
        do {
            prefetch_turn(tokens, &ahead);
            UNROLLED
            for (size_t i = 0; i < TURN_COLUMNS; i += 4, pairs += 2, codes += 4 * sizeof(int16_t))
                multiply_quad(pairs, codes, tokens, dots);
        } while (codes != end);
        UNROLLED
        for (size_t t = 0; t < tokens; t++) {
            UNROLLED
            for (size_t v = 0; v < BAND_VECTORS; v++)
                out[run][t][v] = dots[t][v];
        }
    }
}

SPECIALIZED void multiply_some_tile(bool block_scales, size_t tokens, const UnpackedBand *w,
                                    const OperandGroup *x, const TileAhead *ahead, TileDots *out)
{
    if (tokens == TILE_TOKENS)
        multiply_tile(block_scales, TILE_TOKENS, w, x, *ahead, out);
    else if (tokens == TILE_TOKENS / 2)
        multiply_tile(block_scales, TILE_TOKENS / 2, w, x, *ahead, out);
    else
        multiply_tile(block_scales, 1, w, x, *ahead, out);
}

/* Apart from its callers, whose values would otherwise take its registers. */
__attribute__((noinline)) static void tile_dots(bool block_scales, size_t tokens,
                                                const UnpackedBand *w, const OperandGroup *x,
                                                const TileAhead *ahead, TileDots *out)
{
    if (block_scales)
        multiply_some_tile(true, tokens, w, x, ahead, out);
    else
        multiply_some_tile(false, tokens, w, x, ahead, out);
}

#endif
