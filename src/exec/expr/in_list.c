/*
 * IN, NOT IN and their ANY and ALL forms, as lookups in a set that is built once from an array or
 * from a hashed subquery. Short constant lists under another operator become an OR or an AND.
 */
#include "exec/expr/call.h"

#include "vector/value_set.h"

#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "miscadmin.h"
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
	VectorExpr *array; /* or else a subquery */
	SubPlanState *subquery;
	VectorExpr *backstop; /* for batches whose values have no keys */
	Oid *types;           /* of the subject and the elements */
	KeyKind kind;
	bool verdict;    /* of a value that is in the list */
	bool never_null; /* the subquery stands for an EXISTS, or NULL is as good as false */

	/* What was built from the elements, in `memory`. */
	MemoryContext memory;
	uint64 scan_number; /* 0 if it is out of date */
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

/* The rows of the subquery's hash table, and a NULL if it had any. */
static int
split_subquery(const InListNode *node, Datum **elements, bool **nulls)
{
	TupleHashTable table = node->subquery->hashtable;
	Size most = (Size) table->hashtab->members + 1;
	TupleHashIterator iterator;
	TupleHashEntry entry;
	int count = 0;

	*elements = MemoryContextAllocHuge(CurrentMemoryContext, most * sizeof(Datum));
	*nulls = palloc0(most);
	InitTupleHashIterator(table, &iterator);
	for (; (entry = ScanTupleHashTable(table, &iterator)) != NULL; count++)
	{
		ExecStoreMinimalTuple(entry->firstTuple, table->tableslot, false);

		Datum value = slot_getattr(table->tableslot, 1, &(*nulls)[count]);
		bool is_varlena = TupleDescAttr(table->tableslot->tts_tupleDescriptor, 0)->attlen == -1;

		(*elements)[count] = is_varlena ? PointerGetDatum(PG_DETOAST_DATUM_PACKED(value)) : value;
		CHECK_FOR_INTERRUPTS();
	}
	(*nulls)[count] = true;
	return count + node->subquery->havenullrows;
}

static ValueSet *
build_set(InListNode *node, const Vector *array)
{
	Datum *elements;
	bool *nulls;
	int count = node->subquery == NULL ? split_array(array->datums[0], &elements, &nulls)
	                                   : split_subquery(node, &elements, &nulls);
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
current_set(InListNode *node, const Vector *array, int scale)
{
	ExprScope *scope = node->base.scope;
	bool lasts = node->subquery != NULL || IsA(node->array->source, Const);
	bool outdated = node->scan_number == 0 || (node->scan_number != scope->scan_number && !lasts);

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

/* An empty list decides even for a NULL subject, and a NULL array for none. */
static bool
has_elements(const InListNode *node, const Vector *array)
{
	return node->subquery != NULL ||
	       (array->nulls == NULL && ARR_NDIM(DatumGetArrayTypeP(array->datums[0])) > 0);
}

/* Finds the rows whose result is not NULL, and those in the list. False if it cannot. */
static pg_noinline bool
look_up(InListNode *node, const Vector *subject, const Vector *array, const Selection *rows,
        Selection *known, Selection *found)
{
	LaneBuffer buffer;

	selection_assign(known, select_not_null(subject, rows, known));
	if (known->count == 0 || !has_elements(node, array))
		return false;

	const Vector *keys = node->kind == KEY_INTEGER
	                         ? compare_keys(node->types[0], subject, known, &buffer)
	                         : lanes_flatten(subject, known, &buffer);

	if (keys == NULL || keys->lanes == LANES_SCALED_WIDE ||
	    current_set(node, array, keys->lanes == LANES_SCALED ? keys->scale : 0) == NULL)
		return false;
	value_set_select(node->set, keys, known, found);
	if (node->never_null)
		selection_assign(known, rows);
	else if (node->has_null)
		selection_assign(known, found);
	return true;
}

static bool
in_list_run(InListNode *node, Batch *batch, const Selection *rows, Selection *known,
            Selection *found)
{
	const SubPlanState *subquery = node->subquery;

	/* The backstop runs the subquery, at first and after its parameters have changed. */
	if (subquery != NULL && (subquery->hashtable == NULL || subquery->planstate->chgParam != NULL))
	{
		node->scan_number = 0;
		return false;
	}

	/* The subject is not evaluated if the subquery has no row. */
	if (subquery != NULL && !subquery->havehashrows)
		return false;

	const Vector *subject = expr_eval(node->subject, batch, rows);
	const Vector *array = node->subquery == NULL ? expr_eval(node->array, batch, rows) : NULL;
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

/* NULL unless the test's operator is `comparison` of values that a set can hold. */
static InListNode *
create_lookup(ExprScope *scope, Expr *source, const OpExpr *test, Comparison comparison)
{
	const Kernel *kernel = kernel_find(test->opfuncid);
	Oid *types;
	int nargs;

	if (kernel == NULL || kernel->operation != (int) comparison ||
	    contain_subplans((Node *) test->args))
		return NULL;
	get_func_signature(test->opfuncid, &types, &nargs);
	if (kernel->family != &kernels_compare && kernel->family != &kernels_uuid_compare &&
	    (kernel->family != &kernels_text_compare ||
	     !text_equality_is_bytewise(types[0], test->inputcollid)))
		return NULL;

	InListNode *node = expr_create(scope, source, sizeof(InListNode), in_list_eval);

	node->base.select = in_list_select;
	node->types = types;
	node->kind = kernel->family == &kernels_compare ? KEY_INTEGER
	             : types[0] == UUIDOID              ? KEY_UUID
	             : types[0] == BPCHAROID            ? KEY_PADDED
	                                                : KEY_BYTES;
	node->verdict = comparison == COMPARE_EQUAL;
	node->subject = expr_compile(scope, linitial(test->args));
	node->backstop = rowwise_compile_backstop(scope, source);
	return node;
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

	OpExpr test = {
		.opfuncid = expr->opfuncid, .inputcollid = expr->inputcollid, .args = expr->args};
	Const *array = lsecond(expr->args);

	if (kernel_find(expr->opfuncid) == NULL || expr_vars(&array->xpr) != NIL)
		return NULL;

	InListNode *node =
		create_lookup(scope, &expr->xpr, &test, expr->useOr ? COMPARE_EQUAL : COMPARE_UNEQUAL);

	if (node != NULL)
	{
		node->array = expr_compile(scope, &array->xpr);
		return &node->base;
	}
	if (IsA(array, Const) && !array->constisnull && expr_is_repeatable(linitial(expr->args)))
		return compile_expanded(scope, expr, array);
	return NULL;
}

VectorExpr *
in_subquery_compile(ExprScope *scope, SubPlan *subquery)
{
	InListNode *node =
		subquery->useHashTable && IsA(subquery->testexpr, OpExpr)
			? create_lookup(scope, &subquery->xpr, (OpExpr *) subquery->testexpr, COMPARE_EQUAL)
			: NULL;

	if (node == NULL)
		return in_rows_compile(scope, subquery);
	scope->hazards++;
	node->never_null = subquery->unknownEqFalse;

	/* Preparing the backstop has added its state to the plan node's. */
	if (scope->parent != NULL)
		node->subquery = llast_node(SubPlanState, scope->parent->subPlan);
	return &node->base;
}
