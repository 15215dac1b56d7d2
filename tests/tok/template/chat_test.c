#include "tests/tok/template/rendering.h"
#include "tests/tok/toy.h"

#define TURNS(content)                                                                             \
    "{% for m in messages %}<{{ m.role }}>{{ " content " }}<end>{% endfor %}"                      \
    "{% if add_generation_prompt %}<assistant>{% endif %}"

static Str render(const char *source, const ChatRequest *request)
{
    return must_render(must_compile(source), request).text;
}

TEST(template_comes_from_the_file_and_tools_choose_it)
{
    Toy *toy = toy_bpe("gpt-2");
    const ChatTemplate *chat = NULL;
    Error err;
    CHECK(!chat_template_load(toy_open(toy), test_arena(), &chat, &err));
    CHECK_CONTAINS(err.text, "no chat template");

    toy_set_string(toy, "tokenizer.chat_template", "plain {{ tools }}");
    toy_set_string(toy, "tokenizer.chat_template.tool_use", "tools {{ tools }}");
    CHECK_OK(chat_template_load(toy_open(toy), test_arena(), &chat, &err), err);
    ChatRequest request = request_of("[]");
    request.tools = json_literal("[]");
    CHECK_STR(must_render(chat, &request).text, "plain None");
    request.tools = json_literal("[1]");
    CHECK_STR(must_render(chat, &request).text, "tools [1]");

    toy_set_string(toy, "tokenizer.chat_template.tool_use", "\n{% if %}");
    CHECK(!chat_template_load(toy_open(toy), test_arena(), &chat, &err));
    CHECK_CONTAINS(err.text, "tool_use chat template, line 2");
}

TEST(template_knows_what_it_names)
{
    const ChatTemplate *plain = must_compile("developer tools {{ m.tools }}{{ messages[0].role }}");
    const ChatTemplate *aware = must_compile("{{ tools or messages[0].role == 'developer' }}");
    CHECK(!chat_template_knows_tools(plain) && !chat_template_knows_developer(plain));
    CHECK(chat_template_knows_tools(aware) && chat_template_knows_developer(aware));
    ChatRequest request = request_of("[{`role`: `developer`}]");
    CHECK_STR(render(TURNS("m.content"), &request), "<system><end><assistant>");
    CHECK_STR(must_render(aware, &request).text, "True");
}

TEST(template_sees_prepared_messages)
{
    ChatRequest request =
        request_of("[{`role`: `assistant`, `content`: null, `name`: null, `reasoning`: `r`}]");
    CHECK_STR(render("{{ messages[0] }}", &request),
              "{'role': 'assistant', 'reasoning': 'r', 'content': '', 'thinking': 'r', "
              "'reasoning_content': 'r'}");
    request =
        request_of("[{`role`: `assistant`, `tool_calls`: ["
                   "{`function`: {`arguments`: `{\\`b\\`: 1.0, \\`a\\`: 2}`}}, "
                   "{`function`: {`arguments`: ``}}, {`function`: {`arguments`: `{oops`}}]}]");
    CHECK_STR(
        render("{{ messages[0].tool_calls|map(attribute='function.arguments')|list }}", &request),
        "[{'b': 1.0, 'a': 2}, {}, '{oops']");
}

TEST(template_continues_the_final_message)
{
    ChatRequest request =
        request_of("[{`role`: `user`, `content`: `So `}, {`role`: `assistant`, `content`: `So `}]");
    request.continue_final_message = true;
    CHECK_STR(with_marks_shown(must_render(must_compile(TURNS("m.content")), &request)),
              "<user>«So »<end><assistant>«So »");
    CHECK_STR(render(TURNS("m.content|trim"), &request), "<user>So<end><assistant>So");
    must_fail(TURNS("''"), &request, CHAT_BAD_REQUEST, "cannot be continued");
    request.messages = json_literal("[{`role`: `assistant`, `content`: [{`text`: `A`}, {}]}]");
    CHECK_STR(render(TURNS("m.content[0].text"), &request), "<assistant>A");
    request.messages = json_literal("[]");
    must_fail("", &request, CHAT_BAD_REQUEST, "no text to continue");
}

TEST(template_keeps_its_own_white_space_before_a_blank_final_message)
{
    const char *source = "{% for m in messages %}<{{ m.role }}>\n{{ m.content|trim }}<end>"
                         "{% endfor %}{% if add_generation_prompt %}<open>\n{% endif %}";
    static const TemplateCase cases[] = {
        { "[{`role`: `user`}, {`role`: `assistant`, `content`: ``}]", "<user>\n<end><open>\n" },
        { "[{`role`: `user`}, {`role`: `assistant`, `tool_calls`: []}]", "<user>\n<end><open>\n" },
        { "[{`role`: `user`}, {`role`: `assistant`, `content`: ` `}]",
          "<user>\n<end><assistant>\n" },
        { "[{`role`: `user`}, {`role`: `assistant`, `thinking`: `Hm`}]",
          "<user>\n<end><assistant>\n" },
        { "[{`role`: `assistant`}]", "<assistant>\n" },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        ChatRequest request = request_of(cases[i].source);
        request.continue_final_message = true;
        CHECK_STR(render(source, &request), cases[i].expected);
    }
}

TEST(template_does_not_continue_a_message_with_calls)
{
    ChatRequest request = request_of("[{`role`: `assistant`, `content`: `a`, `tool_calls`: [{}]}]");
    CHECK_STR(render(TURNS("m.content"), &request), "<assistant>a<end><assistant>");
    request.continue_final_message = true;
    must_fail(TURNS("m.content"), &request, CHAT_BAD_REQUEST, "has tool calls");
}

