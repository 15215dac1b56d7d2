"""A layer's attention, with its rotation, its window and its cache."""

from functools import cache
from typing import Any

import anchors
import arithmetic as op
import small_cache
from arithmetic import Head, R, Vector, cut
from weights import QWEN, Weights

PAIRS_APART = *QWEN, "gemma3", "phi3", "gpt-oss"
WINDOW_PATTERNS = {"gemma3": 6, "gpt-oss": 2}


def window_of(weights: Weights, layer: int) -> int:
    """0 for none."""
    w: int = weights.setting("attention.sliding_window", 0)
    if default := WINDOW_PATTERNS.get(weights.architecture):
        return (
            w if (layer + 1) % weights.setting("attention.sliding_window_pattern", default) else 0
        )
    return w if weights.architecture in ("llama", "phi3") else 0


def yarn(
    n: int, base: float, scale: float, factor: list[float], ramp: tuple[int, ...]
) -> tuple[Vector, int]:
    P, F = ([op.frequency(i, n, base, s, factor[i]) for i in range(n)] for s in (1.0, scale))
    return [op.yarn_frequency(i, P[i], F[i], *ramp) for i in range(n)], op.yarn_gain(scale)


def llama3(P: int, F: int, L: int, low: int, high: int) -> int:
    return P - (P - F) * min(max(high - (P * L >> 32), 0), high - low) // (high - low)


def chosen_frequencies(weights: Weights, n: int, base: float, L: int) -> tuple[Vector, int]:
    modes = weights.modes
    scale, L = modes.rope_scale or 1.0, modes.rope_orig_ctx or L
    if modes.rope_scaling == "yarn":
        betas = [modes.yarn_beta_fast, modes.yarn_beta_slow]
        ramp = op.yarn_ramp(n, base, L, betas, between=weights.architecture == "gpt-oss")
        return yarn(n, base, scale, [1.0] * n, ramp)
    P, F = ([op.frequency(i, n, base, s, 1.0) for i in range(n)] for s in (1.0, scale))
    if modes.rope_scaling == "llama3":
        ends = op.fix(modes.rope_low_freq_factor, 32), op.fix(modes.rope_high_freq_factor, 32)
        F = [llama3(plain, scaled, L, *ends) for plain, scaled in zip(P, F, strict=True)]
    return F, 2**28


def frequencies(weights: Weights, n: int, local: bool) -> tuple[Vector, int]:
    """Of the pairs that turn, and their gain."""
    setting = weights.setting
    if local:
        base = setting("rope.freq_base_swa", 10000.0)
        return [op.frequency(i, n, base, 1.0, 1.0) for i in range(n)], 2**28
    base = weights.modes.rope_freq_base or setting("rope.freq_base", 10000.0)
    L = setting("rope.scaling.original_context_length", setting("context_length"))
    if weights.modes.rope_scaling not in ("", "longrope"):
        return chosen_frequencies(weights, n, base, L)
    kind = setting("rope.scaling.type")
    scale = setting("rope.scaling.factor", setting("rope.scale_linear"))
    if not scale or kind in ("none", "longrope"):
        scale = 1.0
    long_rope = weights.vector(weights.factors)
    factor = long_rope or weights.vector("rope_freqs.weight") or [1.0] * n
    if kind != "yarn":
        F = [op.frequency(i, n, base, scale, factor[i]) for i in range(n)]
        return F, op.fix(setting("rope.scaling.attn_factor", 1.0), 28) if long_rope else 2**28
    betas = [
        setting("rope.scaling.yarn_beta_fast", 32.0),
        setting("rope.scaling.yarn_beta_slow", 1.0),
    ]
    truncate = setting("rope.scaling.yarn_truncate", weights.architecture != "gpt-oss")
    return yarn(n, base, scale, factor, op.yarn_ramp(n, base, L, betas, between=not truncate))


