"""Writes the corpus of receipts for the present arithmetic version:

    python3 tests/int/audit/make_corpus.py ./engine build/tools SMOLLM2_135M.gguf

It refuses a version that has its folder, for receipts that were released must not change.
"""

import json
import re
import subprocess
import sys
import tempfile
import urllib.error
import urllib.request
from pathlib import Path
from typing import Any

TEMPLATE = (
    "{{ strftime_now('%d %b %Y') }}{% for tool in tools or [] %}{{ tool | tojson }}{% endfor %}"
    "{% for m in messages %}<|im_start|>{{ m.role | upper }}\n"
    "{% if m.reasoning_content %}<think>{{ m.reasoning_content }}</think>{% endif %}"
    "{{ (m.content or '') | trim }}{% for call in m.tool_calls %}<tool_call>\n"
    '{"name": "{{ call.function.name }}", "arguments": {{ call.function.arguments | tojson }}}'
    "\n</tool_call>{% endfor %}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{{ mood }}{% endif %}"
)
# Letters, marks, digits and spaces from many blocks, for the Unicode tables and the split rules.
TEXT = "They'RE 12345 naïve\u0301 Ωμέγα ٣٤ 世界\u3000\u00a0 \r\n\n\t😀\u200d🎈 \U0001e4d0 ½  x"
SCHEMA = {
    "type": "object",
    "properties": {
        "day": {"type": "string", "format": "date"},
        "size": {"type": "integer", "minimum": -3, "maximum": 40, "multipleOf": 4},
        "tags": {"type": "array", "items": {"enum": ["é", None]}, "maxItems": 2},
        "code": {"type": "string", "pattern": "^[A-F]{2}-\\d$"},
    },
    "required": ["day", "size", "code"],
    "additionalProperties": False,
}
TOOLS = [{"type": "function", "function": {"name": "order", "parameters": SCHEMA}}]
CHAT = {
    "messages": [{"role": "system", "content": " Be brief. "}, {"role": "user", "content": TEXT}]
}
SETTINGS = [
    {"temperature": 0, "logprobs": 3, "echo": True},
    {"seed": 2**64 - 1, "n": 2},
    {"temperature": 1.7, "top_k": 0, "top_p": 0.6, "min_p": 0},
    {"typical_p": 0.4, "xtc_probability": 0.7, "xtc_threshold": 0.02},
    {"repeat_penalty": 1.4, "frequency_penalty": 0.5, "presence_penalty": -0.5, "repeat_last_n": 9},
    {"logit_bias": {"65": 4.25, "32": False}, "stop": ["AAA"]},
    {"grammar": 'root ::= ("é" | [0-9]{2,3} | [^\\x00-y])+ "."'},
    {"grammar": 'root ::= "xy"', "logit_bias": {"121": False}},
    {"prompt": [1, 2, 3], "max_tokens": 0},
]
CHATS = [
    {"response_format": {"type": "json_object"}},
    {"json_schema": SCHEMA, "max_tokens": 120},
    {"messages": [*CHAT["messages"], {"role": "assistant", "content": "Well"}]},
]
WITH_TOOLS = [
    {
        "tools": TOOLS,
        "tool_choice": "required",
        "parallel_tool_calls": False,
        "max_tokens": 200,
        "chat_template_kwargs": {"enable_thinking": False},
    },
    {"tools": TOOLS, "tool_choice": "none", "chat_template_kwargs": {"mood": 0.1}},
    {"messages": [*CHAT["messages"], {"role": "assistant", "content": "<think>So"}]},
    {"chat_template_kwargs": {"mood": "<think>"}, "reasoning_budget": 2, "max_tokens": 16},
]
# What a template must hold to have each of the other formats of calls.
CALL_SIGNS = [
    "<tool_call> <parameter=",
    '<|start_header_id|> "parameters": ',
    "<|start_of_role|> <|tool_call|>",
    "[TOOL_CALLS] [ARGS]",
    "[TOOL_CALLS] [AVAILABLE_TOOLS]",
    "<|channel|> <|message|> functions.",
]
BARE_TEMPLATE = "{% for m in messages %}{{ m.role }}: {{ m.content }}{% endfor %}"
CHOICE = {"enum": ["a", "b"]}
CHOICES = {"properties": {"x": CHOICE, "y": CHOICE, "z": CHOICE}, "required": ["y"]}
PAST_CALL = {"id": "call00001", "type": "function", "function": {"name": "f", "arguments": "{}"}}
CALLING = {
    "messages": [
        {"role": "user", "content": "Go"},
        {"role": "assistant", "tool_calls": [PAST_CALL]},
        {"role": "tool", "tool_call_id": "call00001", "content": "No"},
    ],
    "tools": [{"type": "function", "function": {"name": "f", "parameters": CHOICES}}],
    "tool_choice": "required",
    "parallel_tool_calls": False,
    "reasoning_budget": 4,
    "max_tokens": 300,
}


