#include "int/model/attention.h"
#include "int/model/attention_gate.h"
#include "int/model/device.h"
#include "rt/ranges.h"

typedef struct {
    const Pass *pass;
    const Norm *norm;
} NormJob;

static void norm_task(void *context, size_t first, size_t end, size_t worker)
{
    (void)worker;
    const NormJob *job = context;
    for (size_t r = first; r < end; r++) {
        Value *x = row_values(job->pass->residual, r);
        job->pass->kernels->norm(job->norm, x, x);
    }
}

static void norm_residual(Pass *pass, const Norm *norm)
{
    ranges_for(pass->pool, pass->count, norm_task, &(NormJob){ pass, norm });
}

static void store(Pass *pass, const Layer *layer)
{
    if (pass->model->spec.architecture->hybrid)
        attention_gate_set_aside(pass, layer);
    attention_store(pass, layer);
}

static void attend(Pass *pass, const Layer *layer)
{
    attention_apply(pass, layer);
    if (pass->model->spec.architecture->hybrid)
        attention_gate_apply(pass, layer);
}

static void keep_scored(Pass *pass, size_t inner_columns)
{
    for (size_t r = 0, kept = 0; r < pass->count; r++) {
        if (pass->rows[r].logits && kept != r) {
            pass->turns[kept] = pass->turns[r];
            memcpy(row_values(pass->residual, kept), row_values(pass->residual, r),
                   pass->model->spec.width * sizeof(Value));
            memcpy(row_values(pass->inner, kept), row_values(pass->inner, r),
                   inner_columns * sizeof(Value));
        }
        kept += pass->rows[r].logits != NULL;
    }
}

/* What the GPU showed before it failed is not shown again. */
static void show(Pass *pass, Operation operation, const Layer *layer)
{
    if (pass->shown_ahead)
        pass->shown_ahead--;
    else
        pass->observer->see(pass->observer->context, pass, operation, layer);
}

const Device device_cpu = {
    .input = linear_input,
    .apply = linear_apply,
    .add = linear_add,
    .norm = norm_residual,
    .store = store,
    .attend = attend,
    .keep_scored = keep_scored,
    .show = show,
};
