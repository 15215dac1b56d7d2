/* The driver's numbers, and a reader of its structures that notices every bit left unread. */
#ifndef TESTS_NVIDIA_DRIVER_ABI_H
#define TESTS_NVIDIA_DRIVER_ABI_H

#include "rt/base.h"

enum {
#define NUMBER(ours, theirs, value) ours = (int)(value),
#define STRUCT(...)
#define FIELD(...)
#define BITS(...)
#include "tests/nvidia/driver/abi_list.h"
};

typedef enum {
    NO_PLACE,
#define NUMBER(...)
#define STRUCT(ours, ...) ours,
#define FIELD(ours, ...)  ours,
#define BITS(ours, ...)   ours,
#include "tests/nvidia/driver/abi_list.h"
} Place;

typedef struct {
    const char *name;
    uint32_t first_bit, bits; /* no bits if the branch lacks it */
} Extent;

/* False for a branch whose headers were never checked. */
bool abi_choose_branch(uint64_t branch);
Extent abi_extent(Place place);
size_t abi_offset(Place field);
size_t abi_size(Place place);

enum { MAX_RECORD = 9264 };

typedef struct {
    const char *name;
    uint8_t *bytes;
    size_t size;
    uint8_t unread[MAX_RECORD];
} Record;

void abi_open(Record *record, Place layout, void *bytes);
void abi_open_bits(Record *record, const char *name, void *bytes, size_t size);
/* Any bit that is set, and was neither taken nor put, is a breach. */
void abi_close(const Record *record);

uint64_t abi_take(Record *record, Place field);
/* Anything else is a breach. */
void abi_expect(Record *record, Place field, uint64_t expected);
/* A field that is an array, to read or write. */
uint8_t *abi_take_bytes(Record *record, Place field);
void abi_put(Record *record, Place field, uint64_t value);

#endif
