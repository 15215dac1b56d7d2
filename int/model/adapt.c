#include "int/model/adapt.h"

#include "int/model/tensors.h"
#include "rt/fixed/ieee.h"
#include "rt/format.h"
#include "rt/str.h"

enum { MAX_RANK = 4096, ALPHA_WHOLE_BITS = 16 };

/* Those that linear_apply computes. */
static const size_t layer_linears[] = {
    offsetof(Layer, query),          offsetof(Layer, key),
    offsetof(Layer, value),          offsetof(Layer, attention_out),
    offsetof(Layer, gate),           offsetof(Layer, up),
    offsetof(Layer, down),           offsetof(Layer, router),
    offsetof(Layer, shared_router),  offsetof(Layer, delta.gate),
    offsetof(Layer, delta.channels), offsetof(Layer, delta.rate),
    offsetof(Layer, delta.decay),
};

typedef struct {
    Tensors t; /* of the adapter's file */
    const Gguf *base;
    const MatrixSource *base_sources;
    const Adapter *adapter;
    size_t first_slot;
    int64_t alpha_q28; /* 0 for none */
} Adapting;

typedef struct {
    const GgufTensor *a, *b;
    bool looked_up; /* the base is the token table, and `a` has a row for each token */
    size_t rank;
} Pair;

static Linear *linear_at(Layer *layer, size_t offset)
{
    return (Linear *)((uintptr_t)layer + offset);
}

/* The list that changes a matrix, or NULL if it can have none. Matrices that may share an input
 * get different slots. */
static LowRank **find_list(Model *model, const Matrix *matrix, size_t *slot)
{
    *slot = 0;
    if (matrix == &model->tokens)
        return &model->token_changes;
    Linear *heads[] = { &model->output, &model->pooler, &model->classifier };
    for (size_t i = 0; i < COUNT_OF(heads); i++)
        if (matrix == &heads[i]->matrix)
            return &heads[i]->changes;
    for (Layer *layer = model->layers; layer < model->layers + model->spec.layer_count; layer++) {
        for (*slot = 0; *slot < COUNT_OF(layer_linears); ++*slot) {
            Linear *linear = linear_at(layer, layer_linears[*slot]);
            if (matrix == &linear->matrix)
                return &linear->changes;
        }
    }
    return NULL;
}

/* Bound: 2^38 times 2^44, over 2^28. */
static Value full_scale(const Adapting *job, size_t rank)
{
    Int128 product = (Int128)job->adapter->scale_q28 * (job->alpha_q28 / (int64_t)rank);
    return job->alpha_q28
               ? (Value)((product + (1 << (VALUE_FRACTION_BITS - 1))) >> VALUE_FRACTION_BITS)
               : job->adapter->scale_q28;
}

static bool refuse_target(const Pair *pair, Error *err)
{
    return fail(err,
                "tensor '%s' is not supported: experts, vectors and tables other than the tokens' "
                "cannot be adapted",
                pair->a->name);
}

/* A part of a fused tensor takes its own rows of `b`, and all of `a`. */
static bool attach(Adapting *job, const Pair *pair, const Matrix *matrix, size_t first_row)
{
    Tensors *t = &job->t;
    Model *model = t->model;
    size_t slot;
    LowRank **list = find_list(model, matrix, &slot);
    if (!list)
        return refuse_target(pair, t->err);
    /* A second would share the first one's slot. */
    for (; *list; list = &(*list)->next)
        if ((*list)->slot >= job->first_slot)
            return fail(t->err, "tensor '%s' changes rows that another of its tensors does",
                        pair->a->name);
    LowRank *change = tensors_alloc(t, 1, sizeof *change);
    if (!change)
        return false;
    *change = (LowRank){ .scale = full_scale(job, pair->rank), .slot = job->first_slot + slot };
    tensors_plan_rows(t, pair->a, 0, pair->a->dims[1], WEIGHTS_NARROW, &change->a);
    tensors_plan_rows(t, pair->b, first_row, pair->looked_up ? matrix->columns : matrix->rows,
                      WEIGHTS_NARROW, &change->b);
    *list = change;
    model->largest_rank = MAX(model->largest_rank, pair->rank);
    model->change_slots = MAX(model->change_slots, change->slot + 1);
    return !t->failed;
}

static bool check_shape(const GgufTensor *tensor, uint64_t columns, uint64_t rows, Error *err)
{
    return gguf_check_tensor_type(tensor, err) &&
           ((tensor->dims[0] == columns && tensor->dims[1] == rows &&
             tensor->values == columns * rows) ||
            fail(err, "tensor '%s' is %llu x %llu%s, but this model needs %llu x %llu",
                 tensor->name, (unsigned long long)tensor->dims[0],
                 (unsigned long long)tensor->dims[1],
                 tensor->dims[2] * tensor->dims[3] > 1 ? " in a stack" : "",
                 (unsigned long long)columns, (unsigned long long)rows));
}

static bool check_shapes(const Pair *pair, uint64_t columns, uint64_t rows, Error *err)
{
    if (pair->rank > MAX_RANK)
        return fail(err, "tensor '%s' has a rank of %zu, and at most %d is supported",
                    pair->b->name, pair->rank, MAX_RANK);
    return check_shape(pair->a, pair->looked_up ? pair->rank : columns,
                       pair->looked_up ? rows : pair->rank, err) &&
           check_shape(pair->b, pair->rank, pair->looked_up ? columns : rows, err);
}

