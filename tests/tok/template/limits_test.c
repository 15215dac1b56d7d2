#include <pthread.h>
#include <string.h>

#include "tests/tok/template/rendering.h"

typedef struct {
    Str source;
    Error err;
} Attempt;

static void *compile_and_render(void *context)
{
    Attempt *attempt = context;
    Json messages = json_make_array();
    const ChatTemplate *chat;
    ChatPrompt prompt;
    if (chat_template_compile(attempt->source, test_arena(), &chat, &attempt->err) &&
        !chat_render(chat, &(ChatRequest){ .messages = &messages }, test_arena(), &prompt,
                     &attempt->err))
        error_set(&attempt->err, "it rendered");
    return NULL;
}

/* The sanitizers' frames are larger than the product's, so this errs on the safe side. */
static void check_stops_within_the_stack(Str source, const char *message)
{
    Attempt attempt = { .source = source };
    pthread_attr_t attributes;
    pthread_t thread;
    CHECK(!pthread_attr_init(&attributes) && !pthread_attr_setstacksize(&attributes, 512 * KIB));
    CHECK(!pthread_create(&thread, &attributes, compile_and_render, &attempt));
    CHECK(!pthread_join(thread, NULL) && !pthread_attr_destroy(&attributes));
    CHECK_CONTAINS(attempt.err.text, message);
}

#define CYCLE "{% set a = [] %}{% set _ = a.append(a) %}"

TEST(template_recursion_is_bounded)
{
    static const char *const sources[] = {
        "{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}",
        "{% macro f(x=f()) %}{% endmacro %}{{ f() }}",
        "{% macro f() %}{% for x in 'a' if f() %}{% endfor %}{% endmacro %}{{ f() }}",
        "{% macro f() %}{% for x in 'a' %}{% set y %}{{ f() }}{% endset %}{% endfor %}{% endmacro "
        "%}"
        "{{ f() }}",
        "{% macro f() %}{% call f() %}{{ caller }}{% endcall %}{{ caller }}{% endmacro %}{{ f() }}",
        CYCLE "{{ a }}",
        CYCLE "{{ a|tojson }}",
        CYCLE "{{ a < a }}",
    };
    for (size_t i = 0; i < COUNT_OF(sources); i++)
        check_stops_within_the_stack(str_from_c(sources[i]), "recursion is more than 400 deep");
}

TEST(template_nesting_is_bounded)
{
    static const char *const cases[][4] = {
        /* the start, a part to repeat, the end, and the message */
        { "{{ ", "1 if 1 else ", "1 }}", "nested more than 100 deep" },
        { "{{ ", "-", "1 }}", "nested more than 100 deep" },
        { "", "{% if 1 %}", "", "nested more than 100 deep" },
        { "{{ ", "not ", "1 }}", "recursion" },
        { "{{ 1", " + 1", " }}", "recursion" },
        { "{{ 1", "|abs", " }}", "recursion" },
        { "{{ ''", ".strip()", " }}", "recursion" },
        { "{{ ''", "[:]", " }}", "recursion" },
        { "{% filter trim", "|trim", " %}{% endfilter %}", "recursion" },
        { "{{ 'a'|map(", "'map', ", ") }}", "recursion" },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Buffer source = buffer_make(test_arena(), SIZE_MAX);
        buffer_append_c(&source, cases[i][0]);
        for (int k = 0; k < 5000; k++)
            buffer_append_c(&source, cases[i][1]);
        buffer_append_c(&source, cases[i][2]);
        check_stops_within_the_stack(buffer_str(&source), cases[i][3]);
    }
    char brackets[1000] = "{{ ";
    memset(brackets + 3, '[', 400);
    memset(brackets + 403, ']', 400);
    memcpy(brackets + 803, " }}", 4);
    check_stops_within_the_stack(str_from_c(brackets), "nested more than 100 deep");
}

TEST(template_work_and_output_are_bounded)
{
    ChatRequest request = request_of("[]");
    must_fail("{{ range(100001) }}", &request, CHAT_TOO_LARGE, "more than 100000 items");
    must_fail("{{ 'a' * 65536 * 1025 }}", &request, CHAT_TOO_LARGE, "longer than 67108864 bytes");
    request.max_steps = 1000000;
    must_fail("{% set r = range(99999) %}{% for i in r %}{% for j in r %}{% endfor %}{% endfor %}",
              &request, CHAT_TOO_LARGE, "too many steps");
    must_fail("{{ 'a' * 9999 + 'b' in 'a' * 99999 }}", &request, CHAT_TOO_LARGE, "too many steps");
    must_fail("{{ [1] * 2 ** 62 }}", &request, CHAT_TOO_LARGE, "too many steps");
}

TEST(template_arguments_are_bounded)
{
    ChatRequest request = request_of("[]");
    Json keywords = json_make_object();
    request.keywords = &keywords;
    for (int i = 0; i <= 256; i++) {
        if (i == 256)
            CHECK_STR(must_render(must_compile("{{ k255 }}"), &request).text, "True");
        Buffer key = buffer_make(test_arena(), SIZE_MAX);
        buffer_printf(&key, "k%d", i);
        CHECK(json_set(&keywords, buffer_str(&key), json_make_bool(true), test_arena()));
    }
    must_fail("", &request, CHAT_BAD_REQUEST, "257 template arguments, and the limit is 256");
}

TEST(template_gathers_text_in_linear_space)
{
    ChatRequest request = request_of("[]");
    const ChatTemplate *chat =
        must_compile("{% set ns = namespace(s='') %}{% for i in range(10000) %}"
                     "{% set ns.s = ns.s + '0123456789' %}{% endfor %}{{ ns.s }}");
    size_t before = arena_mark(test_arena());
    CHECK_EQ(must_render(chat, &request).text.len, 100000);
    CHECK(arena_mark(test_arena()) - before < 4 * MIB);
}

/* Every allocation is made to fail in turn: the answer is an error, or else the right text. */
TEST(template_survives_a_full_arena)
{
    Str source = STR(
        "{% macro f(a, b='\\n') %}{{ a|tojson(sort_keys=true) ~ b }}{% endmacro %}"
        "{% set ns = namespace(s='') %}{% for m in messages if m.role %}"
        "{% set x, y = m.content.split()|sort %}{% set t | upper %}{{ x[::-1] }}"
        "{% endset %}{% set ns.s = ns.s + t + f(m.tool_calls[0].arguments) %}"
        "{% endfor %}{{ ns.s }}{{ {'a': [1.5]}|dictsort|map('last')|unique(attribute=0)|list }}");
    ChatRequest request = request_of("[{`role`: `user`, `content`: `cd ab`, `tool_calls`: "
                                     "[{`arguments`: `{\\`z\\`: 1, \\`k\\`: 2}`}]}]");
    const size_t size = 128 * KIB;
    Arena mem;
    Error err;
    CHECK_OK(arena_create(&mem, size, &err), err);
    for (size_t left = 0;; left += 16) {
        arena_rewind(&mem, 0);
        CHECK(left < size - KIB && arena_array(&mem, size - ARENA_BLOCK_OVERHEAD - left, 1));
        const ChatTemplate *chat;
        ChatPrompt prompt;
        if (!chat_template_compile(source, &mem, &chat, &err))
            continue;
        ChatStatus status = chat_render(chat, &request, &mem, &prompt, &err);
        if (status == CHAT_OK) {
            CHECK_STR(prompt.text, "BA{\"k\": 2, \"z\": 1}\n[[1.5]]");
            break;
        }
        CHECK_MSG(status == CHAT_TOO_LARGE, "%s", err.text);
    }
    arena_destroy(&mem);
}
