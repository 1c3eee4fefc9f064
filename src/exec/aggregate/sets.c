/*
 * Shows a batch to each grouping set, and rolls states up.
 */
#include "exec/aggregate/sets.h"

struct GroupingSets
{
	List *members;
	List *key_columns;
	int width;
	Batch view;
	Batch *source; /* NULL for a row of NULLs */
	Datum set;
	Vector number;
	Vector null;
};

typedef struct RollUp
{
	const AggOutput *finest;
	List *from;
	List *into;
} RollUp;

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
		return batch_column(sets->source, column);
	if (!list_member_int(list_nth(sets->members, DatumGetInt32(sets->set)), key))
		return &sets->null;
	return batch_column(sets->source, list_nth_int(sets->key_columns, key));
}

GroupingSets *
grouping_sets_create(List *members, List *key_columns, int width)
{
	static const Datum nothing = 0;
	GroupingSets *sets = palloc0(sizeof(GroupingSets));

	sets->members = members;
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
	sets->set = Int32GetDatum(set);
	vector_set_constant(&sets->number, &sets->set, false);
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
grouping_sets_masks(List *members, List *keys)
{
	int32 *masks = palloc0(list_length(members) * sizeof(int32));
	ListCell *key;

	for (int set = 0; set < list_length(members); set++)
		foreach(key, keys)
			masks[set] = 2 * masks[set] + !list_member_int(list_nth(members, set), lfirst_int(key));
	return masks;
}

/* Into groups[row], or else into `only`. */
static void
merge_groups(const RollUp *roll_up, char *const *groups, char *only, const AggInput *input)
{
	char *const *finest = roll_up->finest->groups;
	ListCell *from;
	ListCell *into;

	forboth(from, roll_up->from, into, roll_up->into)
	{
		const Accumulator *target = lfirst(into);
		Size offset = ((const Accumulator *) lfirst(from))->offset;

		for (int i = 0; i < input->count; i++)
		{
			int row = input->rows[i];

			target->kernel->merge(target, (groups != NULL ? groups[row] : only) + target->offset,
			                      finest[row] + offset);
		}
	}
}

static void
roll_up_add(const Accumulator *accumulator, void *group, const AggInput *input)
{
	merge_groups(accumulator->extra, NULL, group, input);
}

static void
roll_up_scatter(const Accumulator *accumulator, char *const *groups, const AggInput *input)
{
	merge_groups(accumulator->extra, groups, NULL, input);
}

/* With an offset of 0, its state is the group's whole row. */
Accumulator *
grouping_sets_roll_up(const AggOutput *finest, List *from, List *into)
{
	static const AggKernel kernel = {.add = roll_up_add, .scatter = roll_up_scatter};
	Accumulator *accumulator = palloc(sizeof(Accumulator));
	RollUp *roll_up = palloc(sizeof(RollUp));

	*roll_up = (RollUp){finest, from, into};
	*accumulator = (Accumulator){.kernel = &kernel, .extra = roll_up};
	return accumulator;
}
