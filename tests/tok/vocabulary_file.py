"""Writes vocabulary-only GGUF files, which llama.cpp loads too."""

import struct
from pathlib import Path

NORMAL, UNKNOWN, CONTROL, USER_DEFINED, UNUSED, BYTE = range(1, 7)

_PRINTABLE = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
_OTHERS = [byte for byte in range(256) if byte not in _PRINTABLE]
ALPHABET = [chr(byte if byte in _PRINTABLE else 256 + _OTHERS.index(byte)) for byte in range(256)]

Scalar = bool | int | float | str
Value = Scalar | list[int] | list[float] | list[str]

# The GGUF type number and the struct format of each Python type; a string's is of its length.
_TYPES = {bool: (7, "<?"), int: (5, "<i"), float: (6, "<f"), str: (8, "<Q")}
_UINT32, _ARRAY = 4, 9


def spell(data: bytes) -> str:
    """The spelling of these bytes in byte-level BPE."""
    return "".join(ALPHABET[byte] for byte in data)


def _pack(value: Scalar) -> bytes:
    layout = _TYPES[type(value)][1]
    if isinstance(value, str):
        return struct.pack(layout, len(value.encode())) + value.encode()
    return struct.pack(layout, value)


def _typed(value: Value) -> bytes:
    if isinstance(value, list):
        head = struct.pack("<IIQ", _ARRAY, _TYPES[type(value[0])][0], len(value))
        return head + b"".join(map(_pack, value))
    number = _UINT32 if type(value) is int else _TYPES[type(value)][0]
    return struct.pack("<I", number) + _pack(value)


def write(path: Path, **keys: Value) -> Path:
    """Each keyword is a key under tokenizer.ggml."""
    entries = {f"tokenizer.ggml.{key}": value for key, value in keys.items()}
    entries["general.architecture"] = "llama"
    body = b"".join(_pack(key) + _typed(value) for key, value in entries.items())
    path.write_bytes(b"GGUF" + struct.pack("<IQQ", 3, 0, len(entries)) + body)
    return path
