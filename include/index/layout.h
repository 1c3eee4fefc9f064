/*
 * The on-disk layout of a column index. docs/column-index.md explains why it is sound.
 *
 * The file has a table's fixed pages and blobs. Its directory is keyed by heap block, and each
 * entry leads to the ledger of one range of blocks. The ledger names the stripe into which the
 * range's live tuples were once copied, and says how each block stood to that copy when it was last
 * looked at. Neither ever changes; a renewal writes another ledger for the same stripe.
 *
 * Invariants:
 *
 * - The heap is the truth. A block that no range covers is read from it, so any entry may be
 *   missing, and a crash between two records can only leak pages.
 * - Ranges do not overlap, and each lies within one page of the visibility map.
 * - A stripe holds only tuples whose insertion has committed, or commits if the file's creation
 *   does. Such a transaction never reuses a line pointer, so offset and xmin identify the tuple.
 *   But XIDs wrap around, so an xmin that has been handed out again since the copy does not.
 * - Whoever writes holds ShareUpdateExclusiveLock or more, on the table and on the index.
 */
#ifndef COLUMNAR_INDEX_LAYOUT_H
#define COLUMNAR_INDEX_LAYOUT_H

#include "storage/layout.h"

#include "access/visibilitymapdefs.h"

#define MAP_BLOCKS_PER_BYTE (BITS_PER_BYTE / BITS_PER_HEAPBLOCK)
#define MAP_PAGE_BYTES (BLCKSZ - MAXALIGN(SizeOfPageHeaderData))
#define MAP_PAGE_BLOCKS ((BlockNumber) (MAP_PAGE_BYTES * MAP_BLOCKS_PER_BYTE))

/* A stripe's rows are in the order of their TIDs. These columns follow the table's own. */
typedef enum TupleKey
{
	KEY_BLOCK,
	KEY_OFFSET,
	KEY_XMIN, /* raw, so that freezing leaves it alone; 0 if it is no use */
	TUPLE_KEYS
} TupleKey;

/*
 * There follow a BlockProof for each block, a bit for each row of the stripe that is set if its
 * tuple is not live, and, block by block, the offsets of the live tuples that the stripe lacks.
 */
typedef struct LedgerHeader
{
	uint64 stripe_id;  /* 0 if the range had no live tuple when it was copied */
	uint64 copied_xid; /* the next XID, with its epoch, when the copy began */
	XLogRecPtr map_lsn;
	BlockNumber stripe_block;
	Oid heap_file; /* LSNs prove nothing of another file */
	uint32 dead_rows;
	uint32 extra_rows;
	uint32 mapped_blocks; /* those with PROOF_MAPPED */
	uint32 reserved;
} LedgerHeader;

/* No transaction that had inserted or deleted one of the block's tuples was still running. */
#define PROOF_SETTLED 0x01

/* The block has no extra tuples, and was all-visible while the map's page had the ledger's LSN. */
#define PROOF_MAPPED 0x02

typedef struct BlockProof
{
	XLogRecPtr lsn; /* of the heap page; 0 if its changes were not logged */
	uint64 newest;  /* the newest committed XID that inserted or deleted a tuple, with its epoch */
	uint32 end;     /* the stripe's rows before this position come from blocks up to this one */
	uint16 extras;
	uint16 flags;
	int32 buffer; /* the shared buffer that had the page: only a guess at where to find it */
	uint32 reserved;
} BlockProof;

StaticAssertDecl(sizeof(LedgerHeader) == 48, "ledger header layout");
StaticAssertDecl(sizeof(BlockProof) == 32, "block proof layout");

#endif
