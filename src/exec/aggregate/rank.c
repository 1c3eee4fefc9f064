/*
 * A few words are partitioned in place until the ranks are found. Many are first counted into
 * buckets, and only those of the buckets that hold a rank are gathered, or counted again.
 */
#include "exec/aggregate/rank.h"

#include "vector/hash.h"

#include "miscadmin.h"
#include "port/pg_bitutils.h"

#define BUCKET_BITS 11
#define BUCKETS (1 << BUCKET_BITS)
#define MAX_SORTED 12
#define MAX_IN_PLACE 8192
#define MAX_GATHERED (1 << 20)

typedef struct Bucket
{
	int64 count;
	uint64 min;
	uint64 max;
} Bucket;

/* Of the words from `min` to `max`. */
typedef struct Histogram
{
	CollectionReader reader; /* at the start */
	uint64 min;
	uint64 max;
	int shift;
	Bucket buckets[BUCKETS];

	/* What is to be gathered. */
	bool wanted[BUCKETS];
	int64 nwanted;
} Histogram;

static void
sort_few(uint64 *words, int64 count)
{
	for (int64 i = 1; i < count; i++)
		for (int64 j = i; j > 0; j--)
		{
			uint64 left = words[j - 1];

			words[j - 1] = Min(left, words[j]);
			words[j] = Max(left, words[j]);
		}
}

/* Moves the words up to `bound` to the front, without a branch, and returns where they end. */
static int64
partition(uint64 *words, int64 start, int64 end, uint64 bound)
{
	for (int64 i = start; i < end; i++)
	{
		uint64 word = words[i];

		words[i] = words[start];
		words[start] = word;
		start += word <= bound;
	}
	return start;
}

/* The median of three words at scattered places, so that no usual order of the input is slow. */
static uint64
choose_pivot(const uint64 *words, int64 start, int64 end)
{
	uint64 sample[3];

	for (int i = 0; i < 3; i++)
		sample[i] =
			words[start + ((key_hash_word(start + 3 * end + i) >> 32) * (end - start) >> 32)];
	sort_few(sample, 3);
	return sample[1];
}

static int
count_below(const Pick *picks, int npicks, int64 rank)
{
	int count = 0;

	while (count < npicks && picks[count].rank < rank)
		count++;
	return count;
}

/* The ranks are positions from `start` to before `end`. */
static void
pick_in_place(uint64 *words, int64 start, int64 end, Pick *picks, int npicks)
{
	check_stack_depth();
	while (npicks > 0 && end - start > MAX_SORTED)
	{
		uint64 pivot = choose_pivot(words, start, end);
		int64 middle = partition(words, start, end, pivot);

		CHECK_FOR_INTERRUPTS();
		/* If no word is greater, those that equal the pivot are set apart, and are in place. */
		if (middle == end)
		{
			end = pivot == 0 ? start : partition(words, start, end, pivot - 1);
			for (; npicks > 0 && picks[npicks - 1].rank >= end; npicks--)
				*picks[npicks - 1].result = pivot;
			continue;
		}

		int left = count_below(picks, npicks, middle);

		pick_in_place(words, start, middle, picks, left);
		start = middle;
		picks += left;
		npicks -= left;
	}
	if (npicks > 0)
		sort_few(words + start, end - start);
	for (int p = 0; p < npicks; p++)
		*picks[p].result = words[picks[p].rank];
}

static inline const uint64 *
next_words(CollectionReader *reader, Size *count)
{
	const char *chunk = collect_next_chunk(reader, count);

	*count /= sizeof(uint64);
	return (const uint64 *) chunk;
}

