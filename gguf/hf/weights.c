#include "gguf/hf/weights.h"

#include "gguf/hf/bert.h"
#include "gguf/mxfp4.h"
#include "rt/format.h"
#include "rt/str.h"

/* Buffers that older versions of Transformers saved, and that follow from the configuration. */
static const Str derived_suffixes[] = { STR_INIT(".rotary_emb.inv_freq"), STR_INIT(".attn.bias"),
                                        STR_INIT(".attn.masked_bias") };

static bool check_unchanged(const void *context, Error *err)
{
    const Safetensors *checkpoint = context;
    return gguf_parts_unchanged(checkpoint->shards, checkpoint->shard_count, err);
}

/* A checkpoint saved from the base class lacks the first part of each name, and one that also sees
 * images has its text model one level down. */
Safetensor *plan_find(const Plan *plan, const char *name)
{
    static const char *const models[] = { "", "language_model.model.", "model.language_model." };
    Str bare = str_from_c(name);
    Safetensor *stored = safetensors_find(plan->checkpoint, bare);
    bool in_model = str_take_prefix(&bare, STR("model.")) ||
                    str_take_prefix(&bare, STR("transformer.")) ||
                    str_take_prefix(&bare, STR("bert."));
    for (size_t i = 0; !stored && i < COUNT_OF(models); i++) {
        char other[2 * NAME_SIZE];
        format_text(other, sizeof other, "%s%.*s", in_model ? models[i] : "language_model.",
                    STR_ARG(bare));
        stored = safetensors_find(plan->checkpoint, str_from_c(other));
    }
    return stored;
}

static GgufTensor *add_tensor(Plan *plan, Origin origin, GgufType type, int64_t inputs,
                              int64_t outputs)
{
    plan->origins[plan->count] = origin;
    EncodeTensor *tensor = &plan->tensors[plan->count];
    tensor->source = &plan->origins[plan->count++];
    tensor->input = (GgufTensor){ .type = origin.layout >= PLUS_ONE ? GGUF_F32 : type,
                                  .dim_count = inputs ? 2 : 1,
                                  .dims = { (uint64_t)(inputs ? inputs : outputs),
                                            (uint64_t)(inputs ? outputs : 1), 1, 1 } };
    tensor->input.values = tensor->input.dims[0] * tensor->input.dims[1];
    return &tensor->input;
}

/* NULL if it is missing, or is not U8 if `bytes` and a float otherwise. */
static const Safetensor *use_stored(const Plan *plan, const char *name, bool bytes)
{
    Safetensor *stored = plan_find(plan, name);
    bool usable = stored && (bytes ? stored->is_bytes : stored->supported);
    if (!stored)
        error_set(plan->err, "tensor %s is missing", name);
    else if (!usable)
        error_set(plan->err, "tensor %s has type %.*s%s", name, STR_ARG(stored->dtype),
                  bytes ? ", not U8" : "; only F32, F16 and BF16 are read");
    else
        stored->used = true;
    return usable ? stored : NULL;
}

const Safetensor *plan_take(Plan *plan, const char *prefix, const char *name, Shape shape,
                            bool bytes)
{
    char whole[NAME_SIZE], implied[NAME_SIZE] = "";
    format_text(whole, sizeof whole, "%s%s", prefix, name);
    const Safetensor *stored = use_stored(plan, whole, bytes);
    if (!stored)
        return NULL;
    bool fits = true;
    for (size_t i = GGUF_MAX_DIMS, len = 0; i-- > 0;) {
        fits &= (uint64_t)shape.dims[i] == (i < stored->dim_count ? stored->dims[i] : 0);
        if (shape.dims[i])
            len += format_text(implied + len, sizeof implied - len, "%s%lld", len ? " x " : "",
                               (long long)shape.dims[i]);
    }
    if (!fits)
        error_set(plan->err, "tensor %s is not %s, as config.json implies", whole, implied);
    return fits ? stored : NULL;
}

