#include "int/decode/schedule/lookup.h"
#include "int/decode/schedule/pace.h"
#include "tests/harness.h"

TEST(lookup_takes_the_longest_match_and_then_the_latest)
{
    const int32_t tokens[] = { 1, 2, 3, 7, 2, 3, 8, 3, 9, 1, 2, 3, 5, 6, 2, 3 };
    Lookup lookup = { 0 };
    lookup_search(&lookup, tokens, 12);
    CHECK(lookup.source == 3 && lookup.strength == 3);
    lookup_search(&lookup, tokens, 16);
    CHECK(lookup.source == 12 && lookup.strength == 2);
    lookup_search(&lookup, tokens, 13);
    CHECK_EQ(lookup_chance(&lookup, 0), 0);
    lookup_search(&lookup, tokens, 1);
    CHECK_EQ(lookup.source, 0);
}

TEST(lookup_resumes_a_copy_after_an_edit)
{
    /* 10 to 29, with 21 again later; then a copy in which 99 replaces 20. */
    int32_t tokens[64];
    size_t length = 0;
    for (int32_t i = 10; i < 30; i++)
        tokens[length++] = i;
    tokens[length++] = 21;
    Lookup lookup = { 0 };
    for (int32_t i = 10; i <= 21; i++, length++) {
        lookup_search(&lookup, tokens, length);
        tokens[length] = i == 20 ? 99 : i;
        lookup_learn(&lookup, tokens, length, length + 1);
    }
    lookup_search(&lookup, tokens, length);
    CHECK_EQ(tokens[lookup.source], 22);
}

TEST(lookup_chance_follows_what_happens)
{
    for (int32_t next = 2; next <= 3; next++) {
        const int32_t tokens[] = { 1, 2, 1, next };
        Lookup lookup = { 0 };
        for (int i = 0; i < 200; i++) {
            lookup_search(&lookup, tokens, 3);
            lookup_learn(&lookup, tokens, 3, 4);
        }
        lookup_search(&lookup, tokens, 3);
        uint32_t chance = lookup_chance(&lookup, 0);
        CHECK(next == 2 ? chance > CHANCE_ONE * 9 / 10 : chance < CHANCE_ONE / 20);
        CHECK(chance <= CHANCE_ONE);
    }
}

static bool worth_guessing(uint64_t row_ns, size_t rows, uint32_t percent)
{
    Pace pace = pace_start();
    for (int i = 0; i < 100; i++) {
        pace_record(&pace, 1, 1000);
        pace_record(&pace, 5, 1000 + 4 * row_ns);
    }
    return yield_would_rise(pace_yield(&pace, rows), CHANCE_ONE * percent / 100, pace.row_cost);
}

TEST(pace_guesses_more_where_rows_are_cheap_and_the_batch_is_small)
{
    CHECK(worth_guessing(100, 1, 20) && !worth_guessing(100, 1, 5));
    CHECK(worth_guessing(500, 1, 60) && !worth_guessing(500, 1, 50));
    CHECK(!worth_guessing(500, 8, 90));
    CHECK(worth_guessing(1000000, 1, 90)); /* so the cost is measured again */
}
