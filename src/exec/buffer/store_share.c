/*
 * The members first agree on each column's form, since one may have a dictionary, NULLs or a scale
 * that another lacks. Then they move their rows in a few steps and free what they have moved, so
 * that only a small part ever exists twice.
 *
 * Shared pages are costly to touch, so a column keeps no more than its codes, or four bytes for
 * each row if its range allows.
 */
#include "exec/buffer/store_share.h"

#include "exec/buffer/store_column.h"
#include "vector/arena.h"

#include "miscadmin.h"

/* With many more, the area would round their sizes up to its ever larger segments. */
#define STEPS 6
#define MIN_STEP_BYTES ((Size) 4 << 20)

#define ROWS_AT_ONCE ((uint32) 1 << 17)

typedef struct SharedColumn
{
	bool has_value;
	bool has_nulls;
	bool has_toasted;
	bool scaled;
	bool interned;
	int scale;
	int64 min;
	int64 max;
	dsa_pointer lanes; /* or offsets, or codes */
	dsa_pointer nulls;
	dsa_pointer dictionary;
} SharedColumn;

/* Describes one member's rows, or all. */
typedef struct SharedRows
{
	uint32 count;
	uint32 nblocks;
	Size value_bytes;
	bool has_toasted;
	dsa_pointer blocks; /* an array of their dsa_pointers */
	dsa_pointer toasted_bytes;
	int ncolumns;
	SharedColumn columns[FLEXIBLE_ARRAY_MEMBER];
} SharedRows;

typedef struct Move
{
	RowStore *store;
	Crew *crew;
	SharedRows *all;
	uint32 rows_before; /* of the members before this one */
	uint32 blocks_before;
	Size step_bytes;
	char **blocks;    /* of all members, once they have moved */
	uint16 **recoded; /* by column and this member's code, the common one */
} Move;

static Size
rows_size(int ncolumns)
{
	return sizeof(SharedRows) + ncolumns * sizeof(SharedColumn);
}

static Size
block_bytes(const RowStore *store, uint32 block)
{
	return block + 1 == store->nblocks ? store->block_used : store->block_fills[block];
}

static SharedRows *
describe_rows(const RowStore *store, int ncolumns)
{
	SharedRows *rows = palloc0(rows_size(ncolumns));

	rows->count = store->count;
	rows->nblocks = store->nblocks;
	rows->has_toasted = store->toasted_bytes != NULL;
	rows->ncolumns = ncolumns;
	for (uint32 block = 0; block < store->nblocks; block++)
		rows->value_bytes += block_bytes(store, block);
	for (int c = 0; c < ncolumns; c++)
	{
		const StoreColumn *column = &store->columns[c];

		rows->columns[c] =
			(SharedColumn){.has_value = column->has_value,
		                   .has_nulls = column->nulls != NULL,
		                   .has_toasted = column->has_toasted,
		                   .scaled = column->scaled,
		                   .interned = column->dictionary != NULL && !column->has_toasted,
		                   .scale = column->scale,
		                   .min = column->min,
		                   .max = column->max};
	}
	return rows;
}

/* False if one of the two holds scaled integers that the other cannot take. */
static bool
combine_column(SharedColumn *all, const SharedColumn *part)
{
	bool has_nulls = all->has_nulls || part->has_nulls;
	bool agree = true;

	if (!all->has_value)
		*all = *part;
	else if (part->has_value)
	{
		agree = all->scaled == part->scaled && (!all->scaled || all->scale == part->scale);
		all->scaled &= agree;
		all->interned &= part->interned;
		all->has_toasted |= part->has_toasted;
		all->min = Min(all->min, part->min);
		all->max = Max(all->max, part->max);
	}
	all->has_nulls = has_nulls;
	return agree;
}

