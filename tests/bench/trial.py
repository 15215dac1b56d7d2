"""Finds a peer's fastest settings in short runs."""

import sys
from dataclasses import replace

from results import BenchError
from sides import LlamaCpp, Speeds, Work

SAMPLES = 3  # of each setting, by turns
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
    tried: dict[str, list[Speeds]] = {}

    def join(settings: list[str]) -> str:
        return " ".join(filter(None, settings))

    def speed(settings: list[str], kind: str, samples: int) -> float:
        """The best sample, since noise only slows."""
        text = join(settings)
        runs = tried.setdefault(text, [])
        while len(runs) < samples and {} not in runs:
            try:
                runs.append(peer.speeds(short, text))
                print(f"trial: {peer.name} {text}: {runs[-1]}", file=sys.stderr)
            except BenchError as error:
                if settings == defaults:
                    raise
                runs.append({})
                print(f"trial: passing over {error}", file=sys.stderr)
        return max(max(run.get(kind, [0])) for run in runs)

    best = {measure.kind: defaults for measure in work.measures()}
    for index, values in enumerate(choices):
        for kind in best:
            for value in values[1:]:
                changed = [*best[kind][:index], value, *best[kind][index + 1 :]]
                for samples in range(1, SAMPLES + 1):
                    before, after = speed(best[kind], kind, samples), speed(changed, kind, samples)
                if LEAST_GAIN * before < after:
                    best[kind] = changed
    return {kind: join(settings) for kind, settings in best.items()}
