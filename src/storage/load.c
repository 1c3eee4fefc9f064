/*
 * This backend's bulk loads: at most one per table.
 */
#include "storage/load.h"

#include "storage/delta.h"
#include "storage/directory.h"
#include "storage/meta.h"
#include "storage/stripe_builder.h"
#include "vector/scaled.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/xact.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"

/* A command starts to buffer once it has this many rows, or bytes. */
#define BULK_ROWS 256
#define BULK_BYTES ((Size) 48 * 1024)

/* So many bytes make a stripe, of however few rows. */
#define MIN_STRIPE_BYTES ((Size) 512 * 1024)

#define FIRST_RESERVATION 1024

/* The memory of all buffers together. It is checked again after every CHECK_BYTES of rows. */
#define MAX_BUFFERED_BYTES ((Size) 128 * 1024 * 1024)
#define CHECK_BYTES ((Size) 1024 * 1024)

typedef struct Load
{
	Oid relid;
	Oid file_number;
	Origin origin;
	SubTransactionId subtransaction;
	bool frozen;
	bool unbufferable;
	bool expects_many;
	uint64 rows; /* that the command has inserted */
	Size bytes;
	StripeBuilder *builder; /* NULL until it starts to buffer */
	uint32 row_limit;
	RangeEntry reservation; /* of the buffered rows */
	uint32 written;         /* of those, how many an interrupted flush has stored */
	bool has_large_row;
} Load;

static HTAB *loads = NULL;
static MemoryContext load_context = NULL;
static Load *recent = NULL;
static Size unchecked_bytes = 0;
static CommandId unseen_command = InvalidCommandId;

static Load *
find_load(Relation rel)
{
	Oid relid = RelationGetRelid(rel);

	if (recent == NULL || recent->relid != relid)
		recent = loads != NULL ? hash_search(loads, &relid, HASH_FIND, NULL) : NULL;
	return recent;
}

static void
remove_load(Load *load)
{
	if (load->builder != NULL)
		builder_destroy(load->builder);
	recent = NULL;
	hash_search(loads, &load->relid, HASH_REMOVE, NULL);
}

static uint32
buffered_rows(const Load *load)
{
	return load->builder != NULL ? builder_rows(load->builder) : 0;
}

static Origin
stamp(const Load *load)
{
	return load->frozen ? (Origin){FrozenTransactionId, FirstCommandId} : load->origin;
}

static void
write_delta_pages(Load *load, Relation rel)
{
	uint32 rows = buffered_rows(load);

	while (load->written < rows)
	{
		PGAlignedBlock image;
		uint32 position = load->written;

		delta_image_init(image.data, load->reservation.first + position);
		for (; position < rows; position++)
		{
			Row row = builder_row(load->builder, position);

			if (!delta_image_add(image.data, &row, stamp(load)))
				break;
		}
		delta_image_install(rel, image.data, &load->reservation, position == rows);
		load->written = position;
	}
	builder_reset(load->builder);
}

/* An error leaves the load such that a later call can finish the job. */
static bool
write_buffer(Load *load, Relation rel)
{
	uint32 rows = buffered_rows(load);
	RangeEntry *reservation = &load->reservation;

	if (rows == 0)
		return false;
	directory_resize(rel, reservation, reservation->first + rows - 1);
	if (rows < MIN_STRIPE_ROWS && builder_raw_bytes(load->builder) < MIN_STRIPE_BYTES &&
	    !load->has_large_row)
		write_delta_pages(load, rel);
	else
		builder_install(load->builder, rel, reservation->first, reservation->last);
	load->written = 0;
	load->has_large_row = false;
	return true;
}

/* Writes a load's rows if its table still has the file that they were meant for. */
static void
write_buffer_by_oid(Load *load)
{
	Relation rel = buffered_rows(load) > 0 ? RelationIdGetRelation(load->relid) : NULL;

	if (rel == NULL)
		return;
	if (compat_file_number(rel) == load->file_number)
		write_buffer(load, rel);
	RelationClose(rel);
}

static void
limit_memory(void)
{
	unchecked_bytes = 0;
	while (MemoryContextMemAllocated(load_context, true) > MAX_BUFFERED_BYTES)
	{
		HASH_SEQ_STATUS scan;
		Load *largest = NULL;
		Load *load;

		hash_seq_init(&scan, loads);
		while ((load = hash_seq_search(&scan)) != NULL)
			if (load->builder != NULL && (largest == NULL || builder_memory(load->builder) >
			                                                     builder_memory(largest->builder)))
				largest = load;
		if (largest == NULL)
			return;
		write_buffer_by_oid(largest);
		builder_destroy(largest->builder);
		largest->builder = NULL;
	}
}

/* Other backends evaluate such an index on rows that are not committed, so they must be stored. */
static bool
has_evaluating_constraint(Relation rel)
{
	List *indexes = RelationGetIndexList(rel);
	bool found = false;
	ListCell *cell;

	foreach(cell, indexes)
	{
		Relation index = index_open(lfirst_oid(cell), AccessShareLock);

		found |= index->rd_index->indisexclusion ||
		         (index->rd_index->indisunique && RelationGetIndexExpressions(index) != NIL);
		index_close(index, AccessShareLock);
	}
	list_free(indexes);
	return found;
}

