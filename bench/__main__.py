"""Measure heap, columnar and DuckDB in one run, and print each figure beside its target."""

import argparse
import os
import platform
import shutil
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from bench.chart import draw_chart
from bench.harness import COLUMNAR, DUCKDB, ENGINES, SERVER_SETTINGS, Harness, progress
from bench.report import Report, figure_table
from bench.suites import (
    analyst,
    citus,
    column_index,
    costs,
    events,
    replication,
    rows,
    scan,
    tpcds,
    tpch,
    upserts,
    weblog,
)
from bench.workload import Part
from scripts.postgres import (
    CHECKOUT,
    CORES,
    CommandError,
    Installation,
    Server,
    exit_with,
    run,
    scratch_folder,
)

OUTPUT = CHECKOUT / "build/bench"
SUITES: dict[str, Mapping[str, Part]] = {
    "scan": scan.PARTS,
    "rows": rows.PARTS,
    "upserts": upserts.PARTS,
    "weblog": weblog.PARTS,
    "tpch": tpch.PARTS,
    "analyst": analyst.PARTS,
    "tpcds": tpcds.PARTS,
    "events": events.PARTS,
    "replication": replication.PARTS,
    "column_index": column_index.PARTS,
    "citus": citus.PARTS,
    "costs": costs.PARTS,
}


def parse_arguments() -> tuple[argparse.Namespace, dict[str, Part]]:
    parser = argparse.ArgumentParser(prog="bench", description=__doc__)
    add = parser.add_argument
    add("suites", nargs="*", default="scan", choices=[*SUITES, "all"])
    add("--parts", nargs="+", default=[], help="measure only these parts of the suites")
    add("--queries", nargs="+", default=[], help="run only these queries, and save no results")
    add("--engines", nargs="+", default=ENGINES, choices=ENGINES, help="columnar always runs")
    add("--scale", type=float, default=1, help="multiplies every row count")
    add("--repeat", type=int, default=5, help="timed runs of a query")
    add("--duration", type=int, default=5, help="seconds of a pgbench run")
    add("--timeout", type=int, default=60, help="seconds after which a query is cancelled")
    add("--set", nargs="+", default=[], metavar="NAME=VALUE", help="further server settings")
    add("--keep", type=Path, help="keep the data in this folder, and reuse what is there")
    add("--reload", action="store_true", help="load the kept columnar tables again")
    add("--serve", action="store_true", help="leave the server of --keep running")
    add("--explain", action="store_true", help="print each query's columnar plan")
    arguments = parser.parse_args()

    if min(arguments.scale, arguments.repeat, arguments.duration, arguments.timeout) <= 0:
        parser.error("scale, repeat, duration and timeout must be positive")
    if arguments.serve and not arguments.keep:
        parser.error("--serve needs --keep")
    if not all("=" in setting for setting in arguments.set):
        parser.error("a setting is written NAME=VALUE")
    named = [arguments.suites] if isinstance(arguments.suites, str) else arguments.suites
    parts = [(suite, part) for suite in (SUITES if "all" in named else named)
             for part in SUITES[suite]]
    names = dict.fromkeys(part for _, part in parts)
    if set(arguments.parts) - names.keys():
        parser.error(f"the parts are: {', '.join(names)}")
    return arguments, {f"{suite}-{part}": SUITES[suite][part] for suite, part in parts
                       if part in (arguments.parts or names)}


def find_duckdb() -> str:
    """The client's path, or nothing."""
    if program := os.environ.get("DUCKDB") or shutil.which("duckdb"):
        return program
    try:
        prefix = run(CHECKOUT / "scripts/conda-environment", "duckdb", "duckdb-cli")
    except CommandError as error:
        progress(f"DuckDB is left out; put it on PATH or name it in DUCKDB. {error}")
        return ""
    return f"{prefix.strip()}/bin/duckdb"


def server_settings(arguments: argparse.Namespace) -> dict[str, str]:
    return SERVER_SETTINGS | dict(setting.split("=", 1) for setting in arguments.set)


@contextmanager
def benchmark_server(folder: Path, arguments: argparse.Namespace) -> Iterator[Server]:
    folder.mkdir(parents=True, exist_ok=True)
    installation = Installation(folder / "root")
    server = Server(installation, folder / "server")
    if server.data.exists():
        server.stop()
    installation.install()
    try:
        server.start(server_settings(arguments))
        yield server
    finally:
        if arguments.serve:
            print(f"The server is running: psql -h {server.folder} -U postgres -l")
        else:
            server.stop("fast" if arguments.keep else "immediate")


def run_parts(harness: Harness, parts: Mapping[str, Part]) -> int:
    conditions = {
        "scale": harness.scale,
        "machine": f"{CORES} cores, {platform.machine()}",
        "postgresql": harness.server.sql("SHOW server_version"),
        "duckdb": run(harness.duckdb, "--version").strip() if harness.duckdb else None,
    }
    total = Report()
    for name, measure in parts.items():
        progress(f"== {name}")
        try:
            report = measure(harness)
        except CommandError as error:
            report = Report(failures=[f"{error}\n{harness.server.log_tail()}"])
            harness.server.wait_for("true", seconds=600)
        print(f"\n### {name}\n\n{report.markdown()}", flush=True)
        if not harness.queries:
            report.save(OUTPUT, name, conditions)
            draw_chart(OUTPUT)
        total.figures += report.figures
        total.failures += [f"{name}: {failure.splitlines()[0]}" for failure in report.failures]
    if len(parts) > 1:
        print(f"### Summary\n\n{figure_table(total.figures)}")
    print(*(f"FAILED: {failure}" for failure in total.failures), sep="\n")
    print(f"Suites: {', '.join(SUITES)}. Results are in {OUTPUT.relative_to(CHECKOUT)}/.")
    return 1 if total.failures else 0


def main() -> int:
    arguments, parts = parse_arguments()
    duckdb = find_duckdb() if DUCKDB in arguments.engines else ""
    chosen = {COLUMNAR, *arguments.engines} - (set() if duckdb else {DUCKDB})
    with ExitStack() as stack:
        scratch = stack.enter_context(scratch_folder())
        folder = arguments.keep.resolve() / "columnar-bench" if arguments.keep else scratch
        harness = Harness(
            stack.enter_context(benchmark_server(folder, arguments)), folder / "files", duckdb,
            [engine for engine in ENGINES if engine in chosen], arguments.queries, arguments.scale,
            arguments.repeat, arguments.duration, arguments.timeout, arguments.explain,
            server_settings(arguments),
        )
        for database in harness.loaded_databases():
            if arguments.reload and database.endswith(COLUMNAR):
                harness.server.sql(f'DROP DATABASE "{database}" (FORCE)')
        status = run_parts(harness, parts)
    return status


if __name__ == "__main__":
    exit_with(main)
