"""Scripted models call tools through the server, under our templates and published ones."""

import json
import re
import sys

import scripted
import serving

import lib

sys.path.append("tests/tok/template")
import reference
from conversations import USER, call, field, say, tool

ollama = lib.need_module("ollama")

TOOLS = [
    tool("weather", "In a city", city=field("string"), days=field("integer"), hot=field("boolean")),
    tool("clock", "The time", zone=field("string"), at=field("array", items=field("number"))),
]
FLAT = [{"type": "function", **each["function"]} for each in TOOLS]
CALLS = [
    call("a1b2c3d4e", "weather", city='Zürich\n"}</a>', days=2, hot=True),
    call("f5g6h7i8j", "clock", zone="1", at=[0.5, -3]),
]
SUPPORTED = ("Qwen", "Hermes", "Nemotron", "Llama-3.2", "Mistral", "granite")
TAGS = r"(</?think>|</?tool_call>|<\|tool_call\|>|\[TOOL_CALLS\]|\[CALL_ID\]|\[ARGS\])"


def ask(server, messages=(USER,), **more):
    return server.post(serving.CHAT, messages=list(messages), tools=TOOLS, max_tokens=300, **more)


def calls_of(message):
    return [
        {"name": made["function"]["name"], "arguments": json.loads(made["function"]["arguments"])}
        for made in message["tool_calls"]
    ]


def with_control_tags(text):
    """Odd items of the split are the tags."""
    return [
        piece
        for index, part in enumerate(re.split(TAGS, text))
        for piece in ([scripted.Control(part)] if index % 2 else scripted.cut(part, 3))
    ]


def reply_by_jinja2(source, calls):
    """What a model would have to say for the template to show these calls."""
    case = {"template": source, "tools": TOOLS}
    prompt = reference.theirs({**case, "messages": [USER], "add_generation_prompt": True})["text"]
    turn = reference.theirs({**case, "messages": [USER, say("assistant", "", tool_calls=calls)]})
    prompt = prompt.removesuffix("<think>\n</think>")  # QwQ's, unless it is told to think
    lead = prompt.removesuffix("<think>\n")
    assert turn["text"].startswith(lead)
    reply = re.sub(r"(<\|im_end\|>|<\|eot_id\|>|</s>)\s*$", "", turn["text"].removeprefix(lead))
    if lead == prompt:
        return reply
    return reply.removeprefix("<think>") if "</think>" in reply else "</think>" + reply


def check_clients_that_say_less(server, calls):
    functions = [made["function"] for made in calls]
    with ollama.Client(host=server.url, trust_env=False) as api:  # which keeps no ids
        history = [say("user", "text")]
        history += [api.chat("m", history, tools=TOOLS).message]
        history += [say("tool", "1", tool_name=function["name"]) for function in functions]
        assert api.chat("m", history, tools=TOOLS).done
    older = [USER, say("assistant", None, function_call=functions[0]), say("function", "1")]
    assert ask(server, older).status == 200
    bare = [{"type": "function", "function": {"name": "f"}}]
    assert server.post(serving.CHAT, messages=[USER], tools=bare, max_tokens=1).status == 200
    items = [say("developer", "b"), USER]
    reply = server.post("/v1/responses", instructions="a", input=items, tools=FLAT, max_tokens=1)
    assert reply.status == 200, reply.body


def check_published(name, source):
    calls = CALLS[:1] if "Llama-3.2" in name else CALLS
    expected = [made["function"] for made in calls]
    if "granite" in name:  # its template asks for this form, but does not show past calls
        reply = "<|tool_call|>" + json.dumps(expected)
    else:
        reply = reply_by_jinja2(source, calls)
    scripts = {"control": with_control_tags(reply), "": scripted.cut(reply, 4)}
    template = "{% set given = messages %}" + source + "{% set messages = given %}CUE"
    model = scripted.model("qwen", scripts, template=template, context=16384)
    with serving.serve(lib.ENGINE, "--alias", "m", model=model) as server:
        for question, choice in (("text", "auto"), ("control", "auto"), ("control", "required")):
            answer = ask(server, [say("user", question)], tool_choice=choice).json()
            message = answer["choices"][0]["message"]
            assert calls_of(message) == expected, message
            assert not message["content"], message
            # The grammar let every token through, so the model never left its script.
            pieces = scripts.get(question, scripts[""])
            assert answer["usage"]["completion_tokens"] == len(pieces) + 1
        # The template takes our own ids back.
        results = [say("tool", "1", tool_call_id=made["id"]) for made in message["tool_calls"]]
        history = [USER, message, *results]
        assert ask(server, history).status == 200
        check_clients_that_say_less(server, calls)


def check_refused(source):
    model = scripted.model("qwen", {"": ["Hi"]}, template=source + "CUE")
    with serving.serve(lib.ENGINE, model=model) as server:
        error = ask(server).error(400)
        assert error["param"] == "tools" and "chat template" in error["message"], error


@lib.test
def a_tool_loop_runs_on_the_sanitized_engine():
    first = scripted.think("Hm") + scripted.call("weather", city="Oslo") + ["\n"]
    scripts = {"Hello": first + scripted.call("clock", zone="Z"), "": ["It is", " warm."]}
    with serving.serve(lib.HOSTED_ENGINE, model=scripted.model("qwen", scripts)) as server:
        choices = ask(server, n=2).json()["choices"]
        message = choices[0]["message"]
        assert message["reasoning_content"] == "Hm"
        assert [made["name"] for made in calls_of(message)] == ["weather", "clock"]
        history = [USER, message, say("tool", "21", tool_call_id=message["tool_calls"][0]["id"])]
        assert ask(server, history).json()["choices"][0]["message"]["content"] == "It is warm."
        choices += ask(server, [*history, USER]).json()["choices"]
        ids = {made["id"] for choice in choices for made in choice["message"]["tool_calls"]}
        assert len(ids) == 6 and all(re.fullmatch("[0-9A-Za-z]{9}", made) for made in ids)


@lib.test
def a_token_that_runs_past_the_trigger_is_text_or_an_error():
    whole = '<tool_call>{"name": "weather", "arguments": {"days": "two"}}</tool_call>'
    scripts = {"Hello": ["Write <tool_call>,", " then JSON"], "": [whole]}
    with serving.serve(lib.ENGINE, model=scripted.model("qwen", scripts)) as server:
        message = ask(server).json()["choices"][0]["message"]
        assert message["content"] == "Write <tool_call>, then JSON"
        assert "does not fit" in ask(server, [say("user", "all")]).error(400)["message"]


for path in sorted(lib.need_data("templates").glob("*.jinja")):
    text = path.read_text(encoding="utf-8").removesuffix("\n")
    if any(family in path.stem for family in SUPPORTED) and "DeepSeek" not in path.stem:
        lib.run_test(f"calls_of_{path.stem}", check_published, path.stem, text)
    elif "gpt-oss" not in path.stem:  # which is in harmony_test.py
        lib.run_test(f"tools_are_refused_by_{path.stem}", check_refused, text)
