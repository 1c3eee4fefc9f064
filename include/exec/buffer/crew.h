/*
 * Processes that build something in shared memory in lockstep. Every member makes the same calls in
 * the same order, and each call waits for all members. So none may return a row between two calls:
 * it could block on a full tuple queue while the leader waits here.
 */
#ifndef COLUMNAR_EXEC_BUFFER_CREW_H
#define COLUMNAR_EXEC_BUFFER_CREW_H

#include "compat.h"

#include "utils/dsa.h"

typedef struct SharedCrew SharedCrew;

/* One process's part. */
typedef struct Crew
{
	SharedCrew *shared;
	dsa_area *area;
	int member; /* from 0 */
	int turn;
} Crew;

extern Size crew_shared_size(int nparticipants);
extern void crew_shared_init(SharedCrew *shared);

/* Frees all that a crew has allocated, once no process uses it, and dismisses the members. */
extern void crew_shared_reset(SharedCrew *shared, dsa_area *area);

/* Does not wait. The caller sees to it that all have enlisted before one makes another call. */
extern Crew crew_enlist(SharedCrew *shared, dsa_area *area);
extern int crew_size(const Crew *crew);

extern void crew_wait(Crew *crew);

/* Shows the others a copy of some bytes. Returns those of all members, in a palloc'd array. */
extern const void **crew_post(Crew *crew, const void *bytes, Size size);

/* One piece of memory for all, who pass the same size. */
extern dsa_pointer crew_allocate(Crew *crew, Size size);
extern dsa_pointer crew_allocate_zeroed(Crew *crew, Size size);

/* Says that this process is about to write all of a range of such memory. Does not wait. */
extern void crew_will_write(void *start, Size size);

#endif
