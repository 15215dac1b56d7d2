"""What `engine bench` reports. No speed is asserted."""

import hashlib
import json
import math
import statistics
from typing import Any

from commands import REAL_MODEL, expect_failure, generated_model, most_adapters

import lib

MODEL = generated_model()
SHA256 = hashlib.sha256(MODEL.read_bytes()).hexdigest()
LAYERS, VOCABULARY = 2, 275
STEPS = ["embedding", "norm_quantize", "qkv", "store", "attention", "output"]
STEPS += ["gate_up", "down", "head"]


def bench_json(*arguments: object, model: object = MODEL) -> Any:
    return json.loads(lib.engine("bench", "-m", model, *arguments, "--json").stdout)


def column(profile: dict[str, Any], key: str) -> dict[str, int]:
    return {step: profile[step][key] for step in STEPS if profile[step][key]}


@lib.test
def bench_reports_each_run_and_the_setup():
    arguments = ("-p", 20, "-n", 5, "-d", 7, "-r", 3, "-t", 2, "--kernels", "scalar", "--json")
    result = lib.run(lib.HOSTED_ENGINE, "bench", "-m", MODEL, *arguments)
    report = json.loads(result.stdout)
    for test in ("prefill", "decode"):
        samples = report[f"{test}_samples"]
        assert len(samples) == 3 and min(samples) > 0
        assert math.isclose(report[f"{test}_tps"], statistics.mean(samples), abs_tol=0.02)
        assert math.isclose(report[f"{test}_stddev"], statistics.stdev(samples), abs_tol=0.02)
    setup = {"n_prompt": 20, "n_gen": 5, "depth": 7, "threads": 2, "kernels": "scalar"}
    assert setup.items() <= report.items()
    assert (report["sha256"], report["file_bytes"]) == (SHA256, MODEL.stat().st_size)
    assert report["cpu"] and report["load_average"] >= 0 and report["peak_memory_bytes"] > 0
    assert "context 27" in result.stderr


@lib.test
def bench_names_adapters_and_modes():
    flags, adapters = most_adapters()
    brief = ("-p", 1, "-n", 0, "-r", 1)
    report = bench_json(*brief, *flags, "--kv-type", "i4")
    assert (report["adapters"], report["modes"]) == (adapters, {"kv_type": "i4"})
    assert not {"adapters", "modes"} & set(bench_json(*brief))


@lib.test
def bench_skips_a_test_of_no_tokens():
    report = json.loads(lib.engine("bench", "-m", MODEL, "-p", 0, "-n", 1, "--json").stdout)
    assert report["prefill_tps"] is None and len(report["decode_samples"]) == 5
    text = lib.engine("bench", "-m", MODEL, "-p", 4, "-n", 0, "-r", 1).stdout
    assert SHA256 in text and "prefill" in text and "decode" not in text


@lib.test
def bench_skips_the_hash_and_the_warm_up():
    report = bench_json("-p", 2, "-n", 2, "--no-hash", "--no-warmup")
    assert report["sha256"] is None and len(report["prefill_samples"]) == 5
    assert report["parallel"] == 1 and "ceilings" not in report
    assert "sha256" not in lib.engine("bench", "-m", MODEL, "-p", 2, "-n", 2, "--no-hash").stdout


def check_multiply_adds(architecture: str, width: int, hidden: int, queries: int, keys: int):
    prompt, generated, depth, parallel = 20, 5, 70, 3
    work = ("-p", prompt, "-n", generated, "-d", depth, "--parallel", parallel, "-r", 2)
    report = bench_json(*work, "--profile", model=generated_model(architecture))
    # In the last layer, rows without logits stop once their keys are stored.
    for test, count, scored in (("prefill", prompt, 1), ("decode", generated, generated)):
        visible = list(range(depth + 1, depth + count + 1))
        rows = (LAYERS - 1) * count + scored
        expected = {
            "qkv": LAYERS * count * width * (queries + 2 * keys),
            "attention": 2 * queries * ((LAYERS - 1) * sum(visible) + sum(visible[-scored:])),
            "output": rows * queries * width,
            "gate_up": rows * width * hidden * (1 if architecture == "gpt2" else 2),
            "down": rows * hidden * width,
            "head": scored * width * VOCABULARY,
        }
        counted = column(report[f"{test}_profile"], "multiply_adds")
        assert counted == {step: parallel * each for step, each in expected.items()}, counted


