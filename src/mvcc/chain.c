/*
 * Following the chains of index-free versions.
 */
#include "mvcc/chain.h"

#include "mvcc/mark_page.h"
#include "mvcc/xid.h"

#include "access/xact.h"
#include "lib/stringinfo.h"
#include "miscadmin.h"

#define GUESSED_MARKS 4

/* The entries of a key with many versions are visited in the order of the marks that end them. */
static int last_end = 0;

static bool
ends_without_chain(const Mark *mark, Snapshot snapshot)
{
	return mark_ends(mark) && mark->flags == 0 && visibility_sees_end(NULL, snapshot, mark);
}

/* Tries the marks that follow the one which ended the last such row. */
static bool
guess_end(const MarkView *view, uint16 offset, Snapshot snapshot, Mark *ender)
{
	for (int i = last_end + 1; i < Min(last_end + 1 + GUESSED_MARKS, view->header->count); i++)
		if (mark_view_covers(view, i, offset) &&
		    ends_without_chain(mark_view_mark(view, i), snapshot))
		{
			*ender = mark_view_mark_at(view, i, offset);
			last_end = i;
			return true;
		}
	return false;
}

/*
 * The version that the root's newest link leads to, of those that the snapshot sees. If that is
 * the root itself, `ender` is set as version_read() would. ROW_NUMBER_END if the snapshot sees the
 * root end with no index-free successor, as it does for most entries of a key with many versions.
 */
static RowNumber
follow(const MarkView *view, RowNumber root, Snapshot snapshot, Mark *ender)
{
	uint16 offset = root % WINDOW_ROWS;

	if (guess_end(view, offset, snapshot, ender))
		return ROW_NUMBER_END;
	mark_page_prefetch(view);
	mark_page_prefetch_link(view, LINKS_REDIRECTS, offset);
	for (int i = view->header->count; (i = mark_page_find_before(view, i, offset)) >= 0;)
	{
		Mark mark = mark_view_mark_at(view, i, offset);

		if ((mark.flags & MARK_LEADS) && visibility_sees_link(snapshot, &mark))
			return mark_successor(&mark);
		if (!mark_ends(&mark))
			continue;

		bool is_over = ends_without_chain(&mark, snapshot);

		if (is_over || ender->action == MARK_NONE || xid_state(ender->xid) == XID_ABORTED)
			*ender = mark;
		if (is_over)
		{
			last_end = i;
			return ROW_NUMBER_END;
		}
	}
	return mark_page_link(view, LINKS_REDIRECTS, root);
}

/* version_read() of that version. An unchained row's page is visited only once. */
static bool
read_current(RowVersion *version, Relation rel, RowNumber root, Snapshot snapshot)
{
	RowNumber row = root;
	bool dead = false;
	MarkView view;

	version->ender = (Mark){.action = MARK_NONE};
	if (mark_page_lock_row(&view, rel, root, BUFFER_LOCK_SHARE))
	{
		row = follow(&view, root, snapshot, &version->ender);
		dead = row == root && mark_page_is_dead(&view, root % WINDOW_ROWS);
		UnlockReleaseBuffer(view.buffer);
	}
	if (row == ROW_NUMBER_END)
	{
		/* Whoever sees a row's end has seen its insertion, and needs nothing else of it. */
		version->place = (RowPlace){.row = root, .origin.xid = FrozenTransactionId};
		return true;
	}
	if (row != root)
		return version_read(version, rel, row);
	version->place.row = root;
	version->place.provisional = false;
	return !dead && fetch_place(rel, root, &version->place);
}

/* A transaction keeps links to its latest few versions only; it reaches the others by walking. */
static bool
was_passed_by_own_update(const RowVersion *version, Snapshot snapshot)
{
	return (version->ender.flags & MARK_INDEX_FREE) && version->ender.cid < snapshot->curcid &&
	       TransactionIdIsCurrentTransactionId(version->ender.xid);
}

/*
 * A snapshot that was imported can be older than a temporary table's horizon. The version that it
 * is led to may then be dead while the chain goes on.
 */
static bool
is_last(Relation rel, RowNumber root, RowNumber row)
{
	RowVersion last;

	read_current(&last, rel, root, SnapshotSelf);
	return last.place.row == row;
}

