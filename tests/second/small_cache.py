"""The `i8` and `i4` caches of docs/arithmetic.md."""

from bisect import bisect_left
from itertools import pairwise

import arithmetic as op
from arithmetic import Head, R, Vector, cut

IQ4 = [-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113]
SIGNS = [[(-1) ** (i & j).bit_count() for j in range(32)] for i in range(32)]


def blocks(x: Vector) -> list[Vector]:
    return cut(x + [0] * (-len(x) % 32), 32)


def hadamard(codes: Vector) -> Vector:
    return [op.dot(signs, block) for block in blocks(codes) for signs in SIGNS]


def in_i8(x: Vector) -> Vector:
    scale = (op.largest(x) + 126) // 127
    return [(2 * v + scale) // (2 * scale) * scale if scale else 0 for v in x]


def in_i4(x: Vector) -> Vector:
    def at(scale: int) -> Vector:
        edges = [(low + high) * abs(scale) for low, high in pairwise(IQ4)]
        return [IQ4[bisect_left(edges, 2 * v if scale > 0 else -2 * v)] * scale for v in x]

    peak = max(x, key=lambda v: (abs(v), v))
    scales = [0, *(op.clamp(R(peak * c, 12), 127) for c in (-30, -31, -32, -33, 34, 35, 36, 37))]
    return min(map(at, scales), key=lambda y: sum((a - b) ** 2 for a, b in zip(x, y, strict=True)))


def shrink(x: Vector, kind: str) -> Vector:
    return [code for block in blocks(x) for code in (in_i8 if kind == "i8" else in_i4)(block)]


def query(codes: Vector) -> Vector:
    return [R(h, 3) for h in hadamard(codes)]


def key(head: Head, kind: str) -> Head:
    h = hadamard(head[0])
    s = max(op.step(op.largest(h), 16129), 3)
    return shrink([R(v, s) for v in h], kind), head[1] + s - 2


def value(x: Vector, kind: str) -> Head:
    e = op.step(op.largest(x), 16129)
    return shrink([R(v, e) for v in x], kind)[: len(x)], e
