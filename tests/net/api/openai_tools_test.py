"""Tools, reasoning, formats and Responses, through the `openai` package with strict validation."""

import json

import lib
from net.api.dialects import CLOCK, TOOLS, WEATHER, assistant, openai_answer, raised, run, user
from net.serving import CHAT

openai = lib.need_module("openai")
pydantic = lib.need_module("pydantic")

RESPONSES = "/v1/responses"
FLAT_TOOLS = [{"type": "function", "strict": False, **tool} for tool in (WEATHER, CLOCK)]
BOTH = [("weather", {"city": "Oslo"}), ("clock", {"city": "Lima"})]

tests = []
test = tests.append


class Place(pydantic.BaseModel):
    city: str


def client_of(server):
    return openai.OpenAI(
        base_url=f"{server.url}/v1",
        api_key="unused",
        max_retries=0,
        http_client=openai.DefaultHttpxClient(trust_env=False),
        _strict_response_validation=True,
    )


def ask(server, *messages, **fields):
    reply = client_of(server).chat.completions.create(model="scripted", messages=messages, **fields)
    return reply.choices[0]


def calls_of(message):
    return [(c.function.name, json.loads(c.function.arguments)) for c in message.tool_calls or []]


@test
def a_chat_calls_a_tool_and_reads_its_result(servers):
    choice = ask(servers.scripted, user("weather"), tools=TOOLS)
    message = choice.message
    assert (choice.finish_reason, message.content) == ("tool_calls", None)
    assert message.reasoning_content == "Look it up."
    assert calls_of(message) == [("weather", {"city": "Tromsø"})]
    result = {"role": "tool", "tool_call_id": message.tool_calls[0].id, "content": "21 degrees"}
    after = ask(servers.scripted, user("weather"), message, result, tools=TOOLS)
    assert (after.finish_reason, after.message.content) == ("stop", "It is warm.")


@test
def streamed_calls_are_named_once_and_join_to_the_whole(servers):
    body = {"messages": [user("both")], "tools": TOOLS}
    whole = ask(servers.scripted, user("both"), tools=TOOLS).message
    with client_of(servers.scripted).chat.completions.stream(model="scripted", **body) as stream:
        streamed = stream.until_done().current_completion_snapshot.choices[0]
    assert calls_of(streamed.message) == calls_of(whole) == BOTH
    assert [c.id for c in streamed.message.tool_calls] == [c.id for c in whole.tool_calls]
    assert (streamed.message.content, streamed.finish_reason) == (whole.content, "tool_calls")

    chunks = servers.scripted.post(CHAT, **body, stream=True).chunks()
    deltas = [d for chunk in chunks for d in chunk["choices"][0]["delta"].get("tool_calls", [])]
    for index in (0, 1):
        opening, *rest = (delta for delta in deltas if delta["index"] == index)
        assert opening["type"] == "function" and opening["function"]["name"] == BOTH[index][0]
        assert len(rest) > 1 and all(list(delta) == ["index", "function"] for delta in rest)
        assert all(list(delta["function"]) == ["arguments"] for delta in rest)


@test
def tool_choice_and_parallel_calls_are_enforced(servers):
    def names(question, **fields):
        fields["reasoning_effort"] = "none"  # off its script, this model would think for ever
        message = ask(servers.scripted, user(question), tools=TOOLS, **fields).message
        return [name for name, _ in calls_of(message)]

    clock = {"type": "function", "function": {"name": "clock"}}
    only_clock = {"type": "allowed_tools", "allowed_tools": {"mode": "required", "tools": [clock]}}
    assert names("both", tool_choice="none") == names("hi") == []
    assert names("both", parallel_tool_calls=False) == ["weather"]
    assert names("hi", tool_choice=clock) == names("hi", tool_choice=only_clock) == ["clock"]
    assert len(names("hi", tool_choice="required")) == 1
    absent = {"type": "function", "function": {"name": "absent"}}
    error = raised(openai.BadRequestError, lambda: names("hi", tool_choice=absent))
    assert error.param == "tool_choice" and "absent" in error.message


