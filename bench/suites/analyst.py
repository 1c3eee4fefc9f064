"""Analysts' queries: windows, first rows of groups, percentiles, subtotals and set operations."""

from collections.abc import Mapping
from functools import partial

from bench.harness import Dataset, Harness
from bench.suites.weblog import ROWS, weblog_dataset
from bench.timing import read_queries
from bench.tpc_data import tpch_dataset
from bench.workload import measure_cancel, measure_engines, measure_growth, measure_low_memory


def workload(harness: Harness) -> list[tuple[Dataset, Mapping[str, str]]]:
    return [
        (weblog_dataset(harness, harness.scaled(ROWS)), read_queries("analyst_weblog")),
        (tpch_dataset(harness, harness.scale), read_queries("analyst_tpch")),
    ]


PARTS = {
    "queries": partial(measure_engines, workload=workload, mean=0.7, worst=2),
    "low_memory": partial(measure_low_memory, workload=workload),
    "growth": partial(measure_growth, workload=workload, bound=13),
    "cancel": partial(measure_cancel, workload=workload),
}
