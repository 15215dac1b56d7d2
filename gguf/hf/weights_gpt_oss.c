/* gpt-oss stores each kind of matrix for all experts in one tensor, with the rows of the gate and
 * of up in turn: as MXFP4's codes and scales, or else as floats with the inputs first. */
#include "gguf/blocks.h"
#include "gguf/hf/plan.h"
#include "rt/format.h"

typedef struct {
    const char *gguf_name, *hf_name;
    int64_t inputs, outputs;
    bool shared, second; /* it shares the stored tensor, and comes second there */
} Stack;

static bool add_stack(Plan *plan, const char *gguf_prefix, const char *hf_prefix, Stack stack)
{
    int64_t experts = plan->config->experts.count, blocks = stack.inputs / MX_VALUES;
    int64_t rows = stack.shared ? 2 * stack.outputs : stack.outputs;
    char stem[NAME_SIZE], name[NAME_SIZE];
    format_text(stem, sizeof stem, "%smlp.experts.%s", hf_prefix, stack.hf_name);
    Origin weights = { .alternation = { stack.shared ? (uint64_t)stack.inputs : 0, stack.second } };
    if (!plan->config->mxfp4 || plan_find(plan, stem)) {
        weights.layout = TRANSPOSED;
        weights.stored =
            plan_take(plan, stem, "", (Shape){ { rows, stack.inputs, experts } }, false);
    } else if (stack.inputs % MX_VALUES) {
        return fail(plan->err, "%s has rows of %lld, which are not whole blocks of MXFP4", stem,
                    (long long)stack.inputs);
    } else {
        Shape codes = { { MX_VALUES / 2, blocks, rows, experts } };
        weights.scales =
            plan_take(plan, stem, "_scales", (Shape){ { blocks, rows, experts } }, true);
        weights.stored = weights.scales ? plan_take(plan, stem, "_blocks", codes, true) : NULL;
    }
    if (!weights.stored)
        return false;
    Origin bias = { .stored = plan_take(plan, stem, "_bias", (Shape){ { rows, experts } }, false),
                    .alternation = { stack.shared, stack.second } };
    if (!bias.stored)
        return false;
    format_text(name, sizeof name, "%s%s.", gguf_prefix, stack.gguf_name);
    plan_add(plan, name, "weight", weights, (Shape){ { stack.inputs, stack.outputs, experts } });
    plan_add(plan, name, "bias", bias, (Shape){ { stack.outputs, experts } });
    return true;
}

bool plan_gpt_oss_layer(Plan *plan, const char *gguf_prefix, const char *hf_prefix)
{
    const HfConfig *c = plan->config;
    const Module router = { "ffn_gate_inp",   "mlp.router", c->width,
                            c->experts.count, true,         AS_STORED };
    const Stack stacks[] = {
        { "ffn_gate_exps", "gate_up_proj", c->width, c->experts.hidden, true, false },
        { "ffn_up_exps", "gate_up_proj", c->width, c->experts.hidden, true, true },
        { "ffn_down_exps", "down_proj", c->experts.hidden, c->width, false, false },
    };
    Shape heads = { { c->heads } };
    Origin sinks = { .stored = plan_take(plan, hf_prefix, "self_attn.sinks", heads, false) };
    if (!sinks.stored)
        return false;
    plan_add(plan, gguf_prefix, "attn_sinks.weight", sinks, heads);
    bool ok = plan_add_modules(plan, gguf_prefix, hf_prefix, &router, 1);
    for (size_t i = 0; ok && i < COUNT_OF(stacks); i++)
        ok = add_stack(plan, gguf_prefix, hf_prefix, stacks[i]);
    return ok;
}
