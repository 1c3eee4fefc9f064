/*
 * Subscripts of arrays and jsonb, and searches for a value in each row's array.
 */
#include "exec/expr/container.h"

#include "exec/expr/call.h"
#include "exec/kernel/array.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

typedef struct ArrayNode
{
	VectorExpr base;
	VectorExpr *array;
	VectorExpr *operand; /* the subscript, or the value that is sought */
	ElementType type;
	bool verdict; /* of a search that finds it */
} ArrayNode;

Const *
subscript_json_path(const SubscriptingRef *expr)
{
	int count = list_length(expr->refupperindexpr);
	Datum *keys = palloc(count * sizeof(Datum));

	if (expr->refcontainertype != JSONBOID || expr->refassgnexpr != NULL)
		return NULL;
	for (int i = 0; i < count; i++)
	{
		const Const *key = list_nth(expr->refupperindexpr, i);

		if (!IsA(key, Const) || key->constisnull)
			return NULL;
		keys[i] = key->consttype == INT4OID
		              ? CStringGetTextDatum(psprintf("%d", DatumGetInt32(key->constvalue)))
		              : key->constvalue;
	}
	return makeConst(
		TEXTARRAYOID, -1, InvalidOid, -1,
		PointerGetDatum(construct_array(keys, count, TEXTOID, -1, false, TYPALIGN_INT)), false,
		false);
}

static const Vector *
element_eval(VectorExpr *base, Batch *batch, const Selection *rows)
{
	ArrayNode *node = (ArrayNode *) base;
	Selection scratch;
	const Vector *arrays = expr_eval(node->array, batch, rows);

	/* The subscript of a NULL array is not evaluated. */
	const Selection *live = select_not_null(arrays, rows, &scratch);
	const Vector *subscripts = expr_eval(node->operand, batch, live);
	LaneBuffer *out = expr_buffer(base);
	bool *nulls = memset(expr_nulls(base), true, batch->size);
	MemoryContext caller = MemoryContextSwitchTo(base->scope->batch_memory);

	live = select_not_null(subscripts, live, &scratch);
	foreach_row(row, live)
	{
		int subscript = DatumGetInt32(vector_datum(subscripts, row));
		Datum value =
			array_get_element(vector_datum(arrays, row), 1, &subscript, -1, node->type.length,
		                      node->type.by_value, node->type.alignment, &nulls[row]);

		out->integers[row] =
			(int64) (base->by_value ? vector_normalize_datum(value, base->type_length) : value);
	}
	MemoryContextSwitchTo(caller);
	lanes_publish(out)->nulls = nulls;
	return &out->vector;
}

VectorExpr *
subscript_compile(ExprScope *scope, SubscriptingRef *expr)
{
	Const *path = subscript_json_path(expr);

	if (path != NULL)
		return &call_create(scope, &expr->xpr, F_JSONB_EXTRACT_PATH, InvalidOid,
		                    list_make2(expr->refexpr, path))
		            ->base;
	if (expr->refassgnexpr != NULL || expr->reflowerindexpr != NIL ||
	    list_length(expr->refupperindexpr) != 1 || !type_is_array(expr->refcontainertype) ||
	    get_typlen(expr->refcontainertype) != -1)
		return NULL;

	ArrayNode *node = expr_create(scope, &expr->xpr, sizeof(ArrayNode), element_eval);

	get_typlenbyvalalign(expr->refelemtype, &node->type.length, &node->type.by_value,
	                     &node->type.alignment);
	node->array = expr_compile(scope, expr->refexpr);
	node->operand = expr_compile(scope, linitial(expr->refupperindexpr));
	return &node->base;
}

static inline Bytes
value_bytes(const Datum *lane, const ElementType *type)
{
	if (type->length < 0)
		return text_bytes(*lane, false);
	return (Bytes){type->by_value ? (const char *) lane : DatumGetPointer(*lane), type->length};
}

static const Vector *
any_element_eval(VectorExpr *base, Batch *batch, const Selection *rows)
{
	ArrayNode *node = (ArrayNode *) base;
	const Vector *values = expr_eval(node->operand, batch, rows);
	const Vector *arrays = expr_eval(node->array, batch, rows);
	LaneBuffer *out = expr_buffer(base);
	bool *nulls = expr_nulls(base);

	foreach_row(row, rows)
	{
		bool found = false;
		bool unknown = true;

		if (!vector_is_null(arrays, row))
		{
			Datum array = arrays->datums[vector_lane(arrays, row)];

			if (vector_is_null(values, row))
				unknown = !array_is_empty(array);
			else
				found = array_holds(
					array, &node->type,
					value_bytes(&values->datums[vector_lane(values, row)], &node->type), &unknown);
		}
		nulls[row] = unknown && !found;
		out->integers[row] = found == node->verdict;
	}
	lanes_publish(out)->nulls = nulls;
	return &out->vector;
}

VectorExpr *
any_element_compile(ExprScope *scope, ScalarArrayOpExpr *expr)
{
	set_sa_opfuncid(expr);

	const Kernel *kernel = kernel_find(expr->opfuncid);
	ElementType type;
	Oid left;
	Oid right;

	/* The estimator tells an equality from other operators, whose operations mean other things. */
	op_input_types(expr->opno, &left, &right);
	if (kernel == NULL || left != right ||
	    !array_type_is_bytewise(left, expr->inputcollid, &type) ||
	    get_oprrest(expr->opno) != (expr->useOr ? F_EQSEL : F_NEQSEL) ||
	    kernel->operation != (expr->useOr ? COMPARE_EQUAL : COMPARE_UNEQUAL))
		return NULL;
	call_check_permission(scope, expr->opfuncid);

	ArrayNode *node = expr_create(scope, &expr->xpr, sizeof(ArrayNode), any_element_eval);

	node->type = type;
	node->verdict = expr->useOr;
	node->operand = expr_compile(scope, linitial(expr->args));
	node->array = expr_compile(scope, lsecond(expr->args));
	return &node->base;
}
