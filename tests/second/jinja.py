"""As much of Jinja as common templates need for a chat with no tools. Whatever else is reached
raises Unchecked; an expression is only parsed when it is reached.

A plain `str` is the request's, and a `Text` has a mark for each character (docs/templates.md).
"""

import operator
import re
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from unchecked import Unchecked

Scope = dict[str, Any]
Expression = Callable[[Scope], Any]

STRING = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
INSIDE = rf"""(?:{STRING}|[^'"])*?"""
TAG = re.compile(rf"(\{{#.*?#\}}|\{{\{{{INSIDE}\}}\}}|\{{%{INSIDE}%\}})", re.DOTALL)
WORD = re.compile(rf"{STRING}|\w+|[=!<>]=|\S", re.DOTALL)


class Text(str):
    marks: list[bool]


def marked(text: str, marks: list[bool]) -> Text:
    result = Text(text)
    result.marks = marks
    return result


def own(text: str) -> Text:
    """The template's."""
    return marked(text, [True] * len(text))


def marks_of(text: str) -> list[bool]:
    return text.marks if isinstance(text, Text) else [False] * len(text)


def joined(*texts: str) -> Text:
    return marked("".join(texts), [mark for text in texts for mark in marks_of(text)])


def lstrip(text: str, characters: str | None = None) -> Text:
    rest = text.lstrip(characters)
    return marked(rest, marks_of(text)[len(text) - len(rest) :])


def rstrip(text: str, characters: str | None = None) -> Text:
    rest = text.rstrip(characters)
    return marked(rest, marks_of(text)[: len(rest)])


def strip(text: str, characters: str | None = None) -> Text:
    return lstrip(rstrip(text, characters), characters)


UNDEFINED = type("Undefined", (), {"__bool__": lambda _: False})()
CONSTANTS = {"true": True, "false": False, "none": None, "True": True, "False": False, "None": None}
FILTERS = {"trim": strip, "length": len}
METHODS = {"strip": strip, "lstrip": lstrip, "rstrip": rstrip}
METHODS |= {"startswith": str.startswith, "endswith": str.endswith, "get": dict.get}
TESTS = {
    "defined": lambda x: x is not UNDEFINED,
    "undefined": lambda x: x is UNDEFINED,
    "none": lambda x: x is None,
    "true": lambda x: x is True,
    "false": lambda x: x is False,
    "string": lambda x: isinstance(x, str),
    "mapping": lambda x: isinstance(x, dict),
}
COMPARISONS = {"==": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le}
COMPARISONS |= {">": operator.gt, ">=": operator.ge, "in": lambda a, b: a in b}
COMPARISONS |= {"not in": lambda a, b: a not in b}
SUMS = {"+": lambda a, b: joined(a, b) if isinstance(a, str) else a + b, "-": operator.sub}
LEVELS = COMPARISONS, SUMS, {"~": joined}, {"%": lambda a, b: operator.index(a) % b}


def member(value: Any, key: Any) -> Any:
    if isinstance(value, SimpleNamespace):
        return vars(value)[key]
    if isinstance(value, dict) and not hasattr(dict, key):
        return value.get(key, UNDEFINED)
    if isinstance(value, list):
        return value[key]
    raise Unchecked(f"a part of {type(value).__name__}")


def applied(function: Callable[..., Any], *operands: Expression) -> Expression:
    return lambda scope: function(*(operand(scope) for operand in operands))


def constant(value: Any) -> Expression:
    return lambda _: value


def literal(quoted: str) -> Text:
    return own(quoted[1:-1].encode("ascii", "backslashreplace").decode("unicode-escape"))


class Parser:
    """Each method reads one level of precedence, from the loosest to the tightest."""

    def __init__(self, source: str) -> None:
        self.words = [*WORD.findall(source), ""]

    def accept(self, phrase: str) -> bool:
        words = phrase.split(" ")
        found = self.words[: len(words)] == words
        del self.words[: len(words) * found]
        return found

    def expect(self, word: str) -> None:
        if not self.accept(word):
            raise Unchecked(f"'{self.words[0]}'")

    def conditional(self) -> Expression:
        yes = self.either()
        if not self.accept("if"):
            return yes
        test = self.either()
        self.expect("else")
        no = self.conditional()
        return lambda scope: yes(scope) if test(scope) else no(scope)

    def either(self) -> Expression:
        left = self.both()
        right = self.accept("or") and self.either()
        return (lambda scope: left(scope) or right(scope)) if right else left

    def both(self) -> Expression:
        left = self.negation()
        right = self.accept("and") and self.both()
        return (lambda scope: left(scope) and right(scope)) if right else left

    def negation(self) -> Expression:
        return applied(operator.not_, self.negation()) if self.accept("not") else self.binary(0)

    def binary(self, level: int) -> Expression:
        if level == len(LEVELS):
            return self.filtered()
        left = self.binary(level + 1)
        while sign := next(filter(self.accept, LEVELS[level]), None):
            left = applied(LEVELS[level][sign], left, self.binary(level + 1))
            if LEVELS[level] is COMPARISONS:
                break
        return left

    def filtered(self) -> Expression:
        value = applied(operator.neg, self.postfix()) if self.accept("-") else self.postfix()
        while self.accept("|"):
            value = applied(FILTERS[self.words.pop(0)], value)
        if self.accept("is not"):
            return applied(operator.not_, applied(TESTS[self.words.pop(0)], value))
        return applied(TESTS[self.words.pop(0)], value) if self.accept("is") else value

    def postfix(self) -> Expression:
        value = self.atom()
        while self.words[0] in (".", "[", "("):
            if self.accept("("):
                value = applied(operator.call, value, *self.items(")"))
            elif self.accept("["):
                value = applied(member, value, self.subscript())
            else:
                _, name = self.words.pop(0), self.words.pop(0)
                if self.accept("("):
                    value = applied(METHODS[name], value, *self.items(")"))
                else:
                    value = applied(member, value, constant(name))
        return value

    def subscript(self) -> Expression:
        parts = []
        while not parts or self.accept(":"):
            parts.append(constant(None) if self.words[0] in (":", "]") else self.conditional())
        self.expect("]")
        return parts[0] if len(parts) == 1 else applied(slice, *parts)

    def items(self, end: str) -> list[Expression]:
        """A keyword argument gives the pair of its name and its value."""
        items = []
        while not self.accept(end):
            if items:
                self.expect(",")
            if self.words[1] == "=":
                name, _ = self.words.pop(0), self.words.pop(0)
                items.append(applied(lambda *pair: pair, constant(name), self.conditional()))
            else:
                items.append(self.conditional())
        return items

    def atom(self) -> Expression:
        word = self.words.pop(0)
        if word == "(":
            (inner,) = self.items(")")
            return inner
        if word == "[":
            return applied(lambda *items: list(items), *self.items("]"))
        if word[0] in "'\"":
            return constant(literal(word))
        if word in CONSTANTS or not word.isidentifier():
            return constant(CONSTANTS[word] if word in CONSTANTS else int(word))
        return lambda scope: scope.get(word, UNDEFINED)


