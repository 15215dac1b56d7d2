"""Compares the engine's logits, at every position, with Transformers' in float32.

usage: float32.py LOGITS FOLDER [MODEL.gguf]

LOGITS is from `engine perplexity --save-logits`, and FOLDER holds the Hugging Face model. With a
GGUF file, its weights are dequantized by the `gguf` package and replace the folder's.
"""

import json
import math
import struct
import sys
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

import gguf

MAX_KL = 2e-5


@dataclass
class Agreement:
    positions: int
    mean_kl: float
    same_top: float
    ppl: float
    float32_ppl: float
    median_kl: float

    def check(self) -> None:
        """The bounds that SOVEREIGN.md promises."""
        assert self.mean_kl <= MAX_KL, self
        assert self.same_top >= 0.997, self
        assert abs(self.ppl / self.float32_ppl - 1) <= 0.0005, self


def load_folder(folder: Path) -> Any:
    return transformers.AutoModelForCausalLM.from_pretrained(
        folder, dtype=torch.float32, attn_implementation="eager"
    ).eval()


# Transformers stacks a Granite expert's gate and up rows as one matrix.
MIXTURE = {
    "block_sparse_moe.router.weight": ["ffn_gate_inp"],
    "block_sparse_moe.experts.gate_up_proj": ["ffn_gate_exps", "ffn_up_exps"],
    "block_sparse_moe.experts.down_proj": ["ffn_down_exps"],
}


def take_llama_weights(model: Any, path: Path) -> None:
    """Also of a `granitemoe`, which is a Llama but for its scales and experts."""
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, model.config.num_hidden_layers)
    tensors = {tensor.name: tensor for tensor in gguf.GGUFReader(path).tensors}

    def take(name: str) -> Any:
        tensor = tensors.pop(name)
        return np.array(gguf.dequantize(tensor.data, tensor.tensor_type), dtype=np.float32)

    for name, parameter in model.named_parameters():
        *_, layer, rest = name.split(".", 3)
        if stems := MIXTURE.get(rest):
            weights = np.concatenate([take(f"blk.{layer}.{stem}.weight") for stem in stems], -2)
        else:
            weights = take(str(names.get_name(name, try_suffixes=(".weight", ".bias"))))
        if "q_proj" in name or "k_proj" in name:
            # GGUF pairs adjacent channels for RoPE, where Transformers pairs a head's halves.
            pairs = weights.reshape(
                -1, model.model.layers[0].self_attn.head_dim // 2, 2, weights.shape[-1]
            )
            weights = pairs.swapaxes(1, 2).reshape(weights.shape)
        parameter.data = torch.from_numpy(weights).reshape(parameter.shape)
    assert not tensors, f"unused tensors: {list(tensors)}"


def compare(saved: Path, model: Any) -> dict[str, Agreement]:
    """Agreement over each chunk's first half, its second half, and the whole."""
    with saved.open("rb") as file:
        magic, vocabulary, context, chunks, bits = struct.unpack("<8s4I", file.read(24))
    assert magic == b"ILOGITS1"
    numbers = np.memmap(saved, "<i4", "r", offset=24)
    tokens = torch.tensor(numbers[: chunks * context].reshape(chunks, context), dtype=torch.long)
    logits = numbers[chunks * context :].reshape(chunks, context, vocabulary)
    figures = []
    for chunk, ids in enumerate(tokens):
        with torch.no_grad():
            theirs = model(ids[None]).logits[0, :-1].double().log_softmax(-1)
        ours = torch.from_numpy(logits[chunk, :-1] / 2.0**bits).log_softmax(-1)
        kl = (theirs.exp() * (theirs - ours)).sum(-1)
        same = (theirs.argmax(-1) == ours.argmax(-1)).double()
        losses = [-scores.gather(-1, ids[1:, None])[:, 0] for scores in (ours, theirs)]
        figures.append(torch.stack([kl, same, *losses]))

    def over(positions: slice) -> Agreement:
        part = torch.stack(figures)[:, :, positions]
        kl, same, loss, float32_loss = part.mean((0, 2)).tolist()
        perplexities = math.exp(loss), math.exp(float32_loss)
        return Agreement(part[:, 0].numel(), kl, same, *perplexities, part[:, 0].median().item())

    half = context // 2
    return {"first": over(slice(half)), "second": over(slice(half, None)), "all": over(slice(None))}


def main(arguments: list[str]) -> None:
    if len(arguments) not in (2, 3):
        sys.exit(__doc__)
    model = load_folder(Path(arguments[1]))
    if len(arguments) == 3:
        take_llama_weights(model, Path(arguments[2]))
    for part, agreement in compare(Path(arguments[0]), model).items():
        print(json.dumps({"part": part, **asdict(agreement)}))


if __name__ == "__main__":
    main(sys.argv[1:])
