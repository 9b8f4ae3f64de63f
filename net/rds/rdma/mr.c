// SPDX-License-Identifier: GPL-2.0
/*
 * Memory regions, and the keys of a device that they take turns to use.
 *
 * Registering and invalidating are work requests, which need a queue pair that
 * is ready to send. The key queue is connected to itself and sends nothing, so
 * no region waits for a peer or depends on a link. It takes one request at a
 * time, whose caller waits anyway and so polls: no softirq stands in between.
 */

#include <kunit/visibility.h>
#include <linux/random.h>
#include <net/rds/log.h>
#include <rdma/ib_cache.h>

#include "mr.h"
#include "stats.h"

/* A working device needs microseconds; this allows for a starved host. */
#define DEVICE_TIMEOUT	(20 * HZ)
/* A base must fit the upper half of a cookie, with the whole region above it. */
#define NR_BASE_PAGES	((u32)(BIT_ULL(32) >> PAGE_SHIFT) - RDS_MR_MAX_PAGES)

/**
 * struct rds_rdma_mr - a key of the device, in use or kept for reuse
 * @list: on the device's list of used keys, or in a pool
 * @mrs: the owner of those lists
 * @ibmr: NULL once the device has gone
 * @region: what the key maps while in use, else NULL
 * @base_page: where the current or last range begins
 */
struct rds_rdma_mr {
	struct list_head list;
	struct rds_rdma_mrs *mrs;
	struct ib_mr *ibmr;
	struct rds_mr *region;
	u32 base_page;
};

unsigned int rds_rdma_mr_pool_size = 4096;

/*
 * The queue pair will hold on to its GID. RoCE's first entries are reserved
 * for those of the MAC address, and could then not be replaced: take the last.
 */
static const struct ib_gid_attr *any_gid(struct ib_device *ibdev)
{
	const struct ib_gid_attr *gid;
	u32 port, count;

	rdma_for_each_port(ibdev, port) {
		count = rdma_protocol_roce(ibdev, port) ?
			ib_port_immutable_read(ibdev, port)->gid_tbl_len : 1;
		while (count--) {
			gid = rdma_get_gid_attr(ibdev, port, count);
			if (!IS_ERR(gid))
				return gid;
		}
	}
	return NULL;
}

static int connect_to_self(struct ib_qp *qp, const struct ib_gid_attr *gid)
{
	struct ib_qp_attr attr = {
		.qp_state = IB_QPS_INIT,
		.port_num = gid->port_num,
		.path_mtu = IB_MTU_256,
		.dest_qp_num = qp->qp_num,
	};
	struct rdma_ah_attr *ah = &attr.ah_attr;
	union ib_gid dgid = gid->gid;
	struct ib_port_attr port;
	int err;

	ah->type = rdma_ah_find_type(qp->device, gid->port_num);
	rdma_ah_set_port_num(ah, gid->port_num);
	rdma_ah_set_grh(ah, &dgid, 0, gid->index, 1, 0);
	if (ah->type == RDMA_AH_ATTR_TYPE_ROCE) {
		err = rdma_read_gid_l2_fields(gid, NULL, ah->roce.dmac);
	} else {
		err = ib_query_port(qp->device, gid->port_num, &port);
		if (!err)
			rdma_ah_set_dlid(ah, port.lid);
	}
	if (err)
		return err;

	err = ib_modify_qp(qp, &attr, IB_QP_STATE | IB_QP_PKEY_INDEX |
			   IB_QP_PORT | IB_QP_ACCESS_FLAGS);
	if (err)
		return err;

	attr.qp_state = IB_QPS_RTR;
	err = ib_modify_qp(qp, &attr, IB_QP_STATE | IB_QP_AV | IB_QP_PATH_MTU |
			   IB_QP_DEST_QPN | IB_QP_RQ_PSN |
			   IB_QP_MAX_DEST_RD_ATOMIC | IB_QP_MIN_RNR_TIMER);
	if (err)
		return err;

	attr.qp_state = IB_QPS_RTS;
	return ib_modify_qp(qp, &attr, IB_QP_STATE | IB_QP_TIMEOUT |
			    IB_QP_RETRY_CNT | IB_QP_RNR_RETRY | IB_QP_SQ_PSN |
			    IB_QP_MAX_QP_RD_ATOMIC);
}

static void keyq_event(struct ib_cq *cq, void *wait)
{
	wake_up(wait);
}

