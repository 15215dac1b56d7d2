#include "int/model/model.h"

#include "int/model/conditioning.h"
#include "int/model/delta_plan.h"
#include "int/model/rope.h"
#include "int/model/tensors.h"
#include "rt/fixed/exp2.h"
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
    size_t key_rows = layer->spec.kv_heads * spec->head_size;
    size_t query_rows = layer->spec.projected - 2 * key_rows;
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

/* The files do not agree on a key for an expert's size, so its tensors give it. */
static void plan_experts(Tensors *t, const char *const stems[3], size_t count, Expert *experts)
{
    size_t width = t->model->spec.width;
    const GgufTensor *gate = tensors_take_stack(t, stems[0], count, 0, width);
    size_t hidden = gate ? gate->dims[1] : 0;
    const GgufTensor *up = tensors_take_stack(t, stems[1], count, hidden, width);
    const GgufTensor *down = tensors_take_stack(t, stems[2], count, width, hidden);
    const Value *gate_bias = tensors_take_values(t, stems[0], ".bias", count, hidden);
    const Value *up_bias = tensors_take_values(t, stems[1], ".bias", count, hidden);
    const Value *down_bias = tensors_take_values(t, stems[2], ".bias", count, width);
    for (size_t e = 0; !t->failed && e < count; e++) {
        experts[e].gate_bias = gate_bias ? gate_bias + e * hidden : NULL;
        experts[e].up_bias = up_bias ? up_bias + e * hidden : NULL;
        experts[e].down_bias = down_bias ? down_bias + e * width : NULL;
        tensors_plan_rows(t, gate, e * hidden, hidden, WEIGHTS_NARROW, &experts[e].gate);
        tensors_plan_rows(t, up, e * hidden, hidden, WEIGHTS_NARROW, &experts[e].up);
        tensors_plan_rows(t, down, e * width, width, WEIGHTS_NARROW, &experts[e].down);
    }
}

static void plan_router(Tensors *t, const char *stem, size_t rows, Linear *router)
{
    tensors_plan_rows(t, tensors_take_matrix(t, stem, rows, t->model->spec.width), 0, rows,
                      WEIGHTS_WIDE, &router->matrix);
    router->bias = tensors_take_bias(t, stem, rows);
}

static void plan_mixture(Tensors *t, Layer *layer)
{
    static const char *const routed[] = { "ffn_gate_exps", "ffn_up_exps", "ffn_down_exps" };
    static const char *const shared[] = { "ffn_gate_shexp", "ffn_up_shexp", "ffn_down_shexp" };
    size_t count = t->model->spec.experts;
    layer->expert_count = count + (tensors_find(t, shared[0], ".weight") != NULL);
    layer->experts = tensors_alloc(t, layer->expert_count, sizeof(Expert));
    plan_router(t, "ffn_gate_inp", count, &layer->router);
    const MatrixSource *earlier = t->model->sources;
    plan_experts(t, routed, count, layer->experts);
    for (MatrixSource *source = t->model->sources; source != earlier; source = source->next)
        source->routed_in = layer;
    if (t->failed || layer->expert_count == count)
        return;
    plan_experts(t, shared, 1, &layer->experts[count]);
    if (tensors_find(t, "ffn_gate_inp_shexp", ".weight"))
        plan_router(t, "ffn_gate_inp_shexp", 1, &layer->shared_router);
}

static void plan_feed_forward(Tensors *t, Layer *layer)
{
    const ModelSpec *spec = &t->model->spec;
    size_t hidden = layer->spec.hidden;
    if (spec->architecture->fused_gate) {
        const GgufTensor *fused = tensors_take_matrix(t, "ffn_up", 2 * hidden, spec->width);
        tensors_plan_rows(t, fused, 0, hidden, WEIGHTS_NARROW, &layer->gate.matrix);
        tensors_plan_rows(t, fused, hidden, hidden, WEIGHTS_NARROW, &layer->up.matrix);
    } else {
        if (spec->architecture->gated)
            plan_linear(t, "ffn_gate", hidden, spec->width, &layer->gate);
        plan_linear(t, "ffn_up", hidden, spec->width, &layer->up);
    }
    plan_linear(t, "ffn_down", spec->width, hidden, &layer->down);
}

