/*
 * Checks the expression kernels against plain definitions, on seeded random batches. Each check
 * runs once with the AVX2 builds, where the CPU has them, and once with their portable twins.
 */
#include <math.h>

#include "vector/arithmetic.h"
#include "vector/calendar.h"
#include "vector/simd.h"
#include "vector/text.h"
#include "vector/value_set.h"

#include "common/pg_prng.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"
#include "utils/datetime.h"
#include "utils/float.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#define EXPECT(condition)                                                                          \
	do                                                                                             \
	{                                                                                              \
		if (!(condition))                                                                          \
			elog(ERROR, "line %d, AVX2 %d: %s", __LINE__, simd_use_avx2, #condition);              \
	} while (0)

/* That `kept` holds exactly those of `rows` for which the condition on `row` is true. */
#define EXPECT_SELECTED(kept, condition)                                                           \
	do                                                                                             \
	{                                                                                              \
		int next = 0;                                                                              \
		foreach_row(row, rows)                                                                     \
			if (condition)                                                                         \
				EXPECT(next < (kept).count && (kept).rows[next++] == row);                         \
		EXPECT(next == (kept).count);                                                              \
	} while (0)

typedef void (*Check)(const Selection *rows);

static pg_prng_state generator;

static int
below(int limit)
{
	return (int) pg_prng_uint64_range(&generator, 0, limit - 1);
}

/* Contiguous, dense or sparse, anywhere in the batch. */
static void
random_selection(Selection *rows)
{
	static const int keep_percent[] = {100, 100, 90, 40, 3};
	int keep = keep_percent[below(lengthof(keep_percent))];
	int first = below(2) * below(VECTOR_SIZE);
	int end = below(2) ? VECTOR_SIZE : first + 1 + below(VECTOR_SIZE - first);

	rows->count = 0;
	for (int row = first; row < end; row++)
		if (row == first || below(100) < keep)
			rows->rows[rows->count++] = row;
}

static const Vector *
random_integers(void)
{
	static const int widths[] = {2, 8, 31, 32, 33, 63, 64};
	int shift = 64 - widths[below(lengthof(widths))];
	LaneBuffer *buffer = palloc(sizeof(LaneBuffer));

	for (int row = 0; row < VECTOR_SIZE; row++)
		buffer->integers[row] = pg_prng_int64(&generator) >> shift;
	return lanes_publish(buffer);
}

static const Vector *
random_floats(void)
{
	const double odd[] = {0.0, -0.0, 1e308, 1e-308, INFINITY, -INFINITY, NAN, -NAN};
	bool any_odd = below(2);
	LaneBuffer *buffer = palloc(sizeof(LaneBuffer));

	for (int row = 0; row < VECTOR_SIZE; row++)
		buffer->floats[row] =
			any_odd && below(20) == 0 ? odd[below(lengthof(odd))] : (below(2000) - 999.5) / 7;
	return lanes_publish(buffer);
}

/* Strings of a few letters, one of two bytes, that lie side by side. */
static const Vector *
random_strings(void)
{
	static const char *const letters[] = {"a", "a", "b", "c", "B", " ", "\xc3\xa9"};
	int longest = below(2) ? 4 : 90;
	LaneBuffer *buffer = palloc(sizeof(LaneBuffer));
	Vector *vector = lanes_publish(buffer);
	char *start = palloc((Size) VECTOR_SIZE * 200);
	char *at = start;

	for (int row = 0; row < VECTOR_SIZE; row++)
	{
		char *string = start + INTALIGN(at - start);

		at = VARDATA(string);
		for (int i = below(longest); i > 0; i--)
			at = stpcpy(at, letters[below(lengthof(letters))]);
		SET_VARSIZE(string, at - string);
		buffer->integers[row] = (int64) PointerGetDatum(string);
	}
	vector->bytes = below(2) ? start : NULL;
	vector->byte_count = at - start;
	return vector;
}

static void
check_selections(const Selection *rows)
{
	const Vector *left = random_integers();
	const int64 *a = left->integers;
	const int64 *b = random_integers()->integers;
	LaneRange range = {a[below(VECTOR_SIZE)], a[below(VECTOR_SIZE)]};
	Comparison comparison = 1 + below(6);
	bool want = below(2);
	uint32 bits = pg_prng_uint32(&generator);
	uint32 codes[VECTOR_SIZE];
	bool flags[VECTOR_SIZE];
	Selection kept = *rows;

	for (int row = 0; row < VECTOR_SIZE; row++)
	{
		codes[row] = below(32);
		flags[row] = below(2);
	}
	select_range(left, range, want, &kept, &kept);
	EXPECT_SELECTED(kept, (a[row] >= range.min && a[row] <= range.max) == want);
	select_compared(a, comparison, b, rows, &kept);
	EXPECT_SELECTED(kept, comparison_holds(comparison, (a[row] > b[row]) - (a[row] < b[row])));
	select_flagged(flags, want, rows, &kept);
	EXPECT_SELECTED(kept, flags[row] == want);
	select_codes(codes, bits, rows, &kept);
	EXPECT_SELECTED(kept, bits >> codes[row] & 1);
	value_set_select(value_set_create(KEY_INTEGER, left->datums, 3), left, rows, &kept);
	EXPECT_SELECTED(kept, a[row] == a[0] || a[row] == a[1] || a[row] == a[2]);

	RowBits marks;
	uint32 by_place[VECTOR_SIZE] = {0};

	for (Size word = 0; word < lengthof(marks.words); word++)
		marks.words[word] = pg_prng_uint64(&generator);
	select_by_bits(&marks, rows, &kept);
	EXPECT_SELECTED(kept, marks.words[row / 64] >> row % 64 & 1);
	for (int i = 0; i < rows->count; i++)
		by_place[i] = codes[rows->rows[i]];
	select_codes_by_place(by_place, bits, rows, &kept);
	EXPECT_SELECTED(kept, bits >> codes[row] & 1);
}

/* Lanes that rise through a bitmap and past its end, with a few out of line. */
static void
check_sorted_lanes(const Selection *rows)
{
	uint64 bitmap[64 + 1 + SELECT_BITMAP_SLACK] = {0};
	uint32 length = 256 + below(60 * 64);
	int64 min = below(1000) - 500;
	int64 next = min - below(100);
	int step = 2 + below(12);
	int64 lanes[VECTOR_SIZE];
	Selection kept;

	for (uint32 bit = 0; bit < length; bit++)
		bitmap[bit / 64] |= (uint64) below(2) << bit % 64;
	for (int row = 0; row < VECTOR_SIZE; row++, next += below(step))
		lanes[row] = below(50) > 0 ? next : below(2) ? below(5000) : next + (INT64CONST(1) << 32);
	select_in_bitmap(lanes, min, bitmap, length, rows, &kept);
	EXPECT_SELECTED(kept, (uint64) (lanes[row] - min) < length &&
	                          (bitmap[(lanes[row] - min) / 64] >> (lanes[row] - min) % 64 & 1));
}

static void
check_integers(const Selection *rows)
{
	const Vector *left = random_integers();
	const Vector *right = random_integers();
	Arithmetic operation = below(5);
	int64 largest = below(2) ? PG_INT32_MAX : PG_INT64_MAX;
	LaneBuffer out;
	const Vector *result =
		integers_combine(operation, left, right, (LaneRange){-largest - 1, largest}, rows, &out);
	bool possible = true;

	foreach_row(row, rows)
	{
		int128 a = left->integers[row];
		int128 b = right->integers[row];
		int128 exact[] = {a + b, a - b, a * b, b != 0 ? a / b : 0, b != 0 ? a % b : 0};

		possible &= exact[operation] >= -largest - 1 && exact[operation] <= largest &&
		            (b != 0 || operation < ARITHMETIC_DIVIDE);
		EXPECT(result == NULL ||
		       (result->integers[row] == exact[operation] && result->min <= exact[operation] &&
		        result->max >= exact[operation]));
	}
	EXPECT(possible == (result != NULL));
}

static void
check_floats(const Selection *rows)
{
	static double (*const real[])(double, double) = {float8_pl, float8_mi, float8_mul, float8_div};
	const Vector *left = random_floats();
	const Vector *right = random_floats();
	const double *a = (const double *) left->integers;
	const double *b = (const double *) right->integers;
	Arithmetic operation = below(4);
	LaneBuffer out[2];
	Selection kept;

	/* The real function raises an error for any row that the kernel should have refused. */
	if (floats_combine(operation, left, right, rows, &out[0]) != NULL)
		foreach_row(row, rows)
			EXPECT(float8_eq(out[0].floats[row], real[operation](a[row], b[row])));
	if (floats_to_integers(left, (LaneRange){PG_INT16_MIN, PG_INT16_MAX}, rows, &out[0]) != NULL)
		foreach_row(row, rows)
			EXPECT(out[0].integers[row] == rint(a[row]));
	if (floats_to_float4(left, rows, &out[0]) != NULL)
	{
		floats_from_float4(&out[0].vector, rows, &out[1]);
		foreach_row(row, rows)
			EXPECT(float8_eq(out[1].floats[row], (float) a[row]));
	}
	select_compared(floats_order_keys(left, rows, &out[0])->integers, COMPARE_LESS,
	                floats_order_keys(right, rows, &out[1])->integers, rows, &kept);
	EXPECT_SELECTED(kept, float8_lt(a[row], b[row]));
}

static void
check_calendar(const Selection *rows)
{
	CalendarField field = FIELD_DAY + below(FIELD_YEAR_START - FIELD_DAY + 1);
	int64 days[VECTOR_SIZE];
	int64 out[VECTOR_SIZE];

	foreach_row(row, rows)
		days[row] = CALENDAR_MIN_DAY + below(CALENDAR_MAX_DAY - CALENDAR_MIN_DAY);
	calendar_extract(field, days, rows, out);
	foreach_row(row, rows)
	{
		int julian = (int) days[row] + POSTGRES_EPOCH_JDATE;
		int weekday = j2day(julian);
		int year;
		int month;
		int day;

		j2date(julian, &year, &month, &day);

		int expected[] = {[FIELD_DAY] = day,
		                  [FIELD_DAY_OF_WEEK] = weekday,
		                  [FIELD_ISO_DAY_OF_WEEK] = weekday == 0 ? 7 : weekday,
		                  [FIELD_DAY_OF_YEAR] = julian - date2j(year, 1, 1) + 1,
		                  [FIELD_ISO_WEEK] = date2isoweek(year, month, day),
		                  [FIELD_MONTH] = month,
		                  [FIELD_QUARTER] = (month - 1) / 3 + 1,
		                  [FIELD_YEAR] = year,
		                  [FIELD_ISO_YEAR] = date2isoyear(year, month, day),
		                  [FIELD_DECADE] = year / 10,
		                  [FIELD_CENTURY] = (year - 1) / 100 + 1,
		                  [FIELD_WEEK_START] = julian - (weekday + 6) % 7,
		                  [FIELD_MONTH_START] = date2j(year, month, 1),
		                  [FIELD_QUARTER_START] = date2j(year, month - (month - 1) % 3, 1),
		                  [FIELD_YEAR_START] = date2j(year, 1, 1)};

		EXPECT(out[row] + (field >= FIELD_WEEK_START ? POSTGRES_EPOCH_JDATE : 0) ==
		       expected[field]);
	}
}

static void
check_strings(const Selection *rows)
{
	const Vector *strings = random_strings();
	char pattern[12] = {0};
	LaneBuffer lengths;
	Selection matches;
	Selection unsure;

	text_lengths(strings, false, true, rows, &lengths);
	foreach_row(row, rows)
	{
		Bytes string = text_bytes(strings->datums[row], false);
		int64 characters = 0;

		for (Size i = 0; i < string.size; i += pg_utf_mblen((const uint8 *) string.data + i))
			characters++;
		EXPECT(lengths.integers[row] == characters);
	}

	for (int i = below(sizeof(pattern)) - 1; i >= 0; i--)
		pattern[i] = "%%%aabc"[below(7)];
	like_select(like_compile((Bytes){pattern, strlen(pattern)}, NULL), strings, rows, &matches,
	            &unsure);
	EXPECT(unsure.count == 0);
	EXPECT_SELECTED(matches, DatumGetBool(DirectFunctionCall2(bytealike, strings->datums[row],
	                                                          CStringGetTextDatum(pattern))));
}

static void
run_trials(int trials, bool avx2)
{
	static const Check checks[] = {check_selections, check_sorted_lanes, check_integers,
	                               check_floats,     check_calendar,     check_strings};
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "kernel trial", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	Selection rows;

	simd_use_avx2 &= avx2;
	pg_prng_seed(&generator, 1);
	for (int trial = 0; trial < trials; trial++)
	{
		random_selection(&rows);
		for (Size i = 0; i < lengthof(checks); i++)
			checks[i](&rows);
		MemoryContextReset(scratch);
	}
	MemoryContextSwitchTo(caller);
	simd_init();
}

PGDLLEXPORT Datum unit_kernels(PG_FUNCTION_ARGS);
PG_FUNCTION_INFO_V1(unit_kernels);

Datum
unit_kernels(PG_FUNCTION_ARGS)
{
	run_trials(PG_GETARG_INT32(0), PG_GETARG_BOOL(1));
	PG_RETURN_BOOL(true);
}
