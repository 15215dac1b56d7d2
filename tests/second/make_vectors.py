"""Writes the conformance vectors of docs/conformance.md into vectors/, beside this file."""

import struct
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from hashlib import shake_128
from itertools import count, groupby
from itertools import product as product_of
from pathlib import Path
from typing import Any

import anchors
import arithmetic as op
import sampler
import small_cache
from arithmetic import Head, R, Vector
from extremes import SCALES
from model_file import TYPES, Tensor, floats

Fields = dict[str, Any]
Case = tuple[str, Fields, Fields]  # what it shows, the inputs and the outputs

FOLDER = Path(__file__).parent / "vectors"
UNIT, MOST = 2**28, 2**54
LOGIT_MOST = 2**31 - 1
# Cases draw their noise in turn, so these come last and leave the others as they are.
LOW_BIT_TYPES = 10, 11, 20, 23, 39
FIRST_TYPES = [number for number in TYPES if number not in LOW_BIT_TYPES]


class Noise:
    """Python's own generator may change from one version to the next."""

    def __init__(self, seed: str) -> None:
        self.seeds = (f"{seed} {n}".encode() for n in count())

    def bytes(self, size: int) -> bytes:
        return shake_128(next(self.seeds)).digest(size)

    def below(self, limit: int) -> int:
        return int.from_bytes(self.bytes(16)) % limit

    def signed(self, size: int, bits: int) -> Vector:
        return [self.below(2 ** (bits + 1) - 1) - (2**bits - 1) for _ in range(size)]


def f32(value: float) -> float:
    return floats("F32", struct.pack("<f", value))[0]


def pattern(value: float) -> int:
    return int.from_bytes(struct.pack(">f", value))


def patterns(values: Iterable[float]) -> Vector:
    return list(map(pattern, values))


def packed_floats(type_name: str, values: list[float]) -> bytes:
    if type_name == "BF16":
        return b"".join(struct.pack("<f", value)[2:] for value in values)
    return struct.pack(f"<{len(values)}{'e' if type_name == 'F16' else 'f'}", *values)


def random_row(noise: Noise, type_number: int, sizes: list[int]) -> bytes:
    """A block, or 32 floats, for each size: its scales or weights are below 2^size."""
    name, columns, block_bytes = TYPES[type_number]
    data = b""
    for size in sizes:
        if columns == 1:
            data += packed_floats(name, [w * 2.0 ** (size - 25) for w in noise.signed(32, 24)])
            continue
        block = bytearray(noise.bytes(block_bytes))
        for place in SCALES.get(name, (0,)):
            struct.pack_into("<e", block, place, noise.signed(1, 11)[0] * 2.0 ** (size - 11))
        if name == "MXFP4":
            block[0] = 127 + size
        data += block
    return data


def row_of(type_number: int, table: bool, data: bytes) -> tuple[Fields, op.Row]:
    tensor = Tensor(*TYPES[type_number], [data])
    W, h = op.weight_row("token_embd" if table else "ffn_up", tensor, data)
    return {"type": type_number, "table": table, "columns": len(W), "row": data}, (W, h)


