#include "int/decode/answer.h"

#include "rt/buffer.h"
#include "rt/str.h"
#include "tests/harness.h"

#define FFFD "\xEF\xBF\xBD"

static Answer start(const Str *stops, size_t stop_count)
{
    enum { MAX_BYTES = 64 };
    Arena mem;
    Error err;
    CHECK_OK(arena_create(&mem, answer_size(MAX_BYTES, stops, stop_count), &err), err);
    Answer answer;
    CHECK(answer_init(&answer, MAX_BYTES, stops, stop_count, &mem));
    return answer;
}

static Str shown(const Answer *answer)
{
    return str_make(answer->text, answer->released);
}

static Str shown_after(Answer *answer, const char *token)
{
    answer_append(answer, str_from_c(token));
    return shown(answer);
}

TEST(answer_holds_a_character_until_it_is_whole)
{
    Answer answer = start(NULL, 0);
    CHECK_STR(shown_after(&answer, "a\xF0\x9F"), "a");
    CHECK_EQ(answer_append(&answer, STR("\x98")), 1);
    CHECK_STR(shown(&answer), "a");
    CHECK_STR(shown_after(&answer, "\x80\xC3"), "a\xF0\x9F\x98\x80");
    CHECK_EQ(answer_append(&answer, STR("x\xE2\x82")), 8); /* after the U+FFFD for \xC3 */
    answer_finish(&answer);
    CHECK_STR(shown(&answer), "a\xF0\x9F\x98\x80" FFFD "x" FFFD);
}

TEST(answer_cuts_a_stop_that_starts_inside_a_token)
{
    const Str stops[] = { STR(""), STR("END") };
    Answer answer = start(stops, 2);
    CHECK_STR(shown_after(&answer, "the E"), "the ");
    CHECK_STR(shown_after(&answer, "NE"), "the EN");
    CHECK_STR(shown_after(&answer, "N"), "the EN");
    CHECK_STR(shown_after(&answer, "D more"), "the EN");
    CHECK(answer.stopped && answer.stop_index == 1);
    answer_finish(&answer);
    CHECK_STR(shown(&answer), "the EN");
}

TEST(answer_releases_a_stop_prefix_at_the_end)
{
    Answer answer = start(&STR("END"), 1);
    CHECK_STR(shown_after(&answer, "an EN"), "an ");
    answer_finish(&answer);
    CHECK_STR(shown(&answer), "an EN");
    CHECK(!answer.stopped);
}

TEST(answer_takes_the_earliest_match)
{
    const Str stops[] = { STR("c"), STR("bcd"), STR("bc") };
    Answer answer = start(stops, 3);
    CHECK_STR(shown_after(&answer, "abcd"), "a");
    CHECK_EQ(answer.stop_index, 1);
}

/* The rules again, from scratch at every step and by brute force. */
static Str expected_text(Str bytes, bool ended, const Str *stops, size_t stop_count, bool *stopped)
{
    Buffer clean = buffer_make(test_arena(), SIZE_MAX);
    while (bytes.len) {
        Utf8Char next = utf8_decode(bytes);
        if (next.status == UTF8_INCOMPLETE && !ended)
            break;
        buffer_append(&clean, next.status == UTF8_OK ? str_slice(bytes, 0, next.len) : STR(FFFD));
        bytes = str_skip(bytes, next.len);
    }
    Str text = buffer_str(&clean);
    size_t cut = STR_NOT_FOUND;
    for (size_t i = 0; i < stop_count; i++)
        cut = MIN(cut, str_find(text, stops[i]));
    *stopped = cut != STR_NOT_FOUND;
    for (size_t at = 0; at < text.len && !*stopped && !ended; at++)
        for (size_t i = 0; i < stop_count; i++)
            if (str_starts_with(stops[i], str_skip(text, at)))
                cut = MIN(cut, at);
    return str_slice(text, 0, MIN(cut, text.len));
}

static Str random_text(const char *const *pieces, size_t piece_count, int64_t length)
{
    Buffer text = buffer_make(test_arena(), SIZE_MAX);
    while (length--)
        buffer_append_c(&text, pieces[test_random() % piece_count]);
    return buffer_str(&text);
}

TEST(answer_agrees_with_brute_force)
{
    static const char *const characters[] = { "a", "a", "b", "\xC3\xA9", FFFD };
    static const char *const bytes[] = { "a", "a", "a", "b", "\xC3", "\xA9", "\xF0", "\xED" };
    size_t stopped_runs = 0;
    for (int round = 0; round < 3000; round++) {
        Str stops[2];
        for (size_t i = 0; i < 2; i++)
            stops[i] = random_text(characters, COUNT_OF(characters), test_random_range(2, 6));
        Answer answer = start(stops, 2);
        Str all = random_text(bytes, COUNT_OF(bytes), 30);
        for (size_t fed = 0, ended = 0; !answer.stopped && !ended;) {
            size_t len = (size_t)test_random_range(0, MIN(4, (int64_t)(all.len - fed)));
            ended = fed == all.len;
            if (ended)
                answer_finish(&answer);
            else
                answer_append(&answer, str_slice(all, fed, fed + len));
            fed += len;
            bool stopped = false;
            Str expected = expected_text(str_slice(all, 0, fed), ended, stops, 2, &stopped);
            CHECK(str_equal(shown(&answer), expected));
            CHECK_EQ(answer.stopped, stopped);
        }
        stopped_runs += answer.stopped;
    }
    CHECK(stopped_runs > 500 && stopped_runs < 2500);
}
