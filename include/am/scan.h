/*
 * The access method's scans, which return one row at a time.
 */
#ifndef COLUMNAR_AM_SCAN_H
#define COLUMNAR_AM_SCAN_H

#include "mvcc/chain.h"
#include "mvcc/reader.h"
#include "mvcc/settled.h"

#include "access/tableam.h"

typedef struct RowScan
{
	TableScanDescData base;
	MemoryContext context;

	/* Sequential scans. The reader is made for the first slot, whose descriptor it follows. */
	Reader *reader;
	MemoryContext row_context;
	int *columns; /* that the slot wants */
	int column_count;
	RowNumber first;
	RowNumber end;
	Batch *batch;
	int next; /* in the batch's selection, or in a bitmap or sample block */
	bool on_row;
	RowNumber row;
	bool rescanned;
	bool backward;
	RowNumber *earlier; /* visible rows just before `row`, while going backward */
	int earlier_count;

	/* Bitmap and sample scans go through one TID block at a time. */
	BlockNumber block;
	BlockNumber first_block;
	BlockNumber block_count;
	int offset_count;
	OffsetNumber offsets[ROWS_PER_TID_BLOCK];
	bool recheck;
	bool lossy;
	RootFinder roots;
	SettledRows settled;

	struct AnalyzeScan *analyze;
} RowScan;

/* Each fills in its share of the callbacks. */
extern void scan_register(TableAmRoutine *routine);
extern void scan_bitmap_register(TableAmRoutine *routine);
extern void scan_sample_register(TableAmRoutine *routine);
extern void analyze_register(TableAmRoutine *routine);
extern void lookup_register(TableAmRoutine *routine);
extern void modify_register(TableAmRoutine *routine);
extern void index_build_register(TableAmRoutine *routine);
extern void relation_register(TableAmRoutine *routine);

/* Stores a row in the slot if the snapshot sees it. */
extern bool lookup_row(Relation rel, RowNumber row, Snapshot snapshot, TupleTableSlot *slot);

/* The same for the version that an index entry leads to. `all_dead` is optional. */
extern bool lookup_chain(Relation rel, SettledRows *settled, RowNumber root, Snapshot snapshot,
                         TupleTableSlot *slot, bool *all_dead);

#endif
