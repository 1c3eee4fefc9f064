/*
 * The ranges of a column index.
 */
#include "index/block_range.h"

#include "index/proof.h"
#include "storage/directory.h"
#include "storage/meta.h"
#include "storage/row_mask.h"
#include "storage/space.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#define LEDGER_PARTS 4

BlockRange *
block_range_create(Relation index)
{
	BlockRange *range = palloc0(sizeof(BlockRange));

	range->index = index;
	range->context =
		AllocSetContextCreate(CurrentMemoryContext, "column index range", ALLOCSET_DEFAULT_SIZES);
	return range;
}

/* Where a ledger's parts are in memory, and their sizes. Returns the sum of those. */
static uint64
list_parts(const RangeEntry *entry, const Ledger *ledger, StringInfoData *parts)
{
	const LedgerHeader *header = &ledger->header;
	const void *data[LEDGER_PARTS] = {header, ledger->proofs, ledger->dead, ledger->extras};
	uint64 sizes[LEDGER_PARTS] = {
		sizeof(LedgerHeader), (entry->last - entry->first + 1) * sizeof(BlockProof),
		header->dead_rows > 0 ? BITS_WORDS(entry->rows) * sizeof(uint64) : 0,
		header->extra_rows * sizeof(OffsetNumber)};
	uint64 total = 0;

	for (int i = 0; i < LEDGER_PARTS; i++)
	{
		parts[i] = (StringInfoData){.data = sizes[i] > 0 ? (char *) data[i] : (char *) header,
		                            .len = (int) sizes[i]};
		total += sizes[i];
	}
	return total;
}

static void
check_header(const BlockRange *range)
{
	const RangeEntry *entry = &range->entry;
	const LedgerHeader *header = &range->ledger.header;
	StringInfoData parts[LEDGER_PARTS];

	if (entry->first > entry->last || entry->last > MaxBlockNumber ||
	    entry->first / MAP_PAGE_BLOCKS != entry->last / MAP_PAGE_BLOCKS ||
	    (header->stripe_id == 0) != (entry->rows == 0) || header->dead_rows > entry->rows ||
	    header->extra_rows > (range->end - range->first) * MaxHeapTuplesPerPage ||
	    list_parts(entry, &range->ledger, parts) != range->blob.header.size)
		blob_corrupt(&range->blob, 0, "malformed ledger");
}

static bool
open_stripe(BlockRange *range)
{
	RangeEntry entry = range->entry;

	entry.blob_id = range->ledger.header.stripe_id;
	entry.block = range->ledger.header.stripe_block;
	entry.first = 0;
	entry.last = entry.rows - 1;
	if (!stripe_open_with(&range->stripe, range->index, &entry, range->io))
	{
		directory_confirm_replaced(range->index, &range->entry, entry.block);
		return false;
	}
	if (block_range_columns(range) < 0)
		blob_corrupt(&range->stripe.blob, 0, "stripe lacks its key columns");

	/* It is the ledger's entry that tells a reused page from a damaged one. */
	range->stripe.blob.holder = range->entry;
	return true;
}

static bool
read_headers(BlockRange *range)
{
	const RangeEntry *entry = &range->entry;

	if (!blob_open(&range->blob, range->index, entry, entry->blob_id, entry->block, range->io) ||
	    !blob_read(&range->blob, 0, sizeof(LedgerHeader), &range->ledger.header))
		return false;
	check_header(range);
	return entry->rows == 0 || open_stripe(range);
}

bool
block_range_open(BlockRange *range, const RangeEntry *entry)
{
	MemoryContext caller = MemoryContextSwitchTo(range->context);

	MemoryContextReset(range->context);
	range->entry = *entry;
	range->first = entry->first;
	range->end = entry->last + 1;
	range->ledger = (Ledger){0};
	for (int key = 0; key < TUPLE_KEYS; key++)
		range->keys[key].count = 0;
	range->replaced = !read_headers(range);
	MemoryContextSwitchTo(caller);
	return !range->replaced;
}

static bool
open_for_set(Relation index, const RangeEntry *entry, PageIo *io, Stripe *stripe, SummaryItem *item)
{
	BlockRange *range = block_range_create(index);
	const LedgerHeader *header = &range->ledger.header;

	range->io = io;
	if (!block_range_open(range, entry) || entry->rows == 0)
		return false;
	*stripe = range->stripe;
	stripe->header.natts = block_range_columns(range);
	if (header->mapped_blocks == range->end - range->first)
	{
		item->map_lsn = header->map_lsn;
		item->heap_file = header->heap_file;
	}
	return true;
}

StripeSet
block_range_stripes(Relation index, TupleDesc desc)
{
	return (StripeSet){index, desc, open_for_set};
}

static void
check_proofs(const BlockRange *range)
{
	uint32 position = 0;
	uint32 extras = 0;
	bool sound = true;

	for (uint32 i = 0; i < range->end - range->first; i++)
	{
		const BlockProof *proof = &range->ledger.proofs[i];

		sound &= proof->end >= position && proof->extras <= MaxHeapTuplesPerPage;
		position = proof->end;
		extras += proof->extras;
	}
	if (!sound || position != range->entry.rows || extras != range->ledger.header.extra_rows)
		blob_corrupt(&range->blob, sizeof(LedgerHeader), "malformed ledger");
}

