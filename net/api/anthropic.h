/* Anthropic's dialect: /v1/messages and its count_tokens. docs/api-anthropic.md has the rules. */
#ifndef NET_API_ANTHROPIC_H
#define NET_API_ANTHROPIC_H

#include "net/api/transcript.h"

extern const Dialect anthropic_messages;

/* ReplyOptions.notes */
typedef struct {
    const Str *stops;    /* a copy of the request's, to say which one ended the answer */
    bool omits_thinking; /* thinking blocks come without their text */
} AnthropicNotes;

MUST_USE bool anthropic_read_messages(const Incoming *in, Call *out, ApiError *error);
/* Adds the body's `system` and `messages`. */
MUST_USE bool anthropic_read_conversation(const Json *body, Transcript *transcript,
                                          ApiError *error);

void anthropic_write_error(const ApiError *error, Buffer *out);

#endif
