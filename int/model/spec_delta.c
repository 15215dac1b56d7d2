/* The settings of a hybrid's recurrent layers. */
#include "int/model/spec_reader.h"

enum { DEFAULT_ATTENTION_INTERVAL = 4 };

static bool read_recurrent_layers(Reader *r)
{
    ModelSpec *spec = r->spec;
    size_t interval = DEFAULT_ATTENTION_INTERVAL;
    if (!read_size(r, "full_attention_interval", GGUF_OPTIONAL, 1, MAX_LAYERS, &interval))
        return false;
    const GgufEntry *list = gguf_find_entry(r->gguf, key(r, "attention.recurrent_layers"));
    if (list && (!list->is_array || list->value.type != GGUF_VALUE_BOOL ||
                 list->value.count != spec->layer_count))
        return fail(r->err, "%s must be an array of %zu booleans", r->key, spec->layer_count);
    for (size_t i = 0; i < spec->layer_count; i++)
        spec->layers[i].recurrent = list ? gguf_bits_at(&list->value, i) : (i + 1) % interval;
    return true;
}

static bool read_heads(Reader *r)
{
    DeltaSpec *delta = &r->spec->delta;
    size_t inner = 0;
    if (!read_size(r, "ssm.state_size", GGUF_REQUIRED, 1, MAX_DELTA_KEY_SIZE, &delta->key_size) ||
        !read_size(r, "ssm.group_count", GGUF_REQUIRED, 1, MAX_HEADS, &delta->key_heads) ||
        !read_size(r, "ssm.inner_size", GGUF_REQUIRED, 1, MAX_COLUMNS, &inner) ||
        !read_size(r, "ssm.time_step_rank", GGUF_REQUIRED, 1, MAX_HEADS, &delta->value_heads))
        return false;
    if (delta->value_heads % delta->key_heads || inner % delta->value_heads)
        return fail(r->err, "%s is %zu, which does not suit %zu key heads and %zu value channels",
                    r->key, delta->value_heads, delta->key_heads, inner);
    delta->value_size = inner / delta->value_heads;
    if (delta->key_size % BLOCK_COLUMNS || delta->value_size % BLOCK_COLUMNS ||
        delta->value_size > MAX_HEAD_SIZE)
        return fail(r->err,
                    "recurrent heads of %zu by %zu channels are not supported: both must be "
                    "multiples of %d, and the second at most %d",
                    delta->key_size, delta->value_size, BLOCK_COLUMNS, MAX_HEAD_SIZE);
    if (r->spec->epsilon_q56 >= (UINT64_C(1) << 56) / delta->key_size)
        return fail(r->err, "the norms' epsilon must be under 1 / %zu", delta->key_size);
    return true;
}

bool spec_read_delta(Reader *r)
{
    ModelSpec *spec = r->spec;
    if (!spec->architecture->hybrid)
        return true;
    if (!read_recurrent_layers(r) || !read_heads(r) ||
        !read_size(r, "ssm.conv_kernel", GGUF_REQUIRED, 2, MAX_TAPS, &spec->delta.taps) ||
        !read_size(r, "nextn_predict_layers", GGUF_OPTIONAL, 0, (int64_t)spec->layer_count - 1,
                   &spec->drafting_layers))
        return false;
    spec->layer_count -= spec->drafting_layers;
    return true;
}
