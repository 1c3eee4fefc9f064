/*
 * CASE, COALESCE, GREATEST, LEAST and NULLIF: each row takes its value from one of several
 * vectors, which are evaluated only for the rows that reach them.
 */
#include "exec/expr/call.h"

#include "vector/arithmetic.h"
#include "vector/dictionary_union.h"

#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

typedef struct Branch
{
	VectorExpr *condition; /* NULL in an ELSE, and outside a CASE */
	VectorExpr *expr;
	const Vector *values; /* for `rows` */
	Selection *rows;
} Branch;

typedef struct ChoiceNode ChoiceNode;

/* Shares the rows out among the branches, and evaluates each for its own. */
typedef void (*SplitMethod)(ChoiceNode *node, Batch *batch, const Selection *rows);

struct ChoiceNode
{
	VectorExpr base;
	SplitMethod split;
	CallNode *comparison; /* of GREATEST, LEAST and NULLIF */

	/* For a type that is passed by reference: the branches' dictionaries and constants as one. */
	DictionaryUnion entries;
	UnionPart *parts;
	uint64 scan_number; /* in whose memory the entries are */

	int nbranches;
	Branch branches[FLEXIBLE_ARRAY_MEMBER];
};

static Selection *
branch_rows(ChoiceNode *node, Branch *branch)
{
	if (branch->rows == NULL)
		expr_allocate_buffer(node->base.scope, (void *) &branch->rows, sizeof(Selection));
	return branch->rows;
}

/* Sets the result's NULLs, and leaves in each branch only the rows that have a value. */
static const bool *
merge_nulls(ChoiceNode *node, const Batch *batch)
{
	bool *nulls = NULL;

	for (Branch *branch = node->branches; branch < node->branches + node->nbranches; branch++)
	{
		if (branch->rows->count == 0 || branch->values->nulls == NULL)
			continue;
		if (nulls == NULL)
			nulls = memset(expr_nulls(&node->base), false, batch->size);
		foreach_row(row, branch->rows)
			nulls[row] = branch->values->nulls[row];
		select_not_null(branch->values, branch->rows, branch->rows);
	}
	return nulls;
}

/* Fails if the branches are numerics that have no one scale in 64 bits. */
static pg_noinline bool
merge_lanes(ChoiceNode *node, bool numeric, LaneBuffer *out)
{
	Vector *result = lanes_publish(out);
	LaneRange range = {PG_INT64_MAX, PG_INT64_MIN};
	bool has_range = numeric || node->base.by_value;
	LaneBuffer buffer;
	int largest = 0;

	/* The branch with most rows comes first, and fills the lanes between its own too. */
	for (int i = 1; i < node->nbranches; i++)
		if (node->branches[i].rows->count > node->branches[largest].rows->count)
			largest = i;
	for (int i = 0; i < node->nbranches; i++)
	{
		const Branch *branch = &node->branches[(largest + i) % node->nbranches];
		const Vector *values = branch->values;

		if (branch->rows->count == 0)
			continue;
		if (numeric)
		{
			values = decimals_load(values, branch->rows, &buffer);
			if (values == NULL || values->lanes != LANES_SCALED ||
			    (result->lanes == LANES_SCALED && result->scale != values->scale))
				return false;
			result->lanes = LANES_SCALED;
			result->scale = values->scale;
		}
		values = lanes_flatten(values, branch->rows, &buffer);
		if (i == 0)
			memcpy(out->integers + branch->rows->rows[0], values->integers + branch->rows->rows[0],
			       selection_span(branch->rows) * sizeof(int64));
		else
			foreach_row(row, branch->rows)
				out->integers[row] = values->integers[row];
		has_range &= values->has_range;
		range = (LaneRange){Min(range.min, values->min), Max(range.max, values->max)};
	}
	if (has_range && range.min <= range.max)
		lanes_set_range(result, range);
	return true;
}

static void
merge_datums(ChoiceNode *node, LaneBuffer *out)
{
	MemoryContext caller = MemoryContextSwitchTo(node->base.scope->batch_memory);

	for (Branch *branch = node->branches; branch < node->branches + node->nbranches; branch++)
		foreach_row(row, branch->rows)
			out->integers[row] = (int64) vector_datum(branch->values, row);
	MemoryContextSwitchTo(caller);
	lanes_publish(out);
}

static bool
is_fixed(const Branch *branch)
{
	return branch->expr != NULL && IsA(branch->expr->source, Const);
}

