#include "tests/nvidia/driver/abi.h"

#include "tests/nvidia/driver/state.h"

static const Extent usual[] = {
    { "", 0, 0 },
#define NUMBER(...)
#define STRUCT(ours, theirs, bytes)        { #theirs, 0, 8 * (bytes) },
#define FIELD(ours, member, offset, bytes) { #member, 8 * (offset), 8 * (bytes) },
#define BITS(ours, theirs, high, low)      { #theirs, (low), (high) - (low) + 1 },
#include "tests/nvidia/driver/abi_list.h"
};

static const uint16_t branches[] = { 535, 550, 570, 575, 580, 590, 595 };

/* clang-format off */
static const struct {
    uint16_t oldest, newest;
    Place place;
    uint32_t offset, bytes;
} differences[] = {
    { 535, 575, SPACE, 0, 48 },
    { 535, 535, MEMORY, 0, 120 },
    { 535, 550, CHANNEL, 0, 360 },
    { 595, 595, NAME, 0, 68 },
    { 535, 535, VIDEO, 0, 436 },
    { 550, 550, VIDEO, 0, 444 },
    { 570, 575, VIDEO, 0, 460 },
    { 535, 535, COPIERS, 0, 68 },
    { 535, 535, COPIERS_TABLE, 0, 64 },
    { 535, 535, COPIERS_PRESENT, 64, 4 },
    { 535, 570, SCHEDULE, 0, 2 },
    { 535, 535, BIND, 0, 1200 },
    { 535, 535, BIND_COUNT, 1176, 8 },
    { 535, 535, BIND_FD, 1184, 4 },
    { 535, 535, BIND_CLIENT, 1188, 4 },
    { 535, 535, BIND_MEMORY, 1192, 4 },
    { 535, 535, BIND_STATUS, 1196, 4 },
    { 590, 595, DROP_RANGE, 0, 16 },
    { 590, 595, DROP_RANGE_LENGTH, 0, 0 },
    { 590, 595, DROP_RANGE_STATUS, 8, 4 },
};
/* clang-format on */

static Extent chosen[COUNT_OF(usual)];

bool abi_choose_branch(uint64_t branch)
{
    memcpy(chosen, usual, sizeof usual);
    for (size_t i = 0; i < COUNT_OF(differences); i++)
        if (branch >= differences[i].oldest && branch <= differences[i].newest) {
            chosen[differences[i].place].first_bit = 8 * differences[i].offset;
            chosen[differences[i].place].bits = 8 * differences[i].bytes;
        }
    for (size_t i = 0; i < COUNT_OF(branches); i++)
        if (branches[i] == branch)
            return true;
    return false;
}

Extent abi_extent(Place place)
{
    return chosen[place];
}

size_t abi_offset(Place field)
{
    return chosen[field].first_bit / 8;
}

size_t abi_size(Place place)
{
    return chosen[place].bits / 8;
}

void abi_open_bits(Record *record, const char *name, void *bytes, size_t size)
{
    ASSERT(size <= MAX_RECORD);
    REQUIRE(bytes, "%s is a null pointer", name);
    record->name = name;
    record->bytes = bytes;
    record->size = size;
    memcpy(record->unread, bytes, size);
}

void abi_open(Record *record, Place layout, void *bytes)
{
    abi_open_bits(record, chosen[layout].name, bytes, abi_size(layout));
    /* The driver copies all of it back. */
    memcpy(bytes, record->unread, record->size);
}

void abi_close(const Record *record)
{
    for (size_t i = 0; i < record->size; i++)
        REQUIRE(!record->unread[i], "%s has stray bit %zu set, in byte %zu", record->name,
                8 * i + (size_t)__builtin_ctz(record->unread[i]), i);
}

uint64_t abi_take(Record *record, Place field)
{
    Extent extent = chosen[field];
    ASSERT(extent.bits <= 64 && extent.first_bit + extent.bits <= 8 * record->size);
    uint64_t value = 0;
    for (uint32_t done = 0; done < extent.bits;) {
        uint32_t at = (extent.first_bit + done) / 8, shift = (extent.first_bit + done) % 8;
        uint32_t count = MIN(8 - shift, extent.bits - done), mask = (1u << count) - 1;
        value |= ((uint64_t)record->bytes[at] >> shift & mask) << done;
        record->unread[at] &= (uint8_t) ~(mask << shift);
        done += count;
    }
    return value;
}

void abi_expect(Record *record, Place field, uint64_t expected)
{
    uint64_t value = abi_take(record, field);
    REQUIRE(value == expected, "%s has %s = 0x%llX, not 0x%llX", record->name, chosen[field].name,
            LONG(value), LONG(expected));
}

uint8_t *abi_take_bytes(Record *record, Place field)
{
    ASSERT(abi_offset(field) + abi_size(field) <= record->size);
    memset(record->unread + abi_offset(field), 0, abi_size(field));
    return record->bytes + abi_offset(field);
}

void abi_put(Record *record, Place field, uint64_t value)
{
    ASSERT(abi_size(field) <= sizeof value);
    memcpy(abi_take_bytes(record, field), &value, abi_size(field));
}
