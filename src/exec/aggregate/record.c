/*
 * Turns a hash table's groups into records and back. In a record, a word that was a pointer holds
 * the aligned size of its value.
 */
#include "exec/aggregate/record.h"

void
group_record_format_init(RecordFormat *format, const GroupKeys *keys, List *accumulators)
{
	int most = keys->nreferences + AGG_MAX_REFERENCES * list_length(accumulators);
	ListCell *cell;

	format->row_size = keys->nwords * sizeof(uint64);
	format->accumulators = accumulators;
	format->nreferences = keys->nreferences;
	format->references = memcpy(palloc(most * sizeof(GroupReference)), keys->references,
	                            keys->nreferences * sizeof(GroupReference));
	foreach(cell, accumulators)
	{
		Accumulator *accumulator = lfirst(cell);
		const AggKernel *kernel = accumulator->kernel;

		accumulator->offset = format->row_size;
		format->row_size += MAXALIGN(kernel->state_size);
		for (int r = 0; r < kernel->nreferences && !accumulator->state_by_value; r++)
			format->references[format->nreferences++] = (GroupReference){
				(int) ((accumulator->offset + kernel->references[r]) / sizeof(uint64)),
				accumulator->state_length};
	}
}

Size
group_record_size(const RecordFormat *format, const char *group)
{
	const uint64 *row = (const uint64 *) group;
	Size size = format->row_size;

	for (int r = 0; r < format->nreferences; r++)
	{
		const GroupReference *reference = &format->references[r];

		if (group_word_is_pointer(row[reference->word]))
			size += MAXALIGN(vector_value_size(row[reference->word], reference->length));
	}
	return size;
}

static void
append_values(const RecordFormat *format, uint64 *record)
{
	char *out = (char *) record + format->row_size;

	for (int r = 0; r < format->nreferences; r++)
	{
		uint64 *word = &record[format->references[r].word];

		if (!group_word_is_pointer(*word))
			continue;

		Size size = vector_value_size(*word, format->references[r].length);

		memcpy(out, DatumGetPointer(*word), size);
		*word = MAXALIGN(size);
		out += *word;
	}
}

void
group_record_write(const RecordFormat *format, const char *group, Size size, char *record)
{
	memcpy(record, group, format->row_size);
	if (size > format->row_size)
		append_values(format, (uint64 *) record);
}

/* Makes a record's references pointers again, and returns its end. */
static inline char *
restore_pointers(const RecordFormat *format, char *record)
{
	char *value = record + format->row_size;

	for (int r = 0; r < format->nreferences; r++)
	{
		uint64 *word = (uint64 *) record + format->references[r].word;
		Size size = *word;

		if (!group_word_is_pointer(size))
			continue;
		*word = PointerGetDatum(value);
		value += size;
	}
	return value;
}

void
group_record_merge_states(const RecordFormat *format, const GroupTable *table, const uint32 *groups,
                          char *const *from, int count)
{
	ListCell *cell;

	foreach(cell, format->accumulators)
	{
		const Accumulator *accumulator = lfirst(cell);

		for (int i = 0; i < count; i++)
			accumulator->kernel->merge(accumulator,
			                           group_table_row(table, groups[i]) + accumulator->offset,
			                           from[i] + accumulator->offset);
	}
}

char *
group_record_merge(const RecordFormat *format, GroupTable *table, char *records, const char *end)
{
	const uint64 *probes[VECTOR_SIZE];
	char *rows[VECTOR_SIZE];
	uint32 groups[VECTOR_SIZE];
	int count = 0;

	for (; records < end && count < VECTOR_SIZE; records = restore_pointers(format, records))
	{
		probes[count] = (const uint64 *) records;
		rows[count++] = records;
	}
	group_table_find_words(table, probes, count, true, groups);
	group_record_merge_states(format, table, groups, rows, count);
	return records;
}
