/*
 * ColumnarCteScan: reads a CTE's rows as batches.
 *
 * Below a Gather, the leader computes the whole CTE before the workers start, with workers of its
 * own if its plan has them. So no process ever waits for another here.
 */
#include "exec/cte/node.h"

#include "exec/cte/rows.h"
#include "exec/expr/effects.h"

#include "commands/explain.h"

typedef struct SharedCte
{
	CteFiles files;
	pg_atomic_uint32 claims;
} SharedCte;

typedef struct CteNode
{
	BatchNode base;
	CteRows *rows;
	CteCursor *cursor;
	SharedCte *shared;
	bool started;
} CteNode;

static Node *
plan_private(const CustomScanState *state, CtePrivate entry)
{
	return list_nth(((CustomScan *) state->ss.ps.plan)->custom_private, entry);
}

static Batch *
cte_next(BatchNode *base)
{
	CteNode *node = (CteNode *) base;

	if (!node->started)
	{
		bool divided =
			node->shared != NULL && boolVal(plan_private(&base->css, CTE_PRIVATE_DIVIDED));

		cte_cursor_restart(node->cursor, divided ? &node->shared->claims : NULL);
		node->started = true;
	}
	return cte_cursor_next(node->cursor, node_is_read_in_full(base));
}

static void
cte_begin(CustomScanState *state, EState *estate, int eflags)
{
	static const BatchNodeMethods methods = {.next = cte_next};
	CteNode *node = (CteNode *) state;
	int plan_id = intVal(plan_private(state, CTE_PRIVATE_PLAN));
	Datum *link = &estate->es_param_exec_vals[intVal(plan_private(state, CTE_PRIVATE_PARAM))].value;

	node_begin(&node->base, &methods);
	if (DatumGetPointer(*link) == NULL)
		*link =
			PointerGetDatum(cte_rows_create(estate, list_nth(estate->es_subplanstates, plan_id - 1),
		                                    (List *) plan_private(state, CTE_PRIVATE_COLUMNS),
		                                    state->ss.ss_ScanTupleSlot->tts_tupleDescriptor));
	node->rows = (CteRows *) DatumGetPointer(*link);
	node->cursor = cte_cursor_create(node->rows);
}

static void
cte_end(CustomScanState *state)
{
	cte_cursor_end(((CteNode *) state)->cursor);
}

/* The CTE reads no parameter that could change, so its rows stay. */
static void
cte_rescan(CustomScanState *state)
{
	CteNode *node = (CteNode *) state;

	node_rescan(&node->base);
	node->started = false;
}

/* The CTE's plan must run now: while the segment is filled, the EState points to its area. */
static Size
cte_estimate_dsm(CustomScanState *state, ParallelContext *context)
{
	cte_rows_publish(((CteNode *) state)->rows);
	return sizeof(SharedCte);
}

static void
cte_initialize_dsm(CustomScanState *state, ParallelContext *context, void *memory)
{
	CteNode *node = (CteNode *) state;

	node->shared = memory;
	node->shared->files = cte_rows_publish(node->rows);
	pg_atomic_init_u32(&node->shared->claims, 0);
}

static void
cte_reinitialize_dsm(CustomScanState *state, ParallelContext *context, void *memory)
{
	CteNode *node = (CteNode *) state;

	node->shared = memory;
	pg_atomic_write_u32(&node->shared->claims, 0);
}

static void
cte_initialize_worker(CustomScanState *state, shm_toc *toc, void *memory)
{
	CteNode *node = (CteNode *) state;

	node->shared = memory;
	cte_rows_attach(node->rows, node->shared->files);
}

static void
cte_shutdown(CustomScanState *state)
{
	((CteNode *) state)->shared = NULL;
}

static void
cte_explain(CustomScanState *state, List *ancestors, ExplainState *es)
{
	CteNode *node = (CteNode *) state;
	uint64 file_bytes = cte_rows_file_bytes(node->rows);

	ExplainPropertyText("CTE Name", strVal(plan_private(state, CTE_PRIVATE_NAME)), es);
	node_explain_fallbacks(&node->base, NIL, ancestors, es);
	if (!es->analyze)
		return;
	ExplainPropertyUInteger("Memory Usage", "kB", (cte_rows_memory_bytes(node->rows) + 1023) / 1024,
	                        es);
	if (es->format != EXPLAIN_FORMAT_TEXT || file_bytes > 0)
		ExplainPropertyUInteger("Disk Usage", "kB", (file_bytes + 1023) / 1024, es);
}

static const CustomExecMethods exec_methods = {
	.CustomName = EFFECTS_CTE_SCAN,
	.BeginCustomScan = cte_begin,
	.ExecCustomScan = node_exec,
	.EndCustomScan = cte_end,
	.ReScanCustomScan = cte_rescan,
	.EstimateDSMCustomScan = cte_estimate_dsm,
	.InitializeDSMCustomScan = cte_initialize_dsm,
	.ReInitializeDSMCustomScan = cte_reinitialize_dsm,
	.InitializeWorkerCustomScan = cte_initialize_worker,
	.ShutdownCustomScan = cte_shutdown,
	.ExplainCustomScan = cte_explain,
};

static Node *
cte_create_state(CustomScan *plan)
{
	CteNode *node = palloc0(sizeof(CteNode));

	NodeSetTag(node, T_CustomScanState);
	node->base.css.methods = &exec_methods;
	return (Node *) node;
}

const CustomScanMethods cte_scan_methods = {EFFECTS_CTE_SCAN, cte_create_state};
