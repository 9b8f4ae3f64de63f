// SPDX-License-Identifier: GPL-2.0
/*
 * The generic netlink family, and its dumps of sockets, regions, devices and counters.
 *
 * A dump holds nothing between its batches. It resumes from the name of the
 * next object rather than from a position, so what comes and goes meanwhile
 * makes it neither skip nor repeat another. A tree finds that object, or each batch
 * would cost a walk over all before it.
 */

#include "../path/registry.h"
#include "../sock/sock.h"
#include "diag.h"
#include "netlink_gen.h"

static_assert(RDS_TRANSPORT_TYPE_RDMA == RDS_TRANS_IB);
static_assert(RDS_TRANSPORT_TYPE_TCP == RDS_TRANS_TCP);
static_assert(RDS_TRANSPORT_TYPE_LOOPBACK == RDS_TRANS_LOOP);

void *rds_nl_dump_header(struct sk_buff *skb, struct netlink_callback *cb, u8 cmd)
{
	return genlmsg_put(skb, NETLINK_CB(cb->skb).portid, cb->nlh->nlmsg_seq,
			   &rds_nl_family, NLM_F_MULTI, cmd);
}

/* Complete a message, or take it back if filling it gave @err. */
int rds_nl_finish(struct sk_buff *skb, void *header, int err)
{
	if (err)
		genlmsg_cancel(skb, header);
	else
		genlmsg_end(skb, header);
	return err;
}

int rds_nl_put_addr(struct sk_buff *skb, int type_v4, int type_v6,
		    const struct in6_addr *addr)
{
	if (rds_addr_is_v4(addr))
		return nla_put_in_addr(skb, type_v4, addr->s6_addr32[3]);
	return nla_put_in6_addr(skb, type_v6, addr);
}

static int put_sock_names(struct sk_buff *skb, struct rds_sock *rs)
{
	/* A listing does not wait for a socket that is in a slow system call. */
	struct rds_endpoint peer = data_race(rs->peer);
	u32 scope = peer.scope;

	if (rds_sock_is_bound(rs)) {
		scope = rs->local.scope ?: scope;
		if (nla_put_u32(skb, RDS_A_SOCK_TRANSPORT, rs->trans->id) ||
		    rds_nl_put_addr(skb, RDS_A_SOCK_LOCAL_IPV4,
				    RDS_A_SOCK_LOCAL_IPV6, &rs->local.addr) ||
		    nla_put_u32(skb, RDS_A_SOCK_LOCAL_PORT, rs->local.port))
			return -EMSGSIZE;
	}
	if (!ipv6_addr_any(&peer.addr) &&
	    (rds_nl_put_addr(skb, RDS_A_SOCK_PEER_IPV4, RDS_A_SOCK_PEER_IPV6,
			     &peer.addr) ||
	     nla_put_u32(skb, RDS_A_SOCK_PEER_PORT, peer.port)))
		return -EMSGSIZE;
	if (scope && nla_put_u32(skb, RDS_A_SOCK_IFINDEX, scope))
		return -EMSGSIZE;
	return nla_put_u32(skb, RDS_A_SOCK_TOS, READ_ONCE(rs->tos));
}

static int put_sock_u64(struct sk_buff *skb, int type, u64 value)
{
	return nla_put_u64_64bit(skb, type, value, RDS_A_SOCK_PAD);
}

static int put_sock_sndbuf(struct sk_buff *skb, struct rds_sock *rs)
{
	return nla_put_u32(skb, RDS_A_SOCK_SNDBUF, rds_sndbuf(&rs->snd)) ?:
	       put_sock_u64(skb, RDS_A_SOCK_SEND_BYTES, READ_ONCE(rs->snd.bytes));
}

/* What sock_diag would not tell another user of a UDP socket. */
static int put_sock_details(struct sk_buff *skb, struct rds_sock *rs)
{
	/* Not worth the lock that the whole namespace shares. */
	bool waiting = data_race(rs->snd.waiter.armed || rs->snd.waiter.sleeping);

	if (put_sock_u64(skb, RDS_A_SOCK_SEND_MSGS, READ_ONCE(rs->snd.count)) ||
	    (waiting && nla_put_flag(skb, RDS_A_SOCK_WAITING)))
		return -EMSGSIZE;
	return 0;
}

static int put_sock_rcvq(struct sk_buff *skb, struct rds_sock *rs)
{
	int err = 0;

	spin_lock_bh(&rs->rcv.lock);
	if (nla_put_u32(skb, RDS_A_SOCK_RCVBUF, rds_rcvbuf(rs)) ||
	    put_sock_u64(skb, RDS_A_SOCK_RECV_BYTES, rs->rcv.bytes) ||
	    put_sock_u64(skb, RDS_A_SOCK_RECV_MEMORY, rs->rcv.truesize) ||
	    (rs->rcv.port.congested && nla_put_flag(skb, RDS_A_SOCK_CONGESTED)) ||
	    (rs->rcv.refused && nla_put_flag(skb, RDS_A_SOCK_FULL)) ||
	    (rs->rcv.stalling && nla_put_flag(skb, RDS_A_SOCK_STALLING)))
		err = -EMSGSIZE;
	spin_unlock_bh(&rs->rcv.lock);
	return err;
}

