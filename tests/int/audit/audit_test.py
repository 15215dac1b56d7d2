"""`audit`: it passes here, it really does what each row says, and it fails on planted faults."""

import json
import os
import re
from pathlib import Path

from faults import engine_with
from receipts import commands, generated_model

import lib


def audit(*flags, engine=lib.ENGINE, status=0):
    result = lib.run(engine, "audit", "--json", "-t", 1, *flags, check=False)
    assert result.returncode == status, result.stdout + result.stderr
    report = json.loads(result.stdout)
    assert report["passed"] == (status == 0)
    report["different"] = {row["name"] for row in report["trials"] if row["result"] == "different"}
    return report


REPORT = audit()
SUITE_1 = "883969f6331111a4d427514ed1a4229a418acdb7f3582a47cd87ff6b393bfea2"


@lib.test
def table_ends_with_the_fingerprint_and_suite_1_stays():
    *rows, verdict, last = lib.engine(
        "audit", "--suite", 1, "--kernels", "scalar"
    ).stdout.splitlines()
    assert last == f"fingerprint: {SUITE_1}" and verdict.startswith("passed")
    assert any(re.fullmatch(r"batch of 8 +32  same", row) for row in rows)


@lib.test
def trials_do_what_they_are_named_for():
    rows = {row["name"]: row for row in REPORT["trials"]}
    for name in [
        "cached",
        "preempted",
        "speculation by lookup",
        "speculation by draft",
        "streamed experts",
    ]:
        assert int(re.search(r"\d+", rows[name]["detail"])[0]) >= 4, rows[name]
    assert rows.pop("streamed experts")["answers"] >= 16
    assert all(row["answers"] >= 32 or row["result"] == "skipped" for row in rows.values())


@lib.test
def fingerprint_is_that_of_the_other_compiler():
    if not lib.OTHER_ENGINE.exists():
        lib.skip("only one of GCC and Clang is installed")
    assert audit(engine=lib.OTHER_ENGINE)["fingerprint"] == REPORT["fingerprint"]


@lib.test
def fingerprint_is_that_of_emulated_aarch64():
    lib.need_tool("aarch64-linux-gnu-gcc")
    engine, model = Path(os.environ["BUILD"], "aarch64/engine"), generated_model("gpt2")
    expected = audit("-m", model)["fingerprint"]
    output = lib.run(
        lib.need_tool("qemu-aarch64"), engine, "audit", "-m", model, "--expect", expected
    ).stdout
    assert "kernels neon" in output and output.endswith(f"fingerprint: {expected}\n")


@lib.test
def given_model_has_its_own_fingerprint():
    model = generated_model("gpt2")
    report = audit("-m", model, engine=lib.HOSTED_ENGINE)
    assert report["expected"] is None and report["fingerprint"] != REPORT["fingerprint"]
    audit("-m", model, "--expect", report["fingerprint"].upper())
    assert not audit("-m", model, "--expect", REPORT["fingerprint"], status=1)["different"]


@lib.test
def bad_flags_are_refused():
    commands.expect_failure("--suite", "audit", "--suite", 99)
    commands.expect_failure("64 hexadecimal", "audit", "--expect", "abc")
    commands.expect_failure("absent.gguf", "audit", "-m", "absent.gguf")


@lib.test
def planted_batch_dependent_split_is_caught():
    assert {"chunks of 1", "batch of 8", "replay"} <= audit(engine=engine_with("split"), status=1)[
        "different"
    ]


@lib.test
def planted_change_of_rounding_is_caught():
    report = audit(engine=engine_with("rounding"), status=1)
    assert not report["different"] and report["fingerprint"] != report["expected"]


@lib.test
def planted_stale_page_is_caught():
    report = audit(engine=engine_with("stale page"), status=1)
    assert "cached" in report["different"] and "chunks of 7" not in report["different"]
    assert report["fingerprint"] == report["expected"]


@lib.test
def planted_faults_in_a_recurrent_state_are_caught():
    hybrid = ("-m", generated_model("qwen35"))
    different = audit(*hybrid, engine=engine_with("lost guesses"), status=1)["different"]
    assert "speculation by draft" in different and "cached" not in different
    different = audit(*hybrid, engine=engine_with("stale snapshot"), status=1)["different"]
    assert "cached" in different and "chunks of 7" not in different


@lib.test
def planted_loss_of_a_wave_of_experts_is_caught():
    report = audit("-m", generated_model("granitemoe"), engine=engine_with("lost wave"), status=1)
    assert report["different"] == {"streamed experts"}
