"""Run PostgreSQL's tests of logical decoding and of subscriptions on columnar tables.

Exactly those that docs/differences.md lists must end otherwise than on heap.
"""

import argparse
import re
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

from scripts.postgres import Installation, Server, exit_with, make_folder, run, scratch_folder
from scripts.suites import RESULTS, Job, difference, run_tap
from scripts.test_core_isolation import documented_tests

TAP_SETTINGS = {"fsync": "off", "default_table_access_method": "columnar"}

# The variables of test_decoding's Makefile that list tests, and the program that runs each.
DRIVERS = {"REGRESS": "regress/pg_regress", "ISOLATION": "isolation/pg_isolation_regress"}

Outcome = tuple[str, str]  # a test's name, and how it differs, if it does


def install_everywhere(installation: Installation) -> None:
    """The tests make their own clusters, so initdb must create the extension."""
    with (installation.copied("--sharedir") / "information_schema.sql").open("a") as script:
        script.write("\n\nCREATE EXTENSION columnar;\n\n")


def decoding_outputs(server: Server, suite: Path, method: str) -> dict[str, str]:
    """What each test prints. Those of one list share a database, so none can be left out."""
    outputs: dict[str, str] = {}
    for variable, driver in DRIVERS.items():
        names = run("make", "-s", "USE_PGXS=1", f"PG_CONFIG={server.installation.pg_config}",
                    f"--eval=names: ; @echo $({variable})", "names", cwd=suite).split()
        job = Job(server, suite, suite, make_folder(server.folder / "job"))
        (job.folder / "expected").symlink_to(suite / "expected")
        subprocess.run(
            [job.tool(driver), f"--bindir={server.installation.bin}", f"--inputdir={suite}",
             *names], capture_output=True, check=False,
            **server.process_options(job.folder,
                                     PGOPTIONS=f"-c default_table_access_method={method}"),
        )
        outputs |= {name: (job.folder / f"results/{name}.out").read_text() for name in names}
        shutil.rmtree(job.folder)
    return outputs


def decoding_tests(server: Server, suite: Path) -> Iterator[Outcome]:
    """The source's minor version may not be the server's, so a run on heap is the expected one."""
    settings = dict(re.findall(r"^(\w+) = (.*)", (suite / "logical.conf").read_text(), re.M))
    with server.running(settings | {"fsync": "off", "max_prepared_transactions": "10"}):
        heap, columnar = (decoding_outputs(server, suite, m) for m in ("heap", "columnar"))
    for name, expected in heap.items():
        yield name, difference(expected, columnar[name], "heap", "columnar")


def subscription_tests(server: Server, suite: Path) -> Iterator[Outcome]:
    for file in sorted(suite.glob("t/*.pl")):
        folder = make_folder(server.folder / "job")
        yield file.stem, run_tap(Job(server, suite, file, folder), TAP_SETTINGS)
        shutil.rmtree(folder)


SUITES = {"test_decoding": ("contrib", decoding_tests),
          "subscription": ("src/test", subscription_tests)}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="PostgreSQL's source")
    parser.add_argument("--suite", choices=SUITES, help="run only this one")
    parser.add_argument("--build", type=Path, default=Path.cwd(), help="the folder to compile in")
    arguments = parser.parse_args()
    expected = documented_tests()
    passed = failed = 0
    RESULTS.mkdir(exist_ok=True)

    with scratch_folder() as scratch:
        installation = Installation(scratch / "root")
        installation.install(build=arguments.build)
        install_everywhere(installation)
        server = Server(installation, scratch / "server")
        for suite in [arguments.suite] if arguments.suite else SUITES:
            parent, run_suite = SUITES[suite]
            copy = Path(shutil.copytree(arguments.source / parent / suite, scratch / suite))
            for name, differs in run_suite(server, copy):
                listed = f"{suite}/{name}" in expected
                if differs:
                    (RESULTS / f"core-{suite}-{name}.diff").write_text(differs)
                surprise = bool(differs) != listed
                print(f"{'FAILED' if surprise else 'ok':6} {suite}/{name:32}",
                      "differs" if differs else "is as on heap", flush=True)
                passed += not surprise
                failed += surprise

    print(f"{passed} passed, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    exit_with(main)
