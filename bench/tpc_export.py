"""Write a benchmark's tables, their definitions and its queries into the current folder.

usage: tpc_export.py tpch|tpcds SCALE_FACTOR, under a Python that has python-duckdb 1.1.3
"""

import importlib
import sys
from pathlib import Path

GENERATORS = {"tpch": "dbgen", "tpcds": "dsdgen"}


def main() -> None:
    benchmark, factor = sys.argv[1:]
    work = Path("generator.db")
    with importlib.import_module("duckdb").connect(str(work)) as connection:
        connection.execute(f"CALL {GENERATORS[benchmark]}(sf = {float(factor)})")
        for table, sql in connection.sql("SELECT table_name, sql FROM duckdb_tables()").fetchall():
            Path(f"{table}.sql").write_text(sql)
            connection.execute(f"COPY {table} TO '{table}.csv' (HEADER false)")
        for number, query in connection.sql(f"FROM {benchmark}_queries()").fetchall():
            Path(f"q{number}.sql").write_text(query)
    work.unlink()


if __name__ == "__main__":
    main()
