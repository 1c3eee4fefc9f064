"""Dashboard queries on one wide table of page views."""

import contextlib
import statistics
import time
from dataclasses import replace
from pathlib import Path

from bench.harness import COLUMNAR, DUCKDB, HEAP, Dataset, Harness
from bench.report import Figure, Report
from bench.session import QueryError, Session
from bench.timing import (
    engine_figures,
    mean_figure,
    query_ratios,
    read_queries,
    time_queries,
    worst_figure,
)
from bench.tpch_data import lineitem_dataset, tpch_queries
from scripts.postgres import CHECKOUT, run

ROWS = 10_000_000
LONG_QUERY_MILLISECONDS = 200
# The shares of a query's time at which it is cancelled.
CANCEL_AT = (0.1, 0.3, 0.5, 0.7, 0.9)
CANCEL_MILLISECONDS = 100


def weblog_dataset(harness: Harness, rows: int) -> Dataset:
    def generate(folder: Path) -> None:
        run("gcc", "-O2", "-o", "generate", CHECKOUT / "bench/weblog_generate.c", "-lm", cwd=folder)
        run("sh", "-c", f"./generate {rows} >views.csv", cwd=folder)
        (folder / "views.sql").write_text(read_queries("weblog_table")["views"])

    name = f"weblog_{rows}"
    return Dataset(name, harness.generated(name, generate), ["views"])


def measure_queries(harness: Harness) -> Report:
    dataset = weblog_dataset(harness, harness.scaled(ROWS))
    with harness.sessions(dataset, harness.engines) as sessions:
        report = time_queries(harness, sessions, read_queries("weblog"))
    report.figures = [
        *engine_figures(report, 1),
        worst_figure(query_ratios(report, COLUMNAR, DUCKDB), "Worst time against DuckDB",
                     ("at most", 3)),
    ]
    return report


def measure_q1(harness: Harness) -> Report:
    dataset = lineitem_dataset(harness)
    with harness.sessions(dataset, harness.engines) as sessions:
        report = time_queries(harness, sessions, {"q1": tpch_queries(dataset)["q1"]})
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


def measure_growth(harness: Harness) -> Report:
    small, large = (weblog_dataset(harness, harness.scaled(rows)) for rows in (ROWS // 10, ROWS))
    with harness.sessions(small, [COLUMNAR]) as tenth, harness.sessions(large, [COLUMNAR]) as whole:
        contenders = {"tenth": tenth[COLUMNAR], "whole": whole[COLUMNAR]}
        report = time_queries(harness, contenders, read_queries("weblog"), same_data=False)
    report.figures = [
        mean_figure(report, "Time for ten times the rows, geometric mean", "whole", "tenth",
                    ("at most", 12)),
        worst_figure(query_ratios(report, "whole", "tenth"),
                     "Time for ten times the rows, worst query", ("at most", 12)),
    ]
    return report


def measure_defaults(harness: Harness) -> Report:
    dataset = weblog_dataset(harness, harness.scaled(ROWS // 10))
    with harness.sessions(dataset, [HEAP, COLUMNAR]) as sessions:
        for session in sessions.values():
            session.execute("SET work_mem = '4MB'", "SET jit = on")
        report = time_queries(harness, sessions, read_queries("weblog"))
    report.figures = [worst_figure(query_ratios(report, COLUMNAR, HEAP),
                                   "Worst time against heap with default settings", ("at most", 1))]
    return report


def cancel_delay(session: Session, query: str, milliseconds: float) -> float:
    """How many milliseconds the query outlives a cancel that comes that long after its start."""
    timeout = round(milliseconds)
    session.execute(f"SET statement_timeout = {timeout}")
    started = time.perf_counter()
    with contextlib.suppress(QueryError):
        session.execute(query)
    return 1000 * (time.perf_counter() - started) - timeout


def measure_cancel(harness: Harness) -> Report:
    dataset = weblog_dataset(harness, harness.scaled(ROWS))
    with harness.sessions(dataset, [COLUMNAR]) as sessions:
        queries = read_queries("weblog")
        timed = time_queries(replace(harness, repeat=1), sessions, queries)
        delays = {
            name: max(cancel_delay(sessions[COLUMNAR], queries[name], times[COLUMNAR] * share)
                      for share in CANCEL_AT)
            for name, times in timed.milliseconds.items() if times[COLUMNAR] > CANCEL_MILLISECONDS
        }
    worst = max(delays, key=delays.__getitem__, default="")
    return Report([Figure("Longest wait for a cancel", delays.get(worst), "ms",
                          ("at most", CANCEL_MILLISECONDS), worst)], failures=timed.failures)


PARTS = {
    "queries": measure_queries,
    "q1": measure_q1,
    "parallel": measure_parallel,
    "growth": measure_growth,
    "defaults": measure_defaults,
    "cancel": measure_cancel,
}
