"""engine eval kv."""

import math

import lib
from boot.commands import SavedLogits, expect_failure, generated_model, log_softmax, temp_file
from boot.evals import chained_digest, cut_inside_line, report

MODEL = generated_model()
TEXT = temp_file("text.txt", b"".join(b"Line %d of the text. " % i for i in range(60)))
NEEDLES = ("--depths", 50, "--trials", 1, "-n", 2, "--raw")
SMALL = ("kv", "-m", MODEL, "-f", TEXT, "--lengths", "256,320", "--positions", 8, *NEEDLES)
DIGEST = "fd8be2f3767c9f3e"  # a change needs a new EVAL_VERSION
RESULTS = lib.TEMP / "kv.jsonl"
REPORT = report(*SMALL, "--results", RESULTS)


def saved_logits(kv_type):
    path = lib.TEMP / "logits"
    flags = ("-c", 256, "--chunks", 1, "--kv-type", kv_type, "--save-logits", path)
    lib.engine("perplexity", "-m", MODEL, "-f", TEXT, *flags)
    rows = SavedLogits.read(path).rows
    return [log_softmax([logit / 65536 for logit in rows[at]]) for at in range(143, 256, 16)]


@lib.test
def divergence_is_that_of_the_logits_that_perplexity_saves():
    reference = saved_logits("i16")
    assert [row["kv_type"] for row in REPORT["rows"]] == ["i16", "i8", "i4"] * 2
    for row in REPORT["rows"][:3]:
        each = [
            math.fsum(math.exp(p) * (p - q) for p, q in zip(first, second, strict=True))
            for first, second in zip(reference, saved_logits(row["kv_type"]), strict=True)
        ]
        assert abs(row["kl"]["mean"] - sum(each) / 8) < 1e-8, (row, each)
        assert abs(row["kl"]["max"] - max(each)) < 1e-8
    assert 0 == REPORT["rows"][0]["kl"]["mean"] < REPORT["rows"][1]["kl"]["mean"]


@lib.test
def the_threshold_decides_what_passes():
    between = math.sqrt(REPORT["rows"][1]["kl"]["mean"] * REPORT["rows"][2]["kl"]["mean"])
    command = (*SMALL, "--results", RESULTS, "--max-kl", between)
    assert [row["passes"] for row in report(*command)["rows"][:3]] == [True, True, False]
    table = lib.engine("eval", *command).stdout
    assert " no\n" in table and REPORT["digest"] in table, table


@lib.test
def smaller_types_really_take_less():
    sizes = [row["measured"] for row in REPORT["rows"][3:]]
    for size in sizes:
        assert 0.7 * size["declared_bytes"] < size["realized_bytes"] < size["declared_bytes"], size
    wide, half, quarter = (size["realized_bytes"] for size in sizes)
    assert half < 0.65 * wide and quarter < 0.7 * half, sizes


@lib.test
def a_run_resumes_in_the_middle_of_a_length():
    assert REPORT["digest"] == chained_digest(RESULTS)
    assert REPORT["digest"].startswith(DIGEST), REPORT["digest"]
    cut_inside_line(RESULTS, 7)
    again = report(*SMALL, "--results", RESULTS, "-t", 3, "-b", 50, engine=lib.HOSTED_ENGINE)
    assert again["digest"] == REPORT["digest"] and again["rows"][:5] == REPORT["rows"][:5]


@lib.test
def a_simulated_gpu_gives_the_same_digest():
    command = (*SMALL, "--lengths", 192, "--types", "i4")
    on_gpu = report(*command, "--gpu-layers", 1, engine=lib.need_simulator())
    assert on_gpu["digest"] == report(*command)["digest"]


@lib.test
def mistakes_are_named():
    expect_failure("give --types, not --kv-type", "eval", *SMALL, "--kv-type", "i8")
    expect_failure("fewer than the length", "eval", *SMALL, "-f", temp_file("short", b"Short."))
    expect_failure("--max-kl is out of range", "eval", *SMALL, "--max-kl", -1)
    expect_failure("settings.types", "eval", *SMALL, "--types", "i4", "--results", RESULTS)
