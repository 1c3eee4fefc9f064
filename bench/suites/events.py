"""BI tools' queries on jsonb, uuids, text and arrays, with default settings and ICU."""

from collections.abc import Mapping
from dataclasses import replace

from bench.events_data import daily_dataset, events_dataset
from bench.harness import COLUMNAR, DEFAULT_SETTINGS, DUCKDB, HEAP, Dataset, Harness, dialect
from bench.report import Figure, Report
from bench.session import Session
from bench.suites import tpch, weblog
from bench.timing import mean_figure, query_ratios, read_queries, time_queries, worst_figure
from bench.workload import Part, Workload, measure_copy, time_workload

# Each is run with the key and with the column in the place of the braces.
KEY_QUERIES = {
    "filter": "SELECT count(*) FROM events WHERE {} = 'Firefox'",
    "group": "SELECT {}, count(*) FROM events GROUP BY 1 ORDER BY 1",
}


def workload(harness: Harness) -> list[tuple[Dataset, Mapping[str, str]]]:
    return [(events_dataset(harness), read_queries("events"))]


def measure_queries(harness: Harness) -> Report:
    report = time_workload(harness, workload, harness.engines, *DEFAULT_SETTINGS)
    gains = {name: gain for name, gain in query_ratios(report, HEAP, COLUMNAR).items()
             if not name.startswith("rows_")}
    report.figures = [
        mean_figure(report, "Time against DuckDB, geometric mean", COLUMNAR, DUCKDB,
                    ("at most", 0.7)),
        mean_figure(report, "Speed-up over heap, geometric mean", HEAP, COLUMNAR, ("at least", 25)),
        worst_figure(gains, "Least speed-up over heap", ("at least", 5)),
    ]
    return report


def measure_json_key(harness: Harness) -> Report:
    sources = {"key": "props->>'browser'", "column": "browser"}
    with harness.sessions(events_dataset(harness), [COLUMNAR]) as sessions:
        sessions[COLUMNAR].execute(*DEFAULT_SETTINGS)
        report = time_queries(harness, sessions, {
            f"{name}_{source}": query.format(expression)
            for name, query in KEY_QUERIES.items() for source, expression in sources.items()
        })
    times = {name: by[COLUMNAR] for name, by in report.milliseconds.items() if COLUMNAR in by}
    ratios = {name: times[f"{name}_key"] / times[f"{name}_column"] for name in KEY_QUERIES
              if {f"{name}_key", f"{name}_column"} <= times.keys()}
    report.figures = [worst_figure(ratios, "A jsonb key, time against a column", ("at most", 1.5))]
    return report


def planning_milliseconds(session: Session, query: str) -> float:
    """The least of three times."""
    last_lines = (session.rows(f"EXPLAIN (SUMMARY) {query}")[-1][0] for _ in range(3))
    return min(float(line.split()[-2]) for line in last_lines)


def measure_partitions(harness: Harness) -> Report:
    queries = read_queries("events")
    with harness.sessions(events_dataset(harness), [COLUMNAR]) as one, \
            harness.sessions(daily_dataset(harness), [COLUMNAR]) as daily:
        contenders = {"one": one[COLUMNAR], "daily": daily[COLUMNAR]}
        for session in contenders.values():
            session.execute(*DEFAULT_SETTINGS)
        report = time_queries(harness, contenders, queries)
        daily[COLUMNAR].execute("SET columnar.enable_custom_scan = off", "SET jit = off")
        for name, times in report.milliseconds.items():
            planning = planning_milliseconds(daily[COLUMNAR], dialect(queries[name], COLUMNAR))
            if "one" in times:
                times["one and planning"] = times["one"] + planning
    name = "365 partitions, time against one table and core's planning"
    report.figures = [
        mean_figure(report, f"{name}, geometric mean", "daily", "one and planning",
                    ("at most", 1.5)),
        worst_figure(query_ratios(report, "daily", "one and planning"), f"{name}, worst query",
                     ("at most", 1.5)),
    ]
    return report


def untuned_figure(harness: Harness, suite: str, of_suite: Workload, total: Report) -> Figure:
    """The answers are not compared, since the collation decides which rows a LIMIT keeps."""
    (dataset, queries), = of_suite(harness)
    collated = replace(dataset, name=f"{dataset.name}_icu", icu=True)
    with harness.sessions(dataset, [COLUMNAR]) as tuned, \
            harness.sessions(collated, [COLUMNAR]) as default:
        default[COLUMNAR].execute(*DEFAULT_SETTINGS)
        contenders = {"tuned": tuned[COLUMNAR], "default": default[COLUMNAR]}
        report = time_queries(harness, contenders, queries, same_data=False)
    total.extend(report)
    return mean_figure(report, f"{suite} with default settings and en-US, time against tuned",
                       "default", "tuned", ("at most", 1.5))


def measure_untuned(harness: Harness) -> Report:
    report = Report()
    figures = [untuned_figure(harness, "weblog", weblog.workload, report),
               untuned_figure(harness, "tpch", tpch.workload, report)]
    return replace(report, figures=figures)


PARTS: dict[str, Part] = {
    "queries": measure_queries,
    "json_key": measure_json_key,
    "copy": lambda harness: measure_copy(harness, events_dataset(harness), 1.2),
    "partitions": measure_partitions,
    "untuned": measure_untuned,
}
