"""Run PostgreSQL's isolation specs on columnar tables, and check the list in docs/differences.md.

Each spec runs as it is, with its rows in the delta store; with them moved into stripes; and on heap
tables that have column indexes.
"""

import argparse
import re
import shutil
import subprocess
from pathlib import Path

from scripts.postgres import (
    CHECKOUT,
    Installation,
    Server,
    exit_with,
    make_folder,
    scratch_folder,
)
from scripts.suites import INDEX_EVERY_TABLE, REFRESH_INDEXES, RESULTS, SERVER_SETTINGS

DATABASE = "isolation_regression"
MANUAL = CHECKOUT / "docs/differences.md"

# A spec's own setup blocks end where its teardown or its first session starts.
END_OF_SETUP = re.compile(r"^(teardown|session)\b", re.MULTILINE)

# By where the rows are: the tables' access method, and what ends the setup.
PLACES = {
    "delta": ("columnar", ""),
    "stripes": ("columnar", "DO 'BEGIN PERFORM columnar.compact(rel) FROM columnar.options; END'"),
    "indexes": ("heap", REFRESH_INDEXES),
}

DIFFER_WITH_INDEXES = {
    "drop-index-concurrently-1": "shows a plan",
    "stats": "the scans count as the index's",
    "eval-plan-qual": "shows a plan",
    "eval-plan-qual-dropped-column": "shows a plan",
    "eval-plan-qual-resjunk": "shows a plan",
    "merge-join": "shows a plan",
    "rowtypes-alter": "shows a plan",
    "intra-grant-inplace": "shows relhasindex",
    "partition-drop-index-locking": "shows the locks on indexes",
    "read-only-anomaly-2": "any CREATE INDEX counts the rows, and lookups become scans",
    "read-only-anomaly-3": "likewise",
    "serializable-parallel": "likewise",
}


def documented_tests() -> set[str]:
    section = MANUAL.read_text().partition("## PostgreSQL's own tests")[2]
    cells = re.findall(r"^\| (`.*?) \|", section, re.MULTILINE)
    return {name for cell in cells for name in re.findall(r"`(.*?)`", cell)}


def reset(server: Server) -> None:
    """A spec that stops early can leave sessions and prepared transactions behind."""
    server.wait_for("true")
    for name in server.sql("SELECT quote_literal(gid) FROM pg_prepared_xacts").splitlines():
        server.sql(f"ROLLBACK PREPARED {name}", database=DATABASE)
    server.sql(f"DROP DATABASE IF EXISTS {DATABASE} (FORCE)", f"CREATE DATABASE {DATABASE}")


def differs(server: Server, suite: Path, name: str, place: str) -> bool:
    """Whether the spec prints something else than on heap. The difference is kept."""
    text = (suite / "specs" / f"{name}.spec").read_text()
    method, setup = PLACES[place]
    if setup:
        text = END_OF_SETUP.sub(lambda start: f"setup {{ {setup} }}\n{start[0]}", text, count=1)
    folder = make_folder(server.folder / "job")
    (folder / "specs").mkdir()
    (folder / "specs" / f"{name}.spec").write_text(text)
    (folder / "expected").symlink_to(suite / "expected")
    reset(server)
    if method == "heap":
        server.sql(INDEX_EVERY_TABLE.read_text(), database=DATABASE)

    installation = server.installation
    driver = installation.relocated(installation.test_tools / "isolation/pg_isolation_regress")
    options = server.process_options(
        folder, PGOPTIONS=f"-c default_table_access_method={method}",
        PGISOLATIONTIMEOUT="10", PG_TEST_TIMEOUT_DEFAULT="10",
    )
    done = subprocess.run(
        [driver, "--use-existing", f"--dbname={DATABASE}", f"--bindir={installation.bin}", name],
        capture_output=True, text=True, check=False, **options,
    )
    if done.returncode:
        diffs = folder / "regression.diffs"
        kept = RESULTS / f"core-{name}-{place}.diff"
        kept.write_text(diffs.read_text() if diffs.exists() else done.stdout + done.stderr)
    shutil.rmtree(folder)
    return done.returncode != 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="PostgreSQL's source")
    parser.add_argument("specs", nargs="*", help="the specs to run, instead of its whole schedule")
    parser.add_argument("--places", nargs="+", default=list(PLACES), choices=PLACES)
    arguments = parser.parse_args()
    original = arguments.source / "src/test/isolation"
    schedule = (original / "isolation_schedule").read_text()
    scheduled = re.findall(r"^test: *(\S+)", schedule, re.MULTILINE)
    if unknown := set(arguments.specs) - set(scheduled):
        parser.error(f"no such spec: {', '.join(sorted(unknown))}")
    specs = arguments.specs or scheduled
    surprises = 0
    RESULTS.mkdir(exist_ok=True)

    with scratch_folder() as scratch:
        installation = Installation(scratch / "root")
        installation.install()
        suite = Path(shutil.copytree(original, scratch / "suite"))
        server = Server(installation, scratch / "server")
        with server.running(SERVER_SETTINGS):
            server.sql("CREATE EXTENSION columnar", database="template1")
            for place in arguments.places:
                listed = set(DIFFER_WITH_INDEXES) if place == "indexes" else documented_tests()
                expected = listed & set(specs)
                found = {name for name in specs if differs(server, suite, name, place)}
                print(f"With rows in {place}, {len(found)} of {len(specs)} specs differ.")
                for name in sorted(found ^ expected):
                    what = "differs, but is not" if name in found else "is as on heap, but is"
                    print(f"    {name} {what} listed as different")
                surprises += len(found ^ expected)

    print(f"{len(arguments.places) * len(specs) - surprises} passed, {surprises} failed")
    return 1 if surprises else 0


if __name__ == "__main__":
    exit_with(main)
