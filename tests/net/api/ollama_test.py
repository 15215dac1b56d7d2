"""Ollama's routes, by hand and through the `ollama` package, on generated and scripted models."""

import datetime
import hashlib
import os
import shutil

import lib
from net import scripted
from net.api import dialects
from net.api.dialects import CITY, CONTEXT, TOOLS, assistant, openai_answer, raised, user
from net.serving import CHAT as OPENAI_CHAT
from net.serving import COMPLETIONS, generated_model, serve, strict_json, until

ollama = lib.need_module("ollama")
gguf = lib.need_module("gguf")

CHAT, GENERATE, SHOW = "/api/chat", "/api/generate", "/api/show"
HELLO = [user("Hello")]
VARYING = ["created_at", "total_duration", "load_duration", "prompt_eval_duration", "eval_duration"]

tests = []
test = tests.append


def client(server):
    return ollama.Client(host=server.url, trust_env=False)


def whole(server, path, **fields):
    return server.post(path, stream=False, **fields).json()


def chat(server, messages=HELLO, **fields):
    return whole(server, CHAT, messages=messages, **fields)


def answer(server, messages=HELLO, **fields):
    reply = chat(server, messages, **fields)
    return reply["message"]["content"], reply["digest"]


def refusal(reply, status=400):
    assert reply.status == status, (reply.status, reply.body[:300])
    (message,) = strict_json(reply.body).values()
    assert strict_json(reply.body) == {"error": message} and isinstance(message, str)
    return message


def joined(lines):
    """What a client makes of a stream."""
    assert [line["done"] for line in lines] == [False] * (len(lines) - 1) + [True]
    last = lines[-1]
    assert not last.get("message", {}).get("content") and not last.get("response")
    for line in reversed(lines[:-1]):
        pairs = [(line, last, key) for key in ("response", "thinking", "logprobs")]
        keys = ("content", "thinking", "tool_calls")
        pairs += [(line.get("message", {}), last.get("message"), key) for key in keys]
        for source, target, key in pairs:
            if key in source:
                target[key] = source[key] + target.get(key, source[key][:0])
    return last


def steady(reply):
    return {key: value for key, value in reply.items() if key not in VARYING}


@test
def a_reply_has_counts_durations_and_a_time(s):
    reply = chat(s.scripted, model="scripted:LATEST")
    assert reply["model"] == "scripted:LATEST"
    assert reply["message"] == assistant("Hello there!")
    assert (reply["done"], reply["done_reason"], reply["eval_count"]) == (True, "stop", 4)
    usage = s.scripted.post(OPENAI_CHAT, messages=HELLO).json()["usage"]
    assert reply["prompt_eval_count"] == usage["prompt_tokens"]
    parts = [reply[f"{name}_duration"] for name in ("load", "prompt_eval", "eval")]
    assert min(parts[1:]) > 0 and sum(parts) <= reply["total_duration"]
    assert datetime.datetime.fromisoformat(reply["created_at"]).tzinfo == datetime.UTC
    assert chat(s.scripted, options={"num_predict": 2})["done_reason"] == "length"


@test
def a_stream_is_the_default_and_adds_up_to_the_whole_reply(s):
    for server, path, fields in [
        (s.generated, CHAT, {"messages": HELLO, "logprobs": True, "top_logprobs": 2}),
        (s.generated, GENERATE, {"prompt": "Hello", "logprobs": True}),
        (s.scripted, GENERATE, {"prompt": "ponder", "logprobs": True}),
        (s.scripted, CHAT, {"messages": [user("weather")], "tools": TOOLS, "logprobs": True}),
        (s.scripted, CHAT, {"messages": [user("both")], "tools": TOOLS}),
        (s.scripted, CHAT, {"messages": [user("around")], "tools": TOOLS}),
        (s.scripted, CHAT, {"messages": [user("spread")], "tools": TOOLS}),
    ]:
        reply = server.post(path, **fields)
        assert reply.headers["Content-Type"] == "application/x-ndjson"
        assert len(reply.lines()) > 1
        assert steady(joined(reply.lines())) == steady(whole(server, path, **fields))


