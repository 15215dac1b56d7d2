/* The pieces that the replies of chat and completions share, some with llama-server's own. */
#ifndef NET_API_OPENAI_REPLY_H
#define NET_API_OPENAI_REPLY_H

#include "net/api/openai.h"
#include "net/api/put.h"
#include "net/api/sse.h"

/* These two enclose the array of choices in a whole reply. */
void openai_open_reply(Reply *reply, const char *id_prefix, const char *object);
void openai_close_reply(Reply *reply);

/* The same for a chunk of a stream. `finishes` is whether it gives a finish reason. */
void openai_open_chunk(Reply *reply, const char *id_prefix, const char *object);
void openai_close_chunk(Reply *reply, bool finishes);
/* The chunk of usage, if that was asked for, and [DONE]. */
void openai_end_stream(Reply *reply, const char *id_prefix, const char *object);
void openai_stream_error(Reply *reply, const ApiError *error);

void openai_open_choice(JsonWriter *w, size_t index);
/* A NULL choice is left unfinished, even if it is complete. A NULL reason is stop or length. */
void openai_close_choice(JsonWriter *w, const Choice *choice, const char *reason);

/* llama-server's "timings", over those choices, which are complete. */
void openai_put_timings(Reply *reply, size_t first, size_t count);
/* Members for each setting but the seed, under its name in a request. */
void openai_put_settings(JsonWriter *w, const Request *request);
void openai_put_fraction(JsonWriter *w, const char *key, int64_t setting);

/* Its bytes, or a control token's spelling. */
Str openai_token_text(const Tokenizer *tok, int32_t id);
void openai_write_bytes(JsonWriter *w, Str bytes);
void openai_write_logprob(JsonWriter *w, int64_t logprob);
/* An object with the token's id, text, bytes and score, and the likeliest in its place. */
void openai_write_scored_token(Reply *reply, const OutputToken *token);

#endif
