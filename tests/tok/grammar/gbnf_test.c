#include "rt/utf8.h"
#include "tests/tok/grammar/following.h"

static Matcher *matcher_for(Str text)
{
    const Grammar *grammar;
    Error err;
    CHECK_OK(grammar_compile(test_exact(text.ptr, text.len), test_arena(), &grammar, &err), err);
    return matcher_create(grammar, small_vocabulary()->index, test_arena());
}

static const char *refusal_of(Str text)
{
    static Error err;
    const Grammar *grammar;
    CHECK_MSG(!grammar_compile(test_exact(text.ptr, text.len), test_arena(), &grammar, &err),
              "%.*s compiles", STR_ARG(text));
    return err.text;
}

static Str repeated(const char *before, const char *part, size_t count, const char *after)
{
    Buffer text = buffer_make(test_arena(), SIZE_MAX);
    buffer_append_c(&text, before);
    while (count--)
        buffer_append_c(&text, part);
    buffer_append_c(&text, after);
    return buffer_str(&text);
}

TEST(grammar_reads_the_notation)
{
    static const char *const cases[][3] = {
        /* A grammar, a text that matches, and one that does not. */
        { "root ::= \"a\" # \"b\"\n", "a", "ab" },
        { "# c\r\nroot ::=\r\n  x_1 |\r\n  \"b\"\r\n  | \"#\"\r\nx_1 ::= \"a\"\r\n", "#", "" },
        { "root ::= (\n \"a\" # c\n \"b\"\n)+", "abab", "aba" },
        { "root ::= | \"a\"", "", "b" },
        { "root ::= \"\\x41\\u00e9\\U0001F600\\t\\r\\n\\\\\\\"\\[\"", "Aé😀\t\r\n\\\"[", "A" },
        { "root ::= [\\xe9] [ぁ-ゟ]", "éの", "\xE9の" },
        { "root ::= [-+] [a-] [\\]\\-] [\\^^]", "--]^", "-b]^" },
        { "root ::= [^\\n\"]*", "a€", "a\"" },
        { "root ::= . .", "😀\n", "\xED\xA0\x80x" },
        { "root ::= \"ab\"{2}", "abab", "abb" },
        { "root ::= \"a\"{ 2 , } \"b\"{0,2} \"c\"{0}", "aaabb", "abb" },
        { "root ::= \"a\"{2}{3} \"b\"+?", "aaaaaa", "aaaa" },
        { "root ::= (\"a\"?){3,4} (\"b\"*)*", "abb", "aaaaa" },
        { "root ::= \"(\" root \")\" root | \"\"", "(()())()", "(()" },
        { "root ::= \"a\" [] | \"b\" loop | \"c\"\nloop ::= \"x\" loop", "c", "a" },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Matcher *matcher = matcher_for(str_from_c(cases[i][0]));
        CHECK_MSG(matches_whole(matcher, str_from_c(cases[i][1])), "%s", cases[i][0]);
        CHECK_MSG(!matches_whole(matcher, str_from_c(cases[i][2])), "%s", cases[i][0]);
    }
}

