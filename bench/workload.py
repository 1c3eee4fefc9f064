"""The measurements that suites share: engines, little memory, growth, loads and cancels."""

import contextlib
import statistics
import time
from collections.abc import Callable, Mapping
from dataclasses import replace

from bench.harness import COLUMNAR, DUCKDB, HEAP, Dataset, Harness, progress
from bench.report import Figure, Report, describe, ratio
from bench.session import QueryTimeout, Session
from bench.timing import engine_figures, mean_figure, query_ratios, time_queries, worst_figure

Part = Callable[[Harness], Report]
# Gives data sets of the harness's scale, each with the queries to run on it.
Workload = Callable[[Harness], list[tuple[Dataset, Mapping[str, str]]]]

# The shares of a query's time at which it is cancelled.
CANCEL_AT = (0.1, 0.3, 0.5, 0.7, 0.9)
CANCEL_MILLISECONDS = 100


def time_workload(harness: Harness, workload: Workload, engines: list[str],
                  *settings: str) -> Report:
    """The settings are statements for PostgreSQL's sessions."""
    report = Report()
    for dataset, queries in workload(harness):
        with harness.sessions(dataset, engines) as sessions:
            for engine in sessions.keys() - {DUCKDB}:
                sessions[engine].execute(*settings)
            report.extend(time_queries(harness, sessions, queries))
    return report


def measure_engines(harness: Harness, workload: Workload, mean: float, worst: float) -> Report:
    """The bounds are on the time against DuckDB."""
    report = time_workload(harness, workload, harness.engines)
    report.figures = [
        *engine_figures(report, mean),
        worst_figure(query_ratios(report, COLUMNAR, DUCKDB), "Worst time against DuckDB",
                     ("at most", worst)),
    ]
    return report


def measure_low_memory(harness: Harness, workload: Workload) -> Report:
    report = time_workload(harness, workload, [HEAP, COLUMNAR], "SET work_mem = '4MB'")
    finished = sum(COLUMNAR in times for times in report.milliseconds.values())
    report.figures = [
        Figure("Queries that finish with work_mem=4MB", finished, "",
               ("at least", len(report.milliseconds))),
        mean_figure(report, "Time against heap with work_mem=4MB", COLUMNAR, HEAP, ("under", 1)),
        worst_figure(query_ratios(report, COLUMNAR, HEAP),
                     "Worst time against heap with work_mem=4MB", ("at most", 1)),
    ]
    return report


def measure_growth(harness: Harness, workload: Workload, bound: float) -> Report:
    report = Report()
    smaller = workload(replace(harness, scale=harness.scale / 10))
    for (small, _), (large, queries) in zip(smaller, workload(harness)):
        with harness.sessions(small, [COLUMNAR]) as tenth, \
                harness.sessions(large, [COLUMNAR]) as whole:
            contenders = {"tenth": tenth[COLUMNAR], "whole": whole[COLUMNAR]}
            report.extend(time_queries(harness, contenders, queries, same_data=False))
    report.figures = [
        mean_figure(report, "Time for ten times the rows, geometric mean", "whole", "tenth",
                    ("at most", bound)),
        worst_figure(query_ratios(report, "whole", "tenth"),
                     "Time for ten times the rows, worst query", ("at most", bound)),
    ]
    return report


def timed_copy(session: Session, dataset: Dataset) -> tuple[float, float]:
    """The seconds and the megabytes of WAL that loading the data set's one table takes."""
    table, = dataset.tables
    start = session.rows("SELECT pg_current_wal_insert_lsn()")[0][0]
    seconds = session.execute(dataset.copy(table))
    return seconds, session.number(f"SELECT pg_current_wal_insert_lsn() - '{start}'") / 2**20


def measure_copy(harness: Harness, dataset: Dataset, bound: float,
                 wal_bound: float | None = None) -> Report:
    """The data set has one table."""
    runs: dict[str, list[float]] = {engine: [] for engine in harness.access_methods}
    wal = {}
    for _ in range(min(harness.repeat, 3)):
        for engine, times in runs.items():
            with harness.scratch(engine) as session:
                session.execute(dataset.definition(dataset.tables[0]))
                duration, wal[engine] = timed_copy(session, dataset)
                times.append(duration)
            progress(f"COPY into {engine}: {duration:.2f} s")
    seconds = {engine: statistics.median(times) for engine, times in runs.items()}
    report = Report([Figure("COPY time against heap", ratio(seconds[COLUMNAR], seconds.get(HEAP)),
                            "x", ("at most", bound), describe(seconds, "s"))])
    if wal_bound is not None:
        report.figures.append(Figure("COPY WAL against heap", ratio(wal[COLUMNAR], wal.get(HEAP)),
                                     "x", ("at most", wal_bound), describe(wal, "MB")))
    return report


def cancel_delay(session: Session, query: str, milliseconds: float) -> float:
    """How many milliseconds the query outlives a cancel that comes that long after its start."""
    timeout = round(milliseconds)
    session.execute(f"SET statement_timeout = {timeout}")
    started = time.perf_counter()
    with contextlib.suppress(QueryTimeout):
        session.execute(query)
    return 1000 * (time.perf_counter() - started) - timeout


def measure_cancel(harness: Harness, workload: Workload) -> Report:
    delays: dict[str, float] = {}
    failures = []
    for dataset, queries in workload(harness):
        with harness.sessions(dataset, [COLUMNAR]) as sessions:
            timed = time_queries(replace(harness, repeat=1), sessions, queries)
            failures += timed.failures
            delays |= {
                name: max(cancel_delay(sessions[COLUMNAR], queries[name], times[COLUMNAR] * share)
                          for share in CANCEL_AT)
                for name, times in timed.milliseconds.items()
                if times.get(COLUMNAR, 0) > CANCEL_MILLISECONDS
            }
    worst = max(delays, key=delays.__getitem__, default="")
    return Report([Figure("Longest wait for a cancel", delays.get(worst), "ms",
                          ("at most", CANCEL_MILLISECONDS), worst)], failures=failures)
