"""Reasoning is closed at its budget, on every route, and the receipt of that verifies."""

import json
import sys

import scripted
import serving

import lib

sys.path.append("tests/int/audit")
from receipts import changed, line, resealed, saved, verify

SCRIPTS = {
    "halves": ["<think>", "a", b"\xc3", b"\xa9", "b", "</think>", "Yes"],
    "split": ["<think>", "a", "</th", "ink>", "Yes"],
    "plain": ["No", " thought", " here"],
    "": ["<think>", "one", " two", " three", "</think>", "Yes", "."],
}
MODEL = scripted.model("qwen", SCRIPTS)
OPENED = scripted.model("opened", {"": SCRIPTS[""][1:]})
HELLO = [{"role": "user", "content": "Hello"}]
TOOL = {"type": "function", "function": {"name": "clock", "parameters": {"type": "object"}}}


def chat(server, question="Hello", **fields):
    messages = [{"role": "user", "content": question}]
    return server.post(serving.CHAT, messages=messages, receipt=True, **fields).json()["choices"][0]


def text(server, question="Hello", **fields):
    return chat(server, question, **fields)["receipt"]["replay"]["text"]


def it_ends_after_that_many_tokens(server):
    for budget, thought in enumerate(["", "", "one", "one two"]):
        assert text(server, reasoning_budget=budget).startswith(f"<think>{thought}</think>")
    assert chat(server, reasoning_budget=2)["message"]["reasoning_content"] == "one"


def one_that_is_not_needed_changes_nothing(server):
    for question, budget in [("Hello", 4), ("Hello", 5), ("Hello", -1), ("plain", 0), ("split", 3)]:
        limited = chat(server, question, reasoning_budget=budget)
        assert limited["digest"] == chat(server, question)["digest"], (question, budget)


def a_character_is_finished_first(server):
    assert text(server, "halves", reasoning_budget=3).startswith("<think>aé</think>")


def the_format_or_call_still_follows(server):
    message = chat(server, reasoning_budget=2, json_schema={"const": [1]})["message"]
    assert (message["reasoning_content"], json.loads(message["content"])) == ("one", [1])
    message = chat(server, reasoning_budget=2, tools=[TOOL], tool_choice="required")["message"]
    assert message["reasoning_content"] == "one"
    assert message["tool_calls"][0]["function"]["name"] == "clock"


def every_spelling_works_on_every_chat_route(server):
    expected = chat(server, reasoning_budget=2)["digest"]
    assert expected != chat(server)["digest"]
    flat = "reasoning_budget", "reasoning_budget_tokens", "thinking_budget_tokens"
    spellings = [{key: 2} for key in (*flat, "thinking_token_budget")]
    for path, body in {
        "/v1/responses": {"input": "Hello"},
        "/v1/messages": {"messages": HELLO},
        "/api/chat": {"messages": HELLO, "stream": False},
        "/api/generate": {"prompt": "Hello", "stream": False},
    }.items():
        for fields in [*spellings, {"reasoning": {"max_tokens": 2}}]:
            assert server.post(path, **body, **fields).json()["digest"] == expected, (path, fields)
    thinking = {"type": "enabled", "budget_tokens": 2}
    reply = server.post("/v1/messages", messages=HELLO, thinking=thinking).json()
    assert reply["content"][0]["thinking"] == "one"


def what_cannot_be_honoured_is_refused(server):
    size = len(scripted.gguf.GGUFReader(MODEL).fields["tokenizer.ggml.tokens"].data)
    no_tag = [[token, False] for token in [ord("<"), *range(258, size)]]
    resumed = [*HELLO, {"role": "assistant", "content": "<think>a"}]
    for path, body, says in [
        (serving.COMPLETIONS, {"prompt": "a", "reasoning_budget": 2}, "needs a chat"),
        ("/api/generate", {"prompt": "a", "raw": True, "reasoning_budget": 2}, "needs a chat"),
        (serving.CHAT, {"messages": HELLO, "reasoning_budget": -2}, "reasoning_budget"),
        (serving.CHAT, {"messages": HELLO, "reasoning_budget": 2**31}, "reasoning_budget"),
        (serving.CHAT, {"messages": HELLO, "reasoning": {"max_tokens": "2"}}, "max_tokens"),
        (
            serving.CHAT,
            {"messages": resumed, "reasoning_budget": 0, "logit_bias": no_tag},
            "its budget",
        ),
    ]:
        reply = server.post(path, **body)
        assert reply.status == 400 and says in reply.body.decode(), (body, reply.body)


def verify_replays_it(server):
    receipt = chat(server, reasoning_budget=2)["receipt"]
    verify(saved(line(receipt)), "-m", MODEL)
    for budget in (3, -1, "2"):
        forged = resealed(changed(receipt, "replay.request.reasoning_budget", budget))
        verify(saved(line(forged)), "-m", MODEL, status=1)


def a_prompt_may_have_opened_it():
    with serving.serve(lib.HOSTED_ENGINE, model=OPENED) as server:
        assert text(server, reasoning_budget=0).startswith("</think>")
        assert text(server, reasoning_budget=1).startswith("one</think>")


with serving.serve(lib.HOSTED_ENGINE, model=MODEL) as running:
    for body in (
        it_ends_after_that_many_tokens,
        one_that_is_not_needed_changes_nothing,
        a_character_is_finished_first,
        the_format_or_call_still_follows,
        every_spelling_works_on_every_chat_route,
        what_cannot_be_honoured_is_refused,
        verify_replays_it,
    ):
        lib.run_test(f"reasoning_budget_{body.__name__}", body, running)
lib.run_test("reasoning_budget_a_prompt_may_have_opened_it", a_prompt_may_have_opened_it)
