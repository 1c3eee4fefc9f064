/*
 * Matches a probe batch against the table.
 *
 * Candidate pairs are formed a batch at a time, and the join's other conditions filter them like
 * any batch. Where each probe row has at most one candidate the pairs keep the probe rows'
 * positions, and the probe side's vectors pass through as they are. No column of either side is
 * touched before a consumer asks for it.
 */
#include "exec/join/match.h"

#include "vector/repeat.h"

#include "miscadmin.h"
#include "utils/memutils.h"

/* The partner of a probe row that matched in an earlier pass. */
#define EARLIER_PARTNER PG_UINT32_MAX

typedef enum OutputShape
{
	OUTPUT_ALIGNED,  /* pairs at the positions of their probe rows */
	OUTPUT_REPEATED, /* pairs whose probe rows are in probe_rows */
	OUTPUT_PARTNERS, /* probe rows with one partner each, which a join above may compare */
	OUTPUT_PROBE,    /* probe rows alone */
	OUTPUT_BUILD     /* build rows alone */
} OutputShape;

struct Matcher
{
	MatcherSpec spec;
	MemoryContext context;
	bool stepwise;
	bool repeats; /* a row of the probe batch may have several candidates */

	Batch *probe;
	Selection active;             /* probe rows that have candidates left */
	uint32 cursors[VECTOR_SIZE];  /* by probe row, its next candidate */
	uint32 partners[VECTOR_SIZE]; /* by probe row, a build row that it matched */
	bool lone_pending;
	int quota; /* of candidates for each probe row in the next round, if one match is enough */
	uint32 next_unmatched;

	Batch output;
	OutputShape shape;
	bool last_output;   /* no later one reads this probe batch */
	Selection deferred; /* pairs of the round that are left for its next outputs */
	bool last_round;
	uint16 probe_rows[VECTOR_SIZE];
	uint32 build_rows[VECTOR_SIZE];
	Repeated **repeated;
	MemoryContext field_memory; /* until the next output; made at first use */
	Vector all_null;
};

static const Vector *
repeat_column(Matcher *matcher, int column)
{
	if (matcher->repeated[column] == NULL)
		matcher->repeated[column] = MemoryContextAlloc(matcher->context, sizeof(Repeated));
	return vector_repeat(batch_column_stored(matcher->probe, column), matcher->probe_rows,
	                     matcher->output.size, matcher->repeated[column]);
}

/* Spares the probe side the rows that no output will read. */
static inline void
narrow_probe(Matcher *matcher)
{
	const Selection *rows = &matcher->output.selection;

	if (matcher->last_output && rows->count < matcher->probe->selection.count)
		selection_copy(&matcher->probe->selection, rows);
}

static const Vector *
load_column(Batch *output, int column)
{
	Matcher *matcher = output->owner;
	bool of_probe = column < matcher->spec.nprobe;

	if (matcher->shape == (of_probe ? OUTPUT_BUILD : OUTPUT_PROBE))
		return &matcher->all_null;
	if (!of_probe)
		return join_table_gather(
			matcher->spec.table, matcher->spec.stored_as[column - matcher->spec.nprobe],
			matcher->shape == OUTPUT_PARTNERS ? matcher->partners : matcher->build_rows,
			&output->selection);
	if (matcher->shape == OUTPUT_REPEATED)
		return repeat_column(matcher, column);
	narrow_probe(matcher);
	return batch_column_stored(matcher->probe, column);
}

/* The table holds no fields; see plan/join_columns.h. */
static const Vector *
load_field(Batch *output, int column, FieldRequest *request)
{
	Matcher *matcher = output->owner;
	const Selection *rows = request->rows;

	if (column >= matcher->spec.nprobe || matcher->shape == OUTPUT_BUILD)
		return NULL;
	if (matcher->shape == OUTPUT_REPEATED)
	{
		if (matcher->field_memory == NULL)
			matcher->field_memory = AllocSetContextCreate(
				matcher->context, "columnar repeated fields", ALLOCSET_DEFAULT_SIZES);
		return vector_repeat_field(matcher->probe, column, request, matcher->probe_rows,
		                           output->size, matcher->field_memory);
	}
	narrow_probe(matcher);
	request->rows = &matcher->probe->selection;

	const Vector *values = batch_field(matcher->probe, column, request);

	request->rows = rows;
	return values;
}

