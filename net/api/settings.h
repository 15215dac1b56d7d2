/* The settings that clients carry from one API to another. Every route that generates honours each
 * of them or refuses it by name, whichever API it comes from. */
#ifndef NET_API_SETTINGS_H
#define NET_API_SETTINGS_H

#include "net/api/api.h"

typedef enum {
    ON_CHAT = 1 << 0,
    ON_RESPONSES = 1 << 1,
    ON_COMPLETIONS = 1 << 2,
    ON_LLAMA_COMPLETION = 1 << 3,
    ON_MESSAGES = 1 << 4,
    ON_OLLAMA_CHAT = 1 << 5,
    ON_OLLAMA_GENERATE = 1 << 6,
} Endpoint;

enum { FILL_CONTEXT = -2 }; /* as n_predict or num_predict; the same as MAX_TOKENS_UNLIMITED here */

/* Reads the token cap, the reasoning budget, sampling, stop strings, logit_bias and any format of
 * OpenAI's, llama-server's or vLLM's. Refuses a setting that neither this nor the endpoint's own
 * reader takes. `object` may be NULL. */
MUST_USE bool settings_read(const Incoming *in, const Json *object, Endpoint endpoint, Request *out,
                            ApiError *error);

#endif
