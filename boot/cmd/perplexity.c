#include "int/eval/perplexity.h"

#include "boot/cmd/open_model.h"
#include "boot/cmd/output_check.h"
#include "boot/cmd/text_file.h"
#include "rt/format.h"
#include "rt/str.h"

#define ONE (INT64_C(1) << STATISTIC_BITS)

enum { DEFAULT_CHUNK_TOKENS = 512, KL_DECIMALS = 10, SHARE_DECIMALS = 6 };
enum { KEY_MAX = 32, JSON_MAX = 8192 /* every mode and MAX_ADAPTERS take under half */ };

static const Flag text_file = {
    .names = "-f, --file",
    .value_name = "FILE",
    .help = "the text to score; without it, the tokens in the base file",
};
static const Flag context = {
    .names = "-c, --ctx-size",
    .kind = FLAG_INTEGER,
    .value_name = "N",
    .min = CHUNK_MIN_TOKENS,
    .max = INT32_MAX,
    .help = "tokens in a chunk (default: as in the base file, else 512)",
};
static const Flag chunks = {
    .names = "--chunks",
    .kind = FLAG_INTEGER,
    .value_name = "N",
    .min = -1,
    .max = INT32_MAX,
    .fallback = "-1",
    .help = "the most chunks to score; -1 is all",
};
static const Flag base_path = {
    .names = "--kl-divergence-base",
    .value_name = "FILE",
    .help = "compare with the log-probabilities that llama-perplexity saved there",
};
static const Flag divergence = {
    .names = "--kl-divergence",
    .kind = FLAG_SWITCH,
    .help = "implied by --kl-divergence-base",
};
static const Flag save_path = {
    .names = "--save-logits",
    .value_name = "FILE",
    .help = "write the tokens and every position's logits",
};
static const Flag json = {
    .names = "--json",
    .kind = FLAG_SWITCH,
    .help = "print one JSON object",
};

static const Flag *const flags[] = {
    &flag_model, &flag_threads, &flag_batch,  &flag_kernels, &flag_split_rule,
    &text_file,  &context,      &chunks,      &base_path,    &divergence,
    &save_path,  &json,         MEMORY_FLAGS, GPU_FLAGS,     ADAPTER_FLAGS,
    MODE_FLAGS,  NULL,
};

/* ---- The task ---- */

static bool choose_chunks(const Args *args, size_t available, PerplexityTask *task, Error *err)
{
    int64_t wanted = args_integer(args, &chunks);
    if (wanted == 0)
        return fail(err, "--chunks must be at least 1, or -1 for all");
    task->chunks = wanted < 0 ? available : MIN((size_t)wanted, available);
    if (wanted > (int64_t)available)
        print_err("note: --chunks is %lld, but there are only %zu\n", (long long)wanted, available);
    return true;
}

static bool match_base(const BaseFile *base, const PerplexityTask *task, Error *err)
{
    for (size_t i = 0; i < task->chunks * task->context; i++)
        if (task->tokens[i] != base->tokens[i])
            return fail(err, "%s was made from other tokens: number %zu is %d there and %d here",
                        base->file.path, i, base->tokens[i], task->tokens[i]);
    return true;
}

/* scratch is created here if there is a text, and holds its tokens. */
static bool choose_tokens(const Args *args, const TextModel *model, Str text, Arena *scratch,
                          PerplexityTask *task, Error *err)
{
    const BaseFile *base = task->base;
    size_t vocab = instance_info(model->instance)->vocabulary;
    if (base && base->layout.vocab != vocab)
        return fail(err, "%s has a vocabulary of %zu, but the model's is %zu", base->file.path,
                    base->layout.vocab, vocab);
    if (base && !args_given(args, &text_file)) {
        task->tokens = base->tokens;
        return choose_chunks(args, base->layout.chunks, task, err);
    }
    Tokens tokens;
    if (!arena_create(scratch, tokenizer_encode_size(text.len), err) ||
        !tokenizer_encode(model->tokenizer, text, (EncodeOptions){ .add_special = true }, scratch,
                          &tokens, err))
        return false;
    size_t available = tokens.count / task->context;
    if (available == 0)
        return fail(err, "%s has %zu tokens, fewer than one chunk of %zu",
                    args_text(args, &text_file), tokens.count, task->context);
    task->tokens = tokens.ids;
    return choose_chunks(args, base ? MIN(available, base->layout.chunks) : available, task, err) &&
           (!base || match_base(base, task, err));
}