bool
chain_fetch(RowVersion *version, Relation rel, RowNumber root, Snapshot snapshot, bool *all_dead)
{
	bool exists = read_current(version, rel, root, snapshot);

	while (!version_accept(version, exists, rel, snapshot, all_dead))
	{
		RowNumber tried = version->place.row;

		if (exists && !(version->ender.flags & MARK_INDEX_FREE))
			return false;

		/* Any other snapshot sees commits as they happen, so there may be a newer link by now. */
		if (snapshot->snapshot_type != SNAPSHOT_MVCC)
			exists = read_current(version, rel, root, snapshot);
		else if (was_passed_by_own_update(version, snapshot))
			exists = version_read(version, rel, mark_successor(&version->ender));
		else if (all_dead != NULL && *all_dead)
			*all_dead = is_last(rel, root, tried);
		if (version->place.row == tried)
			return false;
		CHECK_FOR_INTERRUPTS();
	}
	return true;
}

bool
chain_is_dead(RowVersion *last, Relation rel, RowNumber root, GlobalVisState *horizon)
{
	for (RowNumber tried = ROW_NUMBER_END;; tried = last->place.row)
	{
		bool exists = read_current(last, rel, root, SnapshotSelf);

		if (exists && !version_is_dead(last, horizon))
			return false;

		/* A version that died after it was chosen may have left a successor. */
		if (last->place.row == tried || (exists && !(last->ender.flags & MARK_INDEX_FREE)))
			return true;
	}
}

/* The versions that the root's page names, oldest first. Returns how many. */
static int
list_linked(Relation rel, RowNumber root, RowNumber *rows)
{
	uint16 offset = root % WINDOW_ROWS;
	int count = 1;
	MarkView view;

	rows[0] = root;
	if (!mark_page_lock_row(&view, rel, root, BUFFER_LOCK_SHARE))
		return count;
	rows[0] = mark_page_link(&view, LINKS_REDIRECTS, root);
	for (int i = -1; (i = mark_page_find(&view, i + 1, offset)) < view.header->count;)
	{
		Mark mark = mark_view_mark_at(&view, i, offset);

		if ((mark.flags & MARK_LEADS) && xid_state(mark.xid) != XID_ABORTED)
			rows[count++] = mark_successor(&mark);
	}
	UnlockReleaseBuffer(view.buffer);
	return count;
}

RowNumber *
chain_list_versions(Relation rel, RowNumber root, int *count)
{
	RowNumber linked[MARK_PAGE_MARKS + 2];
	StringInfoData rows;

	linked[list_linked(rel, root, linked)] = ROW_NUMBER_END;
	initStringInfo(&rows);
	for (const RowNumber *start = linked; *start != ROW_NUMBER_END; start++)
	{
		RowVersion version;

		for (RowNumber row = *start; row != start[1] && version_read(&version, rel, row);
		     row = mark_successor(&version.ender))
		{
			CHECK_FOR_INTERRUPTS();
			appendBinaryStringInfo(&rows, (const char *) &row, sizeof(row));
			if (!version_has_index_free_successor(&version))
				break;
		}
	}
	*count = rows.len / (int) sizeof(RowNumber);
	return (RowNumber *) rows.data;
}

RowNumber
chain_root(Relation rel, RowNumber row)
{
	MarkView view;

	if (!mark_page_lock_row(&view, rel, row, BUFFER_LOCK_SHARE))
		return row;

	RowNumber root = mark_page_root(&view, row);

	UnlockReleaseBuffer(view.buffer);
	return root;
}

static bool
has_index_free_rows(Relation rel, RowNumber first, RowNumber end)
{
	bool found = false;
	MarkView view;

	while (!found && mark_page_lock(&view, rel, first, end, BUFFER_LOCK_SHARE))
	{
		found = view.header->link_bytes[LINKS_ROOTS] > 0;
		for (int i = 0; !found && i < view.header->count; i++)
			found = mark_view_mark(&view, i)->action == MARK_ROOT;
		first = mark_view_end(&view);
		UnlockReleaseBuffer(view.buffer);
	}
	return found;
}

RowNumber
chain_find_root(RootFinder *finder, Relation rel, RowNumber row)
{
	RowNumber end = row - row % WINDOW_ROWS + WINDOW_ROWS;

	if (finder->end != end)
		*finder = (RootFinder){end, has_index_free_rows(rel, end - WINDOW_ROWS, end)};
	return finder->has_chains ? chain_root(rel, row) : row;
}
