/* Arguments with no quotes: what the grammar lets a model write, and what is then read. */
#include "tests/tok/reply/splitting.h"
#include "tests/tok/template/rendering.h"
#include "tests/tok/toy.h"
#include "tok/grammar/matcher.h"
#include "tok/reply/call_grammar.h"
#include "tok/reply/gbnf.h"
#include "tok/reply/well_formed.h"

#define ARGUMENT(key, value) "<parameter=" key ">\n" value "\n</parameter>\n"
#define FORBIDDEN            "forbidden"

typedef struct {
    SplitRules rules;
    Matcher *matcher;
} Reader;

static const Json *tool_list(const char *parameters)
{
    Buffer text = buffer_make(test_arena(), SIZE_MAX);
    buffer_printf(&text, "[{`function`: {`name`: `f`, `parameters`: %s}}]%c", parameters, 0);
    return json_literal((const char *)text.ptr);
}

static Reader reader_of(const char *parameters)
{
    Arena *mem = test_arena();
    Reader reader = { .rules = sample_rules(TAGGED, mem) };
    Error err;
    CHECK_OK(tools_read(tool_list(parameters), true, mem, &reader.rules.tools, &err), err);
    Buffer gbnf = buffer_make(mem, GRAMMAR_TEXT_MAX);
    gbnf_write_gap(&gbnf);
    buffer_append_c(&gbnf, "root ::= calls\n");
    CallRules calls = { .format = reader.rules.calls, .tools = reader.rules.tools };
    const Grammar *grammar = NULL;
    CHECK_OK(call_grammar_write(&gbnf, &calls, &err), err);
    CHECK_OK(grammar_compile(buffer_str(&gbnf), mem, &grammar, &err), err);
    const Tokenizer *tok = toy_load(toy_bpe("gpt-2"));
    reader.matcher = matcher_create(grammar, token_index_create(tok, 256, mem), mem);
    CHECK(reader.matcher);
    return reader;
}

static Reader reader_of_value(const char *schema)
{
    Buffer text = buffer_make(test_arena(), SIZE_MAX);
    buffer_printf(&text, "{`properties`: {`v`: %s}}%c", schema, 0);
    return reader_of((const char *)text.ptr);
}

/* The arguments that are read, with ` for the double quote; or FORBIDDEN. */
static Str read_call(const Reader *reader, const char *arguments)
{
    Buffer reply = buffer_make(test_arena(), SIZE_MAX);
    buffer_printf(&reply, "<tool_call>\n<function=f>\n%s</function>\n</tool_call>", arguments);
    for (size_t i = 0; i < reply.len; i++)
        reply.ptr[i] = reply.ptr[i] == '`' ? '"' : reply.ptr[i];
    matcher_restart(reader->matcher);
    if (!matcher_accept_bytes(reader->matcher, buffer_str(&reply)) ||
        !matcher_may_end(reader->matcher))
        return STR(FORBIDDEN);
    Str parts = split_in_steps(&reader->rules, buffer_str(&reply), SIZE_MAX, test_arena());
    CHECK(str_equal(parts, split_in_steps(&reader->rules, buffer_str(&reply), 1, test_arena())));
    CHECK(str_take_prefix(&parts, STR("f(")) && str_ends_with(parts, STR(")")));
    Buffer shown = buffer_make(test_arena(), SIZE_MAX);
    for (size_t i = 0; i + 1 < parts.len; i++)
        buffer_append_byte(&shown, parts.ptr[i] == '"' ? '`' : parts.ptr[i]);
    return buffer_str(&shown);
}

TEST(tagged_arguments_come_in_any_order)
{
    Reader r = reader_of("{`properties`: {`limit`: {`type`: `integer`}, `path`: {}, `mode`: {}},"
                         " `required`: [`mode`, `path`]}");
    CHECK_STR(read_call(&r, ARGUMENT("mode", "r") ARGUMENT("path", "a") ARGUMENT("limit", "1")),
              "{`mode`: `r`, `path`: `a`, `limit`: 1}");
    CHECK_STR(read_call(&r, ARGUMENT("path", "a") ARGUMENT("mode", "r")),
              "{`path`: `a`, `mode`: `r`}");
    CHECK_STR(read_call(&r, ARGUMENT("path", "a") ARGUMENT("limit", "1")), FORBIDDEN);
    CHECK_STR(read_call(&r, ARGUMENT("path", "a") ARGUMENT("mode", "r") ARGUMENT("path", "b")),
              FORBIDDEN);
}

