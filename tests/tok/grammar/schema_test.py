"""Schemas' grammars, against the jsonschema package, Pydantic and Python's own parsers."""

import datetime
import decimal
import enum
import ipaddress
import itertools
import json
import math
import random
import re
import uuid
from fractions import Fraction
from typing import Annotated, Literal

from trying import run, spelled

import lib

jsonschema = lib.need_module("jsonschema")
pydantic = lib.need_module("pydantic")

STRING, INTEGER, NUMBER, NULL = ({"type": name} for name in ("string", "integer", "number", "null"))


def record(properties, required=None, **more):
    required = list(properties) if required is None else required
    return {"type": "object", "properties": properties, "required": required} | more


def array(items, **more):
    return {"type": "array", "items": items} | more


def is_valid(schema, value):
    kind = jsonschema.validators.validator_for(schema)
    return kind(schema, format_checker=kind.FORMAT_CHECKER).is_valid(value)


def check_walks(schema, result, check=None):
    assert "error" not in result, (schema, result)
    assert result["walks"], schema
    for text in result["walks"]:
        value = json.loads(text)
        spelled(value).encode()  # no lone surrogate
        assert check(text) if check else is_valid(schema, value), (schema, text)


DRAFT4 = {"$schema": "http://json-schema.org/draft-04/schema#"}
DRAFT7 = {"$schema": "http://json-schema.org/draft-07/schema#"}
EXPRESSION = {"$ref": "#/$defs/e"}
OPERATIONS = [record({"left": EXPRESSION, "op": {"const": op}}) for op in "+-*"]

