/* What every dialect and the command line ask for, and the events that they get back. */
#ifndef INT_DECODE_REQUEST_H
#define INT_DECODE_REQUEST_H

#include "int/decode/sampling.h"
#include "int/encode/request.h"
#include "rt/json.h"
#include "rt/sha256.h"
#include "tok/reply/part.h"
#include "tok/tokenizer.h"

enum {
    MAX_TOKENS_UNLIMITED = -1, /* until the end of the turn or of the context */
    REASONING_UNLIMITED = -1,
    REASONING_BUDGET_MAX = INT32_MAX,
    LOGPROBS_OFF = -1,
    LOGPROBS_MAX = 20,
    LOGPROB_BITS = 32, /* fraction bits of a log-probability, in natural-log units */
    STOPS_MAX = 1024,
    STOP_BYTES_MAX = 1 << 16, /* of all stop strings together */
};

typedef enum {
    PROMPT_CHAT,   /* messages, through the chat template */
    PROMPT_TEXT,   /* raw: control tokens are parsed, and BOS is added if the model asks */
    PROMPT_TOKENS, /* ids, used as given */
    /* For encoders, which read only Request.encoder, receipt and replay. */
    PROMPT_EMBEDDING,
    PROMPT_RERANK,
} PromptKind;

/* What the answer must match. Reasoning before it is free. */
typedef enum {
    FORMAT_TEXT,
    FORMAT_JSON,    /* any JSON object */
    FORMAT_SCHEMA,  /* Request.schema */
    FORMAT_GRAMMAR, /* Request.grammar */
} OutputFormat;

typedef enum {
    TOOLS_AUTO,     /* the model may call any, or answer */
    TOOLS_NONE,     /* it must answer */
    TOOLS_REQUIRED, /* it must call at least one */
    TOOLS_NAMED,    /* it must call Request.tool_name */
} ToolChoice;

/* What a receipt says of an answer's circumstances. The texts may be empty. */
typedef struct {
    Str id, model, route;
    size_t index; /* of the first choice, in its reply */
    int64_t time;
    size_t max_bytes; /* a request that takes more to record is refused */
    bool kept;        /* for job_receipt, and not just for a log */
} ReceiptLabel;

/* What a receipt claims that a request gave. The job runs these ids as known rows, and still
 * samples each token itself. It ends, as if cancelled, as soon as the two part. */
typedef struct {
    Tokens prompt, output; /* untrusted */
    size_t context;        /* stands for the model's, which must hold replay_positions() */
    bool cut_off;          /* end after the last id, although the answer would go on */
} Replay;

static inline size_t replay_positions(const Replay *replay)
{
    return MIN(replay->prompt.count + replay->output.count + 1, replay->context);
}

/* Start from request_defaults(). Everything is borrowed, until service_submit returns. */
typedef struct {
    PromptKind kind;
    const Json *messages;           /* PROMPT_CHAT: in OpenAI's shape, with text as content */
    const Json *tools;              /* PROMPT_CHAT: in OpenAI's chat shape; may be NULL */
    const Json *template_arguments; /* PROMPT_CHAT: an object, or NULL */
    Str text;                       /* PROMPT_TEXT */
    const int32_t *tokens;          /* PROMPT_TOKENS */
    size_t token_count;
    EncoderRequest encoder;

    OutputFormat format;
    const Json *schema;       /* JSON Schema */
    Str grammar;              /* GBNF */
    const char *format_field; /* static: the key to name if the format is refused; may be NULL */
    ToolChoice tool_choice;
    Str tool_name;
    bool single_tool_call;
    bool inline_reasoning;    /* leave reasoning in the text, tags and all */
    int64_t reasoning_budget; /* PROMPT_CHAT: tokens before it is closed, or REASONING_UNLIMITED */

    Sampling sampling;
    const LogitBias *biases; /* entries for one token add up */
    size_t bias_count;
    uint32_t choice; /* tells apart the answers to one prompt under one seed */

    int64_t max_tokens; /* 0 or more, or MAX_TOKENS_UNLIMITED */
    const Str *stops;   /* UTF-8; empty ones are ignored */
    size_t stop_count;
    bool ignore_eos; /* end-of-generation tokens are never chosen */

    int64_t logprobs;  /* LOGPROBS_OFF, or how many of the likeliest tokens to list, from 0 */
    bool score_prompt; /* give logprobs for the prompt too, which then is never taken from cache */
    bool digest;       /* hash every step's logits */

    const ReceiptLabel *receipt; /* NULL if none is to be made; implies `digest` */
    const Replay *replay;        /* may be NULL */
} Request;

