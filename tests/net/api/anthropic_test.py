"""Anthropic's routes, by hand and through the `anthropic` package, on generated and scripted
models."""

import re

import lib
from net.api import dialects
from net.api.dialects import CITY, CLOCK, CONTEXT, WEATHER, assistant, openai_answer, raised, user
from net.serving import CHAT, serve, strict_json

anthropic = lib.need_module("anthropic")
pydantic = lib.need_module("pydantic")

MESSAGES, COUNT = "/v1/messages", "/v1/messages/count_tokens"
HELLO = [user("Hello")]
TOOLS = [
    {"name": tool["name"], "description": tool["description"], "input_schema": CITY}
    for tool in (WEATHER, CLOCK)
]
CACHED = {"cache_control": {"type": "ephemeral"}}

tests = []
test = tests.append


def client(server, key="unused"):
    return anthropic.Anthropic(
        base_url=server.url,
        api_key=key,
        max_retries=0,
        http_client=anthropic.DefaultHttpxClient(trust_env=False),
        _strict_response_validation=True,
    )


def text(words, **fields):
    return {"type": "text", "text": words, **fields}


def create(server, messages=HELLO, **fields):
    return server.post(MESSAGES, messages=messages, **fields).json()


def answer(server, messages=HELLO, **fields):
    reply = create(server, messages, **fields)
    return "".join(block.get("text", "") for block in reply["content"]), reply["digest"]


def refusal(reply, status=400, kind="invalid_request_error"):
    assert reply.status == status, (reply.status, reply.body[:300])
    body = strict_json(reply.body)
    assert (body["type"], body["error"]["type"]) == ("error", kind)
    return body["error"]["message"]


def prompt_tokens(usage):
    return usage.input_tokens + usage.cache_read_input_tokens + usage.cache_creation_input_tokens


def both_ways(server, messages, **fields):
    """The package's message, after checking that its stream adds up to the same."""
    api = client(server).messages
    fields = {"model": "scripted", "max_tokens": 200, "messages": messages} | fields
    whole = api.create(**fields)
    with api.stream(**fields) as stream:
        streamed = stream.get_final_message()
    for theirs, ours in zip(streamed.content, whole.content, strict=True):
        assert theirs.model_dump(exclude_none=True) == ours.model_dump(exclude_none=True)
    assert (streamed.stop_reason, streamed.stop_sequence) == (
        whole.stop_reason,
        whole.stop_sequence,
    )
    assert streamed.usage.output_tokens == whole.usage.output_tokens
    assert prompt_tokens(streamed.usage) == prompt_tokens(whole.usage)
    return whole


@test
def the_package_learns_why_an_answer_ended(s):
    for fields, expected in [
        ({}, ("Hello there!", "end_turn", None)),
        ({"max_tokens": 2}, ("Hello there", "max_tokens", None)),
        ({"stop_sequences": ["", "no", "her"]}, ("Hello t", "stop_sequence", "her")),
    ]:
        reply = both_ways(s.scripted, HELLO, **fields)
        assert (reply.content[0].text, reply.stop_reason, reply.stop_sequence) == expected
    assert both_ways(s.scripted, HELLO, stop_sequences=["Hello"]).content == []
    room = 2048 - s.scripted.post(COUNT, messages=[user("")]).json()["input_tokens"]
    full = create(s.scripted, [user("~" * (room - 1))], max_tokens=32000)
    assert full["stop_reason"] == "model_context_window_exceeded"


@test
def events_are_named_and_blocks_are_opened_and_closed_in_turn(s):
    letters = {"message_start": "<", "message_delta": "=", "message_stop": ">"}
    letters |= {"content_block_start": "(", "content_block_stop": ")", "ping": ""}
    letters |= {"text_delta": "t", "thinking_delta": "h", "signature_delta": "s"}
    letters |= {"input_json_delta": "j"}
    for question, shape in [
        ("ponder", r"<\(h+s\)\(t+\)=>"),
        ("weather", r"<\(h+s\)\(j+\)=>"),
        ("both", r"<\(t+\)\(j+\)\(j+\)=>"),
    ]:
        fields = {"messages": [user(question)], "tools": TOOLS, "seed": 7}
        events = s.scripted.post(MESSAGES + "?beta=true", stream=True, **fields).events()
        assert all(name == data["type"] for name, data in events)
        seen = ""
        for name, data in events:
            assert data.get("index", seen.count(")")) == seen.count(")")
            seen += letters[data["delta"]["type"] if name == "content_block_delta" else name]
        assert re.fullmatch(shape, seen), seen
        whole = s.scripted.post(MESSAGES, **fields).json()
        assert events[0][1]["message"]["seed"] == whole["seed"] == 7
        assert events[-2][1]["delta"]["digest"] == whole["digest"]


