// SPDX-License-Identifier: GPL-2.0
/*
 * A lane whose datagram a full socket has refused.
 *
 * At first the link just stops reading, and the transport holds the peer back.
 * But acks and maps come the same way, and the socket's reader may be waiting
 * for one of them. So if we have anything to wait for, the link goes on reading
 * and skips every message, unacknowledged. When the socket has room it ends,
 * and the peer resends them on the next.
 *
 * A legacy peer resends no message that follows an RDMA transfer. Those are
 * kept aside, and delivered in their place among the resends.
 */

#include <linux/slab.h>

#include "cong.h"
#include "payload.h"
#include "recv.h"
#include "rest.h"
#include "stall.h"

/* A reader that needs no ack gets this long to make skipping needless. */
#define STALL_TIME	(HZ / 4)
/* For the resends that precede a kept message; the peer may have cancelled them. */
#define RESEND_TIME	(60 * HZ)

/**
 * struct kept - a message that was skipped, and will not come again
 * @node: on its lane's list, oldest first
 * @hdr: its header
 * @msg: its payload
 * @after: number of the last skipped message before it that will; or 0
 * @size: what it counts for in &rds_net.kept_bytes
 */
struct kept {
	struct list_head node;
	struct rds_hdr hdr;
	struct rds_message *msg;
	u64 after;
	unsigned int size;
};

static struct kept *first_kept(struct rds_lane *lane)
{
	return list_first_entry_or_null(&lane->kept, struct kept, node);
}

static void kept_free(struct rds_lane *lane, struct kept *kept)
{
	list_del(&kept->node);
	atomic_sub(kept->size, &lane->conn->rn->kept_bytes);
	kfree(kept);
}

/* Return: false if there is no room for it either. */
static bool keep(struct rds_link *link, const struct rds_hdr *hdr,
		 struct rds_message *msg)
{
	struct rds_lane *lane = link->lane;
	struct rds_net *rn = lane->conn->rn;
	struct kept *kept;

	if ((u32)atomic_read(&rn->kept_bytes) >= rds_sysctl(rn, max_unread_bytes))
		return false;
	kept = kmalloc_obj(*kept, GFP_ATOMIC | __GFP_NOWARN);
	if (!kept)
		return false;

	kept->hdr = *hdr;
	kept->msg = msg;
	kept->after = link->skipped;
	kept->size = sizeof(*kept) + rds_msg_truesize(msg);
	atomic_add(kept->size, &rn->kept_bytes);
	spin_lock_bh(&lane->conn->lock);
	list_add_tail(&kept->node, &lane->kept);
	spin_unlock_bh(&lane->conn->lock);
	return true;
}

/* For a link that skips. Return: as rds_link_receive(). */
bool rds_stall_skip(struct rds_link *link, const struct rds_hdr *hdr,
		    struct rds_message *msg)
{
	if (!link->peer_incarnation && hdr->dport > RDS_PORT_PROBE &&
	    !(hdr->flags & RDS_HDR_RESENT) && rds_ext_decode(hdr).used)
		return keep(link, hdr, msg);

	link->skipped = hdr->seq;
	rds_stat_inc(link->lane->conn->rn, recv_skipped);
	rds_msg_put(msg);
	return true;
}

/* Return: false if its socket is full. */
static bool deliver_kept(struct rds_lane *lane, struct kept *kept)
{
	lockdep_assert_held(&lane->conn->lock);

	if (!rds_recv_datagram(lane, &kept->hdr, kept->msg))
		return false;
	/* If it goes out of order, those before it must not pass for duplicates. */
	if (lane->rx_seq > kept->after)
		lane->rx_seq = max(lane->rx_seq, kept->hdr.seq + 1);
	kept_free(lane, kept);
	return true;
}

/**
 * rds_stall_catch_up() - deliver the kept messages that precede one
 * @lane: a lane that has some, and whose link does not skip
 * @hdr: the header that has arrived
 *
 * All precede a first transmission, even that of a peer which has restarted.
 *
 * Return: false if a socket is full.
 */
bool rds_stall_catch_up(struct rds_lane *lane, const struct rds_hdr *hdr)
{
	struct kept *kept;
	bool room = true;

	spin_lock_bh(&lane->conn->lock);
	lane->kept_until = jiffies + RESEND_TIME;
	while (room && (kept = first_kept(lane)) &&
	       (kept->hdr.seq <= hdr->seq || !(hdr->flags & RDS_HDR_RESENT)))
		room = deliver_kept(lane, kept);
	spin_unlock_bh(&lane->conn->lock);
	return room;
}

/* No later message need come to push the last ones out. */
static void release_kept(struct rds_lane *lane)
{
	struct kept *kept;
	bool more;

	do {
		spin_lock_bh(&lane->conn->lock);
		kept = first_kept(lane);
		more = kept && (lane->rx_seq > kept->after ||
				time_after(jiffies, lane->kept_until)) &&
		       deliver_kept(lane, kept);
		spin_unlock_bh(&lane->conn->lock);
		cond_resched();
	} while (more);
}

static bool awaits_peer(const struct rds_lane *lane)
{
	return lane->queued.msgs > lane->nr_own || lane->conn->peer_map;
}

static void review_stalled(struct rds_lane *lane, struct rds_link *link)
{
	struct rds_conn *conn = lane->conn;

	lane->kept_until = jiffies + RESEND_TIME;
	if (link->skipping) {
		if (!READ_ONCE(lane->stalled_by))
			rds_rest_lane(lane, RDS_REASON_RESEND);
	} else if (!awaits_peer(lane) || !READ_ONCE(lane->stalled_by)) {
		link->skip_at = 0;
	} else if (!link->skip_at) {
		link->skip_at = (jiffies + STALL_TIME) ?: 1;
	} else if (time_after_eq(jiffies, link->skip_at)) {
		/* Such a peer resends nothing, and its acks are the transport's. */
		if (conn->trans->drain && !link->peer_incarnation)
			rds_cong_forget_peer(conn);
		else
			WRITE_ONCE(link->skipping, true);
	}
}

/**
 * rds_stall_review() - decide whether a stalled link skips, or ends
 * @lane: the lane
 *
 * Context: its worker, which calls &rds_transport.service afterwards.
 * Return: how soon to be called again.
 */
long rds_stall_review(struct rds_lane *lane)
{
	struct rds_link *link = lane->link;

	if (link && rds_link_is_held(link)) {
		spin_lock_bh(&lane->conn->lock);
		review_stalled(lane, link);
		spin_unlock_bh(&lane->conn->lock);
		return STALL_TIME;
	}

	if (link)
		link->skip_at = 0;
	if (list_empty(&lane->kept))
		return LONG_MAX;
	release_kept(lane);
	return STALL_TIME;
}

/* The lane is dead. */
void rds_stall_purge(struct rds_lane *lane)
{
	struct kept *kept;

	while ((kept = first_kept(lane))) {
		rds_msg_put(kept->msg);
		kept_free(lane, kept);
	}
}