@test
def options_mean_what_they_do_for_openai(s):
    base = {"temperature": 2, "top_k": 0, "top_p": 1, "min_p": 0}
    changes = [{}, {"seed": 2**64 - 2}, {"temperature": 0}, {"top_k": 3}, {"top_p": 0.3}]
    changes += [{"min_p": 0.5}, {"typical_p": 0.2}, {"repeat_penalty": 0.01}]
    changes += [{"presence_penalty": -2, "frequency_penalty": -2, "repeat_last_n": -1}]
    seen = set()
    for change in changes:
        options = base | change
        expected = openai_answer(s.generated, HELLO, **options)
        assert answer(s.generated, options=options) == expected, change
        seen.add(expected)
    assert len(seen) >= len(changes) - 1
    # Ollama would drop a setting that is outside `options`.
    assert answer(s.generated, **options) == expected
    assert answer(s.generated, temperature=0, options=options) == expected

    fresh = chat(s.generated, options={"seed": -1})
    assert (
        fresh["seed"] and answer(s.generated, options={"seed": fresh["seed"]})[1] == fresh["digest"]
    )
    assert answer(s.scripted, options={"stop": ["her"]})[0] == "Hello t"
    for cap in (-1, -2):
        assert chat(s.scripted, options={"num_predict": cap})["done_reason"] == "stop"


@test
def options_that_change_nothing_are_accepted(s):
    options = {"num_gpu": 99, "num_thread": 64, "num_batch": 8, "num_keep": 24, "use_mmap": False}
    options |= {"mirostat": 0, "mirostat_tau": 5, "tfs_z": 1, "penalize_newline": False}
    options |= {"temperature": None, "stop": [], "num_ctx": 1 << 20, "never_heard_of": 1}
    fields = {"format": "", "tools": [], "think": None, "keep_alive": "5m", "options": options}
    assert answer(s.generated, **fields) == answer(s.generated)
    blank = {"suffix": "", "system": "", "template": "", "context": [], "images": []}
    assert whole(s.generated, GENERATE, prompt="Hello", **blank)["digest"] == answer(s.generated)[1]


@test
def num_ctx_bounds_the_prompt_and_the_answer(s):
    prompt = chat(s.scripted)["prompt_eval_count"]
    reply = chat(s.scripted, options={"num_ctx": prompt + 2})
    assert (reply["message"]["content"], reply["done_reason"]) == ("Hello there", "length")
    assert chat(s.scripted, options={"num_ctx": prompt + 2, "num_predict": 1})["eval_count"] == 1
    message = refusal(s.scripted.post(CHAT, messages=HELLO, options={"num_ctx": prompt}))
    assert "num_ctx" in message and message.count(str(prompt)) == 2
    too_long = s.generated.post(GENERATE, prompt="~" * 2000, options={"num_ctx": 8192})
    assert str(CONTEXT) in refusal(too_long)


@test
def generate_uses_the_template_unless_raw(s):
    system = {"role": "system", "content": "Be brief."}
    reply = whole(s.generated, GENERATE, prompt="Hello", system="Be brief.")
    assert (reply["response"], reply["digest"]) == openai_answer(s.generated, [system, *HELLO])
    (raw,) = s.generated.post(COMPLETIONS, prompt="Hello").json()["choices"]
    for fields in ({"raw": True}, {"template": "{{ .Prompt }}"}, {"template": "{{.Prompt}}"}):
        reply = whole(s.generated, GENERATE, prompt="Hello", **fields)
        assert (reply["response"], reply["digest"]) == (raw["text"], raw["digest"])
        assert "context" not in reply


