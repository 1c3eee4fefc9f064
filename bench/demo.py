"""Load the same rows into a heap and a columnar table, and show sizes and times side by side."""

import argparse
import signal
import subprocess
import sys
from collections.abc import Mapping

from bench.harness import COLUMNAR, HEAP, progress, table_megabytes
from bench.orders import COLUMNS, generated_rows
from bench.report import format_number, markdown_table
from bench.session import Session, connect_postgres
from bench.timing import disagreement, time_query
from scripts.postgres import CommandError, Installation, Server, exit_with, scratch_folder

SETTINGS = {"shared_buffers": "1GB", "work_mem": "64MB", "fsync": "off", "max_wal_size": "4GB"}
TABLES = {HEAP: "orders_heap", COLUMNAR: "orders"}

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
    return [name, *cells, format_number(values[HEAP] / values[COLUMNAR], "x")]


def compare_queries(session: Session) -> list[list[str]]:
    rows = []
    for name, query in QUERIES.items():
        progress(name)
        runs = {engine: list(time_query(session, query.format(table), 3, engine == HEAP))[-1]
                for engine, table in TABLES.items()}
        if difference := disagreement(runs[HEAP][1], runs[COLUMNAR][1]):
            raise CommandError(f"{name}: heap and columnar disagree: {difference}")
        rows.append(table_row(name, {engine: run[0] for engine, run in runs.items()}, "ms"))
    return rows


def demonstrate(session: Session, rows: int) -> None:
    session.execute("CREATE EXTENSION columnar")
    columns = ", ".join(f"{column} {kind}" for column, kind in COLUMNS.items())
    source = generated_rows(f"generate_series(1, {rows}) k", 0)
    for engine, table in TABLES.items():
        progress(f"loading {rows:,} orders into {engine}")
        session.execute(f"CREATE TABLE {table} ({columns}) USING {engine}",
                        f"INSERT INTO {table} {source}", f"VACUUM ANALYZE {table}")
    sizes = {engine: table_megabytes(session, table) for engine, table in TABLES.items()}
    fresh = [table_row("Size", sizes, "MB"), *compare_queries(session)]
    progress("updating 2% of the rows and deleting 5%")
    session.execute(*(change.format(table) for table in TABLES.values() for change in CHANGES))
    changed = compare_queries(session)
    print()
    print(markdown_table([
        [f"{rows:,} orders", HEAP, COLUMNAR, "gain"], *fresh,
        ["After updating 2% and deleting 5%:", "", "", ""], *changed,
    ]))
    print("Both tables gave the same answers.")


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
            print(f"The tables are {' and '.join(TABLES.values())}. Quitting removes the cluster.")
            sys.stdout.flush()
            signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C cancels psql's query
            return subprocess.call(["psql", "-X"], **server.process_options())


if __name__ == "__main__":
    exit_with(main)
