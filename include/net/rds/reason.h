/* SPDX-License-Identifier: GPL-2.0 */
/* Why a link ended. */
#ifndef _NET_RDS_REASON_H
#define _NET_RDS_REASON_H

enum rds_reason {
	RDS_REASON_NONE,
#define RDS_REASON(id, name, text) RDS_REASON_##id,
#include <net/rds/reason_list.h>
#undef RDS_REASON
	RDS_NR_REASONS
};

#endif /* _NET_RDS_REASON_H */
