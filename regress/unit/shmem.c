/*
 * Puts the server in the state that an overflow of the lock table can leave.
 */
#include "compat.h"

#include "storage/shmem.h"

SQL_FUNCTION(use_up_shared_memory)
{
	while (ShmemAllocNoError(1) != NULL)
		;
	PG_RETURN_VOID();
}