def route_of(body: dict[str, Any]) -> str:
    routes = {"messages": "chat/completions", "input": "embeddings", "query": "rerank"}
    return "/v1/" + next((routes[key] for key in routes if key in body), "completions")


def log_requests(engine: str, log: Path, flags: list[Any], bodies: list[Any]) -> None:
    command = [engine, "serve", "--port", "0", "--audit-log", log, *flags]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            url = next(
                found[0] for text in server.stderr if (found := re.search("http://.*", text))
            )
            next(text for text in server.stderr if text.startswith("ready"))
            for body in bodies:
                cap = {"max_tokens": 12} if route_of(body).endswith("completions") else {}
                data = json.dumps(cap | body).encode()
                try:
                    urllib.request.urlopen(url + route_of(body), data).read()
                except urllib.error.HTTPError as error:
                    assert b"generation_failed" in (text := error.read()), text
        finally:
            server.terminate()


def log_each_setup(engine: str, tools: Path, log: Path) -> None:
    """Each model, adapter, mode and encoder of the audit's latest suite."""
    for name in subprocess.check_output([tools / "make_model", "--list"], text=True).split():
        base, _, kind = name.partition("+")
        model, adapter = log.with_name(base), log.with_name(name)
        subprocess.check_call([tools / "make_model", base, model])
        flags: list[Any] = ["-m", model]
        body: dict[str, Any] = {"prompt": TEXT, "max_tokens": 3}
        if kind == "lora":
            subprocess.check_call([tools / "make_adapter", model, "1", adapter])
            flags += ["--lora-scaled", f"{adapter}:0.7"]
        elif kind == "modes":
            modes = subprocess.check_output([tools / "make_model", "--modes", base], text=True)
            flags += [*modes.split(), "-c", "320"]
            body["prompt"] *= 3  # past the rolling window
        elif kind == "encoder":
            body = {"query": "Which?", "documents": [TEXT]} if "rank" in base else {"input": TEXT}
        log_requests(engine, log, flags, [body])


def log_each_call_format(engine: str, model: Path, log: Path) -> None:
    template = log.with_name("signs")
    for signs in CALL_SIGNS:
        template.write_text(f"{{# tools {signs} #}}{{{{ tools | length }}}}{BARE_TEMPLATE}")
        log_requests(engine, log, ["-m", model, "--chat-template-file", template], [CALLING])


def main(engine: str, tools: str, real_model: str) -> None:
    version = re.search(
        r"arithmetic version (\d+)", subprocess.check_output([engine, "--version"], text=True)
    )[1]
    folder = Path(__file__).with_name("corpus") / f"arithmetic-{version}"
    if folder.exists():
        sys.exit(f"{folder} exists: a change to what it holds takes a new arithmetic version")
    completions = [{"prompt": TEXT} | each for each in SETTINGS]
    chats = [CHAT | each for each in CHATS]
    with tempfile.TemporaryDirectory() as name:
        temp = Path(name)
        (temp / "template").write_text(TEMPLATE)
        log = temp / "generated.log"
        log_each_setup(engine, Path(tools), log)
        log_each_call_format(engine, temp / "llama", log)
        log_requests(engine, log, ["-m", temp / "llama"], completions + chats)
        for architecture, rule in [("qwen2", "qwen2"), ("qwen3", "llama-bpe"), ("gpt2", "smollm")]:
            log_requests(
                engine,
                log,
                ["-m", temp / architecture, "--split-rule", rule, "-c", "80"],
                [{"prompt": TEXT, "max_tokens": 99}],
            )
        own_template = [
            "--chat-template-file",
            temp / "template",
            "--chat-template-date",
            "2031-02-03",
        ]
        log_requests(
            engine, log, ["-m", temp / "qwen3", *own_template], [CHAT | each for each in WITH_TOOLS]
        )
        log_requests(engine, temp / "real.log", ["-m", real_model], completions[1:3] + chats[1:])
        folder.mkdir(parents=True)
        for made in ("generated.log", "real.log"):
            (folder / made).write_bytes((temp / made).read_bytes())


if __name__ == "__main__":
    main(*sys.argv[1:])
