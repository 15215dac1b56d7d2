"""A session file, read as docs/sessions.md says, holds what the second implementation computes."""

import hashlib
import io
import struct
import sys

from files import SessionFile

import lib
from boot.commands import generated_model

sys.path.append("tests/second")
import modes
from forward import Model
from model_file import ModelFile
from recurrence import Recurrence
from small_cache import IQ4

PROMPT = "".join(f"{n * n};" for n in range(24))


def take(stream, kind, count=1):
    return list(struct.unpack(f"<{count}{kind}", stream.read(count * struct.calcsize(kind))))


def take_head(stream, kv_type, size):
    (step,), codes = take(stream, "B"), []
    if kv_type == "i16":
        return take(stream, "h", size), step
    while len(codes) < size:
        (scale,) = take(stream, "b")
        if kv_type == "i8":
            levels = take(stream, "b", 32)
        else:
            pairs = take(stream, "B", 16)
            levels = [IQ4[pair >> shift & 15] for shift in (0, 4) for pair in pairs]
        codes += [level * scale for level in levels]
    return codes, step


def check_rows(stream, layers, positions, kv_type):
    for layer in layers:
        size = layer.heads.d
        for keys, values in zip(layer.keys, layer.values, strict=True):
            for at in positions:
                key, key_step = keys[at]
                key = layer.heads.by_halves(key) if kv_type == "i16" else key
                assert take_head(stream, kv_type, size) == (key, key_step), at
                value, value_step = take_head(stream, kv_type, size)
                assert (value[:size], value_step) == values[at], at


def check_state(stream, layers):
    for layer in layers:
        n, size, keys = layer.n, layer.value_size, layer.key_heads * layer.n
        for k in range(layer.key_heads):
            heads = range(k, len(layer.states), layer.key_heads)
            spans = [(k * n, n), (keys + k * n, n), *((2 * keys + h * size, size) for h in heads)]
            for row in layer.recent[1:]:
                for start, count in spans:
                    assert take(stream, "q", count) == row[start : start + count]
            for block in (block for h in heads for block in layer.states[h]):
                assert take(stream, "i") == [block.e]
                for i in range(n):
                    assert take(stream, "i", 32) == [column[i] for column in block.columns]


def holds_the_documented_numbers(name, kv_type, tags):
    path, saved = generated_model(name), lib.TEMP / f"{name}.session"
    flags = "--raw", "-p", PROMPT, "-n", 0, "--kv-type", kv_type
    lib.engine("run", "-m", path, "--session", saved, *flags)
    file, chosen = SessionFile.read(saved), {} if kv_type == "i16" else {"kv_type": kv_type}
    digest = hashlib.sha256(path.read_bytes()).hexdigest()
    assert file.json(b"HEAD") == {"arithmetic": 1, "model": digest, "adapters": [], "modes": chosen}
    assert b" ".join(tag for tag, _ in file.records[1:-1]) == tags
    model = Model(ModelFile(path), modes=modes.read(chosen))
    model(file.tokens(), 0)
    mixers = [layer.halves[0] for layer in model.layers]
    recurrent = [mixer for mixer in mixers if isinstance(mixer, Recurrence)]
    attention = [mixer for mixer in mixers if mixer not in recurrent]
    for tag, contents in file.records[1:-1]:
        stream = io.BytesIO(contents)
        if tag == b"PAGE":
            parent, count = take(stream, "I", 2)
            take(stream, "i", count)
            positions = range(64 * parent, 64 * parent + count)
        if tag == b"STAT":
            check_state(stream, recurrent)
        else:
            layers = [layer for layer in attention if bool(layer.heads.window) == (tag == b"WIND")]
            check_rows(stream, layers, positions, kv_type)
        assert not stream.read()


for case in [
    ("qwen2", "i16", b"PAGE PAGE"),
    ("gemma3", "i4", b"PAGE WIND PAGE WIND"),
    ("qwen35", "i8", b"PAGE STAT"),
]:
    lib.run_test(f"session_format_{case[0]}_{case[1]}", holds_the_documented_numbers, *case)
