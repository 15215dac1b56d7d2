/* Tries one case per line of standard input. A case is a JSON object of `grammar`, or of `schemas`
 * (matched one after another) and perhaps `lenient` and `object`; of `texts` to match; and of a
 * number of random `walks`. The answer holds `error`, or `matches` and the finished `walks`. */
#include <stdio.h>
#include <stdlib.h>

#include "rt/utf8.h"
#include "tests/tok/grammar/following.h"
#include "tok/grammar/schema.h"

enum { WALK_TOKENS = 2000 };

static bool write_grammar(const Json *test, Buffer *gbnf, Error *err)
{
    const Json *schemas = json_get(test, "schemas");
    SchemaOptions options = { .lenient = json_get(test, "lenient"),
                              .object = json_get(test, "object") };
    buffer_append(gbnf, schemas ? STR("root ::=") : json_text(json_get(test, "grammar")));
    for (size_t i = 0; i < json_count(schemas); i++)
        buffer_printf(gbnf, " s%zu\n", i);
    for (size_t i = 0; i < json_count(schemas); i++) {
        char name[24];
        (void)snprintf(name, sizeof name, "s%zu", i);
        if (!schema_write_rules(gbnf, name, json_at(schemas, i), options, err))
            return false;
    }
    return true;
}

static void answer(const Json *test, Arena *mem, JsonWriter *w)
{
    Error err;
    const Grammar *grammar;
    Buffer gbnf = buffer_make(mem, GRAMMAR_TEXT_MAX);
    if (!write_grammar(test, &gbnf, &err) ||
        !grammar_compile(buffer_str(&gbnf), mem, &grammar, &err)) {
        json_write_key(w, "error");
        json_write_cstr(w, err.text);
        return;
    }
    Arena exact;
    ASSERT(arena_create(&exact, matcher_size(grammar, small_vocabulary()->index), &err));
    Matcher *matcher = matcher_create(grammar, small_vocabulary()->index, &exact);
    const Json *texts = json_get(test, "texts");
    json_write_key(w, "matches");
    json_begin_array(w);
    for (size_t i = 0; i < json_count(texts); i++)
        json_write_bool(w, matches_whole(matcher, json_text(json_at(texts, i))));
    json_end_array(w);
    json_write_key(w, "walks");
    json_begin_array(w);
    uint64_t walks = 0, seed = str_hash(buffer_str(&gbnf));
    for (bool any = json_to_u64(json_get(test, "walks"), &walks); any && walks; walks--) {
        Buffer text = buffer_make(mem, SIZE_MAX);
        if (!walk_at_random(matcher, WALK_TOKENS, &seed, &text))
            continue;
        ASSERT(utf8_is_valid(buffer_str(&text)));
        json_write_string(w, buffer_str(&text));
    }
    json_end_array(w);
    ASSERT(!matcher_gave_up(matcher));
    arena_destroy(&exact);
}

int main(void)
{
    Arena mem;
    Error err;
    char *line = NULL;
    size_t room = 0;
    ASSERT(arena_create(&mem, GRAMMAR_ARENA, &err));
    for (ssize_t len; (len = getline(&line, &room, stdin)) > 0; arena_rewind(&mem, 0)) {
        Json test;
        Buffer out = buffer_make(&mem, SIZE_MAX);
        ASSERT(json_parse(str_make(line, (size_t)len), &mem, &test, &err));
        answer(&test, &mem, &(JsonWriter){ .out = &out });
        printf("{%.*s}\n", STR_ARG(buffer_str(&out)));
    }
    free(line);
    return 0;
}
