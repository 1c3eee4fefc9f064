"""Watches the private memory of a server's processes."""

import re
import threading
from contextlib import suppress
from pathlib import Path

from scripts.postgres import Server

INTERVAL_SECONDS = 0.02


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
                if size := re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{pid}/status").read_text()):
                    self.megabytes = max(self.megabytes or 0, int(size[1]) / 1024)


def client_memory(server: Server) -> PeakMemory:
    """Watches the backends of clients, and their parallel workers."""
    return PeakMemory(server, "postgres |parallel worker")
