/* Input: a JSON Schema or, if it is no JSON, a pattern. What is written for it must compile, unless
 * nothing satisfies it, and a walk through its masks must be JSON. */
#include "tok/grammar/schema.h"

#include "rt/utf8.h"
#include "tests/tok/grammar/following.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Too few tokens to nest deeper than the parser allows. */
enum { WALK_TOKENS = JSON_MAX_DEPTH / 2 };

static void try_schema(const Json *schema, bool lenient, Arena *mem)
{
    Error err;
    const Grammar *grammar;
    Buffer gbnf = buffer_make(mem, GRAMMAR_TEXT_MAX);
    if (!schema_write_rules(&gbnf, "root", schema, (SchemaOptions){ .lenient = lenient }, &err)) {
        ASSERT(gbnf.len == 0 &&
               (!lenient || str_find(str_from_c(err.text), STR("too large")) != STR_NOT_FOUND));
        return;
    }
    if (!grammar_compile(buffer_str(&gbnf), mem, &grammar, &err)) {
        ASSERT(!str_starts_with(str_from_c(err.text), STR("line")));
        return;
    }
    Matcher *matcher = matcher_create(grammar, small_vocabulary()->index, mem);
    Buffer text = buffer_make(mem, SIZE_MAX);
    uint64_t seed = gbnf.len;
    Json value;
    if (walk_at_random(matcher, WALK_TOKENS, &seed, &text))
        ASSERT(json_parse(buffer_str(&text), mem, &value, &err));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Arena mem;
    Error err;
    Str text = str_make(data, size);
    ASSERT(arena_create(&mem, GIB, &err));
    Json schema = json_make_object();
    if (json_parse(text, &mem, &schema, &err) ||
        (utf8_is_valid(text) && json_set(&schema, STR("pattern"), json_make_string(text), &mem)))
        try_schema(&schema, size % 2, &mem);
    arena_destroy(&mem);
    return 0;
}
