#include "boot/cmd/open_model.h"

#include "boot/cmd/generation_flags.h"
#include "boot/cmd/text_file.h"
#include "rt/format.h"
#include "rt/str.h"
#include "rt/version.h"

static bool read_template_flags(const Args *args, Arena *mem, TextModel *out, Error *err)
{
    if (!chat_date_parse(args_str(args, &flag_template_date), &out->date, err))
        return fail(err, "--chat-template-date: %s", err->text);
    const char *path = args_text(args, &flag_template_file);
    if (!path)
        return true;
    /* Not trimmed: Jinja drops one final newline itself. */
    Str source;
    if (!text_file_read(path, mem, &source, err))
        return false;
    source = text_without_mark(source);
    if (!str_trim(source).len)
        return fail(err, "%s is empty, not a chat template", path);
    /* tokenizer_config.json and chat_template.json would compile, and garble every prompt. */
    Json config;
    if (json_parse(source, mem, &config, err) && json_is(&config, JSON_OBJECT))
        return fail(err, "%s is JSON, not Jinja; save its \"chat_template\" text to a file", path);
    if (!chat_template_compile(source, mem, &out->chat, err))
        return fail(err, "%s: %s", path, err->text);
    return true;
}

/* The tokenizer comes first because it is quick, and the weights are not. */
static bool load(const Gguf *gguf, const ModelFlags *flags, Arena *mem, TextModel *out, Error *err)
{
    InstanceOptions options = { .threads = flags->threads,
                                .context = flags->context,
                                .batch = flags->batch,
                                .sequences = flags->sequences,
                                .kernels = flags->kernels };
    if (!gguf_check_runnable(gguf, err) ||
        !tokenizer_load(gguf, flags->split_rule, mem, &out->tokenizer, err) ||
        !instance_open(gguf, &options, &out->instance, err))
        return false;
    size_t rows = instance_info(out->instance)->vocabulary;
    int32_t tokens = tokenizer_vocab_size(out->tokenizer);
    if ((size_t)tokens > rows)
        return fail(err, "the tokenizer has %d tokens, but the weights only %zu", tokens, rows);
    if (!out->chat && !chat_template_load(gguf, mem, &out->chat, &out->chat_problem))
        out->chat = NULL;
    return true;
}

bool open_model(const Args *args, const ModelFlags *flags, Arena *mem, TextModel *out, Error *err)
{
    *out = (TextModel){ 0 };
    if (!read_template_flags(args, mem, out, err) || !gguf_open(flags->path, &out->file, err))
        return false;
    if (!load(out->file, flags, mem, out, err)) {
        model_name_in_error(flags->path, err);
        close_model(out);
        return false;
    }
    const InstanceInfo *info = instance_info(out->instance);
    print_err("engine %s, arithmetic %d: %s (%s), kernels %s, threads %zu, context %zu\n",
              ENGINE_VERSION, ARITHMETIC_VERSION, flags->path, info->architecture, info->kernels,
              info->threads, info->context);
    if (info->context > info->trained_context)
        print_err("warning: the context of %zu tokens is more than the %zu that the model was "
                  "trained for; past that its output gets worse\n",
                  info->context, info->trained_context);
    Str warning = tokenizer_warning(out->tokenizer);
    if (warning.len)
        print_err("warning: %.*s\n", STR_ARG(warning));
    return true;
}

void close_model(TextModel *model)
{
    instance_close(model->instance);
    gguf_close(model->file);
    *model = (TextModel){ 0 };
}
