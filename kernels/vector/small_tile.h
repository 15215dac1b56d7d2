/* kv_code for a whole tile's keys or values, which come out as a KvTile holds them. */
#ifndef KERNELS_VECTOR_SMALL_TILE_H
#define KERNELS_VECTOR_SMALL_TILE_H

#include "kernels/small_tile.h"
#include "kernels/vector/lanes.h"

enum { WORDS = 2 * LANES };

/* Each of WORDS bytes, signed, in a word. */
SPECIALIZED SignedWords load_signed_bytes(const uint8_t *from)
{
    Lanes pairs = load_int16(from);
    return (SignedWords)pick_bytes(pairs, byte_pattern(NO_BYTE, 0, NO_BYTE, 1)) >> 8;
}

SPECIALIZED Words i4_levels(SignedWords nibbles)
{
    Words levels = (Words)look_up_bytes(level_tables[TABLE_IQ4], (Lanes)(nibbles & 15));
    return (levels & 0xff) - IQ4_ZERO;
}

/* The second codes of 4-bit bytes go `apart` further on. */
SPECIALIZED void expand_bytes(KvType type, const uint8_t *from, Lanes scales, int16_t *to,
                              size_t apart)
{
    SignedWords bytes = load_signed_bytes(from);
    store(to, (Lanes)((type == KV_I8 ? (Words)bytes : i4_levels(bytes)) * (Words)scales));
    if (type == KV_I4)
        store(to + apart, (Lanes)(i4_levels(bytes >> 4) * (Words)scales));
}

SPECIALIZED void expand_keys(KvType type, const uint8_t *tile, size_t padded, int16_t *out)
{
    size_t lines = type == KV_I8 ? HALF_COLUMNS : HALF_COLUMNS / 2, line = key_index(0, 2);
    for (size_t first = 0; first < padded; first += BLOCK_COLUMNS) {
        const uint8_t *from = tile + small_code_at(padded, type, TILE_PART_KEYS, 0, first);
        for (size_t slot = 0; slot < TILE_KEYS; slot += LANES) {
            Lanes scales = spread_signed_byte(
                load_uint8(tile + small_scale_at(padded, TILE_PART_KEYS, slot, first)));
            for (size_t i = 0; i < lines; i++)
                expand_bytes(type, from + i * line + 2 * slot, scales,
                             out + key_index(slot, first) + i * line, lines * line);
        }
    }
}

SPECIALIZED void expand_values(KvType type, const uint8_t *tile, size_t padded, int16_t *out)
{
    size_t bytes = type == KV_I8 ? 2 * BLOCK_COLUMNS : BLOCK_COLUMNS;
    const uint8_t *from = tile + small_codes_at(padded, type, TILE_PART_VALUES);
    for (size_t slot = 0; slot < TILE_KEYS; slot += 2) {
        for (size_t first = 0; first < padded; first += BLOCK_COLUMNS) {
            const int8_t *two =
                (const int8_t *)tile + small_scale_at(padded, TILE_PART_VALUES, slot, first);
            Lanes scales = splat((uint16_t)two[0] | (uint32_t)(uint16_t)two[1] << 16);
            UNROLLED
            for (size_t i = 0; i < bytes; i += WORDS)
                expand_bytes(type, from + i, scales, out + i, BLOCK_COLUMNS);
            from += bytes;
            out += 2 * (size_t)BLOCK_COLUMNS;
        }
    }
}

__attribute__((noinline)) static void expand_tile(const KvTile *tile, size_t padded, KvType type,
                                                  TilePart part, int16_t *out)
{
    const uint8_t *bytes = (const uint8_t *)tile;
    if (type == KV_I8 && part == TILE_PART_KEYS)
        expand_keys(KV_I8, bytes, padded, out);
    else if (type == KV_I8)
        expand_values(KV_I8, bytes, padded, out);
    else if (part == TILE_PART_KEYS)
        expand_keys(KV_I4, bytes, padded, out);
    else
        expand_values(KV_I4, bytes, padded, out);
}

#endif
