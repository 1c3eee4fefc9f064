/*
 * Works out a range's next ledger. Only the blocks whose proofs fail have their tuples looked at.
 */
#include "index/review.h"

#include "index/catalog.h"
#include "storage/directory.h"
#include "storage/row.h"
#include "storage/row_mask.h"

#include "access/table.h"
#include "utils/datum.h"
#include "utils/memutils.h"

typedef struct Reviewer
{
	HeapAccess *heap;
	BlockRange *range;
	ReviewMode mode;
	Review result;
	StringInfoData extras;
	const OffsetNumber *old_extras; /* of the current block */
} Reviewer;

/* Whether the two ledgers give the same tuples for a block. */
static bool
ledgers_agree(const Reviewer *reviewer, BlockNumber block, const PageTuples *extras)
{
	const BlockRange *range = reviewer->range;
	const uint64 *dead = reviewer->result.ledger.dead;
	uint32 first = block_range_position(range, block);
	uint32 end = block_range_position(range, block + 1);

	for (Size word = first / 64; first < end && word * 64 < end; word++)
		if ((dead[word] ^ range->ledger.dead[word]) & bits_mask(word, first, end))
			return false;
	return extras->count == range->ledger.proofs[block - range->first].extras &&
	       memcmp(extras->offsets, reviewer->old_extras, extras->count * sizeof(OffsetNumber)) == 0;
}

/* Replaces the proof if the block must be looked into, and then returns true and its extras. */
static bool
look_at_block(Reviewer *reviewer, BlockNumber block, BlockProof *proof, PageTuples *tuples,
              bool *proved)
{
	HeapAccess *heap = reviewer->heap;
	bool distrust = reviewer->mode == REVIEW_DISTRUST;

	*proved = false;
	if (block >= heap->blocks)
	{
		*proof = (BlockProof){0};
		tuples->count = 0;
		return true;
	}
	if (!distrust && proof_by_map(heap, reviewer->range, block))
		return !(*proved = true);

	Buffer buffer = heap_access_lock(heap, block, reviewer->mode == REVIEW_RENEW);

	/* The map must be as new as the page, if the page is to contradict it. */
	if (distrust)
		heap_access_read_map(heap, block, block + 1);
	*proved = proof_by_lsn(heap, reviewer->range, block, BufferGetLSNAtomic(buffer)) ||
	          (distrust && proof_by_map(heap, reviewer->range, block));
	if (distrust || !*proved)
		*proof = proof_make(heap, buffer, false, tuples);
	proof->buffer = buffer;
	UnlockReleaseBuffer(buffer);
	return distrust || !*proved;
}

/* Raises an error unless the old ledger gives exactly these tuples for a block. */
static void
check_tuples(const Reviewer *reviewer, BlockNumber block, const PageTuples *live)
{
	BlockRange *range = reviewer->range;
	const OffsetNumber *extra = reviewer->old_extras;
	const OffsetNumber *extras_end = extra + range->ledger.proofs[block - range->first].extras;
	uint32 end = block_range_position(range, block + 1);
	uint32 position = bits_find(range->ledger.dead, block_range_position(range, block), end, false);
	uint32 offset;
	int found = 0;

	for (; found < live->count; found++)
	{
		if (extra < extras_end && *extra == live->offsets[found])
			extra++;
		else if (position < end && block_range_key(range, KEY_OFFSET, position, &offset) &&
		         offset == live->offsets[found])
			position = bits_find(range->ledger.dead, position + 1, end, false);
		else
			break;
	}
	if ((found < live->count || extra < extras_end || position < end) && !range->replaced)
		blob_corrupt(&range->blob, 0, psprintf("wrong tuples for heap block %u", block));
}

