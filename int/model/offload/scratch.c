#include "int/model/offload/state.h"

static size_t adapted_rows(const Linear *linear)
{
    return linear->changes ? linear->changes->b.rows : 0;
}

static RowNeeds row_needs(const Model *model, const InstanceInfo *info)
{
    const ModelSpec *spec = &model->spec;
    RowNeeds needs = {
        .inner = spec->width,
        .operand = spec->width,
        .rank = model->largest_rank,
        .adapted = info->gpu.has_head ? adapted_rows(&model->output) : 0,
        .table_entries = 2 * kv_pages_for(info->context),
        .turn_sets = spec->architecture->window == WINDOW_LOCAL_LAYERS ? 2 : 1,
    };
    for (size_t i = 0; i < spec->layer_count; i++) {
        const Layer *layer = &model->layers[i];
        if (!info->gpu.has_layer[i])
            continue;
        size_t gates = spec->architecture->hybrid ? layer->spec.mixed : 0;
        needs.inner = MAX(needs.inner, MAX(layer->spec.projected + gates, layer->spec.hidden));
        needs.operand = MAX(needs.operand, MAX(layer->spec.mixed, layer->spec.hidden));
        needs.heads = MAX(needs.heads, layer->spec.heads);
        needs.query_channels += layer->spec.mixed;
        needs.most_seen = MAX(needs.most_seen, spec_most_seen(spec, &layer->spec, info->context));
        needs.stored_bytes += keeps_keys(model) ? stored_layer_bytes(model, layer, 1) : 0;
    }
    if (model->change_slots)
        needs.adapted = MAX(needs.adapted, needs.inner);
    return needs;
}

/* An encoder's text is one step, however long. */
static size_t most_rows(const Model *model, const InstanceInfo *info)
{
    return model->spec.architecture->bidirectional ? MAX(info->batch, info->context) : info->batch;
}

/* As int/model/offload/step.c lays them out. */
static uint64_t input_bytes(const Model *model, const InstanceInfo *info, const RowNeeds *needs)
{
    enum { PARTS = 5 };
    size_t rows = most_rows(model, info);
    size_t turns = needs->turn_sets * gpu_turn_count(model->spec.head_size);
    return rows * (sizeof(GpuRow) + sizeof(uint32_t) + turns * sizeof(int32_t) +
                   model->spec.width * sizeof(Value)) +
           MIN(rows, info->sequences) * needs->table_entries * sizeof(uint32_t) +
           PARTS * (size_t)GPU_ALIGNMENT;
}

uint64_t scratch_result_bytes(const Model *model, const RowNeeds *needs, size_t rows, size_t scored)
{
    return rows * (needs->stored_bytes + model->spec.width * sizeof(Value)) +
           scored * model->vocabulary * sizeof(int32_t);
}

bool scratch_fits_pinned(const Model *model, const InstanceInfo *info)
{
    RowNeeds needs = row_needs(model, info);
    size_t rows = most_rows(model, info);
    return rows <= GPU_MOST_ROWS && input_bytes(model, info, &needs) <= info->gpu.pinned_bytes &&
           scratch_result_bytes(model, &needs, rows, 1) <= info->gpu.pinned_bytes;
}

static GpuAddress take(GpuAddress *next, uint64_t bytes)
{
    GpuAddress address = *next;
    *next += round_up(bytes, GPU_ALIGNMENT);
    return address;
}

static GpuRows take_rows(GpuAddress *next, size_t rows, size_t columns)
{
    return (GpuRows){ take(next, rows * columns * sizeof(Value)), columns };
}

Scratch scratch_plan(const Model *model, const InstanceInfo *info, GpuAddress start)
{
    size_t rows = most_rows(model, info);
    RowNeeds needs = row_needs(model, info);
    Scratch scratch = { .rows = rows, .needs = needs };
    GpuAddress next = start;
    scratch.inputs = take(&next, input_bytes(model, info, &needs));
    scratch.picked = take_rows(&next, rows, model->spec.width);
    scratch.inner = take_rows(&next, rows, needs.inner);
    scratch.narrow = take_rows(&next, rows, needs.rank);
    scratch.adapted = take_rows(&next, rows, needs.adapted);
    scratch.operand = take(&next, rows * column_groups(needs.operand) * sizeof(GpuGroup));
    scratch.narrow_operand = take(&next, rows * column_groups(needs.rank) * sizeof(GpuGroup));
    scratch.queries = take(&next, rows * needs.heads * gpu_query_bytes(model->spec.head_size));
    scratch.stored = take(&next, rows * needs.stored_bytes);
    uint64_t logit_bytes = info->gpu.has_head ? rows * model->vocabulary * sizeof(int32_t) : 0;
    scratch.logits = take(&next, MIN(logit_bytes, info->gpu.pinned_bytes));
    scratch.tile_turn_bytes =
        turned_tiles(model, info->context) * model->spec.head_size * sizeof(int32_t);
    scratch.tile_turns = take(&next, scratch.tile_turn_bytes);
    scratch.bytes = next - start;
    return scratch;
}
