/* Attention for query block_x() of a KV head, in row block_z() of the results. A warp takes a tile
 * at a time, and a lane its keys 2 * lane and 2 * lane + 1. Scratch does not grow with the context:
 * scores past the first few thousand are computed twice. */
#include "kernels/nvidia/device/cache.h"
#include "kernels/nvidia/device/reduce.h"

enum { EARLY_TILES = 64 };

/* The query's codes, as dot_pair takes them: for the kept tiles, and for the others. */
enum { FOR_KEPT, FOR_OTHERS, QUERY_FORMS };
SHARED uint32_t split_query[QUERY_FORMS][MAX_HEAD_SIZE / 2];
SHARED int64_t channel_sums[MAX_HEAD_SIZE]; /* by lane_of() */
SHARED TwoWords early_scores[EARLY_TILES][WARP];

/* Tiles are counted as the query sees them: see Attention. */
typedef struct {
    const GpuCache *cache;
    GpuRow row;
    uint32_t skipped, tiles, padded;
    Query query;
} Keys;

DEVICE GLOBAL const KvTile *tile_of(const Keys *keys, uint32_t t)
{
    return tile_at(keys->cache, keys->row, t < keys->cache->kept_tiles ? t : t + keys->skipped);
}

/* Of two keys or two values, as a tile of 16 bits would hold them. */
DEVICE uint32_t small_pair(const Keys *keys, GLOBAL const KvTile *tile, TilePart part,
                           uint32_t slot, uint32_t place)
{
    KvType type = keys->cache->type == KV_I8 ? KV_I8 : KV_I4;
    bool of_keys = part == TILE_PART_KEYS;
    int first = kv_code((const KvTile *)tile, keys->padded, type, part, slot, place);
    int second =
        kv_code((const KvTile *)tile, keys->padded, type, part, slot + !of_keys, place + of_keys);
    return pick_bytes((uint32_t)first, (uint32_t)second, 0x5410);
}

DEVICE uint32_t own_slot(uint32_t i)
{
    return 2 * lane_index() + i;
}

DEVICE bool is_seen(const Keys *keys, uint32_t t, uint32_t i)
{
    return own_slot(i) >= passed_in_tile(&keys->query, t) &&
           own_slot(i) < keys_in_tile(&keys->query, t);
}

DEVICE LargestSteps find_steps(const Keys *keys)
{
    uint32_t key = 0, value = 0;
    for (uint32_t at = thread_index(); at < keys->query.visible; at += thread_count()) {
        GLOBAL const KvTile *tile = tile_of(keys, at / TILE_KEYS);
        key = MAX(key, tile->key_steps[at % TILE_KEYS]);
        value = MAX(value, tile->value_steps[at % TILE_KEYS]);
    }
    return (LargestSteps){ (uint8_t)over_block(LARGEST_WORD, key),
                           (uint8_t)over_block(LARGEST_WORD, value) };
}

DEVICE void dot_keys(const Keys *keys, uint32_t t, SplitDot dots[2])
{
    GLOBAL const KvTile *tile = tile_of(keys, t);
    LOCAL const uint32_t *query = split_query[t < keys->cache->kept_tiles ? FOR_KEPT : FOR_OTHERS];
#pragma nounroll
    for (uint32_t first = 0; first < keys->padded; first += BLOCK_COLUMNS, query += HALF_COLUMNS) {
        GLOBAL const int16_t *block = &tile->codes[key_index(own_slot(0), first)];
        if (keys->cache->type == KV_I16) {
            UNROLLED
            for (uint32_t c = 0; c < BLOCK_COLUMNS; c += 2) {
                TwoWords codes = *(GLOBAL const TwoWords *)&block[key_index(0, c)];
                dots[0] = dot_pair(codes[0], query[c / 2], dots[0]);
                dots[1] = dot_pair(codes[1], query[c / 2], dots[1]);
            }
            continue;
        }
#pragma unroll 4
        for (uint32_t c = 0; c < BLOCK_COLUMNS; c += 2) {
            dots[0] = dot_pair(small_pair(keys, tile, TILE_PART_KEYS, own_slot(0), first + c),
                               query[c / 2], dots[0]);
            dots[1] = dot_pair(small_pair(keys, tile, TILE_PART_KEYS, own_slot(1), first + c),
                               query[c / 2], dots[1]);
        }
    }
}

