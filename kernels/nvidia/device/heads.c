/* Encodes one head of row block_z(). block_x() counts the KV head's queries, and then its key and
 * its value. A thread takes a pair of channels; one that has none holds zeros. */
#include "kernels/nvidia/device/cache.h"
#include "kernels/nvidia/device/norm.h"
#include "kernels/nvidia/device/small_codes.h"

/* The head's codes, by place. */
SHARED int32_t codes[MAX_HEAD_SIZE];

DEVICE uint32_t pair_count(const GpuCache *cache)
{
    return cache->head_size / 2;
}

DEVICE bool has_pair(const GpuCache *cache)
{
    return thread_index() < pair_count(cache);
}

/* Of an array in the order of a HeadTransform. */
#define OWN_PAIR(cache, array)                                                                     \
    (has_pair(cache)                                                                               \
         ? (ChannelPair){ (array)[thread_index()], (array)[pair_count(cache) + thread_index()] }   \
         : (ChannelPair){ 0, 0 })

DEVICE int pair_shift(ChannelPair pair, int room)
{
    return shift_to_fit(block_bits(magnitude(pair.first) | magnitude(pair.second)), room);
}

/* As norm_step. */
DEVICE int pair_step(ChannelPair pair)
{
    int shift = pair_shift(pair, SQUARED_BITS);
    int64_t squares = channel_square(pair.first, shift) + channel_square(pair.second, shift);
    return step_of_squares(over_block(SUM, (uint64_t)squares), shift);
}

/* A thread with no pair pads the head. Ends with a barrier. */
DEVICE void share_codes(const GpuCache *cache, ChannelPair pair, int step, bool is_value)
{
    uint32_t i = thread_index();
    uint32_t first = has_pair(cache) ? i : 2 * i;
    uint32_t second = has_pair(cache) ? pair_count(cache) + i : 2 * i + 1;
    if (2 * i < padded_head_size(cache->head_size)) {
        codes[is_value ? lane_of(first) : first] = (int32_t)round_shift(pair.first, step);
        codes[is_value ? lane_of(second) : second] = (int32_t)round_shift(pair.second, step);
    }
    block_barrier();
}

/* The head norm, and then as rotate_head. */
DEVICE ChannelPair turn(const HeadParameters *p, GLOBAL const Value *x, GpuNorm norm, bool is_key)
{
    const GpuCache *cache = &p->cache;
    NormedRow head = measure_row(norm, x, cache->head_size);
    ChannelPair pair = OWN_PAIR(cache, AT(const uint16_t, p->order));
    if (has_pair(cache))
        pair = (ChannelPair){ normed_value(&head, (uint32_t)pair.first),
                              normed_value(&head, (uint32_t)pair.second) };
    int shift = pair_shift(pair, 30);
    ChannelPair turns =
        OWN_PAIR(cache, AT(const int32_t, p->turns) + (size_t)block_z() * p->turn_stride +
                            (is_key ? 0 : cache->head_size));
    return rotate_pair((int32_t)round_shift(pair.first, shift),
                       (int32_t)round_shift(pair.second, shift), turns.first, turns.second, shift);
}

/* Balances the pair and shares the codes. Returns their step. */
DEVICE int encode(const GpuCache *cache, ChannelPair pair, GpuAddress balances)
{
    if (balances && has_pair(cache)) {
        int8_t balance = AT(const int8_t, balances)[block_y() * pair_count(cache) + thread_index()];
        pair = (ChannelPair){ balance_channel(pair.first, balance),
                              balance_channel(pair.second, balance) };
    }
    int step = pair_step(pair);
    share_codes(cache, pair, step, false);
    return step;
}

DEVICE GLOBAL const Anchor *own_anchor(const GpuCache *cache)
{
    return AT(const Anchor, cache->anchors + block_y() * gpu_anchor_bytes(cache->head_size));
}

DEVICE void encode_query(const HeadParameters *p, GLOBAL const Value *x)
{
    const GpuCache *cache = &p->cache;
    GLOBAL GpuHead *query = query_at(cache, p->queries, block_z());
    ChannelPair pair = turn(p, x, p->query_norm, false);
    int step = encode(cache, pair, p->query_balances), anchor_step = 0;
    for (uint32_t c = thread_index(); c < padded_head_size(cache->head_size); c += thread_count())
        query->codes[c] = (int16_t)codes[c];
    if (cache->anchors) {
        int plain_step = pair_step(pair);
        anchor_step = plain_step + own_anchor(cache)->step - step;
        pair = anchor_moments(pair, plain_step, OWN_PAIR(cache, own_anchor(cache)->codes));
        if (has_pair(cache)) {
            moments_of(cache, query)[thread_index()] = (int32_t)pair.first;
            moments_of(cache, query)[pair_count(cache) + thread_index()] = (int32_t)pair.second;
        }
    }
    if (thread_index() == 0) {
        query->step = step;
        query->anchor_step = anchor_step;
    }
}

