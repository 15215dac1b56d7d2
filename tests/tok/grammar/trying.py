"""Runs cases through tests/tools/try_grammar.c."""

import json

import lib


def run(cases: list[dict]) -> list[dict]:
    lines = "".join(json.dumps(case) + "\n" for case in cases)
    output = lib.run(lib.TOOLS / "try_grammar", input=lines).stdout
    return [json.loads(line) for line in output.split("\n")[:-1]]


def spelled(value: object, **options: object) -> str:
    return json.dumps(value, ensure_ascii=False, **options)
