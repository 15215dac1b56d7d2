/* engine eval needle. */
#include "boot/cmd/eval.h"
#include "boot/cmd/output_check.h"
#include "boot/cmd/receipt_file.h"
#include "boot/cmd/text_file.h"
#include "rt/str.h"

enum { EXIT_PASSED, EXIT_REGRESSED, EXIT_NOT_RUN };

static const Flag haystack = {
    .names = "-f, --file",
    .value_name = "FILE",
    .help = "the text to hide needles in (default: made-up prose)",
};
static const Flag against = {
    .names = "--against",
    .value_name = "RESULT",
    .help = "repeat the run whose --json output this is, and exit with 1 if recall has fallen",
};
static const Flag tolerance = {
    .names = "--tolerance",
    .kind = FLAG_INTEGER,
    .value_name = "N",
    .max = 99,
    .fallback = "0",
    .help = "percentage points that recall may fall at any one length and depth",
};
static const Flag prompts_path = {
    .names = "--write-prompts",
    .value_name = "FILE",
    .help = "write the prompts as JSON Lines, for another program, and run none",
};

static const Flag *const flags[] = {
    &haystack, NEEDLE_FLAGS, &against, &tolerance, &prompts_path, EVAL_FLAGS, MODEL_FLAGS, NULL,
};

static bool check_flags(const Args *args, Error *err)
{
    static const Flag *const for_runs[] = { &against, EVAL_FLAGS };
    for (size_t i = 0; i < COUNT_OF(for_runs); i++)
        if (args_given(args, &prompts_path) && args_given(args, for_runs[i]))
            return fail(err, "--write-prompts runs nothing, so it cannot honour %s",
                        for_runs[i]->names);
    return !args_given(args, &tolerance) || args_given(args, &against) ||
           fail(err, "--tolerance needs --against RESULT");
}

/* ---- The earlier run ---- */

static bool read_before(const char *path, Arena *mem, Json *before, NeedlePlan *plan, Error *err)
{
    Str text;
    if (!text_file_read(path, mem, &text, err))
        return false;
    if (!json_parse_unique(text, mem, before, err))
        return fail(err, "%s is not the output of 'engine eval needle --json': %s", path,
                    err->text);
    return needle_read_plan(before, plan, err) || fail(err, "%s: %s", path, err->text);
}

static bool check_same_prompts(const char *path, const Json *before, const NeedlePlan *plan,
                               Arena *mem, Error *err)
{
    Buffer text = buffer_make(mem, SIZE_MAX);
    JsonWriter w = { .out = &text };
    Json settings;
    json_begin_object(&w);
    needle_put_settings(plan, &w);
    json_end_object(&w);
    return json_parse(buffer_str(&text), mem, &settings, err) &&
           (setup_matches(json_get(before, "settings"), &settings, "", err) ||
            fail(err, "%s had other prompts: %s", path, err->text));
}

/* ---- The run ---- */

static bool write_prompts(const Args *args, NeedleHunt *hunt, Arena *mem, Error *err)
{
    const char *path = args_text(args, &prompts_path);
    if (!*path || str_equal_c(STR("-"), path))
        return fail(err, "--write-prompts needs a file's name");
    NewFile draft = { 0 };
    bool ok = output_check_replaceable(path, mem, err) &&
              output_check_not_input("--write-prompts", path, args_text(args, &haystack), err) &&
              new_file_start(path, mem, &draft, err) &&
              needle_write_prompts(hunt, draft.file, err) && new_file_finish(&draft, err);
    new_file_abandon(&draft);
    return ok;
}

static int hunt_all(const Args *args, NeedleHunt *hunt, const Json *before, Arena *mem, Error *err)
{
    const NeedlePlan *plan = hunt->plan;
    Evaluation run;
    if (!evaluation_start(&run, args, plan->lengths.count * needles_per_length(plan), "needles",
                          mem, err))
        return EXIT_NOT_RUN;
    Ledger *ledger = &run.ledger;
    needle_put_settings(plan, ledger_begin_setup(ledger, "needle", &hunt->target.model->identity));
    bool ok = ledger_open(ledger, err) && needle_run(hunt, ledger, err);
    evaluation_stop(&run);
    if (!ok)
        return EXIT_NOT_RUN;
    JsonWriter *w = evaluation_begin_report(&run);
    needle_report(plan, ledger, w);
    size_t allowed = (size_t)args_integer(args, &tolerance);
    size_t fallen = before ? needle_put_regressions(before, plan, ledger, allowed, w) : 0;
    if (!evaluation_print(&run, needle_write_table, err))
        return EXIT_NOT_RUN;
    if (!fallen)
        return EXIT_PASSED;
    error_set(err, "recall is lower than in %s, in %zu of %zu cells", args_text(args, &against),
              fallen, plan->lengths.count * plan->depths.count);
    return EXIT_REGRESSED;
}

static int compare(const Args *args, Arena *mem, Error *err)
{
    const char *earlier = args_text(args, &against);
    Json before = { 0 };
    NeedlePlan plan = { 0 };
    ModelFlags model_flags;
    TextModel model;
    if (!check_flags(args, err) || !model_flags_read(args, mem, &model_flags, err) ||
        (earlier && !read_before(earlier, mem, &before, &plan, err)) ||
        !needle_flags_read(args, args_text(args, &haystack), mem, &model_flags, &plan, err) ||
        (earlier && !check_same_prompts(earlier, &before, &plan, mem, err)) ||
        !eval_open_model(args, &model_flags, mem, &model, err))
        return EXIT_NOT_RUN;
    needle_flags_default_lengths(&plan, &model_flags, instance_info(model.instance));
    NeedleHunt hunt;
    int status = EXIT_NOT_RUN;
    bool started = needle_hunt_start(&hunt, &model, &plan, err);
    if (started && !args_given(args, &prompts_path))
        status = hunt_all(args, &hunt, earlier ? &before : NULL, mem, err);
    else if (started && write_prompts(args, &hunt, mem, err))
        status = EXIT_PASSED;
    needle_hunt_stop(&hunt);
    close_model(&model);
    if (status == EXIT_PASSED)
        *err = (Error){ 0 };
    return status;
}

const Command command_eval_needle = {
    .name = "eval needle",
    .summary = "recall of a number hidden in a long text, by length and depth",
    .details = "Exits with 1 only for a regression, and with 2 for any failure.\n",
    .flags = flags,
    .compare = compare,
};
