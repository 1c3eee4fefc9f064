"""Draws the geometric means of the saved query suites as an SVG bar chart."""

import json
from pathlib import Path

from bench.harness import COLUMNAR, DUCKDB, HEAP
from bench.report import Report, format_number
from bench.timing import geometric_mean

TITLES = {
    "scan": "Filter and aggregate",
    "weblog": "Web analytics",
    "tpch": "TPC-H joins",
    "analyst": "Windows, percentiles and subtotals",
    "tpcds": "TPC-DS",
    "events": "jsonb, uuids and text, with default settings",
}
BARS = {HEAP: ("heap", "#9aa0a6"), COLUMNAR: ("columnar", "#336791"), DUCKDB: ("DuckDB", "#d9a520")}
WIDTH, LEFT, LONGEST, LINE = 640, 90, 460, 22


def text(x: float, y: float, content: str, attributes: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y + 15:.0f}" {attributes}>{content}</text>'


def draw_chart(folder: Path) -> None:
    shapes = [text(12, 6, "Query time, geometric mean; shorter is better")]
    y = LINE + 14
    for suite, title in TITLES.items():
        saved = folder / f"{suite}-queries.json"
        if not saved.exists():
            continue
        report = Report(milliseconds=json.loads(saved.read_text())["milliseconds"])
        means = {engine: mean for engine in BARS if (mean := geometric_mean(report, engine))}
        heading = f"{title} ({len(report.milliseconds)} queries)"
        shapes.append(text(12, y, heading, 'font-weight="bold"'))
        y += LINE
        for engine, mean in means.items():
            label, colour = BARS[engine]
            length = max(1, LONGEST * mean / max(means.values()))
            shapes += [
                text(LEFT - 8, y, label, 'text-anchor="end"'),
                f'<rect x="{LEFT}" y="{y + 2}" width="{length:.1f}" height="17" fill="{colour}"/>',
                text(LEFT + length + 6, y, format_number(mean, "ms")),
            ]
            y += LINE
        y += 10
    (folder / "benchmarks.svg").write_text("\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{y}"'
        ' font-family="sans-serif" font-size="13" fill="#202124">',
        f'<rect width="{WIDTH}" height="{y}" fill="white"/>', *shapes, "</svg>\n",
    ]))
