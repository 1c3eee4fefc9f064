"""Logical replication: a subscriber's lag under pgbench, and what being decodable costs writes."""

import shutil
import statistics
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace

from bench.harness import COLUMNAR, HEAP, SERVER_SETTINGS, Harness, progress
from bench.memory import PeakMemory
from bench.orders import pgbench_totals
from bench.report import Figure, Report, describe, ratio
from bench.session import Session, connect_postgres, literal
from bench.suites.rows import UPDATE, measure_shares
from bench.tpc_data import lineitem_dataset
from bench.workload import Part, measure_copy, timed_copy
from scripts.postgres import Server

PUBLISHER_SETTINGS = {"fsync": "off", "shared_buffers": "512MB"}
RATE = 2000
HEARTBEAT = "CREATE TABLE heartbeat (n serial) USING heap"
TOTALS = """SELECT count(*), sum(abalance * aid::bigint),
    (SELECT sum(bbalance) FROM pgbench_branches), (SELECT count(*) FROM pgbench_history)
    FROM pgbench_accounts"""


@dataclass(frozen=True)
class Lag:
    """What one subscription showed. The lags are in milliseconds."""

    median: float
    longest: float
    rate: float
    copy_seconds: float
    megabytes: float | None  # of the subscriber's workers

    def figure(self, whose: str) -> Figure:
        return Figure(f"Median lag {whose} at {self.rate:,.0f} tps", self.median, "ms",
                      detail=describe({"longest": self.longest}, "ms"))


def lag_milliseconds(source: Session, subscriber: Session) -> float:
    """Commits are applied in order, so a heartbeat arrives after everything before it."""
    beat = source.number("INSERT INTO heartbeat DEFAULT VALUES RETURNING n")
    return 1000 * subscriber.execute(f"""DO $$ BEGIN
        WHILE NOT EXISTS (SELECT FROM heartbeat WHERE n = {beat}) LOOP
            PERFORM pg_sleep(0.001);
        END LOOP; END $$""")


def subscribe(harness: Harness, publisher: Server, subscriber: Session, engine: str) -> float:
    """Return the seconds that the initial copy took."""
    database = f"scratch_{engine}"
    harness.server.run("pgbench", "--initialize", "--init-steps=dtp", database)
    subscriber.execute(HEARTBEAT, f"SET statement_timeout = '{4 * harness.timeout}s'")
    started = time.monotonic()
    address = literal(f"host={literal(publisher.folder)} dbname=postgres user=postgres")
    subscriber.execute(f"CREATE SUBSCRIPTION feed CONNECTION {address} PUBLICATION feed")
    harness.server.wait_for("bool_and(srsubstate IN ('s', 'r')) FROM pg_subscription_rel",
                            database=database)
    seconds = time.monotonic() - started
    subscriber.execute("ANALYZE")
    return seconds


def follow(harness: Harness, publisher: Server, engine: str, report: Report) -> Lag:
    """Subscribe with tables of the engine, and sample the lag while pgbench runs."""
    with harness.scratch(engine) as subscriber, connect_postgres(publisher, "postgres") as source:
        try:
            with PeakMemory(harness.server, "logical replication") as memory:
                progress(f"{engine} subscribes")
                copy_seconds = subscribe(harness, publisher, subscriber, engine)
                lag_milliseconds(source, subscriber)
                with ThreadPoolExecutor(1) as pool:
                    load = pool.submit(publisher.run, "pgbench", "--no-vacuum", "--client=2",
                                       "--protocol=prepared", f"--rate={RATE}",
                                       f"--time={2 * harness.duration}")
                    lags = []
                    while not load.done():
                        time.sleep(0.1)
                        lags.append(lag_milliseconds(source, subscriber))
                lag_milliseconds(source, subscriber)
            report.check(f"totals on {engine}", subscriber.rows(TOTALS), source.rows(TOTALS))
        finally:
            subscriber.execute("DROP SUBSCRIPTION IF EXISTS feed")
    return Lag(statistics.median(lags), max(lags), pgbench_totals(load.result())[0], copy_seconds,
               memory.megabytes)


