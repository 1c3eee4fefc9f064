/*
 * Column vectors, selections and batches: what decoders produce and operators pass.
 */
#ifndef COLUMNAR_VECTOR_VECTOR_H
#define COLUMNAR_VECTOR_VECTOR_H

#include "compat.h"

#define VECTOR_SIZE 1024

/* A batch's selection ends with the row that takes its toasted values, expanded, past this size. */
#define BATCH_TOASTED_BYTES ((Size) 4 * 1024 * 1024)

/* The rows of a batch that count, in ascending order. */
typedef struct Selection
{
	int count;
	uint16 rows[VECTOR_SIZE];
} Selection;

/* A bit for each row of a batch, and a spare word. Those past the last row are arbitrary. */
typedef struct RowBits
{
	uint64 words[VECTOR_SIZE / 64 + 1];
} RowBits;

static inline void
row_bits_fill(RowBits *bits, bool value)
{
	for (Size word = 0; word < lengthof(bits->words); word++)
		bits->words[word] = -(uint64) value;
}

typedef enum VectorForm
{
	VECTOR_FLAT,      /* one lane per row */
	VECTOR_CONSTANT,  /* lane 0 serves every row */
	VECTOR_DICTIONARY /* codes[row] names the lane */
} VectorForm;

typedef enum VectorLanes
{
	/*
	 * Datums. Those passed by value are sign-extended from the type's length, as fetch_att()
	 * returns them, so equal bits mean equal lanes. Varlenas may have a short header. They are
	 * never expanded objects, and compressed or external only in a vector that is `toasted`.
	 */
	LANES_DATUM,
	/* Finite numerics as value * 10^scale. Every value's display scale is exactly `scale`. */
	LANES_SCALED,
	LANES_SCALED_WIDE
} VectorLanes;

/*
 * The values of one column or expression for one batch. A vector belongs to its producer and is
 * valid until the producer's next batch. It may change form and lanes from batch to batch.
 *
 * Lanes of NULL rows and of rows outside the selection hold arbitrary bits: a kernel may compute
 * on them, but must not follow them as pointers or raise an error for them.
 *
 * It takes 80 bytes. gcc would clear more with an instruction that is slow to start.
 */
typedef struct Vector
{
	VectorForm form;
	VectorLanes lanes;
	uint32 dictionary_size;
	int16 scale;
	bool has_range;

	/*
	 * Some values may be compressed, or point into a TOAST table. Such a vector is flat. Only those
	 * who ask for a column as it is stored get one.
	 */
	bool toasted;
	union
	{
		const Datum *datums;
		const int64 *integers;
		const int128 *wide;
	};
	const bool *nulls; /* by row in every form; NULL when no row is NULL */

	/*
	 * Every row's code is below dictionary_size, which is at least 1, and every entry is a valid
	 * value. Entries may repeat, and no row need use one. While dictionary_id stays the same so
	 * do the entries, so what is computed per entry can be kept across batches.
	 */
	const uint32 *codes;
	uint64 dictionary_id;

	/* Bounds on the selected, non-NULL lanes as int64, if `has_range`. They need not be tight. */
	int64 min;
	int64 max;

	/*
	 * If not NULL, every lane (also of unselected and NULL rows) is a valid varlena, and they lie
	 * in lane order within these bytes, so that one sweep can search them all.
	 */
	const char *bytes;
	Size byte_count;
} Vector;

struct FieldRequest;
struct Sieve;

/* A column's toasted vector, and what batch_column() has made of it. */
typedef struct ExpandedColumn
{
	const Vector *stored;
	Vector vector;
	MemoryContext memory;
	Datum datums[VECTOR_SIZE];
} ExpandedColumn;

/*
 * Up to VECTOR_SIZE rows. Columns are loaded when first asked for, for the rows selected at that
 * time, so a consumer may narrow the selection but never widen it.
 */
typedef struct Batch
{
	int size; /* rows in each vector, selected or not */
	Selection selection;
	int ncolumns;
	const Vector **columns;    /* NULL until loaded; a chunk of memory that no other batch has */
	ExpandedColumn **expanded; /* NULL until needed, as is each entry */

	/* May return a toasted vector. */
	const Vector *(*load)(struct Batch *batch, int column);
	void *owner; /* for load */

	/* Optional: reads a part of a jsonb column. See vector/json_field.h. */
	const Vector *(*load_field)(struct Batch *batch, int column, struct FieldRequest *request);

	/*
	 * Optional: finds the rows that pass a sieve, if that is much cheaper than loading the column.
	 * Returns whether it was. NULLs need not pass. See vector/sieve.h.
	 */
	bool (*sift)(struct Batch *batch, int column, struct Sieve *sieve, RowBits *passing);
} Batch;

/* For batch_column(): the selected rows of a loaded column that is toasted, expanded. */
extern const Vector *batch_expand(Batch *batch, int column);

