/*
 * The kernels of jsonb's functions.
 */
#ifndef COLUMNAR_EXEC_KERNEL_JSON_H
#define COLUMNAR_EXEC_KERNEL_JSON_H

#include "exec/kernel/kernel.h"

#include "vector/json.h"

/* The operation of the first two is whether the result is text. */
extern const KernelFamily kernels_json_member, kernels_json_path, kernels_json_exists,
	kernels_json_contains, kernels_json_cast, kernels_json_typeof, kernels_json_wrap;

/* Operations of kernels_json_exists. */
#define EXISTS_ANY 0
#define EXISTS_ALL 1

/* An element of a path or of a list of keys. */
typedef struct JsonStep
{
	Bytes key; /* no data for a NULL */
	bool is_index;
	int32 index; /* what the key means to an array */
} JsonStep;

typedef struct JsonSteps
{
	int count;
	JsonStep steps[FLEXIBLE_ARRAY_MEMBER];
} JsonSteps;

/* Copies the elements of a text[] into the current context. */
extern JsonSteps *json_steps_parse(Datum array);

#endif
