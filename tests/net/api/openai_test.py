"""The OpenAI routes and the HTTP around them, on a model with generated weights."""

import hashlib
import json
import math
import re
import socket

import lib
from net.serving import CHAT, COMPLETIONS, ENGINES, Reply, encode, generated_model, serve

# It writes out what it is given, so that a chat can be compared with a plain completion.
TEMPLATE = (
    "{{ lead }}{{ mark }}{% for m in messages %}<{{ m.role }}>{{ m.content }}</>{% endfor %}"
    "{% if add_generation_prompt %}<assistant>{% endif %}"
)
CONTEXT = 256
HELLO = [{"role": "user", "content": "Hello"}]
SHORT = {"prompt": "Hello", "max_tokens": 12, "ignore_eos": True}
WILD = {"temperature": 50, "top_k": 0, "top_p": 1, "min_p": 0, "ignore_eos": True}

tests = []
test = tests.append


def complete(server, **fields):
    return server.post(COMPLETIONS, **SHORT | fields).json()


def chat(server, messages=HELLO, **fields):
    return server.post(CHAT, **{"messages": messages, "max_tokens": 12} | fields).json()


def first(server, **fields):
    return complete(server, **fields)["choices"][0]


def joined(chunks, index):
    """What a client makes of one choice of a stream."""
    parts = [choice for chunk in chunks for choice in chunk["choices"] if choice["index"] == index]
    assert [part["finish_reason"] for part in parts[:-1]] == [None] * (len(parts) - 1)
    whole = {key: parts[-1][key] for key in ("index", "finish_reason", "digest")}
    if "delta" in parts[0]:
        roles = [part["delta"].get("role") for part in parts]
        assert roles == ["assistant"] + [None] * (len(parts) - 1)
        text = "".join(part["delta"].get("content", "") for part in parts)
        whole["message"] = {"role": "assistant", "content": text}
    else:
        whole["text"] = "".join(part["text"] for part in parts)
    columns = {}
    for part in parts:
        for key, values in (part["logprobs"] or {}).items():
            columns.setdefault(key, []).extend(values)
    return whole | {"logprobs": columns or None}


@test
def reply_has_openai_shape_and_matches_the_run_command(server):
    reply = complete(server, seed=7)
    choice, usage = reply["choices"][0], reply["usage"]
    assert (reply["object"], reply["model"], reply["seed"]) == ("text_completion", "tiny:v1", 7)
    assert (choice["finish_reason"], usage["completion_tokens"]) == ("length", 12)
    assert usage["total_tokens"] == usage["prompt_tokens"] + 12
    flags = ["--raw", "-p", "Hello", "-n", 12, "--seed", 7, "--ignore-eos", "--digest"]
    run = lib.engine("run", "-m", generated_model(), *flags, text=False)
    assert run.stdout.decode().rstrip("\n") == choice["text"].rstrip("\n")
    assert f"digest: {choice['digest']}".encode() in run.stderr


@test
def streams_join_to_the_whole_reply(server):
    for path, fields in [
        (COMPLETIONS, {"prompt": ["a", "b"], "logprobs": 3}),
        (COMPLETIONS, {"prompt": "a", "stop": ["e", "tt"]}),
        (CHAT, {"messages": HELLO, "logprobs": True, "top_logprobs": 20}),
        (CHAT, {"messages": HELLO}),
    ]:
        body = WILD | fields | {"n": 2, "max_tokens": 100}
        whole = server.post(path, **body).json()
        plain = server.post(path, stream=True, **body).chunks()
        assert all("usage" not in chunk and chunk["choices"] for chunk in plain)
        *chunks, last = server.post(
            path, stream=True, stream_options={"include_usage": True}, **body
        ).chunks()
        assert last["choices"] == []
        assert last["usage"]["total_tokens"] == whole["usage"]["total_tokens"]
        assert {chunk["id"] for chunk in chunks} == {last["id"]} != {whole["id"]}
        for choice in whole["choices"]:
            assert joined(chunks, choice["index"]) == joined(plain, choice["index"]) == choice


