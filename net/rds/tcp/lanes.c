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

#include "frame.h"
#include "lanes.h"

bool rds_tcp_lane_wanted(const struct rds_lane_view *view, unsigned int index)
{
	u8 lower = BIT(index) - 1;

	if (index >= view->width)
		return false;
	if (view->memo & RDS_TCP_MEMO_NEW && view->settled)
		return view->queued & BIT(index);
	if (!index && view->queued)
		return true;
	if (!(view->memo & RDS_TCP_MEMO_LEGACY) || !rds_tcp_is_smaller(view->key))
		return false;

	/* One at a time and lowest first, for a peer that goes by arrival. */
	return (view->settled & lower) == lower &&
	       view->apart < RDS_TCP_LEGACY_TIME;
}
EXPORT_SYMBOL_IF_KUNIT(rds_tcp_lane_wanted);

/* Return: the lane for a stream from a smaller address, or -EBUSY for now. */
int rds_tcp_lane_for(const struct rds_lane_view *view,
		     const struct rds_tcp_arrival *arrival)
{
	unsigned int index, width = view->memo ? view->width : RDS_TCP_LANES;

	/* That peer is alive, and will name its lane. */
	if (arrival->silent && view->memo & RDS_TCP_MEMO_NEW && view->settled)
		return -EBUSY;

	if (view->memo & RDS_TCP_MEMO_BY_PORT) {
		index = (arrival->port % RDS_TCP_LANES +
			 FIELD_GET(RDS_TCP_MEMO_OFFSET, view->memo)) % width;
		return arrival->silent && view->taken & BIT(index) ? -EBUSY : index;
	}

	/* The answer on an earlier stream may show that the port counts. */
	if (view->taken & ~view->settled && (!arrival->overdue || view->stalled))
		return -EBUSY;
	index = ffz(view->taken);
	return index < width ? index : -EBUSY;
}
EXPORT_SYMBOL_IF_KUNIT(rds_tcp_lane_for);

/* A legacy peer that goes by arrival gives a new stream its lowest free place. */
struct rds_lane_verdict rds_tcp_lane_lost(const struct rds_lane_view *view,
					  const struct rds_lane_loss *loss)
{
	struct rds_lane_verdict verdict = {};
	u8 lower = BIT(loss->index) - 1;

	if (!loss->dialled)
		return verdict;

	/* Unread: its place may have gone to a lower lane, and then for good. */
	if (!loss->heard && loss->reason == RDS_REASON_HEARTBEAT)
		verdict.drop = view->legacy & lower;
	/* Whatever ended it may have ended the lower ones too, unnoticed. */
	else if (loss->settled && loss->legacy)
		verdict.probe = view->settled & lower;
	return verdict;
}
EXPORT_SYMBOL_IF_KUNIT(rds_tcp_lane_lost);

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
