"""`plan`, --memory, and experts that stream, also from a file that goes bad under the server."""

import json
import os
import shutil
import sys

import lib

sys.path += ["tests/bench", "tests/int/audit", "tests/net"]
import commands
import receipts
import serving

MIB = 1 << 20
STREAM = ("--expert-cache", "200K")
ANSWER = ("--raw", "-p", "One, two, three", "-n", 12, "--ignore-eos", "--digest", "-t", 2)


def mixture():
    return commands.generated_model("granitemoe")


def plan(model, *flags):
    result = lib.engine("plan", "-m", model, "--json", "-t", 1, *flags, check=False)
    facts = json.loads(result.stdout)
    assert result.returncode == (0 if facts["fits"] else 1), result.stderr
    return facts | {"cpu": facts["devices"][0], "stderr": result.stderr}


def digest(*flags, engine=lib.ENGINE):
    return lib.run(engine, "run", *ANSWER, *flags).stderr.split("digest: ")[1].strip()


@lib.test
def memory_plan_is_what_the_server_takes():
    for flags in [(), STREAM]:
        cpu = plan(mixture(), *flags)["cpu"]
        parts = [cpu[f"{part}_bytes"] for part in ("weight", "expert", "cache", "scratch", "spare")]
        assert sum(parts) == cpu["total_bytes"] and cpu["layers"] == [0, 1]
        with serving.serve(lib.ENGINE, *flags, model=mixture()) as server:
            assert server.metrics()['engine_model_memory_bytes{model="granitemoe"}'] == sum(
                parts[:4]
            )


@lib.test
def memory_plan_and_load_agree_to_the_byte():
    model, shape = commands.generated_model(), ("-c", 256, "--cache-size", 256, "-np", 1)
    total = plan(model, *shape)["cpu"]["total_bytes"]
    assert plan(model, *shape, "--memory", total)["fits"]
    assert "MiB are allowed" in plan(model, *shape, "--memory", total - 1)["stderr"]
    one = ("run", "-m", model, "-c", 256, "-t", 1, "-p", "Hi", "-n", 1, "--memory")
    lib.engine(*one, total)
    commands.expect_failure("the model needs", *one, total - 1)
    table = lib.engine("plan", "-m", model, "--memory", "1K", check=False)
    assert table.returncode == 1 and table.stdout.endswith("does not fit\n")


@lib.test
def memory_plan_that_does_not_fit_counts_the_draft():
    flags = ("-c", 256, "--cache-size", 256, "--draft", commands.generated_model())
    for model in (commands.generated_model(), mixture()):
        total = plan(model, *flags)["cpu"]["total_bytes"]
        for memory in (1024, total - 1):
            facts = plan(model, *flags, "--memory", memory)
            assert not facts["fits"] and facts["cpu"]["allowed_bytes"] == memory
            assert facts["cpu"]["total_bytes"] == total
        assert plan(model, *flags, "--memory", total)["fits"]


@lib.test
def memory_plan_counts_the_chosen_experts_for_a_token():
    facts = plan(mixture())
    assert not facts["streams"] and facts["cpu"]["expert_bytes"] == facts["all_expert_bytes"]
    assert facts["token"]["expert_bytes"] * 12 == facts["all_expert_bytes"] * 3


@lib.test
def memory_flags_are_honoured_or_refused_by_every_command():
    receipt = receipts.saved(receipts.line(receipts.from_run("-p", "Hi", "-n", 2, model=mixture())))
    text = ("-f", "README.md", "-c", 16, "--chunks", 1)
    for words in [
        ("run", "-p", "Hi"),
        ("plan",),
        ("bench", "-p", 4, "-n", 0, "-r", 1),
        ("perplexity", *text),
        ("trace", "-p", "Hi"),
        ("trace", "--receipt", receipt),
        ("verify", receipt),
    ]:
        for flags, part in [
            (("--memory", "100K"), "the model needs"),
            (("--expert-cache", "1K"), "the cache for experts needs at least"),
            (("--memory", "lots"), "--memory needs a size"),
        ]:
            result = lib.engine(*words, "-m", mixture(), *flags, check=False)
            assert result.returncode and part in result.stdout + result.stderr, (words, result)
    commands.expect_failure(
        "bandwidth needs", "bench", "-m", mixture(), "--profile", "--memory", "64M"
    )
    receipts.verify(receipt, "-m", mixture(), *STREAM)
    traces = [lib.engine("trace", "-m", mixture(), "--receipt", receipt, *f) for f in [(), STREAM]]
    assert traces[0].stdout == traces[1].stdout


