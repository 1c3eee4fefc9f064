/*
 * Copies the live tuples of heap blocks into stripes.
 */
#include "index/refresh.h"

#include "index/catalog.h"
#include "storage/directory.h"
#include "storage/space.h"
#include "storage/stripe_builder.h"

#include "access/detoast.h"
#include "access/xact.h"
#include "commands/progress.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#define BLOCKS_PER_POLL 64

typedef struct Copy
{
	Refresh *refresh;
	TupleDesc desc; /* the table's columns up to the last that is held, and the keys */
	int natts;      /* how many of the former */
	bool *held;
	Datum *values;
	bool *nulls;
	MemoryContext block_context;

	/* The range being made. */
	StripeBuilder *builder;
	BlockNumber first;
	TransactionId oldest_running; /* or older */
	Ledger ledger;
} Copy;

/* The encoded stripe can take as much again. */
Size
copy_byte_limit(void)
{
	return Min((Size) maintenance_work_mem * 1024 / 2, STRIPE_MAX_RAW_BYTES);
}

static void
describe_columns(Copy *copy)
{
	TupleDesc table = RelationGetDescr(copy->refresh->table);

	copy->held = palloc(table->natts * sizeof(bool));
	copy->values = palloc0((table->natts + TUPLE_KEYS) * sizeof(Datum));
	copy->nulls = palloc((table->natts + TUPLE_KEYS) * sizeof(bool));
	for (int i = 0; i < table->natts; i++)
	{
		copy->held[i] = !TupleDescAttr(table, i)->attisdropped &&
		                colindex_holds(copy->refresh->index, (AttrNumber) (i + 1));
		copy->natts = copy->held[i] ? i + 1 : copy->natts;
	}
	copy->desc = CreateTemplateTupleDesc(copy->natts + TUPLE_KEYS);
	for (int attno = 1; attno <= copy->desc->natts; attno++)
		if (attno <= copy->natts && copy->held[attno - 1])
			TupleDescCopyEntry(copy->desc, (AttrNumber) attno, table, (AttrNumber) attno);
		else
			TupleDescInitEntry(copy->desc, (AttrNumber) attno, NULL, INT4OID, -1, 0);
}

/*
 * A pointer into the TOAST table is stored as it is: nothing keeps its chunks from being removed
 * while we look. A small compressed value scans better expanded.
 */
static inline Datum
stored_value(Form_pg_attribute attribute, Datum value)
{
	if (attribute->attbyval)
		return vector_normalize_datum(value, attribute->attlen);
	if (attribute->attlen == -1 && VARATT_IS_COMPRESSED(DatumGetPointer(value)) &&
	    toast_raw_datum_size(value) <= BLCKSZ)
		return PointerGetDatum(detoast_attr((struct varlena *) DatumGetPointer(value)));
	return value;
}

/*
 * A frozen tuple may be from an earlier epoch, and have the XID of a transaction that was running
 * when the copy began. That one may yet put another tuple in its place.
 */
static TransactionId
identifying_xmin(const Copy *copy, HeapTuple tuple, TransactionId xmin)
{
	TransactionId next = (TransactionId) copy->ledger.header.copied_xid;

	if (HeapTupleHeaderXminFrozen(tuple->t_data) &&
	    xmin - copy->oldest_running < next - copy->oldest_running &&
	    !TransactionIdIsCurrentTransactionId(xmin))
		return InvalidTransactionId;
	return xmin;
}

static void
append_tuple(Copy *copy, HeapTuple tuple, TransactionId xmin)
{
	uint32 keys[TUPLE_KEYS] = {[KEY_BLOCK] = ItemPointerGetBlockNumber(&tuple->t_self),
	                           [KEY_OFFSET] = ItemPointerGetOffsetNumber(&tuple->t_self),
	                           [KEY_XMIN] = identifying_xmin(copy, tuple, xmin)};

	heap_deform_tuple(tuple, RelationGetDescr(copy->refresh->table), copy->values, copy->nulls);
	for (int i = 0; i < copy->natts; i++)
	{
		copy->nulls[i] |= !copy->held[i];
		copy->values[i] =
			copy->nulls[i] ? 0 : stored_value(TupleDescAttr(copy->desc, i), copy->values[i]);
	}
	for (int key = 0; key < TUPLE_KEYS; key++)
	{
		copy->values[copy->natts + key] = Int32GetDatum((int32) keys[key]);
		copy->nulls[copy->natts + key] = false;
	}
	builder_append(copy->builder, builder_rows(copy->builder),
	               (Origin){FrozenTransactionId, FirstCommandId},
	               &(Row){copy->desc, copy->values, copy->nulls});
}

