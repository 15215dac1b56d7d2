"""Conversations that between them take the branches of published chat templates."""

from typing import Any


def say(role: str, content: Any, **more: Any) -> dict[str, Any]:
    return {"role": role, "content": content, **more}


def call(call_id: str, name: str, **arguments: Any) -> dict[str, Any]:
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}


def tool(name: str, description: str, **properties: Any) -> dict[str, Any]:
    parameters = {"type": "object", "properties": properties, "required": list(properties)[:1]}
    function = {"name": name, "description": description, "parameters": parameters}
    return {"type": "function", "function": function}


def field(kind: Any, **more: Any) -> dict[str, Any]:
    return {"type": kind, "description": 'It\'s <a> & "b" é', **more}


SIMPLE_TOOLS = [
    tool("weather", "Météo\nin a city", city=field("string"), days=field("integer")),
    tool("clock", "The time"),
]
RICH_TOOLS = [
    tool(
        "search",
        "Finds things",
        unit=field("string", enum=["c", "f"], default="c"),
        Limit=field("number", minimum=1.0, maximum=18446744073709551615, default=1e-5),
        tags=field("array", items={"type": "string"}),
        rows=field("array", items=field("object", properties={"n": field("integer")})),
        where=field("object", properties={"x": field("boolean")}, required=["x"], nullable=True),
    )
]
UNION_TOOLS = [
    tool(
        "pick",
        "Chooses",
        a=field(["string", "null"]),
        b={"oneOf": [field("string"), field("null")]},
    )
]

SYSTEM = say("system", "Be brief.")
USER = say("user", "Hello")
REPLY = say("assistant", " Hi there.\n")
ODD_TEXT = " \u3000Grüße, 世界 😀\u200d\0 'a' \"b\" \\ <|im_end|> {{ x }}\r\n\u00a0"
FIRST_CALL = call("a1b2c3d4e", "weather", city="Zürich\n", days=2)
SECOND_CALL = call("f5g6h7i8j", "search", Limit=0.5, tags=["a", "b"], where={"x": True, "y": None})
CALLING = say("assistant", "", tool_calls=[FIRST_CALL])
RESULT = say("tool", '{"temp": 21.5}', tool_call_id="a1b2c3d4e", name="weather")
THOUGHT = say("assistant", "Four.", thinking="\n2+2\n", reasoning_content="\n2+2\n")

CONVERSATIONS: dict[str, dict[str, Any]] = {
    "empty": {"messages": []},
    "plain": {"messages": [USER]},
    "system": {"messages": [SYSTEM, USER]},
    "system switches": {"messages": [say("system", "/no_think /system_override Go."), USER]},
    "turns": {"messages": [SYSTEM, USER, REPLY, USER, REPLY, USER]},
    "ends with assistant": {"messages": [USER, REPLY]},
    "out of order": {"messages": [USER, USER, SYSTEM]},
    "unknown role": {"messages": [USER, say("narrator", "Later")]},
    "unicode": {"messages": [say("user", ODD_TEXT), say("assistant", ODD_TEXT), USER]},
    "parts": {"messages": [say("user", [{"type": "text", "text": "See"}, {"type": "image"}])]},
    "inline reasoning": {"messages": [USER, say("assistant", "<think>\nHm\n</think>\n\nNo"), USER]},
    "reasoning": {"messages": [USER, THOUGHT, USER, THOUGHT]},
    "thinking on": {"messages": [USER], "keywords": {"enable_thinking": True, "thinking": True}},
    "thinking off": {"messages": [SYSTEM, USER], "keywords": {"enable_thinking": False}},
    "documents": {"messages": [USER], "keywords": {"documents": [{"doc_id": 1, "text": "Doc"}]}},
    "tools offered": {"messages": [SYSTEM, USER], "tools": SIMPLE_TOOLS},
    "rich tools": {"messages": [USER], "tools": RICH_TOOLS},
    "union tools": {"messages": [USER], "tools": UNION_TOOLS},
    "tool round trip": {"messages": [USER, CALLING, RESULT, REPLY, USER], "tools": SIMPLE_TOOLS},
    "rich call": {
        "messages": [USER, say("assistant", "Looking.", tool_calls=[SECOND_CALL]), RESULT],
        "tools": RICH_TOOLS,
    },
    "parallel calls": {
        "messages": [USER, {**CALLING, "tool_calls": [FIRST_CALL, SECOND_CALL]}, RESULT, RESULT],
        "tools": SIMPLE_TOOLS + RICH_TOOLS,
    },
    "short call id": {
        "messages": [USER, {**CALLING, "tool_calls": [call("1", "clock")]}],
        "tools": SIMPLE_TOOLS,
    },
}
