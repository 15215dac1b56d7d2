"""Seeded random templates give Jinja2's text, or fail where it fails. $SEED picks other ones."""

import os
import random
import re
import struct
import unicodedata

import reference

import lib

RANDOM = random.Random(int(os.environ.get("SEED") or 0))
VARIABLES = {
    "s": " aB c,d\u00e9\n\n\U0001f600 ß'x\t",
    "t": '<a>"b"\\\x7f\u200b',
    "n": 7,
    "f": 2.5,
    "xs": [3, 1, 2, 1],
    "ws": ["b", "A", "a", ""],
    "ds": [{"k": 2, "v": "x"}, {"k": 1, "v": "Y", "items": [None]}, {"k": 2}],
    "d": {"b": 1, "A": 0.25, "c": -3},
    "nested": {"k": [True, None, {}, [], 1.0, "é"]},
}

# A name in capitals stands for one of its choices; the first line of each has the simple ones.
GRAMMAR = {
    "STR": r"""s ; t ; '' ; 'a' ; ',' ; ' ' ; "B\n" ; 'é\u00e9\x41\101\q' ; 'a' "b" ; ' 12 ' ; '1.5'
        STR + STR ; ANY ~ ANY ; (STR * INT) ; STR[INT] ; STR[SLICE] ; STR|trim ; STR|trim(STR)
        ANY|string ; STR|upper ; STR|lower ; STR|capitalize ; STR|title ; STR.title() ; STR|reverse
        STR.strip(STR) ; STR.lstrip() ; STR.rstrip(STR) ; STR.replace(STR, STR) ; LIST|join(STR)
        STR|replace(STR, STR, INT) ; ANY|tojson ; ANY|tojson(indent=INT) ; STR.join(LIST)
        ANY|tojson(ensure_ascii=true, sort_keys=true, separators=(',', ':')) ; STR|indent
        STR|indent(INT, BOOL, blank=BOOL) ; '%s-%r%%' % (ANY, ANY) ; '{}{{{a}'.format(ANY, a=ANY)
        '%d'|format(INT) ; STR.removeprefix(STR) ; STR.removesuffix(STR) ; (STR|safe + STR) ~ ''""",
    "INT": """0 ; 1 ; 2 ; 3 ; (-1) ; (-2) ; n ; 1_0 ; true
        INT + INT ; INT - INT ; INT * INT ; INT // INT ; INT % INT ; (INT ** 2) ; (-INT) ; INT|abs
        ANY|length ; ANY|int ; STR.find(STR) ; STR.rfind(STR) ; STR.count(STR) ; xs|sum ; xs.0
        xs.index(INT) ; xs.count(INT) ; ds|sum(attribute='k') ; (INT / 2)|int""",
    "FLOAT": """f ; 0.1 ; 1.0 ; 1e20 ; 1.5e-7 ; (-0.0)
        FLOAT + INT ; FLOAT * FLOAT ; INT / INT ; INT - FLOAT ; (-FLOAT) ; ANY|float ; FLOAT|abs""",
    "BOOL": """true ; false ; True
        ANY == ANY ; ANY != ANY ; ANY < ANY ; INT <= FLOAT < INT ; STR >= STR ; LIST > LIST
        ANY in ANY ; STR not in STR ; INT in LIST ; (not ANY) ; BOOL and BOOL or not BOOL
        (ANY is TEST) ; (ANY is not TEST) ; STR.startswith(STR) ; STR.endswith((STR, STR))""",
    "TEST": """defined ; undefined ; none ; boolean ; integer ; float ; number ; string ; mapping
        sequence ; iterable ; callable ; true ; false ; odd ; even ; divisibleby 3 ; sameas none
        equalto(ANY) ; in(LIST) ; lt(ANY) ; ge(INT)""",
    "LIST": """xs ; ws ; ds ; [] ; nested.k ; (1, 'a') ; (n,)
        [ANY, ANY,] ; LIST + LIST ; (LIST * INT) ; LIST[SLICE] ; ANY|list ; LAZY|list ; LIST|sort
        STR.split() ; STR.split(STR) ; STR.split(STR, INT) ; STR.split(none, INT) ; STR.splitlines()
        STR.rsplit(STR, INT) ; STR.rsplit(maxsplit=INT) ; DICT|dictsort ; ws|sort(BOOL, BOOL)
        DICT|dictsort(by='value', reverse=BOOL) ; ds|sort(attribute='k', reverse=BOOL)""",
    "LAZY": """range(INT) ; range(INT, INT, INT) ; DICT.items() ; DICT.keys() ; DICT.values()
        DICT|items ; LIST|unique ; LIST|reverse ; LIST|select ; LIST|reject('string')
        LIST|select('>', INT) ; LIST|map('string') ; LIST|map('replace', STR, STR)
        ds|selectattr('v') ; ds|rejectattr('k', 'equalto', INT) ; LIST|map(attribute='v')
        ds|map(attribute='items.0', default=ANY)""",
    "DICT": """d ; nested ; {} ; ds[1]
        {STR: ANY, 'k': ANY} ; {INT: ANY} ; dict(DICT, b=ANY) ; DICT.copy()""",
    "SLICE": ": ; INT: ; :INT ; INT:INT ; ::-1 ; ::INT ; INT:INT:INT",
    "ANY": """STR ; INT ; FLOAT ; BOOL ; LIST ; DICT ; none ; missing ; x
        (STR) ; (INT) ; (BOOL) ; (LIST) ; (DICT) ; (FLOAT) ; ANY.k ; ANY[ANY] ; (ANY or ANY)
        (ANY and ANY) ; (ANY if ANY else ANY) ; (ANY if BOOL) ; ANY|default(ANY) ; ANY|d(ANY, true)
        LIST|first ; LIST|last ; LIST|max ; LIST|min ; DICT.get(STR) ; DICT.get('b', ANY)
        (ANY + ANY) ; (DICT['items'] is defined) ; (not xs|select("none"))""",
    "BODY": """a ; {{ x }} ; {{ ns.v }} ; {{ y }} ; {% set x = INT %} ; {% set ns.v = ns.v + 1 %}
        BODY BODY ; BODY BODY BODY ; {% if BOOL %}BODY{% elif x %}BODY{% else %}BODY{% endif %}
        {% for x in xs %}LOOP{% else %}BODY{% endfor %} ; {% set x, y = INT, STR %}
        {% for y in ws if ns.v < 3 %}LOOP LOOP{% endfor %} ; {% set y | upper %}BODY{% endset %}
        {% for x, y in d.items() %}LOOP{% endfor %} ; {% filter upper|trim %}BODY{% endfilter %}
        {% macro m(x, y=x) %}BODY{% endmacro %}BODY{{ m(INT) }}{{ m(y=STR) }}
        {% macro c() %}{{ caller(n) }}{{ varargs }}{% endmacro %}{% call(x) c(1) %}BODY{% endcall %}
        {% generation %}BODY{% endgeneration %}""",
    "LOOP": """BODY ; {{ loop.index }}{{ loop.first }} ; {{ loop.last }} ; {{ loop.previtem }}
        LOOP LOOP ; {{ loop.nextitem }} ; {{ loop.revindex0 }}{{ loop.length }} ; BODY LOOP
        {% if loop.index0 == INT %}{% break %}{% endif %} ; {{ loop.cycle('p', 'q') }}
        {% if BOOL %}{% continue %}{% endif %}""",
    "PAGE": """GAP ; x ; GAP GAP
        PAGEPAGE ; PAGEPAGEPAGE ; GAP{{SIGN 1 MINUS}}GAP ; GAP{#SIGN note SIGN#}GAP
        GAP{%SIGN if true SIGN%}PAGE{%SIGN endif SIGN%}GAP ; GAP{%SIGN set x = {1: {}} SIGN%}GAP
        GAP{%SIGN raw MINUS%}GAP{{ x }}GAP{%SIGN endraw SIGN%}GAP""",
}
CHOICES = {
    name: [line.strip().split(" ; ") for line in text.split("\n")] for name, text in GRAMMAR.items()
}
CHOICES["GAP"] = [["", " ", "\n", "\n\n", "\n  ", "\t", " \n", "\r\n", "\r", "\u3000", "\n\x0c"]]
CHOICES["SIGN"] = [["", "", "-", "+"]]
CHOICES["MINUS"] = [["", "-"]]


