#include "tok/grammar/char_set.h"

#include "rt/sort.h"

static int by_first(const void *left, const void *right, void *context)
{
    (void)context;
    const CharRange *a = left;
    const CharRange *b = right;
    return (a->first > b->first) - (a->first < b->first);
}

static void complement(Buffer *list)
{
    /* With this at the end, there is at most one gap to write for each range that is read. */
    LIST_ADD(*list, CharRange, CHAR_LAST + 1, CHAR_LAST + 1);
    CharRange *ranges = LIST_ITEMS(*list, CharRange);
    uint32_t count = LIST_COUNT(*list, CharRange);
    sort(ranges, count, sizeof *ranges, by_first, NULL);
    uint32_t next = 0;
    size_t gaps = 0;
    for (uint32_t i = 0; i < count; i++) {
        CharRange range = ranges[i];
        if (range.first > next)
            ranges[gaps++] = (CharRange){ next, range.first - 1 };
        next = MAX(next, range.last + 1);
    }
    list->len = gaps * sizeof *ranges;
}

CharSet char_set_finish(Buffer *list, bool negated)
{
    if (!negated)
        complement(list);
    LIST_ADD(*list, CharRange, SURROGATE_FIRST, SURROGATE_LAST);
    complement(list);
    return (CharSet){ LIST_ITEMS(*list, CharRange), LIST_COUNT(*list, CharRange) };
}
