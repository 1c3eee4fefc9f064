"""Measurements beside their targets, as Markdown and as JSON."""

import json
import operator
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path

COMPARISONS: dict[str, Callable[[float, float], bool]] = {
    "at most": operator.le,
    "at least": operator.ge,
    "under": operator.lt,
}

Target = tuple[str, float]  # a key of COMPARISONS, and the bound


def format_number(value: float | None, unit: str = "") -> str:
    """Three significant digits, or more where they are whole."""
    if value is None:
        return "-"
    digits = f"{value:,.0f}" if value >= 99.95 else f"{value:.3g}"
    return digits + (unit if unit in ("", "x") else f" {unit}")


def ratio(top: float | None, bottom: float | None) -> float | None:
    return top / bottom if top is not None and bottom else None


def describe(values: Mapping[str, float | None], unit: str) -> str:
    return "; ".join(f"{name} {format_number(value, unit)}" for name, value in values.items())


def markdown_table(rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows)]
    lines = [rows[0], ["-" * width for width in widths], *rows[1:]]
    return "".join(
        "| " + " | ".join(cell.ljust(width) for cell, width in zip(line, widths)) + " |\n"
        for line in lines
    )


@dataclass(frozen=True)
class Figure:
    """One row of a report. Its value is None when an engine that it needs did not run."""

    name: str
    value: float | None
    unit: str
    target: Target | None = None
    detail: str = ""

    def cells(self) -> list[str]:
        target = verdict = ""
        if self.target:
            comparison, bound = self.target
            target = f"{comparison} {format_number(bound, self.unit)}"
            if self.value is not None:
                verdict = "yes" if COMPARISONS[comparison](self.value, bound) else "NO"
        return [self.name, format_number(self.value, self.unit), target, verdict, self.detail]


@dataclass
class Report:
    """What one part of a suite found."""

    figures: list[Figure] = field(default_factory=list)
    milliseconds: dict[str, dict[str, float]] = field(default_factory=dict)  # by query, contender
    failures: list[str] = field(default_factory=list)  # wrong answers, errors and timeouts
    notes: list[str] = field(default_factory=list)

    def extend(self, other: "Report") -> None:
        self.figures += other.figures
        self.milliseconds |= other.milliseconds
        self.failures += other.failures
        self.notes += other.notes

    def check(self, what: str, actual: object, expected: object) -> None:
        if actual != expected:
            self.failures.append(f"{what}: {actual}, expected {expected}")

    def query_table(self) -> str:
        """The contender named columnar, or else the last, is compared with each of the others."""
        names = list(dict.fromkeys(name for times in self.milliseconds.values() for name in times))
        subject = "columnar" if "columnar" in names else names[-1]
        others = [name for name in names if name != subject]
        rows = [["Query", *(f"{n}, ms" for n in names), *(f"{subject} / {n}" for n in others)]]
        for query, times in self.milliseconds.items():
            ratios = [format_number(ratio(times.get(subject), times.get(n)), "x") for n in others]
            rows.append([query, *(format_number(times.get(name)) for name in names), *ratios])
        return markdown_table(rows)

    def markdown(self) -> str:
        blocks = [self.query_table()] if any(self.milliseconds.values()) else []
        if self.figures:
            blocks.append(figure_table(self.figures))
        blocks += [f"{note}\n" for note in self.notes]
        return "\n".join([*blocks, *(f"FAILED: {failure}\n" for failure in self.failures)])

    def save(self, folder: Path, name: str, conditions: Mapping[str, object]) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{name}.md").write_text(self.markdown())
        (folder / f"{name}.json").write_text(json.dumps({**conditions, **asdict(self)}, indent=1))


def figure_table(figures: list[Figure]) -> str:
    header = ["Figure", "Measured", "Target", "Met", "Detail"]
    return markdown_table([header, *(figure.cells() for figure in figures)])
