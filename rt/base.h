/* The vocabulary every module shares. */
#ifndef RT_BASE_H
#define RT_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MUST_USE                __attribute__((warn_unused_result))
#define PRINTF_LIKE(text, args) __attribute__((format(printf, text, args)))

/* For our own bugs, and on in every build. Bad input earns an Error instead. */
#define ASSERT(c) (__builtin_expect(!!(c), 1) ? (void)0 : rt_panic(__FILE__, __LINE__, #c))

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* These evaluate an argument twice. */
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define GIB ((size_t)1 << 30)

enum { CACHE_LINE = 64 };

/* Borrowed bytes with no terminator. {0} is the empty string. */
typedef struct {
    const uint8_t *ptr;
    size_t len;
} Str;

/* A literal as a Str: STR in expressions, STR_INIT in static tables. */
/* clang-format off */
#define STR_INIT(literal) { (const uint8_t *)("" literal), sizeof(literal) - 1 }
#define STR(literal)      ((Str)STR_INIT(literal))
/* clang-format on */

/* The two arguments that "%.*s" takes. */
#define STR_ARG(s) (int)MIN((s).len, (size_t)INT32_MAX), (const char *)(s).ptr

/* One line that a user can act on, terminated, with no newline. */
typedef struct {
    char text[256];
} Error;

_Noreturn void rt_panic(const char *file, int line, const char *condition);

/* Formats the message into *err. Control characters and bad UTF-8 become '?' and a long message is
 * cut, so untrusted text may be quoted. err->text may be one of the arguments, to add context to
 * it. */
PRINTF_LIKE(2, 3) void error_set(Error *err, const char *format, ...);

static inline bool error_result(void)
{
    return false;
}

/* error_set, then false, so that a failure is one statement: `return fail(err, ...)`.
 * It is a macro so that the compiler and the analyzer see the false. */
#define fail(...) (error_set(__VA_ARGS__), error_result())

/* size rounded up to a multiple of step; the caller rules out overflow. */
static inline size_t round_up(size_t size, size_t step)
{
    return (size + step - 1) / step * step;
}

/* As in ISO C, so no null pointers even with a length of zero: copy_bytes allows those. */
void *memcpy(void *restrict to, const void *restrict from, size_t len);
void *memmove(void *to, const void *from, size_t len);
void *memset(void *to, int byte, size_t len);
int memcmp(const void *a, const void *b, size_t len);

/* -ffreestanding would make a call even of a four-byte copy. */
#if !__STDC_HOSTED__
#define memcpy(...)  __builtin_memcpy(__VA_ARGS__)
#define memmove(...) __builtin_memmove(__VA_ARGS__)
#define memset(...)  __builtin_memset(__VA_ARGS__)
#define memcmp(...)  __builtin_memcmp(__VA_ARGS__)
#endif

static inline void copy_bytes(void *to, const void *from, size_t len)
{
    if (len)
        memcpy(to, from, len);
}

#endif
