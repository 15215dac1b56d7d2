"""The operations of docs/arithmetic.md, in its order and with its names.

This folder was written from that page and not from the C. Keep it so: change the page first.
Floats appear only as exact carriers of a file's IEEE patterns.
"""

from collections.abc import Iterable
from itertools import accumulate
from math import factorial, frexp, isqrt, ldexp
from operator import lshift, mul
from typing import Any, TypeVar

from model_file import ZEROS, Tensor, blocks, floats

Item = TypeVar("Item")
Vector = list[int]
Row = tuple[Vector, int]  # W and h
Head = tuple[Vector, int]  # codes and their step


def R(x: int, s: int) -> int:
    return (x + (1 << s - 1)) >> s if s > 0 else x << -s


def clamp(x: int, m: int) -> int:
    return -m if x < -m else m if x > m else x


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
    row, zero = blocks(tensor, data), ZEROS.get(tensor.type, 0)
    B = 20 if tensor.block_columns == 32 else 15
    h = min(B - above([d for d, _, _ in row]), 20 - above([m for _, m, _ in row]))
    W = []
    for d, m, runs in row:
        fixed_d, fixed_m = fix(d, h), fix(m, h) if m else 0
        for sub_scale, sub_min, codes in runs:
            scale = fixed_d * sub_scale
            base = fixed_m * sub_min - scale * zero
            W += [scale * code + base for code in codes]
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


def weight_row(name: str, tensor: Tensor, data: bytes) -> Row:
    if tensor.block_columns > 1:
        return quantized_row(tensor, data)
    fine = name in ("token_embd", "position_embd", "token_types", "output", "cls", "cls.output")
    fine = fine or any(part in name for part in ("ffn_gate_inp", "ssm_beta", "ssm_alpha"))
    return float_row(floats(tensor.type, data), *((32, 32639, 11) if fine else (256, 4096, 14)))


def look_up(row: Row) -> Vector:
    W, h = row
    return [sat(R(w, h - 28)) for w in W]


def quantize(x: Vector) -> tuple[Vector, int]:
    """Each code times 2^(s - low), and low."""
    groups = cut(x, 256)
    steps = [max(step(largest(g), 28671), step(sum(map(abs, g)), 524032)) for g in groups]
    low = max(max(steps) - 8, 0)
    steps = [max(s, low) for s in steps]
    return [R(v, s) << s - low for g, s in zip(groups, steps, strict=True) for v in g], low


