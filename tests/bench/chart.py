"""Draws results files as one SVG chart: a panel for each kind of work, a bar for each side."""

import argparse
import statistics
import sys
from html import escape
from pathlib import Path

from results import ENGINE, BenchError, Measure, Results, read_results
from table import ordered

# Mid-tones, with a contrast of at least 3 to 1 on white and on near-black pages alike.
INK = "#767e87"
COLOURS = ("#2f81f7", "#8b949e", "#c9761c", "#2ea043", "#a371f7")
MARGIN, LETTER_WIDTH, PANEL_WIDTH, LONGEST_BAR = 8, 8, 340, 225
BAR, GROUP_GAP, TITLE_HEIGHT, LEGEND_HEIGHT = 16, 12, 34, 30


def text(x: float, y: float, words: str, more: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}"{more and " " + more}>{escape(words)}</text>'


def bar(x: float, y: float, length: float, colour: str) -> str:
    return f'<rect x="{x}" y="{y}" width="{length:.1f}" height="{BAR - 3}" fill="{colour}"/>'


def medians(results: Results, measure: Measure, sides: list[str]) -> dict[str, float]:
    samples = {side: results.values(measure, side) for side in sides}
    return {side: statistics.median(values) for side, values in samples.items() if values}


def group(x: int, y: int, speeds: dict[str, float], sides: list[str]) -> list[str]:
    """Scaled to its own fastest side, as models differ in speed far more than engines do."""
    shapes = []
    peers = [speed for side, speed in speeds.items() if side != ENGINE]
    for side, speed in speeds.items():
        index, length = sides.index(side), LONGEST_BAR * speed / max(speeds.values())
        label, style = f"{speed:.{1 if speed < 100 else 0}f}", ""
        if side == ENGINE:
            label += f" ({speed / max(peers):.2f}×)" if peers else ""
            style = f'font-weight="bold" fill="{COLOURS[0]}"'
        shapes.append(bar(x, y + index * BAR, length, COLOURS[index % len(COLOURS)]))
        shapes.append(text(x + length + 5, y + index * BAR + 11, label, style))
    return shapes


def legend(sides: list[str]) -> list[str]:
    shapes, x = [], MARGIN
    for index, side in enumerate(sides):
        shapes += [bar(x, MARGIN, BAR, COLOURS[index % len(COLOURS)]), text(x + 21, 19, side)]
        x += 32 + LETTER_WIDTH * len(side)
    return [*shapes, text(x + 10, 19, "Median tokens per second (ratio to the faster peer)")]


def chart(models: dict[str, Results]) -> str:
    sides = list(dict.fromkeys([ENGINE, *(p for r in models.values() for p in r.peers())]))
    found = (m for results in models.values() for m in ordered(results, ("prefill", "decode")))
    measures = list(dict.fromkeys(found))
    if not measures:
        raise BenchError("no prefill or decode samples to draw")
    shapes, y = legend(sides), LEGEND_HEIGHT
    left = 2 * MARGIN + LETTER_WIDTH * max(map(len, models))
    for first in range(0, len(measures), 2):
        panels = {left + i * PANEL_WIDTH: m for i, m in enumerate(measures[first:][:2])}
        shapes += [text(x, y + 24, m.label(), 'font-weight="bold"') for x, m in panels.items()]
        y += TITLE_HEIGHT
        for name, results in models.items():
            speeds = {x: medians(results, measure, sides) for x, measure in panels.items()}
            if any(speeds.values()):
                shapes.append(text(MARGIN, y + len(sides) * BAR / 2 + 3, name))
                shapes += [shape for x in panels for shape in group(x, y, speeds[x], sides)]
                y += len(sides) * BAR + GROUP_GAP
    width = left + 2 * PANEL_WIDTH
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{y}" role="img" '
        f'viewBox="0 0 {width} {y}" font-family="sans-serif" font-size="13" fill="{INK}">'
    )
    title = f"<title>Tokens per second of {escape(', '.join(sides))}</title>"
    return "\n".join([head, title, *shapes, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", nargs="+", metavar="[NAME=]RESULTS")
    parser.add_argument("-o", "--output", type=Path, default=Path("docs/performance.svg"))
    args = parser.parse_args()
    try:
        models = {}
        for word in args.results:
            name, _, path = word.rpartition("=")
            models[name or Path(path).stem] = read_results(Path(path))
        args.output.write_text(chart(models), encoding="utf-8")
    except (BenchError, OSError) as error:
        sys.exit(f"chart: {error}")


if __name__ == "__main__":
    main()
