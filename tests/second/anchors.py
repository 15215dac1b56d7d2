"""The anchors of docs/arithmetic.md, which stand in for a key's bias."""

import arithmetic as op
from arithmetic import Head, R, Vector

Pairs = list[tuple[int, int]]


def anchor_of(bias: Vector, pairs: Pairs, F: Vector) -> Head:
    slow = {channel for pair, f in zip(pairs, F, strict=True) if f < 2**56 for channel in pair}
    x = [b if channel in slow else 0 for channel, b in enumerate(bias)]
    return op.query_or_key_head(op.rotate(x, pairs, [op.key_rotation(32, f) for f in F]))


def offset(anchor: Head, pairs: Pairs, turns: Pairs) -> Vector:
    A, e = anchor
    y = list(A)
    for (a, b), (cos, sin) in zip(pairs, turns, strict=True):
        y[a], y[b] = R(A[a] * cos - A[b] * sin, 30 - e), R(A[a] * sin + A[b] * cos, 30 - e)
    return y


def moments(anchor: Head, pairs: Pairs, query: Vector) -> tuple[Pairs, int]:
    """Of a query that has turned, with their step."""
    (A, e), (_, r) = anchor, op.query_or_key_head(query)
    f = [R(x, r - 14) for x in query]
    return [
        (R(f[a] * A[a] + f[b] * A[b], 14), R(f[b] * A[a] - f[a] * A[b], 14)) for a, b in pairs
    ], r + e


def tile_sum(its_moments: Pairs, turns: Pairs) -> int:
    return sum(u * cos + w * sin for (u, w), (cos, sin) in zip(its_moments, turns, strict=True))
