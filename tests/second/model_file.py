"""Reads a GGUF file, and takes ggml's blocks apart. It trusts the file."""

import re
import struct
from dataclasses import dataclass
from hashlib import sha256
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
    10: ("Q2_K", 256, 84),
    11: ("Q3_K", 256, 110),
    20: ("IQ4_NL", 32, 18),
    23: ("IQ4_XS", 256, 136),
    39: ("MXFP4", 32, 17),
}
# GGUF's metadata types, as struct spells them. 8 is a string and 9 an array.
SCALARS = "BbHhIif?..Qqd"

# A block is its d and m, and its runs of columns, each with a sub_scale, a sub_min and codes.
Block = tuple[float, float, list[tuple[int, int, bytes]]]
# What is taken from a code to give its level. Signed codes, and levels from a table, are read here
# with 128 added.
ZEROS = {"Q4_0": 8, "Q5_0": 16, "Q3_K": 4, "Q6_K": 32}
ZEROS |= dict.fromkeys(("Q8_0", "IQ4_NL", "IQ4_XS", "MXFP4"), 128)
IQ4 = -127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113
FP4 = 0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12


@dataclass
class Tensor:
    type: str
    block_columns: int
    block_bytes: int
    rows: list[bytes]
    shape: tuple[int, ...] = ()