/* False if some members had to change their rows, which must then be described again. */
static bool
agree_on_columns(Move *move, int ncolumns)
{
	const void **parts =
		crew_post(move->crew, describe_rows(move->store, ncolumns), rows_size(ncolumns));
	SharedRows *all = move->all = palloc0(rows_size(ncolumns));
	bool agreed = true;

	all->ncolumns = ncolumns;
	for (int member = 0; member < crew_size(move->crew); member++)
	{
		const SharedRows *part = parts[member];

		if (member == move->crew->member)
		{
			move->rows_before = all->count;
			move->blocks_before = all->nblocks;
		}
		all->count += part->count;
		all->nblocks += part->nblocks;
		all->value_bytes += part->value_bytes;
		all->has_toasted |= part->has_toasted;
		for (int c = 0; c < ncolumns; c++)
			agreed &= combine_column(&all->columns[c], &part->columns[c]);
	}
	for (int c = 0; c < ncolumns; c++)
		if (move->store->columns[c].scaled && !all->columns[c].scaled)
			store_unscale_column(move->store, &move->store->columns[c]);
	return agreed;
}

/* Moves this member's blocks from `first` to before `end`, which hold `bytes`. */
static void
move_blocks(Move *move, uint32 first, uint32 end, Size bytes)
{
	Crew *crew = move->crew;
	const void **sizes = crew_post(crew, &bytes, sizeof(bytes));
	dsa_pointer *directory = dsa_get_address(crew->area, move->all->blocks);
	Size before = 0;
	Size total = 0;

	for (int member = 0; member < crew_size(crew); member++)
	{
		before += member < crew->member ? *(const Size *) sizes[member] : 0;
		total += *(const Size *) sizes[member];
	}

	dsa_pointer place = crew_allocate(crew, total) + before;

	for (uint32 block = first; block < end; block++)
	{
		Size size = block_bytes(move->store, block);
		char *copy = dsa_get_address(crew->area, place);

		CHECK_FOR_INTERRUPTS();
		crew_will_write(copy, size);
		memcpy(copy, move->store->blocks[block], size);
		arena_free_pages(move->store->blocks[block]);
		directory[move->blocks_before + block] = place;
		place += size;
	}
}

static char **
find_blocks(const SharedRows *rows, dsa_area *area, MemoryContext context)
{
	const dsa_pointer *directory = dsa_get_address(area, rows->blocks);
	char **blocks = MemoryContextAlloc(context, rows->nblocks * sizeof(char *));

	for (uint32 block = 0; block < rows->nblocks; block++)
		blocks[block] = dsa_get_address(area, directory[block]);
	return blocks;
}

static void
move_values(Move *move)
{
	const RowStore *store = move->store;
	Size steps = move->all->value_bytes / move->step_bytes + 1;
	Size left = describe_rows(store, 0)->value_bytes;
	uint32 end = 0;

	move->all->blocks = crew_allocate(move->crew, move->all->nblocks * sizeof(dsa_pointer));
	for (; steps > 0; steps--)
	{
		uint32 first = end;
		Size bytes = 0;

		while (end < store->nblocks && (steps == 1 || bytes < left / steps))
			bytes += block_bytes(store, end++);
		move_blocks(move, first, end, bytes);
		left -= bytes;
	}
	crew_wait(move->crew);
	move->blocks = find_blocks(move->all, move->crew->area, CurrentMemoryContext);
}

static inline ValuePlace
moved_place(const Move *move, ValuePlace place)
{
	return (ValuePlace) ((uint64) place + ((uint64) move->blocks_before << 32));
}

