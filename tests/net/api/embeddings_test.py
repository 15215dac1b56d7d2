"""The embedding and rerank routes, on a folder of generated models."""

import base64
import hashlib
import json
import math
import struct
import sys
from concurrent.futures import ThreadPoolExecutor

import lib

sys.path.append("tests/int/audit")
from receipts import changed, resealed, verify

# isort: split
import serving

EMBEDDINGS, RERANK = "/v1/embeddings", "/v1/rerank"
FOLDER, LOG = lib.TEMP / "models", lib.TEMP / "audit.log"
FOLDER.mkdir()
for name in ("llama", "bert", "bert-rank", "qwen3-embed", "qwen3-rank"):
    lib.run(lib.TOOLS / "make_model", name, FOLDER / f"{name}.gguf")
TEXTS = ["The river", "a", "Grüße, 世界!", "1," * 70]
LONG = "a " * 1100

tests = []
test = tests.append


def packed(vector):
    return struct.pack(f"<{len(vector)}f", *vector)


def vectors(server, given, model="bert", **fields):
    data = server.post(EMBEDDINGS, model=model, input=given, **fields).json()["data"]
    assert [item["index"] for item in data] == list(range(len(data)))
    return [item["embedding"] for item in data]


def scores(server, documents, model="bert-rank", **fields):
    reply = server.post(RERANK, model=model, query="river", documents=documents, **fields).json()
    return {result["index"]: result["relevance_score"] for result in reply["results"]}


@test
def a_model_is_not_loaded_to_refuse(server):
    chat = {"messages": [{"role": "user", "content": "Hi"}], "max_tokens": 1}
    for path, model, body, advice in [
        (serving.CHAT, "bert", chat, "/v1/embeddings"),
        (serving.COMPLETIONS, "qwen3-rank", {"prompt": "a"}, "/v1/rerank"),
        ("/v1/messages", "qwen3-embed", chat, "/v1/embeddings"),
        ("/api/chat", "bert", chat, "/api/embed"),
        (EMBEDDINGS, "llama", {"input": "a"}, "chats"),
        ("/api/embed", "bert-rank", {"input": "a"}, "/v1/rerank"),
        (RERANK, "bert", {"query": "a", "documents": ["b"]}, "/v1/embeddings"),
    ]:
        reply = server.post(path, model=model, **body)
        assert reply.status == 400 and advice.encode() in reply.body, reply.body
    assert server.get("/api/ps").json()["models"] == []
    tasks = [server.get(f"/v1/models/{name}").json()["task"] for name in ("llama", "bert-rank")]
    assert tasks == ["generate", "rerank"]
    listed = {
        item["name"]: item["capabilities"] for item in server.get("/api/tags").json()["models"]
    }
    assert listed["qwen3-embed:latest"] == ["embedding"] and listed["bert-rank:latest"] == [
        "rerank"
    ]


@test
def openai_client_gets_the_commands_bits(server):
    client = lib.need_module("openai").OpenAI(base_url=server.url + "/v1", api_key="none")
    for model in ("bert", "qwen3-embed"):
        printed = lib.engine("embed", "-m", FOLDER / f"{model}.gguf", input="\n".join(TEXTS)).stdout
        expected = [packed(json.loads(text)) for text in printed.splitlines()]
        for form in ({}, {"encoding_format": "float"}):
            reply = client.embeddings.create(model=model, input=TEXTS, **form)
            assert [packed(item.embedding) for item in reply.data] == expected
            assert reply.digest == hashlib.sha256(b"".join(expected)).hexdigest()
    usage = client.embeddings.create(model="bert", input=["a b", "c"]).usage
    assert usage.prompt_tokens == usage.total_tokens == 7


@test
def dimensions_are_cut_and_then_normalized(server):
    (whole,) = vectors(server, "a b", embd_normalize=-1)
    for count in (1, 2, 3, 96):
        (text,) = vectors(server, "a b", dimensions=count, encoding_format="base64")
        cut = struct.unpack(f"<{count}f", base64.b64decode(text, validate=True))
        length = math.hypot(*whole[:count])
        assert all(abs(a - b / length) < 1e-6 for a, b in zip(cut, whole, strict=False))


