"""The comparison, its table and its chart, with fake peers. No speed of the engine is asserted."""

import json
import shlex
import sys
import xml.etree.ElementTree as ElementTree
from pathlib import Path

from programs import milliseconds_to_token
from results import BenchError, Measure, Results
from table import report

import lib

HERE = Path(__file__).absolute().parent
MODEL, LOG = lib.TEMP / "model.gguf", lib.TEMP / "log"
lib.run(lib.TOOLS / "make_model", "llama", MODEL)


def logged_program(side: str, name: str, *command: object) -> Path:
    path = lib.TEMP / side / name
    path.parent.mkdir(exist_ok=True)
    run = shlex.join(map(str, command))
    path.write_text(f'#!/bin/sh\necho "{side} {name} $*" >> {LOG}\nexec {run} "$@"\n')
    path.chmod(0o755)
    return path


def fake_peer(side: str, kind: str, *others: str) -> Path:
    for name in (*others, "llama-bench"):
        path = logged_program(side, name, sys.executable, "-S", HERE / "fake_peer.py", kind, name)
    return path


ENGINE = logged_program("engine", "engine", lib.ENGINE)
CPP = fake_peer("cpp", "cpp", "llama-batched-bench", "llama-simple")
IK = fake_peer("ik", "ik", "llama-batched-bench", "llama-sweep-bench")
COMPARE = (sys.executable, HERE / "compare.py", ENGINE, MODEL, "-p", 8, "-n", 4, "-d", 64, "-t", 2)
GIVEN = ("--settings", "llama.cpp=-fa 1", "--settings", "ik_llama.cpp=-rtr 1 -fa 1")


def compare(name: str, *arguments: object) -> tuple[Results, list[str], str]:
    """The results, the commands that it ran, and its table."""
    LOG.write_text("")
    table = lib.run(*COMPARE, "--results", lib.TEMP / name, *arguments).stdout
    commands = [line for line in LOG.read_text().splitlines() if "--help" not in line]
    return Results(lib.TEMP / name), commands, table


def sides_of(commands: list[str]) -> str:
    return " ".join(command.split()[0] for command in commands)


@lib.test
def sides_interleave_and_a_cut_run_resumes():
    speed = (CPP, IK, *GIVEN, "--rows", "speed")
    _, commands, _ = compare("resumed", *speed, "--rounds", 1)
    assert sides_of(commands) == "engine cpp ik ik cpp engine"
    assert all("--no-warmup" in command or "-w 0" in command for command in commands)
    path = lib.TEMP / "resumed"
    path.write_text("".join(path.read_text().splitlines(keepends=True)[:-3]))
    results, commands, table = compare("resumed", *speed, "--rounds", 1.5)
    assert sides_of(commands) == "cpp engine engine cpp ik" and "-p 0 -n 4" in commands[0]
    assert results.values(Measure("decode", 4), "llama.cpp") == [10] * 3
    assert len(results.values(Measure("prefill", 8), "engine")) == 3
    assert compare("resumed", *speed, "--rounds", 1)[1:] == ([], table)
    assert lib.run(sys.executable, HERE / "table.py", path).stdout == table


@lib.test
def each_peer_runs_with_its_best_settings_for_each_use():
    results, _, _ = compare("tried", CPP, IK, "--rows", "speed,depth,parallel", "--rounds", 0.5)
    best = {
        Measure("prefill", 8): (100, 500),
        Measure("decode", 4): (20, 40),
        Measure("prefill", 8, 64): (50, 250),
        Measure("decode", 4, 64): (10, 20),
        Measure("decode", 32, 16, 8): (320, 320),
    }
    for measure, (cpp, ik) in best.items():
        assert results.values(measure, "llama.cpp") == [cpp], measure
        assert results.values(measure, "ik_llama.cpp") == [ik], measure
        assert len(results.values(measure, "engine")) == 1
    assert results.facts["llama.cpp settings for parallel"] == "-fa 0 -kvu 1"
    assert results.facts["ik_llama.cpp version"] == "7 (f00d)"
    _, commands, _ = compare("tried", CPP, IK, "--rows", "speed", "--rounds", 1)
    assert sides_of(commands) == "ik cpp cpp engine"


@lib.test
def one_fill_serves_both_tests_and_every_repetition():
    arguments = (CPP, IK, *GIVEN, "--rows", "depth", "--rounds", 0.5, "-r", 3)
    results, commands, table = compare("deep", *arguments)
    assert sides_of(commands) == "engine cpp ik" and "| 3 or 1 |" in table
    assert len(results.values(Measure("decode", 4, 64), "engine")) == 3