@test
def chat_renders_the_expected_prompt(server):
    parts = [{"type": "text", "text": "a"}, {"type": "text", "text": "b", "cache_control": None}]
    user = {"role": "user", "content": "é😀\0"}
    for messages, fields, prompt in [
        ([user], {}, "LM<user>é😀\0</><assistant>"),
        ([{"role": "developer", "content": parts}], {}, "LM<system>a\nb</><assistant>"),
        ([user, {"role": "assistant", "content": "So"}], {}, "LM<user>é😀\0</><assistant>So"),
        (
            [{"role": "assistant", "content": None, "tool_calls": [], "name": None}, *HELLO],
            {},
            "LM<assistant></><user>Hello</><assistant>",
        ),
        (
            HELLO,
            {"chat_template_kwargs": {"mark": 1.5, "lead": None}},
            "L1.5<user>Hello</><assistant>",
        ),
    ]:
        answer = chat(server, messages, ignore_eos=True, **fields)["choices"][0]
        expected = first(server, prompt=prompt)
        assert answer["digest"] == expected["digest"], prompt
        assert answer["message"] == {"role": "assistant", "content": expected["text"]}


@test
def nulls_neutral_values_and_unknown_fields_change_nothing(server):
    expected = chat(server)["choices"]
    optional = "model temperature top_p seed stop n stream logprobs top_logprobs logit_bias tools"
    optional += " response_format max_completion_tokens chat_template_kwargs stream_options"
    nulls = dict.fromkeys(optional.split())
    neutral = {
        "tools": [],
        "stop": [],
        "tool_choice": "auto",
        "response_format": {"type": "text", "json_schema": None},
        "stream_options": {"include_usage": None},
        "typical_p": 1.0,
        "mirostat": -0.0,
        "grammar": "",
        "best_of": 1,
        "seed": 0,
        "logit_bias": {},
    }
    for fields in (nulls, neutral, {"user": "u", "metadata": {"a": 1}, "store": True, "new": [1]}):
        assert chat(server, **fields)["choices"] == expected