def generate(name, depth):
    lines = CHOICES[name] if depth > 0 or name in ("TEST", "LAZY") else CHOICES[name][:1]
    choice = RANDOM.choice([choice for line in lines for choice in line])

    def expand(part):
        text = generate(part[0], RANDOM.choice((depth - 1, depth - 1, 0)))
        has_postfix = choice[part.end() :].startswith((".", "["))
        return f"({text})" if has_postfix else text

    return re.sub("|".join(CHOICES), expand, choice)


def compare(templates, least_rendered, variables=VARIABLES):
    """What we call unsupported may differ, but little may be so, and most must render."""
    cases = [{"template": text, "messages": [], "keywords": variables} for text in templates]
    rendered, unsupported, differences = 0, 0, []
    for case, mine in zip(cases, reference.ours(cases), strict=True):
        expected = reference.theirs(case)
        if reference.agree(mine, expected):
            rendered += mine["status"] == "ok"
        elif "unsupported" in mine.get("error", ""):
            unsupported += 1
        else:
            differences.append(f"{case['template']!r}: {mine} is not {expected}")
    print(f"{len(cases)} cases: {rendered} rendered, {unsupported} unsupported")
    differences.sort(key=len)
    for difference in differences[:20]:
        print(difference[:400])
    assert not differences, f"{len(differences)} differ, such as {differences[0]}"
    assert rendered >= least_rendered * len(cases)
    assert unsupported <= 0.04 * len(cases)


