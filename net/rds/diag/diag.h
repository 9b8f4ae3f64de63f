/* SPDX-License-Identifier: GPL-2.0 */
/* What operators can ask: RDS_INFO_*, and Documentation/netlink/specs/rds.yaml. */
#ifndef _RDS_DIAG_H
#define _RDS_DIAG_H

#include <net/genetlink.h>

#include "../base/netns.h"
#include "../base/tree.h"

struct rds_info_connection_paths;
struct rds_past_move;
struct rds_path;

int rds_info_query(struct rds_net *rn, int name, char __user *val, int __user *lenp);
void rds_info_describe_paths(struct rds_info_connection_paths *rec, struct rds_conn *conn);
void rds_nl_notify(struct rds_stream *stream, enum rds_state previous, enum rds_reason reason);
void rds_nl_notify_move(struct rds_stream *stream, const struct rds_move *move);
void rds_nl_notify_restart(struct rds_conn *conn);
int rds_nl_init(void);
void rds_nl_exit(void);

/**
 * struct rds_nl_cursor - where the next batch of a dump begins
 * @id: the lowest id or index that is still to come
 * @within: where to go on among the parts of that object
 * @transport: whose objects those are
 * @core_done: the core's own, which come first, have been listed
 */
struct rds_nl_cursor {
	u64 id;
	u64 within;
	unsigned int transport;
	bool core_done;
};

static inline struct rds_nl_cursor *rds_nl_cursor(struct netlink_callback *cb)
{
	BUILD_BUG_ON(sizeof(struct rds_nl_cursor) > sizeof(cb->ctx));
	return (struct rds_nl_cursor *)cb->ctx;
}

static inline u64 rds_nl_ms_since(u64 then)
{
	return jiffies64_to_msecs(get_jiffies_64() - then);
}

/* What a dump returns: a full buffer only means that there is more to come. */
static inline int rds_nl_dump_result(const struct sk_buff *skb, int err)
{
	return err == -EMSGSIZE && skb->len ? skb->len : err;
}

/* Not the spec's admin-perm, which asks the initial user namespace. */
static inline bool rds_nl_may_change(const struct sk_buff *skb, struct genl_info *info)
{
	return netlink_ns_capable(skb, genl_info_net(info)->user_ns, CAP_NET_ADMIN);
}

void *rds_nl_dump_header(struct sk_buff *skb, struct netlink_callback *cb, u8 cmd);
int rds_nl_finish(struct sk_buff *skb, void *header, int err);
int rds_nl_put_addr(struct sk_buff *skb, int type_v4, int type_v6,
		    const struct in6_addr *addr);
u32 rds_nl_state(const struct rds_path *path, enum rds_state state);
int rds_nl_put_move(struct sk_buff *skb, const struct rds_past_move *move);

#endif /* _RDS_DIAG_H */
