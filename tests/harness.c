#include "tests/harness.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "rt/platform.h"
#include "rt/str.h"
#include "tests/hosted/unit.h"

static const char *test_name = "(no test)", *test_folder;
static uint64_t random_state;
static atomic_bool checked;

static const char *setting(const char *name, const char *fallback)
{
    const char *value = getenv(name);
    return value && *value ? value : fallback;
}

static _Noreturn void finish(int status)
{
    putchar('\n');
    fflush(stdout);
    _exit(status);
}

void test_run(const char *name, void (*body)(void), const char *temp_folder)
{
    test_name = name;
    test_folder = temp_folder;
    random_state = str_hash(str_from_c(name)) + strtoull(setting("SEED", "0"), NULL, 10);
    body();
    printf(checked ? "PASS %s" : "FAIL %s: it made no check", name);
    finish(checked ? TEST_EXIT_OK : TEST_EXIT_FAILED);
}

/* Keeps a result on one line. */
static void print_escaped(const char *format, va_list args)
{
    char text[2048];
    vsnprintf(text, sizeof text, format, args);
    for (const char *c = text; *c; c++) {
        if (*c == '\n')
            fputs("\\n", stdout);
        else
            printf((uint8_t)*c < ' ' ? "\\x%02x" : "%c", *c);
    }
}

void test_fail(const char *file, int line, const char *format, ...)
{
    printf("FAIL %s: %s:%d: ", test_name, file, line);
    va_list args;
    va_start(args, format);
    print_escaped(format, args);
    va_end(args);
    printf(" (SEED=%s)", setting("SEED", "0"));
    finish(TEST_EXIT_FAILED);
}

void test_skip(const char *format, ...)
{
    printf("SKIP %s: ", test_name);
    va_list args;
    va_start(args, format);
    print_escaped(format, args);
    va_end(args);
    finish(TEST_EXIT_OK);
}

void test_skip_unavailable(const char *format, ...)
{
    printf("SKIP %s: unavailable: ", test_name);
    va_list args;
    va_start(args, format);
    print_escaped(format, args);
    va_end(args);
    finish(TEST_EXIT_OK);
}

void test_count_check(void)
{
    atomic_store_explicit(&checked, true, memory_order_relaxed);
}

void test_check_equal(const char *file, int line, const char *what, int64_t actual,
                      int64_t expected)
{
    if (actual != expected)
        test_fail(file, line, "%s is %lld, expected %lld", what, (long long)actual,
                  (long long)expected);
    test_count_check();
}

void test_check_text(const char *file, int line, const char *what, Str actual, const char *expected)
{
    if (actual.len != strlen(expected) ||
        (actual.len && memcmp(actual.ptr, expected, actual.len) != 0))
        test_fail(file, line, "%s is \"%.*s\", expected \"%s\"", what, (int)actual.len,
                  actual.len ? (const char *)actual.ptr : "", expected);
    test_count_check();
}

void test_check_bytes(const char *file, int line, const char *what, const void *actual,
                      const void *expected, size_t len)
{
    const uint8_t *got = actual, *wanted = expected;
    for (size_t i = 0; i < len; i++)
        if (got[i] != wanted[i])
            test_fail(file, line, "%s has 0x%02x at byte %zu of %zu, expected 0x%02x", what, got[i],
                      i, len, wanted[i]);
    test_count_check();
}

void test_check_contains(const char *file, int line, const char *text, const char *part)
{
    if (!strstr(text, part))
        test_fail(file, line, "\"%s\" lacks \"%s\"", text, part);
    test_count_check();
}

/* SplitMix64. */
uint64_t test_random(void)
{
    uint64_t x = random_state += 0x9E3779B97F4A7C15;
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9;
    x = (x ^ x >> 27) * 0x94D049BB133111EB;
    return x ^ x >> 31;
}

int64_t test_random_range(int64_t low, int64_t high)
{
    ASSERT(low <= high);
    uint64_t span = (uint64_t)high - (uint64_t)low + 1;
    return (int64_t)((uint64_t)low + (span ? test_random() % span : test_random()));
}

void test_random_fill(void *bytes, size_t len)
{
    for (size_t i = 0; i < len; i += sizeof(uint64_t)) {
        uint64_t word = test_random();
        memcpy((uint8_t *)bytes + i, &word, MIN(sizeof word, len - i));
    }
}

void *test_alloc(size_t size)
{
    void *block = NULL;
    int refused = posix_memalign(&block, CACHE_LINE, size);
    ASSERT(!refused && block);
    return memset(block, 0, size);
}

void *test_random_bytes(size_t size)
{
    void *block = test_alloc(size);
    test_random_fill(block, size);
    return block;
}

Str test_exact(const void *bytes, size_t len)
{
    void *block = test_alloc(len);
    copy_bytes(block, bytes, len);
    return str_make(block, len);
}

/* Like CHECK_OK, but setting a test up does not count as checking something. */
#define REQUIRE(call, err) ((call) ? (void)0 : test_fail(__FILE__, __LINE__, "%s", (err).text))

Arena *test_arena(void)
{
    static Arena mem;
    Error err;
    if (!mem.base)
        REQUIRE(arena_create(&mem, 4 * GIB, &err), err);
    return &mem;
}

static char *join_path(const char *folder, const char *name)
{
    char *path;
    int len = asprintf(&path, "%s%s%s", folder, *name ? "/" : "", name);
    ASSERT(len >= 0);
    return path;
}

const char *test_temp_path(const char *name)
{
    return join_path(test_folder, name);
}

const char *test_temp_file(const char *name, Str contents)
{
    char *path = join_path(test_folder, name);
    for (char *slash = path + strlen(test_folder); (slash = strchr(slash + 1, '/'));) {
        *slash = 0;
        mkdir(path, 0777);
        *slash = '/';
    }
    OsFile file;
    Error err;
    REQUIRE(os_file_create(path, &file, &err), err);
    REQUIRE(os_file_write(file, contents.ptr, contents.len, &err), err);
    os_file_close(file);
    return path;
}

Str test_read_file(const char *path)
{
    Arena scratch;
    Str contents;
    Error err;
    REQUIRE(arena_create(&scratch, 16 * GIB, &err), err);
    REQUIRE(os_read_file(path, SIZE_MAX, &scratch, &contents, &err), err);
    contents = test_exact(contents.ptr, contents.len);
    arena_destroy(&scratch);
    return contents;
}

const char *test_data_path(const char *name)
{
    const char *path = join_path(setting("DATA", "../shared/data"), name);
    if (access(path, R_OK) != 0)
        test_skip_unavailable("no %s", path);
    return path;
}

const char *test_model_path(const char *name)
{
    const char *path = join_path(setting("MODELS", ".models"), name);
    if (access(path, R_OK) != 0)
        test_skip("no %s; 'make models' fetches it", path);
    return path;
}