void plan_add(Plan *plan, const char *prefix, const char *name, Origin origin, Shape shape)
{
    GgufType type = origin.scales ? GGUF_MXFP4 : origin.table ? GGUF_F32 : origin.stored->type;
    const int64_t *dims = shape.dims;
    GgufTensor *tensor =
        add_tensor(plan, origin, type, dims[1] ? dims[0] : 0, dims[1] ? dims[1] : dims[0]);
    if (dims[2]) {
        tensor->dim_count = 3;
        tensor->dims[2] = (uint64_t)dims[2];
        tensor->values *= (uint64_t)dims[2];
    }
    format_text(tensor->name, sizeof tensor->name, "%s%s", prefix, name);
}

static bool add_stored(Plan *plan, const char *gguf_prefix, const char *hf_prefix, Module module,
                       const char *suffix)
{
    char name[NAME_SIZE];
    format_text(name, sizeof name, "%s%s.%s", hf_prefix, module.hf_name, suffix);
    const Safetensor *stored = use_stored(plan, name, false);
    if (!stored)
        return false;
    Origin origin = { .stored = stored,
                      .layout = module.layout,
                      .head_size = (uint64_t)plan->config->head_size };
    GgufTensor *tensor = add_tensor(plan, origin, stored->type, module.inputs, module.outputs);
    format_text(tensor->name, sizeof tensor->name, "%s%s.%s", gguf_prefix, module.gguf_name,
                suffix);

    size_t row = module.layout == TRANSPOSED;
    unsigned long long columns = tensor->dims[row], rows = tensor->dims[1 - row];
    if (stored->dim_count == tensor->dim_count && stored->dims[0] == columns &&
        (!module.inputs || stored->dims[1] == rows))
        return true;
    return fail(plan->err,
                "tensor %s is %llu x %llu in %zu dimensions, but config.json implies %llu x %llu",
                name, stored->dim_count > 1 ? (unsigned long long)stored->dims[1] : 1,
                (unsigned long long)stored->dims[0], stored->dim_count, rows, columns);
}

static bool is_packed(const Plan *plan, const char *hf_prefix, Module module)
{
    char name[NAME_SIZE];
    format_text(name, sizeof name, "%s%s.weight_packed", hf_prefix, module.hf_name);
    return plan->config->mxfp4 && module.inputs && module.layout != TRANSPOSED &&
           plan_find(plan, name);
}

static bool take_packed(Plan *plan, const char *hf_prefix, Module module, Slice *out)
{
    if (module.inputs % MX_VALUES)
        return fail(plan->err, "%s%s has rows of %lld, which are not whole blocks of MXFP4",
                    hf_prefix, module.hf_name, (long long)module.inputs);
    char stem[NAME_SIZE];
    format_text(stem, sizeof stem, "%s%s.", hf_prefix, module.hf_name);
    Shape codes = { { module.inputs / 2, module.outputs } },
          scales = { { module.inputs / MX_VALUES, module.outputs } };
    *out = (Slice){ .stored = plan_take(plan, stem, "weight_packed", codes, true) };
    out->scales = out->stored ? plan_take(plan, stem, "weight_scale", scales, true) : NULL;
    return out->scales;
}

static bool add_weight(Plan *plan, const char *gguf_prefix, const char *hf_prefix, Module module)
{
    if (!is_packed(plan, hf_prefix, module))
        return add_stored(plan, gguf_prefix, hf_prefix, module, "weight");
    Slice packed;
    if (!take_packed(plan, hf_prefix, module, &packed))
        return false;
    Origin origin = { .stored = packed.stored,
                      .scales = packed.scales,
                      .layout = module.layout,
                      .head_size = (uint64_t)plan->config->head_size };
    GgufTensor *tensor = add_tensor(plan, origin, GGUF_MXFP4, module.inputs, module.outputs);
    format_text(tensor->name, sizeof tensor->name, "%s%s.weight", gguf_prefix, module.gguf_name);
    return true;
}

bool plan_add_modules(Plan *plan, const char *gguf_prefix, const char *hf_prefix,
                      const Module *modules, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        Module bias = modules[i];
        bias.inputs = 0;
        bias.layout = bias.layout == PAIRED ? PAIRED : AS_STORED;
        if (!add_weight(plan, gguf_prefix, hf_prefix, modules[i]) ||
            (bias.has_bias && !add_stored(plan, gguf_prefix, hf_prefix, bias, "bias")))
            return false;
    }
    return true;
}

