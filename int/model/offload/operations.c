/* The GPU's Device. Each operation ends with a barrier, as the next one reads its results. */
#include "int/model/offload/state.h"

static GpuNorm norm_on_gpu(const Offload *offload, const Norm *norm)
{
    if (!norm)
        return (GpuNorm){ 0 };
    return (GpuNorm){ copy_of(&offload->copies, norm->gain), copy_of(&offload->copies, norm->bias),
                      norm->epsilon_q56, norm->gain_fraction_bits, norm->centred };
}

static void quantize(const Pass *pass, GpuRows values, size_t columns, const Norm *norm,
                     GpuAddress operand)
{
    const Offload *offload = pass->offload;
    gpu_quantize(
        offload->kernels, pass->count,
        &(RowParameters){
            values, { operand, 0 }, norm_on_gpu(offload, norm), .columns = (uint32_t)columns });
    gpu_barrier(offload->gpu);
}

static void input(Pass *pass, RowValues values, size_t columns, const Norm *norm)
{
    const Offload *offload = pass->offload;
    pass->operand.tokens = pass->count;
    pass->operand.columns = columns;
    quantize(pass,
             values.values == pass->residual.values ? offload->step.residual
                                                    : offload->scratch.inner,
             columns, norm, offload->scratch.operand);
}

static ProductParameters product_of(const Pass *pass, const Matrix *matrix, GpuAddress operand,
                                    GpuRows out)
{
    ProductParameters product = gpu_matrix(matrix, copy_of(&pass->offload->copies, matrix->panels));
    product.tokens = (uint32_t)pass->count;
    product.operand = operand;
    product.out = out;
    return product;
}

/* Queues the product so far, and returns that of the change, which adds to it. */
static ProductParameters add_change(const Pass *pass, LayoutId layout,
                                    const ProductParameters *so_far, const LowRank *change)
{
    const Offload *offload = pass->offload;
    const Scratch *scratch = &offload->scratch;
    ProductParameters narrow = product_of(pass, &change->a, scratch->operand, scratch->narrow);
    narrow.scale = change->scale;
    narrow.scaled = true;
    gpu_barrier(offload->gpu);
    gpu_product(offload->kernels, layout, so_far);
    gpu_product(offload->kernels, change->a.layout, &narrow);
    gpu_barrier(offload->gpu);
    quantize(pass, scratch->narrow, change->b.columns, NULL, scratch->narrow_operand);
    ProductParameters wide =
        product_of(pass, &change->b, scratch->narrow_operand, scratch->adapted);
    wide.earlier = scratch->adapted;
    return wide;
}

static void multiply(const Pass *pass, const Linear *linear, GpuRows out, Delivery delivery,
                     uint32_t activation_bit)
{
    const Offload *offload = pass->offload;
    LayoutId layout = linear->matrix.layout;
    ProductParameters product =
        product_of(pass, &linear->matrix, offload->scratch.operand, offload->scratch.adapted);
    product.bias = copy_of(&offload->copies, linear->bias);
    for (const LowRank *change = linear->changes; change; change = change->next) {
        product = add_change(pass, layout, &product, change);
        layout = change->b.layout;
    }
    product.out = out;
    product.delivery = delivery;
    product.scale = linear->scale;
    product.scaled = linear->scale != 0;
    product.activation_bit = activation_bit;
    gpu_product(offload->kernels, layout, &product);
}

static GpuRows from_column(GpuRows rows, size_t column)
{
    return (GpuRows){ rows.values + column * sizeof(Value), rows.stride };
}

static void apply(Pass *pass, const Linear *const *linears, size_t count, Destination destination)
{
    const Offload *offload = pass->offload;
    GpuRows inner = offload->scratch.inner;
    if (destination == INTO_INNER) {
        for (size_t i = 0, column = 0; i < count; column += linears[i++]->matrix.rows)
            multiply(pass, linears[i], from_column(inner, column), DELIVER_STORE, 0);
    } else if (destination == INTO_HIDDEN) {
        multiply(pass, linears[0], inner, DELIVER_STORE,
                 1u << pass->model->spec.architecture->activation);
        if (count == 2) {
            gpu_barrier(offload->gpu);
            multiply(pass, linears[1], inner, DELIVER_MULTIPLY, 0);
        }
    } else if (destination == INTO_RESIDUAL) {
        multiply(pass, linears[0], offload->step.residual, DELIVER_ADD, 0);
    } else {
        multiply(pass, linears[0], (GpuRows){ offload->scratch.logits, pass->model->vocabulary },
                 DELIVER_LOGITS, 0);
    }
    gpu_barrier(offload->gpu);
}

