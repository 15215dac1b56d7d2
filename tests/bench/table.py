"""Prints results files as Markdown: medians with their range, and ratios."""

import argparse
import statistics
import sys
from pathlib import Path

from results import ENGINE, LIMIT, BenchError, Measure, Results, read_results

COMPARED = ("prefill", "decode", "start")
OWN = ("memory", "bandwidth", "cost")


def ordered(results: Results, kinds: tuple[str, ...]) -> list[Measure]:
    def place(m: Measure) -> tuple[int, ...]:
        return m.kind == "start", m.sequences, m.depth, kinds.index(m.kind), m.tokens

    return sorted((m for m in results.samples if m.kind in kinds), key=place)


def summary(values: list[float]) -> str:
    if not values:
        return ""
    median = statistics.median(values)
    decimals = 2 if median < 10 else 1 if median < 100 else 0
    middle, least, most = (f"{x:,.{decimals}f}" for x in (median, min(values), max(values)))
    return f"{middle} ({least} to {most})" if len(values) > 1 else middle


def ratio(ours: list[float], theirs: list[float]) -> float | None:
    return statistics.median(ours) / statistics.median(theirs) if ours and theirs else None


def markdown(lines: list[list[str]]) -> str:
    lines = [lines[0], ["---"] * len(lines[0]), *lines[1:]]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines) if lines[2:] else ""


def comparison(results: Results) -> str:
    peers = results.peers()
    several = len(peers) > 1
    header = ["Work", ENGINE, *peers, *(f"Ratio to {peer}" for peer in peers)]
    lines = [header + ["Ratio to the faster"] * several + ["Samples"]]
    for measure in ordered(results, COMPARED):
        samples = [results.values(measure, side) for side in (ENGINE, *peers)]
        ratios = [ratio(samples[0], theirs) for theirs in samples[1:]]
        least_flattering = max if measure.kind == "start" else min
        ratios += [least_flattering(filter(None, ratios), default=None)] * several
        counts = dict.fromkeys(str(len(values)) for values in samples if values)
        cells = [*map(summary, samples), *(f"{x:.2f}" if x else "" for x in ratios)]
        lines.append([f"{measure.label()} ({measure.unit()})", *cells, " or ".join(counts)])
    return markdown(lines)


def own_figures(results: Results) -> str:
    lines = [["Measure", ENGINE, "Limit", "Share"]]
    for measure in ordered(results, OWN):
        ours, limit = results.values(measure, ENGINE), results.values(measure, LIMIT)
        share = ratio(ours, limit)
        cells = [summary(ours), summary(limit), f"{share:.0%}" if share else ""]
        lines.append([f"{measure.label()} ({measure.unit()})", *cells])
    return markdown(lines)


def report(results: Results) -> str:
    facts = "".join(f"- {fact}: {value or 'none'}\n" for fact, value in results.facts.items())
    return "\n".join(filter(None, (comparison(results), own_figures(results), facts)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", nargs="+", type=Path)
    try:
        print("\n".join(report(read_results(path)) for path in parser.parse_args().results), end="")
    except (BenchError, OSError) as error:
        sys.exit(f"table: {error}")


if __name__ == "__main__":
    main()