def evaluate(source: str, scope: Scope) -> Any:
    try:
        parser = Parser(source)
        expression = parser.conditional()
        parser.expect("")
        return expression(scope)
    except (Unchecked, LookupError, TypeError, ValueError, AttributeError) as error:
        raise Unchecked(f"this program's part of Jinja lacks {source[:60]!r}") from error


def statements(source: str) -> list[tuple[str, str]]:
    """Each is a keyword and the rest; text has the keyword '' and an output '{{'."""
    parts = TAG.split(re.sub(r"\r\n?", "\n", source).removeprefix("\ufeff").removesuffix("\n"))
    result = []
    for i in range(0, len(parts), 2):
        before, text, tag = parts[i - 1] if i else "", parts[i], "".join(parts[i + 1 : i + 2])
        if tag[:2] in ("{%", "{#") and tag[2] != "+":
            text = re.sub(r"(?<=\n)[^\S\n]+\Z" if i else r"(?:\A|(?<=\n))[^\S\n]+\Z", "", text)
        if before[-2:] in ("%}", "#}") and before[-3] != "+":
            text = text.removeprefix("\n")
        text = text.lstrip() if before[-3:-2] == "-" else text
        result.append(("", text.rstrip() if tag[2:3] == "-" else text))
        inside = re.sub(r"\A[-+]|[-+]\Z", "", tag[2:-2]).strip()
        if tag.startswith("{{"):
            result.append(("{{", inside))
        elif tag.startswith("{%"):
            result.append(re.fullmatch(r"(\w+)\s*(.*)", inside, re.DOTALL).groups())
    return result


def branches(rest: list[tuple[str, str]], head: tuple[str, str]) -> list[tuple[Any, list[Any]]]:
    """Takes an `if` or a `for` from the front of `rest`: each of its tags, with what follows it."""
    result, depth = [(head, [])], 0
    while (statement := rest.pop(0))[0] not in ("endif", "endfor") or depth:
        depth += (statement[0] in ("if", "for")) - (statement[0] in ("endif", "endfor"))
        if statement[0] in ("elif", "else") and not depth:
            result.append((statement, []))
        else:
            result[-1][1].append(statement)
    return result


def run(body: list[tuple[str, str]], scope: Scope, output: list[str]) -> None:
    rest = list(body)
    while rest:
        keyword, source = statement = rest.pop(0)
        if keyword == "":
            output.append(own(source))
        elif keyword == "{{" and isinstance(value := evaluate(source, scope), str):
            output.append(value)
        elif keyword == "set" and (found := re.fullmatch(r"(\w+\.)?(\w+)\s*=(.*)", source, re.S)):
            target = vars(scope[found[1][:-1]]) if found[1] else scope
            target[found[2]] = evaluate(found[3], scope)
        elif keyword == "if":
            for (word, test), inner in branches(rest, statement):
                if word == "else" or evaluate(test, scope):
                    run(inner, scope, output)
                    break
        elif keyword == "for" and (found := re.fullmatch(r"(\w+) in (.*)", source, re.S)):
            (_, inner), *otherwise = branches(rest, statement)
            items = evaluate(found[2], scope)
            items = [] if items is UNDEFINED else items
            if otherwise or not isinstance(items, list):
                raise Unchecked(f"this program's part of Jinja lacks the loop {source[:60]!r}")
            for i, item in enumerate(items):
                loop = SimpleNamespace(
                    index0=i, index=i + 1, first=i == 0, last=i == len(items) - 1
                )
                run(inner, scope | {found[1]: item, "loop": loop}, output)
        else:
            raise Unchecked(f"this program's part of Jinja lacks {f'{keyword} {source}'[:60]!r}")


def render(source: str, variables: Scope) -> Text:
    # None stands for a function that is defined, and that this program cannot call.
    scope = dict.fromkeys(("dict", "range", "raise_exception"))
    scope["namespace"] = lambda *pairs: SimpleNamespace(**dict(pairs))
    output: list[str] = []
    run(statements(source), scope | variables, output)
    return joined(*output)
