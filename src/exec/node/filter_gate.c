/*
 * A filter that stands in for another behind a gate, and notes whether that removed rows.
 */
#include "exec/node/filter_gate.h"

typedef struct GatedFilter
{
	ColumnFilter base;
	ColumnFilter *filter;
	FilterGate *gate;
} GatedFilter;

static bool
gated_excludes(ColumnFilter *base, const Zone *zone)
{
	GatedFilter *gated = (GatedFilter *) base;
	bool excludes = !gated->gate->closed && gated->filter->excludes(gated->filter, zone);

	gated->gate->thinned |= excludes;
	return excludes;
}

static void
gated_apply(ColumnFilter *base, Batch *batch, int column)
{
	GatedFilter *gated = (GatedFilter *) base;
	int before = batch->selection.count;

	if (!gated->gate->closed)
		gated->filter->apply(gated->filter, batch, column);
	gated->gate->thinned |= batch->selection.count < before;
}

void
filter_gate_push(FilterGate *gate, BatchInput *input, int column, ColumnFilter *filter)
{
	GatedFilter *gated = palloc(sizeof(GatedFilter));

	*gated = (GatedFilter){{.excludes = gated_excludes, .apply = gated_apply}, filter, gate};
	input_push_filter(input, column, &gated->base);

	/* What a node below asks of the stand-in, it asks of the filter. */
	filter->monotonic |= gated->base.monotonic;
}

bool
filter_gate_reuses(FilterGate *gate, bool kept, bool unchanged)
{
	bool thinned = gate->thinned;

	if (unchanged && kept && !thinned)
		return true;
	gate->stays_open |= gate->closed && !kept;
	gate->closed = unchanged && kept && !gate->stays_open;
	gate->thinned = false;
	return false;
}