static inline Request request_defaults(void)
{
    return (Request){ .sampling = sampling_defaults(),
                      .reasoning_budget = REASONING_UNLIMITED,
                      .max_tokens = MAX_TOKENS_UNLIMITED,
                      .logprobs = LOGPROBS_OFF };
}

static inline bool request_encodes(const Request *request)
{
    return request->kind == PROMPT_EMBEDDING || request->kind == PROMPT_RERANK;
}

/* A chat that ends with an assistant's message goes on with it. */
static inline bool request_continues(const Request *request)
{
    const Json *last = json_at(request->messages, json_count(request->messages) - 1);
    return request->kind == PROMPT_CHAT && json_equals(json_get(last, "role"), "assistant");
}

typedef enum {
    REFUSAL_INVALID,        /* the client's mistake */
    REFUSAL_CONTEXT_LENGTH, /* the prompt leaves no room in the context */
    REFUSAL_NO_TEMPLATE,    /* a chat, and the model has no usable template */
    REFUSAL_WRONG_MODEL,    /* it generates, embeds or ranks, and was asked for another of these */
    REFUSAL_BUSY,           /* the queue or memory is full, or the service is stopping: retry */
    REFUSAL_UNRECORDED,     /* the audit log cannot be written: retry */
    REFUSAL_UNREADABLE,     /* streamed weights cannot be read: retry */
} RefusalKind;

/* Why a request was not accepted. */
typedef struct {
    RefusalKind kind;
    const char *field;             /* the JSON key at fault, static; NULL if there is none */
    size_t prompt_tokens, context; /* REFUSAL_CONTEXT_LENGTH; the message has both too */
    Error error;
} Refusal;

/* Whether the same request may be accepted later. */
static inline bool refusal_may_pass(const Refusal *refusal)
{
    return refusal->kind == REFUSAL_BUSY || refusal->kind == REFUSAL_UNRECORDED ||
           refusal->kind == REFUSAL_UNREADABLE;
}

typedef struct {
    int32_t id;
    int64_t logprob; /* of the model's own logits, before any setting; always finite */
} TokenScore;

/* A generated token. tokenizer_bytes gives its bytes. */
typedef struct {
    TokenScore score;      /* the logprob is 0 under LOGPROBS_OFF */
    const TokenScore *top; /* likeliest first */
    size_t top_count;
    size_t text_offset;   /* in the answer, in bytes, of the character in which it starts */
    bool ends_generation; /* such as EOS: the last token, with no text */
} OutputToken;

typedef enum {
    FINISH_END_TOKEN,   /* "stop" */
    FINISH_STOP_STRING, /* "stop" */
    FINISH_MAX_TOKENS,  /* "length" */
    FINISH_CONTEXT,     /* "length" */
    FINISH_CANCELLED,   /* by job_cancel */
} FinishReason;

typedef struct {
    FinishReason reason;
    size_t stop_index;        /* FINISH_STOP_STRING: which of Request.stops */
    size_t prompt_tokens;     /* the cached ones included */
    size_t cached_tokens;     /* of the prompt, those that were not computed again */
    size_t completion_tokens; /* all that were sampled: an end token, or a stop string's, too */
    size_t drafted_tokens, accepted_tokens; /* guessed by speculation, and guessed right */
    size_t preemptions;                     /* times that it gave up its cache, and waited again */
    uint64_t seed;
    uint8_t digest[SHA256_BYTES];   /* if Request.digest */
    uint64_t queue_ns;              /* until its first step */
    uint64_t prefill_ns, decode_ns; /* up to the first logits, and from then on */
} Summary;

typedef enum { EVENT_TEXT, EVENT_DONE, EVENT_ERROR } EventKind;

/* A job gives any number of EVENT_TEXT, then one EVENT_DONE or EVENT_ERROR. How the text is cut
 * into events does not depend on timing. What an event points to lasts until job_release, and
 * the texts of one job lie end to end in memory, as do its tokens. */
typedef struct {
    EventKind kind;
    /* EVENT_TEXT. One of the two may be empty. A token comes with the first character to which it
     * contributes, so those that lie wholly inside a stop string never come. */
    Str text; /* whole, valid UTF-8 characters; of a chat, with the markup that job_parts drops */
    const OutputToken *tokens;
    size_t token_count;
    const Summary *summary; /* EVENT_DONE */
    /* EVENT_ERROR: a grammar has no way on, the service stopped, or the log or the model failed. */
    const Error *error;
    RefusalKind cause; /* EVENT_ERROR: REFUSAL_INVALID if the request always fails this way */
} JobEvent;

#endif
