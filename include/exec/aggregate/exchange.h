/*
 * Lets processes merge their groups where they lie. Each group has an owner, by its hash; the
 * others send their part of it there, in rounds, through outboxes that are filled again and again.
 *
 * A store would take a copy of every group, in shared memory whose pages cost more to touch for the
 * first time than the groups do to merge. It remains for groups that do not fit their table.
 */
#ifndef COLUMNAR_EXEC_AGGREGATE_EXCHANGE_H
#define COLUMNAR_EXEC_AGGREGATE_EXCHANGE_H

#include "exec/aggregate/record.h"

#include "utils/dsa.h"

typedef struct SharedExchange SharedExchange;

/* The greatest that any member reports is the state of all. */
typedef enum ExchangeState
{
	EXCHANGE_COMPLETE, /* every group is whole in its owner's table */
	EXCHANGE_UNDER_WAY,
	EXCHANGE_ABANDONED /* the members must merge what they have kept in some other way */
} ExchangeState;

/* One process's part. If zeroed, it has sent no group away. */
typedef struct GroupExchange
{
	SharedExchange *shared;
	dsa_area *area;
	int participant;
	int member; /* its rank among those that enlisted */
	int nmembers;
	uint32 offered;  /* of this many first groups of the table, it has kept only its own */
	uint32 to_offer; /* later groups came from other members */
	int turn;        /* which of two sets of outboxes the round uses */
	int next_sender;
} GroupExchange;

extern Size group_exchange_shared_size(int nparticipants);
extern void group_exchange_shared_init(SharedExchange *shared, int nparticipants);

/* Frees the outboxes of an exchange that no process is using. */
extern void group_exchange_shared_reset(SharedExchange *shared, dsa_area *area);

/* All members must enlist before one begins. */
extern void group_exchange_enlist(GroupExchange *exchange, SharedExchange *shared, dsa_area *area,
                                  int participant);

/* Sets up outboxes of at most `memory` bytes for the table's groups, and returns their size. */
extern Size group_exchange_begin(GroupExchange *exchange, const GroupTable *table, Size memory);

/* Sends some groups, unless `abandon`, and waits for the other members to do the same. */
extern ExchangeState group_exchange_round(GroupExchange *exchange, const RecordFormat *format,
                                          const GroupTable *table, bool abandon);

/* What one more member sent here in this round, which the caller may change, or NULL. */
extern char *group_exchange_next_records(GroupExchange *exchange, Size *size);

/* Lists up to VECTOR_SIZE groups, from `*next` on, that were not sent away. 0 ends the table. */
extern int group_exchange_kept(const GroupExchange *exchange, const GroupTable *table, uint32 *next,
                               char **groups);

#endif
