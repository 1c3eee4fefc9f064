"""Times queries whose tables are in no cache: neither the engine's nor the kernel's."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from bench.harness import COLUMNAR, DUCKDB, Dataset, Harness, progress
from bench.report import Report, describe
from bench.session import Session, connect_duckdb
from bench.timing import wrong_answers

TABLE_FILES = """SELECT pg_relation_filepath(oid) FROM pg_class
    WHERE relnamespace = 'public'::regnamespace AND relkind = 'r'"""


def evict(files: Iterable[Path]) -> None:
    """The kernel drops only pages that are clean."""
    for path in files:
        with path.open("rb") as file:
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


@contextmanager
def cold_session(harness: Harness, dataset: Dataset, engine: str,
                 shared_buffers: str) -> Iterator[Session]:
    """A new process, which has read the catalogs and none of the tables."""
    if engine == DUCKDB:
        file = harness.duckdb_file(dataset)
        with connect_duckdb(harness.duckdb, file) as session:
            evict([file])
            yield session
        return
    harness.restart(shared_buffers=shared_buffers)
    with harness.connect(dataset.name, engine) as session:
        session.execute(f"SET statement_timeout = '{harness.timeout}s'")
        for path, in session.rows(TABLE_FILES):
            first = harness.server.data / path
            evict([first, *first.parent.glob(f"{first.name}.*")])
        yield session


def time_cold_queries(harness: Harness, dataset: Dataset, queries: Mapping[str, str],
                      shared_buffers: str) -> Report:
    """Each query runs once on columnar and once on DuckDB."""
    engines = [engine for engine in harness.engines if engine in (COLUMNAR, DUCKDB)]
    report = Report()
    for engine in engines:
        harness.load(dataset, engine)
    try:
        for name, query in queries.items():
            if harness.queries and name not in harness.queries:
                continue
            times = report.milliseconds[name] = {}
            answers = {}
            for engine in engines:
                with cold_session(harness, dataset, engine, shared_buffers) as session:
                    seconds, answers[engine] = session.timed(query)
                times[engine] = 1000 * seconds
            progress(f"{name}: {describe(times, 'ms')}")
            report.failures += wrong_answers(name, answers)
    finally:
        harness.restart()
    return report