#define SEVEN      "{`properties`: {`a`: {}, `b`: {}, `c`: {}, `d`: {}, `e`: {}, `f`: {}, `g`: {}}, "
#define BLANK(key) ARGUMENT(key, "")
#define FIVE       BLANK("e") BLANK("d") BLANK("c") BLANK("b") BLANK("a")

TEST(tagged_arguments_of_a_long_list_are_never_shut_out)
{
    Reader r = reader_of(SEVEN "`required`: [`g`]}");
    CHECK_STR(read_call(&r, BLANK("f") BLANK("g") BLANK("e") BLANK("a")),
              "{`f`: ``, `g`: ``, `e`: ``, `a`: ``}");
    CHECK_STR(read_call(&r, BLANK("f") FIVE), FORBIDDEN);
    r = reader_of(SEVEN "`required`: [`a`, `b`, `c`, `d`, `e`, `g`]}");
    CHECK(!str_equal_c(read_call(&r, FIVE BLANK("g") BLANK("f")), FORBIDDEN));
    CHECK(!str_equal_c(read_call(&r, BLANK("f") FIVE BLANK("g")), FORBIDDEN));
    CHECK_STR(read_call(&r, FIVE BLANK("f")), FORBIDDEN);
}

TEST(tagged_empty_string_needs_no_line_of_its_own)
{
    Reader r = reader_of("{`properties`: {`a`: {}, `b`: {`enum`: [`x`]}, `c`: {`const`: ``}}}");
    CHECK_STR(read_call(&r, "<parameter=a>\n</parameter>\n" ARGUMENT("b", "x")),
              "{`a`: ``, `b`: `x`}");
    CHECK_STR(read_call(&r, "<parameter=c>\n</parameter>"), "{`c`: ``}");
    CHECK_STR(read_call(&r, "<parameter=b>\n</parameter>"), FORBIDDEN);
    CHECK_STR(read_call(&r, ARGUMENT("a", "</parameter\n\n</p\n </parameter>\n</function>")),
              "{`a`: `</parameter\\n\\n</p\\n </parameter>\\n</function>`}");
}

/* NULL expects that the value is forbidden. */
static void check_values(const char *schema, const TemplateCase *cases, size_t count)
{
    Reader reader = reader_of_value(schema);
    for (size_t i = 0; i < count; i++) {
        Buffer argument = buffer_make(test_arena(), SIZE_MAX), expected = argument;
        buffer_printf(&argument, ARGUMENT("v", "%s") "%c", cases[i].source, 0);
        buffer_printf(&expected, "{`v`: %s}%c", cases[i].expected ? cases[i].expected : "", 0);
        CHECK_STR(read_call(&reader, (const char *)argument.ptr),
                  cases[i].expected ? (const char *)expected.ptr : FORBIDDEN);
    }
}

#define CHECK_VALUES(schema, ...)                                                                  \
    check_values(schema, (TemplateCase[]){ __VA_ARGS__ },                                          \
                 sizeof(TemplateCase[]){ __VA_ARGS__ } / sizeof(TemplateCase))

TEST(tagged_list_of_strings_leaves_room_for_other_types)
{
    CHECK_VALUES("{`anyOf`: [{`const`: `auto`}, {`type`: `integer`}, {`type`: `boolean`}]}",
                 { "auto", "`auto`" }, { "-12", "-12" }, { "False", "false" }, { "1.5", NULL },
                 { "no", NULL });
    CHECK_VALUES("{`enum`: [`auto`, 0.5, true]}", { "0.5", "0.5" }, { "True", "true" },
                 { "false", NULL }, { "1", NULL });
    CHECK_VALUES("{`anyOf`: [{`enum`: [`all`]}, {`type`: `array`}]}", { "[1]", "[1]" },
                 { "[a]", NULL });
    CHECK_VALUES("{`enum`: [`1`, 2]}", { "1", "`1`" }, { "2", NULL });
    CHECK_VALUES("{`type`: [`string`, `boolean`], `enum`: [`true`]}", { "true", "`true`" });
}

