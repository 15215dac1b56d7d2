"""Renders a case with our engine, and with Jinja2 as Transformers configures it."""

import datetime
import functools
import json
from typing import Any, NoReturn

import lib

Case = dict[str, Any]
Result = dict[str, str]

DATE = datetime.datetime(2024, 2, 29)
TOKENS = {"bos_token": "<s>", "eos_token": "</s>"}


class RefusedError(Exception):
    """From a template's raise_exception."""


def raise_exception(message: str) -> NoReturn:
    raise RefusedError(message)


@functools.cache
def environment(mutable: bool) -> Any:
    """Transformers' own environment, with a fixed date, from_json and perhaps list.append."""
    utils = lib.need_module("transformers.utils.chat_template_utils")
    sandbox = lib.need_module("jinja2.sandbox")
    env = utils._compile_jinja_template("").environment.overlay(optimized=False)
    env.globals = {**env.globals, "strftime_now": DATE.strftime, "raise_exception": raise_exception}
    env.filters = {**env.filters, "from_json": json.loads}
    if mutable:
        env.is_safe_attribute = functools.partial(
            sandbox.SandboxedEnvironment.is_safe_attribute, env
        )
    return env


@functools.lru_cache(maxsize=4)
def compiled(source: str) -> Any:
    return environment(mutable=".append(" in source).from_string(source)


def theirs(case: Case) -> Result:
    environment(mutable=False)
    variables = {
        "messages": case["messages"],
        "tools": case.get("tools"),
        "documents": None,
        "add_generation_prompt": case.get("add_generation_prompt", False),
        **TOKENS,
        **case.get("keywords", {}),
    }
    try:
        text = compiled(case["template"]).render(json.loads(json.dumps(variables)))
    except RefusedError as error:
        return {"status": "request", "error": str(error)}
    except Exception as error:
        return {"status": "failed", "error": repr(error)}
    return {"status": "ok", "text": text}


def ours(cases: list[Case]) -> list[Result]:
    lines = "".join(json.dumps(case) + "\n" for case in cases)
    output = lib.run(lib.TOOLS / "render_template", input=lines).stdout
    results = [json.loads(line) for line in output.split("\n")[:-1]]
    assert len(results) == len(cases)
    return results


def agree(mine: Result, expected: Result) -> bool:
    if expected["status"] == "failed":
        return mine["status"] in ("syntax", "template", "limit")
    if expected["status"] == "request" and mine["status"] == "request":
        return expected["error"].replace("\n", " ")[:200] == mine["error"][:200]  # one cut line
    return mine == expected
