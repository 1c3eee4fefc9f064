/*
 * The marks on one row.
 */
#include "mvcc/marks.h"

#include "mvcc/mark_grow.h"
#include "mvcc/xid.h"
#include "storage/change.h"

#include "access/xact.h"
#include "miscadmin.h"

static void
collect_page(RowMarks *marks, const MarkView *view, MarksWanted wanted)
{
	uint16 offset = marks->row % WINDOW_ROWS;

	for (int i = mark_page_find(view, 0, offset); i < view->header->count;
	     i = mark_page_find(view, i + 1, offset))
	{
		const Mark *mark = mark_view_mark(view, i);

		if (mark_is_of_chain(mark) || (mark->action == MARK_LOCK && wanted == MARKS_WITHOUT_LOCKS))
			continue;
		if (marks->count == marks->capacity)
		{
			marks->capacity *= 4;
			marks->marks = memcpy(palloc(marks->capacity * sizeof(Mark)), marks->marks,
			                      marks->count * sizeof(Mark));
		}
		if (view == &marks->view && view->rows[i].more == 0 && mark->action == MARK_LOCK &&
		    mark->xid == GetCurrentTransactionIdIfAny())
			marks->own_lock = i;
		marks->marks[marks->count++] = mark_view_mark_at(view, i, offset);
	}
}

static void
begin_marks(RowMarks *marks, RowNumber row)
{
	marks->row = row;
	marks->dead = false;
	marks->own_lock = -1;
	marks->count = 0;
	marks->marks = marks->usual;
	marks->capacity = USUAL_MARKS;
}

static void
collect(RowMarks *marks, Relation rel, MarksWanted wanted)
{
	BlockNumber next = marks->view.header->overflow;

	mark_page_prefetch(&marks->view);

	/* Whoever asks for locks is likely to update the row next. */
	if (wanted == MARKS_WITH_LOCKS)
		mark_page_prefetch_link(&marks->view, LINKS_ROOTS, marks->row % WINDOW_ROWS);
	marks->dead = mark_page_is_dead(&marks->view, marks->row % WINDOW_ROWS);
	collect_page(marks, &marks->view, wanted);
	while (wanted == MARKS_WITH_LOCKS && next != InvalidBlockNumber)
	{
		MarkView overflow;

		mark_page_lock_overflow(&overflow, rel, marks->view.base, next);
		collect_page(marks, &overflow, wanted);
		next = overflow.header->overflow;
		UnlockReleaseBuffer(overflow.buffer);
	}
}

void
marks_read(RowMarks *marks, Relation rel, RowNumber row, MarksWanted wanted)
{
	begin_marks(marks, row);
	if (!mark_page_lock_row(&marks->view, rel, row, BUFFER_LOCK_SHARE))
		return;
	collect(marks, rel, wanted);
	marks_unlock(marks);
}

void
marks_lock_page(MarkView *view, Relation rel, RowNumber row)
{
	for (;;)
	{
		if (!mark_page_lock_row(view, rel, row, BUFFER_LOCK_EXCLUSIVE))
			mark_grow_create(rel, row);
		else if (PageGetExactFreeSpace(BufferGetPage(view->buffer)) >= MARK_BYTES)
			return;
		else
		{
			mark_grow_make_room(rel, view, row);
			UnlockReleaseBuffer(view->buffer);
		}
		CHECK_FOR_INTERRUPTS();
	}
}

void
marks_lock(RowMarks *marks, Relation rel, RowNumber row)
{
	begin_marks(marks, row);
	marks_lock_page(&marks->view, rel, row);
	collect(marks, rel, MARKS_WITH_LOCKS);
}

void
marks_unlock(RowMarks *marks)
{
	UnlockReleaseBuffer(marks->view.buffer);
}

/* A run that ends just before this row and that the new mark continues. Only recent ones count. */
static int
find_run(const MarkView *view, uint16 offset, const Mark *mark)
{
	int count = view->header->count;

	for (int i = count - 1; i >= Max(0, count - USUAL_MARKS); i--)
	{
		/* A root's links must stay in order. */
		if ((mark->flags & MARK_LEADS) && mark_view_covers(view, i, offset))
			break;
		if (view->rows[i].first + view->rows[i].more + 1 != offset)
			continue;

		Mark next = mark_advance(*mark_view_mark(view, i), view->rows[i].more + 1);

		if (memcmp(&next, mark, sizeof(Mark)) == 0)
			return i;
	}
	return count;
}

void
marks_append(const MarkView *view, uint16 offset, const Mark *mark)
{
	int count = view->header->count;
	int run = find_run(view, offset, mark);
	MarkRows rows = {offset, 0};

	if (run < count)
	{
		change_set(view->buffer, view->rows[run].more, view->rows[run].more + 1);
		return;
	}
	change_resize(view->buffer, (const char *) &view->rows[count + 1] - (const char *) view->header,
	              (count + 1) * sizeof(Mark));
	change_write(view->buffer, &view->rows[count], &rows, sizeof(rows));
	change_write(view->buffer, mark_view_mark(view, count), mark, sizeof(Mark));
	change_set(view->buffer, view->header->count, count + 1);
}

int
marks_find_undone(const MarkView *view, uint16 offset)
{
	int last = mark_page_find_before(view, view->header->count, offset);

	return last >= 0 && view->rows[last].more == 0 &&
	               xid_state(mark_view_mark(view, last)->xid) == XID_ABORTED
	           ? last
	           : -1;
}

void
marks_add(RowMarks *marks, Relation rel, Mark mark)
{
	const MarkView *view = &marks->view;
	uint16 offset = marks->row % WINDOW_ROWS;
	int replaced = marks->own_lock;

	Assert(TransactionIdIsNormal(mark.xid) && (mark.action == MARK_LOCK || mark_ends(&mark)));
	Assert(view->header->first <= offset && offset <= view->header->last);
	Assert(mark.action == MARK_LOCK ||
	       (!marks->dead &&
	        (marks_ender(marks) == NULL || xid_state(marks_ender(marks)->xid) == XID_ABORTED)));
	if (replaced >= 0 && mark_view_mark(view, replaced)->xid == mark.xid)
		mark.mode = Max(mark.mode, mark_view_mark(view, replaced)->mode);
	else
		replaced = marks->count > 0 ? marks_find_undone(view, offset) : -1;
	change_begin(rel);
	if (replaced >= 0)
		change_write(view->buffer, mark_view_mark(view, replaced), &mark, sizeof(mark));
	else
		marks_append(view, offset, &mark);
	change_finish();
	marks_unlock(marks);
}

void
marks_add_unchecked(Relation rel, RowNumber row, Mark mark)
{
	RowMarks marks;

	marks_lock(&marks, rel, row);
	marks_add(&marks, rel, mark);
}

const Mark *
marks_ender(const RowMarks *marks)
{
	const Mark *ender = NULL;

	for (int i = 0; i < marks->count; i++)
		if (marks->marks[i].action != MARK_LOCK &&
		    (ender == NULL || xid_state(ender->xid) == XID_ABORTED))
			ender = &marks->marks[i];
	return ender;
}
