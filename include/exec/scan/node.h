/*
 * ColumnarScan. Its plan's custom_scan_tlist holds a Var for each column of the table that it
 * uses; among them may be ctid, tableoid and the whole row.
 *
 * In a team, all plans but the first are stubs: they have no expressions and a scanrelid of 0, so
 * that core neither copies, sends nor sets up the same things for each partition. The node's state
 * has the completed plan.
 */
#ifndef COLUMNAR_EXEC_SCAN_NODE_H
#define COLUMNAR_EXEC_SCAN_NODE_H

#include "exec/node/output.h"
#include "exec/scan/prune.h"
#include "source/source.h"

extern CustomScanMethods scan_plan_methods;

/* The plan's custom_private. */
typedef enum ScanPrivate
{
	/*
	 * Integer: -1, or the executor parameter through which it finds the scans that it shares its
	 * state with. They must run one at a time, for one consumer, with equal expressions and
	 * sources.
	 */
	SCAN_PRIVATE_TEAM,

	/* NIL, or an attribute number and two Consts between which all of its values lie. */
	SCAN_PRIVATE_RANGE
} ScanPrivate;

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
	Bitmapset *used;              /* the same, as pull_varattnos() gives them */
	struct SystemColumns *system; /* made at first use */
	uint64 *counters;             /* of the scan whose table is being read */
} ScanColumns;

extern ScanColumns *scan_columns_create(Relation rel, List *scan_tlist);

/* Turns to another table of the same source, whose columns have the same numbers. */
extern void scan_columns_move(ScanColumns *columns, Relation rel);

/* The source's next batch, or NULL at the end. */
extern Batch *scan_columns_next(ScanColumns *columns);

/* These follow the source's counters. */
enum
{
	COUNTER_SUMMARIZED_ROWS = SOURCE_COUNTERS,
	COUNTER_FILTERED_ROWS,
	COUNTER_SKIPPED_SCANS,
	COUNTER_SIFTED_ROWS,
	COUNTER_SIFTED_VECTORS,
	SCAN_COUNTERS
};

/* What the processes of a parallel scan share. */
typedef struct SharedScan
{
	pg_atomic_uint64 counters[SCAN_COUNTERS]; /* of the workers that have finished */
	char source[FLEXIBLE_ARRAY_MEMBER];
} SharedScan;

/* A consumer's filter on a column or, without one, the scan's quals that run first. */
typedef struct ScanTest
{
	ColumnFilter *filter;
	int column;
	int cost;
	uint32 offered; /* rows, of late */
	uint32 kept;
} ScanTest;

/*
 * The scans of a table's partitions form a team. The first to begin compiles the expressions and
 * does the reading, and each in turn has it read its own table. A lone scan leads itself.
 */
typedef struct ScanNode
{
	BatchNode node; /* with the leader's output */
	struct ScanNode *leader;
	SharedScan *shared;
	uint64 counters[SCAN_COUNTERS]; /* beyond those that the leader's source holds */

	/* The rest is used only in a leader. */
	struct ScanNode *current; /* whose turn it is */
	struct ScanNode *reading; /* whose table `columns` is on: not one that was skipped */
	struct ScanNode *last;
	ScanColumns *columns;
	Pruner *pruner;
	bool started;
	bool skipped;
	bool rescanned;

	List *filters;   /* the ScanTests that were pushed */
	List *tests;     /* those and, if there are any, the quals, in the order that they run in */
	int quals_place; /* in that list, for the present batch */
	uint32 batches;
	bool newest_first;

	ZoneConsumer consumer;
	void *consumer_arg;
	List *consumer_columns;
	const Zone **consumer_zones;
	AttrNumber *consumer_attnos;
	int64 consumer_balance; /* rows that it took as zone maps, less those that it had to read */

	struct SlotScan *slots; /* see slots.c */
} ScanNode;

/* filters.c: the node's push_filter method. */
extern void scan_filters_push(BatchNode *node, int column, ColumnFilter *filter);

/* Applies the filters that come before the quals. The others follow when the quals have run. */
extern void scan_filters_apply_early(ScanNode *scan, Batch *batch);

/* team.c: sets the scan's leader. Returns whether that is another scan. */
extern bool scan_team_join(ScanNode *scan, int eflags);

/* The scan's own table, opened if need be. */
extern Relation scan_table(ScanNode *scan);

/* Makes the leader start over, for this scan. */
extern void scan_team_take_turn(ScanNode *scan);

/* Moves the leader's columns to the table of the scan whose turn it is. */
extern void scan_team_turn_to_table(ScanNode *leader);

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
