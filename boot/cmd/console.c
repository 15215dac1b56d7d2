#include "boot/cmd/console.h"

#include "boot/cmd/text_file.h"
#include "rt/format.h"
#include "rt/platform.h"
#include "rt/str.h"
#include "rt/utf8.h"

#define STOP_CHECK_NS (50 * NS_PER_MS)
#define MESSAGE_LIMIT (64 * MIB)

enum { INPUT_BYTES = 4096, EXIT_INTERRUPTED = 130 };

bool console_start(Console *console, const TextModel *model, ReceiptFile *receipts, Arena *mem,
                   Error *err)
{
    *console = (Console){ .receipts = receipts, .mem = mem, .messages = json_make_array() };
    return runner_start(&console->runner, model, 1, err);
}

void console_stop(Console *console)
{
    runner_stop(&console->runner);
}

bool console_add_message(Console *console, const char *role, Str text, Error *err)
{
    if (!utf8_is_valid(text))
        return fail(err, "the %s message is not UTF-8, from byte %zu on", role,
                    utf8_valid_prefix(text) + 1);
    Json message = json_make_object();
    return (json_set(&message, STR("role"), json_make_string(str_from_c(role)), console->mem) &&
            json_set(&message, STR("content"), json_make_string(text), console->mem) &&
            json_push(&console->messages, message, console->mem)) ||
           fail(err, "no room for the conversation");
}

/* ---- One answer ---- */

/* Prints text as it comes, and returns the last event. *answer is all that was printed. */
static JobEvent stream(Console *console, Job *job, Str *answer)
{
    for (;;) {
        if (os_stop_requested() || print_out_failed())
            job_cancel(job);
        JobEvent event;
        if (!job_poll(job, &event)) {
            event_wait(&console->runner.woken, STOP_CHECK_NS);
            continue;
        }
        if (event.kind != EVENT_TEXT)
            return event;
        print_out("%.*s", STR_ARG(event.text));
        *answer =
            str_make(answer->len ? answer->ptr : event.text.ptr, answer->len + event.text.len);
    }
}

/* A file or a pipe gets exactly the answer's bytes, so there the line is ended on stderr, in case
 * that shows in the same place. */
static void end_line(const Console *console, Str answer)
{
    if (console->chatting)
        print_out("\n");
    else if (answer.len && !str_ends_with(answer, STR("\n")))
        os_write_stream(os_is_terminal(OS_STDOUT) ? OS_STDOUT : OS_STDERR, STR("\n"));
}

static void report(const Request *request, const Summary *summary)
{
    if (summary->reason == FINISH_CONTEXT)
        print_err("note: the answer was cut short, because the context of %zu tokens is full\n",
                  summary->prompt_tokens + summary->completion_tokens);
    if (request->digest) {
        char hex[SHA256_HEX_SIZE];
        format_hex(hex, summary->digest, SHA256_BYTES);
        print_err("digest: %s\n", hex);
    }
}

static bool remember(Console *console, Str answer, Error *err)
{
    Str copy;
    if (!str_copy(console->mem, answer, &copy))
        return fail(err, "no room for the conversation");
    return console_add_message(console, "assistant", copy, err);
}

bool console_answer(Console *console, Request request, Error *err)
{
    request.messages = &console->messages;
    ReceiptLabel label = { .time = os_wall_seconds(), .max_bytes = RECORD_MAX_BYTES };
    request.receipt = console->receipts ? &label : NULL;
    Refusal refusal;
    Job *job = service_submit(console->runner.service, &request, &refusal);
    if (!job) {
        bool too_long = refusal.kind == REFUSAL_CONTEXT_LENGTH;
        return fail(err, "%s%s", refusal.error.text, too_long ? "; -c sets the context" : "");
    }
    Str answer = { 0 };
    JobEvent last = stream(console, job, &answer);
    end_line(console, answer);
    bool ok = (!console->receipts || receipt_file_add(console->receipts, job, err)) &&
              (last.kind == EVENT_DONE || fail(err, "%s", last.error->text));
    if (ok && !print_out_failed())
        report(&request, last.summary);
    ok = ok && (request.kind != PROMPT_CHAT || remember(console, answer, err));
    job_release(job);
    return ok;
}

/* ---- A chat ---- */

typedef struct {
    uint8_t bytes[INPUT_BYTES];
    Str unread;
    bool ended, at_terminal;
} Input;

/* Appends a line with its ending, or whatever comes before the end of the input. */
static bool read_line(Input *input, Buffer *out, Error *err)
{
    while (!input->ended) {
        if (input->unread.len == 0) {
            input->unread.ptr = input->bytes;
            if (!os_read_stdin(input->bytes, sizeof input->bytes, &input->unread.len, err))
                return false;
            input->ended = input->unread.len == 0;
        }
        size_t newline = str_find_byte(input->unread, '\n');
        size_t len = newline == STR_NOT_FOUND ? input->unread.len : newline + 1;
        buffer_append(out, str_slice(input->unread, 0, len));
        input->unread = str_skip(input->unread, len);
        if (out->overflow)
            return fail(err, "a message on stdin is over %zu MiB", MESSAGE_LIMIT / MIB);
        if (newline != STR_NOT_FOUND)
            break;
    }
    return true;
}

/* One line, or several if all but the last end in a backslash. */
static bool read_message(Input *input, Arena *mem, Str *out, Error *err)
{
    Buffer message = buffer_make(mem, MESSAGE_LIMIT);
    for (;;) {
        if (input->at_terminal)
            print_err("%s", message.len ? ". " : "> ");
        if (!read_line(input, &message, err))
            return false;
        message.len = text_without_line_ending(buffer_str(&message)).len;
        if (input->ended || !str_ends_with(buffer_str(&message), STR("\\")))
            break;
        message.ptr[message.len - 1] = '\n';
    }
    if (input->at_terminal && input->ended)
        print_err("\n");
    *out = text_without_mark(buffer_str(&message));
    return true;
}

/* At a terminal, Ctrl-C cuts an answer short, and a refused message is dropped from the
 * conversation. In a pipe nobody is there to try again, so either ends the command. */
static bool take_turn(Console *console, const Request *request, Str text, bool at_terminal,
                      Error *err)
{
    uint32_t count = console->messages.count;
    bool ok =
        console_add_message(console, "user", text, err) && console_answer(console, *request, err);
    os_clear_stop_request();
    if (!ok && at_terminal) {
        print_err("%s (/clear starts again)\n", err->text);
        console->messages.count = count;
    }
    return ok || at_terminal;
}

bool console_chat(Console *console, const Request *request, Error *err)
{
    Input input = { .at_terminal = os_is_terminal(OS_STDIN) };
    uint32_t system_count = console->messages.count;
    console->chatting = true;
    if (input.at_terminal) {
        os_catch_stop_signals();
        print_err("Ctrl-C cuts an answer short, /clear starts again, /exit or Ctrl-D leaves.\n");
    }
    while (!input.ended && !print_out_failed()) {
        Str text;
        if (!read_message(&input, console->mem, &text, err))
            return false;
        if (os_stop_requested())
            os_exit(EXIT_INTERRUPTED);
        Str word = str_trim(text);
        if (str_equal_c(word, "/exit"))
            break;
        if (str_equal_c(word, "/clear"))
            console->messages.count = system_count;
        else if (word.len && !take_turn(console, request, text, input.at_terminal, err))
            return false;
    }
    return true;
}
