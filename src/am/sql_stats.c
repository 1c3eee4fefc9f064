/*
 * columnar.stats(), table_status(), stripes() and column_stats(). They count what is committed at
 * the moment, and this transaction's own changes.
 */
#include "am/am.h"
#include "am/sql.h"

#include "maintain/census.h"
#include "maintain/compact_time.h"
#include "maintain/sweep.h"
#include "storage/load.h"
#include "storage/options.h"
#include "storage/row.h"
#include "storage/stripe_order.h"

#include "access/htup_details.h"
#include "access/relation.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "storage/lmgr.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/snapmgr.h"

/* Counts the rows in chunk groups that start where the ordered ones before them end. */
typedef struct OrderGauge
{
	int column;
	bool descending;
	ColumnType type;
	StripeColumn reader;
	bool has_end;
	Datum end;
	int64 ordered_rows;

	/* The rows in stripes that are each sorted by these keys. */
	List *keys;
	int64 sorted_rows;
} OrderGauge;

static bool
follows(const OrderGauge *gauge, const Zone *zone)
{
	if (!gauge->has_end)
		return true;
	return gauge->descending ? column_type_compare(&gauge->type, zone->max, gauge->end) <= 0
	                         : column_type_compare(&gauge->type, zone->min, gauge->end) >= 0;
}

