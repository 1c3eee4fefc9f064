/*
 * ColumnarProbe: finds the rows of a table whose keys equal parameters that change with each scan.
 *
 * The first scans read the table, with the parameters as run-time filters. Once they have cost
 * about as much as a hash table would, the node builds one, in memory or on disk. The node's qual
 * tests the keys again, so all that matters here is to miss no row.
 */
#include "exec/join/keys.h"
#include "exec/join/plan.h"
#include "exec/join/probe_file.h"
#include "exec/join/probe_guard.h"
#include "exec/join/table.h"

#include "commands/explain.h"
#include "miscadmin.h"

/* Starting a scan costs as much as testing this many keys. */
#define SCAN_START_ROWS 20000

#define MIN_SCANS 2

typedef enum ProbeMode
{
	PROBE_SCANNING,
	PROBE_IN_MEMORY,
	PROBE_ON_DISK
} ProbeMode;

typedef struct Probe
{
	BatchNode node;
	MemoryContext context;
	BatchInput *input;
	int ncolumns;
	SpillColumn *types; /* of the columns and the word */
	JoinKeys *column_keys;
	JoinKeys *value_keys;
	KeyFilter **filters;

	ProbeGuard *guard;
	bool input_used;
	ProbeMode mode;
	bool started;
	bool finished;
	uint64 scans;
	uint64 scanned_rows; /* that the filters let through */

	JoinTable *table;
	ProbeFile *file;
	uint32 cursor;
	uint32 ids[VECTOR_SIZE];
	Batch found;
	Batch one_row; /* with no columns, to evaluate the parameters for */
} Probe;

static bool
table_would_pay(const Probe *probe)
{
	double spent = (double) (probe->scanned_rows + probe->scans * SCAN_START_ROWS);

	for (int k = 0; k < probe->column_keys->count; k++)
		spent += (double) probe->filters[k]->removed;
	return probe->scans >= MIN_SCANS &&
	       spent > PROBE_BUILD_COST_IN_SCANS * input_state(probe->input)->plan->plan_rows;
}

static void
add_rows(Probe *probe, const Vector *const *columns, const Selection *rows)
{
	Size limit = get_hash_memory_limit();

	if (probe->file != NULL)
		probe_file_add(probe->file, columns, rows);
	else if (!join_table_append(probe->table, columns, rows, limit))
		probe->file = probe_file_create(join_table_store(probe->table), probe->types, limit,
		                                input_state(probe->input)->plan->plan_rows);
}

static void
build_table(Probe *probe)
{
	const Vector **columns = palloc((probe->ncolumns + 1) * sizeof(Vector *));

	probe->table = join_table_create(probe->ncolumns + 1, probe->types, probe->ncolumns);
	for (Batch *batch; (batch = input_next(probe->input)) != NULL;)
	{
		columns[probe->ncolumns] = join_keys_eval(probe->column_keys, batch);
		word_select_not_null(columns[probe->ncolumns], &batch->selection);
		if (batch->selection.count == 0)
			continue;
		for (int c = 0; c < probe->ncolumns; c++)
			columns[c] = batch_column_stored(batch, c);
		add_rows(probe, columns, &batch->selection);
	}
	probe->mode = probe->file != NULL ? PROBE_ON_DISK : PROBE_IN_MEMORY;
	if (probe->file != NULL)
		probe_file_finish(probe->file);
	else
		join_table_index(probe->table, CHAINS_FORWARD);
}

/* Restarts the input, with the parameters as filters or for all its rows. */
static void
restart_input(Probe *probe, bool filtered)
{
	for (int k = 0; k < probe->column_keys->count; k++)
	{
		WordSet *set = &probe->filters[k]->set;
		const Vector *words = probe->value_keys->keys[k].words;

		key_filter_reset(probe->filters[k]);
		if (!filtered)
			continue;
		word_set_measure(set, words, &probe->one_row.selection);
		word_set_allocate(set, BLCKSZ, probe->context);
		word_set_add(set, words->integers, NULL, 1);
	}
	if (probe->input_used)
		input_rescan(probe->input);
	probe->input_used = true;
}

/* False if no row gets to the last key clause, and so none is found. */
static bool
values_are_needed(Probe *probe)
{
	if (probe_guard_is_satisfied(probe->guard))
		return true;
	restart_input(probe, false);
	for (Batch *batch; (batch = input_next(probe->input)) != NULL;)
		if (probe_guard_search(probe->guard, batch))
			return true;
	return false;
}

static void
start_lookup(Probe *probe)
{
	probe->started = true;
	probe->finished = !values_are_needed(probe);
	if (probe->finished)
		return;
	selection_fill(&probe->one_row.selection, 1);

	const Vector *words = join_keys_eval(probe->value_keys, &probe->one_row);

	probe->finished = probe->one_row.selection.count == 0 || vector_is_null(words, 0);
	if (probe->finished)
		return;
	if (probe->mode == PROBE_SCANNING)
	{
		bool build = table_would_pay(probe);

		restart_input(probe, !build);
		if (build)
			build_table(probe);
		else
			probe->scans++;
	}
	if (probe->mode == PROBE_IN_MEMORY)
		join_table_find(probe->table, words, &probe->one_row.selection, &probe->cursor);
	else if (probe->mode == PROBE_ON_DISK)
		probe_file_find(probe->file, words->integers[0]);
}