/* A matrix that has no tensor of its own name: a tied output, or a part of a tensor that the
 * model's converter joined and the adapter's did not. NULL if the name is neither. */
static const Matrix *find_part(Model *model, const char *name)
{
    static const struct {
        const char *name;
        size_t offset;
    } parts[] = {
        { "attn_q.weight", offsetof(Layer, query) },
        { "attn_k.weight", offsetof(Layer, key) },
        { "attn_v.weight", offsetof(Layer, value) },
        { "attn_qkv.weight", offsetof(Layer, delta.channels) },
        { "attn_gate.weight", offsetof(Layer, delta.gate) },
        { "ssm_beta.weight", offsetof(Layer, delta.rate) },
        { "ssm_alpha.weight", offsetof(Layer, delta.decay) },
    };
    if (model->tied && str_equal_c(STR("output.weight"), name)) {
        model->output.matrix = model->tokens; /* as loading will do */
        return &model->output.matrix;
    }
    Str rest = str_from_c(name);
    uint64_t layer;
    if (!str_take_prefix(&rest, STR("blk.")) ||
        !str_parse_u64(str_take_until(&rest, '.'), &layer) || layer >= model->spec.layer_count)
        return NULL;
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        const Matrix *matrix = &linear_at(&model->layers[layer], parts[i].offset)->matrix;
        if (matrix->rows && str_equal_c(rest, parts[i].name))
            return matrix;
    }
    return NULL;
}

static bool take_pair(Adapting *job, const char *name, Pair pair)
{
    Error *err = job->t.err;
    const GgufTensor *base = gguf_find_tensor(job->base, name);
    pair.looked_up = str_equal_c(STR("token_embd.weight"), name);
    pair.rank = pair.b->dims[0];
    if (!base) {
        const Matrix *part = find_part(job->t.model, name);
        return part ? check_shapes(&pair, part->columns, part->rows, err) &&
                          attach(job, &pair, part, 0)
                    : fail(err, "it changes tensor '%s', which this model lacks", name);
    }
    if (base->dims[2] * base->dims[3] > 1)
        return refuse_target(&pair, err);
    if (!check_shapes(&pair, base->dims[0], base->dims[1], err))
        return false;
    size_t parts = 0;
    for (const MatrixSource *source = job->base_sources; source; source = source->next) {
        if (source->tensor == base && !attach(job, &pair, source->matrix, source->first_row))
            return false;
        parts += source->tensor == base;
    }
    return parts || refuse_target(&pair, err);
}

static bool take_tensor(Adapting *job, const GgufTensor *tensor)
{
    Str whole = str_from_c(tensor->name);
    if (!str_ends_with(whole, STR(".lora_a")) && !str_ends_with(whole, STR(".lora_b")))
        return fail(job->t.err, "tensor '%s' is not supported, only pairs of .lora_a and .lora_b",
                    tensor->name);
    char name[GGUF_NAME_SIZE];
    format_text(name, whole.len - STR(".lora_a").len + 1, "%s", tensor->name);
    Pair pair = { .a = tensors_find(&job->t, name, ".lora_a"),
                  .b = tensors_find(&job->t, name, ".lora_b") };
    if (!pair.a || !pair.b)
        return fail(job->t.err, "tensor '%s.lora_%c' is missing", name, pair.a ? 'b' : 'a');
    return tensor == pair.b || take_pair(job, name, pair);
}

static bool read_settings(Adapting *job, Error *err)
{
    const Gguf *file = job->adapter->file;
    Str ours, theirs;
    uint32_t alpha = 0;
    if (!gguf_get_string(job->base, "general.architecture", GGUF_REQUIRED, &ours, err) ||
        !gguf_get_string(file, "general.architecture", GGUF_REQUIRED, &theirs, err) ||
        !gguf_get_f32(file, "adapter.lora.alpha", GGUF_OPTIONAL, &alpha, err))
        return false;
    if (!str_equal(ours, theirs))
        return fail(err, "it is for the architecture %.*s, not %.*s", STR_ARG(theirs),
                    STR_ARG(ours));
    if (alpha > ieee_encode(IEEE_F32, 1, ALPHA_WHOLE_BITS))
        return fail(err, "adapter.lora.alpha is %s, not from 0 to %d", decimal_from_f32(alpha).text,
                    1 << ALPHA_WHOLE_BITS);
    job->alpha_q28 = ieee_to_fixed(IEEE_F32, alpha, VALUE_FRACTION_BITS, VALUE_LIMIT);
    return true;
}

bool model_adapt(Model *model, const Gguf *base, const Adapters *adapters, Arena *mem, Error *err)
{
    Adapting job = { .base = base, .base_sources = model->sources };
    for (size_t i = 0; i < adapters->count; i++) {
        const Adapter *adapter = job.adapter = &adapters->items[i];
        job.first_slot = model->change_slots;
        tensors_begin(&job.t, adapter->file, mem, model, err);
        bool ok = !job.t.failed && read_settings(&job, err);
        for (size_t n = 0; ok && n < gguf_tensor_count(adapter->file); n++)
            ok = take_tensor(&job, gguf_tensor_at(adapter->file, n));
        if (!ok)
            return fail(err, "adapter %s: %s", adapter->path, err->text);
    }
    return true;
}
