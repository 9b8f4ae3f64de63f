// SPDX-License-Identifier: GPL-2.0
/*
 * Receipts: notices that a socket is owed when its message leaves the stream. A
 * message has at most one: its zero-copy cookie, the status that RDS_CMSG_ASYNC_SEND
 * asks for, or that of a transfer with RDS_RDMA_REMOTE_COMPLETE.
 */

#include <linux/rds_uek.h>
#include <linux/slab.h>
#include <net/rds/message.h>

#include "mem.h"

/* Return: 0 or -ENOMEM. Unless @msg is then queued, rds_receipt_abandon() follows. */
int rds_receipt_ask(struct rds_message *msg, const struct rds_asend_args *args)
{
	struct rds_notice *receipt = kzalloc_obj(*receipt, GFP_KERNEL_ACCOUNT);

	if (!receipt)
		return -ENOMEM;
	receipt->token = args->user_token;
	receipt->quiet = !(args->flags & RDS_SEND_NOTIFY_ME);
	if (!receipt->quiet)
		msg->tx.flags |= RDS_HDR_ACK_REQUIRED;
	msg->tx.receipt = receipt;
	return 0;
}

/* Nobody is going to read the receipt of @msg, if it has one. */
void rds_receipt_abandon(struct rds_message *msg)
{
	struct rds_notice *receipt = msg->tx.receipt;

	if (receipt && receipt->zerocopy)
		rds_zcopy_uncharge(receipt);
	kfree(receipt);
	msg->tx.receipt = NULL;
}

/**
 * rds_receipt_issue() - tell a socket what has become of its message
 * @mem: of the socket, which cannot close meanwhile
 * @receipt: taken over
 * @status: RDS_RDMA_*
 *
 * Context: softirqs are off.
 */
void rds_receipt_issue(struct rds_mem *mem, struct rds_notice *receipt, int status)
{
	if (receipt->zerocopy)
		rds_zcopy_uncharge(receipt);
	receipt->status = status;
	if (receipt->quiet && status == RDS_RDMA_SUCCESS)
		kfree(receipt);
	else
		mem->notify(mem, receipt);
}
