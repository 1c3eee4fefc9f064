/*
 * Binds string functions to their kernels, under the collations and encodings in which working on
 * bytes gives the same answers.
 */
#include "exec/kernel/kernel.h"
#include "vector/regex.h"

#include "vector/text.h"

#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "utils/lsyscache.h"
#include "utils/pg_locale.h"

bool
text_equality_is_bytewise(Oid type, Oid collation)
{
	return type == BYTEAOID || (OidIsValid(collation) && get_collation_isdeterministic(collation));
}

static bool
counts_utf8(const Call *call)
{
	return call->types[0] != BYTEAOID && GetDatabaseEncoding() == PG_UTF8;
}

/* In other multibyte encodings, a byte does not tell whether it starts a character. */
static bool
encoding_accepts(const Call *call)
{
	return call->types[0] == BYTEAOID || GetDatabaseEncoding() == PG_UTF8 ||
	       pg_database_encoding_max_length() == 1;
}

static bool
compare_accepts(const Call *call)
{
	if (!text_equality_is_bytewise(call->types[0], call->collation))
		return false;
	return call->kernel->operation == COMPARE_EQUAL || call->kernel->operation == COMPARE_UNEQUAL ||
	       call->types[0] == BYTEAOID || COLLATION_IS_C(call->collation);
}

static bool
compare_select(Call *call, const Selection *rows, Selection *out)
{
	text_select_compared(call->values[0], call->kernel->operation, call->values[1],
	                     call->types[0] == BPCHAROID, rows, out);
	return true;
}

static bool
like_accepts(const Call *call)
{
	return text_search_accepts(call) && (!(call->kernel->operation & LIKE_FOLDED) ||
	                                     case_map_suits(call->collation, CASE_LOWER));
}

static void *
like_prepare(const Call *call)
{
	CaseMap *fold =
		call->kernel->operation & LIKE_FOLDED ? case_map_create(call->collation, CASE_LOWER) : NULL;

	return like_compile(text_bytes(call_setting(call, 1), false), fold);
}

/* Has the real function judge the rows that a pattern's kernel could not. */
static bool
settle_matches(Call *call, const Selection *matches, const Selection *unsure, const Selection *rows,
               Selection *out)
{
	bool negated = call->kernel->operation & LIKE_NEGATED;

	if (unsure->count == 0 && !negated)
	{
		selection_assign(out, matches);
		return true;
	}

	const Vector *verdicts = call->run_function(call, unsure);
	bool matched[VECTOR_SIZE] = {0};

	foreach_row(row, matches)
		matched[row] = true;
	foreach_row(row, unsure)
		matched[row] = DatumGetBool(verdicts->datums[row]) != negated;
	select_flagged(matched, !negated, rows, out);
	return true;
}

static bool
like_run(Call *call, const Selection *rows, Selection *out)
{
	Selection matches;
	Selection unsure;

	like_select(call->state, call->values[0], rows, &matches, &unsure);
	return settle_matches(call, &matches, &unsure, rows, out);
}

bool
text_search_accepts(const Call *call)
{
	return encoding_accepts(call) && text_equality_is_bytewise(call->types[0], call->collation);
}

/* The cache may drop the result, so the state only tells that there is one. */
static void *
regex_prepare(const Call *call)
{
	return regex_find(text_bytes(call_setting(call, 1), false),
	                  call->kernel->operation & LIKE_FOLDED ? REGEX_IGNORE_CASE : 0,
	                  call->collation);
}

static bool
regex_run(Call *call, const Selection *rows, Selection *out)
{
	Regex *regex = regex_prepare(call);
	Selection matches;
	Selection unsure;
	uint32 earliest[VECTOR_SIZE];

	if (regex == NULL)
		return false;
	regex_select(regex, call->values[0], rows, &matches, &unsure, earliest);
	return settle_matches(call, &matches, &unsure, rows, out);
}

static bool
starts_with_run(Call *call, const Selection *rows, Selection *out)
{
	const Vector *strings = call->values[0];
	Bytes prefix = text_bytes(call_setting(call, 1), false);
	int kept = 0;

	foreach_row(row, rows)
	{
		Bytes string = text_bytes(strings->datums[vector_lane(strings, row)], false);

		out->rows[kept] = row;
		kept += bytes_equal((Bytes){string.data, Min(string.size, prefix.size)}, prefix);
	}
	out->count = kept;
	return true;
}

static const Vector *
length_eval(Call *call, const Selection *rows, LaneBuffer *out)
{
	bool characters = call->kernel->operation == LENGTH_IN_CHARACTERS;

	return text_lengths(call->values[0], characters && call->types[0] == BPCHAROID,
	                    characters && counts_utf8(call), rows, out);
}

/* Whether copies of an argument could fill too much memory, or take long. */
static bool
is_large(const Call *call, int arg, const Selection *rows)
{
	return text_total_size(call->values[arg], rows) > KERNEL_MAX_RESULT_BYTES;
}

/* The places are as for text_substrings(). */
static const Vector *
cut(const Call *call, int64 from, int64 to, const Selection *rows, LaneBuffer *out)
{
	bool is_short =
		from >= 0 && to >= 0 && to - from <= (int64) (KERNEL_MAX_RESULT_BYTES / VECTOR_SIZE);

	if (!is_short && is_large(call, 0, rows))
		return NULL;
	return text_substrings(call->values[0], from, to, counts_utf8(call), rows, out);
}

