// SPDX-License-Identifier: GPL-2.0
/* What the files under test call, and what steers nothing or is never reached. */

#include <stdlib.h>

#define IGNORED(name)		void name(void) {}
#define UNREACHED(name)		void name(void) { abort(); }

IGNORED(rds_account_put)
IGNORED(rds_endpoints_net_exit)
IGNORED(rds_history_announce)
IGNORED(rds_history_attempt)
IGNORED(rds_history_open)
IGNORED(rds_history_drop)
IGNORED(rds_history_keep)
IGNORED(rds_history_move)
IGNORED(rds_history_net_exit)
IGNORED(rds_history_start)
IGNORED(rds_late_ack_net_exit)
IGNORED(rds_late_ack_net_init)
IGNORED(rds_transport_put)

int rds_endpoints_net_init(void)
{
	return 0;
}

bool rds_history_meet(void)
{
	return false;
}

bool rds_path_lacks_carrier(void)
{
	return false;
}

unsigned long rds_chore_book(void)
{
	return 0;
}

long rds_orphan_expire(void)
{
	return LONG_MAX;
}

const char *rds_reason_name(void)
{
	return "";
}

const char *rds_reason_text(void)
{
	return "";
}

UNREACHED(rds_access_run)
UNREACHED(rds_account_hold)
UNREACHED(rds_msg_join)
UNREACHED(rds_msg_slice)
UNREACHED(rds_op_copy)
UNREACHED(rds_op_run_locally)
UNREACHED(rds_op_store)
UNREACHED(rds_peers_forget)
UNREACHED(rds_site_vouch)
UNREACHED(rds_transport_retire)
