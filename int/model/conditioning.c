#include "int/model/conditioning.h"

#include "int/model/rope.h"
#include "kernels/scalar/head.h"

enum {
    SIZE_FRACTION_BITS = 12,
    SIZE_LIMIT = 1 << 25, /* so that 2^11 squares and their floor sum within 2^62 */
    /* What a pair's squares are taken to be without its bias: two channels of size 2. */
    TYPICAL_ENERGY = 8 << 2 * SIZE_FRACTION_BITS,
};

/* Under one turn in 256 positions, so that a key lies within 45 degrees of its tile's anchor. */
#define SLOW_FREQUENCY (UINT64_C(1) << 56)
/* A radian in 20 positions, which is how far a key lies from its anchor in the mean. */
#define MOVING_FREQUENCY_BITS 57

/* A head norm changes the bias, and a model with sinks has no need. */
static bool loses_key_bias(const Model *model, const Layer *layer)
{
    return layer->key.bias && !model->spec.architecture->head_norms && !layer->sinks_q19;
}

/* The sum of a pair's squares, each channel first limited and multiplied by share_q16. */
static int64_t pair_energy(int64_t first, int64_t second, int fraction_bits, int64_t share_q16)
{
    int shift = fraction_bits - SIZE_FRACTION_BITS;
    first = round_shift(rescale(first, shift, SIZE_LIMIT) * share_q16, 16);
    second = round_shift(rescale(second, shift, SIZE_LIMIT) * share_q16, 16);
    return first * first + second * second;
}

static int64_t gain_energy(const Norm *norm, size_t first, size_t second)
{
    return 1 +
           pair_energy(norm->gain[first], norm->gain[second], norm->gain_fraction_bits, 1 << 16);
}

static int64_t bias_energy(const Value *bias, size_t first, size_t second, int64_t share_q16)
{
    return TYPICAL_ENERGY +
           (bias ? pair_energy(bias[first], bias[second], VALUE_FRACTION_BITS, share_q16) : 0);
}

/* The left shift of the query: a quarter of log2(the key's energy / the queries' mean). */
static int8_t pair_balance(const Model *model, const Layer *layer, size_t kv_head, size_t pair)
{
    size_t size = model->spec.head_size, group = layer->spec.heads / layer->spec.kv_heads;
    size_t first = layer->rope->order[pair], second = layer->rope->order[size / 2 + pair];
    int64_t key, query = 0;
    ASSERT(group >= 1);
    if (model->spec.architecture->head_norms) {
        key = gain_energy(&layer->key_norm, first, second);
        query = gain_energy(&layer->query_norm, first, second);
    } else {
        uint64_t frequency = layer->rope->frequency[pair], left_q16 = 1 << 16;
        if (loses_key_bias(model, layer) && frequency < SLOW_FREQUENCY)
            left_q16 = frequency >> (MOVING_FREQUENCY_BITS - 16);
        key = bias_energy(layer->key.bias, kv_head * size + first, kv_head * size + second,
                          (int64_t)left_q16);
        for (size_t head = kv_head * group; head < (kv_head + 1) * group; head++)
            query +=
                bias_energy(layer->query.bias, head * size + first, head * size + second, 1 << 16);
        query /= (int64_t)group;
    }
    return (int8_t)rescale(bit_length((uint64_t)key) - bit_length((uint64_t)query), 2, MAX_BALANCE);
}

static const Value *key_offset(Tensors *t, const Layer *layer, const Value *bias)
{
    const Rope *rope = layer->rope;
    size_t size = t->model->spec.head_size;
    Value *offset = tensors_alloc(t, size, sizeof *offset);
    for (size_t i = 0; offset && i < size; i++)
        offset[i] = bias[rope->order[i]];
    return offset;
}

static const Anchor *key_anchor(Tensors *t, const Layer *layer, const Value *bias)
{
    const Rope *rope = layer->rope;
    size_t size = t->model->spec.head_size;
    Anchor *anchor = tensors_alloc(t, 1, sizeof *anchor + padded_head_size(size) * sizeof(int16_t));
    if (!anchor)
        return NULL;
    Value slow[MAX_HEAD_SIZE];
    for (size_t i = 0; i < size; i++)
        slow[rope->order[i]] =
            rope->frequency[i % (size / 2)] < SLOW_FREQUENCY ? bias[rope->order[i]] : 0;
    RopeTurns middle;
    rope_turns(rope, size, TILE_KEYS / 2, &middle);
    HeadTransform transform = { size, rope->order, middle.key.cosine, middle.key.sine, NULL, NULL };
    anchor->step = scalar_encode_head(&transform, slow, anchor->codes);
    t->model->needs_tile_turns = true;
    return anchor;
}

void condition_heads(Tensors *t, Layer *layer)
{
    const Model *model = t->model;
    size_t size = model->spec.head_size, pairs = size / 2;
    bool head_norms = model->spec.architecture->head_norms;
    layer->conditioning = tensors_alloc(t, layer->spec.kv_heads, sizeof(HeadConditioning));
    if (!head_norms && !layer->query.bias && !layer->key.bias)
        return;
    for (size_t head = 0; head < layer->spec.kv_heads; head++) {
        int8_t *balance = tensors_alloc(t, 2, pairs);
        if (!balance || !layer->conditioning)
            return;
        for (size_t pair = 0; pair < pairs; pair++) {
            balance[pair] = pair_balance(model, layer, head, pair);
            balance[pairs + pair] = (int8_t)-balance[pair];
        }
        HeadConditioning *own = &layer->conditioning[head];
        *own = (HeadConditioning){ .query_balance = balance, .key_balance = balance + pairs };
        if (loses_key_bias(model, layer) && model->spec.rotated)
            own->anchor = key_anchor(t, layer, layer->key.bias + head * size);
        else if (loses_key_bias(model, layer))
            own->key_offset = key_offset(t, layer, layer->key.bias + head * size);
    }
}
