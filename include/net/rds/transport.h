/* SPDX-License-Identifier: GPL-2.0 */
/*
 * All that a transport sees of the core: a table of operations that the core
 * calls, and the rds_link_*() upcalls by which the transport reports.
 * See Documentation/networking/rds/internals/architecture.rst.
 */
#ifndef _NET_RDS_TRANSPORT_H
#define _NET_RDS_TRANSPORT_H

#include <linux/atomic.h>
#include <linux/rds.h>
#include <net/rds/addr.h>
#include <net/rds/memory.h>
#include <net/rds/message.h>
#include <net/rds/reason.h>
#include <net/rds/report.h>
#include <net/rds/wire.h>

/* SO_RDS_TRANSPORT reports this id, though linux/rds.h does not name it. */
#define RDS_TRANS_LOOP		RDS_TRANS_COUNT
#define RDS_NR_TRANSPORTS	(RDS_TRANS_LOOP + 1)

#define RDS_VERSION		"ng-0.2"
#define RDS_MAX_LANES		8
#define RDS_NET_COUNTERS	12
/* For rds_link_offer(): the transport's policy chooses. */
#define RDS_ANY_LANE		UINT_MAX

struct rds_conn;

/**
 * struct rds_link - one attempt to carry a lane; never reused
 * @net: the namespace
 * @key: the connection
 * @hint: from the previous link's @next_hint; 0 after a pause or a success
 * @next_hint: for the transport to steer its next attempt; set before a drop
 * @index: of its lane
 * @dialled: we opened the link, not the peer
 * @legacy: the peer lacks our extensions. The transport sets it as soon as it
 *	knows: in the handshake, or before it reports the first message.
 * @unproven: the peer opened it from a port that any program can have. The
 *	transport sets it before rds_link_offer(); see &enum rds_caller_policy.
 * @gathering: set by the transport if the last message that it took shared a
 *	packet with the one before, so that they count as one for acks
 *
 * This is the first member of the transport's own structure. The core frees
 * it a grace period after &rds_transport.close has returned.
 */
struct rds_link {
	struct net *net;
	struct rds_conn_key key;
	u32 hint;
	u32 next_hint;
	u8 index;
	bool dialled;
	bool legacy;
	bool unproven;
	bool gathering;

	/* private: set once from any context, for the lane's worker to read */
	atomic_t reason;
	bool established;

	/* private: written by the lane's worker */
	bool asked;
	bool open;
	bool drained;
	bool skipping;
	unsigned long step_at;
	unsigned long since;
	u32 heartbeat_ms;
	struct rds_lane *lane;

	/* private: written by the receive path */
	bool greeted;
	bool stalled;
	u16 features;
	u32 peer_heartbeat_ms;
	unsigned long heard;
	u64 peer_incarnation;

	/* private: guarded by the connection's lock */
	bool settled;
	bool progress;
	bool ack_due;
	bool goodbye_due;
	bool goodbye_sent;
	bool map_sent;
	bool resting;
	bool rest_due;
	bool rest_told;
	bool rest_heard;
	enum rds_reason rest_reason;
	unsigned long rest_until;
	unsigned int nr_running;
	u64 acked;
	u64 received;
	struct rds_message *map;

	struct rcu_head rcu;
};

/**
 * struct rds_memory_ops - access to remote memory; all but @sync may sleep
 * @expose: let peers reach a region through the device that has @local, and
 *	set its key, base and handle. Needs no link. Returns 0 or an errno.
 * @revoke: undo @expose; the key is dead on return. Waits for no peer, and
 *	copes with a device that has gone meanwhile.
 * @sync: hand an exposed region's bytes to the CPU, or back to the device.
 *	Called with softirqs off, never at the same time as @revoke.
 * @supports: can a socket bound to @local start this kind of operation?
 */
struct rds_memory_ops {
	int (*expose)(struct net *net, const struct rds_endpoint *local,
		      struct rds_mr *mr);
	void (*revoke)(struct rds_mr *mr);
	void (*sync)(struct rds_mr *mr, bool for_cpu);
	bool (*supports)(struct net *net, const struct rds_endpoint *local,
			 enum rds_op_type type);
};

/**
 * struct rds_lane_view - the lanes of a connection at one instant
 * @key: the connection
 * @width: how many lanes the peer takes, from rds_link_settled(); 1 at first
 * @memo: from there too; 0 at first, and when a legacy peer replaces a new one
 * @queued: a bit for each lane that has unacknowledged messages, or awaits a map
 * @taken: for each that has a live link, other than our unanswered attempt
 * @settled: for each whose live link has been through rds_link_settled()
 * @stalled: for each whose link has more to deliver than a socket will take
 * @apart: jiffies since there last was a settled link; ULONG_MAX if never
 * @legacy: a bit for each lane whose live link is known to lead to a legacy peer
 */
