"""Watches the memory of a server's processes."""

import re
import threading
from contextlib import suppress
from pathlib import Path

from scripts.postgres import Server

INTERVAL_SECONDS = 0.02
# PostgreSQL reserves a segment's pages when it creates it, so all of them count.
SEGMENT = re.compile(r"^(\w+)-(\w+) .*/PostgreSQL\.(\d+)", re.MULTILINE)


def private_megabytes(pid: str) -> float:
    size = re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(size[1]) / 1024 if size else 0


class PeakMemory:
    """The most private memory, shared buffers apart, that one process with this title held."""

    def __init__(self, server: Server, title: str) -> None:
        postmaster = (server.data / "postmaster.pid").read_text().split()[0]
        self.children = Path(f"/proc/{postmaster}/task/{postmaster}/children")
        self.title = re.compile(f"postgres: (?:{title})")
        self.megabytes: float | None = None
        self.finished = threading.Event()
        self.watcher = threading.Thread(target=self.watch)

    def __enter__(self) -> "PeakMemory":
        self.watcher.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.finished.set()
        self.watcher.join()
        self.sample()

    def watch(self) -> None:
        while not self.finished.wait(INTERVAL_SECONDS):
            self.sample()

    def sample(self) -> None:
        for pid in self.children.read_text().split():
            with suppress(FileNotFoundError, ProcessLookupError):  # it has just exited
                if not self.title.match(Path(f"/proc/{pid}/cmdline").read_text()):
                    continue
                self.megabytes = max(self.megabytes or 0, private_megabytes(pid))


class QueryMemory(PeakMemory):
    """The most that a backend and its workers held together, with their dynamic shared memory."""

    def __init__(self, server: Server, backend: int) -> None:
        super().__init__(server, f"parallel worker for PID {backend}\\b")
        self.backend = str(backend)

    def sample(self) -> None:
        private = 0.0
        segments: dict[str, int] = {}
        for pid in self.children.read_text().split():
            with suppress(FileNotFoundError, ProcessLookupError):
                title = Path(f"/proc/{pid}/cmdline").read_text()
                if pid == self.backend or self.title.match(title):
                    private += private_megabytes(pid)
                    segments |= {name: int(end, 16) - int(start, 16) for start, end, name
                                 in SEGMENT.findall(Path(f"/proc/{pid}/maps").read_text())}
        self.megabytes = max(self.megabytes or 0, private + sum(segments.values()) / 2**20)


def client_memory(server: Server) -> PeakMemory:
    """Watches the backends of clients, and their parallel workers."""
    return PeakMemory(server, "postgres |parallel worker")
