"""Calibrates the planner: measures the work that its main cost constants stand for.

Core charges much less for an hour of hashing than for an hour of operators. A cost is therefore
honest if it buys as much time as it does in core's node for the same job, with which it competes.
"""

import json
import re
from dataclasses import dataclass

from bench.harness import COLUMNAR, Harness
from bench.report import Figure, Report, format_number
from bench.session import Session
from scripts.postgres import CHECKOUT

ROWS = 2_000_000
TEXT_BYTES = 33
NANOSECOND = 0.00025  # as in include/plan/constants.h, with the default cpu_operator_cost

Pair = tuple[str, str]  # two queries; {t} is the columnar table or its heap twin


@dataclass(frozen=True)
class Experiment:
    """The pair's second query does `units` more of the work for each row than the first."""

    constants: str  # a sum of their names
    pair: Pair
    units: float = 1
    scale: Pair | None = None  # core's job to compare with, if it is not the same pair


def filtered(*conditions: str) -> str:
    """Every row passes the conditions, and no zone map shows that."""
    return f"SELECT count(*) FROM {{t}} t WHERE {' AND '.join(['b >= c', *conditions])}"


def grouped(key: str) -> str:
    return f"SELECT max(n) FROM (SELECT count(*) AS n FROM {{t}} WHERE b >= c GROUP BY {key}) x"


def joined(table: str, key: str) -> str:
    return f"SELECT count(*) FROM {{t}} t JOIN {table} x USING ({key}) WHERE t.b >= t.c"


OPERATORS = filtered(), filtered(*(f"b + {n} > c" for n in range(1, 5)))
EXPERIMENTS = [
    Experiment("COST_VECTOR_OPERATOR", OPERATORS, 8),
    Experiment("COST_DECODE_VALUE + COST_VECTOR_OPERATOR",
               (filtered(), filtered("a >= c", "d >= c", "k >= c")), 3, OPERATORS),
    Experiment("COST_DECODE_BYTE", (filtered(), filtered("s NOT LIKE '%xyz%'")), TEXT_BYTES,
               OPERATORS),
    Experiment("COST_FORM_ROW", (filtered(), "SELECT a FROM {t} WHERE b >= c OFFSET 1e9"), 1,
               OPERATORS),
    Experiment("COST_COLLECT_ROW",
               ("SELECT a FROM twin WHERE b >= c OFFSET 1e9",
                "SELECT count(a) FROM (SELECT a FROM twin WHERE b >= c UNION ALL TABLE nothing) x"),
               1, OPERATORS),
    Experiment("COST_HASH_KEY", (filtered(), grouped("k"))),
    Experiment("COST_GROUP", (grouped("k"), grouped("a"))),
    Experiment("COST_LOOKUP + COST_LOOKUP", (filtered(), joined("small", "k"))),
    Experiment("COST_INSERT + COST_CACHE_MISS + COST_CACHE_MISS",
               (joined("small", "k"), joined("{t}", "a"))),
]


def planner_constants() -> dict[str, float]:
    header = (CHECKOUT / "include/plan/constants.h").read_text()
    found = re.findall(r"^#define (\w+) \(([\d.]+) \* NANOSECOND\)", header, re.MULTILINE)
    return {name: float(value) for name, value in found}


def extra_seconds(harness: Harness, session: Session, queries: list[str]) -> float:
    """The least times are compared, since a difference of medians would drown in noise."""
    runs = [[session.execute(query) for query in queries] for _ in range(harness.repeat + 1)]
    return min(more for _, more in runs) - min(less for less, _ in runs)


def cost_of_a_second(harness: Harness, session: Session, pair: Pair) -> float:
    queries = [query.format(t="twin") for query in pair]
    session.execute("SET columnar.enable_custom_scan = off")
    less, more = (json.loads(session.rows(f"EXPLAIN (FORMAT json) {query}")[0][0])[0]["Plan"]
                  for query in queries)
    seconds = extra_seconds(harness, session, queries)
    session.execute("RESET columnar.enable_custom_scan")
    return float(more["Total Cost"] - less["Total Cost"]) / seconds


def create_tables(harness: Harness, session: Session) -> None:
    def spread(salt: int, values: int) -> str:
        return f"abs(hashint4(id + {salt})::bigint) % {values}"

    session.execute(
        f"CREATE TABLE data AS SELECT {spread(1, 2**30)} AS a, 9 + {spread(2, 999)} AS b,"
        f" {spread(3, 10)} AS c, 9 + {spread(4, 99_999)} AS d,"
        f" 9 + {spread(5, 1000)} * 1000003 AS k, md5(id::text) AS s"
        f" FROM generate_series(1, {harness.scaled(ROWS)}) id",
        "CREATE TABLE twin USING heap AS TABLE data",
        "CREATE TABLE small AS SELECT DISTINCT k FROM data",
        "CREATE TABLE nothing (a bigint)", "VACUUM ANALYZE",
        "SET max_parallel_workers_per_gather = 0", "SET enable_sort = off",
    )


def measure_constants(harness: Harness) -> Report:
    constants = planner_constants()
    report = Report()
    with harness.scratch(COLUMNAR) as session:
        create_tables(harness, session)
        scales = {pair: cost_of_a_second(harness, session, pair)
                  for pair in {each.scale or each.pair for each in EXPERIMENTS}}
        for each in EXPERIMENTS:
            seconds = extra_seconds(harness, session, [q.format(t="data") for q in each.pair])
            cost = seconds * scales[each.scale or each.pair] / harness.scaled(ROWS) / each.units
            measured = max(cost / NANOSECOND, 0.01)
            assumed = sum(constants[name] for name in each.constants.split(" + "))
            report.figures.append(Figure(
                each.constants, max(measured / assumed, assumed / measured), "x", ("at most", 2),
                f"measured {format_number(measured)}; assumed {assumed:g}"))
    return report


def measure_worker(harness: Harness) -> Report:
    """The time that a worker adds to a scan too short to gain by it, as a cost."""
    query = "SELECT max(a) FROM few WHERE b >= c"
    with harness.scratch(COLUMNAR) as session:
        create_tables(harness, session)
        scale = cost_of_a_second(harness, session, OPERATORS)
        session.execute("CREATE TABLE few AS TABLE data LIMIT 10000", "ANALYZE few",
                        "SET plan_cache_mode = force_generic_plan",
                        f"PREPARE alone AS {query}", "EXECUTE alone",
                        "SET max_parallel_workers_per_gather = 1", "SET parallel_setup_cost = 0",
                        "SET parallel_tuple_cost = 0", "SET min_parallel_table_scan_size = 0")
        seconds = extra_seconds(harness, session, ["EXECUTE alone", query])
    return Report([Figure("A worker's start, in default parallel_setup_cost",
                          seconds * scale / 1000, "x", None,
                          f"{format_number(seconds * 1000)} ms")])


PARTS = {"constants": measure_constants, "worker": measure_worker}
