#include "int/model/forward.h"

#include "int/model/attention.h"
#include "int/model/attention_gate.h"
#include "int/model/delta.h"
#include "int/model/experts.h"
#include "int/model/linear.h"
#include "int/model/low_rank.h"
#include "int/model/observer.h"
#include "int/model/profile.h"

static void done(const Pass *pass, Operation operation, const Layer *layer)
{
    static const Step steps[OPERATION_COUNT] = {
        [OPERATION_EMBEDDING] = STEP_EMBEDDING,
        [OPERATION_QKV_INPUT] = STEP_INPUT,
        [OPERATION_QKV] = STEP_QKV,
        [OPERATION_ATTENTION] = STEP_ATTENTION,
        [OPERATION_OUTPUT_INPUT] = STEP_INPUT,
        [OPERATION_OUTPUT] = STEP_OUTPUT,
        [OPERATION_HIDDEN_INPUT] = STEP_INPUT,
        [OPERATION_ROUTER] = STEP_INPUT,
        [OPERATION_HIDDEN] = STEP_GATE_UP,
        [OPERATION_DOWN_INPUT] = STEP_INPUT,
        [OPERATION_DOWN] = STEP_DOWN,
        [OPERATION_LOGITS_INPUT] = STEP_INPUT,
        [OPERATION_LOGITS] = STEP_HEAD,
    };
    profile_step(pass, steps[operation], layer);
    if (pass->observer)
        pass->observer->see(pass->observer->context, pass, operation, layer);
}

static void embed_task(void *context, size_t r, size_t worker)
{
    const Pass *pass = context;
    const Model *model = pass->model;
    const Row *row = &pass->rows[r];
    Value *x = row_values(pass->residual, r);
    matrix_read_row(&model->tokens, (size_t)row->token, x);
    low_rank_add_to_token(pass, r, x);
    if (model->spec.embedding_scale)
        scale_values(pass->kernels, x, model->spec.width, model->spec.embedding_scale);
    if (model->spec.architecture->positions == POSITIONS_LEARNED) {
        matrix_read_row(&model->positions, row->position, pass->workers[worker].vector);
        pass->kernels->add(x, pass->workers[worker].vector, model->spec.width);
    }
    rope_turns(&model->rope, model->spec.head_size, row->position, &pass->turns[r].global);
    if (model->spec.architecture->window == WINDOW_LOCAL_LAYERS)
        rope_turns(&model->local_rope, model->spec.head_size, row->position, &pass->turns[r].local);
}

static void mix_experts(Pass *pass, const Layer *layer)
{
    linear_apply(pass, (const Linear *[]){ &layer->router, &layer->shared_router },
                 layer->shared_router.matrix.rows ? 2 : 1, INTO_INNER);
    experts_route(pass, layer);
    done(pass, OPERATION_ROUTER, layer);
    experts_hidden(pass, layer);
    done(pass, OPERATION_HIDDEN, layer);
    experts_down(pass, layer);
}

static void feed_forward(Pass *pass, const Layer *layer)
{
    const ModelSpec *spec = &pass->model->spec;
    size_t hidden = layer->spec.hidden;
    if (spec->architecture->gated)
        linear_apply(pass, (const Linear *[]){ &layer->gate, &layer->up }, 2, INTO_HIDDEN);
    else
        linear_apply(pass, (const Linear *[]){ &layer->up }, 1, INTO_HIDDEN);
    done(pass, OPERATION_HIDDEN, layer);
    linear_input(pass, pass->inner, hidden, NULL);
    done(pass, OPERATION_DOWN_INPUT, layer);
    linear_add(pass, &layer->down,
               spec->architecture->post_norms ? &layer->after_feed_forward : NULL);
}

static void keep_scored_rows(Pass *pass, size_t inner_columns)
{
    const Model *model = pass->model;
    size_t kept = 0;
    for (size_t r = 0; r < pass->count; r++) {
        if (!pass->rows[r].logits)
            continue;
        if (kept != r) {
            pass->rows[kept] = pass->rows[r];
            pass->turns[kept] = pass->turns[r];
            memcpy(row_values(pass->residual, kept), row_values(pass->residual, r),
                   model->spec.width * sizeof(Value));
            memcpy(row_values(pass->inner, kept), row_values(pass->inner, r),
                   inner_columns * sizeof(Value));
        }
        kept++;
    }
    pass->count = kept;
}

/* Once the last layer's keys and values are stored, only rows that want logits have work left. */
static void skip_needless_rows(Pass *pass, const Layer *layer)
{
    const Model *model = pass->model;
    if (layer + 1 == model->layers + model->spec.layer_count &&
        !(pass->observer && pass->observer->whole_last_layer))
        keep_scored_rows(pass, layer->spec.projected);
}

static void attend(Pass *pass, const Layer *layer)
{
    bool gated = pass->model->spec.architecture->hybrid;
    linear_apply(pass, (const Linear *[]){ &layer->query, &layer->key, &layer->value }, 3,
                 INTO_INNER);
    done(pass, OPERATION_QKV, layer);
    if (gated)
        attention_gate_set_aside(pass, layer);
    attention_store(pass, layer);
    profile_step(pass, STEP_STORE, layer);
    skip_needless_rows(pass, layer);
    if (pass->count)
        attention_apply(pass, layer);
    if (pass->count && gated)
        attention_gate_apply(pass, layer);
}

static void recur(Pass *pass, const Layer *layer)
{
    const DeltaLayer *delta = &layer->delta;
    linear_apply(pass,
                 (const Linear *[]){ &delta->gate, &delta->channels, &delta->rate, &delta->decay },
                 4, INTO_INNER);
    done(pass, OPERATION_QKV, layer);
    delta_apply(pass, layer);
    skip_needless_rows(pass, layer);
}

void forward(Pass *pass, const Row *rows, size_t count)
{
    const Model *model = pass->model;
    const ModelSpec *spec = &model->spec;
    ASSERT(count >= 1 && count <= pass->capacity);
    memcpy(pass->rows, rows, count * sizeof *rows);
    pass->count = count;
    pool_for(pass->pool, count, embed_task, pass);
    done(pass, OPERATION_EMBEDDING, NULL);

    for (size_t i = 0; i < spec->layer_count; i++) {
        const Layer *layer = &model->layers[i];
        linear_input(pass, pass->residual, spec->width, &layer->attention_norm);
        done(pass, OPERATION_QKV_INPUT, layer);
        (layer->spec.recurrent ? recur : attend)(pass, layer);
        if (pass->count == 0)
            return;
        done(pass, OPERATION_ATTENTION, layer);
        linear_input(pass, pass->inner, layer->spec.mixed, NULL);
        done(pass, OPERATION_OUTPUT_INPUT, layer);
        linear_add(pass, &layer->attention_out,
                   spec->architecture->post_norms ? &layer->after_attention : NULL);
        done(pass, OPERATION_OUTPUT, layer);
        linear_input(pass, pass->residual, spec->width, &layer->feed_forward_norm);
        done(pass, OPERATION_HIDDEN_INPUT, layer);
        (layer->experts ? mix_experts : feed_forward)(pass, layer);
        done(pass, OPERATION_DOWN, layer);
    }

    keep_scored_rows(pass, 0);
    if (spec->pooling ||
        !pass->count) /* an encoder takes the residuals of the rows that are left */
        return;
    linear_input(pass, pass->residual, spec->width, &model->output_norm);
    done(pass, OPERATION_LOGITS_INPUT, NULL);
    linear_apply(pass, (const Linear *[]){ &model->output }, 1, INTO_LOGITS);
    done(pass, OPERATION_LOGITS, NULL);
}
