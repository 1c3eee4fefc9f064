"""Single-row work on a table with a primary key, large changes, old snapshots and row locks."""

import statistics
from collections.abc import Iterable, Mapping, Sequence

from bench.harness import COLUMNAR, HEAP, Harness, prewarm, progress
from bench.memory import client_memory
from bench.orders import INSERT_ROW, REPLACE_ROW, load_orders, pgbench_in_turns
from bench.report import Figure, Report, describe, ratio
from bench.statements import STATEMENT_PARTS
from bench.session import Session
from bench.sorted_table import measure_order

ROWS = 1_000_000
DOCUMENTS = 2_000
SELECT, UPDATE = "SELECT * by key", "UPDATE by key"
CHANGE = "UPDATE orders SET changes = changes + 1, total = total + 1"
RANDOM_TENTH = "WHERE hashint8(id) % 10 = 0"

# Each write adds one to sum(changes). Half of the upserts' keys are new.
WORKLOADS = {
    SELECT: ("SELECT * FROM orders WHERE id = :n", 0.9),
    "INSERT": (INSERT_ROW.format(key="nextval('keys')"), 0.9),
    UPDATE: (f"{CHANGE} WHERE id = :n", 0.9),
    "Upsert": (f"{INSERT_ROW.format(key=':any')} {REPLACE_ROW}", 0.9),
}

# With the primary key these are five. None has a column that the UPDATE changes.
INDEXES = ("(customer)", "(placed)", "(clerk, status)", "USING gin (to_tsvector('simple', note))")


def run_workload(harness: Harness, engines: Iterable[str],
                 name: str) -> tuple[dict[str, float], dict[str, int]]:
    rows = harness.scaled(ROWS)
    script = f"\\set n random(1, {rows})\n\\set any random(1, {2 * rows})\n{WORKLOADS[name][0]}"
    rates, counts = pgbench_in_turns(harness, engines, script)
    progress(f"{name}: {describe(rates, 'tps')}")
    return rates, counts


def columnar_rate(harness: Harness, name: str) -> float:
    return run_workload(harness, [COLUMNAR], name)[0][COLUMNAR]


def measure_shares(harness: Harness, shares: Mapping[str, float],
                   indexes: Sequence[str] = ()) -> Report:
    """Run these workloads, each with the share of heap's throughput that it should reach."""
    report = Report()
    rows = harness.scaled(ROWS)
    beside = f" beside {len(indexes) + 1} indexes" if indexes else ""
    for name, share in shares.items():
        with harness.scratches() as sessions:
            for engine, session in sessions.items():
                load_orders(session, engine, rows)
                session.execute(f"CREATE SEQUENCE keys START {rows + 1}",
                                *(f"CREATE INDEX ON orders {index}" for index in indexes))
                prewarm(session)
            rates, counts = run_workload(harness, sessions, name)
            for engine, session in sessions.items():
                report.check(f"changes after {name} on {engine}",
                             session.number("SELECT sum(changes) FROM orders"),
                             0 if name == SELECT else counts[engine])
        report.figures.append(Figure(f"{name}{beside}, share of heap's throughput",
                                     ratio(rates[COLUMNAR], rates.get(HEAP)), "x",
                                     ("at least", share), describe(rates, "tps")))
    return report


def measure_single(harness: Harness) -> Report:
    return measure_shares(harness, {name: share for name, (_, share) in WORKLOADS.items()})


def measure_indexes(harness: Harness) -> Report:
    return measure_shares(harness, {UPDATE: 0.85}, INDEXES)


def measure_bulk(harness: Harness) -> Report:
    report = Report()
    for statement in (CHANGE, "DELETE FROM orders"):
        name = statement.split()[0]
        times, answers = {}, {}
        for engine in harness.access_methods:
            runs = []
            with harness.scratch(engine) as session:
                session.execute("SET synchronous_commit = off")
                for _ in range(min(harness.repeat, 3)):
                    load_orders(session, engine, harness.scaled(ROWS))
                    runs.append(session.execute(f"{statement} {RANDOM_TENTH}") * 1000)
                answers[engine] = session.rows("SELECT count(*), sum(total) FROM orders")
            times[engine] = statistics.median(runs)
            progress(f"{name} of a tenth on {engine}: {times[engine]:.0f} ms")
        if HEAP in answers:
            report.check(f"totals after {name}", answers[COLUMNAR], answers[HEAP])
        report.figures.append(Figure(f"{name} of a random 10%, time against heap",
                                     ratio(times[COLUMNAR], times.get(HEAP)), "x",
                                     ("at most", 1.5), describe(times, "ms")))
    return report


