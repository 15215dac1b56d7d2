/* Unit tests. Every tests/.../NAME_test.c is linked into one hosted, sanitized program:
 *
 *     TEST(str_trim_drops_both_ends)
 *     {
 *         CHECK_STR(str_trim(STR(" a ")), "a");
 *     }
 *
 * Start a test's name with its module's, so that `make unit T=str_` picks it. A failed check or
 * a skip ends the test, from any depth of helper functions and from any thread.
 * Each test runs in its own process, and one that makes no check fails. libc is available. */
#ifndef TESTS_HARNESS_H
#define TESTS_HARNESS_H

#include "rt/arena.h"
#include "rt/base.h"

#define TEST(name)                                                                                 \
    static void test_body_##name(void);                                                            \
    __attribute__((constructor)) static void test_register_##name(void)                            \
    {                                                                                              \
        test_register(#name, test_body_##name);                                                    \
    }                                                                                              \
    static void test_body_##name(void)

/* CHECK_MSG adds a printf message, evaluated only on failure. */
#define CHECK_MSG(c, ...) ((c) ? test_count_check() : test_fail(__FILE__, __LINE__, __VA_ARGS__))
#define CHECK(c)          CHECK_MSG(c, "%s", #c)

/* Integers of any type, compared as 64 bits. */
#define CHECK_EQ(actual, expected)                                                                 \
    test_check_equal(__FILE__, __LINE__, #actual, (int64_t)(actual), (int64_t)(expected))
/* A Str against a C string. */
#define CHECK_STR(actual, expected) test_check_text(__FILE__, __LINE__, #actual, actual, expected)
#define CHECK_BYTES(actual, expected, len)                                                         \
    test_check_bytes(__FILE__, __LINE__, #actual, actual, expected, len)
/* A C string, such as err.text, holds the part. */
#define CHECK_CONTAINS(text, part) test_check_contains(__FILE__, __LINE__, text, part)
/* The call returned true; if not, shows the Error that it filled. */
#define CHECK_OK(call, err) CHECK_MSG(call, "%s: %s", #call, (err).text)

/* For a missing tool or model, which STRICT=1 counts as a failure. */
PRINTF_LIKE(1, 2) _Noreturn void test_skip(const char *format, ...);
/* For what nobody can install, a CPU feature or the outside data: always just a skip. */
PRINTF_LIKE(1, 2) _Noreturn void test_skip_unavailable(const char *format, ...);

/* Seeded from the test's name and $SEED (default 0), so that every failure repeats. */
uint64_t test_random(void);
/* From low to high, both included. */
int64_t test_random_range(int64_t low, int64_t high);
void test_random_fill(void *bytes, size_t len);

/* Heap blocks of exactly this size, so that ASan sees any overrun; they last for the test.
 * test_alloc's is zeroed and aligned to 64. */
void *test_alloc(size_t size);
void *test_random_bytes(size_t size);
Str test_exact(const void *bytes, size_t len);

/* This test's arena, of 4 GiB. */
Arena *test_arena(void);

/* A path in this test's own empty folder, which is removed afterwards; "" names the folder. */
const char *test_temp_path(const char *name);
/* Writes a file there, making the folders in its name, and returns its path. */
const char *test_temp_file(const char *name, Str contents);
Str test_read_file(const char *path);

/* $DATA/name and $MODELS/name. Each skips the test if that is absent.
 * Tests run in the repository's root, so our own fixtures are just "tests/...". */
const char *test_data_path(const char *name);
const char *test_model_path(const char *name);

/* What the macros call. */
void test_register(const char *name, void (*body)(void));
void test_count_check(void);
PRINTF_LIKE(3, 4) _Noreturn void test_fail(const char *file, int line, const char *format, ...);
void test_check_equal(const char *file, int line, const char *what, int64_t actual,
                      int64_t expected);
void test_check_text(const char *file, int line, const char *what, Str actual,
                     const char *expected);
void test_check_bytes(const char *file, int line, const char *what, const void *actual,
                      const void *expected, size_t len);
void test_check_contains(const char *file, int line, const char *text, const char *part);

#endif
