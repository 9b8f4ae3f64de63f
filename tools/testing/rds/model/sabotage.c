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
static bool ack_first, refuse_once, refuse_one, tombstone_forgets, no_confirmation;
static bool same_number, no_divert, deaf_to_free, hold_stops_flow, held_counts;
static bool no_position, position_ahead, no_wait, repeat_atomic, drop_unstarted, no_replay;
static bool cookies_last, no_rest;
static bool stale_epoch, both_refuse, both_follow, no_rewind, early_position, no_silence;
static bool no_request_watch;
static bool no_ticket, abrupt_drain, always_settled;
static bool no_mark, no_fold, one_lane_kept;
bool old_link_delivers;

typeof(rds_machine_step) __real_rds_machine_step, __wrap_rds_machine_step;
typeof(rds_tomb_leave) __real_rds_tomb_leave, __wrap_rds_tomb_leave;
typeof(rds_send_rewind) __real_rds_send_rewind, __wrap_rds_send_rewind;
typeof(rds_tcp_lane_wanted) __real_rds_tcp_lane_wanted, __wrap_rds_tcp_lane_wanted;
typeof(rds_tcp_lane_for) __real_rds_tcp_lane_for, __wrap_rds_tcp_lane_for;
typeof(rds_tcp_lane_event) __real_rds_tcp_lane_event, __wrap_rds_tcp_lane_event;
typeof(rds_tcp_lane_reset) __real_rds_tcp_lane_reset, __wrap_rds_tcp_lane_reset;
typeof(rds_cong_receive_map) __real_rds_cong_receive_map, __wrap_rds_cong_receive_map;
typeof(rds_cong_link_lost) __real_rds_cong_link_lost, __wrap_rds_cong_link_lost;
typeof(rds_link_next) __real_rds_link_next, __wrap_rds_link_next;
typeof(rds_link_receive) __real_rds_link_receive, __wrap_rds_link_receive;
typeof(rds_refusals_cover) __real_rds_refusals_cover, __wrap_rds_refusals_cover;
typeof(rds_refusals_confirm) __real_rds_refusals_confirm, __wrap_rds_refusals_confirm;
typeof(rds_hold_divert) __real_rds_hold_divert, __wrap_rds_hold_divert;
typeof(rds_cong_receive_changes) __real_rds_cong_receive_changes, __wrap_rds_cong_receive_changes;
typeof(rds_sender_set_held) __real_rds_sender_set_held, __wrap_rds_sender_set_held;
typeof(rds_replay_settle) __real_rds_replay_settle, __wrap_rds_replay_settle;
typeof(rds_link_op_done) __real_rds_link_op_done, __wrap_rds_link_op_done;
typeof(rds_send_drop_old_ops) __real_rds_send_drop_old_ops, __wrap_rds_send_drop_old_ops;
typeof(rds_stream_reset) __real_rds_stream_reset, __wrap_rds_stream_reset;
typeof(rds_choice_follows) __real_rds_choice_follows, __wrap_rds_choice_follows;
typeof(rds_stream_tell_position) __real_rds_stream_tell_position, __wrap_rds_stream_tell_position;
typeof(rds_silence_length) __real_rds_silence_length, __wrap_rds_silence_length;
typeof(rds_send_mark) __real_rds_send_mark, __wrap_rds_send_mark;
typeof(rds_manager_fold) __real_rds_manager_fold, __wrap_rds_manager_fold;
typeof(rds_tomb_nr_lanes) __real_rds_tomb_nr_lanes, __wrap_rds_tomb_nr_lanes;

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
	if (tombstone_forgets)
		rds_refusals_free(&conn->streams->rx.refusals);
	if (no_ticket)
		conn->ticket->peer_token = 0;
	if (!no_tombstone)
		__real_rds_tomb_leave(conn);
}

