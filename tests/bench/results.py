"""A results file: one JSON object to a line, each written as soon as it is known."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

ENGINE, LIMIT = "engine", "limit"  # the sides that are not peers


class BenchError(Exception):
    """Its text is one line for the user."""


@dataclass(frozen=True)
class Measure:
    """One line of the table."""

    kind: str  # prefill, decode, start, memory, bandwidth or cost
    tokens: int = 0
    depth: int = 0
    sequences: int = 1

    def label(self) -> str:
        if self.sequences > 1:
            return f"Decode, {self.sequences} sequences of {self.tokens} tokens"
        at_depth = f" at depth {self.depth:,}" if self.depth else ""
        return {
            "prefill": f"Prefill, {self.tokens} tokens{at_depth}",
            "decode": f"Decode, {self.tokens} tokens{at_depth}",
            "start": "Start to first token",
            "memory": "Peak memory",
            "bandwidth": "Reads while decoding",
            "cost": f"Cost per token, prefill of {self.tokens}",
        }[self.kind]

    def unit(self) -> str:
        units = {"start": "ms", "memory": "MiB", "bandwidth": "GB/s", "cost": "ms"}
        return units.get(self.kind, "tokens/s")


class Results:
    """Facts about the setup, and samples. A turn is one visit to every side: half a round."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.facts: dict[str, str] = {}
        self.samples: dict[Measure, dict[str, dict[int, list[float]]]] = {}
        text = path.read_text(errors="replace") if path.exists() else ""
        for number, line in enumerate(text.splitlines(), 1):
            try:
                self._keep(json.loads(line))
            except (ValueError, KeyError, TypeError):
                raise BenchError(f"{path}: line {number} is not a result") from None

    def _keep(self, record: dict) -> None:
        if "fact" in record:
            self.facts[record["fact"]] = record["value"]
        else:
            sides = self.samples.setdefault(Measure(**record["measure"]), {})
            sides.setdefault(record["side"], {})[record["turn"]] = record["values"]

    def _append(self, record: dict) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.path.open("a") as file:
            file.write(json.dumps(record) + "\n")
        self._keep(record)

    def state(self, fact: str, value: str) -> None:
        """Records the fact, or refuses to mix samples from two setups."""
        if fact not in self.facts:
            self._append({"fact": fact, "value": value})
        elif self.facts[fact] != value:
            raise BenchError(f"{self.path} has {fact} '{self.facts[fact]}', not '{value}'")

    def has(self, measure: Measure, side: str, turn: int) -> bool:
        return turn in self.samples.get(measure, {}).get(side, {})

    def add(self, measure: Measure, side: str, turn: int, values: list[float]) -> None:
        self._append({"measure": asdict(measure), "side": side, "turn": turn, "values": values})

    def values(self, measure: Measure, side: str) -> list[float]:
        turns = self.samples.get(measure, {}).get(side, {})
        return [value for values in turns.values() for value in values]

    def peers(self) -> list[str]:
        sides = (side for sides in self.samples.values() for side in sides)
        return [side for side in dict.fromkeys(sides) if side not in (ENGINE, LIMIT)]


def read_results(path: Path) -> Results:
    results = Results(path)
    if not results.samples:
        raise BenchError(f"{path} holds no samples")
    return results
