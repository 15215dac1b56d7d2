#include "int/model/forward.h"

#include "int/model/attention.h"
#include "int/model/linear.h"
#include "int/model/profile.h"

static void embed_task(void *context, size_t r, size_t worker)
{
    const Pass *pass = context;
    const Model *model = pass->model;
    const Row *row = &pass->rows[r];
    Value *x = row_values(pass->residual, r);
    matrix_read_row(&model->tokens, (size_t)row->token, x);
    if (model->spec.architecture->positions == POSITIONS_LEARNED) {
        matrix_read_row(&model->positions, row->position, pass->workers[worker].vector);
        pass->kernels->add(x, pass->workers[worker].vector, model->spec.width);
    }
    rope_turns(&model->rope, model->spec.head_size, row->position, &pass->turns[r]);
}

static void feed_forward(Pass *pass, const Layer *layer)
{
    const ModelSpec *spec = &pass->model->spec;
    size_t hidden = layer->spec.hidden;
    linear_input(pass, pass->residual, spec->width, &layer->feed_forward_norm);
    profile_step(pass, STEP_INPUT, layer);
    if (spec->architecture->gated)
        linear_apply(pass, (const Linear *[]){ &layer->gate, &layer->up }, 2, INTO_HIDDEN);
    else
        linear_apply(pass, (const Linear *[]){ &layer->up }, 1, INTO_HIDDEN);
    profile_step(pass, STEP_GATE_UP, layer);
    linear_input(pass, pass->inner, hidden, NULL);
    profile_step(pass, STEP_INPUT, layer);
    linear_apply(pass, (const Linear *[]){ &layer->down }, 1, INTO_RESIDUAL);
    profile_step(pass, STEP_DOWN, layer);
}

/* Once the last layer's keys and values are stored, only rows that want logits have work left. */
static void keep_scored_rows(Pass *pass, size_t query_columns)
{
    size_t kept = 0;
    for (size_t r = 0; r < pass->count; r++) {
        if (!pass->rows[r].logits)
            continue;
        if (kept != r) {
            pass->rows[kept] = pass->rows[r];
            pass->turns[kept] = pass->turns[r];
            memcpy(row_values(pass->residual, kept), row_values(pass->residual, r),
                   pass->model->spec.width * sizeof(Value));
            memcpy(row_values(pass->inner, kept), row_values(pass->inner, r),
                   query_columns * sizeof(Value));
        }
        kept++;
    }
    pass->count = kept;
}

void forward(Pass *pass, const Row *rows, size_t count)
{
    const Model *model = pass->model;
    const ModelSpec *spec = &model->spec;
    ASSERT(count >= 1 && count <= pass->capacity);
    memcpy(pass->rows, rows, count * sizeof *rows);
    pass->count = count;
    pool_for(pass->pool, count, embed_task, pass);
    profile_step(pass, STEP_EMBEDDING, NULL);

    for (size_t i = 0; i < spec->layer_count; i++) {
        const Layer *layer = &model->layers[i];
        size_t query_columns = layer->spec.heads * spec->head_size;
        linear_input(pass, pass->residual, spec->width, &layer->attention_norm);
        profile_step(pass, STEP_INPUT, layer);
        linear_apply(pass, (const Linear *[]){ &layer->query, &layer->key, &layer->value }, 3,
                     INTO_INNER);
        profile_step(pass, STEP_QKV, layer);
        attention_store(pass, layer);
        profile_step(pass, STEP_STORE, layer);
        if (i + 1 == spec->layer_count)
            keep_scored_rows(pass, query_columns);
        if (pass->count == 0)
            return;
        attention_apply(pass, layer);
        profile_step(pass, STEP_ATTENTION, layer);
        linear_input(pass, pass->inner, query_columns, NULL);
        profile_step(pass, STEP_INPUT, layer);
        linear_apply(pass, (const Linear *[]){ &layer->attention_out }, 1, INTO_RESIDUAL);
        profile_step(pass, STEP_OUTPUT, layer);
        feed_forward(pass, layer);
    }

    linear_input(pass, pass->residual, spec->width, &model->output_norm);
    profile_step(pass, STEP_INPUT, NULL);
    linear_apply(pass, (const Linear *[]){ &model->output }, 1, INTO_LOGITS);
    profile_step(pass, STEP_HEAD, NULL);
}