static void norm_into_residual(const Pass *pass, GpuRows values, const Norm *norm, bool adds)
{
    const Offload *offload = pass->offload;
    gpu_norm(offload->kernels, pass->count,
             &(RowParameters){ values, offload->step.residual, norm_on_gpu(offload, norm),
                               (uint32_t)norm->width, adds });
    gpu_barrier(offload->gpu);
}

static void add(Pass *pass, const Linear *linear, const Norm *norm)
{
    apply(pass, &linear, 1, norm ? INTO_INNER : INTO_RESIDUAL);
    if (norm)
        norm_into_residual(pass, pass->offload->scratch.inner, norm, true);
}

static void norm_residual(Pass *pass, const Norm *norm)
{
    norm_into_residual(pass, pass->offload->step.residual, norm, false);
}

static GpuCache cache_of(const Offload *offload, const Layer *layer)
{
    GpuCache cache = mirror_of_layer(&offload->mirror, layer);
    cache.rows = offload->step.facts;
    cache.tables = offload->step.tables;
    cache.tile_turns = offload->scratch.tile_turns;
    cache.anchors = copy_of(&offload->copies, layer->conditioning->anchor);
    return cache;
}

static void store(Pass *pass, const Layer *layer)
{
    Offload *offload = pass->offload;
    const Model *model = pass->model;
    const Architecture *architecture = model->spec.architecture;
    const Copies *copies = &offload->copies;
    size_t turns = gpu_turn_count(model->spec.head_size);
    HeadParameters heads = {
        .cache = cache_of(offload, layer),
        .projected = offload->scratch.inner,
        .gates_column = architecture->hybrid ? (uint32_t)layer->spec.projected : 0,
        .turn_stride = (uint32_t)(offload->scratch.needs.turn_sets * turns),
        .turns = offload->step.turns + (layer->spec.local ? turns * sizeof(int32_t) : 0),
        .order = copy_of(copies, layer->rope->order),
        .query_norm = norm_on_gpu(offload, architecture->head_norms ? &layer->query_norm : NULL),
        .key_norm = norm_on_gpu(offload, architecture->head_norms ? &layer->key_norm : NULL),
        .key_offsets = copy_of(copies, layer->conditioning->key_offset),
        .query_balances = copy_of(copies, layer->conditioning->query_balance),
        .key_balances = copy_of(copies, layer->conditioning->key_balance),
        .queries = offload->scratch.queries,
    };
    if (keeps_keys(model)) {
        heads.stored = offload->scratch.stored + offload->step.stored_bytes;
        offload->step.stored_bytes += stored_layer_bytes(model, layer, pass->count);
    }
    gpu_heads(offload->kernels, pass->count, &heads);
    gpu_barrier(offload->gpu);
}

static void attend(Pass *pass, const Layer *layer)
{
    const Offload *offload = pass->offload;
    const OffloadStep *step = &offload->step;
    GpuRows inner = offload->scratch.inner;
    size_t window = layer->spec.window;
    gpu_attend(offload->kernels, pass->count,
               window ? MIN(step->most_keys, window + TILE_KEYS) : step->most_keys,
               &(AttendParameters){ cache_of(offload, layer), offload->scratch.queries,
                                    step->chosen, copy_of(&offload->copies, layer->sinks_q19),
                                    inner });
    gpu_barrier(offload->gpu);
    if (!pass->model->spec.architecture->hybrid)
        return;
    gpu_gate(offload->kernels, pass->count,
             &(PickParameters){ from_column(inner, layer->spec.projected), inner, step->chosen,
                                (uint32_t)layer->spec.mixed });
    gpu_barrier(offload->gpu);
}

/* Only the residual moves. Attention finds a row's queries and gates where they were. */
static void keep_scored(Pass *pass, size_t inner_columns)
{
    (void)inner_columns;
    Offload *offload = pass->offload;
    OffloadStep *step = &offload->step;
    size_t scored = scored_rows(pass->rows, pass->count);
    if (!scored || scored == pass->count)
        return;
    gpu_pick(offload->kernels, scored,
             &(PickParameters){ step->residual, offload->scratch.picked, step->scored,
                                (uint32_t)pass->model->spec.width });
    gpu_barrier(offload->gpu);
    step->residual = offload->scratch.picked;
    step->chosen = step->scored;
}

const Device device_gpu = {
    .input = input,
    .apply = apply,
    .add = add,
    .norm = norm_residual,
    .store = store,
    .attend = attend,
    .keep_scored = keep_scored,
    .show = offload_show,
};
