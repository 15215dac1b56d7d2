/* Ollama's dialect: the routes under /api. docs/api-ollama.md has the rules. */
#ifndef NET_API_OLLAMA_H
#define NET_API_OLLAMA_H

#include "net/api/settings.h"

extern const Dialect ollama_chat, ollama_generate, ollama_show;

/* ReplyOptions.notes */
typedef struct {
    Str model;         /* as the client spelled it */
    bool is_chat;      /* or else /api/generate */
    bool with_context; /* the last object lists the ids of the prompt and the answer */
    size_t calls_sent;
} OllamaNotes;

/* Absent, null, "" or []. */
bool ollama_is_blank(const Json *body, const char *key);
ModelNeed ollama_choose_model(const Json *body, bool only_loads, Str *name);
/* What applies even to a request that only loads. */
MUST_USE bool ollama_read_envelope(const Incoming *in, bool is_chat, Call *out, ApiError *error);

ModelNeed ollama_chat_model(const Json *body, Str *name);
ModelNeed ollama_generate_model(const Json *body, Str *name);
MUST_USE bool ollama_read_chat(const Incoming *in, Call *out, ApiError *error);
MUST_USE bool ollama_read_generate(const Incoming *in, Call *out, ApiError *error);

/* Sets everything in *request but its prompt. These three need a loaded model. */
MUST_USE bool ollama_read_settings(const Incoming *in, Endpoint endpoint, Request *request,
                                   ApiError *error);
/* Once the request has its prompt. */
MUST_USE bool ollama_apply_num_ctx(const Incoming *in, Request *request, ApiError *error);
bool ollama_model_thinks(const Served *served);

/* The whole reply to a request that only loads or unloads. */
void ollama_write_load(OllamaNotes *notes, bool unload, Buffer *out);
void ollama_write_error(const ApiError *error, Buffer *out);

MUST_USE bool ollama_answer_tags(Lookup *lookup, Buffer *out, ApiError *error);
MUST_USE bool ollama_answer_ps(Lookup *lookup, Buffer *out, ApiError *error);

/* RFC 3339, in UTC. Seconds since 1970 are clamped to the years 1970 to 9999. */
void ollama_put_time(JsonWriter *w, const char *key, int64_t seconds);
/* Reads seconds, or a duration as Go writes it: "90s", "-1m", "1h30m", "0.5h". */
MUST_USE bool ollama_duration_is_zero(Str text, bool *is_zero);

#endif