struct rds_lane_view {
	const struct rds_conn_key *key;
	unsigned int width;
	u32 memo;
	u8 queued;
	u8 taken;
	u8 settled;
	u8 stalled;
	unsigned long apart;
	u8 legacy;
};

/**
 * struct rds_lane_loss - a link that has just ended
 * @index: of its lane
 * @reason: why
 * @dialled: we had opened it
 * @heard: a frame had arrived on it
 * @settled: it had been through rds_link_settled()
 * @legacy: its peer lacks the extensions
 */
struct rds_lane_loss {
	unsigned int index;
	enum rds_reason reason;
	bool dialled;
	bool heard;
	bool settled;
	bool legacy;
};

/**
 * struct rds_lane_verdict - what such a loss means for the other lanes
 * @probe: a bit for each whose link must answer a probe, and be settled anew
 * @drop: for each whose link must end too, with RDS_REASON_RESYNC
 */
struct rds_lane_verdict {
	u8 probe;
	u8 drop;
};

/**
 * struct rds_lane_policy - for a transport whose lanes depend on each other
 * @wanted: should this lane dial? Without a policy, each lane that has
 *	something to send does.
 * @place: choose the lane for a link that is offered to RDS_ANY_LANE. Returns
 *	its index, or -EBUSY. A live link on that lane is replaced.
 * @lost: optional: judge the other lanes by the end of a link
 *
 * All only decide; they are called under a spinlock.
 */
struct rds_lane_policy {
	bool (*wanted)(const struct rds_lane_view *view, unsigned int index);
	int (*place)(const struct rds_lane_view *view, struct rds_link *link);
	struct rds_lane_verdict (*lost)(const struct rds_lane_view *view,
					const struct rds_lane_loss *loss);
};

/**
 * struct rds_transport - a way to reach peers
 * @name: as RDS_INFO_CONNECTIONS shows it
 * @owner: pinned by each socket that uses the transport
 * @id: RDS_TRANS_*
 * @priority: where several transports own an address, bind takes the highest
 * @nr_lanes: ordered streams per connection, 1 to RDS_MAX_LANES
 * @has_tos: each type of service gets a connection of its own
 * @init_net_only: the transport serves no other namespace
 * @features: RDS_FEATURE_* that it offers besides RDS_FEATURES
 * @remote_only: datagrams to an address that it owns go by loopback
 * @zerocopy: it can send messages that consist of the user's pages
 * @link_size: of the structure that begins with &struct rds_link
 * @counter_names: appended to RDS_INFO_COUNTERS
 * @counters: per-CPU array of their values. NULL has the core keep up to
 *	RDS_NET_COUNTERS of them for each namespace: see rds_transport_counters().
 * @nr_counters: length of both arrays
 * @memory: NULL unless the transport does RDMA
 * @policy: optional
 * @describe: optional: fill in the transport's part of a record for
 *	RDS6_INFO_IB_CONNECTIONS. The link is open. Must not sleep.
 * @describe_stream: likewise, for RDS6_INFO_TCP_SOCKETS
 * @report: optional: the same for netlink, into a zeroed structure
 * @next_device: optional: fill in the adapter with the lowest index that is
 *	at least @from, or return false. May sleep.
 * @owns: can a socket bound to this address use the transport? Returns 1, 0,
 *	or -ENOMEM if it cannot tell, which is not for @remote_only. May sleep.
 * @dial: start to open the link. Reports through rds_link_established() or
 *	rds_link_drop(), and waits for neither.
 * @accept: likewise, for a link that was passed to rds_link_offer()
 * @service: do what was put off with rds_link_defer(), and deliver whatever
 *	was held because the link was not open or its lane was stalled. Returns
 *	false if memory ran short, to be called again soon.
 * @transmit: send what rds_link_next() and rds_link_next_ack() yield, as far
 *	as there is room, and go on when there is more. Called under RCU, on any
 *	number of CPUs at once, possibly after @close. Must not sleep.
 * @claim: optional, for a @transmit that must sleep. It is called in place of
 *	@transmit, on those terms. If it returns true, the same task calls
 *	@transmit outside RCU, and @close must wait for that.
 * @drain: optional: stop a dropped link's sending, and deliver what it has
 *	received, which the peer counts as delivered. Returns false while the
 *	lane is stalled or memory is short; the link then has no successor yet.
 * @close: release everything. Called once for each link, at whatever stage it
 *	has reached, even if neither @dial nor @accept was. No upcall for the
 *	link may be running or follow when it returns.
 * @deliver: replaces the five link operations in a transport that needs no
 *	link. Takes over the message's reference. Must not sleep.
 *
 * @dial, @accept, @service, @drain and @close run in the lane's worker, one at
 * a time, with no lock held; they may sleep.
 */
