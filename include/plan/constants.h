/*
 * Every constant of the planner's costs, in a unit of which cpu_operator_cost is 10: about the
 * nanoseconds that one operator takes in core's evaluator. Core charges less than that for hashing,
 * and so do these, since its nodes are what ours compete with. "make bench SUITE=costs" measures
 * the main ones against core's node for the same job, and prints them beside the values here.
 */
#ifndef COLUMNAR_PLAN_CONSTANTS_H
#define COLUMNAR_PLAN_CONSTANTS_H

#include "compat.h"

#include "optimizer/cost.h"
#include "optimizer/optimizer.h"

#define NANOSECOND (cpu_operator_cost / 10)

/* For one row: a simple kernel; turning it into a tuple; turning a tuple into a row of a batch. */
#define COST_VECTOR_OPERATOR (1 * NANOSECOND)
#define COST_FORM_ROW (20 * NANOSECOND)
#define COST_COLLECT_ROW (15 * NANOSECOND)

/* What an expression costs in kernels, as a share of its cost row by row. */
#define VECTOR_SHARE 0.1

/*
 * To start a worker, map the buffers that it reads and see it exit takes about ten times as long as
 * the default parallel_setup_cost stands for. That is lost in the time of a heap scan, but not in
 * ours. The work that it shares is priced at under half its time, and so is this.
 */
#define COST_WORKER_START (3 * parallel_setup_cost)

/* A scan's conditions are priced above their time, and joins are not, so they repay one sooner. */
#define COST_JOIN_WORKER_START parallel_setup_cost

/* Gathering a row of our groups. The leader's own go through no queue. */
#define COST_GATHER_ROW (0.15 * parallel_tuple_cost)

/* A further worker is started only if every process then has this much to do. */
#define WORK_PER_PROCESS COST_WORKER_START

/* A new worker has no partition in its caches. Of a pruned one it only reads the plan. */
#define COST_WORKER_OPEN (0.015 * parallel_setup_cost)
#define COST_WORKER_READ_PLAN (0.004 * parallel_setup_cost)

/* What is left of the cost of a partition that is expected to be pruned as the plan starts. */
#define PRUNED_SHARE 0.01

/*
 * What core's sorts, groupings and joins are charged, as a share of their input's cost, for the
 * chance that far more rows come than expected. It is also the most that the caution can lose.
 */
#define ROW_RISK_SHARE 0.1

/* Scans. Strings and their like are expanded, and then read by kernels, byte by byte. */
#define COST_SCAN_STARTUP (40000 * NANOSECOND)
#define COST_VISIT_GROUP (80 * NANOSECOND)
#define COST_DECODE_VALUE (1 * NANOSECOND)
#define COST_DECODE_BYTE (1 * NANOSECOND)

/* The usual size of a chunk group; a table's own option would change an estimate little. */
#define ROWS_PER_GROUP 8192.0

/* A few stray values widen every zone, so only a column that is this nearly sorted is pruned on. */
#define PRUNING_CORRELATION 0.9

/* The other columns are decoded for whole vectors unless under one row in this many passes. */
#define ROWS_DECODED_PER_PASSING 16

/* Parallel paths are costed with the workers of a heap with this many rows on a page. */
#define ROWS_PER_HEAP_PAGE 64

/* Finding a row by TID and checking that it is visible, and fetching one of its values. */
#define COST_FETCH_ROW (160 * NANOSECOND)
#define COST_FETCH_VALUE (80 * NANOSECOND)

/* A row of which no value is needed is mostly found in the bitmap of those that are settled. */
#define COST_SKIP_ROW (20 * NANOSECOND)

/* Compressed pages are mostly cached, and the scan is priced so. This share is taken to be not. */
#define UNCACHED_SHARE 0.05

/* Aggregation, for one row: hashing and probing one key; calling a transition function. */
#define COST_HASH_KEY (1 * NANOSECOND)
#define COST_TRANSITION (8 * NANOSECOND)

/* Hashing and comparing a key that is passed by reference, where dictionaries often help. */
#define COST_HASH_LONG_KEY (6 * NANOSECOND)

/* For one group: creating and returning it; passing it through a store; and through a file. */
#define COST_GROUP (4 * NANOSECOND)
#define COST_STORE_GROUP (8 * NANOSECOND)
#define COST_SPILL_GROUP (10 * NANOSECOND)

/* In groups of fewer rows, an aggregate that sorts finds the DISTINCT ones without hashing them. */
#define SMALL_GROUP_ROWS 50

