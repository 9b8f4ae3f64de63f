// SPDX-License-Identifier: GPL-2.0
/*
 * A depth-first search. States are remembered by a 64-bit hash, so among ten
 * million of them one is overlooked with a probability of about 3e-6.
 */

#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>

#include "moves.h"

#define MAX_DEPTH	2000
#define FIRST_SLOTS	4096

unsigned long states_seen;

static struct level {
	struct world world;
	struct move moves[MAX_MOVES];
	struct move *move;
	u64 hash;
} levels[MAX_DEPTH];

static const struct scenario *start;
static struct bound start_bound;
static unsigned int depth;
static sigjmp_buf escape;
static char verdict[128];

static u64 *seen;
static size_t nr_slots, nr_seen;

void violation(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(verdict, sizeof(verdict), format, args);
	va_end(args);
	siglongjmp(escape, 1);
}

static void on_signal(int number)
{
	violation("a bad pointer is used, perhaps to freed memory");
}

static u64 fold(u64 a, u64 b)
{
	unsigned __int128 product = (unsigned __int128)a * b;

	return product ^ product >> 64;
}

/* Each word is mixed with its position, so the terms do not wait for another. */
static u64 hash_range(size_t from, size_t to)
{
	const void *base = &world;
	u64 sum = 0, salt = (from + 1) * 0x9e3779b97f4a7c15;

	for (size_t at = from; at < to; at += 2 * sizeof(u64)) {
		salt += 0xd1b54a32d192ed03;
		sum += fold(get_unaligned_as(u64, base + at) ^ salt,
			    get_unaligned_as(u64, base + at + sizeof(u64)) ^
			    salt * 0xaef17502108ef2d9);
	}
	return sum;
}

#define PACKETS_AT	offsetof(struct world, packets)
#define HEAP_AT(n)	(offsetof(struct world, heaps) + (n) * sizeof(struct heap))

static_assert(PACKETS_AT % (2 * sizeof(u64)) == 0);

static u64 hash_world(void)
{
	u64 sum = hash_range(0, PACKETS_AT + world.nr_packets * sizeof(struct packet));

	for (unsigned int n = 0; n < NR_NODES; n++)
		sum += hash_range(HEAP_AT(n), HEAP_AT(n) + kernel_heap_top(&world.heaps[n]));
	return sum ?: 1;
}

static void copy_world(struct world *to, const struct world *from)
{
	memcpy(to, from, PACKETS_AT + from->nr_packets * sizeof(struct packet));
	for (unsigned int n = 0; n < NR_NODES; n++) {
		kernel_heap_copy(&to->heaps[n], &from->heaps[n], to == &world);
		if (from->nodes[n].asleep)
			to->sleepers[n] = from->sleepers[n];
	}
}

static u64 *slot_of(u64 hash)
{
	size_t at = hash & (nr_slots - 1);

	while (seen[at] && seen[at] != hash)
		at = (at + 1) & (nr_slots - 1);
	return &seen[at];
}

static void resize(size_t slots)
{
	size_t old_slots = nr_slots;
	u64 *old = seen;

	nr_slots = slots;
	seen = calloc(slots, sizeof(*seen));
	if (!seen) {
		perror("the table of states");
		exit(EXIT_FAILURE);
	}
	for (size_t i = 0; i < old_slots; i++)
		if (old[i])
			*slot_of(old[i]) = old[i];
	free(old);
}

/* Return: false if the state is known. */
static bool remember(u64 hash)
{
	u64 *slot = slot_of(hash);

	if (*slot) {
		/* The clock is part of the state, so a cycle takes no time. */
		for (unsigned int i = depth; i-- && levels[i].world.now == world.now;)
			if (levels[i].hash == hash)
				violation("livelock: a state recurs, and no time has passed");
		return false;
	}
	*slot = hash;
	states_seen++;
	if (++nr_seen > nr_slots / 2)
		resize(4 * nr_slots);
	return true;
}

static void explore(void)
{
	struct level *level = &levels[depth];
	unsigned int count;
	bool first = true;

	if (depth == MAX_DEPTH)
		violation("livelock: no end within %d moves", MAX_DEPTH);
	level->hash = hash_world();
	if (!remember(level->hash))
		return;

	count = moves_list(level->moves);
	level->world.now = world.now;
	if (count > 1)
		copy_world(&level->world, &world);

	depth++;
	for (level->move = level->moves; level->move < level->moves + count;) {
		bool made;

		if (!first)
			copy_world(&world, &level->world);
		first = false;
		made = move_make(level->move);
		if (made)
			explore();
		/* A twist is tried at every point that its move comes to. */
		if (made && level->move->twist)
			level->move->twist_at++;
		else
			level->move++;
	}
	depth--;
}

/* Return: NULL, or the promise that is broken. */
const char *search(const struct scenario *scenario, struct bound bound)
{
	start = scenario;
	start_bound = bound;
	depth = 0;
	nr_slots = 0;
	nr_seen = 0;
	resize(FIRST_SLOTS);

	signal(SIGSEGV, on_signal);
	signal(SIGBUS, on_signal);
	if (sigsetjmp(escape, 1))
		return verdict;
	moves_begin(scenario, bound);
	explore();
	return NULL;
}

/* Make the moves that led to the last violation once more, aloud. */
void search_print_trace(void)
{
	tracing = true;
	if (!sigsetjmp(escape, 1)) {
		moves_begin(start, start_bound);
		for (unsigned int i = 0; i < depth; i++) {
			move_make(levels[i].move);
			trace_states();
		}
	}
	tracing = false;
	printf("# violation: %s\n", verdict);
}