@lib.test
def memory_experts_stream_from_split_and_packed_files():
    expected = digest("-m", mixture())
    assert digest("-m", mixture(), *STREAM, engine=lib.HOSTED_ENGINE) == expected
    packed = lib.TEMP / "packed"
    lib.engine("pack", "-m", mixture(), "-o", packed)
    assert digest(*STREAM, engine=packed) == expected
    split = lib.need_tool("llama-gguf-split")
    lib.run(split, "--split-max-tensors", 8, mixture(), lib.TEMP / "part")
    assert digest("-m", min(lib.TEMP.glob("part-*")), *STREAM) == expected


@lib.test
def memory_of_half_the_file_holds_with_the_resident_digest():
    lib.need_module("gguf")
    lib.need_tool("time")
    import memory
    import shaped_model

    shape = shaped_model.Shape(4, 256, 512, 4, 2, 512, experts=128, chosen=4)
    model = shaped_model.write(lib.TEMP / "mixture.gguf", shape)
    half = model.stat().st_size // 2
    assert memory.experts(memory.Setup(lib.ENGINE, model, 64))
    assert memory.run(memory.Setup(lib.ENGINE, model, 64))[0] > half

    streamed = plan(model, "--memory", half, "-c", 64)
    assert streamed["streams"] and streamed["cpu"]["total_bytes"] == half
    assert "even if its experts stream" in plan(model, "--memory", "8M")["stderr"]
    draft = shaped_model.write(lib.TEMP / "draft.gguf", shaped_model.Shape(1, 256, 512, 4, 2, 512))
    beside = plan(model, "--memory", half, "-c", 64, "--draft", draft)
    assert beside["fits"] and beside["cpu"]["total_bytes"] <= half
    assert digest("-m", model, "--memory", half, "--draft", draft) == digest("-m", model)


def overwrite(path, data):
    """In place, and with its times put back."""
    before = path.stat()
    with path.open("r+b") as file:
        file.write(data)
        file.truncate()
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def complete(server, prompt):
    body = {"prompt": prompt, "max_tokens": 8, "ignore_eos": True, "receipt": True}
    return server.post(serving.COMPLETIONS, **body)


def replayed(reply):
    return reply.json()["choices"][0]["receipt"]["replay"]


def server_outlives_a_bad_file(name, cache):
    original = commands.generated_model(name)
    model, log = lib.TEMP / "Changing.gguf", lib.TEMP / f"{name}.log"
    shutil.copy(original, model)
    good = model.read_bytes()
    half = len(good) // 2
    flipped = good[:half] + bytes(b ^ (i % 64 == 8) for i, b in enumerate(good[half:]))
    faults = [(flipped, "has changed in tensor 'blk."), (good[:half], "Changing.gguf")]
    prompts = [f"{i} is the start of a prompt of over one page. " * 3 for i in range(len(faults))]
    with serving.serve(lib.ENGINE, model=original) as server:
        expected = [replayed(complete(server, prompt)) for prompt in prompts]
    with serving.serve(
        lib.HOSTED_ENGINE, "--expert-cache", cache, "--audit-log", log, model=model
    ) as server:
        for (data, cause), prompt, answer in zip(faults, prompts, expected, strict=True):
            overwrite(model, data)
            error = complete(server, prompt).error(503)
            assert error["code"] == "model_unreadable" and cause in error["message"], error
            server.logged("error: .*" + cause)
            # The same prompt, so that anything kept from the failed step would be used.
            overwrite(model, good)
            assert replayed(complete(server, prompt)) == answer
        assert server.metrics()['engine_failed_steps_total{model="Changing"}'] == len(faults)
        model.unlink()
        complete(server, "A deleted file stays open").json()
    receipts.verify(log, "-m", original, says="verified: 5 answers")


for its_name, its_cache in [("granitemoe", "200K"), ("gpt-oss", "200K")]:
    lib.run_test(
        f"memory_server_outlives_a_bad_{its_name}_file",
        server_outlives_a_bad_file,
        its_name,
        its_cache,
    )


@lib.test
def memory_cache_keeps_its_share_when_every_pass_needs_all_experts():
    """Least recently used would keep little that the next round of the layers needs."""
    lib.need_module("gguf")
    import shaped_model

    shape = shaped_model.Shape(12, 256, 256, 4, 2, 512, experts=4, chosen=4)
    model = shaped_model.write(lib.TEMP / "All.gguf", shape)
    half = plan(model)["all_expert_bytes"] // 2
    with serving.serve(lib.ENGINE, "--expert-cache", half, model=model) as server:
        complete(server, "Hello").json()
        metrics = server.metrics()
    read, used = (
        metrics[f'engine_expert_{x}_bytes_total{{model="All"}}'] for x in ("read", "used")
    )
    assert 0.45 < read / used < 0.7, read / used
