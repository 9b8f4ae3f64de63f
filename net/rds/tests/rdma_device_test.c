// SPDX-License-Identifier: GPL-2.0
/* Queue pairs and keys, on a device that fails or hangs as the test likes. */

#include "rdma_rig.h"

#define MAX_CALLS	4

/**
 * struct fake - a device whose every request is refused or lost
 * @ibdev: as the RDMA core sees it
 * @port: where it looks up the protocol
 * @pd: its one protection domain
 * @dev: as we see it
 * @rl: a link on it
 * @region: one page
 * @create_error: for a queue pair
 * @inline_asked: of each queue pair that was wanted
 * @nr_creates: their number
 * @post_error: for a request; with 0, it is taken and never completes
 * @flushes: a queue's marker completes after all
 * @nr_posts: requests
 * @completions: how many are to be polled
 * @status: of those
 * @nr_arms: requests for an event
 * @qp_alive: there is a queue pair, so a request may yet take effect
 * @nr_keys: keys that are alive
 * @nr_attempts: and all that there were
 * @atomics_doubted: a writable key was asked for without atomics
 * @key_outlived_qp: a key was destroyed only after its queue pair
 * @dereg_error: for destroying a key
 */
struct fake {
	struct ib_device ibdev;
	struct ib_port_data port;
	struct ib_pd pd;
	struct rds_rdma_device dev;
	struct rds_rdma_link rl;
	struct rds_mr region;
	int create_error;
	u32 inline_asked[MAX_CALLS];
	unsigned int nr_creates;
	int post_error;
	bool flushes;
	unsigned int nr_posts;
	unsigned int completions;
	enum ib_wc_status status;
	unsigned int nr_arms;
	bool qp_alive;
	unsigned int nr_keys;
	unsigned int nr_attempts;
	bool atomics_doubted;
	bool key_outlived_qp;
	int dereg_error;
};

static struct fake *fake_of(struct ib_device *ibdev)
{
	return container_of(ibdev, struct fake, ibdev);
}

static int create_qp(struct ib_qp *qp, struct ib_qp_init_attr *attr,
		     struct ib_udata *udata)
{
	struct fake *fake = fake_of(qp->device);

	fake->inline_asked[fake->nr_creates++ % MAX_CALLS] = attr->cap.max_inline_data;
	return fake->create_error;
}

static int modify_qp(struct ib_qp *qp, struct ib_qp_attr *attr, int mask,
		     struct ib_udata *udata)
{
	return 0;
}

static int destroy_qp(struct ib_qp *qp, struct ib_udata *udata)
{
	fake_of(qp->device)->qp_alive = false;
	return 0;
}

static int post(struct ib_qp *qp, struct ib_cqe *cqe)
{
	struct ib_wc wc = { .wr_cqe = cqe, .status = IB_WC_WR_FLUSH_ERR };
	struct fake *fake = fake_of(qp->device);

	fake->nr_posts++;
	if (fake->flushes)
		cqe->done(NULL, &wc);
	return fake->post_error;
}

static int post_send(struct ib_qp *qp, const struct ib_send_wr *wr,
		     const struct ib_send_wr **bad)
{
	if (wr->opcode == IB_WR_REG_MR && reg_wr(wr)->access & IB_ACCESS_REMOTE_WRITE)
		fake_of(qp->device)->atomics_doubted |=
			!(reg_wr(wr)->access & IB_ACCESS_REMOTE_ATOMIC);
	return post(qp, wr->wr_cqe);
}

static int post_recv(struct ib_qp *qp, const struct ib_recv_wr *wr,
		     const struct ib_recv_wr **bad)
{
	return post(qp, wr->wr_cqe);
}

/* So a key queue that has been closed stays closed. */
static int create_cq(struct ib_cq *cq, const struct ib_cq_init_attr *attr,
		     struct uverbs_attr_bundle *attrs)
{
	return -ENOSPC;
}

static int destroy_cq(struct ib_cq *cq, struct ib_udata *udata)
{
	return 0;
}

static int poll_cq(struct ib_cq *cq, int count, struct ib_wc *wc)
{
	struct fake *fake = fake_of(cq->device);
	int i;

	for (i = 0; i < count && fake->completions; i++, fake->completions--)
		wc[i] = (struct ib_wc){ .status = fake->status };
	return i;
}

