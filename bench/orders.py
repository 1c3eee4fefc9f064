"""The orders table that the write benchmarks change, and pgbench runs on it."""

import re
import statistics
from collections.abc import Iterable

from bench.harness import COLUMNAR, Harness, prewarm
from bench.session import Session
from scripts.postgres import CommandError

COLUMNS = {
    "id": "bigint",
    "customer": "bigint",
    "status": "text",
    "total": "numeric(15, 2)",
    "placed": "date",
    "priority": "text",
    "clerk": "text",
    "changes": "int",
    "note": "text",
}

REPLACE_ROW = "ON CONFLICT (id) DO UPDATE SET changes = orders.changes + 1, " + ", ".join(
    f"{column} = excluded.{column}" for column in COLUMNS if column not in ("id", "changes")
)

# One row from the pgbench variable :n, with the key left to be filled in.
INSERT_ROW = (
    "INSERT INTO orders VALUES ({key}, :n, 'open', 1234.56, '2024-05-17', 'normal',"
    " 'clerk-417', 1, 'please leave the parcel at the side door')"
)


def generated_rows(keys: str, version: int) -> str:
    """A query for one row per key `k` of the FROM item. Each version has other values."""
    return f"""
        SELECT k, h % 150000, (ARRAY['open', 'paid', 'shipped'])[h % 3 + 1], h % 50000000 * 0.01,
            date '2018-01-01' + (h / 7 % 2400)::int,
            (ARRAY['urgent', 'high', 'normal', 'low', 'none'])[h / 11 % 5 + 1],
            'clerk-' || h / 13 % 1000, {min(version, 1)},
            (ARRAY['call before delivery', 'gift wrap', 'leave at the door', 'invoice by post',
                'fragile, keep upright'])[h / 17 % 5 + 1] || ', customer reference ' || h
        FROM (SELECT k, hashint8extended(k, {version}) & 4294967295 AS h FROM {keys} OFFSET 0) s"""


def create_orders(session: Session, name: str = "orders") -> None:
    columns = ", ".join(f"{column} {kind} NOT NULL" for column, kind in COLUMNS.items())
    session.execute(f"DROP TABLE IF EXISTS {name}", f"CREATE TABLE {name} ({columns})")


def load_orders(session: Session, engine: str, rows: int, name: str = "orders") -> None:
    """A fresh, hot table with a primary key. A columnar one has every row in a stripe."""
    create_orders(session, name)
    session.execute(f"INSERT INTO {name} {generated_rows(f'generate_series(1, {rows}) k', 0)}",
                    f"ALTER TABLE {name} ADD PRIMARY KEY (id)")
    if engine == COLUMNAR:
        session.execute(f"SELECT columnar.compact('{name}')")
    session.execute(f"VACUUM ANALYZE {name}")
    prewarm(session)


def pgbench(harness: Harness, engine: str, script: str, *options: str,
            seed: int = 1) -> tuple[float, int]:
    """Run the script in the engine's scratch database. Return its rate and how often it ran."""
    file = harness.server.folder / "pgbench.sql"
    file.write_text(f"{script};\n")
    output = harness.server.run(
        "env", "PGOPTIONS=-c synchronous_commit=off", "pgbench", "--no-vacuum",
        "--protocol=prepared", f"--random-seed={seed}", "--file", file, *options,
        f"scratch_{engine}",
    )
    return pgbench_totals(output)


def pgbench_in_turns(harness: Harness, engines: Iterable[str],
                     script: str) -> tuple[dict[str, float], dict[str, int]]:
    """Each engine's median rate with two clients, and how often it ran the script in all."""
    runs: dict[str, list[tuple[float, int]]] = {engine: [] for engine in engines}
    for seed in range(1, harness.repeat + 1):
        for engine, totals in runs.items():
            totals.append(pgbench(harness, engine, script, "--client=2", "--jobs=2",
                                  f"--time={harness.duration}", seed=seed))
    return ({engine: statistics.median(rate for rate, _ in runs[engine]) for engine in runs},
            {engine: sum(count for _, count in runs[engine]) for engine in runs})


def pgbench_totals(output: str) -> tuple[float, int]:
    totals = re.search(r"actually processed: (\d+).*^tps = ([\d.]+)", output, re.DOTALL | re.M)
    if not totals:
        raise CommandError(f"pgbench printed no totals:\n{output}")
    return float(totals[2]), int(totals[1])
