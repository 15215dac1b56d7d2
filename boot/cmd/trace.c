/* engine trace: one run, from a prompt or a receipt, with every operation hashed. */
#include "int/audit/trace.h"

#include "boot/cmd/console.h"
#include "boot/cmd/generation_flags.h"
#include "boot/cmd/open_model.h"
#include "boot/cmd/prompt_flags.h"
#include "boot/cmd/text_file.h"
#include "gguf/new_file.h"
#include "int/audit/replayer.h"
#include "rt/format.h"
#include "rt/str.h"

static const Flag output = { .names = "-o, --output",
                             .value_name = "FILE",
                             .help = "write the trace here (default: stdout)" };
static const Flag receipt = { .names = "--receipt",
                              .value_name = "FILE",
                              .help = "trace this receipt's answer, in place of a prompt's" };
static const Flag threshold = { .names = "--margin, --threshold",
                                .kind = FLAG_DECIMAL,
                                .value_name = "X",
                                .fallback = "0.1",
                                .help =
                                    "count the steps whose two best logits are closer than this" };

static const Flag router_scores = {
    .names = "--router-scores",
    .kind = FLAG_SWITCH,
    .help = "also write each expert's score, and the weights of those that are chosen"
};

#define REQUEST_FLAGS &flag_context, &flag_split_rule, PROMPT_FLAGS, SAMPLING_FLAGS, TEMPLATE_FLAGS

static const Flag *const flags[] = { &flag_model,    &output,       &receipt,    &threshold,
                                     &router_scores, &flag_threads, &flag_batch, &flag_kernels,
                                     REQUEST_FLAGS,  MEMORY_FLAGS,  GPU_FLAGS,   ADAPTER_FLAGS,
                                     MODE_FLAGS,     NULL };

typedef struct {
    const Args *args;
    Arena *mem;
    ModelFlags model_flags;
    TraceOptions options;
    NewFile file; /* not started, for stdout */
    bool write_failed;
    Error write_error;
    TraceTotals totals;
} Tracing;

static void write_text(void *context, Str text)
{
    Tracing *t = context;
    if (!t->file.temporary)
        print_out("%.*s", STR_ARG(text));
    else if (!t->write_failed)
        t->write_failed = !os_file_write(t->file.file, text.ptr, text.len, &t->write_error);
}

/* ---- A prompt ---- */

static bool answer_quietly(Console *console, Request request, const Prompts *prompts, Error *err)
{
    if (request.kind == PROMPT_CHAT &&
        ((prompts->system.given &&
          !console_add_message(console, "system", prompts->system.text, err)) ||
         !console_add_message(console, "user", prompts->user.text, err)))
        return false;
    request.messages = &console->messages;
    Refusal refusal;
    Job *job = service_submit(console->runner.service, &request, &refusal);
    if (!job)
        return fail(err, "%s", refusal.error.text);
    JobEvent last = runner_finish(&console->runner, job);
    bool ok = last.kind == EVENT_DONE || fail(err, "%s", last.error->text);
    job_release(job);
    return ok;
}

static bool trace_prompt(Tracing *t, Error *err)
{
    Request request;
    Prompts prompts;
    if (!generation_flags_read(t->args, t->mem, &request, err) ||
        !prompt_flags_read(t->args, t->mem, &request, &prompts, err))
        return false;
    if (!prompts.user.given)
        return fail(err, "give a prompt with -p or -f, or a receipt with --receipt");
    if (request.sampling.fresh_seed)
        return fail(err, "a trace is for comparing, so it needs a fixed --seed");
    TextModel model;
    if (!open_model(t->args, &t->model_flags, t->mem, &model, err))
        return false;
    t->options.adapters = model.identity.adapters;
    t->options.modes = model.identity.modes;
    Console console = { 0 };
    Tracer *tracer;
    bool ok = gguf_sha256(model.file, NULL, t->options.model_sha256, err) &&
              trace_start(model.instance, &t->options, t->mem, &tracer, err) &&
              console_start(&console, &model, NULL, t->mem, err) &&
              answer_quietly(&console, request, &prompts, err);
    console_stop(&console);
    if (ok)
        t->totals = trace_finish(tracer);
    close_model(&model);
    return ok;
}

/* ---- A receipt ---- */

static bool read_receipt(Tracing *t, Receipt *out, Error *err)
{
    const Flag *const unwanted[] = { REQUEST_FLAGS, &flag_lora_scaled, MODE_FLAGS };
    for (size_t i = 0; i < COUNT_OF(unwanted); i++)
        if (args_given(t->args, unwanted[i]))
            return fail(err, "the receipt holds the request, so (%s) cannot be honoured",
                        unwanted[i]->names);
    const char *path = args_text(t->args, &receipt);
    Json *root = ARENA_NEW(t->mem, Json);
    Str text;
    ASSERT(root);
    if (!text_file_read(path, t->mem, &text, err))
        return false;
    if (!json_parse(text, t->mem, root, err))
        return fail(err, "%s must hold just one receipt: %s", path, err->text);
    Verdict verdict = receipt_open(root, t->mem, out, err);
    if (verdict != VERDICT_SAME && out->replayable)
        print_err("warning: %s: %s\n", path, err->text);
    return out->replayable || fail(err, "%s: %s", path, err->text);
}

