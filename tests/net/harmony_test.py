"""A scripted model speaks harmony, under gpt-oss's published template, in every dialect."""

import json
import re
import sys

import scripted
import serving

import lib

sys.path.append("tests/tok/template")
import reference
from conversations import call, field, say, tool

openai = lib.need_module("openai")
anthropic = lib.need_module("anthropic")
ollama = lib.need_module("ollama")

SOURCE = lib.need_data("templates/openai-gpt-oss-120b.jinja").read_text(encoding="utf-8")
WEATHER = tool("weather", "In a city", city=field("string"))
FUNCTION = WEATHER["function"]
OSLO = {"city": "Oslo"}
NEXT = "<|end|><|start|>assistant"
THOUGHT = f"<|channel|>analysis<|message|>Let me see.{NEXT}"


def pieces(text):
    """The odd items of the split are tags, which become control tokens."""
    return [
        piece
        for index, part in enumerate(re.split(r"(<\|\w+\|>)", text))
        for piece in ([scripted.Control(part)] if index % 2 else scripted.cut(part, 4))
    ]


def by_jinja2(messages, **more):
    case = {"template": SOURCE, "messages": messages, "tools": [WEATHER]}
    return reference.theirs(case | more)["text"]


def call_by_jinja2():
    asked = [say("user", "q")]
    turn = say("assistant", "", thinking="Let me see.", tool_calls=[call("1", "weather", **OSLO)])
    return by_jinja2([*asked, turn]).removeprefix(by_jinja2(asked, add_generation_prompt=True))


SCRIPTS = {
    "template": pieces(call_by_jinja2()),
    "weather": pieces(
        f"{THOUGHT}<|channel|>commentary<|message|>Checking.{NEXT}<|channel|>commentary "
        f"to=functions.weather <|constrain|>json<|message|>{json.dumps(OSLO)}<|call|>"
    ),
    "json": pieces(f'{THOUGHT}<|channel|>final<|message|>{{"city": "Oslo"}} Sure!'),
    "": pieces(f"{THOUGHT}<|channel|>analysis<|message|>So.{NEXT}<|channel|>final<|message|>Warm."),
}
# What each dialect's reader gives: reasoning, text, and the calls' arguments.
CALLED = ("Let me see.", "Checking.", [OSLO])
ANSWERED = ("Let me see.\nSo.", "Warm.", [])


def by_chat(server, question, stream):
    with openai.OpenAI(base_url=f"{server.url}/v1", api_key="none") as api:
        asked = {"model": "m", "messages": [say("user", question)], "tools": [WEATHER]}
        reply = api.chat.completions.create(**asked, stream=stream)
        parts = (
            [chunk.choices[0].delta for chunk in reply] if stream else [reply.choices[0].message]
        )
    arguments = "".join(made.function.arguments for part in parts for made in part.tool_calls or [])
    return (
        "".join(getattr(part, "reasoning_content", "") for part in parts),
        "".join(part.content or "" for part in parts),
        [json.loads(arguments)] if arguments else [],
    )


def by_responses(server, question, stream):
    with openai.OpenAI(base_url=f"{server.url}/v1", api_key="none") as api:
        asked = {"model": "m", "input": question, "tools": [{"type": "function", **FUNCTION}]}
        reply = api.responses.create(**asked, stream=stream)
        items = [e.item for e in reply if e.type.endswith("item.done")] if stream else reply.output
    return (
        "\n".join(item.content[0].text for item in items if item.type == "reasoning"),
        "".join(item.content[0].text for item in items if item.type == "message"),
        [json.loads(item.arguments) for item in items if item.type == "function_call"],
    )


def by_messages(server, question, stream):
    with anthropic.Anthropic(base_url=server.url, api_key="none") as api:
        asked = {
            "model": "m",
            "max_tokens": 2000,
            "thinking": {"type": "enabled", "budget_tokens": 1024},
            "messages": [say("user", question)],
            "tools": [{"name": "weather", "input_schema": FUNCTION["parameters"]}],
        }
        if stream:
            with api.messages.stream(**asked) as events:
                blocks = events.get_final_message().content
        else:
            blocks = api.messages.create(**asked).content
    return (
        "\n".join(block.thinking for block in blocks if block.type == "thinking"),
        "".join(block.text for block in blocks if block.type == "text"),
        [block.input for block in blocks if block.type == "tool_use"],
    )


