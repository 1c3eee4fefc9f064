/*
 * substring() and regexp_replace() by a regular expression. Rows without a match are ruled out for
 * any pattern. The others go to the real function unless vector/regex_group.h can do them.
 */
#include "exec/kernel/kernel.h"

#include "vector/regex_group.h"
#include "vector/text.h"

#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"

/* What one evaluation works with. */
typedef struct Job
{
	RegexParts parts;
	bool has_parts;
	bool global;
	Bytes replacement;

	/* Of the current row. Only the part in which a match can lie is decoded. */
	Bytes skipped;
	Bytes string;
	RegexSubject subject;
	int first_place; /* at which one can begin */
	StringInfoData result;
} Job;

/* Puts a matching row's result into job->result. False if the real function must do it. */
typedef bool (*RowMethod)(Job *job);

/* False if the pattern or the flags have no kernel. */
static bool
start_job(const Call *call, Job *job)
{
	Bytes letters = call->nargs == 4 ? text_bytes(call_setting(call, 3), false) : (Bytes){"", 0};
	int flags = 0;

	job->global = false;
	for (Size i = 0; i < letters.size; i++)
	{
		if (letters.data[i] == 'g')
			job->global = true;
		else if (letters.data[i] == 'i')
			flags = REGEX_IGNORE_CASE;
		else
			return false;
	}
	job->has_parts = regex_parts_find(text_bytes(call_setting(call, 1), false), flags,
	                                  call->collation, &job->parts);
	return job->parts.search != NULL;
}

/* The cache may drop the automata, so the state only tells that there are some. */
static void *
regex_prepare(const Call *call)
{
	Job job;

	return start_job(call, &job) ? unconstify(Call *, call) : NULL;
}

/* The character in front of the earliest match stays, since anchors look at it. */
static bool
start_row(Job *job, Bytes string, Size earliest)
{
	Size skipped = earliest - (earliest > 0);

	while (skipped > 0 && GetDatabaseEncoding() == PG_UTF8 && (string.data[skipped] & 0xC0) == 0x80)
		skipped--;
	job->skipped = (Bytes){string.data, skipped};
	job->string = (Bytes){string.data + skipped, string.size - skipped};
	job->first_place = earliest > 0;
	job->result.len = 0;
	return job->has_parts && regex_decode(job->string, &job->subject);
}

static void
append_places(Job *job, int from, int to)
{
	const uint16 *offsets = job->subject.offsets;

	appendBinaryStringInfoNT(&job->result, job->string.data + offsets[from],
	                         offsets[to] - offsets[from]);
}

static bool
substring_row(Job *job)
{
	RegexMatch match;

	if (regex_parts_match(&job->parts, &job->subject, job->first_place, &match) != REGEX_FOUND)
		return false;
	append_places(job, match.group_start, match.group_end);
	return true;
}

static bool
append_replacement(Job *job, const RegexMatch *match)
{
	const char *end = job->replacement.data + job->replacement.size;

	for (const char *at = job->replacement.data; at < end; at++)
	{
		bool escaped = *at == '\\' && at + 1 < end;

		at += escaped;
		if (!escaped || *at == '\\')
			appendStringInfoCharMacro(&job->result, *at);
		else if (*at == '&')
			append_places(job, match->start, match->end);
		else if (*at == '1' && job->parts.group != NULL)
			append_places(job, match->group_start, match->group_end);
		else
			return false;
		if ((Size) job->result.len > KERNEL_MAX_RESULT_BYTES)
			return false;
	}
	return true;
}

static bool
replace_row(Job *job)
{
	int copied = 0;
	RegexMatch match;

	appendBinaryStringInfoNT(&job->result, job->skipped.data, (int) job->skipped.size);

	/* After an empty match, the search goes on one character later. */
	for (int from = job->first_place; from <= job->subject.length;
	     from = match.end + (match.start == match.end))
	{
		RegexOutcome outcome = regex_parts_match(&job->parts, &job->subject, from, &match);

		if (outcome == REGEX_NOT_FOUND)
			break;
		if (outcome == REGEX_UNSURE)
			return false;
		append_places(job, copied, match.start);
		if (!append_replacement(job, &match))
			return false;
		copied = match.end;
		if (!job->global)
			break;
		CHECK_FOR_INTERRUPTS();
	}
	append_places(job, copied, job->subject.length);
	return true;
}

/* Sets the lanes of the rows that match. The others keep theirs, and their NULL flags. */
static const Vector *
run_job(Call *call, Job *job, RowMethod method, const Selection *rows, bool *nulls, LaneBuffer *out)
{
	const Vector *strings = call->values[0];
	Selection matches;
	Selection unsure;
	Selection others;
	bool left[VECTOR_SIZE] = {0};
	uint32 earliest[VECTOR_SIZE];
	Size bytes = 0;

	regex_select(job->parts.search, strings, rows, &matches, &unsure, earliest);
	foreach_row(row, &unsure)
		left[row] = true;
	initStringInfo(&job->result);
	foreach_row(row, &matches)
	{
		Bytes string = text_bytes(strings->datums[vector_lane(strings, row)], false);

		CHECK_FOR_INTERRUPTS();
		left[row] = !start_row(job, string, earliest[row]) || !method(job);
		if (left[row])
			continue;
		if ((bytes += job->result.len) > KERNEL_MAX_RESULT_BYTES)
			return NULL;
		out->integers[row] = text_lane(job->result.data, job->result.len);
		nulls[row] = false;
	}
	select_flagged(left, true, rows, &others);

	const Vector *results = call->run_function(call, &others);

	foreach_row(row, &others)
		nulls[row] = vector_is_null(results, row);
	lanes_publish(out)->nulls = nulls;
	return &out->vector;
}

static const Vector *
substring_eval(Call *call, const Selection *rows, LaneBuffer *out)
{
	Job job;

	if (!start_job(call, &job))
		return NULL;
	return run_job(call, &job, substring_row, rows, memset(palloc(VECTOR_SIZE), true, VECTOR_SIZE),
	               out);
}

static const Vector *
replace_eval(Call *call, const Selection *rows, LaneBuffer *out)
{
	const Vector *strings = call->values[0];
	Job job;

	if (!start_job(call, &job))
		return NULL;
	job.replacement = text_bytes(call_setting(call, 2), false);
	foreach_row(row, rows)
		out->integers[row] = strings->integers[vector_lane(strings, row)];
	return run_job(call, &job, replace_row, rows, palloc0(VECTOR_SIZE), out);
}

const KernelFamily kernels_regex_substring = {.setting_args = 1 << 1,
                                              .returns_nulls = true,
                                              .accepts = text_search_accepts,
                                              .prepare = regex_prepare,
                                              .eval = substring_eval};
const KernelFamily kernels_regex_replace = {.setting_args = 1 << 1 | 1 << 2 | 1 << 3,
                                            .returns_nulls = true,
                                            .accepts = text_search_accepts,
                                            .prepare = regex_prepare,
                                            .eval = replace_eval};
