/*
 * A hashed subquery of several columns, or of one that in_list.c has no set for.
 *
 * Without a match the result is NULL if a row differs only where either side is NULL. So the
 * subquery's rows are divided by which of their columns are NULL, and each part gets a table for
 * each set of columns that is left to compare, when an outer row first needs it.
 */
#include "exec/expr/tree.h"

#include "vector/group_table.h"

#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#define MAX_COLUMNS 16

/* With more, every outer row takes so many lookups that core's search does as well. */
#define MAX_PARTS 64

/* The tables may always have this much, since even an empty one has buffers for a batch. */
#define MIN_MEMORY ((Size) 1 << 20)

/* Bit i stands for column i. */
typedef int ColumnSet;

typedef struct PartTable
{
	ColumnSet nulls; /* which part */
	ColumnSet compared;
	GroupTable *groups;
} PartTable;

typedef struct InRowsNode
{
	VectorExpr base;
	SubPlanState *subquery;
	VectorExpr *backstop; /* runs the subquery, and serves if the tables outgrow their memory */
	int ncolumns;
	VectorExpr *subjects[MAX_COLUMNS];
	GroupColumn columns[MAX_COLUMNS];

	/* What was built from core's tables, in `memory`. */
	MemoryContext memory;
	bool current;
	List *parts; /* the ColumnSet that is NULL in each; the empty one comes first */
	List *tables;
} InRowsNode;

typedef struct ColumnBuffer
{
	Vector vector;
	Datum values[VECTOR_SIZE];
} ColumnBuffer;

/* Puts a table's next row into its slot. Returns the columns that are NULL, or -1 at the end. */
static ColumnSet
next_row(const InRowsNode *node, TupleHashTable table, TupleHashIterator *iterator)
{
	TupleHashEntry entry = ScanTupleHashTable(table, iterator);
	ColumnSet nulls = 0;

	CHECK_FOR_INTERRUPTS();
	if (entry == NULL)
		return -1;
	slot_getallattrs(ExecStoreMinimalTuple(entry->firstTuple, table->tableslot, false));
	for (int c = 0; c < node->ncolumns; c++)
		nulls |= table->tableslot->tts_isnull[c] << c;
	return nulls;
}

static void
find_parts(InRowsNode *node)
{
	TupleHashTable table = node->subquery->hashnulls;
	TupleHashIterator iterator;
	ColumnSet nulls;

	MemoryContextReset(node->memory);
	node->tables = NIL;
	node->current = true;

	MemoryContext caller = MemoryContextSwitchTo(node->memory);

	node->parts = node->subquery->havehashrows ? list_make1_int(0) : NIL;
	if (node->subquery->havenullrows)
	{
		InitTupleHashIterator(table, &iterator);
		while (list_length(node->parts) <= MAX_PARTS &&
		       (nulls = next_row(node, table, &iterator)) >= 0)
			node->parts = list_append_unique_int(node->parts, nulls);
	}
	MemoryContextSwitchTo(caller);
}

static void
find_groups(const InRowsNode *node, const PartTable *table, const Vector *const *all,
            const Selection *rows, bool create, uint32 *groups)
{
	const Vector *compared[MAX_COLUMNS];
	int count = 0;

	for (int c = 0; c < node->ncolumns; c++)
		if (table->compared >> c & 1)
			compared[count++] = all[c];
	group_table_find_rows(table->groups, compared, rows, create, groups);
}

/* Reads up to a batch of a part's rows, and returns how many. */
static int
read_part(const InRowsNode *node, const PartTable *table, TupleHashTable source,
          TupleHashIterator *iterator, ColumnBuffer *buffers)
{
	const TupleTableSlot *slot = source->tableslot;
	int count = 0;

	for (ColumnSet nulls; count < VECTOR_SIZE && (nulls = next_row(node, source, iterator)) >= 0;)
	{
		for (int c = 0; nulls == table->nulls && c < node->ncolumns; c++)
		{
			const FormData_pg_attribute *type = TupleDescAttr(slot->tts_tupleDescriptor, c);
			Datum value = slot->tts_values[c];

			if (type->attlen == -1 && (table->compared >> c & 1))
				value = PointerGetDatum(PG_DETOAST_DATUM_PACKED(value));
			buffers[c].values[count] =
				type->attbyval ? vector_normalize_datum(value, type->attlen) : value;
		}
		count += nulls == table->nulls;
	}
	return count;
}

