#include "int/model/experts.h"

#include "int/model/expert_cache.h"
#include "int/model/linear.h"
#include "rt/ranges.h"

typedef struct {
    Pass *pass;
    const Layer *layer;
    size_t first_expert, end_expert; /* the wave: those whose weights are in memory now */
} ExpertJob;

/* ---- Routing ---- */

static void choose_routes(Pass *pass, const Layer *layer)
{
    const ModelSpec *spec = &pass->model->spec;
    Dispatch *dispatch = &pass->dispatch;
    bool shared = layer->expert_count > spec->experts;
    dispatch->routes_per_row = spec->chosen_experts + shared;
    for (size_t row = 0; row < pass->count; row++) {
        const Value *scores = row_values(pass->inner, row);
        Route *routes = &dispatch->routes[row * dispatch->routes_per_row];
        routes_choose(spec, scores, routes);
        if (shared)
            routes[spec->chosen_experts] =
                (Route){ (uint32_t)spec->experts, layer->shared_router.matrix.rows
                                                      ? route_shared_weight(scores[spec->experts])
                                                      : INT64_C(1) << VALUE_FRACTION_BITS };
    }
}

void experts_route(Pass *pass, const Layer *layer)
{
    Dispatch *dispatch = &pass->dispatch;
    choose_routes(pass, layer);
    size_t routes = pass->count * dispatch->routes_per_row, slots = 0;
    for (size_t e = 0; e < layer->expert_count; e++)
        dispatch->groups[e].count = 0;
    for (size_t i = 0; i < routes; i++)
        dispatch->groups[dispatch->routes[i].expert].count++;
    for (size_t e = 0; e < layer->expert_count; e++) {
        dispatch->groups[e].first_slot = slots;
        slots += dispatch->groups[e].count;
        dispatch->groups[e].count = 0;
    }
    for (size_t i = 0; i < routes; i++) {
        ExpertGroup *group = &dispatch->groups[dispatch->routes[i].expert];
        size_t slot = group->first_slot + group->count++;
        dispatch->slot_of_route[i] = (uint32_t)slot;
        dispatch->route_of_slot[slot] = (uint32_t)i;
    }
    if (pass->expert_cache)
        expert_cache_expect(pass->expert_cache, layer, dispatch->groups);
}

/* ---- Operands ---- */

/* Gives each expert that has rows its part of the storage, for its input or its hidden values. */
static void lay_out_operands(Dispatch *dispatch, const Layer *layer, bool hidden)
{
    size_t used = 0;
    for (size_t e = 0; e < layer->expert_count; e++) {
        ExpertGroup *group = &dispatch->groups[e];
        const Expert *expert = &layer->experts[e];
        size_t columns = (hidden ? expert->down : expert->up).columns;
        group->operand = (Operand){ group->count, columns, dispatch->storage.groups + used,
                                    dispatch->storage.bytes + used,
                                    dispatch->storage.lowest_steps + group->first_slot };
        used += group->count * column_groups(columns);
    }
}

static void quantize_route(const Pass *pass, size_t route, const Value *x)
{
    const Dispatch *dispatch = &pass->dispatch;
    const ExpertGroup *group = &dispatch->groups[dispatch->routes[route].expert];
    pass->kernels->quantize(x, &group->operand, dispatch->slot_of_route[route] - group->first_slot);
}

static void input_task(void *context, size_t first, size_t end, size_t worker)
{
    const ExpertJob *job = context;
    const Pass *pass = job->pass;
    size_t per_row = pass->dispatch.routes_per_row;
    Value *normed = pass->workers[worker].vector;
    for (size_t route = first; route < end; route++) {
        if (route == first || route % per_row == 0)
            pass->kernels->norm(&job->layer->feed_forward_norm,
                                row_values(pass->residual, route / per_row), normed);
        quantize_route(pass, route, normed);
    }
}

static void hidden_input_task(void *context, size_t first, size_t end, size_t worker)
{
    (void)worker;
    const Pass *pass = ((const ExpertJob *)context)->pass;
    for (size_t slot = first; slot < end; slot++)
        quantize_route(pass, pass->dispatch.route_of_slot[slot],
                       row_values(pass->dispatch.hidden, slot));
}

/* ---- Products ---- */

/* Waves go in the experts' order, which is that of each row's sum. False after the last, or if the
 * weights cannot be read; the pass then goes on to a result that nobody takes. */
static bool next_wave(ExpertJob *job, ExpertPart part)
{
    ExpertCache *cache = job->pass->expert_cache;
    job->first_expert = job->end_expert;
    if (job->first_expert == job->layer->expert_count)
        return false;
    job->end_expert = cache ? expert_cache_fetch(cache, job->layer, part, job->first_expert)
                            : job->layer->expert_count;
    return job->end_expert > job->first_expert;
}

static size_t hidden_strips(const ExpertJob *job, size_t expert)
{
    return job->pass->dispatch.groups[expert].count ? matrix_strips(&job->layer->experts[expert].up)
                                                    : 0;
}

