/*
 * Words for join keys, and the run-time filters that test them.
 */
#include "exec/join/keys.h"

#include "vector/lanes.h"

#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

/* A filter that passes most rows of a sample rests for a while: later rows may differ. */
#define SAMPLE_ROWS (4 * VECTOR_SIZE)
#define USEFUL_PERCENT 80
#define IDLE_BATCHES 96

static bool
renumber_vars(Node *node, void *first_column)
{
	if (node == NULL)
		return false;
	if (IsA(node, Var))
		((Var *) node)->varattno -= *(AttrNumber *) first_column;
	return expression_tree_walker(node, renumber_vars, first_column);
}

JoinKeys *
join_keys_create(PlanState *parent, List *clauses, List *sides, int right, int first_column)
{
	JoinKeys *keys = palloc0(sizeof(JoinKeys));
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "columnar keys", ALLOCSET_DEFAULT_SIZES);

	keys->first_column = (AttrNumber) first_column;
	keys->count = list_length(clauses);
	keys->keys = palloc0(keys->count * sizeof(JoinKey));
	keys->scope = expr_scope_create(parent);
	for (int k = 0; k < keys->count; k++)
	{
		JoinKey *key = &keys->keys[k];
		OpExpr *clause = list_nth_node(OpExpr, clauses, k);
		bool is_right = list_nth_int(sides, k) == right;

		key->expr = copyObjectImpl(list_nth(clause->args, is_right));
		renumber_vars((Node *) key->expr, &keys->first_column);
		while (IsA(key->expr, RelabelType))
			key->expr = ((RelabelType *) key->expr)->arg;
		key->column = IsA(key->expr, Var) ? ((Var *) key->expr)->varattno - 1 : -1;
		key->type = key_type_create(clause->opno, clause->inputcollid, is_right);
		key->compiled = expr_compile(keys->scope, key->expr);
		key->scratch = scratch;
		keys->can_throw |= !expr_is_nothrow(key->expr);
	}
	keys->exact = keys->count == 1 && key_has_word(keys->keys[0].type);
	keys->combined.vector = (Vector){.integers = keys->combined.lanes};
	return keys;
}

List *
join_keys_fallbacks(const JoinKeys *keys)
{
	List *fallbacks = copyObjectImpl(expr_scope_fallbacks(keys->scope));
	AttrNumber back = (AttrNumber) -keys->first_column;

	renumber_vars((Node *) fallbacks, &back);
	return fallbacks;
}

const Vector *
join_key_words(JoinKey *key, const Vector *values, const Selection *rows)
{
	uint64 words[VECTOR_SIZE];

	if (key->type->kind == KEY_INTEGER && values->form == VECTOR_FLAT)
		return values;
	if (key_has_word(key->type))
		key_words(key->type, values, rows, words);
	else
	{
		MemoryContext caller = MemoryContextSwitchTo(key->scratch);

		key_hash_vector(key->type, values, rows, false, words);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(key->scratch);
	}
	for (int i = 0; i < rows->count; i++)
		key->buffer.lanes[rows->rows[i]] = (int64) words[i];
	key->buffer.vector = (Vector){.integers = key->buffer.lanes, .nulls = values->nulls};
	return &key->buffer.vector;
}

static const Vector *
combine_words(JoinKeys *keys, const Vector *earlier, const Vector *words, const Selection *rows)
{
	bool any_null = earlier->nulls != NULL || words->nulls != NULL;
	int64 *lanes = keys->combined.lanes;

	for (int i = 0; i < rows->count; i++)
	{
		int row = rows->rows[i];

		lanes[row] = (int64) (key_hash_word(earlier->integers[row]) + words->integers[row]);
	}
	for (int i = 0; any_null && i < rows->count; i++)
	{
		int row = rows->rows[i];

		keys->nulls[row] = vector_is_null(earlier, row) || vector_is_null(words, row);
	}
	keys->combined.vector = (Vector){.integers = lanes, .nulls = any_null ? keys->nulls : NULL};
	return &keys->combined.vector;
}

/* The words of a key whose values, if they are large, are computed a slice at a time. */
static const Vector *
eval_words(JoinKey *key, ExprScope *scope, Batch *batch)
{
	ExprSlices slices;

	for (expr_slices_begin(&slices, scope, &batch->selection); expr_slices_next(&slices);)
	{
		const Vector *values = expr_eval(key->compiled, batch, slices.rows);

		expr_slices_trim(&slices);

		const Vector *words = join_key_words(key, values, slices.rows);

		if (slices.rows == slices.all)
			return words;
		foreach_row(row, slices.rows)
		{
			key->buffer.lanes[row] = words->integers[row];
			key->nulls[row] = vector_is_null(words, row);
		}
	}
	key->buffer.vector = (Vector){.integers = key->buffer.lanes, .nulls = key->nulls};
	return &key->buffer.vector;
}

const Vector *
join_keys_eval(JoinKeys *keys, Batch *batch)
{
	const Selection *rows = &batch->selection;
	const Vector *result = NULL;

	expr_scope_next_batch(keys->scope);
	for (int k = 0; k < keys->count; k++)
	{
		JoinKey *key = &keys->keys[k];

		if (result != NULL && keys->can_throw && !keys->keeps_nulls)
			word_select_not_null(result, &batch->selection);
		key->words = eval_words(key, keys->scope, batch);
		result = result == NULL ? key->words : combine_words(keys, result, key->words, rows);
	}
	return result != NULL ? result : &keys->combined.vector;
}

static bool
key_filter_excludes(ColumnFilter *base, const Zone *zone)
{
	KeyFilter *filter = (KeyFilter *) base;

	if (filter->set.bits == NULL || (base->monotonic && !filter->set.exact))
		return false;
	if (zone->nulls == zone->rows)
		return true;
	return filter->ordered && zone->has_bounds &&
	       !word_set_overlaps(&filter->set, (int64) zone->min, (int64) zone->max);
}

static void
key_filter_apply(ColumnFilter *base, Batch *batch, int column)
{
	KeyFilter *filter = (KeyFilter *) base;
	Selection *rows = &batch->selection;
	int before = rows->count;

	if (filter->set.bits == NULL || before == 0)
		return;
	if (filter->idle_batches > 0)
	{
		filter->idle_batches--;
		return;
	}
	word_set_select(&filter->set, join_key_words(&filter->key, batch_column(batch, column), rows),
	                rows);
	filter->removed += before - rows->count;
	filter->tested += before;
	filter->passed += rows->count;
	if (filter->tested < SAMPLE_ROWS)
		return;
	if (!base->monotonic && filter->passed * 100 > filter->tested * USEFUL_PERCENT)
		filter->idle_batches = IDLE_BATCHES;
	filter->tested = filter->passed = 0;
}

KeyFilter *
key_filter_create(BatchInput *input, const JoinKey *key)
{
	KeyFilter *filter = palloc0(sizeof(KeyFilter));

	filter->base = (ColumnFilter){.excludes = key_filter_excludes, .apply = key_filter_apply};
	filter->key = *key;
	filter->ordered = key->type->kind == KEY_INTEGER &&
	                  column_type_order(getBaseType(exprType((Node *) key->expr))) == ORDER_SIGNED;
	key_filter_reset(filter);
	input_push_filter(input, key->column, &filter->base);
	return filter;
}

void
key_filter_reset(KeyFilter *filter)
{
	word_set_reset(&filter->set);
	filter->tested = filter->passed = 0;
	filter->idle_batches = 0;
}
