/* Drives an HttpConnection without sockets, for the unit tests and the fuzzer. */
#ifndef TESTS_NET_HTTP_ECHO_H
#define TESTS_NET_HTTP_ECHO_H

#include "net/http/connection.h"

enum { ECHO_MAX_BODY = 40000 };

/* Everything that a server sends for these bytes, if it answers "METHOD path [body]" to a request,
 * and the reason to a rejected one. Each read and write moves `step` bytes at most. "<closed>"
 * marks where it ends the connection. */
Str http_echo(Str input, size_t step, Arena *mem);

#endif