static void hidden_strip(const ExpertJob *job, size_t index, size_t strip, StripValues *results)
{
    const Kernels *kernels = job->pass->kernels;
    const Dispatch *dispatch = &job->pass->dispatch;
    const Expert *expert = &job->layer->experts[index];
    const ExpertGroup *group = &dispatch->groups[index];
    size_t column = strip * STRIP_ROWS, count = MIN(expert->up.rows - column, (size_t)STRIP_ROWS);
    Activation activation = job->pass->model->spec.architecture->activation;
    StripValues *factors = results + group->count;
    kernels->product(&expert->gate, strip, &group->operand, results);
    kernels->product(&expert->up, strip, &group->operand, factors);
    for (size_t i = 0; i < group->count; i++) {
        size_t slot = group->first_slot + i;
        if (expert->gate_bias)
            kernels->add(results[i].row, expert->gate_bias + column, count);
        if (expert->up_bias)
            kernels->add(factors[i].row, expert->up_bias + column, count);
        kernels->activate(activation, results[i].row, count);
        if (activation == ACTIVATION_CLAMPED_SWISH)
            kernels->activate(ACTIVATION_SWIGLU_FACTOR, factors[i].row, count);
        kernels->multiply(results[i].row, factors[i].row, count);
        scale_values(kernels, results[i].row, count,
                     dispatch->routes[dispatch->route_of_slot[slot]].weight);
        Value *to = row_values(dispatch->hidden, slot) + column;
        for (size_t n = 0; n < count; n++)
            to[n] = results[i].row[n];
    }
}

/* Strips are numbered through all of the wave's experts that have rows. */
static void hidden_task(void *context, size_t first, size_t end, size_t worker)
{
    const ExpertJob *job = context;
    for (size_t expert = job->first_expert, start = 0; start < end;
         start += hidden_strips(job, expert++))
        for (size_t at = MAX(first, start); at < MIN(end, start + hidden_strips(job, expert)); at++)
            hidden_strip(job, expert, at - start, job->pass->workers[worker].strips);
}

void experts_hidden(Pass *pass, const Layer *layer)
{
    ExpertJob job = { .pass = pass, .layer = layer };
    lay_out_operands(&pass->dispatch, layer, false);
    ranges_for(pass->pool, pass->count * pass->dispatch.routes_per_row, input_task, &job);
    while (next_wave(&job, EXPERT_HIDDEN)) {
        size_t strips = 0;
        for (size_t expert = job.first_expert; expert < job.end_expert; expert++)
            strips += hidden_strips(&job, expert);
        ranges_for(pass->pool, strips, hidden_task, &job);
    }
}

/* The route's weight is in the product already, but not in the bias. */
static void add_weighted(const Kernels *kernels, Value *x, const Value *bias, size_t count,
                         Value weight)
{
    StripValues weighted;
    memcpy(weighted.row, bias, count * sizeof *bias);
    scale_values(kernels, weighted.row, count, weight);
    kernels->add(x, weighted.row, count);
}

/* A task has some columns of every row, and sums the experts there, in pass->inner. */
static void down_task(void *context, size_t first, size_t end, size_t worker)
{
    const ExpertJob *job = context;
    const Pass *pass = job->pass;
    const Dispatch *dispatch = &pass->dispatch;
    const ModelSpec *spec = &pass->model->spec;
    StripValues *results = pass->workers[worker].strips;
    size_t start = first * STRIP_ROWS, columns = MIN(end * STRIP_ROWS, spec->width) - start;
    for (size_t row = 0; job->first_expert == 0 && row < pass->count; row++)
        memset(row_values(pass->inner, row) + start, 0, columns * sizeof(Value));
    for (size_t expert = job->first_expert; expert < job->end_expert; expert++) {
        const ExpertGroup *group = &dispatch->groups[expert];
        const Value *bias = job->layer->experts[expert].down_bias;
        for (size_t strip = first; group->count && strip < end; strip++) {
            size_t column = strip * STRIP_ROWS,
                   count = MIN(spec->width - column, (size_t)STRIP_ROWS);
            pass->kernels->product(&job->layer->experts[expert].down, strip, &group->operand,
                                   results);
            for (size_t i = 0; i < group->count; i++) {
                size_t route = dispatch->route_of_slot[group->first_slot + i];
                if (bias)
                    add_weighted(pass->kernels, results[i].row, bias + column, count,
                                 dispatch->routes[route].weight);
                pass->kernels->add(row_values(pass->inner, route / dispatch->routes_per_row) +
                                       column,
                                   results[i].row, count);
            }
        }
    }
    for (size_t row = 0; job->end_expert == job->layer->expert_count && row < pass->count; row++) {
        Value *sum = row_values(pass->inner, row) + start;
        if (spec->residual_scale)
            scale_values(pass->kernels, sum, columns, spec->residual_scale);
        pass->kernels->add(row_values(pass->residual, row) + start, sum, columns);
    }
}

void experts_down(Pass *pass, const Layer *layer)
{
    ExpertJob job = { .pass = pass, .layer = layer };
    lay_out_operands(&pass->dispatch, layer, true);
    ranges_for(pass->pool, pass->count * pass->dispatch.routes_per_row, hidden_input_task, &job);
    while (next_wave(&job, EXPERT_DOWN))
        ranges_for(pass->pool, matrix_strips(&layer->experts->down), down_task, &job);
}
