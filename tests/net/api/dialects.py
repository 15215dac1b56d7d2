"""What the tests of Ollama's and Anthropic's routes share."""

import contextlib
import functools
import socket
from collections.abc import Callable, Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import lib
from net import scripted
from net.serving import CHAT, ENGINES, Reply, Server, encode, serve, until

CONTEXT = 1024
CITY = {
    "type": "object",
    "required": ["city"],
    "properties": {"city": {"type": "string"}},
}
WEATHER = {"name": "weather", "description": "Looks outside.", "parameters": CITY}
CLOCK = {"name": "clock", "description": "Tells the time.", "parameters": CITY}
TOOLS = [{"type": "function", "function": function} for function in (WEATHER, CLOCK)]

# Every field of every message reaches the prompt, and with generated weights every token of the
# prompt reaches the digest. So equal digests show that two dialects built the same conversation.
REVEALING = """{{ enable_thinking }} {{ reasoning_effort }}
{% for tool in tools or [] %}{{ tool | tojson }}{% endfor %}
{% for m in messages %}<{{ m.role }} {{ m.tool_call_id }} {{ m.name }}>
{%- if m.reasoning_content %}<think>{{ m.reasoning_content }}</think>{% endif %}{{ m.content }}
{%- for call in m.tool_calls %}<tool_call>
{"name": "{{ call.function.name }}", "arguments": {{ call.function.arguments | tojson }}}
</tool_call>{{ call.id }} {{ call.type }}{% endfor %}</>{% endfor %}
{% if add_generation_prompt %}<assistant>{% endif %}"""

Test = Callable[[SimpleNamespace], object]


def user(content: Any) -> dict[str, Any]:
    return {"role": "user", "content": content}


def assistant(content: Any, **fields: Any) -> dict[str, Any]:
    return {"role": "assistant", "content": content, **fields}


@functools.cache
def scripted_model() -> Path:
    spread = '\n{"name": "weather", "arguments": {\r\n  "city": "a\\nb"\n}}\n'
    scripts = {
        "weather": scripted.think("Look it up.") + scripted.call("weather", city="Tromsø"),
        "both": [
            "Checking.",
            *scripted.call("weather", city="Oslo"),
            "\n",
            *scripted.call("clock", city="Lima"),
        ],
        "around": ["Sure. ", *scripted.call("weather", city="Oslo"), " Done", "."],
        "spread": ["<tool_call>", *scripted.cut(spread), "</tool_call>"],
        "21 degrees": ["It is", " warm."],
        "ponder": [*scripted.think("Let me see."), "Yes", ", é", "."],
        "city": scripted.cut('{"city": "Oslo"}'),
        "": ["Hello", " there", "!"],
    }
    return scripted.model("qwen", scripts, path=lib.TEMP / "Scripted.gguf")


def openai_answer(server: Server, messages: list[Any], **fields: Any) -> tuple[str, str]:
    """The text and the digest."""
    (choice,) = server.post(CHAT, messages=messages, **fields).json()["choices"]
    return choice["message"]["content"] or "", choice["digest"]


def raised(kind: type[Exception], action: Callable[[], object]) -> Any:
    try:
        action()
    except kind as error:
        return error
    raise AssertionError(f"no {kind.__name__} was raised")


@contextlib.contextmanager
def stalled_stream(path: str, body: dict[str, Any]) -> Iterator[tuple[Server, Any]]:
    """A server, and the socket of a stream whose prompt will take minutes."""
    body = body | {"messages": [user("ab" * 100_000)], "stream": True}
    with (
        serve(lib.ENGINE, "-c", 262144, "--sse-ping-interval", 1) as server,
        server.connect(encode("POST", path, body)) as peer,
    ):
        until(lambda: server.jobs() == 1)
        yield server, peer


def read_after_keep_alive(server: Server, peer: Any, sign: bytes) -> Reply:
    """Waits for the sign, stops the server, and gives the whole reply."""
    until(lambda: sign in peer.recv(1 << 16, socket.MSG_PEEK))
    server.stop()
    return Reply.read(peer)


def run(prefix: str, tests: list[Test]) -> None:
    """Each test gets .generated, a server with generated weights, and .scripted."""
    template = lib.TEMP / "revealing.jinja"
    template.write_text(REVEALING)
    flags = ["-c", CONTEXT, "-n", 12, "--chat-template-file", template]
    for suffix, engine in ENGINES.items():
        with (
            serve(engine, *flags) as generated,
            serve(engine, "-c", 2048, model=scripted_model()) as playing,
        ):
            servers = SimpleNamespace(generated=generated, scripted=playing)
            for body in tests:
                lib.run_test(f"{prefix}_{body.__name__}{suffix}", body, servers)