/* A request that has timed out ends here, and its completion goes unread. */
static void keyq_close(struct rds_rdma_mrs *mrs)
{
	if (!mrs->qp)
		return;
	ib_destroy_qp(mrs->qp);
	ib_destroy_cq(mrs->cq);
	mrs->qp = NULL;
}

static int keyq_open(struct rds_rdma_mrs *mrs)
{
	struct ib_cq_init_attr cq_attr = { .cqe = 1 };
	struct ib_qp_init_attr attr = {
		.cap.max_send_wr = 1,
		.cap.max_recv_wr = 1,
		.cap.max_send_sge = 1,
		.cap.max_recv_sge = 1,
		.sq_sig_type = IB_SIGNAL_REQ_WR,
		.qp_type = IB_QPT_RC,
	};
	const struct ib_gid_attr *gid;
	struct ib_qp *qp;
	int err;

	mrs->cq = ib_create_cq(mrs->ibdev, keyq_event, NULL, &mrs->wait, &cq_attr);
	if (IS_ERR(mrs->cq))
		return PTR_ERR(mrs->cq);
	attr.send_cq = mrs->cq;
	attr.recv_cq = mrs->cq;
	qp = ib_create_qp(mrs->pd, &attr);
	if (IS_ERR(qp)) {
		ib_destroy_cq(mrs->cq);
		return PTR_ERR(qp);
	}
	mrs->qp = qp;

	gid = any_gid(mrs->ibdev);
	if (!gid)
		return -ENODEV;
	err = connect_to_self(qp, gid);
	rdma_put_gid_attr(gid);
	return err;
}

/* Return: true if @wc is filled in, or never will be. Else an event follows. */
static bool keyq_poll(struct ib_cq *cq, struct ib_wc *wc)
{
	return ib_poll_cq(cq, 1, wc) ||
	       ib_req_notify_cq(cq, IB_CQ_NEXT_COMP) < 0 ||
	       ib_poll_cq(cq, 1, wc);
}

static int keyq_execute(struct rds_rdma_mrs *mrs, struct ib_send_wr *wr)
{
	struct ib_wc wc = { .status = IB_WC_GENERAL_ERR };
	int err;

	/* For these requests rdmavt ignores IB_SIGNAL_ALL_WR. */
	wr->send_flags = IB_SEND_SIGNALED;
	err = ib_post_send(mrs->qp, wr, NULL);
	if (err)
		return err == -ENOMEM || err == -EIO ? err : -EOPNOTSUPP;
	if (!wait_event_timeout(mrs->wait, keyq_poll(mrs->cq, &wc), mrs->timeout)) {
		/* Or all who wait for the lock would each wait as long again. */
		mrs->stuck_until = get_jiffies_64() + mrs->timeout;
		rds_rdma_stat_inc(device_stuck);
		return -EIO;
	}
	return wc.status == IB_WC_SUCCESS ? 0 : -EIO;
}

/*
 * Return: 0; -EOPNOTSUPP if the driver refused @wr; -EIO if the device failed it
 * or took too long, and the key's state is unknown; or why there is no queue
 * pair. Any error destroys the queue pair, so @wr cannot take effect later.
 */
static int keyq_run(struct rds_rdma_mrs *mrs, struct ib_send_wr *wr)
{
	int err;

	lockdep_assert_held(&mrs->lock);

	if (time_before64(get_jiffies_64(), mrs->stuck_until))
		return -EIO;

	err = mrs->qp ? 0 : keyq_open(mrs);
	if (!err)
		err = keyq_execute(mrs, wr);
	if (err)
		keyq_close(mrs);
	return err;
}

/* A new registration on mlx5 cannot take the right to atomics from a key. */
static struct rds_rdma_pool *pool_for(struct rds_rdma_mrs *mrs,
				      const struct rds_mr *region)
{
	return region->pins.writable ? &mrs->writable : &mrs->read_only;
}

static struct rds_rdma_mr *mr_take(struct rds_rdma_mrs *mrs, struct rds_rdma_pool *pool)
{
	struct rds_rdma_mr *mr;
	struct ib_mr *ibmr;

	mr = list_first_entry_or_null(&pool->keys, typeof(*mr), list);
	if (mr) {
		list_del(&mr->list);
		pool->count--;
		rds_rdma_stat_inc(rdma_mr_1m_reused);
		return mr;
	}

