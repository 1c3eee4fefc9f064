/*
 * Merges the victims with a reader of their table. Both go by row number, and the reader has the
 * snapshot under which the victims were found.
 */
#include "exec/modify/versions.h"

#include "mvcc/reader.h"

#include "utils/memutils.h"

/* Past a gap of this many row numbers, starting the reader anew costs less than reading on. */
#define MAX_GAP 65536

struct Versions
{
	Victims *victims;
	const Target *target;  /* whose table the reader reads */
	MemoryContext context; /* of the reader and the batch */
	Reader *reader;
	Batch batch;

	/* The reader's batch, narrowed to the victims from `first` on of this serial; or NULL. */
	Batch *old;
	uint64 serial;
	uint32 first;
	uint32 indexes[VECTOR_SIZE]; /* each row's victim */
};

Versions *
versions_create(Victims *victims)
{
	Versions *versions = palloc0(sizeof(Versions));

	versions->victims = victims;
	versions->context =
		AllocSetContextCreate(CurrentMemoryContext, "columnar old rows", ALLOCSET_DEFAULT_SIZES);
	return versions;
}

void
versions_end(Versions *versions)
{
	if (versions->reader != NULL)
		reader_end(versions->reader);
	versions->reader = NULL;
	MemoryContextReset(versions->context);
}

static const Vector *
load_column(Batch *batch, int column)
{
	Versions *versions = batch->owner;
	int source = versions->target->sources != NULL ? versions->target->sources[column] : -1;

	if (source < 0)
		return batch_column_stored(versions->old, column);
	return victims_column(versions->victims, source, versions->indexes, &batch->selection);
}

static void
start_reader(Versions *versions, uint32 first)
{
	const Victims *victims = versions->victims;
	Relation rel = victims->target->rel;

	if (versions->target != victims->target)
	{
		MemoryContext caller = MemoryContextSwitchTo(versions->context);

		versions_end(versions);
		versions->target = victims->target;
		versions->reader = reader_begin_as(rel, victims->target->estate->es_snapshot,
		                                   RelationGetDescr(rel), false);
		batch_init(&versions->batch, RelationGetNumberOfAttributes(rel), load_column, versions);
		MemoryContextSwitchTo(caller);
	}
	versions->serial = victims->serial;
	reader_restart(versions->reader);
	reader_set_range(versions->reader, victims->rows[first],
	                 victims->rows[victims->distinct - 1] + 1);
}

/* Reads on to the batch that has victim `first`. */
static void
advance(Versions *versions, uint32 first)
{
	const Victims *victims = versions->victims;
	uint32 next = first;

	versions->first = first;
	while (next == first)
	{
		versions->old = reader_next(versions->reader);
		if (versions->old == NULL)
			elog(ERROR, "failed to fetch tuple being updated");

		Selection *rows = &versions->old->selection;

		for (int i = 0; i < rows->count && next < victims->distinct; i++)
		{
			int row = rows->rows[i];

			if (reader_row_number(versions->reader, row) != victims->rows[next])
				continue;
			rows->rows[next - first] = row;
			versions->indexes[row] = next++;
		}
		rows->count = (int) (next - first);
	}
}

Batch *
versions_read(Versions *versions, uint32 first, uint32 end)
{
	const Victims *victims = versions->victims;

	Assert(victims->sealed && first < end && end <= victims->distinct);
	if (versions->old == NULL || versions->serial != victims->serial || first < versions->first ||
	    victims->rows[first] - victims->rows[versions->first] > MAX_GAP)
	{
		start_reader(versions, first);
		advance(versions, first);
	}
	else if (first >= versions->first + versions->old->selection.count)
		advance(versions, first);

	const Selection *known = &versions->old->selection;
	Selection *rows = &versions->batch.selection;
	uint32 skipped = first - versions->first;

	batch_restart(&versions->batch, versions->old->size);
	rows->count = (int) Min(known->count - skipped, end - first);
	memcpy(rows->rows, known->rows + skipped, rows->count * sizeof(uint16));
	return &versions->batch;
}

Batch *
versions_old(Versions *versions)
{
	return versions->old;
}
