/*
 * Chooses a segment's fields: the paths at which a sample of the documents often has a scalar.
 */
#include "codec/field_table.h"

#include "miscadmin.h"
#include "nodes/pg_list.h"

#define SAMPLE_ROWS 256

/* A field has a value of its kind in at least one of this many sampled rows. */
#define MAX_RARITY 16

/* Bounds the work on large documents, whose later keys are not considered. */
#define MAX_VALUES_PER_DOCUMENT 256

/* Bounds the writer's memory: the lanes of all fields. */
#define MAX_LANES (4 * 1024 * 1024)

typedef struct Candidate
{
	Bytes path;
	FieldKind kind;
	int count;
} Candidate;

typedef struct Sample
{
	List *candidates;
	int budget; /* of the current document */
	char path[FIELD_MAX_PATH_SIZE];
} Sample;

static void
note_scalar(Sample *sample, Size path_size, uint32 type)
{
	Candidate *candidate = palloc(sizeof(Candidate) + path_size);

	candidate->path = (Bytes){memcpy(candidate + 1, sample->path, path_size), path_size};
	candidate->kind = type == JENTRY_ISSTRING    ? FIELD_STRING
	                  : type == JENTRY_ISNUMERIC ? FIELD_NUMBER
	                                             : FIELD_BOOLEAN;
	candidate->count = 1;
	sample->candidates = lappend(sample->candidates, candidate);
}

static void
sample_object(Sample *sample, JsonValue object, Size prefix, int depth)
{
	JsonCursor keys;
	JsonValue key;
	JsonValue value;

	if (depth > FIELD_MAX_DEPTH || !json_open(object, JB_FOBJECT, &keys))
		return;

	JsonCursor values = keys;

	json_seek(&values, keys.count);
	while (keys.index < keys.count && sample->budget-- > 0 && json_next(&keys, &key) &&
	       json_next(&values, &value))
	{
		Size size = prefix + key.bytes.size + 1;

		if (size > sizeof(sample->path) || memchr(key.bytes.data, '\0', key.bytes.size) != NULL)
			continue;
		memcpy(sample->path + prefix, key.bytes.data, key.bytes.size);
		sample->path[size - 1] = '\0';
		if (value.type == JENTRY_ISCONTAINER)
			sample_object(sample, value, size, depth + 1);
		else if (value.type != JENTRY_ISNULL)
			note_scalar(sample, size, value.type);
	}
}

static int
compare_paths(const ListCell *a, const ListCell *b)
{
	const Candidate *left = lfirst(a);
	const Candidate *right = lfirst(b);
	int order = json_compare_keys(left->path, right->path);

	return order != 0 ? order : (int) left->kind - (int) right->kind;
}

static int
compare_counts(const ListCell *a, const ListCell *b)
{
	int order = ((const Candidate *) lfirst(b))->count - ((const Candidate *) lfirst(a))->count;

	return order != 0 ? order : compare_paths(a, b);
}

/* One candidate for each path and kind, the most frequent first. */
static List *
count_candidates(List *candidates)
{
	List *distinct = NIL;
	ListCell *cell;

	list_sort(candidates, compare_paths);
	foreach(cell, candidates)
		if (distinct != NIL && compare_paths(cell, list_last_cell(distinct)) == 0)
			((Candidate *) llast(distinct))->count++;
		else
			distinct = lappend(distinct, lfirst(cell));
	list_sort(distinct, compare_counts);
	return distinct;
}

static void
add_field(FieldTable *table, const Candidate *candidate)
{
	FieldEntry *entry = table->entries;

	for (; entry < table->entries + table->count; entry++)
		if (bytes_equal(field_path(entry), candidate->path))
			return;
	*entry = (FieldEntry){.kind = candidate->kind, .path_size = candidate->path.size};
	memcpy(entry->path, candidate->path.data, candidate->path.size);
	table->count++;
}

void
fields_choose(const Values *documents, FieldTable *table)
{
	uint32 stride = Max(documents->count / SAMPLE_ROWS, 1);
	uint32 most = Min(MAX_FIELDS, MAX_LANES / documents->count);
	Sample sample = {0};
	int sampled = 0;
	ListCell *cell;

	/* A fixed place in each stride would miss the keys of rows that come in a cycle. */
	for (uint32 first = 0; first + stride <= documents->count; first += stride, sampled++)
	{
		uint32 row = first + bytes_hash_word(first) % stride;

		CHECK_FOR_INTERRUPTS();
		sample.budget = MAX_VALUES_PER_DOCUMENT;
		if (!values_is_null(documents, row))
			sample_object(&sample, json_root(documents->datums[row]), 0, 1);
	}
	table->count = 0;
	foreach(cell, count_candidates(sample.candidates))
		if (table->count < most && ((Candidate *) lfirst(cell))->count * MAX_RARITY >= sampled)
			add_field(table, lfirst(cell));
}
