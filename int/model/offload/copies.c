#include "int/model/offload/copies.h"

#include "kernels/nvidia/parameters.h"
#include "kernels/pack.h"

/* Without a GPU, it only counts. */
typedef struct {
    const Model *model;
    Gpu *gpu;
    Copies *copies;
    GpuAddress next;
    size_t count;
    Error *err;
    bool failed;
} Walk;

static Copy *slot_of(const Copies *copies, const void *original)
{
    size_t i = (size_t)((uintptr_t)original * UINT64_C(0x9e3779b97f4a7c15) >> 32);
    for (;; i++) {
        Copy *slot = &copies->slots[i & (copies->slot_count - 1)];
        if (!slot->original || slot->original == original)
            return slot;
    }
}

GpuAddress copy_of(const Copies *copies, const void *original)
{
    GpuAddress address = slot_of(copies, original)->address;
    ASSERT(address || !original);
    return original ? address : 0;
}

bool upload_in_turn(Gpu *gpu, GpuAddress to, const void *from, size_t bytes, Error *err)
{
    if (os_stop_requested())
        return fail(err, "stopped while loading");
    gpu_lock(gpu);
    bool ok = gpu_upload(gpu, to, from, bytes, err);
    gpu_unlock(gpu);
    return ok;
}

/* Directly after what came last. */
static void append(Walk *walk, const void *bytes, size_t size)
{
    if (walk->gpu && !walk->failed)
        walk->failed = !upload_in_turn(walk->gpu, walk->next, bytes, size, walk->err);
    walk->next += size;
}

static void place(Walk *walk, const void *bytes, size_t size)
{
    walk->next = round_up(walk->next, GPU_ALIGNMENT);
    walk->count++;
    if (walk->gpu)
        *slot_of(walk->copies, bytes) = (Copy){ bytes, walk->next };
    append(walk, bytes, size);
}

static void place_if_any(Walk *walk, const void *bytes, size_t size)
{
    if (bytes)
        place(walk, bytes, size);
}

static void place_matrix(Walk *walk, const Matrix *matrix)
{
    if (matrix->rows)
        place(walk, matrix->panels, matrix_bytes(matrix));
}

static void place_linear(Walk *walk, const Linear *linear, const Matrix *matrix)
{
    place_matrix(walk, matrix);
    place_if_any(walk, linear->bias, matrix->rows * sizeof *linear->bias);
    for (const LowRank *change = linear->changes; change; change = change->next) {
        place_matrix(walk, &change->a);
        place_matrix(walk, &change->b);
    }
}

static void place_norm(Walk *walk, const Norm *norm)
{
    place_if_any(walk, norm->gain, norm->width * sizeof *norm->gain);
    place_if_any(walk, norm->bias, norm->width * sizeof *norm->bias);
}

/* Each kind lies together, KV head after KV head. All of a layer's heads have the same kinds. */
static void place_conditioning(Walk *walk, const Layer *layer)
{
    size_t size = walk->model->spec.head_size;
    const size_t bytes[] = { gpu_anchor_bytes(size), size * sizeof(Value), size / 2, size / 2 };
    for (size_t kind = 0; kind < COUNT_OF(bytes); kind++) {
        for (size_t head = 0; head < layer->spec.kv_heads; head++) {
            const HeadConditioning *own = &layer->conditioning[head];
            const void *arrays[] = { own->anchor, own->key_offset, own->query_balance,
                                     own->key_balance };
            if (arrays[kind])
                (head ? append : place)(walk, arrays[kind], bytes[kind]);
        }
    }
}

static void place_layer(Walk *walk, const Layer *layer)
{
    const Linear *linears[] = { &layer->query, &layer->key, &layer->value, &layer->attention_out,
                                &layer->gate,  &layer->up,  &layer->down };
    const Norm *norms[] = { &layer->attention_norm,  &layer->query_norm,
                            &layer->key_norm,        &layer->feed_forward_norm,
                            &layer->after_attention, &layer->after_feed_forward };
    for (size_t i = 0; i < COUNT_OF(linears); i++)
        place_linear(walk, linears[i], &linears[i]->matrix);
    for (size_t i = 0; i < COUNT_OF(norms); i++)
        place_norm(walk, norms[i]);
    place_if_any(walk, layer->sinks_q19, layer->spec.heads * sizeof *layer->sinks_q19);
    place_conditioning(walk, layer);
}

static void place_all(Walk *walk, const GpuPlan *plan)
{
    const Model *model = walk->model;
    place(walk, model->rope.order, sizeof model->rope.order);
    place(walk, model->local_rope.order, sizeof model->local_rope.order);
    for (size_t i = 0; i < model->spec.layer_count; i++)
        if (plan->has_layer[i])
            place_layer(walk, &model->layers[i]);
    if (plan->has_head) {
        place_norm(walk, &model->output_norm);
        place_linear(walk, &model->output, model->tied ? &model->tokens : &model->output.matrix);
    }
}

static size_t slots_for(size_t count)
{
    return (size_t)2 << bit_length(count);
}

CopySizes copies_plan(const Model *model, const GpuPlan *plan)
{
    Walk walk = { .model = model };
    place_all(&walk, plan);
    return (CopySizes){ round_up(walk.next, GPU_ALIGNMENT),
                        slots_for(walk.count) * sizeof(Copy) + ARENA_BLOCK_OVERHEAD };
}

bool copies_upload(const Model *model, const GpuPlan *plan, Gpu *gpu, GpuAddress to, Arena *mem,
                   Copies *out, Error *err)
{
    Walk counted = { .model = model }, walk = { model, gpu, out, to, .err = err };
    place_all(&counted, plan);
    out->slot_count = slots_for(counted.count);
    out->slots = ARENA_ARRAY(mem, Copy, out->slot_count);
    ASSERT(out->slots);
    place_all(&walk, plan);
    return !walk.failed;
}
