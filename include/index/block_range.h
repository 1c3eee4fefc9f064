/*
 * Reading and writing a range of a column index: its ledger and its stripe. Every function that
 * returns false does so because the range was replaced and its pages reused.
 */
#ifndef COLUMNAR_INDEX_BLOCK_RANGE_H
#define COLUMNAR_INDEX_BLOCK_RANGE_H

#include "index/layout.h"
#include "storage/summary.h"

#include "access/htup_details.h"

typedef struct Ledger
{
	LedgerHeader header;
	BlockProof *proofs;
	uint64 *dead; /* a row mask */
	OffsetNumber *extras;
} Ledger;

/* Some tuples of one heap page, by ascending offset. */
typedef struct PageTuples
{
	int count;
	OffsetNumber offsets[MaxHeapTuplesPerPage];
	TransactionId xmins[MaxHeapTuplesPerPage];
} PageTuples;

/* The vector of a key column that was last decoded. */
typedef struct KeyVector
{
	StripeColumn decoder;
	uint32 start;
	uint32 count;
	uint32 values[VECTOR_SIZE];
} KeyVector;

/* Serves any number of one index's ranges in turn, keeping its decoders. */
typedef struct BlockRange
{
	Relation index;
	MemoryContext context; /* of the open range */
	PageIo *io;            /* of the scan that it serves, or NULL */

	RangeEntry entry; /* its `rows` and `raw_kilobytes` are the stripe's */
	BlockNumber first;
	BlockNumber end;
	Blob blob;
	Ledger ledger; /* only the header, until block_range_load() */
	Stripe stripe; /* if the entry has rows */
	bool replaced;
	KeyVector keys[TUPLE_KEYS];
} BlockRange;

/* Allocates in the current context, now and later. */
extern BlockRange *block_range_create(Relation index);

/* Reads the headers of the ledger and of the stripe. */
extern bool block_range_open(BlockRange *range, const RangeEntry *entry);
extern bool block_range_load(BlockRange *range);

/* The index's stripes without their keys, for summaries and reading ahead. `desc` is the table's.
 */
extern StripeSet block_range_stripes(Relation index, TupleDesc desc);

/* How many of the table's columns the stripe has. */
static inline int
block_range_columns(const BlockRange *range)
{
	return range->stripe.header.natts - TUPLE_KEYS;
}

/* The position of the first row that came from this block of a loaded range, or a later one. */
static inline uint32
block_range_position(const BlockRange *range, BlockNumber block)
{
	return block > range->first ? range->ledger.proofs[block - range->first - 1].end : 0;
}

extern bool block_range_decode_key(BlockRange *range, TupleKey key, uint32 position);

static inline bool
block_range_key(BlockRange *range, TupleKey key, uint32 position, uint32 *value)
{
	const KeyVector *vector = &range->keys[key];

	if (unlikely(position - vector->start >= vector->count) &&
	    !block_range_decode_key(range, key, position))
		return false;
	*value = vector->values[position - vector->start];
	return true;
}

/* Whether a tuple with this xmin, inserted before `next_xid`, must be older than the stripe. */
static inline bool
block_range_postdates(const BlockRange *range, TransactionId xmin, FullTransactionId next_xid)
{
	uint64 copied = range->ledger.header.copied_xid;
	uint64 next = U64FromFullTransactionId(next_xid);

	return next <= copied || (uint32) (xmin - (TransactionId) copied) >= next - copied;
}

/*
 * Sets the mask's bits for those of the block's rows that are none of `tuples`, and clears the
 * others. Leaves in `tuples` those that the stripe lacks, or no longer gives. `next_xid` follows
 * the inserters of them all.
 */
extern void block_range_match(BlockRange *range, BlockNumber block, FullTransactionId next_xid,
                              PageTuples *tuples, uint64 *mask);

/* Reports the blocks of the ledger and of the stripe. */
extern void block_range_visit_blocks(const BlockRange *range, BlockVisitor visit, void *arg);

/* The same for every range of an index. */
extern void block_range_visit_all(Relation index, BlockVisitor visit, void *arg);

/* Writes a ledger for the entry's blocks and rows, and points the entry to it. */
extern void block_range_write_ledger(Relation index, RangeEntry *entry, const Ledger *ledger);

/* Puts another ledger in the place of the open range's. */
extern void block_range_renew(BlockRange *range, const Ledger *ledger);

/* Removes every range that has one of these blocks. */
extern void block_range_remove(BlockRange *range, BlockNumber first, BlockNumber end);

#endif
