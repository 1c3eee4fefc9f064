"""A table that is loaded in time order and sorted by a column of 200 values."""

import statistics

from bench.harness import COLUMNAR, Harness, prewarm, progress
from bench.report import Figure, Report, describe, ratio
from bench.session import Session, literal
from bench.timing import time_query

ROWS = 5_000_000
TENANTS = 200
COLUMNS = "(id bigint, at timestamptz, tenant int, kind text, amount numeric(8, 2), note text)"
ORDERS = {"unsorted": "", "sorted": "WITH (columnar.order_by = 'tenant, at')"}
TOTALS = "SELECT tenant, count(*), sum(amount), max(at) FROM usage {} GROUP BY 1 ORDER BY 1"


def rows_query(rows: int) -> str:
    return f"""SELECT n, timestamptz '2026-01-01 00:00Z' + n * interval '1 s',
            abs(hashint4(n) % {TENANTS}), 'kind ' || abs(hashint4(n + 1) % 20),
            round(abs(hashint4(n + 2) % 100000) / 100.0, 2),
            'note ' || abs(hashint4(n + 3) % 100000)
        FROM generate_series(1, {rows}) n"""


def create_table(session: Session, order: str) -> None:
    session.execute("DROP TABLE IF EXISTS usage", f"CREATE TABLE usage {COLUMNS} {ORDERS[order]}")


def time_loads(harness: Harness, session: Session, rows: int) -> Figure:
    file = literal(f"{session.rows('SHOW data_directory')[0][0]}/usage.tsv")
    runs: dict[str, list[float]] = {order: [] for order in ORDERS}
    session.execute(f"COPY ({rows_query(rows)}) TO {file}")
    for _ in range(min(harness.repeat, 3)):
        for order, times in runs.items():
            create_table(session, order)
            times.append(session.execute(f"COPY usage FROM {file}"))
            progress(f"COPY, {order}: {times[-1]:.2f} s")
    session.execute(f"COPY (SELECT WHERE false) TO {file}")
    seconds = {order: statistics.median(times) for order, times in runs.items()}
    return Figure("COPY with order_by, time against without",
                  ratio(seconds["sorted"], seconds["unsorted"]), "x", ("at most", 1.25),
                  describe(seconds, "s"))


def measure_order(harness: Harness) -> Report:
    report = Report()
    times, answers = {}, {}
    with harness.scratch(COLUMNAR) as session:
        report.figures.append(time_loads(harness, session, harness.scaled(ROWS)))
        session.execute("UPDATE usage SET amount = amount + 1 WHERE hashint8(id) % 20 = 0",
                        "VACUUM ANALYZE usage")
        prewarm(session)
        for name, condition in (("one value", "WHERE tenant = 7"), ("all", "")):
            *_, (times[name], answers[name]) = time_query(session, TOTALS.format(condition),
                                                          harness.repeat)
    report.check("totals of one value", answers["one value"],
                 [row for row in answers["all"] if row[0] == "7"])
    report.figures.append(Figure(f"One value of {TENANTS} in the sort column, time against all",
                                 ratio(times["one value"], times["all"]), "x", ("at most", 0.1),
                                 describe(times, "ms")))
    return report
