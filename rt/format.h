/* A subset of printf: %d %i %u %x %X %c %s %%, the lengths l, ll and z, the flags '-', '0' and '+',
 * a width, and a precision for %s; width and precision may be '*'. Anything else is a panic.
 * "%.*s" prints exactly that many bytes, zero bytes included, so give it STR_ARG(s).
 * Cast 64-bit values to (unsigned) long long and print them with %lld, %llu or %llx. */
#ifndef RT_FORMAT_H
#define RT_FORMAT_H

#include <stdarg.h>

#include "rt/base.h"

typedef void FormatSink(void *context, Str bytes);
PRINTF_LIKE(3, 0) void format_to(FormatSink *sink, void *context, const char *format, va_list args);

/* Writes terminated text into out[size], size > 0, cutting it if need be.
 * Returns the uncut length, as snprintf does. */
PRINTF_LIKE(3, 4) size_t format_text(char *out, size_t size, const char *format, ...);
PRINTF_LIKE(3, 0) size_t format_vtext(char *out, size_t size, const char *format, va_list args);

/* Writes 2 * len lower-case digits and a terminator. */
void format_hex(char *out, const uint8_t *bytes, size_t len);

/* Each call has written everything when it returns, in one piece if it is under 4 KiB. */
PRINTF_LIKE(1, 2) void print_out(const char *format, ...);
PRINTF_LIKE(1, 2) void print_err(const char *format, ...);

/* True once a print_out has failed, on a closed pipe or a full disk. main() then reports it and
 * exits with 1; a long-running command polls this to stop early. */
bool print_out_failed(void);

#endif
