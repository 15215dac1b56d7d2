"""A recurrent layer of `qwen35`, with its states."""

import arithmetic as op
from arithmetic import Vector, cut
from weights import Matrix, Weights


def is_recurrent(weights: Weights, layer: int) -> bool:
    if weights.architecture != "qwen35":
        return False
    if listed := weights.setting("attention.recurrent_layers"):
        return bool(listed[layer])
    return bool((layer + 1) % weights.setting("full_attention_interval", 4))


def apart(weights: Weights, layer: str, fused: str, names: list[str], rows: int) -> list[Matrix]:
    """Two matrices, which a file may hold as one. The first has so many rows."""
    if weights.has(f"{layer}.{fused}"):
        return [weights.matrix(f"{layer}.{fused}", p) for p in (slice(rows), slice(rows, None))]
    return [weights.matrix(f"{layer}.{name}") for name in names]


class Recurrence:
    def __init__(self, weights: Weights, layer: str) -> None:
        setting = weights.setting
        self.n, self.key_heads = setting("ssm.state_size"), setting("ssm.group_count")
        heads, inner = setting("ssm.time_step_rank"), setting("ssm.inner_size")
        self.value_size, T = inner // heads, setting("ssm.conv_kernel")
        channels = 2 * self.key_heads * self.n + inner
        self.qkv, self.gate = apart(
            weights, layer, "attn_qkv_gate", ["attn_qkv", "attn_gate"], channels
        )
        self.beta, self.alpha = apart(
            weights, layer, "ssm_beta_alpha", ["ssm_beta", "ssm_alpha"], heads
        )
        self.alpha.bias = weights.bias(f"{layer}.ssm_dt")
        self.A = [-op.fix(a, 32) for a in weights.vector(f"{layer}.ssm_a")]
        taps = [op.fix(w, 28) for w in weights.vector(f"{layer}.ssm_conv1d.weight")]
        self.taps = [taps[t::T] for t in range(T)]
        self.norm, self.out = weights.norm(f"{layer}.ssm_norm"), weights.matrix(f"{layer}.ssm_out")
        self.norm.E *= self.n
        self.recent = [[0] * channels] * T
        self.states = [[op.State(self.n) for _ in range(self.value_size // 32)] for _ in self.A]

    def __call__(self, a: list[Vector]) -> list[Vector]:
        y = map(self.next_token, self.qkv(a), self.beta(a), self.alpha(a))
        gates = (list(map(op.silu, row)) for row in self.gate(a))
        return self.out(list(map(op.gate, gates, y)))

    def next_token(self, c: Vector, b: Vector, z: Vector) -> Vector:
        self.recent = [*self.recent[1:], c]
        u = [0] * len(c)
        for row, w in zip(self.recent, self.taps, strict=True):
            u = op.add(u, op.gate(row, w))
        u, keys_end = list(map(op.silu, u)), 2 * self.key_heads * self.n
        queries, keys = cut(list(map(op.unit, cut(u[:keys_end], self.n))), self.key_heads)
        y = []
        for h, v in enumerate(cut(u[keys_end:], self.value_size)):
            q, k = queries[h % self.key_heads], keys[h % self.key_heads]
            rate, decay = op.logistic(b[h]), op.decay_of(z[h], self.A[h])
            blocks = zip(self.states[h], cut(v, 32), strict=True)
            y += self.norm([o for S, block in blocks for o in S.update(q, k, block, rate, decay)])
        return y
