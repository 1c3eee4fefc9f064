/*
 * A member has two places to post in. It uses one while the other may still be read, so that a
 * call needs only one wait.
 */
#include "exec/buffer/crew.h"

#include <sys/mman.h>

#include "miscadmin.h"
#include "storage/barrier.h"
#include "utils/wait_event.h"

#define TURNS 2

/* One member zeroes this much sooner than all could meet again. */
#define ZEROED_ALONE ((Size) 256 * 1024)
#define ZEROED_AT_ONCE ((Size) 1024 * 1024)

/* A multiple of the kernel's page size. */
#define PAGE_MULTIPLE 65536

/* An allocation starts with a link to the one before. What follows keeps its alignment. */
#define LINK_SIZE 64

struct SharedCrew
{
	Barrier steps;
	pg_atomic_uint32 nmembers;
	dsa_pointer_atomic allocations;
	dsa_pointer posts[FLEXIBLE_ARRAY_MEMBER][TURNS];
};

Size
crew_shared_size(int nparticipants)
{
	return sizeof(SharedCrew) + (Size) nparticipants * TURNS * sizeof(dsa_pointer);
}

void
crew_shared_init(SharedCrew *shared)
{
	BarrierInit(&shared->steps, 0);
	pg_atomic_init_u32(&shared->nmembers, 0);
	dsa_pointer_atomic_init(&shared->allocations, InvalidDsaPointer);
}

void
crew_shared_reset(SharedCrew *shared, dsa_area *area)
{
	for (dsa_pointer link = dsa_pointer_atomic_read(&shared->allocations), next;
	     DsaPointerIsValid(link); link = next)
	{
		next = *(dsa_pointer *) dsa_get_address(area, link);
		dsa_free(area, link);
	}
	crew_shared_init(shared);
}

Crew
crew_enlist(SharedCrew *shared, dsa_area *area)
{
	BarrierAttach(&shared->steps);
	return (Crew){shared, area, (int) pg_atomic_fetch_add_u32(&shared->nmembers, 1), 0};
}

int
crew_size(const Crew *crew)
{
	return (int) pg_atomic_read_u32(&crew->shared->nmembers);
}

void
crew_wait(Crew *crew)
{
	CHECK_FOR_INTERRUPTS();
	BarrierArriveAndWait(&crew->shared->steps, PG_WAIT_EXTENSION);
}

/* Allocates memory as this member's post in the present turn. */
static void *
allocate_post(Crew *crew, Size size, int flags)
{
	dsa_pointer link = dsa_allocate_extended(crew->area, LINK_SIZE + size, DSA_ALLOC_HUGE | flags);
	dsa_pointer *memory = dsa_get_address(crew->area, link);

	*memory = dsa_pointer_atomic_read(&crew->shared->allocations);
	while (!dsa_pointer_atomic_compare_exchange(&crew->shared->allocations, memory, link))
		;
	crew->shared->posts[crew->member][crew->turn] = link + LINK_SIZE;
	return (char *) memory + LINK_SIZE;
}

const void **
crew_post(Crew *crew, const void *bytes, Size size)
{
	const void **posts = palloc(crew_size(crew) * sizeof(void *));

	crew->turn = (crew->turn + 1) % TURNS;
	memcpy(allocate_post(crew, size, 0), bytes, size);
	crew_wait(crew);
	for (int member = 0; member < crew_size(crew); member++)
		posts[member] = dsa_get_address(crew->area, crew->shared->posts[member][crew->turn]);
	return posts;
}

static dsa_pointer
allocate_for_all(Crew *crew, Size size, int flags)
{
	crew->turn = (crew->turn + 1) % TURNS;
	if (crew->member == 0)
		allocate_post(crew, size, flags);
	crew_wait(crew);
	return crew->shared->posts[0][crew->turn];
}

dsa_pointer
crew_allocate(Crew *crew, Size size)
{
	return allocate_for_all(crew, size, 0);
}

dsa_pointer
crew_allocate_zeroed(Crew *crew, Size size)
{
	if (size <= ZEROED_ALONE)
		return allocate_for_all(crew, size, DSA_ALLOC_ZERO);

	dsa_pointer pointer = crew_allocate(crew, size);
	char *memory = dsa_get_address(crew->area, pointer);
	Size end = size * (crew->member + 1) / crew_size(crew);

	for (Size done = size * crew->member / crew_size(crew); done < end; done += ZEROED_AT_ONCE)
	{
		CHECK_FOR_INTERRUPTS();
		crew_will_write(memory + done, Min(end - done, ZEROED_AT_ONCE));
		memset(memory + done, 0, Min(end - done, ZEROED_AT_ONCE));
	}
	crew_wait(crew);
	return pointer;
}

/* Shared memory has no huge pages, and a fault for each small one costs more than filling it. */
void
crew_will_write(void *start, Size size)
{
#ifdef MADV_POPULATE_WRITE
	char *first = (char *) TYPEALIGN(PAGE_MULTIPLE, start);
	char *end = (char *) TYPEALIGN_DOWN(PAGE_MULTIPLE, (char *) start + size);

	/* Only advice: the memory works without it. */
	if (first < end)
		(void) madvise(first, end - first, MADV_POPULATE_WRITE);
#endif
}
