#include "int/model/bidirectional.h"

#include "int/model/low_rank.h"
#include "int/model/offload/offload.h"
#include "int/model/profile.h"
#include "rt/ranges.h"

typedef struct {
    Pass pass;
    RowValues queries;
    const bool *in_second_text;
} Part;

static size_t part_count(const Pass *pass, const WholeTexts *texts)
{
    return (texts->count + pass->capacity - 1) / pass->capacity;
}

static RowValues rows_from(RowValues all, size_t first)
{
    return (RowValues){ row_values(all, first), all.stride };
}

/* The parts are of even size: a short last one would be multiplied slowly. */
static Part part_at(const Pass *pass, const WholeTexts *texts, size_t index)
{
    size_t parts = part_count(pass, texts), first = texts->count * index / parts;
    Part part = { *pass, parts == 1 ? pass->inner : rows_from(texts->queries, first),
                  texts->in_second_text + first };
    part.pass.rows = texts->rows + first;
    part.pass.count = texts->count * (index + 1) / parts - first;
    part.pass.residual = rows_from(texts->residual, first);
    return part;
}

static void embed_task(void *context, size_t first, size_t end, size_t worker)
{
    const Part *part = context;
    const Pass *pass = &part->pass;
    const Model *model = pass->model;
    Value *term = pass->workers[worker].vector;
    for (size_t r = first; r < end; r++) {
        Value *x = row_values(pass->residual, r);
        matrix_read_row(&model->tokens, (size_t)pass->rows[r].token, x);
        low_rank_add_to_token(pass, r, x);
        matrix_read_row(&model->positions, pass->rows[r].position, term);
        pass->kernels->add(x, term, model->spec.width);
        matrix_read_row(&model->token_types, part->in_second_text[r] && model->token_types.rows > 1,
                        term);
        pass->kernels->add(x, term, model->spec.width);
        pass->kernels->norm(&model->embedding_norm, x, x);
    }
}

static void add_and_norm(Part *part, const Layer *layer, const Linear *linear, const Norm *norm,
                         Step step)
{
    Pass *pass = &part->pass;
    profile_step(pass, STEP_INPUT, layer);
    pass->device->add(pass, linear, NULL);
    profile_step(pass, step, layer);
    pass->device->norm(pass, norm);
}

static void copy_row(RowValues to, size_t to_row, RowValues from, size_t from_row, size_t columns)
{
    memmove(row_values(to, to_row), row_values(from, from_row), columns * sizeof(Value));
}

static size_t query_columns(const Pass *pass, const Layer *layer)
{
    return layer->spec.heads * pass->model->spec.head_size;
}

static void store_keys(Part *part, const Layer *layer)
{
    Pass *pass = &part->pass;
    pass->device->input(pass, pass->residual, pass->model->spec.width, NULL);
    profile_step(pass, STEP_INPUT, layer);
    pass->device->apply(pass, (const Linear *[]){ &layer->query, &layer->key, &layer->value }, 3,
                        INTO_INNER);
    profile_step(pass, STEP_QKV, layer);
    pass->device->store(pass, layer);
    for (size_t r = 0; part->queries.values != pass->inner.values && r < pass->count; r++)
        copy_row(part->queries, r, pass->inner, r, query_columns(pass, layer));
    profile_step(pass, STEP_STORE, layer);
}

static void finish_layer(Part *part, const Layer *layer)
{
    Pass *pass = &part->pass, attending = *pass;
    attending.inner = part->queries;
    pass->device->attend(&attending, layer);
    profile_step(pass, STEP_ATTENTION, layer);
    pass->device->input(pass, part->queries, query_columns(pass, layer), NULL);
    add_and_norm(part, layer, &layer->attention_out, &layer->after_attention, STEP_OUTPUT);

    pass->device->input(pass, pass->residual, pass->model->spec.width, NULL);
    profile_step(pass, STEP_INPUT, layer);
    pass->device->apply(pass, (const Linear *[]){ &layer->up }, 1, INTO_HIDDEN);
    profile_step(pass, STEP_GATE_UP, layer);
    pass->device->input(pass, pass->inner, layer->spec.hidden, NULL);
    add_and_norm(part, layer, &layer->down, &layer->after_feed_forward, STEP_DOWN);
}

/* Once the last layer's keys and values are stored, only the pooled rows have work left. */
static void keep_pooled_rows(const Pass *pass, WholeTexts *texts, const Layer *layer)
{
    RowValues before = part_at(pass, texts, 0).queries;
    size_t count = texts->count;
    texts->count = 0;
    for (size_t r = 0; r < count; r++)
        texts->count += texts->rows[r].logits != NULL;
    RowValues after = part_at(pass, texts, 0).queries;
    for (size_t r = 0, kept = 0; texts->count < count && r < count; r++) {
        if (!texts->rows[r].logits)
            continue;
        texts->rows[kept] = texts->rows[r];
        copy_row(texts->residual, kept, texts->residual, r, pass->model->spec.width);
        copy_row(after, kept++, before, r, query_columns(pass, layer));
    }
}

static void each_part(const Pass *pass, const WholeTexts *texts, const Layer *layer,
                      void (*work)(Part *, const Layer *))
{
    for (size_t i = 0; i < part_count(pass, texts); i++) {
        Part part = part_at(pass, texts, i);
        work(&part, layer);
    }
}

static void embed(Part *part, const Layer *layer)
{
    ranges_for(part->pass.pool, part->pass.count, embed_task, part);
    profile_step(&part->pass, STEP_EMBEDDING, layer);
}

static void run_whole_layer(Pass *pass, size_t stage)
{
    Part whole = { *pass, pass->inner, NULL };
    store_keys(&whole, &pass->model->layers[stage]);
    finish_layer(&whole, &pass->model->layers[stage]);
}

/* A GPU has room for all the rows at once, and takes every layer from its first. */
static bool finish_on_gpu(const Pass *pass, WholeTexts *texts, size_t first)
{
    Pass whole = *pass;
    whole.rows = texts->rows;
    whole.count = texts->count;
    whole.residual = texts->residual;
    if (!offload_step(&whole, first, run_whole_layer))
        return false;
    keep_pooled_rows(pass, texts, &pass->model->layers[first]);
    return true;
}

void bidirectional_forward(const Pass *pass, WholeTexts *texts)
{
    const Model *model = pass->model;
    each_part(pass, texts, NULL, embed);
    for (size_t i = 0; i < model->spec.layer_count && !finish_on_gpu(pass, texts, i); i++) {
        each_part(pass, texts, &model->layers[i], store_keys);
        if (i + 1 == model->spec.layer_count)
            keep_pooled_rows(pass, texts, &model->layers[i]);
        each_part(pass, texts, &model->layers[i], finish_layer);
    }
}
