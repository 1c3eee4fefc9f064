/*
 * Words for the operands of inequalities, by type.
 */
#include "exec/join/range_words.h"

#include "codec/column_type.h"
#include "vector/lanes.h"

#include "access/stratnum.h"
#include "access/transam.h"
#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/date.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"
#include "utils/typcache.h"

#include <math.h>

#define CACHED_DAYS 1024

/* No time zone is further than this from UTC: POSIX-style names allow a week. */
#define MAX_ZONE_OFFSET (8 * USECS_PER_DAY)

/* A double holds integers and powers of ten exactly up to these. */
#define EXACT_INTEGER (INT64CONST(1) << 53)
#define EXACT_SCALE 22

typedef struct DayOffset
{
	bool filled;
	bool uniform; /* clocks are not changed on this day */
	int32 day;
	int64 offset;
} DayOffset;

struct RangeWords
{
	RangeDomain domain;
	Oid type;
	DayOffset *days; /* if local times become instants */
};

static RangeDomain
domain_of(Oid left, Oid right)
{
	ValueOrder order = column_type_order(left);

	if (order != column_type_order(right))
		return DOMAIN_NONE;
	if (order != ORDER_SIGNED)
		return order == ORDER_FLOAT     ? DOMAIN_FLOAT
		       : order == ORDER_NUMERIC ? DOMAIN_NUMERIC
		                                : DOMAIN_NONE;
	if (left == right)
		return DOMAIN_INTEGER;
	if (left == TIMESTAMPTZOID || right == TIMESTAMPTZOID)
		return DOMAIN_INSTANT;
	return left == DATEOID || right == DATEOID ? DOMAIN_LOCAL_TIME : DOMAIN_INTEGER;
}

RangeOperator
range_operator_of(const Expr *clause)
{
	const OpExpr *call = (const OpExpr *) clause;
	RangeOperator op = {DOMAIN_NONE};

	/* A user may have added operators of any meaning to a built-in family. */
	if (!IsA(call, OpExpr) || list_length(call->args) != 2 || call->opno >= FirstGenbkiObjectId)
		return op;
	op_input_types(call->opno, &op.types[0], &op.types[1]);

	RangeDomain domain = domain_of(op.types[0], op.types[1]);

	if (domain == DOMAIN_NONE)
		return op;

	int strategy = get_op_opfamily_strategy(
		call->opno, lookup_type_cache(op.types[0], TYPECACHE_BTREE_OPFAMILY)->btree_opf);

	if (strategy == InvalidStrategy || strategy == BTEqualStrategyNumber)
		return op;
	op.domain = domain;
	op.less = strategy < BTEqualStrategyNumber;
	op.or_equal = strategy == BTLessEqualStrategyNumber ||
	              strategy == BTGreaterEqualStrategyNumber || !range_operator_is_exact(&op);
	return op;
}

RangeWords *
range_words_create(RangeDomain domain, Oid type)
{
	RangeWords *words = palloc(sizeof(RangeWords));

	*words = (RangeWords){domain, type, NULL};
	if (domain == DOMAIN_INSTANT && type != TIMESTAMPTZOID)
		words->days = palloc0(CACHED_DAYS * sizeof(DayOffset));
	return words;
}

void
range_words_reset(RangeWords *words)
{
	if (words->days != NULL)
		memset(words->days, 0, CACHED_DAYS * sizeof(DayOffset));
}

/* A date past the last timestamp lies between that and infinity. */
static int64
local_time_of(const RangeWords *words, int64 value)
{
	if (words->type != DATEOID)
		return value;
	if (DATE_NOT_FINITE(value))
		return value < 0 ? DT_NOBEGIN : DT_NOEND;
	return value < END_TIMESTAMP / USECS_PER_DAY ? value * USECS_PER_DAY : END_TIMESTAMP;
}