@test
def a_call_that_is_cut_off_is_not_a_call(servers):
    choice = ask(servers.scripted, user("both"), tools=TOOLS, max_tokens=10)
    assert (choice.finish_reason, choice.message.tool_calls) == ("length", None)


@test
def text_on_both_sides_of_a_call_is_kept_apart(servers):
    body = {"messages": [user("around")], "tools": TOOLS}
    assert openai_answer(servers.scripted, **body)[0] == "Sure.\nDone."
    chunks = servers.scripted.post(CHAT, **body, stream=True).chunks()
    assert "".join(c["choices"][0]["delta"].get("content", "") for c in chunks) == "Sure.\nDone."

    # Responses has an item for each, and they come back as one turn.
    chat = servers.scripted.post(CHAT, **body).json()["choices"][0]["message"]
    items = servers.scripted.post(RESPONSES, input="around", tools=FLAT_TOOLS).json()["output"]
    assert [item["type"] for item in items] == ["message", "function_call", "message"]
    _, digest = openai_answer(servers.generated, [chat, user("Hi")])
    assert servers.generated.post(RESPONSES, input=[*items, user("Hi")]).json()["digest"] == digest


@test
def a_tool_that_nothing_matches_is_named(servers):
    schema = {"properties": {"a": {"enum": []}}, "required": ["a"]}
    never = {"type": "function", "function": {"name": "never", "parameters": schema}}
    for tools, choice in [([never], "auto"), ([never], "required"), ([*TOOLS, never], never)]:
        reply = servers.scripted.post(CHAT, messages=[user("hi")], tools=tools, tool_choice=choice)
        assert "tool 'never'" in reply.error(400)["message"]
    assert calls_of(ask(servers.scripted, user("both"), tools=[never, *TOOLS]).message) == BOTH


@test
def the_older_functions_still_work(servers):
    choice = ask(servers.scripted, user("both"), functions=[WEATHER, CLOCK])
    call = choice.message.function_call
    assert (choice.finish_reason, call.name) == ("function_call", "weather")
    assert json.loads(call.arguments) == {"city": "Oslo"}


@test
def reasoning_is_apart_inline_or_hidden(servers):
    def message(**fields):
        reply = servers.scripted.post(CHAT, messages=[user("ponder")], **fields).json()
        return reply["choices"][0]["message"]

    assert message() == assistant("Yes, é.", reasoning_content="Let me see.")
    assert message(include_reasoning=False) == assistant("Yes, é.")
    assert message(reasoning_format="none") == assistant(
        "<think>\nLet me see.\n</think>\n\nYes, é."
    )


@test
def pydantic_models_are_parsed(servers):
    client = client_of(servers.scripted)
    for question, city in (("city", "Oslo"), ("hi", "")):  # the second is against the model's will
        chat = client.chat.completions.parse(
            model="scripted",
            messages=[user(question)],
            response_format=Place,
            reasoning_effort="none",
        )
        response = client.responses.parse(
            model="scripted", input=question, text_format=Place, reasoning={"effort": "none"}
        )
        assert chat.choices[0].message.parsed == response.output_parsed == Place(city=city)
    any_object = ask(servers.scripted, user("hi"), response_format={"type": "json_object"})
    assert isinstance(json.loads(any_object.message.content), dict)