static kuid_t owner_of(struct rds_sock *rs)
{
	return READ_ONCE(rds_sk(rs)->sk_uid);
}

static int put_owner(struct sk_buff *skb, struct netlink_callback *cb, int type,
		     struct rds_sock *rs)
{
	struct user_namespace *asker = sk_user_ns(NETLINK_CB(cb->skb).sk);

	return nla_put_u32(skb, type, from_kuid_munged(asker, owner_of(rs)));
}

static int dump_sock(struct sk_buff *skb, struct netlink_callback *cb,
		     struct rds_sock *rs, bool details)
{
	void *header = rds_nl_dump_header(skb, cb, RDS_CMD_SOCK_GET);
	int err;

	if (!header)
		return -EMSGSIZE;
	err = put_sock_u64(skb, RDS_A_SOCK_ID, rs->id) ?:
	      put_sock_u64(skb, RDS_A_SOCK_INODE, sock_i_ino(rds_sk(rs))) ?:
	      put_owner(skb, cb, RDS_A_SOCK_UID, rs) ?:
	      put_sock_names(skb, rs) ?:
	      put_sock_sndbuf(skb, rs) ?:
	      put_sock_rcvq(skb, rs);
	if (!err && details)
		err = put_sock_details(skb, rs);
	return rds_nl_finish(skb, header, err);
}

static int put_region(struct sk_buff *skb, const struct rds_region_report *region)
{
	if ((region->pid && nla_put_u32(skb, RDS_A_REGION_PID, region->pid)) ||
	    nla_put_string(skb, RDS_A_REGION_NAME, region->comm) ||
	    nla_put_u64_64bit(skb, RDS_A_REGION_BYTES, region->bytes, RDS_A_REGION_PAD) ||
	    nla_put_u64_64bit(skb, RDS_A_REGION_PINNED_BYTES, PFN_PHYS(region->pages),
			      RDS_A_REGION_PAD) ||
	    (region->writable && nla_put_flag(skb, RDS_A_REGION_WRITABLE)) ||
	    nla_put_u64_64bit(skb, RDS_A_REGION_AGE_MS, rds_nl_ms_since(region->created),
			      RDS_A_REGION_PAD))
		return -EMSGSIZE;
	return 0;
}

static int dump_regions(struct sk_buff *skb, struct netlink_callback *cb,
			struct rds_sock *rs, bool details)
{
	struct rds_nl_cursor *cursor = rds_nl_cursor(cb);
	struct rds_region_report region;
	u64 next = cursor->within;
	void *header;
	int err;

	while (details && rds_region_next(&rs->mem, &next, &region)) {
		header = rds_nl_dump_header(skb, cb, RDS_CMD_REGION_GET);
		if (!header)
			return -EMSGSIZE;
		err = nla_put_u64_64bit(skb, RDS_A_REGION_SOCK, rs->id, RDS_A_REGION_PAD) ?:
		      put_owner(skb, cb, RDS_A_REGION_UID, rs) ?:
		      put_region(skb, &region);
		if (rds_nl_finish(skb, header, err))
			return err;
		cursor->within = next;
	}
	return 0;
}

/* Call @dump for each socket, from the cursor on. Details are for its owner, or an admin. */
static int dump_socks(struct sk_buff *skb, struct netlink_callback *cb,
		      int (*dump)(struct sk_buff *skb, struct netlink_callback *cb,
				  struct rds_sock *rs, bool details))
{
	kuid_t asker = READ_ONCE(NETLINK_CB(cb->skb).sk->sk_uid);
	bool admin = netlink_net_capable(cb->skb, CAP_NET_ADMIN);
	struct rds_net *rn = rds_pernet(sock_net(skb->sk));
	struct rds_nl_cursor *cursor = rds_nl_cursor(cb);
	struct rds_sock *rs;
	int err = 0;

	mutex_lock(&rn->sock_lock);
	rs = rds_id_tree_from(&rn->sock_ids, struct rds_sock, cursor->id);
	for (; rs; rs = rds_id_tree_next(rs, struct rds_sock)) {
		if (rs->id > cursor->id)
			*cursor = (struct rds_nl_cursor){ .id = rs->id };
		err = dump(skb, cb, rs, admin || uid_eq(owner_of(rs), asker));
		if (err)
			break;
		*cursor = (struct rds_nl_cursor){ .id = rs->id + 1 };
	}
	mutex_unlock(&rn->sock_lock);
	return rds_nl_dump_result(skb, err);
}

