/* Sets of physical addresses, and the way in which the parsers of firmware tables read them. */
#ifndef RT_METAL_PARSE_SPANS_H
#define RT_METAL_PARSE_SPANS_H

#include "rt/base.h"

enum { MAX_SPANS = 256 };

typedef struct {
    uint64_t start, end;
} Span;

/* Ascending; none is empty, and no two touch. */
typedef struct {
    Span items[MAX_SPANS];
    size_t count;
} SpanSet;

/* Each returns false, and changes nothing, if the result would have too many spans. */
MUST_USE bool spans_add(SpanSet *set, Span span);
MUST_USE bool spans_remove(SpanSet *set, Span span);
bool spans_cover(const SpanSet *set, Span span);

/* The addresses below size, which can be read at origin + address. */
typedef struct {
    uintptr_t origin;
    uint64_t size;
} PhysicalMemory;

/* False if the bytes are out of reach, or at address 0, which firmware uses for "none". */
MUST_USE bool physical_read(PhysicalMemory memory, uint64_t address, uint64_t len, Str *out);

/* A little-endian number of up to 8 bytes; 0 if the table ends before it does. */
uint64_t table_field(Str table, size_t offset, size_t width);

#endif
