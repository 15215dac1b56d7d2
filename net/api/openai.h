/* OpenAI's dialect: /v1/chat/completions, /v1/completions and /v1/models. */
#ifndef NET_API_OPENAI_H
#define NET_API_OPENAI_H

#include "net/api/api.h"

extern const Dialect openai_chat, openai_completions;

MUST_USE bool openai_read_chat(const Served *served, const Json *body, Arena *mem, Call *out,
                               ApiError *error);
MUST_USE bool openai_read_completions(const Served *served, const Json *body, Arena *mem, Call *out,
                                      ApiError *error);

void openai_write_error(const ApiError *error, Buffer *out);
/* sha256 is the file's digest in hex, or NULL while it is not known. */
void openai_write_model(const Served *served, const char *sha256, JsonWriter *w);
void openai_write_models(const Served *served, const char *sha256, JsonWriter *w);

#endif
