#include <glob.h>
#include <stdio.h>
#include <string.h>

#include "rt/json.h"
#include "rt/str.h"
#include "tests/harness.h"

static Json parse(const char *text)
{
    Json root;
    Error err;
    CHECK_OK(json_parse(test_exact(text, strlen(text)), test_arena(), &root, &err), err);
    return root;
}

static Str written(Json value)
{
    Buffer out = buffer_make(test_arena(), SIZE_MAX);
    json_write_tree(&(JsonWriter){ .out = &out }, &value);
    return buffer_str(&out);
}

static void check_refused(const char *text, const char *message)
{
    Json root;
    Error err;
    CHECK(!json_parse(test_exact(text, strlen(text)), test_arena(), &root, &err));
    CHECK_CONTAINS(err.text, message);
}

TEST(json_keeps_key_order_and_number_text)
{
    CHECK_STR(written(parse("\xEF\xBB\xBF { \"z\": [1.0, -0, 1E+2, {}, []],\r\n\t\"a\": null }")),
              "{\"z\":[1.0,-0,1E+2,{},[]],\"a\":null}");
}

TEST(json_repeated_key_keeps_first_place_and_last_value)
{
    CHECK_STR(written(parse("{\"b\":1,\"\":2,\"\\u0062\":3,\"a\":4,\"b\":5,\"\":6}")),
              "{\"b\":5,\"\":6,\"a\":4}");
}

TEST(json_decodes_strings_exactly)
{
    Json root = parse("\"a\\u0000\\ud83d\\uDE00\\u00e9é\\/\\b\\f\\n\\r\\t\\\"\\\\\"");
    CHECK(str_equal(json_text(&root), STR("a\0😀éé/\b\f\n\r\t\"\\")));
    CHECK_STR(written(root), "\"a\\u0000😀éé/\\b\\f\\n\\r\\t\\\"\\\\\"");
}

TEST(json_errors_give_place_and_cause)
{
    check_refused("", "line 1, column 1: expected a value, but the text ends");
    check_refused("{\n \"é\": 1,\n}", "line 3, column 1: expected a key in double quotes");
    check_refused("[\"é\" 1]", "line 1, column 6: expected ',' or ']'");
    check_refused("01", "leading zero");
    check_refused("[NaN]", "expected a value");
    check_refused("{} {}", "more text after the value");
    check_refused("\"a\nb\"", "control character");
    check_refused("\"\\ud83d\"", "column 2: an escaped surrogate");
    check_refused("\"\\ude00\\ud83d\"", "column 2: an escaped surrogate");
    check_refused("\"\xED\xA0\x80\"", "not valid UTF-8");
    check_refused("\"\xC0\x80\"", "not valid UTF-8");
    check_refused("\xFF\xFE{", "UTF-16");
}

TEST(json_limits_depth)
{
    char text[2 * JSON_MAX_DEPTH + 3] = { 0 };
    memset(text, '[', JSON_MAX_DEPTH + 1);
    memset(text + JSON_MAX_DEPTH + 1, ']', JSON_MAX_DEPTH);
    CHECK_STR(written(parse(text + 1)), text + 1);
    check_refused(text, "nested more than 64 deep");
}

TEST(json_accessors_check_types_and_take_null)
{
    Json root = parse("{\"seed\":18446744073709551615,\"t\":0.5,\"list\":[true,\"7\",null]}");
    const Json *list = json_get(&root, "list");
    uint64_t seed = 0;
    int64_t number = 0;
    bool flag = false;
    CHECK(json_to_u64(json_get(&root, "seed"), &seed) && seed == UINT64_MAX);
    CHECK(!json_to_i64(json_get(&root, "t"), &number) && !json_to_i64(json_at(list, 1), &number));
    CHECK(json_to_bool(json_at(list, 0), &flag) && flag);
    CHECK(json_equals(json_at(list, 1), "7") && !json_equals(json_get(&root, "t"), "0.5"));
    CHECK(json_at(list, 2) && !json_present(json_at(list, 2)) && !json_at(list, 3));
    CHECK(!json_get(json_at(json_get(&root, "absent"), 0), "x") && !json_get(list, "x"));
    CHECK(json_count(list) == 3 && json_count(json_at(list, 1)) == 0);
}

TEST(json_builders_leave_a_parsed_tree_alone)
{
    Json parsed = parse("{\"a\":1}"), copy = parsed, list = json_make_array();
    for (int i = 0; i < 5; i++)
        CHECK(json_push(&list, json_make_bool(i % 2), test_arena()));
    CHECK(json_set(&copy, STR("a"), list, test_arena()));
    CHECK(json_set(&copy, STR("b"), json_make_string(STR("x")), test_arena()));
    CHECK_STR(written(copy), "{\"a\":[false,true,false,true,false],\"b\":\"x\"}");
    CHECK_STR(written(parsed), "{\"a\":1}");
}

TEST(json_writer_places_commas_and_mends_utf8)
{
    Buffer out = buffer_make(test_arena(), SIZE_MAX);
    JsonWriter w = { .out = &out };
    json_begin_array(&w);
    json_write_i64(&w, INT64_MIN);
    json_begin_object(&w);
    json_write_key(&w, "p");
    json_write_fixed(&w, -3, 2, 3);
    json_write_key(&w, "s");
    json_write_cstr(&w, "\xFFx\xE2\x82");
    json_end_object(&w);
    json_write_u64(&w, 7);
    json_end_array(&w);
    CHECK_STR(buffer_str(&out), "[-9223372036854775808,{\"p\":-0.750,\"s\":\"\uFFFDx\uFFFD\"},7]");
}

TEST(json_reports_a_full_arena)
{
    Str text = STR("{\"a\\n\":[1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17],\"b\":{\"c\":[[]]}}");
    bool parsed = false;
    for (size_t cap = 16; !parsed; cap += 16) {
        CHECK(cap <= json_parse_bound(text.len));
        Arena mem;
        Error err;
        Json root;
        CHECK_OK(arena_create(&mem, cap, &err), err);
        parsed = json_parse(text, &mem, &root, &err);
        if (!parsed)
            CHECK_CONTAINS(err.text, "not enough memory");
        arena_destroy(&mem);
    }
}

TEST(json_test_suite_is_accepted_and_refused_as_named)
{
    char pattern[4096];
    snprintf(pattern, sizeof pattern, "%s/[yn]_*.json", test_data_path("json"));
    glob_t found;
    CHECK_EQ(glob(pattern, 0, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const char *path = found.gl_pathv[i];
        Json root;
        Error err = { "accepted" };
        bool parsed = json_parse(test_read_file(path), test_arena(), &root, &err);
        CHECK_MSG(parsed == (strrchr(path, '/')[1] == 'y'), "%s: %s", path, err.text);
    }
    globfree(&found);
}
