"""What eight processes cost against one: CPU time, and the memory of a join."""

import os
import statistics
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from bench.harness import COLUMNAR, Dataset, Harness, progress
from bench.memory import QueryMemory
from bench.report import Figure, Report, describe, ratio
from bench.session import Session
from bench.timing import query_ratios, worst_figure, wrong_answers
from bench.workload import Workload
from scripts.postgres import Server

WORKERS = 7
ONE, EIGHT, PLANNED = CONTENDERS = ("one", "eight", "planned")
CPU_BOUND = 1.25
MEMORY_BOUND = 1.2

# The kernel reports the time of processes that have ended in hundredths of a second.
LEAST_CPU_SECONDS = 0.5


@contextmanager
def connect_as(harness: Harness, dataset: Dataset, contender: str) -> Iterator[Session]:
    """EIGHT gets all its workers in any parallel plan, and PLANNED as many as the planner wants."""
    with harness.connect(dataset.name, COLUMNAR) as session:
        session.execute("BEGIN",
                        f"SET max_parallel_workers_per_gather = {WORKERS * (contender != ONE)}")
        if contender == EIGHT:
            session.execute(*(f"ALTER TABLE {table} SET (parallel_workers = {WORKERS})"
                              for table in dataset.tables))
        yield session
        session.execute("ROLLBACK")


def cpu_seconds(server: Server, *backends: int) -> float:
    """Of these backends, the postmaster, and the postmaster's children that have ended."""
    postmaster = (server.data / "postmaster.pid").read_text().split()[0]
    ended = Path(f"/proc/{postmaster}/stat").read_text().rpartition(")")[2].split()[13:15]
    running = sum(int(Path(f"/proc/{pid}/schedstat").read_text().split()[0])
                  for pid in (postmaster, *backends))
    return running / 1e9 + sum(map(int, ended)) / os.sysconf("SC_CLK_TCK")


def cpu_milliseconds(clock: Callable[[], float], session: Session, query: str) -> float:
    """What one run of the query costs, by a clock of CPU seconds."""
    start = clock()
    runs = 0
    while (spent := clock() - start) < LEAST_CPU_SECONDS:
        session.execute(query)
        runs += 1
    return 1000 * spent / runs


def backend_clock(server: Server, session: Session) -> Callable[[], float]:
    return partial(cpu_seconds, server, int(session.number("SELECT pg_backend_pid()")))


def measure_cpu(harness: Harness, workload: Workload) -> Report:
    report = Report(notes=["The times are CPU times of all processes together."])
    for dataset, queries in workload(harness):
        with ExitStack() as stack:
            stack.enter_context(harness.sessions(dataset, [COLUMNAR]))
            sessions = {contender: stack.enter_context(connect_as(harness, dataset, contender))
                        for contender in CONTENDERS}
            for name, query in queries.items():
                if harness.queries and name not in harness.queries:
                    continue
                report.failures += wrong_answers(
                    name, {contender: sessions[contender].rows(query) for contender in CONTENDERS})
                turns = [{contender: cpu_milliseconds(backend_clock(harness.server, session),
                                                      session, query)
                          for contender, session in sessions.items()}
                         for _ in range(min(harness.repeat, 3))]
                report.milliseconds[name] = {
                    contender: statistics.median(turn[contender] for turn in turns)
                    for contender in CONTENDERS}
                progress(f"{name}: {describe(report.milliseconds[name], 'ms')}")
    totals = {contender: sum(times[contender] for times in report.milliseconds.values())
              for contender in CONTENDERS}
    worst = worst_figure(query_ratios(report, EIGHT, ONE), "", ("at most", CPU_BOUND))
    report.figures = [
        Figure(f"CPU time of {title} against one", ratio(totals[contender], totals[ONE]), "x",
               ("at most", CPU_BOUND),
               describe({key: totals[key] for key in (contender, ONE)}, "ms"))
        for contender, title in ((EIGHT, "eight processes"), (PLANNED, "up to eight, as planned,"))
    ] + [Figure("CPU time of eight against one, worst query", worst.value, "x", None, worst.detail)]
    return report


def measure_join_memory(harness: Harness, dataset: Dataset, query: str) -> Report:
    """Each contender has a new backend, and memory for the whole table."""
    megabytes: dict[str, float | None] = {}
    answers = {}
    harness.load(dataset, COLUMNAR)
    for contender in (ONE, EIGHT):
        with connect_as(harness, dataset, contender) as session:
            session.execute("SET work_mem = '2GB'")
            backend = int(session.number("SELECT pg_backend_pid()"))
            with QueryMemory(harness.server, backend) as peak:
                answers[contender] = session.rows(query)
        megabytes[contender] = peak.megabytes
    return Report([Figure("Memory of a join in eight processes against one",
                          ratio(megabytes[EIGHT], megabytes[ONE]), "x", ("at most", MEMORY_BOUND),
                          describe(megabytes, "MB"))], failures=wrong_answers("the join", answers))
