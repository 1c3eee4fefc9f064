/*
 * Each bound is brought into the form "the build row's word is at most the probe row's limit", by
 * complementing both words if it points the other way, and by moving one if it is strict.
 */
#include "exec/join/range.h"

#include "exec/join/range_words.h"
#include "vector/lanes.h"
#include "vector/range_index.h"
#include "vector/word_set.h"

#include "miscadmin.h"
#include "utils/memutils.h"

typedef struct Operand
{
	VectorExpr *compiled;
	RangeWords *words;
	int column;     /* of the scan tuple, if the operand is no more than that; else -1 */
	int64 inverter; /* all ones if the words are complemented, else 0 */
} Operand;

typedef struct Bound
{
	Operand probe;
	Operand build;
	bool or_equal;
	bool exact;
} Bound;

typedef struct RangeFilter
{
	ColumnFilter base;
	RangeSearch *search;
	int column;
} RangeFilter;

struct RangeSearch
{
	RangeSpec spec;
	int nbounds;
	Bound bounds[MAX_JOIN_BOUNDS];
	ExprScope *scope;
	VectorFilter *retest; /* the bounds themselves; NULL if their words are exact */
	MemoryContext scratch;

	bool sorted;
	RangeIndex index;
	MemoryContext index_context;
	Batch stored; /* the table's rows `ids` */
	uint32 ids[VECTOR_SIZE];

	/* By probe row. */
	uint32 positions[VECTOR_SIZE]; /* of its present candidate */
	bool doubtful[VECTOR_SIZE];    /* it has met a candidate that the words leave in doubt */
	int64 limits[VECTOR_SIZE];     /* on the second word */
};

/*
 * An operand of the first bound that is NULL takes its row out. So does one of the second on the
 * probe side. On the build side it gets this word, which only a probe row's highest limit reaches.
 */
#define NO_WORD PG_INT64_MAX

static const Vector *
load_stored_column(Batch *batch, int column)
{
	RangeSearch *search = batch->owner;

	return join_table_gather(search->spec.table,
	                         search->spec.stored_as[column - search->spec.nprobe], search->ids,
	                         &batch->selection);
}

static Operand
compile_operand(RangeSearch *search, const OpExpr *clause, const RangeOperator *op, int side)
{
	Expr *expr = list_nth(clause->args, side);

	while (IsA(expr, RelabelType))
		expr = ((RelabelType *) expr)->arg;
	return (Operand){.compiled = expr_compile(search->scope, expr),
	                 .words = range_words_create(op->domain, op->types[side]),
	                 .column = IsA(expr, Var) && ((Var *) expr)->vartype == op->types[side]
	                               ? ((Var *) expr)->varattno - 1
	                               : -1};
}

RangeSearch *
range_create(const RangeSpec *spec)
{
	RangeSearch *search = palloc0(sizeof(RangeSearch));

	search->spec = *spec;
	search->nbounds = list_length(spec->bounds);
	search->scope = expr_scope_create(spec->parent);
	search->scratch =
		AllocSetContextCreate(CurrentMemoryContext, "columnar bounds", ALLOCSET_DEFAULT_SIZES);
	search->index_context =
		AllocSetContextCreate(CurrentMemoryContext, "columnar range index", ALLOCSET_DEFAULT_SIZES);
	batch_init(&search->stored, spec->nprobe + spec->nbuild, load_stored_column, search);
	for (int b = 0; b < search->nbounds; b++)
	{
		Bound *bound = &search->bounds[b];
		const OpExpr *clause = list_nth_node(OpExpr, spec->bounds, b);
		RangeOperator op = range_operator_of(&clause->xpr);
		int built = list_nth_int(spec->sides, b);

		bound->probe = compile_operand(search, clause, &op, !built);
		bound->build = compile_operand(search, clause, &op, built);
		bound->probe.inverter = bound->build.inverter = op.less == (built == 1) ? -1 : 0;
		bound->or_equal = op.or_equal;
		bound->exact = range_operator_is_exact(&op);
		if (!bound->exact && search->retest == NULL)
			search->retest = filter_compile(search->scope, spec->bounds);
	}
	return search;
}

void
range_reset(RangeSearch *search)
{
	search->sorted = false;
	MemoryContextReset(search->index_context);
	expr_scope_rescan(search->scope);
	for (int b = 0; b < search->nbounds; b++)
	{
		range_words_reset(search->bounds[b].probe.words);
		range_words_reset(search->bounds[b].build.words);
	}
}

bool
range_is_exact(const RangeSearch *search)
{
	return search->retest == NULL;
}

List *
range_fallbacks(const RangeSearch *search)
{
	return list_concat_unique(NIL, expr_scope_fallbacks(search->scope));
}

