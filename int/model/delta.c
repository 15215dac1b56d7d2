#include "int/model/delta.h"

#include "int/cache/snapshots.h"
#include "int/model/delta_plan.h"
#include "rt/fixed/logistic.h"
#include "rt/fixed/precise.h"

#define SOFTPLUS_FLAT_FROM (UINT64_C(40) << VALUE_FRACTION_BITS)
#define DECAY_ZERO_Q56     (UINT64_C(40) << 56)

/* With the precise functions: an error in the decay adds up over all that a head remembers.
 * The softplus is in base 2, and under 2^59 in Q32. */
int32_t delta_decay(Value score, int64_t forgetting_q32)
{
    uint64_t size_q56 = multiply_shift(MIN(magnitude(score), SOFTPLUS_FLAT_FROM), LOG2E_Q62, 34);
    int64_t bend_q56 = log2_q56((UINT64_C(1) << 62) + exp2_neg_q62(size_q56)) - (INT64_C(62) << 56);
    uint64_t softplus_q32 = multiply_shift((uint64_t)MAX(score, 0), LOG2E_Q62, 58) +
                            (uint64_t)round_shift(bend_q56, 24);
    Uint128 exponent_q56 = (Uint128)softplus_q32 * (uint64_t)forgetting_q32 >> 8;
    uint64_t decay_q62 = exp2_neg_q62((uint64_t)MIN(exponent_q56, (Uint128)DECAY_ZERO_Q56));
    return (int32_t)round_shift((int64_t)decay_q62, 62 - VALUE_FRACTION_BITS);
}

/* One group of heads, in one sequence. */
typedef struct {
    const Kernels *kernels;
    const DeltaSpec *spec;
    const DeltaLayer *layer;
    DeltaGroup shape;
    size_t group;
    const KvSequence *sequence;
    size_t state_offset;
    uint8_t *state; /* the sequence's own, and from the first guess on a copy */
    Value *journal;
    Value *input, *mixed, *term, *copy; /* scratch */
} Run;

static size_t head_of(const Run *run, size_t member)
{
    return run->group + member * run->spec->key_heads;
}

static void gather_input(const Run *run, const Value *row, Value *input)
{
    const DeltaSpec *spec = run->spec;
    const Value *channels = row + run->layer->gate.matrix.rows;
    const Value *scores = channels + run->layer->channels.matrix.rows;
    for (size_t at = 0, size; at < run->shape.channels; at += size) {
        size = at < 2 * spec->key_size ? spec->key_size : spec->value_size;
        memcpy(input + at, channels + delta_column(spec, run->group, at), size * sizeof *input);
    }
    for (size_t i = 0; i < 2 * run->shape.members; i++) /* on into the decays' */
        input[run->shape.channels + i] = scores[head_of(run, i)];
}

/* Fills run->mixed. The oldest input comes first, and this one takes its place. */
static void convolve(const Run *run, const Value *input, size_t position)
{
    size_t taps = run->spec->taps, channels = run->shape.channels;
    ASSERT(taps >= 2);
    size_t bytes = channels * sizeof(Value);
    Value *history = (Value *)(void *)run->state;
    const Value *weights = run->layer->taps + run->group * taps * channels;
    for (size_t tap = 0; tap < taps; tap++) {
        Value *term = tap ? run->term : run->mixed;
        memcpy(term, tap + 1 < taps ? history + (position + tap) % (taps - 1) * channels : input,
               bytes);
        run->kernels->multiply(term, weights + tap * channels, channels);
        if (tap)
            run->kernels->add(run->mixed, term, channels);
    }
    memcpy(history + position % (taps - 1) * channels, input, bytes);
    run->kernels->activate(ACTIVATION_SILU, run->mixed, channels);
}

static void make_unit(const Run *run, Value *x, int32_t *unit)
{
    run->kernels->norm(&run->layer->unit_norm, x, x);
    for (size_t i = 0; i < run->spec->key_size; i++)
        unit[i] = (int32_t)saturate(x[i], DELTA_ONE);
}

