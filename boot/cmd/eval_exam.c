/* engine eval choices, and engine eval answers. */
#include "boot/cmd/eval.h"
#include "boot/cmd/scheduler_flags.h"
#include "boot/cmd/text_file.h"
#include "int/eval/exam.h"
#include "rt/format.h"
#include "rt/str.h"

static const Flag data = {
    .names = "-f, --file",
    .value_name = "FILE",
    .required = true,
    .help = "the items: JSON Lines, CSV, or a folder of ARC-AGI puzzles; - is stdin",
};
static const Flag limit = {
    .names = "--limit",
    .kind = FLAG_INTEGER,
    .value_name = "N",
    .min = 1,
    .max = MAX_ITEMS,
    .help = "run only the first N items",
};
static const Flag method = {
    .names = "--method",
    .value_name = "NAME",
    .choices = "likelihood|letter|generate",
    .fallback = "likelihood",
    .help = "take the likeliest choice, the likeliest letter after a list of them, or a reply",
};
static const Flag examples = {
    .names = "--examples",
    .value_name = "FILE",
    .help = "other items, to show with their answers before each question",
};
static const Flag shots = {
    .names = "--shots",
    .kind = FLAG_INTEGER,
    .value_name = "N",
    .min = 1,
    .max = MAX_ITEMS,
    .help = "show only the first N examples",
};
static const Flag token_cap = {
    .names = "-n, --n-predict, --predict",
    .kind = FLAG_INTEGER,
    .value_name = "N",
    .min = 1,
    .max = 1 << 24,
    .fallback = "1024",
    .help = "the most tokens in a reply",
};
static const Flag allow_too_long = {
    .names = "--allow-too-long",
    .kind = FLAG_SWITCH,
    .help = "count an item that does not fit the context as wrong, and do not fail",
};
static const Flag control_path = {
    .names = "--control",
    .value_name = "FILE",
    .help = "an embedding model or a reranker, to score as a baseline on the same items",
};

#define EXAM_FLAGS                                                                                 \
    &limit, &examples, &shots, &token_cap, &allow_too_long, EVAL_FLAGS, &flag_raw, &flag_system,   \
        TEMPLATE_FLAGS, MODEL_FLAGS, &flag_parallel, &flag_cache_size

/* ---- Items ---- */

static bool read_file(const char *path, ItemList *list, Error *err)
{
    Str text;
    return text_file_read(path, list->mem, &text, err) &&
           items_parse(list, str_equal_c(STR("-"), path) ? "stdin" : path, text_without_mark(text),
                       err);
}

static bool read_folder(const char *folder, ItemList *list, Error *err)
{
    Str *names;
    size_t count;
    if (!os_list_directory(folder, list->mem, &names, &count, err))
        return false;
    for (size_t i = 0; i < count; i++) {
        if (!str_ends_with(names[i], STR(".json")) || str_starts_with(names[i], STR(".")))
            continue;
        Buffer path = buffer_make(list->mem, SIZE_MAX);
        buffer_printf(&path, "%s/%.*s%c", folder, STR_ARG(names[i]), 0);
        if (path.overflow)
            return fail(err, "no room to read %s", folder);
        if (!read_file((const char *)path.ptr, list, err))
            return false;
    }
    return true;
}

static bool read_items(const char *path, ItemList *list, Error *err)
{
    FileInfo info;
    bool is_folder = os_path_info(path, &info, err) && info.kind == FILE_DIRECTORY;
    return (is_folder ? read_folder(path, list, err) : read_file(path, list, err)) &&
           (list->count || fail(err, "%s has no %s", path, is_folder ? ".json file" : "items"));
}

/* An example that is also asked gives its answer away. */
static bool read_examples(const Args *args, size_t asked, Arena *mem, Exam *exam, Error *err)
{
    const char *path = args_text(args, &examples);
    if (!path)
        return !args_given(args, &shots) || fail(err, "--shots needs --examples FILE");
    ItemList list = { mem, .with_choices = exam->items->choice_count > 0 };
    if (!read_items(path, &list, err))
        return false;
    exam->examples = list.items;
    exam->example_count =
        args_given(args, &shots) ? (size_t)args_integer(args, &shots) : list.count;
    if (exam->example_count > list.count)
        return fail(err, "--shots is %zu, but %s has %zu", exam->example_count, path, list.count);
    for (size_t i = 0; i < exam->example_count; i++) {
        for (const Item *item = exam->items; item < exam->items + asked; item++) {
            if (str_equal(item->question, list.items[i].question)) {
                error_set(err, "this example is also asked, at line %zu of %s", item->line,
                          item->path);
                return item_blame(&list.items[i], err);
            }
        }
    }
    return true;
}

