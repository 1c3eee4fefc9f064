/*
 * Maintenance of mark pages.
 */
#include "mvcc/mark_tidy.h"

#include "mvcc/mark_grow.h"
#include "mvcc/mark_set.h"
#include "mvcc/xid.h"
#include "storage/change.h"
#include "storage/space.h"
#include "storage/tree.h"

#include "miscadmin.h"

static uint64
rows_waiting(const MarkSet *set)
{
	uint64 rows = 0;

	for (int i = 0; i < set->count; i++)
		if (set->marks[i].action != MARK_LOCK && xid_state(set->marks[i].xid) == XID_COMMITTED)
			rows += set->rows[i].more + 1;
	return rows;
}

FoldStep
mark_tidy_fold(Relation rel, RowNumber row, TransactionId horizon, uint32 least)
{
	Assert(is_maintainer(rel));

	FoldStep step = {.next = ROW_NUMBER_END};
	MarkView view;

	if (!mark_page_lock(&view, rel, row, ROW_NUMBER_END, BUFFER_LOCK_EXCLUSIVE))
		return step;
	step.next = mark_view_end(&view);
	if (view.header->count > 0 || view.header->overflow != InvalidBlockNumber)
	{
		MemoryContext caller = mark_set_enter();
		MarkSet *set = mark_set_load(&view, view.header->first, view.header->last);

		if (mark_set_fold(set, rel, horizon, true) >= least)
		{
			/* Long runs among scattered rows can make a bitmap larger than their marks were. */
			if (mark_set_size(set) <= MARK_PAGE_SPACE)
				mark_set_store(set, rel, view.buffer);
			else
			{
				step.next = view.base + view.header->first;
				mark_grow_split(rel, &view, mark_grow_middle(&view));
			}
		}
		step.rows_waiting = rows_waiting(set);
		mark_set_leave(caller);
	}
	UnlockReleaseBuffer(view.buffer);
	return step;
}

static void
retain_on_page(Relation rel, const MarkView *view, RowNumber first, RowNumber end,
               const RowSet *kept)
{
	MemoryContext caller = mark_set_enter();
	MarkSet *set = mark_set_load(view, view->header->first, view->header->last);
	uint64 before = roaring_bitmap_get_cardinality(set->dead);
	uint32 from = Max(first, view->base) - view->base;
	uint32 to = Min(end, mark_view_end(view)) - view->base;

	roaring_bitmap_remove_range_closed(set->dead, from, to - 1);
	for (uint32 i = container_search(&view->dead, from); kept->count > 0 && i < view->dead.count;
	     i++)
	{
		uint32 low;
		uint32 high;

		container_range(&view->dead, i, &low, &high);
		for (uint32 offset = Max(low, from); offset <= high && offset < to; offset++)
			if (row_set_contains(kept, view->base + offset))
				roaring_bitmap_add(set->dead, offset);
	}

	/* Cutting a run in two can overfill the page. Bits of dropped rows do no harm meanwhile. */
	if (roaring_bitmap_get_cardinality(set->dead) != before &&
	    mark_set_size(set) <= MARK_PAGE_SPACE)
		mark_set_store(set, rel, view->buffer);
	mark_set_leave(caller);
}

void
mark_tidy_retain(Relation rel, RowNumber first, RowNumber end, const RowSet *kept)
{
	Assert(is_maintainer(rel));

	MarkView view;

	while (mark_page_lock(&view, rel, first, end, BUFFER_LOCK_EXCLUSIVE))
	{
		RowNumber next = mark_view_end(&view);

		if (view.dead.count > 0)
			retain_on_page(rel, &view, first, end, kept);
		UnlockReleaseBuffer(view.buffer);
		first = next;
		CHECK_FOR_INTERRUPTS();
	}
}

static Size
used_bytes(const MarkView *view)
{
	return INTALIGN(view->header->bitmap_bytes) + view->header->count * MARK_BYTES;
}

static void
begin_entry_edit(TreeEdit *edit, Relation rel, const MarkView *view)
{
	RowNumber key = mark_view_end(view) - 1;

	tree_edit_begin(edit, rel, MARK_TREE_ROOT, key);
	if (tree_edit_entry(edit, key) == NULL)
		page_corrupt(rel, BufferGetBlockNumber(view->buffer), "mark page disagrees with its tree");
}

/* Blanks and unlinks a page, and in the same record gives its right neighbour, if any, `image`. */
static void
unlink_page(Relation rel, const MarkView *view, Buffer right, Page image)
{
	RowNumber key = mark_view_end(view) - 1;
	PGAlignedBlock blank;
	TreeEdit edit;

	page_init(blank.data, PAGE_UNUSED, 0, 0);
	begin_entry_edit(&edit, rel, view);
	change_begin(rel);
	change_replace(view->buffer, blank.data);
	if (right != InvalidBuffer)
		change_replace(right, image);
	tree_edit_remove(&edit, key);
	change_finish();
	tree_edit_end(&edit);
}