# A schema; values that it must take; values that it must not.
CASES = [
    (True, [None, 1.5, "x", [[], {}], {"a": {"b": [True]}}, -1e-05, 2**63], []),
    ({"description": "any", "x-vendor": 1, "default": 3}, [False, '\x00"\\\n😀é'], []),
    ({"type": ["string", "null", "boolean"]}, ["", None, True], [0, []]),
    (STRING | {"minLength": 2, "maxLength": 3}, ["a😀", "\n\n\n"], ["é", "abcd"]),
    (STRING | {"maxLength": 10**12}, ["a" * 3000], []),
    ({"enum": ["a", 'q"\\', 1, 2.5, None, [1], {"k": True}]}, ['q"\\', 2.5, None], ["b", 2]),
    ({"type": "integer", "enum": [1, "1", 7, 1.5, 12], "maximum": 9}, [1, 7], ["1", 1.5, 12]),
    ({"enum": ["ab", "abc", "b"], "pattern": "^a", "maxLength": 2}, ["ab"], ["abc", "b"]),
    ({"const": None}, [None], [0]),
    (record({"a": INTEGER, "b": STRING}), [{"a": 1, "b": ""}], [{"a": 1}, {"b": "", "a": "1"}]),
    (
        record({"a": NULL, "b": NULL, "c": NULL, "d": False}, ["b"]),
        [{"b": None}, {"a": None, "b": None}, {"b": None, "c": None}],
        [{}, {"a": None}, {"b": None, "d": 1}],
    ),
    (record({"a": NULL, "b": NULL}, []), [{}, {"a": None}, {"b": None}], [[]]),
    (record({}, ["x"]), [{"x": [1]}], [{}]),
    (record({"free": record({})}), [{"free": {}}, {"free": {"a": 1, "b": []}}], [{"free": 1}]),
    (record({'"\n é': NULL}), [{'"\n é': None}], [{}]),
    (
        record({"a": STRING, "ab": STRING}, [], additionalProperties=INTEGER),
        [{"a": "", "b": 1, "abc": 2, "": 3}, {"é": 0}],
        [{"a": 1}, {"ab": 1}, {"b": ""}],
    ),
    (
        {"type": "object", "minProperties": 1, "maxProperties": 2, "additionalProperties": NULL},
        [{"x": None}, {"x": None, "y": None}],
        [{}, {"x": None, "y": None, "z": None}],
    ),
    (
        record({"x1": {"maximum": 5}}, patternProperties={"^x": INTEGER, "y$": STRING}),
        [{"x1": 5, "x2": 9, "ay": ""}],
        [{"x1": 1.5}, {"x1": 1, "xy": 1}],
    ),
    ({"propertyNames": {"pattern": "^[a-c]+$", "maxLength": 2}}, [{"ab": 1}], [{"abc": 1}]),
    ({"propertyNames": {"enum": ["a", "b"]}}, [{"a": 1, "b": 2}, {}], [{"c": 1}]),
    (array(INTEGER, minItems=2, maxItems=3), [[1, 2], [1, 2, 3]], [[1], [1, 2, 3, 4]]),
    (array(INTEGER, maxItems=0), [[]], [[1]]),
    (array(False), [[]], [[1]]),
    ({"prefixItems": [STRING, INTEGER]}, [["", 1]], [[1, ""]]),
    (array(NULL, prefixItems=[STRING, INTEGER], minItems=1), [[""], ["", 1, None]], [["", None]]),
    (DRAFT7 | array([STRING], additionalItems=INTEGER), [["", 1, 2]], [["", ""]]),
    (array({"enum": ["a", "b", "a", 1]}, uniqueItems=True), [[], ["a", 1]], [["a", "a"]]),
    (DRAFT4 | INTEGER | {"minimum": 1, "exclusiveMinimum": True}, [2], [1]),
    (NUMBER | {"exclusiveMinimum": 0, "exclusiveMaximum": 1}, [0.5, 0.001], [0, 1, 1.0, -0.5]),
    (NUMBER | {"minimum": -1e308, "maximum": 1e308}, [-12.25], []),
    (INTEGER | {"minimum": -(2**53) + 1, "maximum": 2**53 - 1}, [0, 2**53 - 1], [2**53]),
    ({"anyOf": [STRING, array({"$ref": "#"})]}, ["", [["", []]]], [[1]]),
    ({"anyOf": [{"not": {}}, STRING]}, [""], [1]),
    (
        record({"a": NULL, "b": NULL}, [], anyOf=[{"required": ["a"]}, {"required": ["b"]}]),
        [{"a": None}, {"b": None}, {"a": None, "b": None}],
        [{}],
    ),
    ({"oneOf": [STRING, {"enum": [1, 2]}, NUMBER | {"minimum": 3}, array({})]}, ["", 2, 3.5], [0]),
    ({"oneOf": OPERATIONS, "$defs": {"e": INTEGER}}, [{"left": 1, "op": "-"}], [{"left": 1}]),
    ({"oneOf": [record({"a": NULL}), record({"b": NULL})]}, [{"a": None}, {"b": None}], [{}]),
    (
        {"allOf": [record({"a": NUMBER}), record({"a": INTEGER | {"minimum": 3}, "b": NULL})]},
        [{"a": 3, "b": None}],
        [{"a": 3.5, "b": None}, {"a": 2, "b": None}, {"a": 3}],
    ),
    (
        {"$ref": "#/definitions/a~1b%20c", "maxLength": 1, "definitions": {"a/b c": STRING}},
        ["x"],
        ["xy", 1],
    ),
    (array({"$ref": "#/prefixItems/0"}, prefixItems=[NULL]), [[None, None]], [[None, 1]]),
    (STRING | {"pattern": "^[a-z][a-z0-9]*$", "maxLength": 900}, ["a" * 900], ["a" * 901, "1"]),
    (STRING | {"pattern": "^a+-b+$", "minLength": 5, "maxLength": 6}, ["aa-bbb"], ["a-b", "a" * 5]),
    (STRING | {"pattern": r"^\S.*\S$", "maxLength": 999}, ["a" * 999], ["a" * 1000, "a "]),
    (STRING | {"pattern": "^a+b+c$", "maxLength": 999}, ["a" * 900 + "bc"], ["a" * 998 + "bc"]),
    (STRING | {"pattern": r"^[^[\]]+(\[\d+])?$"}, ["a", "a[1]"], ["a]", "a[b]"]),
    (STRING | {"pattern": "^(a|bbb)c?$", "maxLength": 3}, ["ac", "bbb"], ["bbbc"]),
    (STRING | {"format": "email", "pattern": r"^a\."}, ["a.b@c.org"], ["ab@c.org", "a.org"]),
]


