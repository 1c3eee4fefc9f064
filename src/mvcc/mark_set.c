/*
 * Folding and rewriting mark pages.
 */
#include "mvcc/mark_set.h"

#include "mvcc/xid.h"
#include "storage/change.h"

#include "utils/memutils.h"

MemoryContext
mark_set_enter(void)
{
	return MemoryContextSwitchTo(
		AllocSetContextCreate(CurrentMemoryContext, "columnar marks", ALLOCSET_DEFAULT_SIZES));
}

void
mark_set_leave(MemoryContext caller)
{
	MemoryContextDelete(MemoryContextSwitchTo(caller));
}

MarkSet *
mark_set_create(RowNumber base, uint16 first, uint16 last)
{
	Assert(base % WINDOW_ROWS == 0 && first <= last);

	MarkSet *set = palloc(sizeof(MarkSet));

	set->base = base;
	set->first = first;
	set->last = last;
	set->overflow = InvalidBlockNumber;
	set->dead = bitmap_create();
	set->newest_folded = InvalidTransactionId;
	set->count = 0;
	return set;
}

static void
add_dead(MarkSet *set, uint32 first, uint32 last)
{
	if (first == last)
		roaring_bitmap_add(set->dead, first);
	else if (first < last)
		roaring_bitmap_add_range_closed(set->dead, first, last);
}

void
mark_set_add(MarkSet *set, const MarkView *view)
{
	uint32 first;
	uint32 last;

	Assert(view->base == set->base);
	for (uint32 i = 0; i < view->dead.count; i++)
	{
		container_range(&view->dead, i, &first, &last);
		add_dead(set, Max(first, set->first), Min(last, set->last));
	}
	for (int i = 0; i < view->header->count; i++)
	{
		MarkRows rows = view->rows[i];

		first = Max(rows.first, set->first);
		last = Min(rows.first + rows.more, set->last);
		if (first > last)
			continue;
		Assert(set->count < (int) MARK_PAGE_MARKS);
		set->rows[set->count] = (MarkRows){first, last - first};
		set->marks[set->count++] = mark_advance(*mark_view_mark(view, i), first - rows.first);
	}
	if (view->header->overflow != InvalidBlockNumber)
		set->overflow = view->header->overflow;
}

MarkSet *
mark_set_load(const MarkView *view, uint16 first, uint16 last)
{
	MarkSet *set = mark_set_create(view->base, first, last);

	mark_set_add(set, view);
	return set;
}

/* Skips the overflow pages at the head of the chain on which every lock has ended. */
static uint32
unlink_ended_locks(MarkSet *set, Relation rel)
{
	uint32 unlinked = 0;
	bool ended = true;

	while (ended && set->overflow != InvalidBlockNumber)
	{
		MarkView view;

		mark_page_lock_overflow(&view, rel, set->base, set->overflow);
		for (int i = 0; ended && i < view.header->count; i++)
			ended = xid_has_ended(mark_view_mark(&view, i)->xid);
		if (ended)
		{
			set->overflow = view.header->overflow;
			unlinked += view.header->count;
		}
		UnlockReleaseBuffer(view.buffer);
	}
	return unlinked;
}

uint32
mark_set_fold(MarkSet *set, Relation rel, TransactionId horizon, bool may_flush)
{
	uint32 rows_settled = unlink_ended_locks(set, rel);
	TransactionId xid = InvalidTransactionId;
	XidState state = XID_ABORTED;
	int kept = 0;

	for (int i = 0; i < set->count; i++)
	{
		const Mark *mark = &set->marks[i];
		MarkRows rows = set->rows[i];

		if (mark->xid != xid)
		{
			xid = mark->xid;
			state = xid_state(xid);
		}

		bool kills = state == XID_COMMITTED && mark->action != MARK_LOCK;
		bool behind = kills && TransactionIdPrecedes(xid, horizon);

		if (behind && may_flush)
			xid_make_durable(rel, xid);
		if (state < XID_COMMITTED || (kills && !(behind && xid_is_durable(rel, xid))))
		{
			set->rows[kept] = rows;
			set->marks[kept++] = *mark;
			continue;
		}
		if (kills)
		{
			add_dead(set, rows.first, rows.first + rows.more);
			xid_keep_newest(&set->newest_folded, xid);
		}
		rows_settled += rows.more + 1;
	}
	set->count = kept;
	return rows_settled;
}

Size
mark_set_size(MarkSet *set)
{
	return INTALIGN(bitmap_write_smallest(set->dead, NULL)) + set->count * MARK_BYTES;
}

void
mark_set_to_page(MarkSet *set, PageKind kind, Page image)
{
	Size bitmap = bitmap_write_smallest(set->dead, NULL);
	Size front = sizeof(MarkPage) + INTALIGN(bitmap) + set->count * sizeof(MarkRows);
	MarkPage *header = page_init(image, kind, set->base / WINDOW_ROWS, front);
	Mark *marks_end = (Mark *) (image + BLCKSZ);

	if (INTALIGN(bitmap) + set->count * MARK_BYTES > MARK_PAGE_SPACE)
		elog(ERROR, "marks do not fit their page");
	*header = (MarkPage){.first = set->first,
	                     .last = set->last,
	                     .count = set->count,
	                     .bitmap_bytes = bitmap,
	                     .overflow = set->overflow};
	bitmap_write_smallest(set->dead, (char *) (header + 1));
	memcpy((char *) (header + 1) + INTALIGN(bitmap), set->rows, set->count * sizeof(MarkRows));
	for (int i = 0; i < set->count; i++)
	{
		Assert(kind == PAGE_MARKS || set->marks[i].action == MARK_LOCK);
		Assert(set->rows[i].first >= set->first &&
		       set->rows[i].first + set->rows[i].more <= set->last);
		marks_end[-1 - i] = set->marks[i];
	}
	((PageHeader) image)->pd_upper = BLCKSZ - set->count * sizeof(Mark);
}

void
mark_set_store(MarkSet *set, Relation rel, Buffer buffer)
{
	PGAlignedBlock image;

	Assert(buffer_is(buffer, PAGE_MARKS, set->base / WINDOW_ROWS));
	mark_set_to_page(set, PAGE_MARKS, image.data);
	change_announce_horizon(rel, set->newest_folded);
	change_begin(rel);
	change_replace(buffer, image.data);
	change_finish();
}
