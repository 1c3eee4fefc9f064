"""TPC-H's 22 queries: heap with its indexes, columnar with none."""

import statistics
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

from bench.cold import time_cold_queries
from bench.harness import COLUMNAR, DUCKDB, HEAP, Dataset, Harness
from bench.memory import client_memory
from bench.orders import load_orders
from bench.processes import measure_cpu, measure_join_memory
from bench.report import Figure, Report, describe, ratio
from bench.timing import engine_figures, mean_figure, query_ratios, time_queries, worst_figure
from bench.tpc_data import tpc_queries, tpch_dataset
from bench.workload import Part, measure_low_memory, time_workload

SIMPLE_STATEMENTS = {
    "a lookup": "SELECT * FROM orders WHERE id = 5",
    "an update": "UPDATE orders SET total = 1 WHERE id = 5",
    "an aggregate": "SELECT status, sum(total) FROM orders WHERE customer < 99 GROUP BY status",
}

# Its table holds all orders.
LARGE_JOIN = """
    SELECT o_orderpriority, sum(o_totalprice - l_extendedprice), max(o_orderdate - l_shipdate),
        max(o_custkey + l_partkey)
    FROM lineitem JOIN orders ON o_orderkey = l_orderkey GROUP BY 1"""

# The engines take turns, so that a slow spell of the machine hits both.
PLANNING_TURNS = 25
MEDIAN_PLANNING_TIME = """
    CREATE FUNCTION planning_microseconds(statement text) RETURNS float8 LANGUAGE plpgsql AS $$
    DECLARE plan json; times float8[];
    BEGIN
        FOR i IN 1..200 LOOP
            EXECUTE 'EXPLAIN (SUMMARY, FORMAT JSON) ' || statement INTO plan;
            times[i] := plan->0->>'Planning Time';
        END LOOP;
        RETURN (SELECT 1000 * percentile_cont(0.5) WITHIN GROUP (ORDER BY t) FROM unnest(times) t);
    END $$"""


def workload(harness: Harness) -> list[tuple[Dataset, Mapping[str, str]]]:
    dataset = tpch_dataset(harness, harness.scale)
    return [(dataset, tpc_queries(dataset))]


def measure_queries(harness: Harness) -> Report:
    report = time_workload(harness, workload, harness.engines)
    against_heap = query_ratios(report, COLUMNAR, HEAP)
    faster = sum(share < 1 for share in against_heap.values()) if against_heap else None
    report.figures = [
        *engine_figures(report, 0.45),
        Figure("Queries faster than on the indexed heap", faster, "", ("at least", 20)),
        worst_figure(against_heap, "Worst time against the indexed heap", ("at most", 2)),
    ]
    return report


def measure_planning(harness: Harness) -> Report:
    """Both tables have the same index, because the planner's work grows with the indexes."""
    times: dict[str, dict[str, float]] = {}
    with ExitStack() as stack:
        sessions = {engine: stack.enter_context(harness.scratch(engine))
                    for engine in harness.access_methods}
        for engine, session in sessions.items():
            load_orders(session, engine, harness.scaled(1_000_000))
            session.execute(MEDIAN_PLANNING_TIME)
        for name, statement in SIMPLE_STATEMENTS.items():
            query = f"SELECT planning_microseconds('{statement}')"
            turns = [{engine: session.number(query) for engine, session in sessions.items()}
                     for _ in range(PLANNING_TURNS)]
            times[name] = {engine: statistics.median(turn[engine] for turn in turns)
                           for engine in sessions}
    return Report([
        Figure(f"Planning {name}, time against heap", ratio(by[COLUMNAR], by.get(HEAP)), "x",
               ("at most", 1.5), describe(by, "µs"))
        for name, by in times.items()
    ])


def measure_tenfold(harness: Harness) -> Report:
    """The target is the ratio at the base scale, which is measured again for the purpose."""
    engines = [COLUMNAR, DUCKDB]
    base = mean_figure(time_workload(harness, workload, engines), "", COLUMNAR, DUCKDB, None)
    factor = 10 * harness.scale
    once = replace(harness, repeat=1, timeout=4 * harness.timeout)
    dataset = tpch_dataset(harness, factor)
    with once.sessions(dataset, engines) as sessions, client_memory(harness.server) as memory:
        report = time_queries(once, sessions, tpc_queries(dataset))
    allowed = float(harness.server.sql(
        "SELECT pg_size_bytes(current_setting('work_mem')) / 2^20"
        " * current_setting('hash_mem_multiplier')::float8"
    ))
    report.figures = [
        mean_figure(report, f"Time against DuckDB at SF{factor:g}", COLUMNAR, DUCKDB,
                    ("at most", base.value) if base.value else None),
        Figure(f"Most private memory of a process at SF{factor:g}", memory.megabytes, "MB",
               detail=f"each hash table may take {allowed:.0f} MB"),
    ]
    return report


def measure_cold(harness: Harness) -> Report:
    """Shared buffers shrink with the scale, so that the tables never fit."""
    factor = 10 * harness.scale
    dataset = tpch_dataset(harness, factor)
    report = time_cold_queries(replace(harness, timeout=4 * harness.timeout), dataset,
                               tpc_queries(dataset), f"{harness.scaled(1024)}MB")
    report.figures = [mean_figure(report, f"Time against DuckDB at SF{factor:g} from a cold cache",
                                  COLUMNAR, DUCKDB, ("at most", 0.8))]
    return report


def measure_tenfold_cpu(harness: Harness) -> Report:
    return measure_cpu(replace(harness, scale=10 * harness.scale), workload)


def measure_tenfold_memory(harness: Harness) -> Report:
    return measure_join_memory(harness, tpch_dataset(harness, 10 * harness.scale), LARGE_JOIN)


PARTS: dict[str, Part] = {
    "queries": measure_queries,
    "low_memory": partial(measure_low_memory, workload=workload),
    "planning": measure_planning,
    "tenfold": measure_tenfold,
    "cold": measure_cold,
    "cpu": measure_tenfold_cpu,
    "join_memory": measure_tenfold_memory,
}
