"""Times queries on several contenders, and checks that their answers agree."""

import math
import re
import statistics
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from bench.harness import COLUMNAR, DUCKDB, HEAP, Harness, dialect, progress
from bench.report import Figure, Report, Target, describe, ratio
from bench.session import QueryError, QueryTimeout, Rows, Session

# A query is not repeated further once its timed runs have taken this many seconds.
ENOUGH_SECONDS = 2
# DuckDB divides and averages decimals in floating point.
TOLERANCE = 1e-9


def read_queries(name: str) -> dict[str, str]:
    """The queries of a file in queries/, each under a line "-- name: NAME"."""
    text = (Path(__file__).parent / "queries" / f"{name}.sql").read_text()
    _, *pieces = re.split(r"^-- name: (\w+)\n", text, flags=re.MULTILINE)
    return {name: query.strip() for name, query in zip(pieces[::2], pieces[1::2])}


def parse_cell(text: str) -> tuple[float, str]:
    """A sortable value. Whole numbers must match exactly, so they keep their digits."""
    if re.fullmatch(r"-?\d+(\.\d+)?(e[-+]?\d+)?", text):
        return float(text), text if text.lstrip("-").isdigit() else ""
    return math.inf, {"true": "t", "false": "f"}.get(text, text)


def cells_agree(left: tuple[float, str], right: tuple[float, str]) -> bool:
    if left[1] and right[1] or math.inf in (left[0], right[0]):
        return left == right
    return math.isclose(left[0], right[0], rel_tol=TOLERANCE)


def disagreement(left: Rows, right: Rows) -> str:
    """How two answers differ, whatever the order of their rows; nothing if they agree."""
    if len(left) != len(right):
        return f"{len(left)} rows against {len(right)}"
    ordered = (sorted(rows, key=lambda row: list(map(parse_cell, row))) for rows in (left, right))
    for one, other in zip(*ordered):
        cells = map(cells_agree, map(parse_cell, one), map(parse_cell, other))
        if len(one) != len(other) or not all(cells):
            return f"{one} against {other}"
    return ""


def timed_runs(session: Session, query: str, repeat: int) -> Iterator[float]:
    """Yields after each run the median milliseconds so far."""
    runs: list[float] = []
    while len(runs) < repeat and sum(runs) < ENOUGH_SECONDS:
        runs.append(session.execute(query))
        yield statistics.median(runs) * 1000


def time_query(session: Session, query: str, repeat: int) -> Iterator[tuple[float, Rows]]:
    """Yields after each run: the median milliseconds of the runs after the first, the answer."""
    first, answer = session.timed(query)
    yield first * 1000, answer
    for median in timed_runs(session, query, repeat):
        yield median, answer


def time_heap_query(session: Session, query: str, repeat: int) -> Iterator[tuple[float, Rows]]:
    """The same without JIT and then, if the plan would use it, with it. The better one counts."""
    (setting,), = session.rows("SHOW jit")
    best = math.inf
    answer: Rows = []
    try:
        session.execute("SET jit = on")
        compiles = ["JIT:"] in session.rows(f"EXPLAIN {query}")
        for jit in ("off", "on") if compiles else ("off",):
            session.execute(f"SET jit = {jit}")
            with suppress(QueryTimeout):
                if best == math.inf:
                    first, answer = session.timed(query)
                    yield first * 1000, answer
                for median in timed_runs(session, query, repeat):
                    yield min(best, median), answer
                best = min(best, median)
    finally:
        session.execute(f"SET jit = {setting}")
    if best == math.inf:
        raise QueryTimeout("every run was cancelled")


def time_queries(harness: Harness, sessions: Mapping[str, Session], queries: Mapping[str, str],
                 same_data: bool = True) -> Report:
    """Time each chosen query. The first contender gives the expected answer.

    The contenders take turns run by run, so that a slow spell of the machine hits them alike.
    """
    report = Report()
    for contender, session in sessions.items():
        if contender != DUCKDB:
            session.execute(f"SET statement_timeout = '{harness.timeout}s'")
    for name, query in queries.items():
        if harness.queries and name not in harness.queries:
            continue
        times = report.milliseconds[name] = {}
        answers = {}
        turns = [(contender, (time_heap_query if contender == HEAP else time_query)(
                     session, dialect(query, contender), harness.repeat))
                 for contender, session in sessions.items()]
        while turns:
            contender, runs = turns.pop(0)
            try:
                if run := next(runs, None):
                    times[contender], answers[contender] = run
                    turns.append((contender, runs))
            except QueryError as error:
                if contender == HEAP and isinstance(error, QueryTimeout):
                    times[HEAP] = 1000 * harness.timeout
                    report.notes.append(f"Heap did not finish {name}; its time is a lower bound.")
                else:
                    times.pop(contender, None)
                    report.failures.append(f"{name} on {contender}: {error}")
        progress(f"{name}: {describe(times, 'ms')}")
        if same_data:
            report.failures += wrong_answers(name, answers)
        if harness.explain and COLUMNAR in sessions:
            analyze = "ANALYZE" if COLUMNAR in times else ""
            for line, in sessions[COLUMNAR].rows(f"EXPLAIN {analyze} {dialect(query, COLUMNAR)}"):
                print(f"    {line}", flush=True)
    return report


def wrong_answers(name: str, answers: Mapping[str, Rows]) -> list[str]:
    contenders = list(answers)
    return [
        f"{name}: {contenders[0]} and {other} disagree: {difference}"
        for other in contenders[1:]
        if (difference := disagreement(answers[contenders[0]], answers[other]))
    ]


def geometric_mean(report: Report, contender: str) -> float | None:
    """None unless the contender finished every query."""
    times = [by[contender] for by in report.milliseconds.values() if contender in by]
    complete = times and len(times) == len(report.milliseconds)
    return statistics.geometric_mean(times) if complete else None


def query_ratios(report: Report, top: str, bottom: str) -> dict[str, float]:
    return {name: by[top] / by[bottom]
            for name, by in report.milliseconds.items() if top in by and bottom in by}


def mean_figure(report: Report, name: str, top: str, bottom: str, target: Target | None) -> Figure:
    means = {contender: geometric_mean(report, contender) for contender in (top, bottom)}
    return Figure(name, ratio(means[top], means[bottom]), "x", target, describe(means, "ms"))


def worst_figure(ratios: Mapping[str, float], name: str, target: Target) -> Figure:
    """The query whose ratio is furthest on the wrong side of the target."""
    if not ratios:
        return Figure(name, None, "x", target)
    ordered = sorted(ratios, key=ratios.__getitem__)
    worst = ordered[0 if target[0] == "at least" else -1]
    return Figure(name, ratios[worst], "x", target, worst)


def engine_figures(report: Report, duckdb_bound: float) -> list[Figure]:
    return [
        mean_figure(report, "Time against DuckDB, geometric mean", COLUMNAR, DUCKDB,
                    ("at most", duckdb_bound)),
        mean_figure(report, "Speed-up over heap, geometric mean", HEAP, COLUMNAR, None),
    ]