/* The file's are natural logarithms. */
static const int64_t *plan_sinks(Tensors *t, size_t heads)
{
    tensors_require(t, "attn_sinks", ".weight");
    int64_t *sinks = tensors_take_values(t, "attn_sinks", ".weight", 1, heads);
    for (size_t i = 0; sinks && i < heads; i++)
        sinks[i] = (int64_t)(((Int128)sinks[i] * LOG2E_Q30 + (INT64_C(1) << 38)) >> 39);
    return sinks;
}

/* A layer's keys are of no use to the next, which takes their place in the page. */
static void plan_bidirectional_layer(Tensors *t, Layer *layer)
{
    Model *model = t->model;
    const ModelSpec *spec = &model->spec;
    model->page_bytes = MAX(model->page_bytes, layer->spec.kv_heads * spec_tile_bytes(spec));
    plan_query_key_value(t, layer);
    plan_linear(t, "attn_output", spec->width, layer->spec.heads * spec->head_size,
                &layer->attention_out);
    condition_heads(t, layer);
    plan_feed_forward(t, layer);
    layer->after_attention = tensors_take_norm(t, "attn_output_norm", spec->width, true);
    layer->after_feed_forward = tensors_take_norm(t, "layer_output_norm", spec->width, true);
}

static void plan_attention(Tensors *t, Layer *layer)
{
    Model *model = t->model;
    const ModelSpec *spec = &model->spec;
    size_t *cached_bytes = layer->spec.window ? &model->window_bytes : &model->page_bytes;
    layer->page_offset = *cached_bytes;
    *cached_bytes += layer->spec.kv_heads * spec_tile_bytes(spec);
    model->window = MAX(model->window, layer->spec.window);
    model->needs_tile_turns |= layer->spec.rolls;

    plan_query_key_value(t, layer);
    if (spec->architecture->head_norms) {
        layer->query_norm = tensors_take_norm(t, "attn_q_norm", spec->head_size, false);
        layer->key_norm = tensors_take_norm(t, "attn_k_norm", spec->head_size, false);
    }
    plan_linear(t, "attn_output", spec->width, layer->spec.mixed, &layer->attention_out);
    if (spec->architecture->sinks)
        layer->sinks_q19 = plan_sinks(t, layer->spec.heads);
    condition_heads(t, layer);
}

static void plan_layer(Tensors *t, size_t index, Layer *layer)
{
    const ModelSpec *spec = &t->model->spec;
    const Architecture *architecture = spec->architecture;
    format_text(t->prefix, sizeof t->prefix, "blk.%zu.", index);
    layer->spec = spec->layers[index];
    layer->rope = layer->spec.local ? &t->model->local_rope : &t->model->rope;
    if (architecture->bidirectional) {
        plan_bidirectional_layer(t, layer);
        return;
    }
    layer->attention_norm =
        tensors_take_norm(t, "attn_norm", spec->width, architecture->layer_norm);
    (layer->spec.recurrent ? delta_plan : plan_attention)(t, layer);

    const char *norm = architecture->feed_forward_norm;
    layer->feed_forward_norm =
        tensors_take_norm(t, norm ? norm : "ffn_norm", spec->width, architecture->layer_norm);
    if (architecture->only_experts || (spec->experts && !tensors_find(t, "ffn_up", ".weight")))
        plan_mixture(t, layer);
    else
        plan_feed_forward(t, layer);
    layer->attention_out.scale = layer->down.scale = spec->residual_scale;
    if (architecture->post_norms) {
        layer->after_attention = tensors_take_norm(t, "post_attention_norm", spec->width, false);
        layer->after_feed_forward = tensors_take_norm(t, "post_ffw_norm", spec->width, false);
    }
}

/* Any number of rows will do if `rows` is 0. */
static void plan_table(Tensors *t, const char *stem, size_t rows, Matrix *table)
{
    const GgufTensor *tensor = tensors_take_matrix(t, stem, rows, t->model->spec.width);
    tensors_plan_rows(t, tensor, 0, tensor ? tensor->dims[1] : 0, WEIGHTS_WIDE, table);
}

