/*
 * Folding and rewriting mark pages.
 */
#include "mvcc/mark_set.h"

#include "mvcc/xid.h"
#include "storage/change.h"
#include "vector/bits.h"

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
	memset(set->links, 0, sizeof(set->links));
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
	for (LinkKind kind = 0; kind < LINK_KINDS; kind++)
	{
		StoredLinks links = mark_page_links(view, kind);

		links_load(&set->links[kind], &links, set->first, set->last + 1);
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

typedef struct Fold
{
	Relation rel;
	TransactionId horizon;
	bool may_flush;
	TransactionId xid; /* of the last mark, and its state */
	XidState state;
	uint64 *held_roots; /* a bit for each row that has a link which stays; NULL while none has */
} Fold;

static XidState
state_of(Fold *fold, const Mark *mark)
{
	if (mark->xid != fold->xid)
	{
		fold->xid = mark->xid;
		fold->state = xid_state(mark->xid);
	}
	return fold->state;
}

/*
 * Whether a committed mark can be folded. XIDs need not be in the order of their commits, so a
 * link may be behind the horizon before its predecessor is; readers would then prefer that one.
 */
static bool
is_ripe(const Fold *fold, const Mark *mark, uint32 first, uint32 end)
{
	if (!TransactionIdPrecedes(mark->xid, fold->horizon) ||
	    ((mark->flags & MARK_LEADS) && fold->held_roots != NULL &&
	     bits_find(fold->held_roots, first, end, true) < end))
		return false;
	if (mark_ends(mark) && fold->may_flush)
		xid_make_durable(fold->rel, mark->xid);
	return !mark_ends(mark) || xid_is_durable(fold->rel, mark->xid);
}

/* Applies a mark to the rows [first, end) if it can go, and returns whether it can. */
static bool
fold_mark(Fold *fold, MarkSet *set, const Mark *mark, uint32 first, uint32 end)
{
	XidState state = state_of(fold, mark);

	if (mark->action == MARK_ROOT || state == XID_ABORTED)
		return true;
	if (mark->action == MARK_LOCK)
		return state == XID_COMMITTED;
	if (state != XID_COMMITTED || !is_ripe(fold, mark, first, end))
	{
		if ((mark->flags & MARK_LEADS) && fold->held_roots == NULL)
			fold->held_roots = palloc0(WINDOW_ROWS / BITS_PER_BYTE);
		if (mark->flags & MARK_LEADS)
			bits_fill(fold->held_roots, first, end, true);
		return false;
	}
	if (mark->flags & MARK_LEADS)
		links_put(&set->links[LINKS_REDIRECTS], first, end, mark_successor(mark));
	if (mark_ends(mark))
	{
		add_dead(set, first, end - 1);
		links_remove(&set->links[LINKS_ROOTS], first, end);
	}
	xid_keep_newest(&set->newest_folded, mark->xid);
	return true;
}

uint32
mark_set_fold(MarkSet *set, Relation rel, TransactionId horizon, bool may_flush)
{
	Fold fold = {.rel = rel, .horizon = horizon, .may_flush = may_flush, .state = XID_ABORTED};
	uint32 rows_settled = unlink_ended_locks(set, rel);
	int kept = 0;

	/* A version's root is the same for everyone. It comes first, to go again if the row is dead. */
	for (int i = 0; i < set->count; i++)
		if (set->marks[i].action == MARK_ROOT && state_of(&fold, &set->marks[i]) != XID_ABORTED)
			links_put(&set->links[LINKS_ROOTS], set->rows[i].first,
			          set->rows[i].first + set->rows[i].more + 1, mark_successor(&set->marks[i]));
	for (int i = 0; i < set->count; i++)
	{
		MarkRows rows = set->rows[i];

		if (fold_mark(&fold, set, &set->marks[i], rows.first, rows.first + rows.more + 1))
			rows_settled += rows.more + 1;
		else
		{
			set->rows[kept] = rows;
			set->marks[kept++] = set->marks[i];
		}
	}
	set->count = kept;
	return rows_settled;
}

Size
mark_set_size(MarkSet *set)
{
	return INTALIGN(bitmap_write_smallest(set->dead, NULL)) +
	       links_write(&set->links[LINKS_REDIRECTS], NULL) +
	       links_write(&set->links[LINKS_ROOTS], NULL) + set->count * MARK_BYTES;
}

void
mark_set_to_page(MarkSet *set, PageKind kind, Page image)
{
	Size size = mark_set_size(set);

	if (size > MARK_PAGE_SPACE)
		elog(ERROR, "marks do not fit their page");

	MarkPage *header = page_init(image, kind, set->base / WINDOW_ROWS,
	                             sizeof(MarkPage) + size - set->count * sizeof(Mark));
	Mark *marks_end = (Mark *) (image + BLCKSZ);
	char *out = (char *) (header + 1);

	*header = (MarkPage){.first = set->first,
	                     .last = set->last,
	                     .count = set->count,
	                     .bitmap_bytes = bitmap_write_smallest(set->dead, out),
	                     .overflow = set->overflow};
	out += INTALIGN(header->bitmap_bytes);
	for (LinkKind links = 0; links < LINK_KINDS; links++)
	{
		header->link_bytes[links] = links_write(&set->links[links], out);
		out += header->link_bytes[links];
	}
	memcpy(out, set->rows, set->count * sizeof(MarkRows));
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