/* ---- Experts ---- */

enum { GATE, UP, DOWN };

static const struct {
    const char *block, *router, *matrices[3];
} expert_names[] = {
    [HF_MIXTRAL_EXPERTS] = { "block_sparse_moe", "block_sparse_moe.gate", { "w1", "w3", "w2" } },
    [HF_QWEN_EXPERTS] = { "mlp", "mlp.gate", { "gate_proj", "up_proj", "down_proj" } },
    [HF_GRANITE_EXPERTS] = { "block_sparse_moe",
                             "block_sparse_moe.router.layer",
                             { "input_linear", "input_linear", "output_linear" } },
};

/* Granite stores all experts in one tensor, each with its gate's rows and then its up's. */
static bool find_slice(Plan *plan, const char *hf_prefix, int which, size_t expert,
                       const uint64_t shape[2], Slice *out)
{
    const HfExperts *experts = &plan->config->experts;
    const char *block = expert_names[experts->style].block,
               *matrix = expert_names[experts->style].matrices[which];
    bool stacked = experts->style == HF_GRANITE_EXPERTS;
    uint64_t rows = stacked && which != DOWN ? 2 * shape[1] : shape[1];
    char stem[NAME_SIZE], name[NAME_SIZE];
    if (stacked)
        format_text(stem, sizeof stem, "%s.%s", block, matrix);
    else
        format_text(stem, sizeof stem, "%s.experts.%zu.%s", block, expert, matrix);
    Module module = { .hf_name = stem, .inputs = (int64_t)shape[0], .outputs = (int64_t)shape[1] };
    if (!stacked && is_packed(plan, hf_prefix, module))
        return take_packed(plan, hf_prefix, module, out);
    format_text(name, sizeof name, "%s%s.weight", hf_prefix, stem);
    const Safetensor *stored = use_stored(plan, name, false);
    uint64_t first = stacked ? (expert * rows + (which == UP ? shape[1] : 0)) * shape[0] : 0;
    *out = (Slice){ stored, .first = first };
    return stored &&
           ((stored->dim_count == 2U + stacked && stored->dims[0] == shape[0] &&
             stored->dims[1] == rows &&
             (!stacked || stored->dims[2] == (uint64_t)experts->count)) ||
            fail(plan->err, "tensor %s has not the shape that config.json implies", name));
}

static GgufType slice_type(Slice slice)
{
    return slice.scales ? GGUF_MXFP4 : slice.stored->type;
}

static bool add_stack(Plan *plan, const char *gguf_prefix, const char *hf_prefix, int which)
{
    static const char *const stems[] = { "ffn_gate_exps", "ffn_up_exps", "ffn_down_exps" };
    const HfConfig *c = plan->config;
    int64_t inputs = which == DOWN ? c->experts.hidden : c->width,
            outputs = which == DOWN ? c->width : c->experts.hidden;
    size_t count = (size_t)c->experts.count;
    Slice *slices = ARENA_ARRAY(plan->mem, Slice, count);
    if (!slices)
        return fail(plan->err, "%zu experts are too many", count);
    for (size_t e = 0; e < count; e++) {
        if (!find_slice(plan, hf_prefix, which, e,
                        (uint64_t[]){ (uint64_t)inputs, (uint64_t)outputs }, &slices[e]))
            return false;
        if (slice_type(slices[e]) != slice_type(slices[0]))
            return fail(plan->err, "the experts of %s differ in type", hf_prefix);
    }
    GgufTensor *tensor =
        add_tensor(plan, (Origin){ .slices = slices }, slice_type(slices[0]), inputs, outputs);
    tensor->dim_count = 3;
    tensor->dims[2] = count;
    tensor->values *= count;
    format_text(tensor->name, sizeof tensor->name, "%s%s.weight", gguf_prefix, stems[which]);
    return true;
}

