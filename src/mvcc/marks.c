/*
 * The marks on one row.
 */
#include "mvcc/marks.h"

#include "mvcc/mark_grow.h"
#include "mvcc/xid.h"
#include "storage/change.h"
#include "vector/simd.h"

#include "access/xact.h"
#include "miscadmin.h"

static inline bool
covers(MarkRows rows, uint16 offset)
{
	return (uint16) (offset - rows.first) <= rows.more;
}

/* The next mark from `i` on that covers the row, or the page's count. */
SIMD_INLINE int
find_mark_body(const MarkView *view, int i, uint16 offset)
{
	typedef int32 Lanes __attribute__((vector_size(32), aligned(4), may_alias));
	typedef uint64 Words __attribute__((vector_size(32)));
	int count = view->header->count;

	for (; i + 8 <= count; i += 8)
	{
		Lanes rows = *(const Lanes *) &view->rows[i];
		Words found = (Words) (((offset - rows) & 0xFFFF) <= ((rows >> 16) & 0xFFFF));

		if ((found[0] | found[1] | found[2] | found[3]) != 0)
			break;
	}
	while (i < count && !covers(view->rows[i], offset))
		i++;
	return i;
}

static SIMD_KERNEL(int, find_mark, (const MarkView *view, int i, uint16 offset), (view, i, offset));

static void
collect_page(RowMarks *marks, const MarkView *view, MarksWanted wanted)
{
	uint16 offset = marks->row % WINDOW_ROWS;

	for (int i = find_mark(view, 0, offset); i < view->header->count;
	     i = find_mark(view, i + 1, offset))
	{
		const Mark *mark = mark_view_mark(view, i);

		if (mark->action == MARK_LOCK && wanted == MARKS_WITHOUT_LOCKS)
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
		marks->marks[marks->count++] = mark_advance(*mark, offset - view->rows[i].first);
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

	for (int i = 0; i < marks->view.header->count; i += CACHE_LINE / sizeof(MarkRows))
		__builtin_prefetch(&marks->view.rows[i]);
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
marks_lock(RowMarks *marks, Relation rel, RowNumber row)
{
	begin_marks(marks, row);
	for (;;)
	{
		if (!mark_page_lock_row(&marks->view, rel, row, BUFFER_LOCK_EXCLUSIVE))
			mark_grow_create(rel, row);
		else if (PageGetExactFreeSpace(BufferGetPage(marks->view.buffer)) >= MARK_BYTES)
			break;
		else
		{
			mark_grow_make_room(rel, &marks->view, row);
			marks_unlock(marks);
		}
		CHECK_FOR_INTERRUPTS();
	}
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
		Mark next = mark_advance(*mark_view_mark(view, i), view->rows[i].more + 1);

		if (view->rows[i].first + view->rows[i].more + 1 == offset &&
		    memcmp(&next, mark, sizeof(Mark)) == 0)
			return i;
	}
	return count;
}

static void
append_mark(const MarkView *view, uint16 offset, const Mark *mark)
{
	int count = view->header->count;
	MarkRows rows = {offset, 0};

	change_resize(view->buffer, (const char *) &view->rows[count + 1] - (const char *) view->header,
	              (count + 1) * sizeof(Mark));
	change_write(view->buffer, &view->rows[count], &rows, sizeof(rows));
	change_write(view->buffer, mark_view_mark(view, count), mark, sizeof(Mark));
	change_set(view->buffer, view->header->count, count + 1);
}

void
marks_add(RowMarks *marks, Relation rel, Mark mark)
{
	const MarkView *view = &marks->view;
	uint16 offset = marks->row % WINDOW_ROWS;
	int count = view->header->count;
	int lock = marks->own_lock;
	int run = find_run(view, offset, &mark);

	Assert(TransactionIdIsNormal(mark.xid) && mark.action != MARK_NONE);
	Assert(view->header->first <= offset && offset <= view->header->last);
	Assert(mark.action == MARK_LOCK ||
	       (!marks->dead &&
	        (marks_ender(marks) == NULL || xid_state(marks_ender(marks)->xid) == XID_ABORTED)));
	change_begin(rel);
	if (lock >= 0 && mark_view_mark(view, lock)->xid == mark.xid)
	{
		mark.mode = Max(mark.mode, mark_view_mark(view, lock)->mode);
		change_write(view->buffer, mark_view_mark(view, lock), &mark, sizeof(mark));
	}
	else if (run < count)
		change_set(view->buffer, view->rows[run].more, view->rows[run].more + 1);
	else
		append_mark(view, offset, &mark);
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
