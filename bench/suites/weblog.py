"""Dashboard queries on one wide table of page views."""

import statistics
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from bench.harness import COLUMNAR, DEFAULT_SETTINGS, DUCKDB, HEAP, Dataset, Harness
from bench.processes import measure_cpu
from bench.report import Figure, Report
from bench.timing import mean_figure, query_ratios, read_queries, time_queries, worst_figure
from bench.tpc_data import lineitem_dataset, tpc_queries
from bench.workload import Part, measure_cancel, measure_engines, measure_growth
from scripts.postgres import CHECKOUT, run

ROWS = 10_000_000
LONG_QUERY_MILLISECONDS = 200


def weblog_dataset(harness: Harness, rows: int) -> Dataset:
    def generate(folder: Path) -> None:
        run("gcc", "-O2", "-o", "generate", CHECKOUT / "bench/weblog_generate.c", "-lm", cwd=folder)
        run("sh", "-c", f"./generate {rows} >views.csv", cwd=folder)
        (folder / "views.sql").write_text(read_queries("weblog_table")["views"])

    name = f"weblog_{rows}"
    return Dataset(name, harness.generated(name, generate), ["views"])


def workload(harness: Harness) -> list[tuple[Dataset, Mapping[str, str]]]:
    return [(weblog_dataset(harness, harness.scaled(ROWS)), read_queries("weblog"))]


def measure_q1(harness: Harness) -> Report:
    dataset = lineitem_dataset(harness)
    with harness.sessions(dataset, harness.engines) as sessions:
        report = time_queries(harness, sessions, {"q1": tpc_queries(dataset)["q1"]})
    report.figures = [mean_figure(report, "TPC-H Q1, time against DuckDB", COLUMNAR, DUCKDB,
                                  ("at most", 1.25))]
    return report


def measure_parallel(harness: Harness) -> Report:
    dataset = weblog_dataset(harness, harness.scaled(ROWS))
    with harness.sessions(dataset, [COLUMNAR]) as two, \
            harness.connect(dataset.name, COLUMNAR) as one:
        one.execute("SET max_parallel_workers_per_gather = 0")
        report = time_queries(harness, {"two": two[COLUMNAR], "one": one}, read_queries("weblog"))
    gains = {name: gain for name, gain in query_ratios(report, "one", "two").items()
             if report.milliseconds[name]["one"] > LONG_QUERY_MILLISECONDS}
    report.figures = [
        Figure("Two processes against one, geometric mean",
               statistics.geometric_mean(gains.values()) if gains else None, "x", ("at least", 1.7),
               f"{len(gains)} queries over {LONG_QUERY_MILLISECONDS} ms in one process"),
        worst_figure(gains, "Two processes against one, worst query", ("at least", 1.7)),
    ]
    return report


def measure_defaults(harness: Harness) -> Report:
    dataset = weblog_dataset(harness, harness.scaled(ROWS // 10))
    with harness.sessions(dataset, [HEAP, COLUMNAR]) as sessions:
        for session in sessions.values():
            session.execute(*DEFAULT_SETTINGS)
        report = time_queries(harness, sessions, read_queries("weblog"))
    report.figures = [worst_figure(query_ratios(report, COLUMNAR, HEAP),
                                   "Worst time against heap with default settings", ("at most", 1))]
    return report


PARTS: dict[str, Part] = {
    "queries": partial(measure_engines, workload=workload, mean=0.45, worst=1.25),
    "q1": measure_q1,
    "parallel": measure_parallel,
    "cpu": partial(measure_cpu, workload=workload),
    "growth": partial(measure_growth, workload=workload, bound=12),
    "defaults": measure_defaults,
    "cancel": partial(measure_cancel, workload=workload),
}
