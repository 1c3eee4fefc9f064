/*
 * Copying a table. Versions that some snapshot may still see are kept with their XIDs, and their
 * update chains are carried over to the new row numbers. Locks are not: they can only be this
 * transaction's, which holds the whole table.
 */
#include "maintain/rewrite.h"

#include "maintain/rewrite_order.h"
#include "mvcc/mark_tidy.h"
#include "mvcc/marks.h"
#include "mvcc/visibility.h"
#include "mvcc/xid.h"
#include "storage/directory.h"
#include "storage/load.h"
#include "storage/meta.h"
#include "storage/stripe_builder.h"
#include "storage/toast.h"

#include "access/htup_details.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "commands/progress.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "storage/procarray.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"

/* An update whose two versions can be copied in either order. */
typedef struct Link
{
	RowNumber old_successor;
	RowNumber old_predecessor; /* ROW_NUMBER_END unless the update has committed */
	bool leads_to_dead;
	RowNumber predecessor; /* new numbers, ROW_NUMBER_END until copied */
	RowNumber successor;
	Mark mark;
} Link;

typedef struct Rewrite
{
	Relation old_rel;
	Relation new_rel;
	TransactionId horizon;
	TableOptions options;
	MemoryContext row_context;
	StripeBuilder *builder;
	RangeEntry reservation;
	HTAB *links;
	double kept;
	double removed;
	double recently_dead;
} Rewrite;

static bool
is_behind(const Rewrite *rewrite, TransactionId xid)
{
	return xid_state(xid) == XID_COMMITTED && TransactionIdPrecedes(xid, rewrite->horizon);
}

static Link *
enter_link(Rewrite *rewrite, RowNumber old_successor)
{
	bool found;
	Link *link = hash_search(rewrite->links, &old_successor, HASH_ENTER, &found);

	if (!found)
		*link = (Link){.old_successor = old_successor,
		               .old_predecessor = ROW_NUMBER_END,
		               .predecessor = ROW_NUMBER_END,
		               .successor = ROW_NUMBER_END};
	return link;
}

static Link *
find_link(const Rewrite *rewrite, RowNumber old_successor)
{
	return hash_search(rewrite->links, &old_successor, HASH_FIND, NULL);
}

static void
note_successors(void *arg, const MarkView *view)
{
	for (int i = 0; i < view->header->count; i++)
	{
		const Mark *mark = mark_view_mark(view, i);

		if (mark->action != MARK_UPDATE || is_behind(arg, mark->xid))
			continue;
		for (int more = 0; more <= view->rows[i].more; more++)
		{
			Link *link = enter_link(arg, mark_successor(mark) + more);

			if (xid_state(mark->xid) == XID_COMMITTED)
				link->old_predecessor = view->base + view->rows[i].first + more;
		}
	}
}

static bool
is_needed(const Rewrite *rewrite, RowNumber old_number, RowVersion *version)
{
	if (!version_read(version, rewrite->old_rel, old_number) || version_was_taken_back(version) ||
	    is_behind(rewrite, version->ender.xid))
		return false;

	const Link *link = version->ender.action == MARK_UPDATE
	                       ? find_link(rewrite, mark_successor(&version->ender))
	                       : NULL;

	return link == NULL || !link->leads_to_dead;
}

/*
 * XIDs need not be in the order of their commits, so a version can be behind the horizon before
 * those that it replaced are. Nobody sees these either, and the chunks that they shared may be
 * gone.
 */
static void
find_dead_chains(Rewrite *rewrite)
{
	MemoryContext caller = MemoryContextSwitchTo(rewrite->row_context);
	HASH_SEQ_STATUS scan;
	RowVersion version;
	Link *link;

	hash_seq_init(&scan, rewrite->links);
	while ((link = hash_seq_search(&scan)) != NULL)
	{
		CHECK_FOR_INTERRUPTS();
		MemoryContextReset(rewrite->row_context);
		if (link->old_predecessor == ROW_NUMBER_END ||
		    is_needed(rewrite, link->old_successor, &version))
			continue;
		for (; link != NULL && !link->leads_to_dead;
		     link = find_link(rewrite, link->old_predecessor))
			link->leads_to_dead = true;
	}
	MemoryContextSwitchTo(caller);
}

static void
flush(Rewrite *rewrite)
{
	RangeEntry *reservation = &rewrite->reservation;
	uint32 rows = builder_rows(rewrite->builder);

	if (rows == 0)
		return;
	directory_resize(rewrite->new_rel, reservation, reservation->first + rows - 1);
	builder_install(rewrite->builder, rewrite->new_rel, reservation->first, reservation->last);
	pgstat_progress_update_param(PROGRESS_CLUSTER_HEAP_TUPLES_WRITTEN, (int64) rewrite->kept);
}

static RowNumber
append(Rewrite *rewrite, Origin origin, const Row *row)
{
	RangeEntry *reservation = &rewrite->reservation;
	bool has_nulls;

	if (builder_is_full(rewrite->builder, row_size(row, &has_nulls)) ||
	    reservation->first + builder_rows(rewrite->builder) > reservation->last)
		flush(rewrite);
	if (builder_rows(rewrite->builder) == 0)
	{
		meta_ensure(rewrite->new_rel);
		*reservation = directory_reserve(rewrite->new_rel, (Origin){GetCurrentTransactionId(), 0},
		                                 rewrite->options.stripe_row_limit);
	}

	RowNumber number = reservation->first + builder_rows(rewrite->builder);

	Assert(number <= reservation->last);
	builder_append(rewrite->builder, number, origin, row);
	rewrite->kept++;
	return number;
}

