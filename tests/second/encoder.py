"""The encoders of docs/arithmetic.md: from one text's tokens to float32 numbers."""

import struct
from math import isqrt

import arithmetic as op
from arithmetic import R, Vector, bits
from attention import Attention, Heads
from forward import Model
from model_file import ModelFile
from modes import NO_MODES
from weights import Weights

MEAN, FIRST, LAST, RANK = 1, 2, 3, 4


def f32(m: int, e: int) -> bytes:
    """No result is subnormal or infinite."""
    lost = max(bits(m) - 24, 0)
    kept, rest = divmod(m, 2**lost)
    kept += 2 * rest + kept % 2 > 2**lost
    return struct.pack("<f", kept * 2.0 ** (e + lost))


def normalized(v: Vector) -> bytes:
    s = bits(op.largest(v)) - 30
    a = [R(x, s) for x in v]
    total = max(sum(R(x * x, 14) for x in a), 1)
    k = (64 - bits(total)) // 2
    r = isqrt(total * 4**k)
    return b"".join(f32(abs(x) * 2**32 // r * (-1 if x < 0 else 1), k - 39) for x in a)


def fall(x: int) -> int:
    return op.exp62(min(abs(x), 40 * 2**28) * 0x5C551D94AE0BF85E >> 34)


def tanh(x: int) -> int:
    return (2**62 - fall(2 * x)) * 2**28 // (2**62 + fall(2 * x)) * (-1 if x < 0 else 1)


def token_types(weights: Weights, tokens: list[int], is_pair: bool) -> Vector:
    if not is_pair or len(weights.tensors["token_types.weight"].rows) < 2:
        return [0] * len(tokens)
    # A pair ends in [SEP] too.
    return [int(position > tokens.index(tokens[-1])) for position in range(len(tokens))]


def bert_states(weights: Weights, tokens: list[int], is_pair: bool) -> list[Vector]:
    def normed(name: str, x: list[Vector], added: list[Vector]) -> list[Vector]:
        return list(map(weights.norm(name), map(op.add, x, added)))

    def looked_up(name: str, rows: Vector | range) -> list[Vector]:
        return list(map(weights.matrix(name).look_up, rows))

    positions = looked_up("position_embd", range(len(tokens)))
    x = list(map(op.add, looked_up("token_embd", tokens), positions))
    x = normed(
        "token_embd_norm", x, looked_up("token_types", token_types(weights, tokens, is_pair))
    )
    for index in range(weights.setting("block_count")):
        layer = f"blk.{index}"
        x = normed(
            f"{layer}.attn_output_norm", x, Attention(weights, layer, Heads(weights, index))(x)
        )
        hidden = [list(map(op.erf_gelu, row)) for row in weights.matrix(f"{layer}.ffn_up")(x)]
        x = normed(f"{layer}.layer_output_norm", x, weights.matrix(f"{layer}.ffn_down")(hidden))
    return x


class Encoder:
    def __init__(self, file: ModelFile) -> None:
        self.file, self.weights = file, Weights(file, (), NO_MODES)
        self.bert = self.weights.architecture == "bert"
        by_default = RANK if self.weights.has("cls.output") else MEAN
        self.pooling = self.weights.setting("pooling_type") or by_default

    def pooled(self, tokens: list[int]) -> Vector:
        ranks, n = self.pooling == RANK, len(tokens)
        if self.bert:
            states = bert_states(self.weights, tokens, is_pair=ranks)
        else:
            states = Model(self.file).states(tokens, n)
        if self.pooling == MEAN:
            return [(sum(channel) + n // 2) // n for channel in zip(*states, strict=True)]
        return states[0 if self.pooling == FIRST or ranks and self.bert else -1]

    def vector(self, tokens: list[int], dimensions: int | None, normalize: bool) -> bytes:
        v = self.pooled(tokens)[:dimensions]
        return normalized(v) if normalize else b"".join(f32(x, -28) for x in v)

    def score(self, tokens: list[int]) -> bytes:
        v, classifier = self.pooled(tokens), self.weights.matrix("cls.output")
        if self.bert:
            (pooler,) = self.weights.matrix("cls")([v])
            return f32(classifier([list(map(tanh, pooler))])[0][0], -28)
        ((yes, no),) = classifier([v])
        z = yes - no
        return f32((2**62 if z >= 0 else fall(z)) * 2**62 // (2**62 + fall(z)), -62)
