"""The operations of docs/arithmetic.md, in its order and with its names.

This folder was written from that page and not from the C. Keep it so: change the page first.
Floats appear only as exact carriers of a file's IEEE patterns.
"""

from dataclasses import dataclass
from math import factorial, frexp, isqrt, ldexp
from operator import mul
from typing import TypeVar

from model_file import Tensor, blocks, floats

Item = TypeVar("Item")
Vector = list[int]
Row = tuple[Vector, int]  # W and h
Head = tuple[Vector, int]  # codes and their step


def R(x: int, s: int) -> int:
    return (x + (1 << s - 1)) >> s if s > 0 else x << -s


def clamp(x: int, m: int) -> int:
    return max(-m, min(x, m))


def sat(x: int) -> int:
    return clamp(x, 2**54)


def bits(x: int) -> int:
    return x.bit_length()


def largest(v: Vector) -> int:
    return max(map(abs, v))


def narrow(v: Vector, n: int) -> int:
    return max(bits(largest(v)) - n, 0)


def step(x: int, m: int) -> int:
    s = 0
    while x > m << s:
        s += 1
    return s


def fix(f: float, n: int) -> int:
    numerator, power_of_two = f.as_integer_ratio()
    return R(numerator, bits(power_of_two) - 1 - n)


def above(v: list[float]) -> int:
    """Of the largest magnitude."""
    top = max(map(abs, v))
    return frexp(top)[1] if top else -200


def cut(v: list[Item], size: int) -> list[list[Item]]:
    return [v[i : i + size] for i in range(0, len(v), size)]


def dot(x: Vector, y: Vector) -> int:
    return sum(map(mul, x, y))


def add(x: Vector, y: Vector | None) -> Vector:
    return x if y is None else [sat(a + b) for a, b in zip(x, y, strict=True)]


def quantized_row(tensor: Tensor, data: bytes) -> Row:
    row = blocks(tensor, data)
    B = 20 if tensor.block_columns == 32 else 15
    h = min(B - above([block.d for block in row]), 20 - above([block.m for block in row]))
    W = []
    for block in row:
        d, m = fix(block.d, h), fix(block.m, h)
        W += [d * code + m * low for code, low in zip(block.codes, block.mins, strict=True)]
    return W, h


def run_exponent(run: list[float], L: int) -> int:
    top = max(map(abs, run))
    if not top:
        return -200
    e = above(run) - bits(L) - 1
    while top > ldexp(L, e):
        e += 1
    return e


def float_row(w: list[float], size: int, L: int, D: int) -> Row:
    runs = cut(w, size)
    exponents = [run_exponent(run, L) for run in runs]
    h = D - max(exponents)
    exponents = [max(e, -h) for e in exponents]
    return [fix(f, -e) << e + h for run, e in zip(runs, exponents, strict=True) for f in run], h


def matrix(name: str, tensor: Tensor) -> list[Row]:
    if tensor.block_columns > 1:
        return [quantized_row(tensor, data) for data in tensor.rows]
    fine = name in ("token_embd", "position_embd", "output")
    layout = (32, 32639, 11) if fine else (256, 4096, 14)
    return [float_row(floats(tensor.type, data), *layout) for data in tensor.rows]


def look_up(row: Row) -> Vector:
    W, h = row
    return [sat(R(w, h - 28)) for w in W]


@dataclass
class Product:
    rows: list[Row]
    bias: Vector | None

    def __call__(self, x: Vector) -> Vector:
        groups = cut(x, 256)
        steps = [max(step(largest(g), 28671), step(sum(map(abs, g)), 524032)) for g in groups]
        low = max(max(steps) - 8, 0)
        steps = [max(s, low) for s in steps]
        codes = [R(v, s) << s - low for g, s in zip(groups, steps, strict=True) for v in g]
        return add([sat(R(dot(W, codes), h - low)) for W, h in self.rows], self.bias)