@test
def ids_are_used_as_given(server):
    ids = server.post("/tokenize", model="bert", content="a b", add_special=True).json()["tokens"]
    assert vectors(server, ids) == vectors(server, "a b")
    mixed = vectors(server, [ids, ids[1:], "a b"])
    assert mixed[0] == mixed[2] != mixed[1]
    assert vectors(server, ids, truncate_prompt_tokens=3) == vectors(server, "a")


@test
def results_are_the_same_alone_and_under_load(server):
    texts = [f"{i}," * (i * i % 23 + 1) for i in range(12)] + TEXTS
    for ask, model in [(vectors, "bert"), (vectors, "qwen3-embed"), (scores, "qwen3-rank")]:
        alone = [ask(server, [text], model)[0] for text in texts]
        with ThreadPoolExecutor(4) as pool:
            calls = [pool.submit(ask, server, texts[i:], model) for i in range(0, 16, 4)]
        for i, call in zip(range(0, 16, 4), calls, strict=True):
            assert [call.result()[k] for k in range(16 - i)] == alone[i:]


@test
def ollama_client_embeds_and_truncates_only_if_told(server):
    ollama = lib.need_module("ollama")
    client = ollama.Client(host=server.url)
    reply = client.embed("bert:latest", TEXTS[:2], dimensions=8)
    assert reply.embeddings == vectors(server, TEXTS[:2], dimensions=8)
    assert reply.model == "bert:latest" and reply.prompt_eval_count == 10 and reply.total_duration
    assert [client.embeddings("bert", "a").embedding] == vectors(server, "a", normalize=False)
    short = {"num_ctx": 4}
    cut = client.embed("bert", "a b c", truncate=True, options=short)
    assert cut.embeddings == vectors(server, "a b")
    for told in (None, False):
        try:
            client.embed("bert", "a b c", truncate=told, options=short)
            raise AssertionError("it was cut")
        except ollama.ResponseError as error:
            assert error.status_code == 400 and "5 tokens, but the context holds 4" in error.error
    assert client.embed("bert", "", keep_alive=0).embeddings == []
    serving.until(lambda: "bert:latest" not in [item.model for item in client.ps().models])
    assert client.show("bert").capabilities == ["embedding"]


@test
def llama_servers_forms_are_answered(server):
    for path in ("/embedding", "/embeddings"):
        bare = server.post(path, model="bert", content=TEXTS[:2]).json()
        assert [item["embedding"] for item in bare] == [[v] for v in vectors(server, TEXTS[:2])]
        assert server.post(path, model="bert", input="a").json()["object"] == "list"
    expected = scores(server, TEXTS[:3])
    for path in ("/rerank", "/reranking", "/v1/reranking", "/v2/rerank"):
        bare = server.post(path, model="bert-rank", query="river", texts=TEXTS[:3]).json()
        assert [(item["index"], item["score"]) for item in bare] == list(expected.items())


@test
def documents_come_best_first_and_ties_in_order(server):
    documents = ["x", "", {"text": "The river"}, "x", "7", "a b c"]
    ranked = scores(server, documents)
    assert list(ranked) == sorted(range(6), key=lambda i: -ranked[i]) and ranked[0] == ranked[3]
    assert list(scores(server, documents, top_n=2)) == list(ranked)[:2]
    body = {"query": "river", "documents": documents[2:4], "return_documents": True}
    reply = server.post(RERANK, model="bert-rank", **body).json()
    texts = {result["index"]: result["document"]["text"] for result in reply["results"]}
    assert texts == {0: "The river", 1: "x"} and reply["usage"]["total_tokens"] == 20


