/*
 * The kernels that stand in for PostgreSQL's functions. A kernel may give up on any batch. The real
 * function then does it, and raises the error if there is one.
 */
#ifndef COLUMNAR_EXEC_KERNEL_KERNEL_H
#define COLUMNAR_EXEC_KERNEL_KERNEL_H

#include "vector/select.h"

typedef struct Call Call;

/* Functions that are computed alike. All are strict, and their kernels see no NULL. */
typedef struct KernelFamily
{
	bool nothrow;       /* no argument makes the function fail, once `prepare` has succeeded */
	int setting_args;   /* bit i: argument i must be the same for all rows */
	bool returns_nulls; /* the NULL flags of what `eval` returns count */

	/* Optional. Judges the collation and which arguments are invariant. */
	bool (*accepts)(const Call *call);

	/* Optional. Builds call->state from the settings in the current context, or returns NULL. */
	void *(*prepare)(const Call *call);

	/*
	 * One of these. The first returns `out` or an argument, and allocates values in the current
	 * context; the second keeps the true rows.
	 */
	const Vector *(*eval)(Call *call, const Selection *rows, LaneBuffer *out);
	bool (*select)(Call *call, const Selection *rows, Selection *out);

	/*
	 * Optional, for a prepared call whose other arguments are constants. Whether the result never
	 * falls as argument `arg` rises, except where a time zone changes its offset.
	 */
	bool (*keeps_order)(const Call *call, int arg);
} KernelFamily;

typedef struct Kernel
{
	Oid function;
	int operation; /* the family gives it meaning */
	const KernelFamily *family;
} Kernel;

/* The bytes of results at which evaluation leaves a batch's other rows for later. */
#define KERNEL_MAX_RESULT_BYTES ((Size) 512 * 1024)

/* One use of a function in an expression. */
struct Call
{
	const Kernel *kernel; /* NULL if only the real function serves */
	Oid collation;
	Oid result_type;
	Oid *types; /* as the function declares them */
	int nargs;
	int invariant_args; /* bit i: argument i is the same for all rows; set if there is a kernel */
	const Vector **values; /* of the arguments, in the evaluation under way */
	void *state;

	/* What compare_bounds() has found, if it holds for good. */
	int constant_args; /* as invariant_args, for all scans */
	bool has_bounds;
	int bounds_scale;
	LaneRange bounds;

	/*
	 * What the real function returns for rows in which no argument is NULL. It sets just their
	 * lanes, in the buffer that `eval` is given.
	 */
	const Vector *(*run_function)(Call *call, const Selection *rows);
};

/* The value of an argument that is a setting. */
static inline Datum
call_setting(const Call *call, int arg)
{
	return call->values[arg]->datums[0];
}

/* table.c */
extern const Kernel *kernel_find(Oid function);

/* compare.c. The operation is a Comparison. */
extern const KernelFamily kernels_compare;

/*
 * Values of `type` as flat lanes that compare as the values do, or NULL. Numerics stay scaled, and
 * may be wide.
 */
extern const Vector *compare_keys(Oid type, const Vector *vector, const Selection *rows,
                                  LaneBuffer *buffer);

/*
 * The keys of `type` and `scale` that equal a constant. If none does, the range is empty and
 * starts at the first key above the constant.
 */
extern bool compare_locate(Oid type, int scale, Oid constant_type, const Vector *constant,
                           LaneRange *equal);

/* The keys of argument `subject` that pass, or for <> that fail. The other is a constant. */
extern bool compare_bounds(Call *call, int subject, int scale, LaneRange *range);

/* compare_bytes.c. The operation is a Comparison; a subnet is less than its network. */
extern const KernelFamily kernels_uuid_compare, kernels_interval_compare, kernels_inet_compare,
	kernels_subnet;

/* network.c */
extern const KernelFamily kernels_address_family, kernels_mask_length, kernels_host,
	kernels_mask; /* the operation is whether to clear the host's bits */

/* bucket.c */
extern const KernelFamily kernels_bucket;

/* interval.c */
extern const KernelFamily kernels_difference, kernels_interval_epoch;

/* regex.c */
extern const KernelFamily kernels_regex_substring, kernels_regex_replace;

/* number.c. The operation is an Arithmetic where there is a choice. */
extern const KernelFamily kernels_integer, kernels_float, kernels_numeric, kernels_negate,
	kernels_absolute, kernels_widen, kernels_cast, kernels_numeric_typmod,
	kernels_numeric_digits; /* the operation is whether to round */

extern LaneRange integer_limits(Oid type);

/* text.c */
extern const KernelFamily kernels_text_compare, kernels_like, kernels_length, kernels_substring,
	kernels_regex, kernels_starts_with, kernels_left, kernels_right, kernels_position,
	kernels_split_part, kernels_replace, kernels_concatenate,
	kernels_trim, /* the operation is the sides */
	kernels_case; /* the operation is a LetterCase */

/* Whether the call may look for one string in another by comparing bytes. */
extern bool text_search_accepts(const Call *call);

/* Whether equality under the collation, of a type that is text, bpchar or bytea, is of bytes. */
extern bool text_equality_is_bytewise(Oid type, Oid collation);

#define LIKE_NEGATED 1
#define LIKE_FOLDED 2
#define LENGTH_IN_CHARACTERS 0
#define LENGTH_IN_BYTES 1

/* text_cast.c */
extern const KernelFamily kernels_text_out, kernels_number_out, kernels_uuid_out, kernels_text_in,
	kernels_integer_in, kernels_float_in, kernels_numeric_in;

/* to_char.c */
extern const KernelFamily kernels_to_char;

/* datetime.c. Where there is a choice, the operation is adding or subtracting. */
extern const KernelFamily kernels_add_days, kernels_add_interval, kernels_datetime_cast,
	kernels_extract, kernels_truncate, kernels_at_zone, kernels_truncate_at_zone, kernels_bin;

/* An argument's lanes as a clock in the call's zone shows them. NULL if outside the calendar. */
extern const int64 *datetime_load_local(const Call *call, int arg, const Selection *rows,
                                        LaneBuffer *buffer);

/*
 * Moves two bounds on argument `arg` apart, so that their results bound those of all values between
 * them even if the call's time zone changes its offset nearby. False if that cannot be done.
 */
extern bool datetime_widen_bounds(const Call *call, int arg, Datum *bounds);

#endif
