/*
 * Comparisons of the types whose values do not fit in a lane: uuid, interval and inet.
 */
#include "exec/kernel/kernel.h"

#include "vector/byte_string.h"

#include <sys/socket.h>

#include "datatype/timestamp.h"
#include "port/pg_bswap.h"
#include "utils/builtins.h"
#include "utils/inet.h"

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* `outcome` gives the bit of the kernel's operation that lets a pair of values pass, or 0. */
static pg_attribute_always_inline bool
select_by(int (*outcome)(const char *, const char *), const Call *call, const Selection *rows,
          Selection *out)
{
	const Vector left = *call->values[0];
	const Vector right = *call->values[1];
	int wanted = call->kernel->operation;

	if (left.form == VECTOR_FLAT && right.form == VECTOR_CONSTANT)
		SELECT_WHERE(row, rows, out,
		             outcome(DatumGetPointer(left.datums[row]), DatumGetPointer(right.datums[0])) &
		                 wanted);
	else
		SELECT_WHERE(row, rows, out,
		             outcome(DatumGetPointer(left.datums[vector_lane(&left, row)]),
		                     DatumGetPointer(right.datums[vector_lane(&right, row)])) &
		                 wanted);
	return true;
}

static inline int
outcome_of(int order)
{
	return COMPARE_LESS << (COMPARE(order, 0) + 1);
}

static inline int
compare_uuids(const char *a, const char *b)
{
	int half = bytes_load64(a) == bytes_load64(b) ? sizeof(uint64) : 0;

	return outcome_of(
		COMPARE(pg_ntoh64(bytes_load64(a + half)), pg_ntoh64(bytes_load64(b + half))));
}

static inline int128
interval_length(const char *value)
{
	Interval span;

	memcpy(&span, value, sizeof(span));
	return (int128) ((int64) span.month * DAYS_PER_MONTH + span.day) * USECS_PER_DAY + span.time;
}

static inline int
compare_intervals(const char *a, const char *b)
{
	return outcome_of(COMPARE(interval_length(a), interval_length(b)));
}

/* The order of two addresses' families, and then of the bits that lie in both network masks. */
static inline int
compare_networks(const inet *a, const inet *b)
{
	if (ip_family(a) != ip_family(b))
		return ip_family(a) - ip_family(b);
	if (ip_family(a) != PGSQL_AF_INET)
		return bitncmp(ip_addr(a), ip_addr(b), Min(ip_bits(a), ip_bits(b)));

	int host_bits = 32 - Min(Min(ip_bits(a), ip_bits(b)), 32);

	return COMPARE((uint64) pg_ntoh32(bytes_load32((const char *) ip_addr(a))) >> host_bits,
	               (uint64) pg_ntoh32(bytes_load32((const char *) ip_addr(b))) >> host_bits);
}

static inline int
compare_addresses(const char *left, const char *right)
{
	const inet *a = (const inet *) left;
	const inet *b = (const inet *) right;
	int order = compare_networks(a, b);

	if (order == 0)
		order = ip_bits(a) - ip_bits(b);
	return outcome_of(order != 0 ? order : memcmp(ip_addr(a), ip_addr(b), ip_addrsize(a)));
}

/* A network with a longer mask is less than one that contains it. */
static inline int
compare_extents(const char *left, const char *right)
{
	const inet *a = (const inet *) left;
	const inet *b = (const inet *) right;

	return compare_networks(a, b) == 0 ? outcome_of(ip_bits(b) - ip_bits(a)) : 0;
}

/* Tells only whether they are equal. */
static inline int
match_uuids(const char *a, const char *b)
{
	uint64 difference =
		(bytes_load64(a) ^ bytes_load64(b)) | (bytes_load64(a + 8) ^ bytes_load64(b + 8));

	return difference == 0 ? COMPARE_EQUAL : COMPARE_UNEQUAL;
}

static bool
uuid_select(Call *call, const Selection *rows, Selection *out)
{
	if (call->kernel->operation == COMPARE_EQUAL || call->kernel->operation == COMPARE_UNEQUAL)
		return select_by(match_uuids, call, rows, out);
	return select_by(compare_uuids, call, rows, out);
}

static bool
interval_select(Call *call, const Selection *rows, Selection *out)
{
	return select_by(compare_intervals, call, rows, out);
}

static bool
inet_select(Call *call, const Selection *rows, Selection *out)
{
	return select_by(compare_addresses, call, rows, out);
}

static bool
subnet_select(Call *call, const Selection *rows, Selection *out)
{
	return select_by(compare_extents, call, rows, out);
}

const KernelFamily kernels_uuid_compare = {.nothrow = true, .select = uuid_select};
const KernelFamily kernels_interval_compare = {.nothrow = true, .select = interval_select};
const KernelFamily kernels_inet_compare = {.nothrow = true, .select = inet_select};
const KernelFamily kernels_subnet = {.nothrow = true, .select = subnet_select};
