/*
 * Evaluates the aggregates' arguments and drives their kernels.
 */
#include "exec/aggregate/update.h"

#include "vector/lanes.h"
#include "vector/select.h"

#include "miscadmin.h"

/*
 * If a batch has this few groups its rows are listed by group once, and each kernel then adds a
 * group's rows in registers instead of updating the same few states in memory again and again.
 * Listing this many groups costs what one kernel saves.
 */
#define FEW_GROUPS 16
#define GROUPS_PER_UPDATE 4
#define MIN_ROWS_PER_GROUP 16

/* Where the rows of a batch go. */
typedef struct Targets
{
	const Selection *rows;
	char *only; /* the group of all rows if there is no table */

	const GroupTable *table;
	const uint32 *groups;
	bool has_pointers;
	char *pointers[VECTOR_SIZE]; /* by row */

	int nruns; /* 0 if the rows are not listed by group */
	uint32 first_group;
	Selection runs[FEW_GROUPS];
} Targets;

const Selection *
agg_filter_rows(VectorExpr *filter, Batch *batch, const Selection *rows, Selection *passed)
{
	if (filter == NULL)
		return rows;
	expr_filter(filter, batch, rows, passed);
	return passed;
}

SIMD_INLINE void
point_into_chunk_body(char *chunk, uint32 row_size, const uint32 *groups, int count,
                      char **restrict pointers)
{
	for (int i = 0; i < count; i++)
		pointers[i] = chunk + groups[i] * row_size;
}

static SIMD_KERNEL(void, point_into_chunk,
                   (char *chunk, uint32 row_size, const uint32 *groups, int count, char **pointers),
                   (chunk, row_size, groups, count, pointers));

static char *const *
group_pointers(Targets *targets)
{
	const GroupTable table = *targets->table;
	const Selection *rows = targets->rows;
	const uint32 *groups = targets->groups;
	char **pointers = targets->pointers;
	int count = rows->count;

	if (targets->has_pointers)
		return targets->pointers;
	if (rows->rows[count - 1] >= count)
		for (int i = 0; i < count; i++)
			pointers[rows->rows[i]] = group_table_row(&table, groups[i]);
	else if (table.count >> table.chunk_bits == 0)
		point_into_chunk(table.chunks[0], table.row_size, groups, count, pointers);
	else
		for (int i = 0; i < count; i++)
			pointers[i] = group_table_row(&table, groups[i]);
	if (group_table_is_large(&table) && !table.blind)
		for (int i = 0; i < count; i++)
			__builtin_prefetch(pointers[rows->rows[i]] + table.row_size - 1, 1);
	targets->has_pointers = true;
	return targets->pointers;
}

/* How many group numbers there are from the least to the greatest, if they are few. */
SIMD_INLINE uint32
span_groups_body(const uint32 *groups, int count, uint32 *least)
{
	uint32 min = Min(groups[0], groups[count - 1]);
	uint32 max = Max(groups[0], groups[count - 1]);

	if (max - min >= FEW_GROUPS)
		count = 0;
	for (int i = 0; i < count; i++)
	{
		min = Min(min, groups[i]);
		max = Max(max, groups[i]);
	}
	*least = min;
	return max - min + 1;
}

static SIMD_KERNEL(uint32, span_groups, (const uint32 *groups, int count, uint32 *least),
                   (groups, count, least));

static void
list_runs(Targets *targets)
{
	const Selection *rows = targets->rows;
	const uint32 *groups = targets->groups;
	uint32 first = targets->first_group;
	uint32 codes[VECTOR_SIZE];
	int count = rows->count;

	for (int i = 0; i < count; i++)
		codes[i] = groups[i] - first;
	for (int run = 0; run < targets->nruns; run++)
		select_codes_by_place(codes, 1U << run, rows, &targets->runs[run]);
}

static void
run_kernel(const Accumulator *accumulator, const Vector *const *args, const Selection *rows,
           Targets *targets)
{
	const AggKernel *kernel = accumulator->kernel;
	AggInput input = {args, rows->rows, rows->count};

	if (targets->table == NULL)
		kernel->add(accumulator, targets->only + accumulator->offset, &input);
	else if (targets->nruns == 0 || rows->count != targets->rows->count || kernel->merge == NULL)
		kernel->scatter(accumulator, group_pointers(targets), &input);
	else
		for (int run = 0; run < targets->nruns; run++)
		{
			char *group = group_table_row(targets->table, targets->first_group + run);

			input.rows = targets->runs[run].rows;
			input.count = targets->runs[run].count;
			if (input.count > 0)
				kernel->add(accumulator, group + accumulator->offset, &input);
		}
}

static void
add_values(const Accumulator *accumulator, ExprPart part, Targets *targets)
{
	Selection present;
	LaneBuffer flat;
	const Selection *rows = select_not_null(part.values, part.rows, &present);

	if (rows->count == 0)
		return;
	if (accumulator->kernel->wants_flat)
		part.values = lanes_flatten(part.values, rows, &flat);
	run_kernel(accumulator, &part.values, rows, targets);
}

/* Adds the rows of one slice. */
static void
add_slice(const AggUpdate *update, Batch *batch, ExprSlices *slices, Targets *targets)
{
	const Accumulator *accumulator = update->accumulator;
	const Vector *args[FUNC_MAX_ARGS];

	Assert(update->nargs >= 0 && update->nargs <= FUNC_MAX_ARGS);
	for (int a = 0; a < update->nargs; a++)
		args[a] = accumulator->kernel == &agg_count
		              ? expr_eval_stored(update->args[a], batch, slices->rows)
		              : expr_eval(update->args[a], batch, slices->rows);
	expr_slices_trim(slices);
	if (update->nargs == 0 || accumulator->kernel->takes_nulls)
		run_kernel(accumulator, args, slices->rows, targets);
	else
		add_values(accumulator, (ExprPart){args[0], slices->rows}, targets);
}

