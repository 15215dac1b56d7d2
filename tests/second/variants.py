"""Generated models with other metadata and tensors, for the rules that those leave out."""

import struct
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from model_file import TYPES, ModelFile, Tensor

KINDS = {int: (4, "I"), float: (6, "f"), bool: (7, "?"), str: (8, ""), list: (9, "")}
NUMBERS = {name: number for number, (name, _, _) in TYPES.items()}


def encoded(value: Any) -> bytes:
    if isinstance(value, str):
        return struct.pack("<Q", len(value.encode())) + value.encode()
    if isinstance(value, list):
        kind = 5 if type(value[0]) is int else KINDS[type(value[0])][0]
        return struct.pack("<IQ", kind, len(value)) + b"".join(map(encoded, value))
    return struct.pack("<" + KINDS[type(value)][1], value)


def padded(data: bytes) -> bytes:
    return data + bytes(-len(data) % 32)


def write(path: Path, metadata: dict[str, Any], tensors: dict[str, Tensor]) -> None:
    head = struct.pack("<4sIQQ", b"GGUF", 3, len(tensors), len(metadata))
    for key, value in metadata.items():
        head += encoded(key) + encoded(KINDS[type(value)][0]) + encoded(value)
    data = b""
    for name, t in tensors.items():
        layout = f"<I{len(t.shape)}QIQ"
        head += encoded(name)
        head += struct.pack(layout, len(t.shape), *t.shape, NUMBERS[t.type], len(data))
        data += padded(b"".join(t.rows))
    path.write_bytes(padded(head) + data)


def f32_vector(values: list[float]) -> Tensor:
    return Tensor(*TYPES[0], [struct.pack(f"<{len(values)}f", *values)], (len(values),))


@dataclass
class Variant:
    """A setting of None is removed, as is each tensor with `without` in its name."""

    model: str
    settings: dict[str, Any] = field(default_factory=dict)
    architecture: str = ""
    vectors: dict[str, list[float]] = field(default_factory=dict)
    without: str = "?"

    def rewrite(self, path: Path) -> None:
        file = ModelFile(path)
        old = file.metadata["general.architecture"]
        new = self.architecture or old
        metadata = {key.replace(f"{old}.", f"{new}."): v for key, v in file.metadata.items()}
        metadata |= {f"{new}.{key}": value for key, value in self.settings.items()}
        metadata["general.architecture"] = new
        tensors = {name: t for name, t in file.tensors.items() if self.without not in name}
        tensors |= {name: f32_vector(values) for name, values in self.vectors.items()}
        write(path, {key: v for key, v in metadata.items() if v is not None}, tensors)


WINDOW = "attention.sliding_window"
YARN = {"rope.scaling.type": "yarn", "rope.scaling.factor": 6.5}
NO_SCALES = dict.fromkeys(("embedding_scale", "residual_scale", "logit_scale", "attention.scale"))
BETAS = {"rope.scaling.yarn_beta_fast": 5.5, "rope.scaling.yarn_beta_slow": 1.7}
FACTORS = {
    "rope_factors_short.weight": [1 + i / 7 for i in range(12)],
    "rope_factors_long.weight": [9.0] * 12,
}
LONG_ROPE = {"rope.scaling.factor": None, "rope.scaling.attn_factor": 1.19}
HEAD_NORMS = {
    f"blk.{layer}.attn_{letter}_norm.weight": [0.5 + i / 9 for i in range(16)]
    for layer in (0, 1)
    for letter in "qk"
}
VARIANTS = {
    "mixtral": Variant("granitemoe", NO_SCALES | {WINDOW: 3}, "llama"),
    "granite": Variant(
        "qwen2", {"embedding_scale": 1.0, "residual_scale": 0.0, "logit_scale": 8.0}, "granite"
    ),
    "qwen3moe": Variant("qwen2moe", {}, "qwen3moe", HEAD_NORMS, without="shexp"),
    "weights_over_the_chosen": Variant("qwen2moe", {"expert_weights_norm": True}),
    "weights_over_all": Variant("granitemoe", {"expert_weights_norm": False}),
    "ungated_shared_expert": Variant("qwen2moe", {}, "granitemoe", without="inp_shexp"),
    "every_expert": Variant("granitemoe", {"expert_used_count": 12}),
    "scaled_global_layers": Variant(
        "gemma3", {"rope.scaling.factor": 8.0, "rope.freq_base_swa": 500.0, WINDOW: 2}
    ),
    "yarn_in_global_layers": Variant("gemma3", YARN),
    "gemma3_without_a_window": Variant("gemma3", {WINDOW: None}),
    "default_pattern": Variant("gemma3", {f"{WINDOW}_pattern": None, WINDOW: 1}),
    "yarn_with_betas": Variant("qwen2", YARN | BETAS),
    "yarn_without_a_factor": Variant("phi3", {"rope.scaling.factor": None}),
    "yarn_with_a_base_of_1": Variant("phi3", {"rope.freq_base": 1.0}),
    "yarn_between_pairs": Variant("gpt-oss", BETAS | {WINDOW: 2}),
    "yarn_truncated": Variant("gpt-oss", {"rope.scaling.yarn_truncate": True}),
    "yarn_not_truncated": Variant("phi3", {"rope.scaling.yarn_truncate": False}),
    "listed_recurrent_layers": Variant(
        "qwen35", {"full_attention_interval": None, "attention.recurrent_layers": [True, False]}
    ),
    "fast_decay": Variant("qwen35", vectors={"blk.0.ssm_a": [0.0, -3.0, -50.0, -1e6]}),
    "long_rope": Variant("phi3", LONG_ROPE | {"rope.scaling.type": None}, vectors=FACTORS),
    "long_rope_by_name": Variant("phi3", {"rope.scaling.type": "longrope"}, vectors=FACTORS),
}
