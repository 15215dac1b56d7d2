#include "boot/cmd/console.h"
#include "boot/cmd/generation_flags.h"
#include "boot/cmd/open_model.h"
#include "boot/cmd/prompt_flags.h"
#include "boot/cmd/scheduler_flags.h"
#include "rt/format.h"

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

static const Flag *const flags[] = {
    MODEL_FLAGS,    PROMPT_FLAGS,   &digest,           &receipt,
    SAMPLING_FLAGS, TEMPLATE_FLAGS, SPECULATION_FLAGS, NULL,
};

static bool converse(const TextModel *model, Request *request, const Prompts *prompts,
                     ReceiptFile *receipts, Arena *mem, Error *err)
{
    OptionalText system = prompts->system, user = prompts->user;
    bool is_chat = request->kind == PROMPT_CHAT;
    if (is_chat && !model->chat)
        return fail(err, "%s; use --raw, or --chat-template-file", model->chat_problem.text);
    if (request->sampling.fresh_seed) {
        sampling_fix_seed(&request->sampling);
        print_err("seed: %llu\n", (unsigned long long)request->sampling.seed);
    }
    Console console;
    if (!console_start(&console, model, receipts, mem, err))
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
    Prompts prompts;
    if (!generation_flags_read(args, mem, &request, err) ||
        !prompt_flags_read(args, mem, &request, &prompts, err))
        return false;
    request.digest = args_given(args, &digest);

    ModelFlags model_flags;
    TextModel model;
    ReceiptFile file, *receipts = args_given(args, &receipt) ? &file : NULL;
    if (!model_flags_read(args, mem, &model_flags, err) ||
        (receipts && !receipt_file_start(receipts, args_text(args, &receipt), mem, err)) ||
        !open_model(args, &model_flags, mem, &model, err))
        return false;
    bool ok = (!receipts || gguf_sha256(model.file, NULL, model.identity.sha256, err)) &&
              converse(&model, &request, &prompts, receipts, mem, err);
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