@lib.test
def the_other_rows_need_no_trial():
    rows = ("--rows", "start,memory,bandwidth,cost", "--rounds", 1)
    results, commands, _ = compare("others", f"upstream={CPP}", IK, *rows)
    assert sides_of(commands[:4]) == "engine cpp cpp engine" and "ik" not in sides_of(commands)
    assert len(results.values(Measure("start"), "upstream")) == 2
    (limit,) = results.values(Measure("memory"), "limit")
    assert 0 < limit - (64 + 1.1 * MODEL.stat().st_size / 2**20) < 1
    assert [len(results.values(Measure("bandwidth"), s)) for s in ("engine", "limit")] == [1, 1]
    assert [m.tokens for m in results.samples if m.kind == "cost"] == [8, 32, 64, 128]


@lib.test
def an_echoed_prompt_is_not_a_token():
    assert milliseconds_to_token(["printf", "<s>ab c"], "ab", {"PATH": "/usr/bin:/bin"}) > 0
    try:
        milliseconds_to_token(["printf", "<s>ab"], "ab", {"PATH": "/usr/bin:/bin"})
    except BenchError as error:
        assert "gave no token" in str(error)
    else:
        raise AssertionError("not refused")


@lib.test
def threads_default_to_the_engines():
    lib.run(*COMPARE[:-2], "--rows", "memory", "--results", lib.TEMP / "default")
    own = json.loads(lib.run(lib.ENGINE, "bench", "-m", MODEL, "-p", 1, "-n", 0, "--json").stdout)
    assert Results(lib.TEMP / "default").facts["threads"] == str(own["threads"])


def known_results() -> Results:
    results = Results(lib.TEMP / "known")
    if not results.samples:
        for side, values in {"engine": [9, 30, 12], "a": [6, 6, 7], "b": [8, 1, 9]}.items():
            for turn, value in enumerate(values):
                results.add(Measure("start"), side, turn, [value])
                results.add(Measure("decode", 4), side, turn, [value])
        results.add(Measure("memory"), "engine", 0, [900])
        results.add(Measure("memory"), "limit", 0, [1200])
    return results


@lib.test
def the_table_has_medians_and_the_ratio_to_the_faster():
    lines = report(known_results()).splitlines()
    figures = "12.0 (9.0 to 30.0) | 6.00 (6.00 to 7.00) | 8.00 (1.00 to 9.00) | 2.00 | 1.50"
    assert lines[2] == f"| Decode, 4 tokens (tokens/s) | {figures} | 1.50 | 3 |"
    assert lines[3] == f"| Start to first token (ms) | {figures} | 2.00 | 3 |"
    assert lines[-1] == "| Peak memory (MiB) | 900 | 1,200 | 75% |"


@lib.test
def the_charts_bars_are_in_proportion():
    path = lib.TEMP / "chart.svg"
    lib.run(sys.executable, HERE / "chart.py", f"A & B={known_results().path}", "-o", path)
    svg = ElementTree.parse(path)
    widths = [float(bar.attrib["width"]) for bar in svg.findall("{*}rect")[3:]]
    assert [round(12 * width / widths[0]) for width in widths] == [12, 6, 8]
    assert {"A & B", "12.0 (1.50×)"} <= {text.text for text in svg.findall("{*}text")}


@lib.test
def mistakes_are_refused_in_one_line():
    bare = fake_peer("bare", "ik")
    (lib.TEMP / "broken").write_text("{}\n")
    compare("one-thread", "--rows", "memory", "-t", 1)
    for part, *arguments in (
        ("no row 'fast'", "--rows", "fast"),
        ("multiple of 0.5", "--rounds", 0.7),
        ("is not a program", lib.TEMP / "absent"),
        ("llama-sweep-bench is not a program", bare, "--rows", "speed,depth"),
        ("multiple of -p", IK, "-d", 9),
        ("NAME=PATH", IK, bare),
        ("no peer is named 'ik'", IK, "--settings", "ik=-fa 1"),
        ("no use 'long'", IK, "--settings", "ik_llama.cpp:long=-fa 1"),
        ("with its value", IK, "--settings", "ik_llama.cpp=-rtr"),
        ("line 1 is not a result", "--results", lib.TEMP / "broken"),
        ("has threads '1', not '2'", "-t", 2, "--results", lib.TEMP / "one-thread"),
    ):
        lib.expect_refusal(part, *COMPARE, *arguments)
    lib.expect_refusal("holds no samples", sys.executable, HERE / "chart.py", lib.TEMP / "absent")
    failing = (IK, "--settings", "ik_llama.cpp=-mqkv 1", "--results", lib.TEMP / "failing")
    result = lib.run(*COMPARE, *failing, check=False)
    assert result.returncode == 1 and result.stderr.endswith("status 1: cannot merge\n")
