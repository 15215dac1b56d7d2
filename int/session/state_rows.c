#include "int/session/state_rows.h"

#include "int/model/delta_plan.h"

/* See kernels/delta.h and kernels/scalar/delta.h. */
enum { MOST_STEP = 50, MOST_CODE = (1 << 30) + 8 };

static size_t blocks_in(const DeltaSpec *spec, DeltaGroup group)
{
    return group.members * spec->value_size / BLOCK_COLUMNS;
}

static size_t code_bytes(const DeltaSpec *spec)
{
    return spec->key_size * BLOCK_COLUMNS * sizeof(int32_t);
}

/* Memory has the earlier inputs in a ring, and the file has the oldest first. */
static size_t input_offset(StateShape shape, DeltaGroup group, size_t age_rank)
{
    return (shape.positions + age_rank) % (shape.spec->taps - 1) * group.channels * sizeof(Value);
}

static size_t block_offset(const DeltaSpec *spec, DeltaGroup group, size_t block)
{
    return group.history_bytes + block * delta_block_bytes(spec->key_size);
}

uint64_t state_rows_bytes(StateShape shape)
{
    DeltaGroup group = delta_group(shape.spec);
    size_t blocks = blocks_in(shape.spec, group) * (sizeof(int32_t) + code_bytes(shape.spec));
    return (uint64_t)(shape.bytes / group.state_bytes) * (group.history_bytes + blocks);
}

void state_rows_write(RecordWriter *w, StateShape shape, const uint8_t *state)
{
    const DeltaSpec *spec = shape.spec;
    DeltaGroup group = delta_group(spec);
    for (const uint8_t *at = state; at < state + shape.bytes; at += group.state_bytes) {
        for (size_t i = 0; i + 1 < spec->taps; i++)
            records_put(w, at + input_offset(shape, group, i), group.channels * sizeof(Value));
        for (size_t i = 0; i < blocks_in(spec, group); i++) {
            const DeltaBlock *block = (const void *)(at + block_offset(spec, group, i));
            records_put(w, &block->step, sizeof block->step);
            records_put(w, block->codes, code_bytes(spec));
        }
    }
}

static bool read_input(RecordReader *r, Value *input, size_t channels)
{
    if (!records_take(r, input, channels * sizeof *input))
        return false;
    bool in_range = true;
    for (size_t i = 0; i < channels; i++)
        in_range &= input[i] >= -VALUE_LIMIT && input[i] <= VALUE_LIMIT;
    return in_range || records_refuse(r, "has a number out of range");
}

static bool read_block(RecordReader *r, const DeltaSpec *spec, DeltaBlock *block)
{
    if (!records_take(r, &block->step, sizeof block->step) ||
        !records_take(r, block->codes, code_bytes(spec)))
        return false;
    bool in_range = block->step >= 0 && block->step <= MOST_STEP;
    uint32_t all = 0;
    for (size_t i = 0; i < spec->key_size; i++) {
        for (size_t j = 0; j < BLOCK_COLUMNS; j++) {
            int32_t code = block->codes[i][j];
            in_range &= code >= -MOST_CODE && code <= MOST_CODE;
            all |= (uint32_t)(code < 0 ? ~code : code);
        }
    }
    block->bits = bit_length(all);
    return in_range || records_refuse(r, "has a number out of range");
}

bool state_rows_read(RecordReader *r, StateShape shape, uint8_t *state)
{
    const DeltaSpec *spec = shape.spec;
    DeltaGroup group = delta_group(spec);
    for (uint8_t *at = state; at < state + shape.bytes; at += group.state_bytes) {
        for (size_t i = 0; i + 1 < spec->taps; i++)
            if (!read_input(r, (void *)(at + input_offset(shape, group, i)), group.channels))
                return false;
        for (size_t i = 0; i < blocks_in(spec, group); i++)
            if (!read_block(r, spec, (void *)(at + block_offset(spec, group, i))))
                return false;
    }
    return true;
}
