"""compare.py LIBCUDA.log SHIM.log: what libcuda sent beside what the shim sent, field by field.

A star marks each field where the shim has a value that libcuda never had. Handles and addresses
differ by nature, and get none. Exits with 1 if the logs have no launch in common.
"""

import re
import sys
from collections.abc import Iterable
from pathlib import Path

import trace_log
from trace_log import Call, Log

LAYOUT = Path(__file__).parent.parent / "driver" / "layout.txt"
BRANCH = "580"
QMD = "NVCBC0_QMDV04_00_"
ENGINES = {"host": "NVC86F_", "compute": "NVCBC0_", "copy": "NVC8B5_"}
RM_CONTROL, RM_ALLOC = 0x2A, 0x2B
CLASSES = {
    0x3E: "NV_MEMORY_ALLOCATION_PARAMS",
    0x40: "NV_MEMORY_ALLOCATION_PARAMS",
    0x80: "NV0080_ALLOC_PARAMETERS",
    0x9067: "NV_CTXSHARE_ALLOCATION_PARAMETERS",
    0x90F1: "NV_VASPACE_ALLOCATION_PARAMETERS",
    0xA06C: "NV_CHANNEL_GROUP_ALLOCATION_PARAMETERS",
    0xC661: "NV_HOPPER_USERMODE_A_PARAMS",
    0xC86F: "NV_CHANNEL_ALLOC_PARAMS",
    0xC8B5: "NVB0B5_ALLOCATION_PARAMETERS",
}
ESCAPES = {0x29: "NVOS00_PARAMETERS", 0x4E: "nv_ioctl_nvos33_parameters_with_fd"}
BY_NATURE = re.compile(
    r"ADDR|OFFSET|WINDOW|PAYLOAD|SEMAPHORE_[AB]|PCAS_A|LINE_LENGTH|\bh[A-Z]|[fF]d\b|[uU]uid|owner"
    r"|\b(base|length|size|gpFifoOffset|classList)\b"
)


def read_layout() -> dict[str, str]:
    """NVIDIA's names, as the simulator took them from its headers."""
    rows = [line.split() for line in LAYOUT.read_text().splitlines() if not line.startswith("#")]
    column = next(i for i, name in enumerate(rows[0]) if name.startswith(BRANCH))
    return {row[0]: row[column if len(row) > 2 else 1] for row in rows[1:]}


NAMES = read_layout()


def named(prefix: str, value: int) -> str | None:
    matches = (name for name, text in NAMES.items() if text == f"0x{value:X}")
    return min((name for name in matches if name.startswith(prefix)), key=len, default=None)


def listed(values: Iterable[int]) -> str:
    distinct = [f"{value:x}" for value in sorted(set(values))]
    return (",".join(distinct[:4]) + (",..." if len(distinct) > 4 else "")) or "-"


def print_row(name: str, theirs: list[int], ours: list[int]) -> None:
    differs = not set(ours) <= set(theirs) and not BY_NATURE.search(name)
    print(f"  {'*' if differs else ' '} {name:<56}{listed(theirs):<36} {listed(ours)}")


# ---- ioctls ----


def describe(call: Call) -> tuple[str, str, trace_log.Words]:
    """The kind of call, and the name and words of the struct that says the most about it."""
    escape = call.request & 0xFF
    if call.request >> 8 & 0xFF != ord("F"):
        structs = [name for name in NAMES if name.startswith("UVM_") and name.endswith("_PARAMS")]
        struct = next((s for s in structs if NAMES.get(s[:-7]) == f"0x{call.request:X}"), "")
        return struct[:-7] or f"UVM request {call.request}", struct, call.argument
    if escape == RM_ALLOC:
        kind = call.argument.get(12, 0)
        return f"allocation of class {kind:#x}", CLASSES.get(kind, ""), call.parameters
    if escape == RM_CONTROL:
        command = call.argument.get(8, 0)
        name = next((n for n in NAMES if "_CMD_" in n and NAMES[n] == f"0x{command:X}"), "")
        title = f"control {command:#x} of {call.argument.get(24, 0)} bytes"
        return title, name.replace("_CMD_", "_") + "_PARAMS", call.parameters
    return named("NV_ESC_", escape) or f"escape {escape:#x}", ESCAPES.get(escape, ""), call.argument


