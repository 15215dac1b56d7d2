"""The interpreter against NVIDIA's own reading of PTX: given constant operands, ptxas works out
most instructions itself, and the machine code then stores the answer."""

import os
import random
import re
import shutil
import struct

import lib

PTXAS = lib.need_tool(
    os.environ.get("PTXAS") or shutil.which("ptxas") or "/usr/local/cuda/bin/ptxas"
)
lib.need_tool("nvdisasm")

TRIALS = 12
BITS = {"p": 1, "h": 16, "r": 32, "l": 64}
TYPES = {"p": "pred", "h": "b16", "r": "b32", "l": "b64"}
WIDEN = {
    "p": "selp.u64 %result, 1, 0, p4;",
    "h": "cvt.u64.u16 %result, h4;",
    "r": "cvt.u64.u32 %result, r4;",
    "l": "mov.u64 %result, l4;",
}
rng = random.Random(int(os.environ.get("SEED", "0")))


def all_forms():
    forms = [line.split() for line in lib.run(lib.TOOLS / "run_ptx").stdout.splitlines()]
    forms = [form for form in forms if "{" not in form[1] and not form[0].startswith("cvta")]
    forms += [(f"dp4a.{a}32.{b}32", "r=rrr") for a in "us" for b in "us"]
    held = {8: "h", 16: "h", 32: "r", 64: "l"}
    types = [(sign, bits) for sign in "us" for bits in held]
    forms += [(f"cvt.{s}{m}.{t}{n}", f"{held[m]}={held[n]}") for s, m in types for t, n in types]
    return forms


def edge_value(bits):
    near_power = (1 << rng.choice([7, 15, 31, 63])) * rng.randrange(3) + rng.randrange(-1, 2)
    choices = [rng.randrange(70), rng.getrandbits(64), rng.getrandbits(64), near_power]
    return rng.choice(choices) % (1 << bits)


def trial(name, operands):
    """Text that leaves the instruction's result in %result."""
    outputs, inputs = operands.split("=")
    kinds = [kind for kind in inputs if kind in BITS]
    values = [edge_value(BITS[kind]) for kind in kinds]
    names = [f"{kind}{i}" for i, kind in enumerate(kinds)]
    if name.startswith(("bfe", "bfi.")):  # The ISA defines no position or length over 255.
        values[-2:] = [value % 256 for value in values[-2:]]
    text = "".join(
        f"mov.{TYPES[k]} {n}, {v}; " for k, n, v in zip(kinds, names, values, strict=True)
    )
    if name.startswith("lop3"):
        names[3] = str(values[3] % 256)
    family = "sub" if name.startswith("sub") else "add"
    if "c" in inputs:
        text += f"{family}.cc.u32 r5, {rng.choice([0, 0xFFFFFFFF])}, 1; "
    text += f"{name} {outputs[0]}4, {', '.join(names)}; {WIDEN[outputs[0]]}"
    if "c" in outputs:
        text += f" {family}c.u64 %result, %result, 0;"
    return text


def kernel_of(trials):
    registers = "".join(f".reg .{TYPES[kind]} {kind}<6>; " for kind in TYPES)
    stores = [
        f"{text} st.volatile.global.u64 [%out+{8 * i}], %result;" for i, text in enumerate(trials)
    ]
    return "\n".join(
        [
            ".version 7.1 .target sm_86 .address_size 64 .visible .entry k(.param .u64 out) {",
            registers + ".reg .b64 %out, %result; ld.param.u64 %out, [out];",
            *stores,
            "ret; }\n",
        ]
    )


def stored_constants(listing):
    """By index, the results that the code stores straight from moves of constants."""
    known, stored = {}, {}
    for text, high_word in re.findall(r"\*/ +([@A-Z].*?) *; +/\* 0x(.{8})", listing):
        opcode, *operands = re.split(r",? +", re.sub(r"^@\S+ +|\.reuse", "", text))
        if opcode.startswith("STG"):
            offset = re.search(r"\+(0x\w+)\]", operands[0])
            low, high = [known.get(name) for name in pair_of(operands[1])]
            if operands[1] == "RZ":
                low = high = 0
            if low is not None and high is not None:
                stored[int(offset[1], 16) // 8 if offset else 0] = high << 32 | low
            continue
        written = next((name for name in operands[:2] if re.fullmatch(r"U?R\d+", name)), None)
        if not written:
            continue
        value = None
        if opcode == "HFMA2.MMA":
            value = int(high_word, 16)
        elif opcode in ("MOV", "UMOV", "IMAD.MOV.U32", "CS2R") and text[0] != "@":
            last = operands[-1]
            value = (
                0
                if last.endswith("RZ")
                else int(last, 16) % 2**32
                if "0x" in last
                else known.get(last)
            )
        for name in pair_of(written)[: 2 if re.search(r"CS2R|WIDE|DC.64", opcode) else 1]:
            known[name] = value
    return stored


def pair_of(register):
    return [register, re.sub(r"\d+", lambda number: str(int(number[0]) + 1), register)]


@lib.test
def ptx_results_are_those_that_ptxas_folds():
    names, trials = zip(
        *[(form[0], trial(*form)) for form in all_forms() for _ in range(TRIALS)], strict=True
    )
    source, cubin, zeros = (lib.TEMP / name for name in ("k.ptx", "k.cubin", "zeros"))
    source.write_text(kernel_of(trials))
    zeros.write_bytes(bytes(8 * len(trials)))
    lib.run(PTXAS, "-arch=sm_90", source, "-o", cubin)
    folded = stored_constants(lib.run("nvdisasm", "-c", "-hex", "-ndf", cubin).stdout)
    ours = struct.unpack(
        f"<{len(trials)}Q", lib.run(lib.TOOLS / "run_ptx", source, 1, zeros, text=False).stdout
    )
    wrong = [
        f"{trials[i]} is {value:#x}, not {ours[i]:#x}"
        for i, value in folded.items()
        if ours[i] != value
    ]
    compared = {names[i] for i in folded}
    print(f"    {len(folded)} results of {len(compared)} of {len(set(names))} forms were folded")
    assert not wrong, f"{len(wrong)} differ: {wrong[0]}"
    assert len(compared) > len(set(names)) // 2