static const Vector *
substring_eval(Call *call, const Selection *rows, LaneBuffer *out)
{
	int64 skip = (int64) DatumGetInt32(call_setting(call, 1)) - 1;
	int64 count = call->nargs == 3 ? DatumGetInt32(call_setting(call, 2)) : (int64) PG_UINT32_MAX;

	/* Positions before the first character count against the length. */
	return count >= 0 ? cut(call, Max(skip, 0), Max(skip + count, 0), rows, out) : NULL;
}

static const Vector *
left_eval(Call *call, const Selection *rows, LaneBuffer *out)
{
	return cut(call, 0, DatumGetInt32(call_setting(call, 1)), rows, out);
}

static const Vector *
right_eval(Call *call, const Selection *rows, LaneBuffer *out)
{
	int32 count = DatumGetInt32(call_setting(call, 1));

	/* What the server makes of this one depends on its version. */
	if (count == PG_INT32_MIN)
		return NULL;
	return cut(call, -count, count == 0 ? 0 : PG_INT32_MAX, rows, out);
}

static const Vector *
trim_eval(Call *call, const Selection *rows, LaneBuffer *out)
{
	Bytes set = call->nargs == 2 ? text_bytes(call_setting(call, 1), false) : (Bytes){" ", 1};

	if (is_large(call, 0, rows))
		return NULL;
	return text_trim(call->values[0], set, call->kernel->operation, counts_utf8(call), rows, out);
}

static const Vector *
position_eval(Call *call, const Selection *rows, LaneBuffer *out)
{
	Bytes literal = text_bytes(call_setting(call, 1), false);

	if (literal.size == 0 || is_large(call, 0, rows))
		return NULL;
	return text_positions(call->values[0], literal, counts_utf8(call), rows, out);
}

static const Vector *
split_part_eval(Call *call, const Selection *rows, LaneBuffer *out)
{
	Bytes delimiter = text_bytes(call_setting(call, 1), false);
	int field = DatumGetInt32(call_setting(call, 2));

	if (delimiter.size == 0 || field == 0 || is_large(call, 0, rows))
		return NULL;
	return text_fields(call->values[0], delimiter, field, rows, out);
}

static const Vector *
replace_eval(Call *call, const Selection *rows, LaneBuffer *out)
{
	Bytes from = text_bytes(call_setting(call, 1), false);

	if (from.size == 0 || is_large(call, 0, rows))
		return NULL;
	return text_replace(call->values[0], from, text_bytes(call_setting(call, 2), false),
	                    KERNEL_MAX_RESULT_BYTES, rows, out);
}

static const Vector *
concatenate_eval(Call *call, const Selection *rows, LaneBuffer *out)
{
	if (is_large(call, 0, rows) || is_large(call, 1, rows))
		return NULL;
	return text_concatenate(call->values[0], call->values[1], rows, out);
}

static bool
case_accepts(const Call *call)
{
	return encoding_accepts(call) && OidIsValid(call->collation) &&
	       case_map_suits(call->collation, call->kernel->operation);
}

static void *
case_prepare(const Call *call)
{
	return case_map_create(call->collation, call->kernel->operation);
}

static const Vector *
case_eval(Call *call, const Selection *rows, LaneBuffer *out)
{
	return text_map_case(call->values[0], call->state, rows, out);
}

const KernelFamily kernels_text_compare = {
	.nothrow = true, .accepts = compare_accepts, .select = compare_select};
const KernelFamily kernels_like = {.nothrow = true,
                                   .setting_args = 1 << 1,
                                   .accepts = like_accepts,
                                   .prepare = like_prepare,
                                   .select = like_run};
const KernelFamily kernels_length = {
	.nothrow = true, .accepts = encoding_accepts, .eval = length_eval};
const KernelFamily kernels_substring = {
	.setting_args = 1 << 1 | 1 << 2, .accepts = encoding_accepts, .eval = substring_eval};
const KernelFamily kernels_case = {
	.accepts = case_accepts, .prepare = case_prepare, .eval = case_eval};
const KernelFamily kernels_regex = {.nothrow = true,
                                    .setting_args = 1 << 1,
                                    .accepts = text_search_accepts,
                                    .prepare = regex_prepare,
                                    .select = regex_run};
const KernelFamily kernels_starts_with = {.nothrow = true,
                                          .setting_args = 1 << 1,
                                          .accepts = text_search_accepts,
                                          .select = starts_with_run};
const KernelFamily kernels_left = {
	.setting_args = 1 << 1, .accepts = encoding_accepts, .eval = left_eval};
const KernelFamily kernels_right = {
	.setting_args = 1 << 1, .accepts = encoding_accepts, .eval = right_eval};
const KernelFamily kernels_trim = {
	.setting_args = 1 << 1, .accepts = encoding_accepts, .eval = trim_eval};
const KernelFamily kernels_position = {
	.setting_args = 1 << 1, .accepts = text_search_accepts, .eval = position_eval};
const KernelFamily kernels_split_part = {
	.setting_args = 1 << 1 | 1 << 2, .accepts = text_search_accepts, .eval = split_part_eval};
const KernelFamily kernels_replace = {
	.setting_args = 1 << 1 | 1 << 2, .accepts = text_search_accepts, .eval = replace_eval};
const KernelFamily kernels_concatenate = {.eval = concatenate_eval};
