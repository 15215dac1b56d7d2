"""Receipts that were made once verify for ever. make_corpus.py wrote them."""

import json
import os
import re
from pathlib import Path

from faults import engine_with
from receipts import commands, generated_model, verify

import lib

CORPUS = Path("tests/int/audit/corpus")
LOGS = sorted(CORPUS.glob("*/generated.log"))
for name in lib.run(lib.TOOLS / "make_model", "--list").stdout.split():
    model = generated_model(name.partition("+")[0])
    if name.endswith("+lora"):
        lib.run(lib.TOOLS / "make_adapter", model, 1, lib.TEMP / f"{name}.gguf")


def verify_whole(log, *words, **options):
    verify(log, *words, says=f"verified: {len(log.read_bytes().splitlines())} answers", **options)


@lib.test
def corpus_has_this_version_and_every_kind_of_answer():
    version = re.search(r"arithmetic version (\d+)", lib.engine("--version").stdout)[1]
    log = CORPUS / f"arithmetic-{version}/generated.log"
    replays = [json.loads(text)["replay"] for text in log.read_bytes().splitlines()]
    assert {replay.get("finish") for replay in replays} >= {
        "end_token",
        "stop_string",
        "max_tokens",
        "context",
        "failed",
    }
    assert {part["kind"] for replay in replays for part in replay.get("parts", [])} >= {
        "reasoning",
        "tool_call",
    }
    assert {replay["request"]["kind"] for replay in replays} >= {"chat", "embedding", "rerank"}
    assert {key for replay in replays for key in replay["model"]} >= {
        "adapters",
        "kv_type",
        "rolling_window",
        "rope_scaling",
    }


@lib.test
def corpus_verifies_on_generated_models():
    for log in LOGS:
        verify_whole(log, "--models", lib.TEMP)
        verify_whole(log, "--models", lib.TEMP, "--kernels", "scalar", "-b", 3, engine=lib.ENGINE)


@lib.test
def corpus_verifies_on_emulated_aarch64():
    lib.need_tool("aarch64-linux-gnu-gcc")
    engine = Path(os.environ["BUILD"], "aarch64/engine")
    for log in LOGS:
        lib.run(
            lib.need_tool("qemu-aarch64"),
            engine,
            "verify",
            log,
            "--models",
            lib.TEMP,
            "--kernels",
            "scalar",
        )


@lib.test
def corpus_verifies_on_real_weights():
    for log in LOGS:
        verify_whole(
            log.with_name("real.log"), "-m", lib.need_model(commands.REAL_MODEL), engine=lib.ENGINE
        )


@lib.test
def corpus_fails_on_a_planted_change_of_rounding():
    verify(
        LOGS[0],
        "--models",
        lib.TEMP,
        engine=engine_with("rounding"),
        status=1,
        says="replay.digest",
    )
