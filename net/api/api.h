/* What the routes and the dialects share. A dialect only translates: JSON into Requests, and
 * answers into bytes. */
#ifndef NET_API_API_H
#define NET_API_API_H

#include "net/api/catalog.h"

#define JSON_TYPE       "application/json"
#define UNRECORDED_CODE "audit_log_unavailable"

enum { MAX_CHOICES = 128 }; /* in one call: its prompts times n */

/* How the client wants to be answered. */
typedef struct {
    size_t n; /* choices for each prompt */
    bool stream;
    bool include_usage;
    bool logprobs;
    bool receipt; /* the exchange reads the body's own "receipt" too */
    void *notes;  /* the dialect's own, from read to the writers; in Incoming.keep */
} ReplyOptions;

typedef enum {
    NEED_NO_MODEL,
    NEED_LISTED, /* its card is enough */
    NEED_LOADED,
    NEED_LOADED_IF_ANY, /* a name that is unknown leaves Incoming.served NULL */
} ModelNeed;

/* A POST whose body is a JSON object. */
typedef struct {
    const Catalog *catalog;
    const Served *served; /* the one that it names; NULL under NEED_NO_MODEL */
    const Json *body;
    Arena *scratch; /* like the body, gone once the call is queued; call_bound() gives its room */
    Arena *keep;    /* lasts until the reply ends */
    Str body_text;
    Str tail, query; /* of the URL: what the route's '*' matched, and what follows the '?' */
} Incoming;

/* One HTTP request's worth of generation; or, with no prompts, its whole reply. */
typedef struct {
    Request *prompts;
    size_t prompt_count;
    ReplyOptions reply;
    struct {
        Buffer body;       /* ready to append to, in Incoming.keep */
        const char *type;  /* starts as JSON_TYPE */
        HttpStatus status; /* starts as HTTP_OK */
    } direct;
    bool unload; /* unload the model once it is idle, if it is one that is loaded on demand */
} Call;

static inline Call call_start(Arena *keep)
{
    return (Call){ .reply.n = 1, .direct = { buffer_make(keep, SIZE_MAX), JSON_TYPE, HTTP_OK } };
}

/* Fills *error and gives false. */
bool api_refusal(const Refusal *refusal, ApiError *error);

/* One choice's answer so far. Choice i answers prompt i / n. */
typedef struct {
    const Job *job; /* for job_prompt and job_prompt_scores */
    Parts parts;
    Str text; /* as generated, markup and all */
    const OutputToken *tokens;
    size_t token_count;
    const Summary *summary; /* NULL until it is complete */
    /* How much of it a stream has sent. */
    size_t text_sent, tokens_sent;
    size_t parts_opened, parts_closed, part_bytes_sent; /* moved by choice_next_step */
    /* For the dialect: the text up to byte counted_bytes has counted_characters. */
    size_t counted_bytes, counted_characters;
} Choice;

typedef enum { STEP_OPEN, STEP_DELTA, STEP_CLOSE } StepKind;

/* One thing that a stream has yet to say about a choice's parts. */
typedef struct {
    StepKind kind;
    const Part *part;
    size_t index; /* of the part */
    Str delta;    /* STEP_DELTA; never empty */
} PartStep;

/* Takes the next step, if there is one. Each part is opened, grows and is closed before the next
 * opens. Once the choice is complete that includes a call that was cut off. */
MUST_USE bool choice_next_step(Choice *choice, PartStep *step);

/* For a dialect whose reply has one text. Calls can come between its pieces, and the white space
 * round them is dropped, so this goes between each two. */
#define TEXT_GAP "\n"
/* As choice_next_step, but TEXT_GAP is the delta that opens each text after the first. */
MUST_USE bool choice_next_joined_step(Choice *choice, PartStep *step);

/* By an end token or a stop string, and not by a limit. */
static inline bool summary_stopped(const Summary *summary)
{
    return summary->reason == FINISH_END_TOKEN || summary->reason == FINISH_STOP_STRING;
}

/* Whether a complete choice stopped by itself, with at least one whole call. */
bool choice_ends_in_calls(const Choice *choice);

typedef struct {
    const Served *served;
    ReplyOptions options;
    Choice *choices;
    size_t choice_count;
    char id[25];
    int64_t created;
    uint64_t seed;
    uint64_t started_ns, load_ns; /* os_monotonic_ns at arrival; the wait for the model to load */
    JsonWriter json;
} Reply;

typedef struct {
    size_t prompt, cached, completion;
    size_t drafted, accepted; /* by speculation */
} Usage;

/* Of the complete choices, counting each prompt once. */
Usage reply_usage(const Reply *reply);
/* In all choices, the tokens up to the end of the reasoning's text. */
size_t reply_reasoning_tokens(const Reply *reply);

/* The writers append to reply->json. */
typedef struct {
    /* Which model the body names, and what the call needs of it. If this is NULL: the string
     * under "model", loaded. */
    ModelNeed (*choose_model)(const Json *body, Str *name);
    /* Fills in *out, which starts with n = 1 and no prompts. They may point into the body. */
    bool (*read)(const Incoming *in, Call *out, ApiError *error);
    /* For a dialect that never generates, the rest are NULL. */

    /* A whole reply can run to gigabytes, so a choice is written in small parts, numbered from 0.
     * write_part returns whether more follow. */
    void (*write_start)(Reply *reply);
    bool (*write_part)(Reply *reply, size_t choice, size_t part);
    void (*write_end)(Reply *reply);

    const char *stream_type;
    void (*stream_start)(Reply *reply); /* may be NULL */
    /* What the choice has not yet sent, and its end if it is complete. With nothing to send, this
     * is a keep-alive. */
    void (*stream_delta)(Reply *reply, size_t choice);
    void (*stream_end)(Reply *reply);
    void (*stream_error)(Reply *reply, const ApiError *error);

    /* PROMPT_EMBEDDING or PROMPT_RERANK, if it asks an encoder. Then it never streams. */
    PromptKind encoder_kind;
    bool body_is_optional; /* an empty one stands for {} */
} Dialect;

/* A choose_model for a route that needs none. */
ModelNeed choose_no_model(const Json *body, Str *name);

/* What a GET may know. */
typedef struct {
    const Catalog *catalog;
    const HttpRequest *request;
    Str tail;                 /* what the '*' of the route's path matched */
    const char *content_type; /* starts as the route's, and may be changed */
    const char *fields;       /* further header lines, each ending in CRLF; static; starts NULL */
} Lookup;

/* A table of these ends with a NULL path. A path may have both kinds of method. */
typedef struct {
    const char *path; /* a final '*' matches the rest */
    ErrorWriter *write_error;
    const Dialect *dialect; /* POST */
    /* GET and HEAD, on the event loop: writes up to 4 MiB, without waiting for anything. */
    bool (*answer)(Lookup *lookup, Buffer *out, ApiError *error);
    const char *content_type;
    bool while_loading; /* otherwise it gives 503 until the server is ready */
    bool without_key;   /* served even to a client that lacks the API key */
} Route;

/* The densest input is "0," as a token id, or a message of one text part. */
static inline size_t call_bound(size_t body_len)
{
    return 32 * body_len + MIB;
}

#endif
