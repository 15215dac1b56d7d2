"""The forward pass of docs/arithmetic.md, one token at a time."""

from pathlib import Path
from typing import Any

import arithmetic as op
import model_file
from arithmetic import Head, Norm, Product, R, Vector, cut, sat


class Weights:
    def __init__(self, path: Path) -> None:
        self.metadata, self.tensors = model_file.read(path)
        self.architecture: str = self.metadata["general.architecture"]
        self.gpt2 = self.architecture == "gpt2"

    def setting(self, key: str, default: object = None) -> Any:
        return self.metadata.get(f"{self.architecture}.{key}", default)

    def has(self, name: str) -> bool:
        return f"{name}.weight" in self.tensors

    def vector(self, name: str) -> list[float]:
        """Empty if absent. Quantized vectors are not implemented here."""
        if name not in self.tensors:
            return []
        tensor = self.tensors[name]
        assert tensor.block_columns == 1, f"{name} is quantized"
        return model_file.floats(tensor.type, tensor.rows[0])

    def bias(self, name: str) -> Vector | None:
        return [op.fix(b, 28) for b in self.vector(f"{name}.bias")] or None

    def product(self, name: str) -> Product:
        return Product(op.matrix(name, self.tensors[f"{name}.weight"]), self.bias(name))

    def norm(self, name: str) -> Norm:
        key = "attention.layer_norm_epsilon" if self.gpt2 else "attention.layer_norm_rms_epsilon"
        return Norm(self.vector(f"{name}.weight"), self.bias(name), self.setting(key), self.gpt2)


