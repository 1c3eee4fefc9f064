/*
 * Turns origins and deletion vectors into a mask of hidden rows.
 */
#include "mvcc/hidden.h"

#include "mvcc/mark_page.h"
#include "mvcc/visibility.h"
#include "storage/row_mask.h"
#include "vector/simd.h"

#include "miscadmin.h"

void
hidden_begin(HiddenRows *hidden, uint32 rows)
{
	*hidden = (HiddenRows){.bits = row_mask_create(rows)};
}

void
hidden_add_origins(HiddenRows *hidden, Relation rel, Snapshot snapshot, const OriginRun *runs,
                   uint32 count)
{
	for (uint32 i = 0; i < count; i++)
	{
		if (visibility_sees_insert(rel, snapshot, runs[i].origin))
			continue;
		bits_fill(hidden->bits, i > 0 ? runs[i - 1].end : 0, runs[i].end, true);
		hidden->any = true;
	}
}

/* Hides the rows numbered [first, end). Returns whether the set has every one. */
SIMD_INLINE bool
hide(uint64 *bits, const RowSet *rows, RowNumber first, RowNumber end)
{
	uint32 position = row_set_rank(rows, first);
	uint32 count = row_set_rank(rows, end) - position;

	/* Most ranges are a row or two, and a branch on which would be mispredicted. */
	if (likely(count < 64))
	{
		uint64 mask = (UINT64CONST(1) << count) - 1;

		bits[position / 64] |= mask << (position % 64);
		bits[position / 64 + 1] |= mask >> 1 >> (63 - position % 64);
	}
	else
		bits_fill(bits, position, position + count, true);
	return count == end - first;
}

/* A page, and the part of it that is asked about, counted within its window. */
typedef struct PagePart
{
	const MarkView *view;
	uint32 first;
	uint32 end;
	RowSet rows;
} PagePart;

SIMD_INLINE void
hide_dead_body(HiddenRows *hidden, PagePart part)
{
	Container dead = part.view->dead;
	RowNumber base = part.view->base;
	uint64 *bits = hidden->bits;
	uint32 start = container_search(&dead, part.first);
	bool all_present = true;
	uint32 i;

	for (i = start; i < dead.count; i++)
	{
		uint32 first;
		uint32 last;

		container_range(&dead, i, &first, &last);
		if (first >= part.end)
			break;
		all_present &=
			hide(bits, &part.rows, base + Max(first, part.first), base + Min(last + 1, part.end));
	}
	hidden->any |= i > start;
	hidden->stale_bits |= !all_present;
}

static SIMD_KERNEL(void, hide_dead, (HiddenRows * hidden, PagePart part), (hidden, part));

/*
 * Goes on from a mark that the snapshot sees to its transaction's next ones, while they are short
 * and lie within the part. A large DELETE leaves a page so, as do many updates of one row. Returns
 * the first mark that it did not pass, and counts those that it applied.
 */
SIMD_INLINE int
hide_alike(uint64 *bits, PagePart part, MarkView view, int i, CommandId curcid, uint32 *marks)
{
	int count = view.header->count;
	uint64 offset = view.base - part.rows.first;
	TransactionId xid = mark_view_mark(&view, i)->xid;
	CommandId newest = Max(mark_view_mark(&view, i)->cid + 1, curcid) - 1;

	i++;

	if (part.rows.words != NULL || view.base + part.first < part.rows.first ||
	    offset + part.end > part.rows.span)
		return i;
	for (; i < count; i++)
	{
		const Mark *mark = mark_view_mark(&view, i);
		MarkRows rows = view.rows[i];
		uint64 position = offset + rows.first;

		if (mark->xid == xid && mark_is_of_chain(mark))
			continue;
		if (mark->xid != xid || mark->cid > newest || !mark_ends(mark) || rows.first < part.first ||
		    rows.first + rows.more >= part.end || position % 64 + rows.more >= 64)
			break;
		bits[position / 64] |= ((UINT64CONST(2) << rows.more) - 1) << (position % 64);
		++*marks;
	}
	return i;
}

SIMD_INLINE void
hide_marked_body(HiddenRows *hidden, PagePart part, Relation rel, Snapshot snapshot)
{
	const MarkView view = *part.view;
	uint64 *bits = hidden->bits;
	int count = view.header->count;
	uint32 marks = 0;
	Origin judged = {InvalidTransactionId, InvalidCommandId};
	bool seen = false;

	for (int i = 0; i < count; i++)
	{
		uint32 first = Max(view.rows[i].first, part.first);
		uint32 end = Min(view.rows[i].first + view.rows[i].more + 1U, part.end);
		const Mark *mark = mark_view_mark(&view, i);

		if (first >= end || mark_is_of_chain(mark))
			continue;
		marks += first == view.rows[i].first;
		if (mark->action == MARK_LOCK)
			continue;
		if (mark->xid != judged.xid || mark->cid != judged.cid)
		{
			/* Ending a row that the snapshot never saw is no conflict. */
			if (end - first == 1 && bits_test(bits, row_set_rank(&part.rows, view.base + first)))
				continue;
			judged = (Origin){mark->xid, mark->cid};
			seen = visibility_sees_end(rel, snapshot, mark);
			hidden->has_pending = true;
			hidden->any |= seen;
		}
		if (!seen)
			continue;
		hide(bits, &part.rows, view.base + first, view.base + end);
		i = hide_alike(bits, part, view, i, snapshot->curcid, &marks) - 1;
	}
	hidden->marks += marks;
}

static SIMD_KERNEL(void, hide_marked,
                   (HiddenRows * hidden, PagePart part, Relation rel, Snapshot snapshot),
                   (hidden, part, rel, snapshot));

void
hidden_add_marks(HiddenRows *hidden, Relation rel, Snapshot snapshot, const RowSet *rows,
                 RowNumber first, RowNumber end)
{
	MarkView view;

	while (mark_page_lock(&view, rel, first, end, BUFFER_LOCK_SHARE))
	{
		RowNumber page_end = Min(mark_view_end(&view), end);
		PagePart part = {&view, Max(first, view.base) - view.base, page_end - view.base, *rows};

		hide_dead(hidden, part);
		hide_marked(hidden, part, rel, snapshot);
		UnlockReleaseBuffer(view.buffer);
		first = page_end;
		CHECK_FOR_INTERRUPTS();
	}
}
