/*
 * Judges a scan's quals against zone maps, dictionaries and bloom filters.
 */
#ifndef COLUMNAR_EXEC_SCAN_PRUNE_H
#define COLUMNAR_EXEC_SCAN_PRUNE_H

#include "storage/zone_view.h"

#include "nodes/execnodes.h"

/* Which of a zone's rows pass. */
typedef enum Verdict
{
	VERDICT_NONE,
	VERDICT_SOME, /* or not known */
	VERDICT_ALL
} Verdict;

typedef enum TestKind
{
	TEST_AND,
	TEST_OR,
	TEST_IS_NULL,
	TEST_COMPARE, /* with one value */
	TEST_IN,      /* an array */
	TEST_LIKE,
	TEST_PREFIX,
	TEST_FIELD /* of a path in a jsonb column */
} TestKind;

/* A qual, or a part of one, in the form that zone maps can answer. */
typedef struct ZoneTest
{
	TestKind kind;
	List *parts; /* of AND and OR, or by FieldKind; NULL for one that cannot be answered */
	const struct FieldUse *field;

	int column;        /* of the table, from 0 */
	List *calls;       /* applied to the column before it is compared; see exec/kernel/ordered.h */
	ColumnType type;   /* of what is compared */
	bool negated;      /* IS NOT NULL, or <> */
	bool null_passes;  /* IS NOT TRUE and IS NOT FALSE */
	int strategy;      /* of a btree, with the column on the left */
	FmgrInfo *compare; /* of the column with a value; NULL if the value is one of its type */
	int64 slack;       /* by how much the column's order can differ from that of `compare` */
	bool searchable;   /* a value within the bounds can be looked up in dictionaries */

	/* The value that is compared with, and then the parameters of `calls`. None reads a column. */
	List *operands;
	List *operand_states;
	bool operand_can_throw;
	Bitmapset *params; /* that the operands read */

	/* The first operand's values for this scan, sorted and without NULLs. For a prefix, its range.
	 */
	bool evaluated;
	int count;
	Datum *values;
} ZoneTest;

/*
 * Fills in how a column of type `stored` is ordered, if the btree operator `opno` with the column
 * on its left agrees with that under `collation`. Returns the operator's strategy, or
 * InvalidStrategy.
 */
extern int prune_operator_strategy(Oid opno, Oid collation, Oid stored, ColumnType *type);

/* NULL if zone maps say nothing about the qual. Its Vars are entries of `scan_tlist`. */
extern ZoneTest *prune_compile(Expr *qual, List *scan_tlist);

typedef struct Pruner
{
	PlanState *parent;
	List *tests; /* for each qual, or NULL */
	MemoryContext values;
	MemoryContext bounds; /* those computed for one zone */

	/* While pruner_excludes() runs. */
	const Zone *given;
	int given_column;
} Pruner;

extern Pruner *pruner_create(PlanState *parent, List *scan_tlist);
extern void pruner_rescan(Pruner *pruner);

/*
 * Judges all quals, and sets a bit in *proven for each of the first 64 that every row passes. An
 * operand that can throw is computed only for the first `quals_reached` quals, or where a row is
 * sure to get to it.
 */
extern Verdict pruner_judge(Pruner *pruner, const ZoneView *view, int quals_reached,
                            uint64 *proven);

/* Whether no row passes whose value in a column of the table, counted from 0, lies in the zone. */
extern bool pruner_excludes(Pruner *pruner, int column, const Zone *zone, int quals_reached);

#endif
