/*
 * Stores a CTE's rows and reads them back.
 *
 * Only the last part grows. Another cursor may make it grow, or move it to a file, while one
 * cursor's batch is in use. So a batch has its own copy of the lanes, and pins the part that its
 * values point into.
 */
#include "exec/cte/rows.h"

#include "exec/buffer/store.h"
#include "vector/lanes.h"

#include "miscadmin.h"
#include "utils/memutils.h"

/* A part is also what a parallel process claims at a time. */
#define PART_ROWS (32 * VECTOR_SIZE)
#define MIN_PART_BYTES ((Size) 256 * 1024)

/* Reading a store between appends takes time in proportion to its rows. */
#define PART_APPENDS 1024

typedef struct Part
{
	MemoryContext memory;
	RowStore *store; /* NULL once the rows are only in the file */
	int appends;
	int pins;
	bool sealed;
	bool evicted; /* the store goes with the last pin */
	bool filed;
} Part;

struct CteRows
{
	MemoryContext memory;
	BatchInput *input;
	bool read_in_full; /* the plan has been told so */
	bool complete;
	List *sources;
	int ncolumns;
	SpillColumn *columns;
	const Vector **vectors;
	List *parts;
	int cursors;
	dsm_segment *segment; /* holds the SharedFileSet */
	uint64 kept_bytes;    /* of the sealed parts in memory */
	uint64 peak_bytes;
	uint64 file_bytes;
};

typedef struct ColumnCopy
{
	LaneBuffer lanes;
	uint32 codes[VECTOR_SIZE];
	bool nulls[VECTOR_SIZE];
} ColumnCopy;

struct CteCursor
{
	CteRows *rows;
	pg_atomic_uint32 *claims;
	int part;    /* -1 before the first */
	uint32 done; /* rows of that part */
	Spill *file;
	uint32 file_done;
	Part *pinned;
	Batch batch;
	uint32 ids[VECTOR_SIZE];
	ColumnCopy **copies;
};

CteRows *
cte_rows_create(EState *estate, PlanState *plan, List *sources, TupleDesc desc)
{
	CteRows *rows = palloc0(sizeof(CteRows));

	rows->memory = estate->es_query_cxt;
	rows->input = plan != NULL ? input_create(plan) : NULL;
	rows->sources = sources;
	rows->ncolumns = desc->natts;
	rows->columns = palloc(desc->natts * sizeof(SpillColumn));
	rows->vectors = palloc(desc->natts * sizeof(Vector *));
	for (int c = 0; c < desc->natts; c++)
		rows->columns[c] = spill_column_of(desc, c);
	return rows;
}

static Spill *
part_file(CteRows *rows, int number)
{
	MemoryContext caller = MemoryContextSwitchTo(rows->memory);
	Spill *file = spill_create(rows->ncolumns, rows->columns, 1);
	char name[32];

	if (rows->segment == NULL)
	{
		rows->segment = dsm_create(sizeof(SharedFileSet), 0);
		SharedFileSetInit(dsm_segment_address(rows->segment), rows->segment);
	}
	snprintf(name, sizeof(name), "cte%d", number);
	spill_share(file, dsm_segment_address(rows->segment), name, 0, 1);
	MemoryContextSwitchTo(caller);
	return file;
}

/* Numbers up to a batch of the rows after the first `done`, and returns how many. */
static int
number_rows(const RowStore *store, uint32 done, uint32 *ids)
{
	int count = (int) Min(store->count - done, VECTOR_SIZE);

	for (int i = 0; i < count; i++)
		ids[i] = done + 1 + i;
	return count;
}

static void
write_part(CteRows *rows, int number)
{
	Part *part = list_nth(rows->parts, number);
	Spill *file = part_file(rows, number);
	uint32 ids[VECTOR_SIZE];

	for (uint32 done = 0; done < part->store->count; done += VECTOR_SIZE)
		store_spill(part->store, ids, number_rows(part->store, done, ids), file, NULL);
	rows->file_bytes += spill_bytes(file, 0);
	spill_finish(file);
	spill_destroy(file);
	part->filed = true;
}

static void
free_if_unused(Part *part)
{
	if (!part->evicted || part->pins > 0)
		return;
	MemoryContextDelete(part->memory);
	part->store = NULL;
}

static Size
part_byte_limit(void)
{
	return Max((Size) work_mem * 1024 / 4, MIN_PART_BYTES);
}