static void show_progress(size_t done, size_t total)
{
    print_err("\rchunk %zu of %zu%s", done, total, done == total ? "\n" : "");
}

static bool measure(const Args *args, Instance *instance, PerplexityTask task, Arena *mem,
                    PerplexityReport *report, Error *err)
{
    OsFile save = { 0 };
    if (args_given(args, &save_path)) {
        if (!os_file_create(args_text(args, &save_path), &save, err))
            return false;
        task.save = &save;
    }
    task.progress = os_is_terminal(OS_STDERR) ? show_progress : NULL;
    bool ok = perplexity_measure(instance, &task, mem, report, err);
    if (task.save)
        os_file_close(save);
    return ok;
}

/* ---- The report ---- */

typedef struct {
    const char *key, *label;
    DecimalText value, error; /* the error is a standard error, or empty */
} Figure;

static Figure perplexity_figure(const char *key, const char *label, Statistics loss)
{
    int64_t mean = MAX(loss.mean, 0); /* float32 can leave a certain token's loss just under 0 */
    return (Figure){ key, label, statistics_format_exp(mean, ONE),
                     statistics_format_exp(mean, loss.error) };
}

static Figure mean_figure(const char *key, const char *label, Statistics values, unsigned decimals)
{
    return (Figure){ key, label, decimal_from_fixed(values.mean, STATISTIC_BITS, decimals),
                     decimal_from_fixed(values.error, STATISTIC_BITS, decimals) };
}

static Figure count_figure(const char *key, const char *label, size_t count)
{
    return (
        Figure){ .key = key, .label = label, .value = decimal_from_fixed((int64_t)count, 0, 0) };
}

static void print_json(const Figure *figures, size_t count, const ModelFlags *model_flags)
{
    char storage[JSON_MAX];
    Buffer text = buffer_fixed(storage, sizeof storage);
    JsonWriter w = { .out = &text };
    json_begin_object(&w);
    for (const Figure *figure = figures; figure < figures + count; figure++) {
        json_write_key(&w, figure->key);
        json_write_raw(&w, decimal_str(&figure->value));
        if (!figure->error.len)
            continue;
        char key[KEY_MAX];
        format_text(key, sizeof key, "%s_error", figure->key);
        json_write_key(&w, key);
        json_write_raw(&w, decimal_str(&figure->error));
    }
    model_flags_put(&w, model_flags);
    json_end_object(&w);
    ASSERT(!text.overflow);
    print_out("%.*s\n", STR_ARG(buffer_str(&text)));
}

static void print_report(const PerplexityTask *task, const PerplexityReport *report,
                         const ModelFlags *model_flags, bool as_json)
{
    enum { FIGURES_WITHOUT_BASE = 4 };
    const Figure figures[] = {
        count_figure("chunks", "chunks", task->chunks),
        count_figure("context", "tokens in a chunk", task->context),
        count_figure("n", "tokens scored", report->scored),
        perplexity_figure("ppl", "perplexity", report->loss),
        perplexity_figure("base_ppl", "base perplexity", report->base_loss),
        count_figure("base_clipped", "tokens clipped in base", report->base_clipped),
        mean_figure("mean_kl", "mean KL divergence", report->kl, KL_DECIMALS),
        mean_figure("corrected_kl", "corrected KL divergence", report->corrected_kl, KL_DECIMALS),
        { .key = "max_kl",
          .label = "largest KL divergence",
          .value = decimal_from_fixed(report->kl.max, STATISTIC_BITS, KL_DECIMALS) },
        mean_figure("same_top", "same top token", report->same_top, SHARE_DECIMALS),
    };
    size_t count = task->base ? COUNT_OF(figures) : FIGURES_WITHOUT_BASE;
    if (as_json) {
        print_json(figures, count, model_flags);
        return;
    }
    for (const Figure *figure = figures; figure < figures + count; figure++)
        print_out("%-24s %s%s%s\n", figure->label, figure->value.text,
                  figure->error.len ? " +/- " : "", figure->error.text);
}

