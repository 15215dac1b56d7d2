/* The cache's tiles with codes of 8 or 4 bits. They begin with a KvTile's steps. With d the padded
 * size, and b the bytes of 32 codes, the rest is:
 *     scales  int8 [2][d / 32][64]          for each block of a key, then of a value
 *     keys    bytes [d / 32][b / 2][64][2]
 *     values  bytes [32][d / 32][b][2]
 * That is a KvTile's order, a byte for an int16, except that 4-bit codes 16 apart share a byte. No
 * byte belongs to two positions. A level times its block's scale is the code of a KvTile. */
#ifndef KERNELS_SMALL_TILE_H
#define KERNELS_SMALL_TILE_H

#include "kernels/head.h"
#include "kernels/matrix.h"

enum {
    SMALL_LIMIT = 127, /* of a level, and of a scale */
    SMALL_CODE_LIMIT = SMALL_LIMIT * SMALL_LIMIT,
};

typedef enum { TILE_PART_KEYS, TILE_PART_VALUES } TilePart;

/* IQ4's levels, which suit a bell curve, with no table in memory. */
static inline int i4_level(unsigned index)
{
    uint64_t eight = index < 8 ? UINT64_C(0xf6eaddcfbfad9881) : UINT64_C(0x7159453526190d01);
    return (int8_t)(eight >> index % 8 * 8);
}

/* These three count bytes from the tile's start. `place` is a key's channel, or a value's lane. */

static inline size_t small_scale_at(size_t padded, TilePart part, size_t slot, size_t place)
{
    return sizeof(KvTile) + (part * padded + place) / BLOCK_COLUMNS * TILE_KEYS + slot;
}

static inline size_t small_codes_at(size_t padded, KvType type, TilePart part)
{
    return sizeof(KvTile) + 2 * padded / BLOCK_COLUMNS * TILE_KEYS +
           part * kv_code_bytes(padded, type);
}

static inline size_t small_code_at(size_t padded, KvType type, TilePart part, size_t slot,
                                   size_t place)
{
    size_t byte =
        type == KV_I4 ? place / BLOCK_COLUMNS * HALF_COLUMNS + place % HALF_COLUMNS : place;
    size_t row_bytes = type == KV_I4 ? padded / 2 : padded;
    return small_codes_at(padded, type, part) +
           (part == TILE_PART_KEYS ? key_index(slot, byte)
                                   : (slot / 2 * row_bytes + byte) * 2 + slot % 2);
}

/* One code of a tile of any type. */
static inline int kv_code(const KvTile *tile, size_t padded, KvType type, TilePart part,
                          size_t slot, size_t place)
{
    if (type == KV_I16)
        return tile->codes[part == TILE_PART_KEYS ? key_index(slot, place)
                                                  : value_index(padded, slot, place)];
    const int8_t *bytes = (const int8_t *)tile;
    int8_t byte = bytes[small_code_at(padded, type, part, slot, place)];
    int level = type == KV_I8 ? byte : i4_level((uint8_t)byte >> place / HALF_COLUMNS % 2 * 4 & 15);
    return level * bytes[small_scale_at(padded, part, slot, place)];
}

#endif