class Norm:
    def __init__(self, g: list[float], bias: Vector | None, epsilon: float, centred: bool) -> None:
        self.f = 30 - max(above(g), 0)
        self.G = [fix(gain, self.f) for gain in g]
        self.E = fix(epsilon, 56)
        self.bias, self.centred = bias, centred

    def __call__(self, x: Vector) -> Vector:
        n = len(x)
        if self.centred:
            mean = (sum(x) + n // 2) // n
            x = [v - mean for v in x]
        s = max(bits(largest(x)), (bits(self.E) + 1) // 2) - 30
        a = [R(v, s) for v in x]
        total = max(sum(R(v * v, 14) for v in a) + n * R(self.E, 2 * s + 14), 1)
        k = (60 - bits(n) + bits(total)) // 2
        r = isqrt(n * 4**k // total)
        y = [sat(R(R(v * r, k - 15) * G, self.f - 6)) for v, G in zip(a, self.G, strict=True)]
        return add(y, self.bias)


EXP = (
    (1028218880, 942880493, 864625460, 792864821, 727060644, 666717294, 611382717, 560640420),
    (-43500, -39889, -36579, -33543, -30759, -28206, -25865, -23718),
    (3769, 3458, 3170, 2908, 2665, 2445, 2241, 2055),
    (-847, -823, -708, -656, -600, -557, -510, -483),
)
INV = (
    (1010580480, 904202915, 818088247, 746950198, 687194270, 636291046, 592408835, 554189155),
    (-58052, -46474, -38043, -31715, -26843, -23013, -19949, -17458),
    (13704, 9811, 7265, 5528, 4304, 3416, 2757, 2256),
    (-12949, -8242, -5536, -3806, -2754, -2064, -1496, -1132),
)


def cubic(table: tuple[tuple[int, ...], ...], x: int) -> int:
    c0, c1, c2, c3 = (row[x >> 16] for row in table)
    o = x % 65536 - 32768
    return c0 + ((c1 + ((c2 + (c3 * o >> 19)) * o >> 17)) * o >> 5)


def exp(t: int) -> int:
    return cubic(EXP, t % 2**19) >> (t >> 19)


def tail(t: int) -> int:
    p = exp(t)
    return R(p * cubic(INV, min(R(p, 11), 2**19 - 1)), 30)


def silu(x: int) -> int:
    a = min(R(abs(x), 2), 2**31 - 1)
    return max(x, 0) - R(a * tail(R(a * 1549082005, 37)), 28)


def gelu(x: int) -> int:
    a = min(R(abs(x), 2), 2**29)
    t = R(a * (154498577 + R(R(a * a, 28) * 6908404, 24)), 33)
    return max(x, 0) - R(a * tail(t), 28)


def gate(left: Vector, right: Vector) -> Vector:
    result = []
    for x, y in zip(cut(left, 32), cut(right, 32), strict=True):
        p, q = narrow(x, 30), narrow(y, 30)
        result += [sat(R(R(a, p) * R(b, q), 28 - p - q)) for a, b in zip(x, y, strict=True)]
    return result


def series(x: int, terms: range) -> int:
    total = 0
    for n in reversed(terms):
        total = 2**62 // factorial(n) - (total * x >> 64)
    return total


def exp62(x: int) -> int:
    return series((x % 2**56) * 256 * 0xB17217F7D1CF79AC >> 64, range(18)) >> (x >> 56)


def log56(x: int) -> int:
    y = bits(x) - 1
    m = x << 63 - y
    for _ in range(56):
        b = m * m >> 127
        m = m * m >> 63 + b
        y = 2 * y + b
    return y


def lg(f: float) -> int:
    e = above([f]) - 24
    return log56(fix(f, -e)) + e * 2**56


def frequency(i: int, n: int, base: float, scale: float, factor: float) -> int:
    return 4 * exp62(0x2A6C873498DDF76 + lg(scale) + lg(factor) + lg(base) * i // n)


def key_rotation(position: int, F: int) -> tuple[int, int]:
    phase = position * F % 2**64
    quarter = (phase + 2**61) >> 62
    rest = phase - quarter * 2**62
    angle = abs(rest) * 0x6487ED5110B4611A >> 60
    square = angle**2 >> 64
    cos = R(series(square, range(0, 13, 2)), 32)
    sin = R(series(square, range(1, 12, 2)) * angle >> 64, 32) * (-1 if rest < 0 else 1)
    for _ in range(quarter):
        cos, sin = -sin, cos
    return cos, sin


def query_scale(d: int) -> int:
    return R(exp62(log56(d) // 2) * 0x5C551D94AE0BF85E >> 62, 32)


def energy(pair: Vector, f: int, w: int) -> int:
    return sum(R(clamp(R(number, f - 12), 2**25) * w, 16) ** 2 for number in pair)


def balance(K: int, Q: int) -> int:
    return clamp(R(bits(K) - bits(Q), 2), 6)


def rotate(x: Vector, pairs: list[tuple[int, int]], turns: list[tuple[int, int]]) -> Vector:
    s = narrow(x, 30)
    y = list(x)
    for (first, second), (cos, sin) in zip(pairs, turns, strict=True):
        a, b = R(x[first], s), R(x[second], s)
        y[first], y[second] = R(a * cos - b * sin, 30 - s), R(a * sin + b * cos, 30 - s)
    return y


def query_or_key_head(x: Vector) -> Head:
    c = narrow(x, 24)
    e = c + (step(sum(R(v, c) ** 2 for v in x), 32600**2) + 1) // 2
    return [R(v, e) for v in x], e


def value_head(x: Vector) -> Head:
    e = step(largest(x), 32639)
    return [R(v, e) for v in x], e


def attend(query: Head, keys: list[Head], values: list[Head]) -> Vector:
    codes, eq = query
    EK, EV = max(e for _, e in keys), max(e for _, e in values)
    score = [R(dot(codes, key), min(EK - ek, 31)) for key, ek in keys]
    top = max(score)
    power = [exp(min(R(top - s, 37 - eq - EK), 31 * 2**19)) for s in score]
    folded = [R(p, min(EV - ev, 31)) for p, (_, ev) in zip(power, values, strict=True)]
    floor = max(bits(len(keys)) - 17, 0)
    weight = []
    for tile in cut(folded, 64):
        t = max(step(max(tile), 32639), step(sum(tile), 65471), floor)
        weight += [R(w, t) << t - floor for w in tile]
    S = [dot(weight, list(channel)) for channel in zip(*(v for v, _ in values), strict=True)]
    D = sum(power)
    g, c = bits(D) - 31, narrow(S, 30)
    return [sat(R(R(s, c) * (2**60 // R(D, g)), 60 + g - c - EV - floor)) for s in S]
