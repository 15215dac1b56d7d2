"""A model's metadata and tensors, as the forward pass of docs/arithmetic.md names them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import arithmetic as op
import model_file
from arithmetic import Norm, Row, Vector
from model_file import ModelFile, Tensor
from modes import Modes

QWEN = "qwen2", "qwen2moe", "qwen3", "qwen3moe", "qwen35"
GRANITE = "granite", "granitemoe"
ARCHITECTURES = "llama", "gpt2", "bert", "gemma3", "phi3", "gpt-oss", *QWEN, *GRANITE

# A model of up to this size keeps its decoded rows, which take some 50 times the room.
KEPT_BYTES = 2**23


@dataclass
class Matrix:
    name: str
    tensor: Tensor
    bias: Vector | None
    kept: list[Row] | None = None
    changes: list["Change"] = field(default_factory=list)

    def row(self, index: int) -> Row:
        return op.weight_row(self.name, self.tensor, self.tensor.rows[index])

    def rows(self) -> Iterator[Row]:
        return map(self.row, range(len(self.tensor.rows)))

    def __call__(self, tokens: list[Vector]) -> list[Vector]:
        y = op.product(self.kept or self.rows(), tokens, self.bias)
        for change in self.changes:
            y = list(map(op.add, y, change.widen(change.a(tokens))))
        return y

    def look_up(self, index: int) -> Vector:
        x = op.look_up(self.row(index))
        for change in self.changes:
            x = op.add(x, *change.widen([op.look_up(change.a.row(index))]))
        return x


@dataclass
class Change:
    """What one adapter adds to one matrix."""

    a: Matrix
    b: Matrix
    scale: int

    def widen(self, narrow: list[Vector]) -> list[Vector]:
        return self.b([op.scale(row, self.scale) for row in narrow])


@dataclass
class Adapter:
    file: ModelFile
    scale: int

    def change(self, name: str, part: slice) -> Change | None:
        if f"{name}.weight.lora_a" not in self.file.tensors:
            return None
        a, b = (self.file.tensors[f"{name}.weight.lora_{letter}"] for letter in "ab")
        first, second = Matrix("lora", a, None), Matrix("lora", replace(b, rows=b.rows[part]), None)
        alpha, rank = self.file.metadata.get("adapter.lora.alpha"), len(op.look_up(second.row(0)))
        scale = op.R(self.scale * (op.fix(alpha, 28) // rank), 28) if alpha else self.scale
        return Change(first, second, scale)


class Weights:
    def __init__(self, file: ModelFile, adapters: Sequence[Adapter], modes: Modes) -> None:
        self.modes, long_factors = modes, modes.rope_scaling == "longrope"
        self.adapters = sorted(adapters, key=lambda adapter: (adapter.file.sha256, adapter.scale))
        self.metadata, self.tensors = file.metadata, file.tensors
        self.architecture: str = self.metadata["general.architecture"]
        if self.architecture not in ARCHITECTURES:
            raise ValueError(f"the architecture {self.architecture} is not in the definition")
        self.factors = f"rope_factors_{'long' if long_factors else 'short'}.weight"
        if long_factors and self.factors not in self.tensors:
            raise ValueError("the model has no LongRoPE factors")
        self.gpt2 = self.architecture in ("gpt2", "bert")  # which has its norms and heads
        self.small = sum(len(row) for t in self.tensors.values() for row in t.rows) <= KEPT_BYTES

    def setting(self, key: str, default: object = None) -> Any:
        return self.metadata.get(f"{self.architecture}.{key}", default)

    def of_layer(self, key: str, layer: int, default: int = 0) -> int:
        value = self.setting(key, default)
        return value[layer] if isinstance(value, list) else value

    def granite(self, key: str) -> float:
        """0 if absent, and in any other architecture."""
        return self.setting(key, 0.0) if self.architecture in GRANITE else 0.0

    def has(self, name: str) -> bool:
        return f"{name}.weight" in self.tensors

    def vector(self, name: str) -> list[float]:
        """Empty if absent."""
        return model_file.vector(self.tensors[name]) if name in self.tensors else []

    def bias(self, name: str) -> Vector | None:
        return [op.fix(b, 28) for b in self.vector(f"{name}.bias")] or None

    def matrix(self, name: str, part: slice = slice(None), tied_to: str = "") -> Matrix:
        tensor, bias = self.tensors[f"{tied_to or name}.weight"], self.bias(name)
        matrix = Matrix(name, replace(tensor, rows=tensor.rows[part]), bias and bias[part])
        matrix.changes = [c for adapter in self.adapters if (c := adapter.change(name, part))]
        if self.small:
            matrix.kept = list(matrix.rows())
        return matrix

    def norm(self, name: str) -> Norm:
        key = "attention.layer_norm_epsilon" if self.gpt2 else "attention.layer_norm_rms_epsilon"
        return Norm(self.vector(f"{name}.weight"), self.bias(name), self.setting(key), self.gpt2)
