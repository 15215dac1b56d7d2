"""Makes Transformers choose the experts that the engine chose.

At a near tie either choice is right, and random experts are far apart, so one such token would hide
every other error. Where Transformers would choose otherwise, the gap shows how near the tie was.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any
from unittest import mock

import torch


@dataclass
class Ties:
    routings: int = 0
    overruled: int = 0
    widest_gap: float = 0  # between scores, from the best that is left out to the worst chosen


def choices_in(trace: str, experts: int) -> list[list[list[int]]]:
    """By layer and position. A shared expert is not among them."""
    chosen: dict[int, dict[int, list[int]]] = {}
    for words in map(str.split, trace.splitlines()[1:]):
        if words[2] == "expert" and "weight" in words and int(words[3]) < experts:
            chosen.setdefault(int(words[1]), {}).setdefault(int(words[0]), []).append(int(words[3]))
    return [list(positions.values()) for _, positions in sorted(chosen.items())]


@contextmanager
def following(trace: str, experts: int) -> Iterator[Ties]:
    """Every family's router calls torch.topk once, on its scores or on their softmax."""
    layers, ties = iter(choices_in(trace, experts)), Ties()

    def choose(scores: Any, *_: Any, **__: Any) -> tuple[Any, Any]:
        chosen = torch.tensor(next(layers))
        logarithms = scores.log() if scores.min() >= 0 else scores
        worst_chosen = logarithms.gather(-1, chosen).min(-1).values
        gaps = logarithms.scatter(-1, chosen, -torch.inf).max(-1).values - worst_chosen
        ties.routings += len(gaps)
        ties.overruled += int((gaps > 0).sum())
        ties.widest_gap = max(ties.widest_gap, float(gaps.max()))
        return scores.gather(-1, chosen), chosen

    with mock.patch("torch.topk", choose), mock.patch("torch.Tensor.topk", choose):
        yield ties
