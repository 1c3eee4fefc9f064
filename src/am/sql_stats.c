/*
 * columnar.stats(), stripes() and column_stats(). They count what is committed at the moment,
 * and this transaction's own changes.
 */
#include "am/sql.h"

#include "maintain/census.h"
#include "maintain/sweep.h"
#include "storage/options.h"
#include "storage/row.h"

#include "access/htup_details.h"
#include "access/relation.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/snapmgr.h"

/* Counts the rows in chunk groups that start where the ordered ones before them end. */
typedef struct OrderGauge
{
	int column;
	ColumnType type;
	StripeColumn reader;
	bool has_top;
	Datum top;
	int64 ordered_rows;
} OrderGauge;

static void
gauge_group(OrderGauge *gauge, const Zone *zone)
{
	if (zone->nulls < zone->rows)
	{
		if (!zone->has_bounds ||
		    (gauge->has_top && column_type_compare(&gauge->type, zone->min, gauge->top) < 0))
			return;
		if (gauge->has_top && !gauge->type.by_value)
			pfree(DatumGetPointer(gauge->top));
		gauge->top = datumCopy(zone->max, gauge->type.by_value, gauge->type.length);
		gauge->has_top = true;
	}
	gauge->ordered_rows += zone->rows;
}

static void
gauge_stripe(OrderGauge *gauge, const Stripe *stripe)
{
	const SegmentShape *shape = &stripe->header.shape;
	uint32 group_rows = (uint32) shape->vector_rows * shape->group_vectors;

	if (gauge->column >= stripe->header.natts)
		return;

	SegmentReader *reader = stripe_column_open(&gauge->reader, stripe, gauge->column, &gauge->type,
	                                           CurrentMemoryContext);
	const Zone *zone;

	for (int group = 0; group * group_rows < shape->rows && (zone = segment_zone(reader, group));
	     group++)
		gauge_group(gauge, zone);
}

static int64
dead_rows(const Part *part)
{
	return part->hidden - Min(part->running, part->hidden);
}

SQL_FUNCTION(columnar_stats)
{
	Relation rel = sql_open_table(PG_GETARG_OID(0), SQL_MAY_READ, AccessShareLock);
	List *order_by = options_read(RelationGetRelid(rel)).order_by;
	OrderGauge gauge = {.column = order_by != NIL ? linitial_int(order_by) - 1 : 0};
	int64 stored = 0, live = 0, dead = 0, delta = 0, stripes = 0;
	Census census;
	Part part;

	if (order_by != NIL)
		gauge.type = row_column_type(RelationGetDescr(rel), gauge.column);
	census_begin(&census, rel, SnapshotSelf);
	while (census_next(&census, &part))
	{
		stored += part_is_rolled_back(&part) ? 0 : part.rows;
		live += part.rows - part.hidden;
		dead += dead_rows(&part);
		delta += part.entry.kind == ENTRY_DELTA ? part.rows - part.hidden : 0;
		stripes += part.entry.kind == ENTRY_STRIPE;
		if (part.entry.kind == ENTRY_STRIPE && !part_is_rolled_back(&part) &&
		    gauge.type.order != ORDER_NONE)
			gauge_stripe(&gauge, &census.stripe);
	}
	census_end(&census);

	Datum values[] = {
		Int64GetDatum(live),
		Int64GetDatum(dead),
		Int64GetDatum(delta),
		Int64GetDatum(stripes),
		Int64GetDatum((int64) RelationGetNumberOfBlocks(rel) * BLCKSZ),
		Int64GetDatum((int64) sweep_count_free(rel) * BLCKSZ),
		Float8GetDatum(stored > 0 ? Min((double) gauge.ordered_rows / (double) stored, 1) : 1)};
	bool nulls[lengthof(values)] = {[lengthof(values) - 1] = gauge.type.order == ORDER_NONE};
	TupleDesc desc;

	relation_close(rel, AccessShareLock);
	get_call_result_type(fcinfo, NULL, &desc);
	PG_RETURN_DATUM(HeapTupleGetDatum(heap_form_tuple(BlessTupleDesc(desc), values, nulls)));
}

SQL_FUNCTION(columnar_stripes)
{
	Relation rel = sql_open_table(PG_GETARG_OID(0), SQL_MAY_READ, AccessShareLock);
	Census census;
	Part part;

	InitMaterializedSRF(fcinfo, 0);
	census_begin(&census, rel, SnapshotSelf);
	while (census_next(&census, &part))
	{
		Datum values[] = {UInt64GetDatum(part.first),
		                  UInt64GetDatum(part.entry.last),
		                  Int64GetDatum(part.rows),
		                  Int64GetDatum(dead_rows(&part)),
		                  Int64GetDatum(part.marks),
		                  UInt64GetDatum(part.bytes),
		                  BoolGetDatum(part.entry.flags & ENTRY_FROZEN)};

		if (part.entry.kind == ENTRY_STRIPE)
			sql_return_row(fcinfo, values, (bool[lengthof(values)]){false});
	}
	census_end(&census);
	relation_close(rel, AccessShareLock);
	return (Datum) 0;
}

typedef struct ColumnTotals
{
	uint32 encodings;
	uint64 raw_bytes;
	uint64 stored_bytes;
} ColumnTotals;

static void
add_stripe(ColumnTotals *totals, TupleDesc desc, const Stripe *stripe)
{
	for (int i = 0; i < Min(desc->natts, stripe->header.natts); i++)
	{
		ColumnType type = row_column_type(desc, i);
		StripeSegment segment;

		if (TupleDescAttr(desc, i)->attisdropped)
			continue;
		stripe_segment(stripe, i, &segment);

		SegmentIndex *index = segment_index_load(&segment.source, &type, &stripe->header.shape);

		if (index == NULL)
			return;
		totals[i].encodings |= segment_encodings(index);
		totals[i].raw_bytes += segment_raw_bytes(index);
		totals[i].stored_bytes += segment.source.size;
		pfree(index);
	}
}

static Datum
encoding_names(uint32 encodings)
{
	Datum names[32];
	int count = 0;

	for (int bit = 0; bit < (int) lengthof(names); bit++)
		if (encodings >> bit & 1)
			names[count++] = CStringGetTextDatum(segment_encoding_name(bit));
	return PointerGetDatum(construct_array(names, count, TEXTOID, -1, false, TYPALIGN_INT));
}

SQL_FUNCTION(columnar_column_stats)
{
	Relation rel = sql_open_table(PG_GETARG_OID(0), SQL_MAY_READ, AccessShareLock);
	TupleDesc desc = RelationGetDescr(rel);
	ColumnTotals *totals = palloc0(desc->natts * sizeof(ColumnTotals));
	Census census;
	Part part;

	InitMaterializedSRF(fcinfo, 0);
	census_begin(&census, rel, SnapshotAny);
	while (census_next(&census, &part))
		if (part.entry.kind == ENTRY_STRIPE && !part_is_rolled_back(&part))
			add_stripe(totals, desc, &census.stripe);
	census_end(&census);

	for (int i = 0; i < desc->natts; i++)
	{
		Datum values[] = {NameGetDatum(&TupleDescAttr(desc, i)->attname),
		                  encoding_names(totals[i].encodings), UInt64GetDatum(totals[i].raw_bytes),
		                  UInt64GetDatum(totals[i].stored_bytes)};

		if (!TupleDescAttr(desc, i)->attisdropped)
			sql_return_row(fcinfo, values, (bool[lengthof(values)]){false});
	}
	relation_close(rel, AccessShareLock);
	return (Datum) 0;
}
