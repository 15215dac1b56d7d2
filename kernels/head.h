/* What attention reads: heads as int16, and the cache's tiles. */
#ifndef KERNELS_HEAD_H
#define KERNELS_HEAD_H

#include "kernels/value.h"

enum {
    MAX_HEAD_SIZE = 512,
    MAX_POSITIONS = 1 << 20,
    /* Of a query's or a key's L2 norm. Rounding adds under 12, so by Cauchy-Schwarz every partial
     * sum of a score is within 32,612^2 < 2^30. */
    HEAD_NORM_LIMIT = 32600,
    MAX_BALANCE = 6,
    TILE_KEYS = 64,
    /* Of a tile's weights before rounding, which adds at most 32: 65,503 * 32,639 < 2^31. */
    TILE_SUM_LIMIT = 65471,
    MAX_QUERIES = 18,
};

/* How one head's channels become a query or a key. Pair i is channels order[i] and
 * order[size / 2 + i]; every other array here follows that order too. */
typedef struct {
    size_t size; /* even */
    const uint16_t *order;
    const int32_t *cosine_q30, *sine_q30; /* per pair; a query's carry the softmax scale */
    const Value *offset;                  /* per channel, taken off after rotation; or NULL */
    const int8_t *balance;                /* per pair, a left shift within +-MAX_BALANCE; or NULL */
} HeadTransform;

/* A KV head's key bias, in the order of a HeadTransform. See kernels/scalar/anchor.h. */
typedef struct {
    int32_t step;
    int16_t codes[];
} Anchor;

/* How the cache holds a code. kernels/small_tile.h has the tiles of the smaller two. */
typedef enum { KV_I16, KV_I8, KV_I4 } KvType;

/* Codes past a head's size are zero. */
static inline size_t padded_head_size(size_t size)
{
    return round_up(size, BLOCK_COLUMNS);
}

/* One KV head at 64 consecutive positions, the first a multiple of 64. With d the padded size:
 *     keys    int16 [d / 2][64][2]   a vector holds two channels of many keys
 *     values  int16 [32][d][2]       a vector holds two positions of many channels, by lane_of()
 * A value is code * 2^step in Q28. Unused positions may hold anything. */
typedef struct {
    uint8_t key_steps[TILE_KEYS], value_steps[TILE_KEYS];
    int16_t codes[];
} KvTile;

/* Of a tile's keys, or of its values. */
static inline size_t kv_code_bytes(size_t padded_size, KvType type)
{
    return padded_size * TILE_KEYS * sizeof(int16_t) >> type;
}

static inline size_t kv_tile_bytes(size_t head_size, KvType type)
{
    size_t padded = padded_head_size(head_size);
    size_t scales = type == KV_I16 ? 0 : padded / BLOCK_COLUMNS * TILE_KEYS;
    return sizeof(KvTile) + 2 * (scales + kv_code_bytes(padded, type));
}

static inline size_t key_index(size_t slot, size_t channel)
{
    return (channel / 2 * TILE_KEYS + slot) * 2 + channel % 2;
}

static inline size_t value_index(size_t padded_size, size_t slot, size_t lane)
{
    return padded_size * TILE_KEYS + (slot / 2 * padded_size + lane) * 2 + slot % 2;
}

typedef struct {
    const int16_t *codes;
    int32_t step;
    uint32_t visible; /* it sees the positions below this: 1 to MAX_POSITIONS */
    Value *out;       /* head_size values */
    uint32_t passed;  /* the first so many have left its window: under 64 and `visible` */
    /* The score, in base 2 and within +-2^46, of one more key, whose value is zero; or NULL. */
    const int64_t *sink_q19;
    /* If the keys lack their anchor: head_size moments, in units of 2^(step + anchor_step). */
    const int32_t *moments;
    int32_t anchor_step;
} Query;

/* Queries that share one sequence and one KV head, and so share each load of it. */
typedef struct {
    uint8_t *const *pages; /* the i-th holds positions from 64 i */
    size_t tile_offset;    /* of this layer's and head's tile in a page */
    size_t head_size, count;
    Query queries[MAX_QUERIES];
    /* Scratch, aligned to 64: for each query, room for whole tiles of scores. */
    int32_t *scores;
    size_t score_stride;
    KvType type;
    /* A window skips some pages after the first `kept`. Queries count positions without
     * those, and see the kept keys as if they lay that much later. */
    size_t kept, skipped;
    /* For each page, a key's cosines and then sines at its first position. Only anchors, and
     * kept pages before skipped ones, need them. */
    const int32_t *tile_turns;
} Attention;

static inline const KvTile *attention_tile(const Attention *attention, size_t tile)
{
    size_t page = tile < attention->kept ? tile : tile + attention->skipped;
    return (const KvTile *)(const void *)(attention->pages[page] + attention->tile_offset);
}

/* Of the place where the queries see the tile. */
static inline const int32_t *attention_turns(const Attention *attention, size_t tile)
{
    return attention->tile_turns + (tile + attention->skipped) * attention->head_size;
}

#endif
