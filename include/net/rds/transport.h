/* SPDX-License-Identifier: GPL-2.0 */
/*
 * All that a transport sees of the core: a table of operations that the core
 * calls, and the rds_link_*() functions by which the transport reports.
 * See Documentation/networking/rds/internals/transports.rst.
 */
#ifndef _NET_RDS_TRANSPORT_H
#define _NET_RDS_TRANSPORT_H

#include <linux/atomic.h>
#include <linux/rds.h>
#include <linux/wait_bit.h>
#include <net/rds/addr.h>
#include <net/rds/memory.h>
#include <net/rds/message.h>
#include <net/rds/path_manager.h>
#include <net/rds/reason.h>
#include <net/rds/wire.h>

/* SO_RDS_TRANSPORT reports this id, though linux/rds.h does not name it. */
#define RDS_TRANS_LOOP		RDS_TRANS_COUNT
#define RDS_NR_TRANSPORTS	(RDS_TRANS_LOOP + 1)

#define RDS_VERSION		"ng-0.2"
#define RDS_RELEASE		0x00000002	/* the same: major << 16 | minor */
#define RDS_NET_COUNTERS	12

/**
 * struct rds_join - the connection for which a link is to stand by
 * @token: the acceptor's name for it, which only its peer has been told
 * @transport: the connection's own RDS_TRANS_*; only TCP carries this and the next
 * @answers: the acceptor has knocked, so @token does not matter
 */
struct rds_join {
	u64 token;
	u8 transport;
	bool answers;
};

/* Does the join get no link, but only ask the acceptor to dial back? */
static inline bool rds_join_is_knock(const struct rds_join *join)
{
	return !join->token && !join->answers;
}

/**
 * struct rds_link - one attempt on a path; never reused
 * @net: the namespace
 * @key: the addresses of the path
 * @join: see there; if @joins
 * @joins: the link opens as a standby, which no legacy peer may accept. Set by the
 *	core before &rds_transport.dial, or by the transport before rds_link_incoming().
 * @delivered_at: set by the transport, in jiffies, when the peer's device or TCP has
 *	acknowledged something; a sign of life while a long message holds up all frames
 * @hint: from the previous link's @next_hint; 0 after a pause or a success
 * @next_hint: for the transport to steer its next attempt; set before a drop
 * @vector: differs among the lanes of a connection, for a transport to spread them over CPUs
 * @index: of its lane
 * @dialled: we opened the link, not the peer
 * @legacy: the peer lacks our extensions. The transport sets this as soon as it
 *	knows: in the handshake, or before it reports the first message.
 * @unproven: the peer opened the link from a port that any program can have. Set
 *	before rds_link_incoming(); see &enum rds_caller_policy.
 * @gathering: set by the transport if the last message that it took shared a
 *	packet with the one before, so that they count as one for acks
 * @full: set by the transport while it has enough to keep its device busy; it is
 *	then given no datagram, but still what goes ahead of those
 * @shared: set by the core while several sockets have lately competed for the
 *	link; only a hint, for how much to commit
 * @piece_size: set by the transport while messages wait for the wire: how much of
 *	a datagram is worth sending before another may pass it. 0 means all.
 * @whole_size: set by the transport before the link opens: a message up to this length
 *	is never parted from its header, so that either both arrive or neither. 0 means none.
 * @napi_id: set by the transport before the link opens, if a socket can busy poll it
 * @status: written by the core, and read through the functions below
 * @status.reason: see rds_link_dropped()
 * @status.open: see rds_link_is_open()
 * @status.ack_due: see rds_link_owes_ack()
 * @status.features: see rds_link_has()
 * @status.acked: see rds_link_acked()
 *
 * This is the first member of the transport's own structure. The core frees
 * both a grace period after &rds_transport.close has returned.
 */
struct rds_link {
	struct net *net;
	struct rds_conn_key key;
	struct rds_join join;
	unsigned long delivered_at;
	u32 hint;
	u32 next_hint;
	u16 vector;
	u8 index;
	bool joins;
	bool dialled;
	bool legacy;
	bool unproven;
	bool gathering;
	bool full;
	bool shared;
	u32 piece_size;
	u32 whole_size;
	u32 napi_id;
	struct {
		atomic_t reason;
		bool open;
		bool ack_due;
		u16 features;
		u64 acked;
	} status;
};

