"""A layer's feed-forward: dense, or a mixture of experts."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import arithmetic as op
from arithmetic import Vector
from weights import Matrix, Weights

Rows = list[Vector]


@dataclass
class Dense:
    architecture: str
    gate: Matrix | None
    up: Matrix
    down: Matrix

    def gated(self, x: Vector, up: Vector) -> Vector:
        if self.architecture == "gpt-oss":
            return op.clamped_gate(x, up)
        return op.gate(list(map(op.gelu if self.architecture == "gemma3" else op.silu, x)), up)

    def hidden(self, a: Rows) -> Rows:
        if self.gate:
            return list(map(self.gated, self.gate(a), self.up(a)))
        return [list(map(op.gelu, row)) for row in self.up(a)]

    def __call__(self, a: Rows) -> Rows:
        return self.down(self.hidden(a))

    def weighted(self, a: Rows, weights: Vector) -> Rows:
        """As an expert."""
        terms = replace(self.down, bias=None)(list(map(op.scale, self.hidden(a), weights)))
        if not self.down.bias:
            return terms
        return list(map(op.add, terms, (op.scale(self.down.bias, w) for w in weights)))


def dense(weights: Weights, layer: str, ending: str = "", index: int = 0, of: int = 1) -> Dense:
    """Of a stack of matrices, it takes the one at that index."""

    def matrix(stem: str, index: int = index, of: int = of) -> Matrix:
        name = f"{layer}.ffn_{stem}{ending}"
        rows = len(weights.tensors[f"{name}.weight"].rows) // of
        return weights.matrix(name, slice(index * rows, (index + 1) * rows))

    if weights.architecture == "phi3" and not ending:
        return Dense("phi3", matrix("up", 0, 2), matrix("up", 1, 2), matrix("down"))
    gate = None if weights.gpt2 else matrix("gate")
    return Dense(weights.architecture, gate, matrix("up"), matrix("down"))


class Experts:
    def __init__(self, weights: Weights, layer: str) -> None:
        count, self.used = weights.setting("expert_count"), weights.setting("expert_used_count")
        self.over_chosen = weights.setting(
            "expert_weights_norm", weights.architecture != "qwen2moe"
        )
        self.router = weights.matrix(f"{layer}.ffn_gate_inp")
        self.experts = [dense(weights, layer, "_exps", e, count) for e in range(count)]
        if weights.has(f"{layer}.ffn_up_shexp"):
            self.experts.append(dense(weights, layer, "_shexp"))
        name = f"{layer}.ffn_gate_inp_shexp"
        self.shared_router = weights.matrix(name) if weights.has(name) else None
        self.shared = count

    def __call__(self, a: Rows) -> Rows:
        routes = [op.route(s, self.used, self.over_chosen) for s in self.router(a)]
        shares = [2**28] * len(a)
        if self.shared_router:
            shares = [op.shared_weight(z) for (z,) in self.shared_router(a)]
        routes = [route | {self.shared: w} for route, w in zip(routes, shares, strict=True)]
        sums = [[0] * len(row) for row in a]
        for e, expert in enumerate(self.experts):
            if tokens := [t for t, route in enumerate(routes) if e in route]:
                terms = expert.weighted([a[t] for t in tokens], [routes[t][e] for t in tokens])
                for t, term in zip(tokens, terms, strict=True):
                    sums[t] = op.add(sums[t], term)
        return sums


def feed_forward(weights: Weights, layer: str) -> Callable[[Rows], Rows]:
    if weights.setting("expert_count") and not weights.has(f"{layer}.ffn_up"):
        return Experts(weights, layer)
    return dense(weights, layer)
