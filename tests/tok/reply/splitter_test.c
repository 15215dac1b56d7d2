#include "rt/str.h"
#include "tests/harness.h"
#include "tests/tok/reply/splitting.h"

#define CALL(name, arguments)                                                                      \
    "<tool_call>\n{\"name\": \"" name "\", \"arguments\": " arguments "}\n</tool_call>"
#define PARAMETER(name, value) "<parameter=" name ">\n" value "\n</parameter>\n"
#define TAGGED_CALL(name, parameters)                                                              \
    "<tool_call>\n<function=" name ">\n" parameters "</function>\n</tool_call>"

/* In steps of every size. */
static void check(SplitRules rules, const char *text, const char *expected)
{
    Str reply = test_exact(text, str_from_c(text).len);
    for (size_t step = 1; step <= reply.len + 1; step++)
        CHECK_STR(split_in_steps(&rules, reply, step, test_arena()), expected);
}

static SplitRules rules_of(SampleFormat format)
{
    return sample_rules(format, test_arena());
}

TEST(splitter_leaves_plain_text_as_it_is)
{
    static const char *const texts[] = {
        " \n",
        "\n a é \n",
        "<thin",
        " <thinker>",
        "a<think>b</think>",
        "<tool_cal",
        "<<tool_call ",
        "[TOOL",
        "{\"name\": \"Bob\", \"parameters\": {}}",
        "{\"name\": \"f\"}",
        "{\"name\": \"f",
        "Use <tool_call>, or [TOOL_CALLS]!",
        "a {\"name\": \"f\", \"parameters\": {}}",
    };
    for (SampleFormat format = 0; format < SAMPLE_FORMATS; format++) {
        check(rules_of(format), "", "");
        for (size_t i = 0; i < COUNT_OF(texts); i++) {
            Buffer expected = buffer_make(test_arena(), SIZE_MAX);
            buffer_printf(&expected, "T(%s)", texts[i]);
            if (format != MISTRAL || !str_ends_with(str_from_c(texts[i]), STR("]!")))
                check(rules_of(format), texts[i], str_to_c(test_arena(), buffer_str(&expected)));
        }
    }
}

TEST(splitter_parts_reasoning_from_the_answer)
{
    SplitRules rules = rules_of(HERMES);
    check(rules, "\n<think>\nA </b> é\n\nB\n</think>\n\nYes </think> ",
          "R(A </b> é\n\nB)T(Yes </think> )");
    check(rules, "<think>\n\n</think>\n\nYes", "T(Yes)");
    check(rules, "<think>never closed </thi", "R(never closed </thi)");
    check(rules, "<think>a</think>\n", "R(a)");
    check(rules, "<think>" CALL("g", "{}") "</think>", "R(" CALL("g", "{}") ")");
    rules.opening = OPENING_THOUGHT;
    check(rules, "\nHm</think>Yes", "R(Hm)T(Yes)");
    rules.opening = OPENING_MID_THOUGHT;
    check(rules, " on</think>Yes", "R( on)T(Yes)");
    rules.opening = OPENING_MID_ANSWER;
    check(rules, " <think>a</think>", "T( <think>a</think>)");
}

#define NEXT              "<|end|><|start|>assistant"
#define ON(channel, text) "<|channel|>" channel "<|message|>" text

TEST(splitter_sorts_messages_by_channel_and_recipient)
{
    SplitRules rules = rules_of(HARMONY);
    check(rules, ON("analysis", " é <|en ") NEXT ON("final", "\nYes<|end|"),
          "R( é <|en )T(\nYes<|end|)");
    check(rules, ON("commentary", "a") NEXT ON("analysis", "") NEXT ON("analysis", "b"),
          "T(a)R(b)");
    check(rules,
          " to=functions.g" ON("commentary json", "{\"a\": \"" NEXT "\"} x") NEXT ON("final", "b"),
          "g({\"a\": \"" NEXT "\"})T(b)");
    check(rules, ON("analysis to=functions.weather <|constrain|>json", "{\"a"), "weather({\"a");
    check(rules, ON("commentary to=functions.h", "{}") NEXT ON("commentary to=g", "{}"),
          "R({})R({})");
    check(rules, ON("commentary to=assistant", "a") NEXT ON("commentary to=functions.g", "b"),
          "T(a)R(b)");
    check(rules, ON("analysis", "a") NEXT "<|channel|>fin", "R(a)");
    check(rules, ON("commentary to=functions.g", ""), "");
    check(rules, "<think>a</think><|end|>b", "T(<think>a</think>)T(b)");
    rules.inline_reasoning = rules.calls_only_first = true;
    check(rules, ON("analysis", "a") NEXT ON("final", NEXT),
          "T(" ON("analysis", "a<|end|>") ")T(" NEXT ")");
    rules = rules_of(HARMONY);
    rules.opening = OPENING_MID_THOUGHT;
    check(rules, "a" NEXT ON("final", "b"), "R(a)T(b)");
    rules.opening = OPENING_MID_ANSWER;
    check(rules, "to=a", "T(to=a)");
}

