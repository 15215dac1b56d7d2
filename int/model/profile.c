#include "int/model/profile.h"

#include "int/model/delta_plan.h"
#include "rt/platform.h"

static uint64_t row_bytes(const Matrix *matrix)
{
    return matrix->planes * matrix->plane_bytes / PANEL_ROWS;
}

static void count_matrix(StepCost *cost, const Pass *pass, const Matrix *matrix)
{
    cost->bytes += matrix->rows * row_bytes(matrix);
    cost->multiply_adds += (uint64_t)matrix->rows * matrix->columns * pass->count;
}

static void count_product(StepCost *cost, const Pass *pass, const Linear *linear)
{
    count_matrix(cost, pass, &linear->matrix);
    for (const LowRank *change = linear->changes; change; change = change->next) {
        count_matrix(cost, pass, &change->a);
        count_matrix(cost, pass, &change->b);
    }
}

static void count_experts(StepCost *cost, const Pass *pass, const Layer *layer, bool down)
{
    for (size_t e = 0; e < layer->expert_count; e++) {
        const Expert *expert = &layer->experts[e];
        size_t rows = pass->dispatch.groups[e].count;
        uint64_t bytes =
            down ? expert->down.rows * row_bytes(&expert->down)
                 : expert->up.rows * (row_bytes(&expert->gate) + row_bytes(&expert->up));
        cost->bytes += rows ? bytes : 0;
        cost->multiply_adds +=
            (uint64_t)expert->up.rows * expert->up.columns * rows * (down ? 1 : 2);
    }
}

/* What a layer caches for one position. */
static uint64_t position_bytes(const Pass *pass, const Layer *layer)
{
    return layer->spec.kv_heads * spec_tile_bytes(&pass->model->spec) / TILE_KEYS;
}

/* Neighbouring rows of one sequence need its cache once between them. */
static void count_attention(StepCost *cost, const Pass *pass, const Layer *layer)
{
    for (size_t r = 0; r < pass->count; r++) {
        uint64_t visible =
            spec_most_seen(&pass->model->spec, &layer->spec, row_horizon(pass, &pass->rows[r]));
        cost->multiply_adds += 2 * visible * layer->spec.heads * pass->model->spec.head_size;
        if (r + 1 == pass->count || pass->rows[r + 1].sequence != pass->rows[r].sequence)
            cost->bytes += visible * position_bytes(pass, layer);
    }
}

/* A sequence's state is read and written. Each entry is used in two dots and an update of two
 * terms. */
static void count_recurrence(StepCost *cost, const Pass *pass, const Layer *layer)
{
    const DeltaSpec *delta = &pass->model->spec.delta;
    cost->multiply_adds += 4 * (uint64_t)pass->count * layer->spec.mixed * delta->key_size;
    for (size_t r = 0; r < pass->count; r++)
        if (r == 0 || pass->rows[r].sequence != pass->rows[r - 1].sequence)
            cost->bytes += 2 * delta->key_heads * delta_group(delta).state_bytes;
}

static void count_work(StepCost *cost, const Pass *pass, Step step, const Layer *layer)
{
    const Model *model = pass->model;
    switch (step) {
    case STEP_EMBEDDING:
        cost->bytes += pass->count * (row_bytes(&model->tokens) + row_bytes(&model->positions));
        break;
    case STEP_QKV:
        count_product(cost, pass, &layer->query);
        count_product(cost, pass, &layer->key);
        count_product(cost, pass, &layer->value);
        count_product(cost, pass, &layer->delta.gate); /* these or those are empty */
        count_product(cost, pass, &layer->delta.channels);
        count_product(cost, pass, &layer->delta.rate);
        count_product(cost, pass, &layer->delta.decay);
        break;
    case STEP_STORE:
        cost->bytes += pass->count * position_bytes(pass, layer);
        break;
    case STEP_ATTENTION:
        (layer->spec.recurrent ? count_recurrence : count_attention)(cost, pass, layer);
        break;
    case STEP_OUTPUT:
        count_product(cost, pass, &layer->attention_out);
        break;
    case STEP_GATE_UP:
        count_product(cost, pass, &layer->gate); /* empty without gating */
        count_product(cost, pass, &layer->up);
        count_experts(cost, pass, layer, false);
        break;
    case STEP_DOWN:
        count_product(cost, pass, &layer->down);
        count_experts(cost, pass, layer, true);
        break;
    case STEP_HEAD:
        count_product(cost, pass, &model->output);
        break;
    default:
        break;
    }
}

void profile_record(const Pass *pass, Step step, const Layer *layer)
{
    Profile *profile = pass->profile;
    uint64_t now = os_monotonic_ns();
    profile->steps[step].ns += now - profile->since;
    profile->since = now;
    count_work(&profile->steps[step], pass, step, layer);
}
