"""TPC-DS's 99 queries, with no index on any engine."""

from collections.abc import Mapping
from functools import partial

from bench.harness import Dataset, Harness
from bench.tpc_data import tpc_queries, tpcds_dataset
from bench.workload import measure_cancel, measure_engines, measure_growth, measure_low_memory


def workload(harness: Harness) -> list[tuple[Dataset, Mapping[str, str]]]:
    dataset = tpcds_dataset(harness, harness.scale)
    return [(dataset, tpc_queries(dataset))]


PARTS = {
    "queries": partial(measure_engines, workload=workload, mean=0.65, worst=3),
    "low_memory": partial(measure_low_memory, workload=workload),
    "growth": partial(measure_growth, workload=workload, bound=13),
    "cancel": partial(measure_cancel, workload=workload),
}