Matcher *
matcher_create(const MatcherSpec *spec)
{
	static const Datum nothing = 0;
	Matcher *matcher = palloc0(sizeof(Matcher));

	matcher->spec = *spec;
	matcher->context = CurrentMemoryContext;
	matcher->repeated = palloc0(spec->nprobe * sizeof(Repeated *));
	batch_init(&matcher->output, spec->nprobe + spec->nbuild, load_column, matcher);
	matcher->output.load_field = load_field;
	vector_set_constant(&matcher->all_null, &nothing, true);
	return matcher;
}

void
matcher_reset(Matcher *matcher)
{
	matcher->active.count = matcher->deferred.count = 0;
	matcher->lone_pending = false;
	matcher->next_unmatched = 1;
}

static void
begin_output(Matcher *matcher, OutputShape shape, int size, bool last)
{
	if (matcher->field_memory != NULL)
		MemoryContextReset(matcher->field_memory);
	matcher->shape = shape;
	matcher->last_output = last;
	matcher->output.size = size;
	memset(matcher->output.columns, 0, matcher->output.ncolumns * sizeof(Vector *));
}

/* Keeps those of `from` that have a candidate to try. */
static void
select_active(Matcher *matcher, const Selection *from)
{
	bool settles = join_stops_at_first_match(matcher->spec.traits);
	int count = from->count;
	int kept = 0;

	for (int i = 0; i < count; i++)
	{
		uint16 row = from->rows[i];

		matcher->active.rows[kept] = row;
		kept += (matcher->cursors[row] != 0) & !(settles & (matcher->partners[row] != 0));
	}
	matcher->active.count = kept;
}

static bool
needs_confirming(const Matcher *matcher)
{
	return matcher->spec.range != NULL && !range_is_exact(matcher->spec.range);
}

static void
find_candidates(Matcher *matcher, const Vector *words)
{
	if (matcher->spec.range != NULL)
		matcher->repeats = range_find(matcher->spec.range, matcher->probe, matcher->cursors);
	else
	{
		join_table_find(matcher->spec.table, words, &matcher->probe->selection, matcher->cursors);
		matcher->repeats = join_table_chains(matcher->spec.table) != NULL;
	}
}

/* The candidate after `id` for a probe row. `next` is the table's chains, if it has them. */
static inline uint32
next_candidate(const Matcher *matcher, const uint32 *next, int row, uint32 id)
{
	return next != NULL ? next[id] : range_next(matcher->spec.range, row);
}

void
matcher_start(Matcher *matcher, Batch *probe, const Vector *words, bool stepwise)
{
	const ProbeHistory *history = matcher->spec.history;
	Selection *rows = &probe->selection;

	matcher->probe = probe;
	matcher->stepwise = stepwise;
	matcher->quota = 1;
	matcher->lone_pending = matcher->spec.traits->probe != LONE_NONE;
	find_candidates(matcher, words);
	if (matcher->lone_pending)
		memset(matcher->partners, 0, probe->size * sizeof(uint32));
	for (int row = 0; history->bits != NULL && row < probe->size; row++)
	{
		uint64 position = history->position + row;

		if (history->bits[position / 8] >> (position % 8) & 1)
			matcher->partners[row] = EARLIER_PARTNER;
	}
	if (join_stops_at_first_match(matcher->spec.traits) &&
	    matcher->spec.conditions->filter == NULL && !needs_confirming(matcher))
	{
		for (int i = 0; i < rows->count; i++)
			matcher->partners[rows->rows[i]] |= matcher->cursors[rows->rows[i]];
		return;
	}
	select_active(matcher, rows);
	if (matcher->spec.traits->probe != LONE_UNMATCHED && history->bits == NULL)
		selection_copy(rows, &matcher->active);
}

