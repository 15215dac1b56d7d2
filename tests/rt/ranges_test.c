#include "rt/ranges.h"

#include <stdatomic.h>

#include "tests/harness.h"

enum { MAX_COUNT = 300 };

typedef struct {
    size_t count, threads;
    _Atomic size_t runs[MAX_COUNT];
    size_t length_from[MAX_COUNT];
} Loop;

static void note_range(void *context, size_t first, size_t end, size_t worker)
{
    Loop *loop = context;
    CHECK(first < end && end <= loop->count && worker < loop->threads);
    loop->length_from[first] = end - first;
    for (size_t i = first; i < end; i++)
        loop->runs[i]++;
}

TEST(ranges_cover_each_item_once_and_shorten_to_one)
{
    for (size_t threads = 1; threads <= 7; threads++) {
        Pool *pool = pool_create(threads);
        for (size_t count = 0; count <= MAX_COUNT; count++) {
            Loop loop = { .count = count, .threads = threads };
            ranges_for(pool, count, note_range, &loop);
            for (size_t i = 0; i < count; i++)
                CHECK_EQ(loop.runs[i], 1);
            size_t length = MAX(count / (2 * threads), 1);
            CHECK(count == 0 || loop.length_from[0] == length);
            for (size_t i = 0; i < count; i += length) {
                CHECK(loop.length_from[i] <= length);
                length = loop.length_from[i];
            }
            CHECK_EQ(length, 1);
        }
        pool_destroy(pool);
    }
}
