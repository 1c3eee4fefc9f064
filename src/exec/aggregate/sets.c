/*
 * Reads grouping sets from a plan, and shows a batch to each.
 */
#include "exec/aggregate/sets.h"

static const Vector *
load_column(Batch *view, int column)
{
	GroupingSets *sets = view->owner;
	int key = column - sets->width;

	if (key == list_length(sets->key_columns))
		return &sets->number;
	if (sets->source == NULL)
		return &sets->null;
	if (key < 0)
		return batch_column_stored(sets->source, column);
	if (!list_member_int(sets->sets[DatumGetInt16(sets->shown)].keys, key))
		return &sets->null;
	return batch_column(sets->source, list_nth_int(sets->key_columns, key));
}

static void
read_set(GroupingSets *sets, int number, List *described)
{
	SetOfKeys *set = &sets->sets[number];
	int parent = list_nth_int(described, SET_PRIVATE_PARENT);

	set->keys = list_copy_tail(described, SET_PRIVATE_KEYS);
	set->groups = list_nth_int(described, SET_PRIVATE_GROUPS);
	if (parent >= 0)
	{
		Assert(parent > number);
		set->generation = sets->sets[parent].generation + 1;
		sets->sets[parent].children = lappend_int(sets->sets[parent].children, number);
	}
	sets->generations = Max(sets->generations, set->generation + 1);
}

GroupingSets *
grouping_sets_create(List *described, List *key_columns, int width)
{
	static const Datum nothing = 0;
	GroupingSets *sets = palloc0(sizeof(GroupingSets));

	sets->count = list_length(described);
	sets->sets = palloc0(sets->count * sizeof(SetOfKeys));
	Assert(sets->count <= PG_INT16_MAX);
	for (int set = sets->count - 1; set >= 0; set--)
		read_set(sets, set, list_nth(described, set));
	sets->key_columns = key_columns;
	sets->width = width;
	batch_init(&sets->view, width + list_length(key_columns) + 1, load_column, sets);
	vector_set_constant(&sets->null, &nothing, true);
	return sets;
}

static Batch *
turn_to(GroupingSets *sets, int set, Batch *source)
{
	sets->source = source;
	sets->shown = Int16GetDatum(set);
	vector_set_constant(&sets->number, &sets->shown, false);
	return &sets->view;
}

Batch *
grouping_sets_view(GroupingSets *sets, int set, Batch *batch)
{
	batch_mirror(&sets->view, batch);
	return turn_to(sets, set, batch);
}

Batch *
grouping_sets_view_nothing(GroupingSets *sets, int set)
{
	batch_restart(&sets->view, 1);
	return turn_to(sets, set, NULL);
}

int32 *
grouping_sets_masks(const GroupingSets *sets, List *keys)
{
	int32 *masks = palloc0(sets->count * sizeof(int32));
	ListCell *key;

	for (int set = 0; set < sets->count; set++)
		foreach(key, keys)
			masks[set] = 2 * masks[set] + !list_member_int(sets->sets[set].keys, lfirst_int(key));
	return masks;
}
