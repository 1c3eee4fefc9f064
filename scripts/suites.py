"""The kinds of test, and how one test of each kind is run."""

import difflib
import os
import re
import shutil
import subprocess
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from scripts import declarations
from scripts.postgres import CHECKOUT, Server, configuration, make_folder, run

RESULTS = CHECKOUT / "results"

# An automatic ANALYZE changes plans, and its snapshot keeps dead rows, at no predictable time.
SERVER_SETTINGS = {
    "autovacuum": "off",
    "fsync": "off",
    "wal_consistency_checking": "generic",
    "max_prepared_transactions": "10",
}

# TAP tests compare no plans, and turn autovacuum off themselves where it is in the way.
TAP_SETTINGS = SERVER_SETTINGS | {"autovacuum": "on"}

# No checkpoint comes during a test of decoding, so that a crash has all its WAL replayed.
DECODING_SETTINGS = SERVER_SETTINGS | {
    "wal_level": "logical",
    "checkpoint_timeout": "1d",
    "max_wal_size": "16GB",
}

# Columnar runs a twin script with the defaults first, and then with each of these.
TWIN_MODES: dict[str, dict[str, str]] = {
    "access method only": {"columnar.enable_custom_scan": "off"},
    "small stripes, parallel, low memory": {
        "columnar.stripe_row_limit": "10000",
        "work_mem": "1MB",
        "parallel_setup_cost": "0",
        "parallel_tuple_cost": "0",
        "min_parallel_table_scan_size": "0",
    },
}

# With COLUMNAR_TEST_LONG it also runs on heap tables, which get fresh column indexes after loads.
INDEX_EVERY_TABLE = CHECKOUT / "regress/t/lib/index_every_table.sql"
NOT_INDEXED = "-- no column indexes:"
REFRESH_INDEXES = "CALL column_indexes.refresh();"
LOAD = re.compile(r"^INSERT INTO [^;$\\]*;\n(?=[A-Z])", re.MULTILINE)
REFRESH_OUTPUT = re.compile(rf"^{re.escape(REFRESH_INDEXES)}\n(CALL|ERROR: .*)\n", re.MULTILINE)

# Which process meets an error is left to chance.
WORKER_CONTEXT = re.compile(r"^(CONTEXT:  )?parallel worker\n", re.M)


@dataclass(frozen=True)
class Job:
    """One test about to run."""

    server: Server
    tree: Path  # a copy of the tests that the server's account can read
    file: Path  # the test, within that copy
    folder: Path  # empty and writable

    def tool(self, name: str) -> Path:
        installation = self.server.installation
        return installation.relocated(installation.test_tools / name)


def difference(expected: str, actual: str, expected_name: str, actual_name: str) -> str:
    lines = difflib.unified_diff(
        expected.splitlines(True), actual.splitlines(True), expected_name, actual_name
    )
    return "".join(lines)


def run_with_expected_file(job: Job, driver: str) -> str:
    """Run pg_regress or its isolation twin. The output is kept, to be read and accepted."""
    (job.folder / "expected").symlink_to(job.tree / "expected")
    done = subprocess.run(
        [job.tool(driver), f"--bindir={job.server.installation.bin}", "--load-extension=columnar",
         f"--inputdir={job.file.parents[1]}", job.file.stem],
        capture_output=True, text=True, check=False,
        **job.server.process_options(job.folder),
    )
    for output in job.folder.glob("results/*.out"):
        shutil.copy(output, RESULTS)
    if done.returncode == 0:
        return ""
    diffs = "".join(path.read_text(errors="replace") for path in job.folder.glob("*.diffs"))
    return diffs or done.stdout + done.stderr


def run_regress(job: Job) -> str:
    return run_with_expected_file(job, "regress/pg_regress")


def run_isolation(job: Job) -> str:
    return run_with_expected_file(job, "isolation/pg_isolation_regress")


def run_decoding(job: Job) -> str:
    """Run a regression test or a spec with wal_level = logical.

    Then pg_waldump must read the WAL that it wrote, and the server must recover from it.
    """
    server = job.server
    server.stop()
    server.start(DECODING_SETTINGS)
    try:
        start = server.sql("SELECT pg_current_wal_flush_lsn()")
        failure = run_regress(job) if job.file.suffix == ".sql" else run_isolation(job)
        end = server.sql("SELECT pg_current_wal_flush_lsn()")
        server.run("sh", "-c", f'pg_waldump -p "$0" -s {start} -e {end} >/dev/null', server.data)
        return failure
    finally:
        server.wait_for("true")
        server.sql("SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots"
                   " WHERE slot_type = 'logical'")
        server.stop("immediate")
        server.start(SERVER_SETTINGS)


