"""Heap tables with a column index: queries, writers, staleness and the build."""

import statistics
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from bench.harness import COLUMNAR, HEAP, Dataset, Harness, prewarm
from bench.memory import client_memory
from bench.orders import load_orders, pgbench_totals
from bench.report import Figure, Report, Target, describe
from bench.session import Session
from bench.suites import tpch, weblog
from bench.timing import mean_figure, time_queries
from bench.workload import Part, Workload

INDEX = "index"
ROWS = 5_000_000
GROUPING = "SELECT status, priority, count(*), sum(total) FROM orders GROUP BY 1, 2"
REFRESH_SECONDS = 60
BUILD_MEGABYTES = 64
PGBENCH_SCALE = 20


def create_index(table: str, options: str = "") -> str:
    return f"CREATE INDEX {table}_columns ON {table} USING columnstore (columnar.all_columns())" \
           f" {options}"


@contextmanager
def indexed_session(harness: Harness, dataset: Dataset) -> Iterator[Session]:
    """On a copy of the heap tables, with their B-trees, in which each has a column index too."""
    indexed = replace(dataset, name=f"{dataset.name}_{INDEX}", heap_indexes=[
        *dataset.heap_indexes, "CREATE EXTENSION columnar", *map(create_index, dataset.tables),
    ])
    harness.load(indexed, HEAP)
    with harness.connect(indexed.name, HEAP) as session:
        prewarm(session)
        yield session


def measure_queries(harness: Harness, workload: Workload) -> Report:
    report = Report()
    for dataset, queries in workload(harness):
        with harness.sessions(dataset, [COLUMNAR]) as sessions, \
                indexed_session(harness, dataset) as indexed:
            report.extend(time_queries(harness, {**sessions, INDEX: indexed}, queries))
    report.figures = [mean_figure(report, "Time against columnar tables, geometric mean", INDEX,
                                  COLUMNAR, ("at most", 1.25))]
    return report


@contextmanager
def heap_orders(harness: Harness) -> Iterator[Session]:
    with harness.scratch(HEAP) as session:
        session.execute("CREATE EXTENSION columnar")
        load_orders(session, HEAP, harness.scaled(ROWS))
        session.execute("ALTER TABLE orders SET (autovacuum_enabled = off)")
        yield session


def measure_staleness(harness: Harness) -> Report:
    report = Report()
    with heap_orders(harness) as session, harness.connect("scratch", HEAP) as plain:
        plain.execute("SET columnar.enable_custom_scan = off")

        def time_grouping(state: str) -> dict[str, float]:
            contenders = {HEAP: plain, INDEX: session}
            report.extend(time_queries(replace(harness, queries=[]), contenders, {state: GROUPING}))
            return report.milliseconds[state]

        def figure(name: str, times: dict[str, float], target: Target) -> None:
            top, bottom = times.values()
            report.figures.append(Figure(name, top / bottom, "x", target, describe(times, "ms")))

        # The worker is kept away while a stale state is timed.
        session.execute(create_index("orders", "WITH (auto_compact = off)"))
        fresh = time_grouping("fresh")[INDEX]
        session.execute("UPDATE orders SET total = total + 1 WHERE hashint8(id) % 100 = 0")
        figure("Speed-up over heap after updates to 1% of the rows", time_grouping("updated"),
               ("at least", 5))

        session.execute("ALTER INDEX orders_columns RESET (auto_compact)", GROUPING)
        deadline = time.monotonic() + REFRESH_SECONDS
        while time.monotonic() < deadline and \
                session.number("SELECT current_fraction FROM columnar.indexes") < 0.98:
            time.sleep(1)
        figure("Time within a minute of that, against a fresh index",
               {"later": time_grouping("later")[INDEX], "fresh": fresh}, ("at most", 1.5))

        session.execute("ALTER INDEX orders_columns SET (auto_compact = off)",
                        "UPDATE orders SET total = total + 1")
        figure("Speed-up over heap after updates to every row", time_grouping("stale"),
               ("at least", 1))
    return report


def measure_build(harness: Harness) -> Report:
    statements = {INDEX: create_index("orders"),
                  "btree": "CREATE INDEX orders_columns ON orders (customer)"}
    runs: dict[str, list[float]] = {kind: [] for kind in statements}
    with heap_orders(harness) as session:
        for _ in range(min(harness.repeat, 3)):
            for kind, statement in statements.items():
                runs[kind].append(session.execute(statement))
                session.execute("DROP INDEX orders_columns")
        with harness.connect("scratch", HEAP) as small, client_memory(harness.server) as memory:
            small.execute(f"SET maintenance_work_mem = '{BUILD_MEGABYTES}MB'", statements[INDEX])
    seconds = {kind: statistics.median(times) for kind, times in runs.items()}
    return Report([
        Figure("Build time against one B-tree", seconds[INDEX] / seconds["btree"], "x",
               ("at most", 2), describe(seconds, "s")),
        Figure(f"Private memory with maintenance_work_mem={BUILD_MEGABYTES}MB", memory.megabytes,
               "MB", ("at most", BUILD_MEGABYTES)),
    ])


def run_pgbench(harness: Harness, session: Session) -> tuple[float, float]:
    """The rate of pgbench's own transaction, and the share of heap-only updates of accounts."""
    updates = "SELECT n_tup_hot_upd::float8 / n_tup_upd FROM pg_stat_user_tables" \
              " WHERE relname = 'pgbench_accounts'"
    session.execute("SELECT pg_stat_reset()", "CHECKPOINT")
    with subprocess.Popen(
        ["pgbench", "--no-vacuum", "--protocol=prepared", "--client=2", "--random-seed=1",
         f"--time={harness.duration}", f"scratch_{HEAP}"], stdout=subprocess.PIPE, text=True,
        **harness.server.process_options(PGOPTIONS="-c synchronous_commit=off"),
    ) as pgbench:
        # It takes a reader to start the worker. Writers then keep it busy.
        time.sleep(0.5)
        session.execute("SELECT abalance FROM pgbench_accounts WHERE abalance <> 0 LIMIT 1")
        rate, _ = pgbench_totals(pgbench.communicate()[0])
    return rate, session.number(updates)


def measure_writers(harness: Harness) -> Report:
    runs: dict[str, list[tuple[float, float]]] = {"with": [], "without": []}
    with harness.scratch(HEAP) as session:
        session.execute("CREATE EXTENSION columnar")
        harness.server.run("pgbench", "--initialize", "--quiet", "--fillfactor=90",
                           f"--scale={harness.scaled(PGBENCH_SCALE)}", f"scratch_{HEAP}")
        for _ in range(harness.repeat):
            runs["without"].append(run_pgbench(harness, session))
            session.execute(create_index("pgbench_accounts"))
            runs["with"].append(run_pgbench(harness, session))
            session.execute("DROP INDEX pgbench_accounts_columns")
    rates, shares = ({kind: statistics.median(run[i] for run in runs[kind]) for kind in runs}
                     for i in (0, 1))
    return Report([
        Figure("pgbench's rate against that without the index", rates["with"] / rates["without"],
               "x", ("at least", 0.95), describe(rates, "tps")),
        Figure("Share of heap-only updates against that without it",
               shares["with"] / shares["without"], "x", ("at least", 0.99), describe(shares, "")),
    ])


PARTS: dict[str, Part] = {
    "weblog": partial(measure_queries, workload=weblog.workload),
    "tpch": partial(measure_queries, workload=tpch.workload),
    "writers": measure_writers,
    "staleness": measure_staleness,
    "build": measure_build,
}
