"""The forward pass of docs/arithmetic.md, for any number of tokens at a time."""

from collections.abc import Sequence
from math import isqrt

import arithmetic as op
from arithmetic import Vector
from attention import Attention, Heads
from feed_forward import feed_forward
from model_file import ModelFile
from modes import NO_MODES, Modes
from recurrence import Recurrence, is_recurrent
from weights import Adapter, Weights


def granite_scale(weights: Weights, key: str) -> int | None:
    value = weights.granite(key)
    return None if value in (0, 1) else op.fix(value, 28)


class Layer:
    def __init__(self, weights: Weights, index: int) -> None:
        layer = f"blk.{index}"
        renamed = weights.architecture in ("gpt-oss", "qwen35")
        second = "post_attention_norm" if renamed else "ffn_norm"
        self.before = [weights.norm(f"{layer}.{name}") for name in ("attn_norm", second)]
        mixer = (
            Recurrence(weights, layer)
            if is_recurrent(weights, index)
            else Attention(weights, layer, Heads(weights, index))
        )
        self.halves = mixer, feed_forward(weights, layer)
        names = ("post_attention_norm", "post_ffw_norm") if weights.architecture == "gemma3" else ()
        self.after = [weights.norm(f"{layer}.{name}") for name in names]
        self.residual_scale = granite_scale(weights, "residual_scale")

    def __call__(self, x: list[Vector]) -> list[Vector]:
        for i, half in enumerate(self.halves):
            y = half(list(map(self.before[i], x)))
            if self.after:
                y = list(map(self.after[i], y))
            x = list(map(op.add, x, (op.scale(row, self.residual_scale) for row in y)))
        return x


class Model:
    """One sequence, with its cache."""

    def __init__(
        self, file: ModelFile, adapters: Sequence[Adapter] = (), modes: Modes = NO_MODES
    ) -> None:
        weights = Weights(file, adapters, modes)
        self.tokens = weights.matrix("token_embd")
        self.positions = weights.matrix("position_embd") if weights.gpt2 else None
        count = weights.setting("block_count") - weights.setting("nextn_predict_layers", 0)
        self.layers = [Layer(weights, i) for i in range(count)]
        self.output_norm = weights.norm("output_norm")
        self.output = weights.matrix(
            "output", tied_to="" if weights.has("output") else "token_embd"
        )
        self.embedding_scale = granite_scale(weights, "embedding_scale")
        if weights.architecture == "gemma3":
            self.embedding_scale = 32 * isqrt(weights.setting("embedding_length") * 2**46)
        divisor = granite_scale(weights, "logit_scale")
        self.logit_scale = (2**57 // divisor + 1) // 2 if divisor else None
        self.position = 0

    def embed(self, token: int) -> Vector:
        x = op.scale(self.tokens.look_up(token), self.embedding_scale)
        if self.positions:
            x = op.add(x, op.look_up(self.positions.row(self.position)))
        self.position += 1
        return x

    def states(self, tokens: list[int], wanted: int) -> list[Vector]:
        x = list(map(self.embed, tokens))
        for layer in self.layers:
            x = layer(x)
        return list(map(self.output_norm, x[len(x) - wanted :]))

    def __call__(self, tokens: list[int], wanted: int = 1) -> list[Vector]:
        """Takes the next tokens, and gives the logits that follow each of the last `wanted`."""
        states = self.states(tokens, wanted)
        rows = self.output(states) if states else []
        return [list(map(op.logit, op.scale(row, self.logit_scale))) for row in rows]
