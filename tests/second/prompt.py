"""From a chat's messages to the prompt's tokens: docs/templates.md."""

import re
from datetime import datetime
from functools import partial
from typing import Any

from jinja import STRING, Text, literal, marked, marks_of, own, render, statements
from tokenizer import Tokenizer, utf8
from unchecked import Unchecked

Message = dict[str, Any]

ROLES = "system", "user", "assistant", "tool", "developer", "ipython"
# Stands where a continued message ends. Its space shows whether the template trims.
CUT = "CONTINUE_FINAL_MESSAGE_TAG "


def has_literal(template: str, word: str) -> bool:
    code = (source for keyword, source in statements(template) if keyword)
    return any(literal(found) == word for source in code for found in re.findall(STRING, source))


def prepared(message: Message, template: str) -> Message:
    message = {key: value for key, value in message.items() if value is not None}
    if message["role"] == "developer" and not has_literal(template, "developer"):
        message["role"] = "system"
    if message["role"] in ROLES:
        message["role"] = own(message["role"])
    if not isinstance(message.setdefault("content", ""), str) or "tool_calls" in message:
        raise Unchecked("this program leaves out tool calls, and content that is no string")
    if message["role"] == "tool" and not message.get("tool_call_id"):
        raise Unchecked("this program leaves out a tool's result that has no id")
    renames = has_literal(template, "tool_response") and not has_literal(template, "tool")
    if message["role"] == "tool" and renames:
        message["role"] = own("tool_response")
    for key in ("reasoning_content", "thinking", "reasoning"):
        if key in message:
            message.setdefault("reasoning_content", message[key])
            message.setdefault("thinking", message[key])
            break
    return message


def ends_blank(messages: list[Message]) -> bool:
    last = prepared(messages[-1], "")
    says = last["content"] or last.get("reasoning_content")
    return len(messages) > 1 and last["role"] == "assistant" and not says


def is_continued(messages: list[Message]) -> bool:
    return messages[-1]["role"] == "assistant" and not ends_blank(messages)


def strftime_now(date: str, layout: str) -> Text:
    if not all(marks_of(layout)):
        raise Unchecked("this program leaves out a date format that comes from the request")
    return own(datetime.fromisoformat(date).strftime(layout))


def chat_text(template: str, messages: list[Message], variables: dict[str, Any], date: str) -> Text:
    messages = [prepared(message, template) for message in messages]
    continued = is_continued(messages)
    if continued:
        messages[-1]["content"] += CUT
    elif ends_blank(messages):
        messages.pop()
    scope = {"documents": None, "strftime_now": partial(strftime_now, date)} | variables
    scope |= {"messages": messages, "tools": None, "add_generation_prompt": not continued}
    text = render(template, scope)
    if not continued:
        return text
    end = text.rfind(CUT.strip())
    if end < 0:
        raise Unchecked("the template changes or drops the message that is continued")
    if not text.startswith(CUT, end):
        while end and text[end - 1].isspace() and not text.marks[end - 1]:
            end -= 1
    return marked(text[:end], text.marks[:end])


def special_spellings(tokenizer: Tokenizer) -> dict[str, Text]:
    spellings = {name: tokenizer.spellings[token] for name, token in tokenizer.named.items()}
    return {f"{name}_token": own(spellings.get(name, "")) for name in ("bos", "eos")}


def encoded(tokenizer: Tokenizer, text: Text) -> list[int]:
    trusted = [mark for c, mark in zip(text, marks_of(text), strict=True) for _ in utf8(c)]
    return tokenizer.encode(utf8(text), trusted)