@test
def context_continues_a_conversation(s):
    def ask(prompt, **fields):
        return whole(s.scripted, GENERATE, prompt=prompt, think=False, **fields)

    first, alone = ask("Hello"), ask("21 degrees")
    assert len(first["context"]) == first["prompt_eval_count"] + first["eval_count"]
    second = ask("21 degrees", context=first["context"])
    assert second["response"] == "It is warm."
    assert second["context"] == first["context"] + alone["context"]
    assert "think" in refusal(s.scripted.post(GENERATE, prompt="ponder", context=first["context"]))

    # This template starts a prompt with BOS, which must not come twice.
    with serve(lib.ENGINE, model=scripted.model("llama", {"": ["Hi"]})) as server:
        first = whole(server, GENERATE, prompt="a")["context"]
        assert whole(server, GENERATE, prompt="a", context=first)["context"] == first + first[1:]


@test
def a_conversation_with_tools_is_the_one_that_openai_builds(s):
    call = {"name": "weather", "arguments": {"z": 1.0, "city": "Oslo"}}
    ours = [
        {"role": "SYSTEM", "content": "Be brief.", "images": []},
        user("Hi"),
        {"role": "assistant", "thinking": "Hm.", "tool_calls": [{"id": "c1", "function": call}]},
        {"role": "tool", "content": "Warm", "tool_name": "weather", "tool_call_id": "c1"},
    ]
    function = {"name": "weather", "arguments": '{"z": 1.0, "city": "Oslo"}'}
    calls = [{"id": "c1", "type": "function", "function": function}]
    theirs = [
        {"role": "system", "content": "Be brief."},
        user("Hi"),
        assistant(None, reasoning_content="Hm.", tool_calls=calls),
        {"role": "tool", "content": "Warm", "name": "weather", "tool_call_id": "c1"},
    ]
    assert answer(s.generated, ours, tools=TOOLS) == openai_answer(s.generated, theirs, tools=TOOLS)
    prefill = [*HELLO, assistant("Well")]
    assert answer(s.generated, prefill) == openai_answer(s.generated, prefill)


@test
def a_chat_takes_a_system_field_and_a_tool_choice(s):
    def system(text):
        return {"role": "system", "content": text}

    assert answer(s.generated, system="a") == answer(s.generated, [system("a"), *HELLO])
    both = answer(s.generated, [system("b"), *HELLO], system="a")
    assert both == answer(s.generated, [system("a\n\nb"), *HELLO])
    for fields, count in [({"tool_choice": "none"}, 0), ({"parallel_tool_calls": False}, 1)]:
        message = chat(s.scripted, [user("both")], tools=TOOLS, think=False, **fields)["message"]
        assert len(message.get("tool_calls", [])) == count


@test
def think_reaches_the_template(s):
    for think, arguments in [
        (False, {"enable_thinking": False}),
        (True, {"enable_thinking": True}),
        ("low", {"enable_thinking": True, "reasoning_effort": "low"}),
    ]:
        expected = openai_answer(s.generated, HELLO, chat_template_kwargs=arguments)
        assert answer(s.generated, think=think) == expected != answer(s.generated)


@test
def logprobs_are_those_of_openai(s):
    fields = {"messages": HELLO, "logprobs": True, "top_logprobs": 3}
    (choice,) = s.generated.post(OPENAI_CHAT, **fields).json()["choices"]
    assert whole(s.generated, CHAT, **fields)["logprobs"] == choice["logprobs"]["content"] != []
    assert "logprobs" not in chat(s.generated)


@test
def an_empty_request_loads_or_unloads(s):
    lasting = [None, -1, 300, 0.5, "5m", "-1m", "1h0m", "0h.5s", "3µs", "-1"]
    cases = [(value, "load") for value in lasting]
    cases += [(value, "unload") for value in (0, 0.0, "0", "0s", "-0m", "0h0.0m")]
    for keep_alive, reason in cases:
        reply = s.generated.post(GENERATE, model="tiny-model", keep_alive=keep_alive).json()
        expected = {"model": "tiny-model", "response": "", "done": True, "done_reason": reason}
        assert steady(reply) == expected, keep_alive
    reply = s.generated.post(CHAT, messages=[]).json()
    assert (reply["message"], reply["done_reason"]) == (assistant(""), "load")
    assert answer(s.generated, keep_alive=0) == answer(s.generated)


