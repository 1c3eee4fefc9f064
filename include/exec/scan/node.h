/*
 * ColumnarScan. Its plan's custom_scan_tlist holds a Var for each column of the table that it
 * uses; among them may be ctid, tableoid and the whole row.
 */
#ifndef COLUMNAR_EXEC_SCAN_NODE_H
#define COLUMNAR_EXEC_SCAN_NODE_H

#include "exec/node/output.h"
#include "exec/scan/prune.h"

extern const CustomScanMethods scan_plan_methods;

/* The rest is private to the files of the scan. */

/* The scan tuple's columns as a batch over the reader's. */
typedef struct ScanColumns
{
	Batch batch;
	Batch *source;
	Reader *reader;
	Relation rel;
	AttrNumber *attnos;
	struct SystemColumns *system; /* made at first use */
} ScanColumns;

extern void scan_columns_init(ScanColumns *columns, Relation rel, List *scan_tlist);

/* Makes the reader's batch the current one. */
extern Batch *scan_columns_wrap(ScanColumns *columns, Reader *reader, Batch *source);

typedef enum ScanCounter
{
	COUNTER_STRIPES_READ,
	COUNTER_STRIPES_SKIPPED,
	COUNTER_GROUPS_READ,
	COUNTER_GROUPS_SKIPPED,
	COUNTER_DELTA_ROWS,
	COUNTER_SUMMARIZED_ROWS,
	COUNTER_FILTERED_ROWS,
	SCAN_COUNTERS
} ScanCounter;

/* What the processes of a parallel scan share. A scan that runs alone has its own. */
typedef struct SharedScan
{
	SharedReader reader;
	pg_atomic_uint64 taken; /* row numbers before the end, when reading the newest first */
	pg_atomic_uint64 counters[SCAN_COUNTERS]; /* of the workers that have finished */
} SharedScan;

typedef struct ScanNode
{
	BatchNode node;
	ScanColumns columns;
	Pruner *pruner;
	Reader *reader; /* made at first use */
	bool started;
	bool rescanned;

	SharedScan *shared;
	SharedScan alone;
	uint64 counters[SCAN_COUNTERS]; /* beyond those of the reader */

	List *filters;
	bool filters_first;
	bool newest_first;

	ZoneConsumer consumer;
	void *consumer_arg;
	List *consumer_columns;
	const Zone **consumer_zones;

	struct SlotScan *slots; /* see slots.c */
} ScanNode;

/* slots.c: whether this execution needs what only the access method's own scan can do. */
extern bool scan_slots_needed(const ScanNode *scan, int eflags);
extern void scan_slots_begin(ScanNode *scan);
extern TupleTableSlot *scan_slots_exec(CustomScanState *state);
extern void scan_slots_rescan(ScanNode *scan);
extern void scan_slots_end(ScanNode *scan);

/* explain.c */
extern uint64 scan_counter(const ScanNode *scan, ScanCounter counter);
extern void scan_explain(CustomScanState *state, List *ancestors, struct ExplainState *es);

#endif
