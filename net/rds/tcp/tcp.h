/* SPDX-License-Identifier: GPL-2.0 */
/* RDS over TCP: what the files of the transport share. */
#ifndef _RDS_TCP_H
#define _RDS_TCP_H

#include <linux/mutex.h>
#include <linux/percpu.h>
#include <linux/workqueue.h>
#include <net/rds/transport.h>
#include <net/sock.h>

#include "frame.h"
#include "manager.h"

enum {
#define RDS_COUNTER(name) RDS_TCP_STAT_##name,
#include "stats_list.h"
#undef RDS_COUNTER
	RDS_TCP_NR_COUNTERS
};

#define rds_tcp_stat_inc(net, name) rds_tcp_count(net, RDS_TCP_STAT_##name)

/* Frames in one write. */
#define RDS_TCP_BATCH		32
/* Writes whose TCP acknowledgment is awaited apart; later ones are merged. */
#define RDS_TCP_MARKS		16

/* A peer that has not spoken by then is taken for a legacy one. */
#define RDS_TCP_QUIET_TIME	(HZ / 10)

struct rds_tcp_hooks {
	void (*data_ready)(struct sock *sk);
	void (*write_space)(struct sock *sk);
	void (*state_change)(struct sock *sk);
};

/**
 * struct rds_tcp_call - a stream that is to be opened
 * @net: the namespace
 * @key: its addresses
 * @lane: what its source port tells
 * @joins: its port tells nothing, and is to leave the usual ones free
 * @deaf: its window is to be too small for the map with which a legacy peer begins,
 *	so that TCP acknowledges no datagram of such a peer
 * @hooks: its callbacks
 * @data: their sk_user_data
 */
struct rds_tcp_call {
	struct net *net;
	const struct rds_conn_key *key;
	unsigned int lane;
	bool joins;
	bool deaf;
	const struct rds_tcp_hooks *hooks;
	void *data;
};

/**
 * struct rds_tcp_rx - the receiving side of a stream; under the socket's lock
 * @wire: the header that is arriving
 * @have: how much of it has
 * @frame: what it says, once whole
 * @left: payload bytes that have yet to arrive
 * @msg: the payload that is arriving, or that is whole and waits for its socket
 * @met: the first frame has told whether the peer is a legacy one
 * @greeted: the core has taken the greeting of a new one
 * @broken: the rest of the stream is meaningless
 * @starved: memory ran short
 */
struct rds_tcp_rx {
	struct rds_wire_hdr wire;
	u8 have;
	struct rds_tcp_frame frame;
	u32 left;
	struct rds_message *msg;
	bool met;
	bool greeted;
	bool broken;
	bool starved;
};

/* All messages up to @seq lie before the TCP sequence number @end. */
struct rds_tcp_mark {
	u64 seq;
	u32 end;
};

/**
 * struct rds_tcp_tx - the sending side of a stream
 * @lock: held by the one task that transmits; guards @closed, and the queueing
 *	of @work by anything but the socket's callbacks
 * @work: transmits for those who cannot
 * @closed: the socket is about to go
 * @again: someone has found @lock taken
 *
 * Under the socket's lock:
 * @blocked: TCP's buffer is full, and TCP will call when it has space
 * @starved: TCP has no memory, and will not call; the worker tries again
 * @started: the first frame has been taken
 * @mh: what TCP has yet to take of the batch
 * @paged: the batch's last message, if its pages are still to follow
 * @last_seq: number of the batch's last sequenced message, or 0
 * @count: frames in the batch
 * @wire: their headers
 * @msg: their payloads
 * @vec: both, in order
 * @first_mark: start of the ring @marks
 * @nr_marks: its length
 * @marks: what a legacy peer's TCP is going to acknowledge
 */
struct rds_tcp_tx {
	struct mutex lock; /* see above */
	struct work_struct work;
	bool closed;
	bool again;

	bool blocked;
	bool starved;
	bool started;
	struct msghdr mh;
	struct rds_message *paged;
	u64 last_seq;
	unsigned int count;
	struct rds_wire_hdr wire[RDS_TCP_BATCH];
	struct rds_message *msg[RDS_TCP_BATCH];
	struct kvec vec[2 * RDS_TCP_BATCH];
	u8 first_mark;
	u8 nr_marks;
	struct rds_tcp_mark marks[RDS_TCP_MARKS];
};

