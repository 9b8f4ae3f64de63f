// SPDX-License-Identifier: GPL-2.0
/*
 * Memory regions.
 *
 * A key is registered and invalidated by work requests, which need a queue
 * pair that is ready to send. Each device has one that is connected to itself
 * and sends nothing, so no region waits for a peer or depends on a link.
 */

#include <linux/random.h>
#include <rdma/ib_cache.h>

#include "rdma.h"

/* One request at a time. */
#define REG_CQ_SIZE	1

/* A base must fit the upper half of a cookie, with the whole region above it. */
#define NR_BASE_PAGES	((u32)(BIT_ULL(32) >> PAGE_SHIFT) - RDS_MR_MAX_PAGES)

/**
 * struct rds_rdma_mr - a key of the device, in use or kept for reuse
 * @list: on the device's list of either kind
 * @dev: holds a reference while in use
 * @ibmr: NULL once the device has gone
 * @region: what it maps while in use
 * @base_page: where its current or last range begins
 */
struct rds_rdma_mr {
	struct list_head list;
	struct rds_rdma_device *dev;
	struct ib_mr *ibmr;
	struct rds_mr *region;
	u32 base_page;
};

struct reg_request {
	struct ib_cqe cqe;
	struct completion done;
	enum ib_wc_status status;
};

static void reg_qp_destroy(struct rds_rdma_mrs *mrs)
{
	if (!mrs->qp)
		return;
	/* Each request was waited for, so there is nothing to drain. */
	ib_destroy_qp(mrs->qp);
	ib_cq_pool_put(mrs->cq, REG_CQ_SIZE);
	mrs->qp = NULL;
}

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

/* Make @ah name the port that has @gid. */
static int self_address(struct ib_device *ibdev, const struct ib_gid_attr *gid,
			struct rdma_ah_attr *ah)
{
	union ib_gid dgid = gid->gid;
	struct ib_port_attr port;
	int err;

	ah->type = rdma_ah_find_type(ibdev, gid->port_num);
	rdma_ah_set_port_num(ah, gid->port_num);
	rdma_ah_set_grh(ah, &dgid, 0, gid->index, 1, 0);
	if (ah->type == RDMA_AH_ATTR_TYPE_ROCE)
		return rdma_read_gid_l2_fields(gid, NULL, ah->roce.dmac);

	err = ib_query_port(ibdev, gid->port_num, &port);
	if (!err)
		rdma_ah_set_dlid(ah, port.lid);
	return err;
}