@test
def the_package_makes_a_round_trip_with_a_tool(s):
    thinking = {"type": "enabled", "budget_tokens": 1024}
    first = both_ways(s.scripted, [user("weather")], tools=TOOLS, thinking=thinking)
    thought, call = first.content
    assert (thought.thinking, first.stop_reason) == (
        "Look it up.",
        "tool_use",
    ) and thought.signature
    assert (call.name, call.input) == ("weather", {"city": "Tromsø"})
    result = {"type": "tool_result", "tool_use_id": call.id, "content": [text("21 degrees")]}
    history = [user("weather"), assistant(first.content), user([result])]
    second = both_ways(s.scripted, history, tools=TOOLS, thinking=thinking)
    assert (second.content[0].text, second.stop_reason) == ("It is warm.", "end_turn")


@test
def tool_choice_is_enforced(s):
    def calls(question, **choice):
        # Off its script, this model would think for ever.
        fields = {"tools": TOOLS, "tool_choice": choice, "thinking": {"type": "disabled"}}
        reply = both_ways(s.scripted, [user(question)], **fields)
        return [block.name for block in reply.content if block.type == "tool_use"]

    assert calls("both", type="auto") == ["weather", "clock"]
    assert calls("both", type="auto", disable_parallel_tool_use=True) == ["weather"]
    assert calls("both", type="none") == calls("Hello", type="auto") == []
    assert len(calls("Hello", type="any")) == 1
    assert calls("weather", type="tool", name="clock") == ["clock"]


@test
def a_call_that_is_cut_off_is_not_a_finished_one(s):
    reply = create(s.scripted, [user("both")], tools=TOOLS)
    fields = {"tools": TOOLS, "max_tokens": reply["usage"]["output_tokens"] - 4}
    cut = create(s.scripted, [user("both")], **fields)
    assert (cut["stop_reason"], cut["content"]) == ("max_tokens", reply["content"][:2])
    events = s.scripted.post(MESSAGES, messages=[user("both")], stream=True, **fields).events()
    assert events[-3][1] == {"type": "content_block_stop", "index": 2}
    assert events[-2][1]["delta"]["stop_reason"] == "max_tokens"


@test
def thinking_reaches_the_template_and_can_be_omitted(s):
    for fields, arguments in [
        ({"thinking": {"type": "disabled"}}, {"enable_thinking": False}),
        ({"thinking": {"type": "enabled", "budget_tokens": 1024}}, {"enable_thinking": True}),
        (
            {"thinking": {"type": "adaptive"}, "output_config": {"effort": "low"}},
            {"enable_thinking": True, "reasoning_effort": "low"},
        ),
        ({"output_config": {"effort": "high"}}, {"reasoning_effort": "high"}),
    ]:
        expected = openai_answer(s.generated, HELLO, chat_template_kwargs=arguments)
        assert answer(s.generated, **fields) == expected != answer(s.generated)
    hidden = {"type": "adaptive", "display": "omitted"}
    thought, said = both_ways(s.scripted, [user("ponder")], thinking=hidden).content
    assert (thought.thinking, said.text) == ("", "Yes, é.")


@test
def the_package_parses_structured_output(s):
    class Place(pydantic.BaseModel):
        city: str

    fields = {"model": "scripted", "max_tokens": 200, "output_format": Place}
    api = client(s.scripted).messages
    assert api.parse(messages=[user("city")], **fields).parsed_output == Place(city="Oslo")
    # This script is not JSON, so only the constraint can make the answer so.
    with api.stream(messages=[user("ponder")], **fields) as stream:
        forced = stream.get_final_message()
    assert forced.content[0].thinking == "Let me see." and isinstance(forced.parsed_output, Place)
    older = answer(s.scripted, output_format={"type": "json_schema", "schema": CITY})[0]
    assert list(strict_json(older.encode())) == ["city"]


