#include <string.h>

#include "tests/tok/template/rendering.h"

static ChatRequest sample_request(void)
{
    ChatRequest request = request_of("[]");
    request.keywords = json_literal("{`xs`: [3, 1, 2], `d`: {`z`: 1.0, `items`: null, `a`: `é<'`},"
                                    " `numbers`: [1E2, -0, 0.10, 1e999, 18446744073709551615]}");
    return request;
}

static void check_cases(const TemplateCase *cases, size_t count)
{
    ChatRequest request = sample_request();
    for (size_t i = 0; i < count; i++)
        CHECK_STR(must_render(must_compile(cases[i].source), &request).text, cases[i].expected);
}

TEST(template_controls_white_space)
{
    static const TemplateCase cases[] = {
        { "", "" },
        { "a\r\nb\rc\n\n", "a\nb\nc\n" },
        { "\xEF\xBB\xBF{% if 1 %}\r\na{% endif %}\r\n", "a" },
        { "  {% if 1 %}\n  a\n  {% endif %}\nb", "  a\nb" },
        { "a  {% if 1 %} b{% endif %}", "a   b" },
        { "  {{ 1 }}\nb", "  1\nb" },
        { "a \n{{- 1 -}}\n b {#- c -#} d", "a1bd" },
        { "  {%+ if 1 +%}\na{% endif %}", "  \na" },
        { "{% raw %}{{ a }}{% endraw %}{{ {'a': {}} }}", "{{ a }}{'a': {}}" },
    };
    check_cases(cases, COUNT_OF(cases));
}

TEST(template_evaluates_expressions)
{
    static const TemplateCase cases[] = {
        { "{{ '\\x41\\u00e9\\101\\q\\'' \"}}\" }}", "AéA\\q'}}" },
        { "{{ -7 // 2 }} {{ -7 % 2 }} {{ 2 ** 3 ** 2 }} {{ 3 / 2 }} {{ 0.5 * 4 }}",
          "-4 1 64 1.5 2.0" },
        { "{{ 'a ' + ' b '|trim + 1|string ~ none }}", "a b1None" },
        { "{{ 0 or 'x' }} {{ [] and 1 }} {{ 'y' if 0 }}{{ 1 < 2 < 2 }}", "x [] False" },
        { "{{ 1 == 1.0 == true }} {{ 0.1 < 1 }} {{ numbers[4] > 2 ** 62 }}", "True True True" },
        { "{{ 'aé😀z'[1:-1] }} {{ 'aé😀'[::-1] }} {{ 'é😀'|length }} {{ xs[-1] }}", "é😀 😀éa 2 2" },
        { "{{ d['items'] }} {{ d.items()|first }} {{ d.get('q', 5) }}", "None ('z', 1.0) 5" },
        { "{{ q }}{{ q|length }} {{ q|default('a') }} {{ none|default('a') }}", "0 a None" },
        { "{{ 'a' is iterable }} {{ d is sequence }} {{ 0 is false }}", "True True False" },
        { "{{ 'a,b,c'.split(',', 1) }} {{ ' a  b '.split() }}", "['a', 'b,c'] ['a', 'b']" },
        { "{{ 'xaxé'.strip('éx') }} {{ 'ab'.replace('', '-') }} {{ 'ßé'|upper }}", "a -a-b- SSÉ" },
        { "{{ xs|sort|reject('eq', 2)|map('string')|join('+') }}", "1+3" },
        { "{{ 'a\\n\\nb'|indent(2) }}", "a\n\n  b" },
        { "{{ '<' + '>'|safe }}", "&lt;>" },
        { "{{ '%s=%d'|format('a', 1) }} {{ '{}{n}'.format(1, n=2) }}", "a=1 12" },
        { "{{ ('[1, {\"a\": true}]'|from_json)[1].a }}", "True" },
    };
    check_cases(cases, COUNT_OF(cases));
}

TEST(template_prints_values_as_python)
{
    static const TemplateCase cases[] = {
        { "{{ d }}", "{'z': 1.0, 'items': None, 'a': \"é<'\"}" },
        { "{{ d|tojson }}", "{\"z\": 1.0, \"items\": null, \"a\": \"é<'\"}" },
        { "{{ numbers|tojson }}", "[100.0, 0, 0.1, Infinity, 18446744073709551615]" },
        { "{{ '😀\\n\\x7f'|tojson(ensure_ascii=true) }}", "\"\\ud83d\\ude00\\n\\u007f\"" },
        { "{{ {'a': [1], 2: {}}|tojson(indent=1) }}", "{\n \"a\": [\n  1\n ],\n \"2\": {}\n}" },
        { "{{ ('\\t\\u200b',) }}", "('\\t\\u200b',)" },
    };
    check_cases(cases, COUNT_OF(cases));
}