@lib.test
def walks_satisfy_the_schema_and_valid_values_match():
    cases = []
    for schema, good, bad in CASES:
        assert all(is_valid(schema, value) for value in good), schema
        assert not any(is_valid(schema, value) for value in bad), schema
        texts = [spelled(value) for value in good + bad]
        cases.append({"schemas": [schema], "texts": texts, "walks": 40})
    for (schema, good, bad), result in zip(CASES, run(cases), strict=True):
        check_walks(schema, result)
        assert result["matches"] == [True] * len(good) + [False] * len(bad), (schema, result)


@lib.test
def optional_keys_can_follow_the_required():
    """Go sorts a schema's keys, so a model that begins with "title" must still reach "body"."""
    orders = [keys for count in range(5) for keys in itertools.product("abcd", repeat=count)]
    texts = ["{" + ", ".join(f'"{key}": null' for key in keys) + "}" for keys in orders]
    demands = [list(keys) for count in range(5) for keys in itertools.combinations("abcd", count)]
    schemas = [record(dict.fromkeys("abcd", NULL), required) for required in demands]
    results = run([{"schemas": [schema], "texts": texts} for schema in schemas])
    for required, result in zip(demands, results, strict=True):
        for keys, matches in zip(orders, result["matches"], strict=True):
            is_whole = len(set(keys)) == len(keys) and set(required) <= set(keys)
            in_order = list(keys) == sorted(keys) or list(keys[: len(required)]) == required
            assert matches == (is_whole and in_order), (required, keys)
    many = record(dict.fromkeys("abcdefgh", NULL), ["h"], additionalProperties=INTEGER)
    values = [dict.fromkeys(keys) | {"x": 1} for keys in ("agh", "hag", "hga")]
    [result] = run([{"schemas": [many], "texts": [spelled(v) for v in values], "walks": 20}])
    check_walks(many, result)
    assert result["matches"] == [True, True, False]


@lib.test
def a_small_set_comes_in_any_order():
    values = [
        list(items)
        for count in range(4)
        for items in itertools.product(range(0, 9, 2), repeat=count)
    ]
    small, large = (array({"enum": list(range(n))}, uniqueItems=True, minItems=1) for n in (8, 9))
    texts = [spelled(value) for value in values]
    results = run([{"schemas": [schema], "texts": texts} for schema in (small, large)])
    assert results[0]["matches"] == [is_valid(small, value) for value in values]
    assert results[1]["matches"] == [is_valid(large, v) and v == sorted(v) for v in values]


@lib.test
def alternatives_that_begin_alike_share_their_stacks():
    """Until its operator comes, each level could be any of three. jsonschema tries all 3^40."""

    def is_expression(value):
        if not isinstance(value, dict):
            return isinstance(value, int)
        return value["op"] in ("+", "-", "*") and is_expression(value["left"])

    deep = 1
    for _ in range(40):
        deep = {"left": deep, "op": "*"}
    schema = EXPRESSION | {"$defs": {"e": {"anyOf": [INTEGER, *OPERATIONS]}}}
    [result] = run([{"schemas": [schema], "texts": [spelled(deep), '{"left": 1}'], "walks": 40}])
    check_walks(schema, result, lambda text: is_expression(json.loads(text)))
    assert result["matches"] == [True, False]


def random_schema(rng, depth):
    """A schema, and a function that makes values near it with their keys in its order."""
    kind = rng.randrange(8 if depth else 4)
    if kind == 0:
        low = rng.randint(-20, 20)
        schema = INTEGER | {"minimum": low, "exclusiveMaximum": low + rng.randint(1, 30)}
        return schema, lambda: rng.randint(low - 2, low + 20)
    if kind == 1:
        schema = STRING | {"minLength": rng.randint(0, 2), "maxLength": rng.randint(2, 4)}
        return schema, lambda: "".join(rng.choices('aé"\n😀', k=rng.randint(0, 4)))
    if kind == 2:
        values = [1, "a", None, True, 2.5, "1"]
        return {"enum": rng.sample(values, 3)}, lambda: rng.choice(values)
    if kind == 3:
        return {"type": ["boolean", "null"]}, lambda: rng.choice([True, False, None, 0])
    parts = [random_schema(rng, depth - 1) for _ in range(rng.randint(1, 3))]
    if kind == 4:
        schema = array(parts[0][0], minItems=rng.randint(0, 2), maxItems=rng.randint(2, 3))
        return schema, lambda: [parts[0][1]() for _ in range(rng.randint(0, 3))]
    if kind == 5:
        return {"anyOf": [schema for schema, _ in parts]}, lambda: rng.choice(parts)[1]()
    named = dict(zip("abc", parts, strict=False))
    required = [name for name in named if rng.random() < 0.5]
    schema = record({name: part[0] for name, part in named.items()}, required)
    schema["additionalProperties"] = False
    return schema, lambda: {name: part[1]() for name, part in named.items() if rng.random() < 0.8}