/* Any user can read the two reports: put no key there. */
#define RDS_DEVICE_NAME_LEN	64

/**
 * struct rds_link_report - an open link; what does not apply stays zero
 * @device: the adapter or interface that carries it
 * @version: of the protocol, with the major in the high byte
 * @frag_size: the most payload that one frame carries
 * @rtt_us: the smoothed round trip, as the transport sees it
 * @mtu: of the path, in the transport's own terms
 * @qp_num: of our queue pair
 * @retransmits: packets that the transport has sent again
 */
struct rds_link_report {
	char device[RDS_DEVICE_NAME_LEN];
	u16 version;
	u32 frag_size;
	u32 rtt_us;
	u32 mtu;
	u32 qp_num;
	u32 retransmits;
};

/**
 * struct rds_device_report - an adapter that the transport uses or has declined
 * @name: as its own subsystem shows it
 * @index: likewise; constant, and unique within the transport
 * @links: links and attempts that hold anything on it
 * @atomics: sockets can start atomic operations on it
 * @declined: why the transport does not use it, as a constant text; else NULL
 */
struct rds_device_report {
	char name[RDS_DEVICE_NAME_LEN];
	u32 index;
	u32 links;
	bool atomics;
	const char *declined;
};

/**
 * enum rds_tos_use - what becomes of a socket's type of service
 * @RDS_TOS_IGNORED: it can be set, and stays 0
 * @RDS_TOS_SEPARATE: each value gets a connection of its own
 */
enum rds_tos_use {
	RDS_TOS_IGNORED,
	RDS_TOS_SEPARATE,
};

/**
 * struct rds_transport - a way to reach peers
 * @name: as RDS_INFO_CONNECTIONS shows it
 * @owner: pinned by each socket that uses the transport
 * @id: RDS_TRANS_*
 * @priority: where several transports own an address, bind takes the highest
 * @nr_lanes: ordered streams per connection, 1 to RDS_MAX_LANES
 * @widens: a connection begins with one lane, and gets up to RDS_MAX_LANES under load
 * @tos: see there
 * @features: RDS_FEATURE_* that it announces besides RDS_FEATURES
 * @carriers: with RDS_FEATURE_PATHS, a bit for each RDS_TRANS_* whose links may carry
 *	its connections
 * @remote_only: datagrams to an address that it owns go by another transport
 * @local_id: the RDS_TRANS_* of that other transport
 * @no_soft_limit: its sockets are congested by their memory alone, not SO_RCVBUF
 * @zerocopy: it can send messages that consist of the user's pages
 * @link_size: of the structure that begins with &struct rds_link
 * @counter_names: appended to RDS_INFO_COUNTERS
 * @counters: per-CPU array of their values, which only the initial namespace is shown.
 *	NULL has the core keep up to RDS_NET_COUNTERS of them for each namespace: see
 *	rds_transport_counters().
 * @nr_counters: length of both arrays
 * @memory: NULL unless the transport does RDMA
 * @manager: optional; without one, each lane dials when it has something to send
 * @describe: optional: fill in the transport's part of a record for
 *	RDS6_INFO_IB_CONNECTIONS. The link is open. Must not sleep.
 * @describe_socket: likewise, for RDS6_INFO_TCP_SOCKETS
 * @report: optional: the same for netlink, into a zeroed structure
 * @next_device: optional: fill in the namespace's adapter with the lowest index that
 *	is at least @from, or return false. May sleep.
 * @serves: optional, unless it serves every namespace: does it serve this one now?
 *	@owns may begin that. Must not sleep.
 * @owns: can a socket bound to this address use the transport? Returns 1, 0,
 *	or -ENOMEM if it cannot tell, which is not for @remote_only. May sleep.
 * @dial: start to open the link. Reports through rds_link_established() or
 *	rds_link_drop(), and waits for neither.
 * @accept: likewise, for a link that was passed to rds_link_incoming()
 * @service: do what was put off with rds_link_defer(), and deliver whatever
 *	was held because the link was not open or its lane was stalled. Returns
 *	false if memory ran short, to be called again soon.
 * @transmit: send what rds_link_next() and rds_link_next_ack() yield, until
 *	the device is full, and go on when it drains. Called under RCU, on any
 *	number of CPUs at once, possibly after @close. Must not sleep.
 * @claim: optional, for a @transmit that must sleep. It is called in place of
 *	@transmit, on those terms. If it returns true, the same task calls
 *	@transmit outside RCU, and @close must wait for that.
 * @drain: optional: stop a dropped link's sending, and deliver what it has
 *	received, which the peer counts as delivered. Returns false while the
 *	lane is stalled or memory is short; the link then has no successor yet.
 * @stop: optional, where @close may take long: return once a dropped link delivers
 *	nothing more, without waiting for its device. @close may follow seconds later.
 * @close: release everything. Called once for each link, at whatever stage it
 *	has reached, even if neither @dial nor @accept was. No upcall for the
 *	link may be running or follow when it returns.
 * @deliver: replaces the link operations in a transport that cannot lose a
 *	message. Takes over the message's reference, and returns false if there is
 *	no socket for it. Must not sleep.
 * @congested: goes with @deliver, in place of a map: is this port congested?
 *
 * @dial, @accept, @service, @drain, @stop and @close run in the path's worker, one
 * at a time, with no lock held; they may sleep.
 */
