/*
 * Moves an edge by the key type's in_range function, or by comparing lanes where the offset is a
 * fixed distance between them.
 */
#include "exec/window/range.h"

#include "datatype/timestamp.h"
#include "miscadmin.h"
#include "utils/fmgroids.h"
#include "utils/timestamp.h"

#define NO_DISTANCE (-1)

struct RangeEdge
{
	const WindowClause *clause;
	bool is_end;
	bool subtracts; /* the offset from the current key */
	SortCursor *cursor;
	int column;
	FmgrInfo in_range;
	Datum offset;

	int128 distance;
	int64 unit;   /* of the distance in one step of a lane */
	bool is_time; /* the function decides near the ends of the type's range */
};

RangeEdge *
range_edge_create(const WindowClause *clause, bool is_end, Sorter *sorter, int column)
{
	RangeEdge *edge = palloc0(sizeof(RangeEdge));
	int preceding = is_end ? FRAMEOPTION_END_OFFSET_PRECEDING : FRAMEOPTION_START_OFFSET_PRECEDING;

	edge->clause = clause;
	edge->is_end = is_end;
	edge->subtracts = ((clause->frameOptions & preceding) != 0) == clause->inRangeAsc;
	edge->cursor = sort_cursor_create(sorter);
	edge->column = column;
	fmgr_info(is_end ? clause->endInRangeFunc : clause->startInRangeFunc, &edge->in_range);
	return edge;
}

/* Months differ in length, and so do days in a time zone. */
static int128
interval_distance(Datum offset, bool days_are_fixed)
{
	const Interval *span = DatumGetIntervalP(offset);

	if (span->month != 0 || span->day < 0 || span->time < 0 || (span->day != 0 && !days_are_fixed))
		return NO_DISTANCE;
	return (int128) span->day * USECS_PER_DAY + span->time;
}

void
range_edge_set_offset(RangeEdge *edge, Datum offset)
{
	Oid function = edge->in_range.fn_oid;

	edge->offset = offset;
	edge->unit = function == F_IN_RANGE_DATE_DATE_INTERVAL_BOOL_BOOL ? USECS_PER_DAY : 1;
	edge->is_time = false;
	switch (function)
	{
		case F_IN_RANGE_INT2_INT2_INT2_BOOL_BOOL:
		case F_IN_RANGE_INT4_INT4_INT2_BOOL_BOOL:
			edge->distance = DatumGetInt16(offset);
			break;
		case F_IN_RANGE_INT2_INT2_INT4_BOOL_BOOL:
		case F_IN_RANGE_INT4_INT4_INT4_BOOL_BOOL:
			edge->distance = DatumGetInt32(offset);
			break;
		case F_IN_RANGE_INT2_INT2_INT8_BOOL_BOOL:
		case F_IN_RANGE_INT4_INT4_INT8_BOOL_BOOL:
		case F_IN_RANGE_INT8_INT8_INT8_BOOL_BOOL:
			edge->distance = DatumGetInt64(offset);
			break;
		case F_IN_RANGE_DATE_DATE_INTERVAL_BOOL_BOOL:
		case F_IN_RANGE_TIMESTAMP_TIMESTAMP_INTERVAL_BOOL_BOOL:
		case F_IN_RANGE_TIMESTAMPTZ_TIMESTAMPTZ_INTERVAL_BOOL_BOOL:
			edge->is_time = true;
			edge->distance = interval_distance(
				offset, function != F_IN_RANGE_TIMESTAMPTZ_TIMESTAMPTZ_INTERVAL_BOOL_BOOL);
			break;
		default:
			edge->distance = NO_DISTANCE;
	}
}

static inline bool
is_plain(const RangeEdge *edge, int128 value)
{
	return !edge->is_time || IS_VALID_TIMESTAMP(value);
}

static inline int128
lane_in_units(const RangeEdge *edge, const Vector *vector, int row)
{
	return (int128) vector->integers[vector_lane(vector, row)] * edge->unit;
}

/* The order of two rows of which at least one is NULL. */
static inline int
compare_nulls(const RangeEdge *edge, bool left, bool right)
{
	return edge->clause->inRangeNullsFirst ? right - left : left - right;
}

/* Whether the function finds a key on the frame's side of the edge. */
static bool
is_inside(RangeEdge *edge, Datum key, Datum current)
{
	CHECK_FOR_INTERRUPTS();
	return DatumGetBool(FunctionCall5Coll(&edge->in_range, edge->clause->inRangeColl, key, current,
	                                      edge->offset, BoolGetDatum(edge->subtracts),
	                                      BoolGetDatum(edge->is_end == edge->clause->inRangeAsc)));
}

int64
range_edge_find(RangeEdge *edge, const WindowSlice *slice, int row, Span search)
{
	const Vector *current = batch_column(slice->batch, edge->column);
	bool is_null = vector_is_null(current, row);
	bool by_lanes =
		!is_null && edge->distance >= 0 && is_plain(edge, lane_in_units(edge, current, row));
	int128 bound = !by_lanes ? 0
	                         : lane_in_units(edge, current, row) +
	                               (edge->subtracts ? -edge->distance : edge->distance);
	int64 position = search.start;

	by_lanes &= is_plain(edge, bound);
	for (; position < search.end; position++)
	{
		int at = sort_cursor_seek(edge->cursor, position);
		const Vector *keys = batch_column(&edge->cursor->batch, edge->column);
		bool stops;

		if (is_null || vector_is_null(keys, at))
			stops = compare_nulls(edge, vector_is_null(keys, at), is_null) >= edge->is_end;
		else if (by_lanes && is_plain(edge, lane_in_units(edge, keys, at)))
		{
			int128 beyond = lane_in_units(edge, keys, at) - bound;

			stops = (edge->clause->inRangeAsc ? beyond : -beyond) >= edge->is_end;
		}
		else
			stops =
				is_inside(edge, vector_datum(keys, at), vector_datum(current, row)) != edge->is_end;
		if (stops)
			break;
	}
	return position;
}
