#include "rt/str.h"

#include <string.h>

#include "tests/harness.h"

/* Few letters, so that matches are common. */
static Str random_word(int64_t max_len)
{
    size_t len = (size_t)test_random_range(0, max_len);
    uint8_t *letters = test_alloc(len);
    for (size_t i = 0; i < len; i++)
        letters[i] = test_random() % 2 ? 'a' : 0xE9;
    return str_make(letters, len);
}

static int sign(int x)
{
    return (x > 0) - (x < 0);
}

TEST(str_find_and_compare_agree_with_libc)
{
    for (int i = 0; i < 5000; i++) {
        Str text = random_word(12), needle = random_word(4);
        const char *c_text = str_to_c(test_arena(), text),
                   *c_needle = str_to_c(test_arena(), needle);
        const char *found = strstr(c_text, c_needle), *last = strrchr(c_text, 'a');
        CHECK_EQ(str_find(text, needle), found ? found - c_text : -1);
        CHECK_EQ(str_find_last_byte(text, 'a'), last ? last - c_text : -1);
        CHECK_EQ(str_starts_with(text, needle), found == c_text);
        CHECK_EQ(sign(str_compare(text, needle)), sign(strcmp(c_text, c_needle)));
        CHECK_EQ(str_equal(text, needle), strcmp(c_text, c_needle) == 0);
    }
}

TEST(str_null_is_the_empty_string)
{
    Str none = str_from_c(NULL), copy;
    CHECK(str_equal(none, STR("")) && str_ends_with(none, none) && str_compare(none, none) == 0);
    CHECK_EQ(str_find(none, none), 0);
    CHECK_STR(str_trim(none), "");
    CHECK_STR(str_take_until(&none, ','), "");
    CHECK(str_copy(test_arena(), none, &copy) && copy.len == 0);
}

TEST(str_trims_splits_and_folds_case)
{
    Str list = STR("a,,b");
    CHECK_STR(str_take_until(&list, ','), "a");
    CHECK_STR(str_take_until(&list, ','), "");
    CHECK_STR(str_take_until(&list, ','), "b");
    CHECK_EQ(list.len, 0);
    CHECK_STR(str_trim(STR("\r\n\t a b\v\f")), "a b");
    CHECK(str_equal_nocase(STR("AZ-az"), STR("az-AZ")));
    CHECK(!str_equal_nocase(STR("@["), STR("`{")));
    CHECK(str_ends_with(STR("abc"), STR("bc")) && !str_ends_with(STR("c"), STR("bc")));
    CHECK(!str_to_c(test_arena(), STR("a\0b")));
    CHECK_EQ(str_hash(STR("a")), 0xAF63DC4C8601EC8C);
}

TEST(str_takes_little_endian_numbers_or_nothing)
{
    Str in = test_exact("\1\2\3\4\5\6\7\10\11\12\13\14\15\16\17\20", 16), rest;
    uint8_t u8;
    uint32_t u32;
    uint64_t u64;
    CHECK(str_take_u8(&in, &u8) && u8 == 1);
    CHECK(str_take(&in, 2, &rest));
    CHECK(str_take_u32le(&in, &u32) && u32 == 0x07060504);
    CHECK(str_take_u64le(&in, &u64) && u64 == 0x0F0E0D0C0B0A0908);
    CHECK(!str_take_u32le(&in, &u32) && !str_take(&in, UINT64_MAX, &rest));
    CHECK_STR(in, "\20");
}

TEST(str_parses_numbers_to_their_limits)
{
    uint64_t u;
    int64_t i;
    CHECK(str_parse_u64(STR("18446744073709551615"), &u) && u == UINT64_MAX);
    CHECK(str_parse_hex(STR("00fFffffffffffffff"), &u) && u == UINT64_MAX);
    CHECK(str_parse_i64(STR("-9223372036854775808"), &i) && i == INT64_MIN);
    CHECK(str_parse_i64(STR("9223372036854775807"), &i) && i == INT64_MAX);
    CHECK(!str_parse_u64(STR("18446744073709551616"), &u) && !str_parse_u64(STR("-0"), &u));
    CHECK(!str_parse_hex(STR("10000000000000000"), &u) && !str_parse_hex(STR("g"), &u));

    const char *bad[] = { "",
                          "-",
                          "+1",
                          " 1",
                          "1 ",
                          "1a",
                          "0x1",
                          "--1",
                          "1.0",
                          "9223372036854775808",
                          "-9223372036854775809" };
    for (size_t n = 0; n < COUNT_OF(bad); n++)
        CHECK_MSG(!str_parse_i64(str_from_c(bad[n]), &i), "'%s' was accepted", bad[n]);
}
