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

static inline Size
record_size(const RecordFormat *format, const char *group)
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

static inline void
append_values(const RecordFormat *format, uint64 *record)
{
	char *out = (char *) record + format->row_size;

	for (int r = 0; r < format->nreferences; r++)
	{
		uint64 *word = &record[format->references[r].word];

		if (!group_word_is_pointer(*word))
			continue;

		Size size = vector_value_size(*word, format->references[r].length);

		bytes_copy(out, DatumGetPointer(*word), size);
		*word = MAXALIGN(size);
		out += *word;
	}
}

void
group_record_store(const RecordFormat *shared_format, char *const *groups, int count, int depth,
                   GroupStore *store)
{
	const RecordFormat format = *shared_format; /* stores to the records cannot alias a copy */
	StoreBuffer *buffers = group_store_buffers(store);
	int npartitions = group_store_partitions(store);

	for (int i = 0; i < count; i++)
	{
		const char *group = groups[i];
		int partition = group_record_partition((const uint64 *) group, depth, npartitions);
		StoreBuffer *buffer = &buffers[partition];
		Size size = record_size(&format, group);

		if (unlikely(buffer->used + size > buffer->capacity))
			group_store_make_room(store, partition, size);

		char *record = (char *) buffer->block + buffer->used;

		buffer->used += size;

		/* There are too many partitions for the processor to notice that each is sequential. */
		__builtin_prefetch(record + size + CACHE_LINE, 1);
		bytes_copy(record, group, format.row_size);
		if (size > format.row_size)
		{
			__builtin_prefetch(record + size + 2 * CACHE_LINE, 1);
			append_values(&format, (uint64 *) record);
		}
	}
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

/*
 * A group from `created` on, which is new, can take states that refer to nothing as they are.
 * Closes up the other records and their groups, and returns their number.
 */
static int
adopt_states(const GroupTable *table, uint32 created, uint32 *groups, char **from, int count)
{
	const GroupTable fixed = *table;
	Size offset = fixed.keys->nwords * sizeof(uint64);
	char *adopted[VECTOR_SIZE];
	uint32 next = created;
	int left = 0;

	for (int i = 0; i < count; i++)
	{
		bool is_new = groups[i] == next;

		adopted[next - created] = from[left] = from[i];
		groups[left] = groups[i];
		next += is_new;
		left += !is_new;
	}
	for (uint32 group = created; group < next; group++)
		bytes_copy(group_table_row(&fixed, group) + offset, adopted[group - created] + offset,
		           fixed.row_size - offset);
	return left;
}

void
group_record_merge_rows(const RecordFormat *format, GroupTable *table, char **rows, int count)
{
	uint32 groups[VECTOR_SIZE];
	uint32 created = table->count;

	group_table_find_words(table, (const uint64 *const *) rows, count, true, groups);
	if (format->accumulators != NIL && format->nreferences == table->keys->nreferences)
		count = adopt_states(table, created, groups, rows, count);
	group_record_merge_states(format, table, groups, rows, count);
}

char *
group_record_merge(const RecordFormat *format, GroupTable *table, char *records, const char *end)
{
	char *rows[VECTOR_SIZE];
	int count = 0;

	for (; records < end && count < VECTOR_SIZE; records = restore_pointers(format, records))
		rows[count++] = records;
	group_record_merge_rows(format, table, rows, count);
	return records;
}
