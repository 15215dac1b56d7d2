/* Any text as a file of API keys, as the headers that offer one, and as a size. */
#include "boot/cmd/memory_flags.h"
#include "net/keys.h"
#include "rt/str.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static Arena mem;
    Error err;
    ASSERT(mem.base || arena_create(&mem, MIB, &err));
    arena_rewind(&mem, 0);
    Str text = str_make(data, size);
    uint64_t bytes;
    ASSERT(!parse_size(text, &bytes) || (bytes && ascii_is_digit(data[0])));

    ApiKeys keys;
    if (keys_parse(text, &mem, &keys, &err)) {
        ASSERT(keys.count >= 1 && keys.count <= MAX_KEYS);
        HttpRequest empty = { .fields = STR("Authorization: Bearer \r\nx-api-key:\r\n") };
        ASSERT(keys_check(&keys, &empty) == KEY_MISSING);
    }
    ASSERT(keys_parse(STR("sesame"), &mem, &keys, &err));
    ASSERT(keys_check(&keys, &(HttpRequest){ .fields = text }) != KEY_ACCEPTED ||
           str_find(text, STR("sesame")) != STR_NOT_FOUND);
    return 0;
}
