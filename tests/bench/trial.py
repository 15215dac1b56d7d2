"""Finds a peer's fastest settings in short runs."""

import sys
from dataclasses import replace

from results import BenchError
from sides import LlamaCpp, Speeds, Work

LEAST_GAIN = 1.01  # a change must win by this, since differing settings cost a second process


def shortened(work: Work) -> Work:
    prefill = min(work.prefill, 256)
    depth = min(work.depth, 4 * prefill or 1024)
    decode = min(work.decode, 32 if work.sequences == 1 else 8)
    depth -= depth % max(prefill, 1)
    return replace(work, prefill=prefill, decode=decode, depth=depth, repetitions=1)


def best_settings(peer: LlamaCpp, work: Work) -> dict[str, str]:
    """For prefill and for decode. Changes one setting at a time, and keeps each gain."""
    choices, short = peer.choices(work), shortened(work)
    defaults = [values[0] for values in choices]
    tried: dict[str, Speeds] = {}

    def join(settings: list[str]) -> str:
        return " ".join(filter(None, settings))

    def speed(settings: list[str], kind: str) -> float:
        text = join(settings)
        if text not in tried:
            try:
                tried[text] = peer.speeds(short, text)
                print(f"trial: {peer.name} {text}: {tried[text]}", file=sys.stderr)
            except BenchError as error:
                if settings == defaults:
                    raise
                tried[text] = {}
                print(f"trial: passing over {error}", file=sys.stderr)
        return max(tried[text].get(kind, [0]))

    best = {measure.kind: defaults for measure in work.measures()}
    for index, values in enumerate(choices):
        for kind in best:
            for value in values[1:]:
                changed = [*best[kind][:index], value, *best[kind][index + 1 :]]
                if LEAST_GAIN * speed(best[kind], kind) < speed(changed, kind):
                    best[kind] = changed
    return {kind: join(settings) for kind, settings in best.items()}
