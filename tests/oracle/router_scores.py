"""Compares the routers' scores in a trace with Transformers' in float32, for a `granitemoe`.

usage: router_scores.py TRACE FOLDER [MODEL.gguf]

TRACE is from `engine trace --router-scores`. FOLDER and MODEL.gguf are as for float32.py.
"""

import json
import sys
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import float32
import torch


@dataclass
class Agreement:
    routings: int
    same_experts: float
    median_score_error: float
    median_weight_error: float  # where the experts are the same
    widest_flipped_gap: float  # from the last chosen to the next, where a token first differs


def float32_routings(model: Any, tokens: list[int]) -> list[Any]:
    """For each layer: the scores, and the weights and numbers of the chosen experts."""
    seen: list[Any] = []
    hooks = [
        layer.block_sparse_moe.router.register_forward_hook(lambda _, __, out: seen.append(out))
        for layer in model.model.layers
    ]
    with torch.no_grad():
        model.model(torch.tensor([tokens]))
    for hook in hooks:
        hook.remove()
    return seen


def compare(trace: str, model: Any) -> Agreement:
    lines = [line.split() for line in trace.splitlines()[1:]]
    tokens = [int(words[3]) for words in lines if words[2] == "token"]
    ours: dict[tuple[int, int], list[list[str]]] = {}
    for words in lines:
        if words[2] == "expert":
            ours.setdefault((int(words[0]), int(words[1])), []).append(words)
    theirs = float32_routings(model, tokens)
    score_errors, weight_errors, gaps, parted = [], [], [0.0], set()
    for (position, layer), experts in sorted(ours.items()):
        scores, weights, chosen = (part[position] for part in theirs[layer])
        score_errors.append((torch.tensor([float(w[5]) for w in experts]) - scores).abs().max())
        our_weights = {int(words[3]): float(words[7]) for words in experts if "weight" in words}
        if set(our_weights) == set(chosen.tolist()):
            in_order = torch.tensor([our_weights[e] for e in chosen.tolist()])
            weight_errors.append((in_order - weights).abs().max())
        elif position not in parted:
            parted.add(position)
            last, next_best = scores.topk(len(chosen) + 1).values[-2:]
            gaps.append(float(last - next_best))
    medians = [torch.stack(errors).median().item() for errors in (score_errors, weight_errors)]
    return Agreement(len(ours), len(weight_errors) / len(ours), *medians, max(gaps))


def main(arguments: list[str]) -> None:
    if len(arguments) not in (2, 3):
        sys.exit(__doc__)
    model = float32.load_folder(Path(arguments[1]))
    if len(arguments) == 3:
        float32.take_llama_weights(model, Path(arguments[2]))
    print(json.dumps(asdict(compare(Path(arguments[0]).read_text(), model))))


if __name__ == "__main__":
    main(sys.argv[1:])
