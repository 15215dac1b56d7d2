#include "boot/cmd/console.h"
#include "boot/cmd/generation_flags.h"
#include "boot/cmd/open_model.h"
#include "boot/cmd/prompt_flags.h"
#include "boot/cmd/scheduler_flags.h"
#include "gguf/new_file.h"
#include "rt/format.h"
#include "rt/platform.h"

static const Flag digest = {
    .names = "--digest",
    .kind = FLAG_SWITCH,
    .help = "print a hash of every step's logits on stderr",
};

static const Flag receipt = {
    .names = "--receipt",
    .value_name = "FILE",
    .help = "write a receipt for 'engine verify'; in a chat, a line for each answer",
};

static const Flag no_progress = {
    .names = "--no-progress",
    .kind = FLAG_SWITCH,
    .help = "show no progress bar for a long prompt at a terminal",
};

static const Flag *const flags[] = {
    MODEL_FLAGS, PROMPT_FLAGS,   SESSION_FLAGS,  &no_progress,      &digest,
    &receipt,    SAMPLING_FLAGS, TEMPLATE_FLAGS, SPECULATION_FLAGS, NULL,
};

typedef struct {
    Request request;
    Prompts prompts;
    ReceiptFile *receipts; /* may be NULL */
    SessionFile session;
} Talk;

static bool converse(const Args *args, const TextModel *model, Talk *talk, Arena *mem, Error *err)
{
    Request *request = &talk->request;
    OptionalText system = talk->prompts.system, user = talk->prompts.user;
    bool is_chat = request->kind == PROMPT_CHAT;
    if (is_chat && !model->chat)
        return fail(err, "%s; use --raw, or --chat-template-file", model->chat_problem.text);
    if (request->sampling.fresh_seed) {
        sampling_fix_seed(&request->sampling);
        print_err("seed: %llu\n", (unsigned long long)request->sampling.seed);
    }
    Console console;
    if (!console_start(&console, model, talk->receipts, mem, err))
        return false;
    console.hides_progress = args_given(args, &no_progress);
    console.session = talk->session;
    bool ok = session_file_resume(&console.session, model, console.runner.service, mem,
                                  &console.messages, err) &&
              (!system.given || console_set_system(&console, system.text, err));
    if (console.session.saves) /* so that Ctrl-C keeps what has been computed */
        os_catch_stop_signals();
    if (user.given)
        ok = ok && (!is_chat || console_add_message(&console, "user", user.text, err)) &&
             console_answer(&console, *request, err);
    else
        ok = ok && console_chat(&console, request, err);
    if (ok)
        console_obey_stop();
    console_stop(&console);
    return ok;
}

static bool start_receipts(Talk *talk, const char *path, Arena *mem, Error *err)
{
    if (talk->session.path && new_file_same_place(path, talk->session.path, mem))
        return fail(err, "the receipt and the session need a file each");
    return receipt_file_start(talk->receipts, path, mem, err);
}

static bool run(const Args *args, Arena *mem, Error *err)
{
    ReceiptFile file;
    Talk talk = { .receipts = args_given(args, &receipt) ? &file : NULL };
    if (!generation_flags_read(args, mem, &talk.request, err) ||
        !prompt_flags_read(args, mem, &talk.request, &talk.prompts, err))
        return false;
    talk.request.digest = args_given(args, &digest);

    ModelFlags model_flags;
    TextModel model;
    if (!model_flags_read(args, mem, &model_flags, err) ||
        !session_file_read_flags(args, talk.request.kind == PROMPT_CHAT, mem, &talk.session, err) ||
        (talk.receipts && !start_receipts(&talk, args_text(args, &receipt), mem, err)) ||
        !open_model(args, &model_flags, mem, &model, err))
        return false;
    bool needs_hash = talk.receipts || talk.session.path;
    bool ok = (!needs_hash || gguf_sha256(model.file, NULL, model.identity.sha256, err)) &&
              converse(args, &model, &talk, mem, err);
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
