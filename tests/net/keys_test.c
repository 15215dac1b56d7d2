#include "net/keys.h"

#include "rt/str.h"
#include "tests/harness.h"

static KeyVerdict offer(const ApiKeys *keys, const char *fields)
{
    return keys_check(keys, &(HttpRequest){ .fields = str_from_c(fields) });
}

TEST(keys_are_read_from_a_typed_file_and_matched_whole)
{
    ApiKeys keys;
    Error err;
    Str text = STR("# staff\r\n\r\n  sk-one\t# Ann's\r\nt#wo\rthree=");
    CHECK_OK(keys_parse(text, test_arena(), &keys, &err), err);
    CHECK_EQ(keys.count, 3);
    CHECK_EQ(offer(&keys, "authorization: bearer   sk-one\r\n"), KEY_ACCEPTED);
    CHECK_EQ(offer(&keys, "X-Api-Key: t#wo\r\n"), KEY_ACCEPTED);
    CHECK_EQ(offer(&keys, "Authorization: Bearer dummy\r\nx-api-key: three=\r\n"), KEY_ACCEPTED);
    CHECK_EQ(offer(&keys, "x-api-key: sk-on\r\n"), KEY_WRONG);
    CHECK_EQ(offer(&keys, "x-api-key: sk-one1\r\n"), KEY_WRONG);
    CHECK_EQ(offer(&keys, "x-api-key: SK-ONE\r\n"), KEY_WRONG);
    CHECK_EQ(offer(&keys, "x-api-key: # staff\r\n"), KEY_WRONG);
    CHECK_EQ(offer(&keys, "Authorization: Basic sk-one\r\n"), KEY_MISSING);
    CHECK_EQ(offer(&keys, "Authorization: Bearer\r\nx-api-key:\r\n"), KEY_MISSING);
    CHECK_EQ(offer(&(ApiKeys){ 0 }, "x-api-key: dummy\r\n"), KEY_ACCEPTED);
}

TEST(keys_that_would_be_misread_are_refused_without_being_quoted)
{
    static const char *const cases[][2] = {
        { "", "no key" },
        { "\n# secret\n", "no key" },
        { "a\r\nsecret b", "line 2 has a space" },
        { "a\n\nsecret,b", "line 3 has a space or a comma" },
        { "\"secret\"", "line 1 is in quotes" },
        { "secret\xC2\xA0", "not visible ASCII" },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        ApiKeys keys;
        Error err;
        CHECK(!keys_parse(str_from_c(cases[i][0]), test_arena(), &keys, &err));
        CHECK_CONTAINS(err.text, cases[i][1]);
        CHECK(str_find(str_from_c(err.text), STR("secret")) == STR_NOT_FOUND);
    }
}
