// SPDX-License-Identifier: GPL-2.0
/*
 * Faults to put in on purpose, which show that the search can find one. The
 * linker sends the calls of a function here if a __wrap_ version of it exists.
 */

#include "conn/send.h"
#include "moves.h"
#include "tcp/manager.h"

static bool never_park, no_tombstone, no_resend;
static bool no_drain, lanes_on_demand, ignore_port, reset_at_once;
static bool no_map_version, map_dies_with_link, no_dial_for_map, trust_legacy_map;

typeof(rds_machine_step) __real_rds_machine_step, __wrap_rds_machine_step;
typeof(rds_tomb_leave) __real_rds_tomb_leave, __wrap_rds_tomb_leave;
typeof(rds_send_rewind) __real_rds_send_rewind, __wrap_rds_send_rewind;
typeof(rds_tcp_lane_wanted) __real_rds_tcp_lane_wanted, __wrap_rds_tcp_lane_wanted;
typeof(rds_tcp_lane_for) __real_rds_tcp_lane_for, __wrap_rds_tcp_lane_for;
typeof(rds_tcp_lane_event) __real_rds_tcp_lane_event, __wrap_rds_tcp_lane_event;
typeof(rds_tcp_lane_reset) __real_rds_tcp_lane_reset, __wrap_rds_tcp_lane_reset;
typeof(rds_cong_receive_map) __real_rds_cong_receive_map, __wrap_rds_cong_receive_map;
typeof(rds_cong_link_lost) __real_rds_cong_link_lost, __wrap_rds_cong_link_lost;

typeof(rds_greeting_encode) __real_rds_greeting_encode, __wrap_rds_greeting_encode;
typeof(rds_greeting_decode) __real_rds_greeting_decode, __wrap_rds_greeting_decode;

/* No fault: an older node neither names a feature nor sees it named. */
void __wrap_rds_greeting_encode(struct rds_hdr *hdr, const struct rds_greeting *hello)
{
	struct rds_greeting said = *hello;

	said.features &= ~this_node()->lacks;
	__real_rds_greeting_encode(hdr, &said);
}

bool __wrap_rds_greeting_decode(struct rds_greeting *hello, const struct rds_hdr *hdr)
{
	bool found = __real_rds_greeting_decode(hello, hdr);

	hello->features &= ~this_node()->lacks;
	return found;
}

struct rds_step __wrap_rds_machine_step(enum rds_state state,
					enum rds_event event,
					struct rds_facts facts)
{
	facts.incompatible &= !never_park;
	facts.drains &= !no_drain;
	return __real_rds_machine_step(state, event, facts);
}

void __wrap_rds_tomb_leave(struct rds_conn *conn)
{
	if (!no_tombstone)
		__real_rds_tomb_leave(conn);
}

void __wrap_rds_send_rewind(struct rds_stream *stream)
{
	if (!no_resend)
		__real_rds_send_rewind(stream);
}

bool __wrap_rds_tcp_lane_wanted(const struct rds_lanes *lanes, unsigned int index)
{
	struct rds_lanes seen = *lanes;

	if (lanes_on_demand && !(lanes->queued & BIT(index)))
		return false;
	seen.congested &= !no_dial_for_map;
	return __real_rds_tcp_lane_wanted(&seen, index);
}

int __wrap_rds_tcp_lane_for(const struct rds_lanes *lanes,
			    const struct rds_tcp_arrival *arrival)
{
	struct rds_lanes seen = *lanes;

	if (ignore_port)
		seen.memo &= ~RDS_TCP_MEMO_BY_PORT;
	return __real_rds_tcp_lane_for(&seen, arrival);
}

struct rds_lane_plan __wrap_rds_tcp_lane_event(const struct rds_lanes *lanes,
					       const struct rds_lane_event *event)
{
	if (trust_legacy_map && event->type == RDS_LANE_MAP)
		return (struct rds_lane_plan){};
	return __real_rds_tcp_lane_event(lanes, event);
}

enum rds_reset_step __wrap_rds_tcp_lane_reset(const struct rds_lanes *lanes,
					      unsigned int index, bool again)
{
	return reset_at_once ? RDS_RESET_NOW : __real_rds_tcp_lane_reset(lanes, index, again);
}

void __wrap_rds_cong_receive_map(struct rds_stream *stream, struct rds_message *map,
				 u64 version)
{
	__real_rds_cong_receive_map(stream, map, no_map_version ? 0 : version);
}

void __wrap_rds_cong_link_lost(struct rds_stream *stream, bool was_open)
{
	if (map_dies_with_link)
		stream->conn->peer_map_until = jiffies - 1;
	__real_rds_cong_link_lost(stream, was_open && !map_dies_with_link);
}

const struct sabotage sabotages[] = {
	{ "endless-redial", "an incompatible peer is redialled", &never_park,
	  { { OURS, REPLIES_3_0 }, { 1, 0 } }, { 0, 0 } },
	{ "no-tombstone", "is delivered twice", &no_tombstone,
	  { { OURS, OURS }, { 1, 0 } }, { 1, 0 } },
	{ "no-resend", "stuck", &no_resend,
	  { { OURS, OURS }, { 1, 0 } }, { 1, 0 } },

	{ "no-drain", "is lost", &no_drain,
	  { { OURS, LEGACY }, { 0, 2 }, {}, { STALLS, READS }, true }, { 1, 0 } },
	{ "lanes-on-demand", "stuck", &lanes_on_demand,
	  { { OURS, LEGACY }, { 0, 1 }, .tcp = true }, { 0, 0 } },
	{ "ignore-port", "lanes cross", &ignore_port,
	  { { LEGACY_BY_PORT, OURS }, { 1, 0 }, .tcp = true }, { 1, 1 } },
	{ "reset-at-once", "lanes cross", &reset_at_once,
	  { { LEGACY, OURS }, { 1, 0 }, .tcp = true }, { 1, 1 } },

	{ "no-map-version", "congestion is forgotten", &no_map_version,
	  { { OURS, OURS }, { 1, 0 }, { 1, 0 }, { READS, CONGESTS }, true, RDS_FEATURE_PORTS },
	  { 1, 0 } },
	{ "map-dies-with-link", "congestion is forgotten", &map_dies_with_link,
	  { { OURS, OURS }, { 2, 0 }, {}, { READS, CONGESTS } }, { 1, 0 } },
	{ "no-dial-for-map", "congestion is forgotten", &no_dial_for_map,
	  { { OURS, OURS }, { 2, 0 }, {}, { READS, SLEEPS }, true }, { 1, 0 } },
	{ "trust-legacy-map", "stay blocked", &trust_legacy_map,
	  { { OURS, LEGACY }, { 1, 0 }, { 1, 0 }, { READS, LAGS }, true }, { 1, 0 } },
};

const unsigned int nr_sabotages = ARRAY_SIZE(sabotages);