@lib.test
def random_schemas_match_exactly_the_valid_values():
    rng = random.Random(1)
    made = [random_schema(rng, 3) for _ in range(150)]
    values = [[make() for _ in range(15)] for _, make in made]
    layouts = [{}, {"indent": 2}, {"separators": (",", ":")}, {"indent": "\t"}]
    cases = [
        {
            "schemas": [schema],
            "walks": 8,
            "texts": [spelled(v, **rng.choice(layouts)) for v in some],
        }
        for (schema, _), some in zip(made, values, strict=True)
    ]
    for (schema, _), some, result in zip(made, values, run(cases), strict=True):
        check_walks(schema, result)
        assert result["matches"] == [is_valid(schema, value) for value in some], (schema, some)


@lib.test
def random_combinations_are_sound_or_refused():
    rng = random.Random(2)
    schemas = [
        {keyword: [random_schema(rng, 2)[0] for _ in range(2)]}
        for keyword in ["oneOf", "allOf"] * 150
    ]
    taken = []
    results = run([{"schemas": [schema], "walks": 15} for schema in schemas])
    for schema, result in zip(schemas, results, strict=True):
        if "error" in result:
            assert re.search("'oneOf'.*overlap|no text can match", result["error"]), result
        else:
            check_walks(schema, result)
            taken += schema
    assert taken.count("oneOf") > 75 and taken.count("allOf") > 15, taken


@lib.test
def numbers_keep_to_their_bounds_and_steps():
    rng = random.Random(3)

    def number():
        return round(rng.uniform(-1, 1) * 10 ** rng.randint(0, 4), rng.randint(0, 2))

    def fits(schema, text):
        value, exact = Fraction(text), {k: Fraction(str(v)) for k, v in list(schema.items())[1:]}
        return (
            (schema["type"] == "number" or value.denominator == 1)
            and exact.get("minimum", value) <= value <= exact.get("maximum", value)
            and exact.get("exclusiveMinimum", -math.inf) < float(text)
            and float(text) < exact.get("exclusiveMaximum", math.inf)
            and value not in (exact.get("exclusiveMinimum"), exact.get("exclusiveMaximum"))
            and value % exact.get("multipleOf", value or 1) == 0
        )

    cases = []
    for _ in range(200):
        low, high = sorted([number(), number()])
        schema = {"type": rng.choice(["integer", "number"])}
        schema[rng.choice(["minimum", "exclusiveMinimum"])] = low
        schema[rng.choice(["maximum", "exclusiveMaximum"])] = high
        if rng.random() < 0.3:
            del schema[rng.choice(list(schema)[1:])]
        if rng.random() < 0.4:
            schema["multipleOf"] = rng.choice([1, 2, 7, 100, 0.01, 0.25, 1.5, 1200])
        near = [b + d for b in (low, high, 0, number()) for d in (0, 1, -1, 0.01, -0.01, 0.5)]
        near = {round(value, 2) for value in near} | {round(value) for value in near}
        texts = sorted(str(int(value) if value == int(value) else value) for value in near)
        cases.append({"schemas": [schema], "texts": texts, "walks": 20})
    for case, result in zip(cases, run(cases), strict=True):
        schema = case["schemas"][0]
        expected = [fits(schema, text) for text in case["texts"]]
        if "error" in result:
            assert "no text can match" in result["error"] and not any(expected), (schema, result)
            continue
        assert result["matches"] == expected, (case, result)
        assert all(fits(schema, text) for text in result["walks"]), (schema, result)