@contextmanager
def logical_server(harness: Harness, settings: Mapping[str, str]) -> Iterator[Server]:
    """A new, second server with wal_level = logical."""
    folder = harness.server.folder / "publisher"
    shutil.rmtree(folder, ignore_errors=True)
    server = Server(harness.server.installation, folder)
    with server.running({**settings, "wal_level": "logical"}):
        yield server
    shutil.rmtree(folder)


@contextmanager
def publishing(harness: Harness, engine: str) -> Iterator[Server]:
    """A server that publishes pgbench's tables, which are of the engine."""
    with logical_server(harness, PUBLISHER_SETTINGS) as publisher:
        if engine == COLUMNAR:
            publisher.sql("CREATE EXTENSION columnar")
        publisher.sql(f"ALTER DATABASE postgres SET default_table_access_method = {engine}")
        publisher.run("pgbench", "--initialize", f"--scale={harness.scaled(10)}")
        publisher.sql(HEARTBEAT, "CREATE PUBLICATION feed FOR ALL TABLES")
        yield publisher


def measure_lag(harness: Harness) -> Report:
    report = Report()
    with publishing(harness, HEAP) as publisher:
        for engine in harness.access_methods:
            lag = follow(harness, publisher, engine, report)
            report.figures += [
                lag.figure(f"of a {engine} subscriber"),
                Figure(f"Initial copy into {engine}", lag.copy_seconds, "s"),
                Figure(f"Memory of a worker that applies to {engine}", lag.megabytes, "MB"),
            ]
    return report


def measure_publisher(harness: Harness) -> Report:
    report = Report()
    medians = {}
    for engine in harness.access_methods:
        with publishing(harness, engine) as publisher:
            lag = follow(harness, publisher, HEAP, report)
        medians[engine] = lag.median
        report.figures += [lag.figure(f"behind a {engine} publisher"),
                           Figure(f"Initial copy from {engine}", lag.copy_seconds, "s")]
    report.figures.append(Figure("Lag against a heap publisher's",
                                 ratio(medians[COLUMNAR], medians.get(HEAP)), "x", ("at most", 2)))
    return report


def at_logical_level(part: Part) -> Part:
    """The part, run on a server like the usual one but for its wal_level."""
    def measure(harness: Harness) -> Report:
        with logical_server(harness, SERVER_SETTINGS) as server:
            report = part(replace(harness, server=server))
        report.figures = [replace(figure, name=f"{figure.name}, wal_level = logical")
                          for figure in report.figures]
        return report

    return measure


def measure_uncaptured(harness: Harness) -> Report:
    """Neither a lower wal_level nor a table with capture off should write records for decoding."""
    dataset = lineitem_dataset(harness)

    def wal(server: Server, capture: str) -> float:
        with replace(harness, server=server).scratch(COLUMNAR) as session:
            session.execute(dataset.definition("lineitem"),
                            f"ALTER TABLE lineitem SET (columnar.capture = {capture})")
            return timed_copy(session, dataset)[1]

    neither = wal(harness.server, "off")
    with logical_server(harness, SERVER_SETTINGS) as server:
        cases = {"capture on, wal_level = replica": wal(harness.server, "on"),
                 "capture off, wal_level = logical": wal(server, "off")}
    return Report([Figure(f"COPY WAL with {case}, against neither", ratio(size, neither), "x",
                          ("at most", 1.01), describe({"this": size, "neither": neither}, "MB"))
                   for case, size in cases.items()])


PARTS: dict[str, Part] = {
    "lag": measure_lag,
    "publisher": measure_publisher,
    "writes": at_logical_level(
        lambda harness: measure_shares(harness, dict.fromkeys(("INSERT", UPDATE, "Upsert"), 0.8))),
    "copy": at_logical_level(
        lambda harness: measure_copy(harness, lineitem_dataset(harness), 1.15, wal_bound=1.3)),
    "uncaptured": measure_uncaptured,
}
