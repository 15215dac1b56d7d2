#include "int/model/delta_plan.h"

#include "int/cache/kv_cache.h"
#include "rt/fixed/ieee.h"
#include "rt/fixed/precise.h"

/* 1e-6. Transformers has it in its code, whatever the model's own is. */
#define UNIT_EPSILON_Q56 UINT64_C(72057594038)

#define FORGETTING_LIMIT_Q32 (INT64_C(1) << 52)

DeltaGroup delta_group(const DeltaSpec *spec)
{
    if (!spec->key_heads)
        return (DeltaGroup){ 0 };
    DeltaGroup group = { .members = spec->value_heads / spec->key_heads };
    group.channels = 2 * spec->key_size + group.members * spec->value_size;
    group.inputs = round_up(group.channels + 2 * group.members, CACHE_LINE / sizeof(Value));
    group.history_bytes = (spec->taps - 1) * group.channels * sizeof(Value);
    group.member_bytes = spec->value_size / BLOCK_COLUMNS * delta_block_bytes(spec->key_size);
    group.state_bytes = group.history_bytes + group.members * group.member_bytes;
    group.scratch_values = group.inputs + 2 * group.channels + group.state_bytes / sizeof(Value);
    return group;
}

size_t delta_column(const DeltaSpec *spec, size_t group, size_t channel)
{
    size_t keys = spec->key_heads * spec->key_size;
    if (channel < 2 * spec->key_size)
        return channel / spec->key_size * keys + group * spec->key_size + channel % spec->key_size;
    channel -= 2 * spec->key_size;
    size_t head = group + channel / spec->value_size * spec->key_heads;
    return 2 * keys + head * spec->value_size + channel % spec->value_size;
}

/* Two matrices, which newer files hold as one. */
static void plan_pair(Tensors *t, const char *const stems[3], const size_t rows[2],
                      WeightWidth width, Linear *const linears[2])
{
    size_t columns = t->model->spec.width;
    const GgufTensor *joined = tensors_find(t, stems[2], ".weight")
                                   ? tensors_take_matrix(t, stems[2], rows[0] + rows[1], columns)
                                   : NULL;
    for (size_t i = 0; i < 2; i++)
        tensors_plan_rows(t, joined ? joined : tensors_take_matrix(t, stems[i], rows[i], columns),
                          joined && i ? rows[0] : 0, rows[i], width, &linears[i]->matrix);
}

static const Value *take_taps(Tensors *t, size_t columns)
{
    const DeltaSpec *spec = &t->model->spec.delta;
    size_t channels = delta_group(spec).channels;
    tensors_require(t, "ssm_conv1d", ".weight");
    const Value *stored = tensors_take_values(t, "ssm_conv1d", ".weight", columns, spec->taps);
    Value *taps = tensors_alloc(t, columns * spec->taps, sizeof *taps), *next = taps;
    for (size_t group = 0; taps && group < spec->key_heads; group++)
        for (size_t tap = 0; tap < spec->taps; tap++)
            for (size_t channel = 0; channel < channels; channel++)
                *next++ = stored[delta_column(spec, group, channel) * spec->taps + tap];
    return taps;
}

static const int64_t *take_forgetting(Tensors *t)
{
    size_t heads = t->model->spec.delta.value_heads;
    const uint32_t *stored = tensors_take_floats(t, "ssm_a", "", heads);
    int64_t *speeds = tensors_alloc(t, heads, sizeof *speeds);
    for (size_t head = 0; speeds && !t->failed && head < heads; head++) {
        speeds[head] = -ieee_to_fixed(IEEE_F32, stored[head], 32, FORGETTING_LIMIT_Q32);
        if (speeds[head] < 0 || speeds[head] == FORGETTING_LIMIT_Q32)
            t->failed = !fail(
                t->err, "tensor '%sssm_a' must hold values from 0 down to above -2^20", t->prefix);
    }
    return speeds;
}

/* An RMSNorm that gives a length of 1. */
static Norm unit_norm(Tensors *t, size_t size)
{
    ASSERT(size >= 1);
    int32_t *gain = tensors_alloc(t, size, sizeof *gain);
    int32_t inverse_root = (int32_t)round_shift((int64_t)inverse_root_q62(size), 62 - GAIN_BITS);
    for (size_t i = 0; gain && i < size; i++)
        gain[i] = inverse_root;
    return (Norm){ size, false, UNIT_EPSILON_Q56 / size, gain, GAIN_BITS, NULL };
}

void delta_plan(Tensors *t, Layer *layer)
{
    Model *model = t->model;
    const DeltaSpec *spec = &model->spec.delta;
    DeltaLayer *delta = &layer->delta;
    size_t values = spec->value_heads * spec->value_size;
    size_t channels = 2 * spec->key_heads * spec->key_size + values;
    plan_pair(t, (const char *[]){ "attn_qkv", "attn_gate", "attn_qkv_gate" },
              (size_t[]){ channels, values }, WEIGHTS_NARROW,
              (Linear *[]){ &delta->channels, &delta->gate });
    plan_pair(t, (const char *[]){ "ssm_beta", "ssm_alpha", "ssm_beta_alpha" },
              (size_t[]){ spec->value_heads, spec->value_heads }, WEIGHTS_WIDE,
              (Linear *[]){ &delta->rate, &delta->decay });
    delta->taps = take_taps(t, channels);
    delta->forgetting_q32 = take_forgetting(t);
    tensors_require(t, "ssm_dt", ".bias");
    delta->decay.bias = tensors_take_bias(t, "ssm_dt", spec->value_heads);
    delta->unit_norm = unit_norm(t, spec->key_size);
    delta->output_norm = tensors_take_norm(t, "ssm_norm", spec->value_size, false);
    /* In place of dividing the query by the root of its size, which would lose bits. */
    delta->output_norm.epsilon_q56 *= spec->key_size;
    tensors_plan_rows(t, tensors_take_matrix(t, "ssm_out", model->spec.width, values), 0,
                      model->spec.width, WEIGHTS_NARROW, &layer->attention_out.matrix);

    DeltaGroup group = delta_group(spec);
    delta->state_offset = model->state_bytes;
    delta->journal_offset = model->journal_bytes;
    model->state_bytes += spec->key_heads * group.state_bytes;
    model->journal_bytes += spec->key_heads * MAX_RECURRENT_PENDING * group.inputs * sizeof(Value);
}
