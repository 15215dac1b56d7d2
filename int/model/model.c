#include "int/model/model.h"

#include "int/model/conditioning.h"
#include "int/model/rope.h"
#include "int/model/tensors.h"
#include "rt/format.h"

static void plan_linear(Tensors *t, const char *stem, size_t rows, size_t columns, Linear *linear)
{
    tensors_plan_rows(t, tensors_take_matrix(t, stem, rows, columns), 0, rows, WEIGHTS_NARROW,
                      &linear->matrix);
    linear->bias = tensors_take_bias(t, stem, rows);
}

static void plan_query_key_value(Tensors *t, Layer *layer)
{
    const ModelSpec *spec = &t->model->spec;
    size_t query_rows = layer->spec.heads * spec->head_size;
    size_t key_rows = layer->spec.kv_heads * spec->head_size;
    if (!tensors_find(t, "attn_qkv", ".weight")) {
        plan_linear(t, "attn_q", query_rows, spec->width, &layer->query);
        plan_linear(t, "attn_k", key_rows, spec->width, &layer->key);
        plan_linear(t, "attn_v", key_rows, spec->width, &layer->value);
        return;
    }
    size_t all_rows = query_rows + 2 * key_rows, first = 0;
    const GgufTensor *fused = tensors_take_matrix(t, "attn_qkv", all_rows, spec->width);
    const Value *bias = tensors_take_bias(t, "attn_qkv", all_rows);
    Linear *parts[] = { &layer->query, &layer->key, &layer->value };
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        size_t rows = i == 0 ? query_rows : key_rows;
        tensors_plan_rows(t, fused, first, rows, WEIGHTS_NARROW, &parts[i]->matrix);
        parts[i]->bias = bias ? bias + first : NULL;
        first += rows;
    }
}

static void plan_layer(Tensors *t, size_t index, Layer *layer)
{
    Model *model = t->model;
    const ModelSpec *spec = &model->spec;
    const Architecture *architecture = spec->architecture;
    format_text(t->prefix, sizeof t->prefix, "blk.%zu.", index);
    layer->spec = spec->layers[index];
    layer->page_offset = model->page_bytes;
    model->page_bytes += layer->spec.kv_heads * kv_tile_bytes(spec->head_size);

    layer->attention_norm =
        tensors_take_norm(t, "attn_norm", spec->width, architecture->layer_norm);
    plan_query_key_value(t, layer);
    if (architecture->head_norms) {
        layer->query_norm = tensors_take_norm(t, "attn_q_norm", spec->head_size, false);
        layer->key_norm = tensors_take_norm(t, "attn_k_norm", spec->head_size, false);
    }
    plan_linear(t, "attn_output", spec->width, layer->spec.heads * spec->head_size,
                &layer->attention_out);
    condition_heads(t, layer);

    layer->feed_forward_norm =
        tensors_take_norm(t, "ffn_norm", spec->width, architecture->layer_norm);
    if (architecture->gated)
        plan_linear(t, "ffn_gate", layer->spec.hidden, spec->width, &layer->gate);
    plan_linear(t, "ffn_up", layer->spec.hidden, spec->width, &layer->up);
    plan_linear(t, "ffn_down", spec->width, layer->spec.hidden, &layer->down);
}

/* Any number of rows will do if `rows` is 0. */
static void plan_table(Tensors *t, const char *stem, size_t rows, Matrix *table)
{
    const GgufTensor *tensor = tensors_take_matrix(t, stem, rows, t->model->spec.width);
    tensors_plan_rows(t, tensor, 0, tensor ? tensor->dims[1] : 0, WEIGHTS_WIDE, table);
}

static void plan_ends(Tensors *t)
{
    Model *model = t->model;
    const ModelSpec *spec = &model->spec;
    plan_table(t, "token_embd", 0, &model->tokens);
    model->vocabulary = model->tokens.rows;
    if (spec->architecture->positions == POSITIONS_LEARNED)
        plan_table(t, "position_embd", spec->trained_context, &model->positions);
    model->output_norm =
        tensors_take_norm(t, "output_norm", spec->width, spec->architecture->layer_norm);
    model->tied = !tensors_find(t, "output", ".weight");
    if (!model->tied)
        plan_table(t, "output", model->vocabulary, &model->output.matrix);
    model->output.bias = tensors_take_bias(t, "output", model->vocabulary);
}

bool model_plan(const Gguf *gguf, Arena *mem, Model **out, Error *err)
{
    Model *model = ARENA_NEW(mem, Model);
    ASSERT(model);
    if (!gguf_check_runnable(gguf, err) || !spec_read(gguf, &model->spec, err))
        return false;
    Tensors t;
    tensors_begin(&t, gguf, mem, model, err);
    plan_ends(&t);
    const uint32_t *rope_factors = NULL;
    if (model->spec.rotated && tensors_find(&t, "rope_freqs", ".weight"))
        rope_factors = tensors_take_floats(&t, "rope_freqs", ".weight", model->spec.rotated / 2);
    if (t.failed || !rope_plan(&model->spec, rope_factors, &model->rope, err))
        return false;
    model->layers = tensors_alloc(&t, model->spec.layer_count, sizeof(Layer));
    for (size_t i = 0; !t.failed && i < model->spec.layer_count; i++)
        plan_layer(&t, i, &model->layers[i]);
    *out = model;
    return tensors_end(&t);
}