/* A mismatch is what one traces a receipt for, so it is no failure. */
static bool replay_traced(Tracing *t, Gguf *file, const Receipt *claimed, Error *err)
{
    Adapters adapters = claimed->identity.adapters;
    const Adapters *given = &t->model_flags.adapters;
    if (adapters_find_files(&adapters, given->items, given->count) || given->count > adapters.count)
        return fail(err, "--lora must give just the adapters in replay.model.adapters");
    InstanceOptions options = { .adapters = &adapters,
                                .modes = claimed->identity.modes,
                                .threads = t->model_flags.threads,
                                .context = replay_positions(claimed->request.replay),
                                .batch = t->model_flags.batch,
                                .kernels = t->model_flags.kernels,
                                .memory = t->model_flags.memory,
                                .expert_cache = t->model_flags.expert_cache,
                                .own_bytes = service_bytes(file, 1, t->model_flags.threads),
                                .own_bytes_per_token = SERVICE_BYTES_PER_TOKEN };
    t->options.adapters = adapters;
    t->options.modes = options.modes;
    Replayer replayer;
    Tracer *tracer;
    Verdict verdict = VERDICT_UNCHECKED;
    if (replayer_open(&replayer, file, &options, err) &&
        trace_start(replayer.model.instance, &t->options, t->mem, &tracer, err))
        verdict = replayer_check(&replayer, claimed, err);
    if (verdict == VERDICT_MISMATCH)
        print_err("warning: %s\n", err->text);
    if (verdict != VERDICT_UNCHECKED)
        t->totals = trace_finish(tracer);
    replayer_close(&replayer);
    return verdict != VERDICT_UNCHECKED;
}

static bool trace_receipt(Tracing *t, Error *err)
{
    Receipt claimed;
    Gguf *file;
    if (!read_receipt(t, &claimed, err) || !gguf_open(t->model_flags.path, &file, err))
        return false;
    uint8_t *sha256 = t->options.model_sha256;
    bool ok = gguf_sha256(file, NULL, sha256, err);
    if (ok && memcmp(sha256, claimed.identity.sha256, SHA256_BYTES) != 0)
        print_err("warning: %s is not the model that the receipt names\n", t->model_flags.path);
    ok = ok && replay_traced(t, file, &claimed, err);
    gguf_close(file);
    return ok;
}

/* ---- The command ---- */

static void report(const Tracing *t)
{
    const TraceTotals *totals = &t->totals;
    print_err("%llu positions, %llu steps, %llu saturated values\n",
              (unsigned long long)totals->positions, (unsigned long long)totals->steps,
              (unsigned long long)totals->saturated);
    if (totals->steps)
        print_err(
            "top-two margin: under %s in %llu of %llu steps; least %s\n",
            args_text(t->args, &threshold), (unsigned long long)totals->close_steps,
            (unsigned long long)totals->steps,
            decimal_from_fixed(totals->least_margin, LOGIT_FRACTION_BITS, MARGIN_DECIMALS).text);
}

static bool start_file(Tracing *t, const char *path, Error *err)
{
    const char *receipt_path = args_text(t->args, &receipt);
    FileInfo in, out;
    if (receipt_path && os_path_info(receipt_path, &in, err) && os_path_info(path, &out, err) &&
        in.device == out.device && in.inode == out.inode)
        return fail(err, "%s is the receipt, and would be replaced", path);
    return output_check_replaceable(path, t->mem, err) &&
           new_file_start(path, t->mem, &t->file, err);
}

static bool run(const Args *args, Arena *mem, Error *err)
{
    Tracing t = { args, mem, .options = { .write = write_text, .context = &t } };
    t.options.router_scores = args_given(args, &router_scores);
    Str margin = args_str(args, &threshold);
    if (decimal_sign(margin) < 0 ||
        decimal_to_fixed(margin, LOGIT_FRACTION_BITS, &t.options.threshold) != DECIMAL_OK)
        return fail(err, "--margin must be 0 or more, and not '%.*s'", STR_ARG(margin));
    const char *path = args_text(args, &output);
    bool to_file = path && !str_equal_c(STR("-"), path);
    bool ok = model_flags_read(args, mem, &t.model_flags, err) &&
              (!to_file || start_file(&t, path, err)) &&
              (args_given(args, &receipt) ? trace_receipt : trace_prompt)(&t, err) &&
              (!t.write_failed || fail(err, "%s", t.write_error.text)) &&
              (!to_file || new_file_finish(&t.file, err));
    new_file_abandon(&t.file);
    if (ok)
        report(&t);
    return ok;
}

const Command command_trace = {
    .name = "trace",
    .summary = "hash every operation of every layer in one run, for 'engine diff'",
    .details = "It also gives each step's top-two margin, and counts saturated values.\n",
    .flags = flags,
    .run = run,
};