static void
carry_marks(Rewrite *rewrite, const RowVersion *version, RowNumber number)
{
	const Mark *ender = &version->ender;
	Link *link = find_link(rewrite, version->place.row);

	if (link != NULL)
		link->successor = number;
	if (xid_state(ender->xid) == XID_ABORTED)
		return;
	rewrite->recently_dead++;
	if (ender->action != MARK_UPDATE)
	{
		marks_add_unchecked(rewrite->new_rel, number, *ender);
		return;
	}
	link = enter_link(rewrite, mark_successor(ender));
	link->predecessor = number;
	link->mark = *ender;

	/* The indexes are built anew, with entries for every version. */
	link->mark.flags = 0;
}

/* False if no snapshot can see the row, which then counts as removed. */
static bool
read_kept(Rewrite *rewrite, RowNumber old_number, RowVersion *version)
{
	bool kept = is_needed(rewrite, old_number, version);

	rewrite->removed += !kept;
	return kept;
}

static bool
keeps_row(void *arg, RowNumber old_number)
{
	Rewrite *rewrite = arg;
	MemoryContext caller = MemoryContextSwitchTo(rewrite->row_context);
	RowVersion version;
	bool kept = read_kept(rewrite, old_number, &version);

	MemoryContextSwitchTo(caller);
	MemoryContextReset(rewrite->row_context);
	return kept;
}

static void
copy_row(void *arg, RowNumber old_number, const Datum *values, const bool *nulls)
{
	Rewrite *rewrite = arg;
	MemoryContext caller = MemoryContextSwitchTo(rewrite->row_context);
	Datum flat_values[MaxHeapAttributeNumber];
	bool flat_nulls[MaxHeapAttributeNumber];
	RowVersion version;

	if (read_kept(rewrite, old_number, &version))
	{
		Row old = row_normalize(RelationGetDescr(rewrite->old_rel), values, nulls, flat_values,
		                        flat_nulls);
		Row row = toast_for_insert(rewrite->new_rel, &old,
		                           TABLE_INSERT_SKIP_FSM | TABLE_INSERT_NO_LOGICAL);
		Origin origin = version.place.origin;

		if (is_behind(rewrite, origin.xid))
			origin = (Origin){FrozenTransactionId, FirstCommandId};
		carry_marks(rewrite, &version, append(rewrite, origin, &row));
	}
	MemoryContextSwitchTo(caller);
	MemoryContextReset(rewrite->row_context);
}

static void
write_links(Rewrite *rewrite)
{
	HASH_SEQ_STATUS scan;
	Link *link;

	hash_seq_init(&scan, rewrite->links);
	while ((link = hash_seq_search(&scan)) != NULL)
	{
		bool has_successor = link->successor != ROW_NUMBER_END;

		if (link->predecessor == ROW_NUMBER_END)
			continue;
		link->mark.action = has_successor ? MARK_UPDATE : MARK_DELETE;
		mark_set_successor(&link->mark, has_successor ? link->successor : 0);
		marks_add_unchecked(rewrite->new_rel, link->predecessor, link->mark);
	}
}

/*
 * The caller's horizon and cutoff are not used. Under old_snapshot_threshold they pass snapshots
 * that are still in use, and count on every read of a page to raise "snapshot too old".
 */
void
rewrite_table(Relation old_rel, Relation new_rel, Relation index, bool use_sort,
              TransactionId horizon, TransactionId *xid_cutoff, MultiXactId *multi_cutoff,
              double *kept, double *removed, double *recently_dead)
{
	Assert(CheckRelationLockedByMe(old_rel, AccessExclusiveLock, false));

	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "columnar rewrite", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	HASHCTL control = {.keysize = sizeof(RowNumber), .entrysize = sizeof(Link), .hcxt = context};
	Rewrite rewrite = {
		.old_rel = old_rel,
		.new_rel = new_rel,
		.horizon = GetOldestNonRemovableTransactionId(old_rel),
		.options = builder_options(old_rel),
		.row_context = AllocSetContextCreate(context, "columnar row", ALLOCSET_DEFAULT_SIZES),
		.links = hash_create("update chains", 64, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT)};

	load_flush(old_rel);
	rewrite.builder = builder_create(RelationGetDescr(new_rel), &rewrite.options);
	builder_set_sorting(rewrite.builder, index != NULL ? SORTING_KEEPS_NUMBERS : SORTING_IS_DONE);
	mark_tidy_visit(old_rel, note_successors, &rewrite);
	find_dead_chains(&rewrite);
	if (index != NULL)
		rewrite_order_by_index(old_rel, index, use_sort, keeps_row, copy_row, &rewrite);
	else
		rewrite_order_by_columns(old_rel, rewrite.options.order_by, keeps_row, copy_row, &rewrite);
	flush(&rewrite);
	write_links(&rewrite);

	*xid_cutoff = old_rel->rd_rel->relfrozenxid;
	xid_keep_newest(xid_cutoff, rewrite.horizon);
	*kept = rewrite.kept;
	*removed = rewrite.removed;
	*recently_dead = rewrite.recently_dead;
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
}
