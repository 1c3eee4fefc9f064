/*
 * Lists the members of a dictionary's entries one after another, with no search for equal ones.
 */
#include "exec/expand/listing.h"

#include "utils/datum.h"
#include "utils/memutils.h"

/* The rows of a dictionary that needs more are expanded one by one. */
#define MAX_MEMBERS 32768
#define MAX_BYTES ((Size) 1024 * 1024)

typedef enum ListingState
{
	LISTING_WAITS,
	LISTING_MADE,
	LISTING_REFUSED
} ListingState;

typedef struct ListedColumn
{
	Datum *values;
	bool *nulls; /* NULL if none is */
	uint64 id;
} ListedColumn;

struct Listing
{
	Members members;
	MemoryContext memory;

	uint64 dictionary_id;
	uint64 rows; /* that have come with it */
	ListingState state;
	uint32 *firsts; /* the number of each entry's first member, and at the end their count */
	uint32 count;
	ListedColumn columns[MAX_MEMBER_COLUMNS + 1];

	uint32 codes[VECTOR_SIZE + LISTING_SLACK]; /* of the last expansion */
	int size;
};

Listing *
listing_create(const FuncExpr *call)
{
	Listing *listing = palloc0(sizeof(Listing));

	members_init(&listing->members, call);
	listing->memory =
		AllocSetContextCreate(CurrentMemoryContext, "columnar listing", ALLOCSET_DEFAULT_SIZES);
	return listing;
}

/* Sets `firsts`. False if an entry is unfit, or its members might not fit one batch. */
static bool
count_members(Listing *listing, const Vector *containers)
{
	Members *members = &listing->members;
	Size bytes = 0;

	listing->firsts = palloc((containers->dictionary_size + 1) * sizeof(uint32));
	listing->firsts[0] = listing->count = 0;
	for (uint32 code = 0; code < containers->dictionary_size; code++)
	{
		Datum entry = containers->datums[code];

		if ((bytes += VARSIZE_ANY(DatumGetPointer(entry))) > MAX_BYTES ||
		    !members_open(members, entry) || members->count > VECTOR_SIZE ||
		    (listing->count += members->count) > MAX_MEMBERS)
			return false;
		listing->firsts[code + 1] = listing->count;
	}
	return listing->count > 0;
}

/* False if the members take too much memory, as numbers may when they become text. */
static bool
collect_members(Listing *listing, const Vector *containers, int width)
{
	Members *members = &listing->members;
	Size bytes = 0;

	for (uint32 code = 0; code < containers->dictionary_size; code++)
	{
		members_open(members, datumCopy(containers->datums[code], false, -1));
		for (uint32 i = listing->firsts[code]; i < listing->firsts[code + 1]; i++)
		{
			Datum values[MAX_MEMBER_COLUMNS + 1] = {0};
			bool nulls[MAX_MEMBER_COLUMNS + 1] = {0};

			if ((bytes += members_next(members, values, nulls)) > MAX_BYTES)
				return false;
			values[width] = UInt64GetDatum(members->done);
			for (int column = 0; column <= width; column++)
			{
				listing->columns[column].values[i] = values[column];
				listing->columns[column].nulls[i] = nulls[column];
			}
		}
	}
	return true;
}

/* Every entry of a dictionary must be valid, so a NULL gets another's value. False if all are. */
static bool
fill_nulls(ListedColumn *column, uint32 count)
{
	const bool *valid = memchr(column->nulls, false, count);

	if (valid == NULL)
		return false;
	for (uint32 i = 0; i < count; i++)
		if (column->nulls[i])
			column->values[i] = column->values[valid - column->nulls];
	if (memchr(column->nulls, true, count) == NULL)
		column->nulls = NULL;
	return true;
}

static bool
make_listing(Listing *listing, const Vector *containers)
{
	int width = set_function_columns(listing->members.function);

	if (!count_members(listing, containers))
		return false;
	for (int column = 0; column <= width; column++)
		listing->columns[column] = (ListedColumn){.values = palloc(listing->count * sizeof(Datum)),
		                                          .nulls = palloc(listing->count),
		                                          .id = vector_new_dictionary_id()};
	if (!collect_members(listing, containers, width))
		return false;
	for (int column = 0; column <= width; column++)
		if (!fill_nulls(&listing->columns[column], listing->count))
			return false;
	return true;
}

bool
listing_serves(Listing *listing, const Vector *containers, int rows)
{
	if (containers->form != VECTOR_DICTIONARY || containers->dictionary_size > MAX_MEMBERS ||
	    listing->members.function->counts)
		return false;
	if (containers->dictionary_id != listing->dictionary_id)
	{
		MemoryContextReset(listing->memory);
		listing->dictionary_id = containers->dictionary_id;
		listing->rows = 0;
		listing->state = LISTING_WAITS;
	}
	listing->rows += rows;
	if (listing->state == LISTING_WAITS && listing->rows >= containers->dictionary_size)
	{
		MemoryContext caller = MemoryContextSwitchTo(listing->memory);

		listing->state = make_listing(listing, containers) ? LISTING_MADE : LISTING_REFUSED;
		MemoryContextSwitchTo(caller);
	}
	return listing->state == LISTING_MADE;
}

int
listing_expand(Listing *listing, const Vector *containers, const Selection *rows, int *next,
               uint16 *origins)
{
	const uint32 *firsts = listing->firsts;
	uint32 size = 0;
	int position;

	Assert(listing->state == LISTING_MADE && containers->dictionary_id == listing->dictionary_id);
	for (position = *next; position < rows->count; position++)
	{
		uint16 row = rows->rows[position];
		uint32 first = firsts[containers->codes[row]];
		uint32 count = (firsts[containers->codes[row] + 1] - first) *
		               (uint32) !vector_is_null(containers, row);
		uint32 done = 0;

		if (size + count > VECTOR_SIZE)
			break;

		/* Writing too many is faster than a branch on each row's count. */
		do
		{
			uint32 *codes = &listing->codes[size + done];
			uint16 *sources = &origins[size + done];

			for (int i = 0; i < LISTING_SLACK; i++)
				codes[i] = first + done + i;
			for (int i = 0; i < LISTING_SLACK; i++)
				sources[i] = row;
		} while ((done += LISTING_SLACK) < count);
		size += count;
	}
	*next = position;
	return listing->size = (int) size;
}

const Vector *
listing_column(const Listing *listing, int column, Repeated *out)
{
	const ListedColumn *listed = &listing->columns[column];
	const uint32 *codes = listing->codes;

	if (listing->members.by_value || column == set_function_columns(listing->members.function))
	{
		for (int i = 0; i < listing->size; i++)
			out->integers[i] = (int64) listed->values[codes[i]];
		out->vector = (Vector){.integers = out->integers};
	}
	else
		out->vector = (Vector){.form = VECTOR_DICTIONARY,
		                       .datums = listed->values,
		                       .codes = codes,
		                       .dictionary_size = listing->count,
		                       .dictionary_id = listed->id};
	for (int i = 0; listed->nulls != NULL && i < listing->size; i++)
		out->nulls[i] = listed->nulls[codes[i]];
	out->vector.nulls = listed->nulls != NULL ? out->nulls : NULL;
	return &out->vector;
}
