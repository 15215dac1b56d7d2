"""The capture, on a stand-in for libcuda and on the simulated engine. It has not met libcuda."""

import os
import re
import subprocess
import sys
from pathlib import Path

import trace_log

import lib

BUILD = Path(os.environ["BUILD"])
KIT = BUILD / "gpu-kit"
COMPARE = Path(__file__).with_name("compare.py")


def capture(name, **settings):
    log = lib.TEMP / name
    settings |= {"LD_PRELOAD": KIT / "record.so", "LD_LIBRARY_PATH": lib.TOOLS / "fake_cuda"}
    with log.open("w") as errors:
        command = [KIT / "launch", "unread.cubin"]
        done = subprocess.run(
            command, cwd=lib.TEMP, env=settings, stdout=subprocess.PIPE, stderr=errors, text=True
        )
    return done, log


def compare(*logs):
    return subprocess.run([sys.executable, COMPARE, *logs], capture_output=True, text=True)


def rows(text, heading):
    """Each name below the heading, with its star and its two columns."""
    section = re.search(rf"^{heading}.*\n((?:  .*\n)+)", text, re.M)[1]
    return {row[4:60].strip(): (row[2].strip(), *row[60:].split()) for row in section.splitlines()}


@lib.test
def every_form_of_command_is_decoded():
    words = [0x20022100, 1, 2, 0x60028010, 3, 4, 0, 0x812320B0, 0xA003006C, 5, 6, 7]
    assert list(trace_log.decode([*words, 0xE0000000, 0x20010001, 8])) == [
        (1, 0x400, 1),
        (1, 0x404, 2),
        (4, 0x40, 3),
        (4, 0x40, 4),
        (1, 0x2C0, 0x123),
        (0, 0x1B0, 5),
        (0, 0x1B4, 6),
        (0, 0x1B4, 7),
    ]


@lib.test
def damaged_logs_are_reported():
    log = lib.TEMP / "damaged"
    log.write_text("stage a b\ncommands 10 4 0:40000000\ncommands 20 8 0:200120ad 4:7\nnoise\n\n")
    assert trace_log.read(log).problems == [
        "commands at 0x10: word 0, 0x40000000, is no command",
        "the descriptor at 0x700 is not in the log",
    ]
    done = compare(log, log)
    assert done.returncode == 1 and "0 launches compared" in done.stdout


@lib.test
def calls_and_launches_are_recorded():
    done, path = capture("good")
    assert done.returncode == 0 and done.stdout.count("ok") == 3, done.stdout
    log = trace_log.read(path)
    assert not log.problems
    assert [call.request for call in log.calls] == [0xC030462B, 0xC020462A, 0x30000001]
    assert log.calls[0].parameters == {12: 2, 16: 4, 20: 0x20}
    assert log.methods["compute", 0x310] == [0x900] and log.methods["compute", 0x248] == [1, 2, 3]
    # The last is behind the ring's wrap.
    grids = {"grid": [96, 1, 1, 5, 3, 2], "shared": [256, 1, 1, 3, 1, 1]}
    for stage, sizes in (grids | {"large-shared": grids["shared"]}).items():
        launch = log.launches[stage]
        assert [launch.constants[4 * i] for i in range(6)] == sizes
        assert launch.descriptor >> 1152 & 0xFFFF == sizes[0]


@lib.test
def wrong_results_are_noticed():
    done, _ = capture("wrong", FAKE_WRONG="1")
    assert done.returncode == 1 and "1 of 768 words are wrong" in done.stdout


@lib.test
def differences_from_the_shim_are_starred():
    if not (KIT / "probes.cubin").exists():
        lib.skip("the build has no GPU kernels")
    trace = lib.TEMP / "trace"
    with trace.open("w") as errors:
        words = ["gpu-check", "--small", "--trace", "--stage", "grid", "--stage", "shared"]
        engine = BUILD / "simulated" / "engine"
        subprocess.run([engine, *words], stdout=subprocess.DEVNULL, stderr=errors, check=True)
    done = compare(capture("theirs")[1], trace)
    assert done.returncode == 0 and "2 launches compared" in done.stdout, done.stderr
    assert "In the log" not in done.stdout
    assert "    control 0x20801234 of 4 bytes: 1" in done.stdout

    launch = rows(done.stdout, "The launch of stage grid")
    assert launch["GRID_HEIGHT"] == ("", "3", "3")
    assert launch["SASS_VERSION"] == ("*", "0", "90")
    assert launch["PROGRAM_ADDRESS_UPPER"] == ("", "0", "2")
    assert launch["the rest of bits 31:0"] == ("*", "3f0000", "0")
    assert launch["constant 0xc"] == ("", "5", "5")
    assert rows(done.stdout, "allocation of class 0xc86f")["gpFifoEntries @16"] == ("*", "4", "400")
    assert rows(done.stdout, "Methods")["compute 0x2c0 SEND_SIGNALING_PCAS2_B"] == ("*", "a", "3")
    assert "*" not in compare(trace, trace).stdout