@test
def blocks_make_the_conversation_that_openai_builds(s):
    def use(name):
        return {"type": "tool_use", "id": name, "name": name, "input": {"z": 1.0, "city": "Oslo"}}

    def call(name):
        function = {"name": name, "arguments": '{"z": 1.0, "city": "Oslo"}'}
        return {"id": name, "type": "function", "function": function}

    thought = {"type": "thinking", "thinking": "Hm.", "signature": "any"}
    sealed = {"type": "redacted_thinking", "data": "AAAA"}
    results = [
        {"type": "tool_result", "tool_use_id": "weather", "content": [text("a"), text("b")]},
        {"type": "tool_result", "tool_use_id": "clock", "content": "No", "is_error": True},
    ]
    ours = [
        user("One"),
        user([text("Two", **CACHED), text("Three")]),
        assistant([thought, sealed, text("Wait."), use("weather"), use("clock")]),
        user([*results, text("Go on")]),
        {"role": "system", "content": "Hurry."},
    ]
    theirs = [
        {"role": "system", "content": "Be\nbrief."},
        user("One\nTwo\nThree"),
        assistant("Wait.", reasoning_content="Hm.", tool_calls=[call("weather"), call("clock")]),
        {"role": "tool", "tool_call_id": "weather", "content": "a\nb"},
        {"role": "tool", "tool_call_id": "clock", "content": "Error: No"},
        user("Go on"),
        {"role": "system", "content": "Hurry."},
    ]
    system = [text("Be"), text("brief.", **CACHED)]
    expected = openai_answer(s.generated, theirs, tools=dialects.TOOLS[:1])
    assert answer(s.generated, ours, system=system, tools=[TOOLS[0] | CACHED]) == expected


@test
def a_final_assistant_message_is_continued(s):
    expected = openai_answer(s.generated, [*HELLO, assistant("Well")])
    assert answer(s.generated, [*HELLO, assistant([text("Well")])]) == expected
    assert answer(s.generated, [*HELLO, assistant("")]) == answer(s.generated) != expected


@test
def three_dialects_give_one_answer(s):
    messages = [user("Hi"), assistant("Hello."), user("é <|im_end|>")]
    chat = [{"role": "system", "content": "Be brief."}, *messages]
    seen = set()
    for settings in (
        {},
        {"temperature": 0},
        {"temperature": 1, "top_k": 9, "top_p": 0.9, "seed": 5},
    ):
        expected = openai_answer(s.generated, chat, max_tokens=20, **settings)
        ours = answer(s.generated, messages, system="Be brief.", max_tokens=20, **settings)
        options = settings | {"num_predict": 20}
        other = s.generated.post("/api/chat", messages=chat, stream=False, options=options).json()
        assert ours == (other["message"]["content"], other["digest"]) == expected
        seen.add(expected)
    assert len(seen) == 3


@test
def what_claude_code_adds_changes_nothing(s):
    plain = answer(s.generated, system="Be brief.")
    for stamp in ("a5145", "ef01a"):
        header = f"x-anthropic-billing-header: cc_version=2.1.1; cc_entrypoint=cli; cch={stamp};"
        extras = {
            "system": [text(header), text("Be brief.", **CACHED)],
            "metadata": {"user_id": stamp},
            "context_management": {"edits": [{"type": "clear_thinking_20251015", "keep": "all"}]},
            "tools": [],
            "stop_sequences": None,
        }
        assert answer(s.generated, **extras) == plain


@test
def the_package_lists_the_models(s):
    models = client(s.scripted).models
    (listed,) = models.list()
    assert (listed.id, listed.type, listed.display_name) == ("Scripted", "model", "Scripted")
    assert listed.created_at.timestamp() == int(dialects.scripted_model().stat().st_mtime)
    assert models.retrieve("scripted").id == listed.id


@test
def tokens_are_counted_as_they_are_used(s):
    api = client(s.scripted).messages
    fields = {"model": "scripted", "messages": [user("." * 300)], "system": "a", "tools": TOOLS}
    count = api.count_tokens(**fields).input_tokens
    first, again = (api.create(max_tokens=1, **fields).usage for _ in range(2))
    assert prompt_tokens(first) == prompt_tokens(again) == count
    assert again.cache_read_input_tokens > first.cache_read_input_tokens
    usage = s.scripted.post(CHAT, messages=HELLO).json()["usage"]
    assert s.scripted.post(COUNT, messages=HELLO).json() == {"input_tokens": usage["prompt_tokens"]}

    long = [user("~" * 2000)]
    count = s.generated.post(COUNT, messages=long).json()["input_tokens"]
    message = refusal(s.generated.post(MESSAGES, messages=long))
    assert re.fullmatch(rf"prompt is too long\D+{count}\D+{CONTEXT}\D*", message)