/* Setting the node up, which a few rows from an index do not repay. */
#define COST_AGGREGATE_STARTUP (2000 * NANOSECOND)

/* What answering from zone maps costs, as a share of reading the rows. */
#define ZONE_ANSWER_SHARE 0.03

/* About what a group's hash and slots take, and each of its states. */
#define GROUP_OVERHEAD_BYTES 32
#define STATE_BYTES 24

/* Hash joins, for one row or one byte of it. */
#define COST_INSERT (10 * NANOSECOND)
#define COST_STORE_BYTE (0.8 * NANOSECOND)
#define COST_FILTER_KEY (2 * NANOSECOND)
#define COST_LOOKUP (1 * NANOSECOND)
#define COST_GATHER_BYTE (0.1 * NANOSECOND)
#define COST_CACHE_MISS (6 * NANOSECOND)
#define COST_FILE_ROW (4 * NANOSECOND)
#define COST_FILE_BYTE (0.4 * NANOSECOND)
#define COST_SHARE_ROW (15 * NANOSECOND)
#define COST_SHARING_SETUP (0.2 * parallel_setup_cost)
#define CACHE_BYTES (2.0 * 1024 * 1024)

/* Loop joins: setting one up, and one comparison in sorting its table or in searching that. */
#define COST_LOOP_STARTUP (10000 * NANOSECOND)
#define COST_SORT_STEP (2 * NANOSECOND)
#define COST_SEARCH_STEP (0.5 * NANOSECOND)

/* The share of an input's cost that is spent before a run-time filter can drop a row. */
#define UNFILTERED_SHARE 0.3

/* What each worker adds by building the same table, competing for memory and cores. */
#define REPEATED_WORK_SHARE 0.4

/* Taking one member out of an array or a jsonb value. */
#define COST_EXPAND_MEMBER (10 * NANOSECOND)

/* One lookup of a probe, before its rows. */
#define COST_PROBE_START (500 * NANOSECOND)

/* How many scans a hash table that survives rescans is taken to serve. */
#define EXPECTED_RESCANS 100

/* What a LIMIT is taken to be if it is not known until the plan runs. */
#define UNKNOWN_LIMIT 100

/* And an OFFSET, as a share of the rows. Core's Limit node is priced by the same guess. */
#define UNKNOWN_OFFSET_SHARE 0.1

/* Fetching one value late, from a vector that no other row has decoded. */
#define COST_LATE_VALUE (2000 * NANOSECOND)

/* Fetching fewer columns than this late saves nothing. */
#define MIN_LATE_COLUMNS 2

/*
 * A correlated subquery's cost follows the rows that really come, and a join's does not. So the
 * join must be expected to take under this share of the time.
 */
#define DECORRELATION_MARGIN 0.5

/* A statement that is expected to take less than this is not worth planning in another form. */
#define COST_SECOND_PLAN (200000 * NANOSECOND)

/*
 * Added to each scan of a CTE for an outer row. A CTE's size is often underestimated a hundredfold,
 * and where it gives the outer rows too, the time grows with its square.
 */
#define COST_CTE_RESCAN (500000 * NANOSECOND)

/* What core leaves out of the cost of putting a row into a subplan's hash table. */
#define COST_HASH_SUBPLAN_ROW (90 * NANOSECOND)

/*
 * Sorting, for one row, for one byte of it, and for a key that is passed by value or is not. Each
 * later key is taken to matter for half as many rows.
 */
#define COST_SORT_STARTUP (100000 * NANOSECOND)
#define COST_SORT_ROW (15 * NANOSECOND)
#define COST_SORT_BYTE (0.1 * NANOSECOND)
#define COST_SORT_KEY (8 * NANOSECOND)
#define COST_SORT_LONG_KEY (40 * NANOSECOND)

/* Between a key of few values, which is ranked once, and one that a collation must compare. */
#define COST_SORT_COLLATED_KEY (100 * NANOSECOND)

/* One window function for one row; and creating and reading the file of one part of the rows. */
#define COST_WINDOW_FUNCTION (8 * NANOSECOND)
#define COST_WINDOW_PART (50000 * NANOSECOND)

/* The scan for a window's totals loads only their keys and arguments. */
#define TOTALS_SCAN_SHARE 0.5

/* How many rows a part should have, to be sorted within the processor's cache. */
#define ROWS_PER_WINDOW_PART 65536

#endif
