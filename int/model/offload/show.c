/* Brings one operation's result back for an observer. This takes a wait for each row, so a watched
 * pass is slow. The pass's own residual stays as the step found it, in case the GPU fails. */
#include "int/model/offload/state.h"

static bool fetch_rows(const Pass *pass, GpuRows from)
{
    size_t columns = MIN(from.stride, pass->inner.stride);
    for (size_t r = 0; r < pass->count; r++)
        if (!gpu_download(pass->offload->gpu, row_values(pass->inner, r),
                          from.values + r * from.stride * sizeof(Value), columns * sizeof(Value),
                          &(Error){ 0 }))
            return false;
    return true;
}

static bool fetch_operand(const Pass *pass)
{
    size_t groups = column_groups(pass->operand.columns);
    GpuAddress from = pass->offload->scratch.operand;
    for (size_t r = 0; r < pass->count; r++) {
        for (size_t g = 0; g < groups; g++, from += sizeof(GpuGroup)) {
            GpuGroup group;
            if (!gpu_download(pass->offload->gpu, &group, from, sizeof group, &(Error){ 0 }))
                return false;
            gpu_read_group(&group, &pass->operand, g, r);
        }
    }
    return true;
}

static bool fetch_logits(const Pass *pass)
{
    size_t bytes = pass->model->vocabulary * sizeof(int32_t);
    for (size_t r = 0; r < pass->count; r++)
        if (!gpu_download(pass->offload->gpu, pass->rows[r].logits,
                          pass->offload->scratch.logits + r * bytes, bytes, &(Error){ 0 }))
            return false;
    return true;
}

static bool fetch(Pass *view, Operation operation)
{
    const Offload *offload = view->offload;
    switch (operation) {
    case OPERATION_OUTPUT:
    case OPERATION_DOWN:
        view->residual = view->inner;
        return fetch_rows(view, offload->step.residual);
    case OPERATION_QKV:
    case OPERATION_ATTENTION:
    case OPERATION_HIDDEN:
        return fetch_rows(view, offload->scratch.inner);
    case OPERATION_LOGITS:
        return fetch_logits(view);
    default:
        return fetch_operand(view);
    }
}

void offload_show(Pass *pass, Operation operation, const Layer *layer)
{
    Pass view = *pass;
    if (!fetch(&view, operation))
        return;
    pass->observer->see(pass->observer->context, &view, operation, layer);
    pass->offload->step.shown++;
}
