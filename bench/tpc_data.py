"""The tables and queries of TPC-H and TPC-DS, read at run time from python-duckdb's generators."""

import os
from pathlib import Path

from bench.harness import Dataset, Harness
from scripts.postgres import CHECKOUT, run

PRIMARY_KEYS = {
    "lineitem": "l_orderkey, l_linenumber",
    "orders": "o_orderkey",
    "partsupp": "ps_partkey, ps_suppkey",
    "part": "p_partkey",
    "customer": "c_custkey",
    "supplier": "s_suppkey",
    "nation": "n_nationkey",
    "region": "r_regionkey",
}


def tpc_files(harness: Harness, benchmark: str, factor: float) -> Path:
    def generate(folder: Path) -> None:
        python = os.environ.get("TPCH_PYTHON") or Path(
            run(CHECKOUT / "scripts/conda-environment", "tpch", "python-duckdb=1.1.3").strip(),
            "bin/python",
        )
        export = Path(__file__).with_name("tpc_export.py")
        run(python, "-I", export, benchmark, str(factor), cwd=folder)

    return harness.generated(f"{benchmark}_{factor:g}", generate)


def tpch_dataset(harness: Harness, factor: float) -> Dataset:
    indexes = [f"ALTER TABLE {table} ADD PRIMARY KEY ({k})" for table, k in PRIMARY_KEYS.items()]
    indexes.append("CREATE INDEX ON lineitem (l_partkey)")
    folder = tpc_files(harness, "tpch", factor)
    return Dataset(folder.name, folder, list(PRIMARY_KEYS), indexes)


def lineitem_dataset(harness: Harness) -> Dataset:
    folder = tpc_files(harness, "tpch", harness.scale)
    return Dataset(f"lineitem_{harness.scale:g}", folder, ["lineitem"])


def tpcds_dataset(harness: Harness, factor: float) -> Dataset:
    folder = tpc_files(harness, "tpcds", factor)
    return Dataset(folder.name, folder, sorted(file.stem for file in folder.glob("*.csv")))


def tpc_queries(dataset: Dataset) -> dict[str, str]:
    files = sorted(dataset.folder.glob("q[0-9]*.sql"), key=lambda file: int(file.stem[1:]))
    # TPC-DS's query 90 names a subquery AT, a word that later releases of DuckDB reserve.
    return {file.stem: file.read_text().replace(") AT,", ') "at",') for file in files}
