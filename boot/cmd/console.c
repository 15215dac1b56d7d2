#include "boot/cmd/console.h"

#include "boot/cmd/text_file.h"
#include "rt/format.h"
#include "rt/platform.h"
#include "rt/progress.h"
#include "rt/str.h"
#include "rt/utf8.h"

#define STOP_CHECK_NS (50 * NS_PER_MS)
#define MESSAGE_LIMIT (64 * MIB)

enum { INPUT_BYTES = 4096, EXIT_INTERRUPTED = 130, EXIT_TERMINATED = 143 };
enum { LONG_PROMPT_TOKENS = 2048 };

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

static uint32_t system_count(const Console *console)
{
    return json_equals(json_get(json_at(&console->messages, 0), "role"), "system");
}

bool console_set_system(Console *console, Str text, Error *err)
{
    Json earlier = console->messages;
    size_t first = system_count(console);
    console->messages = json_make_array();
    if (!console_add_message(console, "system", text, err))
        return false;
    for (size_t i = first; i < earlier.count; i++)
        if (!json_push(&console->messages, earlier.items[i], console->mem))
            return fail(err, "no room for the conversation");
    return true;
}

void console_obey_stop(void)
{
    if (!os_stop_requested())
        return;
    os_clear_stop_request(); /* which leaves a SIGTERM's */
    os_exit(os_stop_requested() ? EXIT_TERMINATED : EXIT_INTERRUPTED);
}

/* ---- One answer ---- */

static void show_progress(Progress *bar, const Job *job)
{
    size_t done, total = job_prompt(job).count;
    if (job_progress(job, &done) && done + 1 < total)
        progress_update(bar, done, total);
    else
        progress_clear(bar);
}

/* Prints text as it comes, and returns the last event. *answer is all that was printed; with NULL
 * nothing is. */
static JobEvent stream(Console *console, Job *job, Str *answer)
{
    Progress bar = console->hides_progress ? (Progress){ 0 } : progress_start("prompt", "tokens");
    bar.show_at_once = LONG_PROMPT_TOKENS;
    for (;;) {
        if (os_stop_requested() || print_out_failed())
            job_cancel(job);
        JobEvent event;
        if (!job_poll(job, &event)) {
            show_progress(&bar, job);
            event_wait(&console->runner.woken, STOP_CHECK_NS);
            continue;
        }
        progress_clear(&bar);
        bar.enabled = false;
        if (event.kind != EVENT_TEXT)
            return event;
        if (!answer)
            continue;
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

static Job *submit(Console *console, const Request *request, Error *err)
{
    Refusal refusal;
    Job *job = service_submit(console->runner.service, request, &refusal);
    if (!job)
        error_set(err, "%s%s", refusal.error.text,
                  refusal.kind == REFUSAL_CONTEXT_LENGTH ? "; -c sets the context" : "");
    return job;
}

/* Runs the prompt by itself, so that it can be saved as it stands before the answer. The answer's
 * job then finds it in the cache, or meets the same failure. */
static bool compute_prompt(Console *console, Request request, Error *err)
{
    request.max_tokens = 1;
    Job *job = submit(console, &request, err);
    if (!job)
        return false;
    JobEvent last = stream(console, job, NULL);
    if (last.kind == EVENT_DONE)
        session_file_take_prompt(&console->session, job, last.summary);
    job_release(job);
    return true;
}

/* A message that was interrupted before its answer began is taken back. */
static bool join_conversation(Console *console, const Summary *summary, Str answer, Error *err)
{
    if (summary->completion_tokens || !os_stop_requested())
        return remember(console, answer, err);
    console->messages.count--;
    return true;
}

/* In a chat at a terminal the next turn tries again, and only the last failure counts. */
static bool save_session(Console *console, const Job *job, Error *err)
{
    if (session_file_end_turn(&console->session, job, &console->messages, err))
        return true;
    bool goes_on = console->chatting && os_is_terminal(OS_STDIN);
    if (goes_on)
        print_err("warning: %s\n", err->text);
    return goes_on;
}

static bool answer_prompt(Console *console, Request request, Error *err)
{
    ReceiptLabel label = { .time = os_wall_seconds(), .max_bytes = RECORD_MAX_BYTES };
    request.receipt = console->receipts ? &label : NULL;
    Job *job = submit(console, &request, err);
    if (!job)
        return false;
    Str answer = { 0 };
    JobEvent last = stream(console, job, &answer);
    end_line(console, answer);
    bool ok = (!console->receipts || receipt_file_add(console->receipts, job, err)) &&
              (last.kind == EVENT_DONE || fail(err, "%s", last.error->text));
    if (ok && !print_out_failed())
        report(&request, last.summary);
    ok = ok &&
         (request.kind != PROMPT_CHAT || join_conversation(console, last.summary, answer, err)) &&
         save_session(console, job, err);
    job_release(job);
    return ok;
}

bool console_answer(Console *console, Request request, Error *err)
{
    request.messages = &console->messages;
    bool ok = (!console->session.path || compute_prompt(console, request, err)) &&
              answer_prompt(console, request, err);
    session_file_abandon(&console->session);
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
    if (at_terminal)
        os_clear_stop_request();
    if (!ok && at_terminal) {
        print_err("%s (/clear starts again)\n", err->text);
        console->messages.count = count;
    }
    return ok || at_terminal;
}

static bool start_again(Console *console, Error *err)
{
    console->messages.count = system_count(console);
    return !console->session.keeps_chat || save_session(console, NULL, err);
}

bool console_chat(Console *console, const Request *request, Error *err)
{
    Input input = { .at_terminal = os_is_terminal(OS_STDIN) };
    console->chatting = true;
    if (input.at_terminal) {
        os_catch_stop_signals();
        print_err("Ctrl-C cuts an answer short, /clear starts again, /exit or Ctrl-D leaves.\n");
    }
    while (!input.ended && !print_out_failed()) {
        Str text;
        if (!read_message(&input, console->mem, &text, err))
            return false;
        console_obey_stop();
        Str word = str_trim(text);
        if (str_equal_c(word, "/exit"))
            break;
        bool ok = str_equal_c(word, "/clear")
                      ? start_again(console, err)
                      : !word.len || take_turn(console, request, text, input.at_terminal, err);
        if (!ok)
            return false;
    }
    return session_file_check_saved(&console->session, err);
}
