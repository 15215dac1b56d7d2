/* A conversation to a prompt, through the model's own Jinja template. docs/templates.md has the
 * rules. A compiled ChatTemplate is never written to, so any number of threads may share it. */
#ifndef TOK_TEMPLATE_CHAT_H
#define TOK_TEMPLATE_CHAT_H

#include "gguf/gguf.h"
#include "rt/json.h"

typedef struct ChatTemplate ChatTemplate;

/* Input:   untrusted. Syntax that is wrong or unsupported is refused with its line number.
 * Memory:  the template lives in mem, and does not point into source. CHAT_TEMPLATE_ARENA is
 *          enough to reserve for any real template.
 * Failure: *out is untouched, and the caller rewinds mem. */
MUST_USE bool chat_template_compile(Str source, Arena *mem, const ChatTemplate **out, Error *err);
#define CHAT_TEMPLATE_ARENA (64 * MIB)

/* Compiles tokenizer.chat_template, and tokenizer.chat_template.tool_use for requests with tools.
 * A file with no template is an error that says so: completions still work, but chat does not. */
MUST_USE bool chat_template_load(const Gguf *file, Arena *mem, const ChatTemplate **out,
                                 Error *err);

/* The texts that chat_template_load compiles, which are the same unless the file has two. */
MUST_USE bool chat_template_sources(const Gguf *file, Str *source, Str *tool_source, Error *err);

/* The text of the template that is used without tools, and of the one that is used with them. */
Str chat_template_source(const ChatTemplate *chat);
Str chat_template_tool_source(const ChatTemplate *chat);
/* If not, chat_render presents `developer` messages as `system`. */
bool chat_template_knows_developer(const ChatTemplate *chat);
/* If not, the template would ignore a request's tools. */
bool chat_template_knows_tools(const ChatTemplate *chat);

/* What strftime_now reports, at midnight. All zero means 2025-01-01. */
typedef struct {
    int year, month, day;
} ChatDate;

static inline ChatDate chat_date_or_default(ChatDate date)
{
    return date.year ? date : (ChatDate){ 2025, 1, 1 };
}

/* Reads YYYY-MM-DD. */
MUST_USE bool chat_date_parse(Str text, ChatDate *out, Error *err);

/* What stands round and between calls that are written as {"name": ..., "arguments": ...}. */
typedef struct {
    const char *before, *between, *after;
} CallSpelling;

typedef struct {
    const Json *messages;     /* an array of objects, each with a string `role` */
    const Json *tools;        /* an array, or NULL; an empty one is the same as none */
    const Json *keywords;     /* an object of further variables, such as enable_thinking, or NULL */
    Str bos_token, eos_token; /* their spellings; empty if the model has none */
    ChatDate date;
    bool add_generation_prompt;
    /* End the prompt right after the last message's content, for the model to go on with it.
     * This takes precedence over add_generation_prompt. An empty assistant's message stands for a
     * generation prompt, and one with tool calls is refused. */
    bool continue_final_message;
    /* NULL, or how to add an assistant's tool calls to its content. */
    const CallSpelling *call_spelling;
    size_t max_steps; /* 0 for the usual limit */
} ChatRequest;

typedef struct {
    Str text;
    /* One byte per byte of text: 1 if the template wrote it, 0 if it came from the request.
     * This is what tokenizer_encode_marked takes. */
    const uint8_t *from_template;
} ChatPrompt;

typedef enum {
    CHAT_OK,
    CHAT_BAD_REQUEST,  /* malformed, or the template called raise_exception: err is its message */
    CHAT_BAD_TEMPLATE, /* the template failed on this request: err has the line and the cause */
    CHAT_TOO_LARGE,    /* mem is full, or a limit on steps, depth or output was reached */
} ChatStatus;

/* Before rendering, null fields of a message are dropped, an absent `content` becomes "", tool
 * call `arguments` that are a string holding a JSON object become that object, calls and results
 * that have no id get one, and results take the order of their calls.
 * Memory:  the prompt and all working space stay in mem until the caller rewinds it. Some
 *          templates copy the conversation once per message, so reserve generously.
 *          It needs under 512 KiB of stack. */
MUST_USE ChatStatus chat_render(const ChatTemplate *chat, const ChatRequest *request, Arena *mem,
                                ChatPrompt *out, Error *err);

#endif
