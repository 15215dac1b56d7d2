"""Takes the samples of each row that a results file still lacks."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from results import ENGINE, LIMIT, Measure, Results
from sides import Engine, LlamaCpp, Work
from trial import best_settings

MIB = 1 << 20
COST_TOKENS = (8, 32, 64, 128)
USES = ("prefill", "decode", "depth-prefill", "depth-decode", "parallel")

Side = TypeVar("Side")


def use_of(measure: Measure) -> str:
    """Which of a peer's settings apply."""
    if measure.sequences > 1:
        return "parallel"
    return f"depth-{measure.kind}" if measure.depth else measure.kind


def settings_fact(peer: str, use: str) -> str:
    return f"{peer} settings for {use}"


@dataclass
class Comparison:
    results: Results
    engine: Engine
    peers: list[LlamaCpp]
    turns: int

    def interleave(self, sides: Sequence[Side]) -> Iterator[tuple[int, Side]]:
        """A B C C B A, so that a steady drift in the machine's speed favours nobody."""
        for turn in range(self.turns):
            for side in reversed(sides) if turn % 2 else sides:
                yield turn, side

    def lacking_rounds(self, measure: Measure) -> list[int]:
        """The engine's own rows take one turn in each round."""
        turns = range(0, self.turns, 2)
        return [turn for turn in turns if not self.results.has(measure, ENGINE, turn)]

    def add(self, measure: Measure, side: str, turn: int, values: list[float]) -> None:
        self.results.add(measure, side, turn, values)
        figures = " ".join(f"{value:.2f}" for value in values)
        print(f"{measure.label()}: {side} {figures} {measure.unit()}", file=sys.stderr)

    def bench(self, work: Work, *flags: str) -> dict[str, Any]:
        report = self.engine.bench(work, *flags)
        self.results.state("cpu", report["cpu"])
        self.results.state("engine version", f"{report['version']}, kernels {report['kernels']}")
        return report

    def settings(self, peer: LlamaCpp, work: Work) -> dict[str, str]:
        facts = {m.kind: settings_fact(peer.name, use_of(m)) for m in work.measures()}
        if any(fact not in self.results.facts for fact in facts.values()):
            for kind, found in best_settings(peer, work).items():
                self.results.state(facts[kind], self.results.facts.get(facts[kind], found))
        return {kind: self.results.facts[fact] for kind, fact in facts.items()}

    def speed(self, work: Work) -> None:
        settings = {peer.name: self.settings(peer, work) for peer in self.peers}
        sides: list[Engine | LlamaCpp] = [self.engine, *self.peers]
        for turn, side in self.interleave(sides):
            lacking = [m for m in work.measures() if not self.results.has(m, side.name, turn)]
            if isinstance(side, LlamaCpp):
                self.time_peer(side, work, settings[side.name], lacking, turn)
            elif lacking:
                report = self.bench(work)
                for measure in lacking:
                    self.add(measure, ENGINE, turn, report[f"{measure.kind}_samples"])
                self.keep_memory(work, report)

    def time_peer(
        self, peer: LlamaCpp, work: Work, settings: dict[str, str], wanted: list[Measure], turn: int
    ) -> None:
        """Tests with the same settings share a process, and so its load and its fill."""
        for flags in dict.fromkeys(settings[measure.kind] for measure in wanted):
            measures = [measure for measure in wanted if settings[measure.kind] == flags]
            counts = {"prefill": 0, "decode": 0} | {m.kind: m.tokens for m in measures}
            speeds = peer.speeds(replace(work, **counts), flags)
            if peer.version:
                self.results.state(f"{peer.name} version", peer.version)
            for measure in measures:
                self.add(measure, peer.name, turn, speeds[measure.kind])

    def start(self) -> None:
        measure = Measure("start")
        sides: list[Engine | LlamaCpp] = [self.engine]
        sides += [peer for peer in self.peers if peer.start_program()]
        for turn, side in self.interleave(sides):
            if not self.results.has(measure, side.name, turn):
                self.add(measure, side.name, turn, [side.first_token()])

    def keep_memory(self, work: Work, report: dict[str, Any]) -> None:
        """The peak does not vary, so any one prefill from an empty cache gives it."""
        if work.prefill and not work.depth and not self.results.has(Measure("memory"), ENGINE, 0):
            limit = 1.1 * report["file_bytes"] + report["cache_bytes"] + 64 * MIB
            self.add(Measure("memory"), LIMIT, 0, [limit / MIB])
            self.add(Measure("memory"), ENGINE, 0, [report["peak_memory_bytes"] / MIB])

    def memory(self, work: Work) -> None:
        if not self.results.has(Measure("memory"), ENGINE, 0):
            self.keep_memory(work, self.bench(work))

    def bandwidth(self, work: Work) -> None:
        measure = Measure("bandwidth")
        for turn in self.lacking_rounds(measure):
            report = self.bench(work, "--profile")
            self.add(measure, LIMIT, turn, [report["ceilings"]["bytes_per_second"] / 1e9])
            self.add(measure, ENGINE, turn, [report["decode_profile"]["total"]["gb_per_second"]])

    def cost(self) -> None:
        for turn in range(0, self.turns, 2):
            for measure in (Measure("cost", tokens) for tokens in COST_TOKENS):
                if turn in self.lacking_rounds(measure):
                    # Short runs repeat, so that the median is not of a cold one.
                    work = Work(measure.tokens, 0, repetitions=3 if measure.tokens < 64 else 1)
                    rates = self.bench(work)["prefill_samples"]
                    self.add(measure, ENGINE, turn, [1000 / rate for rate in rates])