/* Every member merges the dictionaries, to the same result. False if they are too large. */
static bool
merge_dictionaries(Move *move, int c)
{
	const StoreColumn *column = &move->store->columns[c];
	uint32 count = column->dictionary != NULL ? column->dictionary->count : 0;
	ValuePlace *own = palloc((count + 1) * sizeof(ValuePlace)); /* their number, then the entries */
	InternedValues *merged = palloc0(sizeof(InternedValues));

	own[0] = count;
	for (uint32 code = 0; code < count; code++)
		own[code + 1] = moved_place(move, column->dictionary->entries[code]);
	move->recoded[c] = palloc0((count + 1) * sizeof(uint16));

	const void **parts = crew_post(move->crew, own, (count + 1) * sizeof(ValuePlace));

	for (int member = 0; member < crew_size(move->crew); member++)
	{
		const ValuePlace *part = parts[member];

		for (int64 code = 0; code < part[0]; code++)
		{
			uint16 *slot =
				store_find_entry(merged, move->blocks, store_value_at(move->blocks, part[code + 1]),
			                     column->type.length);

			CHECK_FOR_INTERRUPTS();
			if (*slot == 0 && merged->count == MAX_ENTRIES)
				return false;
			if (*slot == 0)
			{
				merged->entries[merged->count++] = part[code + 1];
				*slot = merged->count;
			}
			if (member == move->crew->member)
				move->recoded[c][code] = *slot - 1;
		}
	}

	Size size = offsetof(InternedValues, entries) + merged->count * sizeof(ValuePlace);
	dsa_pointer copy = move->all->columns[c].dictionary = crew_allocate(move->crew, size);

	if (move->crew->member == 0)
		memcpy(dsa_get_address(move->crew->area, copy), merged, size);
	return true;
}

static Size
lane_width(const SharedColumn *column, const SpillColumn *type)
{
	bool narrow = (type->by_value || column->scaled) && column->has_value &&
	              (uint64) column->max - (uint64) column->min <= PG_UINT32_MAX;

	return column->interned ? sizeof(uint16) : narrow ? sizeof(uint32) : sizeof(int64);
}

static Size
array_size(const Move *move, Size width)
{
	return MAXALIGN(((Size) move->all->count + 1) * width);
}

static Size
column_size(const Move *move, int c)
{
	const SharedColumn *column = &move->all->columns[c];

	return array_size(move, lane_width(column, &move->store->columns[c].type)) +
	       array_size(move, column->has_nulls ? sizeof(bool) : 0);
}

/* Where `count` of this member's rows go in a shared array, from its row `first` on. */
static void *
own_part(const Move *move, dsa_pointer array, Size width, uint32 first, uint32 count)
{
	char *part = (char *) dsa_get_address(move->crew->area, array) +
	             ((Size) move->rows_before + first) * width;

	crew_will_write(part, count * width);
	return part;
}

/* Copies from a private array, or zeroes if there is none. */
static void
copy_part(const Move *move, dsa_pointer array, const void *from, Size width, uint32 first,
          uint32 count)
{
	void *part = own_part(move, array, width, first, count);

	if (from != NULL)
		memcpy(part, (const char *) from + first * width, count * width);
	else
		memset(part, 0, count * width);
}

static void
copy_lanes(const Move *move, int c, uint32 first, uint32 count)
{
	const StoreColumn *column = &move->store->columns[c];
	const SharedColumn *shared = &move->all->columns[c];
	Size width = lane_width(shared, &column->type);
	const int64 *lanes = column->lanes + first;
	void *part = own_part(move, shared->lanes, width, first, count);
	uint64 base = width == sizeof(uint32)                   ? -(uint64) shared->min
	              : column->type.by_value || shared->scaled ? 0
	                                                        : (uint64) moved_place(move, 0);

	if (!column->has_value)
		memset(part, 0, count * width);
	else if (shared->interned)
		for (uint32 i = 0; i < count; i++)
			((uint16 *) part)[i] = move->recoded[c][column->codes[first + i]];
	else if (width == sizeof(uint32))
		for (uint32 i = 0; i < count; i++)
			((uint32 *) part)[i] = (uint32) (base + lanes[i]);
	else
		for (uint32 i = 0; i < count; i++)
			((uint64 *) part)[i] = base + lanes[i];
}