@test
def bad_and_unbuilt_settings_are_refused_by_name(server):
    image = [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": "data:,"}}]}]
    for path, key, values in [
        (CHAT, "tools", [[{"type": "function", "function": {"name": "f"}}]]),
        (CHAT, "tool_choice", ["required", {"type": "function"}]),
        (CHAT, "response_format", [{"type": "yaml"}, {"type": "json_schema"}, "text"]),
        (CHAT, "reasoning_effort", ["some"]),
        (CHAT, "reasoning_format", ["deepseek-legacy"]),
        (CHAT, "echo", [True]),
        (CHAT, "modalities", [["text", "audio"]]),
        (CHAT, "messages", [None, [], "hi", [1], [{"content": "a"}], image]),
        (CHAT, "messages", [[{"role": "user", "content": 1}], [HELLO[0] | {"images": ["a"]}]]),
        (CHAT, "messages", [[{"role": "user", "text": "a"}], [{"role": "system"}, *HELLO]]),
        (CHAT, "top_logprobs", [2, 21]),
        (CHAT, "continue_final_message", [True]),
        (CHAT, "add_generation_prompt", [False]),
        (CHAT, "chat_template_kwargs", [[]]),
        (COMPLETIONS, "echo", ["yes"]),
        (COMPLETIONS, "suffix", ["x"]),
        (COMPLETIONS, "typical_p", [1.1, "1"]),
        (COMPLETIONS, "mirostat", [2, 1e-320]),
        (COMPLETIONS, "grammar", [1]),
        (COMPLETIONS, "best_of", [2]),
        (COMPLETIONS, "prompt", [None, [], 5, [-1], [1.5], [1, []], [10**6], [[]], ["a"] * 129]),
        (COMPLETIONS, "temperature", [-1, "hot"]),
        (COMPLETIONS, "top_p", [1.5]),
        (COMPLETIONS, "max_tokens", [-2, 1.5, 2**63]),
        (COMPLETIONS, "n", [0, 129]),
        (COMPLETIONS, "seed", [2**64, 0.5]),
        (COMPLETIONS, "stop", [1, [1], ["a"] * 1025]),
        (COMPLETIONS, "stream", ["true"]),
        (COMPLETIONS, "logprobs", [True, 21]),
        (COMPLETIONS, "logit_bias", [{"a": 1}, {"1": "a"}, {"1000000": 1}, [[1]], 1]),
    ]:
        for value in values:
            body = {"messages": HELLO, "prompt": "a", "stream": True, key: value}
            error = server.post(path, **body).error(400)
            assert error["param"] == key and key in error["message"], (key, value, error)
    for body in (b"", b"{", b"[]", b"[" * 100_000, b'{"prompt":"\xff"}'):
        assert "JSON" in server.send("POST", COMPLETIONS, body).error(400)["message"]


@test
def every_sampling_setting_takes_effect(server):
    def text(**fields):
        return first(server, max_tokens=60, **fields)["text"]

    greedy, wild = text(temperature=0), text(**WILD)
    assert greedy != wild != text(**WILD, seed=1)
    for narrow in ({"top_k": 1}, {"top_p": 1e-5}, {"min_p": 1}):
        assert text(**WILD | narrow) == greedy
    for other in ({"typical_p": 0.2}, {"xtc_probability": 1, "xtc_threshold": 0.001}):
        assert text(**WILD | other) != wild
    favouring_repeats = {"repeat_penalty": 0.01, "frequency_penalty": -2, "presence_penalty": -2}
    for key, value in favouring_repeats.items():
        assert text(temperature=0, **{key: value}) != greedy, key
    assert text(temperature=0, repetition_penalty=0.01) == text(temperature=0, repeat_penalty=0.01)
    assert text(temperature=0, repeat_penalty=0.01, repeat_last_n=0) == greedy
    forced = first(server, temperature=0, logit_bias={"100": 100}, logprobs=0)
    assert len(set(forced["logprobs"]["tokens"])) == 1
    assert first(server, temperature=0, logit_bias=[[100, 100]], logprobs=0) == forced


@test
def seeds_repeat_and_choices_differ(server):
    assert complete(server, seed=2**64 - 1)["seed"] == 2**64 - 1
    fresh = complete(server, seed=-1, n=3, **WILD)
    assert fresh["seed"] != complete(server, seed=-1)["seed"]
    assert complete(server, seed=fresh["seed"], n=3, **WILD)["choices"] == fresh["choices"]
    assert first(server, seed=fresh["seed"], **WILD) == fresh["choices"][0]
    assert len({choice["text"] for choice in fresh["choices"]}) == 3
    assert fresh["usage"]["prompt_tokens"] == complete(server)["usage"]["prompt_tokens"]
    assert fresh["usage"]["completion_tokens"] == 36


@test
def prompts_are_strings_ids_or_lists(server):
    (lib.TEMP / "hello").write_text("Hello")
    printed = lib.engine("tokenize", "-m", generated_model(), "-f", lib.TEMP / "hello").stdout
    ids = [int(word) for word in printed.split()]
    assert first(server, prompt=ids) == first(server)
    assert complete(server, prompt=[5])["usage"]["prompt_tokens"] == 1
    choices = complete(server, prompt=[ids, "Other"], n=2)["choices"]
    alone = complete(server, n=2)["choices"] + complete(server, prompt="Other", n=2)["choices"]
    assert choices == [choice | {"index": i} for i, choice in enumerate(alone)]


@test
def caps_stops_and_the_context_end_an_answer(server):
    assert complete(server, max_completion_tokens=3)["usage"]["completion_tokens"] == 3
    assert first(server, max_tokens=0)["text"] == ""
    for unlimited in (None, -1):
        reply = complete(server, max_tokens=unlimited)
        assert reply["usage"]["total_tokens"] == CONTEXT
        assert reply["choices"][0]["finish_reason"] == "length"
    text = first(server, max_tokens=60)["text"]
    stop = text[9:12]
    for form in (stop, ["", stop]):
        stopped = first(server, max_tokens=60, stop=form)
        assert (stopped["text"], stopped["finish_reason"]) == (text[: text.index(stop)], "stop")
    error = server.post(COMPLETIONS, prompt=[5] * 300, stream=True).error(400)
    assert error["code"] == "context_length_exceeded"
    assert "300" in error["message"] and str(CONTEXT) in error["message"]


@test
def logprobs_describe_the_generated_tokens(server):
    choice = first(server, temperature=0, logprobs=5, max_tokens=40)
    columns = choice["logprobs"]
    assert [len(column) for column in columns.values()] == [40] * 4
    for token, score, top, offset in zip(*columns.values(), strict=True):
        assert top[token] == score and sum(map(math.exp, top.values())) <= 1
        assert token.startswith("bytes:") or choice["text"].startswith(token, offset)
    answer = chat(server, logprobs=True, top_logprobs=4, max_tokens=80, **WILD)["choices"][0]
    entries = answer["logprobs"]["content"]
    raw = bytes(byte for entry in entries for byte in entry["bytes"])
    assert raw.decode(errors="replace") == answer["message"]["content"]
    for entry in entries:
        scores = [top["logprob"] for top in entry["top_logprobs"]]
        assert len(scores) == 4 and scores == sorted(scores, reverse=True)
        assert entry["logprob"] <= scores[0] <= 0


@test
def echo_scores_a_prompt_as_generating_it_did(server):
    prompt = server.post("/tokenize", prompt="Hello").json()["tokens"]
    made = server.post("/completion", prompt=prompt, n_predict=9, return_tokens=True, **WILD).json()
    scores = first(server, prompt=prompt, max_tokens=9, logprobs=2, **WILD)["logprobs"]
    for cap in (0, 1):
        body = {"prompt": prompt + made["tokens"], "echo": True, "logprobs": 2, "max_tokens": cap}
        choice = first(server, **body)
        echoed = choice["logprobs"]
        assert [len(column) for column in echoed.values()] == [len(prompt) + 9 + cap] * 4
        assert echoed["token_logprobs"][0] is None and echoed["top_logprobs"][0] is None
        for key in ("tokens", "token_logprobs", "top_logprobs"):
            assert echoed[key][len(prompt) :][:9] == scores[key]
        assert joined(server.post(COMPLETIONS, **SHORT | body, stream=True).chunks(), 0) == choice


@test
def echo_gives_offsets_in_characters(server):
    choice = first(server, prompt="né à Köln", echo=True, logprobs=0)
    assert choice["text"] == "né à Köln" + first(server, prompt="né à Köln")["text"]
    columns = choice["logprobs"]
    assert columns["text_offset"] == sorted(columns["text_offset"])
    assert columns["text_offset"][-12] == len("né à Köln")
    assert choice["text"][columns["text_offset"][-13] :].startswith(columns["tokens"][-13])


@test
def the_tokenizer_takes_both_servers_keys(server):
    with_bos = server.post("/tokenize", prompt="a é").json()
    bare = server.post("/tokenize", content="a é").json()["tokens"]
    assert with_bos["count"] == complete(server, prompt="a é")["usage"]["prompt_tokens"]
    assert with_bos["tokens"][-len(bare) :] == bare
    assert server.post("/tokenize", prompt="a é", add_special_tokens=False).json()["tokens"] == bare
    assert server.post("/tokenize", content="a é", add_special=True).json() == with_bos
    assert server.post("/detokenize", tokens=bare).json()["prompt"] == "a é"
    rendered = server.post("/apply-template", messages=HELLO).json()["prompt"]
    assert rendered == "LM<user>Hello</><assistant>"
    counted = server.post("/tokenize", messages=HELLO).json()["count"]
    assert counted == chat(server)["usage"]["prompt_tokens"]
    assert server.get("/tokenizer_info").json()["eos_token"]
    for path in ("/tokenizer_info", "/props"):
        assert server.get(path).json()["chat_template"] == TEMPLATE
    assert server.get("/props").json()["default_generation_settings"]["n_ctx"] == CONTEXT
    for path, body in [("/tokenize", {}), ("/detokenize", {"tokens": [10**6]})]:
        server.post(path, **body).error(400)


@test
def llama_servers_own_route_gives_the_same_answer(server):
    expected = first(server)
    body = {"prompt": "Hello", "n_predict": 12, "ignore_eos": True}
    reply = server.post("/completion", **body).json()
    assert (reply["content"], reply["digest"]) == (expected["text"], expected["digest"])
    assert (reply["stop_type"], reply["tokens_predicted"]) == ("limit", 12)
    events = server.post("/completion", **body, stream=True).body.split(b"\n\n")[:-1]
    chunks = [json.loads(event.removeprefix(b"data: ")) for event in events]
    assert "".join(chunk["content"] for chunk in chunks) == expected["text"]
    assert [chunk["stop"] for chunk in chunks] == [False] * (len(chunks) - 1) + [True]


@test
def llama_servers_own_route_takes_text_in_place_of_ids(server):
    def digest(**fields):
        body = {"prompt": "a", "n_predict": 12, "ignore_eos": True, "temperature": 0} | fields
        reply = server.post("/completion", **body).json()
        return reply["digest"], reply["content"]

    def ids(**fields):
        return server.post("/tokenize", **fields).json()["tokens"]

    word = ids(content="to be")
    assert digest(prompt=["Hi", 5, "to be"]) == digest(prompt=[*ids(prompt="Hi"), 5, *word])
    assert digest(prompt=[[5, "to be"]]) == digest(prompt=[5, *word])
    biased = digest(logit_bias=[[token, 50] for token in word])
    assert digest(logit_bias=[["to be", 50]]) == digest(logit_bias={"to be": 50}) == biased
    assert biased != digest()
    assert digest(n_predict=-2) == digest(n_predict=-1)
    for key, value in [("logit_bias", [["a" * 70_000, 1]]), ("prompt", [5, "a" * 5_000_000])]:
        error = server.post("/completion", **{"prompt": "a", key: value}).error(400)
        assert error["param"] == key and "limit" in error["message"]


@test
def every_way_to_give_a_format_holds_the_answer(server):
    schema = {"enum": ["yes", "no"]}
    for fields in [
        {"response_format": {"type": "json_schema", "json_schema": {"schema": schema}}},
        {"response_format": {"type": "json_object", "schema": schema}},
        {"json_schema": schema},
        {"guided_json": json.dumps(schema)},
        {"guided_choice": ['"yes"', '"no"']},
        {"structured_outputs": {"json": schema}},
        {"grammar": r'root ::= "\"" ("yes" | "no") "\""'},
    ]:
        choice = chat(server, **fields)["choices"][0]
        assert json.loads(choice["message"]["content"]) in schema["enum"], fields
        assert choice["finish_reason"] == "stop"
    for key, value, cause in [
        ("json_schema", {"type": "array", "contains": {}}, "contains"),
        ("grammar", "root ::= other", "other"),
    ]:
        error = server.post(CHAT, messages=HELLO, **{key: value}).error(400)
        assert error["param"] == key and cause in error["message"]
    server.post(CHAT, messages=HELLO, json_schema=schema, grammar='root ::= "a"').error(400)


@test
def embeddings_are_refused_by_a_model_that_generates(server):
    assert "embeddings" in server.post("/v1/embeddings", input="a").error(400)["message"]


@test
def model_names_match_loosely_but_never_wrongly(server):
    digest = hashlib.sha256(generated_model().read_bytes()).hexdigest()
    server.logged(f"model sha256: {digest}\n")
    (model,) = server.get("/v1/models").json()["data"]
    assert (model["id"], model["sha256"], model["max_model_len"]) == ("tiny:v1", digest, CONTEXT)
    for name in ("TINY:v1", "Tiny-Model", "tiny-model:LATEST", ""):
        assert complete(server, model=name)["model"] == "tiny:v1"
    assert server.get("/v1/models/tiny%3Av1").json() == model
    for reply in (server.post(CHAT, model="tiny"), server.get("/v1/models/" + "x" * 2000)):
        error = reply.error(404)
        assert error["code"] == "model_not_found" and "'tiny:v1'" in error["message"]


@test
def any_way_of_sending_gives_the_same_answer(server):
    expected, body = complete(server)["choices"], json.dumps(SHORT).encode()
    head = f"POST {COMPLETIONS}?beta=true HTTP/1.1\r\nhOsT: localhost\r\n".encode()
    with server.connect() as peer:  # all on one connection, errors and streams in between
        for field in (
            "Content-Type: application/x-www-form-urlencoded",
            "Content-Type: text/plain; charset=utf-8",
            "Authorization: Bearer dummy",
        ):
            peer.sendall(encode("POST", COMPLETIONS, body, field))
            assert Reply.read(peer).json()["choices"] == expected
        peer.sendall(encode("POST", COMPLETIONS, b"{"))
        Reply.read(peer).error(400)
        peer.sendall(encode("POST", COMPLETIONS, SHORT | {"stream": True}))
        assert [joined(Reply.read(peer).chunks(), 0)] == expected

        peer.sendall(head + b"Expect: 100-continue\r\nContent-Length: %d\r\n\r\n" % len(body))
        assert peer.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
        peer.sendall(body)
        assert Reply.read(peer).json()["choices"] == expected

        peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        chunks = b"".join(b"1\r\n%c\r\n" % byte for byte in body) + b"0\r\n\r\n"
        for byte in head + b"Transfer-Encoding: chunked\r\n\r\n" + chunks:
            peer.sendall(bytes([byte]))
        assert Reply.read(peer).json()["choices"] == expected

    with server.connect(
        encode("POST", COMPLETIONS, SHORT | {"stream": True}, version="1.0")
    ) as old:
        reply = Reply.read(old)
    assert "Transfer-Encoding" not in reply.headers
    assert [joined(reply.chunks(), 0)] == expected


@test
def pipelined_requests_are_answered_in_order(server):
    requests = encode("POST", COMPLETIONS, SHORT) + encode("HEAD", "/") + encode("GET", "/none")
    with server.connect(requests * 20 + encode("GET", "/", version="1.0")) as peer:
        received = peer.makefile("rb").read()
    assert re.findall(rb"HTTP/1.1 (\d+)", received) == [b"200", b"200", b"404"] * 20 + [b"200"]
    assert received.count(b"Ollama is running") == 1


@test
def client_mistakes_get_their_own_status(server):
    assert "/v2" in server.get("/v2").error(404)["message"]
    wrong = server.get(CHAT)
    assert wrong.error(405) and wrong.headers["Allow"] == "POST, OPTIONS"
    server.post("/health").error(405)
    assert server.get("//v1/models/").status == 200
    # Sent in full before anything is read, as most libraries do.
    assert "16777216" in server.send("POST", CHAT, b" " * (2**24 + 1)).error(413)["message"]
    server.get("/", "Cookie: " + "a" * 40_000).error(431)
    with server.connect(b"nonsense\r\n\r\n") as peer:
        Reply.read(peer).error(400)
        assert peer.recv(1) == b""


@test
def browsers_are_let_in_by_origin_and_host(server):
    asked = "authorization, content-type, x-api-key, x-stainless-os"
    for origin in ("http://localhost:3000", "vscode-webview://abc", "https://app.example.test"):
        fields = [f"Origin: {origin}", f"Access-Control-Request-Headers: {asked}"]
        preflight = server.send("OPTIONS", CHAT, b"", *fields)
        assert (preflight.status, preflight.headers["Access-Control-Allow-Headers"]) == (204, asked)
        for body in (SHORT, SHORT | {"stream": True}, b"{"):
            reply = server.send("POST", COMPLETIONS, body, fields[0])
            assert reply.headers["Access-Control-Allow-Origin"] == origin
    for method in ("OPTIONS", "POST"):
        reply = server.send(method, COMPLETIONS, SHORT, "Origin: https://other.test")
        assert reply.error(403) and "Access-Control-Allow-Origin" not in reply.headers
    server.get("/health", "Host: other.test").error(403)
    assert server.get("/health", f"Host: {socket.gethostname()}").status == 200


@test
def the_log_has_one_line_per_request_and_no_prompt(server):
    server.post(CHAT, messages=[{"role": "user", "content": [{"type": "secret"}]}]).error(400)
    reply = complete(server, prompt="secret")
    request_id = reply["id"].removeprefix("cmpl-")
    digest = reply["choices"][0]["digest"]
    server.logged(rf"\nPOST {COMPLETIONS} 200 \d+ms id={request_id} seed=0 .*digest={digest}\n")
    assert server.log().count(request_id) == 1 and "secret" not in server.log()


(lib.TEMP / "template").write_text(TEMPLATE)
FLAGS = ["-c", CONTEXT, "--alias", "tiny:v1", "--cors-origins", "https://*.example.test"]
FLAGS += ["--chat-template-file", lib.TEMP / "template"]
FLAGS += ["--chat-template-kwargs", '{"lead": "L", "mark": "M"}']
for suffix, engine in ENGINES.items():
    with serve(engine, *FLAGS) as shared:
        for body in tests:
            lib.run_test(f"serve_{body.__name__}{suffix}", body, shared)
