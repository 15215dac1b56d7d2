"""Scatters a model's exponents, to reach rules that ordinary weights never do: rounded scales,
raised steps, saturation, and rows smaller than epsilon."""

import struct
from math import prod
from pathlib import Path
from random import Random

from model_file import ModelFile, Tensor

# Where a block's F16 scales lie, unless there is just one at its start.
SCALES = {"Q4_1": (0, 2), "Q5_1": (0, 2), "Q4_K": (0, 2), "Q5_K": (0, 2), "Q6_K": (208,)}
SCALES |= {"Q2_K": (80, 82), "Q3_K": (108,), "MXFP4": ()}
# The exponent's lowest bit in a pattern's top 16, and values of it from tiny to huge.
F16_EXPONENTS = 10, (5, 12, 18, 30)
F32_EXPONENTS = 7, (110, 127, 140, 254)


def vector(random: Random, count: int, refused_bits: int) -> bytes:
    top, spread = random.uniform(-12, refused_bits - 1), random.choice((1, 24))
    values = [random.choice((-1, 1)) * 2 ** (top - spread * random.random()) for _ in range(count)]
    return struct.pack(f"<{count}f", *values)


def matrix(random: Random, tensor: Tensor) -> bytes:
    quantized = tensor.block_columns > 1
    places = SCALES.get(tensor.type, (0,)) if quantized else (tensor.block_bytes - 2,)
    shift, tops = F32_EXPONENTS if tensor.type in ("F32", "BF16") else F16_EXPONENTS
    top, exponent = random.choice(tops), 0
    data = bytearray(b"".join(tensor.rows))
    for index, block in enumerate(range(0, len(data), tensor.block_bytes)):
        # Rows past the first group are smaller, so that the next product has to raise a step.
        drop = 12 if block >= 256 * len(tensor.rows[0]) else 0
        if tensor.type == "MXFP4":
            data[block] = 113 + top - drop - random.randrange(24)
        for place in places:
            if quantized or index % 32 == 0:
                exponent = max(top - drop - random.randrange(18), 0)
            half = random.getrandbits(1) << 15 | exponent << shift | random.getrandbits(shift)
            struct.pack_into("<H", data, block + place, half)
    return bytes(data)


def scatter(path: Path, seed: int) -> None:
    """The output's tensors stay, or most logits would just be clamped."""
    random, data = Random(seed), path.read_bytes()
    for name, tensor in ModelFile(path).tensors.items():
        if name.startswith(("output", "rope")) or name.endswith("ssm_a") or random.random() < 0.3:
            continue
        is_bias = name.endswith(("bias", "sinks.weight", "conv1d.weight"))
        if is_bias or "norm" in name:
            assert tensor.type == "F32"
            new = vector(random, prod(tensor.shape), 26 if is_bias else 20)
        else:
            new = matrix(random, tensor)
        data = data.replace(b"".join(tensor.rows), new, 1)
    path.write_bytes(data)