static const Vector *
load_found_column(Batch *batch, int column)
{
	Probe *probe = batch->owner;

	return join_table_gather(probe->table, column, probe->ids, &batch->selection);
}

/* Batches start small and double, because many consumers stop at the first row. */
static Batch *
next_in_memory(Probe *probe)
{
	const uint32 *next = join_table_chains(probe->table);
	int room = Min(Max(2 * probe->found.size, 32), VECTOR_SIZE);
	int count = 0;

	for (; probe->cursor != 0 && count < room; count++)
	{
		probe->ids[count] = probe->cursor;
		probe->cursor = next != NULL ? next[probe->cursor] : 0;
	}

	int fitting = store_batch_rows(join_table_store(probe->table), probe->ids, NULL, count);

	if (fitting < count)
		probe->cursor = probe->ids[fitting];
	return batch_restart(&probe->found, fitting);
}

static Batch *
probe_next(BatchNode *node)
{
	Probe *probe = (Probe *) node;

	if (!probe->started)
		start_lookup(probe);
	if (probe->finished)
		return NULL;
	if (probe->mode != PROBE_SCANNING)
		return probe->mode == PROBE_IN_MEMORY ? next_in_memory(probe)
		                                      : probe_file_next(probe->file);

	Batch *batch = input_next(probe->input);

	probe->scanned_rows += batch != NULL ? batch->selection.count : 0;
	return batch;
}

static const BatchNodeMethods batch_methods = {.next = probe_next};

static void
probe_begin(CustomScanState *state, EState *estate, int eflags)
{
	Probe *probe = (Probe *) state;
	CustomScan *plan = (CustomScan *) state->ss.ps.plan;
	TupleDesc desc = state->ss.ss_ScanTupleSlot->tts_tupleDescriptor;

	probe->context = CurrentMemoryContext;
	node_begin(&probe->node, &batch_methods);
	probe->input = input_begin(&probe->node, linitial(plan->custom_plans), eflags);
	probe->ncolumns = desc->natts;
	probe->types = palloc((desc->natts + 1) * sizeof(SpillColumn));
	for (int c = 0; c < desc->natts; c++)
		probe->types[c] = spill_column_of(desc, c);
	probe->types[desc->natts] = WORD_COLUMN;

	probe->column_keys =
		join_keys_create(&state->ss.ps, plan->custom_exprs, plan->custom_private, true, 0);
	probe->value_keys =
		join_keys_create(&state->ss.ps, plan->custom_exprs, plan->custom_private, false, 0);
	probe->filters = palloc(probe->column_keys->count * sizeof(KeyFilter *));
	for (int k = 0; k < probe->column_keys->count; k++)
		probe->filters[k] = key_filter_create(probe->input, &probe->column_keys->keys[k]);

	batch_init(&probe->found, desc->natts, load_found_column, probe);
	probe->one_row.size = 1;
	probe->guard = probe_guard_create(&probe->node, plan->custom_exprs);
}

static void
probe_rescan(CustomScanState *state)
{
	Probe *probe = (Probe *) state;

	node_rescan(&probe->node);
	expr_scope_rescan(probe->value_keys->scope);
	probe->started = false;
	probe->found.size = 0;
}

static void
probe_end(CustomScanState *state)
{
	Probe *probe = (Probe *) state;

	if (probe->file != NULL)
		probe_file_close(probe->file);
	input_end(probe->input);
}

static void
probe_explain(CustomScanState *state, List *ancestors, ExplainState *es)
{
	static const char *const tables[] = {
		[PROBE_SCANNING] = "none", [PROBE_IN_MEMORY] = "in memory", [PROBE_ON_DISK] = "on disk"};
	Probe *probe = (Probe *) state;
	CustomScan *plan = (CustomScan *) state->ss.ps.plan;

	node_explain_exprs(&probe->node, "Hash Cond", plan->custom_exprs, ancestors, es);
	node_explain_fallbacks(&probe->node, NIL, ancestors, es);
	if (es->analyze)
		ExplainPropertyText("Table", tables[probe->mode], es);
}

static const CustomExecMethods exec_methods = {
	.CustomName = "ColumnarProbe",
	.BeginCustomScan = probe_begin,
	.ExecCustomScan = node_exec,
	.EndCustomScan = probe_end,
	.ReScanCustomScan = probe_rescan,
	.ExplainCustomScan = probe_explain,
};

static Node *
probe_create_state(CustomScan *plan)
{
	Probe *probe = palloc0(sizeof(Probe));

	NodeSetTag(probe, T_CustomScanState);
	probe->node.css.methods = &exec_methods;
	return (Node *) probe;
}

const CustomScanMethods probe_methods = {"ColumnarProbe", probe_create_state};
