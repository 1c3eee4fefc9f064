/*
 * Merges the states of each generation of grouping sets into the next.
 *
 * It happens whenever a table is about to be emptied, and at the end of the input. The groups may
 * then be incomplete, but each row is in exactly one of them. So nothing is read back from files,
 * and no process waits for another.
 */
#include "exec/aggregate/sets.h"

#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/memutils.h"

/* Estimates can be far off, so this share of the memory is divided evenly. */
#define EVEN_SHARE 0.25

typedef struct Generation
{
	const GroupingSets *sets;
	const GroupKeys *keys;
	Grouper *next;
	MemoryContext values; /* of one batch */

	/* By column. */
	VectorBuilder **builders;
	const Vector **unpacked;
	const Vector **shown;
} Generation;

static const Vector *
unpack_column(Generation *generation, int column, char *const *groups, const Selection *rows)
{
	VectorBuilder **builder = &generation->builders[column];

	if (*builder == NULL)
		*builder = MemoryContextAllocZero(MemoryContextGetParent(generation->values),
		                                  sizeof(VectorBuilder));
	vector_builder_begin(*builder);
	group_keys_unpack(generation->keys, column, groups, rows, *builder);
	return vector_builder_finish(*builder, rows);
}

static void
merge_into_child(Generation *generation, int child, char *const *groups, const Selection *rows)
{
	const GroupingSets *sets = generation->sets;
	int nkeys = list_length(sets->key_columns);
	Datum value = Int16GetDatum(child);
	Vector number;

	vector_set_constant(&number, &value, false);
	for (int c = 0; c < generation->keys->ncolumns; c++)
		if (c == nkeys)
			generation->shown[c] = &number;
		else if (c < nkeys && !list_member_int(sets->sets[child].keys, c))
			generation->shown[c] = &sets->null;
		else
		{
			if (generation->unpacked[c] == NULL)
				generation->unpacked[c] = unpack_column(generation, c, groups, rows);
			generation->shown[c] = generation->unpacked[c];
		}
	grouper_merge(generation->next, generation->shown, rows, groups);
}

static inline int
set_of(const Generation *generation, const char *group)
{
	BitField number = generation->keys->fields[list_length(generation->sets->key_columns)].value;

	return (uint16) (((const uint64 *) group)[number.word] >> number.shift);
}

/* The groups of a set arrive together, so they lie in runs. */
static void
roll_up_table(void *arg, const GroupTable *table)
{
	Generation *generation = arg;
	MemoryContext caller = MemoryContextSwitchTo(generation->values);
	char *groups[VECTOR_SIZE];
	Selection rows;
	ListCell *cell;

	for (uint32 first = 0; first < table->count; first += rows.count)
	{
		int set = set_of(generation, group_table_row(table, first));
		int most = (int) Min(table->count - first, VECTOR_SIZE);
		int count = 0;

		CHECK_FOR_INTERRUPTS();
		for (; count < most; count++)
		{
			groups[count] = group_table_row(table, first + count);
			if (set_of(generation, groups[count]) != set)
				break;
		}
		selection_fill(&rows, count);
		memset(generation->unpacked, 0, generation->keys->ncolumns * sizeof(Vector *));
		foreach(cell, generation->sets->sets[set].children)
			merge_into_child(generation, lfirst_int(cell), groups, &rows);
		MemoryContextReset(generation->values);
	}
	MemoryContextSwitchTo(caller);
}

static Generation *
create_generation(const GroupingSets *sets, const GroupKeys *keys, Grouper *next)
{
	Generation *generation = palloc(sizeof(Generation));

	*generation = (Generation){.sets = sets,
	                           .keys = keys,
	                           .next = next,
	                           .builders = palloc0(keys->ncolumns * sizeof(VectorBuilder *)),
	                           .unpacked = palloc(keys->ncolumns * sizeof(Vector *)),
	                           .shown = palloc(keys->ncolumns * sizeof(Vector *))};
	generation->values =
		AllocSetContextCreate(CurrentMemoryContext, "columnar roll-up", ALLOCSET_DEFAULT_SIZES);
	return generation;
}

/* Estimates for many keys all come out alike, where in truth each generation has fewer groups. */
static double
memory_share(const GroupingSets *sets, int generation)
{
	double own = 0;
	double all = 0;

	for (int set = 0; set < sets->count; set++)
	{
		double weight = sets->sets[set].groups / (1 + sets->sets[set].generation);

		own += sets->sets[set].generation == generation ? weight : 0;
		all += weight;
	}
	return EVEN_SHARE / sets->generations + (1 - EVEN_SHARE) * own / all;
}

/* Gives the spec states like those that it has, in memory of their own. */
static void
renew_states(GrouperSpec *spec, EState *estate)
{
	ListCell *cell;

	spec->states = CreateWorkExprContext(estate);
	spec->accumulators = list_copy(spec->accumulators);
	foreach(cell, spec->accumulators)
	{
		Accumulator *renewed = palloc(sizeof(Accumulator));

		*renewed = *(Accumulator *) lfirst(cell);
		renewed->context = spec->states->ecxt_per_tuple_memory;
		lfirst(cell) = renewed;
	}
}

List *
grouping_sets_roll_up(const GroupingSets *sets, const GrouperSpec *spec, EState *estate)
{
	List *groupers = NIL;

	for (int generation = sets->generations - 1; generation >= 0; generation--)
	{
		GrouperSpec own = *spec;

		own.limit = (Size) ((double) spec->limit * memory_share(sets, generation));
		if (generation > 0 && spec->states != NULL)
			renew_states(&own, estate);
		if (groupers != NIL)
		{
			own.pass_on = roll_up_table;
			own.pass_on_arg = create_generation(sets, spec->keys, linitial(groupers));
		}
		groupers = lcons(grouper_create(&own), groupers);
	}
	return groupers;
}
