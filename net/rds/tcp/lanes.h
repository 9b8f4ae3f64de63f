/* SPDX-License-Identifier: GPL-2.0 */
/* Which lane dials, and which takes a stream. The functions here are pure. */
#ifndef _RDS_TCP_LANES_H
#define _RDS_TCP_LANES_H

#include <net/rds/transport.h>

/* What the core keeps for us about a peer. */
#define RDS_TCP_MEMO_NEW	BIT(0)
#define RDS_TCP_MEMO_LEGACY	BIT(1)
#define RDS_TCP_MEMO_BY_PORT	BIT(2)		/* its source ports tell lanes */
#define RDS_TCP_MEMO_OFFSET	GENMASK(6, 4)	/* from its index to ours */

/* How long we go on dialling a legacy peer that cannot dial us. */
#define RDS_TCP_LEGACY_TIME	(300 * HZ)

/**
 * struct rds_tcp_arrival - an incoming stream that has named no lane
 * @port: its source port
 * @silent: it has not sent a whole header, so it may be anything
 * @overdue: it has waited too long for the streams before it to settle
 */
struct rds_tcp_arrival {
	u16 port;
	bool silent;
	bool overdue;
};

/*
 * Only the smaller address can open a stream that a legacy peer will use. Of
 * two that are equal, the end that dials counts as such.
 */
static inline bool rds_tcp_is_smaller(const struct rds_conn_key *key)
{
	return !key->twin && memcmp(&key->laddr, &key->faddr, sizeof(key->laddr)) <= 0;
}

bool rds_tcp_lane_wanted(const struct rds_lane_view *view, unsigned int index);
int rds_tcp_lane_for(const struct rds_lane_view *view,
		     const struct rds_tcp_arrival *arrival);
struct rds_lane_verdict rds_tcp_lane_lost(const struct rds_lane_view *view,
					  const struct rds_lane_loss *loss);
u32 rds_tcp_legacy_memo(unsigned int width, bool by_port, u16 port,
			unsigned int index);

#endif /* _RDS_TCP_LANES_H */