static void plan_head(Tensors *t, const char *stem, size_t rows, Linear *head)
{
    plan_table(t, stem, rows, &head->matrix);
    head->bias = tensors_take_bias(t, stem, rows);
}

/* BERT gives one score, and a causal reranker the logits of "yes" and "no". */
static void plan_ranking(Tensors *t)
{
    Model *model = t->model;
    bool has_pooler = model->spec.architecture->bidirectional;
    if (has_pooler && !t->failed && !tensors_find(t, "cls", ".weight"))
        t->failed = !fail(t->err, "this reranker lacks tensor 'cls.weight', the pooler that "
                                  "llama.cpp's converter drops; 'engine convert' keeps it");
    if (has_pooler)
        plan_head(t, "cls", model->spec.width, &model->pooler);
    plan_head(t, "cls.output", has_pooler ? 1 : 2, &model->classifier);
}

static void plan_ends(Tensors *t)
{
    Model *model = t->model;
    const ModelSpec *spec = &model->spec;
    plan_table(t, "token_embd", 0, &model->tokens);
    model->vocabulary = model->tokens.rows;
    if (spec->architecture->positions == POSITIONS_LEARNED)
        plan_table(t, "position_embd", spec->trained_context, &model->positions);
    if (spec->pooling == POOLING_RANK)
        plan_ranking(t);
    if (spec->architecture->bidirectional) {
        plan_table(t, "token_types", 0, &model->token_types);
        model->embedding_norm = tensors_take_norm(t, "token_embd_norm", spec->width, true);
        return;
    }
    model->output_norm =
        tensors_take_norm(t, "output_norm", spec->width, spec->architecture->layer_norm);
    model->tied = !tensors_find(t, "output", ".weight");
    if (!model->tied)
        plan_table(t, "output", model->vocabulary, &model->output.matrix);
    model->output.bias = tensors_take_bias(t, "output", model->vocabulary);
    model->output.scale = spec->logit_scale;
}

static bool plan_ropes(Tensors *t)
{
    Model *model = t->model;
    const ModelSpec *spec = &model->spec;
    size_t pairs = spec->rotated / 2;
    const uint32_t *factors = NULL;
    if (pairs && tensors_find(t, "rope_factors_long", ".weight")) {
        const uint32_t *longer = tensors_take_floats(t, "rope_factors_long", ".weight", pairs);
        const uint32_t *shorter = tensors_take_floats(t, "rope_factors_short", ".weight", pairs);
        factors = spec->modes.rope_scaling == ROPE_LONG ? longer : shorter;
    } else if (pairs && tensors_find(t, "rope_freqs", ".weight")) {
        factors = tensors_take_floats(t, "rope_freqs", ".weight", pairs);
    }
    if (modes_replace_scaling(&spec->modes))
        factors = NULL;
    return !t->failed && rope_plan(spec, &spec->rope, factors, &model->rope, t->err) &&
           rope_plan(spec, &spec->local_rope, NULL, &model->local_rope, t->err);
}

bool model_plan(const Gguf *gguf, ModelModes modes, Arena *mem, Model **out, Error *err)
{
    Model *model = ARENA_NEW(mem, Model);
    ASSERT(model);
    if (!gguf_check_runnable(gguf, err) || !spec_read(gguf, modes, &model->spec, err))
        return false;
    Tensors t;
    tensors_begin(&t, gguf, mem, model, err);
    plan_ends(&t);
    if (!plan_ropes(&t))
        return false;
    model->layers = tensors_alloc(&t, model->spec.layer_count, sizeof(Layer));
    for (size_t i = 0; !t.failed && i < model->spec.layer_count; i++)
        plan_layer(&t, i, &model->layers[i]);
    for (size_t i = 0; i < model->spec.drafting_layers; i++) {
        format_text(t.prefix, sizeof t.prefix, "blk.%zu.", model->spec.layer_count + i);
        tensors_pass_over(&t);
    }
    model->page_bytes = MAX(model->page_bytes, (size_t)CACHE_LINE); /* pages need addresses */
    *out = model;
    return tensors_end(&t);
}
