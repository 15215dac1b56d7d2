/* Scores of a head with biases as large as Qwen2.5's, against long double. */
#include "int/model/conditioning.h"

#include <math.h>

#include "int/model/rope.h"
#include "kernels/scalar/attention.h"
#include "tests/harness.h"
#include "tests/kernels/inputs.h"

enum { SIZE = 128, PAIRS = SIZE / 2, F32_MILLION = 0x49742400, TILES = 2048 };

typedef struct {
    Model model;
    Layer layer;
    Value key_bias[SIZE], query_bias[SIZE];
    int32_t tile_turns[TILES * SIZE];
} Head;

static Value random_value(double size)
{
    return test_random_range(-llround(ldexp(size, 28)), llround(ldexp(size, 28)));
}

/* A norm near 900 in the key and 80 in the query, in the slower half of the pairs. Those turn once
 * in 6,000 to 5 million positions. */
static Head *planted_head(void)
{
    static const Architecture halves = { .positions = POSITIONS_ROTATE_HALVES };
    Head *head = test_alloc(sizeof *head);
    Model *model = &head->model;
    Error err;
    model->spec = (ModelSpec){ &halves, .head_size = SIZE, .rotated = SIZE };
    CHECK(log2_of_f32(F32_MILLION, 0, 40, &model->spec.rope.log2_base_q56));
    CHECK_OK(rope_plan(&model->spec, &model->spec.rope, NULL, &model->rope, &err), err);
    rope_tile_turns(&model->rope, SIZE, TILES, head->tile_turns);
    for (size_t i = 0; i < SIZE; i++) {
        bool slow = i % PAIRS >= PAIRS / 2;
        head->key_bias[i] = random_value(slow ? 195 : 2);
        head->query_bias[i] = random_value(slow ? 17 : 2);
    }
    head->layer = (Layer){ .spec = { .heads = 1, .kv_heads = 1 },
                           .key.bias = head->key_bias,
                           .query.bias = head->query_bias,
                           .rope = &model->rope };
    condition_heads(&(Tensors){ .mem = test_arena(), .model = model, .err = &err }, &head->layer);
    return head;
}

static void add_noise(const Value *bias, Value *x)
{
    for (size_t i = 0; i < SIZE; i++)
        x[i] = bias[i] + random_value(2);
}

/* In nats. */
static long double exact_score(const Value *query, const Value *key, size_t distance)
{
    long double sum = 0;
    for (size_t i = 0; i < PAIRS; i++) {
        long double angle = distance * powl(1e6L, -(long double)i / PAIRS);
        long double a = real_value(query[i]), b = real_value(query[PAIRS + i]);
        sum += (a * cosl(angle) - b * sinl(angle)) * real_value(key[i]) +
               (a * sinl(angle) + b * cosl(angle)) * real_value(key[PAIRS + i]);
    }
    return sum / sqrtl(SIZE);
}

/* The deviation of the errors in one tile's scores, for a query at the end of a later tile. */
static double score_error(const Head *head, KvType type, const Anchor *anchor, size_t tile,
                          size_t query_tile)
{
    const HeadConditioning *conditioning = head->layer.conditioning;
    Attention attention = input_attention_of(type, SIZE, TILE_KEYS);
    attention.tile_turns = head->tile_turns + tile * SIZE;
    Value keys[TILE_KEYS][SIZE], x[SIZE], offset[SIZE] = { 0 };
    if (anchor)
        anchor_offsets(anchor, SIZE, attention.tile_turns, offset);
    RopeTurns turns;
    HeadTransform transform = { SIZE,   head->model.rope.order,   turns.key.cosine, turns.key.sine,
                                offset, conditioning->key_balance };
    int16_t codes[SIZE];
    for (size_t slot = 0; slot < TILE_KEYS; slot++) {
        add_noise(head->key_bias, keys[slot]);
        rope_turns(&head->model.rope, SIZE, (uint32_t)(tile * TILE_KEYS + slot), &turns);
        int step = scalar_encode_head(&transform, keys[slot], codes);
        scalar_store_head((void *)(attention.pages[0] + attention.tile_offset), slot, SIZE, type,
                          codes, step, keys[slot]);
    }

    size_t position = (query_tile + 1) * TILE_KEYS - 1;
    add_noise(head->query_bias, x);
    rope_turns(&head->model.rope, SIZE, (uint32_t)position, &turns);
    transform = (HeadTransform){ SIZE,
                                 transform.order,
                                 turns.query.cosine,
                                 turns.query.sine,
                                 NULL,
                                 conditioning->query_balance };
    int32_t moments[SIZE];
    Query query = { codes, scalar_encode_head(&transform, x, codes), .visible = TILE_KEYS };
    if (anchor) {
        query.moments = moments;
        query.anchor_step = anchor_query(anchor, &transform, x, moments) - query.step;
    }
    Softmax softmax = softmax_of(&query, steps_seen(&attention, &query, 0, (LargestSteps){ 0 }));
    score_keys(&attention, &query, &softmax, attention.scores);
    long double squares = 0;
    for (size_t slot = 0; slot < TILE_KEYS; slot++) {
        long double score = ldexpl(attention.scores[slot], query.step + softmax.steps.key - 56);
        size_t distance = position - tile * TILE_KEYS - slot;
        squares += powl(score * M_LN2l - exact_score(x, keys[slot], distance), 2);
    }
    return (double)sqrtl(squares / TILE_KEYS);
}

TEST(conditioning_holds_a_huge_key_bias_at_any_position)
{
    static const double bounds[] = { [KV_I16] = 3e-3, [KV_I8] = 0.1, [KV_I4] = 1.5 };
    static const size_t tiles[][2] = { { 0, 0 }, { 511, 511 }, { 0, 511 }, { 1500, TILES - 1 } };
    const Head *head = planted_head();
    for (KvType type = KV_I16; type <= KV_I4; type++) {
        for (size_t i = 0; i < COUNT_OF(tiles); i++) {
            const Anchor *anchor = head->layer.conditioning->anchor;
            double with = score_error(head, type, anchor, tiles[i][0], tiles[i][1]);
            double without = score_error(head, type, NULL, tiles[i][0], tiles[i][1]);
            CHECK_MSG(with <= bounds[type] && without > 10 * with,
                      "type %d, tile %zu: %g, and %g without the anchor", type, tiles[i][0], with,
                      without);
        }
    }
}
