#include "int/eval/grading.h"

#include "rt/str.h"
#include "tests/harness.h"

typedef struct {
    const char *reply, *answer;
} Case;

static void check_cases(AnswerKind kind, const Case *cases, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        Str reply = str_from_c(cases[i].reply);
        Buffer out = buffer_make(test_arena(), SIZE_MAX);
        grading_canonical(kind, test_exact(reply.ptr, reply.len), &out);
        CHECK_MSG(str_equal_c(buffer_str(&out), cases[i].answer), "'%s' gives '%.*s'",
                  cases[i].reply, STR_ARG(buffer_str(&out)));
    }
}

TEST(grading_finds_numbers)
{
    static const Case cases[] = {
        { "She makes 9 * 2 = $<<9*2=18>>18 a day.\n#### 18", "18" },
        { "#### 1,450,000", "1450000" },
        { "The answer is $1,200.50, after 3 days.", "1200.5" },
        { "The answer is 2 * 2 = 4 bolts.", "4" },
        { "The answer is 18. Check: 9 + 8 = 17", "18" },
        { "**Answer:** 7\nThat took 2 steps", "7" },
        { "The answer is:\n\n42 apples in 3 bags", "42" },
        { "so \\boxed{-3.0} in step 2", "-3" },
        { "The answer is 5. No, the answer is 6.", "6" },
        { "The answer is 5, and no other answer is possible", "5" },
        { "#### Step 2\nHe has 30 left", "30" },
        { "#### 2. Add up\nHe has 30 left", "30" },
        { "The answer isn't 4; it is 9", "9" },
        { "pages 10-12", "12" },
        { "it fell to -$5", "-5" },
        { "1,2,3", "3" },
        { "12,3456", "3456" },
        { "about .50", "0.5" },
        { "-0.00", "0" },
        { "007", "7" },
        { "100.", "100" },
        { "The answer is 1/2.", "1/2" },
        { "so about 1 / 2", "1 / 2" },
        { "\\boxed{\\frac{3}{4}}", "\\frac{3}{4}" },
        { "\\boxed{-\\dfrac34}", "-\\dfrac34" },
        { "The answer is 2 1/2 cups", "2 1/2" },
        { "The answer is 2\\frac{1}{2}", "2\\frac{1}{2}" },
        { "The answer is 2½.", "2½" },
        { "\\frac{1", "\\frac{1" },
        { "The answer is 36/2 = 18", "18" },
        { "The answer is $18/day", "18" },
        { "The answer is −5.", "-5" },
        { "10−4", "4" },
        { "\\boxed{-\\$5}", "-5" },
        { "\\boxed{1{,}200}", "1200" },
        { "\\boxed{1\\,200,\\!000}", "1200000" },
        { "The answer is 18 (20 - 18 = 2).", "18" },
        { "The answer is 2 * (3 + 4) = 14 (as 7 = 3 + 4)", "14" },
        { "The answer is \\(9 * 2 = 18\\)", "18" },
        { "**Answer**: 7, in 2 steps", "7" },
        { "no idea - sorry.", "" },
        { "", "" },
    };
    check_cases(ANSWER_NUMBER, cases, COUNT_OF(cases));
}

TEST(grading_finds_texts)
{
    static const Case cases[] = {
        { " Paris.\n", "paris" },
        { "I think the answer is **New York**.\nBye", "new york" },
        { "Answer: \"yes\"", "yes" },
        { "The answer is \\boxed{\\frac{1}{2}}.", "\\frac{1}{2}" },
        { "\\boxed{\\text{Paris}}", "paris" },
        { "The answer is $\\textbf{Paris}$.", "paris" },
        { "\\text{a} or \\text{b}", "\\text{a} or \\text{b}" },
        { "'Paris'", "paris" },
        { "The answer is “Paris.”", "paris" },
        { "'90s", "'90s" },
        { "It is Paris", "it is paris" },
        { "The answer is", "" },
    };
    check_cases(ANSWER_TEXT, cases, COUNT_OF(cases));
}

TEST(grading_finds_the_last_grid)
{
    static const Case cases[] = {
        { "Input:\n11\n22\n\nOutput, 2x3:\n```\n123\n456\n```\nDone.", "123\n456" },
        { "1 2\r\n3 4\r\n", "12\n34" },
        { "So it is [[1, 2], [3, 4]].", "12\n34" },
        { "[\n  [1, 2],\n  [3, 4]\n]", "12\n34" },
        { "[[1, 2],\n [3, 4]]", "12\n34" },
        { "1234", "1234" },
        { "[[ no", "" },
        { "rule 3 applies", "" },
    };
    check_cases(ANSWER_GRID, cases, COUNT_OF(cases));
}

TEST(grading_tells_numeric_keys_from_texts)
{
    CHECK_EQ(grading_kind_of(STR("2 + 2\n#### 4\n")), ANSWER_NUMBER);
    CHECK_EQ(grading_kind_of(STR("-1,000.5")), ANSWER_NUMBER);
    CHECK_EQ(grading_kind_of(STR("3/4")), ANSWER_TEXT);
    CHECK_EQ(grading_kind_of(STR("Apollo 11")), ANSWER_TEXT);
    CHECK_EQ(grading_kind_of(STR("because\n#### no")), ANSWER_TEXT);
}

/* The letter after the last choice's stands for none. */
static void check_choices(const Str *choices, size_t choice_count, const Case *cases, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        size_t pick = grading_choice(str_from_c(cases[i].reply), choices, choice_count);
        CHECK_MSG('A' + pick == (size_t)cases[i].answer[0], "'%s' gives %zu", cases[i].reply, pick);
    }
}

TEST(grading_finds_choices)
{
    static const Str choices[] = { STR_INIT("water"), STR_INIT("A plant"), STR_INIT("air"),
                                   STR_INIT("A") };
    static const Case cases[] = {
        { "The answer is (C).", "C" },
        { "B is tempting, but the answer is **C** because", "C" },
        { "The answer is A. Or the answer is B.", "B" },
        { "Answer: B\nNo answer is Certain", "B" },
        { "\\boxed{D}", "D" },
        { " B. A plant", "B" },
        { "C", "C" },
        { "A", "A" },
        { "The answer is A plant.", "B" },
        { "Air", "C" },
        { "A cat sat down", "E" },
        { "The answer is F", "E" },
        { "The answer is Both", "E" },
        { "", "E" },
        { "**Answer**: B", "B" },
        { "\\boxed{\\text{B}}", "B" },
        { "The answer is option B.", "B" },
        { "The answer is option A here", "A" },
        { "The answer is \\(\\mathbf{C}\\)", "C" },
        { "The answer is A or B.", "E" },
        { "Answer: C\nNo, the answer is (A), (B) or (C)", "E" },
        { "The answer is **B**/**C**", "E" },
        { "The answer is A, and B is wrong", "A" },
        { "The answer is A because of B", "A" },
        { "The answer is A water", "A" },
        { "Answer: A good question", "E" },
    };
    check_choices(choices, COUNT_OF(choices), cases, COUNT_OF(cases));
}

TEST(grading_tells_the_pronoun_from_the_ninth_letter)
{
    static const Str choices[10] = { 0 };
    static const Case cases[] = {
        { "Answer: I think it is B.", "B" }, { "Answer: I do not know", "K" },
        { "Answer: I'm not sure", "K" },     { "The answer is B, I guess", "B" },
        { "The answer is I.", "I" },         { "The answer is I because", "I" },
        { "The answer is 'I'", "I" },        { "The answer is H or I", "K" },
    };
    check_choices(choices, COUNT_OF(choices), cases, COUNT_OF(cases));
}
