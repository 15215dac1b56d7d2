"""The most extreme numbers that a forged session file may hold overflow nothing."""

import random
import struct

from files import SessionFile

import lib
from boot.commands import generated_model

FILE = lib.TEMP / "forged"
PROMPT = "".join(f"{n * n};" for n in range(28))
RANDOM = random.Random(1)


def head(kv_type, size, is_key, step):
    sign = RANDOM.choice((1, -1))
    if kv_type == "i16":
        codes = [sign * 32639] * (1 if is_key else size)
        return struct.pack(f"<B{size}h", step, *codes, *[0] * (size - len(codes)))
    levels = [sign * 127] * (8 if is_key else 32) + [0] * (24 if is_key else 0)
    return struct.pack("<Bb32b", step, 127, *levels)


def rows(length, kv_type, size, largest):
    key_step = 46 if kv_type == "i16" else 48
    data = b""
    while len(data) < length:
        data += head(kv_type, size, True, key_step * largest())
        data += head(kv_type, size, False, 41 * largest())
    return data


def state(contents, largest):
    """In the generated qwen35, a key head of 32 channels has two value heads of 64."""
    inputs = 3 * (2 * 32 + 2 * 64)
    data = b""
    while len(data) < len(contents):
        data += struct.pack(f"<{inputs}q", *(RANDOM.choice((1, -1)) << 54 for _ in range(inputs)))
        for _ in range(4):
            data += struct.pack("<i1024i", 50 * largest(), *[2**30 + 8] * 1024)
    return data


def survives(name, kv_type, size):
    command = "run", "-m", generated_model(name), "--kv-type", kv_type, "--raw", "-t", 1, "-n", 2
    for largest in (lambda: 0, lambda: 1, lambda: RANDOM.randrange(2)):
        FILE.unlink(missing_ok=True)
        lib.engine(*command, "--session", FILE, "-p", PROMPT)
        file = SessionFile.read(FILE)
        for i, (tag, contents) in enumerate(file.records):
            start = 8 + 4 * contents[4] if tag == b"PAGE" else 0
            if tag in (b"PAGE", b"WIND"):
                forged = rows(len(contents) - start, kv_type, size, largest)
                file.records[i] = tag, contents[:start] + forged
            if tag == b"STAT":
                file.records[i] = tag, state(contents, largest)
        resume = "--session", file.write(FILE), "--session-ro", "-p", PROMPT, "--digest"
        logs = [
            lib.run(engine, *command, *resume, *kernels).stderr
            for engine, kernels in [(lib.HOSTED_ENGINE, ("--kernels", "scalar")), (lib.ENGINE, ())]
        ]
        assert "session: 0 of" not in logs[0]
        assert logs[0].split("digest")[1] == logs[1].split("digest")[1]


for case in [
    ("qwen2", "i16", 16),
    ("qwen2", "i8", 32),
    ("gpt-oss", "i16", 16),
    ("qwen35", "i16", 32),
]:
    lib.run_test(f"session_extremes_{case[0]}_{case[1]}", survives, *case)