def by_ollama(server, question, stream):
    with ollama.Client(host=server.url, trust_env=False) as api:
        reply = api.chat("m", [say("user", question)], tools=[WEATHER], stream=stream, think="low")
        parts = [chunk.message for chunk in (reply if stream else [reply])]
    return (
        "".join(part.thinking or "" for part in parts),
        "".join(part.content or "" for part in parts),
        [made.function.arguments for part in parts for made in part.tool_calls or []],
    )


def dialect_reads_channels(server, read):
    for stream in (False, True):
        assert read(server, "weather", stream) == CALLED
        assert read(server, "hello", stream) == ANSWERED


def answer(server, question, **more):
    messages = [say("user", question)]
    return server.post(serving.CHAT, messages=messages, max_tokens=200, **more).json()["choices"][0]


def the_templates_own_call_is_read_back(server):
    for choice in ("auto", "required"):
        made = answer(server, "template", tools=[WEATHER], tool_choice=choice)
        assert made["finish_reason"] == "tool_calls"
        assert json.loads(made["message"]["tool_calls"][0]["function"]["arguments"]) == OSLO


def settings_hold_the_right_channel(server):
    message = answer(server, "json", response_format={"type": "json_object"})["message"]
    assert (message["reasoning_content"], json.loads(message["content"])) == ("Let me see.", OSLO)
    message = answer(server, "hello", tools=[WEATHER], tool_choice="required")["message"]
    assert message["reasoning_content"] == "Let me see." and len(message["tool_calls"]) == 1
    message = answer(server, "weather", tools=[WEATHER], tool_choice="none")["message"]
    assert message["reasoning_content"].startswith("Let me see.") and "tool_calls" not in message
    assert "reasoning_content" not in answer(server, "hello", reasoning_effort="none")["message"]


def a_budget_closes_the_message_of_reasoning(server):
    """Four tokens are the header's. Off its script, the model ends as soon as it may."""
    for more in ({}, {"tools": [WEATHER]}, {"response_format": {"type": "json_object"}}):
        made = answer(server, "json", reasoning_budget=5, receipt=True, **more)
        assert made["message"]["reasoning_content"] == "Let "
        assert made["receipt"]["replay"]["text"].startswith(THOUGHT.split("me see")[0] + "<|end|>")
    inline = answer(server, "hello", reasoning_budget=5, reasoning_format="none")["message"]
    assert inline["content"].startswith("<|channel|>analysis<|message|>Let <|end|>")


def history_is_fitted_to_the_template(server):
    def prompt(messages, **more):
        text = server.post("/apply-template", messages=messages, tools=[WEATHER], **more).json()
        return re.sub(r"date: .*", "", text["prompt"]).rstrip()

    def expected(messages):
        return re.sub(r"date: .*", "", by_jinja2(messages, add_generation_prompt=True))

    user, first, second = say("user", "q"), call("1", "weather", **OSLO), call("2", "clock")
    warm, noon = say("tool", "warm", tool_call_id="1"), say("tool", "noon", tool_call_id="2")
    both = say("assistant", "Text", reasoning_content="Hm", tool_calls=[first, second])
    assert prompt([say("system", "a"), user, both, noon, say("system", "b"), warm]) == expected(
        [
            say("system", "a\n\nb"),
            user,
            say("assistant", "", thinking="Hm\nText", tool_calls=[first]),
            warm,
            say("assistant", "", tool_calls=[second]),
            noon,
        ]
    )
    inline = answer(server, "hello", reasoning_format="none")["message"] | {"tool_calls": []}
    assert inline["content"].startswith("<|channel|>analysis<|message|>Let me see.<|end|>")
    assert prompt([user, inline, user]) == expected([user, say("assistant", "Warm."), user])
    assert "Reasoning: high" in prompt([user], reasoning_effort="high")


def the_terminal_chat_takes_a_second_turn(model):
    lines = lib.engine("run", "-m", model, input="hello\nagain\n").stdout.splitlines()
    assert len(lines) == 2 and lines[1].endswith("<|message|>Warm."), lines


MODEL = scripted.model("harmony", SCRIPTS, template=SOURCE + "CUE")
lib.run_test("harmony_in_the_terminal", the_terminal_chat_takes_a_second_turn, MODEL)
with serving.serve(lib.HOSTED_ENGINE, "--alias", "m", model=MODEL) as running:
    for reader in (by_chat, by_responses, by_messages, by_ollama):
        lib.run_test(f"harmony_{reader.__name__}", dialect_reads_channels, running, reader)
    for body in (
        the_templates_own_call_is_read_back,
        settings_hold_the_right_channel,
        a_budget_closes_the_message_of_reasoning,
        history_is_fitted_to_the_template,
    ):
        lib.run_test(f"harmony_{body.__name__}", body, running)