def look_up() -> Iterator[Case]:
    noise = Noise("look_up")

    def case(what: str, type_number: int, data: bytes) -> Case:
        inputs, row = row_of(type_number, True, data)
        return f"{TYPES[type_number][0]}: {what}", inputs, {"h": row[1], "y": op.look_up(row)}

    def of_types(numbers: Iterable[int]) -> Iterator[Case]:
        for number in numbers:
            name, columns, size = TYPES[number]
            if columns == 256:
                yield case("one block", number, random_row(noise, number, [-9]))
            else:
                sizes = [3, -16, -17, -18] if name == "MXFP4" else [3, -9]
                yield case("a scale that is rounded", number, random_row(noise, number, sizes))
            yield case("zeros", number, bytes(size * max(32 // columns, 1)))

    yield from of_types(FIRST_TYPES)
    yield case("saturation", 14, b"\xff" * 192 + b"\x7f\x80" * 8 + struct.pack("<e", 65504))
    yield case("subnormal scales", 2, random_row(noise, 2, [-20]))
    yield case("values that are rounded", 0, random_row(noise, 0, [-20]))
    yield case("the limit of a run", 0, packed_floats("F32", [32639, 0.5, -0.5, 1.5] * 8))
    yield case("just over it", 0, packed_floats("F32", [32639.25, 1, -1, 3] * 8))
    yield case("saturation", 0, packed_floats("F32", [3e38, -3e38, 1, 0] * 8))
    yield from of_types(LOW_BIT_TYPES)
    every_code = bytes(range(0, 256, 17))
    yield case("every level", 20, struct.pack("<e", 1) + every_code)
    for what, e in (("every level", 128), ("the least scale", 0), ("saturation", 254)):
        yield case(what, 39, bytes([e]) + every_code)


def product() -> Iterator[Case]:
    noise = Noise("product")

    def case(what: str, type_number: int, data: bytes, x: Vector, **options: Any) -> Case:
        inputs, row = row_of(type_number, options.pop("table", False), data)
        bias = [op.fix(b, 28) for b in options.get("bias", ())]
        inputs |= {"x": x, "bias": patterns(options.get("bias", ()))}
        outputs = {
            "h": row[1],
            "low": op.quantize(x)[1],
            "y": op.product([row], [x], bias or None)[0],
        }
        return f"{TYPES[type_number][0]}: {what}", inputs, outputs

    def runs(size: int, bits: int) -> Vector:
        return [x for x in noise.signed(size // 8, bits) for _ in range(8)]

    def of_types(numbers: Iterable[int]) -> Iterator[Case]:
        for number in numbers:
            columns = TYPES[number][1]
            sizes = [-7, -13] if columns == 256 else [-4, -6, -15, -4, -5, -4, -4, -4, -9]
            x = runs(256, 30) + runs(256 if columns == 256 else 32, 33)
            yield case("two groups", number, random_row(noise, number, sizes), x)

    yield from of_types(FIRST_TYPES)
    for table in (False, True):
        data = random_row(noise, 1, [-20] * 8 + [2])
        yield case("a step that is raised", 1, data, runs(256, 44) + runs(32, 24), table=table)
    for what, top in (("the limit of a run", 4096), ("just over it", 4096.5)):
        yield case(what, 0, packed_floats("F32", [top] + [1] * 31), [UNIT] * 32)
    short, long = random_row(noise, 8, [-3]), random_row(noise, 2, [0] * 9)
    yield case("zeros", 8, short, [0] * 32)
    yield case("the largest code", 8, short, [28671 * 4, 2, -2, 6, -6] + [1] * 27)
    yield case("just over it", 8, short, [28671 * 4 + 1, 2, -2, 6, -6] + [4] * 27)
    yield case("the largest sum", 2, long, [2047] * 256 + [0] * 32)
    yield case("just over it", 2, long, [2048] + [2047] * 255 + [0] * 32)
    yield case("a group raised to low", 2, long, [2**40] + [0] * 255 + runs(32, 22))
    yield case("a bias", 8, short, noise.signed(32, 29), bias=[f32(-0.3)])
    huge = struct.pack("<e", 65504) + b"\x7f" * 32
    yield case("saturation", 8, huge, [-MOST] * 32)
    yield case("saturation before the bias", 8, huge, [MOST] * 32, bias=[-1.0])
    yield case("saturation after it", 8, huge, [MOST] * 32, bias=[1.0])
    yield from of_types(LOW_BIT_TYPES)
    cancelling = ([16000] * 16 + [-16000] * 16) + [0] * 224
    yield case("large sums that cancel in a block", 10, random_row(noise, 10, [2]), cancelling)
    for what, size in (("the least scale", -127), ("saturation", 127)):
        yield case(what, 39, random_row(noise, 39, [size]), noise.signed(32, 54))


def norm() -> Iterator[Case]:
    noise = Noise("norm")
    rows = {
        "ordinary": (noise.signed(32, 30), 1e-5, 1),
        "zeros": ([0] * 32, 1e-5, 1),
        "zeros, and no epsilon": ([0] * 32, 0, 1),
        "far below epsilon": (noise.signed(32, 6), 1e-5, 1),
        "tiny, and no epsilon": ([1, -1, 2] + [0] * 29, 0, -8),
        "one massive value": ([2**45, *noise.signed(31, 28)], 1e-6, 5),
        "the largest values and gains": ([MOST] + [-MOST] * 95, 0.999, 19),
        "saturation": ([UNIT] + [0] * 8191, 0, 20),
        "a mean that is a tie": ([-16] + [0] * 31, 0, 0),
    }
    for what, (x, epsilon, size) in rows.items():
        for centred in (False, True):
            gains = [2**24 - 1, *noise.signed(2, 24), noise.signed(1, 24)[0] / 2**10]
            g = [w * 2.0 ** (size - 24) for w in gains for _ in range(len(x) // 4)]
            b = [w * 2.0**-12 for w in noise.signed(2, 12) for _ in range(len(x) // 2)] * centred
            y = op.Norm(g, [op.fix(v, 28) for v in b] or None, f32(epsilon), centred)(x)
            inputs = {"centred": centred, "epsilon": pattern(epsilon), "x": x}
            inputs |= {"gain": patterns(g), "bias": patterns(b)}
            yield f"{'LayerNorm' if centred else 'RMSNorm'}: {what}", inputs, {"y": y}


def exp() -> Iterator[Case]:
    ends = [column * 2**16 + offset for column in range(8) for offset in (0, 32768, 65535)]
    large = [2**19, 29 * 2**19, 30 * 2**19, 30 * 2**19 + 1, 31 * 2**19]
    noise = Noise("exp")
    anywhere = [noise.below(12 * 2**19) for _ in range(32)]
    for what, t in (
        ("each column's ends and middle", ends),
        ("shifts", large),
        ("random", anywhere),
    ):
        yield what, {"t": t}, {"y": list(map(op.exp, t))}


def activation() -> Iterator[Case]:
    noise = Noise("activation")
    edges = [1, 2, 3, 6, 2**31 - 3, 2**31, 2**31 + 2, 2**33 - 7, 2**33 - 2, 2**33, MOST]
    activations = op.silu, op.gelu, op.swish, op.erf_gelu
    close = [611563869, 699575860, 821303325, 830074256, 524720140, 693530395]
    for what, x in (
        ("zero, ties and limits", [0, *edges, *(-x for x in edges)]),
        ("close enough to a tie to show a constant's last digit", close),
        ("random, up to 1", noise.signed(32, 28)),
        ("random, up to 16", noise.signed(32, 32)),
    ):
        yield what, {"x": x}, {f.__name__: list(map(f, x)) for f in activations}


def gate() -> Iterator[Case]:
    noise = Noise("gate")
    for what, x, y in (
        ("ordinary", noise.signed(32, 31), noise.signed(32, 29)),
        ("each block narrows by itself", [2**45] + [UNIT + 12345] * 63, [3 * UNIT + 1] * 64),
        ("both are narrowed", noise.signed(32, 34), noise.signed(32, 40)),
        ("ties", [32 * UNIT] * 32, [1, -1, 0, 3] * 8),
        ("saturation", [MOST] * 32, [MOST] * 16 + [-MOST] * 16),
        ("zeros", [0] * 32, [MOST] * 32),
    ):
        yield what, {"x": x, "up": y}, {"y": op.gate(list(map(op.silu, x)), y)}


def clamped_gate() -> Iterator[Case]:
    noise = Noise("clamped_gate")
    edges = [7 * UNIT - 4, 7 * UNIT, 7 * UNIT + 4, MOST, -7 * UNIT - 4, -7 * UNIT, -UNIT, -MOST]
    for what, x, y in (
        ("ordinary", noise.signed(40, 32), noise.signed(40, 32)),
        ("the limits of each", edges * 8, [up for up in edges for _ in edges]),
    ):
        yield what, {"x": x, "up": y}, {"y": op.clamped_gate(x, y)}


def scale() -> Iterator[Case]:
    noise = Noise("scale")
    for what, x, value in (
        ("a short last block", noise.signed(40, 30), 59055800),
        ("each block narrows by itself", [2**45] + [UNIT + 12345] * 63, UNIT),
        ("the value is narrowed", noise.signed(32, 28), 12 * UNIT + 3),
        ("ties", [1, -1, 3, -3], UNIT // 2),
        ("saturation", [MOST, -MOST, 0], 2**38),
    ):
        yield what, {"x": x, "value": value}, {"y": op.scale(x, value)}


def routing() -> Iterator[Case]:
    noise = Noise("routing")
    for what, scores, used in (
        ("ordinary", noise.signed(32, 30), 8),
        ("equal scores take the lower expert", [5, 9, 5, 9, 5], 3),
        ("thirds add up to 1", [0] * 3, 3),
        ("one unit decides", [UNIT, UNIT + 1, UNIT], 1),
        ("around the largest gap", [-20 * UNIT - 1, -20 * UNIT, -19 * UNIT, 0], 4),
        ("the widest gap", [-MOST, MOST], 2),
        ("the most experts", [-UNIT] * 1000 + noise.signed(24, 29), 64),
    ):
        for over_chosen in (True, False):
            routes = op.route(scores, used, over_chosen)
            inputs = {"scores": scores, "used": used, "over_chosen": over_chosen}
            yield what, inputs, {"experts": [*routes], "weights": [*routes.values()]}


def shared_weight() -> Iterator[Case]:
    z = [0, 1, -1, 20 * UNIT, -20 * UNIT, MOST, -MOST, *Noise("shared_weight").signed(16, 31)]
    yield "edges, then random", {"z": z}, {"weight": list(map(op.shared_weight, z))}


def logarithm() -> Iterator[Case]:
    noise = Noise("logarithm")
    x = [
        1,
        2,
        3,
        10,
        2**24 - 1,
        2**40,
        2**40 + 1,
        2**63 - 1,
        *(noise.below(2**50) for _ in range(8)),
    ]
    t = [0, 1, 2**55, 2**56 - 1, 2**56, 62 * 2**56, *(noise.below(2**60) for _ in range(10))]
    yield (
        "edges, then random",
        {"x": x, "t": t},
        {
            "log56": list(map(op.log56, x)),
            "exp62": list(map(op.exp62, t)),
        },
    )


def rotation() -> Iterator[Case]:
    for what, d, n, base, scale, factor, position in (
        ("no turn", 8, 4, 1e4, 1, [], 0),
        ("each quarter", 16, 8, 4, 1, [], 6),
        ("the last position", 64, 32, 1e6, 1, [], 2**20 - 1),
        ("a scale and factors", 8, 4, 5e5, 2.5, [1, 1.25, 7.7, 32], 1000),
        ("pairs that do not turn", 12, 2, 1e4, 1, [], 77),
        ("the fastest", 2, 1, 1, 0.5, [0.5], 2**20 - 1),
        ("the slowest", 4, 2, 2**40, 2**20, [1, 2**20], 2**20 - 1),
    ):
        F = [op.frequency(i, n, base, scale, f32((factor or [1] * n)[i])) for i in range(n)]
        F += [0] * (d // 2 - n)
        key = [x for f in F for x in op.key_rotation(position, f)]
        inputs = {"d": d, "n": n, "base": pattern(base), "scale": pattern(scale)}
        inputs |= {"factor": patterns(factor), "position": position}
        yield (
            what,
            inputs,
            {"F": F, "key": key, "query": [R(x * op.query_scale(d), 30) for x in key]},
        )


def yarn() -> Iterator[Case]:
    for what, d, n, base, scale, L, betas in (
        ("ordinary", 32, 16, 150000, 32, 4096, [32, 1]),
        ("pairs that do not turn have no gain", 16, 5, 1e4, 2.5, 256, [5.5, 1.75]),
        ("a ramp from the first pair", 8, 4, 1e4, 4, 64, [32, 1]),
        ("a ramp of no length", 8, 4, 1e4, 4, 1, [2, 2]),
        ("an end past the last channel", 8, 4, 8, 4, 1024, [32, 1]),
        ("a base of 1", 8, 4, 1, 4, 4096, [32, 1]),
        ("a scale of 1", 8, 4, 1e4, 1, 4096, [32, 1]),
    ):
        for between in (False, True):
            ramp = op.yarn_ramp(n, base, L, betas, between)
            ends = [[op.frequency(i, n, base, s, 1) for s in (1, scale)] for i in range(n)]
            F = [op.yarn_frequency(i, P, scaled, *ramp) for i, (P, scaled) in enumerate(ends)]
            Z, gain, still = op.query_scale(d), op.yarn_gain(scale), d // 2 - n
            inputs = {"d": d, "n": n, "base": pattern(base), "scale": pattern(scale), "L": L}
            inputs |= {"betas": patterns(betas), "between": between}
            outputs = {"F": F + [0] * still, "Z": [op.with_gain(Z, gain)] * n + [Z] * still}
            yield what, inputs, outputs | {"gain": gain}


def conditioning() -> Iterator[Case]:
    def biases(what: str, key: Vector, queries: Vector, F: int) -> Case:
        balance = op.balance_of_biases(key, op.cut(queries, 2), F)
        inputs = {"head_norms": False, "F": F, "key": key, "query": queries}
        codes, e = anchors.anchor_of(key, [(0, 1)], [F])
        return what, inputs, {"anchor": codes, "anchor_step": e, "balance": balance}

    def gains(what: str, key: list[float], query: list[float]) -> Case:
        k, q = (op.Norm(g, None, 0.0, False) for g in (key, query))
        inputs = {"head_norms": True, "F": 0, "key": patterns(key), "query": patterns(query)}
        balance = op.balance_of_gains(k.G, k.f, q.G, q.f)
        return what, inputs, {"anchor": [0, 0], "anchor_step": 0, "balance": balance}

    large = [300 * UNIT, -70 * UNIT]
    yield biases("no biases", [0, 0], [0, 0], 2**60)
    yield biases("the fastest pair with an anchor", large, [UNIT, 0], 2**56 - 1)
    yield biases("the slowest without", large, [UNIT, 0], 2**56)
    yield biases("a slow pair's share", large, [UNIT, 0], 2**54)
    yield biases("the mean of a group", [0, 0], [*large, 0, 0, 0, 0, 0, 0], 0)
    yield biases("a tie", [4 * UNIT, 3 * UNIT], [0, 0], 2**57)
    yield biases("just under it", [4 * UNIT, 2 * UNIT], [0, 0], 2**57)
    yield biases("biases that are clamped", [2**53, 0], [2**39, 0], 2**60)
    yield biases("the largest", [2**53, -(2**53)], [0, 0], 2**60)
    yield gains("equal gains", [1.5, -2.0], [2.0, 1.5])
    yield gains("a large key gain", [200.0, 1.0], [0.75, 0.5])
    yield gains("a limit", [0.0, 0.0], [1000.0, 3.0])


def key_head() -> Iterator[Case]:
    noise = Noise("key_head")

    def case(what: str, x: Vector, position: int = 0, apart: int = 0, **more: Vector) -> Case:
        turns = [op.key_rotation(position, 2**61 // 3**i) for i in range(len(x) // 2)]
        pairs, offset, shifts = op.pairs_of(len(x), apart), more.get("offset"), more.get("balance")
        turned = op.rotate(x, pairs, turns)
        code, e = op.query_or_key_head(op.conditioned(turned, offset, shifts) if more else turned)
        inputs = {"x": x, "apart": apart, "cos": [c for c, _ in turns]}
        inputs |= {"sin": [s for _, s in turns], "offset": offset or [], "balance": shifts or []}
        return what, inputs, {"code": code, "step": e}

    yield case("neighbours", noise.signed(16, 30), 5)
    yield case("pairs that lie apart", noise.signed(16, 33), 5, 8)
    yield case("only some of them", noise.signed(16, 50), 5, 4)
    yield case("small enough for a step of 0", noise.signed(16, 10), 5)
    yield case("a balance that rounds", noise.signed(16, 8), offset=[0] * 16, balance=[2] * 16)
    yield case("zeros", [0] * 16, 5)
    yield case("the largest norm", [32600] + [0] * 15)
    yield case("just over it", [32600, 1, -1, 3] + [0] * 12)
    yield case("the largest of all", [MOST] * 256 + [-MOST] * 256)
    shifts = [6, 6, -6, -6, 0, 0, 1, 1] * 2
    yield case(
        "an offset and a balance",
        noise.signed(16, 30),
        5,
        offset=noise.signed(16, 31),
        balance=shifts,
    )
    near = [2**45 + x for x in noise.signed(16, 20)]
    yield case("an offset that shows the rounding", near, offset=[2**45] * 16, balance=[0] * 16)
    yield case("saturation", noise.signed(16, 53), 5, offset=[0] * 16, balance=shifts)


def value_head() -> Iterator[Case]:
    for what, x in (
        ("ordinary", Noise("value_head").signed(16, 30)),
        ("zeros", [0] * 16),
        ("the largest code", [-32639 * 2, 1, -1, 3] + [0] * 12),
        ("just over it", [-32639 * 2 - 1, 2, -2, 6] + [0] * 12),
        ("the largest of all", [MOST] * 8 + [-MOST] * 8),
    ):
        yield what, {"x": x}, dict(zip(("code", "step"), op.value_head(x), strict=True))


def anchor() -> Iterator[Case]:
    for what, codes, e, query, query_step, key_step in (
        ("ordinary", [30001, -9876], 23, [7 * 2**24 + 5, -(2**29) + 77], 15, 15),
        ("keys that are larger", [-123, 20000], 10, [123456789, 987654321], 16, 20),
        ("a query of few bits", [17000, 3], 0, [5, -3], 0, 0),
        ("the largest of all", [16384, 16384], 40, [MOST, -MOST], 40, 0),
        ("a term that rounds to nothing", [1, 0], 0, [1, 1], 6, 46),
    ):
        pairs, turn = [(0, 1)], op.key_rotation(64, 2**55 // 3)
        moments, step = anchors.moments((codes, e), pairs, query)
        ea = step - query_step
        term = op.R(anchors.tile_sum(moments, [turn]), 30 + max(key_step, ea) + 1 - ea)
        inputs = {"anchor": codes, "anchor_step": e, "turn": [*turn], "query": query}
        inputs |= {"query_step": query_step, "key_step": key_step}
        outputs = {"offset": anchors.offset((codes, e), pairs, [turn]), "moments": [*moments[0]]}
        yield what, inputs, outputs | {"moment_step": step, "term": term}


def small_head() -> Iterator[Case]:
    noise = Noise("small_head")
    halfway = [16129, -16129] + [127 * (2 * i - 29) // 2 for i in range(30)]
    for bits, (what, key, value) in product_of(
        (8, 4),
        (
            ("ordinary", noise.signed(64, 12), noise.signed(64, 30)),
            ("a short block", noise.signed(40, 12), noise.signed(40, 50)),
            ("a key that needs a larger shift", [5762] * 32, halfway),
            ("a block of zeros", [32600] + [0] * 63, [MOST] + [0] * 63),
            ("too small for a scale", noise.signed(32, 3), noise.signed(32, 5)),
            ("ties between levels", noise.signed(32, 8), [-127, *range(-46, 47, 3)]),
        ),
    ):
        kind, query = f"i{bits}", noise.signed(len(key), 12)
        outputs = dict(zip(("key_code", "key_step"), small_cache.key((key, 0), kind), strict=True))
        outputs |= zip(("value_code", "value_step"), small_cache.value(value, kind), strict=True)
        inputs = {"bits": bits, "key": key, "value": value, "query": query}
        yield what, inputs, outputs | {"query_code": small_cache.query(query)}


def attention() -> Iterator[Case]:
    noise = Noise("attention")

    def case(
        what: str, query: Head, keys: list[Head], values: list[Head], repeats: Vector, **more: int
    ) -> Case:
        inputs = {"query": query[0], "query_step": query[1], "repeats": repeats}
        inputs |= {"window": more.get("window", 0), "sink": more.get("sink", [])}
        seen = []
        for name, heads in (("key", keys), ("value", values)):
            inputs[f"{name}s"] = [code for codes, _ in heads for code in codes]
            inputs[f"{name}_steps"] = [e for _, e in heads]
            seen.append([head for head, n in zip(heads, repeats, strict=True) for _ in range(n)])
        return what, inputs, {"y": op.attend(query, seen[0], seen[1], **more)}

    for what, eq, ek, ev, repeats in (
        ("one key", 15, [15], [14], [1]),
        ("steps that differ", 15, [15, 16, 13, 15, 14], [14, 10, 16, 15, 14], [1] * 5),
        ("steps over 31 apart", 0, [0, 33, 1, 2], [40, 0, 8, 9], [1] * 4),
        ("equal scores", 0, [0] * 4, [0] * 4, [1] * 4),
        ("one key takes all", 40, [40] * 4, [20] * 4, [1] * 4),
        ("the largest value step", 14, [14] * 2, [40] * 2, [1, 3]),
        ("a second tile of one key", 16, [15] * 5, [15] * 5, [16, 16, 31, 1, 1]),
        ("three tiles, of unlike weight", 17, [16] * 6, [12, 18, 14, 9, 15, 15], [30] * 6),
    ):
        keys = [(noise.signed(4, 13), e) for e in ek]
        values = [(noise.signed(4, 14), e) for e in ev]
        yield case(what, (noise.signed(4, 13), eq), keys, values, repeats)

    # Found by search, for rules that random inputs seldom show. A key's dot product is -gap.
    for what, gaps, ek, ev, repeats in (
        ("a score is rounded", [0, 2201], [10, 8], [20] * 2, [1, 1]),
        ("a power is rounded", [0, 1033, 2000000], [10, 10, 14], [0, 0, 20], [1, 1, 1]),
        ("the largest weight", [0, 2988], [10] * 2, [20] * 2, [64, 1]),
        ("just over it", [0, 2981], [10] * 2, [20] * 2, [64, 1]),
        ("the largest sum of weights", [0, 525288, 524319], [10] * 3, [20] * 3, [64, 3, 1]),
        ("just over it", [0, 525373, 524029], [10] * 3, [20] * 3, [64, 3, 1]),
        ("enough keys for a floor", [0, 660116], [10, 14], [20] * 2, [1, 2**17 - 1]),
        ("D is rounded", [0, 66639], [10] * 2, [20] * 2, [3, 2]),
        ("S is rounded", [0, 1954172], [10, 12], [30] * 2, [64, 1]),
    ):
        keys = [([-(gap // 64), -(gap % 64)], e) for gap, e in zip(gaps, ek, strict=True)]
        values = list(zip(([0, 1000], [30001, -7], [-9, 77]), ev, strict=False))
        yield case(what, ([64, 1], 27), keys, values, repeats)

    # Large steps at positions 0 to 63 and at 64 count only while their tile has a key that is seen.
    query, repeats = (noise.signed(4, 13), 15), [64, 1, 40, 23, 1, 11]
    keys = [(noise.signed(4, 13), e) for e in (40, 28, 15, 14, 15, 16)]
    values = [(noise.signed(4, 14), e) for e in (38, 26, 14, 15, 12, 14)]
    keys[0], keys[1] = ([0] * 4, 40), ([0] * 4, 28)
    for window in (1, 12, 13, 75, 76, 77, 140, 141):
        yield case(f"a window of {window}", query, keys, values, repeats, window=window)
    for what, sink in (
        ("a sink among the scores", UNIT // 3),
        ("a sink above them", 9 * UNIT + 12345),
        ("a sink far below them", -(2**53)),
        ("a sink that takes all", 2**53),
    ):
        yield case(what, query, keys[2:], values[2:], [1] * 4, sink=sink)


def decay() -> Iterator[Case]:
    z = [0, 1, -1, 40 * UNIT, -40 * UNIT, MOST, -MOST, *Noise("decay").signed(12, 31)]
    for what, A in (("ordinary", 2**32 + 12345), ("none", 0), ("the fastest", 2**52 - 1)):
        outputs = {"logistic": list(map(op.logistic, z)), "decay": [op.decay_of(x, A) for x in z]}
        yield what, {"z": z, "A": A}, outputs


def state() -> Iterator[Case]:
    noise = Noise("state")
    for what, tokens in (
        ("ordinary", [(30, UNIT // 2, UNIT - 12345), (29, UNIT // 3, UNIT // 2), (30, UNIT, UNIT)]),
        ("a step that rises and falls", [(20, UNIT, UNIT), (45, UNIT, UNIT), *[(9, 5, 999)] * 3]),
        ("nothing is kept, then nothing added", [(40, UNIT, UNIT), (30, UNIT, 0), (30, 0, UNIT)]),
        ("the largest values", [(54, UNIT, UNIT)] * 3),
    ):
        block, inputs, o, e = op.State(32), {name: [] for name in "qkv"}, [], []
        for size, rate, kept in tokens:
            q, k = op.unit(noise.signed(32, 28)), op.unit(noise.signed(32, 28))
            v = noise.signed(32, size)
            o += block.update(q, k, v, rate, kept)
            e.append(block.e)
            for name, vector in zip("qkv", (q, k, v), strict=True):
                inputs[name] += vector
        inputs |= {"rate": [t[1] for t in tokens], "decay": [t[2] for t in tokens]}
        yield what, inputs, {"o": o, "e": e}


def logit() -> Iterator[Case]:
    y = [0, 2047, 2048, -2048, -2049, 2**43 - 2049, 2**43 - 2048, -(2**43), MOST, -MOST]
    yield "ties and limits", {"y": y}, {"logit": list(map(op.logit, y))}


def decimal() -> Iterator[Case]:
    tie = "0.000000000116415321826934814453125"
    texts = "0", "0.8", "0.95", "-1.1", "100", "-10000", tie, f"{tie}1", f"-{tie}"
    for text in (*texts, "0.000000000349245965480804443359375"):
        yield "a setting", {"text": text}, {"value": sampler.setting(text)}


def draw() -> Iterator[Case]:
    noise = Noise("draw")
    spread, history = noise.signed(24, 17), [noise.below(12) for _ in range(10)]
    half, flat = sampler.ONE // 2, [5] * 8

    def case(what: str, logits: Vector, biases: Any = (), **changes: int | str) -> Case:
        values = {k: sampler.setting(v) if isinstance(v, str) else v for k, v in changes.items()}
        settings = sampler.Settings(**values, logit_bias=list(biases))
        candidates, seen = dict(enumerate(logits)), [token % len(logits) for token in history]
        inputs = {"logits": logits, "history": seen} | asdict(settings)
        inputs["logit_bias"] = [x for pair in biases if pair[1] is not None for x in pair]
        inputs["banned"] = [token for token, bias in biases if bias is None]
        edges = sampler.final_edges(candidates, seen, settings)
        outputs = {"candidates": [*edges], "edges": [*edges.values()]}
        return what, inputs, outputs | {"token": sampler.choose(candidates, seen, settings)}

    yield case("every step off", spread)
    yield case("the largest seed, and a choice", spread, seed=2**64 - 1, choice=3)
    yield case("greedy takes the lowest id", [1, 7, 7, -7], temperature=0)
    yield case("the least temperature", [1, 7, 7, 6], temperature=1)
    yield case("the greatest", [LOGIT_MOST, 0, -LOGIT_MOST, LOGIT_MOST - 2**26], temperature="100")
    yield case("top-k in a tie", flat, top_k=3)
    yield case("top-p met exactly", flat, top_p=half)
    yield case("top-p just missed", flat, top_p=half + 1)
    yield case("top-p keeps one", spread, top_p=0)
    yield case("typical-p met exactly", flat, typical_p=half)
    yield case("typical-p drops the best", spread, typical_p="0.3")
    yield case("min-p", spread, min_p="0.25")
    yield case("min-p of 1 keeps ties", [1, 7, 7, 6], min_p="1")
    yield case("XTC", spread, xtc_probability="1", xtc_threshold="0.06")
    yield case("XTC's threshold met exactly", flat, xtc_probability="1", xtc_threshold="0.125")
    yield case("XTC's chance missed", spread, xtc_probability="0.01", xtc_threshold="0.06")
    yield case("biases and a ban", spread, [(3, 3 * half), (5, None), (3, -(2**15)), (7, 2**15)])
    most = 10000 * sampler.ONE
    yield case("each bias clamps", [LOGIT_MOST] * 2, [(0, most), (0, -sampler.ONE)])
    penalties = {"repeat_penalty": "1.3", "frequency_penalty": "0.2", "presence_penalty": "-0.7"}
    yield case("penalties", spread, repeat_last_n=6, **penalties)
    yield case("penalties clamp", [2**30, 2**29, 9], repeat_last_n=-1, repeat_penalty="0.01")
    yield case("penalties with no window", spread, repeat_last_n=0, **penalties)
    filters = {"top_k": 20, "typical_p": "0.95", "top_p": "0.95", "min_p": "0.05"}
    filters |= {"xtc_probability": "1", "xtc_threshold": "0.1", "temperature": "0.8"}
    yield case(
        "all together", spread, [(2, half)], repeat_last_n=64, seed=7, **penalties, **filters
    )


def log_probability() -> Iterator[Case]:
    for what, logits in (
        ("random", Noise("log_probability").signed(24, 19)),
        ("one row", [-5]),
        ("equal", [7] * 5000),
        ("the ends of the tables", [0, -1023, -1024, -(2**20), -3072 * 1024 + 1, -3072 * 1024]),
        ("the widest gap", [LOGIT_MOST, -LOGIT_MOST]),
    ):
        yield what, {"logits": logits}, {"logprobs": sampler.log_probabilities(logits)}


def digest() -> Iterator[Case]:
    chain = bytes(32)
    for what, logits in (
        ("the first step", [1, -2, LOGIT_MOST, -LOGIT_MOST]),
        ("one whole chunk", [3] * 4096),
        ("a short last chunk", [-1] * 8192 + [5]),
    ):
        before, chain = chain, sampler.chained(chain, logits)
        yield what, {"before": before, "logits": logits}, {"after": chain}


OPERATIONS = [look_up, product, norm, exp, activation, gate, logarithm, rotation, conditioning]
OPERATIONS += [key_head, value_head, attention, logit, decimal, draw, log_probability, digest]
OPERATIONS += [clamped_gate, scale, routing, shared_weight, yarn, decay, state]
OPERATIONS += [anchor, small_head]


def words(value: Any) -> list[str]:
    if isinstance(value, bytes | str):
        return [value if isinstance(value, str) else value.hex()]
    runs = [
        (int(x), len([*same])) for x, same in groupby(value if type(value) is list else [value])
    ]
    return [f"{x}*{n}" if n > 1 else str(x) for x, n in runs]


def files() -> dict[str, str]:
    def lines(mark: str, fields: Fields) -> str:
        return "".join(" ".join([mark, name, *words(v)]) + "\n" for name, v in fields.items())

    return {
        f"{cases.__name__}.txt": "\n".join(
            f"# {what}\n{lines('in', inputs)}{lines('out', outputs)}"
            for what, inputs, outputs in cases()
        )
        for cases in OPERATIONS
    }


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for name, text in files().items():
        (FOLDER / name).write_text(text)