/* Whether the node's dictionary has every branch's values. With `renew`, it may be made to. */
static bool
has_entries(ChoiceNode *node, bool renew)
{
	const ExprScope *scope = node->base.scope;

	if (node->parts == NULL)
		return false;
	if (node->scan_number != scope->scan_number)
		node->entries =
			(DictionaryUnion){.parent = scope->scan_memory, .length = node->base.type_length};
	node->scan_number = scope->scan_number;
	for (int i = 0; i < node->nbranches; i++)
	{
		const Branch *branch = &node->branches[i];

		node->parts[i].fixed = is_fixed(branch);
		node->parts[i].values = is_fixed(branch) ? &branch->expr->result : branch->values;
		node->parts[i].rows = branch->rows;
	}
	return dictionary_union_covers(&node->entries, node->parts, node->nbranches) ||
	       (renew && dictionary_union_renew(&node->entries, node->parts, node->nbranches,
	                                        scope->batch_memory));
}

/* The branches' rows must be a partition of `rows`. */
static const Vector *
merge_branches(ChoiceNode *node, const Batch *batch, const Selection *rows)
{
	/* Going back and forth between two dictionaries would make consumers start over each time. */
	for (Branch *branch = node->branches; branch < node->branches + node->nbranches; branch++)
		if (branch->rows->count == rows->count &&
		    (branch->values->form != VECTOR_DICTIONARY || !has_entries(node, false)))
			return branch->values;

	LaneBuffer *out = expr_buffer(&node->base);
	const bool *nulls = merge_nulls(node, batch);
	bool numeric = exprType((Node *) node->base.source) == NUMERICOID;

	/* A domain over numeric has scaled lanes too, but is merged as Datums. */
	if (has_entries(node, true))
		out->vector = dictionary_union_vector(&node->entries, node->parts, node->nbranches,
		                                      (uint32 *) out->integers, batch->size);
	else if ((!numeric && !node->base.by_value) || !merge_lanes(node, numeric, out))
		merge_datums(node, out);
	out->vector.nulls = nulls;
	return &out->vector;
}

static void
case_split(ChoiceNode *node, Batch *batch, const Selection *rows)
{
	Selection *open = branch_rows(node, &node->branches[node->nbranches - 1]);

	selection_assign(open, rows);
	for (Branch *branch = node->branches; branch < node->branches + node->nbranches; branch++)
	{
		if (branch->condition != NULL)
		{
			expr_select(branch->condition, batch, open, true, branch_rows(node, branch));
			select_others(branch->rows, open, open);
		}
		branch->values = expr_eval(branch->expr, batch, branch->rows);
	}
}

static void
coalesce_split(ChoiceNode *node, Batch *batch, const Selection *rows)
{
	Branch *last = &node->branches[node->nbranches - 1];
	Selection *open = branch_rows(node, last);

	selection_assign(open, rows);
	for (Branch *branch = node->branches; branch < last; branch++)
	{
		Selection *taken = branch_rows(node, branch);

		branch->values = expr_eval(branch->expr, batch, open);
		selection_assign(taken, select_not_null(branch->values, open, taken));
		select_others(taken, open, open);
	}
	last->values = expr_eval(last->expr, batch, open);
}

/* Of two arguments. The comparison tells whether the second is to replace the first. */
static void
extreme_split(ChoiceNode *node, Batch *batch, const Selection *rows)
{
	Branch *first = &node->branches[0];
	Branch *second = &node->branches[1];

	call_load(node->comparison, batch, rows);
	first->values = node->comparison->call.values[0];
	second->values = node->comparison->call.values[1];
	call_filter(node->comparison, batch, rows, true, branch_rows(node, second));
	select_others(second->rows, rows, branch_rows(node, first));
	select_not_null(first->values, first->rows, first->rows);
	select_others(first->rows, rows, second->rows);
}

static const Vector *
choice_eval(VectorExpr *base, Batch *batch, const Selection *rows)
{
	ChoiceNode *node = (ChoiceNode *) base;

	node->split(node, batch, rows);
	return merge_branches(node, batch, rows);
}

int
expr_eval_parts(VectorExpr *expr, Batch *batch, const Selection *rows, ExprPart *parts)
{
	ChoiceNode *node = (ChoiceNode *) expr;
	int count = 0;

	if (rows->count == 0)
		return 0;
	if (expr->eval != choice_eval || expr->memo != NULL || node->nbranches > EXPR_MAX_PARTS ||
	    exprType((Node *) expr->source) != NUMERICOID)
	{
		parts[0] = (ExprPart){expr_eval(expr, batch, rows), rows};
		return 1;
	}
	node->split(node, batch, rows);
	for (int i = 0; i < node->nbranches; i++)
		if (node->branches[i].rows->count > 0)
			parts[count++] = (ExprPart){node->branches[i].values, node->branches[i].rows};
	return count;
}

