/* Hosted programs use libc's functions, so ours are compiled in here under other names. */
#include "tests/harness.h"

#define memcpy  our_memcpy
#define memmove our_memmove
#define memset  our_memset
#define memcmp  our_memcmp
#include "rt/memory.c" /* NOLINT(bugprone-suspicious-include) */
#undef memcpy
#undef memmove
#undef memset
#undef memcmp

enum { SLACK = 80 };

/* Every length around each change of method. */
static size_t next_length(size_t len)
{
    return len == 130 ? LONG_MOVE_MIN - 3 : len + 1;
}

TEST(memory_functions_agree_with_libc)
{
    for (size_t len = 0; len < LONG_MOVE_MIN + 66; len = next_length(len)) {
        const size_t size = len + SLACK;
        uint8_t *ours = test_alloc(size), *theirs = test_alloc(size);
        const uint8_t *source = test_random_bytes(len);
        for (size_t at = 0; at <= SLACK; at++) {
            test_random_fill(ours, size);
            memcpy(theirs, ours, size);

            CHECK(our_memmove(ours + at, ours + SLACK / 2, len) == ours + at);
            memmove(theirs + at, theirs + SLACK / 2, len);
            CHECK_BYTES(ours, theirs, size);

            CHECK(our_memset(ours + at, -(int)at, len) == ours + at);
            memset(theirs + at, -(int)at, len);
            CHECK_BYTES(ours, theirs, size);

            CHECK(our_memcpy(ours + at, source, len) == ours + at);
            memcpy(theirs + at, source, len);
            CHECK_BYTES(ours, theirs, size);

            ours[test_random() % size] ^= 0x80;
            int order = our_memcmp(ours + at, source, len),
                expected = memcmp(ours + at, source, len);
            CHECK((order < 0) == (expected < 0) && (order > 0) == (expected > 0));
        }
    }
}
