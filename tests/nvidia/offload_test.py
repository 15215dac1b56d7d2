"""What --gpu-layers promises beside the bits, on the simulated GPU."""

import json
import re
import shutil
from concurrent.futures import ThreadPoolExecutor

import lib
from boot.commands import generated_model
from net import serving

SIMULATED = lib.need_simulator()
REPORT = lib.TEMP / "report"
TAKES_OVER = "warning: the CPU takes over from the GPU, with the same results: "
MIB = 1 << 20


def environment(settings=""):
    return serving.clean_environment(ENGINE_SIMULATOR=f"report={REPORT},{settings}")


def simulate(*arguments, settings="", **options):
    return lib.run(SIMULATED, *arguments, env=environment(settings), **options)


def counts():
    return lib.simulator_report(REPORT)


def request(architecture="phi3", tokens=3, command="run"):
    model = generated_model(architecture)
    return [command, "-m", model, "-p", "Integer sums", "-n", tokens, "--temp", 0, "--ignore-eos"]


def digest(result):
    return re.search(r"^digest: (\w{64})$", result.stderr, re.MULTILINE)[1]


def expect_refusal(part, *flags, settings=""):
    result = simulate(*request(), *flags, settings=settings, check=False)
    assert result.returncode == 1, result.stderr
    assert result.stderr.count("\n") == 1 and part in result.stderr, result.stderr
    assert result.stdout == ""


def plan(architecture, *flags):
    result = lib.engine("plan", "-m", generated_model(architecture), "--json", *flags)
    return json.loads(result.stdout)


@lib.test
def what_is_missing_is_named():
    for settings, part in [
        ("absent=all", "/dev/nvidiactl"),
        ("absent=nvidia-uvm", "/dev/nvidia-uvm"),
        ("forbidden=nvidia0", "/dev/nvidia0"),
        ("driver=470.256.02", "470.256.02"),
        ("chip=ampere", "A100"),
    ]:
        expect_refusal(part, "--gpu-layers", "all", settings=settings)


@lib.test
def bad_flags_are_refused():
    expect_refusal("a number or 'all', not 'some'", "--gpu-layers", "some")
    expect_refusal("--gpu-memory needs --gpu-layers", "--gpu-memory", "1G")
    expect_refusal("--gpu-memory needs a size", "-ngl", 1, "--gpu-memory", "much")
    expect_refusal("must be over the 16 MiB", "-ngl", 1, "--gpu-memory", "16M")
    expect_refusal("--gpu-switches: ", "-ngl", 1, "--gpu-switches", "faster")
    profile = ["bench", "-m", generated_model(), "--profile", "-ngl", 1]
    lib.expect_refusal("cannot go with --gpu-layers", SIMULATED, *profile)


@lib.test
def a_wrong_kernel_is_refused_at_the_start():
    for kernel, operation in [
        ("k_quantize", "quantization"),
        ("k_pick", "moving rows"),
        ("k_gate", "attention's gate"),
        ("k_norm", "norms"),
        ("k_few_BLOCK4", "products by dp4a"),
        ("k_many_GROUP16", "products on tiles"),
        ("k_heads", "rotating and storing keys and values"),
        ("k_attend", "attention"),
    ]:
        part = f"differs from the CPU in {operation}\n"
        expect_refusal(part, "-ngl", "all", settings=f"corrupt={kernel}")
    expect_refusal("failed during its self-test", "-ngl", "all", settings="fault=30")


@lib.test
def a_step_is_one_submission():
    seen = []
    for tokens in (2, 7):
        simulate(*request(tokens=tokens), "-ngl", "all", "--draft-max", 0)
        seen.append(counts())
    assert seen[1]["submissions"] - seen[0]["submissions"] == 5
    assert seen[1]["launches"] - seen[0]["launches"] > 5 * 20


@lib.test
def a_session_from_the_cpu_is_sent_at_once_however_long():
    words = ["run", "-m", generated_model("gemma3"), "--raw", "-n", 1, "--temp", 0, "--digest"]
    seen = []
    for repeats in (20, 60):
        text, session = "Integer sums, " * repeats, ["--session", lib.TEMP / f"saved{repeats}"]
        lib.engine(*words, "-p", text, *session)
        resumed = simulate(*words, "-p", text + "and", *session, "-ngl", "all")
        assert digest(resumed) == digest(lib.engine(*words, "-p", text + "and"))
        seen.append(counts())
    assert (
        seen[0]["submissions"] == seen[1]["submissions"] and seen[0]["copies"] < seen[1]["copies"]
    )