static bool read_exam(const Args *args, bool with_choices, Arena *mem, Exam *exam, size_t *asked,
                      Error *err)
{
    *exam = (Exam){ .method = METHOD_GENERATE,
                    .allow_too_long = args_given(args, &allow_too_long),
                    .raw = args_given(args, &flag_raw),
                    .token_cap = (size_t)args_integer(args, &token_cap),
                    .system = args_str(args, &flag_system) };
    for (ExamMethod each = 0; with_choices && each < METHOD_COUNT; each++)
        if (str_equal_c(args_str(args, &method), exam_method_words[each]))
            exam->method = each;
    bool generates = exam->method == METHOD_GENERATE;
    if (!generates && args_given(args, &token_cap))
        return fail(err, "-n needs --method generate: the others generate nothing");
    ItemList list = { mem, .with_choices = with_choices };
    if (!eval_read_chat_flags(args, generates && !exam->raw, mem, &exam->template_arguments, err) ||
        !read_items(args_text(args, &data), &list, err))
        return false;
    exam->items = list.items;
    exam->count = list.count;
    *asked =
        args_given(args, &limit) ? MIN((size_t)args_integer(args, &limit), list.count) : list.count;
    return read_examples(args, *asked, mem, exam, err);
}

/* ---- The run ---- */

/* It gets the memory that the model leaves. */
static bool open_control(const Args *args, const ModelFlags *beside, const TextModel *model,
                         Arena *mem, TextModel *out, Error *err)
{
    const InstanceInfo *info = instance_info(model->instance);
    uint64_t allowed = beside->memory ? beside->memory : os_memory_limit();
    ModelFlags flags = { .path = args_text(args, &control_path),
                         .threads = beside->threads,
                         .kernels = beside->kernels,
                         .memory = allowed - MIN(instance_bytes(info), allowed - 1),
                         .kinds = TAKES_ENCODERS };
    return eval_open_model(args, &flags, mem, out, err) || fail(err, "--control: %s", err->text);
}

static bool run_and_report(const Exam *exam, Evaluation *run, Error *err)
{
    if (exam->method == METHOD_GENERATE && !exam->raw && !exam->model->chat)
        return fail(err, "%s; use --raw, or --chat-template-file", exam->model->chat_problem.text);
    bool ok = exam_run(exam, &run->ledger, err);
    evaluation_stop(run);
    return ok &&
           (exam_report(exam, &run->ledger, evaluation_begin_report(run)) ||
            fail(err, "no room for the report")) &&
           evaluation_print(run, exam_write_table, err);
}

static bool examine(const Args *args, bool with_choices, Arena *mem, Error *err)
{
    Exam exam;
    size_t asked;
    Evaluation run;
    ModelFlags flags;
    TextModel model, encoder = { 0 };
    if (!read_exam(args, with_choices, mem, &exam, &asked, err) ||
        !evaluation_start(&run, args, asked, "items", mem, err) ||
        !model_flags_read(args, mem, &flags, err) || !scheduler_flags_read(args, &flags, err) ||
        !eval_open_model(args, &flags, mem, &model, err))
        return false;
    Control control = { .model = &encoder };
    exam.model = &model;
    exam.control = args_given(args, &control_path) ? &control : NULL;
    bool ok = (!exam.control || (open_control(args, &flags, &model, mem, &encoder, err) &&
                                 runner_start(&control.runner, &encoder, 2, err))) &&
              run_and_report(&exam, &run, err);
    runner_stop(&control.runner);
    close_model(&encoder);
    close_model(&model);
    return ok;
}

static bool run_choices(const Args *args, Arena *mem, Error *err)
{
    return examine(args, true, mem, err);
}

static bool run_answers(const Args *args, Arena *mem, Error *err)
{
    return examine(args, false, mem, err);
}

const Command command_eval_choices = {
    .name = "eval choices",
    .summary = "multiple-choice questions, such as ARC, MMLU-Pro and GPQA",
    .details =
        "A line is {\"question\": \"...\", \"choices\": [\"...\", \"...\"], \"answer\": 0},\n"
        "where the answer is an index from 0, or a letter.\n",
    .flags = (const Flag *const[]){ &data, &method, &control_path, EXAM_FLAGS, NULL },
    .run = run_choices,
};

const Command command_eval_answers = {
    .name = "eval answers",
    .summary = "questions with one exact answer, such as GSM8K and ARC-AGI-2",
    .details = "A line is {\"question\": \"...\", \"answer\": \"...\"}. Replies are greedy.\n",
    .flags = (const Flag *const[]){ &data, EXAM_FLAGS, NULL },
    .run = run_answers,
};
