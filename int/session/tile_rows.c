#include "int/session/tile_rows.h"

#include "kernels/matrix.h"
#include "kernels/small_tile.h"

/* A key of a greater length could overflow a score: see HEAD_NORM_LIMIT and HADAMARD_SHIFT. */
enum { LONGEST_KEY = 32768, LONGEST_SMALL_KEY = 46400 };
enum { MOST_KEY_STEP = 46, MOST_SMALL_KEY_STEP = 48, MOST_VALUE_STEP = 41 };

/* A key or a value of one head. In the file it is its step, and then a row of codes. */
typedef struct {
    KvType type;
    size_t size, padded, row_bytes;
    TilePart part;
    size_t slot;
} Head;

static size_t block_bytes(KvType type)
{
    return type == KV_I8 ? BLOCK_COLUMNS : HALF_COLUMNS;
}

static Head head_of(const ModelSpec *spec)
{
    Head head = { (KvType)spec->modes.kv_type, spec->head_size,
                  .padded = padded_head_size(spec->head_size) };
    head.row_bytes = head.type == KV_I16
                         ? head.size * sizeof(int16_t)
                         : head.padded / BLOCK_COLUMNS * (1 + block_bytes(head.type));
    return head;
}

/* A model with no such layers has pages too small for a tile. */
static size_t tile_count(TileShape shape)
{
    return shape.bytes / spec_tile_bytes(shape.spec);
}

uint64_t tile_rows_bytes(TileShape shape)
{
    return (uint64_t)tile_count(shape) * shape.positions * 2 * (1 + head_of(shape.spec).row_bytes);
}

static size_t place_of(Head head, size_t channel)
{
    return head.part == TILE_PART_KEYS ? channel : lane_of(channel);
}

static size_t wide_index(Head head, size_t channel)
{
    return head.part == TILE_PART_KEYS ? key_index(head.slot, channel)
                                       : value_index(head.padded, head.slot, lane_of(channel));
}

/* Lanes are permuted within 16, so channels 16 apart share a byte in a value as in a key. */
static size_t small_index(Head head, size_t channel)
{
    return small_code_at(head.padded, head.type, head.part, head.slot, place_of(head, channel));
}

/* ---- Writing ---- */

static void gather_small(Head head, const uint8_t *tile, uint8_t *row)
{
    for (size_t first = 0; first < head.padded; first += BLOCK_COLUMNS) {
        *row++ = tile[small_scale_at(head.padded, head.part, head.slot, first)];
        for (size_t i = 0; i < block_bytes(head.type); i++)
            *row++ = tile[small_index(head, first + i)];
    }
}

static void write_head(RecordWriter *w, Head head, const KvTile *tile)
{
    int16_t row[MAX_HEAD_SIZE];
    if (head.type != KV_I16)
        gather_small(head, (const uint8_t *)tile, (uint8_t *)row);
    for (size_t c = 0; head.type == KV_I16 && c < head.size; c++)
        row[c] = tile->codes[wide_index(head, c)];
    const uint8_t *steps = head.part == TILE_PART_KEYS ? tile->key_steps : tile->value_steps;
    records_put(w, &steps[head.slot], 1);
    records_put(w, row, head.row_bytes);
}

void tile_rows_write(RecordWriter *w, TileShape shape, const uint8_t *tiles)
{
    Head head = head_of(shape.spec);
    for (size_t t = 0; t < tile_count(shape); t++)
        for (head.slot = 0; head.slot < shape.positions; head.slot++)
            for (head.part = TILE_PART_KEYS; head.part <= TILE_PART_VALUES; head.part++)
                write_head(w, head, (const void *)(tiles + t * spec_tile_bytes(shape.spec)));
}

/* ---- Reading ---- */

static void scatter_small(Head head, const uint8_t *row, uint8_t *tile)
{
    for (size_t first = 0; first < head.padded; first += BLOCK_COLUMNS) {
        tile[small_scale_at(head.padded, head.part, head.slot, first)] = *row++;
        for (size_t i = 0; i < block_bytes(head.type); i++)
            tile[small_index(head, first + i)] = *row++;
    }
}

static bool is_in_range(Head head, int step, const int16_t *codes)
{
    bool wide = head.type == KV_I16;
    int64_t squares = 0, longest = wide ? LONGEST_KEY : LONGEST_SMALL_KEY;
    int largest = 0;
    for (size_t c = 0; c < (wide ? head.size : head.padded); c++) {
        squares += (int64_t)codes[c] * codes[c];
        largest = MAX(largest, MAX(codes[c], -codes[c]));
    }
    if (largest > (wide ? TWO_BYTE_LIMIT : SMALL_CODE_LIMIT))
        return false;
    if (head.part == TILE_PART_VALUES)
        return step <= MOST_VALUE_STEP;
    return step <= (wide ? MOST_KEY_STEP : MOST_SMALL_KEY_STEP) && squares < longest * longest;
}

static bool read_head(RecordReader *r, Head head, KvTile *tile)
{
    uint8_t *step = (head.part == TILE_PART_KEYS ? tile->key_steps : tile->value_steps) + head.slot;
    int16_t row[MAX_HEAD_SIZE];
    if (!records_take(r, step, 1) || !records_take(r, row, head.row_bytes))
        return false;
    if (head.type == KV_I16) {
        for (size_t c = 0; c < head.padded; c++)
            tile->codes[wide_index(head, c)] = (int16_t)(c < head.size ? row[c] : 0);
    } else {
        scatter_small(head, (const uint8_t *)row, (uint8_t *)tile);
        for (size_t c = 0; c < head.padded; c++)
            row[c] = (int16_t)kv_code(tile, head.padded, head.type, head.part, head.slot, c);
    }
    return is_in_range(head, *step, row) || records_refuse(r, "has a number out of range");
}

bool tile_rows_read(RecordReader *r, TileShape shape, uint8_t *tiles)
{
    Head head = head_of(shape.spec);
    for (size_t t = 0; t < tile_count(shape); t++)
        for (head.slot = 0; head.slot < shape.positions; head.slot++)
            for (head.part = TILE_PART_KEYS; head.part <= TILE_PART_VALUES; head.part++)
                if (!read_head(r, head, (void *)(tiles + t * spec_tile_bytes(shape.spec))))
                    return false;
    return true;
}
