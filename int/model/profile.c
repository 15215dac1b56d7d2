#include "int/model/profile.h"

#include "rt/platform.h"

static uint64_t row_bytes(const Matrix *matrix)
{
    return matrix->planes * matrix->plane_bytes / PANEL_ROWS;
}

static void count_product(StepCost *cost, const Pass *pass, const Linear *linear)
{
    const Matrix *matrix = &linear->matrix;
    cost->bytes += matrix->rows * row_bytes(matrix);
    cost->multiply_adds += (uint64_t)matrix->rows * matrix->columns * pass->count;
}

/* What a layer caches for one position. */
static uint64_t position_bytes(const Pass *pass, const Layer *layer)
{
    return layer->spec.kv_heads * kv_tile_bytes(pass->model->spec.head_size) / TILE_KEYS;
}

/* Neighbouring rows of one sequence need its cache once between them. */
static void count_attention(StepCost *cost, const Pass *pass, const Layer *layer)
{
    for (size_t r = 0; r < pass->count; r++) {
        uint64_t visible = pass->rows[r].position + 1;
        cost->multiply_adds += 2 * visible * layer->spec.heads * pass->model->spec.head_size;
        if (r + 1 == pass->count || pass->rows[r + 1].sequence != pass->rows[r].sequence)
            cost->bytes += visible * position_bytes(pass, layer);
    }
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
        break;
    case STEP_STORE:
        cost->bytes += pass->count * position_bytes(pass, layer);
        break;
    case STEP_ATTENTION:
        count_attention(cost, pass, layer);
        break;
    case STEP_OUTPUT:
        count_product(cost, pass, &layer->attention_out);
        break;
    case STEP_GATE_UP:
        count_product(cost, pass, &layer->gate); /* empty without gating */
        count_product(cost, pass, &layer->up);
        break;
    case STEP_DOWN:
        count_product(cost, pass, &layer->down);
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
