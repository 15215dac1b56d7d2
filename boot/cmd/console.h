/* Generation at a terminal or in a pipe: the answer goes to stdout, and all else to stderr. */
#ifndef BOOT_CMD_CONSOLE_H
#define BOOT_CMD_CONSOLE_H

#include "boot/cmd/receipt_file.h"
#include "boot/cmd/session_file.h"
#include "int/decode/runner.h"

typedef struct {
    Runner runner;
    ReceiptFile *receipts; /* may be NULL */
    SessionFile session;   /* set after the start, if there is one */
    bool chatting, hides_progress;
    Arena *mem;
    Json messages; /* the conversation so far */
} Console;

/* The console must not move until it is stopped. */
MUST_USE bool console_start(Console *console, const TextModel *model, ReceiptFile *receipts,
                            Arena *mem, Error *err);
void console_stop(Console *console);

/* Adds to the conversation. The text is borrowed for good, and must be UTF-8. */
MUST_USE bool console_add_message(Console *console, const char *role, Str text, Error *err);

/* Puts it first, in place of any that the conversation has. */
MUST_USE bool console_set_system(Console *console, Str text, Error *err);

/* Streams the answer to the request; for PROMPT_CHAT, to the conversation, which it then joins. */
MUST_USE bool console_answer(Console *console, Request request, Error *err);

/* Answers each message from stdin in turn, until its end. */
MUST_USE bool console_chat(Console *console, const Request *request, Error *err);

/* If a stop has been requested, exits with the status that its signal would have given. */
void console_obey_stop(void);

#endif