/* Pairs each active row with its only candidate. */
static void
pair_aligned(Matcher *matcher)
{
	Selection *active = &matcher->active;

	begin_output(matcher, OUTPUT_ALIGNED, matcher->probe->size, !matcher->lone_pending);
	selection_copy(&matcher->output.selection, active);
	for (int i = 0; i < active->count; i++)
		matcher->build_rows[active->rows[i]] = matcher->cursors[active->rows[i]];
	active->count = 0;
}

/* Pairs active rows with up to `quota` candidates each, until the batch is full. */
static int
pair_chains(Matcher *matcher, int quota)
{
	const uint32 *next = join_table_chains(matcher->spec.table);
	int room = matcher->stepwise ? 1 : VECTOR_SIZE;
	int count = 0;

	for (int i = 0; i < matcher->active.count && count < room; i++)
	{
		uint16 row = matcher->active.rows[i];
		uint32 id = matcher->cursors[row];

		for (int end = Min(count + quota, room); id != 0 && count < end;
		     id = next_candidate(matcher, next, row, id))
		{
			matcher->probe_rows[count] = row;
			matcher->build_rows[count++] = id;
		}
		matcher->cursors[row] = id;
	}
	return count;
}

/*
 * Takes marked rows at a probe row's candidate out of later searches. Other processes may be doing
 * the same. Whichever write stands, it skips marked rows only.
 */
static inline void
unlink_marked(Matcher *matcher, volatile uint32 *next, int row, uint32 id)
{
	if (next != NULL)
	{
		uint32 first = next[id];
		uint32 later = first;

		while (later != 0 && marks_test(matcher->spec.marks, later))
			later = next[later];
		if (later != first)
			next[id] = later;
	}
	else if (marks_test(matcher->spec.marks, id))
		range_drop(matcher->spec.range, row);
}

/*
 * As pair_chains(), where a build row needs no second match. Marked rows are unlinked, so that
 * keys that repeat on both sides do not take quadratic time.
 */
static int
pair_unmarked(Matcher *matcher)
{
	uint32 *next = join_table_chains(matcher->spec.table);
	int room = matcher->stepwise ? 1 : VECTOR_SIZE;
	int count = 0;

	for (int i = 0; i < matcher->active.count && count < room; i++)
	{
		uint16 row = matcher->active.rows[i];
		uint32 id = matcher->cursors[row];

		for (; id != 0 && count < room; id = next_candidate(matcher, next, row, id))
		{
			matcher->probe_rows[count] = row;
			matcher->build_rows[count] = id;
			count += !marks_test(matcher->spec.marks, id);
			unlink_marked(matcher, next, row, id);
		}
		matcher->cursors[row] = id;
	}
	return count;
}

static void
pair_repeated(Matcher *matcher)
{
	int count;

	if (matcher->spec.traits->pairs)
		count = pair_chains(matcher, VECTOR_SIZE);
	else if (join_stops_at_first_match(matcher->spec.traits))
	{
		count = pair_chains(matcher, matcher->quota);
		if (!matcher->spec.conditions->can_throw)
			matcher->quota = Min(2 * matcher->quota, VECTOR_SIZE / matcher->active.count);
	}
	else
		count = pair_unmarked(matcher);
	begin_output(matcher, OUTPUT_REPEATED, count, false);
	selection_fill(&matcher->output.selection, count);
}

/* Notes that the selected pairs match, and leaves those selected that are to be emitted. */
static void
record_matches(Matcher *matcher)
{
	const JoinTraits *traits = matcher->spec.traits;
	Selection *pairs = &matcher->output.selection;
	bool aligned = matcher->shape == OUTPUT_ALIGNED;
	int kept = 0;

	for (int i = 0; traits->probe != LONE_NONE && i < pairs->count; i++)
		matcher->partners[aligned ? pairs->rows[i] : matcher->probe_rows[pairs->rows[i]]] =
			matcher->build_rows[pairs->rows[i]];
	for (int i = 0; traits->build != LONE_NONE && i < pairs->count; i++)
		if (marks_set(matcher->spec.marks, matcher->build_rows[pairs->rows[i]]) &&
		    traits->build == LONE_MATCHED)
			pairs->rows[kept++] = pairs->rows[i];
	if (!traits->pairs)
		pairs->count = kept;
}

