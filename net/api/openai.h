/* OpenAI's dialects, and llama-server's own, which shares their fields. docs/api-openai.md. */
#ifndef NET_API_OPENAI_H
#define NET_API_OPENAI_H

#include "net/api/api.h"

extern const Dialect openai_chat, openai_completions, openai_responses, llama_completion;

void openai_write_error(const ApiError *error, Buffer *out);
void responses_write_error(const ApiError *error, Buffer *out);

#endif
