/* The parser keeps to its memory bound, and what the writer writes parses to the same tree. */
#include "rt/json.h"

#include "rt/str.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static Str written(const Json *tree, Arena *mem)
{
    Buffer out = buffer_make(mem, SIZE_MAX);
    json_write_tree(&(JsonWriter){ .out = &out }, tree);
    ASSERT(!out.overflow);
    return buffer_str(&out);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static Arena mem;
    Error err;
    ASSERT(mem.base || arena_create(&mem, GIB, &err));
    arena_rewind(&mem, 0);
    Json tree, again;
    bool parsed = json_parse(str_make(data, size), &mem, &tree, &err);
    ASSERT(arena_mark(&mem) <= json_parse_bound(size));
    if (!parsed)
        tree = json_make_string(str_make(data, size)); /* any bytes must come out as valid JSON */
    Str text = written(&tree, &mem);
    ASSERT(json_parse(text, &mem, &again, &err));
    ASSERT(str_equal(written(&again, &mem), text));
    return 0;
}