def product(rows: Iterable[Row], tokens: list[Vector], bias: Vector | None) -> list[Vector]:
    """For each token, dot(W, codes) of each row, rounded.

    Python is slow by the operation and not by the digit. So the tokens' codes for a column lie side
    by side in one long integer, and one dot gives every token's sum, each in its own lane. Since
    |W| < 2^28, a sum is under `half` in magnitude: with `half` added, it stays inside its lane.
    """
    codes, lows = zip(*map(quantize, tokens), strict=True)
    half = 2 ** (28 + bits(max(sum(map(abs, c)) for c in codes)))
    lanes = [t * bits(half) for t in range(len(tokens))]
    columns = [sum(map(lshift, column, lanes)) for column in zip(*codes, strict=True)]
    halves = sum(half << lane for lane in lanes)
    results: list[Vector] = [[] for _ in tokens]
    for W, h in rows:
        sums = dot(W, columns) + halves
        for y, lane, low in zip(results, lanes, lows, strict=True):
            y.append(sat(R((sums >> lane & 2 * half - 1) - half, h - low)))
    return [add(y, bias) for y in results]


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
GAUSS = (
    (182058538, 259670281, 319894467, 368214747, 408130726, 441913150, 471078679, 496674251),
    (43380, 33100, 26149, 21316, 17844, 15268, 13298, 11756),
    (-12524, -8398, -5754, -4069, -2972, -2239, -1734, -1373),
    (13267, 8831, 5663, 3651, 2450, 1650, 1199, 878),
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


def erf_gelu(x: int) -> int:
    a = min(R(abs(x), 2), 2**29)
    t = R(R(a * a, 28) * 1549082005, 36) + R(cubic(GAUSS, min(R(3 * a, 11), 2**19 - 1)), 8)
    return max(x, 0) - R(a * exp(t), 28)


def swish(x: int) -> int:
    x = min(x, 7 * 2**28)
    a = min(R(abs(x), 2), 2**31 - 1)
    return max(x, 0) - R(a * tail(R(a * 1318268786, 36)), 28)


def gate(left: Vector, right: Vector) -> Vector:
    result = []
    for x, y in zip(cut(left, 32), cut(right, 32), strict=True):
        p, q = narrow(x, 30), narrow(y, 30)
        result += [sat(R(R(a, p) * R(b, q), 28 - p - q)) for a, b in zip(x, y, strict=True)]
    return result


def scale(x: Vector, value: int | None) -> Vector:
    return x if value is None else gate(x, [value] * len(x))


def clamped_gate(x: Vector, up: Vector) -> Vector:
    return gate(list(map(swish, x)), [clamp(y, 7 * 2**28) + 2**28 for y in up])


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


def yarn_ramp(n: int, base: float, L: int, betas: list[float], between: bool) -> tuple[int, int]:
    """Its start and end, in Q32. They are whole pairs unless they may fall `between`."""
    fast, slow = (n * max(log56(L) - lg(beta) - 0x2A6C873498DDF76, 0) for beta in betas)
    last = 2 * n - 1
    if between:
        start, end = (
            min(T * 2**32 // lg(base), last << 32) if lg(base) else last << 32 for T in (fast, slow)
        )
        return start, max(end, start + 1)
    start = max(i for i in range(2 * n) if i * lg(base) <= fast)
    end = next((i for i in range(2 * n) if i * lg(base) >= slow), last)
    return start << 32, max(end, start + 1) << 32


def yarn_frequency(i: int, P: int, F: int, start: int, end: int) -> int:
    return P - (P - F) * max((i << 32) - start, 0) // (end - start) if i << 32 < end else F


def yarn_gain(scale: float) -> int:
    return 2**28 + R((lg(scale) * 0xB17217F7D1CF79AC >> 64) // 10, 28)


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


def query_scale(d: int, given: float = 0) -> int:
    return R((fix(given, 62) if given else exp62(log56(d) // 2)) * 0x5C551D94AE0BF85E >> 62, 32)


def with_gain(Z: int, gain: int) -> int:
    return R(Z * R(gain**2, 28), 28)


def energy(pair: Vector, f: int, w: int) -> int:
    return sum(R(clamp(R(number, f - 12), 2**25) * w, 16) ** 2 for number in pair)


def balance(K: int, Q: int) -> int:
    return clamp(R(bits(K) - bits(Q), 2), 6)


def balance_of_gains(key: Vector, key_f: int, query: Vector, query_f: int) -> int:
    return balance(1 + energy(key, key_f, 2**16), 1 + energy(query, query_f, 2**16))


def balance_of_biases(key: Vector, queries: list[Vector], F: int, lost: bool = True) -> int:
    K = 2**27 + energy(key, 28, F >> 41 if lost and F < 2**56 else 2**16)
    return balance(K, 2**27 + sum(energy(query, 28, 2**16) for query in queries) // len(queries))


def pairs_of(d: int, apart: int) -> list[tuple[int, int]]:
    """The first `apart` pairs have their channels that far apart, and the rest are neighbours."""
    return [(i, i + apart) if i < apart else (2 * i, 2 * i + 1) for i in range(d // 2)]


def rotate(x: Vector, pairs: list[tuple[int, int]], turns: list[tuple[int, int]]) -> Vector:
    s = narrow(x, 30)
    y = list(x)
    for (first, second), (cos, sin) in zip(pairs, turns, strict=True):
        a, b = R(x[first], s), R(x[second], s)
        y[first], y[second] = R(a * cos - b * sin, 30 - s), R(a * sin + b * cos, 30 - s)
    return y


def conditioned(x: Vector, offset: Vector, shifts: Vector) -> Vector:
    return [sat(R(v - o, shift)) for v, o, shift in zip(x, offset, shifts, strict=True)]


def query_or_key_head(x: Vector) -> Head:
    c = narrow(x, 24)
    e = c + (step(sum(R(v, c) ** 2 for v in x), 32600**2) + 1) // 2
    return [R(v, e) for v in x], e


def value_head(x: Vector) -> Head:
    e = step(largest(x), 32639)
    return [R(v, e) for v in x], e


def attend(
    query: Head,
    keys: list[Head],
    values: list[Head],
    window: int = 0,
    sink: int | None = None,
    **more: Any,
) -> Vector:
    """The keys and values are those of every position up to the query's, but for skipped tiles.

    `kept` is how many keys meet which other codes. `anchored` is the query's `ea`, and the sum that
    becomes each tile's term.
    """
    codes, eq = query
    first = max(len(keys) - window, 0) if window else 0
    o = first - first % 64
    EK, EV = max(e for _, e in keys[o:]), max(e for _, e in values[o:])
    floor = max(bits(len(keys) - o) - 17, 0)
    kept, kept_codes = more.get("kept", (0, codes))
    terms = [0] * len(keys)
    if anchored := more.get("anchored"):
        ea, sums = anchored
        EK = max(EK, ea) + 1
        terms = [R(total, 30 + EK - ea) for total in sums]
    score = [
        R(dot(kept_codes if j < kept else codes, key), min(EK - ek, 31)) + terms[j // 64]
        for j, (key, ek) in enumerate(keys[first:], first)
    ]
    values = values[first:]
    top = max(score)
    power = [exp(min(R(top - s, 37 - eq - EK), 31 * 2**19)) for s in score]
    folded = [R(p, min(EV - ev, 31)) for p, (_, ev) in zip(power, values, strict=True)]
    weight = []
    in_first_tile = o + 64 - first
    for tile in [folded[:in_first_tile], *cut(folded[in_first_tile:], 64)]:
        t = max(step(max(tile), 32639), step(sum(tile), 65471), floor)
        weight += [R(w, t) << t - floor for w in tile]
    S = [dot(weight, list(channel)) for channel in zip(*(v for v, _ in values), strict=True)]
    D, k = sum(power), 0
    if sink is not None:
        lead = clamp(R(sink * 1549082005, 39) - sat(R(top, 37 - eq - EK)), 62 * 2**19)
        k = (max(lead, 0) + 2**19 - 1) >> 19
        D = R(D, k) + exp(min(k * 2**19 - lead, 31 * 2**19))
    g, c = bits(D) - 31, narrow(S, 30)
    return [sat(R(R(s, c) * (2**60 // R(D, g)), 60 + g - c - EV - floor + k)) for s in S]


def power(gap: int) -> int:
    return exp(R(min(gap, 20 * 2**28) * 1549082005, 39))


def share(x: int, y: int) -> int:
    return (x * 2**29 // y + 1) // 2


def route(s: Vector, used: int, over_chosen: bool) -> dict[int, int]:
    """The chosen experts, in rising order, with their weights."""
    chosen = sorted(sorted(range(len(s)), key=lambda e: (-s[e], e))[:used])
    top = max(s)
    powers = [power(top - score) for score in s]
    total = sum(powers[e] for e in chosen) if over_chosen else sum(powers)
    edges = [0, *(share(c, total) for c in accumulate(powers[e] for e in chosen))]
    return {e: edges[i + 1] - edges[i] for i, e in enumerate(chosen)}


def shared_weight(z: int) -> int:
    p = power(abs(z))
    return share(2**30 if z >= 0 else p, 2**30 + p)


def unit(x: Vector) -> Vector:
    n = len(x)
    norm = Norm([0.0], None, 0.0, False)
    norm.E, norm.G = 72057594038 // n, [R(exp62(log56(n) // 2), 32)] * n
    return [clamp(y, 2**28) for y in norm(x)]


def logistic(x: int) -> int:
    t = R(tail(R(min(R(abs(x), 2), 2**31 - 1) * 1549082005, 37)), 2)
    return t if x < 0 else 2**28 - t


def decay_of(z: int, A: int) -> int:
    bend = log56(2**62 + exp62(min(abs(z), 40 * 2**28) * 0x5C551D94AE0BF85E >> 34)) - 62 * 2**56
    softplus = (max(z, 0) * 0x5C551D94AE0BF85E >> 58) + R(bend, 24)
    return R(exp62(min(softplus * A >> 8, 40 * 2**56)), 34)


class State:
    """Of one block of a value head. `columns[j][i]` is S[i][j]."""

    def __init__(self, n: int) -> None:
        self.columns, self.e = [[0] * n] * 32, 0

    def update(self, q: Vector, k: Vector, v: Vector, rate: int, decay: int) -> Vector:
        old, e = self.columns, self.e
        top = bits(max(max(map(max, old)), ~min(map(min, old))))
        error = [x - sat(R(R(dot(k, S), 28) * decay, 28 - e)) for x, S in zip(v, old, strict=True)]
        s = narrow(error, 30)
        change = [R(R(x, s) * rate, 28) for x in error]
        self.e = max(max(top, 27) + e + bits(decay) - 28, bits(largest(change)) + s, 29) - 29
        kept, added = R(decay, self.e - e), [R(x, self.e - s) for x in change]
        self.columns = [
            [(code * kept + key * x + 2**27) >> 28 for code, key in zip(S, k, strict=True)]
            for S, x in zip(old, added, strict=True)
        ]
        return [sat(R(dot(q, S), 28 - self.e)) for S in self.columns]


def logit(y: int) -> int:
    return clamp(R(y, 12), 2**31 - 1)
