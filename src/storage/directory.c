/*
 * The directory of row numbers.
 */
#include "storage/directory.h"

#include "storage/change.h"
#include "storage/meta.h"
#include "storage/tree.h"

bool
directory_next(Relation rel, RowNumber row, RangeEntry *entry)
{
	return meta_exists(rel) && tree_read(rel, DIRECTORY_ROOT, row, entry, 1) == 1;
}

bool
directory_is_current(Relation rel, const RangeEntry *entry)
{
	RangeEntry now;

	return directory_next(rel, entry->last, &now) && now.last == entry->last &&
	       now.first == entry->first && now.kind == entry->kind && now.block == entry->block &&
	       now.blob_id == entry->blob_id;
}

static bool
is_current_summary(Relation rel, const RangeEntry *entry)
{
	RangeEntry summaries[META_MAX_SUMMARIES];

	for (int i = meta_read_summaries(rel, summaries) - 1; i >= 0; i--)
		if (summaries[i].blob_id == entry->blob_id)
			return true;
	return false;
}

void
directory_confirm_replaced(Relation rel, const RangeEntry *entry, BlockNumber block)
{
	if (entry->kind == ENTRY_SUMMARY ? is_current_summary(rel, entry)
	                                 : directory_is_current(rel, entry))
		page_corrupt(rel, block, "page of the wrong kind or owner");
}

RangeEntry
directory_propose(Relation rel, const Meta *meta, EntryKind kind, uint32 count)
{
	if (meta->next_row >= ROW_NUMBER_END)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
		        errmsg("columnar table \"%s\" has run out of row numbers",
		               RelationGetRelationName(rel)),
		        errdetail("A table can be given " UINT64_FORMAT " row versions between rewrites.",
		                  ROW_NUMBER_END),
		        errhint("Run VACUUM FULL on the table."));
	return (RangeEntry){.kind = kind,
	                    .first = meta->next_row,
	                    .last = Min(meta->next_row + count, ROW_NUMBER_END) - 1,
	                    .block = InvalidBlockNumber};
}

RangeEntry
directory_reserve(Relation rel, Origin origin, uint32 count)
{
	Buffer buffer = meta_lock(rel, BUFFER_LOCK_EXCLUSIVE);
	const Meta *meta = buffer_body(buffer);
	RangeEntry entry = directory_propose(rel, meta, ENTRY_RESERVATION, count);
	TreeEdit edit;

	entry.origin = origin;
	tree_edit_begin(&edit, rel, DIRECTORY_ROOT, entry.last);
	change_begin(rel);
	change_set(buffer, meta->next_row, entry.last + 1);
	tree_edit_insert(&edit, &entry);
	change_finish();
	tree_edit_end(&edit);
	UnlockReleaseBuffer(buffer);
	return entry;
}

static void
edit_existing(TreeEdit *edit, Relation rel, RowNumber last)
{
	tree_edit_begin(edit, rel, DIRECTORY_ROOT, last);
	if (tree_edit_entry(edit, last) == NULL)
		page_corrupt(rel, BufferGetBlockNumber(edit->leaf), "directory entry is missing");
}

bool
directory_resize_locked(Relation rel, Buffer meta_buffer, RangeEntry *entry, RowNumber last)
{
	const Meta *meta = buffer_body(meta_buffer);
	TreeEdit edit;

	if (meta->next_row != entry->last + 1 || last >= ROW_NUMBER_END)
		return false;
	if (last == entry->last)
		return true;

	edit_existing(&edit, rel, entry->last);
	change_begin(rel);
	entry->last = last;
	change_set(meta_buffer, meta->next_row, last + 1);
	tree_edit_replace(&edit, entry);
	change_finish();
	tree_edit_end(&edit);
	return true;
}

bool
directory_resize(Relation rel, RangeEntry *entry, RowNumber last)
{
	Buffer meta = meta_lock(rel, BUFFER_LOCK_EXCLUSIVE);
	bool resized = directory_resize_locked(rel, meta, entry, last);

	UnlockReleaseBuffer(meta);
	return resized;
}

void
directory_insert(Relation rel, const RangeEntry *entry)
{
	Assert(is_maintainer(rel));

	TreeEdit edit;

	tree_edit_begin(&edit, rel, DIRECTORY_ROOT, entry->last);
	Assert(tree_edit_entry(&edit, entry->last) == NULL);
	change_begin(rel);
	tree_edit_insert(&edit, entry);
	change_finish();
	tree_edit_end(&edit);
}

void
directory_replace(Relation rel, const RangeEntry *entry)
{
	TreeEdit edit;

	edit_existing(&edit, rel, entry->last);
	change_begin(rel);
	tree_edit_replace(&edit, entry);
	change_finish();
	tree_edit_end(&edit);
}

void
directory_remove(Relation rel, const RangeEntry *entries, int count)
{
	Assert(is_maintainer(rel));
	while (count > 0)
	{
		RowNumber last = entries[count - 1].last;
		TreeEdit edit;

		edit_existing(&edit, rel, last);
		change_begin(rel);
		count -= tree_edit_remove(&edit, entries[0].last);
		change_finish();
		tree_edit_end(&edit);
		tree_prune(rel, DIRECTORY_ROOT, last);
	}
}
