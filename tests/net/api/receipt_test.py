"""`"receipt": true` and `system_fingerprint` on every route, and MCP's `verify`."""

import json
import sys

import lib

sys.path.append("tests/int/audit")
from receipts import canonical_hash, changed, line, resealed, saved, verify

# isort: split
import scripted
import serving

MODEL = scripted.model(
    "qwen",
    {"call": scripted.think("Hm") + scripted.call("clock", zone="Z"), "": ["Hello", " é", "!"]},
)
CHAT = {"messages": [{"role": "user", "content": "Hi"}]}
LOG = lib.TEMP / "audit.log"
BODIES = {
    serving.CHAT: CHAT,
    serving.COMPLETIONS: {"prompt": "Hi", "max_tokens": 3, "echo": True, "logprobs": 2},
    "/completion": {"prompt": [72, 105], "n_predict": 3},
    "/v1/responses": {"input": "Hi"},
    "/v1/messages": CHAT | {"max_tokens": 9},
    "/api/chat": CHAT,
    "/api/generate": {"prompt": "Hi"},
}


def objects(reply):
    assert reply.status == 200, reply.body
    lines = (text.removeprefix(b"data: ") for text in reply.body.splitlines())
    return [serving.strict_json(text) for text in lines if text.startswith(b"{")]


def holders(value, key):
    """The objects that have the key, outside any receipt."""
    if isinstance(value, dict) and key in value:
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from holders(item, key)


def tool(server, name, **arguments):
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call"}
    result = server.post("/mcp", **message, params={"name": name, "arguments": arguments}).json()[
        "result"
    ]
    return result["content"][0]["text"] if result["isError"] else result["structuredContent"]


def every_route_gives_one_if_asked(server):
    receipts, fingerprints = [], set()
    for path, body in BODIES.items():
        for stream in (False, True):
            plain = objects(server.post(path, **body, stream=stream))
            (unasked,) = holders(plain, "digest")
            assert "receipt" not in unasked
            (fingerprint,) = {
                each["system_fingerprint"] for each in holders(plain, "system_fingerprint")
            }
            fingerprints.add(fingerprint)
            (asked,) = holders(
                objects(server.post(path, **body, stream=stream, receipt=True)), "digest"
            )
            receipts.append(asked["receipt"])
            assert asked["receipt"]["about"]["route"] == path
            assert asked["receipt"]["replay"]["digest"] == unasked["digest"]
        assert server.post(path, **body, receipt="yes").status == 400
    receipts.append(
        server.post("/api/chat", **CHAT, stream=False, options={"receipt": True}).json()["receipt"]
    )
    receipts.append(tool(server, "generate", prompt="Hi", receipt=True)["receipt"])
    identity = {key: receipts[0]["replay"][key] for key in ("arithmetic", "model")}
    assert fingerprints == {"fp_" + canonical_hash(identity)[:16]}
    verify(saved("".join(map(line, receipts))), "-m", MODEL, says="verified: 16 answers")


def each_choice_has_its_own(server):
    body = {"prompt": ["a", "b"], "n": 2, "max_tokens": 2, "seed": -1, "receipt": True}
    reply = server.post(serving.COMPLETIONS, **body).json()
    receipts = [choice["receipt"] for choice in reply["choices"]]
    assert [receipt["about"]["index"] for receipt in receipts] == [0, 1, 2, 3]
    assert {receipt["replay"]["request"]["seed"] for receipt in receipts} == {str(reply["seed"])}
    verify(
        saved(json.dumps(receipts)), "-m", MODEL, "--id", reply["id"], says="verified: 4 answers"
    )


