/*
 * IN, NOT IN and their ANY and ALL forms, as lookups in a set that is built once per scan. Short
 * constant lists under another operator become an OR or an AND.
 */
#include "exec/kernel.h"

#include "vector/value_set.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "utils/array.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#define MAX_EXPANDED_ELEMENTS 32

typedef struct InListNode
{
	VectorExpr base;
	VectorExpr *subject;
	VectorExpr *array;
	VectorExpr *backstop; /* for batches whose values have no keys */
	Oid *types;           /* of the subject and the elements */
	KeyKind kind;
	bool verdict; /* of a value that is in the list */

	/* What was built from the array, in `memory`. */
	MemoryContext memory;
	uint64 scan_number;
	int scale;
	ValueSet *set; /* NULL if an element has no key */
	bool has_null;
} InListNode;

static int
split_array(Datum datum, Datum **elements, bool **nulls)
{
	ArrayType *array = DatumGetArrayTypeP(datum);
	int16 length;
	bool by_value;
	char alignment;
	int count;

	get_typlenbyvalalign(ARR_ELEMTYPE(array), &length, &by_value, &alignment);
	deconstruct_array(array, ARR_ELEMTYPE(array), length, by_value, alignment, elements, nulls,
	                  &count);
	return count;
}

static ValueSet *
build_set(InListNode *node, Datum array)
{
	Datum *elements;
	bool *nulls;
	int count = split_array(array, &elements, &nulls);
	int kept = 0;

	node->has_null = false;
	for (int i = 0; i < count; i++)
	{
		Vector element = {.form = VECTOR_CONSTANT, .datums = &elements[i]};
		LaneRange keys;

		if (nulls[i])
			node->has_null = true;
		else if (node->kind != KEY_INTEGER)
			elements[kept++] = elements[i];
		else if (!compare_locate(node->types[0], node->scale, node->types[1], &element, &keys) ||
		         keys.min < keys.max)
			return NULL;
		else if (keys.min == keys.max && keys.min == (int64) keys.min)
			elements[kept++] = (Datum) keys.min;
	}
	return value_set_create(node->kind, elements, kept);
}

static const ValueSet *
current_set(InListNode *node, Datum array, int scale)
{
	ExprScope *scope = node->base.scope;
	bool outdated = node->scan_number == 0 ||
	                (node->scan_number != scope->scan_number && !IsA(node->array->source, Const));

	if (outdated || node->scale != scale)
	{
		if (node->memory == NULL)
			node->memory =
				AllocSetContextCreate(scope->memory, "columnar IN list", ALLOCSET_SMALL_SIZES);
		MemoryContextReset(node->memory);

		MemoryContext caller = MemoryContextSwitchTo(node->memory);

		node->scale = scale;
		node->set = build_set(node, array);
		node->scan_number = scope->scan_number;
		MemoryContextSwitchTo(caller);
	}
	return node->set;
}

/* Finds the rows whose result is not NULL, and those in the list. False if it takes the backstop.
 */
static pg_noinline bool
look_up(InListNode *node, const Vector *subject, const Vector *array, const Selection *rows,
        Selection *known, Selection *found)
{
	LaneBuffer buffer;

	selection_assign(known, select_not_null(subject, rows, known));

	/* An empty array decides even for a NULL subject, and a NULL array for none. */
	if (known->count == 0 || array->nulls != NULL ||
	    ARR_NDIM(DatumGetArrayTypeP(array->datums[0])) == 0)
		return false;

	const Vector *keys = node->kind == KEY_INTEGER
	                         ? compare_keys(node->types[0], subject, known, &buffer)
	                         : lanes_flatten(subject, known, &buffer);

	if (keys == NULL || keys->lanes == LANES_SCALED_WIDE ||
	    current_set(node, array->datums[0], keys->lanes == LANES_SCALED ? keys->scale : 0) == NULL)
		return false;
	value_set_select(node->set, keys, known, found);
	if (node->has_null)
		selection_assign(known, found);
	return true;
}

