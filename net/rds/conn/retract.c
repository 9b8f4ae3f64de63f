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
/* The peer can use the device until a link that we have dropped is closed. */
#define CLOSE_TIME	HZ

/* The stream is locked. Return: true if its peer may still use the link's device. */
typedef bool step_fn(struct rds_stream *stream);

static bool is_pending(struct rds_stream *stream)
{
	return (stream->link ? rds_link_acked(stream->link) : 0) <
	       stream->carrier.service.retraction;
}

static bool begin(struct rds_stream *stream)
{
	struct rds_service *service = &stream->carrier.service;

	if (!service->vouched)
		return is_pending(stream);

	service->vouched = false;
	service->retraction = U64_MAX;
	if (!stream->link)
		return true;
	set_bit(RDS_DUE_REPORT, &stream->items_due);
	if (rds_send_mark(stream))
		service->retraction = stream->request_seq;
	else
		rds_link_drop(stream->link, RDS_REASON_RESOURCES);
	return true;
}

static bool give_up(struct rds_stream *stream)
{
	bool pending = is_pending(stream);

	if (pending && stream->link)
		rds_link_drop(stream->link, RDS_REASON_TIMEOUT);
	return pending;
}

/* Take @step on each stream from @addr. Return: true if any is pending. */
static bool any_stream(struct rds_net *rn, const struct in6_addr *addr, step_fn *step)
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
			pending |= step(stream);
			spin_unlock_bh(&stream->lock);
		}
	}
	rcu_read_unlock();
	return pending;
}

/* Take @step, and wait for what it leaves pending. Return: false after @timeout. */
static bool settle(struct rds_net *rn, const struct in6_addr *addr, step_fn *step,
		   unsigned long timeout)
{
	unsigned long end = jiffies + timeout;
	unsigned int us = FIRST_POLL_US;

	for (; any_stream(rn, addr, step); step = is_pending) {
		if (time_after_eq(jiffies, end))
			return false;
		fsleep(us);
		us = min(2 * us, LAST_POLL_US);
	}
	return true;
}

/* For &rds_net.regions_strayed. Sleeps. */
void rds_serve_retract(struct rds_net *rn, const struct in6_addr *addr)
{
	if (!settle(rn, addr, begin, msecs_to_jiffies(rds_sysctl(rn, reset_wait_ms))))
		settle(rn, addr, give_up, CLOSE_TIME);
}
