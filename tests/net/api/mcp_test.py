"""MCP at /mcp: through the official client in both eras of the protocol, and message by message."""

import asyncio
import json
import sys
import warnings

import lib

sys.path.append("tests/net")
import scripted
import serving

mcp = lib.need_module("mcp")
jsonschema = lib.need_module("jsonschema")
versions = lib.need_module("mcp_types.version")

VERSION = "io.modelcontextprotocol/protocolVersion"
MODERN = {VERSION: "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}}
COUNTING = [f" n{number}" for number in range(40)]
MODEL = scripted.model(
    "qwen",
    {
        "think": [*scripted.think('A "thought"\n'), "Done", "."],
        "count": COUNTING,
        "": ["Hello", ' "é"', "!"],
    },
)


def with_client(server, mode, use):
    async def main():
        async with mcp.Client(server.url + "/mcp", mode=mode) as client:
            await use(client)

    asyncio.run(main())


def chat(server, *messages, **settings):
    return server.post(serving.CHAT, messages=messages, **settings).json()


def message(method, params=None, **rest):
    return {"jsonrpc": "2.0", "id": 7, "method": method, "params": params or {}} | rest


def rpc(server, *words, **rest):
    reply = server.send("POST", "/mcp", message(*words, **rest))
    return reply.status, serving.strict_json(reply.body)


def call(server, name, **arguments):
    status, reply = rpc(server, "tools/call", {"name": name, "arguments": arguments})
    assert (status, reply["id"]) == (200, 7), reply
    return reply["result"]


def generate(server, **arguments):
    result = call(server, "generate", **arguments)
    assert not result["isError"], result
    return result["structuredContent"]


def official_client_uses_every_tool(server, mode, version):
    async def use(client):
        assert (client.protocol_version, client.server_info.name) == (version, "engine")
        tools = (await client.list_tools()).tools
        assert [tool.name for tool in tools] == ["generate", "tokenize", "status", "verify"]
        for tool in tools:
            jsonschema.Draft202012Validator.check_schema(tool.input_schema)
            jsonschema.Draft202012Validator.check_schema(tool.output_schema)

        # The client checks each structured result against the tool's output schema.
        answer = await client.call_tool("generate", {"prompt": "Hi"})
        assert answer.content[0].text == answer.structured_content["text"] == 'Hello "é"!'
        proven = await client.call_tool("generate", {"prompt": "Hi", "receipt": True})
        verdict = await client.call_tool(
            "verify", {"receipt": proven.structured_content["receipt"]}
        )
        assert verdict.structured_content["verdict"] == "verified"
        tokens = await client.call_tool("tokenize", {"text": "abc"})
        assert tokens.structured_content["count"] == 3
        assert json.loads(tokens.content[0].text) == tokens.structured_content
        (model,) = (await client.call_tool("status")).structured_content["models"]
        assert (model["name"], model["loaded"]) == (MODEL.stem, True)
        assert (await client.call_tool("generate", {"prompt": "Hi", "top_p": 7})).is_error

        progress = []

        async def note(done, *_):
            progress.append(done)

        slow = await client.call_tool("generate", {"prompt": "count"}, progress_callback=note)
        assert slow.content[0].text == "".join(COUNTING)
        assert progress == [1, 17, 33]

        try:
            await client.call_tool("absent", {})
        except mcp.MCPError as error:
            assert error.code == -32602 and "no tool 'absent'" in error.message, error
        else:
            raise AssertionError("an absent tool was accepted")
        wrong = await client.call_tool("generate", {"prompt": "Hi", "model": "other"})
        assert wrong.is_error and "no model 'other'" in wrong.content[0].text
        if mode == "legacy":
            with warnings.catch_warnings(action="ignore"):
                await client.send_ping()

    with_client(server, mode, use)


def official_client_finds_the_newest_version(server):
    official_client_uses_every_tool(server, "auto", versions.LATEST_PROTOCOL_VERSION)


def official_client_shakes_hands(server):
    official_client_uses_every_tool(server, "legacy", versions.LATEST_HANDSHAKE_VERSION)


def versions_are_negotiated(server):
    def agreed(version):
        return rpc(server, "initialize", {"protocolVersion": version})[1]["result"][
            "protocolVersion"
        ]

    assert all(agreed(version) == version for version in versions.HANDSHAKE_PROTOCOL_VERSIONS)
    assert agreed("1999-01-01") == agreed("2026-07-28") == versions.LATEST_HANDSHAKE_VERSION
    status, reply = rpc(server, "tools/list", {"_meta": MODERN | {VERSION: "2099-01-01"}})
    assert (status, reply["error"]["code"]) == (400, -32022)
    supported = list(reversed(versions.KNOWN_PROTOCOL_VERSIONS))
    assert reply["error"]["data"] == {"supported": supported, "requested": "2099-01-01"}


def generate_equals_the_chat_route(server):
    history = [{"role": "user", "content": "a"}, {"role": "assistant", "content": "b"}]
    settings = {"temperature": 40, "top_k": 0, "top_p": 1, "min_p": 0, "seed": 5, "max_tokens": 9}
    system, user = {"role": "system", "content": "s"}, {"role": "user", "content": "Hi"}
    expected = chat(server, system, *history, user, **settings)
    assert generate(server, system="s", messages=history, prompt="Hi", **settings) == {
        "text": expected["choices"][0]["message"]["content"],
        "reasoning": "",
        "finish_reason": expected["choices"][0]["finish_reason"],
        "model": expected["model"],
        "prompt_tokens": expected["usage"]["prompt_tokens"],
        "completion_tokens": expected["usage"]["completion_tokens"],
        "seed": 5,
        "system_fingerprint": expected["system_fingerprint"],
        "digest": expected["choices"][0]["digest"],
    }
    raw = server.post(serving.COMPLETIONS, prompt="Hi", **settings).json()["choices"][0]
    assert generate(server, prompt="Hi", raw=True, **settings)["digest"] == raw["digest"]
    assert generate(server, prompt="Hi", stop=["é"])["text"] == 'Hello "'
    assert generate(server, prompt="Hi", max_tokens=1)["finish_reason"] == "length"


def generate_splits_reasoning_and_follows_a_schema(server):
    thought = generate(server, prompt="think")
    assert (thought["reasoning"].strip(), thought["text"]) == ('A "thought"', "Done.")
    plain = generate(server, prompt="Hi")["prompt_tokens"]
    assert generate(server, prompt="Hi", think=False)["prompt_tokens"] > plain
    schema = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
    text = generate(server, prompt="Hi", json_schema=schema, think=False, max_tokens=99)["text"]
    jsonschema.validate(json.loads(text), schema)


def tokenize_parses_control_tokens_only_when_asked(server):
    def count(**options):
        return call(server, "tokenize", text="<|im_end|>", **options)["structuredContent"]["count"]

    assert count(parse_special=True) == 1 < count()
    assert call(server, "tokenize", text="")["structuredContent"]["tokens"] == []


def bad_arguments_are_the_tools_own_errors(server):
    for name, arguments, part in [
        ("generate", {}, "give 'prompt' or 'messages'"),
        ("generate", {"prompt": 1}, "'prompt' must be a string"),
        ("generate", {"prompt": "a", "temprature": 0}, "no argument 'temprature'"),
        ("generate", {"prompt": "a", "model": 1}, "'model' must be a string"),
        ("generate", {"prompt": "a", "raw": True, "system": "b"}, "'raw' cannot"),
        ("generate", {"messages": [{"role": "cat", "content": ""}]}, "item 0 of 'messages'"),
        ("generate", {"prompt": "a" * 2 * scripted.CONTEXT}, "context"),
        ("tokenize", {"text": "a", "model": "other"}, "no model 'other'"),
        ("tokenize", {}, "give 'text'"),
        ("status", {"model": "m"}, "no argument 'model'"),
    ]:
        result = call(server, name, **arguments)
        assert result["isError"] and part in result["content"][0]["text"], result
        assert "structuredContent" not in result


def bad_messages_get_their_codes(server):
    for body, status, code, echoed in [
        (b"{", 400, -32700, None),
        ([message("ping")], 400, -32600, None),
        (message("ping", jsonrpc="1.0"), 400, -32600, 7),
        (message("ping", id=None), 400, -32600, None),
        (message("ping", [1]), 400, -32600, 7),
        (message(5), 400, -32600, 7),
        (message("resources/list"), 200, -32601, 7),
        (message("initialize"), 200, -32602, 7),
        (message("tools/list", {"cursor": "x"}), 200, -32602, 7),
        (message("tools/call"), 200, -32602, 7),
        (message("tools/call", {"name": "generate", "arguments": []}), 200, -32602, 7),
        (message("ping", {"_meta": MODERN}), 404, -32601, 7),
        (message("server/discover"), 400, -32602, 7),
        (message("tools/list", {"_meta": {VERSION: MODERN[VERSION]}}), 400, -32602, 7),
    ]:
        reply = server.send("POST", "/mcp", body)
        answer = serving.strict_json(reply.body)
        assert (reply.status, answer["error"]["code"], answer["id"]) == (status, code, echoed), body


def transport_has_no_sessions_and_no_stream_to_get(server):
    for identifier in [0, "é\n", "", 2**70]:
        assert rpc(server, "ping", id=identifier)[1] == {
            "jsonrpc": "2.0",
            "id": identifier,
            "result": {},
        }
    unanswered = {"name": "generate", "arguments": {"prompt": "Hi", "model": "absent"}}
    for body in [
        {"jsonrpc": "2.0", "method": "notifications/initialized"},
        {"jsonrpc": "2.0", "method": "tools/call", "params": unanswered},
        {"jsonrpc": "2.0", "id": 1, "result": {}},
    ]:
        reply = server.send("POST", "/mcp", body)
        assert (reply.status, reply.body) == (202, b"")
    for method in ["GET", "DELETE"]:
        reply = server.send(method, "/mcp")
        assert (reply.status, reply.headers["Allow"]) == (405, "POST, OPTIONS")
    assert server.send("POST", "/mcp", message("ping"), "Origin: http://a.example").status == 403


with serving.serve(lib.HOSTED_ENGINE, model=MODEL) as running:
    for body in [
        official_client_finds_the_newest_version,
        official_client_shakes_hands,
        versions_are_negotiated,
        generate_equals_the_chat_route,
        generate_splits_reasoning_and_follows_a_schema,
        tokenize_parses_control_tokens_only_when_asked,
        bad_arguments_are_the_tools_own_errors,
        bad_messages_get_their_codes,
        transport_has_no_sessions_and_no_stream_to_get,
    ]:
        lib.run_test(f"mcp_{body.__name__}", body, running)


@lib.test
def mcp_lists_the_models_to_a_call_that_names_none():
    folder = lib.TEMP / "two"
    folder.mkdir()
    for name in "ab":
        (folder / f"{name}.gguf").write_bytes(MODEL.read_bytes())
    with serving.serve(lib.HOSTED_ENGINE, models=folder) as server:
        result = call(server, "generate", prompt="Hi")
        assert result["isError"] and "'a', 'b'" in result["content"][0]["text"], result
        assert not call(server, "generate", prompt="Hi", model="b")["isError"]
