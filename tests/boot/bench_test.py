"""What `engine bench` reports. No speed is asserted."""

import hashlib
import json
import math
import statistics

from commands import expect_failure, generated_model

import lib

MODEL = generated_model()
SHA256 = hashlib.sha256(MODEL.read_bytes()).hexdigest()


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
def bench_skips_a_test_of_no_tokens():
    report = json.loads(lib.engine("bench", "-m", MODEL, "-p", 0, "-n", 1, "--json").stdout)
    assert report["prefill_tps"] is None and len(report["decode_samples"]) == 5
    text = lib.engine("bench", "-m", MODEL, "-p", 4, "-n", 0, "-r", 1).stdout
    assert SHA256 in text and "prefill" in text and "decode" not in text


@lib.test
def bench_refuses_bad_flags():
    expect_failure("nothing to measure", "bench", "-m", MODEL, "-p", 0, "-n", 0)
    expect_failure("-r", "bench", "-m", MODEL, "-r", 0)
    expect_failure("-p", "bench", "-m", MODEL, "-p", "64,128")
    expect_failure("context", "bench", "-m", MODEL, "-d", 2**24)