static const Vector *
nullif_eval(VectorExpr *base, Batch *batch, const Selection *rows)
{
	CallNode *equality = ((ChoiceNode *) base)->comparison;
	bool *nulls = expr_nulls(base);
	Selection equal_rows;

	call_load(equality, batch, rows);
	call_filter(equality, batch, rows, true, &equal_rows);
	if (equal_rows.count == 0)
		return equality->call.values[0];
	foreach_row(row, rows)
		nulls[row] = vector_is_null(equality->call.values[0], row);
	foreach_row(row, &equal_rows)
		nulls[row] = true;
	base->result = *equality->call.values[0];
	base->result.nulls = nulls;
	return &base->result;
}

static ChoiceNode *
choice_create(ExprScope *scope, Expr *source, int nbranches, SplitMethod split)
{
	ChoiceNode *node =
		expr_create(scope, source, sizeof(ChoiceNode) + nbranches * sizeof(Branch), choice_eval);

	node->split = split;
	node->nbranches = nbranches;
	if (!node->base.by_value && exprType((Node *) source) != NUMERICOID)
		node->parts = palloc0(nbranches * sizeof(UnionPart));
	return node;
}

/* Replaces the CaseTestExpr that a simple CASE compares, under any casts. NULL if there is none. */
static Expr *
substitute_tested(Expr *expr, Expr *tested)
{
	if (IsA(expr, CaseTestExpr))
		return tested;

	Expr *copy = (Expr *) copyObjectImpl(expr);
	Expr **first;

	if (IsA(copy, RelabelType))
		first = &((RelabelType *) copy)->arg;
	else if (IsA(copy, OpExpr))
		first = (Expr **) &linitial(((OpExpr *) copy)->args);
	else if (IsA(copy, FuncExpr) && ((FuncExpr *) copy)->args != NIL)
		first = (Expr **) &linitial(((FuncExpr *) copy)->args);
	else
		return NULL;
	*first = substitute_tested(*first, tested);
	return *first != NULL ? copy : NULL;
}

VectorExpr *
case_compile(ExprScope *scope, CaseExpr *expr)
{
	List *conditions = NIL;
	ListCell *cell;

	/* Each condition gets its own copy of the tested expression. */
	if (expr->arg != NULL && !expr_is_repeatable(expr->arg))
		return NULL;
	foreach(cell, expr->args)
	{
		Expr *condition = lfirst_node(CaseWhen, cell)->expr;

		if (expr->arg != NULL && (condition = substitute_tested(condition, expr->arg)) == NULL)
			return NULL;
		conditions = lappend(conditions, condition);
	}

	ChoiceNode *node = choice_create(scope, &expr->xpr, list_length(conditions) + 1, case_split);

	for (int i = 0; i < list_length(conditions); i++)
	{
		node->branches[i].condition = expr_compile(scope, list_nth(conditions, i));
		node->branches[i].expr =
			expr_compile(scope, list_nth_node(CaseWhen, expr->args, i)->result);
	}
	node->branches[node->nbranches - 1].expr = expr_compile(scope, expr->defresult);
	return &node->base;
}

VectorExpr *
coalesce_compile(ExprScope *scope, CoalesceExpr *expr)
{
	ChoiceNode *node = choice_create(scope, &expr->xpr, list_length(expr->args), coalesce_split);

	for (int i = 0; i < node->nbranches; i++)
		node->branches[i].expr = expr_compile(scope, list_nth(expr->args, i));
	return &node->base;
}

VectorExpr *
extreme_compile(ExprScope *scope, MinMaxExpr *expr)
{
	TypeCacheEntry *type = lookup_type_cache(expr->minmaxtype, TYPECACHE_LT_OPR | TYPECACHE_GT_OPR);
	Oid function = get_opcode(expr->op == IS_GREATEST ? type->lt_opr : type->gt_opr);
	int count = list_length(expr->args);

	if (kernel_find(function) == NULL || count < 2 || count > FUNC_MAX_ARGS)
		return NULL;

	Expr *first = linitial(expr->args);

	if (count > 2)
	{
		MinMaxExpr *others = makeNode(MinMaxExpr);

		*others = *expr;
		others->args = list_truncate(list_copy(expr->args), count - 1);
		first = &others->xpr;
	}

	ChoiceNode *node = choice_create(scope, &expr->xpr, 2, extreme_split);

	node->comparison = call_create(scope, &expr->xpr, function, expr->inputcollid,
	                               list_make2(first, llast(expr->args)));
	return &node->base;
}

VectorExpr *
nullif_compile(ExprScope *scope, NullIfExpr *expr)
{
	ChoiceNode *node = expr_create(scope, &expr->xpr, sizeof(ChoiceNode), nullif_eval);

	set_opfuncid(expr);
	call_check_permission(scope, expr->opfuncid);
	node->comparison =
		call_create(scope, &expr->xpr, expr->opfuncid, expr->inputcollid, expr->args);
	node->comparison->strict = true;
	return &node->base;
}
