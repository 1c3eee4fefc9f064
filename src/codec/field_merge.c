/*
 * Puts a document together from its residual and the values of its fields.
 *
 * A value that takes a placeholder's place shifts all bytes after it. That changes the padding of
 * the next number or container, the lengths of the objects around it, and the entries that hold
 * offsets. A plan lists these changes once for a residual, which most rows share with many others.
 */
#include "codec/field_table.h"

#include "vector/lanes.h"
#include "vector/scaled.h"

#include "miscadmin.h"

/* Each field makes one shift, and so may the padding after it. Shift 0 is none. */
#define MAX_SHIFTS (2 * MAX_FIELDS + 1)

/* Bytes are copied in chunks of this size, which the slack after every source allows. */
#define CHUNK_SIZE 32

/* What a step may add without asking for room: padding, and a value of one chunk. */
#define STEP_ROOM (sizeof(uint32) + CHUNK_SIZE)

typedef enum StepKind
{
	STEP_FIELD,
	STEP_PAD,
	STEP_ENTRY /* writes nothing else */
} StepKind;

/*
 * Copies the residual up to `cut`, writes something in place of its bytes up to `resume`, and
 * corrects one entry. Positions are the residual's, and the last three fields number shifts.
 */
typedef struct Step
{
	uint32 cut;
	uint32 resume;
	uint32 entry_position;
	JEntry entry; /* the residual's; a field's has no type */
	uint8 kind;
	uint8 field;
	uint8 padding;     /* a mask of the address bits that must be zero */
	uint8 shift;       /* that holds after the step */
	uint8 entry_shift; /* that holds at the entry itself */
	uint8 base_shift;  /* that holds where its length or offset counts from */
} Step;

typedef struct MergePlan
{
	uint32 count;
	Step steps[FLEXIBLE_ARRAY_MEMBER];
} MergePlan;

typedef struct Planner
{
	FieldMerge *merge;
	const char *residual;
	uint64 fields;
	uint8 shift;
	uint32 resume;
	bool misaligned; /* the shift may not be a multiple of 4 */
} Planner;

static inline void
require(const FieldMerge *merge, bool condition)
{
	if (unlikely(!condition))
		input_corrupt(merge->input, 0, "document does not fit its fields");
}

static inline void
add_step(Planner *planner, Step step, StepKind kind, const char *cut, const char *resume)
{
	ByteBuffer *plans = planner->merge->plans;

	step.kind = kind;
	step.cut = cut - planner->residual;
	step.resume = planner->resume = resume - planner->residual;
	step.shift = planner->shift += kind != STEP_ENTRY;
	*(Step *) buffer_reserve(plans, sizeof(Step)) = step;
	plans->used += sizeof(Step);
}

/* False if the placeholder is to stay. */
static inline bool
plan_field(Planner *planner, Step step, Bytes placeholder)
{
	const FieldMerge *merge = planner->merge;

	step.field = placeholder.data[0];
	require(merge, step.field < merge->table->count && (planner->fields >> step.field & 1) == 0);
	if ((merge->wanted >> step.field & 1) == 0)
		return false;

	FieldKind kind = merge->table->entries[step.field].kind;

	step.entry &= ~JENTRY_TYPEMASK;
	step.padding = kind == FIELD_INTEGER || kind == FIELD_NUMBER ? step.padding : 0;
	add_step(planner, step, STEP_FIELD, placeholder.data, placeholder.data + placeholder.size);
	planner->fields |= UINT64CONST(1) << step.field;
	planner->misaligned = true;
	return true;
}

static void
plan_object(Planner *planner, JsonValue object, int depth)
{
	uint8 object_shift = planner->shift;
	JsonCursor values;
	JsonValue value;

	if (depth > FIELD_MAX_DEPTH || !json_open(object, JB_FOBJECT, &values))
		return;
	for (json_seek(&values, values.count); values.index < 2 * values.count;)
	{
		uint64 unpadded = values.offset;
		Step step = {.entry_position =
		                 values.entries + values.index * sizeof(JEntry) - planner->residual,
		             .entry = json_entry(&values, values.index),
		             .padding = sizeof(uint32) - 1,
		             .entry_shift = object_shift};
		uint8 corrected = JBE_HAS_OFF(step.entry) ? object_shift : planner->shift;

		step.base_shift = corrected;
		require(planner->merge, json_next(&values, &value));
		if (field_is_placeholder(value) && plan_field(planner, step, value.bytes))
			continue;
		if (planner->misaligned && json_is_aligned_type(value.type))
		{
			add_step(planner, step, STEP_PAD, values.data.data + unpadded, value.bytes.data);
			planner->misaligned = false;
			corrected = planner->shift;
		}
		if (value.type == JENTRY_ISCONTAINER)
			plan_object(planner, value, depth + 1);

		const char *resume = planner->residual + planner->resume;

		if (planner->shift != corrected)
			add_step(planner, step, STEP_ENTRY, resume, resume);
	}
}

