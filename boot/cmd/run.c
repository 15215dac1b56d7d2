#include "boot/cmd/console.h"
#include "boot/cmd/generation_flags.h"
#include "boot/cmd/open_model.h"
#include "boot/cmd/text_file.h"
#include "rt/format.h"
#include "rt/str.h"

static const Flag prompt = {
    .names = "-p, --prompt",
    .value_name = "TEXT",
    .help = "the prompt",
};
static const Flag prompt_file = {
    .names = "-f, --file",
    .value_name = "FILE",
    .help = "a file that holds the prompt; - is stdin",
};
static const Flag system_prompt = {
    .names = "-sys, --system-prompt",
    .value_name = "TEXT",
    .help = "the system message",
};
static const Flag system_file = {
    .names = "-sysf, --system-prompt-file",
    .value_name = "FILE",
    .help = "a file that holds the system message",
};
static const Flag raw = {
    .names = "--raw, -no-cnv, --no-conversation",
    .kind = FLAG_SWITCH,
    .help = "continue the prompt as it is, with no chat template",
};
static const Flag stop = {
    .names = "-r, --reverse-prompt, --stop",
    .value_name = "TEXT",
    .repeats = true,
    .help = "end the answer before this text",
};
static const Flag digest = {
    .names = "--digest",
    .kind = FLAG_SWITCH,
    .help = "print a hash of every step's logits on stderr",
};

static const Flag *const flags[] = {
    MODEL_FLAGS, &prompt, &prompt_file,   &system_prompt, &system_file, &raw,
    &stop,       &digest, SAMPLING_FLAGS, TEMPLATE_FLAGS, NULL,
};

typedef struct {
    bool given;
    Str text;
} OptionalText;

static bool read_text(const Args *args, const Flag *text, const Flag *file, Arena *mem,
                      OptionalText *out, Error *err)
{
    if (args_given(args, text) && args_given(args, file))
        return fail(err, "give only one of (%s) and (%s)", text->names, file->names);
    *out = (OptionalText){ args_given(args, text) || args_given(args, file), args_str(args, text) };
    if (!args_given(args, file))
        return true;
    const char *path = args_text(args, file);
    return text_file_read_trimmed(path, mem, &out->text, err) &&
           (out->text.len ||
            fail(err, "%s is empty; for an empty text give (%s) ''", path, text->names));
}

/* Whichever read it second would silently get nothing. */
static bool check_stdin_is_read_once(const Args *args, Error *err)
{
    bool chats = !args_given(args, &prompt) && !args_given(args, &prompt_file);
    const char *reader = chats ? "the chat" : NULL;
    const Flag *const files[] = { &prompt_file, &system_file, &flag_template_file };
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        if (!str_equal_c(args_str(args, files[i]), "-"))
            continue;
        if (reader)
            return fail(err, "(%s) cannot read stdin, because %s does", files[i]->names, reader);
        reader = files[i]->names;
    }
    return true;
}

static bool check_raw(const Args *args, bool has_prompt, Error *err)
{
    if (!has_prompt)
        return fail(err, "--raw needs a prompt, from -p or -f");
    const Flag *const chat_only[] = { &system_prompt, &system_file, TEMPLATE_FLAGS };
    for (size_t i = 0; i < COUNT_OF(chat_only); i++)
        if (args_given(args, chat_only[i]))
            return fail(err, "--raw uses no chat template, so it cannot honour %s",
                        chat_only[i]->names);
    return true;
}

static bool read_stops(const Args *args, Arena *mem, Request *request, Error *err)
{
    size_t count = args_count(args, &stop);
    Str *stops = ARENA_ARRAY(mem, Str, count);
    if (!stops)
        return fail(err, "no room for %zu stop strings", count);
    for (size_t i = 0; i < count; i++)
        stops[i] = str_from_c(args_nth(args, &stop, i));
    request->stops = stops;
    request->stop_count = count;
    return true;
}

static bool converse(const TextModel *model, Request *request, OptionalText system,
                     OptionalText user, Arena *mem, Error *err)
{
    bool is_chat = request->kind == PROMPT_CHAT;
    if (is_chat && !model->chat)
        return fail(err, "%s; use --raw, or --chat-template-file", model->chat_problem.text);
    if (request->sampling.fresh_seed) {
        sampling_fix_seed(&request->sampling);
        print_err("seed: %llu\n", (unsigned long long)request->sampling.seed);
    }
    Console console;
    if (!console_start(&console, model, mem, err))
        return false;
    bool ok = !system.given || console_add_message(&console, "system", system.text, err);
    if (user.given)
        ok = ok && (!is_chat || console_add_message(&console, "user", user.text, err)) &&
             console_answer(&console, *request, err);
    else
        ok = ok && console_chat(&console, request, err);
    console_stop(&console);
    return ok;
}

static bool run(const Args *args, Arena *mem, Error *err)
{
    Request request;
    OptionalText user;
    OptionalText system;
    if (!generation_flags_read(args, mem, &request, err) || !read_stops(args, mem, &request, err) ||
        !check_stdin_is_read_once(args, err) ||
        !read_text(args, &prompt, &prompt_file, mem, &user, err) ||
        !read_text(args, &system_prompt, &system_file, mem, &system, err) ||
        (args_given(args, &raw) && !check_raw(args, user.given, err)))
        return false;
    request.kind = args_given(args, &raw) ? PROMPT_TEXT : PROMPT_CHAT;
    request.text = user.text;
    request.digest = args_given(args, &digest);

    ModelFlags model_flags;
    TextModel model;
    if (!model_flags_read(args, mem, &model_flags, err) ||
        !open_model(args, &model_flags, mem, &model, err))
        return false;
    bool ok = converse(&model, &request, system, user, mem, err);
    close_model(&model);
    return ok;
}

const Command command_run = {
    .name = "run",
    .summary = "answer a prompt, or chat",
    .details = "Only the answer goes to stdout. With no prompt, each line of stdin is a turn of\n"
               "one conversation; a line that ends in a backslash goes on.\n",
    .flags = flags,
    .run = run,
};
