#include "int/eval/items.h"

#include "rt/str.h"
#include "tests/harness.h"

#define GOOD "{\"question\":\"q\",\"choices\":[\"x\",\"y\"],\"answer\":1}\n"
#define GPQA_NAMES                                                                                 \
    "Question,Correct Answer,Incorrect Answer 1,Incorrect Answer 2,Incorrect Answer 3,"            \
    "High-level domain\r\n"

static ItemList parse(const char *path, bool with_choices, const char *text)
{
    ItemList list = { test_arena(), .with_choices = with_choices };
    Error err;
    CHECK_OK(items_parse(&list, path, str_from_c(text), &err), err);
    return list;
}

static void check_refused(const char *path, bool with_choices, const char *text, const char *part)
{
    ItemList list = { test_arena(), .with_choices = with_choices };
    Error err;
    CHECK_MSG(!items_parse(&list, path, str_from_c(text), &err), "accepted %s", text);
    CHECK_CONTAINS(err.text, part);
}

TEST(items_have_one_meaning_in_every_published_shape)
{
    ItemList list = parse(
        "a.jsonl", true,
        GOOD
        "\r\n  \n"
        "{\"question\":\"q\",\"options\":[\"x\",\"y\"],\"answer\":\"B\",\"answer_index\":1}\r\n"
        "{\"question\":\"q\",\"choices\":{\"text\":[\"x\",\"y\"],\"label\":[\"1\",\"2\"]},"
        "\"answerKey\":\"2\"}\n"
        "{\"question\":{\"stem\":\"q\",\"choices\":[{\"text\":\"x\",\"label\":\"A\"},"
        "{\"text\":\"y\",\"label\":\"B\"}]},\"answerKey\":\"B\"}");
    CHECK_EQ(list.count, 4);
    CHECK_EQ(list.items[1].line, 4);
    CHECK_STR(list.items[0].choices[list.items[0].right], "y");
    uint8_t first[SHA256_BYTES], other[SHA256_BYTES];
    items_sha256(list.items, 1, first);
    for (size_t i = 1; i < list.count; i++) {
        items_sha256(list.items + i, 1, other);
        CHECK_BYTES(other, first, SHA256_BYTES);
    }
    list.items[1].right = 0;
    items_sha256(list.items + 1, 1, other);
    CHECK(memcmp(other, first, SHA256_BYTES) != 0);
}

TEST(items_of_gpqa_come_from_csv_with_the_right_answer_moved)
{
    Buffer text = buffer_make(test_arena(), SIZE_MAX);
    buffer_append_c(&text, GPQA_NAMES);
    for (int i = 0; i < 40; i++)
        buffer_printf(&text, "\"Say \"\"%d\"\",\r\nplease\",\"yes\n\",no,nay,never,Physics\r\n\r\n",
                      i);
    buffer_append_byte(&text, 0);
    ItemList list = parse("gpqa.CSV", true, (const char *)text.ptr);
    CHECK_EQ(list.count, 40);
    CHECK_STR(list.items[1].question, "Say \"1\",\nplease");
    CHECK_STR(list.items[1].category, "Physics");
    CHECK_EQ(list.items[1].line, 6);
    unsigned places = 0;
    for (const Item *item = list.items; item < list.items + list.count; item++) {
        CHECK_STR(item->choices[item->right], "yes");
        CHECK_STR(item->choices[(item->right + 3) % 4], "never");
        places |= 1U << item->right;
    }
    CHECK_EQ(places, 15);
}

TEST(items_in_csv_may_be_plain_questions)
{
    ItemList list =
        parse("a.csv", false, "id, question ,ANSWER\r1,Why?,Because.\r,,\r2,Sum?,\"1,000\"");
    CHECK_EQ(list.count, 2);
    CHECK_STR(list.items[0].key, "because");
    CHECK_STR(list.items[1].key, "1000");
}

TEST(items_of_a_puzzle_are_its_tests_and_do_not_show_their_key)
{
    ItemList list = parse("p.json", false,
                          "{\"train\": [{\"input\": [[1, 2]], \"output\": [[2], [1]]}],\n"
                          " \"test\": [{\"input\": [[3, 4]], \"output\": [[4], [3]]},\n"
                          "          {\"input\": [[5, 6]], \"output\": [[9, 9]]}]}");
    CHECK_EQ(list.count, 2);
    CHECK(!list.items[0].followup && list.items[1].followup);
    CHECK_STR(list.items[0].key, "4\n3");
    Str question = list.items[1].question;
    CHECK(str_find(question, STR("Input:\n12\nOutput:\n2\n1\n\nTest input:\n56\n")) !=
          STR_NOT_FOUND);
    CHECK(str_find(question, STR("99")) == STR_NOT_FOUND);
}

TEST(items_that_are_malformed_are_named_by_line)
{
    static const char *const cases[][2] = {
        { "{\"question\":", "invalid JSON at column" },
        { "[1]", "an item must be an object" },
        { "{\"choices\":[]}", "question must be a string, not nothing" },
        { "{\"question\":\" \"}", "question is empty" },
        { "{\"question\":\"q\",\"answer\":\"a\"}", "use 'engine eval answers'" },
        { "{\"question\":\"q\",\"choices\":[\"x\"],\"answer\":0}", "2 to 26 choices, not 1" },
        { "{\"question\":\"q\",\"choices\":[\"x\",null],\"answer\":0}", "a choice must be a" },
        { "{\"question\":\"q\",\"choices\":[\"x\",\"y\"]}", "index or letter, not nothing" },
        { "{\"question\":\"q\",\"choices\":[\"x\",\"y\"],\"answer\":2}", "answer 2 is none" },
        { "{\"question\":\"q\",\"choices\":[\"x\",\"y\"],\"answer\":-1}", "answer -1 is none" },
        { "{\"question\":\"q\",\"choices\":[\"x\",\"y\"],\"answer\":\"1\"}", "answer 1 is none" },
        { "{\"question\":\"q\",\"choices\":[\"x\",\"y\"],\"answer\":0,\"answer\":1}", "repeats" },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Buffer text = buffer_make(test_arena(), SIZE_MAX);
        buffer_printf(&text, GOOD "\n%s\n" GOOD "%c", cases[i][0], 0);
        check_refused("a.jsonl", true, (const char *)text.ptr, "a.jsonl, line 3: ");
        check_refused("a.jsonl", true, (const char *)text.ptr, cases[i][1]);
    }
    check_refused("a.jsonl", false, GOOD, "use 'engine eval choices'");
    check_refused("a.jsonl", false, "{\"question\":\"q\",\"answer\":\".\"}", "nothing to match");
    check_refused("a.csv", true, "Question;Correct Answer\n", "line 1: the first row must name");
    check_refused("a.csv", true, GPQA_NAMES "q,a,b\n", "line 2: 3 fields");
    check_refused("a.csv", true, GPQA_NAMES "\n\"q,a,b\n", "line 3: a quoted field is never");
    check_refused("a.csv", true, GPQA_NAMES "\"q\"x,a\n", "goes on after its closing quote");
    check_refused("a.csv", true, GPQA_NAMES "\xE9,a\n", "field 1 is not UTF-8");
    check_refused("p.json", false, "{\"train\":[{\"input\":[[1],[1,2]]}],\"test\":[{}]}", "differ");
    check_refused("p.json", false, "{\"train\":[{\"input\":[[10]]}],\"test\":[{}]}", "0 to 9");
    check_refused("p.json", false, "{\n\"train\": [\n  1,,\n]}", "line 3, column");
}
