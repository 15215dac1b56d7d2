/* engine audit: runs the invariance matrix, and prints a row for each trial as it ends. */
#include "boot/cmd/model_flags.h"
#include "gguf/generated.h"
#include "gguf/generated_adapter.h"
#include "int/audit/matrix.h"
#include "kernels/kernels.h"
#include "rt/json_put.h"
#include "rt/str.h"
#include "rt/version.h"

enum { MAX_SUBJECTS = 32 };

static const Flag model = { .names = "-m, --model",
                            .value_name = "FILE",
                            .help = "the GGUF model (default: small generated ones, built in)" };
static const Flag suite_number = { .names = "--suite",
                                   .kind = FLAG_INTEGER,
                                   .value_name = "N",
                                   .min = 1,
                                   .max = LATEST_SUITE,
                                   .help = "which suite of requests (default: the latest)" };
static const Flag expect = {
    .names = "--expect",
    .value_name = "HEX",
    .help = "fail unless this is the fingerprint (default: the known one, without -m)"
};
static const Flag as_json = { .names = "--json",
                              .kind = FLAG_SWITCH,
                              .help = "print one JSON object" };

static const Flag *const flags[] = { &model,        &suite_number, &expect,      &as_json,
                                     &flag_threads, &flag_kernels, MEMORY_FLAGS, GPU_FLAGS,
                                     ADAPTER_FLAGS, MODE_FLAGS,    NULL };

typedef struct {
    size_t number;
    const Suite *suite;
    InstanceOptions options;
    Subject subjects[MAX_SUBJECTS];
    char names[MAX_SUBJECTS][32];
    size_t subject_count;
    Adapters adapters;              /* from the flags */
    char expected[SHA256_HEX_SIZE]; /* may be empty */
    char fingerprint[SHA256_HEX_SIZE];
    JsonWriter *json; /* NULL for the table */
    Verdict verdict;
} Audit;

/* ---- Models ---- */

/* Two, so that their order counts, and one with a scale that is no power of two. */
static bool generate_adapters(const Gguf *base, Arena *mem, Adapters *out, Error *err)
{
    static const Str scales[] = { STR_INIT("1"), STR_INIT("-0.7") };
    for (size_t i = 0; i < COUNT_OF(scales); i++) {
        Buffer bytes = buffer_make(mem, SIZE_MAX);
        Gguf *file;
        Adapter adapter;
        if (!generated_adapter_write(base, i, NULL, &bytes, err) ||
            !gguf_open_memory(buffer_str(&bytes), &file, err) ||
            !adapter_from_file(file, "generated", &adapter, err) ||
            !adapter_scale_parse(scales[i], &adapter.scale_q28, err) ||
            !adapters_add(out, &adapter, err))
            return false;
    }
    return true;
}

typedef enum { FROM_FILE, GENERATED, GENERATED_WITH_ADAPTERS } Origin;

static bool add_subject(Audit *audit, const char *name, Origin origin, Arena *mem, Error *err)
{
    bool generated = origin != FROM_FILE;
    ASSERT(audit->subject_count < MAX_SUBJECTS);
    Subject *subject = &audit->subjects[audit->subject_count++];
    *subject = (Subject){ name, generated, audit->suite, mem, .options = audit->options };
    Buffer bytes = buffer_make(mem, SIZE_MAX);
    bool opened = generated ? generated_write(generated_model(name), NULL, &bytes, err) &&
                                  gguf_open_memory(buffer_str(&bytes), &subject->model.file, err)
                            : gguf_open(name, &subject->model.file, err);
    Adapters *adapters = &subject->model.identity.adapters;
    *adapters = audit->adapters;
    if (opened && origin == GENERATED_WITH_ADAPTERS) {
        format_text(audit->names[audit->subject_count - 1], sizeof *audit->names, "%s with LoRA",
                    name);
        subject->name = audit->names[audit->subject_count - 1];
        opened = generate_adapters(subject->model.file, mem, adapters, err);
    }
    if (opened && subject_prepare(subject, err))
        return true;
    if (opened)
        model_name_in_error(name, err);
    return false;
}