struct rds_transport {
	const char *name;
	struct module *owner;
	u8 id;
	u8 priority;
	u8 nr_lanes;
	bool has_tos;
	bool init_net_only;
	u16 features;
	bool remote_only;
	bool zerocopy;
	size_t link_size;

	const char * const *counter_names;
	u64 __percpu *counters;
	unsigned int nr_counters;

	const struct rds_memory_ops *memory;
	const struct rds_lane_policy *policy;
	void (*describe)(struct rds_link *link,
			 struct rds6_info_rdma_connection *info);
	void (*describe_stream)(struct rds_link *link,
				struct rds6_info_tcp_socket *info);
	void (*report)(struct rds_link *link, struct rds_link_report *report);
	bool (*next_device)(u32 from, struct rds_device_report *report);

	int (*owns)(struct net *net, const struct rds_endpoint *local);
	void (*dial)(struct rds_link *link);
	void (*accept)(struct rds_link *link);
	bool (*service)(struct rds_link *link);
	void (*transmit)(struct rds_link *link);
	bool (*claim)(struct rds_link *link);
	bool (*drain)(struct rds_link *link);
	void (*close)(struct rds_link *link);
	void (*deliver)(struct rds_conn *conn, struct rds_message *msg);

	/* private: connections that are not yet freed */
	atomic_t nr_conns;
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
void rds_transport_unregister(struct rds_transport *trans);
void rds_transport_defer(struct rds_transport *trans, struct net *net);
u64 __percpu *rds_transport_counters(const struct rds_transport *trans,
				     const struct net *net);
bool rds_extensions_enabled(void);
bool rds_addr_is_local(struct net *net, const struct rds_endpoint *ep);
enum rds_caller_policy rds_caller_policy(const struct net *net);

/* Life cycle: link.c */
struct rds_link *rds_link_alloc(struct rds_transport *trans, struct net *net,
				const struct rds_conn_key *key);
int rds_link_offer(struct rds_transport *trans, struct rds_link *link,
		   unsigned int index);
void rds_link_asked(struct rds_link *link);
void rds_link_established(struct rds_link *link);
void rds_link_defer(struct rds_link *link);
void rds_link_drop(struct rds_link *link, enum rds_reason reason);
bool rds_link_in_worker(const struct rds_link *link);
void rds_peer_knocked(struct rds_transport *trans, struct net *net,
		      const struct rds_conn_key *key);
void rds_peer_refused(struct net *net, const struct rds_conn_key *key,
		      enum rds_reason reason);

/* Several lanes: spread.c */
void rds_link_settled(struct rds_link *link, unsigned int width, u32 memo);

/* Sending: send.c */
struct rds_message *rds_link_next(struct rds_link *link, struct rds_hdr *hdr);
bool rds_link_next_ack(struct rds_link *link, struct rds_hdr *hdr);
bool rds_link_unanswered(const struct rds_link *link);
void rds_link_probe(struct rds_link *link);
void rds_link_op_done(struct rds_link *link, struct rds_op *op, int status);

/* Receiving: recv.c */
void rds_link_corrupt(struct rds_link *link);
void rds_link_heard(struct rds_link *link, u64 ack);
void rds_link_receive_ack(struct rds_link *link, const struct rds_hdr *hdr);
bool rds_link_receive(struct rds_link *link, const struct rds_hdr *hdr,
		      struct rds_message *msg);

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

/* After receiving: is there a reason to transmit, other than a new message? */
static inline bool rds_link_owes_ack(const struct rds_link *link)
{
	/* Whoever sets one on another CPU transmits as well. */
	return data_race(link->ack_due || link->goodbye_due || link->rest_due);
}

/* Have both ends named a feature? None until the peer's greeting has come. */
static inline bool rds_link_has(const struct rds_link *link, u16 feature)
{
	return READ_ONCE(link->features) & feature;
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
	return data_race(link->acked);
}

static inline bool rds_link_dropped(const struct rds_link *link)
{
	return atomic_read(&link->reason) != RDS_REASON_NONE;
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
	/* Pairs with lane_open(), which prepares the link first. */
	return smp_load_acquire(&link->open) && !rds_link_dropped(link);
}

#endif /* _NET_RDS_TRANSPORT_H */