struct rds_transport {
	const char *name;
	struct module *owner;
	u8 id;
	u8 priority;
	u8 nr_lanes;
	bool widens;
	enum rds_tos_use tos;
	u16 features;
	u8 carriers;
	bool remote_only;
	u8 local_id;
	bool no_soft_limit;
	bool zerocopy;
	size_t link_size;

	const char * const *counter_names;
	u64 __percpu *counters;
	unsigned int nr_counters;

	const struct rds_memory_ops *memory;
	const struct rds_path_manager *manager;
	void (*describe)(struct rds_link *link,
			 struct rds6_info_rdma_connection *info);
	void (*describe_socket)(struct rds_link *link,
				struct rds6_info_tcp_socket *info);
	void (*report)(struct rds_link *link, struct rds_link_report *report);
	bool (*next_device)(const struct net *net, u32 from, struct rds_device_report *report);

	bool (*serves)(const struct net *net);
	int (*owns)(struct net *net, const struct rds_endpoint *local);
	void (*dial)(struct rds_link *link);
	void (*accept)(struct rds_link *link);
	bool (*service)(struct rds_link *link);
	void (*transmit)(struct rds_link *link);
	bool (*claim)(struct rds_link *link);
	bool (*drain)(struct rds_link *link);
	void (*stop)(struct rds_link *link);
	void (*close)(struct rds_link *link);
	bool (*deliver)(struct net *net, const struct rds_conn_key *key,
			const struct rds_hdr *hdr, struct rds_message *msg);
	bool (*congested)(struct net *net, const struct rds_endpoint *dest);

	/* private: connections and spare paths that are not yet freed, and sends on them */
	atomic_t nr_conns;
	/* Callers of rds_transport_get() */
	atomic_t nr_users;
};

/**
 * enum rds_caller_policy - what becomes of a caller from an unprivileged port
 * @RDS_CALLERS_REFUSE: it is refused
 * @RDS_CALLERS_CHECK: it is trusted once its host's listener has shown that the
 *	kernel there does not call from privileged ports
 * @RDS_CALLERS_ACCEPT: it is trusted
 */
enum rds_caller_policy {
	RDS_CALLERS_REFUSE,
	RDS_CALLERS_CHECK,
	RDS_CALLERS_ACCEPT,
};

/* Lets SO_RDS_TRANSPORT load the module. */
#define MODULE_ALIAS_RDS_TRANSPORT(id) MODULE_ALIAS("rds-transport-" __stringify(id))

int rds_transport_register(struct rds_transport *trans);
void rds_transport_retire(struct rds_transport *trans);
void rds_transport_unregister(struct rds_transport *trans);
void rds_transport_withdraw(struct rds_transport *trans, struct net *net);
void rds_transport_defer(struct rds_transport *trans, struct net *net);
u64 __percpu *rds_transport_counters(const struct rds_transport *trans,
				     const struct net *net);
bool rds_extensions_enabled(void);
bool rds_net_in_use(const struct net *net);
enum rds_caller_policy rds_caller_policy(const struct net *net);

