"""LoRA adapters on every command, in receipts, and refused. tests/oracle checks their numbers."""

import hashlib
import json
import shutil
import sys

import lib

np = lib.need_module("numpy")
gguf = lib.need_module("gguf")
sys.path += ["tests/boot", "tests/int/audit", "tests/net"]
import commands  # noqa: E402
import receipts  # noqa: E402
import serving  # noqa: E402

MODEL = commands.generated_model()
ASK = ("-p", "Hi", "-n", 6)


def generated_adapter(seed, model=MODEL):
    path = lib.TEMP / f"{model.stem}-{seed}.gguf"
    lib.run(lib.TOOLS / "make_adapter", model, seed, path)
    return path


ONE, TWO = generated_adapter(1), generated_adapter(2)


def digest(*flags, model=MODEL, engine=lib.ENGINE):
    words = ("--raw", "-p", "One, two, three, " * 3, "-n", 4, "--ignore-eos", "--digest")
    return lib.run(engine, "run", "-m", model, *words, *flags).stderr.split("digest: ")[1].strip()


def sha256(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


@lib.test
def lora_scales_count_and_the_order_of_flags_does_not():
    plain, both = digest(), digest("--lora", ONE, "--lora", TWO)
    assert digest("--lora-scaled", f"{ONE}:0") == plain
    assert digest("--lora", f"{TWO},{ONE}") == digest("--lora-scaled", f"{TWO}:1,{ONE}:1.0") == both
    assert len({plain, both, digest("--lora", ONE), digest("--lora-scaled", f"{ONE}:0.5")}) == 4
    odd = shutil.copy(ONE, lib.TEMP / "a,b:c.gguf")
    assert digest("--lora", odd) == digest("--lora-scaled", f"{odd}:1") == digest("--lora", ONE)


@lib.test
def lora_gives_the_same_bits_in_any_batch_and_beside_streamed_experts():
    for name, more in [("gpt2", ()), ("qwen2moe", ("--expert-cache", "250K"))]:
        model = commands.generated_model(name)
        flags = ("--lora", generated_adapter(1, model))
        expected = digest(*flags, "-t", 1, "-b", 1, "--kernels", "scalar", model=model)
        assert expected != digest(model=model)
        assert digest(*flags, "-t", 3, "-b", 7, *more, model=model) == expected
        assert digest(*flags, "-t", 2, model=model, engine=lib.HOSTED_ENGINE) == expected


@lib.test
def lora_reaches_every_command():
    lora = ("--lora", ONE)
    for words in [
        ("perplexity", "-f", "README.md", "-c", 16, "--chunks", 1),
        ("trace", *ASK),
        ("plan", "--json"),
    ]:
        outputs = [lib.engine(*words, "-m", MODEL, *flags).stdout for flags in [(), lora]]
        assert outputs[0] != outputs[1], words
    assert sha256(ONE) in lib.engine("bench", "-m", MODEL, "-p", 2, "-n", 0, *lora).stderr
    assert digest(*lora, "--draft", MODEL, "--draft-min", 2) == digest(*lora)
    reports = [lib.engine("audit", "-m", MODEL, "--json", *flags).stdout for flags in [(), lora]]
    assert len({json.loads(report)["fingerprint"] for report in reports}) == 2
    saving = ("perplexity", "-m", MODEL, "-f", "README.md", "--save-logits", ONE, *lora)
    commands.expect_failure(ONE.name, *saving)
    commands.expect_failure("needs its model", "audit", *lora)
    commands.expect_failure("cannot go with --models", "serve", "--models", lib.TEMP, *lora)


@lib.test
def lora_receipts_name_adapters_and_verify_finds_them():
    flags = ("--lora", ONE, "--lora-scaled", f"{TWO}:-0.30")
    receipt = receipts.from_run(*ASK, *flags)
    named = sorted([(sha256(ONE), "1"), (sha256(TWO), "-0.3")])
    assert receipt["replay"]["model"]["adapters"] == [{"sha256": h, "scale": s} for h, s in named]
    others = [receipts.from_run(*ASK), receipts.from_run(*ASK, "--lora", TWO)]
    assert "adapters" not in others[0]["replay"]["model"]
    single, mixed = (
        receipts.saved("".join(map(receipts.line, r)))
        for r in ([receipt], [receipt, *others, receipt])
    )
    given = ("--lora", TWO, "--lora", ONE)
    assert "LoRA adapters: 3" in receipts.verify(mixed, *given, says="verified: 4 answers")
    receipts.verify(mixed, "--models", lib.TEMP, says="verified: 4 answers")
    output = receipts.verify(mixed, "--lora", TWO, status=2, says="2 of 4 answers replay")
    assert f"2 answers need the adapter with SHA-256 {sha256(ONE)}" in output

    def spoiled(path, value):
        forged = receipts.changed(receipt, f"replay.model.adapters{path}", value)
        return receipts.saved(receipts.line(receipts.resealed(forged)))

    for path, value in [
        (".0.scale", "0.9"),
        (".0.scale", lambda scale: f"{scale}e0"),
        (".0.scale", (1e9).hex()),
        (".0.sha256", "none"),
        ("", lambda adapters: adapters[::-1]),
        ("", lambda adapters: adapters[:1]),
        ("", lambda adapters: adapters * 9),
        ("", []),
    ]:
        receipts.verify(spoiled(path, value), *given, status=1, says="mismatch", engine=lib.ENGINE)
    traced = lib.engine("trace", "-m", MODEL, "--receipt", single, *given)
    assert "warning" not in traced.stderr
    commands.expect_failure("--lora must give", "trace", "-m", MODEL, "--receipt", single)


@lib.test
def lora_server_logs_its_adapters_and_has_another_fingerprint():
    log, body = lib.TEMP / "audit.log", {"prompt": "Hi", "max_tokens": 4, "receipt": True}
    with serving.serve(lib.ENGINE, "--lora", ONE, "--audit-log", log, model=MODEL) as server:
        server.logged(f"scale 1, sha256 {sha256(ONE)}")
        adapted = server.post(serving.COMPLETIONS, **body).json()
    with serving.serve(lib.ENGINE, model=MODEL) as server:
        plain = server.post(serving.COMPLETIONS, **body).json()
        call = {"name": "verify", "arguments": {"receipt": adapted["choices"][0]["receipt"]}}
        reply = server.post("/mcp", jsonrpc="2.0", id=1, method="tools/call", params=call).json()
        assert reply["result"]["structuredContent"]["verdict"] == "unchecked"
    assert adapted["system_fingerprint"] != plain["system_fingerprint"]
    receipts.verify(log, "--lora", ONE, says="verified: 1 answer")
    receipts.verify(log, status=2, says="needs the adapter")


def written(tensors, architecture="llama", second=0.1, **keys):
    path = receipts.new_path(".gguf")
    writer = gguf.GGUFWriter(path, architecture)
    for key, value in ({"adapter.type": "lora"} | keys).items():
        add = {str: writer.add_string, float: writer.add_float32, list: writer.add_array}
        add[type(value)](key, value)
    for name, shape in tensors.items():
        writer.add_tensor(name, np.full(shape, second if name.endswith("b") else 0.1, np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def pair(name="blk.0.attn_q.weight", a=(4, 256), b=(256, 4)):
    return {f"{name}.lora_a": a, f"{name}.lora_b": b}


@lib.test
def lora_alpha_is_divided_by_the_rank():
    plain, doubled = written(pair()), written(pair(), **{"adapter.lora.alpha": 8.0})
    assert (
        digest("--lora", doubled)
        == digest("--lora-scaled", f"{plain}:2")
        != digest("--lora", plain)
    )


@lib.test
def lora_for_a_part_of_a_fused_tensor_is_one_for_the_whole_with_zeros():
    model, keys = commands.generated_model("gpt2"), pair("blk.0.attn_k.weight", (4, 72), (72, 4))
    whole = pair("blk.0.attn_qkv.weight", (4, 72), (216, 4))
    rows = np.repeat([0, 0.1, 0], 72)[:, None]
    adapters = [written(keys, "gpt2"), written(whole, "gpt2", second=rows)]
    digests = [digest("--lora", adapter, model=model) for adapter in adapters]
    assert digests[0] == digests[1] != digest(model=model)
    both = written(keys | whole, "gpt2")
    commands.expect_failure("rows that another", "plan", "-m", model, "--lora", both)


@lib.test
def lora_that_cannot_be_honoured_is_refused_by_name():
    def refused(part, adapter, model=MODEL, flag="--lora"):
        commands.expect_failure(part, "run", "-m", model, *ASK, flag, adapter)

    for part, adapter in [
        ("for the architecture qwen2, not llama", written(pair(), "qwen2")),
        ("lora_a' is 128 x 4, but this model needs 256 x 4", written(pair(a=(4, 128)))),
        ("lora_a' is 256 x 8, but this model needs 256 x 4", written(pair(a=(8, 256)))),
        ("lora_b' is 4 x 300, but this model needs 4 x 256", written(pair(b=(300, 4)))),
        ("in a stack", written(pair(b=(2, 256, 4)))),
        ("'blk.2.attn_q.weight', which this model lacks", written(pair("blk.2.attn_q.weight"))),
        ("'x.lora_b' is missing", written({"x.lora_a": (4, 256)})),
        ("'x.lora_a' is missing", written({"x.lora_b": (4, 256)})),
        ("'output_norm.weight' is not supported", written(pair() | {"output_norm.weight": (256,)})),
        ("lora_a' is not supported", written(pair("output_norm.weight", b=(1, 4)))),
        ("a rank of 5000", written(pair(b=(256, 5000)))),
        ("holds a NaN", written(pair(), second=np.nan)),
        ("adapter.lora.alpha is -1.0", written(pair(), **{"adapter.lora.alpha": -1.0})),
        ("activated LoRA", written(pair(), **{"adapter.alora.invocation_tokens": [1]})),
        ("adapter.type 'dora'", written(pair(), **{"adapter.type": "dora"})),
        ("has no tensors", written({})),
        ("a whole model", MODEL),
        ("missing.gguf", "missing.gguf"),
        ("give FILE", ""),
        ("more than 16 adapters", ",".join([str(ONE)] * 17)),
    ]:
        refused(part, adapter)
    for part, text in [("give FILE:SCALE", ""), ("not 'x'", ":x"), ("to 1024", ":1025")]:
        refused(part, f"{ONE}{text}", flag="--lora-scaled")
    experts = commands.generated_model("qwen2moe")
    for name, rows in [("ffn_up_exps", 40), ("ffn_up_shexp", 288)]:
        adapter = written(pair(f"blk.0.{name}.weight", b=(rows, 4)), "qwen2moe")
        refused(f"{name}.weight.lora_a' is not supported", adapter, experts)


@lib.test
def lora_changes_an_encoders_vectors_and_is_in_their_receipt():
    model, receipt = commands.generated_model("bert"), receipts.new_path()
    tensors = {tensor.name: tensor for tensor in gguf.GGUFReader(model).tensors}
    width, tokens = map(int, tensors["token_embd.weight"].shape)
    rows = np.linspace(-1, 1, width)[:, None]
    vectors = {lib.engine("embed", "-m", model, "-p", "Hi").stdout}
    for name, a in [("token_embd", (tokens, 4)), ("blk.0.attn_output", (4, width))]:
        lora = ("--lora", written(pair(f"{name}.weight", a, (width, 4)), "bert", second=rows))
        vectors.add(
            lib.engine("embed", "-m", model, "-p", "Hi", "--receipt", receipt, *lora).stdout
        )
        receipts.verify(receipt, "-m", model, *lora)
        receipts.verify(receipt, "-m", model, status=2, says="needs the adapter")
    assert len(vectors) == 3
