#!/usr/bin/env python3
"""Draws the kernel ratios from outputs of compare.py as one SVG, a panel for each.

Usage: chart.py TITLE=FILE... >chart.svg
"""

import math
import sys
from html import escape
from pathlib import Path

ROW_HEIGHT = 20
LABEL_WIDTH = 120
PANEL_WIDTH = 330
TOP = 34
# The axis is logarithmic, so that twice as fast and twice as slow look alike.
LOWEST_RATIO = 0.5
PIXELS_PER_DOUBLING = 55
AHEAD, BEHIND = "#2b6cb0", "#c05621"


def kernel_ratios(report: Path) -> dict[str, float]:
    section = report.read_text().split("kernel (us)")[1].split("kernel: geomean")[0]
    rows = [line.split() for line in section.splitlines()[1:]]
    return {row[0]: float(row[-1]) for row in rows}


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(words)}</text>'


def panel(left: int, title: str, names: list[str], ratios: dict[str, float]) -> list[str]:
    def position(ratio: float) -> float:
        return left + PIXELS_PER_DOUBLING * math.log2(ratio / LOWEST_RATIO)

    even = position(1)
    shapes = [text(left, TOP - 14, title, 'font-weight="bold"')]
    for index, name in enumerate(names):
        top, ratio = TOP + index * ROW_HEIGHT, ratios[name]
        start, end = sorted([even, position(ratio)])
        colour = AHEAD if ratio >= 1 else BEHIND
        shapes.append(f'<rect x="{start:.1f}" y="{top + 3}" width="{end - start:.1f}" height="14" fill="{colour}"/>')
        shapes.append(text(end + 5, top + 14, f"{ratio:.2f}"))
    return [*shapes, f'<path d="M{even:.0f} {TOP}v{len(names) * ROW_HEIGHT}" stroke="black"/>']


def main() -> None:
    arguments = (argument.rsplit("=", 1) for argument in sys.argv[1:])
    panels = {title: kernel_ratios(Path(file)) for title, file in arguments}
    if not panels:
        sys.exit(__doc__)
    names = list(next(iter(panels.values())))
    shapes = [text(8, TOP + index * ROW_HEIGHT + 14, name) for index, name in enumerate(names)]
    for index, (title, ratios) in enumerate(panels.items()):
        shapes += panel(LABEL_WIDTH + index * PANEL_WIDTH, title, names, ratios)
    size = f'width="{LABEL_WIDTH + len(panels) * PANEL_WIDTH}" height="{TOP + len(names) * ROW_HEIGHT + 8}"'
    print(f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">')
    print(f'<rect {size} fill="white"/>', *shapes, "</svg>", sep="\n")


if __name__ == "__main__":
    main()
