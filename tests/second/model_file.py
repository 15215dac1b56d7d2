"""Reads a GGUF file, and takes ggml's blocks apart. It trusts the file."""

import struct
from dataclasses import dataclass
from io import BytesIO
from math import prod
from pathlib import Path
from typing import Any

# ggml's type number: the name, and the columns and bytes of a block.
TYPES = {
    0: ("F32", 1, 4),
    1: ("F16", 1, 2),
    2: ("Q4_0", 32, 18),
    3: ("Q4_1", 32, 20),
    6: ("Q5_0", 32, 22),
    7: ("Q5_1", 32, 24),
    8: ("Q8_0", 32, 34),
    12: ("Q4_K", 256, 144),
    13: ("Q5_K", 256, 176),
    14: ("Q6_K", 256, 210),
    30: ("BF16", 1, 2),
}
# GGUF's metadata types, as struct spells them. 8 is a string and 9 an array.
SCALARS = "BbHhIif?..Qqd"


@dataclass
class Tensor:
    type: str
    block_columns: int
    block_bytes: int
    rows: list[bytes]


@dataclass
class Block:
    """Column i means d * codes[i] + m * mins[i]; zeros and sub-scales are already in the codes."""

    d: float
    codes: list[int]
    m: float
    mins: list[int]


def read_value(file: BytesIO, kind: int) -> Any:
    if kind == 8:
        return file.read(read_value(file, 10)).decode(errors="replace")
    if kind == 9:
        item_kind, count = struct.unpack("<IQ", file.read(12))
        return [read_value(file, item_kind) for _ in range(count)]
    layout = struct.Struct("<" + SCALARS[kind])
    return layout.unpack(file.read(layout.size))[0]


def read(path: Path) -> tuple[dict[str, Any], dict[str, Tensor]]:
    """The metadata and the tensors, by name."""
    file = BytesIO(path.read_bytes())
    magic, version, tensor_count, key_count = struct.unpack("<4sIQQ", file.read(24))
    assert (magic, version) == (b"GGUF", 3)
    metadata = {}
    for _ in range(key_count):
        key = read_value(file, 8)
        metadata[key] = read_value(file, read_value(file, 4))
    index = []
    for _ in range(tensor_count):
        name = read_value(file, 8)
        shape = [read_value(file, 10) for _ in range(read_value(file, 4))]
        index.append((name, shape, TYPES[read_value(file, 4)], read_value(file, 10)))
    start = file.tell() + -file.tell() % metadata.get("general.alignment", 32)
    tensors = {}
    for name, shape, (type_name, columns, size), offset in index:
        file.seek(start + offset)
        rows = [file.read(shape[0] // columns * size) for _ in range(prod(shape[1:]))]
        tensors[name] = Tensor(type_name, columns, size, rows)
    return metadata, tensors


def floats(type_name: str, data: bytes) -> list[float]:
    """Python's floats hold all three types exactly."""
    if type_name == "BF16":
        data = b"".join(b"\0\0" + data[i : i + 2] for i in range(0, len(data), 2))
    return [value for (value,) in struct.iter_unpack("<e" if type_name == "F16" else "<f", data)]


def nibbles(data: bytes, run: int) -> list[int]:
    """Each run of bytes gives its low halves, and then its high ones."""
    runs = [data[i : i + run] for i in range(0, len(data), run)]
    return [byte >> shift & 15 for part in runs for shift in (0, 4) for byte in part]


def small_block(type_name: str, data: bytes) -> Block:
    d, m = floats("F16", data[:4])
    if type_name == "Q8_0":
        return Block(d, list(struct.unpack("32b", data[2:])), 0, [0] * 32)
    codes = nibbles(data[-16:], 16)
    if type_name in ("Q5_0", "Q5_1"):
        high = int.from_bytes(data[-20:-16], "little")
        codes = [code + 16 * (high >> i & 1) for i, code in enumerate(codes)]
    if type_name in ("Q4_1", "Q5_1"):
        return Block(d, codes, m, [1] * 32)
    zero = 8 if type_name == "Q4_0" else 16
    return Block(d, [code - zero for code in codes], 0, [0] * 32)


def q4_k_or_q5_k_block(type_name: str, data: bytes) -> Block:
    d, dmin = floats("F16", data[:4])
    a, b, c = data[4:8], data[8:12], data[12:16]
    scales = [x & 63 for x in a] + [z & 15 | x >> 6 << 4 for x, z in zip(a, c, strict=True)]
    mins = [y & 63 for y in b] + [z >> 4 | y >> 6 << 4 for y, z in zip(b, c, strict=True)]
    codes = nibbles(data[-128:], 32)
    if type_name == "Q5_K":
        codes = [code + 16 * (data[16 + i % 32] >> i // 32 & 1) for i, code in enumerate(codes)]
    codes = [scales[i // 32] * code for i, code in enumerate(codes)]
    return Block(d, codes, -dmin, [mins[i // 32] for i in range(256)])


def q6_k_block(data: bytes) -> Block:
    *scales, d = struct.unpack("<16be", data[192:])
    halves = data[128:160], data[160:192]
    high = [byte >> shift & 3 for half in halves for shift in (0, 2, 4, 6) for byte in half]
    low = nibbles(data[:128], 64)
    codes = [scales[i // 16] * (low[i] + 16 * high[i] - 32) for i in range(256)]
    return Block(d, codes, 0, [0] * 256)


def blocks(tensor: Tensor, row: bytes) -> list[Block]:
    parts = [row[i : i + tensor.block_bytes] for i in range(0, len(row), tensor.block_bytes)]
    if tensor.type == "Q6_K":
        return [q6_k_block(part) for part in parts]
    unpack = small_block if tensor.block_columns == 32 else q4_k_or_q5_k_block
    return [unpack(tensor.type, part) for part in parts]
