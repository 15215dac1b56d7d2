#include "tests/tok/template/rendering.h"
#include "tok/reply/history.h"

#define TURNS   "{% for m in messages %}<{{ m.role }}>{{ m.content }}{% endfor %}"
#define GRANITE "{# tools <|start_of_role|> <|tool_call|> #}"
#define HERMES  "{# tools <tool_call> \"arguments\" #}"
#define CALLS                                                                                      \
    "`tool_calls`: [{`function`: {`arguments`: `{\\`a\\`:1}`, `name`: `f`}}, "                     \
    "{`function`: {`name`: `g`}}]"
#define ROUND                                                                                      \
    "[{`role`: `assistant`, " CALLS "}, {`role`: `tool`, `name`: `g`, `content`: `G`}, "           \
    "{`role`: `tool`, `name`: `f`, `content`: `F`}]"
#define F "«{\"name\": \"f\", \"arguments\": {\"a\": 1}}»"
#define G "«{\"name\": \"g\", \"arguments\": {}}»"

static Str render(const char *source, const char *messages)
{
    ChatRequest request = request_of(messages);
    ChatPrompt prompt = { 0 };
    Error err;
    CHECK_OK(history_render(must_compile(source), &request, test_arena(), &prompt, &err) == CHAT_OK,
             err);
    return with_marks_shown(prompt);
}

TEST(history_shows_past_calls_to_a_template_that_does_not_read_them)
{
    CHECK_STR(render(GRANITE TURNS, "[{`role`: `assistant`, " CALLS "}]"),
              "<assistant><|tool_call|>[" F ", " G "]");
    CHECK_STR(render(HERMES TURNS, "[{`role`: `assistant`, `content`: `So`, " CALLS "}]"),
              "<assistant>«So»\n<tool_call>\n" F "\n</tool_call>\n<tool_call>\n" G
              "\n</tool_call>");
    CHECK_STR(render(HERMES "{{ m.tool_calls if m }}" TURNS, "[{`role`: `assistant`, " CALLS "}]"),
              "<assistant>");
    CHECK_STR(render(GRANITE TURNS, "[{`role`: `user`, " CALLS "}]"), "<user>");
}

TEST(history_gives_results_the_role_that_the_template_knows)
{
    CHECK_STR(render(GRANITE "{% for m in messages if m.role == 'tool_response' %}{{ m.content }}"
                             "{% endfor %}",
                     ROUND),
              "«FG»");
    CHECK_STR(render(GRANITE
                     "{{ messages[1].role in ('tool', 'tool_response') and messages[1].role }}",
                     ROUND),
              "tool");
}

TEST(history_pairs_results_by_name_among_channels)
{
    CHECK_STR(
        render("{# <|channel|> <|message|> #}{% for m in messages %}"
               "{{ m.tool_calls[0].function.name if m.tool_calls else m.content }}{% endfor %}",
               ROUND),
        "«fFgG»");
}
