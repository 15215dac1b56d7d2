/* Readers for the fields that dialects have in common. A key that is absent or null leaves the
 * output alone; a bad value is a 400 that names the key, which must be static. */
#ifndef NET_API_FIELDS_H
#define NET_API_FIELDS_H

#include "net/api/api.h"

#define api_missing(error, key)                                                                    \
    api_fail(error, HTTP_BAD_REQUEST, key, "missing_required_parameter",                           \
             "'%s' is missing or empty", key)
#define api_unsupported(error, key, ...)                                                           \
    api_fail(error, HTTP_BAD_REQUEST, key, "unsupported_parameter", __VA_ARGS__)

/* *out becomes NULL if there is no value. */
MUST_USE bool field_of_type(const Json *object, const char *key, JsonType type, const Json **out,
                            ApiError *error);
MUST_USE bool field_bool(const Json *object, const char *key, bool *out, ApiError *error);
MUST_USE bool field_string(const Json *object, const char *key, Str *out, ApiError *error);
MUST_USE bool field_integer(const Json *object, const char *key, int64_t min, int64_t max,
                            int64_t *out, ApiError *error);
MUST_USE bool field_setting(const Json *object, const char *key, Setting setting, Sampling *out,
                            ApiError *error);
/* Every Setting, under its setting_name. */
MUST_USE bool fields_sampling(const Json *object, Sampling *out, ApiError *error);

/* A string, or an array of them. */
MUST_USE bool field_stop(const Json *object, const char *key, Arena *mem, Request *out,
                         ApiError *error);
/* A copy of the request's, for a reply that names the one that ended the answer. */
MUST_USE bool keep_stops(const Request *request, Arena *keep, const Str **out, ApiError *error);
/* The array under `key`, each of whose items must be in the vocabulary. */
MUST_USE bool read_token_ids(const Json *array, const char *key, const Tokenizer *tok, Arena *mem,
                             Tokens *out, ApiError *error);
/* The same, but a string stands for its tokens. One that is first is read as a raw prompt is. */
MUST_USE bool read_ids_and_texts(const Json *array, const char *key, const Tokenizer *tok,
                                 Arena *mem, Tokens *out, ApiError *error);

/* Each reads the key of its name into the request. With text_keys, a key that is no id is text. */
MUST_USE bool field_logit_bias(const Incoming *in, const Json *object, bool text_keys, Request *out,
                               ApiError *error);
/* These add to the arguments that the request already has. */
MUST_USE bool field_chat_template_kwargs(const Json *object, Arena *mem, Request *out,
                                         ApiError *error);
/* Adds or replaces one, without changing the server's defaults. */
MUST_USE bool set_template_argument(Request *request, const char *name, Json value, Arena *mem,
                                    ApiError *error);
/* "none" turns the template's enable_thinking off. "minimal", "low", "medium", "high", "xhigh" and
 * "max" turn it on, and become its reasoning_effort. Any other level is refused under `key`. */
MUST_USE bool set_reasoning_effort(Request *request, const char *key, Str level, Arena *mem,
                                   ApiError *error);

/* Gives the call `count` copies of the request, and asks for logprobs if that does. */
MUST_USE bool call_set_prompts(Call *call, const Request *request, size_t count, Arena *mem,
                               ApiError *error);

/* A setting that would change the output and is not implemented. */
typedef struct {
    const char *key;
    const char *neutral; /* a JSON array of the values that change nothing */
} Unsupported;

/* The table ends with a NULL key. */
MUST_USE bool fields_check_unsupported(const Json *object, const Unsupported *table, Arena *mem,
                                       ApiError *error);

#endif