lib.run_test("profile_counts_llama", check_multiply_adds, "llama", 256, 320, 256, 128)
lib.run_test("profile_counts_gpt2", check_multiply_adds, "gpt2", 72, 200, 72, 72)


@lib.test
def profile_counts_weights_once_a_pass_and_each_sequences_cache():
    report = bench_json("-p", 6, "-b", 4, "-n", 1, "-d", 9, "-np", 2, "-r", 2, "--profile")
    prefill, decode = (column(report[f"{test}_profile"], "bytes") for test in ("prefill", "decode"))
    position = 2 * (2 * 64 * 2 + 2)  # two heads' keys and values of 64 int16, and their steps
    assert decode["store"] == 2 * LAYERS * position
    assert decode["attention"] == 2 * LAYERS * 10 * position
    assert prefill["qkv"] == 3 * decode["qkv"] and prefill["head"] == 2 * decode["head"]
    assert prefill["embedding"] == 6 * decode["embedding"]


@lib.test
def profile_counts_the_bytes_of_the_file():
    model = lib.need_model(REAL_MODEL)
    profile = bench_json("-p", 0, "-n", 1, "-r", 1, "--profile", model=model)["decode_profile"]
    # The file also holds the tokenizer, which is 1.7% of it.
    assert 0.97 < profile["total"]["bytes"] / model.stat().st_size < 1.01


@lib.test
def profile_sets_each_step_beside_its_ceiling():
    arguments = ("bench", "-m", MODEL, "-p", 40, "-n", 0, "-t", 2, "--profile", "--json")
    report = json.loads(lib.run(lib.HOSTED_ENGINE, *arguments).stdout)
    ceilings, profile = report["ceilings"], report["prefill_profile"]
    assert report["decode_profile"] is None and list(profile) == [*STEPS, "total"]
    for key in ("ns", "ceiling_ns", "bytes", "multiply_adds"):
        assert profile["total"][key] == sum(column(profile, key).values())
    for step in (profile[name] for name in STEPS):
        reading = step["bytes"] * 10**9 // ceilings["bytes_per_second"]
        multiplying = step["multiply_adds"] * 10**9 // ceilings["multiply_adds_per_second"]
        assert step["ceiling_ns"] == max(reading, multiplying)
        for key, work in (
            ("gb_per_second", "bytes"),
            ("gmac_per_second", "multiply_adds"),
            ("share_of_ceiling", "ceiling_ns"),
        ):
            assert math.isclose(step[key], step[work] / step["ns"], abs_tol=0.0001)
    assert report["peak_memory_bytes"] < ceilings["buffer_bytes"]


@lib.test
def profile_prints_a_table_for_each_test():
    arguments = ("-p", 4, "-n", 3, "-np", 2, "--kernels", "scalar", "--profile")
    head, *tables = lib.engine("bench", "-m", MODEL, *arguments).stdout.split("\n\n")
    assert "over 8 tokens" in head and "over 6 tokens" in head
    assert "GB/s at best" in head and "GMAC/s" in head
    assert [table.split()[0] for table in tables] == ["prefill", "decode"]
    for table in tables:
        lines = table.splitlines()
        assert len(lines) == len(STEPS) + 2 and lines[-1].split()[2] == "100.0"


@lib.test
def bench_refuses_bad_flags():
    expect_failure("--parallel", "bench", "-m", MODEL, "--parallel", 0)
    expect_failure("--parallel", "bench", "-m", MODEL, "--parallel", 257)
    expect_failure("nothing to measure", "bench", "-m", MODEL, "-p", 0, "-n", 0)
    expect_failure("-r", "bench", "-m", MODEL, "-r", 0)
    expect_failure("-p", "bench", "-m", MODEL, "-p", "64,128")
    expect_failure("context", "bench", "-m", MODEL, "-d", 2**24)
