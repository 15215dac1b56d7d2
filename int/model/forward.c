#include "int/model/forward.h"

#include "int/model/delta.h"
#include "int/model/experts.h"
#include "int/model/low_rank.h"
#include "int/model/offload/offload.h"
#include "int/model/profile.h"

static void done(Pass *pass, Operation operation, const Layer *layer)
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
        pass->device->show(pass, operation, layer);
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
    pass->device->apply(pass, (const Linear *[]){ &layer->router, &layer->shared_router },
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
        pass->device->apply(pass, (const Linear *[]){ &layer->gate, &layer->up }, 2, INTO_HIDDEN);
    else
        pass->device->apply(pass, (const Linear *[]){ &layer->up }, 1, INTO_HIDDEN);
    done(pass, OPERATION_HIDDEN, layer);
    pass->device->input(pass, pass->inner, hidden, NULL);
    done(pass, OPERATION_DOWN_INPUT, layer);
    pass->device->add(pass, &layer->down,
                      spec->architecture->post_norms ? &layer->after_feed_forward : NULL);
}

static void keep_scored_rows(Pass *pass, size_t inner_columns)
{
    pass->device->keep_scored(pass, inner_columns);
    size_t kept = 0;
    for (size_t r = 0; r < pass->count; r++)
        if (pass->rows[r].logits)
            pass->rows[kept++] = pass->rows[r];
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
    pass->device->apply(pass, (const Linear *[]){ &layer->query, &layer->key, &layer->value }, 3,
                        INTO_INNER);
    done(pass, OPERATION_QKV, layer);
    pass->device->store(pass, layer);
    profile_step(pass, STEP_STORE, layer);
    skip_needless_rows(pass, layer);
    if (pass->count)
        pass->device->attend(pass, layer);
}

static void recur(Pass *pass, const Layer *layer)
{
    const DeltaLayer *delta = &layer->delta;
    pass->device->apply(
        pass, (const Linear *[]){ &delta->gate, &delta->channels, &delta->rate, &delta->decay }, 4,
        INTO_INNER);
    done(pass, OPERATION_QKV, layer);
    delta_apply(pass, layer);
    skip_needless_rows(pass, layer);
}

static void run_layer(Pass *pass, const Layer *layer)
{
    const ModelSpec *spec = &pass->model->spec;
    pass->device->input(pass, pass->residual, spec->width, &layer->attention_norm);
    done(pass, OPERATION_QKV_INPUT, layer);
    (layer->spec.recurrent ? recur : attend)(pass, layer);
    if (pass->count == 0)
        return;
    done(pass, OPERATION_ATTENTION, layer);
    pass->device->input(pass, pass->inner, layer->spec.mixed, NULL);
    done(pass, OPERATION_OUTPUT_INPUT, layer);
    pass->device->add(pass, &layer->attention_out,
                      spec->architecture->post_norms ? &layer->after_attention : NULL);
    done(pass, OPERATION_OUTPUT, layer);
    pass->device->input(pass, pass->residual, spec->width, &layer->feed_forward_norm);
    done(pass, OPERATION_HIDDEN_INPUT, layer);
    (layer->experts ? mix_experts : feed_forward)(pass, layer);
    done(pass, OPERATION_DOWN, layer);
}

static void run_head(Pass *pass)
{
    const Model *model = pass->model;
    keep_scored_rows(pass, 0);
    if (model->spec.pooling || !pass->count) /* an encoder takes the residuals that are left */
        return;
    pass->device->input(pass, pass->residual, model->spec.width, &model->output_norm);
    done(pass, OPERATION_LOGITS_INPUT, NULL);
    pass->device->apply(pass, (const Linear *[]){ &model->output }, 1, INTO_LOGITS);
    done(pass, OPERATION_LOGITS, NULL);
}

static void run_stage(Pass *pass, size_t stage)
{
    if (stage < pass->model->spec.layer_count)
        run_layer(pass, &pass->model->layers[stage]);
    else
        run_head(pass);
}

void forward(Pass *pass, const Row *rows, size_t count)
{
    ASSERT(count >= 1 && count <= pass->capacity);
    memcpy(pass->rows, rows, count * sizeof *rows);
    pass->count = count;
    pool_for(pass->pool, count, embed_task, pass);
    done(pass, OPERATION_EMBEDDING, NULL);
    for (size_t stage = 0; stage <= pass->model->spec.layer_count && pass->count;) {
        size_t offloaded = offload_step(pass, stage, run_stage);
        if (!offloaded)
            run_stage(pass, stage);
        stage += MAX(offloaded, 1);
    }
}