static int req_notify_cq(struct ib_cq *cq, enum ib_cq_notify_flags flags)
{
	fake_of(cq->device)->nr_arms++;
	return 0;
}

static struct ib_mr *alloc_mr(struct ib_pd *pd, enum ib_mr_type type, u32 pages)
{
	struct fake *fake = fake_of(pd->device);
	struct ib_mr *mr = kzalloc_obj(*mr);

	if (!mr)
		return ERR_PTR(-ENOMEM);
	mr->res.no_track = true;
	fake->nr_keys++;
	fake->nr_attempts++;
	return mr;
}

static int map_mr_sg(struct ib_mr *mr, struct scatterlist *sg, int nents,
		     unsigned int *offset)
{
	return nents;
}

static int dereg_mr(struct ib_mr *mr, struct ib_udata *udata)
{
	struct fake *fake = fake_of(mr->device);

	if (fake->nr_attempts == 1)
		fake->key_outlived_qp = !fake->qp_alive;
	fake->nr_keys--;
	kfree(mr);
	return fake->dereg_error;
}

static const struct ib_device_ops fake_ops = {
	.create_qp	= create_qp,
	.modify_qp	= modify_qp,
	.destroy_qp	= destroy_qp,
	.post_send	= post_send,
	.post_recv	= post_recv,
	.create_cq	= create_cq,
	.destroy_cq	= destroy_cq,
	.poll_cq	= poll_cq,
	.req_notify_cq	= req_notify_cq,
	.alloc_mr	= alloc_mr,
	.map_mr_sg	= map_mr_sg,
	.dereg_mr	= dereg_mr,
	.size_ib_cq	= sizeof(struct ib_cq),
	.size_ib_qp	= sizeof(struct ib_qp),
};

/* The RDMA core frees it when it is destroyed. */
static struct ib_qp *fake_qp(struct kunit *test)
{
	struct ib_qp *qp = kzalloc_obj(*qp);
	struct fake *fake = test->priv;

	KUNIT_ASSERT_NOT_NULL(test, qp);
	qp->device = &fake->ibdev;
	qp->real_qp = qp;
	spin_lock_init(&qp->mr_lock);
	INIT_LIST_HEAD(&qp->rdma_mrs);
	INIT_LIST_HEAD(&qp->sig_mrs);
	fake->qp_alive = true;
	return qp;
}

#define DRIVER(name, inlines) { #name, RDMA_DRIVER_##name, inlines }

static const struct driver_case {
	const char *name;
	enum rdma_driver_id id;
	bool inlines;
} drivers[] = {
	DRIVER(MLX5, true),
	DRIVER(RXE, true),
	DRIVER(BNXT_RE, false),
	DRIVER(HNS, false),
	DRIVER(IRDMA, false),
	DRIVER(MLX4, false),
	DRIVER(QEDR, false),
	DRIVER(UNKNOWN, false),
};

KUNIT_ARRAY_PARAM_DESC(drivers, drivers, name);

static void expect_no_qp(struct kunit *test, enum rdma_driver_id driver, int err)
{
	struct ib_qp_init_attr attr = { .qp_type = IB_QPT_RC };
	struct fake *fake = test->priv;

	fake->ibdev.ops.driver_id = driver;
	fake->dev.caps = rds_rdma_adapter_caps(&fake->ibdev);
	fake->create_error = err;
	fake->nr_creates = 0;
	KUNIT_EXPECT_EQ(test, rds_rdma_qp_create(&fake->rl, &attr), err);
}

static void only_sound_drivers_are_asked_to_send_inline(struct kunit *test)
{
	const struct driver_case *c = test->param_value;
	struct fake *fake = test->priv;

	expect_no_qp(test, c->id, -EINVAL);
	KUNIT_EXPECT_EQ(test, fake->inline_asked[0], c->inlines ? 256 : 0);
	KUNIT_EXPECT_EQ(test, fake->inline_asked[1], c->inlines ? 96 : 0);
	KUNIT_EXPECT_EQ(test, fake->nr_creates, c->inlines ? 3 : 1);
}