static bool add_experts(Plan *plan, const char *gguf_prefix, const char *hf_prefix)
{
    const HfConfig *c = plan->config;
    int64_t shared = c->experts.shared_hidden;
    const Module modules[] = {
        { "ffn_gate_inp", expert_names[c->experts.style].router, c->width, c->experts.count, false,
          AS_STORED },
        { "ffn_gate_inp_shexp", "mlp.shared_expert_gate", c->width, 1, false, AS_STORED },
        { "ffn_gate_shexp", "mlp.shared_expert.gate_proj", c->width, shared, false, AS_STORED },
        { "ffn_up_shexp", "mlp.shared_expert.up_proj", c->width, shared, false, AS_STORED },
        { "ffn_down_shexp", "mlp.shared_expert.down_proj", shared, c->width, false, AS_STORED },
    };
    return plan_add_modules(plan, gguf_prefix, hf_prefix, modules,
                            shared ? COUNT_OF(modules) : 1) &&
           add_stack(plan, gguf_prefix, hf_prefix, GATE) &&
           add_stack(plan, gguf_prefix, hf_prefix, UP) &&
           add_stack(plan, gguf_prefix, hf_prefix, DOWN);
}

/* ---- Models ---- */

typedef struct {
    char gguf[NAME_SIZE], hf[NAME_SIZE];
} Prefixes;

static Prefixes layer_prefixes(const char *hf_list, int layer)
{
    Prefixes prefixes;
    format_text(prefixes.gguf, sizeof prefixes.gguf, "blk.%d.", layer);
    format_text(prefixes.hf, sizeof prefixes.hf, "%s.%d.", hf_list, layer);
    return prefixes;
}

bool plan_add_model(Plan *plan, const Module *outer, size_t outer_count, const char *hf_list,
                    const Module *layer, size_t layer_count)
{
    bool ok = plan_add_modules(plan, "", "", outer, outer_count);
    for (int index = 0; ok && index < plan->config->layers; index++) {
        Prefixes prefixes = layer_prefixes(hf_list, index);
        ok = plan_add_modules(plan, prefixes.gguf, prefixes.hf, layer, layer_count);
    }
    return ok;
}

static bool add_bert(Plan *plan)
{
    return hf_modernize_bert(plan->checkpoint, plan->config->pooling, plan->mem, plan->err) &&
           hf_plan_bert(plan, plan->config);
}

static bool add_gpt2(Plan *plan)
{
    const HfConfig *c = plan->config;
    const Module outer[] = {
        { "token_embd", "transformer.wte", c->width, c->vocabulary, false, AS_STORED },
        { "position_embd", "transformer.wpe", c->width, c->context, false, AS_STORED },
        { "output_norm", "transformer.ln_f", 0, c->width, true, AS_STORED },
    };
    const Module layer[] = {
        { "attn_norm", "ln_1", 0, c->width, true, AS_STORED },
        { "attn_qkv", "attn.c_attn", c->width, 3 * c->width, true, TRANSPOSED },
        { "attn_output", "attn.c_proj", c->width, c->width, true, TRANSPOSED },
        { "ffn_norm", "ln_2", 0, c->width, true, AS_STORED },
        { "ffn_up", "mlp.c_fc", c->width, c->feed_forward, true, TRANSPOSED },
        { "ffn_down", "mlp.c_proj", c->feed_forward, c->width, true, TRANSPOSED },
    };
    return plan_add_model(plan, outer, COUNT_OF(outer), "transformer.h", layer, COUNT_OF(layer));
}