static void
gauge_group(OrderGauge *gauge, const Zone *zone)
{
	if (zone->nulls < zone->rows)
	{
		if (!zone->has_bounds || !follows(gauge, zone))
			return;
		if (gauge->has_end && !gauge->type.by_value)
			pfree(DatumGetPointer(gauge->end));
		gauge->end = datumCopy(gauge->descending ? zone->min : zone->max, gauge->type.by_value,
		                       gauge->type.length);
		gauge->has_end = true;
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

/* The first columns of stats() and of table_status(). */
typedef enum Counter
{
	LIVE_ROWS,
	DEAD_ROWS,
	DELTA_ROWS,
	STRIPES,
	TOTAL_BYTES,
	FREE_BYTES,
	COUNTERS
} Counter;

typedef struct Totals
{
	int64 counters[COUNTERS];
	bool has_order;
	int64 gauged_rows; /* those stored in tables that have a sort order */
	int64 ordered_rows;
} Totals;

/* Returns the rows stored. A gauge without a type measures nothing. */
static int64
count_table(Relation rel, int64 *counters, OrderGauge *gauge)
{
	int64 stored = 0;
	Census census;
	Part part;

	census_begin(&census, rel, SnapshotSelf);
	census.keys = gauge->keys;
	while (census_next(&census, &part))
	{
		stored += part_is_rolled_back(&part) ? 0 : part.rows;
		gauge->sorted_rows += part.sorted && !part_is_rolled_back(&part) ? part.rows : 0;
		counters[LIVE_ROWS] += part.rows - part.hidden;
		counters[DEAD_ROWS] += dead_rows(&part);
		counters[DELTA_ROWS] += part.entry.kind == ENTRY_DELTA ? part.rows - part.hidden : 0;
		counters[STRIPES] += part.entry.kind == ENTRY_STRIPE;
		if (part.entry.kind == ENTRY_STRIPE && !part_is_rolled_back(&part) &&
		    gauge->type.order != ORDER_NONE)
			gauge_stripe(gauge, &census.stripe);
	}
	census_end(&census);
	counters[TOTAL_BYTES] += (int64) RelationGetNumberOfBlocks(rel) * BLCKSZ;
	counters[FREE_BYTES] += (int64) sweep_count_free(rel) * BLCKSZ;
	return stored;
}

static void
add_table(Relation rel, void *arg)
{
	Totals *totals = arg;
	List *order_by = options_read(RelationGetRelid(rel)).order_by;
	OrderGauge gauge = {0};

	if (order_by != NIL)
	{
		gauge.column = abs(linitial_int(order_by)) - 1;
		gauge.descending = linitial_int(order_by) < 0;
		gauge.type = row_column_type(RelationGetDescr(rel), gauge.column);
	}

	int64 stored = count_table(rel, totals->counters, &gauge);

	if (gauge.type.order != ORDER_NONE)
	{
		totals->has_order = true;
		totals->gauged_rows += stored;
		totals->ordered_rows += Min(gauge.ordered_rows, stored);
	}
}

SQL_FUNCTION(columnar_stats)
{
	Totals totals = {0};
	Datum values[COUNTERS + 1];
	bool nulls[COUNTERS + 1] = {false};
	TupleDesc desc;

	sql_visit_tables(PG_GETARG_OID(0), SQL_MAY_READ, AccessShareLock, add_table, &totals);
	for (int i = 0; i < COUNTERS; i++)
		values[i] = Int64GetDatum(totals.counters[i]);
	values[COUNTERS] = Float8GetDatum(
		totals.gauged_rows > 0 ? (double) totals.ordered_rows / (double) totals.gauged_rows : 1);
	nulls[COUNTERS] = !totals.has_order;
	get_call_result_type(fcinfo, NULL, &desc);
	PG_RETURN_DATUM(HeapTupleGetDatum(heap_form_tuple(BlessTupleDesc(desc), values, nulls)));
}

/* Those of table_status() that follow the counters. */
enum
{
	LAST_COMPACTION = COUNTERS,
	SORTED_FRACTION,
	STATUS_COLUMNS
};

static void
return_status(FunctionCallInfo fcinfo, Oid relid)
{
	Relation rel = relation_open(relid, NoLock);
	int64 counters[COUNTERS] = {0};
	OrderGauge gauge = {.keys =
	                        stripe_order_keys(RelationGetDescr(rel), options_read(relid).order_by)};
	Datum values[STATUS_COLUMNS];
	bool nulls[STATUS_COLUMNS] = {false};

	load_flush(rel);

	int64 stored = count_table(rel, counters, &gauge);

	for (int i = 0; i < COUNTERS; i++)
		values[i] = Int64GetDatum(counters[i]);
	values[LAST_COMPACTION] = TimestampTzGetDatum(compact_time_read(rel));
	nulls[LAST_COMPACTION] = DatumGetTimestampTz(values[LAST_COMPACTION]) == 0;
	values[SORTED_FRACTION] =
		Float8GetDatum(stored > 0 ? (double) gauge.sorted_rows / (double) stored : 1);
	nulls[SORTED_FRACTION] = gauge.keys == NIL;
	sql_return_row(fcinfo, values, nulls);
	relation_close(rel, NoLock);
}

/* A monitor must neither fail over a table that is being dropped, nor wait for a rewrite. */
SQL_FUNCTION(columnar_table_status)
{
	Oid relid = PG_GETARG_OID(0);
	bool locked = ConditionalLockRelationOid(relid, AccessShareLock);
	bool shown = am_oid_is_columnar(relid) && !sql_is_out_of_reach(relid) &&
	             sql_has_right(relid, SQL_MAY_READ);
	bool nulls[STATUS_COLUMNS];

	InitMaterializedSRF(fcinfo, 0);
	memset(nulls, true, sizeof(nulls));
	if (shown && locked)
		return_status(fcinfo, relid);
	else if (shown)
		sql_return_row(fcinfo, (Datum[STATUS_COLUMNS]){0}, nulls);
	if (locked)
		UnlockRelationOid(relid, AccessShareLock);
	return (Datum) 0;
}

SQL_FUNCTION(columnar_stripes)
{
	Relation rel = sql_open_table(PG_GETARG_OID(0), SQL_TABLE, SQL_MAY_READ, AccessShareLock);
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
	Relation rel = sql_open_table(PG_GETARG_OID(0), SQL_TABLE, SQL_MAY_READ, AccessShareLock);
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
