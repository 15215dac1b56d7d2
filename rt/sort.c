/* Heapsort: no input is slow, and it needs neither recursion nor scratch memory. */
#include "rt/sort.h"

#include "rt/str.h"

/* Inlined into both entry points, so that sort_u64 loses the calls and the byte loops. */
#define SPECIALIZED static inline __attribute__((always_inline))

SPECIALIZED void swap(uint8_t *a, uint8_t *b, size_t size)
{
    size_t i = 0;
    for (uint64_t held; i + sizeof held <= size; i += sizeof held) {
        memcpy(&held, a + i, sizeof held);
        memcpy(a + i, b + i, sizeof held);
        memcpy(b + i, &held, sizeof held);
    }
    for (; i < size; i++) {
        uint8_t held = a[i];
        a[i] = b[i];
        b[i] = held;
    }
}

SPECIALIZED void sift_down(uint8_t *items, size_t parent, size_t count, size_t size,
                           SortCompare *compare, void *context)
{
    for (size_t child; (child = 2 * parent + 1) < count; parent = child) {
        if (child + 1 < count)
            child += compare(items + child * size, items + (child + 1) * size, context) < 0;
        if (compare(items + parent * size, items + child * size, context) >= 0)
            return;
        swap(items + parent * size, items + child * size, size);
    }
}

SPECIALIZED void heapsort(uint8_t *items, size_t count, size_t size, SortCompare *compare,
                          void *context)
{
    for (size_t parent = count / 2; parent-- > 0;)
        sift_down(items, parent, count, size, compare, context);
    while (count > 1) {
        count--;
        swap(items, items + count * size, size);
        sift_down(items, 0, count, size, compare, context);
    }
}

void sort(void *items, size_t count, size_t size, SortCompare *compare, void *context)
{
    heapsort(items, count, size, compare, context);
}

static int compare_u64(const void *a, const void *b, void *context)
{
    (void)context;
    uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;
    return left < right ? -1 : left > right;
}

void sort_u64(uint64_t *items, size_t count)
{
    heapsort((uint8_t *)items, count, sizeof *items, compare_u64, NULL);
}

static int compare_strs(const void *a, const void *b, void *context)
{
    (void)context;
    return str_compare(*(const Str *)a, *(const Str *)b);
}

void sort_strs(Str *items, size_t count)
{
    sort(items, count, sizeof *items, compare_strs, NULL);
}
