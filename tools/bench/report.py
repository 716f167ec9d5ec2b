#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0
"""Summarises benchmark results, and writes bench.json and bench.svg.

Each line of standard input compares us with a peer, in samples paired by round:

  {"group": "plain", "case": "4K read", "unit": "IOPS", "peer": "rxe",
   "ours": [31, 29], "theirs": [20, 21], "target": 1.5}

Higher is better unless "is_cost" is true, and the target is a ratio or null. A missed
target is reported, but is no failure: timings depend on the machine.
"""

import argparse
import json
import math
import sys
from dataclasses import asdict, dataclass
from html import escape
from itertools import groupby
from pathlib import Path
from statistics import median, quantiles

CHART_WIDTH = 860
LABEL_WIDTH = 300
PLOT_WIDTH = 480
ROW_HEIGHT = 18
COLOURS = {"met": "#2b7bba", "MISSED": "#d9822b", "": "#9aa5b1"}


def quartiles(samples: list[float]) -> tuple[float, float]:
    if len(samples) == 1:
        return samples[0], samples[0]
    lower, _, upper = quantiles(samples, method="inclusive")
    return lower, upper


def describe(samples: list[float]) -> str:
    """The median, and half the interquartile range as a share of it."""
    middle = median(samples)
    lower, upper = quartiles(samples)
    digits = 0 if middle >= 100 else 1 if middle >= 10 else 2
    return f"{middle:7.{digits}f} ±{(upper - lower) / 2 / middle:<4.0%}"


@dataclass(frozen=True)
class Comparison:
    group: str
    case: str
    unit: str
    peer: str
    ours: list[float]
    theirs: list[float]
    target: float | None
    is_cost: bool = False

    def __post_init__(self) -> None:
        if not self.ours or len(self.ours) != len(self.theirs):
            raise ValueError("the samples are not in pairs")
        if not all(0 < sample < math.inf for sample in self.ours + self.theirs):
            raise ValueError("a sample is not a positive number")

    @property
    def ratios(self) -> list[float]:
        return [ours / theirs for ours, theirs in zip(self.ours, self.theirs, strict=True)]

    @property
    def ratio(self) -> float:
        """Taken round by round, so that a change in the machine's load cancels out."""
        return median(self.ratios)

    @property
    def verdict(self) -> str:
        if self.target is None:
            return ""
        is_met = self.ratio <= self.target if self.is_cost else self.ratio >= self.target
        return "met" if is_met else "MISSED"

    def row(self) -> str:
        lower, upper = quartiles(self.ratios)
        target = "" if self.target is None else f"target {self.target:g}x {self.verdict}"
        return (
            f"  {self.case:<28} {describe(self.ours)} vs {describe(self.theirs)} "
            f"{self.unit:<6} {self.ratio:5.2f}x {self.peer} ({lower:.2f}-{upper:.2f})  {target}"
        ).rstrip()

    def summary(self) -> dict[str, object]:
        return asdict(self) | {
            "ours_median": median(self.ours),
            "theirs_median": median(self.theirs),
            "ratio": self.ratio,
            "ratio_quartiles": quartiles(self.ratios),
            "met": None if self.target is None else self.verdict == "met",
        }


def svg_text(x: float, y: float, text: str, attributes: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {attributes}>{escape(text)}</text>'


def svg_path(steps: str, colour: str, width: int = 1) -> str:
    return f'<path d="{steps}" stroke="{colour}" stroke-width="{width}"/>'


def chart(results: list[Comparison]) -> str:
    """A bar for each ratio, from 1x on a logarithmic axis, with its quartiles and target."""
    extremes = [ratio for result in results for ratio in quartiles(result.ratios)]
    extremes += [result.target for result in results if result.target]
    first = math.floor(math.log2(min(0.5, *extremes)))
    last = math.ceil(math.log2(max(2, *extremes)))

    def x(ratio: float) -> int:
        return round(LABEL_WIDTH + PLOT_WIDTH * (math.log2(ratio) - first) / (last - first))

    rows = []
    y = 2 * ROW_HEIGHT
    for group, members in groupby(results, lambda result: result.group):
        y += ROW_HEIGHT + 6
        rows.append(svg_text(8, y + 4, group, 'font-weight="bold"'))
        for result in members:
            y += ROW_HEIGHT
            lower, upper = quartiles(result.ratios)
            rows += [
                svg_text(16, y + 4, f"{result.case} / {result.peer}"),
                svg_path(f"M{x(1)} {y}H{x(result.ratio)}", COLOURS[result.verdict], 12),
                svg_path(f"M{x(lower)} {y}H{x(upper)}", "black"),
                svg_text(CHART_WIDTH - 16, y + 4, f"{result.ratio:.2f}x", 'text-anchor="end"'),
            ]
            if result.target:
                rows.append(svg_path(f"M{x(result.target)} {y - 8}v16", "black", 2))

    height = y + ROW_HEIGHT
    legend = (
        "Median ratio to the peer; higher is better, but for costs. Line: quartiles. Tick: target."
    )
    axis = [svg_text(8, ROW_HEIGHT, legend)]
    for ratio in (2.0**power for power in range(first, last + 1)):
        axis.append(svg_text(x(ratio), 2 * ROW_HEIGHT + 4, f"{ratio:g}x", 'text-anchor="middle"'))
        axis.append(svg_path(f"M{x(ratio)} {2 * ROW_HEIGHT + 10}V{height}", "#d0d5da"))
    return "\n".join(
        [
            "<!-- SPDX-License-Identifier: GPL-2.0 -->",
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{CHART_WIDTH}" height="{height}"'
            ' font-family="sans-serif" font-size="12">',
            '<rect width="100%" height="100%" fill="white"/>',
            *axis,
            *rows,
            "</svg>\n",
        ]
    )


def read_and_print() -> list[Comparison]:
    results: list[Comparison] = []
    for number, line in enumerate(sys.stdin, 1):
        try:
            result = Comparison(**json.loads(line))
        except (TypeError, ValueError) as error:
            sys.exit(f"rsig: result {number} is malformed: {error}")
        if not results or results[-1].group != result.group:
            print(result.group)
        print(result.row(), flush=True)
        results.append(result)
    return results


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path, help="receives bench.json and bench.svg")
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)

    results = read_and_print()
    if not results:
        sys.exit("rsig: there are no results")
    summaries = [result.summary() for result in results]
    (folder / "bench.json").write_text(json.dumps(summaries, indent=1) + "\n")
    (folder / "bench.svg").write_text(chart(results))
    verdicts = [result.verdict for result in results]
    print(f"{verdicts.count('met')} targets met, {verdicts.count('MISSED')} missed")


if __name__ == "__main__":
    main()