/* A smaller size that then succeeded would be the device's for good. */
static void lack_of_memory_lowers_no_inline_size(struct kunit *test)
{
	struct fake *fake = test->priv;

	expect_no_qp(test, RDMA_DRIVER_MLX5, -ENOMEM);
	KUNIT_EXPECT_EQ(test, fake->nr_creates, 1);
	expect_no_qp(test, RDMA_DRIVER_MLX5, -EINVAL);
	KUNIT_EXPECT_EQ(test, fake->inline_asked[0], 256);
}

static const struct page_case {
	const char *name;
	u64 sizes;
	u32 list_len;
	u32 page_size;
	u32 pages;
} page_cases[] = {
	{ "any size", U64_MAX, U32_MAX, PAGE_SIZE, RDS_MR_MAX_PAGES },
	{ "a short list", PAGE_SIZE, 3, PAGE_SIZE, 3 },
	{ "not ours", PAGE_SIZE / 16 | PAGE_SIZE / 4 | PAGE_SIZE * 2, U32_MAX,
	  PAGE_SIZE / 4, 4 * RDS_MR_MAX_PAGES },
	{ "only larger", PAGE_SIZE * 2, U32_MAX, 0, 0 },
};

KUNIT_ARRAY_PARAM_DESC(pages, page_cases, name);

static void keys_list_pages_that_the_adapter_takes(struct kunit *test)
{
	const struct page_case *c = test->param_value;
	struct fake *fake = test->priv;
	struct rds_rdma_caps caps;

	fake->ibdev.attrs.page_size_cap = c->sizes;
	fake->ibdev.attrs.max_fast_reg_page_list_len = c->list_len;
	caps = rds_rdma_adapter_caps(&fake->ibdev);
	KUNIT_EXPECT_EQ(test, caps.key_page_size, c->page_size);
	KUNIT_EXPECT_EQ(test, caps.key_pages, c->pages);
}

static const struct flush_case {
	const char *name;
	bool flushes;
	int post_error;
	unsigned int posts;
} flushes[] = {
	{ "it flushes", true, 0, 2 },
	{ "it hangs", false, 0, 1 },
	{ "it has failed", false, -EIO, 1 },
};

KUNIT_ARRAY_PARAM_DESC(flushes, flushes, name);

static void queue_pair_ends_whatever_the_adapter_does(struct kunit *test)
{
	u64 stuck = rdma_rig_counter(RDS_RDMA_STAT_device_stuck);
	const struct flush_case *c = test->param_value;
	struct fake *fake = test->priv;

	/* Not a software device. Nothing is mapped here. */
	fake->ibdev.dma_device = &fake->ibdev.dev;
	fake->flushes = c->flushes;
	fake->post_error = c->post_error;
	fake->rl.tx.qp = fake_qp(test);
	fake->rl.id->qp = fake->rl.tx.qp;

	rds_rdma_qp_destroy(&fake->rl, true);
	KUNIT_EXPECT_FALSE(test, fake->qp_alive);
	KUNIT_EXPECT_EQ(test, fake->nr_posts, c->posts);
	KUNIT_EXPECT_EQ(test, rdma_rig_counter(RDS_RDMA_STAT_device_stuck),
			stuck + !c->flushes);
}

KUNIT_DEFINE_ACTION_WRAPPER(close_mrs, rds_rdma_mrs_close, struct rds_rdma_mrs *);

/* Return: the page of the region. */
static struct page *open_keyq(struct kunit *test)
{
	struct scatterlist *sg = kunit_kzalloc(test, sizeof(*sg), GFP_KERNEL);
	struct fake *fake = test->priv;
	struct rds_rdma_mrs *mrs = &fake->dev.mrs;
	struct page *page = alloc_page(GFP_KERNEL);

	KUNIT_ASSERT_TRUE(test, sg && page);
	sg_init_table(sg, 1);
	sg_set_page(sg, page, PAGE_SIZE, 0);
	fake->region.pins.sgt = (struct sg_table){ .sgl = sg, .orig_nents = 1 };

	mrs->keyq.cq = kzalloc_obj(*mrs->keyq.cq);
	KUNIT_ASSERT_NOT_NULL(test, mrs->keyq.cq);
	mrs->keyq.cq->device = &fake->ibdev;
	mrs->keyq.qp = fake_qp(test);
	mrs->keyq.ready = true;
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, close_mrs, mrs), 0);
	return page;
}