/* Sets out[row] to the operand's word, and removes the rows where it is NULL. */
static void
eval_words(RangeSearch *search, const Operand *operand, Batch *batch, Selection *rows, int64 *out)
{
	ExprSlices slices;
	Selection all;
	Selection part;

	if (rows->count == 0)
		return;
	selection_copy(&all, rows);
	rows->count = 0;
	expr_scope_next_batch(search->scope);
	for (expr_slices_begin(&slices, search->scope, &all); expr_slices_next(&slices);)
	{
		const Vector *values = expr_eval(operand->compiled, batch, slices.rows);

		expr_slices_trim(&slices);
		selection_copy(&part, slices.rows);
		word_select_not_null(values, &part);

		MemoryContext caller = MemoryContextSwitchTo(search->scratch);

		range_words_eval(operand->words, values, &part, out);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(search->scratch);
		foreach_row(row, &part)
		{
			out[row] ^= operand->inverter;
			rows->rows[rows->count++] = row;
		}
	}
}

/* The same for a probe row's limit. It also removes the rows that no word is within. */
static void
eval_limits(RangeSearch *search, const Bound *bound, Batch *probe, Selection *rows, int64 *out)
{
	int kept = 0;

	eval_words(search, &bound->probe, probe, rows, out);
	if (bound->or_equal)
		return;
	foreach_row(row, rows)
		if (out[row] > PG_INT64_MIN)
		{
			out[row]--;
			rows->rows[kept++] = row;
		}
	rows->count = kept;
}

/* The words of the first `count` of search->ids. Selects those that have one. */
static void
eval_stored(RangeSearch *search, int b, int count, Selection *rows, int64 *words)
{
	CHECK_FOR_INTERRUPTS();
	batch_restart(&search->stored, count);
	selection_fill(rows, count);
	if (b < search->nbounds)
		eval_words(search, &search->bounds[b].build, &search->stored, rows, words);
	else
		memset(words, 0, count * sizeof(int64));
}

static void
sort_table(RangeSearch *search)
{
	uint32 total = join_table_rows(search->spec.table);
	int64 words[VECTOR_SIZE];
	Selection rows;
	MemoryContext caller = MemoryContextSwitchTo(search->index_context);

	range_index_init(&search->index, total);
	MemoryContextSwitchTo(caller);
	for (uint32 done = 0; done < total; done += VECTOR_SIZE)
	{
		int count = (int) Min(total - done, VECTOR_SIZE);

		for (int i = 0; i < count; i++)
			search->ids[i] = done + i + 1;
		eval_stored(search, 0, count, &rows, words);
		foreach_row(row, &rows)
			range_index_add(&search->index, search->ids[row], words[row]);
	}
	MemoryContextSwitchTo(search->index_context);
	range_index_sort(&search->index);
	MemoryContextSwitchTo(caller);
	search->sorted = true;
}

/* Gives the rows up to a position their second words. One that has none loses its number. */
static void
learn_words(RangeSearch *search, uint32 last)
{
	RangeIndex *index = &search->index;
	int64 words[VECTOR_SIZE];
	Selection rows;

	while (index->known < last)
	{
		RangeEntry *entries = index->entries + index->known + 1;
		int count = (int) Min(last - index->known, VECTOR_SIZE);

		for (int i = 0; i < count; i++)
			search->ids[i] = entries[i].id;
		eval_stored(search, 1, count, &rows, words);
		for (int i = 0, next = 0; i < count; i++)
		{
			bool has_word = next < rows.count && rows.rows[next] == i;

			next += has_word;
			entries[i].id = has_word ? entries[i].id : 0;
			range_index_learn(index, has_word ? words[i] : NO_WORD);
		}
	}
}

/* Moves a probe row to its last candidate up to a position, and returns that or 0. */
static inline uint32
find_candidate(RangeSearch *search, int row, uint32 position)
{
	const RangeIndex *index = &search->index;
	int64 limit = search->limits[row];

	position = range_index_search(index, position, limit);
	while (unlikely(position > 0 && index->entries[position].id == 0))
	{
		CHECK_FOR_INTERRUPTS();
		position = range_index_search(index, position - 1, limit);
	}
	if (search->nbounds == 2 && !search->bounds[1].exact)
		search->doubtful[row] |= range_index_second_word(index, position) == limit;
	search->positions[row] = position;
	return index->entries[position].id;
}

/*
 * Sets each row's position to the end of those within its first limit, and leaves those selected
 * that are sure to pass the first bound with some build row. Equal words that are not exact do not
 * tell. Returns up to which position the same is sure of the build rows.
 */
static uint32
apply_first_bound(RangeSearch *search, Batch *probe, Selection *rows)
{
	const RangeIndex *index = &search->index;
	const Bound *bound = &search->bounds[0];
	int64 limits[VECTOR_SIZE];
	int64 highest = PG_INT64_MIN;
	uint32 position = 0;
	int doubt = !bound->exact; /* and no such word is the least integer */
	int kept = 0;

	eval_limits(search, bound, probe, rows, limits);
	foreach_row(row, rows)
	{
		position = search->positions[row] = range_index_prefix(index, limits[row], position);

		bool sure = doubt ? limits[row] > index->entries[1].word : position > 0;

		search->doubtful[row] = doubt && index->entries[position].word == limits[row];
		highest = sure ? Max(highest, limits[row] - doubt) : highest;
		rows->rows[kept] = row;
		kept += sure;
	}
	rows->count = kept;
	return kept > 0 ? range_index_prefix(index, highest, 0) : 0;
}

