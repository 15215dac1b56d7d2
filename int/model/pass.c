#include "int/model/pass.h"

#include "int/model/delta_plan.h"
#include "int/model/device.h"
#include "rt/platform.h"

/* Without an arena, only counts. */
typedef struct {
    Arena *mem;
    uint64_t bytes;
} Carver;

static void *carve(Carver *carver, size_t count, size_t size)
{
    carver->bytes += count * size + ARENA_BLOCK_OVERHEAD;
    void *block = carver->mem ? arena_array(carver->mem, count, size) : NULL;
    ASSERT(block || !carver->mem);
    return block;
}

/* Rows are whole cache lines, and one more, so that they do not all share a few cache sets. */
static RowValues carve_rows(Carver *carver, size_t rows, size_t columns)
{
    size_t line = CACHE_LINE / sizeof(Value), stride = round_up(columns, line) + line;
    return (RowValues){ carve(carver, rows * stride, sizeof(Value)), stride };
}

static Operand carve_operand(Carver *carver, size_t tokens, size_t groups)
{
    Operand operand = { 0 };
    operand.groups = carve(carver, groups, sizeof(OperandGroup));
    operand.bytes = carve(carver, groups, sizeof(OperandBytes));
    operand.lowest_steps = carve(carver, tokens, sizeof(int32_t));
    return operand;
}

static void carve_dispatch(Carver *carver, Dispatch *dispatch, const Model *model, size_t rows)
{
    const ModelSpec *spec = &model->spec;
    size_t hidden = 0, per_row = spec->chosen_experts;
    for (const Layer *layer = model->layers; layer < model->layers + spec->layer_count; layer++) {
        for (size_t e = 0; e < layer->expert_count; e++)
            hidden = MAX(hidden, layer->experts[e].up.rows);
        per_row = MAX(per_row, spec->chosen_experts + (layer->expert_count > spec->experts));
    }
    size_t slots = rows * per_row;
    dispatch->hidden = carve_rows(carver, slots, hidden);
    dispatch->storage =
        carve_operand(carver, slots, slots * column_groups(MAX(hidden, spec->width)));
    dispatch->routes = carve(carver, slots, sizeof(Route));
    dispatch->slot_of_route = carve(carver, slots, sizeof(uint32_t));
    dispatch->route_of_slot = carve(carver, slots, sizeof(uint32_t));
    dispatch->groups = carve(carver, spec->experts + 1, sizeof(ExpertGroup));
}

static ChangeScratch *carve_changes(Carver *carver, const Model *model, size_t rows)
{
    ChangeScratch *all = carve(carver, model->change_slots, sizeof *all);
    for (size_t i = 0; i < model->change_slots; i++) {
        ChangeScratch scratch;
        scratch.values = carve_rows(carver, rows, model->largest_rank);
        scratch.operand = carve_operand(carver, rows, rows * column_groups(model->largest_rank));
        if (all)
            all[i] = scratch;
    }
    return all;
}

static void carve_pass(Carver *carver, Pass *pass, const Model *model, PassLimits limits)
{
    const ModelSpec *spec = &model->spec;
    size_t inner = MAX(spec->width, spec->experts + 1), operand = spec->width, rows = limits.rows;
    size_t seen = 0;
    for (size_t i = 0; i < spec->layer_count; i++) {
        LayerSpec layer = spec->layers[i];
        seen = MAX(seen, layer.recurrent ? 0 : spec_most_seen(spec, &layer, limits.context));
        bool gated = spec->architecture->hybrid && !layer.recurrent;
        inner = MAX(inner, layer.projected + (gated ? layer.mixed : 0));
        inner = MAX(inner, layer.hidden);
        operand = MAX(operand, MAX(layer.hidden, layer.mixed));
    }
    pass->rows = carve(carver, rows, sizeof(Row));
    pass->turns = carve(carver, rows, sizeof(RowTurns));
    pass->residual = carve_rows(carver, rows, spec->width);
    pass->inner = carve_rows(carver, rows, inner);
    carve_dispatch(carver, &pass->dispatch, model, rows);
    pass->operand = carve_operand(carver, rows, rows * column_groups(operand));
    pass->changes = carve_changes(carver, model, rows);
    pass->run_starts = carve(carver, rows + 1, sizeof(size_t));
    /* A layer's own window may begin anywhere in a tile. */
    pass->score_stride =
        round_up(MIN(seen + TILE_KEYS, limits.context), TILE_KEYS) + CACHE_LINE / sizeof(int32_t);
    pass->tile_turns =
        carve(carver, turned_tiles(model, limits.context), spec->head_size * sizeof(int32_t));
    pass->workers = carve(carver, limits.threads, sizeof(WorkerScratch));
    for (size_t i = 0; i < limits.threads; i++) {
        WorkerScratch scratch;
        scratch.strips = carve(carver, 2 * rows, sizeof(StripValues));
        scratch.changes = carve(carver, model->change_slots ? rows : 0, sizeof(StripValues));
        scratch.scores = carve(carver, MAX_QUERIES * pass->score_stride, sizeof(int32_t));
        scratch.vector = carve_rows(carver, 1, spec->width).values;
        scratch.delta = carve_rows(carver, 1, delta_group(&spec->delta).scratch_values).values;
        if (pass->workers)
            pass->workers[i] = scratch;
    }
}

uint64_t pass_bytes(const Model *model, PassLimits limits)
{
    Carver counter = { 0 };
    Pass pass;
    carve_pass(&counter, &pass, model, limits);
    return counter.bytes;
}

void pass_create(Pass *pass, const Model *model, const Kernels *kernels, Pool *pool,
                 PassLimits limits, Arena *mem)
{
    *pass = (Pass){ .model = model,
                    .device = &device_cpu,
                    .kernels = kernels,
                    .pool = pool,
                    .capacity = limits.rows };
    carve_pass(&(Carver){ .mem = mem }, pass, model, limits);
    rope_tile_turns(&model->rope, model->spec.head_size, turned_tiles(model, limits.context),
                    pass->tile_turns);
    /* A strip visits every row of these, each on a small page of its own. */
    uint8_t *start = (uint8_t *)pass->residual.values;
    os_prefer_huge_pages(start, (size_t)((uint8_t *)pass->operand.lowest_steps - start));
}
