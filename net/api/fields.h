/* Readers for the fields that dialects have in common. A key that is absent or null leaves the
 * output alone; a bad value is a 400 that names the key, which must be static. */
#ifndef NET_API_FIELDS_H
#define NET_API_FIELDS_H

#include "net/api/api.h"

/* *out becomes NULL if there is no value. */
MUST_USE bool field_of_type(const Json *object, const char *key, JsonType type, const Json **out,
                            ApiError *error);
MUST_USE bool field_bool(const Json *object, const char *key, bool *out, ApiError *error);
MUST_USE bool field_integer(const Json *object, const char *key, int64_t min, int64_t max,
                            int64_t *out, ApiError *error);
MUST_USE bool field_setting(const Json *object, const char *key, Setting setting, Sampling *out,
                            ApiError *error);

/* Each reads the key of its name into the request. */
MUST_USE bool field_stop(const Json *object, Arena *mem, Request *out, ApiError *error);
MUST_USE bool field_logit_bias(const Json *object, Arena *mem, Request *out, ApiError *error);
/* These add to the arguments that the request already has. */
MUST_USE bool field_chat_template_kwargs(const Json *object, Arena *mem, Request *out,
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