static Histogram *
count_words(CollectionReader reader, uint64 min, uint64 max)
{
	Histogram *histogram = palloc0(sizeof(Histogram));
	int shift = Max(pg_leftmost_one_pos64(max - min) + 1 - BUCKET_BITS, 0);
	Size count;

	histogram->reader = reader;
	histogram->min = min;
	histogram->max = max;
	histogram->shift = shift;
	for (int b = 0; b < BUCKETS; b++)
		histogram->buckets[b].min = PG_UINT64_MAX;
	for (const uint64 *words; (words = next_words(&reader, &count)) != NULL;)
		for (Size i = 0; i < count; i++)
		{
			uint64 word = words[i];

			if (word - min > max - min)
				continue;

			Bucket *bucket = &histogram->buckets[(word - min) >> shift];

			bucket->count++;
			bucket->min = Min(bucket->min, word);
			bucket->max = Max(bucket->max, word);
		}
	return histogram;
}

/* The ranks are among the words of the wanted buckets. */
static void
pick_from_wanted(Histogram *histogram, Pick *picks, int npicks)
{
	if (npicks == 0)
		return;

	CollectionReader reader = histogram->reader;
	uint64 *gathered = palloc(histogram->nwanted * sizeof(uint64));
	uint64 min = histogram->min;
	uint64 span = histogram->max - min;
	int shift = histogram->shift;
	int64 ngathered = 0;
	Size count;

	for (const uint64 *words; (words = next_words(&reader, &count)) != NULL;)
		for (Size i = 0; i < count; i++)
			if (words[i] - min <= span && histogram->wanted[(words[i] - min) >> shift])
				gathered[ngathered++] = words[i];
	Assert(ngathered == histogram->nwanted);
	pick_in_place(gathered, 0, ngathered, picks, npicks);
	pfree(gathered);
	memset(histogram->wanted, false, sizeof(histogram->wanted));
	histogram->nwanted = 0;
}

static void
shift_ranks(Pick *picks, int npicks, int64 by)
{
	for (int p = 0; p < npicks; p++)
		picks[p].rank += by;
}

/* The ranks are among the words from `min` to `max`. */
static void
pick_in_range(CollectionReader reader, uint64 min, uint64 max, Pick *picks, int npicks)
{
	if (min == max)
	{
		for (int p = 0; p < npicks; p++)
			*picks[p].result = min;
		return;
	}

	Histogram *histogram = count_words(reader, min, max);
	int64 room = Min((int64) work_mem * 1024 / (int64) sizeof(uint64), MAX_GATHERED);
	int64 below = 0;
	int waiting = 0; /* picks before `picks`, whose buckets are wanted */

	for (int b = 0; npicks > 0; below += histogram->buckets[b++].count)
	{
		const Bucket *bucket = &histogram->buckets[b];
		int here = count_below(picks, npicks, below + bucket->count);
		bool alone = bucket->count > room || bucket->min == bucket->max;

		if (here == 0)
			continue;
		if (alone || histogram->nwanted + bucket->count > room)
		{
			pick_from_wanted(histogram, picks - waiting, waiting);
			waiting = 0;
		}
		shift_ranks(picks, here, histogram->nwanted - below);
		if (alone)
			pick_in_range(reader, bucket->min, bucket->max, picks, here);
		else
		{
			histogram->wanted[b] = true;
			histogram->nwanted += bucket->count;
			waiting += here;
		}
		picks += here;
		npicks -= here;
	}
	pick_from_wanted(histogram, picks - waiting, waiting);
	pfree(histogram);
}

void
rank_pick_words(const Accumulator *accumulator, const Collection *collection, Pick *picks,
                int npicks)
{
	const CollectionReader start = {.accumulator = accumulator, .collection = collection};
	CollectionReader reader = start;
	uint64 min = PG_UINT64_MAX;
	uint64 max = 0;
	Size count;

	if (collection->extents.size == 0 && collection->count <= MAX_IN_PLACE)
	{
		pick_in_place((uint64 *) collect_next_chunk(&reader, &count), 0, collection->count, picks,
		              npicks);
		return;
	}
	for (const uint64 *words; (words = next_words(&reader, &count)) != NULL;)
		for (Size i = 0; i < count; i++)
		{
			min = Min(min, words[i]);
			max = Max(max, words[i]);
		}
	pick_in_range(start, min, max, picks, npicks);
}
