// SPDX-License-Identifier: GPL-2.0
/*
 * What an adapter can do for us. Its attributes tell most of that. The rest is
 * known only from its driver's source, and to try would cost a warning or a link.
 * No other file names a driver. See Documentation/networking/rds/adapters.rst.
 */

#include <kunit/visibility.h>
#include <net/rds/memory.h>

#include "adapter.h"

static bool has_ib_cm(const struct ib_device *ibdev)
{
	u32 port;

	rdma_for_each_port(ibdev, port)
		if (rdma_cap_ib_cm(ibdev, port))
			return true;
	return false;
}

/* Return: why RDS cannot use @ibdev, as far as its attributes tell; or NULL. */
const char *rds_rdma_adapter_unfit(const struct ib_device *ibdev)
{
	if (!ibdev->kverbs_provider)
		return "its driver has no verbs for the kernel";
	/* iWARP cannot retry a SEND that finds no buffer, which RDS relies on. */
	if (ibdev->node_type != RDMA_NODE_IB_CA || !has_ib_cm(ibdev))
		return "it is neither InfiniBand nor RoCE";
	if (ibdev->attrs.max_send_sge < RDS_RDMA_NR_SGE)
		return "it cannot gather a header and a payload";
	return NULL;
}

/* Pinned pages are scattered, so a key cannot list larger ones. */
static void choose_key_pages(struct rds_rdma_caps *caps, const struct ib_device_attr *attrs)
{
	unsigned long sizes = attrs->page_size_cap & GENMASK(PAGE_SHIFT, 0);

	if (!sizes || !(attrs->device_cap_flags & IB_DEVICE_MEM_MGT_EXTENSIONS))
		return;
	caps->key_page_size = rounddown_pow_of_two(sizes);
	caps->key_pages = min_t(u32, RDS_MR_MAX_PAGES * (PAGE_SIZE / caps->key_page_size),
				attrs->max_fast_reg_page_list_len);
}

struct rds_rdma_caps rds_rdma_adapter_caps(const struct ib_device *ibdev)
{
	const struct ib_device_attr *attrs = &ibdev->attrs;
	enum rdma_driver_id driver = ibdev->ops.driver_id;
	struct rds_rdma_caps caps = {
		.send_sge = min_t(u32, attrs->max_send_sge, RDS_RDMA_SEND_SGE),
		.recv_sge = min_t(u32, attrs->max_recv_sge, RDS_RDMA_NR_SGE),
		/* hns refuses a level that is no Ethernet priority; others cut it. */
		.sl_mask = driver == RDMA_DRIVER_HNS ? 0x07 : 0x0f,
		/* Others grant an inline size, and some then garble what is sent so. */
		.inlines = driver == RDMA_DRIVER_MLX5 || driver == RDMA_DRIVER_RXE,
		.invalidates = driver != RDMA_DRIVER_HNS,
		.drains = driver != RDMA_DRIVER_OCRDMA,
		/* mlx5 announces them, but posts them only for programs. */
		.atomics = attrs->atomic_cap != IB_ATOMIC_NONE && driver != RDMA_DRIVER_MLX5,
		/* All others that announce them refuse or garble the request. */
		.masked_atomics = attrs->masked_atomic_cap != IB_ATOMIC_NONE &&
				  driver == RDMA_DRIVER_MLX4,
	};

	caps.read_sge = min_t(u32, caps.send_sge, attrs->max_sge_rd ?: U32_MAX);
	choose_key_pages(&caps, attrs);
	return caps;
}
EXPORT_SYMBOL_IF_KUNIT(rds_rdma_adapter_caps);
