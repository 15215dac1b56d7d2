/* What the routes and the dialects share. A dialect only translates: JSON into Requests, and
 * answers into bytes. */
#ifndef NET_API_API_H
#define NET_API_API_H

#include "int/decode/service.h"
#include "net/http/request.h"

#define JSON_TYPE "application/json"

/* A failure, before a dialect has given it a shape. */
typedef struct {
    HttpStatus status;
    const char *param; /* the JSON key at fault, static; may be NULL */
    const char *code;  /* static; may be NULL */
    Error message;
} ApiError;

/* Fills *error and gives false. `param` comes from the calling function, not from the client. */
#define api_fail(error, status_, param_, code_, ...)                                               \
    ((error)->status = (status_), (error)->param = (param_), (error)->code = (code_),              \
     fail(&(error)->message, __VA_ARGS__))
#define api_refuse(error, param, ...)                                                              \
    api_fail(error, HTTP_BAD_REQUEST, param, "invalid_value", __VA_ARGS__)
#define api_no_memory(error)                                                                       \
    api_fail(error, HTTP_UNAVAILABLE, NULL, "server_busy", "the server is short of memory")

typedef void ErrorWriter(const ApiError *error, Buffer *out);

/* The model that is served, and the settings that a request starts from. */
typedef struct {
    Str name;
    Str other_name; /* accepted too, but not listed; may be empty */
    int64_t created;
    Request defaults;
    size_t max_choices;
    /* Set once the model has loaded. */
    Service *service;
    const Tokenizer *tokenizer;
    size_t context;
} Served;

/* An empty name means the served model. */
MUST_USE bool served_check_name(const Served *served, Str name, ApiError *error);

enum { MAX_CHOICES = 128 }; /* in one call: its prompts times n */

/* How the client wants to be answered. */
typedef struct {
    size_t n; /* choices for each prompt */
    bool stream;
    bool include_usage;
    bool logprobs;
} ReplyOptions;

/* One HTTP request's worth of generation. */
typedef struct {
    Request *prompts;
    size_t prompt_count;
    ReplyOptions reply;
} Call;

/* One choice's answer so far. Choice i answers prompt i / n. */
typedef struct {
    Str text;
    const OutputToken *tokens;
    size_t token_count;
    const Summary *summary; /* NULL until it is complete */
    /* How much of it a stream has sent. */
    size_t text_sent, tokens_sent;
    /* For the dialect: the text up to byte counted_bytes has counted_characters. */
    size_t counted_bytes, counted_characters;
} Choice;

typedef struct {
    const Served *served;
    ReplyOptions options;
    Choice *choices;
    size_t choice_count;
    char id[25];
    int64_t created;
    uint64_t seed;
    JsonWriter json;
} Reply;

typedef struct {
    size_t prompt, cached, completion;
} Usage;

/* Of the complete choices, counting each prompt once. */
Usage reply_usage(const Reply *reply);

/* The writers append to reply->json. */
typedef struct {
    /* The result lives in mem and points into body. It takes under call_bound(body's text) bytes.
     */
    bool (*read)(const Served *served, const Json *body, Arena *mem, Call *out, ApiError *error);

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
} Dialect;

/* The densest input is "0," as a token id, or a message of one text part. */
static inline size_t call_bound(size_t body_len)
{
    return 32 * body_len + MIB;
}

#endif