/* The selection widens again, so the probe side's must stay as it is, and columns load anew. */
static void
confirm_pairs(Matcher *matcher)
{
	bool last = matcher->last_output;

	matcher->last_output = false;
	range_confirm(matcher->spec.range, &matcher->output,
	              matcher->shape == OUTPUT_REPEATED ? matcher->probe_rows : NULL);
	begin_output(matcher, matcher->shape, matcher->output.size, last);
}

/* Leaves pairs for later if the build side's toasted values are too many to expand at once. */
static void
defer_pairs(Matcher *matcher)
{
	Selection *pairs = &matcher->output.selection;
	int fitting = store_batch_rows(join_table_store(matcher->spec.table), matcher->build_rows,
	                               pairs->rows, pairs->count);

	matcher->deferred.count = pairs->count - fitting;
	if (likely(fitting == pairs->count))
		return;
	memcpy(matcher->deferred.rows, pairs->rows + fitting, matcher->deferred.count * sizeof(uint16));
	pairs->count = fitting;
	matcher->last_round = matcher->last_output;
	matcher->last_output = false;
}

static void
match_round(Matcher *matcher)
{
	CHECK_FOR_INTERRUPTS();
	if (matcher->deferred.count > 0)
	{
		begin_output(matcher, matcher->shape, matcher->output.size, matcher->last_round);
		selection_copy(&matcher->output.selection, &matcher->deferred);
	}
	else if (!matcher->repeats)
		pair_aligned(matcher);
	else
		pair_repeated(matcher);
	defer_pairs(matcher);
	if (needs_confirming(matcher))
		confirm_pairs(matcher);
	if (matcher->spec.conditions->filter != NULL && matcher->output.selection.count > 0)
	{
		expr_scope_next_batch(matcher->spec.conditions->scope);
		filter_apply(matcher->spec.conditions->filter, &matcher->output);
	}
	record_matches(matcher);
	select_active(matcher, &matcher->active);
}

/* Selects the probe rows that first matched in this pass, or that matched in no pass. */
static void
select_lone_rows(Matcher *matcher)
{
	ProbeHistory *history = matcher->spec.history;
	const Selection *rows = &matcher->probe->selection;
	Selection *lone = &matcher->output.selection;
	bool matched = matcher->spec.traits->probe == LONE_MATCHED;
	int kept = 0;

	for (int row = 0; history->bits != NULL && row < matcher->probe->size; row++)
	{
		history->bits[history->position / 8] |= (matcher->partners[row] != 0)
		                                        << (history->position % 8);
		history->position++;
	}
	begin_output(matcher, matched ? OUTPUT_PARTNERS : OUTPUT_PROBE, matcher->probe->size, true);
	for (int i = 0; i < rows->count; i++)
	{
		uint32 partner = matcher->partners[rows->rows[i]];

		lone->rows[kept] = rows->rows[i];
		kept += ((partner != 0) == matched) & (partner != EARLIER_PARTNER);
	}
	lone->count = history->more_passes && !matched ? 0 : kept;
}

Batch *
matcher_next(Matcher *matcher)
{
	while (matcher->active.count > 0 || matcher->deferred.count > 0)
	{
		match_round(matcher);
		if (matcher->output.selection.count > 0)
			return &matcher->output;
	}
	if (!matcher->lone_pending)
		return NULL;
	matcher->lone_pending = false;
	select_lone_rows(matcher);
	return matcher->output.selection.count > 0 ? &matcher->output : NULL;
}

Batch *
matcher_next_unmatched(Matcher *matcher)
{
	uint32 rows = join_table_rows(matcher->spec.table);
	uint32 id = matcher->next_unmatched;
	int count = 0;

	for (; id <= rows && count < VECTOR_SIZE; id++)
	{
		matcher->build_rows[count] = id;
		count += !marks_test(matcher->spec.marks, id);
	}

	int fitting =
		store_batch_rows(join_table_store(matcher->spec.table), matcher->build_rows, NULL, count);

	matcher->next_unmatched = fitting < count ? matcher->build_rows[fitting] : id;
	begin_output(matcher, OUTPUT_BUILD, fitting, false);
	selection_fill(&matcher->output.selection, fitting);
	return count > 0 ? &matcher->output : NULL;
}