static void
start_buffering(Load *load, Relation rel, TupleDesc desc)
{
	load->unbufferable = has_evaluating_constraint(rel);
	if (load->unbufferable)
		return;

	TableOptions options = builder_options(rel);
	MemoryContext caller = MemoryContextSwitchTo(load_context);

	load->builder = builder_create(desc, &options);
	if (load->origin.cid == unseen_command && !rel->rd_rel->relhasindex && rel->trigdesc == NULL)
		builder_set_sorting(load->builder, SORTING_RENUMBERS);
	load->row_limit = options.stripe_row_limit;
	MemoryContextSwitchTo(caller);
}

/* Makes sure of a row number for one more row. Reservations grow with what the load has used. */
static void
reserve_number(Load *load, Relation rel, Size size)
{
	RangeEntry *reservation = &load->reservation;
	uint32 wanted = Min(Max(load->rows * 2, FIRST_RESERVATION), load->row_limit);
	uint32 rows = buffered_rows(load);

	if (builder_is_full(load->builder, size) || load->written > 0 ||
	    (rows > 0 && reservation->first + rows > reservation->last &&
	     !directory_resize(rel, reservation, reservation->first + wanted - 1)))
		write_buffer(load, rel);
	if (buffered_rows(load) == 0)
		*reservation = directory_reserve(rel, load->origin, wanted);
}

static RowNumber
buffer_row(Load *load, Relation rel, const Row *row, Size size)
{
	reserve_number(load, rel, size);

	RowNumber number = load->reservation.first + buffered_rows(load);

	Assert(load->written == 0 && number <= load->reservation.last);
	builder_append(load->builder, number, stamp(load), row);
	load->has_large_row |= size > DELTA_MAX_ROW_SIZE;
	unchecked_bytes += size + row->desc->natts * sizeof(Datum);
	if (unchecked_bytes > CHECK_BYTES)
		limit_memory();
	return number;
}

/*
 * A command that has given one table many rows and goes on to a new one is most likely filling
 * partitions in turn. Rows stored singly there would end up as a tiny stripe in front of each.
 */
static bool
follows_bulk_load(const Load *before, Origin origin)
{
	return before != NULL && before->origin.xid == origin.xid && before->origin.cid == origin.cid &&
	       before->rows >= MIN_STRIPE_ROWS;
}

