"""Prints the JSON of compare.py or frozen.py as a Markdown table, and draws it as a bar chart.

python chart.py RESULTS.json [--svg FILE]
"""

import argparse
import html
import json
import math
from pathlib import Path

from compare import Report, geometric_mean, groups, speedup

TITLES = {"tf": "TF", "xla": "XLA", "onnxruntime": "ONNX Runtime", "openvino": "OpenVINO"}
WIDTH, LEFT, RIGHT, ROW = 640, 190, 60, 20


def speedup_over_best(report: Report) -> float:
    return speedup(report, tuple(runner for runner in report if runner != "tf2hlo"))


def speedups(reports: dict[str, Report]) -> dict[str, float]:
    """For each workload, with the geometric mean after each group."""
    rows = {}
    for title, group in groups(reports).items():
        ratios = {name: speedup_over_best(report) for name, report in group.items()}
        rows |= {**ratios, f"geometric mean, {title}": geometric_mean(list(ratios.values()))}
    return rows


def milliseconds(figures: dict[str, float]) -> str:
    if "ms" not in figures:
        return "failed"
    return f"{figures['ms']:.3g}" if figures["ms"] < 100 else f"{figures['ms']:.0f}"


def table(reports: dict[str, Report]) -> str:
    runners = list(next(iter(reports.values())))
    rows = [
        ["Workload", *(f"{TITLES.get(r, r)} (ms)" for r in runners), "Over the fastest peer"],
        ["---", *["---:"] * (len(runners) + 1)],
    ]
    for name, ratio in speedups(reports).items():
        shown = f"{ratio:.2f}\N{MULTIPLICATION SIGN}"
        if name in reports:
            rows.append([f"`{name}`", *(milliseconds(reports[name][r]) for r in runners), shown])
        else:
            rows.append([f"**{name}**", *[""] * len(runners), f"**{shown}**"])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def chart(reports: dict[str, Report]) -> str:
    """Bars grow from 1 on a logarithmic axis, so a loss looks as large as an equal gain."""
    rows = speedups(reports)
    powers = [math.log2(ratio) for ratio in rows.values() if ratio]
    low, high = math.floor(min([0, *powers])), math.ceil(max([1, *powers]))
    height = ROW * (len(rows) + 3)

    def x_of(power: float) -> float:
        return round(LEFT + (WIDTH - LEFT - RIGHT) * (power - low) / (high - low), 1)

    def text(x: float, y: float, words: str, anchor: str = "start") -> str:
        return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{html.escape(words)}</text>'

    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}"'
        ' font-family="sans-serif" font-size="12">',
        '<rect width="100%" height="100%" fill="white"/>',
        text(LEFT, ROW, "tf2hlo's speed over the fastest peer (logarithmic)"),
    ]
    for power in range(low, high + 1):
        x, colour = x_of(power), "#ddd" if power else "#333"
        parts.append(f'<path d="M{x} {1.5 * ROW}V{height - 1.3 * ROW}" stroke="{colour}"/>')
        parts.append(text(x, height - ROW / 2, f"{2.0**power:g}", "middle"))
    for number, (name, ratio) in enumerate(rows.items()):
        y = ROW * (number + 1.75)
        left, right = sorted([x_of(0), x_of(math.log2(ratio or 1))])
        colour = "#4878b8" if name in reports else "#d9822b"
        parts += [
            text(LEFT - 8, y + 11, name, "end"),
            f'<path d="M{left} {y + 7}H{right}" stroke="{colour}" stroke-width="14"/>',
            text(right + 4, y + 11, f"{ratio:.2f}" if ratio else "failed"),
        ]
    return "\n".join([*parts, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("--svg", type=Path)
    options = parser.parse_args()
    reports = json.loads(options.results.read_text())
    print(table(reports))
    if options.svg:
        options.svg.write_text(chart(reports))


if __name__ == "__main__":
    main()