static void
free_lanes(StoreColumn *column)
{
	if (column->lanes != NULL)
		pfree(column->lanes);
	column->lanes = NULL;
}

static void
move_column(Move *move, int c, dsa_pointer place)
{
	StoreColumn *column = &move->store->columns[c];
	SharedColumn *shared = &move->all->columns[c];

	shared->lanes = place;
	if (shared->has_nulls)
		shared->nulls = place + array_size(move, lane_width(shared, &column->type));
	for (uint32 first = 1; first <= move->store->count; first += ROWS_AT_ONCE)
	{
		uint32 count = Min(move->store->count - first + 1, ROWS_AT_ONCE);

		CHECK_FOR_INTERRUPTS();
		copy_lanes(move, c, first, count);
		if (shared->has_nulls)
			copy_part(move, shared->nulls, column->nulls, sizeof(bool), first, count);
	}
	free_lanes(column);
}

static void
move_columns(Move *move)
{
	for (int c = 0, end = 0; c < move->all->ncolumns;)
	{
		Size bytes = 0;

		while (end < move->all->ncolumns &&
		       (end == c || bytes + column_size(move, end) <= move->step_bytes))
			bytes += column_size(move, end++);
		if (c > 0)
			crew_wait(move->crew);
		for (dsa_pointer place = crew_allocate(move->crew, bytes); c < end;
		     place += column_size(move, c++))
			move_column(move, c, place);
	}
	if (!move->all->has_toasted)
		return;
	move->all->toasted_bytes = crew_allocate(move->crew, array_size(move, sizeof(Size)));
	copy_part(move, move->all->toasted_bytes, move->store->toasted_bytes, sizeof(Size), 1,
	          move->store->count);
}

dsa_pointer
store_share(RowStore *store, int ncolumns, Crew *crew)
{
	Move move = {.store = store, .crew = crew, .recoded = palloc0(ncolumns * sizeof(uint16 *))};

	for (int c = ncolumns; c < store->ncolumns; c++)
		free_lanes(&store->columns[c]);
	while (!agree_on_columns(&move, ncolumns))
		;

	Size bytes = move.all->value_bytes + ncolumns * array_size(&move, sizeof(int64));

	move.step_bytes = Max(bytes / STEPS, MIN_STEP_BYTES);
	if (move.all->nblocks > 0)
	{
		move_values(&move);
		for (int c = 0; c < ncolumns; c++)
			if (move.all->columns[c].interned)
				move.all->columns[c].interned = merge_dictionaries(&move, c);
	}
	move_columns(&move);
	store_reset(store);

	dsa_pointer result = crew_allocate(crew, rows_size(ncolumns));

	if (crew->member == 0)
		memcpy(dsa_get_address(crew->area, result), move.all, rows_size(ncolumns));
	return result;
}

void
store_attach(RowStore *store, dsa_area *area, dsa_pointer rows)
{
	const SharedRows *all = dsa_get_address(area, rows);

	store_reset(store);
	store->count = all->count;
	store->blocks = find_blocks(all, area, store->row_context);
	store->toasted_bytes = dsa_get_address(area, all->toasted_bytes);
	for (int c = 0; c < all->ncolumns; c++)
	{
		const SharedColumn *shared = &all->columns[c];
		StoreColumn *column = &store->columns[c];
		void *lanes = dsa_get_address(area, shared->lanes);

		column->has_value = shared->has_value;
		column->has_toasted = shared->has_toasted;
		column->scaled = shared->scaled;
		column->scale = shared->scale;
		column->min = shared->min;
		column->max = shared->max;
		column->nulls = dsa_get_address(area, shared->nulls);
		column->dictionary = dsa_get_address(area, shared->dictionary);
		if (shared->interned)
			column->codes = lanes;
		else if (lane_width(shared, &column->type) == sizeof(uint32))
			column->offsets = lanes;
		else
			column->lanes = lanes;
	}
}
