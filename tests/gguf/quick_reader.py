"""Reads a trusted GGUF file. The gguf package's reader takes a minute over a large vocabulary."""

import math
import struct
from pathlib import Path
from typing import Any

_LAYOUTS = dict(enumerate("BbHhIif?--Qqd"))
_STRING, _ARRAY, _ALIGNMENT = 8, 9, 32
_BYTES_OF_32_VALUES = {0: 128, 1: 64, 39: 17}

Tensor = tuple[int, tuple[int, ...], bytes]


class _Cursor:
    def __init__(self, data: bytes) -> None:
        self.data, self.at = data, 0

    def take(self, layout: str) -> tuple[Any, ...]:
        values = struct.unpack_from("<" + layout, self.data, self.at)
        self.at += struct.calcsize("<" + layout)
        return values

    def value(self, kind: int) -> Any:
        if kind == _STRING:
            return self.take(f"{self.take('Q')[0]}s")[0].decode()
        if kind == _ARRAY:
            kind, count = self.take("IQ")
            return [self.value(kind) for _ in range(count)]
        return self.take(_LAYOUTS[kind])[0]


def read(path: Path) -> tuple[dict[str, Any], dict[str, Tensor]]:
    """The metadata, and each tensor's type, shape and bytes. Tensors must be F32, F16 or MXFP4."""
    cursor = _Cursor(path.read_bytes())
    tensor_count, key_count = cursor.take("8xQQ")
    metadata = {cursor.value(_STRING): cursor.value(*cursor.take("I")) for _ in range(key_count)}
    places = {
        cursor.value(_STRING): cursor.take(f"{cursor.take('I')[0]}QIQ") for _ in range(tensor_count)
    }
    start = cursor.at + -cursor.at % _ALIGNMENT
    tensors = {}
    for name, (*shape, kind, offset) in places.items():
        size = _BYTES_OF_32_VALUES[kind] * math.prod(shape) // 32
        tensors[name] = kind, tuple(shape), cursor.data[start + offset : start + offset + size]
    return metadata, tensors