class Heads:
    """The shape and the rotation that all layers share."""

    def __init__(self, weights: Weights) -> None:
        setting = weights.setting
        self.count: int = setting("attention.head_count")
        self.kv_count: int = setting("attention.head_count_kv", self.count)
        self.group = self.count // self.kv_count
        self.d: int = setting("attention.key_length", setting("embedding_length") // self.count)
        n = 0 if weights.gpt2 else setting("rope.dimension_count", self.d) // 2
        self.pairs = [(2 * i, 2 * i + 1) for i in range(self.d // 2)]
        if weights.architecture in ("qwen2", "qwen3"):
            self.pairs[:n] = [(i, i + n) for i in range(n)]
        base = setting("rope.freq_base", 10000.0)
        scale = setting("rope.scaling.factor", setting("rope.scale_linear"))
        if not scale or setting("rope.scaling.type") == "none":
            scale = 1.0
        factor = weights.vector("rope_freqs.weight") or [1.0] * n
        self.F = [op.frequency(i, n, base, scale, factor[i]) for i in range(n)]
        self.F += [0] * (self.d // 2 - n)
        self.Z = op.query_scale(self.d)


class Attention:
    """One layer's, with its cache."""

    def __init__(self, weights: Weights, layer: str, heads: Heads) -> None:
        self.heads = heads
        if weights.has(f"{layer}.attn_qkv"):
            fused = weights.product(f"{layer}.attn_qkv")
            k, v = heads.count * heads.d, (heads.count + heads.kv_count) * heads.d
            parts = slice(k), slice(k, v), slice(v, None)
            products = [Product(fused.rows[p], fused.bias and fused.bias[p]) for p in parts]
        else:
            products = [weights.product(f"{layer}.attn_{letter}") for letter in "qkv"]
        self.q, self.k, self.v = products
        names = f"{layer}.attn_q_norm", f"{layer}.attn_k_norm"
        self.norms = [weights.norm(name) for name in names if weights.has(name)]
        self.conditions = [self.condition(kv) for kv in range(heads.kv_count)]
        self.keys: list[list[Head]] = [[] for _ in range(heads.kv_count)]
        self.values: list[list[Head]] = [[] for _ in range(heads.kv_count)]

    def condition(self, kv: int) -> tuple[Vector, Vector]:
        """Each channel's offset and balance."""
        d, group = self.heads.d, self.heads.group
        key_bias = cut(self.k.bias or [0] * len(self.k.rows), d)[kv]
        query_biases = cut(cut(self.q.bias or [0] * len(self.q.rows), d), group)[kv]
        offset, balance = [0] * d, [0] * d
        for (a, b), F in zip(self.heads.pairs, self.heads.F, strict=True):
            if self.norms:
                Q, K = (1 + op.energy([n.G[a], n.G[b]], n.f, 2**16) for n in self.norms)
            else:
                K = 2**27 + op.energy([key_bias[a], key_bias[b]], 28, min(F >> 34, 2**16))
                Q = 2**27 + sum(op.energy([q[a], q[b]], 28, 2**16) for q in query_biases) // group
                if F < 2**52:
                    offset[a], offset[b] = key_bias[a], key_bias[b]
            balance[a] = balance[b] = op.balance(K, Q)
        return offset, balance

    def encode(self, head: Vector, shifts: Vector) -> Head:
        if self.norms or self.q.bias or self.k.bias:
            head = [sat(R(x, shift)) for x, shift in zip(head, shifts, strict=True)]
        return op.query_or_key_head(head)

    def __call__(self, a: Vector) -> Vector:
        heads = self.heads
        key_turns = [op.key_rotation(len(self.keys[0]), F) for F in heads.F]
        query_turns = [(R(cos * heads.Z, 30), R(sin * heads.Z, 30)) for cos, sin in key_turns]
        queries, keys, values = (cut(product(a), heads.d) for product in (self.q, self.k, self.v))
        if self.norms:
            queries, keys = list(map(self.norms[0], queries)), list(map(self.norms[1], keys))
        result = []
        for kv, (offset, balance) in enumerate(self.conditions):
            key = op.rotate(keys[kv], heads.pairs, key_turns)
            key = [x - o for x, o in zip(key, offset, strict=True)]
            self.keys[kv].append(self.encode(key, balance))
            self.values[kv].append(op.value_head(values[kv]))
            for query in cut(queries, heads.group)[kv]:
                turned = op.rotate(query, heads.pairs, query_turns)
                head = self.encode(turned, [-b for b in balance])
                result += op.attend(head, self.keys[kv], self.values[kv])
        return result


class Layer:
    def __init__(self, weights: Weights, layer: str, heads: Heads) -> None:
        self.attn_norm = weights.norm(f"{layer}.attn_norm")
        self.attention = Attention(weights, layer, heads)
        self.attn_output = weights.product(f"{layer}.attn_output")
        self.ffn_norm = weights.norm(f"{layer}.ffn_norm")
        self.ffn_gate = None if weights.gpt2 else weights.product(f"{layer}.ffn_gate")
        self.ffn_up = weights.product(f"{layer}.ffn_up")
        self.ffn_down = weights.product(f"{layer}.ffn_down")

    def __call__(self, x: Vector) -> Vector:
        x = op.add(x, self.attn_output(self.attention(self.attn_norm(x))))
        a = self.ffn_norm(x)
        if self.ffn_gate:
            hidden = op.gate(list(map(op.silu, self.ffn_gate(a))), self.ffn_up(a))
        else:
            hidden = list(map(op.gelu, self.ffn_up(a)))
        return op.add(x, self.ffn_down(hidden))


class Model:
    """One sequence: each call takes its next token, and gives the logits that follow."""

    def __init__(self, path: Path) -> None:
        weights = Weights(path)
        heads = Heads(weights)
        self.tokens = weights.product("token_embd").rows
        self.positions = weights.product("position_embd").rows if weights.gpt2 else None
        count = weights.setting("block_count")
        self.layers = [Layer(weights, f"blk.{i}", heads) for i in range(count)]
        self.output_norm = weights.norm("output_norm")
        tied = Product(self.tokens, weights.bias("output"))
        self.output = weights.product("output") if weights.has("output") else tied
        self.position = 0

    def __call__(self, token: int) -> Vector:
        x = op.look_up(self.tokens[token])
        if self.positions:
            x = op.add(x, op.look_up(self.positions[self.position]))
        for layer in self.layers:
            x = layer(x)
        self.position += 1
        return [op.clamp(R(y, 12), 2**31 - 1) for y in self.output(self.output_norm(x))]
