"""A private copy of PostgreSQL with the extension in it, and throw-away clusters that run it.

Nothing here writes to the system's installation or connects to a cluster that it did not start.
PostgreSQL refuses to run as root, so for root every program of the copy runs as "nobody".
"""

import os
import pwd
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NoReturn

CHECKOUT = Path(__file__).resolve().parents[1]
PG_CONFIG = os.environ.get("PG_CONFIG", "pg_config")
CORES = len(os.sched_getaffinity(0))
ACCOUNT = pwd.getpwnam("nobody") if os.geteuid() == 0 else None


class CommandError(Exception):
    """A program failed. The message holds what it printed."""


def run(*command: str | Path, **options: Any) -> str:
    """Run a program to its end and return its standard output."""
    done = subprocess.run(
        command, capture_output=True, text=True, errors="replace", check=False, **options
    )
    if done.returncode:
        raise CommandError(f"{Path(command[0]).name} failed:\n{done.stdout}{done.stderr}")
    return str(done.stdout)


def configuration(settings: Mapping[str, str]) -> str:
    """The settings in the syntax of postgresql.conf."""
    quoted = {name: value.replace("'", "''") for name, value in settings.items()}
    return "".join(f"{name} = '{value}'\n" for name, value in quoted.items())


def exit_with(main: Callable[[], int]) -> NoReturn:
    """Run a program's main function, and report an expected failure without a traceback."""
    try:
        sys.exit(main())
    except CommandError as failure:
        sys.exit(str(failure))
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)


def make_folder(path: Path) -> Path:
    """Create a folder that the server's account may write to."""
    path.mkdir(mode=0o700, exist_ok=True)
    if ACCOUNT:
        os.chown(path, ACCOUNT.pw_uid, ACCOUNT.pw_gid)
    return path


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A temporary folder that is removed however the program ends, short of SIGKILL."""
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, lambda number, _: sys.exit(128 + number))
    os.umask(0o022)
    with tempfile.TemporaryDirectory(prefix="columnar-") as name:
        yield make_folder(Path(name))


class Installation:
    """The server that a pg_config describes, copied below `root`."""

    def __init__(self, root: Path, pg_config: str = PG_CONFIG) -> None:
        self.root = root
        self.pg_config = pg_config
        self.bin = self.copied("--bindir")
        self.test_tools = self.original("--pgxs").parents[1] / "test"
        self.environment = {
            name: value for name, value in os.environ.items() if not name.startswith("PG")
        } | {"PATH": f"{self.bin}:{os.environ['PATH']}", "LC_ALL": "C.UTF-8"}

    def original(self, option: str) -> Path:
        return Path(run(self.pg_config, option).strip())

    def relocated(self, path: Path) -> Path:
        return self.root / path.relative_to("/")

    def copied(self, option: str) -> Path:
        return self.relocated(self.original(option))

    def copy_server(self) -> None:
        """Copy the server, without any copy of the extension that is installed in it."""
        shutil.rmtree(self.root, ignore_errors=True)
        skipped = shutil.ignore_patterns("columnar*")
        for option in ("--bindir", "--pkglibdir", "--sharedir"):
            shutil.copytree(self.original(option), self.copied(option), True, skipped)
        if Path(run(self.bin / "pg_config", "--sharedir").strip()) != self.copied("--sharedir"):
            self.rewrite_prefix()

    def rewrite_prefix(self) -> None:
        """Programs from conda hold absolute paths, padded with zeros so that they can be edited."""
        prefix = re.escape(bytes(self.original("--bindir").parent))
        root = bytes(self.root)
        padded = re.compile(rb"\0(%b[^\0]*)\0{%d}(?=\0)" % (prefix, len(root)))
        for name in ("postgres", "initdb", "pg_config"):
            program = self.bin / name
            program.write_bytes(padded.sub(lambda at: b"\0" + root + at[1], program.read_bytes()))

    def install(self, *targets: str, build: Path = CHECKOUT, source: Path = CHECKOUT) -> None:
        """Copy the server, compile the extension in the folder `build`, and install it."""
        self.copy_server()
        build.mkdir(parents=True, exist_ok=True)
        print(f"Building for {run(self.pg_config, '--version').strip()}", flush=True)
        makefile = os.path.relpath(source / "Makefile", build)
        variables = [f"PG_CONFIG={self.pg_config}", f"DESTDIR={self.root}"]
        run("make", "-s", f"-j{CORES}", "-f", makefile, *variables, "install", *targets, cwd=build)

    def preload_sanitizer(self) -> None:
        """AddressSanitizer's runtime must be the first library of a process that loads ours.

        An empty instrumented library starts it before any other constructor runs. Started by an
        allocation inside newlocale(), it would leave the C library's locale lock broken.
        """
        starter = self.bin / "sanitizer.so"
        run("gcc", "-fsanitize=address", "-shared", "-Wl,-z,initfirst", "-xc", "/dev/null",
            "-o", starter)
        preloaded = f"{run('gcc', '-print-file-name=libasan.so').strip()}:{starter}"
        server = self.bin / "postgres"
        server.rename(self.bin / "postgres.real")
        server.write_text(
            "#!/bin/sh\n"
            "export ASAN_OPTIONS=detect_leaks=0:abort_on_error=1:detect_stack_use_after_return=0\n"
            "export UBSAN_OPTIONS=print_stacktrace=1:abort_on_error=1\n"
            f'LD_PRELOAD={shlex.quote(preloaded)} exec "$0.real" "$@"\n'
        )
        server.chmod(0o755)

    def process_options(self, folder: Path, variables: Mapping[str, str]) -> dict[str, Any]:
        """Arguments for `subprocess` that run a program in `folder` as the server's account."""
        options: dict[str, Any] = {
            "cwd": folder,
            "env": {**self.environment, "HOME": str(folder), "TMPDIR": str(folder), **variables},
        }
        if ACCOUNT:
            options |= {"user": ACCOUNT.pw_uid, "group": ACCOUNT.pw_gid, "extra_groups": []}
        return options