TEST(splitter_bounds_messages_and_headers)
{
    SplitRules rules = rules_of(HARMONY);
    rules.calls = NULL;
    Buffer reply = buffer_make(test_arena(), SIZE_MAX);
    for (size_t i = 0; i < 3 * (size_t)CALLS_MAX; i++)
        buffer_append_c(&reply, ON("final", "a") NEXT);
    CHECK_EQ(str_find(split_in_steps(&rules, buffer_str(&reply), 7, test_arena()), STR("<|")),
             127 * 4 + 3);
    buffer_clear(&reply);
    buffer_printf(&reply, "<|channel|>%0300d<|message|>", 0);
    CHECK_EQ(split_in_steps(&rules, buffer_str(&reply), 1, test_arena()).len, reply.len + 3);
}

TEST(splitter_can_keep_reasoning_inline_or_the_answer_exact)
{
    SplitRules rules = rules_of(HERMES);
    rules.inline_reasoning = true;
    check(rules, " <think>\nHm\n</think>\n\nYes\n", "T( <think>\nHm\n</think>\n\nYes\n)");
    check(rules, "<think>Hm </thi", "T(<think>Hm </thi)");
    check(rules, "<think>Hm</think>\n" CALL("g", "{}"), "T(<think>Hm</think>)g({})");
    rules = rules_of(HERMES);
    rules.exact_answer = rules.calls_only_first = true;
    check(rules, "<think>Hm</think>\n\n\n yes", "R(Hm)T(\n yes)");
    check(rules, "\"" CALL("g", "{}"), "T(\"" CALL("g", "{}") ")");
    check(rules, CALL("g", "{}") "\n" CALL("f", "{}"), "g({})f({})");
}

TEST(splitter_reads_hermes_calls)
{
    SplitRules rules = rules_of(HERMES);
    check(rules,
          "So:\n" CALL("f", "{\"s\": \"}\\\"\\\\\", \"n\": {}}") "\n" CALL("g", "{}") "\nOk\n",
          "T(So:)f({\"s\": \"}\\\"\\\\\", \"n\": {}})g({})T(Ok\n)");
    check(rules, "<<tool_call>{\"name\":\"g\",\"arguments\":{ }}</tool_call>\n", "T(<)g({ })");
    check(rules, CALL("f", "{\"s\": \"</tool_call>\"}"), "f({\"s\": \"</tool_call>\"})");
    check(rules, CALL("h", "{}"), "T(" CALL("h", "{}") ")");
    check(rules, CALL("g", "[]"), "T(" CALL("g", "[]") ")");
    check(rules_of(NO_CALLS), CALL("g", "{}"), "T(" CALL("g", "{}") ")");
}

TEST(splitter_leaves_a_cut_off_call_open)
{
    SplitRules rules = rules_of(HERMES);
    check(rules, "a <tool_call>\n{\"name\": \"wea", "T(a)");
    check(rules, "<tool_call>{\"name\": \"f\", \"arguments\": {\"s\": \"é", "f({\"s\": \"é");
    check(rules, "<tool_call>{\"name\": \"f\", \"arguments\": {}}</to", "f({})");
    check(rules_of(TAGGED), "<tool_call><function=f><parameter=s>\nab\n</", "f({\"s\": \"ab");
}

TEST(splitter_reads_bare_and_listed_calls)
{
    check(rules_of(LLAMA), " {\"name\": \"f\", \"parameters\": {\"n\": 1}}", "f({\"n\": 1})");
    check(rules_of(LLAMA), "{\"type\": \"function\", \"name\": \"g\", \"parameters\": {}}",
          "g({})");
    check(rules_of(LLAMA), "So<|python_tag|>{\"name\": \"g\", \"parameters\": {}}", "T(So)g({})");
    check(rules_of(GRANITE),
          "<|tool_call|>[{\"name\": \"g\", \"arguments\": {}}, {\"name\": \"f\", \"arguments\": "
          "{}}]a",
          "g({})f({})T(a)");
    check(rules_of(GRANITE), "a<tool_call>[{\"name\": \"g\", \"arguments\": {}}]", "T(a)g({})");
    check(rules_of(NEMO),
          "[TOOL_CALLS] [{\"name\": \"g\", \"arguments\": {}, \"id\": \"a1\"}, "
          "{\"name\": \"f\", \"arguments\": {}}]",
          "g({})f({})");
    check(rules_of(MISTRAL), "[TOOL_CALLS]g[CALL_ID]a1[ARGS]{}[TOOL_CALLS]f[ARGS]{}", "g({})f({})");
}