int rds_nl_sock_get_dumpit(struct sk_buff *skb, struct netlink_callback *cb)
{
	return dump_socks(skb, cb, dump_sock);
}

int rds_nl_region_get_dumpit(struct sk_buff *skb, struct netlink_callback *cb)
{
	return dump_socks(skb, cb, dump_regions);
}

/* Call @dump for each transport of the namespace, from the cursor on. */
static int dump_transports(struct sk_buff *skb, struct netlink_callback *cb,
			   int (*dump)(struct sk_buff *skb,
				       struct netlink_callback *cb,
				       const struct rds_transport *trans))
{
	struct rds_nl_cursor *cursor = rds_nl_cursor(cb);
	struct rds_transport *trans;
	int err = 0;

	for (; cursor->transport < RDS_NR_TRANSPORTS; cursor->transport++) {
		trans = rds_transport_get(cursor->transport);
		if (trans && rds_transport_serves(trans, sock_net(skb->sk)))
			err = dump(skb, cb, trans);
		rds_transport_put(trans);
		if (err)
			break;
		cursor->id = 0;
	}
	return rds_nl_dump_result(skb, err);
}

static int put_adapter(struct sk_buff *skb, const struct rds_transport *trans,
		       const struct rds_device_report *device)
{
	if (nla_put_u32(skb, RDS_A_DEVICE_TRANSPORT, trans->id) ||
	    nla_put_u32(skb, RDS_A_DEVICE_INDEX, device->index) ||
	    nla_put_string(skb, RDS_A_DEVICE_NAME, device->name) ||
	    nla_put_u32(skb, RDS_A_DEVICE_LINKS, device->links) ||
	    (device->atomics && nla_put_flag(skb, RDS_A_DEVICE_ATOMICS)) ||
	    (device->declined && nla_put_string(skb, RDS_A_DEVICE_DECLINED, device->declined)))
		return -EMSGSIZE;
	return 0;
}

static int dump_devices(struct sk_buff *skb, struct netlink_callback *cb,
			const struct rds_transport *trans)
{
	struct rds_nl_cursor *cursor = rds_nl_cursor(cb);

	while (trans->next_device && cursor->id <= U32_MAX) {
		struct rds_device_report device = {};
		void *header;

		if (!trans->next_device(sock_net(skb->sk), cursor->id, &device))
			break;
		header = rds_nl_dump_header(skb, cb, RDS_CMD_DEVICE_GET);
		if (!header ||
		    rds_nl_finish(skb, header, put_adapter(skb, trans, &device)))
			return -EMSGSIZE;
		cursor->id = (u64)device.index + 1;
	}
	return 0;
}

int rds_nl_device_get_dumpit(struct sk_buff *skb, struct netlink_callback *cb)
{
	return dump_transports(skb, cb, dump_devices);
}

/* @trans is NULL for a counter of the core. */
static int dump_counter(struct sk_buff *skb, struct netlink_callback *cb,
			const struct rds_transport *trans, const char *name,
			const u64 __percpu *value)
{
	void *header = rds_nl_dump_header(skb, cb, RDS_CMD_COUNTER_GET);
	int err;

	if (!header)
		return -EMSGSIZE;
	err = nla_put_string(skb, RDS_A_COUNTER_NAME, name) ?:
	      nla_put_u64_64bit(skb, RDS_A_COUNTER_VALUE, rds_counter_sum(value),
				RDS_A_COUNTER_PAD);
	if (!err && trans)
		err = nla_put_u32(skb, RDS_A_COUNTER_TRANSPORT, trans->id);
	return rds_nl_finish(skb, header, err);
}

static int dump_counters(struct sk_buff *skb, struct netlink_callback *cb,
			 const struct rds_transport *trans)
{
	u64 __percpu *values = rds_transport_counters(trans, sock_net(skb->sk));
	u64 *i = &rds_nl_cursor(cb)->id;

	for (; values && *i < trans->nr_counters; ++*i)
		if (dump_counter(skb, cb, trans, trans->counter_names[*i], values + *i))
			return -EMSGSIZE;
	return 0;
}

int rds_nl_counter_get_dumpit(struct sk_buff *skb, struct netlink_callback *cb)
{
	struct rds_net *rn = rds_pernet(sock_net(skb->sk));
	struct rds_nl_cursor *cursor = rds_nl_cursor(cb);

	if (!cursor->core_done) {
		for (; cursor->id < RDS_NR_COUNTERS; cursor->id++)
			if (dump_counter(skb, cb, NULL,
					 rds_counter_names[cursor->id],
					 &rn->stats->value[cursor->id]))
				return rds_nl_dump_result(skb, -EMSGSIZE);
		*cursor = (struct rds_nl_cursor){ .core_done = true };
	}
	return dump_transports(skb, cb, dump_counters);
}

int __init rds_nl_init(void)
{
	return genl_register_family(&rds_nl_family);
}

void rds_nl_exit(void)
{
	genl_unregister_family(&rds_nl_family);
}