@lib.test
def template_expressions_match_jinja2():
    names = ["STR", "STR", "INT", "FLOAT", "BOOL", "LIST", "LIST", "ANY"]
    expressions = [generate(name, RANDOM.randint(1, 3)) for name in names * 500]
    compare(["{{ " + expression + " }}" for expression in expressions], 0.6)


@lib.test
def template_statements_match_jinja2():
    start = "{% set ns = namespace(v=0) %}{% set x = 0 %}{% set y = 'y' %}"
    compare([start + generate("BODY", 4) + "{{ x }}{{ y }}" for _ in range(500)], 0.6)


@lib.test
def template_white_space_matches_jinja2():
    compare([generate("PAGE", 3) for _ in range(1500)], 1)


@lib.test
def template_floats_print_as_python():
    numbers = [struct.unpack("d", RANDOM.randbytes(8))[0] for _ in range(2000)]
    numbers += [2.0**exponent for exponent in range(-1074, 1024)]
    finite = [number for number in numbers if number - number == 0]
    compare(["{{ xs }}", "{{ xs|sort|tojson }}"], 1, {"xs": finite})


@lib.test
def template_characters_behave_as_in_python():
    if unicodedata.unidata_version != "14.0.0":
        lib.skip_unavailable("the case tables are Unicode 14's, and this Python's are not")
    every = map(chr, range(0xE0100))
    text = "".join(c for c in every if unicodedata.category(c) not in ("Cn", "Cs", "Lo"))
    each = "{% for c in s %}{{ c|lower }}{{ c|capitalize }}{% endfor %}"
    whole = ["s|upper", "[s]", "s.split()", "s.splitlines()", "s|tojson(true)", "'ΟΔΟΣ Σ'|lower"]
    compare([each] + ["{{ " + expression + " }}" for expression in whole], 1, {"s": text})


@lib.test
def template_dates_match_strftime():
    compare([f"{{{{ strftime_now('%{d} %-{d}') }}}}" for d in "YymdejwHIMSBbAapFTzZ"], 1)