TEST(tagged_value_that_may_be_a_string_is_a_container_if_it_reads_as_one)
{
    CHECK_VALUES("{`anyOf`: [{`type`: `string`}, {`type`: `array`, `items`: {}}]}",
                 { "[`a`, {`b`: [-1.5e+3, null]}]", "[`a`, {`b`: [-1.5e+3, null]}]" },
                 { "[\n`\\ud83d\\ude00\\n`\n]", "[\n`\\ud83d\\ude00\\n`\n]" }, { "[]", "[]" },
                 { "[WIP] a", "`[WIP] a`" }, { "[1] a", "`[1] a`" }, { "[1,]", "`[1,]`" },
                 { "[01]", "`[01]`" }, { "[`\\ud83d`]", "`[\\`\\\\ud83d\\`]`" }, { "{}", "`{}`" });
    CHECK_VALUES("{`type`: [`string`, `object`, `number`]}", { "{`a`: {}}", "{`a`: {}}" },
                 { "{a: 1}", "`{a: 1}`" }, { "1.10", "`1.10`" });
    CHECK_VALUES("{`type`: `string`}", { "[]", "`[]`" });
}

TEST(tagged_values_are_well_formed_when_the_parser_says_so)
{
    static const char *const pieces[] = { "[",   "]",       "{",       "}",     ",",      ":",
                                          " ",   "\n",      "\"",      "\"a\"", "\"é\":", "\\",
                                          "\\n", "\\ud83d", "\\ude00", "0",     "1",      "-",
                                          ".",   "e",       "+",       "true",  "null" };
    size_t accepted = 0;
    for (int round = 0; round < 50000; round++) {
        size_t mark = arena_mark(test_arena());
        Buffer text = buffer_make(test_arena(), SIZE_MAX);
        const char *ends = (const char *[]){ "[]", "{}", "\"\"", "  " }[round % 4];
        buffer_append_byte(&text, (uint8_t)ends[0]);
        for (int64_t left = test_random_range(0, 5); left; left--)
            buffer_append_c(&text, pieces[test_random() % COUNT_OF(pieces)]);
        buffer_append_byte(&text, (uint8_t)ends[1]);
        bool parses = json_parse(buffer_str(&text), test_arena(), &(Json){ 0 }, &(Error){ "" });
        CHECK_MSG(is_well_formed(buffer_str(&text)) == parses, "%.*s", STR_ARG(buffer_str(&text)));
        accepted += parses;
        arena_rewind(test_arena(), mark);
    }
    CHECK(accepted > 5000);
}

TEST(tagged_grammar_has_room_for_the_most_tools)
{
    Buffer list = buffer_make(test_arena(), SIZE_MAX);
    for (int i = 0; i < TOOLS_MAX; i++)
        buffer_printf(&list,
                      "%c{`function`: {`name`: `f%d`, `parameters`: " SEVEN "`required`: []}}}",
                      i ? ',' : '[', i);
    buffer_printf(&list, "]%c", 0);
    CallRules calls = { .format = sample_rules(TAGGED, test_arena()).calls };
    Buffer gbnf = buffer_make(test_arena(), GRAMMAR_TEXT_MAX);
    gbnf_write_gap(&gbnf);
    buffer_append_c(&gbnf, "root ::= calls\n");
    const Grammar *grammar;
    Error err;
    CHECK_OK(
        tools_read(json_literal((const char *)list.ptr), true, test_arena(), &calls.tools, &err),
        err);
    CHECK_OK(call_grammar_write(&gbnf, &calls, &err), err);
    CHECK_OK(grammar_compile(buffer_str(&gbnf), test_arena(), &grammar, &err), err);
    CHECK(gbnf.len < GRAMMAR_TEXT_MAX * 3 / 4);
}