/**
 * struct rds_tcp_link - one stream
 * @link: the core's part
 * @sock: NULL if it could not be made
 * @saved: its own callbacks, for when we let go of it
 * @arrival: if the peer opened it
 * @asks: we begin with a request: to join, or as we have dialled from the larger address
 * @named: the peer is known to be new before its first frame
 * @rx: see there
 * @tx: likewise
 *
 * The path's worker's own:
 * @request_sent: our request is out
 * @probed: so is our probe
 * @retries_limited: TCP has been told to give up on a legacy peer
 * @quiet_until: when to probe a peer that has not spoken; 0 until it is open
 */
struct rds_tcp_link {
	struct rds_link link;
	struct socket *sock;
	struct rds_tcp_hooks saved;
	struct rds_tcp_arrival arrival;
	bool asks;
	bool named;
	struct rds_tcp_rx rx;
	struct rds_tcp_tx tx;

	bool request_sent;
	bool probed;
	bool retries_limited;
	unsigned long quiet_until;
};

static inline struct rds_tcp_link *rds_tcp_link(struct rds_link *link)
{
	return container_of(link, struct rds_tcp_link, link);
}

/* Until the first frame, this and &rds_link.legacy are both false. */
static inline bool rds_tcp_peer_is_new(const struct rds_tcp_link *tl)
{
	sock_owned_by_me(tl->sock->sk);
	return tl->rx.met && !tl->link.legacy;
}

/* main.c */
extern struct rds_transport rds_tcp_transport;
extern struct workqueue_struct *rds_tcp_workqueue;
void rds_tcp_count(const struct net *net, unsigned int counter);

/* sysctl.c */
int rds_tcp_settings_init(void);
void rds_tcp_settings_exit(void);
int rds_tcp_sysctl_register(struct net *net);
void rds_tcp_sysctl_unregister(struct net *net);
int rds_tcp_sndbuf(const struct net *net);
int rds_tcp_rcvbuf(const struct net *net);

/* socket.c */
int rds_tcp_sock_bind_port(struct net *net, struct socket **sockp);
int rds_tcp_sock_call(const struct rds_tcp_call *call, struct socket **sockp,
		      struct rds_tcp_hooks *saved);
int rds_tcp_sock_read(struct socket *sock, struct rds_wire_hdr *wire, int flags);
int rds_tcp_sock_write(struct socket *sock, struct rds_wire_hdr *wire);
void rds_tcp_sock_key(const struct sock *sk, struct rds_conn_key *key);
void rds_tcp_sock_size(struct sock *sk);
bool rds_tcp_sock_missized(const struct sock *sk);
void rds_tcp_sock_tune(struct sock *sk);
void rds_tcp_sock_limit_retries(struct sock *sk);
struct rds_tcp_hooks rds_tcp_sock_hook(struct sock *sk,
				       const struct rds_tcp_hooks *hooks,
				       void *data);
void rds_tcp_sock_abort(struct socket *sock, const struct rds_tcp_hooks *saved);

/* strays.c */
bool rds_tcp_port_is_shared(const struct sock *listener);
void rds_tcp_abort_strays(struct net *net);

/* listen.c */
extern const struct rds_tcp_hooks rds_tcp_listener_hooks;
int rds_tcp_owns(struct net *net, const struct rds_endpoint *local);
int rds_tcp_listen_init(void);
void rds_tcp_listen_exit(void);
void rds_tcp_listen_resize(struct net *net);

/* link.c */
void rds_tcp_link_fail(struct rds_tcp_link *tl, int err);
void rds_tcp_dial(struct rds_link *link);
void rds_tcp_accept(struct rds_link *link);
bool rds_tcp_service(struct rds_link *link);
bool rds_tcp_drain(struct rds_link *link);
void rds_tcp_close(struct rds_link *link);
void rds_tcp_describe(struct rds_link *link, struct rds6_info_tcp_socket *info);
void rds_tcp_report(struct rds_link *link, struct rds_link_report *report);

/* recv.c */
bool rds_tcp_receive(struct rds_tcp_link *tl, gfp_t gfp);

/* send.c */
void rds_tcp_tx_init(struct rds_tcp_link *tl);
void rds_tcp_tx_stop(struct rds_tcp_link *tl);
void rds_tcp_tx_wake(struct rds_tcp_link *tl);
void rds_tcp_tx_space(struct rds_tcp_link *tl);
void rds_tcp_tx_acked(struct rds_tcp_link *tl);
bool rds_tcp_claim(struct rds_link *link);
void rds_tcp_transmit(struct rds_link *link);

#endif /* _RDS_TCP_H */
