/*
 * The on-disk layout of a table's pages. docs/format.md specifies it.
 *
 * Invariants of the storage layer:
 *
 * - Every WAL record leaves a valid structure. A crash between two records can only leak pages
 *   or leave replaced directory entries behind, and maintenance cleans up both.
 * - Only maintenance, which holds ShareUpdateExclusiveLock, frees pages or removes directory
 *   entries. Freed pages are reused at once, so whoever follows a pointer without holding the
 *   lock of the page it came from checks the tag, and on a mismatch looks the row up again.
 * - Buffer locks are taken in this order: the meta page; a delta or mark page (mark pages left
 *   to right); a tree's root, then its nodes downward; the first space map, then another; a page
 *   just allocated. Nobody waits for a second lock while holding a page whose tag was wrong.
 *   Records register tree nodes from the top down, which keeps that order during replay.
 */
#ifndef COLUMNAR_STORAGE_LAYOUT_H
#define COLUMNAR_STORAGE_LAYOUT_H

#include "codec/segment.h"
#include "storage/row_number.h"

#include "storage/bufpage.h"

#define FORMAT_MAGIC 0x524E4C43
/* A table starts in the first format, and takes a later one when it first needs it. */
#define FORMAT_FIRST 1
#define FORMAT_FIELDS 2  /* segments with fields */
#define FORMAT_SORTED 2  /* stripes with sort keys */
#define FORMAT_TOASTED 2 /* compressed values and TOAST pointers */
#define FORMAT_SUMMARIES 2
#define FORMAT_LATEST FORMAT_FIELDS

/* An empty or wholly blank file is an empty table. The first write creates these pages. */
#define META_BLOCK 0
#define DIRECTORY_ROOT 1
#define MARK_TREE_ROOT 2
#define FIRST_MAP_BLOCK 3
#define FIXED_BLOCKS 4

typedef enum PageKind
{
	PAGE_UNUSED = 0,
	PAGE_META = 1,
	PAGE_SPACE_MAP = 2,    /* owner: the map's number */
	PAGE_TREE = 3,         /* owner: the root's block */
	PAGE_DELTA = 4,        /* owner: its first row number */
	PAGE_BLOB = 5,         /* owner: the blob's ID */
	PAGE_MARKS = 6,        /* owner: the window's number */
	PAGE_LOCK_OVERFLOW = 7 /* owner: the window's number */
} PageKind;

/* Follows the standard page header on every page. */
typedef struct PageTag
{
	uint64 checksum;
	uint64 owner;
	uint32 sequence; /* a blob page's place in its blob */
	uint16 kind;
	uint16 reserved;
} PageTag;

#define PAGE_BODY_OFFSET (SizeOfPageHeaderData + sizeof(PageTag))
#define PAGE_BODY_SIZE (BLCKSZ - PAGE_BODY_OFFSET)

typedef struct Meta
{
	uint32 magic;
	uint32 version;
	RowNumber next_row;
	uint64 next_blob_id;
	uint64 epoch;       /* advances before the dead bits of dropped rows are cleared */
	int64 dropped_rows; /* since the last index vacuum, less the dead rows that that one saw */
	BlockNumber tail;   /* the one delta page that takes new rows, if any */
	uint32 compacted;   /* when last, in seconds since 2000, or 0; release 1.0 ignores it */
} Meta;

#define SPACE_MAP_WORDS ((PAGE_BODY_SIZE - 8) / 8)
#define SPACE_MAP_BLOCKS (SPACE_MAP_WORDS * 64)

/* One bit per block, set while it is in use. Every map but the first is its own first block. */
typedef struct SpaceMap
{
	uint32 map_count;  /* in the first map only */
	uint32 first_open; /* in the first map only: the maps before this one are full */
	uint64 words[SPACE_MAP_WORDS];
} SpaceMap;

/* Who inserted a row. */
typedef struct Origin
{
	TransactionId xid;
	CommandId cid;
} Origin;

typedef enum EntryKind
{
	ENTRY_NODE = 1, /* a child in a tree */
	ENTRY_DELTA = 2,
	ENTRY_STRIPE = 3,
	ENTRY_RESERVATION = 4,
	ENTRY_MARKS = 5,
	ENTRY_SUMMARY = 6 /* in the meta page; its `rows` are stripes */
} EntryKind;

/* Every row of the stripe was inserted before all snapshots; its origins no longer count. */
#define ENTRY_FROZEN 0x01

/* The stripe has STRIPE_PERMUTED, so a part of its row numbers costs as much to read as all. */
#define ENTRY_PERMUTED 0x02

/*
 * A range of row numbers. Entries are ordered by `last`, and the first one at or after a row
 * number decides where that row is. An entry may therefore reach back over its predecessors,
 * which is how one stripe replaces many entries without a multi-page atomic step.
 */
typedef struct RangeEntry
{
	RowNumber last;
	RowNumber first;
	union
	{
		uint64 blob_id; /* of a stripe */
		Origin origin;  /* of a reservation */
	};
	BlockNumber block;
	uint32 rows;          /* of a stripe */
	uint32 raw_kilobytes; /* of a stripe: the memory that building it again takes */
	uint8 kind;
	uint8 flags;
	uint16 reserved;
} RangeEntry;