/* Returns false, and adds nothing, if the block belongs in the next range. */
static bool
append_block(Copy *copy, BlockNumber block)
{
	Refresh *refresh = copy->refresh;
	PageTuples live;
	Buffer buffer = heap_access_lock(&refresh->heap, block, true);
	BlockProof proof = proof_make(&refresh->heap, buffer, refresh->effort == REFRESH_BUILD, &live);
	uint32 rows = builder_rows(copy->builder);

	/* The pin keeps the tuples where they are. */
	LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
	if (rows > 0 && (rows + live.count > (uint32) refresh->options.stripe_row_limit ||
	                 builder_raw_bytes(copy->builder) >= copy_byte_limit()))
	{
		ReleaseBuffer(buffer);
		return false;
	}

	MemoryContext caller = MemoryContextSwitchTo(copy->block_context);
	HeapTupleData tuple;

	for (int i = 0; i < live.count; i++)
		if (heap_access_tuple(&refresh->heap, BufferGetPage(buffer), block, live.offsets[i],
		                      &tuple))
			append_tuple(copy, &tuple, live.xmins[i]);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(copy->block_context);
	ReleaseBuffer(buffer);
	proof.end = builder_rows(copy->builder);
	proof_enter(&refresh->heap, block, &proof, &copy->ledger.header);
	copy->ledger.proofs[block - copy->first] = proof;
	return true;
}

/* Until the new entry is in, readers take the blocks from the heap. */
static void
install_range(Copy *copy, BlockNumber end)
{
	Relation index = copy->refresh->index;
	RangeEntry entry = {.rows = builder_rows(copy->builder)};

	if (entry.rows > 0)
	{
		entry = builder_write(copy->builder, index, 0, entry.rows - 1);

		/* The claim guards against a concurrent sweep, which our lock rules out. */
		space_end_claim(index);
		copy->ledger.header.stripe_id = entry.blob_id;
		copy->ledger.header.stripe_block = entry.block;
	}
	entry.first = copy->first;
	entry.last = end - 1;
	block_range_write_ledger(index, &entry, &copy->ledger);
	block_range_remove(copy->refresh->range, copy->first, end);
	directory_insert(index, &entry);
	copy->refresh->live_tuples += entry.rows;
	builder_reset(copy->builder);
}

/* Makes one range, of blocks before `limit`. Returns its end. */
static BlockNumber
copy_range(Copy *copy, BlockNumber first, BlockNumber limit)
{
	Refresh *refresh = copy->refresh;
	BlockNumber end = first;

	limit = first + Min(limit - first, MAP_PAGE_BLOCKS - first % MAP_PAGE_BLOCKS);
	heap_access_read_map(&refresh->heap, first, limit);
	copy->first = first;
	copy->ledger.header = proof_begin_ledger(&refresh->heap);
	copy->oldest_running = RecentXmin;
	copy->ledger.header.copied_xid = U64FromFullTransactionId(ReadNextFullTransactionId());
	while (end < limit && append_block(copy, end))
		if (++end % BLOCKS_PER_POLL == 0 && !refresh_proceed(refresh, false))
			return end;
	install_range(copy, end);
	if (refresh->effort == REFRESH_BUILD)
		pgstat_progress_update_param(PROGRESS_SCAN_BLOCKS_DONE, end);
	refresh_proceed(refresh, true);
	return end;
}

void
copy_blocks(Refresh *refresh, BlockNumber first, BlockNumber end)
{
	if (first >= end || refresh->stopped)
		return;

	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "column index copy", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	Copy copy = {.refresh = refresh};

	describe_columns(&copy);
	copy.block_context = AllocSetContextCreate(context, "expanded values", ALLOCSET_DEFAULT_SIZES);
	copy.builder = builder_create(copy.desc, &refresh->options);
	copy.ledger.proofs = palloc(Min(end - first, MAP_PAGE_BLOCKS) * sizeof(BlockProof));
	if (refresh->effort == REFRESH_BUILD)
		pgstat_progress_update_param(PROGRESS_SCAN_BLOCKS_TOTAL, end);
	while (first < end && !refresh->stopped)
		first = copy_range(&copy, first, end);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
}
