"""TPC-H's tables and queries, read at run time from the generator built into python-duckdb."""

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


def tpch_files(harness: Harness, factor: float) -> Path:
    def generate(folder: Path) -> None:
        python = os.environ.get("TPCH_PYTHON") or Path(
            run(CHECKOUT / "scripts/conda-environment", "tpch", "python-duckdb=1.1.3").strip(),
            "bin/python",
        )
        run(python, "-I", Path(__file__).with_name("tpch_export.py"), str(factor), cwd=folder)

    return harness.generated(f"tpch_{factor:g}", generate)


def tpch_dataset(harness: Harness, factor: float) -> Dataset:
    indexes = [f"ALTER TABLE {table} ADD PRIMARY KEY ({k})" for table, k in PRIMARY_KEYS.items()]
    indexes.append("CREATE INDEX ON lineitem (l_partkey)")
    return Dataset(f"tpch_{factor:g}", tpch_files(harness, factor), list(PRIMARY_KEYS), indexes)


def lineitem_dataset(harness: Harness) -> Dataset:
    return Dataset(f"lineitem_{harness.scale:g}", tpch_files(harness, harness.scale), ["lineitem"])


def tpch_queries(dataset: Dataset) -> dict[str, str]:
    return {f"q{n}": (dataset.folder / f"q{n}.sql").read_text() for n in range(1, 23)}