/* The part stays in memory if that leaves room for one more to be filled. */
static void
seal_last_part(CteRows *rows)
{
	Part *part = llast(rows->parts);
	Size bytes = MemoryContextMemAllocated(part->memory, true);

	part->sealed = true;
	rows->peak_bytes = Max(rows->peak_bytes, rows->kept_bytes + bytes);
	if (rows->complete || rows->kept_bytes + bytes + part_byte_limit() <= (Size) work_mem * 1024)
	{
		rows->kept_bytes += bytes;
		return;
	}
	write_part(rows, list_length(rows->parts) - 1);
	part->evicted = true;
	free_if_unused(part);
}

static Part *
open_part(const CteRows *rows)
{
	return rows->parts != NIL && !((Part *) llast(rows->parts))->sealed ? llast(rows->parts) : NULL;
}

static Part *
add_part(CteRows *rows)
{
	Part *part = palloc0(sizeof(Part));

	rows->parts = lappend(rows->parts, part);
	part->memory = AllocSetContextCreate(rows->memory, "columnar CTE", ALLOCSET_SMALL_SIZES);
	MemoryContextSwitchTo(part->memory);
	part->store = store_create(rows->ncolumns, rows->columns);
	MemoryContextSwitchTo(rows->memory);
	return part;
}

static void
store_next_batch(CteRows *rows)
{
	Batch *batch = input_next(rows->input);
	Part *part = open_part(rows);

	rows->complete = batch == NULL;
	if (batch != NULL)
	{
		for (int c = 0; c < rows->ncolumns; c++)
			rows->vectors[c] = batch_column_stored(batch, list_nth_int(rows->sources, c));
		part = part != NULL ? part : add_part(rows);
		store_append(part->store, rows->vectors, &batch->selection);
	}
	if (part != NULL &&
	    (rows->complete || ++part->appends == PART_APPENDS || part->store->count >= PART_ROWS ||
	     part->store->bytes >= part_byte_limit()))
		seal_last_part(rows);
}

/* Stores one more batch, or `all`. */
static void
run_plan(CteRows *rows, bool all)
{
	MemoryContext caller = MemoryContextSwitchTo(rows->memory);

	if (all && !rows->read_in_full)
	{
		demand_propagate(input_state(rows->input), true);
		input_set_demand(rows->input, (Demand){.reads_all = true});
		rows->read_in_full = true;
	}
	do
	{
		CHECK_FOR_INTERRUPTS();
		store_next_batch(rows);
	} while (all && !rows->complete);
	MemoryContextSwitchTo(caller);
}

CteFiles
cte_rows_publish(CteRows *rows)
{
	if (!rows->complete)
		run_plan(rows, true);
	for (int number = 0; number < list_length(rows->parts); number++)
		if (!((Part *) list_nth(rows->parts, number))->filed)
			write_part(rows, number);
	return (CteFiles){rows->segment != NULL ? dsm_segment_handle(rows->segment)
	                                        : DSM_HANDLE_INVALID,
	                  list_length(rows->parts)};
}

void
cte_rows_attach(CteRows *rows, CteFiles files)
{
	rows->complete = true;
	if (rows->segment != NULL || files.nparts == 0)
		return;

	MemoryContext caller = MemoryContextSwitchTo(rows->memory);
	Part *part = palloc(sizeof(Part));

	rows->segment = dsm_attach(files.segment);
	if (rows->segment == NULL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		        errmsg("could not map the shared memory of a WITH query"));
	SharedFileSetAttach(dsm_segment_address(rows->segment), rows->segment);
	*part = (Part){.sealed = true, .evicted = true, .filed = true};
	for (int number = 0; number < files.nparts; number++)
		rows->parts = lappend(rows->parts, part);
	MemoryContextSwitchTo(caller);
}

uint64
cte_rows_memory_bytes(const CteRows *rows)
{
	const Part *part = open_part(rows);

	return Max(rows->peak_bytes,
	           rows->kept_bytes +
	               (part != NULL ? MemoryContextMemAllocated(part->memory, true) : 0));
}

uint64
cte_rows_file_bytes(const CteRows *rows)
{
	return rows->file_bytes;
}