bool
block_range_load(BlockRange *range)
{
	MemoryContext caller = MemoryContextSwitchTo(range->context);
	Ledger *ledger = &range->ledger;
	StringInfoData parts[LEDGER_PARTS];
	uint64 offset = sizeof(LedgerHeader);

	ledger->proofs = palloc((range->end - range->first) * sizeof(BlockProof));
	ledger->dead = row_mask_create(range->entry.rows);
	ledger->extras = palloc(ledger->header.extra_rows * sizeof(OffsetNumber));
	MemoryContextSwitchTo(caller);
	list_parts(&range->entry, ledger, parts);
	for (int i = 1; i < LEDGER_PARTS; offset += parts[i++].len)
		if (!blob_read(&range->blob, offset, parts[i].len, parts[i].data))
			return false;
	check_proofs(range);
	return true;
}

bool
block_range_decode_key(BlockRange *range, TupleKey key, uint32 position)
{
	static const ColumnType type = {.length = sizeof(int32),
	                                .by_value = true,
	                                .alignment = TYPALIGN_INT,
	                                .order = ORDER_SIGNED};
	const SegmentShape *shape = &range->stripe.header.shape;
	KeyVector *keys = &range->keys[key];
	uint32 number = position / shape->vector_rows;
	uint32 start = number * shape->vector_rows;
	Selection all;

	Assert(position < shape->rows);
	if (range->replaced)
		return false;
	selection_fill(&all, (int) Min(shape->vector_rows, shape->rows - start));

	SegmentReader *segment =
		stripe_column_open(&keys->decoder, &range->stripe, block_range_columns(range) + (int) key,
	                       &type, GetMemoryChunkContext(range));
	const Vector *vector = segment_decode(segment, number, &all);

	range->replaced = vector == NULL;
	if (range->replaced)
		return false;
	for (int row = 0; row < all.count; row++)
		keys->values[row] = vector->datums[vector_lane(vector, row)];
	keys->start = start;
	keys->count = all.count;
	return true;
}

/* Advances `position` past the rows before an offset. Returns whether it is then at that offset. */
static inline bool
find_offset(BlockRange *range, uint32 *position, uint32 end, OffsetNumber offset)
{
	uint32 value = InvalidOffsetNumber;

	while (*position < end && block_range_key(range, KEY_OFFSET, *position, &value) &&
	       value < offset)
		(*position)++;
	return value == offset;
}

static inline bool
is_same_tuple(BlockRange *range, uint32 position, TransactionId xmin, FullTransactionId next_xid)
{
	uint32 stored;

	if (!block_range_key(range, KEY_XMIN, position, &stored))
		return false;

	bool unambiguous = PROOF_CHECK(CHECK_EPOCH, block_range_postdates(range, xmin, next_xid));

	return PROOF_CHECK(CHECK_XMIN, stored == xmin && unambiguous);
}

void
block_range_match(BlockRange *range, BlockNumber block, FullTransactionId next_xid,
                  PageTuples *tuples, uint64 *mask)
{
	uint32 position = block_range_position(range, block);
	uint32 end = block_range_position(range, block + 1);
	int lacking = 0;

	bits_fill(mask, position, end, true);
	for (int i = 0; i < tuples->count; i++)
	{
		if (find_offset(range, &position, end, tuples->offsets[i]) &&
		    is_same_tuple(range, position, tuples->xmins[i], next_xid))
		{
			mask[position / 64] &= ~(UINT64CONST(1) << (position % 64));
			position++;
			continue;
		}
		tuples->offsets[lacking] = tuples->offsets[i];
		tuples->xmins[lacking++] = tuples->xmins[i];
	}
	tuples->count = lacking;
}

void
block_range_visit_blocks(const BlockRange *range, BlockVisitor visit, void *arg)
{
	blob_visit_blocks(&range->blob, visit, arg);
	if (range->entry.rows > 0)
		blob_visit_blocks(&range->stripe.blob, visit, arg);
}

void
block_range_visit_all(Relation index, BlockVisitor visit, void *arg)
{
	BlockRange *range = block_range_create(index);
	RangeEntry entry;

	for (RowNumber block = 0; directory_next(index, block, &entry); block = entry.last + 1)
		if (block_range_open(range, &entry))
			block_range_visit_blocks(range, visit, arg);
}

void
block_range_write_ledger(Relation index, RangeEntry *entry, const Ledger *ledger)
{
	StringInfoData parts[LEDGER_PARTS];

	Assert(is_maintainer(index));
	list_parts(entry, ledger, parts);
	entry->kind = ENTRY_STRIPE;
	entry->flags = ENTRY_FROZEN;
	entry->blob_id = meta_new_blob_id(index);
	entry->block = blob_write(index, entry->blob_id, parts, LEDGER_PARTS);
}

static void
free_blocks(void *index, BlockNumber start, uint32 count)
{
	space_free(index, start, count);
}

void
block_range_renew(BlockRange *range, const Ledger *ledger)
{
	RangeEntry entry = range->entry;

	block_range_write_ledger(range->index, &entry, ledger);
	directory_replace(range->index, &entry);
	blob_visit_blocks(&range->blob, free_blocks, range->index);
}

void
block_range_remove(BlockRange *range, BlockNumber first, BlockNumber end)
{
	RangeEntry entry;

	while (directory_next(range->index, first, &entry) && entry.first < end)
	{
		CHECK_FOR_INTERRUPTS();
		block_range_open(range, &entry);
		Assert(!range->replaced);
		directory_remove(range->index, &entry, 1);
		block_range_visit_blocks(range, free_blocks, range->index);
	}
}
