#include "boot/cmd/prompt_flags.h"

#include "boot/cmd/generation_flags.h"
#include "boot/cmd/text_file.h"
#include "rt/str.h"

const Flag flag_prompt = {
    .names = "-p, --prompt",
    .value_name = "TEXT",
    .help = "the prompt",
};
const Flag flag_prompt_file = {
    .names = "-f, --file",
    .value_name = "FILE",
    .help = "a file that holds the prompt; - is stdin",
};
const Flag flag_system = {
    .names = "-sys, --system-prompt",
    .value_name = "TEXT",
    .help = "the system message",
};
const Flag flag_system_file = {
    .names = "-sysf, --system-prompt-file",
    .value_name = "FILE",
    .help = "a file that holds the system message",
};
const Flag flag_raw = {
    .names = "--raw, -no-cnv, --no-conversation",
    .kind = FLAG_SWITCH,
    .help = "continue the prompt as it is, with no chat template",
};
const Flag flag_stop = {
    .names = "-r, --reverse-prompt, --stop",
    .value_name = "TEXT",
    .repeats = true,
    .help = "end the answer before this text",
};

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
    bool chats = !args_given(args, &flag_prompt) && !args_given(args, &flag_prompt_file);
    const char *reader = chats ? "the chat" : NULL;
    const Flag *const files[] = { &flag_prompt_file, &flag_system_file, &flag_template_file };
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
    const Flag *const chat_only[] = { &flag_system, &flag_system_file, TEMPLATE_FLAGS };
    for (size_t i = 0; i < COUNT_OF(chat_only); i++)
        if (args_given(args, chat_only[i]))
            return fail(err, "--raw uses no chat template, so it cannot honour %s",
                        chat_only[i]->names);
    return true;
}

static bool read_stops(const Args *args, Arena *mem, Request *request, Error *err)
{
    size_t count = args_count(args, &flag_stop);
    Str *stops = ARENA_ARRAY(mem, Str, count);
    if (!stops)
        return fail(err, "no room for %zu stop strings", count);
    for (size_t i = 0; i < count; i++)
        stops[i] = str_from_c(args_nth(args, &flag_stop, i));
    request->stops = stops;
    request->stop_count = count;
    return true;
}

bool prompt_flags_read(const Args *args, Arena *mem, Request *request, Prompts *out, Error *err)
{
    bool raw = args_given(args, &flag_raw);
    if (!read_stops(args, mem, request, err) || !check_stdin_is_read_once(args, err) ||
        !read_text(args, &flag_prompt, &flag_prompt_file, mem, &out->user, err) ||
        !read_text(args, &flag_system, &flag_system_file, mem, &out->system, err) ||
        (raw && !check_raw(args, out->user.given, err)))
        return false;
    request->kind = raw ? PROMPT_TEXT : PROMPT_CHAT;
    request->text = out->user.text;
    return true;
}