DEVICE ChannelPair key_offset(const HeadParameters *p, uint32_t page)
{
    const GpuCache *cache = &p->cache;
    if (p->key_offsets)
        return OWN_PAIR(cache, AT(const Value, p->key_offsets) + block_y() * cache->head_size);
    if (!cache->anchors)
        return (ChannelPair){ 0, 0 };
    ChannelPair anchor = OWN_PAIR(cache, own_anchor(cache)->codes);
    ChannelPair turns = OWN_PAIR(cache, turns_of_page(cache, page));
    return anchor_offset(anchor.first, anchor.second, own_anchor(cache)->step, turns.first,
                         turns.second);
}

/* From here on a thread takes every thread_count()-th place, so that a warp holds a block. */
DEVICE int mix_small_key(uint32_t padded, int step)
{
    uint32_t largest = 0;
    for (uint32_t first = warp_index() * WARP; first < padded; first += thread_count()) {
        int32_t x = codes[first + lane_index()] = hadamard_in_warp(codes[first + lane_index()]);
        largest = MAX(largest, (uint32_t)magnitude(x));
    }
    int shift = small_key_shift(over_block(LARGEST_WORD, largest));
    for (uint32_t place = thread_index(); place < padded; place += thread_count())
        codes[place] = (int32_t)round_shift(codes[place], shift);
    return small_key_step(step, shift);
}

DEVICE int encode_key(const HeadParameters *p, GLOBAL const Value *x, TileRow row, uint32_t page)
{
    ChannelPair pair = turn(p, x, p->key_norm, true), offset = key_offset(p, page);
    pair = (ChannelPair){ pair.first - offset.first, pair.second - offset.second };
    int step = encode(&p->cache, pair, p->key_balances);
    return row.type == KV_I16 ? step : mix_small_key((uint32_t)row.padded, step);
}

DEVICE int encode_value(const GpuCache *cache, GLOBAL const Value *x)
{
    ChannelPair pair = OWN_PAIR(cache, x);
    uint64_t largest = over_block(LARGEST, MAX(magnitude(pair.first), magnitude(pair.second)));
    int step = value_step_of(largest, (KvType)cache->type);
    share_codes(cache, pair, step, true);
    return step;
}

DEVICE void store(const HeadParameters *p, TileRow row, int step)
{
    size_t index = ((size_t)block_z() * p->cache.kv_heads + block_y()) * 2 + row.part;
    GLOBAL GpuHead *copy = AT(GpuHead, p->stored + index * gpu_head_bytes(p->cache.head_size));
    for (uint32_t first = warp_index() * WARP; first < row.padded; first += thread_count()) {
        uint32_t place = first + lane_index();
        SmallCode code = { 0, codes[place] };
        if (row.type != KV_I16)
            code = small_code(row.type, code.byte);
        tile_put_code(row, place, (int16_t)code.byte);
        if (row.type != KV_I16 && lane_index() == 0)
            tile_put_scale(row, place, (int8_t)code.scale);
        if (p->stored)
            copy->codes[place] = (int16_t)code.byte;
        if (p->stored && lane_index() == 0)
            copy->scales[first / BLOCK_COLUMNS] = (int8_t)code.scale;
    }
    if (thread_index() == 0)
        tile_put_step(row, step);
    if (p->stored && thread_index() == 0)
        copy->step = step;
}

void k_heads(HeadParameters p)
{
    const GpuCache *cache = &p.cache;
    uint32_t size = cache->head_size, span = p.gates_column ? 2 : 1;
    GLOBAL Value *projected = row_at(p.projected, block_z());
    if (block_x() < cache->group) {
        uint32_t column = (block_y() * cache->group + block_x()) * size;
        for (uint32_t c = thread_index(); p.gates_column && c < size; c += thread_count())
            projected[p.gates_column + column + c] = projected[2 * column + size + c];
        encode_query(&p, projected + span * column);
        return;
    }
    GpuRow facts = row_facts(cache, block_z());
    uint32_t page = facts.position / TILE_KEYS;
    TileRow row = { (KvTile *)tile_at(cache, facts, page), padded_head_size(size),
                    facts.position % TILE_KEYS, (KvType)cache->type,
                    block_x() == cache->group ? TILE_PART_KEYS : TILE_PART_VALUES };
    GLOBAL const Value *x =
        projected + ((span * cache->group + row.part) * cache->kv_heads + block_y()) * size;
    store(&p, row,
          row.part == TILE_PART_KEYS ? encode_key(&p, x, row, page) : encode_value(cache, x));
}
