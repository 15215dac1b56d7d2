#include "rt/utf8.h"

#include <locale.h>
#include <wchar.h>

#include "rt/str.h"
#include "tests/harness.h"

TEST(utf8_encodes_as_libc_does_and_decodes_back)
{
    if (!setlocale(LC_CTYPE, "C.UTF-8"))
        test_skip_unavailable("libc has no C.UTF-8 locale");
    for (uint32_t code = 0; code <= 0x10FFFF; code = code == 0xD7FF ? 0xE000 : code + 1) {
        uint8_t ours[UTF8_MAX_BYTES];
        char theirs[16];
        size_t len = utf8_encode(code, ours);
        CHECK_EQ(len, wcrtomb(theirs, (wchar_t)code, NULL));
        CHECK_BYTES(ours, theirs, len);
        Utf8Char c = utf8_decode(str_make(ours, len));
        CHECK(c.status == UTF8_OK && c.code == code && c.len == len);
        CHECK(len == 1 || utf8_decode(str_make(ours, len - 1)).status == UTF8_INCOMPLETE);
    }
}

TEST(utf8_replaces_the_maximal_subpart)
{
    static const struct {
        const char *bytes;
        uint32_t len;
    } cases[] = {
        { "\x80", 1 },         { "\xC1\xBF", 1 },         { "\xE0\x9F\xBF", 1 },
        { "\xED\xA0\x80", 1 }, { "\xF0\x8F\xBF\xBF", 1 }, { "\xF4\x90\x80\x80", 1 },
        { "\xF5\x80", 1 },     { "\xE2\x82z", 2 },        { "\xF0\x9F\x98\xC0", 3 },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Utf8Char c = utf8_decode(str_from_c(cases[i].bytes));
        CHECK(c.status == UTF8_INVALID && c.code == UTF8_REPLACEMENT);
        CHECK_EQ(c.len, cases[i].len);
    }
    CHECK_EQ(utf8_count(STR("a\xC3\xA9\xE2\x82z\xFF")), 5);
    CHECK_EQ(utf8_valid_prefix(STR("a\xC3\xA9\xE2\x82")), 3);

    uint8_t bytes[UTF8_MAX_BYTES];
    CHECK_STR(str_make(bytes, utf8_encode(0xD800, bytes)), "\xEF\xBF\xBD");
    CHECK_STR(str_make(bytes, utf8_encode(0x110000, bytes)), "\xEF\xBF\xBD");
}
