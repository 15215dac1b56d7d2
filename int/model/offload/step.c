/* One step: a copy of its inputs, its stages' kernels, and copies of its results. */
#include "int/model/attention.h"
#include "int/model/offload/state.h"
#include "kernels/nvidia/stored.h"
#include "rt/format.h"

/* Channels of queries times keys, in one step. Each costs six bytes of loads, so by estimate this
 * is a few seconds at worst. */
#define MOST_ATTENDED (UINT64_C(1) << 39)

static bool has_stage(const Offload *offload, size_t stage)
{
    size_t layers = offload->model->spec.layer_count;
    return stage < layers ? offload->plan.has_layer[stage]
                          : stage == layers && offload->plan.has_head;
}

bool offload_failed(const Offload *offload)
{
    return offload && offload->failed;
}

void offload_retire(Offload *offload, const Error *cause)
{
    offload->failed = true;
    print_err("warning: the CPU takes over from the GPU, with the same results: %s\n", cause->text);
}

size_t offload_rows_that_fit(const Offload *offload, const Row *rows, size_t count)
{
    if (!offload || offload->failed)
        return count;
    const RowNeeds *needs = &offload->scratch.needs;
    size_t taken = 0;
    for (uint64_t scored = 0, keys = 0; taken < count; taken++) {
        scored += rows[taken].logits != NULL;
        keys += MIN(rows[taken].position + 1, needs->most_seen);
        if (scratch_result_bytes(offload->model, needs, taken + 1, scored) >
                offload->plan.pinned_bytes ||
            keys * needs->query_channels > MOST_ATTENDED)
            break;
    }
    return MAX(taken, 1);
}

/* ---- Inputs ---- */

typedef struct {
    uint8_t *pinned;
    GpuAddress video;
    size_t used;
} Inputs;

static void *next_part(Inputs *inputs, GpuAddress *address)
{
    inputs->used = round_up(inputs->used, GPU_ALIGNMENT);
    *address = inputs->video + inputs->used;
    return inputs->pinned + inputs->used;
}

static void put(Inputs *inputs, const void *bytes, size_t size)
{
    memcpy(inputs->pinned + inputs->used, bytes, size);
    inputs->used += size;
}

static void put_facts(const Pass *pass, Inputs *inputs, OffloadStep *step)
{
    GpuRow *facts = next_part(inputs, &step->facts);
    inputs->used += pass->count * sizeof *facts;
    uint32_t *tables = next_part(inputs, &step->tables);
    inputs->used += sizeof *tables * mirror_write_tables(&pass->offload->mirror, pass->rows,
                                                         pass->count, facts, tables);
    next_part(inputs, &step->scored);
    for (uint32_t r = 0; r < pass->count; r++) {
        facts[r].position = pass->rows[r].position;
        facts[r].horizon = (uint32_t)row_horizon(pass, &pass->rows[r]);
        step->most_keys = MAX(step->most_keys, facts[r].horizon);
        if (pass->rows[r].logits)
            put(inputs, &r, sizeof r);
    }
}

/* Nothing turns in an encoder that sees both ways, so its first row's turns serve all. */
static void put_turns(const Pass *pass, Inputs *inputs, OffloadStep *step)
{
    size_t bytes = pass->model->spec.head_size / 2 * sizeof(int32_t);
    next_part(inputs, &step->turns);
    for (size_t r = 0; r < pass->count; r++) {
        const RowTurns *turns = &pass->turns[pass->model->spec.architecture->bidirectional ? 0 : r];
        for (size_t set = 0; set < pass->offload->scratch.needs.turn_sets; set++) {
            const RopeTurns *rope = set ? &turns->local : &turns->global;
            put(inputs, rope->key.cosine, bytes);
            put(inputs, rope->key.sine, bytes);
            put(inputs, rope->query.cosine, bytes);
            put(inputs, rope->query.sine, bytes);
        }
    }
}

static void send_inputs(const Pass *pass)
{
    Offload *offload = pass->offload;
    OffloadStep *step = &offload->step;
    size_t width = pass->model->spec.width;
    *step = (OffloadStep){ .rows = step->rows, .count = pass->count, .residual.stride = width };
    memcpy(step->rows, pass->rows, pass->count * sizeof(Row));

    GpuPinned pinned = gpu_pinned(offload->gpu);
    Inputs inputs = { pinned.bytes, offload->scratch.inputs, 0 };
    put_facts(pass, &inputs, step);
    put_turns(pass, &inputs, step);
    next_part(&inputs, &step->residual.values);
    for (size_t r = 0; r < pass->count; r++)
        put(&inputs, row_values(pass->residual, r), width * sizeof(Value));
    ASSERT(inputs.used <= offload->plan.pinned_bytes);
    gpu_copy(offload->gpu, inputs.video, pinned.address, inputs.used);
    gpu_barrier(offload->gpu);
}

