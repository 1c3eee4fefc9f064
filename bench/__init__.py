"""The benchmark harness; docs/benchmarks.md describes it."""