@lib.test
def bounded_numbers_take_exponents():
    """Any whose mantissa is in the range too. Otherwise 6.02e23 would come out as 6.02."""
    rng = random.Random(5)
    sizes = [0, 1e-7, 2.5e-4, 0.5, 1, 3.25, 10, 4500, 1e6]
    mantissas = [sign + digits for sign in ("", "-") for digits in ("1", "2.5", "4.50", "6.02")]
    exponents = ["e-34", "e-08", "e-7", "e-4", "E-1", "e0", "e+1", "e03", "e6", "e23"]
    texts = [mantissa + exponent for mantissa in mantissas for exponent in exponents]
    schemas = []
    for _ in range(100):
        low, high = sorted(rng.sample(sizes + [-size for size in sizes[1:]], 2))
        names = [rng.choice([f"m{end}", f"exclusiveM{end}"]) for end in ("inimum", "aximum")]
        bounds = rng.sample(list(zip(names, (low, high), strict=True)), rng.randint(1, 2))
        schemas.append(NUMBER | dict(bounds))
    results = run([{"schemas": [schema], "texts": texts, "walks": 10} for schema in schemas])
    for schema, result in zip(schemas, results, strict=True):
        check_walks(schema, result)
        fits = jsonschema.Draft202012Validator(schema).is_valid
        expected = [fits(float(m)) and fits(float(m + e)) for m in mantissas for e in exponents]
        assert result["matches"] == expected, schema


@lib.test
def a_class_that_needs_an_escape_takes_them_all():
    rng = random.Random(6)
    edges = [0x7F, 0xE9, 0x100, 0xFFF, 0xD7FF, 0xE000, 0xFFFF, 0x10400, 0x1F600, 0x10FFFE]
    codes = [edge + step for edge in edges for step in (-1, 0, 1)] + [0x0A, 0x1B, 0x27, 0x2F]
    chars = [chr(code) for code in codes if not 0xD800 <= code <= 0xDFFF]

    def escaped(char):
        units = char.encode("utf-16-be").hex(" ", 2).split()
        return "".join(rf"\u{rng.choice([unit, unit.upper()])}" for unit in units)

    texts = [f'"{escaped(char)}"' for char in chars] + [r'"\/"']
    patterns = [
        f"^[{rng.choice(['^', chr(9)])}%s-%s]$" % tuple(sorted(rng.sample(chars, 2)))
        for _ in range(40)
    ]
    patterns = [pattern.replace("\n", "\v") for pattern in patterns]
    cases = [
        {"schemas": [{"pattern": pattern}], "texts": texts, "walks": 5} for pattern in patterns
    ]
    for pattern, result in zip(patterns, run(cases), strict=True):
        check_walks({"pattern": pattern}, result)
        assert result["matches"] == [bool(re.search(pattern, c)) for c in [*chars, "/"]], pattern
    [letters] = run([{"schemas": [{"pattern": "^[a-z]$"}], "texts": ['"a"', r'"\u0061"']}])
    assert letters["matches"] == [True, False]


def random_pattern(rng, depth):
    kind = rng.randrange(8 if depth else 2)
    if kind < 2:
        return rng.choice(
            ["a", "b", '"', ".", "[ab]", "[^a]", r"\d", r"\W", r"[\s\\]", "é", r"\x61"]
        )
    if kind == 2:
        return rng.choice(["^", "$", *(f"(?{x}{random_pattern(rng, depth - 1)})" for x in "=!")])
    left, right = random_pattern(rng, depth - 1), random_pattern(rng, depth - 1)
    if kind == 3:
        return f"(?:{left}){rng.choice(['*', '+', '?', '{2}', '{1,2}', '{2,}', '*?'])}"
    return f"({left}|{right})" if kind == 4 else left + right