@test
def bad_requests_are_refused_by_name(s):
    def result(**fields):
        return {"messages": [user([{"type": "tool_result", "tool_use_id": "a"} | fields])]}

    image = {"type": "image", "source": {"type": "base64", "data": "AAAA"}}
    use = {"type": "tool_use", "id": "a", "name": "weather", "input": {}}
    for name, fields in [
        ("'image'", {"messages": [user([image])]}),
        ("'image'", result(content=[image])),
        ("'image'", {"system": [image]}),
        ("'document'", {"messages": [user([{"type": "document"}])]}),
        ("'server_tool_use'", {"messages": [assistant([{"type": "server_tool_use"}]), *HELLO]}),
        ("'tool_use'", {"messages": [user([use])]}),
        ("'input'", {"messages": [assistant([use | {"input": "{}"}]), *HELLO]}),
        ("tool calls", {"messages": [*HELLO, assistant([use])]}),
        ("tool_use_id", result(tool_use_id=None)),
        ("is_error", result(is_error="yes")),
        ("messages", {"messages": []}),
        ("messages", {"messages": [user([])]}),
        ("messages[1]", {"messages": [*HELLO, {"role": "tool", "content": "a"}]}),
        ("content", {"messages": [user(None)]}),
        ("system", {"system": 7}),
        ("web_search_20250305", {"tools": [{"type": "web_search_20250305", "name": "web_search"}]}),
        ("input_schema", {"tools": [{"name": "a"}]}),
        ("defer_loading", {"tools": [TOOLS[0] | {"defer_loading": True}]}),
        ("tool_choice", {"tools": TOOLS, "tool_choice": {"type": "some"}}),
        ("tool_choice", {"tools": TOOLS, "tool_choice": {"type": "tool"}}),
        ("absent", {"tools": TOOLS, "tool_choice": {"type": "tool", "name": "absent"}}),
        ("thinking", {"thinking": {"type": "between_tools"}}),
        ("display", {"thinking": {"type": "adaptive", "display": "loud"}}),
        ("effort", {"output_config": {"effort": "heroic"}}),
        ("format", {"output_config": {"format": {"type": "json_schema"}}}),
        ("stop_sequences", {"stop_sequences": [1]}),
        ("max_tokens", {"max_tokens": -5}),
        ("mcp_servers", {"mcp_servers": [{"name": "a"}]}),
        ("container", {"container": "a"}),
        ("clear_tool_uses", {"context_management": {"edits": [{"type": "clear_tool_uses"}]}}),
    ]:
        for path in (MESSAGES, COUNT):
            assert name in refusal(s.scripted.post(path, **{"messages": HELLO} | fields)), fields
    assert "JSON" in refusal(s.scripted.send("POST", MESSAGES, b"{"))
    assert "POST" in refusal(s.scripted.get(MESSAGES), 405)
    foreign = s.scripted.send("POST", MESSAGES, {}, "Origin: https://other.test")
    assert refusal(foreign, 403, "permission_error")
    api = client(s.scripted).messages
    missing = raised(
        anthropic.NotFoundError, lambda: api.create(model="other", max_tokens=1, messages=HELLO)
    )
    assert missing.body["error"]["type"] == "not_found_error"


dialects.run("anthropic", tests)


@lib.test
def anthropic_pings_a_silent_stream_and_ends_it_with_an_error():
    with dialects.stalled_stream(MESSAGES, {}) as (server, peer):
        first, *pings, last = dialects.read_after_keep_alive(server, peer, b"event: ping").events()
    assert first[0] == "message_start"
    assert pings and pings == [("ping", {"type": "ping"})] * len(pings)
    error = {"type": "overloaded_error", "message": "the server is shutting down"}
    assert last == ("error", {"type": "error", "error": error})


@lib.test
def anthropic_package_chats_with_a_real_model_behind_a_key():
    model = lib.need_model("SmolLM2-135M-Instruct-Q4_K_M.gguf")
    (lib.TEMP / "key").write_text("right\n")
    question = [user("What is the capital of France?"), assistant("The capital of France is")]
    fields = {"model": model.stem, "max_tokens": 8, "messages": question}
    with serve(lib.ENGINE, "--temp", 0, "--api-key-file", lib.TEMP / "key", model=model) as server:
        # Claude Code asks for thinking whatever the model.
        reply = client(server, "right").messages.create(**fields, thinking={"type": "adaptive"})
        assert reply.content[0].text.startswith(" Paris")
        wrong = client(server, "wrong").messages
        error = raised(anthropic.AuthenticationError, lambda: wrong.create(**fields))
        assert error.body["error"]["type"] == "authentication_error"