static void
review_block(Reviewer *reviewer, BlockNumber block)
{
	BlockRange *range = reviewer->range;
	Review *result = &reviewer->result;
	const BlockProof *old = &range->ledger.proofs[block - range->first];
	BlockProof proof = *old;
	const OffsetNumber *extras = reviewer->old_extras;
	PageTuples tuples;
	bool agrees = true;
	bool proved;

	if (look_at_block(reviewer, block, &proof, &tuples, &proved))
	{
		if (proved && (proof.flags & PROOF_SETTLED))
			check_tuples(reviewer, block, &tuples);
		block_range_match(range, block, ReadNextFullTransactionId(), &tuples, result->ledger.dead);
		agrees = ledgers_agree(reviewer, block, &tuples);
		extras = tuples.offsets;
		proof.end = old->end;
		proof.extras = tuples.count;
	}
	proof_enter(reviewer->heap, block, &proof, &result->ledger.header);
	if (proof.extras > 0)
		appendBinaryStringInfo(&reviewer->extras, (const char *) extras,
		                       (int) (proof.extras * sizeof(OffsetNumber)));
	reviewer->old_extras += old->extras;
	result->ledger.proofs[block - range->first] = proof;

	bool provable = proof.lsn != InvalidXLogRecPtr && (proof.flags & PROOF_SETTLED);

	result->current += block < reviewer->heap->blocks && (proved || (agrees && !provable));
	result->improved +=
		(provable && !proved) || (!agrees && proof.lsn == InvalidXLogRecPtr) ||
		((proof.flags & PROOF_MAPPED) && !proof_by_map(reviewer->heap, range, block));
}

Review
review_range(HeapAccess *heap, BlockRange *range, ReviewMode mode)
{
	MemoryContext caller = MemoryContextSwitchTo(range->context);
	Reviewer reviewer = {heap, range, mode, .old_extras = range->ledger.extras};
	Ledger *ledger = &reviewer.result.ledger;
	uint32 rows = range->entry.rows;

	heap_access_read_map(heap, range->first, range->end);
	ledger->header = proof_begin_ledger(heap);
	ledger->header.stripe_id = range->ledger.header.stripe_id;
	ledger->header.copied_xid = range->ledger.header.copied_xid;
	ledger->header.stripe_block = range->ledger.header.stripe_block;
	ledger->proofs = palloc((range->end - range->first) * sizeof(BlockProof));
	ledger->dead =
		memcpy(row_mask_create(rows), range->ledger.dead, BITS_WORDS(rows) * sizeof(uint64));
	initStringInfo(&reviewer.extras);
	for (BlockNumber block = range->first; block < range->end; block++)
		review_block(&reviewer, block);
	ledger->extras = (OffsetNumber *) reviewer.extras.data;
	ledger->header.dead_rows = bits_count(ledger->dead, 0, rows);
	MemoryContextSwitchTo(caller);
	return reviewer.result;
}

IndexStatus
review_status(Relation table, Relation index)
{
	HeapAccess *heap = palloc0(sizeof(HeapAccess));
	BlockRange *range = block_range_create(index);
	IndexStatus status = {0};
	RangeEntry entry;

	heap_access_start(heap, table);
	status.heap_blocks = heap->blocks;
	for (RowNumber block = 0; directory_next(index, block, &entry);)
	{
		if (!block_range_open(range, &entry) || !block_range_load(range))
			continue;

		Review review = review_range(heap, range, REVIEW_OBSERVE);

		if (range->replaced)
			continue;
		status.stripes += entry.rows > 0;
		status.rows += entry.rows;
		status.stale_rows += review.ledger.header.dead_rows + review.ledger.header.extra_rows;

		/* A range that has replaced others meanwhile may reach back over them. */
		status.current_blocks = Min(status.current_blocks + review.current, status.heap_blocks);
		block = entry.last + 1;
	}
	MemoryContextDelete(range->context);
	return status;
}

/* Compares the values of a stripe with those of the heap, a vector at a time. */
typedef struct Comparison
{
	HeapAccess *heap;
	BlockRange *range;
	StripeColumn *columns;
	const Vector **vectors; /* NULL for a column that is not held */
	Datum *values;
	bool *nulls;
} Comparison;

static bool
decode_vectors(Comparison *comparison, uint32 number, const Selection *rows)
{
	BlockRange *range = comparison->range;
	TupleDesc desc = RelationGetDescr(comparison->heap->rel);

	for (int i = 0; i < block_range_columns(range); i++)
	{
		if (TupleDescAttr(desc, i)->attisdropped || !colindex_holds(range->index, (int16) (i + 1)))
			continue;

		ColumnType type = row_column_type(desc, i);
		StripeColumn *column = &comparison->columns[i];
		SegmentReader *segment =
			stripe_column_open(column, &range->stripe, i, &type, range->context);

		if (number == 0 &&
		    !segment_verify(&column->segment.source, &type, &range->stripe.header.shape))
			return false;
		if ((comparison->vectors[i] = segment_decode(segment, number, rows)) == NULL)
			return false;
	}
	return true;
}