static bool prepare(Audit *audit, const Args *args, Arena *mem, Error *err)
{
    const Kernels *kernels;
    if (!kernels_select(args_text(args, &flag_kernels), &kernels, err))
        return false;
    audit->options =
        (InstanceOptions){ .threads = model_flags_threads(args), .kernels = kernels->name };
    audit->number =
        args_given(args, &suite_number) ? (size_t)args_integer(args, &suite_number) : LATEST_SUITE;
    audit->suite = suite_numbered(audit->number);
    const char *path = args_text(args, &model);
    if (!memory_flags_read(args, &audit->options.memory, &audit->options.expert_cache, err) ||
        !mode_flags_read(args, &audit->options.modes, err) ||
        !adapter_flags_read(args, mem, &audit->adapters, err) ||
        !gpu_flags_read(args, false, mem, &audit->options.gpu, err))
        return false;
    if (audit->adapters.count && !path)
        return fail(err, "an adapter needs its model: give -m");
    for (size_t mode = 0; mode < MODE_COUNT; mode++)
        if (args_given(args, &mode_flags[mode]) && !path)
            return fail(err, "%s needs a model: give -m", mode_flags[mode].names);
    Str expected = args_given(args, &expect) || path ? str_trim(args_str(args, &expect))
                                                     : str_from_c(audit->suite->fingerprint);
    uint8_t hash[SHA256_BYTES];
    if (str_parse_hex_bytes(expected, hash, SHA256_BYTES))
        format_hex(audit->expected, hash, SHA256_BYTES);
    else if (args_given(args, &expect))
        return fail(err, "--expect needs 64 hexadecimal digits");
    if (path)
        return add_subject(audit, path, FROM_FILE, mem, err);
    for (const char *const *name = audit->suite->generated_models; *name; name++)
        if (!add_subject(audit, *name, GENERATED, mem, err))
            return false;
    for (const char *const *name = audit->suite->adapted_models; name && *name; name++)
        if (!add_subject(audit, *name, GENERATED_WITH_ADAPTERS, mem, err))
            return false;
    for (const SuiteModes *row = audit->suite->models_in_modes; row && row->model; row++) {
        audit->options.modes = row->modes;
        if (!add_subject(audit, row->model, GENERATED, mem, err))
            return false;
        audit->subjects[audit->subject_count - 1].name = row->name;
    }
    audit->options.modes = (ModelModes){ 0 };
    for (const char *const *name = audit->suite->generated_encoders; name && *name; name++)
        if (!add_subject(audit, *name, GENERATED, mem, err))
            return false;
    return true;
}

/* ---- The report ---- */

static void open_report(const Audit *audit)
{
    JsonWriter *w = audit->json;
    const Subject *first = audit->subjects;
    if (!w) {
        print_out("engine %s, arithmetic %d, suite %zu, on %s\n"
                  "reference: kernels %s, threads %zu, batch of 1, cold cache, no speculation\n\n"
                  "%-24s%8s  %s\n",
                  ENGINE_VERSION, ARITHMETIC_VERSION, audit->number,
                  first->generated ? "generated weights" : first->name, audit->options.kernels,
                  audit->options.threads, "trial", "answers", "result");
        return;
    }
    json_begin_object(w);
    put_text(w, "engine", ENGINE_VERSION);
    put_count(w, "arithmetic", ARITHMETIC_VERSION);
    put_count(w, "suite", audit->number);
    put_text(w, "model", first->generated ? NULL : first->name);
    put_text(w, "kernels", audit->options.kernels);
    put_count(w, "threads", audit->options.threads);
    open_array(w, "trials");
}

static void report_trial(const Audit *audit, const Trial *trial, Outcome outcome)
{
    static const char *const results[] = {
        [VERDICT_SAME] = "same", [VERDICT_MISMATCH] = "different", [VERDICT_UNCHECKED] = "failed"
    };
    static const char *const signs[] = { [SIGN_CACHED] = "tokens from the cache",
                                         [SIGN_PREEMPTED] = "preemptions",
                                         [SIGN_GUESSED] = "tokens guessed",
                                         [SIGN_STREAMED] = "KiB of experts read" };
    const char *result = *trial->skipped ? "skipped" : results[outcome.verdict];
    Error *detail = &outcome.why;
    if (*trial->skipped)
        error_set(detail, "%s", trial->skipped);
    else if (outcome.verdict == VERDICT_SAME && trial->sign)
        error_set(detail, "%s: %llu", signs[trial->sign], (unsigned long long)outcome.signs);
    JsonWriter *w = audit->json;
    if (!w) {
        print_out("%-24s%8zu  %s%s%s%s\n", trial->name, outcome.answers, result,
                  *detail->text ? " (" : "", detail->text, *detail->text ? ")" : "");
        return;
    }
    json_begin_object(w);
    put_text(w, "name", trial->name);
    put_count(w, "answers", outcome.answers);
    put_count(w, "different", outcome.different);
    put_text(w, "result", result);
    put_text(w, "detail", detail->text);
    json_end_object(w);
}