TEST(template_runs_statements)
{
    static const TemplateCase cases[] = {
        { "{% for x in xs %}{{ loop.previtem }}{{ x }}{{ '.' if loop.last else ',' }}{% endfor %}",
          "3,31,12." },
        { "{% for x in xs if x > 1 %}{{ loop.index }}/{{ loop.length }} {% endfor %}", "1/2 2/2 " },
        { "{% for k, v in d|dictsort %}{{ k }}{% endfor %}{% for x in q %}{% else %}!{% endfor %}",
          "aitemsz!" },
        { "{% for x in range(9) %}{% if x is odd %}{% continue %}{% elif x > 4 %}{% break %}"
          "{% endif %}{{ x }}{% endfor %}",
          "024" },
        { "{% set n = 0 %}{% set ns = namespace(n=0) %}{% for x in xs %}{% set n = n + x %}"
          "{% set ns.n = ns.n + x %}{{ n }}{% endfor %} {{ n }} {{ ns.n }}",
          "312 0 6" },
        { "{% macro f(n, end='.') %}{{ n ~ f(n - 1) if n else end }}{% endmacro %}{{ f(3) }}",
          "321." },
        { "{% set s | upper %}a{{ 1 }}{% endset %}{% filter trim %} {{ s }} {% endfilter %}",
          "A1" },
        { "{% macro m() %}[{{ caller() }}]{% endmacro %}{% call m() %}a{% endcall %}", "[a]" },
        { "{% generation %}a{% endgeneration %}", "a" },
        { "{% set _ = xs.append(9) %}{{ xs.pop(0) }}{{ xs }}", "3[1, 2, 9]" },
        { "{% set _ = d.update(b=2) %}{{ d.pop('z') }}{{ d|list }}", "1.0['items', 'a', 'b']" },
        { "{% set a = 'x' + 'y' %}{% set b = a + '1' %}{% set c = a + '2' %}{{ a, b, c }}",
          "('xy', 'xy1', 'xy2')" },
        { "{% if false %}{{ 1|wordwrap }}{% endif %}", "" },
    };
    check_cases(cases, COUNT_OF(cases));
}

TEST(template_refuses_bad_syntax_with_its_line)
{
    static const TemplateCase cases[] = {
        { "\n\n{% include 'a' %}", "line 3: the statement 'include' is unsupported" },
        { "{{ 1 }}\n{{ 1|wordwrap }}", "line 2: the filter 'wordwrap' is unsupported" },
        { "{% if 1 %}\n{% endfor %}", "line 2: expected 'endif', but found 'endfor'" },
        { "{% for x in y %}\na", "line 2: expected 'endfor', but the template ends" },
        { "a\n{% endif %}", "line 2: 'endif' has no opening tag" },
        { "\n{{ 'a\n\n", "line 2: a string is not closed" },
        { "\n{{ a\n\n", "line 2: a tag is not closed by '}}'" },
        { "\n{# a\n\n", "line 2: a comment is not closed" },
        { "{{ 1 + -}}\n\n", "line 1: expected an expression, but found '}}'" },
        { "{{ .Prompt }}", "line 1: expected an expression, but found '.'" },
        { "{{ a ? b }}", "unexpected '?'" },
        { "{{ f(*a) }}", "unpacking arguments" },
        { "{% break %}", "'break' is outside a loop" },
        { "{{ '\\x4' }}", "2 hexadecimal digits" },
        { "\n\xFF", "line 2: the text is not valid UTF-8" },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const ChatTemplate *chat;
        Error err;
        Str source = test_exact(cases[i].source, strlen(cases[i].source));
        CHECK_MSG(!chat_template_compile(source, test_arena(), &chat, &err), "%s", cases[i].source);
        CHECK_CONTAINS(err.text, cases[i].expected);
    }
}

TEST(template_reports_failures_with_their_line)
{
    static const TemplateCase cases[] = {
        { "\n{{ 'a' + q }}", "line 2: 'q' is undefined" },
        { "{{ 'a'\n ~ d.q.r }}", "line 2: 'q' is undefined" },
        { "{{ 'a' + xs }}", "cannot apply '+' to a string and a list" },
        { "{% for x in none %}{% endfor %}", "cannot iterate over none" },
        { "{% set a, b = xs %}", "cannot unpack 3 values into 2 variables" },
        { "{% set d.a = 1 %}", "cannot set an attribute of a dict" },
        { "{{ 'a'.zfill(2) }}", "a string has no method 'zfill'" },
        { "{{ 'a'|trim(side=1) }}", "'trim' was given an unsupported argument" },
        { "{{ 1 // 0 }}", "division by zero" },
        { "{{ 0.1 + 0.2 }}", "needs floating point" },
        { "{{ 1 / 3 }}", "needs floating point" },
        { "{{ 2 ** 63 }}", "beyond 64 bits" },
        { "{% if true %}{{ 1|wordwrap }}{% endif %}", "the filter 'wordwrap' is unsupported" },
    };
    ChatRequest request = sample_request();
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        must_fail(cases[i].source, &request, CHAT_BAD_TEMPLATE, cases[i].expected);
}
