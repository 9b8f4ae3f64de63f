/* SPDX-License-Identifier: GPL-2.0 */
/* MSG_ZEROCOPY: sending from the user's pages, and saying when they are free. */
#ifndef _RDS_ZCOPY_H
#define _RDS_ZCOPY_H

#include <linux/socket.h>
#include <net/rds/message.h>

struct rds_sock;

struct rds_message *rds_zcopy_build(struct iov_iter *from, u32 len, bool lend);
void rds_zcopy_set_cookie(struct rds_message *msg, u32 cookie);
void rds_zcopy_abandon(struct rds_message *msg);
void rds_zcopy_complete(struct rds_sock *rs, struct rds_message *msg);
bool rds_zcopy_report(struct rds_sock *rs, struct msghdr *mh, int flags);
void rds_zcopy_close(struct rds_sock *rs);

#endif /* _RDS_ZCOPY_H */
