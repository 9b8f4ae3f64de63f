// SPDX-License-Identifier: GPL-2.0
/*
 * The control messages of sendmsg(). A datagram may offer a region, or follow
 * a transfer and an atomic, but not both: its header has room for one kind.
 * A zero-copy cookie counts as an offer.
 */

#include "op.h"
#include "region.h"
#include "sock.h"
#include "zcopy.h"

#define cmsg_holds(cmsg, type) ((cmsg)->cmsg_len >= CMSG_LEN(sizeof(type)))

/**
 * rds_cmsg_check() - the checks that come before any work is done
 * @mh: the user's message
 *
 * Return: 0, -EINVAL, or -EMSGSIZE for an oversized transfer.
 */
int rds_cmsg_check(struct msghdr *mh)
{
	const struct rds_rdma_args *args;
	struct cmsghdr *cmsg;
	int err = 0;

	for_each_cmsghdr(cmsg, mh) {
		if (!CMSG_OK(mh, cmsg))
			return -EINVAL;
		if (cmsg->cmsg_level != SOL_RDS ||
		    cmsg->cmsg_type != RDS_CMSG_RDMA_ARGS)
			continue;
		if (!cmsg_holds(cmsg, *args))
			return -EINVAL;
		args = CMSG_DATA(cmsg);
		if (args->remote_vec.bytes > RDS_MAX_PAYLOAD)
			err = -EMSGSIZE;
	}
	return err;
}

struct cmsgs {
	struct cmsghdr *offer;
	struct cmsghdr *transfer;
	struct cmsghdr *atomic;
};

static int sort_cmsg(struct cmsgs *found, struct cmsghdr *cmsg)
{
	struct cmsghdr **slot;
	bool whole = true;

	switch (cmsg->cmsg_type) {
	case RDS_CMSG_RDMA_MAP:
		slot = &found->offer;
		whole = cmsg_holds(cmsg, struct rds_get_mr_args);
		break;
	case RDS_CMSG_RDMA_DEST:
		slot = &found->offer;
		whole = cmsg_holds(cmsg, rds_rdma_cookie_t);
		break;
	case RDS_CMSG_ZCOPY_COOKIE:
		slot = &found->offer;
		whole = cmsg_holds(cmsg, u32);
		break;
	case RDS_CMSG_RDMA_ARGS:
		slot = &found->transfer;
		break;
	case RDS_CMSG_ATOMIC_FADD:
	case RDS_CMSG_ATOMIC_CSWP:
	case RDS_CMSG_MASKED_ATOMIC_FADD:
	case RDS_CMSG_MASKED_ATOMIC_CSWP:
		slot = &found->atomic;
		whole = cmsg_holds(cmsg, struct rds_atomic_args);
		break;
	default:
		return -EINVAL;
	}

	if (!whole || *slot)
		return -EINVAL;
	*slot = cmsg;
	return found->offer && (found->transfer || found->atomic) ? -EINVAL : 0;
}

static int apply_offer(struct rds_sock *rs, struct cmsghdr *cmsg,
		       struct rds_message *msg)
{
	int err;

	if (cmsg->cmsg_type == RDS_CMSG_RDMA_MAP) {
		err = rds_region_create(rs, CMSG_DATA(cmsg), &msg->tx.cookie);
		msg->tx.mapped = !err;
	} else {
		memcpy(&msg->tx.cookie, CMSG_DATA(cmsg), sizeof(msg->tx.cookie));
		err = rds_region_offer(rs, msg->tx.cookie) ? 0 : -EINVAL;
	}
	msg->tx.ext = RDS_EXT_RDMA_DEST;
	return err;
}

/* Put @op, which may be an ERR_PTR(), ahead of those that @msg has. */
static int push_op(struct rds_message *msg, struct rds_op *op)
{
	if (IS_ERR(op))
		return PTR_ERR(op);

	msg->tx.silent = op->silent && !msg->len &&
			 (!msg->tx.ops || msg->tx.silent);
	op->msg = msg;
	op->next = msg->tx.ops;
	msg->tx.ops = op;
	if (!rds_op_is_atomic(op)) {
		msg->tx.ext = RDS_EXT_RDMA;
		msg->tx.cookie = op->key;
	}
	return 0;
}

/**
 * rds_cmsg_apply() - attach to a message what its control messages ask for
 * @rs: the sender
 * @mh: has passed rds_cmsg_check()
 * @msg: the message
 *
 * Return: 0 or an error. Unless the message is then queued, the caller calls
 * rds_cmsg_undo() in either case.
 */
int rds_cmsg_apply(struct rds_sock *rs, struct msghdr *mh,
		   struct rds_message *msg)
{
	struct cmsgs found = {};
	struct cmsghdr *cmsg;
	int err = 0;
	bool lends;

	for_each_cmsghdr(cmsg, mh) {
		if (cmsg->cmsg_level == SOL_RDS)
			err = sort_cmsg(&found, cmsg);
		if (err)
			return err;
	}

	lends = found.offer && found.offer->cmsg_type == RDS_CMSG_ZCOPY_COOKIE;
	if (lends != !!msg->tx.zcopy)
		return -EINVAL;
	if (lends && !rds_inbox_admits_notice(rs))
		return -EDQUOT;
	if (lends)
		rds_zcopy_set_cookie(msg, *(u32 *)CMSG_DATA(found.offer));
	else if (found.offer)
		return apply_offer(rs, found.offer, msg);
	if (found.atomic)
		err = push_op(msg, rds_op_atomic(rs, found.atomic->cmsg_type,
						 CMSG_DATA(found.atomic)));
	if (found.transfer && !err)
		err = push_op(msg, rds_op_transfer(rs, CMSG_DATA(found.transfer)));
	return err;
}

void rds_cmsg_undo(struct rds_sock *rs, struct rds_message *msg)
{
	struct rds_op *op;

	if (msg->tx.mapped)
		rds_region_free(rs, msg->tx.cookie);
	while ((op = msg->tx.ops)) {
		msg->tx.ops = op->next;
		rds_op_free(rs, op);
	}
}