/* A column whose bytes can be read. It is also left in batch->columns. */
static inline const Vector *
batch_column(Batch *batch, int column)
{
	if (batch->columns[column] == NULL)
		batch->columns[column] = batch->load(batch, column);
	if (unlikely(batch->columns[column]->toasted))
		batch->columns[column] = batch_expand(batch, column);
	return batch->columns[column];
}

/* A column that may be toasted, for those who only pass values on or hand them to a function. */
static inline const Vector *
batch_column_stored(Batch *batch, int column)
{
	if (batch->columns[column] == NULL)
		batch->columns[column] = batch->load(batch, column);
	else if (unlikely(batch->expanded != NULL) && batch->expanded[column] != NULL &&
	         batch->columns[column] == &batch->expanded[column]->vector)
		return batch->expanded[column]->stored;
	return batch->columns[column];
}

/* Whether a varlena is compressed or external. */
static inline bool
datum_is_toasted(Datum value)
{
	return VARATT_IS_EXTERNAL(DatumGetPointer(value)) ||
	       VARATT_IS_COMPRESSED(DatumGetPointer(value));
}

/* The size of a varlena once it is expanded. If it is external, it must be on disk. */
static inline Size
datum_raw_size(Datum value)
{
	const char *pointer = DatumGetPointer(value);
	varatt_external external;

	if (VARATT_IS_COMPRESSED(pointer))
		return VARDATA_COMPRESSED_GET_EXTSIZE(pointer) + VARHDRSZ;
	if (!VARATT_IS_EXTERNAL(pointer))
		return VARSIZE_ANY(pointer);
	Assert(VARATT_IS_EXTERNAL_ONDISK(pointer));
	memcpy(&external, VARDATA_EXTERNAL(pointer), sizeof(external));
	return (uint32) external.va_rawsize;
}

/* That size for a row's value if it is toasted, and otherwise 0. */
extern Size vector_toasted_bytes(const Vector *vector, int row);

static inline bool
vector_is_null(const Vector *vector, int row)
{
	return vector->nulls != NULL && vector->nulls[row];
}

static inline uint32
vector_lane(const Vector *vector, int row)
{
	if (vector->form == VECTOR_FLAT)
		return row;
	return vector->form == VECTOR_DICTIONARY ? vector->codes[row] : 0;
}

/* Brings a by-value Datum from outside into the form that lanes have. */
static inline Datum
vector_normalize_datum(Datum value, int length)
{
	int shift = 64 - 8 * length;

	return (Datum) ((int64) (value << shift) >> shift);
}

/* The bytes of a value in a lane that is passed by reference. `length` is as typlen. */
static inline Size
vector_value_size(Datum value, int length)
{
	const char *pointer = DatumGetPointer(value);

	if (length == -1)
		return VARSIZE_ANY(pointer);
	return length > 0 ? (Size) length : strlen(pointer) + 1;
}

/* The Datum of a row that is not NULL. A scaled numeric is built in the current context. */
extern Datum vector_datum(const Vector *vector, int row);

/* Makes `vector` a constant. `value` must outlive it and be in the form of LANES_DATUM. */
extern void vector_set_constant(Vector *vector, const Datum *value, bool isnull);

/* An ID that no other dictionary in this backend has had. Never 0. */
extern uint64 vector_new_dictionary_id(void);

extern void selection_fill(Selection *selection, int count);

static inline void
selection_copy(Selection *to, const Selection *from)
{
	to->count = from->count;
	memcpy(to->rows, from->rows, from->count * sizeof(uint16));
}

/* Drops the rows from `end` on. */
static inline void
selection_end_at(Selection *rows, int end)
{
	while (rows->count > 0 && rows->rows[rows->count - 1] >= end)
		rows->count--;
}

/* Narrows the source's selection as its mirror's was. Equal counts mean equal rows. */
static inline void
selection_follow(Selection *source, const Selection *mirror)
{
	if (source->count != mirror->count)
		selection_copy(source, mirror);
}

/* Sets up a batch whose columns `load` produces. Allocates in the current context. */
static inline void
batch_init(Batch *batch, int ncolumns, const Vector *(*load)(Batch *batch, int column), void *owner)
{
	batch->size = batch->selection.count = 0;
	batch->ncolumns = ncolumns;
	batch->columns = palloc(ncolumns * sizeof(Vector *));
	batch->expanded = NULL;
	batch->load = load;
	batch->owner = owner;
	batch->load_field = NULL;
	batch->sift = NULL;
}

/* Starts it over with `size` rows, all selected. Returns it, or NULL if it has none. */
static inline Batch *
batch_restart(Batch *batch, int size)
{
	batch->size = size;
	selection_fill(&batch->selection, size);
	memset(batch->columns, 0, batch->ncolumns * sizeof(Vector *));
	return size > 0 ? batch : NULL;
}

/* Starts it over with the rows of `source`, from whose columns its own are derived. */
static inline void
batch_mirror(Batch *batch, const Batch *source)
{
	batch->size = source->size;
	selection_copy(&batch->selection, &source->selection);
	memset(batch->columns, 0, batch->ncolumns * sizeof(Vector *));
}

#endif