#define CALL(name, more)  "{`function`: {`name`: `" name "`}" more "}"
#define CALLS(one, other) "{`role`: `assistant`, `tool_calls`: [" one ", " other "]}"
#define F_AND_G           CALLS(CALL("f", ""), CALL("g", ""))
#define RESULT(more)      ", {`role`: `tool`" more "}"

TEST(template_sees_an_id_on_every_call_and_result)
{
    const char *source = "{% for m in messages %}{{ m.tool_calls|map(attribute='id')|join('+') }}"
                         "{{ m.tool_call_id }}{{ m.name }} {% endfor %}";
    static const TemplateCase cases[] = {
        { "[" F_AND_G RESULT("") RESULT("") ", " F_AND_G RESULT("") "]",
          "call00001+call00002 call00001 call00002 call00003+call00004 call00003 " },
        { "[" F_AND_G RESULT(", `name`: `g`") RESULT(", `name`: `f`") "]",
          "call00001+call00002 call00001f call00002g " },
        { "[" F_AND_G RESULT("") RESULT(", `name`: `f`") RESULT("") "]",
          "call00001+call00002 call00001f call00002 call00003 " },
        { "[" F_AND_G RESULT(", `name`: `g`, `tool_call_id`: `x`") "]", "call00001+x xg " },
        { "[" CALLS(CALL("f", ", `id`: `a`"), CALL("f", ", `id`: `b`")) RESULT(", `name`: `f`")
              RESULT(", `tool_call_id`: `a`") "]",
          "a+b a bf " },
        { "[" CALLS(CALL("f", ", `id`: ``"), CALL("g", ", `id`: null")) "]",
          "call00001+call00002 " },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        ChatRequest request = request_of(cases[i].source);
        CHECK_STR(render(source, &request), cases[i].expected);
    }
}

#define A_AND_B    CALLS(CALL("f", ", `id`: `a`"), CALL("f", ", `id`: `b`"))
#define ANSWER(id) RESULT(", `tool_call_id`: `" id "`")

TEST(template_sees_results_in_the_order_of_their_calls)
{
    const char *source = "{{ messages[1:]|map(attribute='tool_call_id', default='-')|join }}";
    static const TemplateCase cases[] = {
        { "[" A_AND_B ANSWER("b") ANSWER("a") "]", "ab" },
        { "[" A_AND_B ANSWER("b") ANSWER("x") ANSWER("a") "]", "axb" },
        { "[" A_AND_B ANSWER("b") ", {`role`: `user`}" ANSWER("a") "]", "b-a" },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        ChatRequest request = request_of(cases[i].source);
        CHECK_STR(render(source, &request), cases[i].expected);
    }
}

TEST(template_sees_no_empty_list_of_calls)
{
    ChatRequest request = request_of("[{`role`: `assistant`, `tool_calls`: [], `content`: `a`}]");
    CHECK_STR(render("{{ messages[0]|list }}", &request), "['role', 'content']");
}

TEST(template_gets_defaults_for_a_tool_only_if_it_fails_without)
{
    ChatRequest request = request_of("[]");
    request.tools = json_literal("[{`function`: {`name`: `f`}}]");
    CHECK_STR(render("{{ tools[0].function }}", &request), "{'name': 'f'}");
    CHECK_STR(render("{% set f = tools[0].function %}{{ f.name + f.description }}"
                     "{{ f.parameters.properties }}",
                     &request),
              "f{}");
    must_fail("{{ tools[0].function.other + '' }}", &request, CHAT_BAD_TEMPLATE, "'other'");
}

TEST(template_blames_the_request_for_its_faults)
{
    ChatRequest request = request_of("[]");
    ChatPrompt prompt;
    Error err;
    const ChatTemplate *strict = must_compile("{{ raise_exception('Roles must\\nalternate') }}");
    CHECK_EQ(chat_render(strict, &request, test_arena(), &prompt, &err), CHAT_BAD_REQUEST);
    CHECK_STR(str_from_c(err.text), "Roles must alternate");

    request.keywords = json_literal("{`messages`: []}");
    must_fail("", &request, CHAT_BAD_REQUEST, "'messages' cannot be given");
    request.keywords = json_literal("[]");
    must_fail("", &request, CHAT_BAD_REQUEST, "must be an object, not an array");
    request.tools = json_literal("{}");
    must_fail("", &request, CHAT_BAD_REQUEST, "tools must be an array");
    request = request_of("[{`role`: `user`}, {`role`: 1}]");
    must_fail("", &request, CHAT_BAD_REQUEST, "messages[1] must be an object with a string 'role'");
    request.messages = NULL;
    must_fail("", &request, CHAT_BAD_REQUEST, "messages must be an array, not nothing");
}

TEST(template_date_is_fixed_and_can_be_set)
{
    const char *source = "{{ strftime_now('%a %d %B %Y, day %j, %H:%M') }}";
    ChatRequest request = request_of("[]");
    Error err;
    CHECK_STR(render(source, &request), "Wed 01 January 2025, day 001, 00:00");
    CHECK_OK(chat_date_parse(STR("2000-12-31"), &request.date, &err), err);
    CHECK_STR(render(source, &request), "Sun 31 December 2000, day 366, 00:00");
    must_fail("{{ strftime_now('%Q') }}", &request, CHAT_BAD_TEMPLATE, "'%Q' is unsupported");

    static const char *const bad[] = { "", "2025-1-1", "2025-13-01", "2100-02-29", "01/02/2025" };
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        CHECK(!chat_date_parse(str_from_c(bad[i]), &request.date, &err));
}
