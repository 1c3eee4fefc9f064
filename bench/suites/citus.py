"""What sharding costs: the CPU time of a Citus cluster's three servers against one server's."""

import os
import shutil
import statistics
from pathlib import Path

from bench.harness import COLUMNAR, SERVER_SETTINGS, Harness, progress
from bench.report import Figure, Report, describe, ratio
from bench.session import Session, connect_postgres
from bench.timing import wrong_answers
from bench.tpc_data import lineitem_dataset, tpc_queries
from bench.workload import Part
from scripts.citus import has_citus, running_cluster
from scripts.postgres import Server

SHARDS = 4
SERIAL = {"max_parallel_workers_per_gather": "0"}
LEAST_SECONDS = 1  # of CPU time in a sample, because the kernel counts it in ticks


def cpu_seconds(server: Server) -> float:
    """Of the postmaster and its children, including those that have exited."""
    postmaster = (server.data / "postmaster.pid").read_text().split()[0]
    ticks = 0
    for pid in [postmaster,
                *Path(f"/proc/{postmaster}/task/{postmaster}/children").read_text().split()]:
        try:
            fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
        except (FileNotFoundError, ProcessLookupError):  # its time has moved to the postmaster
            return cpu_seconds(server)
        ticks += sum(map(int, fields[11:15]))
    return ticks / os.sysconf("SC_CLK_TCK")


def cpu_milliseconds(servers: list[Server], session: Session, query: str) -> float:
    """What one run of the query costs all the servers."""
    before = sum(map(cpu_seconds, servers))
    runs = 0
    while (used := sum(map(cpu_seconds, servers)) - before) < LEAST_SECONDS:
        session.execute(query)
        runs += 1
    return 1000 * used / runs


def measure_grouping(harness: Harness) -> Report:
    installation = harness.server.installation
    if not has_citus(installation):
        return Report(notes=["Left out: PG_CONFIG names a PostgreSQL without Citus."])
    dataset = lineitem_dataset(harness)
    query = tpc_queries(dataset)["q1"]
    folder = harness.server.folder.parent / "citus"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    settings = SERVER_SETTINGS | SERIAL | {"shared_buffers": "512MB"}
    with (harness.sessions(dataset, [COLUMNAR]) as sessions,
          running_cluster(installation, folder, settings) as cluster,
          connect_postgres(cluster.coordinator, "postgres") as sharded):
        progress(f"loading lineitem into {SHARDS} shards")
        sharded.execute(
            "SET default_table_access_method = columnar", dataset.definition("lineitem"),
            "ALTER TABLE lineitem SET (columnar.capture = off)",
            f"SELECT create_distributed_table('lineitem', 'l_orderkey', shard_count => {SHARDS})",
            dataset.copy("lineitem"), "VACUUM ANALYZE lineitem",
        )
        single = sessions[COLUMNAR]
        single.execute(*(f"SET {name} = {value}" for name, value in SERIAL.items()))
        failures = wrong_answers("q1", {"one server": single.rows(query),
                                        "cluster": sharded.rows(query)})
        samples = [(cpu_milliseconds([harness.server], single, query),
                    cpu_milliseconds(cluster.servers, sharded, query))
                   for _ in range(harness.repeat)]
    shutil.rmtree(folder)
    one, three = (statistics.median(sample[side] for sample in samples) for side in (0, 1))
    return Report([Figure("CPU time of a grouping on two Citus workers, against one server",
                          ratio(three, one), "x", ("at most", 1.3),
                          describe({"one server": one, "all three": three}, "ms"))],
                  failures=failures)


PARTS: dict[str, Part] = {"grouping": measure_grouping}
