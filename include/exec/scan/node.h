/*
 * ColumnarScan. Its plan's custom_scan_tlist holds a Var for each column of the table that it
 * uses; among them may be ctid, tableoid and the whole row.
 */
#ifndef COLUMNAR_EXEC_SCAN_NODE_H
#define COLUMNAR_EXEC_SCAN_NODE_H

#include "exec/node/output.h"
#include "exec/scan/prune.h"
#include "source/source.h"

extern const CustomScanMethods scan_plan_methods;

/* The rest is private to the files of the scan. */

/* The scan tuple's columns as a batch over the source's. */
typedef struct ScanColumns
{
	Batch batch;
	Batch *stored; /* the source's */
	Relation rel;
	const Source *source;
	SourceScan *scan; /* made at first use */
	AttrNumber *attnos;
	struct SystemColumns *system; /* made at first use */
} ScanColumns;

extern void scan_columns_init(ScanColumns *columns, Relation rel, List *scan_tlist);

/* The source's next batch, or NULL at the end. */
extern Batch *scan_columns_next(ScanColumns *columns);

/* These follow the source's counters. */
enum
{
	COUNTER_SUMMARIZED_ROWS = SOURCE_COUNTERS,
	COUNTER_FILTERED_ROWS,
	SCAN_COUNTERS
};

/* What the processes of a parallel scan share. */
typedef struct SharedScan
{
	pg_atomic_uint64 counters[SCAN_COUNTERS]; /* of the workers that have finished */
	char source[FLEXIBLE_ARRAY_MEMBER];
} SharedScan;

typedef struct ScanNode
{
	BatchNode node;
	ScanColumns columns;
	Pruner *pruner;
	bool started;
	bool rescanned;

	SharedScan *shared;
	uint64 counters[SCAN_COUNTERS]; /* beyond this process's source's */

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
extern uint64 scan_counter(const ScanNode *scan, int counter);
extern void scan_explain(CustomScanState *state, List *ancestors, struct ExplainState *es);

#endif