static const Vector *
load_column(Batch *batch, int column)
{
	CteCursor *cursor = batch->owner;
	const Vector *stored =
		store_gather(cursor->pinned->store, column, cursor->ids, &batch->selection);

	if (cursor->copies[column] == NULL)
		cursor->copies[column] = MemoryContextAllocZero(cursor->rows->memory, sizeof(ColumnCopy));

	ColumnCopy *copy = cursor->copies[column];
	Vector *vector = &copy->lanes.vector;

	/* An append frees the dictionary. */
	if (stored->form == VECTOR_DICTIONARY && !cursor->pinned->sealed)
		lanes_flatten(stored, &batch->selection, &copy->lanes);
	else
	{
		*vector = *stored;
		if (stored->form == VECTOR_DICTIONARY)
			vector->codes = memcpy(copy->codes, stored->codes, batch->size * sizeof(uint32));
		else
			vector->integers =
				memcpy(copy->lanes.integers, stored->integers, batch->size * sizeof(int64));
	}
	if (stored->nulls != NULL)
		vector->nulls = memcpy(copy->nulls, stored->nulls, batch->size);
	return vector;
}

CteCursor *
cte_cursor_create(CteRows *rows)
{
	CteCursor *cursor = palloc0(sizeof(CteCursor));

	cursor->rows = rows;
	cursor->part = -1;
	cursor->copies = palloc0(rows->ncolumns * sizeof(ColumnCopy *));
	batch_init(&cursor->batch, rows->ncolumns, load_column, cursor);
	rows->cursors++;
	return cursor;
}

static void
unpin(CteCursor *cursor)
{
	if (cursor->pinned == NULL)
		return;
	cursor->pinned->pins--;
	free_if_unused(cursor->pinned);
	cursor->pinned = NULL;
}

static void
move_to(CteCursor *cursor, int part)
{
	if (cursor->file != NULL)
		spill_destroy(cursor->file);
	cursor->file = NULL;
	cursor->part = part;
	cursor->done = cursor->file_done = 0;
}

void
cte_cursor_restart(CteCursor *cursor, pg_atomic_uint32 *claims)
{
	unpin(cursor);
	move_to(cursor, -1);
	cursor->claims = claims;
}

static Batch *
read_store(CteCursor *cursor, Part *part)
{
	int count = store_batch_rows(part->store, cursor->ids, NULL,
	                             number_rows(part->store, cursor->done, cursor->ids));

	if (count == 0)
		return NULL;
	cursor->done += count;
	cursor->pinned = part;
	part->pins++;
	return batch_restart(&cursor->batch, count);
}

/* Passes over the rows that the cursor read while the part was in memory. */
static Batch *
read_file(CteCursor *cursor)
{
	if (cursor->file == NULL)
	{
		cursor->file = part_file(cursor->rows, cursor->part);
		spill_open(cursor->file, 0);
	}
	for (Batch *batch; (batch = spill_next(cursor->file)) != NULL;)
	{
		int seen = (int) (cursor->done - cursor->file_done);

		cursor->file_done += batch->size;
		if (seen >= batch->size)
			continue;
		cursor->done = cursor->file_done;
		batch->selection.count -= seen;
		memmove(batch->selection.rows, batch->selection.rows + seen,
		        batch->selection.count * sizeof(uint16));
		return batch;
	}
	return NULL;
}

static void
advance(CteCursor *cursor)
{
	move_to(cursor, cursor->claims != NULL ? (int) pg_atomic_fetch_add_u32(cursor->claims, 1)
	                                       : cursor->part + 1);
}

Batch *
cte_cursor_next(CteCursor *cursor, bool reads_all)
{
	CteRows *rows = cursor->rows;

	unpin(cursor);
	if (cursor->part < 0)
		advance(cursor);
	for (;;)
	{
		Part *part =
			cursor->part < list_length(rows->parts) ? list_nth(rows->parts, cursor->part) : NULL;
		Batch *batch = part == NULL    ? NULL
		               : part->evicted ? read_file(cursor)
		                               : read_store(cursor, part);

		CHECK_FOR_INTERRUPTS();
		if (batch != NULL)
			return batch;
		if (part != NULL && part->sealed)
			advance(cursor);
		else if (rows->complete)
			return NULL;
		else
			run_plan(rows, reads_all);
	}
}

void
cte_cursor_end(CteCursor *cursor)
{
	CteRows *rows = cursor->rows;

	cte_cursor_restart(cursor, NULL);
	if (--rows->cursors == 0 && rows->segment != NULL)
		dsm_detach(rows->segment);
}
