/* SPDX-License-Identifier: ((GPL-2.0 WITH Linux-syscall-note) OR BSD-3-Clause) */
/* Do not edit directly, auto-generated from: */
/*	Documentation/netlink/specs/rds.yaml */
/* YNL-GEN kernel header */

#ifndef _LINUX_RDS_GEN_H
#define _LINUX_RDS_GEN_H

#include <net/netlink.h>
#include <net/genetlink.h>

#include <uapi/linux/rds_netlink.h>

int rds_nl_conn_get_start(struct netlink_callback *cb);
int rds_nl_path_get_start(struct netlink_callback *cb);

int rds_nl_conn_get_dumpit(struct sk_buff *skb, struct netlink_callback *cb);
int rds_nl_conn_reset_doit(struct sk_buff *skb, struct genl_info *info);
int rds_nl_conn_unpark_doit(struct sk_buff *skb, struct genl_info *info);
int rds_nl_sock_get_dumpit(struct sk_buff *skb, struct netlink_callback *cb);
int rds_nl_device_get_dumpit(struct sk_buff *skb, struct netlink_callback *cb);
int rds_nl_counter_get_dumpit(struct sk_buff *skb, struct netlink_callback *cb);
int rds_nl_conn_forget_doit(struct sk_buff *skb, struct genl_info *info);
int rds_nl_region_get_dumpit(struct sk_buff *skb, struct netlink_callback *cb);
int rds_nl_path_get_dumpit(struct sk_buff *skb, struct netlink_callback *cb);
int rds_nl_path_drain_doit(struct sk_buff *skb, struct genl_info *info);
int rds_nl_path_resume_doit(struct sk_buff *skb, struct genl_info *info);
int rds_nl_endpoint_add_doit(struct sk_buff *skb, struct genl_info *info);
int rds_nl_endpoint_del_doit(struct sk_buff *skb, struct genl_info *info);
int rds_nl_endpoint_get_dumpit(struct sk_buff *skb,
			       struct netlink_callback *cb);

enum {
	RDS_NLGRP_CONN,
};

extern struct genl_family rds_nl_family;

#endif /* _LINUX_RDS_GEN_H */