/* `row` is in pass->inner, or NULL for a position whose result is no longer wanted. */
static void advance(const Run *run, const Value *input, size_t position, Value *row)
{
    const DeltaSpec *spec = run->spec;
    const Kernels *kernels = run->kernels;
    int32_t query[MAX_DELTA_KEY_SIZE], key[MAX_DELTA_KEY_SIZE];
    convolve(run, input, position);
    make_unit(run, run->mixed, query);
    make_unit(run, run->mixed + spec->key_size, key);
    const Value *value = run->mixed + 2 * spec->key_size, *scores = input + run->shape.channels;
    uint8_t *block = run->state + run->shape.history_bytes;
    for (size_t member = 0; member < run->shape.members; member++) {
        size_t head = head_of(run, member);
        DeltaToken token = { spec->key_size, query, key,
                             delta_decay(scores[run->shape.members + member],
                                         run->layer->forgetting_q32[head]),
                             (int32_t)logistic_q28(scores[member]) };
        for (size_t at = 0; at < spec->value_size; at += BLOCK_COLUMNS, value += BLOCK_COLUMNS) {
            kernels->delta_step((DeltaBlock *)(void *)block, &token, value, run->term + at);
            block += delta_block_bytes(spec->key_size);
        }
        if (!row)
            continue;
        Value *gate = row + head * spec->value_size;
        kernels->norm(&run->layer->output_norm, run->term, run->term);
        kernels->activate(ACTIVATION_SILU, gate, spec->value_size);
        kernels->multiply(gate, run->term, spec->value_size);
    }
}

static void take_position(Run *run, const Value *input, size_t position, Value *row)
{
    size_t settled = run->sequence->settled;
    if (position == settled)
        run->state = memcpy(run->copy, run->state, run->shape.state_bytes);
    advance(run, input, position, row);
    uint8_t *snapshot = position < settled ? snapshot_due(run->sequence, position + 1) : NULL;
    if (snapshot)
        memcpy(snapshot + run->state_offset, run->state, run->shape.state_bytes);
}

static Run start_run(const Pass *pass, const Layer *layer, const KvSequence *sequence, size_t group,
                     Value *scratch)
{
    const DeltaSpec *spec = &pass->model->spec.delta;
    Run run = {
        pass->kernels, spec, &layer->delta, delta_group(spec), group, .sequence = sequence
    };
    run.state_offset = layer->delta.state_offset + group * run.shape.state_bytes;
    run.state = sequence->state + run.state_offset;
    run.journal = (Value *)(void *)(sequence->journal + layer->delta.journal_offset) +
                  group * MAX_RECURRENT_PENDING * run.shape.inputs;
    run.input = scratch;
    run.mixed = run.input + run.shape.inputs;
    run.term = run.mixed + run.shape.channels;
    run.copy = run.term + run.shape.channels;
    if (sequence->applied == 0)
        memset(run.state, 0, run.shape.state_bytes);
    return run;
}

typedef struct {
    const Pass *pass;
    const Layer *layer;
} DeltaJob;

/* The journal begins at `applied` before the pass and at `settled` after it. If those differ, all
 * that it held is settled, and has been read by the time that any is overwritten. */
static void group_task(void *context, size_t task, size_t worker)
{
    const DeltaJob *job = context;
    const Pass *pass = job->pass;
    size_t groups = pass->model->spec.delta.key_heads, first = pass->run_starts[task / groups];
    const KvSequence *sequence = pass->rows[first].sequence;
    Run run = start_run(pass, job->layer, sequence, task % groups, pass->workers[worker].delta);
    for (size_t at = sequence->applied; at < pass->rows[first].position; at++)
        take_position(&run, run.journal + (at - sequence->applied) * run.shape.inputs, at, NULL);
    for (size_t r = first; r < pass->count; r++) {
        size_t at = pass->rows[r].position, settled = sequence->settled;
        if (pass->rows[r].sequence != sequence)
            continue;
        Value *input = at < settled ? run.input : run.journal + (at - settled) * run.shape.inputs;
        gather_input(&run, row_values(pass->inner, r), input);
        take_position(&run, input, at, row_values(pass->inner, r));
    }
}

void delta_apply(Pass *pass, const Layer *layer)
{
    size_t sequences = 0;
    for (size_t r = 0; r < pass->count; r++) {
        size_t seen = sequences;
        while (seen && pass->rows[pass->run_starts[seen - 1]].sequence != pass->rows[r].sequence)
            seen--;
        if (!seen)
            pass->run_starts[sequences++] = r;
    }
    pool_for(pass->pool, sequences * pass->model->spec.delta.key_heads, group_task,
             &(DeltaJob){ pass, layer });
}