TEST(splitter_types_tagged_arguments_by_their_schema)
{
    SplitRules rules = rules_of(TAGGED);
    check(rules, TAGGED_CALL("g", ""), "g({})");
    check(rules, TAGGED_CALL("f", PARAMETER("s", "1") PARAMETER("n", "1") PARAMETER("b", "True")),
          "f({\"s\": \"1\", \"n\": 1, \"b\": true})");
    check(rules, TAGGED_CALL("f", PARAMETER("s", "None") PARAMETER("o", "None") PARAMETER("x", "")),
          "f({\"s\": \"None\", \"o\": null, \"x\": \"\"})");
    check(rules, TAGGED_CALL("f", PARAMETER("o", "None\n \"é\1</parameter>\n")),
          "f({\"o\": \"None\\n \\\"é\\u0001</parameter>\\n\"})");
}

TEST(splitter_stops_reading_calls_at_the_limit_and_gives_each_its_own_id)
{
    Buffer reply = buffer_make(test_arena(), SIZE_MAX);
    buffer_append_c(&reply, "<think>a</think>");
    for (size_t i = 0; i <= CALLS_MAX; i++)
        buffer_append_c(&reply, "b" CALL("g", "{}"));
    SplitRules rules = rules_of(HERMES);
    Splitter *splitter = splitter_create(&rules, reply.len, test_arena());
    splitter_update(splitter, buffer_str(&reply));
    splitter_finish(splitter);
    Parts parts = splitter_parts(splitter);
    CHECK_EQ(parts.count, 2 * CALLS_MAX + 2);
    CHECK_STR(parts.items[parts.count - 1].text, "b" CALL("g", "{}"));
    for (size_t i = 2; i < parts.count; i += 2)
        for (size_t j = 2; j < i; j += 2)
            CHECK(!str_equal(parts.items[i].id, parts.items[j].id));
}

TEST(splitter_gives_the_same_parts_for_any_steps_through_jumbled_markup)
{
    static const char *const pieces[] = {
        "<think>",
        "</think>",
        "<tool_call>",
        "</tool_call>",
        "<|tool_call|>[",
        "[TOOL_CALLS]",
        "[",
        "{\"name\": \"f\", \"arguments\": {",
        "{\"name\": \"g\", \"parameters\": {",
        "}",
        "}}",
        ", ",
        "]",
        "f[ARGS]{",
        "<tool_call><function=f>",
        "<parameter=o>\n",
        "\n</parameter>",
        "None",
        "</function>",
        "\n",
        " ",
        "\"",
        "\\",
        "é",
        "<",
    };
    for (int round = 0; round < 3000; round++) {
        size_t mark = arena_mark(test_arena());
        SplitRules rules = rules_of((SampleFormat)(round % SAMPLE_FORMATS));
        rules.inline_reasoning = test_random() % 4 == 0;
        rules.exact_answer = test_random() % 4 == 0;
        Buffer reply = buffer_make(test_arena(), SIZE_MAX);
        for (int64_t left = test_random_range(1, 14); left; left--)
            buffer_append_c(&reply, pieces[test_random() % COUNT_OF(pieces)]);
        Str whole = split_in_steps(&rules, buffer_str(&reply), SIZE_MAX, test_arena());
        Str stepped = split_in_steps(&rules, buffer_str(&reply), 1, test_arena());
        CHECK_MSG(str_equal(whole, stepped), "%.*s", STR_ARG(buffer_str(&reply)));
        arena_rewind(test_arena(), mark);
    }
}

/* The message is what follows the bar. */
static void check_opening(const char *text, Opening expected, const char *expected_said)
{
    Str message = str_from_c(text), lead = str_take_until(&message, '|'), said;
    Buffer prompt = buffer_make(test_arena(), SIZE_MAX);
    buffer_printf(&prompt, "%.*s%.*s", STR_ARG(lead), STR_ARG(message));
    uint8_t *marks = test_alloc(prompt.len);
    memset(marks, 1, lead.len);
    CHECK_EQ(opening_of_prompt((ChatPrompt){ buffer_str(&prompt), marks }, true, false, &said),
             expected);
    CHECK_STR(said, expected_said);
}

TEST(splitter_starts_where_the_prompt_ends)
{
    check_opening("<think>a</think>b\nassistant\n|", OPENING_TURN, "");
    check_opening("a<think>\n|", OPENING_THOUGHT, "");
    check_opening("a|<think>\n", OPENING_THOUGHT, "");
    check_opening("a<think>\n|So", OPENING_MID_THOUGHT, "");
    check_opening("<think></think>\n|<think>So", OPENING_MID_THOUGHT, "");
    check_opening("<think></think>\n|", OPENING_ANSWER, "");
    check_opening("a|<think>So</think>\n", OPENING_ANSWER, "");
    check_opening("a|<think>So</think>\n{\"a ", OPENING_MID_ANSWER, "{\"a ");
    check_opening("a|Write <think>", OPENING_MID_ANSWER, "Write <think>");
}