/* As tile_score. */
DEVICE int32_t anchor_part(const Keys *keys, const Softmax *softmax, uint32_t t)
{
    if (!keys->query.moments)
        return 0;
    GLOBAL const int32_t *turns = turns_of_page(keys->cache, t + keys->skipped);
    int64_t dot = 0;
    for (uint32_t i = lane_index(); i < keys->cache->head_size; i += WARP)
        dot += (int64_t)keys->query.moments[i] * turns[i];
    return anchor_score((int64_t)over_warp(SUM, (uint64_t)dot), keys->query.anchor_step,
                        softmax->steps.key);
}

/* A key that is not seen scores INT32_MIN. */
DEVICE TwoWords score_tile(const Keys *keys, const Softmax *softmax, uint32_t t)
{
    SplitDot dots[2] = { { 0, 0 }, { 0, 0 } };
    dot_keys(keys, t, dots);
    int32_t shared = anchor_part(keys, softmax, t);
    TwoWords scores = { (uint32_t)INT32_MIN, (uint32_t)INT32_MIN };
    UNROLLED
    for (uint32_t i = 0; i < 2; i++)
        if (is_seen(keys, t, i))
            scores[i] = (uint32_t)(shared + align_to_step(join_planes(dots[i].low, dots[i].high),
                                                          tile_of(keys, t)->key_steps[own_slot(i)],
                                                          softmax->steps.key));
    return scores;
}

DEVICE int32_t find_top_score(const Keys *keys, const Softmax *softmax)
{
    uint32_t top = 0;
    for (uint32_t t = warp_index(); t < keys->tiles; t += warp_count()) {
        TwoWords scores = score_tile(keys, softmax, t);
        if (t < EARLY_TILES)
            early_scores[t][lane_index()] = scores;
        top = MAX(top, lifted(MAX((int32_t)scores[0], (int32_t)scores[1])));
    }
    return lowered(over_block(LARGEST_WORD, top));
}

/* `weights` are the lane's two, split. Keys that are not seen have none, whatever their codes. */
DEVICE void add_values(const Keys *keys, GLOBAL const KvTile *tile, uint32_t weights, int shift)
{
#pragma nounroll
    for (uint32_t first = 0; first < keys->padded; first += WARP) {
        uint32_t c = first + lane_index();
        SplitDot dot = { 0, 0 };
        if (keys->cache->type == KV_I16) {
            UNROLLED
            for (uint32_t pair = 0; pair < WARP; pair++)
                dot = dot_pair(
                    *(GLOBAL const uint32_t *)&tile->codes[value_index(keys->padded, 2 * pair, c)],
                    from_lane(weights, pair), dot);
        } else {
#pragma unroll 4
            for (uint32_t pair = 0; pair < WARP; pair++)
                dot = dot_pair(small_pair(keys, tile, TILE_PART_VALUES, 2 * pair, c),
                               from_lane(weights, pair), dot);
        }
        add_atomically(&channel_sums[c], join_planes(dot.low, dot.high) * (INT64_C(1) << shift));
    }
}

/* Returns the lane's share of the denominator. */
DEVICE uint64_t add_tile(const Keys *keys, const Softmax *softmax, int32_t top_score, uint32_t t)
{
    GLOBAL const KvTile *tile = tile_of(keys, t);
    TwoWords scores =
        t < EARLY_TILES ? early_scores[t][lane_index()] : score_tile(keys, softmax, t);
    uint64_t powers = 0;
    uint32_t folded[2] = { 0, 0 };
    UNROLLED
    for (uint32_t i = 0; i < 2; i++) {
        if (!is_seen(keys, t, i))
            continue;
        uint32_t power = key_power(softmax, top_score, (int32_t)scores[i]);
        powers += power;
        folded[i] = (uint32_t)align_to_step((int32_t)power, tile->value_steps[own_slot(i)],
                                            softmax->steps.value);
    }
    int step = tile_step(softmax, over_warp(LARGEST_WORD, MAX(folded[0], folded[1])),
                         over_warp(SUM, (uint64_t)folded[0] + folded[1]));
    add_values(
        keys, tile,
        split_pair((int32_t)round_shift(folded[0], step), (int32_t)round_shift(folded[1], step)),
        step - softmax->lowest_tile_step);
    return powers;
}

