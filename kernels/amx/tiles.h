/* What the two products on tiles share. Include the AVX-512 lanes.h first.
 *
 * A row of an operand tile is one byte plane of one token. A row of a weight tile is a line: four
 * columns of a panel's 16 rows. So a row of sums is a vector, in the panel's lane order. */
#ifndef KERNELS_AMX_TILES_H
#define KERNELS_AMX_TILES_H

#include "kernels/amx/instructions.h"
#include "kernels/vector/band.h"

enum {
    TILE_HEIGHT = 16,
    STRIP_PANELS = STRIP_ROWS / PANEL_ROWS,
    PLANE_STRIDE = offsetof(OperandBytes, high),
};

_Static_assert(sizeof(OperandBytes) == 2 * (size_t)PLANE_STRIDE && !offsetof(OperandBytes, low),
               "a tile takes the planes of several tokens at one stride");
_Static_assert((int)BAND_ROWS == (int)STRIP_ROWS, "a band's vectors are a strip's panels");

/* Four tiles of sums, and two each of the operand and the weights. */
enum { SUMS_0, SUMS_1, SUMS_2, SUMS_3, OPERAND_0, OPERAND_1, WEIGHTS_0, WEIGHTS_1, TILE_COUNT };

typedef struct {
    _Alignas(CACHE_LINE) uint8_t palette;
    uint8_t reserved[15];
    uint16_t row_bytes[16];
    uint8_t rows[16];
} TileConfig;

/* For products of `height` planes by `columns` columns. The shapes are the calling thread's own. */
static inline void configure_tiles(size_t height, size_t columns)
{
    TileConfig config = { .palette = 1 };
    for (size_t tile = 0; tile < TILE_COUNT; tile++) {
        bool operand = tile == OPERAND_0 || tile == OPERAND_1;
        config.row_bytes[tile] = (uint16_t)(operand ? columns : LINE_BYTES);
        config.rows[tile] = (uint8_t)(tile >= WEIGHTS_0 ? columns / 4 : height);
    }
    TILES_CONFIGURE(&config);
}

/* One group of every token. */
typedef struct {
    const OperandGroup *groups;
    const OperandBytes *bytes;
    size_t count;
} TokenGroups;

/* The first token of the tile that covers those from `token` on. The last tile steps back over
 * tokens that are done, since a shorter one would need the tiles configured again. */
static inline size_t tile_start(TokenGroups x, size_t token, size_t tile_tokens)
{
    return MIN(token, x.count - tile_tokens);
}

/* Tiles are not renamed, so a load cannot start early and would show its whole latency from L2. */
SPECIALIZED void prefetch_plane(TokenGroups x, size_t plane)
{
    uintptr_t start = (uintptr_t)x.bytes + plane * PLANE_STRIDE;
    UNROLLED
    for (size_t i = 0; i < GROUP_COLUMNS; i += CACHE_LINE)
        prefetch(start + i);
}

/* Brings a strip's next group into L2, a share in each step of the work on this one. */
typedef struct {
    uintptr_t next, end;
    size_t panel_distance, share;
} Lookahead;

static inline Lookahead plan_lookahead(Band band, size_t group_size, size_t steps)
{
    uintptr_t next = (uintptr_t)band.bytes + group_size;
    return (Lookahead){ next, next + group_size, band.panel_distance, group_size / steps + 1 };
}

SPECIALIZED void look_ahead(Lookahead *ahead)
{
    if (__builtin_expect(ahead->next >= ahead->end, true))
        return;
    for (uintptr_t stop = ahead->next + ahead->share; ahead->next < stop;
         ahead->next += CACHE_LINE) {
        // NOLINTBEGIN(performance-no-int-to-ptr)
        __builtin_prefetch((const void *)ahead->next, 0, 2);
        __builtin_prefetch((const void *)(ahead->next + ahead->panel_distance), 0, 2);
        // NOLINTEND(performance-no-int-to-ptr)
    }
}

#endif
