#include "rt/format.h"

#include <stdio.h>

#include "rt/str.h"
#include "rt/utf8.h"
#include "tests/harness.h"

/* With room for all of the text, and for only a part of it. */
PRINTF_LIKE(1, 2) static void check_like_libc(const char *format, ...)
{
    size_t size = test_random() % 2 ? 200 : (size_t)test_random_range(1, 30);
    char *actual = test_alloc(size), *expected = test_alloc(size);
    va_list ours, theirs;
    va_start(ours, format);
    va_copy(theirs, ours);
    CHECK_EQ(format_vtext(actual, size, format, ours), vsnprintf(expected, size, format, theirs));
    va_end(ours);
    va_end(theirs);
    CHECK_STR(str_from_c(actual), expected);
}

TEST(format_agrees_with_libc)
{
    for (int i = 0; i < 2000; i++) {
        long long x = i ? (long long)test_random() >> test_random() % 64 : INT64_MIN;
        int width = (int)test_random_range(-24, 24);
        check_like_libc("%lld|%+lld|%*lld|%0*lld", x, x, width, x, width, x);
        check_like_libc("%zu|%llx|%016lX", (size_t)x, (unsigned long long)x, (unsigned long)x);
        check_like_libc("%d|%i|%-12u|%02x", (int)x, (int)x, (unsigned)x, (unsigned)x & 255);
        check_like_libc("100%%|%*s|%-5.*s|%3c|%s", width, "text", i % 4, "abc", 'c', "");
    }
}

TEST(format_stops_at_the_end_of_a_short_string)
{
    check_like_libc("%.40s|%.2s|%-6.4s|%.0s", str_to_c(test_arena(), STR("ab")), "abc", "abc", "a");
}

TEST(format_prints_a_str_whole)
{
    char text[8];
    CHECK_EQ(format_text(text, sizeof text, "%.*s|", STR_ARG(test_exact("a\0b", 3))), 4);
    CHECK_BYTES(text, "a\0b|", 5);
    format_hex(text, (const uint8_t *)"\x01\xAB\xFF", 3);
    CHECK_STR(str_from_c(text), "01abff");
}

TEST(format_errors_are_one_line_of_valid_text)
{
    Error err;
    CHECK(!fail(&err, "%.*s", STR_ARG(STR("a\nb\0c\x1B\xFF\xC2\x9B\xC3\xA9"))));
    CHECK_STR(str_from_c(err.text), "a?b?c????\xC3\xA9");
    error_set(&err, "context: %s", err.text);
    CHECK_CONTAINS(err.text, "context: a?b");

    for (int padding = 245; padding < 260; padding++) {
        error_set(&err, "%*s\xE2\x82\xAC and more text", padding, "");
        Str text = str_from_c(err.text);
        CHECK(text.len == sizeof err.text - 1 && str_ends_with(text, STR("...")));
        CHECK(utf8_is_valid(text));
    }
}
