/* From a GpuHead to a tile. The GPU fills its own tiles this way, and the host then the originals.
 */
#ifndef KERNELS_NVIDIA_STORED_H
#define KERNELS_NVIDIA_STORED_H

#include "kernels/nvidia/parameters.h"
#include "kernels/small_tile.h"

/* One position's key, or its value. */
typedef struct {
    KvTile *tile;
    size_t padded, slot;
    KvType type;
    TilePart part;
} TileRow;

static inline void tile_put_step(TileRow row, int32_t step)
{
    (row.part == TILE_PART_KEYS ? row.tile->key_steps : row.tile->value_steps)[row.slot] =
        (uint8_t)step;
}

static inline void tile_put_scale(TileRow row, size_t place, int8_t scale)
{
    ((int8_t *)row.tile)[small_scale_at(row.padded, row.part, row.slot, place)] = scale;
}

/* In 4 bits, the second half of a block is in the bytes of the first. */
static inline void tile_put_code(TileRow row, size_t place, int16_t code)
{
    if (row.type == KV_I16)
        row.tile->codes[row.part == TILE_PART_KEYS ? key_index(row.slot, place)
                                                   : value_index(row.padded, row.slot, place)] =
            code;
    else if (row.type == KV_I8 || place % BLOCK_COLUMNS < HALF_COLUMNS)
        ((uint8_t *)row.tile)[small_code_at(row.padded, row.type, row.part, row.slot, place)] =
            (uint8_t)code;
}

/* `stored` is a key and then its value, as HeadParameters has them. */
static inline void gpu_keep_stored(const uint8_t *stored, size_t head_size, KvType type,
                                   KvTile *tile, size_t slot)
{
    for (TilePart part = TILE_PART_KEYS; part <= TILE_PART_VALUES; part++) {
        const GpuHead *head = (const void *)(stored + part * gpu_head_bytes(head_size));
        TileRow row = { tile, padded_head_size(head_size), slot, type, part };
        tile_put_step(row, head->step);
        for (size_t place = 0; place < row.padded; place++)
            tile_put_code(row, place, head->codes[place]);
        for (size_t place = 0; type != KV_I16 && place < row.padded; place += BLOCK_COLUMNS)
            tile_put_scale(row, place, head->scales[place / BLOCK_COLUMNS]);
    }
}

#endif