@lib.test
def patterns_agree_with_python():
    rng = random.Random(4)
    patterns = [rng.choice(["%s", "^%s$", "^%s"]) % random_pattern(rng, 4) for _ in range(250)]
    strings = ["".join(rng.choices('aaabb"1\\é\n', k=rng.randint(0, 5))) for _ in range(60)]
    texts = [spelled(string) for string in strings]
    cases = [{"schemas": [STRING | {"pattern": p}], "texts": texts, "walks": 4} for p in patterns]
    matched = 0
    for pattern, result in zip(patterns, run(cases), strict=True):
        if "must repeat" in result.get("error", ""):
            continue
        # ECMAScript's meanings.
        spaces = r"\s\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000\ufeff"
        same = pattern.replace("$", r"\Z").replace(".", r"[^\n\r\u2028\u2029]")
        search = re.compile(same.replace(r"\s", spaces), re.ASCII).search
        if "no text can match" in result.get("error", ""):
            result = {"matches": [False] * len(texts), "walks": []}  # noqa: PLW2901
        assert result["matches"] == [bool(search(string)) for string in strings], pattern
        assert all(search(json.loads(text)) for text in result["walks"]), (pattern, result)
        matched += sum(result["matches"])
    assert matched > 1500


@lib.test
def formats_are_read_by_python():
    def by_pydantic(kind):
        return pydantic.TypeAdapter(kind).validate_python

    formats = {
        "date": (datetime.date.fromisoformat, "2024-02-29", "2100-02-29"),
        "time": (datetime.time.fromisoformat, "23:59:59.5+01:00", "24:00:00Z"),
        "date-time": (
            datetime.datetime.fromisoformat,
            "2000-02-29T00:00:00Z",
            "2025-04-31T00:00:00Z",
        ),
        "duration": (by_pydantic(datetime.timedelta), "P1DT2H30M", "P"),
        "uuid": (uuid.UUID, str(uuid.UUID(int=7)), "1234"),
        "uuid4": (
            by_pydantic(pydantic.UUID4),
            str(uuid.UUID(int=7, version=4)),
            str(uuid.UUID(int=7)),
        ),
        "ipv4": (ipaddress.IPv4Address, "192.0.2.255", "192.0.2.256"),
        "ipv6": (ipaddress.IPv6Address, "2001:db8::1", "1::2::3"),
        "email": (lambda text: text.index("@"), "a.b+c@example.org", "a..b@example.org"),
        "hostname": (lambda text: text.encode("idna"), "a-b.example", "-a"),
        "uri": (lambda text: text.index(":"), "https://example.org:80/a%20b?c=d#e", "/a b"),
        "uri-reference": (str.encode, "../a?b", "a b"),
    }
    cases = [
        {"schemas": [STRING | {"format": name}], "texts": [f'"{good}"', f'"{bad}"'], "walks": 60}
        for name, (_, good, bad) in formats.items()
    ]
    for (name, (parse, _, _)), result in zip(formats.items(), run(cases), strict=True):
        assert result["matches"] == [True, False], name
        check_walks(name, result, lambda text, parse=parse: parse(json.loads(text)) is not None)


@lib.test
def formats_hold_the_values_that_people_write():
    long_url = "https://example.org/" + "path/" * 100 + "?key=" + "a%2Fbcdefgh" * 40
    addresses = [
        "http://localhost:11434/v1",
        "ssh://git@example.org/a.git",
        "postgres://ann:p%40ss@db:5432/x",
        "file:/tmp/a",
        "magnet:?xt=urn:btih:1",
    ]
    cases = [
        ({"format": "uri"}, addresses, ["http://a:b", "http://a@b@c", "//a", "http://a/ö"]),
        ({"format": "uri-reference"}, [*addresses, "//example.org/a", ""], [":a", "//a:b"]),
        ({"format": "iri"}, ["https://bücher.example/Köln?q=世界"], ["ö:a"]),
        (pydantic.TypeAdapter(pydantic.HttpUrl).json_schema(), [long_url], [long_url + "a" * 1200]),
        (
            {"format": "hostname", "maxLength": 253},
            ["xn--bcher-kva.example", "a" * 63 + ".eu-central-1.elb.example.org"],
            ["a" * 64, "a." + "b" * 64, "a-.b"],
        ),
        ({"format": "email"}, ["r&d=1@xn--bcher-kva.example"], ["a b@c.org"]),
        ({"format": "duration"}, ["PT2592000S"], ["PT1S1M"]),
    ]
    results = run(
        [
            {"schemas": [STRING | schema], "texts": [spelled(text) for text in good + bad]}
            for schema, good, bad in cases
        ]
    )
    for (schema, good, bad), result in zip(cases, results, strict=True):
        assert result.get("matches") == [True] * len(good) + [False] * len(bad), (schema, result)