@test
def bad_requests_are_refused_by_name(s):
    penalized = {"penalize_newline": False, "repeat_penalty": 1.1}
    either = [
        ("options", {"options": []}),
        ("temperature", {"options": {"temperature": "hot"}}),
        ("num_predict", {"options": {"num_predict": -3}}),
        ("num_ctx", {"options": {"num_ctx": 1.5}}),
        ("mirostat", {"options": {"mirostat": 2}}),
        ("tfs_z", {"options": {"tfs_z": 0.9}}),
        ("vocab_only", {"options": {"vocab_only": True}}),
        ("penalize_newline", {"options": penalized}),
        ("format", {"format": "xml"}),
        ("format", {"format": 1}),
        ("think", {"think": "hard"}),
        ("stream", {"stream": "no"}),
        ("top_logprobs", {"logprobs": True, "top_logprobs": 21}),
        ("model", {"model": 7}),
        *(("keep_alive", {"keep_alive": v}) for v in ("", "soon", "5d", "1h30", "m", "1.2.3s", [])),
    ]
    chats = [
        ("messages", {"messages": "Hello"}),
        ("role", {"messages": [{"content": "a"}]}),
        ("content", {"messages": [user(7)]}),
        ("images", {"messages": [user("a") | {"images": ["AAAA"]}]}),
        ("tool_calls", {"messages": [assistant("", tool_calls=[{}]), *HELLO]}),
        ("tools", {"tools": {}}),
    ]
    generates = [
        ("prompt", {"prompt": ["a"]}),
        ("images", {"images": ["AAAA"]}),
        ("images", {"prompt": "", "images": ["AAAA"]}),
        ("suffix", {"suffix": "}"}),
        ("suffix", {"prompt": "", "suffix": "}"}),
        ("template", {"template": "{{ .System }}"}),
        ("system", {"raw": True, "system": "a"}),
        ("context", {"raw": True, "context": [1]}),
        ("ids in 'context'", {"context": [-1], "think": False}),
        ("ids in 'context'", {"context": [10**9], "think": False}),
    ]
    for path, base, cases in [
        (CHAT, {"messages": HELLO}, either + chats),
        (GENERATE, {"prompt": "a"}, either + generates),
    ]:
        for name, fields in cases:
            assert name in refusal(s.generated.post(path, **base | fields)), (path, fields)
    for path in (CHAT, GENERATE, SHOW):
        assert "other" in refusal(s.generated.post(path, model="other"), 404)
        assert "JSON" in refusal(s.generated.send("POST", path, b"{"))
        assert "POST" in refusal(s.generated.get(path), 405)


@test
def what_we_do_not_do_is_explained(s):
    api = client(s.generated)
    for action in [
        lambda: api.pull("a"),
        lambda: list(api.pull("a", stream=True)),
        lambda: api.push("a"),
        lambda: api.create("a", from_="b"),
        lambda: api.create_blob(generated_model()),
    ]:
        assert "--models DIR" in raised(ollama.ResponseError, action).error
    assert "--models DIR" in refusal(s.generated.post("/api/copy"))
    assert "--models DIR" in refusal(s.generated.send("DELETE", "/api/delete", {"model": "a"}), 405)
    for action in (lambda: api.embed("Tiny-Model", "a"), lambda: api.embeddings("Tiny-Model", "a")):
        assert "embeddings" in raised(ollama.ResponseError, action).error


