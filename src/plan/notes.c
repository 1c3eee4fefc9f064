/*
 * The planner has no place for an extension's notes, so they are found by the address of its state.
 */
#include "plan/notes.h"

#include "lib/ilist.h"
#include "utils/memutils.h"

typedef struct NotesEntry
{
	dlist_node link;
	const PlannerInfo *root;
	MemoryContextCallback forget;
	PlanNotes notes;
} NotesEntry;

/* The one that was used last comes first. */
static dlist_head entries = DLIST_STATIC_INIT(entries);

static void
forget_entry(void *entry)
{
	dlist_delete(&((NotesEntry *) entry)->link);
}

PlanNotes *
notes_of(PlannerInfo *root)
{
	dlist_iter position;
	NotesEntry *entry;

	dlist_foreach(position, &entries)
	{
		entry = dlist_container(NotesEntry, link, position.cur);
		if (entry->root != root)
			continue;
		dlist_move_head(&entries, &entry->link);
		return &entry->notes;
	}
	entry = MemoryContextAllocZero(root->planner_cxt, sizeof(NotesEntry));
	entry->root = root;
	entry->notes.memory = root->planner_cxt;
	entry->forget = (MemoryContextCallback){.func = forget_entry, .arg = entry};
	MemoryContextRegisterResetCallback(root->planner_cxt, &entry->forget);
	dlist_push_head(&entries, &entry->link);
	return &entry->notes;
}
