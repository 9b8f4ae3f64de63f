// SPDX-License-Identifier: GPL-2.0
/*
 * What an adapter can do for us. Its attributes tell most of that. The rest is
 * known only from its driver's source, and to try would cost a warning or a link.
 * No other file names a driver. See Documentation/networking/rds/adapters.rst.
 */

#include <kunit/visibility.h>
#include <linux/moduleparam.h>
#include <net/rds/transport.h>
#include <rdma/ib_mad.h>

#include "adapter.h"

static bool unsafe_paging;
module_param(unsafe_paging, bool, 0444);
MODULE_PARM_DESC(unsafe_paging, "For tests: use Soft-RoCE's on-demand paging, which corrupts data");

/* Off, since a socket would no longer reach those peers that have only TCP. */
bool rds_rdma_iwarp;

static bool has_ib_cm(const struct ib_device *ibdev)
{
	u32 port;

	rdma_for_each_port(ibdev, port)
		if (rdma_cap_ib_cm(ibdev, port))
			return true;
	return false;
}

static void ignore_mad(struct ib_mad_agent *agent, struct ib_mad_send_wc *wc)
{
}

/*
 * A move between namespaces destroys a device's management queue pair, and Soft-RoCE
 * refuses to make a second. The CM still binds its addresses, but can send nothing.
 */
static bool has_lost_gsi(struct ib_device *ibdev)
{
	struct ib_mad_agent *agent;

	if (ibdev->ops.driver_id != RDMA_DRIVER_RXE)
		return false;
	agent = ib_register_mad_agent(ibdev, rdma_start_port(ibdev), IB_QPT_GSI, NULL, 0,
				      ignore_mad, NULL, NULL, 0);
	if (IS_ERR(agent))
		return PTR_ERR(agent) == -ENODEV;
	ib_unregister_mad_agent(agent);
	return false;
}

/* Return: why RDS cannot use @ibdev, as far as it tells; or NULL. */
const char *rds_rdma_adapter_unfit(struct ib_device *ibdev)
{
	if (!ibdev->kverbs_provider)
		return "its driver has no verbs for the kernel";
	if (rds_rdma_is_iwarp(ibdev)) {
		if (!rds_rdma_iwarp)
			return "it is iWARP, which needs rds_rdma.iwarp=1";
		/* It cannot retry a SEND that finds no buffer, so it needs credits. */
		if (!rds_extensions_enabled())
			return "it is iWARP, which needs rds.extensions=1";
	} else if (ibdev->node_type != RDMA_NODE_IB_CA || !has_ib_cm(ibdev)) {
		return "it is none of InfiniBand, RoCE and iWARP";
	}
	if (ibdev->attrs.max_send_sge < RDS_RDMA_NR_SGE)
		return "it cannot gather a header and a payload";
	if (has_lost_gsi(ibdev))
		return "it has lost its management queue pair; make it anew";
	return NULL;
}

static bool has_rxe_device(const struct net *net)
{
	struct ib_device *ibdev = NULL;
	struct net_device *netdev;

	rcu_read_lock();
	for_each_netdev_rcu(net, netdev) {
		ibdev = ib_device_get_by_netdev(netdev, RDMA_DRIVER_RXE);
		if (ibdev)
			break;
	}
	rcu_read_unlock();
	if (ibdev)
		ib_device_put(ibdev);
	return ibdev;
}

/*
 * Can @ibdev carry traffic for the interfaces that it has in @net? Soft-RoCE gives
 * GIDs to all, but has its UDP sockets only where one of its devices was made.
 */
bool rds_rdma_adapter_reaches(const struct ib_device *ibdev, const struct net *net)
{
	if (!rdma_dev_access_netns(ibdev, net))
		return false;
	if (net_eq(net, &init_net))
		return true;
	/* Its drivers route and connect in the initial namespace. */
	if (rds_rdma_is_iwarp(ibdev))
		return false;
	return ibdev->ops.driver_id != RDMA_DRIVER_RXE || has_rxe_device(net);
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

static void find_paging(struct rds_rdma_caps *caps, const struct ib_device *ibdev)
{
	u32 opcodes = ibdev->attrs.odp_caps.per_transport_caps.rc_odp_caps;

	/* mlx5 means to tell the kernel that receives cannot fault, but clears this bit. */
	if (ibdev->ops.driver_id == RDMA_DRIVER_MLX5)
		opcodes |= IB_ODP_SUPPORT_READ;
	caps->pages = ibdev->attrs.kernel_cap_flags & IBK_ON_DEMAND_PAGING &&
		      opcodes & IB_ODP_SUPPORT_READ && opcodes & IB_ODP_SUPPORT_WRITE;
	caps->pages_atomics = opcodes & IB_ODP_SUPPORT_ATOMIC;

	/* Soft-RoCE copies each packet at the start of a page, whatever its offset. */
	if (ibdev->ops.driver_id == RDMA_DRIVER_RXE) {
		caps->pages &= unsafe_paging;
		caps->pages_in_place = true;
	}
}

struct rds_rdma_caps rds_rdma_adapter_caps(const struct ib_device *ibdev)
{
	const struct ib_device_attr *attrs = &ibdev->attrs;
	enum rdma_driver_id driver = ibdev->ops.driver_id;
	bool iwarp = rds_rdma_is_iwarp(ibdev);
	struct rds_rdma_caps caps = {
		.send_sge = min_t(u32, attrs->max_send_sge, RDS_RDMA_SEND_SGE),
		.recv_sge = min_t(u32, attrs->max_recv_sge, RDS_RDMA_NR_SGE),
		/* Others grant an inline size, and some then garble what is sent so. */
		.inlines = driver == RDMA_DRIVER_MLX5 || driver == RDMA_DRIVER_RXE,
		.invalidates = driver != RDMA_DRIVER_HNS,
		.drains = driver != RDMA_DRIVER_OCRDMA,
		.iwarp = iwarp,
		.splices = driver == RDMA_DRIVER_SIW,
		/* mlx5 announces them, but posts them only for programs. */
		.atomics = attrs->atomic_cap != IB_ATOMIC_NONE && driver != RDMA_DRIVER_MLX5 &&
			   !iwarp,
		/* All others that announce them refuse or garble the request. */
		.masked_atomics = attrs->masked_atomic_cap != IB_ATOMIC_NONE &&
				  driver == RDMA_DRIVER_MLX4,
	};

	caps.read_sge = min_t(u32, caps.send_sge, attrs->max_sge_rd ?: U32_MAX);
	if (!iwarp)
		choose_key_pages(&caps, attrs);
	find_paging(&caps, ibdev);
	return caps;
}
EXPORT_SYMBOL_IF_KUNIT(rds_rdma_adapter_caps);
