// SPDX-License-Identifier: GPL-2.0
/*
 * One profile for each family of drivers. The comments name the source of each
 * value in Linux 7.3, under drivers/infiniband/hw/ and the profile's folder.
 * A limit that only the firmware knows stays Soft-RoCE's.
 */

#include <linux/sizes.h>

#include "strict.h"

#define OP(name)	BIT_ULL(IB_WR_##name)
#define MASKED		(OP(MASKED_ATOMIC_CMP_AND_SWP) | OP(MASKED_ATOMIC_FETCH_AND_ADD))
#define ATOMICS		(OP(ATOMIC_CMP_AND_SWP) | OP(ATOMIC_FETCH_AND_ADD) | MASKED)

const struct profile strict_profiles[] = {
	{
		.name		= "mlx5",
		.driver		= RDMA_DRIVER_MLX5,
		.read_sge	= 30,		/* main.c mlx5_ib_query_device() */
		.refused	= ATOMICS,	/* wr.c handle_qpt_rc() */
	}, {
		/* It has masked atomics, which Soft-RoCE cannot play. */
		.name		= "mlx4",
		.driver		= RDMA_DRIVER_MLX4,
		.read_sge	= 30,		/* main.c mlx4_ib_query_device() */
		.key_pages	= 511,		/* mr.c mlx4_ib_alloc_mr() */
		.no_inline	= true,		/* qp.c set_kernel_sq_size() */
	}, {
		/*
		 * The third generation. It takes pages of 4 KiB, 2 MiB and 1 GiB,
		 * and any other size for 4 KiB. On a host with pages of 4 KiB the
		 * first is scaled, to be what it is to one with pages of 16 KiB.
		 */
		.name		= "irdma",
		.driver		= RDMA_DRIVER_IRDMA,
		.send_sge	= 14,		/* ig3rdma_hw.c ig3rdma_init_hw() */
		.recv_sge	= 14,
		.read_sge	= 14,
		.page_sizes	= (PAGE_SHIFT > 12 ? SZ_4K : SZ_1K) | SZ_2M | SZ_1G,
						/* ctrl.c irdma_sc_mr_fast_register() */
		.key_pages	= 262144,	/* verbs.c irdma_query_device() */
		.claims_masked	= true,
		.refused	= MASKED,	/* verbs.c irdma_post_send() */
	}, {
		.name		= "bnxt_re",
		.driver		= RDMA_DRIVER_BNXT_RE,
		.send_sge	= 6,		/* qplib_sp.c bnxt_qplib_get_dev_attr() */
		.recv_sge	= 6,
		.read_sge	= 6,
		.key_pages	= 512,		/* ib_verbs.c bnxt_re_query_device() */
		.claims_masked	= true,
		.refused	= MASKED,	/* ib_verbs.c bnxt_re_post_send() */
		.no_inline	= true,		/* ib_verbs.c bnxt_re_copy_inline_data() */
	}, {
		/* HIP09. */
		.name		= "hns",
		.driver		= RDMA_DRIVER_HNS,
		.key_pages	= 512,		/* hns_roce_mr.c hns_roce_alloc_mr() */
		.max_sl		= 7,		/* hns_roce_hw_v2.c check_sl_valid() */
		.refused	= OP(LOCAL_INV) | MASKED,
						/* hns_roce_hw_v2.c set_rc_opcode() */
		.no_inline	= true,		/* hns_roce_hw_v2.c fill_ext_sge_inl_data() */
	}, {
		.name		= "hns_hip08",
		.driver		= RDMA_DRIVER_HNS,
		.max_sl		= 7,
		.refused	= OP(REG_MR) | OP(LOCAL_INV) | MASKED,
		.no_inline	= true,
		.no_keys	= true,		/* hns_roce_main.c hns_roce_query_device() */
	}, {
		.name		= "qedr",
		.driver		= RDMA_DRIVER_QEDR,
		.send_sge	= 4,		/* verbs.c qedr_query_device() */
		.recv_sge	= 4,
		.read_sge	= 4,
		.refused	= MASKED,	/* verbs.c __qedr_post_send() */
		/* The firmware first hears of it at RTR: qed_roce_modify_qp() in qed. */
		.no_early_flush	= true,
	}, {
		/* In RoCE mode. */
		.name		= "erdma",
		.driver		= RDMA_DRIVER_ERDMA,
		.send_sge	= 6,		/* erdma_verbs.c erdma_qp_validate_cap() */
		.recv_sge	= 1,		/* erdma_qp.c erdma_post_recv_one() */
		.read_sge	= 1,		/* erdma_qp.c erdma_push_one_sqe() */
		.refused	= MASKED,
		.key_pages	= 512,		/* erdma_verbs.c erdma_query_device() */
	}, {
		/* Linux 6.12 has no name for this driver. */
		.name		= "ionic",
		.driver		= RDMA_DRIVER_UNKNOWN,
		.send_sge	= 8,		/* ionic_ibdev.c ionic_query_device() */
		.recv_sge	= 8,
		.read_sge	= 8,
		.claims_masked	= true,
		.refused	= MASKED,	/* ionic_datapath.c ionic_prep_one_rc() */
	}, {
		.name		= "ocrdma",
		.driver		= RDMA_DRIVER_OCRDMA,
		.no_atomics	= true,		/* ocrdma_verbs.c ocrdma_query_device() */
		.refused	= ATOMICS,	/* ocrdma_verbs.c ocrdma_post_send() */
		.no_late_post	= true,		/* there, and ocrdma_post_recv() */
	}, {
		.name		= "vmw_pvrdma",
		.driver		= RDMA_DRIVER_VMW_PVRDMA,
		.key_pages	= 128,		/* pvrdma_verbs.c pvrdma_query_device() */
		.claims_masked	= true,
		/* It posts them without their address and operands. */
		.refused	= MASKED,	/* pvrdma_qp.c pvrdma_post_send() */
		.no_inline	= true,		/* pvrdma_qp.c pvrdma_set_sq_size() */
	}, {
		.name		= "mana",
		.driver		= RDMA_DRIVER_MANA,
		.no_atomics	= true,		/* main.c mana_ib_query_device() */
		.no_keys	= true,
		.no_rc		= true,		/* qp.c mana_ib_create_rc_qp() */
	}, {
		.name		= "efa",
		.driver		= RDMA_DRIVER_EFA,
		.no_verbs	= true,		/* efa_main.c efa_dev_ops */
	},
	{}
};