static void lost_registration_times_out_with_its_key_dead(struct kunit *test)
{
	struct page *page = open_keyq(test);
	struct fake *fake = test->priv;

	KUNIT_EXPECT_LT(test, rds_rdma_mr_expose(&fake->dev.mrs, &fake->region), 0);
	KUNIT_EXPECT_EQ(test, fake->nr_posts, 1);
	KUNIT_EXPECT_TRUE(test, fake->key_outlived_qp);
	KUNIT_EXPECT_EQ(test, fake->nr_keys, 0);
	KUNIT_EXPECT_EQ(test, page_ref_count(page), 1);

	/* However slow the machine, the next caller comes too soon to wait again. */
	KUNIT_ASSERT_NE(test, fake->dev.mrs.keyq.stuck_until, 0);
	fake->dev.mrs.keyq.stuck_until += 600 * HZ;
	KUNIT_EXPECT_EQ(test, rds_rdma_mr_expose(&fake->dev.mrs, &fake->region), -EIO);
	put_page(page);
}

static void key_that_cannot_be_destroyed_keeps_its_pages(struct kunit *test)
{
	struct page *page = open_keyq(test);
	struct fake *fake = test->priv;

	fake->post_error = -ENOMEM;
	fake->dereg_error = -EIO;
	KUNIT_EXPECT_EQ(test, rds_rdma_mr_expose(&fake->dev.mrs, &fake->region), -ENOMEM);
	KUNIT_ASSERT_EQ(test, page_ref_count(page), 2);
	put_page(page);
	put_page(page);
}

static void expose(struct kunit *test, struct rds_mr *region)
{
	struct fake *fake = test->priv;

	spin_lock_init(&region->lock);
	fake->completions++;
	KUNIT_ASSERT_EQ(test, rds_rdma_mr_expose(&fake->dev.mrs, region), 0);
}

static void registration_reaps_the_invalidation_before_it(struct kunit *test)
{
	struct page *page = open_keyq(test);
	struct fake *fake = test->priv;
	struct rds_mr next = { .pins = fake->region.pins };

	expose(test, &fake->region);
	KUNIT_EXPECT_TRUE(test, rds_rdma_mr_retire(&fake->region));
	KUNIT_EXPECT_EQ(test, fake->nr_posts, 2);

	fake->completions++;
	expose(test, &next);
	KUNIT_EXPECT_EQ(test, fake->nr_keys, 2);
	rds_rdma_mr_revoke(&fake->region);
	KUNIT_EXPECT_EQ(test, fake->nr_posts, 3);
	KUNIT_EXPECT_EQ(test, fake->nr_arms, 0);
	KUNIT_EXPECT_EQ(test, fake->dev.mrs.read_only.count, 1);

	fake->completions++;
	rds_rdma_mr_revoke(&next);
	put_page(page);
}

static const struct loss_case {
	const char *name;
	unsigned int completions;
} losses[] = {
	{ "lost", 0 },
	{ "failed", 1 },
};

KUNIT_ARRAY_PARAM_DESC(losses, losses, name);

static void retired_key_is_not_taken_for_dead(struct kunit *test)
{
	const struct loss_case *c = test->param_value;
	struct page *page = open_keyq(test);
	struct fake *fake = test->priv;

	expose(test, &fake->region);
	KUNIT_EXPECT_TRUE(test, rds_rdma_mr_retire(&fake->region));
	fake->completions = c->completions;
	fake->status = IB_WC_GENERAL_ERR;

	rds_rdma_mr_revoke(&fake->region);
	KUNIT_EXPECT_EQ(test, fake->nr_keys, 0);
	KUNIT_EXPECT_TRUE(test, fake->key_outlived_qp);
	put_page(page);
}

static void device_goes_under_a_retired_key(struct kunit *test)
{
	struct page *page = open_keyq(test);
	struct fake *fake = test->priv;

	expose(test, &fake->region);
	KUNIT_EXPECT_TRUE(test, rds_rdma_mr_retire(&fake->region));
	kunit_release_action(test, close_mrs, &fake->dev.mrs);
	KUNIT_EXPECT_EQ(test, fake->nr_keys, 0);
	KUNIT_EXPECT_TRUE(test, fake->key_outlived_qp);

	rds_rdma_mr_revoke(&fake->region);
	KUNIT_EXPECT_EQ(test, fake->nr_posts, 2);
	put_page(page);
}

