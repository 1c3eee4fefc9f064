"""What sharding costs: the CPU time of a Citus cluster's three servers against one server's."""

import shutil
import statistics
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from bench.harness import COLUMNAR, SERVER_SETTINGS, Harness, progress
from bench.processes import cpu_milliseconds, cpu_seconds
from bench.report import Figure, Report, describe, ratio
from bench.session import connect_postgres
from bench.timing import wrong_answers
from bench.tpc_data import lineitem_dataset, tpc_queries
from bench.workload import Part
from scripts.citus import has_citus, running_cluster
from scripts.postgres import Server

SHARDS = 4
ONE, KEPT, DEFAULT = "one server", "connections kept", "Citus's default"
CONNECTIONS = {KEPT: str(SHARDS // 2), DEFAULT: "DEFAULT"}  # that stay open to each worker
SERIAL = {"max_parallel_workers_per_gather": "0"}


def server_seconds(server: Server) -> float:
    """The CPU time of all its processes."""
    postmaster = (server.data / "postmaster.pid").read_text().split()[0]
    children = Path(f"/proc/{postmaster}/task/{postmaster}/children")
    while True:
        with suppress(FileNotFoundError, ProcessLookupError):  # one has just exited
            return cpu_seconds(server, *map(int, children.read_text().split()))


def servers_clock(servers: list[Server]) -> Callable[[], float]:
    return lambda: sum(map(server_seconds, servers))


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
        samples: dict[str, list[float]] = {ONE: [], KEPT: [], DEFAULT: []}
        for _ in range(harness.repeat):
            samples[ONE].append(cpu_milliseconds(servers_clock([harness.server]), single, query))
            for name, connections in CONNECTIONS.items():
                sharded.execute(f"SET citus.max_cached_conns_per_worker = {connections}", query)
                samples[name].append(
                    cpu_milliseconds(servers_clock(cluster.servers), sharded, query))
    shutil.rmtree(folder)
    times = {name: statistics.median(values) for name, values in samples.items()}
    return Report([Figure(f"CPU time of a grouping on two Citus workers against one server, {name}",
                          ratio(times[name], times[ONE]), "x", ("at most", 1.3),
                          describe({ONE: times[ONE], "all three": times[name]}, "ms"))
                   for name in CONNECTIONS], failures=failures)


PARTS: dict[str, Part] = {"grouping": measure_grouping}