static int64
convert_to_instant(Timestamp local)
{
	int overflow;
	int64 instant = timestamp2timestamptz_opt_overflow(local, &overflow);

	if (overflow != 0)
		return overflow > 0 ? END_TIMESTAMP : MIN_TIMESTAMP - 1;
	return instant;
}

/* Looking a time up in the zone's rules is slow, so a day with one offset is looked up once. */
static int64
instant_of(RangeWords *words, Timestamp local)
{
	if (!IS_VALID_TIMESTAMP(local))
		return local;

	int32 day = (int32) (local / USECS_PER_DAY - (local % USECS_PER_DAY < 0));
	DayOffset *known = &words->days[(uint32) day % CACHED_DAYS];

	if (!known->filled || known->day != day)
	{
		Timestamp first = day * USECS_PER_DAY;
		Timestamp last = first + USECS_PER_DAY - 1;
		int64 offset = convert_to_instant(first) - first;

		*known = (DayOffset){true, convert_to_instant(last) - last == offset, day, offset};
	}
	return known->uniform ? local + known->offset : convert_to_instant(local);
}

/* NaN is the greatest, and the two zeros are one. */
static int64
word_of_double(double value)
{
	int64 bits;

	if (isnan(value))
		return PG_INT64_MAX;
	memcpy(&bits, &value, sizeof(bits));
	return bits < 0 ? -(bits & PG_INT64_MAX) : bits;
}

static double
double_of_numeric(Datum value)
{
	return DatumGetFloat8(DirectFunctionCall1(numeric_float8_no_overflow, value));
}

static inline int64
word_of(RangeWords *words, Datum value)
{
	switch (words->domain)
	{
		case DOMAIN_LOCAL_TIME:
			return local_time_of(words, (int64) value);
		case DOMAIN_INSTANT:
			return words->days != NULL ? instant_of(words, local_time_of(words, (int64) value))
			                           : (int64) value;
		case DOMAIN_FLOAT:
			return word_of_double(words->type == FLOAT4OID ? DatumGetFloat4(value)
			                                               : DatumGetFloat8(value));
		case DOMAIN_NUMERIC:
			return word_of_double(double_of_numeric(value));
		default:
			return (int64) value;
	}
}

/* The quotient of two exact doubles is the nearest double, which is what a Datum gets too. */
static void
eval_scaled(RangeWords *words, const Vector *values, const Selection *rows, int64 *out)
{
	bool fits = values->lanes == LANES_SCALED && values->scale <= EXACT_SCALE;
	double unit = 1;

	for (int i = 0; fits && i < values->scale; i++)
		unit *= 10;
	foreach_row(row, rows)
	{
		int64 scaled = fits ? values->integers[vector_lane(values, row)] : EXACT_INTEGER;

		out[row] = scaled > -EXACT_INTEGER && scaled < EXACT_INTEGER
		               ? word_of_double((double) scaled / unit)
		               : word_of(words, vector_datum(values, row));
	}
}

void
range_words_eval(RangeWords *words, const Vector *values, const Selection *rows, int64 *out)
{
	if (values->lanes != LANES_DATUM)
		eval_scaled(words, values, rows, out);
	else if (words->domain == DOMAIN_INTEGER && values->form == VECTOR_FLAT)
		foreach_row(row, rows)
			out[row] = values->integers[row];
	else
		foreach_row(row, rows)
			out[row] = word_of(words, values->datums[vector_lane(values, row)]);
}

int64
range_words_bound(RangeWords *words, Datum value, bool upper)
{
	if (words->days == NULL)
		return word_of(words, value);

	/* Where clocks were changed, a later local time can be an earlier instant. */
	int64 local = local_time_of(words, (int64) value);

	if (TIMESTAMP_NOT_FINITE(local))
		return local;
	if (!upper)
		return local - MAX_ZONE_OFFSET;
	return Min(local, END_TIMESTAMP - MAX_ZONE_OFFSET) + MAX_ZONE_OFFSET;
}
