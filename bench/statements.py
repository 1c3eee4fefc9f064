"""Statements that change or skip many rows, for the rows suite."""

import statistics
from collections.abc import Callable

from bench.harness import COLUMNAR, HEAP, Harness, prewarm, progress
from bench.report import Figure, Report, describe, ratio
from bench.session import Rows, Session
from bench.tpc_data import lineitem_dataset

ROWS = 1_000_000
PAGED_ROWS = 500_000

# Integers, decimals, dates and short strings in turn, each with its own values.
WIDE_VALUES = ("h % {n}000", "h % {n}000 * 0.01", "date '2020-01-01' + h % {n}0",
               "'tag-' || h % {n}0")
WIDE_COLUMNS = ", ".join(f"{WIDE_VALUES[n % 4].format(n=n)} AS c{n}" for n in range(4, 103))

EVENTS = """SELECT k AS id, date '2020-01-01' + (k * 1000::bigint / {rows})::int AS day,
    md5(k::text)::uuid AS token, 'https://example.com/' || k % 20000 AS url,
    md5((k % 5000)::text) AS title, k % 977 / 8.0 AS fee,
    jsonb_build_object('a', k % 7, 'b', 'x' || k % 3001) AS props, ARRAY['t' || k % 20] AS tags
    FROM generate_series(1, {rows}) k"""

Measurement = tuple[float, Rows]


def load(session: Session, query: str, *indexes: str) -> None:
    session.execute(f"CREATE TABLE t AS {query}", *indexes, "VACUUM ANALYZE t")
    prewarm(session)


def time_on_copies(harness: Harness, session: Session, statement: str, answer: str) -> Measurement:
    """The median time of a statement that changes `copy`, a fresh copy of `t` each time."""
    runs = []
    for _ in range(min(harness.repeat, 3)):
        session.execute("DROP TABLE IF EXISTS copy", "CREATE TABLE copy AS TABLE t",
                        "VACUUM ANALYZE copy", "SELECT pg_prewarm('copy')",
                        "SET synchronous_commit = off")
        runs.append(session.execute(statement))
    return statistics.median(runs), session.rows(answer)


def compare(harness: Harness, name: str, target: float,
            measure: Callable[[str], Measurement]) -> Report:
    report = Report()
    times, answers = {}, {}
    for engine in harness.access_methods:
        seconds, answers[engine] = measure(engine)
        times[engine] = seconds * 1000
        progress(f"{name} on {engine}: {times[engine]:.1f} ms")
    if HEAP in answers and COLUMNAR in answers:
        report.check(f"answer after {name}", answers[COLUMNAR], answers[HEAP])
    report.figures = [Figure(f"{name}, time against heap", ratio(times[COLUMNAR], times.get(HEAP)),
                             "x", ("at most", target), describe(times, "ms"))]
    return report


def measure_wide_update(harness: Harness) -> Report:
    def measure(engine: str) -> Measurement:
        with harness.scratch(engine) as session:
            load(session, f"""SELECT k AS id, {WIDE_COLUMNS} FROM (SELECT k, abs(hashint4(k) / 2) h
                FROM generate_series(1, {harness.scaled(ROWS)}) k OFFSET 0) s""")
            return time_on_copies(harness, session, "UPDATE copy SET c4 = c4 + 1",
                                  "SELECT count(*), sum(c4), sum(c5), max(c102) FROM copy")

    return compare(harness, "UPDATE of one column of 100", 0.2, measure)


def measure_expiry(harness: Harness) -> Report:
    def measure(engine: str) -> Measurement:
        with harness.scratch(engine) as session:
            load(session, EVENTS.format(rows=harness.scaled(2 * ROWS)))
            return time_on_copies(harness, session,
                                  "DELETE FROM copy WHERE day < date '2020-01-01' + 500",
                                  "SELECT count(*), min(id) FROM copy")

    return compare(harness, "DELETE of the oldest half", 0.02, measure)


def measure_create_as(harness: Harness) -> Report:
    def measure(engine: str) -> Measurement:
        with harness.sessions(lineitem_dataset(harness), [engine]) as sessions:
            session = sessions[engine]
            runs = []
            for _ in range(min(harness.repeat, 3)):
                session.execute("DROP TABLE IF EXISTS copy")
                runs.append(session.execute("CREATE TABLE copy AS TABLE lineitem"))
            answer = session.rows("SELECT count(*), sum(l_extendedprice), max(l_comment) FROM copy")
            session.execute("DROP TABLE copy")
            return statistics.median(runs), answer

    return compare(harness, "CREATE TABLE AS from lineitem", 0.3, measure)


def measure_paging(harness: Harness) -> Report:
    """One index follows the order of loading, and the other is random."""
    rows = harness.scaled(PAGED_ROWS)
    report = Report()
    for key in ("id", "token"):
        def measure(engine: str, key: str = key) -> Measurement:
            with harness.scratch(engine) as session:
                load(session, EVENTS.format(rows=rows), f"CREATE INDEX ON t ({key})")
                session.execute("SET work_mem = '4MB'", "SET jit = on",
                                "SET max_parallel_workers_per_gather = 2")
                query = f"SELECT * FROM t ORDER BY {key} LIMIT 50 OFFSET {rows // 10}"
                runs = [session.timed(query) for _ in range(harness.repeat + 1)][1:]
                return statistics.median(seconds for seconds, _ in runs), runs[0][1]

        part = compare(harness, f"A page at OFFSET {rows // 10:,} by {key}", 1.5, measure)
        report.figures += part.figures
        report.failures += part.failures
    return report


STATEMENT_PARTS = {
    "wide_update": measure_wide_update,
    "expiry": measure_expiry,
    "create_as": measure_create_as,
    "paging": measure_paging,
}
