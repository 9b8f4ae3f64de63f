/* SPDX-License-Identifier: GPL-2.0 */
/* The ways from one state to the next, and the search through them. */
#ifndef _MODEL_MOVES_H
#define _MODEL_MOVES_H

#include "world.h"

#define MAX_MOVES	200

enum move_type {
	/* The ordinary course of things */
	MOVE_WORK,
	MOVE_WAKE,
	MOVE_CUE,
	MOVE_LEGACY_TIMER,
	MOVE_SEND_LATER,
	MOVE_RESUME,
	MOVE_READ,
	MOVE_DELIVER,
	MOVE_WAIT,
	MOVE_LOAD,	/* only as a cue */
	/* Neither that nor a disturbance */
	MOVE_WHIM,
	/* Disturbances */
	MOVE_SEND,
	MOVE_CANCEL,
	MOVE_LOSE,
	MOVE_DELAY,
	MOVE_RESET,
	MOVE_DRAIN,
	MOVE_BREAK,
	MOVE_WITHDRAW,
	MOVE_DOUBT,
	MOVE_HOLD,
	MOVE_CUT,
	MOVE_REMOVE_DEVICE,
	MOVE_CRASH,
	MOVE_UPGRADE,
	MOVE_DOWNGRADE,
	MOVE_RELOAD,
};

/* Disturbances that strike within an ordinary move. */
enum twist {
	TWIST_NONE,
	TWIST_NO_MEMORY,	/* an allocation fails */
	TWIST_DELIVER,		/* a packet interrupts the worker */
	TWIST_SEND,		/* so does the application */
};

/**
 * struct move - one step of one node
 * @type: &enum move_type
 * @node: who moves
 * @index: the timer, packet, channel, cable or port; for MOVE_CANCEL, a bit
 *	for each port
 * @detour: it is ordinary, but not the first in line
 * @twist: &enum twist
 * @twist_index: which of the packets that are ready for the node
 * @twist_at: the allocation or preemption point, counted from 1
 * @time: how long it lasts; for MOVE_WAIT, when it ends
 */
struct move {
	u8 type;
	u8 node;
	u8 index;
	bool detour;
	u8 twist;
	u8 twist_index;
	u8 twist_at;
	u32 time;
};

/* What is otherwise a disturbance, as an ordinary move that is due at a time. */
struct cue {
	u32 at;
	struct move move;
};

/**
 * struct bound - how far it goes
 * @disturbances: at most so many in a run
 * @detours: and so many departures from the first in line; -1 for any number
 * @suite: the scenarios that it is for
 */
struct bound {
	int disturbances;
	int detours;
	const struct suite *suite;
};

/* A counter that must have moved, or a search has proved little. */
struct landmark {
	const char *name;
	unsigned int counter;
};

/* Scenarios that cost about the same, and so share their bounds. */
struct suite {
	const char *name;
	const struct scenario *scenarios;
	unsigned int nr_scenarios;
	const struct landmark *landmarks;
};

/* scenarios.c */
#define NR_SUITES	7
#define SCRIPT(...)	((const u16[MAX_DATAGRAMS]) { __VA_ARGS__ })
#define A		0
#define B		1
#define PLOT(...)	((const struct cue[]) { __VA_ARGS__, {} })
#define CUE(at, node, type, cable, ms)	{ at, { MOVE_##type, node, cable, .time = ms } }
#define SEND(at, node)			CUE(at, node, SEND, 0, 0)
/* The links are up by then, and have had their first echoes. */
#define ONSET		400
/* A scenario in which a's first datagram has made the links on so many cables, before this plot. */
#define CABLES(count, ...) \
	.cables = count, .sends = { 1 }, .from = ONSET, .plot = PLOT(__VA_ARGS__)
/* Both ends find the home path silent at once. Only a knows that it has drained the next. */
#define CROSSING \
	CABLES(3, CUE(ONSET, A, CUT, 0, 11000), CUE(ONSET, A, DRAIN, 1, 0), SEND(ONSET, A), \
	       SEND(ONSET, B)), .until = 700, .pause = 200, .dial_time = 100
/* The home path dies between a's request and b's reply, which only a can miss. */
#define LOST_REPLY \
	CABLES(2, SEND(ONSET, A), CUE(ONSET + 10, A, CUT, 0, 11000), SEND(ONSET + 20, B)), \
	.until = 700, .pause = 200
/* The standby falls silent between its echo and the move, which b gets after the next. */
#define TWO_MOVES \
	CABLES(3, CUE(ONSET, A, CUT, 0, 11000), SEND(ONSET, A), CUE(520, B, HOLD, 1, 400)), \
	.until = 1000, .pause = 400
#define LOAD(at, node)			CUE(at, node, LOAD, 0, 0)
/* Load has opened a second lane, and at the onset sends a's second socket there. */
#define LANES(count, ...) \
	CABLES(count, LOAD(ONSET / 2, A), __VA_ARGS__), .lanes = true
/* The datagram that is on the first lane then has been cancelled. */
#define CANCELLED_AHEAD \
	LANES(1, SEND(ONSET, A), CUE(ONSET, A, CANCEL, ALL_PORTS, 0), LOAD(ONSET, A), \
	      SEND(ONSET, A)), .until = ONSET + 1, .window = 1, \
	.script = { SCRIPT(0, SOCKET_2, SOCKET_2) }
/* It sends there, after the change. */
#define ON_SECOND_LANE \
	LANES(1, LOAD(ONSET - 100, A), SEND(ONSET, A)), .until = ONSET + 1, \
	.script = { SCRIPT(0, SOCKET_2) }
/* What release 0.1 does not have. */
#define SINCE_0_1	(RDS_FEATURE_REST | RDS_FEATURE_ITEMS | RDS_FEATURE_PORTS | \
			 RDS_FEATURE_REPLAY)

extern const struct suite suites[NR_SUITES];

/* moves.c */
extern bool always_paths;

void moves_begin(const struct scenario *scenario, struct bound bound);
unsigned int moves_list(struct move *moves);
bool move_make(const struct move *move);

/* search.c */
extern unsigned long states_seen;

const char *search(const struct scenario *scenario, struct bound bound);
void search_print_trace(void);

/* sabotage.c */
struct sabotage {
	const char *name;
	const char *symptom;
	bool *active;
	struct scenario scenario;
	struct bound bound;
};

extern const struct sabotage sabotages[];
extern const unsigned int nr_sabotages;

/* trace.c */
extern const char * const kind_names[NR_KINDS];

#endif /* _MODEL_MOVES_H */