/* The same for an exact total, which does not depend on the order of its terms. */
static void
add_slice_in_parts(const AggUpdate *update, Batch *batch, ExprSlices *slices, Targets *targets)
{
	ExprPart parts[EXPR_MAX_PARTS];
	int nparts = expr_eval_parts(update->args[0], batch, slices->rows, parts);
	int offered = slices->rows->count;
	Selection done;

	expr_slices_trim(slices);
	for (int p = 0; p < nparts; p++)
	{
		if (slices->rows->count < offered)
		{
			selection_copy(&done, parts[p].rows);
			selection_end_at(&done, slices->rows->rows[slices->rows->count - 1] + 1);
			parts[p].rows = &done;
		}
		add_values(update->accumulator, parts[p], targets);
	}
}

static void
apply_update(const AggUpdate *update, Batch *batch, Targets *targets)
{
	Selection passed;
	const Selection *rows = agg_filter_rows(update->filter, batch, targets->rows, &passed);
	ExprSlices slices;

	for (expr_slices_begin(&slices, update->scope, rows); expr_slices_next(&slices);)
		if (update->nargs > 0 && update->accumulator->kernel->add_total != NULL &&
		    !expr_is_column(update->args[0]))
			add_slice_in_parts(update, batch, &slices, targets);
		else
			add_slice(update, batch, &slices, targets);
}

static void
apply_updates(List *updates, Batch *batch, Targets *targets)
{
	ListCell *cell;

	foreach(cell, updates)
	{
		CHECK_FOR_INTERRUPTS();
		apply_update(lfirst(cell), batch, targets);
	}
}

void
agg_update_groups(List *updates, Batch *batch, const Selection *rows, const GroupTable *table,
                  const uint32 *groups)
{
	Targets targets;

	if (updates == NIL)
		return;

	/* Keys that follow the order of the rows, such as days, give few groups in each batch. */
	int span = (int) span_groups(groups, rows->count, &targets.first_group);

	if (span == 1)
	{
		agg_update_group(updates, batch, rows, group_table_row(table, targets.first_group));
		return;
	}
	targets.rows = rows;
	targets.table = table;
	targets.groups = groups;
	targets.has_pointers = false;
	targets.nruns = 0;
	if (span <= Min(list_length(updates) * GROUPS_PER_UPDATE, FEW_GROUPS) &&
	    rows->count >= span * MIN_ROWS_PER_GROUP)
	{
		targets.nruns = span;
		list_runs(&targets);
	}
	apply_updates(updates, batch, &targets);
}

void
agg_update_group(List *updates, Batch *batch, const Selection *rows, char *group)
{
	Targets targets;

	targets.rows = rows;
	targets.only = group;
	targets.table = NULL;
	apply_updates(updates, batch, &targets);
}

static bool
takes_minimum(const AggKernel *kernel)
{
	return kernel == &agg_integer_min || kernel == &agg_float_min || kernel == &agg_numeric_min;
}

static bool
takes_maximum(const AggKernel *kernel)
{
	return kernel == &agg_integer_max || kernel == &agg_float_max || kernel == &agg_numeric_max;
}

bool
agg_kernel_takes_zones(const AggKernel *kernel)
{
	return kernel->add_total != NULL || takes_minimum(kernel) || takes_maximum(kernel);
}

bool
agg_updates_take_zones(List *updates)
{
	ListCell *cell;

	foreach(cell, updates)
	{
		const AggUpdate *update = lfirst(cell);

		if (update->filter != NULL || (update->nargs > 0 && update->column < 0) ||
		    !agg_kernel_takes_zones(update->accumulator->kernel))
			return false;
	}
	return true;
}

static bool
zone_suffices(const AggKernel *kernel, const Zone *zone)
{
	if (zone == NULL)
		return false;
	if (kernel == &agg_count || zone->nulls == zone->rows)
		return true;
	return kernel->add_total != NULL ? zone->has_sum : zone->has_bounds && zone->exact;
}

static void
add_zone(const Accumulator *accumulator, void *state, const Zone *zone)
{
	const AggKernel *kernel = accumulator->kernel;

	if (zone->nulls == zone->rows)
		return;
	if (kernel->add_total != NULL)
	{
		kernel->add_total(accumulator, state, zone->rows - zone->nulls, zone->sum, zone->sum_scale);
		return;
	}

	const Vector bound = {.datums = takes_minimum(kernel) ? &zone->min : &zone->max};
	const Vector *arg = &bound;
	const uint16 row = 0;

	kernel->add(accumulator, state, &(AggInput){&arg, &row, 1});
}

bool
agg_update_from_zones(List *updates, uint32 rows, const Zone *const *zones, char *group)
{
	const Zone whole_rows = {.rows = rows};
	ListCell *cell;

	foreach(cell, updates)
	{
		const AggUpdate *update = lfirst(cell);

		if (update->nargs > 0 && !zone_suffices(update->accumulator->kernel, zones[update->column]))
			return false;
	}
	foreach(cell, updates)
	{
		const AggUpdate *update = lfirst(cell);

		add_zone(update->accumulator, group + update->accumulator->offset,
		         update->nargs > 0 ? zones[update->column] : &whole_rows);
	}
	return true;
}