@test
def the_lists_describe_the_model(s):
    api, path = client(s.scripted), dialects.scripted_model()
    until(lambda: api.list().models[0].digest != "0" * 64)
    (listed,), (running,) = api.list().models, api.ps().models
    assert listed.model == running.name == "Scripted:latest"
    assert listed.digest == running.digest == hashlib.sha256(path.read_bytes()).hexdigest()
    assert listed.size == path.stat().st_size
    assert (running.context_length, running.size_vram) == (2048, 0) and running.size > 0
    assert running.expires_at.year > 2100
    assert listed.details == running.details == api.show(listed.model).details
    assert (listed.details.family, listed.details.quantization_level) == ("llama", "F32")
    assert api.chat(listed.model, HELLO).message.content == "Hello there!"
    version = s.scripted.get("/api/version").json()["version"]
    assert tuple(map(int, version.split("."))) >= (0, 6, 4)  # Copilot's minimum
    for route in ("/api/version", "/api/tags", "/api/ps"):
        reply = s.scripted.send("HEAD", route)
        assert (reply.status, reply.body) == (200, b"")


@test
def show_agrees_with_the_gguf_package(s):
    reader = gguf.GGUFReader(dialects.scripted_model())
    fields = {k: v.contents() for k, v in reader.fields.items() if not k.startswith("GGUF.")}
    count = sum(int(tensor.n_elements) for tensor in reader.tensors)
    shown = s.scripted.post(SHOW, name="scripted", verbose=True).json()
    assert shown["template"] == fields.pop("tokenizer.chat_template")
    fields |= {"general.parameter_count": count, "llama.context_length": 2048}
    fields["llama.attention.layer_norm_rms_epsilon"] = 1e-6
    assert shown["model_info"] == fields
    assert shown["details"]["parameter_size"] == f"{round(count / 1000)}K"
    assert shown["tensors"] == [
        {"name": t.name, "type": t.tensor_type.name, "shape": t.shape.tolist()}
        for t in reader.tensors
    ]
    brief = client(s.scripted).show("scripted")
    assert brief.capabilities == ["completion", "tools", "thinking"]
    assert brief.modelinfo["tokenizer.ggml.tokens"] is None
    assert brief.parameters.splitlines()[:3] == ["num_ctx 2048", "temperature 0.8", "top_k 40"]


@test
def the_package_makes_a_round_trip_with_a_tool(s):
    def weather(city: str) -> str:
        """Looks outside."""
        return f"21 degrees in {city}"

    api, messages = client(s.scripted), [user("weather")]
    first = api.chat("scripted", messages, tools=[weather], think=True)
    (call,) = first.message.tool_calls
    assert (first.message.thinking, first.message.content) == ("Look it up.", "")
    assert (call.function.name, call.function.arguments) == ("weather", {"city": "Tromsø"})
    streamed = list(api.chat("scripted", messages, tools=[weather], think=True, stream=True))
    assert [c for part in streamed for c in part.message.tool_calls or []] == [call]
    assert "".join(part.message.thinking or "" for part in streamed) == "Look it up."
    result = {"role": "tool", "content": weather(**call.function.arguments), "tool_name": "weather"}
    second = api.chat("scripted", [*messages, first.message, result], tools=[weather])
    assert (second.message.content, second.done_reason) == ("It is warm.", "stop")


@test
def calls_are_numbered_and_one_that_is_cut_off_is_not_sent(s):
    reply = chat(s.scripted, [user("both")], tools=TOOLS)
    assert reply["message"]["content"] == "Checking."
    assert [call["function"] for call in reply["message"]["tool_calls"]] == [
        {"index": 0, "name": "weather", "arguments": {"city": "Oslo"}},
        {"index": 1, "name": "clock", "arguments": {"city": "Lima"}},
    ]
    fields = {"messages": [user("both")], "tools": TOOLS}
    fields["options"] = {"num_predict": reply["eval_count"] - 4}
    for cut in (whole(s.scripted, CHAT, **fields), joined(s.scripted.post(CHAT, **fields).lines())):
        assert cut["done_reason"] == "length"
        assert cut["message"]["tool_calls"] == reply["message"]["tool_calls"][:1]


