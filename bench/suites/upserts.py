"""A stream of upserts that replaces every row five times, with a reader and no manual vacuum."""

import random
import statistics
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from bench.harness import COLUMNAR, HEAP, Harness, progress, table_megabytes
from bench.memory import PeakMemory
from bench.orders import REPLACE_ROW, generated_rows, load_orders
from bench.report import Figure, Report, Target, describe, ratio
from bench.session import Session

ROWS = 5_000_000
BATCH_ROWS = 10_000
# Heap's rate is all that is taken from it, and autovacuum is at work by its second pass.
PASSES = {HEAP: 2, COLUMNAR: 5}
READER_PAUSE_SECONDS = 0.5
SETTLE_SECONDS = 10


@dataclass
class Scans:
    """Scans alternate between the changing table and an untouched twin, so they share one load."""

    report: Report
    rows: int
    milliseconds: dict[str, list[float]] = field(default_factory=dict)

    def scan(self, session: Session, tables: list[str]) -> None:
        for table in tables:
            seconds, groups = session.timed(
                f"SELECT count(*), sum(total), max(placed) FROM {table} GROUP BY status"
            )
            self.milliseconds.setdefault(table, []).append(seconds * 1000)
            self.report.check(f"rows in {table}", sum(int(row[0]) for row in groups), self.rows)

    def figure(self, name: str, target: Target) -> Figure:
        times = {table: statistics.median(runs) for table, runs in self.milliseconds.items()}
        return Figure(name, ratio(times["orders"], times["fresh"]), "x", target,
                      describe(times, "ms"))


def write_stream(session: Session, engine: str, rows: int) -> tuple[float, float]:
    """Return the rows upserted a second, and the table's peak size."""
    keys = list(range(1, rows + 1))
    shuffler = random.Random(1)
    seconds = peak = 0.0
    for version in range(1, PASSES[engine] + 1):
        shuffler.shuffle(keys)
        for start in range(0, rows, BATCH_ROWS):
            batch = ",".join(map(str, keys[start:start + BATCH_ROWS]))
            source = generated_rows(f"unnest('{{{batch}}}'::bigint[]) k", version)
            seconds += session.execute(f"INSERT INTO orders {source} {REPLACE_ROW}")
            peak = max(peak, table_megabytes(session, "orders"))
        progress(f"{engine}, pass {version} of {PASSES[engine]}: "
                 f"{version * rows / seconds:,.0f} rows a second, peak {peak:,.0f} MB")
    return PASSES[engine] * rows / seconds, peak


def stream_with_reader(writer: Session, reader: Session, engine: str,
                       scans: Scans, tables: list[str]) -> tuple[float, float]:
    finished = threading.Event()

    def read() -> None:
        scans.scan(reader, tables)
        while not finished.wait(READER_PAUSE_SECONDS):
            scans.scan(reader, tables)

    writer.execute("SET synchronous_commit = off", "CHECKPOINT")
    reader.execute("SET max_parallel_workers_per_gather = 0")
    with ThreadPoolExecutor(1) as pool:
        reading = pool.submit(read)
        try:
            measured = write_stream(writer, engine, scans.rows)
        finally:
            finished.set()
        reading.result()
    return measured


def run_engine(harness: Harness, engine: str, report: Report) -> float:
    """Return the engine's rate. For columnar, add the figures of size and scan time."""
    rows = harness.scaled(ROWS)
    tables = ["orders", "fresh"] if engine == COLUMNAR else ["orders"]
    with harness.scratch(engine) as writer, harness.connect("scratch", engine) as reader:
        progress(f"loading {rows} rows into {engine}")
        for table in tables:
            load_orders(writer, engine, rows, table)
        fresh_size = table_megabytes(writer, "orders")
        during, after = Scans(report, rows), Scans(report, rows)
        rate, peak = stream_with_reader(writer, reader, engine, during, tables)
        if engine == COLUMNAR:
            time.sleep(SETTLE_SECONDS)
            for _ in range(harness.repeat):
                after.scan(reader, tables)
            report.figures += [
                Figure("Peak size against a fresh load", peak / fresh_size, "x", ("at most", 2.5),
                       describe({"peak": peak, "fresh": fresh_size}, "MB")),
                during.figure("Scan time during the stream", ("at most", 2)),
                after.figure(f"Scan time {SETTLE_SECONDS} s after it", ("at most", 1.5)),
            ]
        replaced = writer.number(f"SELECT count(*) FROM orders WHERE changes = {PASSES[engine]}")
        report.check(f"rows of {engine} replaced in every pass", replaced, rows)
    return rate


def measure_stream(harness: Harness) -> Report:
    report = Report()
    with PeakMemory(harness.server, "columnar") as worker:
        rates = {engine: run_engine(harness, engine, report) for engine in harness.access_methods}
    report.figures += [
        Figure("Upsert throughput against heap", ratio(rates[COLUMNAR], rates.get(HEAP)), "x",
               ("at least", 0.9), describe(rates, "rows/s")),
        Figure("Memory of the compaction worker", worker.megabytes, "MB", ("under", 256)),
    ]
    return report


PARTS = {"stream": measure_stream}