static bool add_attention(Plan *plan, const char *gguf_prefix, const char *hf_prefix)
{
    const HfConfig *c = plan->config;
    HfArchitecture family = c->architecture;
    int64_t queries = c->heads * c->head_size, keys = c->kv_heads * c->head_size;
    Layout rotated = family == HF_LLAMA || family == HF_GRANITE ? PAIRED : AS_STORED;
    const Module fused = { "attn_qkv", "self_attn.qkv_proj", c->width, queries + 2 * keys, false,
                           AS_STORED };
    /* In Qwen3.5 each query is followed by the gate of its result. */
    const Module apart[] = {
        { "attn_q", "self_attn.q_proj", c->width, family == HF_QWEN35 ? 2 * queries : queries,
          c->qkv_bias, rotated },
        { "attn_k", "self_attn.k_proj", c->width, keys, c->qkv_bias, rotated },
        { "attn_v", "self_attn.v_proj", c->width, keys, c->qkv_bias, AS_STORED },
    };
    const Module output = { "attn_output", "self_attn.o_proj", queries,
                            c->width,      c->output_bias,     AS_STORED };
    return plan_add_modules(plan, gguf_prefix, hf_prefix, family == HF_PHI3 ? &fused : apart,
                            family == HF_PHI3 ? 1 : COUNT_OF(apart)) &&
           plan_add_modules(plan, gguf_prefix, hf_prefix, &output, 1);
}

static bool add_feed_forward(Plan *plan, const char *gguf_prefix, const char *hf_prefix)
{
    const HfConfig *c = plan->config;
    bool fused = c->architecture == HF_PHI3, bias = c->feed_forward_bias;
    const Module modules[] = {
        { "ffn_gate", "mlp.gate_proj", c->width, c->feed_forward, bias, AS_STORED },
        { "ffn_up", fused ? "mlp.gate_up_proj" : "mlp.up_proj", c->width,
          fused ? 2 * c->feed_forward : c->feed_forward, bias, AS_STORED },
        { "ffn_down", "mlp.down_proj", c->feed_forward, c->width, bias, AS_STORED },
    };
    return c->experts.count || plan_add_modules(plan, gguf_prefix, hf_prefix, modules + fused,
                                                COUNT_OF(modules) - fused);
}

static Module norm_module(const HfConfig *c, const char *gguf_name, const char *hf_name,
                          int64_t size)
{
    bool adds_one = c->architecture == HF_GEMMA3 || c->architecture == HF_QWEN35;
    return (Module){ gguf_name, hf_name, 0, size, false, adds_one ? PLUS_ONE : AS_STORED };
}

static bool add_rotary_layer(Plan *plan, int layer, const char *gguf_prefix, const char *hf_prefix)
{
    const HfConfig *c = plan->config;
    HfArchitecture family = c->architecture;
    bool gemma = family == HF_GEMMA3, linear = c->linear.layers[layer];
    bool keeps_name = gemma || family == HF_GPT_OSS || family == HF_QWEN35;
    const Module first = norm_module(c, "attn_norm", "input_layernorm", c->width);
    const Module later[] = {
        norm_module(c, keeps_name ? "post_attention_norm" : "ffn_norm", "post_attention_layernorm",
                    c->width),
        norm_module(c, "ffn_norm", "pre_feedforward_layernorm", c->width),
        norm_module(c, "post_ffw_norm", "post_feedforward_layernorm", c->width),
    };
    const Module head_norms[] = {
        norm_module(c, "attn_q_norm", "self_attn.q_norm", c->head_size),
        norm_module(c, "attn_k_norm", "self_attn.k_norm", c->head_size),
    };
    bool norms_heads = !linear && (gemma || family == HF_QWEN3 || family == HF_QWEN35);
    return plan_add_modules(plan, gguf_prefix, hf_prefix, &first, 1) &&
           (linear ? plan_linear_attention : add_attention)(plan, gguf_prefix, hf_prefix) &&
           plan_add_modules(plan, gguf_prefix, hf_prefix, later, gemma ? COUNT_OF(later) : 1) &&
           add_feed_forward(plan, gguf_prefix, hf_prefix) &&
           plan_add_modules(plan, gguf_prefix, hf_prefix, head_norms,
                            norms_heads ? COUNT_OF(head_norms) : 0) &&
           (!c->experts.count || (family == HF_GPT_OSS ? plan_gpt_oss_layer : add_experts)(
                                     plan, gguf_prefix, hf_prefix));
}

