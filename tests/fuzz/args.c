/* A command line: whatever the parser accepts is within the table's bounds. */
#include "rt/str.h"
#include "rt/utf8.h"
#include "tests/boot/sample_command.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Arena mem;
    Error err;
    if (!arena_create(&mem, MIB + size * 2 * ARENA_BLOCK_OVERHEAD, &err))
        return 0;
    const Args *args = sample_parse(str_make(data, size), &mem, &err);
    if (args) {
        int64_t count = args_integer(args, &sample_count);
        ASSERT(count >= sample_count.min && count <= sample_count.max);
        ASSERT(args_given(args, &sample_input) || args_want_help(args) || args_want_version(args));
    } else {
        Str message = str_from_c(err.text);
        ASSERT(message.len > 0 && utf8_is_valid(message));
        ASSERT(str_find_byte(message, '\n') == STR_NOT_FOUND);
    }
    arena_destroy(&mem);
    return 0;
}
