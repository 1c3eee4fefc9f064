"""What every suite works with: the options, the server, and data sets loaded into each engine."""

import shutil
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from bench.session import Session, connect_duckdb, connect_postgres, literal
from scripts.postgres import CORES, Server

HEAP, COLUMNAR, DUCKDB = ENGINES = ("heap", "columnar", "duckdb")

SERVER_SETTINGS = {
    "shared_buffers": "4GB",
    "work_mem": "256MB",
    "jit": "off",
    "max_parallel_workers_per_gather": "1",
    "maintenance_work_mem": "1GB",
    "max_wal_size": "8GB",
    "checkpoint_timeout": "30min",
    "wal_retrieve_retry_interval": "100ms",  # or a new subscription may wait for seconds
}

# Takes back, for a session, those of the above that bear on a query.
DEFAULT_SETTINGS = ("SET work_mem = '4MB'", "SET jit = on",
                    "SET max_parallel_workers_per_gather = 2")

STARTED = time.monotonic()


def progress(message: str) -> None:
    minutes, seconds = divmod(int(time.monotonic() - STARTED), 60)
    sys.stderr.write(f"[{minutes:2}:{seconds:02}] {message}\n")


def dialect(statement: str, engine: str) -> str:
    """A statement that DuckDB cannot run is followed by a line "-- in DuckDB:" and its twin."""
    return statement.split("\n-- in DuckDB:\n")[-1 if engine == DUCKDB else 0]


@dataclass(frozen=True)
class Dataset:
    """A folder in which each table has NAME.sql, its definition, and NAME.csv, its rows."""

    name: str
    folder: Path
    tables: list[str]
    heap_indexes: list[str] = field(default_factory=list)
    duckdb_changes: list[str] = field(default_factory=list)  # run after its load
    icu: bool = False  # whether PostgreSQL's database has the collation en-US

    def definition(self, table: str, engine: str = COLUMNAR) -> str:
        return dialect((self.folder / f"{table}.sql").read_text(), engine)

    def copy(self, table: str, options: str = "") -> str:
        return f"COPY {table} FROM {literal(self.folder / f'{table}.csv')} (FORMAT csv{options})"


@dataclass
class Harness:
    server: Server
    files: Path
    duckdb: str
    engines: list[str]
    queries: list[str]
    scale: float
    repeat: int
    duration: int
    timeout: int
    explain: bool
    settings: dict[str, str]  # the server's

    @property
    def access_methods(self) -> list[str]:
        return [engine for engine in self.engines if engine != DUCKDB]

    def restart(self, **changes: str) -> None:
        """Start the server again, with these settings changed until the next restart."""
        self.server.stop()
        self.server.start(self.settings | changes)

    def scaled(self, count: int) -> int:
        return max(1, round(count * self.scale))

    def generated(self, name: str, generate: Callable[[Path], None]) -> Path:
        """A folder of files that is generated once, and never seen half written."""
        folder = self.files / name
        if not folder.exists():
            progress(f"generating {name}")
            partial = self.files / f"{name}.partial"
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir(parents=True)
            generate(partial)
            partial.rename(folder)
        return folder

    def create_database(self, name: str, engine: str, icu: bool = False) -> str:
        """An empty database in which tables get the engine's access method."""
        database = f"{name}_{engine}"
        locale = "TEMPLATE template0 LOCALE_PROVIDER icu ICU_LOCALE 'en-US'" if icu else ""
        self.server.sql(f'DROP DATABASE IF EXISTS "{database}" (FORCE)',
                        f'CREATE DATABASE "{database}" {locale}')
        self.server.sql(
            "CREATE EXTENSION pg_prewarm",
            *(["CREATE EXTENSION columnar"] if engine == COLUMNAR else []),
            f'ALTER DATABASE "{database}" SET default_table_access_method = {engine}',
            database=database,
        )
        return database

    def loaded_databases(self) -> list[str]:
        return self.server.sql(
            "SELECT datname FROM pg_database WHERE shobj_description(oid, 'pg_database') = 'loaded'"
        ).split()

    def duckdb_file(self, dataset: Dataset) -> Path:
        def load(folder: Path) -> None:
            with connect_duckdb(self.duckdb, folder / "tables.db") as session:
                for table in dataset.tables:
                    copy = dataset.copy(table, ", HEADER false, ALLOW_QUOTED_NULLS false")
                    session.execute(dataset.definition(table, DUCKDB), copy)
                session.execute(*dataset.duckdb_changes)

        return self.generated(f"{dataset.name}_{DUCKDB}", load) / "tables.db"

    def load(self, dataset: Dataset, engine: str) -> None:
        if engine == DUCKDB:
            self.duckdb_file(dataset)
            return
        if f"{dataset.name}_{engine}" in self.loaded_databases():
            return
        progress(f"loading {dataset.name} into {engine}")
        database = self.create_database(dataset.name, engine, dataset.icu)

        def load_table(table: str) -> None:
            copy = dataset.copy(table, ", FREEZE" if engine == HEAP else "")
            self.server.sql("BEGIN", dataset.definition(table), copy, "COMMIT", database=database)

        with ThreadPoolExecutor(CORES) as pool:
            list(pool.map(load_table, dataset.tables))
        self.server.sql(
            *(dataset.heap_indexes if engine == HEAP else []), "VACUUM ANALYZE",
            f"COMMENT ON DATABASE \"{database}\" IS 'loaded'", "CHECKPOINT", database=database,
        )

    def connect(self, name: str, engine: str) -> Session:
        return connect_postgres(self.server, f"{name}_{engine}")

    @contextmanager
    def sessions(self, dataset: Dataset, engines: list[str]) -> Iterator[dict[str, Session]]:
        """A session on the data set, loaded and hot, for each of these engines that was chosen."""
        chosen = [engine for engine in self.engines if engine in engines]
        with ThreadPoolExecutor(CORES) as pool:
            list(pool.map(lambda engine: self.load(dataset, engine), chosen))
        with ExitStack() as stack:
            sessions = {}
            for engine in chosen:
                if engine == DUCKDB:
                    session = connect_duckdb(self.duckdb, self.duckdb_file(dataset))
                    sessions[engine] = stack.enter_context(session)
                else:
                    sessions[engine] = stack.enter_context(self.connect(dataset.name, engine))
                    prewarm(sessions[engine])
            yield sessions

    @contextmanager
    def scratch(self, engine: str) -> Iterator[Session]:
        """A session in the empty database scratch_ENGINE."""
        database = self.create_database("scratch", engine)
        with connect_postgres(self.server, database) as session:
            yield session
        self.server.sql(f"DROP DATABASE {database} (FORCE)")

    @contextmanager
    def scratches(self) -> Iterator[dict[str, Session]]:
        """Such a session for each access method at once, so that they can take turns."""
        with ExitStack() as stack:
            yield {engine: stack.enter_context(self.scratch(engine))
                   for engine in self.access_methods}


def prewarm(session: Session) -> None:
    session.execute("SELECT pg_prewarm(oid) FROM pg_class"
                    " WHERE relnamespace = 'public'::regnamespace AND relkind IN ('r', 'i')")


def table_megabytes(session: Session, table: str) -> float:
    return session.number(f"SELECT pg_table_size({literal(table)})") / 2**20