static void
compare_tuple(Comparison *comparison, HeapTuple tuple, int row)
{
	TupleDesc desc = RelationGetDescr(comparison->heap->rel);

	heap_deform_tuple(tuple, desc, comparison->values, comparison->nulls);
	for (int i = 0; i < block_range_columns(comparison->range); i++)
	{
		const Vector *vector = comparison->vectors[i];
		Form_pg_attribute column = TupleDescAttr(desc, i);
		Datum value = comparison->values[i];

		if (vector == NULL || (comparison->nulls[i] && vector_is_null(vector, row)))
			continue;
		if (column->attbyval)
			value = vector_normalize_datum(value, column->attlen);

		/* Equal pointers are not followed: the tuple may be dead, and its chunks gone. */
		if (comparison->nulls[i] || vector_is_null(vector, row) ||
		    (!datumIsEqual(value, vector_datum(vector, row), column->attbyval, column->attlen) &&
		     !datum_image_eq(value, vector_datum(vector, row), column->attbyval, column->attlen)))
			blob_corrupt(&comparison->range->stripe.blob, 0,
			             psprintf("column \"%s\" differs from that of heap tuple (%u,%u)",
			                      NameStr(column->attname),
			                      ItemPointerGetBlockNumber(&tuple->t_self),
			                      ItemPointerGetOffsetNumber(&tuple->t_self)));
	}
}

/* Compares a row with its tuple, if that is still there. */
static void
compare_row(Comparison *comparison, uint32 position, int row)
{
	BlockRange *range = comparison->range;
	uint32 keys[TUPLE_KEYS];

	for (int key = 0; key < TUPLE_KEYS; key++)
		if (!block_range_key(range, key, position, &keys[key]))
			return;

	BlockNumber block = keys[KEY_BLOCK];

	if (block < range->first || block >= range->end || keys[KEY_OFFSET] == InvalidOffsetNumber ||
	    position < block_range_position(range, block) ||
	    position >= block_range_position(range, block + 1))
		blob_corrupt(&range->stripe.blob, 0, "stripe disagrees with its ledger");
	if (block >= comparison->heap->blocks)
		return;

	Buffer buffer = heap_access_lock(comparison->heap, block, false);
	Page page = BufferGetPage(buffer);
	HeapTupleData tuple;
	bool found = keys[KEY_OFFSET] <= PageGetMaxOffsetNumber(page) &&
	             heap_access_tuple(comparison->heap, page, block, keys[KEY_OFFSET], &tuple) &&
	             HeapTupleHeaderGetRawXmin(tuple.t_data) == keys[KEY_XMIN] &&
	             TransactionIdIsValid(keys[KEY_XMIN]) &&
	             block_range_postdates(range, keys[KEY_XMIN], ReadNextFullTransactionId());

	LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
	if (found)
		compare_tuple(comparison, &tuple, row);
	ReleaseBuffer(buffer);
}

static void
compare_values(HeapAccess *heap, BlockRange *range)
{
	const SegmentShape *shape = &range->stripe.header.shape;
	int natts = RelationGetNumberOfAttributes(heap->rel);
	Comparison comparison = {heap,
	                         range,
	                         palloc0(natts * sizeof(StripeColumn)),
	                         palloc0(natts * sizeof(Vector *)),
	                         palloc(natts * sizeof(Datum)),
	                         palloc(natts * sizeof(bool))};
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "column index check", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	Selection rows;

	if (block_range_columns(range) > natts)
		blob_corrupt(&range->stripe.blob, 0, "stripe has more columns than the table");
	for (uint32 start = 0; start < shape->rows; start += shape->vector_rows)
	{
		selection_fill(&rows, (int) Min(shape->vector_rows, shape->rows - start));
		if (!decode_vectors(&comparison, start / shape->vector_rows, &rows))
			break;
		for (int row = 0; row < rows.count; row++)
			compare_row(&comparison, start + row, row);
		MemoryContextReset(context);
	}
	MemoryContextSwitchTo(caller);
}

void
review_verify(Relation index, const RangeEntry *entry)
{
	Relation table = table_open(index->rd_index->indrelid, NoLock);
	HeapAccess *heap = palloc0(sizeof(HeapAccess));
	BlockRange *range = block_range_create(index);

	range->io = page_io_for_passes();
	heap_access_start(heap, table);
	if (block_range_open(range, entry) && block_range_load(range))
	{
		review_range(heap, range, REVIEW_DISTRUST);
		if (entry->rows > 0)
			compare_values(heap, range);
	}
	table_close(table, NoLock);
}
