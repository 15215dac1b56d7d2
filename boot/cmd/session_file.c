#include "boot/cmd/session_file.h"

#include "int/cache/kv_cache.h"
#include "rt/format.h"
#include "rt/platform.h"
#include "rt/str.h"

const Flag flag_session = {
    .names = "--session",
    .value_name = "FILE",
    .help = "continue the chat that is saved here, and save it after each answer",
};
const Flag flag_prompt_cache = {
    .names = "--prompt-cache",
    .value_name = "FILE",
    .help =
        "skip as much of the prompt as is saved here, and save this one; the answer is the same",
};
const Flag flag_session_read_only = {
    .names = "--session-ro, --prompt-cache-ro",
    .kind = FLAG_SWITCH,
    .help = "leave that file as it is",
};
const Flag flag_prompt_cache_all = {
    .names = "--prompt-cache-all",
    .kind = FLAG_SWITCH,
    .help = "save the answer's tokens too, for a prompt that will include them",
};

static bool check_flags(const Args *args, const char *path, Error *err)
{
    bool all = args_given(args, &flag_prompt_cache_all);
    bool read_only = args_given(args, &flag_session_read_only);
    if (args_given(args, &flag_session) && args_given(args, &flag_prompt_cache))
        return fail(err, "give only one of --session and --prompt-cache");
    if (!path && (all || read_only))
        return fail(err, "%s needs --session or --prompt-cache",
                    (all ? &flag_prompt_cache_all : &flag_session_read_only)->names);
    if (all && read_only)
        return fail(err, "--prompt-cache-all saves, so it cannot go with %s",
                    flag_session_read_only.names);
    if (path && (!*path || str_equal_c(STR("-"), path)))
        return fail(err, "a session needs the name of a file, not '%s'", path);
    return true;
}

bool session_file_read_flags(const Args *args, bool is_chat, Arena *mem, SessionFile *out,
                             Error *err)
{
    bool is_session = args_given(args, &flag_session);
    *out = (SessionFile){ .path = args_text(args, is_session ? &flag_session : &flag_prompt_cache),
                          .keeps_chat = is_session && is_chat,
                          .keeps_answer = args_given(args, &flag_prompt_cache_all) };
    if (!check_flags(args, out->path, err))
        return false;
    if (!out->path)
        return true;
    out->saves = !args_given(args, &flag_session_read_only);
    FileInfo info;
    bool found = os_path_info(out->path, &info, err);
    /* An empty one is what mktemp makes. */
    out->exists = !out->saves || (found && (info.kind != FILE_REGULAR || info.size));
    return (!out->exists || session_check_start(out->path, err)) &&
           (!out->saves || session_prepare_path(out->path, mem, err));
}

/* Then the pages of a prompt may be gone by the end of its answer. */
static bool has_windows(const TextModel *model)
{
    return instance_cache(model->instance)->shape.window_bytes;
}

bool session_file_resume(SessionFile *file, const TextModel *model, Service *service, Arena *mem,
                         Json *messages, Error *err)
{
    file->model = model;
    file->service = service;
    /* Where any prefix can be gone on from, a chat's next turn can only gain by the answer. */
    file->keeps_answer |= file->keeps_chat && !has_windows(model) &&
                          !instance_cache(model->instance)->shape.state_bytes;
    Session saved;
    if (!file->exists)
        return true;
    if (!session_load(file->path, model, service, mem, &saved, err))
        return false;
    size_t count = json_count(&saved.messages);
    if (count && file->saves && !file->keeps_chat)
        return fail(err,
                    "%s holds a conversation, which this would overwrite; continue it with "
                    "--session and no --raw, or add --prompt-cache-ro",
                    file->path);
    print_err("session %s: %zu tokens, %zu messages\n", file->path, saved.size.tokens, count);
    if (saved.left_out)
        print_err("note: the context has no room for its other %zu tokens\n", saved.left_out);
    if (count && file->keeps_chat)
        *messages = saved.messages;
    return true;
}

static void start_draft(SessionFile *file, const Job *job)
{
    file->failed = !session_draft_start(file->path, file->model, &file->draft, &file->failure);
    if (!file->failed && job)
        session_draft_add_prompt(file->draft, file->service,
                                 file->keeps_answer ? job_tokens(job) : job_prompt(job));
}

static void finish_draft(SessionFile *file, const Json *messages)
{
    file->failed =
        file->failed || !session_draft_finish(file->draft, file->keeps_chat ? messages : NULL,
                                              &(SessionSize){ 0 }, &file->failure);
    session_file_abandon(file);
}

static bool waits_for_answer(const SessionFile *file)
{
    return file->keeps_chat || file->keeps_answer;
}

void session_file_take_prompt(SessionFile *file, const Job *job, const Summary *summary)
{
    if (file->exists && !file->reported)
        print_err("session: %zu of the prompt's %zu tokens were already computed\n",
                  summary->cached_tokens, summary->prompt_tokens);
    file->reported = true;
    if (!file->saves || file->keeps_answer)
        return;
    bool is_new =
        summary->cached_tokens < session_wanted_tokens(file->model, summary->prompt_tokens);
    if (file->keeps_chat && has_windows(file->model)) {
        start_draft(file, job);
    } else if (!file->keeps_chat && (is_new || file->failed || !file->exists)) {
        start_draft(file, job);
        finish_draft(file, NULL);
    }
}

bool session_file_end_turn(SessionFile *file, const Job *job, const Json *messages, Error *err)
{
    if (file->saves && waits_for_answer(file)) {
        if (!file->draft)
            start_draft(file, job);
        finish_draft(file, messages);
    }
    return session_file_check_saved(file, err);
}

bool session_file_check_saved(const SessionFile *file, Error *err)
{
    return !file->failed || fail(err, "the session was not saved: %s", file->failure.text);
}

void session_file_abandon(SessionFile *file)
{
    session_draft_close(file->draft);
    file->draft = NULL;
}