@test
def responses_build_the_conversation_of_a_chat(servers):
    function = {"name": "weather", "arguments": '{"city": "Oslo"}'}
    call = {"id": "c1", "type": "function", "function": function}
    messages = [
        {"role": "system", "content": "Be brief."},
        user("a\nb"),
        assistant("Wait.", reasoning_content="Hm", tool_calls=[call]),
        {"role": "tool", "tool_call_id": "c1", "content": "21"},
    ]
    items = [
        user([{"type": "input_text", "text": text} for text in "ab"]),
        {"type": "reasoning", "summary": [], "content": [{"type": "reasoning_text", "text": "Hm"}]},
        {"type": "message", **assistant([{"type": "output_text", "text": "Wait."}])},
        {"type": "function_call", "call_id": "c1", **function},
        {"type": "function_call_output", "call_id": "c1", "output": "21"},
    ]
    body = {"instructions": "Be brief.", "input": items, "tools": FLAT_TOOLS}
    response = servers.generated.post(RESPONSES, **body, reasoning={"effort": "low"}).json()
    _, digest = openai_answer(servers.generated, messages, tools=TOOLS, reasoning_effort="low")
    assert response["digest"] == digest


@test
def responses_merge_their_leading_instructions(servers):
    later = {"role": "system", "content": "d"}
    items = [{"role": "developer", "content": "b"}, {"role": "system", "content": "c"}]
    body = {"instructions": "a", "input": [*items, user("Hi"), later]}
    messages = [{"role": "system", "content": "a\n\nb\n\nc"}, user("Hi"), later]
    _, digest = openai_answer(servers.generated, messages)
    assert servers.generated.post(RESPONSES, **body).json()["digest"] == digest


@test
def responses_hold_to_one_call_or_refuse_the_limit(servers):
    body = {"input": "both", "tools": FLAT_TOOLS}
    output = servers.scripted.post(RESPONSES, **body, max_tool_calls=1).json()["output"]
    assert [item["type"] for item in output] == ["message", "function_call"]
    error = servers.scripted.post(RESPONSES, **body, max_tool_calls=2).error(400)
    assert error["param"] == "max_tool_calls"


@test
def responses_call_a_tool_and_take_their_own_output_back(servers):
    responses = client_of(servers.scripted).responses
    first = responses.create(model="scripted", input="weather", tools=FLAT_TOOLS)
    reasoning, call = first.output
    assert (first.status, reasoning.content[0].text) == ("completed", "Look it up.")
    assert (call.name, json.loads(call.arguments)) == ("weather", {"city": "Tromsø"})
    result = {"type": "function_call_output", "call_id": call.call_id, "output": "21 degrees"}
    history = [user("weather"), *first.output, result]
    second = responses.create(model="scripted", input=history, tools=FLAT_TOOLS)
    assert second.output_text == "It is warm."


@test
def responses_stream_numbered_events_that_announce_each_item(servers):
    for question, cap, ending in [
        ("both", None, "completed"),
        ("ponder", None, "completed"),
        ("ponder", 3, "incomplete"),
    ]:
        body = {"input": question, "tools": FLAT_TOOLS, "max_output_tokens": cap}
        responses = client_of(servers.scripted).responses
        events = list(responses.create(model="scripted", **body, stream=True))
        assert [event.sequence_number for event in events] == list(range(len(events)))
        assert (events[0].type, events[-1].type) == ("response.created", f"response.{ending}")
        texts, done = [], []
        for event in events:
            if event.type == "response.output_item.added":
                assert event.output_index == len(texts) == len(done)
                texts.append("")
            elif event.type.endswith(".delta"):
                assert event.output_index == len(done)
                texts[event.output_index] += event.delta
            elif event.type == "response.output_item.done":
                done.append(event.item)
        assert done == events[-1].response.output
        whole = responses.create(model="scripted", **body).output
        assert texts == [getattr(item, "arguments", None) or item.content[0].text for item in whole]


@test
def responses_skip_hosted_tools_and_refuse_a_store(servers):
    server = servers.scripted
    tools = [{"type": "web_search"}, *FLAT_TOOLS]
    assert server.post(RESPONSES, input="hi", tools=tools).json()["tools"] == FLAT_TOOLS
    server.logged("skipped 1 tool.*web_search")
    image = [user([{"type": "input_image", "image_url": "data:,"}])]
    for key, value in [("previous_response_id", "resp_1"), ("background", True), ("input", image)]:
        assert server.post(RESPONSES, **{"input": "hi", key: value}).error(400)["param"] == key


run("openai", tests)
