// SPDX-License-Identifier: ((GPL-2.0 WITH Linux-syscall-note) OR BSD-3-Clause)
/* Do not edit directly, auto-generated from: */
/*	Documentation/netlink/specs/rds.yaml */
/* YNL-GEN kernel source */

#include <net/netlink.h>
#include <net/genetlink.h>

#include "netlink_gen.h"

#include <uapi/linux/rds_netlink.h>

/* RDS_CMD_CONN_RESET - do */
static const struct nla_policy rds_conn_reset_nl_policy[RDS_A_CONN_ID + 1] = {
	[RDS_A_CONN_ID] = { .type = NLA_U64, },
};

/* RDS_CMD_CONN_UNPARK - do */
static const struct nla_policy rds_conn_unpark_nl_policy[RDS_A_CONN_ID + 1] = {
	[RDS_A_CONN_ID] = { .type = NLA_U64, },
};

/* RDS_CMD_CONN_FORGET - do */
static const struct nla_policy rds_conn_forget_nl_policy[RDS_A_CONN_ID + 1] = {
	[RDS_A_CONN_ID] = { .type = NLA_U64, },
};

/* RDS_CMD_PATH_DRAIN - do */
static const struct nla_policy rds_path_drain_nl_policy[RDS_A_ENDPOINT_TRANSPORTS + 1] = {
	[RDS_A_ENDPOINT_IPV4] = { .type = NLA_U32, },
	[RDS_A_ENDPOINT_IPV6] = NLA_POLICY_EXACT_LEN(16),
	[RDS_A_ENDPOINT_TRANSPORTS] = NLA_POLICY_MASK(NLA_U32, 0x7),
};

/* RDS_CMD_PATH_RESUME - do */
static const struct nla_policy rds_path_resume_nl_policy[RDS_A_ENDPOINT_TRANSPORTS + 1] = {
	[RDS_A_ENDPOINT_IPV4] = { .type = NLA_U32, },
	[RDS_A_ENDPOINT_IPV6] = NLA_POLICY_EXACT_LEN(16),
	[RDS_A_ENDPOINT_TRANSPORTS] = NLA_POLICY_MASK(NLA_U32, 0x7),
};

/* RDS_CMD_ENDPOINT_ADD - do */
static const struct nla_policy rds_endpoint_add_nl_policy[RDS_A_ENDPOINT_ABSENT + 1] = {
	[RDS_A_ENDPOINT_IPV4] = { .type = NLA_U32, },
	[RDS_A_ENDPOINT_IPV6] = NLA_POLICY_EXACT_LEN(16),
	[RDS_A_ENDPOINT_TRANSPORTS] = NLA_POLICY_MASK(NLA_U32, 0x7),
	[RDS_A_ENDPOINT_BACKUP] = { .type = NLA_FLAG, },
	[RDS_A_ENDPOINT_ABSENT] = { .type = NLA_FLAG, },
};

/* RDS_CMD_ENDPOINT_DEL - do */
static const struct nla_policy rds_endpoint_del_nl_policy[RDS_A_ENDPOINT_IPV6 + 1] = {
	[RDS_A_ENDPOINT_IPV4] = { .type = NLA_U32, },
	[RDS_A_ENDPOINT_IPV6] = NLA_POLICY_EXACT_LEN(16),
};

