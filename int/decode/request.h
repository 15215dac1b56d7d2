/* What every dialect and the command line ask for, and the events that they get back. */
#ifndef INT_DECODE_REQUEST_H
#define INT_DECODE_REQUEST_H

#include "int/decode/sampling.h"
#include "rt/json.h"
#include "rt/sha256.h"

enum {
    MAX_TOKENS_UNLIMITED = -1, /* until the end of the turn or of the context */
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
} PromptKind;

/* Start from request_defaults(). Everything is borrowed, until service_submit returns. */
typedef struct {
    PromptKind kind;
    const Json *messages;           /* PROMPT_CHAT: as the client sent them */
    const Json *tools;              /* PROMPT_CHAT: may be NULL */
    const Json *template_arguments; /* PROMPT_CHAT: an object, or NULL */
    Str text;                       /* PROMPT_TEXT */
    const int32_t *tokens;          /* PROMPT_TOKENS */
    size_t token_count;

    Sampling sampling;
    const LogitBias *biases; /* entries for one token add up */
    size_t bias_count;
    uint32_t choice; /* tells apart the answers to one prompt under one seed */

    int64_t max_tokens; /* 0 or more, or MAX_TOKENS_UNLIMITED */
    const Str *stops;   /* UTF-8; empty ones are ignored */
    size_t stop_count;
    bool ignore_eos; /* end-of-generation tokens are never chosen */

    int64_t logprobs; /* LOGPROBS_OFF, or how many of the likeliest tokens to list, from 0 */
    bool digest;      /* hash every step's logits */
} Request;

static inline Request request_defaults(void)
{
    return (Request){ .sampling = sampling_defaults(),
                      .max_tokens = MAX_TOKENS_UNLIMITED,
                      .logprobs = LOGPROBS_OFF };
}

typedef enum {
    REFUSAL_INVALID,        /* the client's mistake */
    REFUSAL_CONTEXT_LENGTH, /* the prompt leaves no room in the context */
    REFUSAL_NO_TEMPLATE,    /* a chat, and the model has no usable template */
    REFUSAL_BUSY,           /* the queue or memory is full, or the service is stopping: retry */
} RefusalKind;

/* Why a request was not accepted. */
typedef struct {
    RefusalKind kind;
    const char *field;             /* the JSON key at fault, static; NULL if there is none */
    size_t prompt_tokens, context; /* REFUSAL_CONTEXT_LENGTH; the message has both too */
    Error error;
} Refusal;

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
    uint64_t seed;
    uint8_t digest[SHA256_BYTES];   /* if Request.digest */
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
    Str text; /* whole, valid UTF-8 characters */
    const OutputToken *tokens;
    size_t token_count;
    const Summary *summary; /* EVENT_DONE */
    const Error *error;     /* EVENT_ERROR: the service stopped or failed; no fault of the client */
} JobEvent;

#endif