TEST(tagged_parameters_are_found_behind_a_reference)
{
    Reader r = reader_of("{`$ref`: `#/$defs/a`, `$defs`: {`a`: {`properties`: {`n`: {`type`: "
                         "`integer`}}, `required`: [`n`]}}}");
    CHECK_STR(read_call(&r, ARGUMENT("n", "1")), "{`n`: 1}");
    CHECK_STR(read_call(&r, ""), FORBIDDEN);
    r = reader_of("{`properties`: {}, `additionalProperties`: true}");
    CHECK_STR(read_call(&r, ARGUMENT("n", "a")), "{`n`: `a`}");
    r = reader_of("{`additionalProperties`: false}");
    CHECK_STR(read_call(&r, ARGUMENT("n", "a")), FORBIDDEN);
    r = reader_of("{`properties`: {`n`: {}}, `anyOf`: [{`properties`: {`n`: {}}}]}");
    CHECK_STR(read_call(&r, ""), "{}");
}

TEST(tagged_parameters_of_branches_are_optional_and_keep_their_types)
{
    Reader r = reader_of("{`properties`: {`id`: {}}, `required`: [`id`], `oneOf`: ["
                         "{`properties`: {`do`: {`const`: `add`}, `n`: {`type`: `integer`}}},"
                         "{`allOf`: [{`$ref`: `#/$defs/b`}]}, {`$ref`: `#/$defs/loop`}], `$defs`: {"
                         "`b`: {`properties`: {`do`: {`const`: `drop`}, `id`: {`type`: `null`}}},"
                         "`loop`: {`anyOf`: [{`$ref`: `#/$defs/loop`}]}}}");
    CHECK_STR(read_call(&r, ARGUMENT("do", "add") ARGUMENT("n", "1") ARGUMENT("id", "a")),
              "{`do`: `add`, `n`: 1, `id`: `a`}");
    CHECK_STR(read_call(&r, ARGUMENT("id", "a") ARGUMENT("do", "drop")),
              "{`id`: `a`, `do`: `drop`}");
    CHECK_STR(read_call(&r, ARGUMENT("id", "a") ARGUMENT("do", "else")), FORBIDDEN);
    CHECK_STR(read_call(&r, ARGUMENT("do", "add")), FORBIDDEN);
}

TEST(tagged_value_meets_every_part_of_its_schema)
{
    CHECK_VALUES("{`allOf`: [{`type`: `boolean`}, {`const`: true}]}", { "True", "true" },
                 { "False", NULL });
    CHECK_VALUES("{`type`: `integer`, `allOf`: [{`type`: [`integer`, `null`]}]}", { "1", "1" },
                 { "None", NULL });
    CHECK_VALUES("{`const`: true, `enum`: [true, false]}", { "False", NULL });
    CHECK_VALUES("{`type`: [`string`, `null`], `anyOf`: [{`minLength`: 1}, {`type`: `null`}]}",
                 { "a", "`a`" }, { "None", "null" });
    CHECK_VALUES("{`type`: `string`, `enum`: [1, 2]}", { "1", "`1`" });
    CHECK_VALUES("{`type`: `integer`, `enum`: [`1`]}", { "1", "`1`" });
}

#define STRICT ", `strict`: true"

TEST(tagged_strict_tool_repeats_nothing_and_keeps_to_types)
{
    Reader r = reader_of(SEVEN "`required`: [`a`]}" STRICT);
    CHECK(!str_equal_c(read_call(&r, FIVE BLANK("f") BLANK("g")), FORBIDDEN));
    CHECK_STR(read_call(&r, BLANK("a") BLANK("g")), "{`a`: ``, `g`: ``}");
    CHECK_STR(read_call(&r, BLANK("a") BLANK("f") BLANK("f")), FORBIDDEN);
    r = reader_of(
        "{`properties`: {`v`: {`type`: [`string`, `integer`], `enum`: [`a`, 1.5, -2]}}}" STRICT);
    CHECK_STR(read_call(&r, ARGUMENT("v", "-2")), "{`v`: -2}");
    CHECK_STR(read_call(&r, ARGUMENT("v", "1.5")), FORBIDDEN);
}
