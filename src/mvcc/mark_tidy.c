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

/* Bytes of links on a page for which a fold has to settle one more row. */
#define LINK_BYTES_PER_ROW 64

static uint64
rows_waiting(const MarkSet *set)
{
	uint64 rows = 0;

	for (int i = 0; i < set->count; i++)
		if (mark_ends(&set->marks[i]) && xid_state(set->marks[i].xid) == XID_COMMITTED)
			rows += set->rows[i].more + 1;
	return rows;
}

/*
 * A fold logs the whole page, so the more links that has, the more it must settle. Links hide no
 * row, and can wait until a writer needs their room.
 */
static bool
is_worth_folding(const MarkView *view, uint32 least)
{
	const uint16 *link_bytes = view->header->link_bytes;
	uint64 rows = 0;

	if (view->header->overflow != InvalidBlockNumber)
		return true;
	if (least == 1)
		return view->header->count > 0;
	for (int i = 0; i < view->header->count; i++)
		rows += mark_view_mark(view, i)->action != MARK_LINK ? view->rows[i].more + 1 : 0;
	return rows >=
	       least + (link_bytes[LINKS_REDIRECTS] + link_bytes[LINKS_ROOTS]) / LINK_BYTES_PER_ROW;
}

FoldStep
mark_tidy_fold(Relation rel, RowNumber row, TransactionId horizon, uint32 least, bool may_flush)
{
	Assert(is_maintainer(rel));

	FoldStep step = {.next = ROW_NUMBER_END};
	MarkView view;

	if (!mark_page_lock(&view, rel, row, ROW_NUMBER_END, BUFFER_LOCK_EXCLUSIVE))
		return step;
	step.next = mark_view_end(&view);
	if (is_worth_folding(&view, least))
	{
		MemoryContext caller = mark_set_enter();
		MarkSet *set = mark_set_load(&view, view.header->first, view.header->last);

		if (mark_set_fold(set, rel, horizon, may_flush) >= least)
		{
			/* Long runs among scattered rows can need more room folded than their marks did. */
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

/* Removes the links that `is_stale` picks, and returns whether there were any. */
static bool
remove_links(MarkSet *set, LinkKind kind, LinkTest is_stale, void *arg)
{
	LinkList *list = &set->links[kind];
	uint32 before = list->count;

	list->count = 0;
	for (uint32 i = 0; i < before; i++)
		if (!is_stale(arg, set->base + link_offset(list->items[i]), link_target(list->items[i])))
			list->items[list->count++] = list->items[i];
	return list->count < before;
}

typedef struct Retained
{
	RowNumber first;
	RowNumber end;
	const RowSet *kept;
} Retained;

/* A version that was rolled back has no dead bit to take its root with it. */
static bool
was_dropped(void *arg, RowNumber row, RowNumber root)
{
	const Retained *retained = arg;

	return row >= retained->first && row < retained->end && !row_set_contains(retained->kept, row);
}

static bool
has_roots_in(const MarkView *view, RowNumber first, RowNumber end)
{
	StoredLinks roots = mark_page_links(view, LINKS_ROOTS);

	return links_rank(&roots, Max(first, view->base) - view->base) <
	       links_rank(&roots, Min(end, mark_view_end(view)) - view->base);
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

	bool lost_roots = remove_links(set, LINKS_ROOTS, was_dropped, &(Retained){first, end, kept});

	/* Cutting a run in two can overfill the page. Bits of dropped rows do no harm meanwhile. */
	if ((lost_roots || roaring_bitmap_get_cardinality(set->dead) != before) &&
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

		if (view.dead.count > 0 || has_roots_in(&view, first, end))
			retain_on_page(rel, &view, first, end, kept);
		UnlockReleaseBuffer(view.buffer);
		first = next;
		CHECK_FOR_INTERRUPTS();
	}
}

void
mark_tidy_prune(Relation rel, LinkTest is_stale, void *arg)
{
	Assert(is_maintainer(rel));

	MarkView view;

	for (RowNumber row = 0; mark_page_lock(&view, rel, row, ROW_NUMBER_END, BUFFER_LOCK_EXCLUSIVE);)
	{
		row = mark_view_end(&view);
		if (view.header->link_bytes[LINKS_REDIRECTS] > 0)
		{
			MemoryContext caller = mark_set_enter();
			MarkSet *set = mark_set_load(&view, view.header->first, view.header->last);

			if (remove_links(set, LINKS_REDIRECTS, is_stale, arg))
				mark_set_store(set, rel, view.buffer);
			mark_set_leave(caller);
		}
		UnlockReleaseBuffer(view.buffer);
		CHECK_FOR_INTERRUPTS();
	}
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
	if (mark_view_size(left) + mark_view_size(right) > MARK_PAGE_SPACE / 2 ||
	    left->header->overflow != right->header->overflow)
		return false;

	MemoryContext caller = mark_set_enter();
	MarkSet *set = mark_set_load(left, left->header->first, right->header->last);
	PGAlignedBlock image;

	mark_set_add(set, right);

	/* Links whose distances differ take more bits together than apart. */
	bool fits = mark_set_size(set) <= MARK_PAGE_SPACE / 2;

	if (fits)
	{
		mark_set_to_page(set, PAGE_MARKS, image.data);
		unlink_page(rel, left, right->buffer, image.data);
	}
	mark_set_leave(caller);
	return fits;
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
		bool empty = header->first == 0 && mark_view_size(view) == 0 &&
		             header->overflow == InvalidBlockNumber;

		if (empty)
			unlink_page(rel, view, InvalidBuffer, NULL);
		return empty;
	}
	if (mark_view_size(view) > MARK_PAGE_SPACE / 2 ||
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