static bool add_rotary_decoder(Plan *plan)
{
    const HfConfig *c = plan->config;
    const HfRope *rope = &c->rope;
    const Module outer[] = {
        { "token_embd", "embed_tokens", c->width, c->vocabulary, false, AS_STORED },
        norm_module(c, "output_norm", "norm", c->width),
    };
    Shape pairs = { { rope->rotated / 2 } };
    if (rope->long_gain_f32)
        plan_add(plan, "", "rope_factors_long.weight", (Origin){ .table = rope->long_divisors_f32 },
                 pairs);
    if (rope->has_divisors)
        plan_add(plan, "", rope->long_gain_f32 ? "rope_factors_short.weight" : "rope_freqs.weight",
                 (Origin){ .table = rope->divisors_f32 }, pairs);
    bool ok = plan_add_modules(plan, "", "model.", outer, COUNT_OF(outer));
    for (int layer = 0; ok && layer < c->layers; layer++) {
        Prefixes prefixes = layer_prefixes("model.layers", layer);
        ok = add_rotary_layer(plan, layer, prefixes.gguf, prefixes.hf);
    }
    return ok;
}

/* The parts that see images or guess further tokens. The text model is whole without them. */
static bool is_other_model(const HfConfig *config, Str name)
{
    static const Str parts[] = { STR_INIT("vision_tower."), STR_INIT("multi_modal_projector."),
                                 STR_INIT("visual."), STR_INIT("mtp.") };
    if (config->architecture != HF_GEMMA3 && config->architecture != HF_QWEN35)
        return false;
    Str inner = str_starts_with(name, STR("model.")) ? str_skip(name, STR("model.").len) : name;
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (str_starts_with(inner, parts[i]))
            return true;
    return false;
}

static bool check_all_used(const HfConfig *config, const Safetensors *checkpoint, Error *err)
{
    for (size_t i = 0; i < checkpoint->count; i++) {
        const Safetensor *stored = &checkpoint->tensors[i];
        bool accounted = stored->used || is_other_model(config, stored->name);
        for (size_t k = 0; k < COUNT_OF(derived_suffixes); k++)
            accounted |= str_ends_with(stored->name, derived_suffixes[k]);
        if (!accounted)
            return fail(err, "tensor %.*s has no place in the model that config.json describes",
                        STR_ARG(stored->name));
    }
    return true;
}

bool hf_plan_weights(const HfConfig *config, Safetensors *checkpoint, const Mix *mix, Arena *mem,
                     EncodeSource *out, Error *err)
{
    /* A stored tensor gives two at most, and the rotary tables come from none. */
    size_t room = 2 * checkpoint->count + 2;
    Plan plan = {
        config, checkpoint, ARENA_ARRAY(mem, EncodeTensor, room), ARENA_ARRAY(mem, Origin, room), 0,
        mem,    err
    };
    if (!plan.tensors || !plan.origins)
        return fail(err, "%zu tensors are too many", checkpoint->count);
    Module output = { "output", "lm_head", config->width, config->vocabulary, false, AS_STORED };
    bool may_omit_output = config->tied_output || config->pooling != POOLING_NONE;
    MixModel model = { .layers = config->layers,
                       .experts = config->experts.count,
                       .tied_output = may_omit_output && !plan_find(&plan, "lm_head.weight") &&
                                      !is_packed(&plan, "", output),
                       .shares_kv_heads = config->kv_heads < config->heads };
    if (!(config->architecture == HF_GPT2   ? add_gpt2
          : config->architecture == HF_BERT ? add_bert
                                            : add_rotary_decoder)(&plan) ||
        (!model.tied_output && !plan_add_modules(&plan, "", "", &output, 1)) ||
        !check_all_used(config, checkpoint, err))
        return false;
    for (EncodeTensor *tensor = plan.tensors; tensor < plan.tensors + plan.count; tensor++) {
        if (tensor->input.type == GGUF_MXFP4)
            tensor->output_type = GGUF_MXFP4;
        else
            tensor->output_type =
                mix_applies_to(&tensor->input) ? mix_choose(mix, &model, &tensor->input) : GGUF_F32;
    }
    *out = (EncodeSource){ plan.tensors, plan.count, origin_read, check_unchanged, checkpoint };
    return true;
}