@lib.test
def equal_strings_share_their_rules():
    site = pydantic.TypeAdapter(pydantic.HttpUrl).json_schema()
    schema = record({f"site{i}": site for i in range(20)}, [])
    [result] = run([{"schemas": [schema], "texts": ['{"site19": "https://example.org"}']}])
    assert result.get("matches") == [True], result


@lib.test
def a_tool_skips_a_format_that_its_pattern_contradicts():
    clock = STRING | {"format": "time", "pattern": r"^\d\d:\d\d$"}
    [result] = run([{"schemas": [clock], "lenient": True, "texts": ['"14:31"', '"14:31:00Z"']}])
    assert result.get("matches") == [True, False], result


class Colour(enum.Enum):
    RED = "red"
    GREEN = "green"


class Cat(pydantic.BaseModel):
    kind: Literal["cat"] = "cat"
    lives: Annotated[int, pydantic.Field(ge=0, le=9)]


class Dog(pydantic.BaseModel):
    kind: Literal["dog"] = "dog"
    weight: Annotated[float, pydantic.Field(gt=0)] = 1


class Person(pydantic.BaseModel):
    name: Annotated[str, pydantic.Field(max_length=8, pattern=r"^[A-Z][a-z]+$", description="!")]
    pet: Annotated[Cat | Dog, pydantic.Field(discriminator="kind")]
    colour: Colour = Colour.RED
    born: datetime.date | None = None
    friends: list["Person"]


class Stock(pydantic.BaseModel, extra="allow"):
    key: uuid.UUID
    price: Annotated[decimal.Decimal, pydantic.Field(max_digits=5, decimal_places=2)]
    pair: tuple[int, bool]
    colours: set[Colour]
    counts: dict[Colour, Annotated[int, pydantic.Field(multiple_of=5)]]
    site: pydantic.AnyUrl | None


@lib.test
def pydantic_reads_what_its_schemas_allow():
    lib.need_module("openai")
    strict = lib.need_module("openai.lib._pydantic").to_strict_json_schema
    schemas = [Person.model_json_schema(), strict(Person), Stock.model_json_schema()]
    ann = Person(name="Ann", pet=Dog(), friends=[Person(name="Bo", pet=Cat(lives=9), friends=[])])
    stock = Stock(
        key=uuid.UUID(int=1),
        price="12.50",
        pair=(1, True),
        colours={Colour.RED},
        counts={Colour.GREEN: 15},
        site="https://example.org/a",
        more=[1],
    )
    texts = [ann.model_dump_json(indent=2), stock.model_dump_json()]
    results = run([{"schemas": [schema], "walks": 40, "texts": texts} for schema in schemas])
    for schema, result in zip(schemas, results, strict=True):
        check_walks(schema, result)
    assert [result["matches"] for result in results] == [[True, False]] * 2 + [[False, True]]
    for result in results[:2]:
        check_walks(Person, result, Person.model_validate_json)


@lib.test
def white_space_and_digits_are_bounded():
    texts = ["[ 1]", "[  1]", "[\n" + " " * 40 + "1]", "[\n" + " " * 41 + "1]", "[\n\n1]", " [1]"]
    texts += [
        "[1] ",
        f"[{'9' * 19}]",
        f"[{'9' * 20}]",
        f"[0.{'9' * 21}]",
        "[1e999]",
        "[01]",
        "[1,]",
    ]
    [result] = run([{"schemas": [array(NUMBER)], "texts": texts}])
    assert [i for i, matches in enumerate(result["matches"]) if matches] == [0, 2, 7]