/* For the counts that an unload or a namespace's exit waits on. */
static inline void rds_count_down(atomic_t *count)
{
	if (atomic_dec_and_test(count))
		wake_up_var(count);
}

/* Life cycle */
struct rds_link *rds_link_alloc(struct rds_transport *trans, struct net *net,
				const struct rds_conn_key *key);
void rds_link_free(struct rds_link *link);
int rds_link_incoming(struct rds_transport *trans, struct rds_link *link,
		      unsigned int index);
void rds_link_request_sent(struct rds_link *link);
void rds_link_established(struct rds_link *link);
void rds_link_defer(struct rds_link *link);
void rds_link_drop(struct rds_link *link, enum rds_reason reason);
void rds_link_doubt(struct rds_link *link);
bool rds_link_in_worker(const struct rds_link *link);
void rds_peer_wants_link(struct rds_transport *trans, struct net *net,
			 const struct rds_conn_key *key);
void rds_peer_refused(struct net *net, const struct rds_conn_key *key,
		      enum rds_reason reason);

/* Sending */
struct rds_message *rds_link_next(struct rds_link *link, struct rds_hdr *hdr);
bool rds_link_next_ack(struct rds_link *link, struct rds_hdr *hdr);
bool rds_link_unanswered(struct rds_link *link);
void rds_link_probe(struct rds_link *link);
void rds_link_op_done(struct rds_link *link, struct rds_op *op, int status);

/* Receiving */
void rds_link_corrupt(struct rds_link *link);
void rds_link_heard(struct rds_link *link, u64 ack);
void rds_link_receive_ack(struct rds_link *link, const struct rds_hdr *hdr);
bool rds_link_receive(struct rds_link *link, const struct rds_hdr *hdr,
		      struct rds_message *msg);

/* Without a link */
bool rds_local_congested(struct net *net, const struct rds_endpoint *dest);
bool rds_local_receive(struct net *net, const struct rds_conn_key *key,
		       const struct rds_hdr *hdr, struct rds_message *msg);

/*
 * Jiffies compare wrongly once they are 25 days apart on a 32-bit machine. Any
 * stamp that may grow so old is passed through this now and then.
 */
static inline void rds_stamp_cap_age(unsigned long *stamp)
{
	unsigned long oldest = jiffies - 24UL * 3600 * HZ;

	if (time_before(*stamp, oldest))
		WRITE_ONCE(*stamp, oldest);
}

/* The operations that a transport must post for what rds_link_next() has returned. */
static inline struct rds_op *rds_native_ops(const struct rds_message *msg,
					    const struct rds_hdr *hdr)
{
	return hdr->control == RDS_CONTROL_SERVED ? NULL : msg->tx.ops;
}

/* After receiving: is there a reason to transmit, other than a new message? */
static inline bool rds_link_owes_ack(const struct rds_link *link)
{
	/* Whoever sets the flag on another CPU transmits as well. */
	return data_race(link->status.ack_due);
}

/* Have both ends named a feature? None until the peer's greeting has come. */
static inline bool rds_link_has(const struct rds_link *link, u16 feature)
{
	return READ_ONCE(link->status.features) & feature;
}

/* Is the peer known to call from privileged ports, as only a kernel can? */
static inline bool rds_link_is_privileged(const struct rds_link *link)
{
	return link->dialled ? rds_link_has(link, RDS_FEATURE_PRIVILEGED) :
			       !link->unproven;
}

/* The number that the peer has last acknowledged; only a hint. */
static inline u64 rds_link_acked(const struct rds_link *link)
{
	/* An old value costs a little efficiency. */
	return data_race(link->status.acked);
}

static inline bool rds_link_dropped(const struct rds_link *link)
{
	return atomic_read(&link->status.reason) != RDS_REASON_NONE;
}

/**
 * rds_link_is_open() - may the link carry frames?
 * @link: the link
 *
 * Until then the transport holds what arrives, unparsed and in order.
 *
 * Return: true from some time after rds_link_established() until a drop.
 */
static inline bool rds_link_is_open(const struct rds_link *link)
{
	/* Pairs with path_open(), which prepares the link first. */
	return smp_load_acquire(&link->status.open) && !rds_link_dropped(link);
}

#endif /* _NET_RDS_TRANSPORT_H */
