// SPDX-License-Identifier: GPL-2.0
/*
 * Taking back the report that a link's device holds all regions of our address.
 *
 * A cookie may reach the peer by any connection or lane, or outside RDS. So the
 * region that ends such a report gets no cookie until each peer has read the next:
 *
 *      | ------- report, without the native flag ------> |
 *      | ------- mark ---------------------------------> |
 *      | <------ its ack ------------------------------- |
 *
 * A link that does not answer in time is dropped, and its successor reports afresh.
 */

#include <linux/delay.h>

#include "conn.h"
#include "send.h"

/* This is rare, so it polls rather than add a wake-up to the path of every ack. */
#define FIRST_POLL_US	50U
#define LAST_POLL_US	10000U

/* The stream is locked, and has a link. Return: true if the peer has yet to answer. */
typedef bool step_fn(struct rds_stream *stream);

static bool is_pending(struct rds_stream *stream)
{
	return !rds_link_dropped(stream->link) &&
	       rds_link_acked(stream->link) < stream->carrier.service.retraction;
}

static bool begin(struct rds_stream *stream)
{
	struct rds_service *service = &stream->carrier.service;

	if (service->vouched) {
		service->vouched = false;
		set_bit(RDS_DUE_REPORT, &stream->items_due);
		if (rds_send_mark(stream))
			service->retraction = stream->request_seq;
		else
			rds_link_drop(stream->link, RDS_REASON_RESOURCES);
	}
	return is_pending(stream);
}

static bool give_up(struct rds_stream *stream)
{
	if (is_pending(stream))
		rds_link_drop(stream->link, RDS_REASON_TIMEOUT);
	return false;
}

/* Return: true if @step has for any stream from @addr. */
static bool for_each_link(struct rds_net *rn, const struct in6_addr *addr, step_fn *step)
{
	struct rds_stream *stream;
	struct rds_conn *conn;
	bool pending = false;

	rcu_read_lock();
	list_for_each_entry_rcu(conn, &rn->conns, list) {
		if (!ipv6_addr_equal(&conn->key.laddr, addr))
			continue;
		rds_for_each_stream(stream, conn) {
			spin_lock_bh(&stream->lock);
			pending |= stream->link && step(stream);
			spin_unlock_bh(&stream->lock);
		}
	}
	rcu_read_unlock();
	return pending;
}

/* For &rds_net.regions_strayed. Sleeps for up to net.rds.reset_wait_ms. */
void rds_serve_retract(struct rds_net *rn, const struct in6_addr *addr)
{
	unsigned long end = jiffies + msecs_to_jiffies(rds_sysctl(rn, reset_wait_ms));
	bool pending = for_each_link(rn, addr, begin);
	unsigned int us;

	for (us = FIRST_POLL_US; pending; us = min(2 * us, LAST_POLL_US)) {
		fsleep(us);
		pending = for_each_link(rn, addr, time_before(jiffies, end) ? is_pending : give_up);
	}
}