def word_name(struct: str, at: int) -> str:
    for name, text in NAMES.items():
        if name.startswith(f"{struct}.") and "+" in text:
            start, size = map(int, text.split("+"))
            if start <= at < start + size:
                return f"{name[len(struct) + 1 :]} @{at}"
    return f"@{at}"


def group_calls(log: Log) -> dict[tuple[str, str], list[trace_log.Words]]:
    groups: dict[tuple[str, str], list[trace_log.Words]] = {}
    for title, struct, words in map(describe, log.calls):
        groups.setdefault((title, struct), []).append(words)
    return groups


def compare_calls(libcuda: Log, shim: Log) -> None:
    theirs, ours = group_calls(libcuda), group_calls(shim)
    for (title, struct), calls in ours.items():
        others = theirs.get((title, struct), [])
        print(f"{title}: {len(others)} by libcuda, {len(calls)} by the shim")
        for at in sorted({at for words in calls + others for at in words}) if others else []:
            columns = ([words.get(at, 0) for words in side] for side in (others, calls))
            print_row(word_name(struct, at), *columns)
    print("Only libcuda sends:")
    for (title, _), calls in ((key, theirs[key]) for key in theirs if key not in ours):
        print(f"    {title}: {len(calls)}")


# ---- Commands and launches ----


def compare_methods(libcuda: Log, shim: Log) -> None:
    print("Methods:")
    for key in sorted(libcuda.methods.keys() | shim.methods.keys()):
        engine, method = key
        name = (named(ENGINES[engine], method) or "").removeprefix(ENGINES[engine])
        title = f"{engine} {method:#x} {name}"
        print_row(title, libcuda.methods.get(key, []), shim.methods.get(key, []))


def compare_descriptors(theirs: int, ours: int) -> None:
    for name, text in NAMES.items():
        if name.startswith(QMD) and ":" in text:
            high, low = map(int, text.split(":"))
            mask = (1 << high + 1) - (1 << low)
            print_row(name.removeprefix(QMD), [(theirs & mask) >> low], [(ours & mask) >> low])
            theirs, ours = theirs & ~mask, ours & ~mask
    for low in range(0, 8 * trace_log.DESCRIPTOR_BYTES, 32):
        words = [[bits >> low & 0xFFFFFFFF] for bits in (theirs, ours)]
        if words != [[0], [0]]:
            print_row(f"the rest of bits {low + 31}:{low}", *words)


def compare_launches(libcuda: Log, shim: Log) -> int:
    stages = [stage for stage in shim.launches if stage in libcuda.launches]
    for stage in stages:
        theirs, ours = libcuda.launches[stage], shim.launches[stage]
        print(f"The launch of stage {stage}:")
        compare_descriptors(theirs.descriptor, ours.descriptor)
        for at, word in ours.constants.items():
            if word or theirs.constants[at]:
                print_row(f"constant {at:#x}", [theirs.constants[at]], [word])
    return len(stages)


def main() -> int:
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    libcuda, shim = (trace_log.read(Path(path)) for path in sys.argv[1:])
    print(f"{'':<60}{'libcuda':<36} the shim")
    compare_calls(libcuda, shim)
    compare_methods(libcuda, shim)
    compared = compare_launches(libcuda, shim)
    for side, log in (("libcuda", libcuda), ("the shim", shim)):
        for problem in dict.fromkeys(log.problems):
            print(f"In the log of {side}: {problem}")
    print(f"{compared} launches compared")
    return 0 if compared else 1


if __name__ == "__main__":
    sys.exit(main())