class Server:
    """A cluster in `folder` that listens only on a socket in that folder."""

    def __init__(self, installation: Installation, folder: Path) -> None:
        self.installation = installation
        self.folder = make_folder(folder)
        self.data = folder / "data"
        self.log = folder / "server.log"

    def process_options(self, folder: Path | None = None, /, **variables: str) -> dict[str, Any]:
        """Arguments for `subprocess` that point a client at this server."""
        connection = {"PGHOST": str(self.folder), "PGUSER": "postgres", "PGDATABASE": "postgres"}
        return self.installation.process_options(folder or self.folder, connection | variables)

    def run(self, *command: str | Path) -> str:
        return run(*command, **self.process_options())

    def sql(self, *statements: str, database: str = "postgres") -> str:
        """Run each statement in a transaction of its own, and return the rows unaligned."""
        commands = [f"--command={statement}" for statement in statements]
        return self.run("psql", "-XqAt", "-vON_ERROR_STOP=1", "-d", database, *commands).strip()

    def clone(self, folder: Path) -> "Server":
        """A standby of this running server, not yet started."""
        standby = Server(self.installation, folder)
        self.run("pg_basebackup", "--no-sync", "--checkpoint=fast", "--write-recovery-conf",
                 "--create-slot", "--slot=standby", "-D", standby.data)
        return standby

    def create(self, *initdb_options: str) -> None:
        self.run("initdb", "--no-sync", "--auth=trust", "-D", self.data, *initdb_options,
                 "--username=postgres", "--encoding=UTF8", "--locale=C.UTF-8")

    def start(self, settings: Mapping[str, str]) -> None:
        """Start the server with these settings, creating the cluster if there is none."""
        if not self.data.exists():
            self.create()
        private = {"listen_addresses": "", "unix_socket_directories": str(self.folder)}
        (self.data / "postgresql.conf").write_text(configuration({**private, **settings}))
        try:
            self.run("pg_ctl", "start", "--timeout=600", "-D", self.data, "-l", self.log)
        except CommandError as error:
            raise CommandError(f"{error}{self.log_tail()}") from None

    def stop(self, mode: str = "fast") -> None:
        if subprocess.run(["pg_ctl", "status", "-D", self.data], capture_output=True, check=False,
                          **self.process_options()).returncode == 0:
            self.run("pg_ctl", "stop", "--timeout=600", "-D", self.data, "-m", mode)

    @contextmanager
    def running(self, settings: Mapping[str, str]) -> Iterator[None]:
        try:
            self.start(settings)
            yield
        finally:
            self.stop("immediate")

    def log_tail(self) -> str:
        return "".join(self.log.read_text(errors="replace").splitlines(True)[-20:])

    def wait_for(self, condition: str, seconds: float = 120, database: str = "postgres") -> None:
        """Wait until the server accepts connections and the SQL condition holds."""
        deadline = time.monotonic() + seconds
        while True:
            try:
                if self.sql(f"SELECT {condition}", database=database) == "t":
                    return
            except CommandError:
                if time.monotonic() > deadline:
                    raise
            if time.monotonic() > deadline:
                raise CommandError(f"still false after {seconds} seconds: {condition}")
            time.sleep(0.05)
