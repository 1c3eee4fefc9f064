/*
 * The on-disk layout of deletion vectors.
 *
 * Row numbers fall into windows of 65,536. The mark pages of a window, if it has any, tile it.
 * Each holds a roaring bitmap of its rows that are dead to everyone, and the pending marks on its
 * rows. A stripe's deletion vector is the pages of its range; they are indexed by row number, in
 * a tree of their own, so moving rows never touches them.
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
 */
#ifndef COLUMNAR_MVCC_MARK_LAYOUT_H
#define COLUMNAR_MVCC_MARK_LAYOUT_H

#include "storage/layout.h"

#define WINDOW_ROWS 65536

typedef enum MarkAction
{
	MARK_NONE = 0,
	MARK_LOCK = 1,
	MARK_DELETE = 2,
	MARK_UPDATE = 3,
	MARK_MOVE = 4 /* to another partition */
} MarkAction;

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

/*
 * There follow the bitmap in roaring's portable format, padded to four bytes, and `count`
 * MarkRows. Their Marks grow down from the end of the page.
 */
typedef struct MarkPage
{
	uint16 first;
	uint16 last;
	uint16 count;
	uint16 bitmap_bytes;
	BlockNumber overflow;
	uint32 reserved;
} MarkPage;

#define MARK_BYTES (sizeof(MarkRows) + sizeof(Mark))
#define MARK_PAGE_SPACE (PAGE_BODY_SIZE - sizeof(MarkPage))
#define MARK_PAGE_MARKS (MARK_PAGE_SPACE / MARK_BYTES)

StaticAssertDecl(sizeof(Mark) == 16, "mark layout");
StaticAssertDecl(sizeof(MarkRows) == 4, "mark range layout");
StaticAssertDecl(sizeof(MarkPage) == 16, "mark page layout");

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
	if (mark.action == MARK_UPDATE)
		mark_set_successor(&mark, mark_successor(&mark) + rows);
	return mark;
}

#endif