/* ---- The command ---- */

static bool read_inputs(const Args *args, const BaseFile *base, Arena *mem, ModelFlags *model_flags,
                        Str *text, Error *err)
{
    if (!model_flags_read(args, mem, model_flags, err))
        return false;
    /* A base file's rows are half the size. */
    model_flags->logit_rows = PERPLEXITY_SLICE_ROWS + (base ? PERPLEXITY_SLICE_ROWS / 2 : 0);
    size_t fallback = base ? base->layout.context : DEFAULT_CHUNK_TOKENS;
    model_flags->context =
        args_given(args, &context) ? (size_t)args_integer(args, &context) : fallback;
    if (base && model_flags->context != base->layout.context)
        return fail(err, "%s was made with a context of %zu, but -c is %zu", base->file.path,
                    base->layout.context, model_flags->context);
    const char *path = args_text(args, &text_file);
    const char *inputs[] = { model_flags->path, path, args_text(args, &base_path) };
    for (size_t i = 0; i < COUNT_OF(inputs) && args_given(args, &save_path); i++)
        if (!output_check_not_input("--save-logits", args_text(args, &save_path), inputs[i], err))
            return false;
    for (size_t i = 0; i < model_flags->adapters.count && args_given(args, &save_path); i++)
        if (!output_check_not_input("--save-logits", args_text(args, &save_path),
                                    model_flags->adapters.items[i].path, err))
            return false;
    if (path && !text_file_read(path, mem, text, err))
        return false;
    text->len -= str_ends_with(*text, STR("\n")); /* as llama-perplexity does, and no more */
    return true;
}

static bool run_against(const Args *args, const BaseFile *base, Arena *mem, Error *err)
{
    ModelFlags model_flags;
    Str text = { 0 };
    TextModel model;
    if (!read_inputs(args, base, mem, &model_flags, &text, err) ||
        !open_model(args, &model_flags, mem, &model, err))
        return false;
    const Tokenizer *tok = model.tokenizer;
    PerplexityTask task = { .context = model_flags.context,
                            .bos = tokenizer_adds_bos(tok) ? tokenizer_bos(tok) : TOKEN_NONE,
                            .base = base };
    Arena scratch = { 0 };
    PerplexityReport report;
    bool ok = choose_tokens(args, &model, text, &scratch, &task, err) &&
              measure(args, model.instance, task, mem, &report, err);
    if (ok)
        print_report(&task, &report, &model_flags, args_given(args, &json));
    arena_destroy(&scratch);
    close_model(&model);
    return ok;
}

static bool run(const Args *args, Arena *mem, Error *err)
{
    if (!args_given(args, &base_path)) {
        if (args_given(args, &divergence))
            return fail(err, "--kl-divergence needs --kl-divergence-base FILE");
        if (!args_given(args, &text_file))
            return fail(err, "give the text to score with -f FILE");
        return run_against(args, NULL, mem, err);
    }
    BaseFile base;
    if (!base_file_open(args_text(args, &base_path), mem, &base, err))
        return false;
    bool ok = run_against(args, &base, mem, err);
    os_file_close(base.file);
    return ok;
}

const Command command_perplexity = {
    .name = "perplexity",
    .summary = "measure how well a model predicts a text",
    .details = "The method is llama-perplexity's: each chunk is run from an empty cache, and its\n"
               "second half is scored. The base file is only ever read.\n",
    .flags = flags,
    .run = run,
};
