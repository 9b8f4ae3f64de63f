// SPDX-License-Identifier: GPL-2.0
/*
 * Faults to put in on purpose, which show that the search can find one. The
 * linker sends the calls of a function here if a __wrap_ version of it exists.
 */

#include "moves.h"
#include "send.h"
#include "tombstone.h"

static bool never_park, no_tombstone, no_resend;

typeof(rds_machine_step) __real_rds_machine_step, __wrap_rds_machine_step;
typeof(rds_tomb_leave) __real_rds_tomb_leave, __wrap_rds_tomb_leave;
typeof(rds_send_rewind) __real_rds_send_rewind, __wrap_rds_send_rewind;

struct rds_step __wrap_rds_machine_step(enum rds_state state,
					enum rds_event event,
					struct rds_facts facts)
{
	if (never_park)
		facts.incompatible = false;
	return __real_rds_machine_step(state, event, facts);
}

void __wrap_rds_tomb_leave(const struct rds_conn *conn)
{
	if (!no_tombstone)
		__real_rds_tomb_leave(conn);
}

void __wrap_rds_send_rewind(struct rds_lane *lane)
{
	if (!no_resend)
		__real_rds_send_rewind(lane);
}

const struct sabotage sabotages[] = {
	{ "endless-redial", "an incompatible peer is redialled", &never_park },
	{ "no-tombstone", "is delivered twice", &no_tombstone },
	{ "no-resend", "stuck", &no_resend },
};

const unsigned int nr_sabotages = ARRAY_SIZE(sabotages);
