/* engine eval kv. */
#include "boot/cmd/eval.h"
#include "int/eval/kv_types.h"
#include "int/eval/plain_tokens.h"
#include "rt/str.h"

static const Flag text_file = {
    .names = "-f, --file",
    .value_name = "FILE",
    .required = true,
    .help = "the text to score, and to hide needles in",
};
static const Flag types = {
    .names = "--types",
    .value_name = "LIST",
    .fallback = "i8,i4",
    .choices = "i8,i4|i8|i4",
    .help = "the types to compare with i16",
};
static const Flag positions = {
    .names = "--positions",
    .kind = FLAG_INTEGER,
    .value_name = "N",
    .min = 2,
    .max = 1 << 16,
    .fallback = "256",
    .help = "the most positions to take KL at, spread over the second half of each length",
};
static const Flag max_kl = {
    .names = "--max-kl",
    .kind = FLAG_DECIMAL,
    .value_name = "X",
    .fallback = "0.005",
    .help = "the highest mean KL that passes",
};

static const Flag *const flags[] = {
    &text_file, &types, &positions, &max_kl, NEEDLE_FLAGS, EVAL_FLAGS, MODEL_FLAGS, NULL,
};

typedef struct {
    const Args *args;
    KvPlan plan;
    ModelFlags flags;
    Arena model_mem; /* rewound for each model that is opened */
    KvProbe probe;
    Evaluation run;
} Comparison;

static bool read_plan(const Args *args, Arena *mem, ModelFlags *model, KvPlan *plan, Error *err)
{
    if (args_given(args, KV_TYPE_FLAG))
        return fail(err, "this command runs several types; give --types, not --kv-type");
    if (decimal_to_fixed(args_str(args, &max_kl), STATISTIC_BITS, &plan->max_kl) != DECIMAL_OK ||
        plan->max_kl < 0)
        return fail(err, "--max-kl is out of range");
    for (KvType type = KV_I16; type <= KV_I4; type++) {
        DecimalText word = kv_type_word(type);
        if (type == KV_I16 || str_find(args_str(args, &types), decimal_str(&word)) != STR_NOT_FOUND)
            plan->types[plan->type_count++] = type;
    }
    plan->positions = (size_t)args_integer(args, &positions);
    if (!model_flags_read(args, mem, model, err) ||
        !needle_flags_read(args, args_text(args, &text_file), mem, model, &plan->needles, err))
        return false;
    model->logit_rows = plan->positions + KV_PROBE_SLICE_ROWS;
    return true;
}

static bool create_probe(Comparison *c, const TextModel *model, Error *err)
{
    const Steps *lengths = &c->plan.needles.lengths;
    size_t longest = lengths->values[lengths->count - 1];
    Str text = c->plan.needles.haystack;
    text.len = MIN(text.len, longest * MOST_BYTES_PER_TOKEN);
    Tokens tokens;
    if (!plain_tokens(model->tokenizer, text, &c->model_mem, &tokens, err))
        return false;
    if (tokens.count < longest)
        return fail(err, "%s has %zu tokens, fewer than the length of %zu",
                    args_text(c->args, &text_file), tokens.count, longest);
    return kv_probe_create(&c->probe, tokens, instance_info(model->instance)->vocabulary,
                           c->plan.positions, err);
}

/* With the largest cache that will be needed, so that a lack of memory shows at once. */
static bool begin(Comparison *c, Arena *mem, Error *err)
{
    TextModel model;
    if (!eval_open_model(c->args, &c->flags, &c->model_mem, &model, err))
        return false;
    NeedlePlan *needles = &c->plan.needles;
    needle_flags_default_lengths(needles, &c->flags, instance_info(model.instance));
    NeedleHunt hunt;
    bool ok = needle_hunt_start(&hunt, &model, needles, err) && create_probe(c, &model, err) &&
              evaluation_start(&c->run, c->args, needles->lengths.count * c->plan.type_count,
                               "rows", mem, err);
    needle_hunt_stop(&hunt);
    if (ok)
        kv_plan_put_settings(&c->plan, ledger_begin_setup(&c->run.ledger, "kv", &model.identity));
    close_model(&model);
    return ok && ledger_open(&c->run.ledger, err);
}

/* A row that the ledger has already is run only for its logits. */
static bool run_row(Comparison *c, size_t row, Error *err)
{
    Ledger *ledger = &c->run.ledger;
    ModelFlags model_flags = c->flags;
    model_flags.context = c->plan.needles.lengths.values[row / c->plan.type_count];
    model_flags.modes.kv_type = c->plan.types[row % c->plan.type_count];
    TextModel model;
    KvReading reading;
    progress_clear(&c->run.bar);
    arena_rewind(&c->model_mem, 0);
    if (!open_model(c->args, &model_flags, &c->model_mem, &model, err))
        return false;
    bool ok =
        kv_probe_run(&c->probe, model.instance, row % c->plan.type_count == 0, &reading, err) &&
        (row < ledger->count || kv_record(&c->plan, &model, &reading, ledger, err));
    close_model(&model);
    return ok;
}

static bool run_rows(Comparison *c, Error *err)
{
    const Ledger *ledger = &c->run.ledger;
    size_t reference = ledger->count - ledger->count % c->plan.type_count;
    bool ok = reference == ledger->count || run_row(c, reference, err);
    while (ok && ledger->count < ledger->total)
        ok = run_row(c, ledger->count, err);
    return ok;
}

static bool run(const Args *args, Arena *mem, Error *err)
{
    Comparison c = { .args = args };
    bool ok = read_plan(args, mem, &c.flags, &c.plan, err) &&
              arena_create(&c.model_mem, COMMAND_ARENA_SIZE, err) && begin(&c, mem, err) &&
              run_rows(&c, err);
    evaluation_stop(&c.run);
    arena_destroy(&c.probe.mem);
    arena_destroy(&c.model_mem);
    if (ok)
        kv_report(&c.plan, &c.run.ledger, evaluation_begin_report(&c.run));
    return ok && evaluation_print(&c.run, kv_write_table, err);
}

const Command command_eval_kv = {
    .name = "eval kv",
    .summary = "what each type of KV cache costs in accuracy, and gains in memory and speed",
    .details = "Times and bytes are this machine's, and are left out of the digest.\n",
    .flags = flags,
    .run = run,
};
