/* Pieces are shown between bars. tests/tok/peers_test.py holds the rules to their expressions. */
#include "tok/split.h"

#include "tests/tok/toy.h"
#include "tok/unicode.h"

static bool append_piece(void *context, Str piece)
{
    Buffer *out = context;
    buffer_printf(out, "%s%.*s", out->len ? "|" : "", STR_ARG(piece));
    return true;
}

/* Splits `expected` with its bars taken out. */
static void check_split(SplitRule rule, const char *expected)
{
    Buffer text = buffer_make(test_arena(), SIZE_MAX);
    for (const char *c = expected; *c; c++)
        if (*c != '|')
            buffer_append_byte(&text, (uint8_t)*c);
    Buffer pieces = buffer_make(test_arena(), SIZE_MAX);
    uint64_t steps = 0;
    CHECK(split_text(rule, test_exact(text.ptr, text.len), append_piece, &pieces, &steps));
    CHECK_STR(buffer_str(&pieces), expected);
}

TEST(tok_split_gpt2)
{
    check_split(SPLIT_GPT2, "");
    check_split(SPLIT_GPT2, "I|'ll| say| '|twas|'|S|'re|al");
    check_split(SPLIT_GPT2, "a| 12345|b| ?!'|s");
    check_split(SPLIT_GPT2, "a|  | b|\n|\n|c|\t|d|  ");
    check_split(SPLIT_GPT2, "été| 中文|。|½٣|\u00A0|e|\u0301");
    check_split(SPLIT_GPT2, " ");
    check_split(SPLIT_GPT2, "'|r");
}

TEST(tok_split_qwen2)
{
    check_split(SPLIT_QWEN2, "I|'LL|y|'ſ|a|'x");
    check_split(SPLIT_QWEN2, "(a|\tb|\n|c| |1|2|3");
    check_split(SPLIT_QWEN2, "a| ?!\r\n\n| | b| \n \n|  ");
    check_split(SPLIT_QWEN2, "((|a|\u3000中");
}

TEST(tok_split_llama3)
{
    check_split(SPLIT_LLAMA3, "123|456|7| |½٣4|5|.|0|x");
    check_split(SPLIT_LLAMA3, "We|'Ve|.\n|  | go");
}

TEST(tok_split_qwen35)
{
    check_split(SPLIT_QWEN35, "e\u0301a|'S| !?| \u0301|!!|\u0301b|1|2");
}

TEST(tok_split_gpt4o)
{
    check_split(SPLIT_GPT4O, "HTTPServer|Error'S| I'LL|y|'x|123|4|;\n//|a");
    check_split(SPLIT_GPT4O, "A中|BC| Ж\u0301ж|Ж|\n|\u0301|AB| !\u0301|a");
}

TEST(tok_split_smollm)
{
    check_split(SPLIT_SMOLLM, "a|  |1|2|½| b|'s");
}

TEST(tok_split_default)
{
    check_split(SPLIT_DEFAULT, "it|'|s| |123|456|78| |+=|`|x| |«|a|»");
    check_split(SPLIT_DEFAULT, "12½|345|٣");
}

TEST(tok_split_takes_bad_utf8_as_symbols)
{
    check_split(SPLIT_GPT2, "x|\xFF\xC3!|y| \xE4\xB8");
    check_split(SPLIT_GPT2, "x|\xC1\x81\xED\xA0\x80|y"); /* an overlong A and a surrogate */
    check_split(SPLIT_QWEN2, "x|\xFFy|\xE4\xB8|z");      /* one character per byte */
}

TEST(tok_unicode_classes)
{
    CHECK_EQ(unicode_class(0x1C), CHAR_OTHER);
    CHECK_EQ(unicode_class(0x85), CHAR_SPACE);
    CHECK_EQ(unicode_class(0x200B), CHAR_OTHER);
    CHECK_EQ(unicode_class(0x2160), CHAR_NUMBER);
    CHECK_EQ(unicode_class(0x3002), CHAR_PUNCTUATION);
    CHECK_EQ(unicode_class(0x1C5), CHAR_UPPER);
    CHECK_EQ(unicode_class(0x20DD), CHAR_MARK);
    CHECK_EQ(unicode_class(0x105C0), CHAR_LETTER); /* new in Unicode 16 */
    CHECK_EQ(unicode_class(0x10940), CHAR_OTHER);  /* a letter since Unicode 17 */
    CHECK_EQ(unicode_class(0x323AF), CHAR_LETTER); /* the last one */
    CHECK_EQ(unicode_class(0x323B0), CHAR_OTHER);
    CHECK_EQ(unicode_class(0x10FFFF), CHAR_OTHER);
}
