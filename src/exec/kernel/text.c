/*
 * Binds string functions to their kernels, under the collations and encodings in which working on
 * bytes gives the same answers.
 */
#include "exec/kernel/kernel.h"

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
	return encoding_accepts(call) && text_equality_is_bytewise(call->types[0], call->collation) &&
	       (!(call->kernel->operation & LIKE_FOLDED) || case_map_suits(call->collation));
}

static void *
like_prepare(const Call *call)
{
	CaseMap *fold = call->kernel->operation & LIKE_FOLDED ? case_map_create(call->collation) : NULL;

	return like_compile(text_bytes(call_setting(call, 1), false), fold);
}

static bool
like_run(Call *call, const Selection *rows, Selection *out)
{
	bool negated = call->kernel->operation & LIKE_NEGATED;
	Selection matches;
	Selection unsure;

	like_select(call->state, call->values[0], rows, &matches, &unsure);
	if (unsure.count == 0 && !negated)
	{
		selection_assign(out, &matches);
		return true;
	}

	const Vector *verdicts = call->run_function(call, &unsure);
	bool matched[VECTOR_SIZE] = {0};

	foreach_row(row, &matches)
		matched[row] = true;
	foreach_row(row, &unsure)
		matched[row] = DatumGetBool(verdicts->datums[row]) != negated;
	select_flagged(matched, !negated, rows, out);
	return true;
}

static const Vector *
length_eval(Call *call, const Selection *rows, LaneBuffer *out)
{
	bool characters = call->kernel->operation == LENGTH_IN_CHARACTERS;

	return text_lengths(call->values[0], characters && call->types[0] == BPCHAROID,
	                    characters && counts_utf8(call), rows, out);
}

/* Whether pieces of the strings, `count` characters at most, could fill too much memory. */
static bool
pieces_are_large(const Vector *strings, int64 count, const Selection *rows)
{
	Size bytes = 0;

	if (count <= (int64) (KERNEL_MAX_RESULT_BYTES / VECTOR_SIZE))
		return false;
	foreach_row(row, rows)
		bytes += VARSIZE_ANY(DatumGetPointer(strings->datums[vector_lane(strings, row)]));
	return bytes > KERNEL_MAX_RESULT_BYTES;
}

static const Vector *
substring_eval(Call *call, const Selection *rows, LaneBuffer *out)
{
	int64 skip = (int64) DatumGetInt32(call_setting(call, 1)) - 1;
	int64 count = call->nargs == 3 ? DatumGetInt32(call_setting(call, 2)) : PG_INT64_MAX;

	if (count < 0 || pieces_are_large(call->values[0], count, rows))
		return NULL;

	/* Positions before the first character count against the length. */
	return text_substrings(call->values[0], Max(skip, 0), Max(count + Min(skip, 0), 0),
	                       counts_utf8(call), rows, out);
}

static bool
lower_accepts(const Call *call)
{
	return encoding_accepts(call) && OidIsValid(call->collation) && case_map_suits(call->collation);
}

static void *
lower_prepare(const Call *call)
{
	return case_map_create(call->collation);
}

static const Vector *
lower_eval(Call *call, const Selection *rows, LaneBuffer *out)
{
	return text_lower(call->values[0], call->state, rows, out);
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
const KernelFamily kernels_lower = {
	.accepts = lower_accepts, .prepare = lower_prepare, .eval = lower_eval};
