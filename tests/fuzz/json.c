/* The parser keeps to its memory bound, and what the writer writes parses to the same tree.
 * The checker that needs no memory agrees with it. */
#include "rt/json.h"

#include "rt/str.h"
#include "rt/utf8.h"
#include "tok/reply/well_formed.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static Str written(const Json *tree, Arena *mem)
{
    Buffer out = buffer_make(mem, SIZE_MAX);
    json_write_tree(&(JsonWriter){ .out = &out }, tree);
    ASSERT(!out.overflow);
    return buffer_str(&out);
}

/* A member's value lies one level deeper than a whole text. */
static bool parses_as_member(Str text, Arena *mem)
{
    Buffer object = buffer_make(mem, SIZE_MAX);
    buffer_append_c(&object, "{\"a\":");
    buffer_append(&object, text);
    buffer_append_byte(&object, '}');
    Json tree;
    Error err;
    return json_parse(buffer_str(&object), mem, &tree, &err);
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
    if (utf8_is_valid(str_make(data, size)))
        ASSERT(is_well_formed(str_make(data, size)) ==
               (parsed && parses_as_member(str_make(data, size), &mem)));
    if (!parsed)
        tree = json_make_string(str_make(data, size)); /* any bytes must come out as valid JSON */
    Str text = written(&tree, &mem);
    ASSERT(json_parse(text, &mem, &again, &err));
    ASSERT(str_equal(written(&again, &mem), text));
    return 0;
}
