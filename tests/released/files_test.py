"""Results and traces that a release wrote still serve. Other formats are kept beside their code."""

from pathlib import Path

import lib
from boot.commands import REAL_MODEL, generated_model, temp_file
from boot.evals import report

FILES = Path("tests/released/files")


@lib.test
def unfinished_results_are_resumed():
    kept = (FILES / "choices-1.results").read_bytes()
    results = temp_file("results", kept)
    command = ("choices", "-m", generated_model(), "-f", FILES / "choices.jsonl")
    result = lib.engine("eval", *command, "--results", results)
    assert "already has 1 of 2" in result.stderr, result.stderr
    assert results.read_bytes().startswith(kept) and report(*command)["digest"] in result.stdout


@lib.test
def a_needle_report_is_compared_against():
    again = report("needle", "-m", lib.need_model(REAL_MODEL), "--against", FILES / "needle-1.json")
    assert again["regressions"] == [] and again["grid"][0]["found"] == [1]


@lib.test
def a_trace_is_compared_with_a_new_one():
    path = lib.TEMP / "trace"
    request = ("--raw", "-p", "Hi", "-n", 1, "--kv-type", "i8")
    lib.engine("trace", "-m", generated_model(), *request, "-o", path)
    said = lib.engine("diff", FILES / "llama-1.trace", path).stdout
    assert "the traces are the same" in said and "note:" not in said, said