static void close_report(Audit *audit)
{
    bool unexpected =
        *audit->expected && !str_equal_c(str_from_c(audit->expected), audit->fingerprint);
    if (unexpected)
        audit->verdict = VERDICT_MISMATCH;
    JsonWriter *w = audit->json;
    if (w) {
        json_end_array(w);
        put_bool(w, "passed", audit->verdict == VERDICT_SAME);
        put_text(w, "expected", *audit->expected ? audit->expected : NULL);
        put_text(w, "fingerprint", audit->fingerprint);
        json_end_object(w);
        print_out("%.*s\n", STR_ARG(buffer_str(w->out)));
        return;
    }
    if (unexpected)
        print_out("\nFAILED: the fingerprint should be %s\n", audit->expected);
    else if (audit->verdict != VERDICT_SAME)
        print_out("\nFAILED: %s\n", audit->verdict == VERDICT_MISMATCH
                                        ? "answers differ from the reference"
                                        : "a trial could not be run");
    else
        print_out("\npassed: every answer has the reference's bits%s\n",
                  *audit->expected ? ", and the fingerprint is as expected" : "");
    print_out("fingerprint: %s\n", audit->fingerprint);
}

/* ---- Running ---- */

static bool take_fingerprint(Audit *audit, Error *err)
{
    Sha256 hash;
    uint8_t digest[SHA256_BYTES];
    sha256_init(&hash);
    for (size_t i = 0; i < audit->subject_count; i++)
        if (!subject_hash(&audit->subjects[i], &hash, err))
            return false;
    sha256_final(&hash, digest);
    format_hex(audit->fingerprint, digest, SHA256_BYTES);
    return true;
}

static bool run_trials(Audit *audit, Error *err)
{
    Trial trials[MAX_TRIALS];
    size_t count = trials_list(audit->options.kernels, audit->options.threads,
                               audit->options.gpu.layers, trials);
    open_report(audit);
    for (size_t t = 0; t < count && !print_out_failed(); t++) {
        Outcome outcome = { 0 };
        for (size_t i = 0; i < audit->subject_count && !*trials[t].skipped; i++)
            subject_try(&audit->subjects[i], &trials[t], &outcome);
        if (trials[t].streamed && !outcome.answers && outcome.verdict == VERDICT_SAME)
            format_text(trials[t].skipped, sizeof trials[t].skipped, "there are no experts");
        if (trials[t].sign && audit->subjects->planned.pooling)
            format_text(trials[t].skipped, sizeof trials[t].skipped,
                        "an encoder keeps and guesses nothing");
        if (t == 0 && outcome.verdict != VERDICT_SAME)
            return fail(err, "%s", outcome.why.text);
        if (t == 0 && !take_fingerprint(audit, err))
            return false;
        audit->verdict = verdict_worse(audit->verdict, outcome.verdict);
        report_trial(audit, &trials[t], outcome);
    }
    close_report(audit);
    return true;
}

static int compare(const Args *args, Arena *mem, Error *err)
{
    Audit *audit = ARENA_NEW(mem, Audit);
    ASSERT(audit);
    Buffer text = buffer_make(mem, SIZE_MAX);
    JsonWriter json = { .out = &text };
    audit->json = args_given(args, &as_json) ? &json : NULL;
    bool ok = prepare(audit, args, mem, err) && run_trials(audit, err);
    for (size_t i = 0; i < audit->subject_count; i++)
        gguf_close(audit->subjects[i].model.file);
    if (!ok)
        return VERDICT_UNCHECKED;
    *err = (Error){ 0 };
    return (int)audit->verdict;
}

const Command command_audit = {
    .name = "audit",
    .summary = "check that this machine gives the same bits however a request is run",
    .details =
        "Runs a suite of requests with each kernel set, thread count, batch, chunk size, cache\n"
        "state and kind of speculation. Its fingerprint is the same on every machine. The exit\n"
        "status is 0 if all is the same, 1 if not, and 2 if something could not be run.\n",
    .flags = flags,
    .compare = compare,
};