	mr = kzalloc_obj(*mr);
	if (!mr)
		return ERR_PTR(-ENOMEM);
	ibmr = ib_alloc_mr(mrs->pd, IB_MR_TYPE_MEM_REG, rds_rdma_mr_pages(mrs->ibdev));
	if (IS_ERR(ibmr)) {
		kfree(mr);
		return ERR_CAST(ibmr);
	}
	mr->mrs = mrs;
	mr->ibmr = ibmr;
	rds_rdma_stat_inc(rdma_mr_1m_alloc);
	return mr;
}

/*
 * Kills the key in whatever state it is, and waits for no peer. Should even this
 * fail, the pages that the key may still reach are never given to anyone else.
 */
static void mr_deregister(struct rds_rdma_mr *mr)
{
	struct sg_page_iter iter;

	if (ib_dereg_mr(mr->ibmr) && mr->region) {
		rds_warn_ratelimited("%s cannot destroy a key; its pages are lost\n",
				     mr->mrs->ibdev->name);
		for_each_sgtable_page(&mr->region->pins.sgt, &iter, 0)
			get_page(sg_page_iter_page(&iter));
	}
	mr->ibmr = NULL;
	rds_rdma_stat_inc(rdma_mr_1m_free);
}

static void mr_unmap(struct rds_rdma_mr *mr)
{
	struct rds_pins *pins = &mr->region->pins;
	bool used_up = READ_ONCE(mr->region->used_up);

	ib_dma_unmap_sgtable_attrs(mr->mrs->ibdev, &pins->sgt,
				   rds_rdma_direction(pins),
				   used_up ? DMA_ATTR_SKIP_CPU_SYNC : 0);
}

/*
 * Only eight bits of a key are ours to choose, so it comes back soon. The range is
 * what makes a stale cookie miss. Both are random, and never the last ones.
 */
static u32 next_base_page(u32 last)
{
	u32 step = get_random_u32_inclusive(RDS_MR_MAX_PAGES,
					    NR_BASE_PAGES - RDS_MR_MAX_PAGES);

	return (last + step) % NR_BASE_PAGES;
}

static int mr_register(struct rds_rdma_mr *mr)
{
	struct sg_table *sgt = &mr->region->pins.sgt;
	struct ib_mr *ibmr = mr->ibmr;
	struct ib_reg_wr reg = {
		.wr.opcode = IB_WR_REG_MR,
		.mr = ibmr,
		.access = IB_ACCESS_REMOTE_READ,
	};
	int mapped;

	if (mr->region->pins.writable) {
		reg.access |= IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_WRITE;
		if (mr->mrs->serves_atomics)
			reg.access |= IB_ACCESS_REMOTE_ATOMIC;
	}

	mapped = ib_map_mr_sg(ibmr, sgt->sgl, sgt->nents, NULL, PAGE_SIZE);
	if (mapped != sgt->nents)
		return mapped == -ENOMEM ? mapped : -EMSGSIZE;

	mr->base_page = next_base_page(mr->base_page);
	ibmr->iova = ((u64)mr->base_page << PAGE_SHIFT) + offset_in_page(ibmr->iova);
	ib_update_fast_reg_key(ibmr, ibmr->rkey + get_random_u32_inclusive(1, U8_MAX));
	reg.key = ibmr->rkey;
	return keyq_run(mr->mrs, &reg.wr);
}

static int expose_locked(struct rds_rdma_mrs *mrs, struct rds_mr *region)
{
	struct rds_pins *pins = &region->pins;
	struct rds_rdma_mr *mr;
	bool mapped;
	int err;

	if (mrs->closed)
		return -ENODEV;
	mr = mr_take(mrs, pool_for(mrs, region));
	if (IS_ERR(mr))
		return PTR_ERR(mr);

	mr->region = region;
	mapped = !ib_dma_map_sgtable_attrs(mrs->ibdev, &pins->sgt,
					   rds_rdma_direction(pins), 0);
	err = mapped ? mr_register(mr) : -EBUSY;
	if (err) {
		mr_deregister(mr);
		if (mapped)
			mr_unmap(mr);
		kfree(mr);
		return err;
	}

	list_add(&mr->list, &mrs->used);
	region->key = mr->ibmr->rkey;
	region->base = mr->ibmr->iova;
	region->handle = mr;
	rds_rdma_stat_inc(rdma_mr_1m_used);
	return 0;
}

