"""Build the extension and run its tests on throw-away servers, one for each core."""

import argparse
import queue
import re
import shutil
import sys
import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

from scripts.postgres import (
    CHECKOUT,
    CORES,
    CommandError,
    Installation,
    Server,
    make_folder,
    scratch_folder,
)
from scripts.suites import RESULTS, SERVER_SETTINGS, SUITES, Job, Suite

SHOWN_LINES = 40
CRASH = re.compile(r"^.*(terminated by signal|PANIC:|TRAP:|Sanitizer|runtime error:)", re.MULTILINE)


@dataclass(frozen=True)
class Test:
    suite: Suite
    file: Path

    @property
    def name(self) -> str:
        return f"{self.suite.name}/{self.file.stem}"

    def matches(self, pattern: str) -> bool:
        names = (self.suite.name, self.file.stem, self.name, str(self.file))
        return any(fnmatch(name, pattern) for name in names)


def select_tests(patterns: list[str]) -> list[Test]:
    tests = [
        Test(suite, path.relative_to(CHECKOUT))
        for suite in SUITES
        for path in sorted(CHECKOUT.glob(suite.pattern))
    ]
    for pattern in patterns:
        if not any(test.matches(pattern) for test in tests):
            suites = ", ".join(suite.name for suite in SUITES)
            sys.exit(f'No test matches "{pattern}". Name a test, or one of the suites: {suites}.')
    return [test for test in tests if any(map(test.matches, patterns or ["*"]))]


def copy_tests(tree: Path) -> None:
    """The checkout may be in a home folder that the server's account cannot enter."""
    for name in ("regress", "expected", "docs"):
        for path in (CHECKOUT / name).glob("**/*"):
            if path.is_file():
                copy = tree / path.relative_to(CHECKOUT)
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(path, copy)
    for path in CHECKOUT.glob("*.md"):
        shutil.copyfile(path, tree / path.name)


def run_test(test: Test, server: Server, tree: Path) -> str:
    """Return why the test failed, or nothing. A crash fails it even if no client noticed."""
    folder = make_folder(server.folder / "job")
    logged_before = server.log.stat().st_size
    try:
        server.wait_for("true")
        failure = test.suite.run(Job(server, tree, tree / test.file, folder))
    except CommandError as error:
        failure = str(error)
    finally:
        shutil.rmtree(folder, ignore_errors=True)
    with server.log.open(errors="replace") as log:
        log.seek(logged_before)
        logged = log.read()
    if crash := CRASH.search(logged):
        excerpt = "".join(logged[crash.start():].splitlines(True)[:SHOWN_LINES // 2])
        return f"The server crashed:\n{excerpt}{failure}"
    return failure


def report(test: Test, failure: str, seconds: float) -> None:
    print(f"{'FAILED' if failure else 'ok':6} {test.name:58} {seconds:6.1f} s")
    details = RESULTS / f"{test.suite.name}-{test.file.stem}.failed"
    details.unlink(missing_ok=True)
    if failure:
        details.write_text(failure)
        for line in failure.splitlines()[:SHOWN_LINES]:
            print(f"    {line[:200]}")
        print(f"    (all of it: {details.relative_to(CHECKOUT)})")
    sys.stdout.flush()


def run_tests(tests: list[Test], servers: list[Server], tree: Path) -> int:
    """Run the tests, each with a server to itself, and return how many failed."""
    idle: queue.SimpleQueue[Server] = queue.SimpleQueue()
    for server in servers:
        idle.put(server)

    def work(test: Test) -> tuple[Test, str, float]:
        server = idle.get()
        started = time.monotonic()
        try:
            return test, run_test(test, server, tree), time.monotonic() - started
        finally:
            idle.put(server)

    failed = 0
    pool = ThreadPoolExecutor(len(servers))
    try:
        for done in as_completed([pool.submit(work, test) for test in tests]):
            test, failure, seconds = done.result()
            report(test, failure, seconds)
            failed += bool(failure)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
    return failed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", help="suites or tests, with shell wildcards")
    parser.add_argument("--build", type=Path, default=CHECKOUT, help="the folder to compile in")
    parser.add_argument("--jobs", type=int, default=min(CORES, 8), help="tests to run at once")
    arguments = parser.parse_args()
    tests = select_tests(arguments.patterns)
    RESULTS.mkdir(exist_ok=True)

    with scratch_folder() as scratch, ExitStack() as stack:
        installation = Installation(scratch / "root")
        installation.install("install-unit", build=arguments.build)
        copy_tests(scratch / "tree")
        count = min(arguments.jobs, len(tests))
        servers = [Server(installation, scratch / str(number)) for number in range(count)]
        for server in servers:
            stack.enter_context(server.running(SERVER_SETTINGS))
        failed = run_tests(tests, servers, scratch / "tree")

    print(f"{len(tests) - failed} passed, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except CommandError as failure:
        sys.exit(str(failure))
