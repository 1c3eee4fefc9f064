/*
 * Making room on mark pages.
 */
#include "mvcc/mark_grow.h"

#include "mvcc/mark_set.h"
#include "storage/change.h"
#include "storage/space.h"
#include "storage/tree.h"

#include "storage/procarray.h"

/* A fold that frees less than this would soon have to be repeated; the page splits instead. */
#define WORTHWHILE_SPACE (MARK_PAGE_SPACE / 4)

/* Links a new page for `added`, and in the same record leaves `kept` on an existing one. */
static void
link_page(Relation rel, TreeEdit *edit, MarkSet *added, MarkSet *kept, Buffer existing)
{
	PGAlignedBlock added_image;
	PGAlignedBlock kept_image;

	/* The pages of a window tile it, and only mark_set_store() tells standbys of a fold. */
	Assert(kept != NULL ? added->last + 1 == kept->first
	                    : added->first == 0 && added->last == WINDOW_ROWS - 1);
	Assert(!TransactionIdIsValid(added->newest_folded));
	mark_set_to_page(added, PAGE_MARKS, added_image.data);
	if (kept != NULL)
		mark_set_to_page(kept, PAGE_MARKS, kept_image.data);

	Buffer buffer = space_allocate_page(rel);
	RangeEntry entry = {.kind = ENTRY_MARKS,
	                    .first = added->base,
	                    .last = added->base + added->last,
	                    .block = BufferGetBlockNumber(buffer)};

	change_begin(rel);
	if (kept != NULL)
		change_replace(existing, kept_image.data);
	change_replace(buffer, added_image.data);
	tree_edit_insert(edit, &entry);
	change_finish();
	UnlockReleaseBuffer(buffer);
}

void
mark_grow_create(Relation rel, RowNumber row)
{
	MemoryContext caller = mark_set_enter();
	MarkSet *set = mark_set_create(row - row % WINDOW_ROWS, 0, WINDOW_ROWS - 1);
	TreeEdit edit;

	tree_edit_begin(&edit, rel, MARK_TREE_ROOT, set->base + set->last);
	if (tree_edit_entry(&edit, set->base + set->last) == NULL)
		link_page(rel, &edit, set, NULL, InvalidBuffer);
	tree_edit_end(&edit);
	mark_set_leave(caller);
}

/* The left half moves, so that the existing page keeps its key and one entry is all that is new. */
void
mark_grow_split(Relation rel, const MarkView *view, uint16 offset)
{
	Assert(view->header->first < offset && offset <= view->header->last);

	MemoryContext caller = mark_set_enter();
	MarkSet *left = mark_set_load(view, view->header->first, offset - 1);
	MarkSet *right = mark_set_load(view, offset, view->header->last);
	TreeEdit edit;

	tree_edit_begin(&edit, rel, MARK_TREE_ROOT, left->base + left->last);
	link_page(rel, &edit, left, right, view->buffer);
	tree_edit_end(&edit);
	mark_set_leave(caller);
}

/* About how many of the page's bytes concern rows before `offset`. */
static Size
bytes_before(const MarkView *view, uint32 offset)
{
	Size element = view->dead.kind == CONTAINER_RUNS ? 4 : 2;
	Size bytes = container_search(&view->dead, offset) * element;

	for (LinkKind kind = 0; kind < LINK_KINDS; kind++)
	{
		StoredLinks links = mark_page_links(view, kind);

		bytes += (Size) view->header->link_bytes[kind] * links_rank(&links, offset) /
		         Max(links.count, 1);
	}
	for (int i = 0; i < view->header->count; i++)
		bytes += view->rows[i].first < offset ? MARK_BYTES : 0;
	return bytes;
}

uint16
mark_grow_middle(const MarkView *view)
{
	Assert(view->header->first < view->header->last);

	Size half = bytes_before(view, WINDOW_ROWS) / 2;
	uint32 low = view->header->first + 1;
	uint32 high = view->header->last;

	while (low < high)
	{
		uint32 middle = (low + high) / 2;

		if (bytes_before(view, middle) < half)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* No split can separate the locks on one row, so the page's locks move to an overflow page. */
static void
spill_locks(Relation rel, const MarkView *view, MarkSet *set)
{
	MarkSet *locks = mark_set_create(set->base, set->first, set->last);
	PGAlignedBlock images[2];
	TreeEdit edit;
	int kept = 0;

	for (int i = 0; i < set->count; i++)
	{
		MarkSet *target = set->marks[i].action == MARK_LOCK ? locks : set;
		int index = target == locks ? locks->count++ : kept++;

		target->rows[index] = set->rows[i];
		target->marks[index] = set->marks[i];
	}
	set->count = kept;
	locks->overflow = set->overflow;
	mark_set_to_page(locks, PAGE_LOCK_OVERFLOW, images[1].data);

	/* The tree does not change, but holding its root tells VACUUM that the page is no leak. */
	tree_edit_begin(&edit, rel, MARK_TREE_ROOT, set->base + set->last);

	Buffer buffer = space_allocate_page(rel);

	set->overflow = BufferGetBlockNumber(buffer);
	mark_set_to_page(set, PAGE_MARKS, images[0].data);
	change_begin(rel);
	change_replace(view->buffer, images[0].data);
	change_replace(buffer, images[1].data);
	change_finish();
	UnlockReleaseBuffer(buffer);
	tree_edit_end(&edit);
}

static Size
lock_bytes_on(const MarkView *view, uint16 offset)
{
	Size bytes = 0;

	for (int i = 0; i < view->header->count; i++)
		if (mark_view_covers(view, i, offset) && mark_view_mark(view, i)->action == MARK_LOCK)
			bytes += MARK_BYTES;
	return bytes;
}

void
mark_grow_make_room(Relation rel, const MarkView *view, RowNumber row)
{
	MemoryContext caller = mark_set_enter();
	const MarkPage *header = view->header;
	MarkSet *set = mark_set_load(view, header->first, header->last);
	uint16 offset = row % WINDOW_ROWS;

	/* Core takes a rewrite's new table for private, but older snapshots will read it. */
	Relation shared_as = OidIsValid(rel->rd_rel->relrewrite) ? NULL : rel;

	mark_set_fold(set, rel, GetOldestNonRemovableTransactionId(shared_as), false);
	if (mark_set_size(set) + WORTHWHILE_SPACE <= MARK_PAGE_SPACE)
		mark_set_store(set, rel, view->buffer);
	else if (header->first == header->last || lock_bytes_on(view, offset) >= WORTHWHILE_SPACE)
	{
		BlockNumber overflow = set->overflow;

		set = mark_set_load(view, header->first, header->last);
		set->overflow = overflow;
		spill_locks(rel, view, set);
	}
	else if (offset > header->first &&
	         bytes_before(view, offset) + WORTHWHILE_SPACE / 8 > MARK_PAGE_SPACE)
		mark_grow_split(rel, view, offset); /* a writer going left to right leaves full pages */
	else
		mark_grow_split(rel, view, mark_grow_middle(view));
	mark_set_leave(caller);
}