def fails_at_each_of_the_last(steps, kind, words, result_of):
    expected = result_of(lib.engine(*words))
    simulate(*words, "-ngl", "all")
    last = counts()["submissions"]
    for back in steps:
        result = simulate(*words, "-ngl", "all", settings=f"{kind}={last - back}")
        assert counts()["failures"] == 1
        assert result.stderr.count(TAKES_OVER) == 1, result.stderr
        assert result_of(result) == expected, (kind, back)


@lib.test
def the_cpu_finishes_after_a_fault_or_a_hang():
    def answer(architecture):
        return [*request(architecture), "--digest", "--draft-max", 0, "-b", 20]

    fails_at_each_of_the_last(range(4), "fault", answer("gemma3"), digest)
    fails_at_each_of_the_last([0, 2], "hang", answer("phi3"), digest)
    fails_at_each_of_the_last([1], "fault", answer("qwen35"), digest)
    fails_at_each_of_the_last([1], "fault", [*answer("qwen2"), "--kv-type", "i4"], digest)


@lib.test
def the_cpu_finishes_after_a_fault_in_the_upload():
    words = [*request(tokens=1), "--digest"]
    fails_at_each_of_the_last([3, 15], "fault", words, digest)
    result = simulate(*words, "-ngl", "all", settings=f"fault={counts()['submissions']}")
    assert TAKES_OVER in result.stderr and "2 of 2 layers" not in result.stderr


@lib.test
def an_embedding_and_a_trace_survive_a_fault():
    embed = ["embed", "-m", generated_model("bert"), "-p", "Integer sums", "-b", 4]
    fails_at_each_of_the_last([0], "fault", embed, lambda result: result.stdout)
    trace = ["trace", "-m", generated_model("phi3"), "-p", "sums", "-n", 2]
    fails_at_each_of_the_last([0, 9], "fault", trace, lambda result: result.stdout)


@lib.test
def bench_and_audit_do_not_pass_the_cpu_off_as_the_gpu():
    bench = ["bench", "-m", generated_model("phi3"), "-p", 4, "-n", 2, "-r", 1, "-ngl", 1, "--json"]
    report = json.loads(simulate(*bench).stdout)
    assert (report["gpu"], report["gpu_layers"]) == ("Simulated H100", 1)
    settings = f"fault={counts()['submissions']}"
    result = simulate(*bench, settings=settings, check=False)
    assert result.returncode == 1 and "partly the CPU's" in result.stderr and not result.stdout
    result = simulate(
        "audit", "-m", generated_model("phi3"), "-ngl", 1, settings=settings, check=False
    )
    assert result.returncode == 2 and "the GPU failed, and the CPU gave" in result.stdout


@lib.test
def the_plan_says_what_stays_on_the_cpu():
    flags = ["-ngl", "all", "--gpu-memory", "1G"]
    for architecture, on_gpu, words in [
        ("llama", [0, 1], "2 of 2 layers and the output head\n"),
        ("qwen35", [1], "1 of 2 layers and the output head; 1 that are recurrent stay on the CPU"),
        ("granitemoe", [], "0 of 2 layers and the output head; 2 with experts stay on the CPU"),
        ("bert", [0, 1], "2 of 2 layers\n"),
    ]:
        cpu, gpu = plan(architecture, *flags)["devices"]
        assert gpu["layers"] == on_gpu and sorted(cpu["layers"] + on_gpu) == [0, 1]
        assert words in lib.engine("plan", "-m", generated_model(architecture), *flags).stdout
    assert plan("llama", "-ngl", 1, "--gpu-memory", "1G")["devices"][1]["layers"] == [1]
    assert len(plan("llama", "-ngl", 0)["devices"]) == 1


@lib.test
def gpu_memory_is_a_bound():
    words = [*request("llama"), "-c", 30000, "-ngl", "all"]
    result = simulate(*words, "--gpu-memory", "48M", check=False)
    assert result.returncode == 1 and result.stderr.endswith("; 1 would fit\n"), result.stderr
    needed = int(
        re.search(r"2 layers and the output head need (\d+) MiB of video memory", result.stderr)[1]
    )
    simulate(*words, "-ngl", 1, "--gpu-memory", "48M")
    assert counts()["peak_video_bytes"] <= 48 * MIB
    simulate(*words, "--gpu-memory", f"{needed + 16}M")
    assert needed * MIB < counts()["peak_video_bytes"] <= (needed + 16) * MIB
    assert "would fit" in simulate(*words, settings="memory=48M", check=False).stderr