static bool
in_list_run(InListNode *node, Batch *batch, const Selection *rows, Selection *known,
            Selection *found)
{
	const Vector *subject = expr_eval(node->subject, batch, rows);
	const Vector *array = expr_eval(node->array, batch, rows);
	MemoryContext caller = MemoryContextSwitchTo(node->base.scope->batch_memory);
	bool done = look_up(node, subject, array, rows, known, found);

	MemoryContextSwitchTo(caller);
	return done;
}

static void
in_list_select(VectorExpr *base, Batch *batch, const Selection *rows, bool want, Selection *out)
{
	InListNode *node = (InListNode *) base;
	Selection known;
	Selection found;

	if (!in_list_run(node, batch, rows, &known, &found))
		expr_select(node->backstop, batch, rows, want, out);
	else if (want == node->verdict)
		selection_assign(out, &found);
	else
		select_others(&found, &known, out);
}

static const Vector *
in_list_eval(VectorExpr *base, Batch *batch, const Selection *rows)
{
	InListNode *node = (InListNode *) base;
	Selection known;
	Selection found;

	if (!in_list_run(node, batch, rows, &known, &found))
		return expr_eval(node->backstop, batch, rows);

	Vector *result = expr_set_verdicts(base, batch, &found, node->verdict);

	if (known.count < rows->count)
	{
		result->nulls = memset(expr_nulls(base), true, batch->size);
		foreach_row(row, &known)
			base->nulls[row] = false;
	}
	return result;
}

static VectorExpr *
compile_lookup(ExprScope *scope, ScalarArrayOpExpr *expr, const Kernel *kernel)
{
	InListNode *node = expr_create(scope, &expr->xpr, sizeof(InListNode), in_list_eval);
	int nargs;

	get_func_signature(expr->opfuncid, &node->types, &nargs);
	if (kernel->family == &kernels_compare)
		node->kind = KEY_INTEGER;
	else if (text_equality_is_bytewise(node->types[0], expr->inputcollid))
		node->kind = node->types[0] == BPCHAROID ? KEY_PADDED : KEY_BYTES;
	else
		return NULL;
	node->base.select = in_list_select;
	node->verdict = expr->useOr;
	node->subject = expr_compile(scope, linitial(expr->args));
	node->array = expr_compile(scope, lsecond(expr->args));
	node->backstop = rowwise_compile_backstop(scope, &expr->xpr);
	return &node->base;
}

static VectorExpr *
compile_expanded(ExprScope *scope, ScalarArrayOpExpr *expr, const Const *array)
{
	Datum *elements;
	bool *nulls;
	int count = split_array(array->constvalue, &elements, &nulls);
	Oid type = get_base_element_type(array->consttype);
	List *tests = NIL;

	if (count == 0 || count > MAX_EXPANDED_ELEMENTS)
		return NULL;
	for (int i = 0; i < count; i++)
	{
		Const *element = makeConst(type, -1, array->constcollid, get_typlen(type), elements[i],
		                           nulls[i], get_typbyval(type));

		tests = lappend(tests, make_opclause(expr->opno, BOOLOID, false, linitial(expr->args),
		                                     &element->xpr, InvalidOid, expr->inputcollid));
	}
	return logic_compile(scope,
	                     (BoolExpr *) makeBoolExpr(expr->useOr ? OR_EXPR : AND_EXPR, tests, -1));
}

VectorExpr *
in_list_compile(ExprScope *scope, ScalarArrayOpExpr *expr)
{
	set_sa_opfuncid(expr);

	const Kernel *kernel = kernel_find(expr->opfuncid);
	Const *array = lsecond(expr->args);

	if (kernel == NULL || contain_subplans((Node *) expr) || expr_vars(&array->xpr) != NIL)
		return NULL;
	if ((kernel->family == &kernels_compare || kernel->family == &kernels_text_compare) &&
	    kernel->operation == (expr->useOr ? COMPARE_EQUAL : COMPARE_UNEQUAL))
		return compile_lookup(scope, expr, kernel);
	if (IsA(array, Const) && !array->constisnull && expr_is_repeatable(linitial(expr->args)))
		return compile_expanded(scope, expr, array);
	return NULL;
}