@lib.test
def options_nullable_and_several_schemas():
    def own(inner):
        return {"$ref": "#/$defs/x", "$defs": {"x": inner}}

    nullable = {"allOf": [{"enum": ["a"]}], "nullable": True}
    results = run(
        [
            {"schemas": [own(STRING), own(NULL)], "texts": ['""null', '""""']},
            {"schemas": [True], "object": True, "texts": ['{"a": [1, {}]}', "[]"]},
            {"schemas": [record({})], "object": True, "texts": ["{}", '{"a": 1}']},
            {"schemas": [nullable], "texts": ["null", '"b"', '"a"']},
            {"schemas": [INTEGER | {"format": "uint8"}], "texts": ["255", "256", "0"]},
        ]
    )
    assert [result["matches"] for result in results] == [[True, False]] * 3 + [
        [True, False, True]
    ] * 2


REFUSED = [
    ("not", {"not": STRING}),
    ("if", {"if": STRING, "then": STRING}),
    ("contains", {"contains": STRING}),
    ("uniqueItems", array(STRING, uniqueItems=True)),
    ("dependentRequired", {"dependentRequired": {"a": ["b"]}}),
    ("unevaluatedProperties", {"unevaluatedProperties": False}),
    ("minProperties", {"minProperties": 2}),
    ("maxProperties", record({"a": NULL, "b": NULL}, [], maxProperties=1)),
    ("multipleOf", {"multipleOf": 1024}),
    ("multipleOf", {"multipleOf": 0}),
    ("minimum", {"minimum": 1e30}),
    ("minimum", {"minimum": "1"}),
    ("minLength", {"minLength": -1}),
    ("oneOf", {"oneOf": [INTEGER, NUMBER]}),
    ("format", {"format": "postcode"}),
    ("pattern", {"pattern": r"(a)\1"}),
    ("pattern", {"pattern": r"\p{L}"}),
    ("pattern", {"pattern": "(?<=a)b"}),
    ("pattern", {"pattern": "(a"}),
    ("pattern", {"pattern": "^[[:alpha:]]+$"}),
    ("pattern", {"pattern": "^[^]]+$"}),
    ("pattern", {"pattern": "^[a-z&&[^x]]$"}),
    ("pattern", {"pattern": "^a{2}{3}$"}),
    ("pattern", {"pattern": "^a{2, 3}$"}),
    ("format", {"type": ["string", "null"], "format": "time", "pattern": "^..:..$"}),
    ("format", {"type": ["string", "null"], "format": "date-time", "maxLength": 19}),
    ("pattern", {"pattern": "a[ab]{40}$"}),
    ("$ref", {"$ref": "other.json#/a"}),
    ("$ref", {"$ref": "#/$defs/absent"}),
    ("$ref", {"$ref": "#/properties/x"}),
    ("anyOf", {"anyOf": [{"$ref": "#/properties/x"}, NULL]}),
    ("$dynamicRef", {"$dynamicRef": "#a"}),
    ("type", {"type": "float"}),
    ("required", {"required": True}),
    ("items", {"items": 3}),
    ("const", {"const": [1], "items": STRING}),
]


@lib.test
def what_cannot_be_enforced_is_refused_by_name_or_skipped_if_lenient():
    schemas = [record({"x": schema, "y": NULL}) for _, schema in REFUSED]
    strict = run([{"schemas": [schema]} for schema in schemas])
    lenient = run([{"schemas": [schema], "lenient": True, "walks": 3} for schema in schemas])
    for (name, _), refusal, result in zip(REFUSED, strict, lenient, strict=True):
        assert refusal.get("error", "").startswith(f"'{name}' under property 'x' "), (name, refusal)
        check_walks(record({"x": True, "y": NULL}), result)


@lib.test
def schemas_that_explode_meet_a_bound():
    doubling = {f"d{i}": {"allOf": [{"$ref": f"#/$defs/d{i + 1}"}] * 4} for i in range(14)}
    product = [{"anyOf": [{"minimum": i}, {"maximum": i}, NULL]} for i in range(15)]
    schemas = [{"$ref": "#/$defs/d0", "$defs": doubling | {"d14": True}}, {"allOf": product}]
    for result in run([{"schemas": [schema]} for schema in schemas]):
        assert "too large" in result["error"]