static Load *
open_load(Relation rel, Origin origin, bool frozen)
{
	const Load *before = recent;
	Load *load = find_load(rel);
	Oid relid = RelationGetRelid(rel);

	if (load != NULL && load->origin.xid == origin.xid && load->origin.cid == origin.cid &&
	    load->frozen == frozen && load->file_number == compat_file_number(rel))
		return load;

	bool expects_many = follows_bulk_load(before, origin) && !meta_exists(rel);

	load_flush(rel);
	meta_ensure(rel);
	if (loads == NULL)
	{
		load_context =
			AllocSetContextCreate(TopMemoryContext, "columnar loads", ALLOCSET_DEFAULT_SIZES);

		HASHCTL control = {.keysize = sizeof(Oid), .entrysize = sizeof(Load), .hcxt = load_context};

		loads = hash_create("columnar loads", 8, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	}
	load = hash_search(loads, &relid, HASH_ENTER, NULL);
	*load = (Load){.relid = relid,
	               .file_number = compat_file_number(rel),
	               .origin = origin,
	               .subtransaction = GetCurrentSubTransactionId(),
	               .frozen = frozen,
	               .expects_many = expects_many};
	return load;
}

RowNumber
load_insert(Relation rel, const Row *row, CommandId cid, bool frozen, int coming)
{
	Load *load = open_load(rel, (Origin){GetCurrentTransactionId(), cid}, frozen);
	bool has_nulls;
	Size size = row_size(row, &has_nulls);

	if (load->builder == NULL && !load->unbufferable &&
	    (load->expects_many || load->rows + coming > BULK_ROWS ||
	     load->bytes + (coming - 1) * size > BULK_BYTES))
		start_buffering(load, rel, row->desc);
	load->rows++;
	load->bytes += size;
	if (load->builder != NULL)
		return buffer_row(load, rel, row, size);
	return delta_insert(rel, row, stamp(load), 0);
}

/* No selected row's delta form is larger. */
static Size
bound_row_size(TupleDesc desc, Batch *batch)
{
	Size size = sizeof(uint16) + BITMAPLEN(desc->natts);

	for (int i = 0; i < desc->natts; i++)
	{
		const Vector *vector = batch_column_stored(batch, i);
		int length = TupleDescAttr(desc, i)->attlen;
		Size largest = vector->lanes != LANES_DATUM ? SCALED_NUMERIC_SIZE : Max(length, 0);

		for (int j = 0; length < 0 && vector->lanes == LANES_DATUM && j < batch->selection.count;
		     j++)
		{
			int row = batch->selection.rows[j];

			if (!vector_is_null(vector, row))
				largest = Max(largest,
				              vector_value_size(vector->datums[vector_lane(vector, row)], length));
		}
		size += largest;
	}
	return size;
}

static RowNumber
insert_from_batch(Relation rel, Batch *batch, int position, CommandId cid, bool frozen)
{
	int row = batch->selection.rows[position];
	Datum values[MaxHeapAttributeNumber];
	bool nulls[MaxHeapAttributeNumber];

	for (int i = 0; i < batch->ncolumns; i++)
	{
		const Vector *vector = batch_column_stored(batch, i);

		nulls[i] = vector_is_null(vector, row);
		values[i] = nulls[i] ? 0 : vector_datum(vector, row);
	}
	return load_insert(rel, &(Row){RelationGetDescr(rel), values, nulls}, cid, frozen,
	                   batch->selection.count - position);
}

/* Buffers some rows from `first` on, none of them larger than `size`. Returns how many. */
static uint32
buffer_rows(Load *load, Relation rel, Batch *batch, int first, Size size, RowNumber *numbers)
{
	Size row_bytes = size + stripe_lane_bytes(batch->ncolumns);
	uint32 count = Min(batch->selection.count - first, (int) (CHECK_BYTES / row_bytes));

	/* The builder would take their sum for one large row, and weigh it. */
	reserve_number(load, rel, count * row_bytes / LARGE_ROW_WEIGHT);

	RowNumber number = load->reservation.first + buffered_rows(load);
	Size before = builder_raw_bytes(load->builder);

	count = builder_append_batch(load->builder, number, stamp(load), batch, first,
	                             Min(count, load->reservation.last + 1 - number));
	for (uint32 i = 0; i < count; i++)
		numbers[i] = number + i;
	load->rows += count;
	unchecked_bytes += builder_raw_bytes(load->builder) - before;
	if (unchecked_bytes > CHECK_BYTES)
		limit_memory();
	return count;
}

void
load_insert_batch(Relation rel, Batch *batch, CommandId cid, bool frozen, RowNumber *numbers)
{
	Size size = bound_row_size(RelationGetDescr(rel), batch);
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "columnar batch", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);

	for (int done = 0; done < batch->selection.count; MemoryContextReset(context))
	{
		Load *load = open_load(rel, (Origin){GetCurrentTransactionId(), cid}, frozen);

		if (load->builder != NULL && size <= DELTA_MAX_ROW_SIZE)
			done += (int) buffer_rows(load, rel, batch, done, size, numbers + done);
		else
		{
			numbers[done] = insert_from_batch(rel, batch, done, cid, frozen);
			done++;
		}
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
}

void
load_note_unseen(CommandId cid)
{
	unseen_command = cid;
}

bool
load_has_row(Relation rel, RowNumber number)
{
	const Load *load = find_load(rel);

	if (load == NULL || number - load->reservation.first >= buffered_rows(load))
		return false;

	/* A function that the command calls can name any TID, and may go on to lock that row. */
	builder_set_sorting(load->builder, SORTING_KEEPS_NUMBERS);
	return true;
}

bool
load_find_row(Relation rel, RowNumber number, Row *row)
{
	if (!load_has_row(rel, number))
		return false;

	Load *load = find_load(rel);

	*row = builder_row(load->builder, number - load->reservation.first);
	return true;
}

bool
load_flush(Relation rel)
{
	Load *load = find_load(rel);

	if (load == NULL)
		return false;

	bool wrote = load->file_number == compat_file_number(rel) && write_buffer(load, rel);

	remove_load(load);
	return wrote;
}

void
load_discard(Relation rel)
{
	Load *load = find_load(rel);

	if (load != NULL)
		remove_load(load);
}

/* Ends the loads from a command and a subtransaction on. */
static void
end_loads(CommandId cid, SubTransactionId subtransaction, bool keep_rows)
{
	HASH_SEQ_STATUS scan;
	Load *load;

	if (loads == NULL || hash_get_num_entries(loads) == 0)
		return;
	hash_seq_init(&scan, loads);
	while ((load = hash_seq_search(&scan)) != NULL)
	{
		if (load->origin.cid < cid || load->subtransaction < subtransaction)
			continue;
		if (keep_rows)
			write_buffer_by_oid(load);
		remove_load(load);
	}
}

void
load_flush_from(CommandId cid)
{
	end_loads(cid, InvalidSubTransactionId, true);
}

static void
at_transaction_end(XactEvent event, void *arg)
{
	if (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE)
		load_flush_from(FirstCommandId);
	else if (event == XACT_EVENT_ABORT)
		end_loads(FirstCommandId, InvalidSubTransactionId, false);
	unseen_command = InvalidCommandId;
}

static void
at_subtransaction_end(SubXactEvent event, SubTransactionId ending, SubTransactionId parent,
                      void *arg)
{
	if (event == SUBXACT_EVENT_ABORT_SUB)
		end_loads(FirstCommandId, ending, false);
}

void
load_init(void)
{
	RegisterXactCallback(at_transaction_end, NULL);
	RegisterSubXactCallback(at_subtransaction_end, NULL);
}
