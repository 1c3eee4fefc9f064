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

/* How many of the updates, from the first on, add no link or have room for it. */
static uint32
count_with_room(Relation rel, const RowNumber *roots, const uint8 *flags, uint32 count)
{
	bool locked = false;
	uint32 done = 0;
	MarkView view;

	for (; done < count; done++)
	{
		RowNumber root = roots[done];

		if (flags[done] != MARK_INDEX_FREE)
			continue;
		if (!locked || root < view.base + view.header->first || root >= mark_view_end(&view))
		{
			if (locked)
				UnlockReleaseBuffer(view.buffer);
			locked = mark_page_lock_row(&view, rel, root, BUFFER_LOCK_SHARE);
		}
		if (!locked || is_crowded(&view, root % WINDOW_ROWS))
			break;
	}
	if (locked)
		UnlockReleaseBuffer(view.buffer);
	return done;
}

/* Ties the index-free successors of rows that have been ended to their roots. Overwrites those. */
static void
extend_chains(Relation rel, RowList ended, RowNumber *roots, const RowNumber *successors,
              Mark ender)
{
	RowNumber *versions = palloc(ended.count * sizeof(RowNumber));
	uint32 count = 0;
	uint32 links = 0;

	for (uint32 i = 0; i < ended.count; i++)
		if (ended.flags[i] & MARK_INDEX_FREE)
		{
			roots[count] = roots[i];
			versions[count++] = successors[i];
		}
	mark_runs_add(rel, (RowList){.rows = versions, .count = count}, roots,
	              (Mark){.xid = ender.xid, .cid = FirstCommandId, .action = MARK_ROOT});

	/* The mark that ends a root is its first link. */
	for (uint32 i = 0, version = 0; i < ended.count; i++)
	{
		if (ended.flags[i] == MARK_INDEX_FREE)
		{
			roots[links] = roots[version];
			versions[links++] = versions[version];
		}
		version += (ended.flags[i] & MARK_INDEX_FREE) != 0;
	}
	mark_runs_add(
		rel, (RowList){.rows = roots, .count = links}, versions,
		(Mark){.xid = ender.xid, .cid = ender.cid, .action = MARK_LINK, .flags = MARK_LEADS});
	pfree(versions);
}

uint32
chain_update_rows(Relation rel, const RowList *list, const RowNumber *successors,
                  const bool *indexed, Mark mark)
{
	RowList rows = *list;

	if (memchr(indexed, false, rows.count) == NULL)
		return mark_runs_end(rel, rows, successors, mark);

	RowNumber *roots = palloc(rows.count * sizeof(RowNumber));
	uint8 *flags = palloc(rows.count);

	meta_require_format(rel, FORMAT_CHAINS);
	for (uint32 i = 0; i < rows.count;)
		i += find_roots_on_page(rel, row_list_part(rows, i, rows.count - i), roots + i);
	for (uint32 i = 0; i < rows.count; i++)
		flags[i] = indexed[i] ? 0 : chain_flags(roots[i], row_list_at(&rows, i));
	rows.flags = flags;
	rows.count = count_with_room(rel, roots, flags, rows.count);
	rows.count = mark_runs_end(rel, rows, successors, mark);
	extend_chains(rel, rows, roots, successors, mark);
	pfree(flags);
	pfree(roots);
	return rows.count;
}