static const struct refusal_case {
	const char *name;
	int error;
	bool writable;
	unsigned int attempts;
	bool doubted;
} refusals[] = {
	{ "EIO", -EIO, true, 2, false },
	{ "ENOMEM", -ENOMEM, true, 1, false },
	{ "EINVAL, read-only", -EINVAL, false, 1, false },
	{ "EINVAL", -EINVAL, true, 2, true },
};

KUNIT_ARRAY_PARAM_DESC(refusals, refusals, name);

/* An attempt without atomics that succeeded would turn them off for good. */
static void failing_device_is_no_lack_of_atomics(struct kunit *test)
{
	const struct refusal_case *c = test->param_value;
	struct page *page = open_keyq(test);
	struct fake *fake = test->priv;

	fake->post_error = c->error;
	fake->region.pins.writable = c->writable;
	KUNIT_EXPECT_LT(test, rds_rdma_mr_expose(&fake->dev.mrs, &fake->region), 0);
	KUNIT_EXPECT_EQ(test, fake->nr_attempts, c->attempts);
	KUNIT_EXPECT_EQ(test, fake->atomics_doubted, c->doubted);
	KUNIT_EXPECT_TRUE(test, fake->dev.mrs.serves_atomics);
	KUNIT_EXPECT_EQ(test, fake->nr_keys, 0);
	put_page(page);
}

static void destroy_id(void *data)
{
	struct rdma_cm_id *id = data;

	id->device = NULL;
	rdma_destroy_id(id);
}

static int device_init(struct kunit *test)
{
	struct fake *fake = kunit_kzalloc(test, sizeof(*fake), GFP_KERNEL);
	struct rdma_cm_id *id;

	KUNIT_ASSERT_NOT_NULL(test, fake);
	if (!ib_uses_virt_dma(&fake->ibdev))
		kunit_skip(test, "needs CONFIG_INFINIBAND_VIRT_DMA");
	id = rdma_rig_create_id(NULL);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, id);
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, destroy_id, id), 0);

	strscpy(fake->ibdev.name, "kunit");
	fake->ibdev.ops = fake_ops;
	fake->ibdev.port_data = &fake->port;
	fake->pd.device = &fake->ibdev;
	fake->pd.res.kern_name = KBUILD_MODNAME;
	fake->dev.ibdev = &fake->ibdev;
	fake->dev.pd = &fake->pd;
	fake->ibdev.attrs.device_cap_flags = IB_DEVICE_MEM_MGT_EXTENSIONS;
	fake->ibdev.attrs.page_size_cap = PAGE_SIZE;
	fake->ibdev.attrs.max_fast_reg_page_list_len = 1;
	fake->dev.caps = rds_rdma_adapter_caps(&fake->ibdev);
	rds_rdma_mrs_init(&fake->dev.mrs, &fake->pd, &fake->dev.caps);
	fake->dev.mrs.keyq.timeout = HZ / 20;
	fake->dev.mrs.serves_atomics = true;
	id->device = &fake->ibdev;
	fake->rl.id = id;
	fake->rl.tx.dev = &fake->dev;
	test->priv = fake;
	return 0;
}

static struct kunit_case device_cases[] = {
	KUNIT_CASE_PARAM(only_sound_drivers_are_asked_to_send_inline, drivers_gen_params),
	KUNIT_CASE(lack_of_memory_lowers_no_inline_size),
	KUNIT_CASE_PARAM(keys_list_pages_that_the_adapter_takes, pages_gen_params),
	KUNIT_CASE_PARAM(queue_pair_ends_whatever_the_adapter_does, flushes_gen_params),
	KUNIT_CASE(lost_registration_times_out_with_its_key_dead),
	KUNIT_CASE(key_that_cannot_be_destroyed_keeps_its_pages),
	KUNIT_CASE(registration_reaps_the_invalidation_before_it),
	KUNIT_CASE_PARAM(retired_key_is_not_taken_for_dead, losses_gen_params),
	KUNIT_CASE(device_goes_under_a_retired_key),
	KUNIT_CASE_PARAM(failing_device_is_no_lack_of_atomics, refusals_gen_params),
	{}
};

static struct kunit_suite device_suite = {
	.name = "rds_rdma_device",
	.init = device_init,
	.test_cases = device_cases,
};

kunit_test_suite(device_suite);