Size
field_merge_plan(FieldMerge *merge, Datum residual)
{
	JsonValue root = json_root(residual);
	Planner planner = {.merge = merge, .residual = root.bytes.data};
	Size start = merge->plans->used;

	CHECK_FOR_INTERRUPTS();
	buffer_reserve(merge->plans, sizeof(MergePlan));
	merge->plans->used += sizeof(MergePlan);
	plan_object(&planner, root, 1);
	merge->needed |= planner.fields;
	if (planner.fields == 0)
	{
		merge->plans->used = start;
		return MERGE_NOTHING;
	}
	((MergePlan *) (merge->plans->data + start))->count =
		(merge->plans->used - start - sizeof(MergePlan)) / sizeof(Step);
	return start;
}

static pg_attribute_always_inline void
list_values(FieldKind kind, Vector vector, const Selection *rows, FieldValue *values, char *numbers)
{
	static const char nothing[CHUNK_SIZE];

	foreach_row(row, rows)
	{
		uint32 lane = vector_lane(&vector, row);

		if (vector_is_null(&vector, row))
			values[row] = (FieldValue){nothing, 0, JENTRY_ISNULL};
		else if (kind == FIELD_BOOLEAN)
			values[row] = (FieldValue){
				nothing, 0, vector.datums[lane] ? JENTRY_ISBOOL_TRUE : JENTRY_ISBOOL_FALSE};
		else if (kind == FIELD_STRING)
		{
			Bytes bytes = text_bytes(vector.datums[lane], false);

			values[row] = (FieldValue){bytes.data, bytes.size, JENTRY_ISSTRING};
		}
		else if (kind == FIELD_NUMBER && vector.lanes == LANES_DATUM)
		{
			const char *number = DatumGetPointer(vector.datums[lane]);

			values[row] = (FieldValue){number, VARSIZE(number), JENTRY_ISNUMERIC};
		}
		else
		{
			Size size = scaled_write_numeric(
				vector.lanes == LANES_SCALED_WIDE ? vector.wide[lane] : vector.integers[lane],
				kind == FIELD_INTEGER ? 0 : vector.scale, numbers);

			values[row] = (FieldValue){numbers, size, JENTRY_ISNUMERIC};
			numbers += SCALED_NUMERIC_SIZE;
		}
	}
}

void
field_merge_values(FieldKind kind, const Vector *vector, const Selection *rows, FieldValue *values,
                   char *numbers)
{
	if (kind == FIELD_STRING)
		list_values(FIELD_STRING, *vector, rows, values, numbers);
	else
		list_values(kind, *vector, rows, values, numbers);
}

/* Calling memcpy() takes longer than copying a chunk. Returns the end. */
static inline char *
copy_bytes(char *to, const char *from, Size size)
{
	memcpy(to, from, CHUNK_SIZE);
	if (unlikely(size > CHUNK_SIZE))
		memcpy(to, from, size);
	return to + size;
}

/* Writes a document's root from `start` on, with `room` bytes for all but its long values. */
static inline void
run_plan(const FieldMerge *merge, const MergePlan *plan, Bytes residual, int row, Size start,
         Size room, ByteBuffer *out)
{
	char *root = out->data + start;
	char *to = root;
	int64 shifts[MAX_SHIFTS];
	uint32 resume = 0;

	shifts[0] = 0;
	for (const Step *next = plan->steps, *end = next + plan->count; next < end; next++)
	{
		Step step = *next;
		FieldValue value = {NULL, 0, 0};

		if (step.kind == STEP_FIELD)
			value = merge->values[step.field][row];
		if (unlikely(value.size > CHUNK_SIZE))
		{
			out->used = to - out->data;
			to = buffer_reserve(out, value.size + room);
			root = out->data + start;
		}

		char *entry = root + (step.entry_position + shifts[step.entry_shift]);
		int64 base = shifts[step.base_shift];

		if (step.kind != STEP_ENTRY)
		{
			to = copy_bytes(to, residual.data + resume, step.cut - resume);
			memset(to, 0, sizeof(uint32));
			to += -(uintptr_t) to & step.padding;
			resume = step.resume;
		}
		if (step.kind == STEP_FIELD)
			to = copy_bytes(to, value.data, value.size);
		require(merge, value.type != JENTRY_ISNULL);
		shifts[step.shift] = to - root - resume;
		step.entry += value.type + (to - root - resume - base);
		memcpy(entry, &step.entry, sizeof(JEntry));
	}
	out->used = copy_bytes(to, residual.data + resume, residual.size - resume) - out->data;
}

Size
field_merge_row(const FieldMerge *merge, Size plan_offset, Datum residual, int row, bool packable,
                ByteBuffer *out)
{
	const MergePlan *plan = (const MergePlan *) (merge->plans->data + plan_offset);
	Bytes bytes = json_root(residual).bytes;
	Size start = INTALIGN(out->used) + VARHDRSZ;
	Size room = bytes.size + plan->count * STEP_ROOM;

	buffer_reserve(out, start - out->used + room);
	run_plan(merge, plan, bytes, row, start, room, out);

	Size size = out->used - start;

	require(merge, size <= JENTRY_OFFLENMASK);
	if (packable && size + VARHDRSZ_SHORT <= VARATT_SHORT_MAX)
	{
		SET_VARSIZE_SHORT(out->data + start - VARHDRSZ_SHORT, size + VARHDRSZ_SHORT);
		return start - VARHDRSZ_SHORT;
	}
	SET_VARSIZE(out->data + start - VARHDRSZ, size + VARHDRSZ);
	return start - VARHDRSZ;
}