int rds_rdma_mr_expose(struct rds_rdma_mrs *mrs, struct rds_mr *region)
{
	int err;

	mutex_lock(&mrs->lock);
	err = expose_locked(mrs, region);
	/* The queue pair may have broken while idle; the next one is new. */
	if (err == -EIO)
		err = expose_locked(mrs, region);
	/* Some firmware has atomics, but not for keys that are made this way. */
	if (err == -EOPNOTSUPP && mrs->serves_atomics && region->pins.writable) {
		mrs->serves_atomics = false;
		err = expose_locked(mrs, region);
		if (err)
			mrs->serves_atomics = true;
	}
	mutex_unlock(&mrs->lock);
	return err;
}
EXPORT_SYMBOL_IF_KUNIT(rds_rdma_mr_expose);

/* Return: true if the key is dead and @mr is fit for reuse. */
static bool mr_invalidate(struct rds_rdma_mr *mr)
{
	struct ib_send_wr wr = {
		.opcode = IB_WR_LOCAL_INV,
		.ex.invalidate_rkey = mr->ibmr->rkey,
	};

	return !keyq_run(mr->mrs, &wr);
}

/* Return: where @region was exposed. */
struct rds_rdma_mrs *rds_rdma_mr_revoke(struct rds_mr *region)
{
	struct rds_rdma_mr *mr = region->handle;
	struct rds_rdma_mrs *mrs = mr->mrs;
	struct rds_rdma_pool *pool = pool_for(mrs, region);

	mutex_lock(&mrs->lock);
	list_del(&mr->list);
	if (mr->ibmr) {
		if (pool->count >= rds_rdma_mr_pool_size || !mr_invalidate(mr))
			mr_deregister(mr);
		mr_unmap(mr);
	}
	/* Last in, last out: a key should stay dead for as long as it can. */
	if (mr->ibmr) {
		mr->region = NULL;
		list_add_tail(&mr->list, &pool->keys);
		pool->count++;
	} else {
		kfree(mr);
	}
	mutex_unlock(&mrs->lock);
	return mrs;
}

/* Matters where the device works on a bounce buffer or behind the caches. */
void rds_rdma_mr_sync(struct rds_mr *region, bool for_cpu)
{
	enum dma_data_direction dir = rds_rdma_direction(&region->pins);
	struct rds_rdma_mr *mr = region->handle;
	struct ib_device *ibdev = mr->mrs->ibdev;

	/* rds_rdma_mrs_close() waits for whoever has missed this. */
	if (READ_ONCE(mr->mrs->closed) || ib_uses_virt_dma(ibdev))
		return;
	if (for_cpu)
		dma_sync_sgtable_for_cpu(ibdev->dma_device, &region->pins.sgt, dir);
	else
		dma_sync_sgtable_for_device(ibdev->dma_device, &region->pins.sgt, dir);
}

void rds_rdma_mrs_init(struct rds_rdma_mrs *mrs, struct ib_pd *pd)
{
	mrs->ibdev = pd->device;
	mrs->pd = pd;
	mrs->timeout = DEVICE_TIMEOUT;
	mrs->serves_atomics = pd->device->attrs.atomic_cap != IB_ATOMIC_NONE;
	mutex_init(&mrs->lock);
	init_waitqueue_head(&mrs->wait);
	INIT_LIST_HEAD(&mrs->used);
	INIT_LIST_HEAD(&mrs->writable.keys);
	INIT_LIST_HEAD(&mrs->read_only.keys);
}
EXPORT_SYMBOL_IF_KUNIT(rds_rdma_mrs_init);

/* The device is going. A region in use stays, with a dead key, until freed. */
void rds_rdma_mrs_close(struct rds_rdma_mrs *mrs)
{
	struct rds_rdma_mr *mr, *next;

	mutex_lock(&mrs->lock);
	WRITE_ONCE(mrs->closed, true);
	if (!list_empty(&mrs->used))
		synchronize_rcu();
	list_for_each_entry(mr, &mrs->used, list) {
		mr_deregister(mr);
		mr_unmap(mr);
		cond_resched();
	}
	list_splice_init(&mrs->writable.keys, &mrs->read_only.keys);
	list_for_each_entry_safe(mr, next, &mrs->read_only.keys, list) {
		mr_deregister(mr);
		kfree(mr);
	}
	keyq_close(mrs);
	mutex_unlock(&mrs->lock);
}
