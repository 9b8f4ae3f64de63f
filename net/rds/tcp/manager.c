// SPDX-License-Identifier: GPL-2.0
/*
 * Lane 0 goes first and finds out who the peer is, so an absent peer costs one
 * attempt at a time. A link is settled by a new peer's greeting, or by a
 * legacy peer's answer to our probe, or by its own probe if it has dialled.
 *
 * New peers name their lanes, and open each when they have something for it.
 * A legacy peer has no names. It takes streams from the smaller address only,
 * queues on all lanes whether they are up or not, and tells them apart by
 * source port or by the order of arrival.
 */

#include <kunit/visibility.h>
#include <linux/bitfield.h>
#include <linux/jiffies.h>

#include "frame.h"
#include "manager.h"

/* Congestion that ends by itself rarely lasts as long. */
#define DOUBT_TIME	(2 * HZ)

bool rds_tcp_lane_wanted(const struct rds_lanes *lanes, unsigned int index)
{
	const struct rds_tcp_peer *peer = lanes->state;
	/* Only a new link can bring the map that lifts the peer's congestion. */
	u8 queued = lanes->queued | lanes->congested;
	u8 lower = BIT(index) - 1;

	if (index >= lanes->width)
		return false;
	if (lanes->memo & RDS_TCP_MEMO_NEW && lanes->settled)
		return queued & BIT(index);
	if (!index && queued)
		return true;
	if (!(lanes->memo & RDS_TCP_MEMO_LEGACY) || !rds_tcp_is_smaller(lanes->key))
		return false;

	/* One at a time and lowest first, for a peer that goes by arrival. */
	if ((lanes->settled & lower) != lower)
		return false;
	return lanes->settled ||
	       (peer->parted && lanes->now - peer->parted_at < RDS_TCP_LEGACY_TIME);
}
EXPORT_SYMBOL_IF_KUNIT(rds_tcp_lane_wanted);

/* Return: the lane for a stream from a smaller address, or -EBUSY for now. */
int rds_tcp_lane_for(const struct rds_lanes *lanes,
		     const struct rds_tcp_arrival *arrival)
{
	unsigned int index, width = lanes->memo ? lanes->width : RDS_TCP_LANES;

	/* That peer is alive, and will name its lane. */
	if (arrival->silent && lanes->memo & RDS_TCP_MEMO_NEW && lanes->settled)
		return -EBUSY;

	if (lanes->memo & RDS_TCP_MEMO_BY_PORT) {
		index = (arrival->port % RDS_TCP_LANES +
			 FIELD_GET(RDS_TCP_MEMO_OFFSET, lanes->memo)) % width;
		return arrival->silent && lanes->taken & BIT(index) ? -EBUSY : index;
	}

	/* The answer on an earlier stream may show that the port counts. */
	if (lanes->taken & ~lanes->settled && (!arrival->overdue || lanes->stalled))
		return -EBUSY;
	index = ffz(lanes->taken);
	return index < width ? index : -EBUSY;
}
EXPORT_SYMBOL_IF_KUNIT(rds_tcp_lane_for);

/* A legacy peer that goes by arrival gives a new stream its lowest free place. */
static struct rds_lane_plan link_lost(const struct rds_lanes *lanes,
				      const struct rds_lane_event *loss)
{
	struct rds_tcp_peer *peer = lanes->state;
	u8 lower = BIT(loss->index) - 1;
	struct rds_lane_plan plan = {};

	if (loss->settled) {
		peer->parted = true;
		peer->parted_at = lanes->now;
	}
	if (!loss->dialled)
		return plan;

	/* The peer never read the stream: a lower lane may have its place, for good. */
	if (!loss->heard && loss->reason == RDS_REASON_HEARTBEAT)
		plan.drop = lanes->legacy & lower;
	/* Whatever ended this link may have ended the lower ones too, unnoticed. */
	else if (loss->settled && loss->legacy)
		plan.probe = lanes->settled & lower;
	return plan;
}

/*
 * A legacy peer sends each map on any one lane, with no version, so the last to
 * arrive may not be the newest. Nothing would ever lift what a stale map imposes,
 * and only a new link makes the peer send another. So when congestion lasts,
 * give the peer a new link, on an idle lane if there is any.
 */
static u8 check_map(const struct rds_lanes *lanes, unsigned int index)
{
	struct rds_tcp_peer *peer = lanes->state;
	u8 idle = lanes->settled & ~lanes->queued;

	if (!lanes->congested || !lanes->legacy_peer || !peer->map_doubted ||
	    lanes->width == 1 || lanes->now - peer->map_at < DOUBT_TIME)
		return 0;

	peer->map_doubted = false;
	peer->map_requested = true;
	return BIT(idle ? __fls(idle) : index);
}

struct rds_lane_plan rds_tcp_lane_event(const struct rds_lanes *lanes,
					const struct rds_lane_event *event)
{
	struct rds_tcp_peer *peer = lanes->state;

	if (event->type == RDS_LANE_LOST)
		return link_lost(lanes, event);
	if (event->type == RDS_LANE_TICK)
		return (struct rds_lane_plan){ .reset = check_map(lanes, event->index) };

	peer->map_doubted = !peer->map_requested;
	peer->map_requested = false;
	peer->map_at = lanes->now;
	return (struct rds_lane_plan){};
}
EXPORT_SYMBOL_IF_KUNIT(rds_tcp_lane_event);

/*
 * A resend that a legacy peer takes on the wrong lane is lost or doubled. So its
 * links end one at a time, each when all that we sent on it is acknowledged.
 * While a lane is down no reset is safe, and so there is none.
 */
enum rds_reset_step rds_tcp_lane_reset(const struct rds_lanes *lanes, unsigned int index,
				       bool again)
{
	struct rds_tcp_peer *peer = lanes->state;
	u8 ready = lanes->open & ~lanes->quiescing;
	u8 all = BIT(lanes->width) - 1;
	bool turn;

	if (lanes->width == 1 || !lanes->legacy_peer)
		return RDS_RESET_NOW;
	/* A lane that is on its way up is the one whose turn it has been. */
	if (!(lanes->open & BIT(index)))
		return lanes->open ? RDS_RESET_SKIP : RDS_RESET_NOW;

	if (!again || time_before(lanes->now, peer->turn_until))
		ready &= lanes->settled;
	turn = (ready & all) == all;
	/* The lane before has to quiesce, be dialled again and answer a probe. */
	if (turn || !again)
		peer->turn_until = lanes->now + 5 * lanes->reset_wait;
	return turn ? RDS_RESET_FLUSH : RDS_RESET_WAIT;
}
EXPORT_SYMBOL_IF_KUNIT(rds_tcp_lane_reset);

/*
 * A legacy peer has settled the stream from its @port, which has the lane
 * @index. That was chosen before we knew to go by the port, and must stay so:
 * the two ends' numbers belong together. The others follow at the same offset.
 */
u32 rds_tcp_legacy_memo(unsigned int width, bool by_port, u16 port,
			unsigned int index)
{
	unsigned int offset = (index + width - port % RDS_TCP_LANES % width) % width;

	if (!by_port)
		return RDS_TCP_MEMO_LEGACY;
	return RDS_TCP_MEMO_LEGACY | RDS_TCP_MEMO_BY_PORT |
	       FIELD_PREP(RDS_TCP_MEMO_OFFSET, offset);
}
EXPORT_SYMBOL_IF_KUNIT(rds_tcp_legacy_memo);