void __wrap_rds_send_rewind(struct rds_stream *stream)
{
	if (!no_resend && !(no_rewind && stream->failover.next))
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

struct rds_message *__wrap_rds_link_next(struct rds_link *link, struct rds_hdr *hdr)
{
	struct rds_message *msg = __real_rds_link_next(link, hdr);

	if (msg && ack_first)
		hdr->ack = rds_link_stream(link)->carrier.received;
	/* The model has no other use for a cookie. */
	if (msg && same_number && !rds_hdr_is_map(hdr)) {
		msg->tx.cookie = msg->tx.cookie ?: hdr->seq;
		hdr->seq = msg->tx.cookie;
	}
	return msg;
}

bool __wrap_rds_link_receive(struct rds_link *link, const struct rds_hdr *hdr,
			     struct rds_message *msg)
{
	struct rds_stream *stream = rds_link_stream(link);
	bool first = !rds_attempt(link)->greeted;
	bool taken = __real_rds_link_receive(link, hdr, msg);

	if (first && refuse_once)
		stream->rx.refusals.untold = NULL;
	if (no_wait)
		stream->carrier.positioned = true;
	return taken;
}

bool __wrap_rds_refusals_cover(const struct rds_refusals *set, u16 port)
{
	return !refuse_one && __real_rds_refusals_cover(set, port);
}

void __wrap_rds_refusals_confirm(struct rds_refusals *set, u64 seq)
{
	if (!no_confirmation)
		__real_rds_refusals_confirm(set, seq);
}

bool __wrap_rds_hold_divert(struct rds_stream *stream, struct rds_message *msg)
{
	bool diverted = !no_divert && __real_rds_hold_divert(stream, msg);

	if (diverted && hold_stops_flow)
		rds_flows_pause(&stream->flows);
	return diverted;
}

void __wrap_rds_cong_receive_changes(struct rds_conn *conn, const struct rds_wire_change *changes,
				     unsigned int count, u64 version)
{
	if (!deaf_to_free || changes->congested)
		__real_rds_cong_receive_changes(conn, changes, count, version);
}

void __wrap_rds_sender_set_held(struct rds_sender *sender, struct rds_message *msg)
{
	if (!held_counts)
		__real_rds_sender_set_held(sender, msg);
}

void __wrap_rds_replay_settle(struct rds_stream *stream, u64 position)
{
	__real_rds_replay_settle(stream, no_position ? 0 : position + position_ahead);
}

void __wrap_rds_link_op_done(struct rds_link *link, struct rds_op *op, int status)
{
	if (repeat_atomic && status == RDS_RDMA_DROPPED)
		status = RDS_OP_UNSTARTED;
	if (drop_unstarted && status == RDS_OP_UNSTARTED)
		status = RDS_RDMA_DROPPED;
	if (no_replay)
		link->status.features &= ~RDS_FEATURE_REPLAY;
	__real_rds_link_op_done(link, op, status);
	rds_link_stream(link)->unsettled &= !always_settled;
}

void __wrap_rds_send_drop_old_ops(struct rds_stream *stream)
{
	if (!cookies_last)
		__real_rds_send_drop_old_ops(stream);
}

void __wrap_rds_stream_reset(struct rds_stream *stream, enum rds_reason reason)
{
	if ((no_rest || (abrupt_drain && stream->failover.next)) && stream->path->link)
		rds_link_drop(stream->path->link, reason);
	else
		__real_rds_stream_reset(stream, reason);
}

bool __wrap_rds_choice_follows(struct rds_summons summons)
{
	summons.stale &= !stale_epoch;
	summons.leader = (summons.leader || both_refuse) && !both_follow;
	return __real_rds_choice_follows(summons);
}

void __wrap_rds_stream_tell_position(struct rds_stream *stream)
{
	unsigned int nr_closing = stream->failover.nr_closing;

	if (early_position)
		stream->failover.nr_closing = 0;
	__real_rds_stream_tell_position(stream);
	stream->failover.nr_closing = nr_closing;
}

unsigned long __wrap_rds_silence_length(struct rds_stream *stream)
{
	return no_silence || (no_request_watch && self == A) ? 0 :
	       __real_rds_silence_length(stream);
}

bool __wrap_rds_send_mark(struct rds_stream *stream)
{
	if (!no_mark)
		return __real_rds_send_mark(stream);
	rds_stream_kick(stream);
	return true;
}

void __wrap_rds_manager_fold(struct rds_stream *from, struct rds_stream *to)
{
	if (!no_fold)
		__real_rds_manager_fold(from, to);
}

unsigned int __wrap_rds_tomb_nr_lanes(struct rds_net *rn, const struct rds_conn_key *key)
{
	return one_lane_kept ? 1 : __real_rds_tomb_nr_lanes(rn, key);
}

/* A scenario in which a begins with these datagrams. */
#define SENDING(...) \
	.sends = { ARRAY_SIZE(((u16[]){ __VA_ARGS__ })) }, .script = { SCRIPT(__VA_ARGS__) }

#define SILENCE CABLES(2, CUE(ONSET, A, CUT, 0, 11000), SEND(ONSET, A)), .pause = 200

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

	{ "ack-before-refusal", "is lost", &ack_first, { SENDING(FILLS) }, { 0, 0 } },
	{ "refusal-told-once", "is lost", &refuse_once, { SENDING(FILLS) }, { 1, 0 } },
	{ "refusal-of-one", "out of order", &refuse_one,
	  { SENDING(FILLS, 0), .whims = 1 }, { 0, 1 } },
	{ "tombstone-forgets", "is lost", &tombstone_forgets, { SENDING(FILLS) }, { 1, 0 } },
	{ "no-confirmation", "is lost", &no_confirmation, { SENDING(FILLS) }, { 0, 0 } },
	{ "same-number", "stuck", &same_number, { SENDING(FILLS) }, { 0, 0 } },
	{ "no-divert", "out of order", &no_divert,
	  { SENDING(FILLS, 0), .window = 1, .whims = 1 }, { 0, 1 } },
	{ "deaf-to-free", "stuck", &deaf_to_free, { SENDING(FILLS) }, { 0, 0 } },
	{ "hold-stops-flow", "holds up another", &hold_stops_flow,
	  { SENDING(FILLS, 0, PORT_2), .window = 1 }, { 0, 0 } },
	{ "held-fills-buffer", "holds up another", &held_counts,
	  { SENDING(FILLS, PORT_2), .sndbuf = 1 }, { 0, 0 } },

	{ "write-no-position", "write of datagram 0 runs after", &no_position,
	  { SENDING(WRITE) }, { 1, 1 } },
	{ "read-no-position", "read of datagram 0 runs after", &no_position,
	  { SENDING(READ | SILENT, 0) }, { 1, 1 } },
	{ "position-unawaited", "runs after", &no_wait, { SENDING(WRITE) }, { 1, 1 } },
	{ "position-ahead", "succeeds, but has not run", &position_ahead,
	  { SENDING(0, WRITE) }, { 1, 0 } },
	{ "repeat-atomic", "runs twice", &repeat_atomic, { SENDING(ATOMIC | SILENT) }, { 1, 0 } },
	{ "drop-unstarted", "fails without need", &drop_unstarted,
	  { SENDING(WRITE | BAD_KEY, ATOMIC) }, { 0, 0 } },
	{ "no-replay", "fails without need", &no_replay, { SENDING(WRITE) }, { 1, 0 } },
	{ "cookies-last", "arrives without its write", &cookies_last,
	  { SENDING(WRITE) }, { 1, 0 } },
	{ "no-rest", "interrupts an operation", &no_rest, { SENDING(ATOMIC) }, { 1, 0 } },

	{ "no-silence", "stands still", &no_silence, { SILENCE }, { 0, 0 } },
	{ "no-request-watch", "stands still", &no_request_watch, { LOST_REPLY }, { 0, 0 } },
	{ "no-rewind", "stands still", &no_rewind, { SILENCE }, { 0, 0 } },
	{ "both-refuse", "stands still", &both_refuse, { CROSSING }, { 0, 2 } },
	{ "both-follow", "stands still", &both_follow, { CROSSING }, { 0, 2 } },
	{ "stale-epoch", "has since undone", &stale_epoch, { TWO_MOVES }, { 0, 1 } },
	{ "old-link-delivers", "is delivered twice", &old_link_delivers,
	  { CABLES(2, CUE(ONSET, A, HOLD, 0, 300), SEND(ONSET, A)), .until = 600,
	    .close_time = 600, .script = { SCRIPT(0, FILLS | BRIEFLY) } }, { 1, 0 } },
	{ "early-position", "write of datagram 1 runs after", &early_position,
	  { CABLES(2, CUE(ONSET, B, HOLD, 0, 600), SEND(ONSET, A)), .close_time = 300,
	    .script = { SCRIPT(0, WRITE) } }, { 0, 0 } },
	{ "always-settled", "write of datagram 1 runs after", &always_settled,
	  { CABLES(2, CUE(ONSET, B, HOLD, 0, 600), SEND(ONSET, A)), .chore_time = 3000,
	    .script = { SCRIPT(0, WRITE) } }, { 0, 0 } },
	{ "abrupt-drain", "interrupts an operation", &abrupt_drain,
	  { CABLES(2, CUE(ONSET, A, DRAIN, 0, 0), SEND(ONSET, B)), .until = ONSET + 1,
	    .script = { NULL, SCRIPT(ATOMIC) } }, { 0, 2 } },
	{ "no-ticket", "stands still", &no_ticket,
	  { CABLES(2, CUE(15000, A, CUT, 0, 11000), SEND(15000, A)), .pause = 300 }, { 0, 0 } },

	{ "no-mark", "out of order", &no_mark, { CANCELLED_AHEAD }, { 0, 3 } },
	{ "no-fold", "stuck", &no_fold, { ON_SECOND_LANE }, { 1, 0 } },
	{ "one-lane-kept", "is delivered twice", &one_lane_kept, { ON_SECOND_LANE }, { 1, 0 } },
};

const unsigned int nr_sabotages = ARRAY_SIZE(sabotages);