static int connect_to_self(struct ib_qp *qp, const struct ib_gid_attr *gid)
{
	struct ib_qp_attr attr = {
		.qp_state = IB_QPS_INIT,
		.port_num = gid->port_num,
		.path_mtu = IB_MTU_256,
		.dest_qp_num = qp->qp_num,
	};
	int err;

	err = self_address(qp->device, gid, &attr.ah_attr) ?:
	      ib_modify_qp(qp, &attr, IB_QP_STATE | IB_QP_PKEY_INDEX |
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

static int reg_qp_create(struct rds_rdma_device *dev)
{
	struct ib_qp_init_attr attr = {
		.cap.max_send_wr = 1,
		.cap.max_recv_wr = 1,
		.cap.max_send_sge = 1,
		.cap.max_recv_sge = 1,
		.sq_sig_type = IB_SIGNAL_ALL_WR,
		.qp_type = IB_QPT_RC,
	};
	struct rds_rdma_mrs *mrs = &dev->mrs;
	const struct ib_gid_attr *gid;
	struct ib_qp *qp;
	int err;

	mrs->cq = ib_cq_pool_get(dev->ibdev, REG_CQ_SIZE, -1, IB_POLL_SOFTIRQ);
	if (IS_ERR(mrs->cq))
		return PTR_ERR(mrs->cq);
	attr.send_cq = mrs->cq;
	attr.recv_cq = mrs->cq;
	qp = ib_create_qp(dev->pd, &attr);
	if (IS_ERR(qp)) {
		ib_cq_pool_put(mrs->cq, REG_CQ_SIZE);
		return PTR_ERR(qp);
	}
	mrs->qp = qp;

	gid = any_gid(dev->ibdev);
	err = gid ? connect_to_self(qp, gid) : -ENODEV;
	if (gid)
		rdma_put_gid_attr(gid);
	if (err)
		reg_qp_destroy(mrs);
	return err;
}

static void reg_done(struct ib_cq *cq, struct ib_wc *wc)
{
	struct reg_request *req = container_of(wc->wr_cqe, typeof(*req), cqe);

	req->status = wc->status;
	complete(&req->done);
}

/*
 * Return: 0; -ENOMEM; -EOPNOTSUPP if the driver refused the request; -EIO if the
 * device failed it. The key's state is then unknown, and the queue pair is gone.
 */
static int reg_run(struct rds_rdma_device *dev, struct ib_send_wr *wr)
{
	struct reg_request req = { .cqe.done = reg_done };
	struct rds_rdma_mrs *mrs = &dev->mrs;
	const struct ib_send_wr *bad;
	int err;

	lockdep_assert_held(&mrs->lock);

	if (!mrs->qp) {
		err = reg_qp_create(dev);
		if (err)
			return err;
	}

	init_completion(&req.done);
	wr->wr_cqe = &req.cqe;
	err = ib_post_send(mrs->qp, wr, &bad);
	if (!err) {
		wait_for_completion(&req.done);
		err = req.status == IB_WC_SUCCESS ? 0 : -EIO;
	} else if (err != -ENOMEM) {
		err = -EOPNOTSUPP;
	}
	if (err)
		reg_qp_destroy(mrs);
	return err;
}

static struct rds_rdma_mr *mr_take(struct rds_rdma_device *dev)
{
	struct rds_rdma_mrs *mrs = &dev->mrs;
	struct rds_rdma_mr *mr;
	struct ib_mr *ibmr;

	mr = list_first_entry_or_null(&mrs->idle, typeof(*mr), list);
	if (mr) {
		list_del(&mr->list);
		mrs->nr_idle--;
		rds_rdma_stat_inc(rdma_mr_1m_reused);
		return mr;
	}

	mr = kzalloc_obj(*mr);
	if (!mr)
		return ERR_PTR(-ENOMEM);
	ibmr = ib_alloc_mr(dev->pd, IB_MR_TYPE_MEM_REG, rds_rdma_mr_pages(dev));
	if (IS_ERR(ibmr)) {
		kfree(mr);
		return ERR_CAST(ibmr);
	}
	mr->dev = dev;
	mr->ibmr = ibmr;
	rds_rdma_stat_inc(rdma_mr_1m_alloc);
	return mr;
}

/* Kills the key in whatever state it is, and waits for no peer. */
static void mr_deregister(struct rds_rdma_mr *mr)
{
	ib_dereg_mr(mr->ibmr);
	mr->ibmr = NULL;
	rds_rdma_stat_inc(rdma_mr_1m_free);
}

static void mr_unmap(struct rds_rdma_mr *mr)
{
	struct rds_pins *pins = &mr->region->pins;
	bool used_up = READ_ONCE(mr->region->used_up);

	ib_dma_unmap_sgtable_attrs(mr->dev->ibdev, &pins->sgt,
				   rds_rdma_direction(pins),
				   used_up ? DMA_ATTR_SKIP_CPU_SYNC : 0);
}

/*
 * A key has only eight bits that change, so it comes back soon. The range is
 * what makes an old cookie miss: it is random, and never meets the last one.
 */
static u32 next_base_page(u32 last)
{
	u32 step = get_random_u32_inclusive(RDS_MR_MAX_PAGES,
					    NR_BASE_PAGES - RDS_MR_MAX_PAGES);

	return (last + step) % NR_BASE_PAGES;
}

static int mr_access(const struct rds_rdma_mr *mr)
{
	int access = IB_ACCESS_REMOTE_READ;

	if (!mr->region->pins.writable)
		return access;
	access |= IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_WRITE;
	if (mr->dev->serves_atomics)
		access |= IB_ACCESS_REMOTE_ATOMIC;
	return access;
}

static int mr_register(struct rds_rdma_mr *mr)
{
	struct sg_table *sgt = &mr->region->pins.sgt;
	struct ib_mr *ibmr = mr->ibmr;
	struct ib_reg_wr reg = {
		.wr.opcode = IB_WR_REG_MR,
		.mr = ibmr,
		.access = mr_access(mr),
	};
	int mapped;

	mapped = ib_map_mr_sg(ibmr, sgt->sgl, sgt->nents, NULL, PAGE_SIZE);
	if (mapped != sgt->nents)
		return mapped == -ENOMEM ? mapped : -EMSGSIZE;

	mr->base_page = next_base_page(mr->base_page);
	ibmr->iova = ((u64)mr->base_page << PAGE_SHIFT) + offset_in_page(ibmr->iova);
	ib_update_fast_reg_key(ibmr, ib_inc_rkey(ibmr->rkey));
	reg.key = ibmr->rkey;
	return reg_run(mr->dev, &reg.wr);
}

static int expose_locked(struct rds_rdma_device *dev, struct rds_mr *region)
{
	struct rds_pins *pins = &region->pins;
	struct rds_rdma_mr *mr;
	bool mapped;
	int err;

	if (dev->mrs.closed)
		return -ENODEV;
	mr = mr_take(dev);
	if (IS_ERR(mr))
		return PTR_ERR(mr);

	mr->region = region;
	mapped = !ib_dma_map_sgtable_attrs(dev->ibdev, &pins->sgt,
					   rds_rdma_direction(pins), 0);
	err = mapped ? mr_register(mr) : -EBUSY;
	if (err) {
		mr_deregister(mr);
		if (mapped)
			mr_unmap(mr);
		kfree(mr);
		return err;
	}

	list_add(&mr->list, &dev->mrs.used);
	region->key = mr->ibmr->rkey;
	region->base = mr->ibmr->iova;
	region->handle = mr;
	rds_rdma_stat_inc(rdma_mr_1m_used);
	return 0;
}

static int rds_rdma_expose(struct net *net, const struct rds_endpoint *local,
			   struct rds_mr *region)
{
	struct rds_rdma_device *dev = rds_rdma_device_get(net, local);
	int err;

	if (IS_ERR_OR_NULL(dev))
		return PTR_ERR_OR_ZERO(dev) ?: -ENODEV;

	mutex_lock(&dev->mrs.lock);
	err = expose_locked(dev, region);
	/* The queue pair may have broken while idle; the next one is new. */
	if (err == -EIO)
		err = expose_locked(dev, region);
	/* Some firmware has atomics, but not for keys that are made this way. */
	if (err == -EOPNOTSUPP && dev->serves_atomics) {
		dev->serves_atomics = false;
		err = expose_locked(dev, region);
		if (err)
			dev->serves_atomics = true;
	}
	mutex_unlock(&dev->mrs.lock);

	if (err)
		rds_rdma_device_put(dev);
	return err;
}

/* Return: true if the key is dead and @mr is fit for reuse. */
static bool mr_invalidate(struct rds_rdma_mr *mr)
{
	struct ib_send_wr wr = {
		.opcode = IB_WR_LOCAL_INV,
		.ex.invalidate_rkey = mr->ibmr->rkey,
	};

	return mr->dev->mrs.nr_idle < rds_rdma_settings.mr_pool_size &&
	       !reg_run(mr->dev, &wr);
}

static void rds_rdma_revoke(struct rds_mr *region)
{
	struct rds_rdma_mr *mr = region->handle;
	struct rds_rdma_device *dev = mr->dev;
	struct rds_rdma_mrs *mrs = &dev->mrs;

	mutex_lock(&mrs->lock);
	list_del(&mr->list);
	if (mr->ibmr) {
		if (!mr_invalidate(mr))
			mr_deregister(mr);
		mr_unmap(mr);
	}
	/* Last in, last out: a key should stay dead for as long as it can. */
	if (mr->ibmr) {
		list_add_tail(&mr->list, &mrs->idle);
		mrs->nr_idle++;
	} else {
		kfree(mr);
	}
	mutex_unlock(&mrs->lock);

	rds_rdma_device_put(dev);
}

/* Matters where the device works on a bounce buffer or behind the caches. */
static void rds_rdma_sync(struct rds_mr *region, bool for_cpu)
{
	enum dma_data_direction dir = rds_rdma_direction(&region->pins);
	struct rds_rdma_mr *mr = region->handle;
	struct ib_device *ibdev = mr->dev->ibdev;

	/* rds_rdma_mrs_close() waits for whoever has missed this. */
	if (READ_ONCE(mr->dev->mrs.closed) || ib_uses_virt_dma(ibdev))
		return;
	if (for_cpu)
		dma_sync_sgtable_for_cpu(ibdev->dma_device, &region->pins.sgt, dir);
	else
		dma_sync_sgtable_for_device(ibdev->dma_device, &region->pins.sgt, dir);
}

/* Transfers wait in their lane for a device to return; so do plain atomics. */
static bool rds_rdma_supports(struct net *net, const struct rds_endpoint *local,
			      enum rds_op_type type)
{
	bool masked = rds_op_type_is_masked(type);
	struct rds_rdma_device *dev;
	bool able;

	if (type == RDS_OP_READ || type == RDS_OP_WRITE)
		return true;
	dev = rds_rdma_device_get(net, local);
	if (IS_ERR_OR_NULL(dev))
		return !masked;
	able = masked ? READ_ONCE(dev->starts_masked_atomics) :
			READ_ONCE(dev->starts_atomics);
	rds_rdma_device_put(dev);
	return able;
}

const struct rds_memory_ops rds_rdma_memory_ops = {
	.expose		= rds_rdma_expose,
	.revoke		= rds_rdma_revoke,
	.sync		= rds_rdma_sync,
	.supports	= rds_rdma_supports,
};

void rds_rdma_mrs_init(struct rds_rdma_device *dev)
{
	mutex_init(&dev->mrs.lock);
	INIT_LIST_HEAD(&dev->mrs.used);
	INIT_LIST_HEAD(&dev->mrs.idle);
}

/* The device is going. A region in use stays, with a dead key, until freed. */
void rds_rdma_mrs_close(struct rds_rdma_device *dev)
{
	struct rds_rdma_mrs *mrs = &dev->mrs;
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
	list_for_each_entry_safe(mr, next, &mrs->idle, list) {
		mr_deregister(mr);
		kfree(mr);
	}
	reg_qp_destroy(mrs);
	mutex_unlock(&mrs->lock);
}
