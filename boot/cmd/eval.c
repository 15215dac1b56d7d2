/* engine eval: the family, and the progress and output of its members. */
#include "boot/cmd/eval.h"

#include "int/eval/report.h"
#include "rt/format.h"
#include "rt/str.h"

const Flag flag_eval_results = {
    .names = "--results",
    .value_name = "FILE",
    .help = "save each task's result there as it comes; the same command then resumes",
};
const Flag flag_eval_json = {
    .names = "--json",
    .kind = FLAG_SWITCH,
    .help = "print one JSON object in place of the table",
};

/* A terminal gets a bar, and a log a line for each tenth. */
static void show_progress(void *context, size_t done, size_t total)
{
    Evaluation *run = context;
    size_t tenths = done * 10 / total;
    if (!run->announced && done)
        print_err("%s already has %zu of %zu %s\n", run->ledger.path, done, total, run->unit);
    if (!run->announced) {
        run->bar = progress_start("eval", run->unit);
        run->announced = true;
        run->tenths = tenths;
    }
    progress_update(&run->bar, done, total);
    if (tenths > run->tenths && !os_is_terminal(OS_STDERR))
        print_err("%zu of %zu %s\n", done, total, run->unit);
    run->tenths = tenths;
}

bool evaluation_start(Evaluation *run, const Args *args, size_t total, const char *unit, Arena *mem,
                      Error *err)
{
    const char *path = args_text(args, &flag_eval_results);
    *run = (Evaluation){ .args = args, .unit = unit };
    run->ledger = (Ledger){ mem, path, total, show_progress, .progress_context = run };
    return !path || (*path && !str_equal_c(STR("-"), path)) ||
           fail(err, "--results needs a file's name: stdout is for the report");
}

void evaluation_stop(Evaluation *run)
{
    ledger_close(&run->ledger);
    progress_clear(&run->bar);
}

JsonWriter *evaluation_begin_report(Evaluation *run)
{
    run->report = buffer_make(run->ledger.mem, SIZE_MAX);
    run->writer = (JsonWriter){ .out = &run->report };
    report_begin(&run->ledger, &run->writer);
    return &run->writer;
}

bool evaluation_print(Evaluation *run, void (*write_table)(const Json *, Buffer *), Error *err)
{
    json_end_object(&run->writer);
    buffer_append_byte(&run->report, '\n');
    Buffer text = run->report;
    if (!text.overflow && !args_given(run->args, &flag_eval_json)) {
        Json report;
        if (!json_parse(buffer_str(&run->report), run->ledger.mem, &report, err))
            return false;
        text = buffer_make(run->ledger.mem, SIZE_MAX);
        write_table(&report, &text);
        table_footer(&report, &text);
    }
    if (text.overflow)
        return fail(err, "no room for the report");
    print_out("%.*s", STR_ARG(buffer_str(&text)));
    return true;
}

bool eval_open_model(const Args *args, const ModelFlags *flags, Arena *mem, TextModel *out,
                     Error *err)
{
    if (!open_model(args, flags, mem, out, err))
        return false;
    if (gguf_sha256(out->file, NULL, out->identity.sha256, err))
        return true;
    close_model(out);
    return false;
}

bool eval_read_chat_flags(const Args *args, bool chats, Arena *mem, const Json **template_arguments,
                          Error *err)
{
    static const Flag *const for_chats[] = { &flag_system, TEMPLATE_FLAGS };
    for (size_t i = 0; !chats && i < COUNT_OF(for_chats); i++)
        if (args_given(args, for_chats[i]))
            return fail(err, "(%s) is for chats, and these prompts are plain text",
                        for_chats[i]->names);
    Request request;
    if (!generation_flags_read(args, mem, &request, err))
        return false;
    *template_arguments = request.template_arguments;
    return true;
}

const Command command_eval = {
    .name = "eval",
    .summary = "score a model on questions, on recall over a long context, or by KV type",
    .details =
        "Every result has a digest, which any machine reproduces. With --results FILE, a run\n"
        "that is stopped or killed goes on where it was.\n",
    .flags = (const Flag *const[]){ NULL },
    .members = (const Command *const[]){ &command_eval_choices, &command_eval_answers,
                                         &command_eval_needle, &command_eval_kv, NULL },
};