@lib.test
def the_default_cache_shrinks_to_fit():
    roomy, tight = (plan("llama", "-ngl", 2, "--gpu-memory", size) for size in ("1G", "22M"))
    assert tight["context"] == roomy["context"] <= tight["cache_tokens"] < roomy["cache_tokens"]
    assert tight["devices"][1]["total_bytes"] <= 6 * MIB


@lib.test
def the_default_cache_leaves_room_for_a_draft():
    flags = ["-ngl", 2, "--gpu-memory", "26M"]
    alone, both = plan("llama", *flags), plan("llama", *flags, "--draft", generated_model("llama"))
    assert both["context"] <= both["cache_tokens"] < alone["cache_tokens"]
    assert both["devices"][1]["draft_bytes"] > 0 and both["devices"][1]["total_bytes"] <= 10 * MIB


@lib.test
def a_batch_too_large_for_a_step_is_lowered_aloud():
    words = [*request("llama"), "-ngl", 2, "-b", 65536]
    batch = int(re.search(r"note: a batch is (\d+) tokens", simulate(*words).stderr)[1])
    asked, exact = (plan("llama", "-ngl", 2, "--gpu-memory", "8G", "-b", b) for b in (65536, batch))
    assert asked["devices"][0]["total_bytes"] < 1.01 * exact["devices"][0]["total_bytes"]


def complete(server, seed, **more):
    prompt = (
        "Sums do not depend on their order, and so one request gives the same bits: " + "x" * seed
    )
    body = {"prompt": prompt, "max_tokens": 6, "seed": seed, "ignore_eos": True, "receipt": True}
    return server.post(serving.COMPLETIONS, **body, **more).json()["choices"][0]


def answers(server):
    with ThreadPoolExecutor(4) as clients:
        return [
            reply["receipt"]["replay"]
            for reply in clients.map(lambda seed: complete(server, seed), range(4))
        ]


@lib.test
def a_server_gives_the_cpus_receipts_before_and_after_a_fault():
    model = generated_model("gemma3")
    with serving.serve(lib.ENGINE, model=model) as server:
        expected = answers(server)
    log = lib.TEMP / "audit.log"
    flags = ["-ngl", "all", "--audit-log", log]
    with serving.serve(SIMULATED, *flags, model=model, env=environment()) as server:
        loaded = counts()["submissions"]
        assert answers(server) == expected
        assert complete(server, 0)["receipt"]["about"]["gpu"] == "Simulated H100"
        planned = plan("gemma3", "-ngl", 2, "--gpu-memory", "1G")["devices"][1]["total_bytes"]
        assert server.get("/api/ps").json()["models"][0]["size_vram"] == planned
        assert TAKES_OVER not in server.log()
    assert "verified: 5 answers" in lib.engine("verify", log, "-m", model).stdout
    with serving.serve(
        SIMULATED, *flags, model=model, env=environment(f"fault={loaded + 4}")
    ) as server:
        assert answers(server) == expected
        server.logged(TAKES_OVER + ".*Xid 31")
        assert server.metrics()['engine_model_gpu_failed{model="gemma3"}'] == 1
        assert "gpu" not in complete(server, 0)["receipt"]["about"]


@lib.test
def a_folders_models_take_turns_in_video_memory():
    folder = lib.TEMP / "folder"
    folder.mkdir()
    for name in ("one", "two"):
        shutil.copy(generated_model("phi3"), folder / f"{name}.gguf")
    size = plan("phi3", "-ngl", 2, "--gpu-memory", "1G")["devices"][1]["total_bytes"] + 16 * MIB
    flags = ["-ngl", "all", "--gpu-memory", size]
    with serving.serve(SIMULATED, *flags, models=folder, env=environment()) as server:
        replies = [complete(server, 0, model=name) for name in ("one", "two", "one")]
        assert all(reply["receipt"]["about"]["gpu_layers"] == 2 for reply in replies)
        server.logged("unloaded 'two'")
    assert counts()["peak_video_bytes"] <= size
