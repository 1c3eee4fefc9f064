/*
 * Adding index-free versions to their chains.
 */
#include "mvcc/chain.h"

#include "mvcc/mark_set.h"
#include "mvcc/marks.h"
#include "storage/change.h"
#include "storage/meta.h"

#include "access/xact.h"
#include "storage/procarray.h"

/*
 * No split can separate one root's links, so they may fill only half a page. When an old snapshot
 * keeps that many from being folded, the next version starts a chain of its own, as one does on
 * heap when its page is full.
 */
#define MAX_LINKS ((int) MARK_PAGE_MARKS / 2)

/* Others see all of a transaction's updates or none, so it keeps links to its last few only. */
#define OWN_LINKS 4

/* A summarizing index would name the new version's block, where a lossy scan finds only roots. */
Bitmapset *
chain_blocking_columns(Relation rel)
{
	return compat_indexed_columns(rel);
}

/* Finds the root's newest links, newest first. True if they are all this subtransaction's. */
static bool
find_own_links(const MarkView *view, uint16 offset, int *found)
{
	int count = 0;

	for (int i = view->header->count;
	     count < OWN_LINKS && (i = mark_page_find_before(view, i, offset)) >= 0;)
	{
		const Mark *mark = mark_view_mark(view, i);

		if (!(mark->flags & MARK_LEADS))
			continue;
		if (mark->action != MARK_LINK || view->rows[i].more > 0 ||
		    mark->xid != GetCurrentTransactionIdIfAny())
			return false;
		found[count++] = i;
	}
	return count == OWN_LINKS;
}

static bool
is_full(const MarkView *view, uint16 offset)
{
	int own[OWN_LINKS];
	int links = 0;

	if (view->header->count < MAX_LINKS)
		return false;
	for (int i = view->header->count; (i = mark_page_find_before(view, i, offset)) >= 0;)
		links += (mark_view_mark(view, i)->flags & MARK_LEADS) != 0;
	return links >= MAX_LINKS && !find_own_links(view, offset, own);
}

static bool
has_room(Relation rel, RowNumber root)
{
	MarkView view;

	if (!mark_page_lock_row(&view, rel, root, BUFFER_LOCK_SHARE))
		return false;

	bool full = is_full(&view, root % WINDOW_ROWS);

	/* The link will go here. */
	__builtin_prefetch(mark_view_mark(&view, view.header->count), 1);
	UnlockReleaseBuffer(view.buffer);
	return !full;
}

static void
fold_root_page(Relation rel, RowNumber root)
{
	MarkView view;

	if (!mark_page_lock_row(&view, rel, root, BUFFER_LOCK_EXCLUSIVE))
		return;

	MemoryContext caller = mark_set_enter();
	MarkSet *set = mark_set_load(&view, view.header->first, view.header->last);

	if (mark_set_fold(set, rel, GetOldestNonRemovableTransactionId(rel), false) > 0 &&
	    mark_set_size(set) <= MARK_PAGE_SPACE)
		mark_set_store(set, rel, view.buffer);
	mark_set_leave(caller);
	UnlockReleaseBuffer(view.buffer);
}

RowNumber
chain_prepare(Relation rel, RowNumber row)
{
	RowNumber root = chain_root(rel, row);

	meta_require_format(rel, FORMAT_CHAINS);
	if (root == row || has_room(rel, root))
		return root;
	fold_root_page(rel, root);
	return has_room(rel, root) ? root : ROW_NUMBER_END;
}

static Mark
new_mark(MarkAction action, RowNumber target, CommandId cid)
{
	Mark mark = {.xid = GetCurrentTransactionId(),
	             .cid = cid,
	             .action = action,
	             .flags = action == MARK_LINK ? MARK_LEADS : 0};

	mark_set_successor(&mark, target);
	return mark;
}

static void
add_link(Relation rel, RowNumber root, Mark link)
{
	int own[OWN_LINKS];
	MarkView view;

	marks_lock_page(&view, rel, root);

	int undone = marks_find_undone(&view, root % WINDOW_ROWS);

	change_begin(rel);
	if (undone >= 0)
		change_write(view.buffer, mark_view_mark(&view, undone), &link, sizeof(Mark));
	else if (find_own_links(&view, root % WINDOW_ROWS, own))
		for (int i = OWN_LINKS - 1; i >= 0; i--)
			change_write(view.buffer, mark_view_mark(&view, own[i]),
			             i > 0 ? mark_view_mark(&view, own[i - 1]) : &link, sizeof(Mark));
	else
		marks_append(&view, root % WINDOW_ROWS, &link);
	change_finish();
	UnlockReleaseBuffer(view.buffer);
}

void
chain_extend(Relation rel, RowNumber root, RowNumber row, RowNumber successor, CommandId cid)
{
	Assert(root < ROW_NUMBER_END && successor != root);

	Mark origin = new_mark(MARK_ROOT, root, FirstCommandId);
	MarkView view;

	marks_lock_page(&view, rel, successor);
	change_begin(rel);
	marks_append(&view, successor % WINDOW_ROWS, &origin);
	change_finish();
	UnlockReleaseBuffer(view.buffer);

	/* The mark that ends a root is its first link. */
	if (row != root)
		add_link(rel, root, new_mark(MARK_LINK, successor, cid));
}