/* The entries of the summaries follow Meta, up to pd_lower, in the order of their last rows. */
#define META_MAX_SUMMARIES ((int) ((PAGE_BODY_SIZE - sizeof(Meta)) / sizeof(RangeEntry)))

/* Above the leaves, an entry's `last` bounds its child's keys; the last child has no bound. */
typedef struct TreeNode
{
	uint16 level;
	uint16 count;
	uint32 reserved;
	RangeEntry entries[FLEXIBLE_ARRAY_MEMBER];
} TreeNode;

#define TREE_NODE_ENTRIES ((PAGE_BODY_SIZE - sizeof(TreeNode)) / sizeof(RangeEntry))

#define DELTA_HAS_NULLS 0x01
#define DELTA_OVERFLOW 0x02    /* the data is an OverflowRow */
#define DELTA_SPECULATIVE 0x04 /* the data's last four bytes are the token */
#define DELTA_KILLED 0x08      /* a speculative insertion that lost */
#define DELTA_TOASTED 0x10     /* some value is compressed or out of line */

/* A row's data runs from its offset to that of the slot before, or to the end of the page. */
typedef struct DeltaSlot
{
	Origin origin;
	uint16 offset;
	uint16 flags;
} DeltaSlot;

typedef struct DeltaPage
{
	uint16 count;
	uint16 capacity; /* equals count once the page is sealed */
	uint32 reserved;
	DeltaSlot slots[FLEXIBLE_ARRAY_MEMBER];
} DeltaPage;

#define DELTA_PAGE_ROWS 512

/* Points to a blob laid out as a stripe of one row. */
typedef struct OverflowRow
{
	uint64 blob_id;
	BlockNumber block;
	uint32 raw_kilobytes;
} OverflowRow;

/* The blob's pages before `end` that no earlier extent holds lie consecutively from `start`. */
typedef struct BlobExtent
{
	BlockNumber start;
	uint32 end;
} BlobExtent;

/* Starts a blob's first page. The blob's bytes follow the extents. */
typedef struct BlobHeader
{
	uint64 size;
	uint32 extent_count;
	uint32 reserved;
} BlobHeader;

/* The rows before rank `end` that no earlier run holds. */
typedef struct OriginRun
{
	uint32 end;
	Origin origin;
} OriginRun;

#define STRIPE_PLAIN 1

/* Its rows are not stored in the order of their numbers. See permutation.h. */
#define STRIPE_PERMUTED 0x01

/* Some segment has SEGMENT_HAS_TOASTED. */
#define STRIPE_HAS_TOASTED 0x02
#define STRIPE_KNOWN_FLAGS (STRIPE_PERMUTED | STRIPE_HAS_TOASTED)

/* The segments that follow the columns' in a permuted stripe. */
#define PERMUTATION_RANKS 0
#define PERMUTATION_POSITIONS 1
#define PERMUTATION_SEGMENTS 2

/*
 * Starts a stripe's blob. There follow the offsets of the segments and of their end, the sort keys
 * as int16, the origin runs, the bitmap of row numbers, and the segments.
 */
typedef struct StripeHeader
{
	uint16 kind;
	uint16 natts;
	uint32 flags; /* a reader refuses those it does not know */
	SegmentShape shape;
	RowNumber first_row;
	uint32 span;         /* from the first row number to the last, inclusive */
	uint32 bitmap_bytes; /* 0 if the stripe holds every number of its span */
	uint32 run_count;
	uint32 key_count; /* 0 unless it was sorted */
} StripeHeader;

#define STRIPE_MAX_SPAN (1 << 22)

#define SUMMARY_MAX_STRIPES 512

/*
 * Starts a summary's blob. There follow an item for each stripe, the offsets of the columns' lists
 * of zone maps and of their end as uint32, and those lists.
 */
typedef struct SummaryHeader
{
	uint32 stripes;
	uint16 natts;
	uint16 reserved;
} SummaryHeader;

typedef struct SummaryItem
{
	uint64 blob_id; /* as in the directory entry */

	/* In a column index: those of the ledger if the visibility map can prove all its blocks. */
	uint64 map_lsn;
	Oid heap_file;

	uint32 groups;
} SummaryItem;

StaticAssertDecl(PAGE_BODY_OFFSET == 48, "page tag layout");
StaticAssertDecl(sizeof(Meta) == 48, "meta page layout");
StaticAssertDecl(sizeof(SpaceMap) == PAGE_BODY_SIZE, "space map layout");
StaticAssertDecl(sizeof(RangeEntry) == 40, "tree entry layout");
StaticAssertDecl(sizeof(TreeNode) == 8, "tree node layout");
StaticAssertDecl(sizeof(DeltaSlot) == 12, "delta slot layout");
StaticAssertDecl(sizeof(DeltaPage) == 8, "delta page layout");
StaticAssertDecl(sizeof(OverflowRow) == 16, "overflow row layout");
StaticAssertDecl(sizeof(BlobExtent) == 8, "blob extent layout");
StaticAssertDecl(sizeof(BlobHeader) == 16, "blob header layout");
StaticAssertDecl(sizeof(OriginRun) == 12, "origin run layout");
StaticAssertDecl(sizeof(StripeHeader) == 40, "stripe header layout");
StaticAssertDecl(sizeof(SummaryHeader) == 8, "summary header layout");
StaticAssertDecl(sizeof(SummaryItem) == 24, "summary item layout");

#endif