def twin_output(job: Job, access_method: str, mode: dict[str, str], indexed: bool = False) -> str:
    """What psql prints for the script in a fresh database, errors included."""
    job.server.sql("DROP DATABASE IF EXISTS twin (FORCE)", "CREATE DATABASE twin")
    job.server.sql("CREATE EXTENSION columnar", database="twin")
    settings = {"default_table_access_method": access_method, "statement_timeout": "5min", **mode}
    options = " ".join(f"-c {name}={value}" for name, value in settings.items())
    script = job.file.read_text()
    if indexed:
        job.server.sql(INDEX_EVERY_TABLE.read_text(), database="twin")
        script = LOAD.sub(lambda load: f"{load[0]}{REFRESH_INDEXES}\n", script)
    # Read from standard input, psql leaves the file's name out of its messages.
    output = run("sh", "-c", "psql -X --echo-all -v HIDE_TABLEAM=on -d twin 2>&1",
                 input=script, **job.server.process_options(PGOPTIONS=options))
    return WORKER_CONTEXT.sub("", REFRESH_OUTPUT.sub("", output))


def run_twin(job: Job) -> str:
    """Heap's output is the expected one. It is kept, and so are the nodes that columnar ran."""
    expected = twin_output(job, "heap", {})
    (RESULTS / f"{job.file.stem}.heap.out").write_text(expected)
    with_plans = twin_output(job, "columnar", declarations.PLAN_SETTINGS)
    if (actual := declarations.without_plans(with_plans)) != expected:
        return difference(expected, actual, "heap", "columnar (default)")
    statements = declarations.read_statements(job.file.read_text(), with_plans)
    (RESULTS / f"{job.file.stem}.nodes.out").write_text(declarations.node_report(statements))
    if faults := [*declarations.error_faults(statements), *declarations.node_faults(statements)]:
        return "".join(faults)
    for name, mode in TWIN_MODES.items():
        if (actual := twin_output(job, "columnar", mode)) != expected:
            return difference(expected, actual, "heap", f"columnar ({name})")
    if os.environ.get("COLUMNAR_TEST_LONG") and NOT_INDEXED not in job.file.read_text() and \
            (actual := twin_output(job, "heap", {}, indexed=True)) != expected:
        return difference(expected, actual, "heap", "heap with column indexes")
    return ""


def run_tap(job: Job, server_settings: Mapping[str, str] = TAP_SETTINGS) -> str:
    """Run a Perl test, which starts servers of its own. Their logs are kept."""
    settings = job.folder / "extra.conf"
    settings.write_text(configuration(server_settings))
    output = make_folder(job.folder / "tmp_check")
    variables = {
        "PERL5LIB": f"{job.tool('perl')}:{job.tree / 'regress/t/lib'}",
        "PG_REGRESS": str(job.tool("regress/pg_regress")),
        "TEMP_CONFIG": str(settings),
        "TESTDIR": str(job.folder),
        "TESTDATADIR": str(output),
        "TESTLOGDIR": str(output / "log"),
    }
    options = job.server.installation.process_options(job.folder, variables)
    options["cwd"] = job.tree
    done = subprocess.run(
        ["prove", job.file], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True,
        errors="replace", check=False, **options,
    )
    logs = RESULTS / job.file.stem
    shutil.rmtree(logs, ignore_errors=True)
    if (output / "log").exists():
        shutil.copytree(output / "log", logs)
    if done.returncode == 0:
        return ""
    # Why a test died is written only to its log.
    last_lines = [line for log in logs.glob("regress_log_*")
                  for line in log.read_text(errors="replace").splitlines(True)[-15:]]
    return f"Logs are in {logs}\n{done.stdout}{''.join(last_lines)}"


@dataclass(frozen=True)
class Suite:
    name: str
    pattern: str
    run: Callable[[Job], str]  # returns why the test failed, or nothing


# The slowest kinds come first, so that the cores finish together.
SUITES = [
    Suite("tap", "regress/t/*.pl", run_tap),
    Suite("decoding", "regress/decoding/*/*", run_decoding),
    Suite("twin", "regress/twin/*.sql", run_twin),
    Suite("regress", "regress/sql/*.sql", run_regress),
    Suite("isolation", "regress/specs/*.spec", run_isolation),
]