@test
def bad_requests_are_refused_by_field(server):
    pair = {"model": "bert-rank", "query": "a", "documents": ["b"]}
    for path, body, key, says in [
        (EMBEDDINGS, {"input": []}, "input", "missing"),
        (EMBEDDINGS, {"input": ["a", ""]}, "input", "input 1 is empty"),
        (EMBEDDINGS, {"input": [[]]}, "input", "no tokens"),
        (EMBEDDINGS, {"input": [5, 275]}, "input", "274"),
        (EMBEDDINGS, {"input": ["a", None]}, "input", "not null"),
        (EMBEDDINGS, {"input": ["a"] * 2049}, "input", "2048"),
        (EMBEDDINGS, {"input": ["a", LONG]}, "input", "input 1 has 1102 tokens"),
        (EMBEDDINGS, {"input": "a" * 2**20 + "a", "truncate": True}, "input", "bytes"),
        (EMBEDDINGS, {"input": ["," * 1000] * 1100}, "input", "in all"),
        (EMBEDDINGS, {"input": "a", "truncate_prompt_tokens": 2}, "input", "none of it"),
        (
            EMBEDDINGS,
            {"input": "a", "truncate_prompt_tokens": 9, "truncate": False},
            "truncate_prompt_tokens",
            "cannot go with",
        ),
        (EMBEDDINGS, {"input": "a", "dimensions": 97}, "dimensions", "96"),
        (EMBEDDINGS, {"input": "a", "dimensions": 0}, "dimensions", "from 1"),
        (EMBEDDINGS, {"input": "a", "encoding_format": "int8"}, "encoding_format", "base64"),
        (EMBEDDINGS, {"input": "a", "embd_normalize": 1}, "embd_normalize", "-1"),
        (EMBEDDINGS, {"input": "a", "stream": True}, "stream", "stream"),
        (EMBEDDINGS, {"input": "a", "lora": [{"id": 0, "scale": 0}]}, "lora", "not supported"),
        (EMBEDDINGS, {"input": "a", "embed_dtype": "float16"}, "embed_dtype", "float32"),
        ("/embedding", {"content": "a", "receipt": True}, "receipt", "/v1/embeddings"),
        (RERANK, pair | {"query": ""}, "query", "missing"),
        (RERANK, pair | {"documents": [7]}, "documents", "strings"),
        (RERANK, pair | {"documents": [LONG]}, "documents", "with the query"),
        (RERANK, pair | {"max_tokens_per_doc": 9}, "max_tokens_per_doc", "max_tokens_per_doc"),
        (RERANK, pair | {"model": "qwen3-rank", "query": LONG, "truncate": True}, "query", "holds"),
    ]:
        error = server.post(path, **{"model": "bert"} | body).error(400)
        assert error["param"] == key and says in error["message"], error
    assert b"reads 'input'" in server.post("/api/embed", model="bert", prompt="a").body


@test
def a_short_request_overtakes_a_long_one_that_is_then_dropped(server):
    body = {"model": "qwen3-embed", "input": ["1," * 70] * 2048}
    with server.connect(serving.encode("POST", EMBEDDINGS, body)):
        serving.until(server.jobs)
        assert vectors(server, "a", "qwen3-embed") and server.jobs() == 1
    serving.until(lambda: not server.jobs())


@test
def receipts_name_each_result_and_mcp_verifies_them(server):
    body = {"input": ["a b c", [5, 6]], "truncate_prompt_tokens": 4, "receipt": True}
    reply = server.post(EMBEDDINGS, model="bert", **body).json()
    hashes = [hashlib.sha256(packed(item["embedding"])).hexdigest() for item in reply["data"]]
    receipt = reply["receipt"]
    assert receipt["replay"]["vectors"] == hashes and reply["truncated_tokens"] == 1
    forged = resealed(changed(receipt, "replay.vectors.0", hashes[1]))
    # The log must stay checkable, which an entry for an input beyond the context would not be.
    long = resealed(
        changed(changed(receipt, "replay.context", 9999), "replay.request.inputs.0", LONG)
    )
    for judged, verdict in [(receipt, "verified"), (forged, "mismatch"), (long, "mismatch")]:
        call = {"name": "verify", "arguments": {"receipt": judged}}
        answer = server.post("/mcp", jsonrpc="2.0", id=1, method="tools/call", params=call).json()
        assert answer["result"]["structuredContent"]["verdict"] == verdict


@test
def log_of_all_that_verifies(_):
    verify(LOG, "--models", FOLDER, says="answers that were cancelled", engine=lib.ENGINE)


# The context is more than an encoder has, as it may be for the folder's other models.
with serving.serve(lib.HOSTED_ENGINE, "--audit-log", LOG, "-c", 2048, models=FOLDER) as running:
    for check in tests:
        lib.run_test(f"embeddings_{check.__name__}", check, running)
