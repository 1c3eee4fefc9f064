/*
 * Checks word sets and indexes, in both of their builds, against a search through the words.
 */
#include "vector/simd.h"
#include "vector/word_index.h"
#include "vector/word_set.h"

#include "common/pg_prng.h"

#define STORED 300

static uint32
first_row_with(const int64 *stored, int64 word)
{
	for (uint32 row = 1; row <= STORED; row++)
		if (stored[row] == word)
			return row;
	return 0;
}

/* Returns how many of the probes pass the set. */
static int
check_probes(const int64 *stored, const int64 *probes)
{
	const Vector stored_words = {.integers = stored + 1};
	const Vector probe_words = {.integers = probes};
	uint32 heads[VECTOR_SIZE];
	bool passed[VECTOR_SIZE] = {false};
	WordSet set = {0};
	WordIndex index;
	Selection rows;

	selection_fill(&rows, STORED);
	word_set_reset(&set);
	word_set_measure(&set, &stored_words, &rows);
	word_set_allocate(&set, BLCKSZ, CurrentMemoryContext);
	word_set_add(&set, stored + 1, NULL, STORED);
	word_index_build(&index, stored, NULL, STORED, CHAINS_FORWARD);

	selection_fill(&rows, VECTOR_SIZE);
	word_index_find(&index, &probe_words, &rows, heads);
	word_set_select(&set, &probe_words, &rows);
	for (int i = 0; i < rows.count; i++)
		passed[rows.rows[i]] = true;
	for (int row = 0; row < VECTOR_SIZE; row++)
	{
		uint32 head = first_row_with(stored, probes[row]);

		if (heads[row] != head)
			elog(ERROR, "the index is wrong about " INT64_FORMAT, probes[row]);
		if (head != 0 ? !passed[row] : passed[row] && set.exact)
			elog(ERROR, "the set is wrong about " INT64_FORMAT, probes[row]);
		if (head != 0 && !word_set_overlaps(&set, probes[row], probes[row]))
			elog(ERROR, "the set rules out the range of " INT64_FORMAT, probes[row]);
	}
	return rows.count;
}

/* Stores words from a first one up to a span above it. True if both builds agree. */
SQL_FUNCTION(words_check)
{
	uint64 first = PG_GETARG_INT64(0);
	uint64 span = PG_GETARG_INT64(1);
	int64 stored[STORED + 1] = {0};
	int64 probes[VECTOR_SIZE];
	bool use_avx2 = simd_use_avx2;
	pg_prng_state random;

	pg_prng_seed(&random, span);
	for (int row = 1; row <= STORED; row++)
		stored[row] = (int64) (first + pg_prng_uint64_range(&random, 0, span));
	for (int row = 0; row < VECTOR_SIZE; row++)
		probes[row] = (int64) (row % 4 == 3 ? pg_prng_uint64(&random)
		                                    : (uint64) stored[row % STORED + 1] + row % 4 - 1);

	/* These have the low half of a stored word. */
	for (int row = 7; row < VECTOR_SIZE; row += 16)
		probes[row] = (int64) ((uint64) stored[row % STORED + 1] + (UINT64CONST(1) << 32));

	int passed = check_probes(stored, probes);

	simd_use_avx2 = false;
	passed -= check_probes(stored, probes);
	simd_use_avx2 = use_avx2;
	PG_RETURN_BOOL(passed == 0);
}
