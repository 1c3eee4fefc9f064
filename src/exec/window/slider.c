/*
 * The range is cut in three:
 *
 * - The front has a state for each of its rows, which covers that row and the rest of the front.
 *   When the range's start leaves it, a new front is made of the next rows, read a second time.
 * - The middle has a state for each block of rows, and their total.
 * - The back has one state, which new rows join. When it is long enough it becomes a block.
 *
 * Blocks are at least as long as they are many. That pays for totalling them again whenever one
 * becomes the front, and keeps memory to the square root of the range's length.
 */
#include "exec/window/slider.h"

#define MIN_BLOCK_ROWS VECTOR_SIZE

/* Each state of the front may hold a copy of a large value. */
#define MIN_BLOCK_ROWS_WITH_COPIES 32

typedef struct SliderBlock
{
	int64 end;
	char state[FLEXIBLE_ARRAY_MEMBER];
} SliderBlock;

struct Slider
{
	const Accumulator *accumulator;
	MemoryContext context;
	Size state_size;
	int64 min_block_rows;
	Operands *leaving;
	Operands *entering;

	Span front;
	char *front_states;
	int64 front_capacity;
	List *blocks;
	char *middle_state;
	Span back;
	char *back_state;
};

Slider *
slider_create(WindowFunction *function, const Accumulator *accumulator)
{
	Slider *slider = palloc0(sizeof(Slider));
	bool copies = accumulator->call != NULL && !accumulator->state_by_value;

	slider->accumulator = accumulator;
	slider->context = CurrentMemoryContext;
	slider->state_size = MAXALIGN(accumulator->kernel->state_size);
	slider->min_block_rows = copies ? MIN_BLOCK_ROWS_WITH_COPIES : MIN_BLOCK_ROWS;
	slider->leaving = operands_create(function, accumulator);
	slider->entering = operands_create(function, accumulator);
	slider->front_states = palloc(0);
	slider->middle_state = palloc0(slider->state_size);
	slider->back_state = palloc0(slider->state_size);
	return slider;
}

void
slider_rewind(Slider *slider)
{
	operands_rewind(slider->leaving);
	operands_rewind(slider->entering);
	list_free_deep(slider->blocks);
	slider->blocks = NIL;
	slider->front = slider->back = (Span){0};
	memset(slider->middle_state, 0, slider->state_size);
	memset(slider->back_state, 0, slider->state_size);
}

static inline void
merge(const Slider *slider, void *state, const void *later)
{
	slider->accumulator->kernel->merge(slider->accumulator, state, later);
}

static inline char *
front_state(const Slider *slider, int64 position)
{
	return slider->front_states + (position - slider->front.start) * slider->state_size;
}

static inline int64
block_rows(const Slider *slider)
{
	return Max(slider->min_block_rows, list_length(slider->blocks));
}

static void
replace_front(Slider *slider, Span rows)
{
	const Accumulator *accumulator = slider->accumulator;
	char *states[VECTOR_SIZE];

	for (int64 position = slider->front.start;
	     accumulator->kernel->nreferences > 0 && position < slider->front.end; position++)
		slider_clear_state(accumulator, front_state(slider, position));
	if (rows.end - rows.start > slider->front_capacity)
	{
		slider->front_capacity = 2 * (rows.end - rows.start);
		slider->front_states =
			repalloc(slider->front_states, slider->front_capacity * slider->state_size);
	}
	slider->front = rows;
	memset(slider->front_states, 0, (rows.end - rows.start) * slider->state_size);
	while (rows.start < rows.end)
	{
		AggInput input = operands_take(slider->leaving, &rows);

		for (int i = 0; i < input.count; i++)
			states[input.rows[i]] =
				front_state(slider, slider->leaving->cursor->start + input.rows[i]);
		if (input.count > 0)
			accumulator->kernel->scatter(accumulator, states, &input);
	}
	for (int64 position = rows.end - 1; position > slider->front.start; position--)
		merge(slider, front_state(slider, position - 1), front_state(slider, position));
}

/* Removes the blocks up to the one that has the position. Returns its end, or 0 if there is none.
 */
static int64
remove_blocks(Slider *slider, int64 position)
{
	int64 end = 0;
	int count = 0;
	ListCell *cell;

	slider_clear_state(slider->accumulator, slider->middle_state);
	foreach(cell, slider->blocks)
	{
		SliderBlock *block = lfirst(cell);

		if (end > position)
		{
			merge(slider, slider->middle_state, block->state);
			continue;
		}
		end = block->end;
		count++;
		slider_clear_state(slider->accumulator, block->state);
		pfree(block);
	}
	slider->blocks = list_delete_first_n(slider->blocks, count);
	return end > position ? end : 0;
}

/* Makes a front that starts where the range does. */
static void
move_front(Slider *slider, Span rows)
{
	int64 end = slider->blocks != NIL ? remove_blocks(slider, rows.start) : 0;

	if (end == 0)
	{
		end = Min(rows.end, rows.start + block_rows(slider));
		slider_clear_state(slider->accumulator, slider->back_state);
		slider->back = (Span){end, end};
	}
	replace_front(slider, (Span){rows.start, end});
}

static void
close_back(Slider *slider)
{
	MemoryContext caller = MemoryContextSwitchTo(slider->context);
	SliderBlock *block = palloc(sizeof(SliderBlock) + slider->state_size);

	block->end = slider->back.start = slider->back.end;
	memcpy(block->state, slider->back_state, slider->state_size);
	memset(slider->back_state, 0, slider->state_size);
	slider->blocks = lappend(slider->blocks, block);
	MemoryContextSwitchTo(caller);
	merge(slider, slider->middle_state, block->state);
}

void
slider_merge(Slider *slider, Span rows, bool ahead, void *state)
{
	Assert(rows.start >= slider->front.start && rows.end >= slider->back.end);
	slider->leaving->ahead = slider->entering->ahead = ahead;
	if (rows.start >= slider->front.end)
		move_front(slider, rows);
	while (slider->back.end < rows.end)
	{
		if (slider->back.end - slider->back.start >= block_rows(slider))
			close_back(slider);

		Span added = {slider->back.end, Min(rows.end, slider->back.start + block_rows(slider))};

		operands_add(slider->entering, slider->back_state, added);
		slider->back.end = added.end;
	}
	merge(slider, state, front_state(slider, rows.start));
	if (slider->blocks != NIL)
		merge(slider, state, slider->middle_state);
	if (slider->back.start < slider->back.end)
		merge(slider, state, slider->back_state);
}
