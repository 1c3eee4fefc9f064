/*
 * The on-disk layout of deletion vectors.
 *
 * Row numbers fall into windows of 65,536. The mark pages of a window, if it has any, tile it.
 * Each holds a roaring bitmap of its rows that are dead to everyone, and the pending marks on its
 * rows. A stripe's deletion vector is the pages of its range; they are indexed by row number, in
 * a tree of their own, so moving rows never touches them. The same pages hold the chains of
 * index-free versions; see chain.h.
 *
 * Invariants:
 *
 * - A row has at most one mark that ends it (delete, update, move) and is not aborted.
 * - A mark is folded into the bitmap only once its commit is flushed and behind every snapshot, in
 *   the same record that removes it. Standbys are told first. So a row that has a dead bit, or has
 *   left the directory, is dead after any crash.
 * - A dead bit is cleared only after its row has left the directory, and after the meta page's
 *   epoch has advanced. So a reader reads the marks first and the directory second, or else
 *   checks afterwards that the epoch has not moved.
 * - Overflow pages hold only locks, never change, and are read under the lock of a page that
 *   leads to them. VACUUM frees them once none does.
 * - The marks that lead from a root lie in the order of its versions, and are folded in that order.
 * - A redirect outlasts its root. Only a maintainer removes one, after its target has died.
 */
#ifndef COLUMNAR_MVCC_MARK_LAYOUT_H
#define COLUMNAR_MVCC_MARK_LAYOUT_H

#include "storage/layout.h"

#define WINDOW_ROWS 65536

/* The format that links, and marks with flags or of chains, need. */
#define FORMAT_CHAINS 2

typedef enum MarkAction
{
	MARK_NONE = 0,
	MARK_LOCK = 1,
	MARK_DELETE = 2,
	MARK_UPDATE = 3,
	MARK_MOVE = 4, /* to another partition */
	MARK_LINK = 5, /* on a root: an update of a later version has given the chain this successor */
	MARK_ROOT = 6  /* on an index-free version: the "successor" is its root */
} MarkAction;

#define MARK_INDEX_FREE 0x01 /* an update whose successor has no index entries */
#define MARK_LEADS 0x02      /* from a root: a link, or its own index-free update */

typedef struct Mark
{
	TransactionId xid;
	CommandId cid;
	uint32 successor_low; /* of an update: the new version of the mark's first row */
	uint8 successor_high;
	uint8 action;
	uint8 mode; /* the LockTupleMode held; LockTupleExclusive if a key changed */
	uint8 flags;
} Mark;

/* The consecutive rows that a mark covers, counted within the window. */
typedef struct MarkRows
{
	uint16 first;
	uint16 more;
} MarkRows;

/* What the marks of chains are folded into. */
typedef enum LinkKind
{
	LINKS_REDIRECTS, /* from a dead root to the oldest version that a snapshot may need */
	LINKS_ROOTS,     /* from an index-free version to its root */
	LINK_KINDS
} LinkKind;

/*
 * Starts a table of links. Its rows follow, as a bit for each from `first` to `last` or, if that
 * is shorter, as sorted 16-bit numbers. Then come `bits` bits for each: its target, less the row
 * and less `least`.
 */
typedef struct LinkHeader
{
	uint32 least[2]; /* a signed 64-bit number */
	uint16 first;
	uint16 last;
	uint16 more; /* rows after the first */
	uint8 bits;
	uint8 reserved;
} LinkHeader;

/*
 * There follow the bitmap in roaring's portable format, padded to four bytes, the tables of links,
 * and `count` MarkRows. Their Marks grow down from the end of the page.
 */
typedef struct MarkPage
{
	uint16 first;
	uint16 last;
	uint16 count;
	uint16 bitmap_bytes;
	BlockNumber overflow;
	uint16 link_bytes[LINK_KINDS];
} MarkPage;

#define MARK_BYTES (sizeof(MarkRows) + sizeof(Mark))
#define MARK_PAGE_SPACE (PAGE_BODY_SIZE - sizeof(MarkPage))
#define MARK_PAGE_MARKS (MARK_PAGE_SPACE / MARK_BYTES)

StaticAssertDecl(sizeof(Mark) == 16, "mark layout");
StaticAssertDecl(sizeof(MarkRows) == 4, "mark range layout");
StaticAssertDecl(sizeof(MarkPage) == 16, "mark page layout");
StaticAssertDecl(sizeof(LinkHeader) == 16, "link table layout");

/* Whether the mark ends its rows' lives, if its transaction commits. */
static inline bool
mark_ends(const Mark *mark)
{
	return mark->action >= MARK_DELETE && mark->action <= MARK_MOVE;
}

/* Such a mark holds no lock, and says nothing of whether its rows are visible. */
static inline bool
mark_is_of_chain(const Mark *mark)
{
	return mark->action >= MARK_LINK;
}

static inline RowNumber
mark_successor(const Mark *mark)
{
	return (RowNumber) mark->successor_high << 32 | mark->successor_low;
}

static inline void
mark_set_successor(Mark *mark, RowNumber row)
{
	mark->successor_low = (uint32) row;
	mark->successor_high = row >> 32;
}

/* The mark as it applies from `rows` rows further on. */
static inline Mark
mark_advance(Mark mark, uint32 rows)
{
	if (mark.action == MARK_UPDATE || mark_is_of_chain(&mark))
		mark_set_successor(&mark, mark_successor(&mark) + rows);
	return mark;
}

#endif
