#include "rt/metal/parse/spans.h"

/* Puts the pieces in the place of items [first, last). */
static bool splice(SpanSet *set, size_t first, size_t last, const Span *pieces, size_t count)
{
    size_t after = set->count - last;
    if (first + count + after > MAX_SPANS)
        return false;
    memmove(set->items + first + count, set->items + last, after * sizeof(Span));
    memcpy(set->items + first, pieces, count * sizeof(Span));
    set->count = first + count + after;
    return true;
}

/* Items [*first, *last) overlap or touch the span. */
static void find_neighbours(const SpanSet *set, Span span, size_t *first, size_t *last)
{
    for (*first = 0; *first < set->count && set->items[*first].end < span.start;)
        ++*first;
    for (*last = *first; *last < set->count && set->items[*last].start <= span.end;)
        ++*last;
}

bool spans_add(SpanSet *set, Span span)
{
    if (span.start >= span.end)
        return true;
    size_t first, last;
    find_neighbours(set, span, &first, &last);
    if (first < last)
        span = (Span){ MIN(span.start, set->items[first].start),
                       MAX(span.end, set->items[last - 1].end) };
    return splice(set, first, last, &span, 1);
}

bool spans_remove(SpanSet *set, Span span)
{
    size_t first, last, count = 0;
    find_neighbours(set, span, &first, &last);
    if (span.start >= span.end || first == last)
        return true;
    Span kept[2] = { 0 };
    if (set->items[first].start < span.start)
        kept[count++] = (Span){ set->items[first].start, span.start };
    if (set->items[last - 1].end > span.end)
        kept[count++] = (Span){ span.end, set->items[last - 1].end };
    return splice(set, first, last, kept, count);
}

bool spans_cover(const SpanSet *set, Span span)
{
    for (size_t i = 0; i < set->count; i++)
        if (set->items[i].start <= span.start && span.end <= set->items[i].end)
            return true;
    return span.start >= span.end;
}

bool physical_read(PhysicalMemory memory, uint64_t address, uint64_t len, Str *out)
{
    if (!address || address > memory.size || len > memory.size - address)
        return false;
    *out = (Str){ (const uint8_t *)(memory.origin + address), len };
    return true;
}

uint64_t table_field(Str table, size_t offset, size_t width)
{
    uint64_t value = 0;
    if (offset <= table.len && width <= table.len - offset)
        copy_bytes(&value, table.ptr + offset, width);
    return value;
}
