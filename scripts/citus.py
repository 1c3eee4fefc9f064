"""A throw-away Citus cluster, from a PostgreSQL that has Citus installed."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from scripts.postgres import Installation, Server

PORT = 5432  # it only names a socket in each server's folder


def has_citus(installation: Installation) -> bool:
    return (installation.original("--sharedir") / "extension/citus.control").exists()


def node(server: Server) -> str:
    """The two arguments by which Citus's functions name a server."""
    folder = str(server.folder).replace("'", "''")
    return f"'{folder}', {PORT}"


def citus_settings(server: Server) -> dict[str, str]:
    return {
        "shared_preload_libraries": "citus, columnar",
        "wal_level": "logical",  # to move shards without blocking writes
        "citus.local_hostname": str(server.folder),
        "citus.node_conninfo": "sslmode=disable",
        "citus.enable_statistics_collection": "off",
    }


@dataclass(frozen=True)
class Cluster:
    coordinator: Server
    workers: list[Server]

    @property
    def servers(self) -> list[Server]:
        return [self.coordinator, *self.workers]


@contextmanager
def running_cluster(installation: Installation, folder: Path,
                    settings: Mapping[str, str]) -> Iterator[Cluster]:
    """A coordinator and two workers, with both extensions in the database postgres.

    One worker joins before the extension is created and one after, as Citus brings it to each in
    another way.
    """
    coordinator, *workers = (Server(installation, folder / name)
                             for name in ("coordinator", "worker1", "worker2"))
    with ExitStack() as stack:
        for server in (coordinator, *workers):
            stack.enter_context(server.running({**settings, **citus_settings(server)}))
            server.sql("CREATE EXTENSION citus")
        coordinator.sql(f"SELECT citus_set_coordinator_host({node(coordinator)})",
                        f"SELECT citus_add_node({node(workers[0])})",
                        "CREATE EXTENSION columnar",
                        f"SELECT citus_add_node({node(workers[1])})")
        yield Cluster(coordinator, workers)