static bool
merge_into(Relation rel, const MarkView *left, const MarkView *right)
{
	Assert(left->base == right->base && left->header->last + 1 == right->header->first);
	if (used_bytes(left) + used_bytes(right) > MARK_PAGE_SPACE / 2 ||
	    left->header->overflow != right->header->overflow)
		return false;

	MemoryContext caller = mark_set_enter();
	MarkSet *set = mark_set_load(left, left->header->first, right->header->last);
	PGAlignedBlock image;

	mark_set_add(set, right);
	mark_set_to_page(set, PAGE_MARKS, image.data);
	unlink_page(rel, left, right->buffer, image.data);
	mark_set_leave(caller);
	return true;
}

/* Gets rid of a page if that is possible. */
static bool
absorb(Relation rel, const MarkView *view)
{
	const MarkPage *header = view->header;
	RowNumber end = mark_view_end(view);
	MarkView right;

	if (header->last == WINDOW_ROWS - 1)
	{
		bool empty =
			header->first == 0 && used_bytes(view) == 0 && header->overflow == InvalidBlockNumber;

		if (empty)
			unlink_page(rel, view, InvalidBuffer, NULL);
		return empty;
	}
	if (used_bytes(view) > MARK_PAGE_SPACE / 2 ||
	    !mark_page_lock(&right, rel, end, end + 1, BUFFER_LOCK_EXCLUSIVE))
		return false;

	bool merged = merge_into(rel, view, &right);

	UnlockReleaseBuffer(right.buffer);
	return merged;
}

void
mark_tidy_merge(Relation rel)
{
	Assert(is_maintainer(rel));

	RowNumber row = 0;
	MarkView view;

	while (mark_page_lock(&view, rel, row, ROW_NUMBER_END, BUFFER_LOCK_EXCLUSIVE))
	{
		BlockNumber block = BufferGetBlockNumber(view.buffer);

		row = mark_view_end(&view);

		bool absorbed = absorb(rel, &view);

		UnlockReleaseBuffer(view.buffer);
		if (absorbed)
		{
			space_free(rel, block, 1);
			tree_prune(rel, MARK_TREE_ROOT, row - 1);
		}
		CHECK_FOR_INTERRUPTS();
	}
}

/* The old page is blanked in the same record, as one that is unlinked always is. */
static void
move_page(Relation rel, const MarkView *view)
{
	RowNumber key = mark_view_end(view) - 1;
	PGAlignedBlock image;
	PGAlignedBlock blank;
	TreeEdit edit;

	memcpy(image.data, BufferGetPage(view->buffer), BLCKSZ);
	page_init(blank.data, PAGE_UNUSED, 0, 0);
	begin_entry_edit(&edit, rel, view);

	Buffer copy = space_allocate_page(rel);
	RangeEntry entry = *tree_edit_entry(&edit, key);

	entry.block = BufferGetBlockNumber(copy);
	change_begin(rel);
	change_replace(view->buffer, blank.data);
	change_replace(copy, image.data);
	tree_edit_replace(&edit, &entry);
	change_finish();
	UnlockReleaseBuffer(copy);
	tree_edit_end(&edit);
}

void
mark_tidy_vacate(Relation rel, BlockNumber limit)
{
	Assert(is_maintainer(rel));

	RowNumber row = 0;
	MarkView view;

	while (mark_page_lock(&view, rel, row, ROW_NUMBER_END, BUFFER_LOCK_EXCLUSIVE))
	{
		BlockNumber block = BufferGetBlockNumber(view.buffer);

		row = mark_view_end(&view);
		if (block >= limit)
			move_page(rel, &view);
		UnlockReleaseBuffer(view.buffer);
		if (block >= limit)
			space_free(rel, block, 1);
		CHECK_FOR_INTERRUPTS();
	}
}

void
mark_tidy_visit(Relation rel, MarkPageVisitor visit, void *arg)
{
	RowNumber row = 0;
	MarkView view;

	while (mark_page_lock(&view, rel, row, ROW_NUMBER_END, BUFFER_LOCK_SHARE))
	{
		BlockNumber next = view.header->overflow;

		visit(arg, &view);
		while (next != InvalidBlockNumber)
		{
			MarkView overflow;

			mark_page_lock_overflow(&overflow, rel, view.base, next);
			visit(arg, &overflow);
			next = overflow.header->overflow;
			UnlockReleaseBuffer(overflow.buffer);
		}
		row = mark_view_end(&view);
		UnlockReleaseBuffer(view.buffer);
		CHECK_FOR_INTERRUPTS();
	}
}
