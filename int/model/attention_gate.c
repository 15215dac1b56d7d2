#include "int/model/attention_gate.h"

#include "rt/fixed/logistic.h"

typedef struct {
    const Pass *pass;
    const LayerSpec *layer;
} GateJob;

/* The gates wait past the end of the product's results, where the row has room for them. */
static void set_aside_task(void *context, size_t r, size_t worker)
{
    (void)worker;
    const GateJob *job = context;
    size_t size = job->pass->model->spec.head_size, queries = job->layer->mixed;
    size_t others = job->layer->projected - 2 * queries;
    Value *row = row_values(job->pass->inner, r), *gates = row + job->layer->projected;
    for (size_t at = 0; at < queries; at += size) {
        memcpy(gates + at, row + 2 * at + size, size * sizeof *row);
        memmove(row + at, row + 2 * at, size * sizeof *row);
    }
    memmove(row + queries, row + 2 * queries, (others + queries) * sizeof *row);
}

void attention_gate_set_aside(Pass *pass, const Layer *layer)
{
    pool_for(pass->pool, pass->count, set_aside_task, &(GateJob){ pass, &layer->spec });
}

static void apply_task(void *context, size_t r, size_t worker)
{
    (void)worker;
    const GateJob *job = context;
    size_t count = job->layer->mixed;
    Value *row = row_values(job->pass->inner, r), *gates = row + job->layer->projected - count;
    for (size_t i = 0; i < count; i++)
        gates[i] = logistic_q28(gates[i]);
    job->pass->kernels->multiply(row, gates, count);
}

void attention_gate_apply(Pass *pass, const Layer *layer)
{
    pool_for(pass->pool, pass->count, apply_task, &(GateJob){ pass, &layer->spec });
}