/* ---- Results ---- */

typedef struct {
    const Offload *offload;
    const Layer *layers;
    const uint8_t *stored;
} KeysJob;

static void keep_keys_task(void *context, size_t task, size_t worker)
{
    (void)worker;
    const KeysJob *job = context;
    const Model *model = job->offload->model;
    const OffloadStep *step = &job->offload->step;
    const Layer *layer = &job->layers[task];
    const uint8_t *stored = job->stored;
    for (const Layer *earlier = job->layers; earlier < layer; earlier++)
        stored += stored_layer_bytes(model, earlier, step->count);
    size_t size = model->spec.head_size;
    for (const Row *row = step->rows; row < step->rows + step->count; row++) {
        uint8_t *tile = pages_of(layer, row)[row->position / TILE_KEYS] + layer->page_offset;
        for (size_t head = 0; head < layer->spec.kv_heads; head++) {
            gpu_keep_stored(stored, size, (KvType)model->spec.modes.kv_type, (void *)tile,
                            row->position % TILE_KEYS);
            stored += 2 * gpu_head_bytes(size);
            tile += spec_tile_bytes(&model->spec);
        }
    }
}

/* The pinned memory gets the keys and values, and then the logits or else the residual. */
static bool fetch_results(const Pass *pass, size_t first, size_t end)
{
    const Offload *offload = pass->offload;
    const OffloadStep *step = &offload->step;
    const Model *model = pass->model;
    bool has_logits = end > model->spec.layer_count;
    size_t row_bytes =
        has_logits ? model->vocabulary * sizeof(int32_t) : model->spec.width * sizeof(Value);
    GpuPinned pinned = gpu_pinned(offload->gpu);
    ASSERT(step->stored_bytes + pass->count * row_bytes <= offload->plan.pinned_bytes);
    if (step->stored_bytes)
        gpu_copy(offload->gpu, pinned.address, offload->scratch.stored, step->stored_bytes);
    if (pass->count)
        gpu_copy(offload->gpu, pinned.address + step->stored_bytes,
                 has_logits ? offload->scratch.logits : step->residual.values,
                 pass->count * row_bytes);
    if (!gpu_finish(offload->gpu, &(Error){ 0 }))
        return false;

    if (step->stored_bytes)
        pool_for(pass->pool, end - first - has_logits, keep_keys_task,
                 &(KeysJob){ offload, &model->layers[first], pinned.bytes });
    for (size_t r = 0; r < pass->count; r++)
        memcpy(has_logits ? (void *)pass->rows[r].logits : row_values(pass->residual, r),
               pinned.bytes + step->stored_bytes + r * row_bytes, row_bytes);
    return true;
}

static bool starts_the_pass(const Offload *offload, size_t stage)
{
    size_t first = 0;
    while (!has_stage(offload, first))
        first++;
    return stage == first;
}

size_t offload_step(Pass *pass, size_t first, void (*run)(Pass *pass, size_t stage))
{
    Offload *offload = pass->offload;
    size_t end = first;
    while (offload && !offload->failed && has_stage(offload, end))
        end++;
    if (end == first)
        return 0;
    ASSERT(pass->count <= offload->scratch.rows);
    gpu_lock(offload->gpu);
    if (starts_the_pass(offload, first))
        mirror_refresh(&offload->mirror, offload->gpu, pass->rows, pass->count);
    send_inputs(pass);
    pass->device = &device_gpu;
    for (size_t stage = first; stage < end && pass->count; stage++)
        run(pass, stage);
    pass->device = &device_cpu;
    if (!fetch_results(pass, first, end)) {
        pass->count = offload->step.count;
        memcpy(pass->rows, offload->step.rows, pass->count * sizeof(Row));
        pass->shown_ahead = offload->step.shown;
        offload_retire(offload, gpu_failure(offload->gpu));
    }
    gpu_unlock(offload->gpu);
    return offload->failed ? 0 : end - first;
}