static void
fill_table(const InRowsNode *node, const PartTable *table)
{
	TupleHashTable source =
		table->nulls != 0 ? node->subquery->hashnulls : node->subquery->hashtable;
	ColumnBuffer *buffers = palloc(node->ncolumns * sizeof(ColumnBuffer));
	MemoryContext garbage =
		AllocSetContextCreate(node->memory, "columnar IN rows", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(garbage);
	const Vector *vectors[MAX_COLUMNS];
	uint32 groups[VECTOR_SIZE];
	TupleHashIterator iterator;
	Selection rows;

	for (int c = 0; c < node->ncolumns; c++)
	{
		buffers[c].vector = (Vector){.datums = buffers[c].values};
		vectors[c] = &buffers[c].vector;
	}
	InitTupleHashIterator(source, &iterator);
	do
	{
		selection_fill(&rows, read_part(node, table, source, &iterator, buffers));
		if (rows.count > 0)
			find_groups(node, table, vectors, &rows, true, groups);
		MemoryContextReset(garbage);
	} while (rows.count == VECTOR_SIZE);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(garbage);
	pfree(buffers);
}

/* NULL if there is no room for another. */
static const PartTable *
part_table(InRowsNode *node, ColumnSet nulls, ColumnSet compared)
{
	Size limit = Max(get_hash_memory_limit(), MIN_MEMORY);
	GroupColumn columns[MAX_COLUMNS];
	int count = 0;
	ListCell *cell;

	foreach(cell, node->tables)
		if (((PartTable *) lfirst(cell))->nulls == nulls &&
		    ((PartTable *) lfirst(cell))->compared == compared)
			return lfirst(cell);
	if (MemoryContextMemAllocated(node->memory, true) > limit)
		return NULL;
	for (int c = 0; c < node->ncolumns; c++)
		if (compared >> c & 1)
			columns[count++] = node->columns[c];

	MemoryContext caller = MemoryContextSwitchTo(node->memory);
	GroupKeys *keys = group_keys_create(columns, count);
	PartTable *table = palloc(sizeof(PartTable));

	*table = (PartTable){nulls, compared,
	                     group_table_create(keys, keys->nwords * sizeof(uint64), limit)};
	fill_table(node, table);
	node->tables = lappend(node->tables, table);
	MemoryContextSwitchTo(caller);
	return table;
}

/* Decides rows that are all NULL in the same columns, and uses their selection up. */
static bool
look_up(InRowsNode *node, const Vector *const *subjects, ColumnSet nulls, Selection *rows)
{
	int64 *verdicts = expr_buffer(&node->base)->integers;
	bool *unknowns = expr_nulls(&node->base);
	uint32 groups[VECTOR_SIZE] = {0};
	ListCell *cell;

	foreach(cell, node->parts)
	{
		ColumnSet unknown = nulls | lfirst_int(cell);
		ColumnSet compared = ((1 << node->ncolumns) - 1) & ~unknown;
		const PartTable *table =
			compared != 0 ? part_table(node, lfirst_int(cell), compared) : NULL;
		int left = 0;

		if (compared != 0 && table == NULL)
			return false;
		if (compared != 0)
			find_groups(node, table, subjects, rows, false, groups);
		for (int i = 0; i < rows->count; i++)
		{
			int row = rows->rows[i];
			bool found = compared == 0 || groups[i] != GROUP_ABSENT;

			verdicts[row] = found;
			unknowns[row] = found && unknown != 0;
			rows->rows[left] = row;
			left += !found;
		}
		if ((rows->count = left) == 0)
			break;
	}
	return true;
}

/* Takes the rows by their NULL columns. False if it cannot decide them all. */
static bool
look_up_all(InRowsNode *node, const Vector *const *subjects, const Selection *rows)
{
	ColumnSet nulls[VECTOR_SIZE] = {0};
	Selection left;
	Selection alike;

	for (int c = 0; c < node->ncolumns; c++)
		if (subjects[c]->nulls != NULL)
			foreach_row(row, rows)
				nulls[row] |= subjects[c]->nulls[row] << c;
	selection_copy(&left, rows);
	while (left.count > 0)
	{
		ColumnSet first = nulls[left.rows[0]];
		int count = left.count;

		alike.count = left.count = 0;
		for (int i = 0; i < count; i++)
		{
			Selection *to = nulls[left.rows[i]] == first ? &alike : &left;

			to->rows[to->count++] = left.rows[i];
		}
		if ((first == 0 || !node->subquery->subplan->unknownEqFalse) &&
		    !look_up(node, subjects, first, &alike))
			return false;
	}
	return true;
}

static const Vector *
in_rows_eval(VectorExpr *base, Batch *batch, const Selection *rows)
{
	InRowsNode *node = (InRowsNode *) base;
	const SubPlanState *subquery = node->subquery;
	const Vector *subjects[MAX_COLUMNS];

	if (subquery->hashtable == NULL || subquery->planstate->chgParam != NULL)
	{
		node->current = false;
		return expr_eval(node->backstop, batch, rows);
	}
	if (!node->current)
		find_parts(node);
	if (list_length(node->parts) > MAX_PARTS)
		return expr_eval(node->backstop, batch, rows);

	/* The subjects are not evaluated if the subquery has no row. */
	for (int c = 0; node->parts != NIL && c < node->ncolumns; c++)
		subjects[c] = expr_eval(node->subjects[c], batch, rows);
	memset(expr_buffer(base)->integers, 0, batch->size * sizeof(int64));
	memset(expr_nulls(base), false, batch->size);

	MemoryContext caller = MemoryContextSwitchTo(base->scope->batch_memory);
	bool decided = node->parts == NIL || look_up_all(node, subjects, rows);

	MemoryContextSwitchTo(caller);
	if (!decided)
		return expr_eval(node->backstop, batch, rows);

	Vector *result = lanes_set_range(lanes_publish(base->buffer), (LaneRange){0, 1});

	result->nulls = subquery->subplan->unknownEqFalse ? NULL : base->nulls;
	return result;
}

/* False unless one table can hold the values of both sides. */
static bool
describe_column(const OpExpr *test, GroupColumn *column)
{
	Oid left;
	Oid right;

	op_input_types(test->opno, &left, &right);
	column->type = key_type_create(test->opno, test->inputcollid, true);
	get_typlenbyval(exprType(lsecond(test->args)), &column->length, &column->by_value);
	if (column->type->kind == KEY_INTEGER)
		column->length = Max(column->length, get_typlen(exprType(linitial(test->args))));
	return (left == right || column->type->kind == KEY_INTEGER) &&
	       !contain_subplans((Node *) test->args);
}

VectorExpr *
in_rows_compile(ExprScope *scope, SubPlan *subquery)
{
	List *tests = make_ands_implicit((Expr *) subquery->testexpr);
	ListCell *cell;

	if (!subquery->useHashTable || list_length(tests) > MAX_COLUMNS)
		return NULL;

	InRowsNode *node = expr_create(scope, &subquery->xpr, sizeof(InRowsNode), in_rows_eval);

	foreach(cell, tests)
		if (!describe_column(lfirst_node(OpExpr, cell),
		                     &node->columns[foreach_current_index(cell)]))
			return NULL;
	foreach(cell, tests)
		node->subjects[node->ncolumns++] =
			expr_compile(scope, linitial(lfirst_node(OpExpr, cell)->args));
	node->backstop = rowwise_compile_backstop(scope, &subquery->xpr);
	scope->hazards++;
	if (scope->parent == NULL)
		return &node->base;

	/* Preparing the backstop has added its state to the plan node's. */
	node->subquery = llast_node(SubPlanState, scope->parent->subPlan);
	node->memory = AllocSetContextCreate(scope->memory, "columnar IN tables", ALLOCSET_SMALL_SIZES);
	return &node->base;
}
