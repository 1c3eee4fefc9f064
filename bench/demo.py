"""Load the same rows into a heap table, one with a column index, and a columnar table. Compare."""

import argparse
import signal
import subprocess
import sys
from collections.abc import Mapping

from bench.harness import COLUMNAR, HEAP, progress
from bench.orders import COLUMNS, generated_rows
from bench.report import format_number, markdown_table
from bench.session import Session, connect_postgres
from bench.timing import disagreement, time_query
from scripts.postgres import CommandError, Installation, Server, exit_with, scratch_folder

SETTINGS = {"shared_buffers": "1GB", "work_mem": "64MB", "fsync": "off", "max_wal_size": "4GB"}
INDEX = "column index"
TABLES = {HEAP: "orders_heap", INDEX: "orders_indexed", COLUMNAR: "orders"}

QUERIES = {
    "Total of one year": "SELECT count(*), sum(total) FROM {}"
                         " WHERE placed >= '2022-01-01' AND placed < '2023-01-01'",
    "Average by status and priority": "SELECT status, priority, avg(total) FROM {} GROUP BY 1, 2",
    "Ten best customers": "SELECT customer, sum(total) FROM {} GROUP BY 1"
                          " ORDER BY 2 DESC, 1 LIMIT 10",
    "Text search": "SELECT count(*) FROM {} WHERE note LIKE '%reference 1234%'",
}
CHANGES = [
    "UPDATE {} SET status = 'returned', total = 0 WHERE customer % 50 = 0",
    "DELETE FROM {} WHERE customer % 20 = 1",
]


def table_row(name: str, values: Mapping[str, float], unit: str) -> list[str]:
    cells = [format_number(values[engine], unit) for engine in TABLES]
    gains = [format_number(values[HEAP] / values[engine], "x") for engine in (INDEX, COLUMNAR)]
    return [name, *cells, ", ".join(gains)]


def compare_queries(session: Session) -> list[list[str]]:
    rows = []
    for name, query in QUERIES.items():
        progress(name)
        runs = {engine: list(time_query(session, query.format(table), 3))[-1]
                for engine, table in TABLES.items()}
        for engine in (INDEX, COLUMNAR):
            if difference := disagreement(runs[HEAP][1], runs[engine][1]):
                raise CommandError(f"{name}: heap and {engine} disagree: {difference}")
        rows.append(table_row(name, {engine: run[0] for engine, run in runs.items()}, "ms"))
    return rows


def demonstrate(session: Session, rows: int) -> None:
    session.execute("CREATE EXTENSION columnar")
    columns = ", ".join(f"{column} {kind}" for column, kind in COLUMNS.items())
    source = generated_rows(f"generate_series(1, {rows}) k", 0)
    for engine, table in TABLES.items():
        progress(f"loading {rows:,} orders into {engine}")
        method = COLUMNAR if engine == COLUMNAR else HEAP
        session.execute(f"CREATE TABLE {table} ({columns}) USING {method}",
                        f"INSERT INTO {table} {source}", f"VACUUM ANALYZE {table}")
    session.execute(f"CREATE INDEX ON {TABLES[INDEX]} USING columnstore (columnar.all_columns())")
    sizes = {engine: session.number(f"SELECT pg_total_relation_size('{table}')") / 2**20
             for engine, table in TABLES.items()}
    fresh = [table_row("Size", sizes, "MB"), *compare_queries(session)]
    progress("updating 2% of the rows and deleting 5%")
    session.execute(*(change.format(table) for table in TABLES.values() for change in CHANGES))
    changed = compare_queries(session)
    print()
    print(markdown_table([
        [f"{rows:,} orders", *TABLES, "gains"], *fresh,
        ["After updating 2% and deleting 5%:", "", "", "", ""], *changed,
    ]))
    print("All three gave the same answers. Pick the index for a table that should stay heap,")
    print("and a columnar table for the least space and for speed right after changes.")


def main() -> int:
    parser = argparse.ArgumentParser(prog="demo", description=__doc__)
    parser.add_argument("--rows", type=int, default=3_000_000)
    parser.add_argument("--psql", action="store_true", help="stay in psql afterwards")
    arguments = parser.parse_args()
    if arguments.rows <= 0:
        parser.error("rows must be positive")
    with scratch_folder() as scratch:
        installation = Installation(scratch / "root")
        installation.install()
        server = Server(installation, scratch / "server")
        with server.running(SETTINGS):
            with connect_postgres(server, "postgres") as session:
                demonstrate(session, arguments.rows)
            if not arguments.psql:
                print('"make demo PSQL=1" leaves you in psql with these tables.')
                return 0
            print(f"The tables are {', '.join(TABLES.values())}. Quitting removes the cluster.")
            sys.stdout.flush()
            signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C cancels psql's query
            return subprocess.call(["psql", "-X"], **server.process_options())


if __name__ == "__main__":
    exit_with(main)
