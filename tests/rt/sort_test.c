#include "rt/sort.h"

#include <stdlib.h>

#include "tests/harness.h"

static int compare_bytes(const void *a, const void *b, void *size)
{
    return memcmp(a, b, *(size_t *)size);
}

static int compare_numbers(const void *a, const void *b)
{
    uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;
    return (left > right) - (left < right);
}

TEST(sort_agrees_with_libc_at_any_item_size)
{
    for (size_t size = 1; size <= 20; size++) {
        for (size_t count = 0; count < 40; count++) {
            void *ours = test_random_bytes(count * size);
            void *theirs = memcpy(test_alloc(count * size), ours, count * size);
            sort(ours, count, size, compare_bytes, &size);
            qsort_r(theirs, count, size, compare_bytes, &size);
            CHECK_BYTES(ours, theirs, count * size);
        }
    }
}

TEST(sort_u64_agrees_with_libc)
{
    for (size_t count = 0; count < 300; count++) {
        uint64_t *ours = test_alloc(count * sizeof *ours),
                 *theirs = test_alloc(count * sizeof *ours);
        for (size_t i = 0; i < count; i++)
            ours[i] = theirs[i] = test_random() >> count % 64;
        sort_u64(ours, count);
        qsort(theirs, count, sizeof *theirs, compare_numbers);
        CHECK_BYTES(ours, theirs, count * sizeof *ours);
    }
}