class Heads:
    """A layer's shape and rotation."""

    def __init__(self, weights: Weights, layer: int) -> None:
        setting, gemma = weights.setting, weights.architecture == "gemma3"
        self.count = weights.of_layer("attention.head_count", layer)
        self.kv_count = weights.of_layer("attention.head_count_kv", layer, self.count)
        self.group = self.count // self.kv_count
        per_head = setting("embedding_length") // weights.of_layer("attention.head_count", 0)
        self.d: int = setting("attention.key_length", per_head)
        self.window = window_of(weights, layer)
        modes, local = weights.modes, gemma and self.window > 0
        self.rolling = (
            0 if local or 0 < self.window <= modes.rolling_window else modes.rolling_window
        )
        self.window = 0 if self.rolling else self.window
        self.n = n = 0 if weights.gpt2 else setting("rope.dimension_count", self.d) // 2
        self.pairs = op.pairs_of(self.d, n if weights.architecture in PAIRS_APART else 0)
        F, gain = frequencies(weights, n, local)
        if modes.rope_attn_factor and not local:
            gain = op.fix(modes.rope_attn_factor, 28)
        d = per_head if gemma and setting("block_count") == 62 else self.d
        Z, still = op.query_scale(d, weights.granite("attention.scale")), self.d // 2 - n
        self.F, self.Z = F + [0] * still, [op.with_gain(Z, gain)] * n + [Z] * still
        self.tile_turns = cache(lambda tile: [op.key_rotation(64 * tile, F) for F in self.F])

    def by_halves(self, codes: Vector) -> Vector:
        return [codes[pair[half]] for half in (0, 1) for pair in self.pairs]