class ModelFile:
    """The metadata and the tensors by name, and the SHA-256 of all the parts."""

    def __init__(self, path: Path) -> None:
        self.metadata: dict[str, Any] = {}
        self.tensors: dict[str, Tensor] = {}
        digest = sha256()
        for part in parts(path):
            data = part.read_bytes()
            digest.update(data)
            self.read(BytesIO(data))
        self.sha256 = digest.hexdigest()

    def read(self, file: BytesIO) -> None:
        magic, version, tensor_count, key_count = struct.unpack("<4sIQQ", file.read(24))
        if magic != b"GGUF" or version not in (2, 3):
            raise ValueError("the model is not a GGUF file of version 2 or 3")
        metadata = {}
        for _ in range(key_count):
            key = read_value(file, 8)
            metadata[key] = read_value(file, read_value(file, 4))
        self.metadata = metadata | self.metadata
        index = []
        for _ in range(tensor_count):
            name = read_value(file, 8)
            shape = [read_value(file, 10) for _ in range(read_value(file, 4))]
            index.append((name, shape, TYPES[read_value(file, 4)], read_value(file, 10)))
        start = file.tell() + -file.tell() % metadata.get("general.alignment", 32)
        for name, shape, (type_name, columns, size), offset in index:
            file.seek(start + offset)
            rows = [file.read(shape[0] // columns * size) for _ in range(prod(shape[1:]))]
            self.tensors[name] = Tensor(type_name, columns, size, rows, tuple(shape))


def parts(path: Path) -> list[Path]:
    split = re.fullmatch(r"(.*)-00001-of-(\d{5})\.gguf", path.name)
    if not split:
        return [path]
    stem, count = split.groups()
    return [path.with_name(f"{stem}-{n + 1:05}-of-{count}.gguf") for n in range(int(count))]


def read_value(file: BytesIO, kind: int) -> Any:
    if kind == 8:
        return file.read(read_value(file, 10)).decode(errors="surrogateescape")
    if kind == 9:
        item_kind, count = struct.unpack("<IQ", file.read(12))
        return [read_value(file, item_kind) for _ in range(count)]
    layout = struct.Struct("<" + SCALARS[kind])
    return layout.unpack(file.read(layout.size))[0]


def floats(type_name: str, data: bytes) -> list[float]:
    """Python's floats hold all three types exactly."""
    if type_name == "BF16":
        data = b"".join(b"\0\0" + data[i : i + 2] for i in range(0, len(data), 2))
    return [value for (value,) in struct.iter_unpack("<e" if type_name == "F16" else "<f", data)]


# Tables for bytes.translate, which maps a whole run of bytes at once.
LOW_HALF = bytes(byte & 15 for byte in range(256))
HIGH_HALF = bytes(byte >> 4 for byte in range(256))
PLUS_128 = bytes(byte ^ 128 for byte in range(256))
BIT = [bytes(byte >> i & 1 for byte in range(256)) for i in range(8)]
BIT_PAIR = [bytes(byte >> 2 * i & 3 for byte in range(256)) for i in range(4)]
EIGHT_BITS = [bytes(byte >> i & 1 for i in range(8)) for byte in range(256)]
IQ4_LEVELS, FP4_LEVELS = (bytes(level + 128 for level in table) * 16 for table in (IQ4, FP4))


def nibbles(data: bytes) -> bytes:
    """The low half of each byte, and then the high half of each."""
    return data.translate(LOW_HALF) + data.translate(HIGH_HALF)


def bit_pairs(data: bytes) -> bytes:
    """Of each 32 bytes in turn: the lowest two bits of each, then the next two, and so on."""
    return b"".join(data[i : i + 32].translate(pair) for i in (0, 32) for pair in BIT_PAIR)


def joined(low: bytes, high: bytes, unit: int = 16) -> bytes:
    """low[i] + unit * high[i] for every i. No sum reaches 256, so one long addition does all."""
    return (int.from_bytes(low) + unit * int.from_bytes(high)).to_bytes(len(low))


def small_block(type_name: str, data: bytes) -> Block:
    d, m = struct.unpack_from("<ee", data)
    if type_name == "Q8_0":
        return d, 0, [(1, 0, data[2:].translate(PLUS_128))]
    codes = nibbles(data[-16:])
    if type_name == "MXFP4":
        return 2.0 ** (data[0] - 128), 0, [(1, 0, codes.translate(FP4_LEVELS))]
    if type_name == "IQ4_NL":
        codes = codes.translate(IQ4_LEVELS)
    if type_name in ("Q5_0", "Q5_1"):
        codes = joined(codes, b"".join(map(EIGHT_BITS.__getitem__, data[-20:-16])))
    return (d, m, [(1, 1, codes)]) if type_name in ("Q4_1", "Q5_1") else (d, 0, [(1, 0, codes)])


def q4_k_or_q5_k_block(type_name: str, data: bytes) -> Block:
    d, dmin = struct.unpack_from("<ee", data)
    a, b, c = data[4:8], data[8:12], data[12:16]
    scales = [x & 63 for x in a] + [z & 15 | x >> 6 << 4 for x, z in zip(a, c, strict=True)]
    mins = [y & 63 for y in b] + [z >> 4 | y >> 6 << 4 for y, z in zip(b, c, strict=True)]
    codes = b"".join(nibbles(data[-128:][i : i + 32]) for i in range(0, 128, 32))
    if type_name == "Q5_K":
        codes = joined(codes, b"".join(data[16:48].translate(bit) for bit in BIT))
    return d, -dmin, [(scales[i], mins[i], codes[32 * i : 32 * i + 32]) for i in range(8)]


def q6_k_block(_type_name: str, data: bytes) -> Block:
    *scales, d = struct.unpack("<16be", data[192:])
    codes = joined(nibbles(data[:64]) + nibbles(data[64:128]), bit_pairs(data[128:192]))
    return d, 0, [(scales[i], 0, codes[16 * i : 16 * i + 16]) for i in range(16)]


def q2_k_block(_type_name: str, data: bytes) -> Block:
    d, dmin = struct.unpack("<ee", data[80:])
    codes = bit_pairs(data[16:80])
    return d, -dmin, [(data[i] & 15, data[i] >> 4, codes[16 * i : 16 * i + 16]) for i in range(16)]


def q3_k_block(_type_name: str, data: bytes) -> Block:
    (d,) = struct.unpack("<e", data[108:])
    codes = joined(bit_pairs(data[32:96]), b"".join(data[:32].translate(bit) for bit in BIT), 4)
    scales = joined(nibbles(data[96:104]), b"".join(map(data[104:108].translate, BIT_PAIR)))
    return d, 0, [(scales[i] - 32, 0, codes[16 * i : 16 * i + 16]) for i in range(16)]


def iq4_xs_block(_type_name: str, data: bytes) -> Block:
    d, high, low = struct.unpack_from("<eHI", data)
    scales = [(low >> 4 * i & 15) + 16 * (high >> 2 * i & 3) - 32 for i in range(8)]
    runs = [nibbles(data[i : i + 16]).translate(IQ4_LEVELS) for i in range(8, 136, 16)]
    return d, 0, [(scale, 0, run) for scale, run in zip(scales, runs, strict=True)]


LARGE_BLOCKS = {
    "Q2_K": q2_k_block,
    "Q3_K": q3_k_block,
    "Q4_K": q4_k_or_q5_k_block,
    "Q5_K": q4_k_or_q5_k_block,
    "Q6_K": q6_k_block,
    "IQ4_XS": iq4_xs_block,
}


def blocks(tensor: Tensor, row: bytes) -> list[Block]:
    unpack, size = LARGE_BLOCKS.get(tensor.type, small_block), tensor.block_bytes
    return [unpack(tensor.type, row[i : i + size]) for i in range(0, len(row), size)]


def vector(tensor: Tensor) -> list[float]:
    """A tensor's rows in turn, rounded to F32. Before that, each sum is exact in a float."""
    data = b"".join(tensor.rows)
    if tensor.block_columns == 1:
        return floats(tensor.type, data)
    zero = ZEROS.get(tensor.type, 0)
    exact = [
        d * sub_scale * (code - zero) + m * sub_min
        for d, m, runs in blocks(tensor, data)
        for sub_scale, sub_min, codes in runs
        for code in codes
    ]
    return floats("F32", struct.pack(f"<{len(exact)}f", *exact))
