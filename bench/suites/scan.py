"""Filters and aggregates on TPC-H's lineitem, and what it costs to load and store it."""

import json
import shlex

from bench.harness import COLUMNAR, DUCKDB, HEAP, Dataset, Harness, progress, table_megabytes
from bench.memory import client_memory
from bench.orders import INSERT_ROW, create_orders, pgbench
from bench.report import Figure, Report, describe, ratio
from bench.session import literal
from bench.timing import (
    engine_figures,
    mean_figure,
    read_queries,
    time_queries,
    wrong_answers,
)
from bench.tpc_data import lineitem_dataset, tpc_queries
from bench.workload import Part, measure_copy

RANDOM_TENTH = "hashint8(l_orderkey * 8 + l_linenumber) % 10 = 0"
MEMORY_BOUND = 256
STRIPES = 4000
STRIPE_ROWS = 1000


def scan_queries(dataset: Dataset) -> dict[str, str]:
    return {"q6": tpc_queries(dataset)["q6"], **read_queries("scan")}


def measure_queries(harness: Harness) -> Report:
    dataset = lineitem_dataset(harness)
    with harness.sessions(dataset, harness.engines) as sessions:
        report = time_queries(harness, sessions, scan_queries(dataset))
    report.figures = engine_figures(report, 0.45)
    return report


def measure_deleted(harness: Harness) -> Report:
    """Compaction is held off, so that the scans meet the deleted rows."""
    dataset = lineitem_dataset(harness)
    queries = scan_queries(dataset)
    with harness.sessions(dataset, [COLUMNAR]) as intact, harness.scratch(COLUMNAR) as after:
        progress("deleting a tenth of a copy")
        after.execute(
            dataset.definition("lineitem"), dataset.copy("lineitem"),
            "SELECT columnar.set_options('lineitem', auto_compact => false)",
            "ALTER TABLE lineitem SET (autovacuum_enabled = off)",
            f"DELETE FROM lineitem WHERE {RANDOM_TENTH}", "ANALYZE lineitem",
        )
        contenders = {"before": intact[COLUMNAR], "after": after}
        report = time_queries(harness, contenders, queries, same_data=False)
        kept = f"WITH lineitem AS (SELECT * FROM lineitem WHERE NOT {RANDOM_TENTH})"
        for name in report.milliseconds:
            report.failures += wrong_answers(name, {
                "filtered": intact[COLUMNAR].rows(f"{kept} {queries[name]}"),
                "deleted": after.rows(queries[name]),
            })
    report.figures = [mean_figure(report, "Time after deleting a random 10%", "after", "before",
                                  ("at most", 1.3))]
    return report


def measure_size(harness: Harness) -> Report:
    dataset = lineitem_dataset(harness)
    with harness.sessions(dataset, harness.access_methods) as sessions:
        sizes = {engine: table_megabytes(s, "lineitem") for engine, s in sessions.items()}
    if DUCKDB in harness.engines:
        sizes[DUCKDB] = harness.duckdb_file(dataset).stat().st_size / 2**20
    share = ratio(sizes.get(COLUMNAR), sizes.get(DUCKDB))
    return Report([Figure("Size against DuckDB's file", share, "x", ("at most", 0.7),
                          describe(sizes, "MB"))])


def measure_memory(harness: Harness) -> Report:
    dataset = lineitem_dataset(harness)
    peaks: dict[str, dict[str, float | None]] = {"load": {}, "scan": {}}
    for copies in (1, 10):
        progress(f"loading and scanning {copies} times the rows")
        program = shlex.join(["cat", *[str(dataset.folder / "lineitem.csv")] * copies])
        with harness.scratch(COLUMNAR) as session:
            session.execute(dataset.definition("lineitem"))
            with client_memory(harness.server) as load:
                session.execute(f"COPY lineitem FROM PROGRAM {literal(program)} (FORMAT csv)")
            session.execute("\\connect\nSELECT")  # a new backend, without the load's memory
            with client_memory(harness.server) as scan:
                session.execute(*scan_queries(dataset).values())
        peaks["load"][f"{copies}x rows"] = load.megabytes
        peaks["scan"][f"{copies}x rows"] = scan.megabytes
    report = Report()
    for work, sizes in peaks.items():
        report.figures += [
            Figure(f"Memory of a {work}", sizes["1x rows"], "MB", ("under", MEMORY_BOUND)),
            Figure(f"Memory of a {work} at ten times the rows",
                   ratio(sizes["10x rows"], sizes["1x rows"]), "x", ("at most", 1.1),
                   describe(sizes, "MB")),
        ]
    return report


def measure_inserts(harness: Harness) -> Report:
    count = harness.scaled(100_000)
    script = "\\set n random(1, 150000)\n" + INSERT_ROW.format(key="nextval('keys')")
    report = Report()
    sizes = {}
    for engine in harness.access_methods:
        progress(f"{count} one-row transactions on {engine}")
        with harness.scratch(engine) as session:
            create_orders(session)
            session.execute("CREATE SEQUENCE keys")
            pgbench(harness, engine, script, f"--transactions={count}")
            sizes[engine] = table_megabytes(session, "orders")
            report.check(f"rows in {engine}", session.number("SELECT count(*) FROM orders"), count)
    report.figures = [Figure(f"Size against heap after {count:,} one-row transactions",
                             ratio(sizes[COLUMNAR], sizes.get(HEAP)), "x", ("at most", 1),
                             describe(sizes, "MB"))]
    return report


def count_page_accesses(harness: Harness, query: str) -> float:
    """Those of running the query, in a connection that knows nothing of the table yet."""
    with harness.connect("scratch", COLUMNAR) as session:
        (plan,), = session.rows(f"EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) {query}")
    top = json.loads(plan)[0]["Plan"]
    return float(top["Shared Hit Blocks"] + top["Shared Read Blocks"])


def measure_pruning(harness: Harness) -> Report:
    stripes = harness.scaled(STRIPES)
    rows = stripes * STRIPE_ROWS
    query = f"SELECT sum(v) FROM {{}} WHERE id BETWEEN {rows // 2} AND {rows // 2 + 99}"
    source = f"SELECT id, id % 1000 AS v FROM generate_series(1, {rows}) id"
    report = Report()
    with harness.scratch(COLUMNAR) as session:
        progress(f"loading {stripes} stripes")
        session.execute(
            f"SET columnar.stripe_row_limit = {STRIPE_ROWS}", f"CREATE TABLE plain AS {source}",
            f"CREATE TABLE indexed USING heap AS {source}", "VACUUM indexed",
            "CREATE INDEX ON indexed USING columnstore (id, v)", "ANALYZE",
        )
        for table, kind in (("plain", "a table"), ("indexed", "a column index")):
            report.figures.append(Figure(
                f"Page accesses for 100 rows among {stripes:,} stripes of {kind}",
                count_page_accesses(harness, query.format(table)), "", ("at most", 400)))
            report.check(f"the sum of {kind}", session.number(query.format(table)),
                         sum(n % 1000 for n in range(rows // 2, rows // 2 + 100)))
    return report


PARTS: dict[str, Part] = {
    "queries": measure_queries,
    "deleted": measure_deleted,
    "size": measure_size,
    "copy": lambda harness: measure_copy(harness, lineitem_dataset(harness), 1.1),
    "memory": measure_memory,
    "inserts": measure_inserts,
    "pruning": measure_pruning,
}
