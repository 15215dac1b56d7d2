"""The bare-metal platform by itself, under tests/freestanding/metal/probe.c."""

import calendar
import hashlib
import os
import re
import shlex
import time
from pathlib import Path

import lib
from metal.machine import PROBE, Machine, as_pvh, boot


def probe(line, **options):
    return boot(line, **{"image": PROBE, "memory": 64, **options})


def fault_is_reported(kind, cause):
    status, lines = probe(f"fault {kind}", cpus=2)
    assert status == 70 and len(lines) == 1 + (kind == "assertion"), lines
    place = re.fullmatch(rf"engine: fault on processor \d: {cause} \(.*\) at 0x(\w+)", lines[-1])
    assert place, lines
    if kind.endswith("stack"):
        assert "descend" in lib.run("addr2line", "-fe", PROBE, place[1]).stdout


for kind, cause in {
    "stack": "stack overflow",
    "thread-stack": "stack overflow",
    "code": "write to code",
    "constant": "write to a constant",
    "run-data": "jump to what is not code",
    "run-reserved": "jump to what is not code",
    "null": "write to unmapped memory",
    "released": "write to unmapped memory",
    "division": "division error",
    "assertion": "invalid instruction",
}.items():
    lib.run_test(f"metal_reports_fault_{kind}", fault_is_reported, kind, cause)


@lib.test
def metal_ends_with_its_line_at_the_end_of_a_stack_page():
    assert probe("leave 512") == (7, [])


def threads_share(cpus, cores, cpu):
    ending = probe(f"AVX={int(cpu == 'max')} threads", cpus=cpus, cpu=cpu)
    assert ending == (0, [f"{cores} cores, 18 turns, 600 counted"]), ending


lib.run_test("metal_threads_share_one_processor", threads_share, 1, 1, "max")
lib.run_test("metal_threads_run_without_xsave", threads_share, 2, 2, "qemu64")
lib.run_test(
    "metal_counts_cores_not_threads", threads_share, "4,threads=2", 2, "qemu64,vendor=GenuineIntel"
)


@lib.test
def metal_release_reaches_other_processors():
    status, lines = probe("release", cpus=2)
    assert status == 70 and "read of unmapped memory" in lines[0], lines


@lib.test
def metal_memory_costs_only_once_touched_and_comes_back():
    assert probe("recycle", memory=16) == (0, ["peak 2 MiB"])


@lib.test
def metal_uses_memory_above_4_gib_in_large_pages():
    for image in PROBE, as_pvh(PROBE):
        ending = probe("limit", memory="6G", image=image)
        limit = re.fullmatch(r"(\d+) MiB, a page of 2 MiB", ending.text)
        assert limit and 6100 < int(limit[1]) < 6144, ending


@lib.test
def metal_runs_out_of_memory_in_one_line():
    for large in 0, 1:
        ending = probe(f"exhaust {large}", memory=16, cpus=2)
        assert ending.status == 1, ending
        assert re.fullmatch(r"engine: out of memory: all 1\d MiB [^\n]*", ending.text), ending


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


@lib.test
def metal_idle_machine_halts():
    """A busy host can only make a spinning machine look better, never a halted one worse."""
    with Machine("sleep 1000000", cpus=4, memory=64, image=PROBE) as machine:
        machine.expect("asleep")
        before = cpu_seconds(machine.process.pid)
        time.sleep(0.5)
        assert cpu_seconds(machine.process.pid) - before < 0.1
        machine.type("\x03")
        assert machine.finish() == (130, ["asleep"])


def clock_keeps_time(board):
    """With -icount the guest's time owes nothing to the host's, and so does the battery's clock:
    a sleep that the calibrated clock takes as 1,000 seconds ends when that says so too."""
    extra = ["-icount", "shift=7,sleep=off", "-rtc", "base=2028-02-29T23:50:00,clock=vm"]
    ending = probe("sleep 1000000", board=board, extra=extra)
    start = calendar.timegm((2028, 2, 29, 23, 50, 0))
    wall, battery = map(
        int, re.search(r"awake at (\d+), (\d+) s by the battery", ending.text).groups()
    )
    assert 1000 <= wall - start < 1060, ending
    assert abs(battery - wall % 3600) <= 3, ending


lib.run_test("metal_clock_follows_the_acpi_timer", clock_keeps_time, "pc")
lib.run_test("metal_clock_follows_the_pit", clock_keeps_time, "microvm,rtc=on")


@lib.test
def metal_time_can_be_given():
    ending = probe("time=1234567890 sleep 0", board="microvm,rtc=off")
    assert re.search(r"awake at 123456\d{4},", ending.text), ending


@lib.test
def metal_command_line_is_split_as_a_shell_would():
    words = r"""a  'b "c' "d 'e\" \\ \n" f\ g'h'"i" '' Grüße "hostname=no" NAME=late"""
    expected = "host=a box NAME=x y " + " ".join(f"[{word}]" for word in shlex.split(words))
    for image in PROBE, as_pvh(PROBE):
        assert probe(f"NAME='x y' echo {words} hostname='a box'", image=image) == (0, [expected])


@lib.test
def metal_bad_settings_are_refused():
    for line, cause in {
        "echo 'open": "a ' is not closed",
        "echo " + "x" * 9000: "longer than 8191 bytes",
        "hostname=a hostname=b echo": "hostname= twice",
        "time=noon echo": "time= needs",
        "pci=on echo": "pci= can only be off",
        "ip=1.2.3 echo": "ip",
        "virtio_mmio.device=5 echo": "virtio_mmio.device= needs",
        "virtio_mmio.device=4K@0xd0000000:5 echo": "no virtio device at 0xd0000000",
    }.items():
        status, lines = probe(line)
        assert status in (1, 2) and len(lines) == 1 and cause in lines[0], lines


@lib.test
def metal_old_processor_is_refused():
    for cpu in "qemu32", "qemu64,-nx":
        with Machine("echo", cpu=cpu, memory=16, image=PROBE) as machine:
            line = "engine: this processor lacks long mode or no-execute pages"
            assert machine.wait() == (3, line)
    line = "engine: this processor has no APIC, or firmware has turned it off"
    assert probe("echo", cpu="qemu64,-apic") == (1, [line])


@lib.test
def metal_keeps_input_that_piles_up():
    """More than the driver's buffer holds, in lines longer than the editor's."""
    text = "".join(f"{n:05}" * 1000 + "\n" for n in range(4))
    with Machine("input", memory=64, image=PROBE) as machine:
        machine.expect("waiting")
        machine.type(text + "\x04")
        assert machine.finish().lines[-1] == hashlib.sha256(text.encode()).hexdigest()
