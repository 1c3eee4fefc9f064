/*
 * The parts of an inet or a cidr, and the networks that reports group addresses by.
 */
#include "exec/kernel/kernel.h"

#include "vector/text.h"

#include <sys/socket.h>

#include "utils/builtins.h"
#include "utils/inet.h"

#define ADDRESS_ROOM sizeof("ffff:ffff:ffff:ffff:ffff:ffff:255.255.255.255/128")

static inline const inet *
address_at(const Call *call, int row)
{
	return (const inet *) DatumGetPointer(
		call->values[0]->datums[vector_lane(call->values[0], row)]);
}

static const Vector *
family_eval(Call *call, const Selection *rows, LaneBuffer *out)
{
	foreach_row(row, rows)
		out->integers[row] = ip_family(address_at(call, row)) == PGSQL_AF_INET ? 4 : 6;
	return lanes_publish(out);
}

static const Vector *
mask_length_eval(Call *call, const Selection *rows, LaneBuffer *out)
{
	foreach_row(row, rows)
		out->integers[row] = ip_bits(address_at(call, row));
	return lanes_publish(out);
}

static void
clear_host_bits(inet *address)
{
	for (int i = 0; i < ip_addrsize(address); i++)
	{
		int kept = Max(Min(ip_bits(address) - i * BITS_PER_BYTE, BITS_PER_BYTE), 0);

		ip_addr(address)[i] &= 0xFF00 >> kept;
	}
}

/* A second argument is the new length of the mask, or -1 for the longest. */
static const Vector *
mask_eval(Call *call, const Selection *rows, LaneBuffer *out)
{
	Size room = MAXALIGN(sizeof(inet));
	char *next = palloc(rows->count * room);

	foreach_row(row, rows)
	{
		const inet *given = address_at(call, row);
		int bits = call->nargs == 2 ? DatumGetInt32(call_setting(call, 1)) : ip_bits(given);
		inet *result = (inet *) next;

		if (bits < -1 || bits > ip_maxbits(given))
			return NULL;
		SET_VARSIZE(result, VARHDRSZ + VARSIZE_ANY_EXHDR(given));
		memcpy(VARDATA(result), VARDATA_ANY(given), VARSIZE_ANY_EXHDR(given));
		ip_bits(result) = bits >= 0 ? bits : ip_maxbits(given);
		if (call->kernel->operation)
			clear_host_bits(result);
		out->integers[row] = (int64) PointerGetDatum(result);
		next += room;
	}
	return lanes_publish(out);
}

/* Returns the length, or -1. */
static int
print_host(const inet *address, char *out)
{
	int length = 0;

	if (ip_family(address) != PGSQL_AF_INET)
		return pg_inet_net_ntop(ip_family(address), ip_addr(address), ip_maxbits(address), out,
		                        ADDRESS_ROOM) != NULL
		           ? (int) strcspn(out, "/")
		           : -1;
	for (int i = 0; i < ip_addrsize(address); i++)
	{
		length += pg_ultoa_n(ip_addr(address)[i], out + length);
		out[length++] = '.';
	}
	return length - 1;
}

static const Vector *
host_eval(Call *call, const Selection *rows, LaneBuffer *out)
{
	foreach_row(row, rows)
	{
		char text[ADDRESS_ROOM];
		int length = print_host(address_at(call, row), text);

		if (length < 0)
			return NULL;
		out->integers[row] = text_lane(text, length);
	}
	return lanes_publish(out);
}

const KernelFamily kernels_address_family = {.nothrow = true, .eval = family_eval};
const KernelFamily kernels_mask_length = {.nothrow = true, .eval = mask_length_eval};
const KernelFamily kernels_mask = {.setting_args = 1 << 1, .eval = mask_eval};
const KernelFamily kernels_host = {.eval = host_eval};
