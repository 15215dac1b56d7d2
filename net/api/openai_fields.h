/* The groups of fields in OpenAI's requests, with those that llama-server and vLLM add. Each
 * reader takes the body, and leaves in *out whatever that does not set. */
#ifndef NET_API_OPENAI_FIELDS_H
#define NET_API_OPENAI_FIELDS_H

#include "net/api/fields.h"
#include "net/api/settings.h"

/* ---- openai_fields.c ---- */

/* Starts *out from the server's defaults, and reads all that is neither prompt nor logprobs. */
MUST_USE bool openai_read_settings(const Incoming *in, Endpoint endpoint, Request *out,
                                   ReplyOptions *reply, ApiError *error);
/* `prompt`: one copy of the request for each that it holds. */
MUST_USE bool openai_read_prompts(const Incoming *in, const Request *request, Call *out,
                                  ApiError *error);

/* ---- openai_format.c ---- */

/* Whichever one field asks for structured output. It is refused if out->format_field is set. */
MUST_USE bool openai_read_format(const Json *body, Arena *mem, Request *out, ApiError *error);

/* ---- openai_tools.c ---- */

/* A chat's `tools`, or its older `functions`, and the choice among them. */
MUST_USE bool openai_read_tools(const Json *body, Arena *mem, Request *out, ApiError *error);
/* `tool_choice` and `parallel_tool_calls`, once out->tools is set. */
MUST_USE bool openai_read_tool_choice(const Json *body, Arena *mem, Request *out, ApiError *error);
/* Whether the client has sent `functions`, and so expects `function_call` back. */
bool openai_uses_functions(const Json *body);

/* ---- openai_messages.c ---- */

/* All that the template is given: the messages, the tools and its arguments. */
MUST_USE bool openai_read_conversation(const Json *body, Arena *mem, Request *out, ApiError *error);
/* The template's arguments, from the switches for reasoning and from chat_template_kwargs. */
MUST_USE bool openai_read_template_arguments(const Json *body, Arena *mem, Request *out,
                                             ApiError *error);

/* Where a message is, for errors: list[index]. */
typedef struct {
    const char *list; /* static */
    size_t index;
} Place;

/* message[key]: a string, or text parts, which are joined with a newline between each two, as in
 * llama-server and vLLM. Empty if it is absent. */
MUST_USE bool openai_read_text(const Json *message, const char *key, Place place, Arena *mem,
                               Str *out, ApiError *error);

#endif
