#include "int/model/pass.h"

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

static void carve_pass(Carver *carver, Pass *pass, const Model *model, PassLimits limits)
{
    const ModelSpec *spec = &model->spec;
    size_t inner = 0, operand = spec->width, rows = limits.rows;
    for (size_t i = 0; i < spec->layer_count; i++) {
        LayerSpec layer = spec->layers[i];
        inner = MAX(inner, (layer.heads + 2 * layer.kv_heads) * spec->head_size);
        inner = MAX(inner, layer.hidden);
        operand = MAX(operand, MAX(layer.hidden, layer.heads * spec->head_size));
    }
    pass->rows = carve(carver, rows, sizeof(Row));
    pass->turns = carve(carver, rows, sizeof(RopeTurns));
    pass->residual = carve_rows(carver, rows, spec->width);
    pass->inner = carve_rows(carver, rows, inner);
    pass->operand.groups = carve(carver, rows * column_groups(operand), sizeof(OperandGroup));
    pass->operand.bytes = carve(carver, rows * column_groups(operand), sizeof(OperandBytes));
    pass->operand.lowest_steps = carve(carver, rows, sizeof(int32_t));
    pass->run_starts = carve(carver, rows + 1, sizeof(size_t));
    pass->score_stride = round_up(limits.context, TILE_KEYS) + CACHE_LINE / sizeof(int32_t);
    pass->workers = carve(carver, limits.threads, sizeof(WorkerScratch));
    for (size_t i = 0; i < limits.threads; i++) {
        WorkerScratch scratch;
        scratch.strips = carve(carver, 2 * rows, sizeof(StripValues));
        scratch.scores = carve(carver, MAX_QUERIES * pass->score_stride, sizeof(int32_t));
        scratch.vector = carve_rows(carver, 1, spec->width).values;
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
    *pass = (Pass){ .model = model, .kernels = kernels, .pool = pool, .capacity = limits.rows };
    carve_pass(&(Carver){ .mem = mem }, pass, model, limits);
    /* A strip visits every row of these, each on a small page of its own. */
    uint8_t *start = (uint8_t *)pass->residual.values;
    os_prefer_huge_pages(start, (size_t)((uint8_t *)pass->operand.lowest_steps - start));
}