/* Ops table for rds */
static const struct genl_split_ops rds_nl_ops[] = {
	{
		.cmd	= RDS_CMD_CONN_GET,
		.start	= rds_nl_conn_get_start,
		.dumpit	= rds_nl_conn_get_dumpit,
		.flags	= GENL_CMD_CAP_DUMP,
	},
	{
		.cmd		= RDS_CMD_CONN_RESET,
		.doit		= rds_nl_conn_reset_doit,
		.policy		= rds_conn_reset_nl_policy,
		.maxattr	= RDS_A_CONN_ID,
		.flags		= GENL_CMD_CAP_DO,
	},
	{
		.cmd		= RDS_CMD_CONN_UNPARK,
		.doit		= rds_nl_conn_unpark_doit,
		.policy		= rds_conn_unpark_nl_policy,
		.maxattr	= RDS_A_CONN_ID,
		.flags		= GENL_CMD_CAP_DO,
	},
	{
		.cmd	= RDS_CMD_SOCK_GET,
		.dumpit	= rds_nl_sock_get_dumpit,
		.flags	= GENL_CMD_CAP_DUMP,
	},
	{
		.cmd	= RDS_CMD_DEVICE_GET,
		.dumpit	= rds_nl_device_get_dumpit,
		.flags	= GENL_CMD_CAP_DUMP,
	},
	{
		.cmd	= RDS_CMD_COUNTER_GET,
		.dumpit	= rds_nl_counter_get_dumpit,
		.flags	= GENL_CMD_CAP_DUMP,
	},
	{
		.cmd		= RDS_CMD_CONN_FORGET,
		.doit		= rds_nl_conn_forget_doit,
		.policy		= rds_conn_forget_nl_policy,
		.maxattr	= RDS_A_CONN_ID,
		.flags		= GENL_CMD_CAP_DO,
	},
	{
		.cmd	= RDS_CMD_REGION_GET,
		.dumpit	= rds_nl_region_get_dumpit,
		.flags	= GENL_CMD_CAP_DUMP,
	},
	{
		.cmd	= RDS_CMD_PATH_GET,
		.start	= rds_nl_path_get_start,
		.dumpit	= rds_nl_path_get_dumpit,
		.flags	= GENL_CMD_CAP_DUMP,
	},
	{
		.cmd		= RDS_CMD_PATH_DRAIN,
		.doit		= rds_nl_path_drain_doit,
		.policy		= rds_path_drain_nl_policy,
		.maxattr	= RDS_A_ENDPOINT_TRANSPORTS,
		.flags		= GENL_CMD_CAP_DO,
	},
	{
		.cmd		= RDS_CMD_PATH_RESUME,
		.doit		= rds_nl_path_resume_doit,
		.policy		= rds_path_resume_nl_policy,
		.maxattr	= RDS_A_ENDPOINT_TRANSPORTS,
		.flags		= GENL_CMD_CAP_DO,
	},
	{
		.cmd		= RDS_CMD_ENDPOINT_ADD,
		.doit		= rds_nl_endpoint_add_doit,
		.policy		= rds_endpoint_add_nl_policy,
		.maxattr	= RDS_A_ENDPOINT_ABSENT,
		.flags		= GENL_CMD_CAP_DO,
	},
	{
		.cmd		= RDS_CMD_ENDPOINT_DEL,
		.doit		= rds_nl_endpoint_del_doit,
		.policy		= rds_endpoint_del_nl_policy,
		.maxattr	= RDS_A_ENDPOINT_IPV6,
		.flags		= GENL_CMD_CAP_DO,
	},
	{
		.cmd	= RDS_CMD_ENDPOINT_GET,
		.dumpit	= rds_nl_endpoint_get_dumpit,
		.flags	= GENL_CMD_CAP_DUMP,
	},
};

static const struct genl_multicast_group rds_nl_mcgrps[] = {
	[RDS_NLGRP_CONN] = { "conn", },
};

struct genl_family rds_nl_family __ro_after_init = {
	.name		= RDS_FAMILY_NAME,
	.version	= RDS_FAMILY_VERSION,
	.netnsok	= true,
	.parallel_ops	= true,
	.module		= THIS_MODULE,
	.split_ops	= rds_nl_ops,
	.n_split_ops	= ARRAY_SIZE(rds_nl_ops),
	.mcgrps		= rds_nl_mcgrps,
	.n_mcgrps	= ARRAY_SIZE(rds_nl_mcgrps),
};