static void
apply_second_bound(RangeSearch *search, Batch *probe, Selection *rows)
{
	Selection all;
	int next = 0;

	selection_copy(&all, rows);
	eval_limits(search, &search->bounds[1], probe, rows, search->limits);
	if (rows->count == all.count)
		return;
	foreach_row(row, &all)
		if (next < rows->count && rows->rows[next] == row)
			next++;
		else
			search->positions[row] = 0;
}

bool
range_find(RangeSearch *search, Batch *probe, uint32 *heads)
{
	const RangeIndex *index = &search->index;
	bool repeats = false;
	Selection rows;

	if (!search->sorted)
		sort_table(search);
	selection_copy(&rows, &probe->selection);
	foreach_row(row, &rows)
	{
		search->positions[row] = search->nbounds == 0 ? index->count : 0;
		search->limits[row] = search->nbounds < 2 ? 0 : PG_INT64_MAX;
	}

	bool bounded = search->nbounds > 0 && join_table_rows(search->spec.table) > 0;
	uint32 reached = bounded ? apply_first_bound(search, probe, &rows) : 0;

	learn_words(search, search->nbounds < 2 ? index->count : reached);
	if (bounded && search->nbounds == 2)
		apply_second_bound(search, probe, &rows);
	foreach_row(row, &probe->selection)
	{
		heads[row] = find_candidate(search, row, search->positions[row]);

		uint32 position = search->positions[row];

		repeats |= position > 1 &&
		           (position > index->known || index->least[position - 1] <= search->limits[row]);
	}
	return repeats;
}

uint32
range_next(RangeSearch *search, int row)
{
	return find_candidate(search, row, search->positions[row] - 1);
}

void
range_confirm(RangeSearch *search, Batch *pairs, const uint16 *probe_rows)
{
	Selection *rows = &pairs->selection;
	bool passes[VECTOR_SIZE];
	Selection all;

	selection_copy(&all, rows);
	rows->count = 0;
	foreach_row(pair, &all)
	{
		passes[pair] = !search->doubtful[probe_rows != NULL ? probe_rows[pair] : pair];
		rows->rows[rows->count] = pair;
		rows->count += !passes[pair];
	}
	expr_scope_next_batch(search->scope);
	if (rows->count > 0)
		filter_apply(search->retest, pairs);
	foreach_row(pair, rows)
		passes[pair] = true;
	rows->count = 0;
	foreach_row(pair, &all)
	{
		rows->rows[rows->count] = pair;
		rows->count += passes[pair];
	}
}

void
range_drop(RangeSearch *search, int row)
{
	CHECK_FOR_INTERRUPTS();
	if (search->positions[row] <= search->index.known)
		range_index_drop(&search->index, search->positions[row]);
}

/* The highest limit that a bound has for any row of a zone of the filter's column. */
static int64
zone_limit(const RangeFilter *filter, int b, const Zone *zone)
{
	RangeSearch *search = filter->search;
	const Operand *operand = &search->bounds[b].probe;
	bool upper = operand->inverter == 0;

	if (b >= search->nbounds || operand->column != filter->column)
		return PG_INT64_MAX;

	MemoryContext caller = MemoryContextSwitchTo(search->scratch);
	int64 word = range_words_bound(operand->words, upper ? zone->max : zone->min, upper);

	MemoryContextSwitchTo(caller);
	MemoryContextReset(search->scratch);
	return word ^ operand->inverter;
}

/* Rows are not removed one by one, as a monotonic filter would have to: the search does that. */
static bool
filter_excludes(ColumnFilter *base, const Zone *zone)
{
	const RangeFilter *filter = (RangeFilter *) base;
	const RangeIndex *index = &filter->search->index;

	if (!filter->search->sorted || base->monotonic || !zone->has_bounds)
		return false;
	return range_index_search(index, range_index_prefix(index, zone_limit(filter, 0, zone), 0),
	                          zone_limit(filter, 1, zone)) == 0;
}

static void
filter_keep_rows(ColumnFilter *base, Batch *batch, int column)
{
}

void
range_push_filters(RangeSearch *search, BatchInput *probe)
{
	for (int b = 0; b < search->nbounds; b++)
	{
		int column = search->bounds[b].probe.column;

		if (column < 0 || (b > 0 && column == search->bounds[0].probe.column))
			continue;

		RangeFilter *filter = palloc(sizeof(RangeFilter));

		*filter =
			(RangeFilter){{.excludes = filter_excludes, .apply = filter_keep_rows}, search, column};
		input_push_filter(probe, column, &filter->base);
	}
}
