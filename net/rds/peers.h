/* SPDX-License-Identifier: GPL-2.0 */
/* Peers as the RDS_INFO_* lists show them, with or without a connection. */
#ifndef _RDS_PEERS_H
#define _RDS_PEERS_H

#include <net/rds/transport.h>

struct rds_net;

/**
 * struct rds_contact - how a peer was last seen; guarded by the connection's lock
 * @reached: a link to it has been up, on this connection or a forerunner
 * @resting: the last link was closed by both ends, for being idle
 * @rdma: the transport's description of the last link that was up
 */
struct rds_contact {
	bool reached;
	bool resting;
	struct rds6_info_rdma_connection rdma;
};

/**
 * struct rds_peer - an entry of the lists
 * @key: the name of its connection
 * @transport: and that of the transport
 * @tx_seq: the first lane's next number to send
 * @rx_seq: and to receive
 * @flags: RDS_INFO_CONNECTION_FLAG_*
 * @contact: see there; its @rdma is zero unless @flags say connected
 * @list: for a record, on the namespace's list, oldest first
 * @node: and in its tree
 */
struct rds_peer {
	struct rds_conn_key key;
	char transport[TRANSNAMSIZ];
	u64 tx_seq;
	u64 rx_seq;
	u8 flags;
	struct rds_contact contact;
	struct list_head list;
	struct rb_node node;
};

/* Under the connection's lock */
void rds_peer_describe(struct rds_peer *peer, const struct rds_conn *conn);
void rds_peer_note_link(struct rds_lane *lane);

/* Under the namespace's conn_lock */
void rds_peer_keep(const struct rds_conn *conn);
void rds_peer_restore(struct rds_conn *conn);

void rds_peers_forget(struct rds_net *rn, const struct rds_transport *trans);

#endif /* _RDS_PEERS_H */
