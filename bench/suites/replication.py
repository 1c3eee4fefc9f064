"""How far a logical-replication subscriber lags behind a heap publisher under pgbench."""

import shutil
import statistics
import time
from concurrent.futures import ThreadPoolExecutor

from bench.harness import Harness, progress
from bench.memory import PeakMemory
from bench.orders import pgbench_totals
from bench.report import Figure, Report, describe
from bench.session import Session, connect_postgres, literal
from scripts.postgres import Server

PUBLISHER_SETTINGS = {"wal_level": "logical", "fsync": "off", "shared_buffers": "512MB"}
RATE = 2000
HEARTBEAT = "CREATE TABLE heartbeat (n serial) USING heap"
TOTALS = """SELECT count(*), sum(abalance * aid::bigint),
    (SELECT sum(bbalance) FROM pgbench_branches), (SELECT count(*) FROM pgbench_history)
    FROM pgbench_accounts"""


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


def follow(harness: Harness, publisher: Server, engine: str, report: Report) -> None:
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
    rate, _ = pgbench_totals(load.result())
    report.figures += [
        Figure(f"Median lag of a {engine} subscriber at {rate:,.0f} tps", statistics.median(lags),
               "ms", detail=describe({"longest": max(lags)}, "ms")),
        Figure(f"Initial copy into {engine}", copy_seconds, "s"),
        Figure(f"Memory of a worker that applies to {engine}", memory.megabytes, "MB"),
    ]


def measure_lag(harness: Harness) -> Report:
    report = Report()
    folder = harness.server.folder / "publisher"
    shutil.rmtree(folder, ignore_errors=True)
    publisher = Server(harness.server.installation, folder)
    with publisher.running(PUBLISHER_SETTINGS):
        publisher.run("pgbench", "--initialize", f"--scale={harness.scaled(10)}")
        publisher.sql(HEARTBEAT, "CREATE PUBLICATION feed FOR ALL TABLES")
        for engine in harness.access_methods:
            follow(harness, publisher, engine, report)
    return report


PARTS = {"lag": measure_lag}