TEST(grammar_names_each_mistake_and_its_line)
{
    static const char *const cases[][2] = {
        { "", "no rule named 'root'" },
        { "root ::= a\na ::= \"x\"\n b\n", "line 3: rule 'b' is not defined" },
        { "root ::= \"a\"\n\nroot ::= \"b\"", "line 3: rule 'root' is defined twice" },
        { "\nroot = \"a\"", "line 2: expected a rule's name and ::= at 'root = \"a\"'" },
        { "root ::= \"a\")", "line 1: expected a rule's name and ::= at ')'" },
        { "root ::= \"a\n\n", "line 1: a literal has no closing quote" },
        { "root ::= [a\\", "line 1: a character class has no closing ]" },
        { "root ::= (\"a\"\nb ::= \"b\"", "line 1: a ( is never closed" },
        { "root ::= 'a'", "expected a name, a literal, a class or a group at ''a''" },
        { "root ::= *", "expected a name" },
        { "root ::= [\\d]", "unknown escape \\d" },
        { "root ::= \"\\x4\"", "needs 2 hexadecimal digits" },
        { "root ::= \"\\uD83D\"", "surrogate" },
        { "root ::= \"\\U00110000\"", "beyond Unicode" },
        { "root ::= \"\xE9\"", "not valid UTF-8" },
        { "root ::= [z-a]", "runs backwards" },
        { "root ::= \"a\"{3,2}", "run backwards" },
        { "root ::= \"a\"{2", "expected }, but the grammar ends" },
        { "root ::= \"a\"{99999999}", "count of repeats is over" },
        { "root ::= <[7]>", "token terminals" },
        { "root ::= !</think>*", "token terminals" },
        { "root ::= e\nn ::= [0-9]\ne ::= \" \"? (e \"+\" n) | n",
          "line 3: left recursion in rule 'e'" },
        { "root ::= \"a\" root", "no text can match" },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        CHECK_CONTAINS(refusal_of(str_from_c(cases[i][0])), cases[i][1]);
    CHECK_CONTAINS(refusal_of(repeated("root ::= ", "(", 100000, "")), "nested more than");
    CHECK_CONTAINS(refusal_of(repeated("root ::= ", "()", 300000, "")), "too large");
    CHECK_CONTAINS(refusal_of(repeated("", "        ", GRAMMAR_TEXT_MAX / 8, " ")), "the limit is");
}

TEST(grammar_literals_match_their_text)
{
    Buffer text = buffer_make(test_arena(), SIZE_MAX), gbnf = buffer_make(test_arena(), SIZE_MAX);
    for (uint8_t c = 0; c < 0x80; c++)
        buffer_append_byte(&text, c);
    buffer_append_c(&text, "é😀");
    buffer_append_c(&gbnf, "root ::= ");
    grammar_write_literal(&gbnf, buffer_str(&text));
    CHECK(matches_whole(matcher_for(buffer_str(&gbnf)), buffer_str(&text)));
}

static uint32_t code_near_an_edge(void)
{
    uint32_t code = (uint32_t)test_random_range(0, 0x10FFFF) >> test_random_range(0, 14);
    int64_t edge = code & ~((1U << test_random_range(0, 3) * 6) - 1);
    edge += test_random_range(-1, 1);
    return (uint32_t)MIN(MAX(edge, 0), 0x10FFFF);
}

TEST(grammar_classes_hold_exactly_their_characters)
{
    for (int round = 0; round < 60; round++) {
        uint32_t a = code_near_an_edge(), b = code_near_an_edge();
        uint32_t first = MIN(a, b), last = MAX(a, b);
        Buffer gbnf = buffer_make(test_arena(), SIZE_MAX);
        buffer_printf(&gbnf, "root ::= [%s\\U%08X-\\U%08X]", round % 2 ? "^" : "", first, last);
        Matcher *matcher = matcher_for(buffer_str(&gbnf));
        for (uint32_t i = 0; i < 2000; i++) {
            uint32_t code = i < 6 ? (i < 3 ? first : last) + i % 3 - 1 : code_near_an_edge();
            uint8_t bytes[UTF8_MAX_BYTES];
            Str text = str_make(bytes, utf8_encode(code, bytes));
            code = utf8_decode(text).code;
            CHECK_EQ(matches_whole(matcher, text), (code >= first && code <= last) != round % 2);
        }
    }
}

/* Each of these makes new states at every byte, so they pass through many collections. */
TEST(grammar_follows_long_counts_and_deep_nesting)
{
    Matcher *counted = matcher_for(STR("root ::= \"(\" root \")\" | [a-z]{0,100000}"));
    CHECK(matches_whole(counted, repeated("((", "a", 100000, "))")));
    CHECK(!matches_whole(counted, repeated("((", "a", 100001, "))")));
    CHECK(matches_whole(
        counted, repeated("", "(", 10000, str_to_c(test_arena(), repeated("", ")", 10000, "")))));
    CHECK(matches_whole(matcher_for(STR("root ::= (\"a\" root)?")), repeated("", "a", 200000, "")));
    CHECK(!matcher_gave_up(counted));
}

static size_t bytes_before_giving_up(const char *grammar)
{
    Matcher *matcher = matcher_for(str_from_c(grammar));
    size_t count = 0;
    while (matcher_accept_bytes(matcher, STR("a")))
        count++;
    CHECK(matcher_gave_up(matcher));
    CHECK(!matcher_may_end(matcher) && !matcher_may_continue(matcher) &&
          !matcher_allows(matcher, 'a'));
    matcher_restart(matcher);
    CHECK(!matcher_accept_token(matcher, 'a'));
    return count;
}

TEST(grammar_gives_up_at_the_same_step_every_time)
{
    const char *ambiguous = "root ::= \"a\" root root root \"b\"? | \"a\" root \"c\" | \"a\"";
    size_t count = bytes_before_giving_up(ambiguous);
    CHECK_MSG(count > 100, "gave up after %zu", count); /* as stacks, 2^100 and more */
    CHECK_EQ(bytes_before_giving_up(ambiguous), count);
}
