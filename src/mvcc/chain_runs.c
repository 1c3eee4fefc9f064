/*
 * Index-free updates of many rows at once.
 */
#include "mvcc/chain.h"

#include "mvcc/mark_page.h"
#include "mvcc/mark_runs.h"
#include "storage/meta.h"

/* Sets the roots of the first rows that lie on one page, or have none. Returns how many. */
static uint32
find_roots_on_page(Relation rel, RowList rows, RowNumber *roots)
{
	RowNumber first = row_list_at(&rows, 0);
	MarkView view;
	bool marked = mark_page_lock_row(&view, rel, first, BUFFER_LOCK_SHARE);
	uint32 count = row_list_rank(&rows, marked ? mark_view_end(&view)
	                                           : first - first % WINDOW_ROWS + WINDOW_ROWS);
	StoredLinks folded = marked ? mark_page_links(&view, LINKS_ROOTS) : (StoredLinks){0};

	rows.count = count;
	for (uint32 i = 0; i < count; i++)
	{
		RowNumber row = row_list_at(&rows, i);
		RowNumber root = folded.count > 0 ? links_find(&folded, row % WINDOW_ROWS) : ROW_NUMBER_END;

		roots[i] = root != ROW_NUMBER_END ? root : row;
	}
	for (int m = 0; marked && m < view.header->count; m++)
	{
		RowNumber start = view.base + view.rows[m].first;

		if (mark_view_mark(&view, m)->action != MARK_ROOT)
			continue;
		for (uint32 i = row_list_rank(&rows, start);
		     i < count && row_list_at(&rows, i) <= start + view.rows[m].more; i++)
			roots[i] = mark_successor(mark_view_mark(&view, m)) + (row_list_at(&rows, i) - start);
	}
	if (marked)
		UnlockReleaseBuffer(view.buffer);
	return count;
}

/* Whether half a page of marks cover the row. chain_prepare() knows what to do then. */
static bool
is_crowded(const MarkView *view, uint16 offset)
{
	int most = (int) MARK_PAGE_MARKS / 2;
	int marks = 0;

	if (view->header->count < most)
		return false;
	for (int i = -1; (i = mark_page_find(view, i + 1, offset)) < view->header->count;)
		marks++;
	return marks >= most;
}

/* How many of the roots, from the first on, can take another link. */
static uint32
count_with_room(Relation rel, const RowNumber *roots, uint32 count)
{
	uint32 done = 0;
	bool full = false;
	MarkView view;

	while (done < count && !full && mark_page_lock_row(&view, rel, roots[done], BUFFER_LOCK_SHARE))
	{
		while (done < count && roots[done] >= view.base + view.header->first &&
		       roots[done] < mark_view_end(&view) &&
		       !(full = is_crowded(&view, roots[done] % WINDOW_ROWS)))
			done++;
		UnlockReleaseBuffer(view.buffer);
	}
	return done;
}

/* Updates rows that are all roots, or all not. Returns how many. */
static uint32
update_alike(Relation rel, RowList rows, const RowNumber *roots, const RowNumber *successors,
             Mark mark)
{
	bool are_roots = roots[0] == row_list_at(&rows, 0);

	if (!are_roots)
		rows.count = count_with_room(rel, roots, rows.count);
	mark.flags = chain_flags(roots[0], row_list_at(&rows, 0));

	uint32 ended = mark_runs_end(rel, rows, successors, mark);

	mark_runs_add(rel, (RowList){.rows = successors, .count = ended}, roots,
	              (Mark){.xid = mark.xid, .cid = FirstCommandId, .action = MARK_ROOT});
	if (!are_roots)
		mark_runs_add(
			rel, (RowList){.rows = roots, .count = ended}, successors,
			(Mark){.xid = mark.xid, .cid = mark.cid, .action = MARK_LINK, .flags = MARK_LEADS});
	return ended;
}

uint32
chain_update_rows(Relation rel, const RowList *list, const RowNumber *successors, Mark mark)
{
	RowList rows = *list;
	RowNumber *roots = palloc(rows.count * sizeof(RowNumber));
	uint32 done = 0;

	meta_require_format(rel, FORMAT_CHAINS);
	for (uint32 i = 0; i < rows.count;)
		i += find_roots_on_page(rel, row_list_part(rows, i, rows.count - i), roots + i);
	for (uint32 end = 0; done == end && done < rows.count;)
	{
		bool are_roots = roots[done] == row_list_at(&rows, done);

		while (end < rows.count && (roots[end] == row_list_at(&rows, end)) == are_roots)
			end++;
		done += update_alike(rel, row_list_part(rows, done, end - done), roots + done,
		                     successors + done, mark);
	}
	pfree(roots);
	return done;
}
