/*
 * A member has two outboxes for each other one. It fills one set while the set of the round before
 * may still be read, so that a round needs only one wait.
 */
#include "exec/aggregate/exchange.h"

#include "miscadmin.h"
#include "storage/barrier.h"
#include "utils/wait_event.h"

#define TURNS 2

/* Every round puts a process to sleep, and every page of an outbox costs a fault. */
#define USUAL_ROUND_BYTES ((Size) 256 * 1024)
#define USUAL_ROUNDS 16

/* A table places groups by the hash's high bits, so the low ones choose the owner. */
#define OWNER_BITS 16

typedef struct Outbox
{
	uint64 used;
	char records[FLEXIBLE_ARRAY_MEMBER];
} Outbox;

typedef struct Sender
{
	bool enlisted;
	int member;
	ExchangeState states[TURNS];
	dsa_pointer outboxes; /* by receiver, then turn; invalid if there is nothing to send */
	Size outbox_size;
} Sender;

struct SharedExchange
{
	Barrier rounds;
	int nparticipants;
	Sender senders[FLEXIBLE_ARRAY_MEMBER];
};

Size
group_exchange_shared_size(int nparticipants)
{
	return sizeof(SharedExchange) + nparticipants * sizeof(Sender);
}

void
group_exchange_shared_init(SharedExchange *shared, int nparticipants)
{
	memset(shared, 0, group_exchange_shared_size(nparticipants));
	BarrierInit(&shared->rounds, 0);
	shared->nparticipants = nparticipants;
}

void
group_exchange_shared_reset(SharedExchange *shared, dsa_area *area)
{
	for (int p = 0; p < shared->nparticipants; p++)
		if (DsaPointerIsValid(shared->senders[p].outboxes))
			dsa_free(area, shared->senders[p].outboxes);
	group_exchange_shared_init(shared, shared->nparticipants);
}

void
group_exchange_enlist(GroupExchange *exchange, SharedExchange *shared, dsa_area *area,
                      int participant)
{
	*exchange = (GroupExchange){.shared = shared, .area = area, .participant = participant};
	shared->senders[participant].enlisted = true;
	BarrierAttach(&shared->rounds);
}

Size
group_exchange_begin(GroupExchange *exchange, const GroupTable *table, Size memory)
{
	SharedExchange *shared = exchange->shared;
	Sender *self = &shared->senders[exchange->participant];

	for (int p = 0; p < shared->nparticipants; p++)
	{
		exchange->member += p < exchange->participant && shared->senders[p].enlisted;
		exchange->nmembers += shared->senders[p].enlisted;
	}
	if (exchange->nmembers == 1 || table->count == 0)
		return 0;

	Size outboxes = (Size) TURNS * (exchange->nmembers - 1);
	Size bytes = table->arena.bytes;
	Size wanted = Max(Min(bytes, USUAL_ROUND_BYTES / (exchange->nmembers - 1)),
	                  bytes / exchange->nmembers / USUAL_ROUNDS);
	Size size = Min(wanted, memory / outboxes);

	exchange->to_offer = table->count;
	self->member = exchange->member;
	self->outbox_size = sizeof(Outbox) + MAXALIGN_DOWN(size);
	self->outboxes =
		dsa_allocate_extended(exchange->area, outboxes * self->outbox_size, DSA_ALLOC_HUGE);
	return outboxes * self->outbox_size;
}

static inline int
owner_of(const GroupExchange *exchange, const char *group)
{
	uint32 bits = group_keys_hash((const uint64 *) group) & ((1U << OWNER_BITS) - 1);

	return (int) (bits * exchange->nmembers >> OWNER_BITS);
}

/* `outboxes` is the address of the sender's. It has none for itself. */
static inline Outbox *
outbox_for(const GroupExchange *exchange, const Sender *sender, char *outboxes, int receiver)
{
	int other = receiver - (receiver > sender->member);

	return (Outbox *) (outboxes + (TURNS * other + exchange->turn) * sender->outbox_size);
}

static ExchangeState
fill_outboxes(GroupExchange *exchange, const RecordFormat *format, const GroupTable *table,
              char *outboxes)
{
	const Sender *self = &exchange->shared->senders[exchange->participant];
	Size capacity = self->outbox_size - sizeof(Outbox);
	ExchangeState state = EXCHANGE_COMPLETE;

	for (; exchange->offered < exchange->to_offer; exchange->offered++)
	{
		const char *group = group_table_row(table, exchange->offered);
		int owner = owner_of(exchange, group);

		if (owner == exchange->member)
			continue;

		Outbox *outbox = outbox_for(exchange, self, outboxes, owner);
		Size size = group_record_size(format, group);

		if (outbox->used + size > capacity)
			return size > capacity ? EXCHANGE_ABANDONED : EXCHANGE_UNDER_WAY;
		group_record_write(format, group, size, outbox->records + outbox->used);
		outbox->used += size;
		state = EXCHANGE_UNDER_WAY;
	}
	return state;
}

ExchangeState
group_exchange_round(GroupExchange *exchange, const RecordFormat *format, const GroupTable *table,
                     bool abandon)
{
	SharedExchange *shared = exchange->shared;
	Sender *self = &shared->senders[exchange->participant];
	ExchangeState state = abandon ? EXCHANGE_ABANDONED : EXCHANGE_COMPLETE;

	CHECK_FOR_INTERRUPTS();
	exchange->turn = (exchange->turn + 1) % TURNS;
	exchange->next_sender = 0;
	if (DsaPointerIsValid(self->outboxes))
	{
		char *outboxes = dsa_get_address(exchange->area, self->outboxes);

		for (int receiver = 0; receiver < exchange->nmembers; receiver++)
			if (receiver != exchange->member)
				outbox_for(exchange, self, outboxes, receiver)->used = 0;
		if (!abandon)
			state = fill_outboxes(exchange, format, table, outboxes);
	}
	self->states[exchange->turn] = state;
	BarrierArriveAndWait(&shared->rounds, PG_WAIT_EXTENSION);
	for (int p = 0; p < shared->nparticipants; p++)
		state = Max(state, shared->senders[p].states[exchange->turn]);
	return state;
}

char *
group_exchange_next_records(GroupExchange *exchange, Size *size)
{
	while (exchange->next_sender < exchange->shared->nparticipants)
	{
		const Sender *sender = &exchange->shared->senders[exchange->next_sender++];

		if (!DsaPointerIsValid(sender->outboxes) || sender->member == exchange->member)
			continue;

		Outbox *outbox = outbox_for(
			exchange, sender, dsa_get_address(exchange->area, sender->outboxes), exchange->member);

		*size = outbox->used;
		return outbox->records;
	}
	return NULL;
}

int
group_exchange_kept(const GroupExchange *exchange, const GroupTable *table, uint32 *next,
                    char **groups)
{
	uint32 group = *next;
	int count = 0;

	for (; group < exchange->offered && count < VECTOR_SIZE; group++)
	{
		char *row = group_table_row(table, group);

		groups[count] = row;
		count += owner_of(exchange, row) == exchange->member;
	}
	for (; group < table->count && count < VECTOR_SIZE; group++)
		groups[count++] = group_table_row(table, group);
	*next = group;
	return count;
}
