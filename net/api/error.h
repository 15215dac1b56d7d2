/* How a request fails. */
#ifndef NET_API_ERROR_H
#define NET_API_ERROR_H

#include "net/http/request.h"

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

#endif
