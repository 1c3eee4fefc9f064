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
    exit_with,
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


@dataclass(frozen=True)
class Lane:
    """Where tests run one after another. A standby checks each WAL record as it replays it."""

    server: Server
    standby: Server | None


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


def start_lane(stack: ExitStack, server: Server, with_standby: bool) -> Lane:
    stack.enter_context(server.running(SERVER_SETTINGS))
    if not with_standby:
        return Lane(server, None)
    standby = server.clone(server.folder / "standby")
    stack.enter_context(standby.running(SERVER_SETTINGS))
    return Lane(server, standby)


def replay_failure(server: Server, standby: Server) -> str:
    end = server.sql("SELECT pg_current_wal_flush_lsn()")
    try:
        standby.sql("SELECT")  # a standby that met a bad record is gone for good
        standby.wait_for(f"pg_last_wal_replay_lsn() >= '{end}'")
    except CommandError:
        return f"The standby stopped replaying:\n{standby.log_tail()}"
    return ""


def run_test(test: Test, lane: Lane, tree: Path) -> str:
    """Return why the test failed, or nothing. A crash fails it even if no client noticed."""
    server = lane.server
    folder = make_folder(server.folder / "job")
    logged_before = server.log.stat().st_size
    try:
        server.wait_for("true")
        failure = test.suite.run(Job(server, tree, tree / test.file, folder))
        if lane.standby and not failure:
            failure = replay_failure(server, lane.standby)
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


def run_tests(tests: list[Test], lanes: list[Lane], tree: Path) -> int:
    """Run the tests, each with a server to itself, and return how many failed."""
    idle: queue.SimpleQueue[Lane] = queue.SimpleQueue()
    for lane in lanes:
        idle.put(lane)

    def work(test: Test) -> tuple[Test, str, float]:
        lane = idle.get()
        started = time.monotonic()
        try:
            return test, run_test(test, lane, tree), time.monotonic() - started
        finally:
            idle.put(lane)

    failed = 0
    pool = ThreadPoolExecutor(len(lanes))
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
    parser.add_argument("--skip", action="append", default=[], help="a suite or test to leave out")
    parser.add_argument("--build", type=Path, default=CHECKOUT, help="the folder to compile in")
    parser.add_argument("--jobs", type=int, default=min(CORES, 8), help="tests to run at once")
    parser.add_argument("--standby", action="store_true", help="replay the WAL on standbys")
    parser.add_argument("--sanitizer", action="store_true", help="preload ASan into the servers")
    arguments = parser.parse_args()
    tests = [test for test in select_tests(arguments.patterns)
             if not any(map(test.matches, arguments.skip))]
    RESULTS.mkdir(exist_ok=True)

    with scratch_folder() as scratch, ExitStack() as stack:
        installation = Installation(scratch / "root")
        installation.install("install-unit", build=arguments.build)
        if arguments.sanitizer:
            installation.preload_sanitizer()
        copy_tests(scratch / "tree")
        lanes = [
            start_lane(stack, Server(installation, scratch / str(number)), arguments.standby)
            for number in range(min(arguments.jobs, len(tests)))
        ]
        failed = run_tests(tests, lanes, scratch / "tree")

    print(f"{len(tests) - failed} passed, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    exit_with(main)