@test
def the_package_gets_the_format_that_it_asks_for(s):
    api = client(s.scripted)
    assert api.chat("scripted", [user("city")], format=CITY).message.content == '{"city": "Oslo"}'
    # This script is not JSON, so only the constraint can make the answer so.
    forced = api.generate("scripted", "ponder", format=CITY)
    assert forced.thinking == "Let me see." and list(strict_json(forced.response.encode())) == [
        "city"
    ]
    parts = api.generate("scripted", "Hello", format="json", stream=True)
    assert isinstance(strict_json("".join(part.response for part in parts).encode()), dict)
    assert raised(ollama.ResponseError, lambda: api.chat("other", HELLO)).status_code == 404


dialects.run("ollama", tests)


@lib.test
def ollama_keeps_a_silent_stream_alive_and_ends_it_with_an_error():
    with dialects.stalled_stream(CHAT, {}) as (server, peer):
        *waiting, last = dialects.read_after_keep_alive(server, peer, b'"done"').lines()
    assert waiting and all(
        line["message"] == assistant("") and not line["done"] for line in waiting
    )
    assert last == {"error": "the server is shutting down"}


@lib.test
def ollama_describes_a_model_that_does_not_think():
    model = scripted.model("llama", {"": ["Hi"]})
    with serve(lib.ENGINE, "--alias", "plain:v1", model=model) as server:
        (listed,) = server.get("/api/tags").json()["models"]
        assert (listed["name"], listed["capabilities"]) == ("plain:v1", ["completion", "tools"])
        assert answer(server, think=False)[0] == "Hi"
        assert "does not support thinking" in refusal(server.post(CHAT, messages=HELLO, think=True))


@lib.test
def ollama_describes_the_template_that_is_in_use():
    folder, template = lib.TEMP / "plain", lib.TEMP / "replacing.jinja"
    folder.mkdir()
    model = scripted.model("llama", {"": ["Hi"]}, path=folder / "plain.gguf")
    for source in ({"model": model}, {"models": folder}):
        template.write_text(dialects.REVEALING)
        with serve(lib.HOSTED_ENGINE, "--chat-template-file", template, **source) as server:
            template.write_text("read only at the start")
            shown = server.post(SHOW, model="plain").json()
            (listed,) = server.get("/api/tags").json()["models"]
            assert shown["template"] == server.get("/props").json()["chat_template"]
            assert shown["template"] == dialects.REVEALING
            assert shown["capabilities"] == ["completion", "tools", "thinking"]
            assert listed["capabilities"] == shown["capabilities"]
            prompt = server.post("/apply-template", messages=HELLO).json()["prompt"]
            assert prompt.endswith("<assistant>")


@lib.test
def ollama_dates_are_those_of_python():
    folder = lib.TEMP / "dated"
    folder.mkdir()
    times = [0, 951782399, 951782400, 951868800, 1735689599, 1735689600, 4107542400]
    for time in times:
        shutil.copy(generated_model(), folder / f"{time}.gguf")
        os.utime(folder / f"{time}.gguf", (time, time))
        with serve(lib.ENGINE, model=folder / f"{time}.gguf") as server:
            (listed,) = client(server).list().models
            assert listed.modified_at.timestamp() == (folder / f"{time}.gguf").stat().st_mtime


@lib.test
def ollama_generate_continues_the_prompt_of_a_real_base_model():
    with serve(lib.ENGINE, "-n", 4, model=lib.need_model("gpt2-Q4_K_M.gguf")) as server:
        api = client(server)
        (listed,) = api.list().models
        assert listed.details.quantization_level == "Q4_K_M"
        assert listed.details.parameter_size in ("124.44M", "163.04M")  # tied or not
        assert api.show(listed.model).capabilities == ["completion"]
        (choice,) = server.post(COMPLETIONS, prompt="Once upon").json()["choices"]
        assert api.generate(listed.model, "Once upon").response == choice["text"] != ""
        assert "template" in refusal(server.post(GENERATE, prompt="a", system="b"))
