/* Qwen3.5's linear attention. Transformers lists the value heads by key head; GGUF takes one from
 * each key head in turn. Products of the same input are joined. */
#include "gguf/hf/plan.h"
#include "rt/format.h"

typedef struct {
    const char *gguf_name; /* NULL if its rows follow those of the one before */
    const char *hf_name;
    Shape shape;
    int64_t kept, unit; /* as in Tiling; a unit of 0 if it has no value heads */
    Layout layout;
} Piece;

static bool append_rows(Plan *plan, Origin rows, int64_t count)
{
    GgufTensor *tensor = &plan->tensors[plan->count - 1].input;
    Origin *first = &plan->origins[plan->count - 1], *rest = ARENA_NEW(plan->mem, Origin);
    if (!rest)
        return fail(plan->err, "%zu tensors are too many", plan->count);
    if (rows.stored->type != first->stored->type)
        return fail(plan->err, "tensors %.*s and %.*s differ in type", STR_ARG(first->stored->name),
                    STR_ARG(rows.stored->name));
    *rest = rows;
    first->rest = rest;
    first->count = tensor->values;
    tensor->dims[1] += (uint64_t)count;
    tensor->values = tensor->dims[0] * tensor->dims[1];
    return true;
}

bool plan_linear_attention(Plan *plan, const char *gguf_prefix, const char *hf_prefix)
{
    const HfLinear *linear = &plan->config->linear;
    int64_t width = plan->config->width, heads = linear->value_heads, size = linear->value_size,
            taps = linear->taps;
    int64_t keys = 2 * linear->key_heads * linear->key_size, values = heads * size;
    const Piece pieces[] = {
        { "attn_qkv_gate.weight",
          "in_proj_qkv.weight",
          { { width, keys + values } },
          keys * width,
          size * width,
          AS_STORED },
        { NULL, "in_proj_z.weight", { { width, values } }, 0, size * width, AS_STORED },
        { "ssm_beta_alpha.weight", "in_proj_b.weight", { { width, heads } }, 0, width, AS_STORED },
        { NULL, "in_proj_a.weight", { { width, heads } }, 0, width, AS_STORED },
        { "ssm_conv1d.weight",
          "conv1d.weight",
          { { taps, 1, keys + values } },
          keys * taps,
          size * taps,
          AS_STORED },
        { "ssm_a", "A_log", { { heads } }, 0, 1, NEGATED_EXP },
        { "ssm_dt.bias", "dt_bias", { { heads } }, 0, 1, AS_STORED },
        { "ssm_norm.weight", "norm.weight", { { size } }, 0, 0, AS_STORED },
        { "ssm_out.weight", "out_proj.weight", { { values, width } }, 0, size, AS_STORED },
    };
    char stem[NAME_SIZE];
    format_text(stem, sizeof stem, "%slinear_attn.", hf_prefix);
    for (const Piece *piece = pieces; piece < pieces + COUNT_OF(pieces); piece++) {
        const int64_t *dims = piece->shape.dims;
        Origin origin = { .stored = plan_take(plan, stem, piece->hf_name, piece->shape, false),
                          .layout = piece->layout };
        if (heads != linear->key_heads)
            origin.tiling =
                (Tiling){ (uint64_t)piece->kept, (uint64_t)piece->unit, (uint64_t)linear->key_heads,
                          (uint64_t)(heads / linear->key_heads) };
        if (!origin.stored || (!piece->gguf_name && !append_rows(plan, origin, dims[1])))
            return false;
        if (piece->gguf_name)
            plan_add(plan, gguf_prefix, piece->gguf_name, origin,
                     (Shape){ { dims[0], dims[2] ? dims[2] : dims[1] } });
    }
    return true;
}