def covers_reasoning_and_tool_calls(server):
    tools = [{"type": "function", "function": {"name": "clock", "parameters": {"type": "object"}}}]
    body = {"messages": [{"role": "user", "content": "call"}], "tools": tools, "logprobs": True}
    (choice,) = server.post(serving.CHAT, **body, receipt=True).json()["choices"]
    receipt, (call,) = choice["receipt"], choice["message"]["tool_calls"]
    thought, part = receipt["replay"]["parts"]
    assert (thought["text"], part["id"], part["text"]) == (
        "Hm",
        call["id"],
        call["function"]["arguments"],
    )
    verify(saved(line(receipt)), "-m", MODEL)
    for path, value in [("parts.1.name", "shell"), ("output_scores.2.0", -5)]:
        forged = resealed(changed(receipt, f"replay.{path}", value))
        verify(saved(line(forged)), "-m", MODEL, status=1, says=path.split(".")[0])


def is_judged_by_mcp(server):
    receipt = tool(server, "generate", prompt="Hi", receipt=True)["receipt"]
    assert tool(server, "verify", receipt=receipt) == {"verdict": "verified", "reason": ""}
    for judged, verdict, reason in [
        (changed(receipt, "about.time", 1), "mismatch", "hash"),
        (resealed(changed(receipt, "replay.output_ids.1", 65)), "mismatch", "output_ids[1] is 65"),
        (resealed(changed(receipt, "replay.request.messages", "[]")), "mismatch", "refused"),
        (resealed(changed(receipt, "replay.model.sha256", "0" * 64)), "unchecked", "no model"),
        (resealed(changed(receipt, "replay.model.sha256", MODEL.stem)), "mismatch", "sha256"),
        (resealed(changed(receipt, "replay.model.date", "2030-01-01")), "unchecked", "date"),
        (
            resealed(
                changed(changed(receipt, "replay.context", 50000), "replay.output_ids", [1] * 40000)
            ),
            "unchecked",
            "context",
        ),
        (resealed(changed(receipt, "replay.output_ids.-1", 65)), "mismatch", "output_ids[3]"),
        (resealed(changed(receipt, "replay.output_ids", lambda ids: ids[:1])), "mismatch", "[1]"),
        (
            resealed(
                changed(changed(receipt, "replay.request.max_tokens", 0), "replay.prompt_ids", [1])
            ),
            "mismatch",
            "prompt_ids",
        ),
        ({}, "unchecked", "no receipt"),
    ]:
        result = tool(server, "verify", receipt=judged)
        assert result["verdict"] == verdict and reason in result["reason"], (reason, result)
    assert "'receipt'" in tool(server, "verify") and "'receipt'" in tool(
        server, "verify", receipt="x"
    )


def with_a_repeated_key_is_a_mismatch_for_mcp(server):
    receipt = tool(server, "generate", prompt="Hi", receipt=True)["receipt"]
    call = {
        "jsonrpc": "2.0",
        "id": 1,
        "method": "tools/call",
        "params": {"name": "verify", "arguments": {"receipt": receipt}},
    }
    body = line(call).replace('"text":', '"text":"Other","text":').encode()
    result = server.send("POST", "/mcp", body).json()["result"]["structuredContent"]
    assert result["verdict"] == "mismatch" and "text" in result["reason"]


def log_of_all_that_verifies(_):
    """The replays of forged receipts are in it too."""
    verify(LOG, "-m", MODEL, says="answers that were cancelled")


def names_a_model_that_can_be_asked_for(server):
    receipt = server.post(serving.CHAT, **CHAT, receipt=True).json()["choices"][0]["receipt"]
    sha256 = receipt["replay"]["model"]["sha256"]
    assert server.post(serving.CHAT, **CHAT, model=sha256).json()["model"] == MODEL.stem


with serving.serve(lib.HOSTED_ENGINE, "--audit-log", LOG, model=MODEL) as running:
    for check in [
        every_route_gives_one_if_asked,
        each_choice_has_its_own,
        covers_reasoning_and_tool_calls,
        is_judged_by_mcp,
        with_a_repeated_key_is_a_mismatch_for_mcp,
        names_a_model_that_can_be_asked_for,
        log_of_all_that_verifies,
    ]:
        lib.run_test(f"receipt_{check.__name__}", check, running)
