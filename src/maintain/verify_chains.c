/*
 * Every link must agree with its counterpart. Only the versions that a snapshot sees are checked:
 * their marks are all in place, and nobody removes them meanwhile.
 */
#include "maintain/verify_chains.h"

#include "mvcc/chain.h"
#include "mvcc/mark_set.h"

#include "miscadmin.h"

/* A page's content, which is checked after its lock is released. */
typedef struct ChainCheck
{
	Relation rel;
	Snapshot snapshot;
	BlockNumber block;
	MarkSet *set;
} ChainCheck;

static void
check_version(const ChainCheck *check, RowNumber row, RowNumber root)
{
	RowVersion version;

	if (version_fetch(&version, check->rel, row, check->snapshot, NULL) &&
	    !(root != row && chain_fetch(&version, check->rel, root, check->snapshot, NULL) &&
	      version.place.row == row))
		page_corrupt(check->rel, check->block, "a row's root does not lead to it");
}

static void
check_root(const ChainCheck *check, RowNumber root)
{
	RowVersion version;

	if (chain_fetch(&version, check->rel, root, check->snapshot, NULL) &&
	    chain_root(check->rel, version.place.row) != root)
		page_corrupt(check->rel, check->block, "a root leads to a row of another chain");
}

static void
check_links(const ChainCheck *check, LinkKind kind)
{
	const MarkSet *set = check->set;
	const LinkList *list = &set->links[kind];

	for (uint32 i = 0; i < list->count; i++)
	{
		uint32 offset = link_offset(list->items[i]);

		if (offset < set->first || offset > set->last ||
		    (i > 0 && offset <= link_offset(list->items[i - 1])))
			page_corrupt(check->rel, check->block, "malformed table of links");
		if (kind == LINKS_ROOTS)
			check_version(check, set->base + offset, link_target(list->items[i]));
		else
			check_root(check, set->base + offset);
	}
}

static void
check_mark(const ChainCheck *check, const Mark *mark, MarkRows rows)
{
	RowNumber first = check->set->base + rows.first;
	uint8 allowed = mark->action == MARK_UPDATE ? MARK_INDEX_FREE | MARK_LEADS
	                : mark->action == MARK_LINK ? MARK_LEADS
	                                            : 0;

	if ((mark->flags & ~allowed) != 0)
		page_corrupt(check->rel, check->block, "malformed mark");
	for (int i = 0; mark->action == MARK_ROOT && i <= rows.more; i++)
		check_version(check, first + i, mark_successor(mark) + i);
	for (int i = 0; (mark->flags & MARK_LEADS) && i <= rows.more; i++)
		check_root(check, first + i);
}

void
verify_chains(Relation rel)
{
	ChainCheck check = {.rel = rel, .snapshot = GetActiveSnapshot()};
	MarkView view;

	for (RowNumber row = 0; mark_page_lock(&view, rel, row, ROW_NUMBER_END, BUFFER_LOCK_SHARE);)
	{
		MemoryContext caller = mark_set_enter();

		check.block = BufferGetBlockNumber(view.buffer);
		check.set = mark_set_load(&view, view.header->first, view.header->last);
		row = mark_view_end(&view);
		UnlockReleaseBuffer(view.buffer);

		check_links(&check, LINKS_REDIRECTS);
		check_links(&check, LINKS_ROOTS);
		for (int i = 0; i < check.set->count; i++)
			check_mark(&check, &check.set->marks[i], check.set->rows[i]);
		mark_set_leave(caller);
		CHECK_FOR_INTERRUPTS();
	}
}