class Attention:
    """One layer's, with its cache."""

    def __init__(self, weights: Weights, layer: str, heads: Heads) -> None:
        self.heads, self.gated = heads, weights.architecture == "qwen35"
        self.bidirectional = weights.architecture == "bert"
        if weights.has(f"{layer}.attn_qkv"):
            k, v = heads.count * heads.d, (heads.count + heads.kv_count) * heads.d
            parts = slice(k), slice(k, v), slice(v, None)
            self.q, self.k, self.v = (weights.matrix(f"{layer}.attn_qkv", part) for part in parts)
        else:
            self.q, self.k, self.v = (weights.matrix(f"{layer}.attn_{letter}") for letter in "qkv")
        names = f"{layer}.attn_q_norm", f"{layer}.attn_k_norm"
        self.norms = [weights.norm(name) for name in names if weights.has(name)]
        self.sinks = [op.fix(z, 28) for z in weights.vector(f"{layer}.attn_sinks.weight")]
        self.output = weights.matrix(f"{layer}.attn_output")
        self.kv_type, self.kept = weights.modes.kv_type, weights.modes.sink_tokens
        self.loses_bias = bool(self.k.bias and not self.norms and not self.sinks)
        self.anchors = [
            anchors.anchor_of(bias, heads.pairs, heads.F)
            for bias in cut(self.k.bias or [], heads.d)
            if self.loses_bias and heads.n
        ]
        self.conditions = [self.condition(kv) for kv in range(heads.kv_count)]
        self.keys: list[list[Head]] = [[] for _ in range(heads.kv_count)]
        self.values: list[list[Head]] = [[] for _ in range(heads.kv_count)]

    def condition(self, kv: int) -> tuple[Vector, Vector]:
        """Each channel's offset and balance."""
        d, group = self.heads.d, self.heads.group
        key_bias = cut(self.k.bias or [0] * len(self.k.tensor.rows), d)[kv]
        query_biases = cut(cut(self.q.bias or [0] * len(self.q.tensor.rows), d), group)[kv]
        offset, balance = key_bias if self.loses_bias else [0] * d, [0] * d
        for (a, b), F in zip(self.heads.pairs, self.heads.F, strict=True):
            if self.norms:
                q, k = self.norms
                balance[a] = op.balance_of_gains([k.G[a], k.G[b]], k.f, [q.G[a], q.G[b]], q.f)
            else:
                key, queries = [key_bias[a], key_bias[b]], [[q[a], q[b]] for q in query_biases]
                balance[a] = op.balance_of_biases(key, queries, F, self.loses_bias)
            balance[b] = balance[a]
        return offset, balance

    def encode(self, head: Vector, offset: Vector, shifts: Vector) -> Head:
        if self.norms or self.q.bias or self.k.bias:
            head = op.conditioned(head, offset, shifts)
        return op.query_or_key_head(head)

    def __call__(self, a: list[Vector]) -> list[Vector]:
        first = len(self.keys[0])
        for k, v in zip(self.k(a), self.v(a), strict=True):
            self.store(k, v)
        return self.output([self.result(q, first + i) for i, q in enumerate(self.q(a))])

    def store(self, k: Vector, v: Vector) -> None:
        heads, position = self.heads, len(self.keys[0])
        turns = [op.key_rotation(position, F) for F in heads.F]
        for kv, (key, value) in enumerate(zip(cut(k, heads.d), cut(v, heads.d), strict=True)):
            turned = op.rotate(self.norms[1](key) if self.norms else key, heads.pairs, turns)
            offset, balance = self.conditions[kv]
            if self.anchors:
                tile_turns = heads.tile_turns(position // 64)
                offset = anchors.offset(self.anchors[kv], heads.pairs, tile_turns)
            codes, e = self.encode(turned, offset, balance)
            if self.kv_type:
                self.keys[kv].append(small_cache.key((heads.by_halves(codes), e), self.kv_type))
                self.values[kv].append(small_cache.value(value, self.kv_type))
            else:
                self.keys[kv].append((codes, e))
                self.values[kv].append(op.value_head(value))

    def result(self, q: Vector, position: int) -> Vector:
        parts = cut(q, self.heads.d)
        if not self.gated:
            return self.attend(parts, position)
        g = [op.logistic(x) for part in parts[1::2] for x in part]
        return op.gate(self.attend(parts[::2], position), g)

    def attend(self, queries: list[Vector], position: int) -> Vector:
        heads, end = self.heads, len(self.keys[0]) if self.bidirectional else position + 1
        skipped = max(position // 64 + 1 - heads.rolling // 64, 0) if heads.rolling else 0
        turns = [
            (R(cos * Z, 30), R(sin * Z, 30))
            for F, Z in zip(heads.F, heads.Z, strict=True)
            for cos, sin in [op.key_rotation(position, F)]
        ]
        result = []
        for j, query in enumerate(queries):
            kv, sink = j // heads.group, self.sinks[j] if self.sinks else None
            turned = op.rotate(self.norms[0](query) if self.norms else query, heads.pairs, turns)
            codes, eq = self.encode(turned, [0] * heads.d, [-b for b in self.conditions[kv][1]])
            more: dict[str, Any] = {}
            if skipped:
                back = [(cos, -sin) for cos, sin in heads.tile_turns(skipped)]
                more["kept"] = self.kept, self.as_keys_are(op.rotate(codes, heads.pairs, back))
            if self.anchors:
                moments, e = anchors.moments(self.anchors[kv], heads.pairs, turned)
                tiles = map(heads.tile_turns, range(skipped, position // 64 + 1))
                more["anchored"] = e - eq, [anchors.tile_sum(moments, tile) for tile in tiles]
            keys, values = (
                [
                    head
                    for j, head in enumerate(all_[kv][:end])
                    if not 0 <= j - self.kept < 64 * skipped
                ]
                for all_ in (self.keys, self.values)
            )
            head = self.as_keys_are(codes), eq
            result += op.attend(head, keys, values, heads.window, sink, **more)
        return result

    def as_keys_are(self, codes: Vector) -> Vector:
        return small_cache.query(self.heads.by_halves(codes)) if self.kv_type else codes