DEVICE Keys keys_of(const AttendParameters *p, uint32_t row, uint32_t head)
{
    const GpuCache *cache = &p->cache;
    GLOBAL GpuHead *query = query_at(cache, p->queries, row);
    Keys keys = { .cache = cache, .row = row_facts(cache, row) };
    uint32_t window = cache->window, position = keys.row.position;
    uint32_t first_seen = window && position >= window ? position + 1 - window : 0;
    keys.skipped = first_seen / TILE_KEYS - MIN(first_seen / TILE_KEYS, cache->kept_tiles);
    keys.query = (Query){
        .codes = (const int16_t *)query->codes,
        .step = query->step,
        .visible = keys.row.horizon - keys.skipped * TILE_KEYS,
        .passed = cache->rolls ? 0 : first_seen % TILE_KEYS,
        .sink_q19 = p->sinks_q19 ? (const int64_t *)(AT(const int64_t, p->sinks_q19) + head) : NULL,
        .moments = cache->anchors ? (const int32_t *)moments_of(cache, query) : NULL,
        .anchor_step = query->anchor_step,
    };
    keys.tiles = (keys.query.visible + TILE_KEYS - 1) / TILE_KEYS;
    keys.padded = (uint32_t)padded_head_size(cache->head_size);
    return keys;
}

/* As query_codes. A barrier must follow. */
DEVICE void prepare_query(const Keys *keys, uint32_t form)
{
    const int16_t *codes = keys->query.codes;
    uint32_t pairs = keys->cache->head_size / 2;
    for (uint32_t first = warp_index() * WARP; first < keys->padded; first += thread_count()) {
        uint32_t c = first + lane_index();
        int32_t code = codes[c];
        if (form == FOR_KEPT && keys->skipped && c < 2 * pairs) {
            GLOBAL const int32_t *turns = turns_of_page(keys->cache, keys->skipped);
            uint32_t i = c < pairs ? c : c - pairs;
            ChannelPair pair = turn_back(codes[i], codes[pairs + i], turns[i], turns[pairs + i]);
            code = (int32_t)(c < pairs ? pair.first : pair.second);
        }
        if (keys->cache->type != KV_I16)
            code = (int32_t)round_shift(hadamard_in_warp(code), HADAMARD_SHIFT);
        uint32_t split = split_pair(code, (int32_t)from_lane_xor((uint32_t)code, 1));
        if (c % 2 == 0)
            split_query[form][c / 2] = split;
    }
}

void k_attend(AttendParameters p)
{
    uint32_t size = p.cache.head_size, head = block_y() * p.cache.group + block_x();
    Keys keys = keys_of(&p, chosen_row(p.chosen, block_z()), head);
    prepare_query(&keys, FOR_OTHERS);
    if (p.cache.kept_tiles)
        prepare_query(&keys, FOR_KEPT);
    for (uint32_t c = thread_index(); c < keys.padded; c += thread_count())
        channel_sums[c] = 0;
    Softmax softmax = softmax_of(&keys.query, find_steps(&keys));
    int32_t top_score = find_top_score(&keys, &softmax);
    uint64_t powers = 0, magnitudes = 0;
    for (uint32_t t = warp_index(); t < keys.tiles; t += warp_count())
        powers += add_tile(&keys, &softmax, top_score, t);
    softmax.denominator = over_block(SUM, powers);

    for (uint32_t c = thread_index(); c < size; c += thread_count())
        magnitudes |= magnitude(channel_sums[lane_of(c)]);
    int sum_shift = shift_to_fit(block_bits(magnitudes), 30);
    if (thread_index() >= size)
        return;
    SoftmaxDivisor divisor = softmax_divisor(&softmax, &keys.query, top_score, sum_shift);
    GLOBAL Value *out = row_at(p.out, block_z()) + head * size;
    for (uint32_t c = thread_index(); c < size; c += thread_count())
        out[c] = divide_channel(divisor, channel_sums[lane_of(c)]);
}
