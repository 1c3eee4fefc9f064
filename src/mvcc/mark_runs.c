/*
 * Marks on runs of rows.
 */
#include "mvcc/mark_runs.h"

#include "mvcc/marks.h"
#include "mvcc/xid.h"
#include "storage/change.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "storage/predicate.h"

uint32
row_list_rank(const RowList *list, RowNumber row)
{
	uint32 low = 0;
	uint32 high = list->count;

	while (low < high)
	{
		uint32 middle = low + (high - low) / 2;

		if (row_list_at(list, middle) < row)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static bool
holds_rows(const Mark *mark)
{
	if (mark->action == MARK_LOCK)
		return !xid_has_ended(mark->xid);
	return mark_ends(mark) && xid_state(mark->xid) != XID_ABORTED;
}

/* How many of the rows come before the page's end, and before the first that it says is taken. */
static uint32
count_free_on_page(const MarkView *view, RowList rows)
{
	rows.count = row_list_rank(&rows, mark_view_end(view));
	if (view->header->overflow != InvalidBlockNumber)
		return row_list_rank(&rows, view->base + view->header->first);
	for (int i = 0; i < view->header->count && rows.count > 0; i++)
	{
		RowNumber first = view->base + view->rows[i].first;
		RowNumber last = first + view->rows[i].more;

		if (last < row_list_at(&rows, 0) || first > row_list_at(&rows, rows.count - 1))
			continue;

		uint32 before = row_list_rank(&rows, first);

		if (row_list_at(&rows, before) <= last && holds_rows(mark_view_mark(view, i)))
			rows.count = before;
	}
	return rows.count;
}

uint32
mark_runs_count_free(Relation rel, RowList rows)
{
	uint32 done = 0;
	MarkView view;

	while (done < rows.count &&
	       mark_page_lock(&view, rel, row_list_at(&rows, done),
	                      row_list_at(&rows, rows.count - 1) + 1, BUFFER_LOCK_SHARE))
	{
		RowNumber end = mark_view_end(&view);

		done += count_free_on_page(&view, row_list_part(rows, done, rows.count - done));
		UnlockReleaseBuffer(view.buffer);
		if (done < rows.count && row_list_at(&rows, done) < end)
			return done;
		CHECK_FOR_INTERRUPTS();
	}
	return rows.count;
}

/* How many rows from `first` on can share a mark, before row `end`. */
static uint32
run_length(const RowList *rows, const RowNumber *successors, uint32 first, RowNumber end)
{
	RowNumber row = row_list_at(rows, first);
	uint32 most = Min(rows->count - first, end - row);
	uint32 length = rows->rows == NULL && successors == NULL ? most : 1;

	while (length < most && row_list_at(rows, first + length) == row + length &&
	       (successors == NULL || successors[first + length] == successors[first] + length) &&
	       (rows->flags == NULL || rows->flags[first + length] == rows->flags[first]))
		length++;
	return length;
}

/* Marks the first rows, for as long as they lie on the page and it has room. Returns how many. */
static uint32
append_runs(Relation rel, const MarkView *view, RowList rows, const RowNumber *successors,
            Mark mark)
{
	int room = (int) (PageGetExactFreeSpace(BufferGetPage(view->buffer)) / MARK_BYTES);
	int count = view->header->count;
	MarkRows runs[MARK_PAGE_MARKS];
	Mark marks[MARK_PAGE_MARKS];
	Mark *lowest = marks + MARK_PAGE_MARKS;
	uint32 done = 0;
	int added = 0;

	for (; done < rows.count && added < room; added++)
	{
		RowNumber row = row_list_at(&rows, done);

		if (row < view->base + view->header->first || row >= mark_view_end(view))
			break;

		uint32 length = run_length(&rows, successors, done, mark_view_end(view));

		if (successors != NULL)
			mark_set_successor(&mark, successors[done]);
		if (rows.flags != NULL)
			mark.flags = rows.flags[done];
		runs[added] = (MarkRows){row - view->base, length - 1};
		*--lowest = mark;
		done += length;
	}
	Assert(added > 0 && TransactionIdIsNormal(mark.xid));
	change_begin(rel);
	change_resize(view->buffer,
	              (const char *) &view->rows[count + added] - (const char *) view->header,
	              (count + added) * sizeof(Mark));
	change_write(view->buffer, &view->rows[count], runs, added * sizeof(MarkRows));
	change_write(view->buffer, mark_view_mark(view, count + added - 1), lowest,
	             added * sizeof(Mark));
	change_set(view->buffer, view->header->count, count + added);
	change_finish();
	return done;
}

static uint32
mark_rows(Relation rel, RowList rows, const RowNumber *successors, Mark mark, bool only_free)
{
	uint32 done = 0;

	for (bool stopped = false; done < rows.count && !stopped;)
	{
		RowList rest = row_list_part(rows, done, rows.count - done);
		MarkView view;

		CHECK_FOR_INTERRUPTS();
		marks_lock_page(&view, rel, row_list_at(&rest, 0));
		if (only_free)
			rest.count = count_free_on_page(&view, rest);
		stopped = rest.count == 0;
		if (!stopped)
			done +=
				append_runs(rel, &view, rest, successors != NULL ? successors + done : NULL, mark);
		UnlockReleaseBuffer(view.buffer);
	}
	return done;
}

uint32
mark_runs_end(Relation rel, RowList rows, const RowNumber *successors, Mark mark)
{
	Assert(mark_ends(&mark) && (successors != NULL) == (mark.action == MARK_UPDATE));

	uint32 ended = mark_rows(rel, rows, successors, mark, true);

	for (uint32 i = 0; IsolationIsSerializable() && i < ended; i++)
	{
		ItemPointerData tid;

		row_number_to_tid(row_list_at(&rows, i), &tid);
		CheckForSerializableConflictIn(rel, &tid, ItemPointerGetBlockNumber(&tid));
	}
	return ended;
}

void
mark_runs_add(Relation rel, RowList rows, const RowNumber *successors, Mark mark)
{
	mark_rows(rel, rows, successors, mark, false);
}