def load_documents(session: Session, rows: int, size: int) -> None:
    """Each row has a text of that many bytes, which hardly compresses."""
    session.execute(f"""CREATE TABLE documents AS SELECT k AS id, 0 AS changes,
            (SELECT string_agg(md5(k || '.' || i), '') FROM generate_series(1, {size // 32}) i) body
        FROM generate_series(1, {rows}) k""",
                    "ALTER TABLE documents ADD PRIMARY KEY (id)", "VACUUM ANALYZE documents")


def measure_large(harness: Harness) -> Report:
    report = Report()
    rows = harness.scaled(DOCUMENTS)
    change = "UPDATE documents SET changes = changes + 1"
    wal = {}
    with harness.scratches() as sessions:
        for session in sessions.values():
            load_documents(session, rows, 50_000)
        rates, counts = pgbench_in_turns(
            harness, sessions, f"\\set n random(1, {rows})\n{change} WHERE id = :n")
        for engine, session in sessions.items():
            report.check(f"changes beside large values on {engine}",
                         session.number("SELECT sum(changes) FROM documents"), counts[engine])
            session.execute("DROP TABLE documents")
            load_documents(session, 1, 1_000_000)
            start = session.rows("SELECT pg_current_wal_insert_lsn()")[0][0]
            session.execute(*[change] * 200)
            wal[engine] = session.number(f"SELECT pg_current_wal_insert_lsn() - '{start}'") / 1024
    report.figures = [
        Figure(f"{UPDATE} beside a 50 kB value, share of heap's throughput",
               ratio(rates[COLUMNAR], rates.get(HEAP)), "x", ("at least", 0.85),
               describe(rates, "tps")),
        Figure("A counter beside a 1 MB value, WAL against heap",
               ratio(wal[COLUMNAR], wal.get(HEAP)), "x", ("at most", 3), describe(wal, "kB")),
    ]
    return report


def measure_snapshot(harness: Harness) -> Report:
    """Every row is updated in random order, so that no two updates share a mark."""
    report = Report()
    rows = harness.scaled(ROWS)
    with harness.scratch(COLUMNAR) as session, harness.connect("scratch", COLUMNAR) as old:
        load_orders(session, COLUMNAR, rows)
        fresh = {name: columnar_rate(harness, name) for name in (SELECT, UPDATE)}
        load_orders(session, COLUMNAR, rows)
        old.execute("BEGIN ISOLATION LEVEL REPEATABLE READ", "SELECT")
        progress(f"updating {rows} rows behind an old snapshot")
        session.execute(f"""DO $$ DECLARE k bigint; BEGIN
            FOR k IN SELECT n FROM generate_series(1, {rows}) n ORDER BY hashint8(n) LOOP
                {CHANGE} WHERE id = k;
            END LOOP; END $$""")
        marks = session.number("SELECT sum(pending_marks) FROM columnar.stripes('orders')")
        for name, before in fresh.items():
            rates = {"fresh": before, "held back": columnar_rate(harness, name)}
            report.figures.append(Figure(f"{name}, slow-down with {marks:,.0f} marks pending",
                                         ratio(before, rates["held back"]), "x", ("at most", 2),
                                         describe(rates, "tps")))
        report.check("changes that the old snapshot sees",
                     old.number("SELECT sum(changes) FROM orders"), 0)
    return report


def measure_locks(harness: Harness) -> Report:
    report = Report()
    rows = harness.scaled(10 * ROWS)
    peaks = {}
    with harness.scratch(COLUMNAR) as session:
        session.execute(f"CREATE TABLE numbers AS SELECT generate_series(1, {rows}) AS n")
        for count in (rows // 10, rows):
            progress(f"locking {count} rows")
            session.execute("\\connect\nSELECT")  # a new backend, without earlier memory
            with client_memory(harness.server) as memory:
                locked = session.number(
                    f"SELECT count(*) FROM (SELECT FROM numbers WHERE n <= {count} FOR UPDATE) s"
                )
            report.check("rows locked", locked, count)
            peaks[f"{count:,} rows"] = memory.megabytes
    report.figures = [Figure(f"Memory to lock {rows:,} rows in one transaction", memory.megabytes,
                             "MB", ("under", 256), describe(peaks, "MB"))]
    return report


PARTS = {
    "single": measure_single,
    "indexes": measure_indexes,
    "bulk": measure_bulk,
    "large": measure_large,
    "snapshot": measure_snapshot,
    "locks": measure_locks,
    "order": measure_order,
    **STATEMENT_PARTS,
}
