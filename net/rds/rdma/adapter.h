/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _RDS_RDMA_ADAPTER_H
#define _RDS_RDMA_ADAPTER_H

#include <rdma/ib_verbs.h>

#include "frame.h"

/* A header and a fragment: the least that a SEND needs, and the most for a receive. */
#define RDS_RDMA_NR_SGE		2
/* Enough for a header and a large fragment in single pages; transfers use them too. */
#define RDS_RDMA_SEND_SGE	(1 + (1 << RDS_RDMA_LARGE_ORDER))

/**
 * struct rds_rdma_caps - what an adapter and its driver do for us; constant
 * @key_page_size: of the pages that a key lists; no larger than PAGE_SIZE
 * @key_pages: how many of them a key lists; 0 if there can be no regions
 * @send_sge: gather entries of a SEND or a WRITE
 * @read_sge: scatter entries of a READ
 * @recv_sge: scatter entries of a receive
 * @inlines: SENDs can be inline
 * @invalidates: a key can be invalidated, and so be used again
 * @drains: a queue pair in error takes requests, to flush them
 * @iwarp: a completion tells nothing of the peer, and keys need a link; so the CPU
 *	serves all operations
 * @splices: it may read an unsignaled SEND's bytes even after later completions
 * @atomics: we can post atomics
 * @masked_atomics: and masked ones
 * @pages: a key can page on demand, for reads and writes
 * @pages_atomics: and for the peer's atomics
 * @pages_in_place: such a key takes each address for the user's own
 */
struct rds_rdma_caps {
	u32 key_page_size;
	u32 key_pages;
	u8 send_sge;
	u8 read_sge;
	u8 recv_sge;
	bool inlines;
	bool invalidates;
	bool drains;
	bool iwarp;
	bool splices;
	bool atomics;
	bool masked_atomics;
	bool pages;
	bool pages_atomics;
	bool pages_in_place;
};

extern bool rds_rdma_iwarp;

static inline bool rds_rdma_is_iwarp(const struct ib_device *ibdev)
{
	return ibdev && ibdev->node_type == RDMA_NODE_RNIC;
}

const char *rds_rdma_adapter_unfit(struct ib_device *ibdev);
bool rds_rdma_adapter_reaches(const struct ib_device *ibdev, const struct net *net);
struct rds_rdma_caps rds_rdma_adapter_caps(const struct ib_device *ibdev);

#endif /* _RDS_RDMA_ADAPTER_H */
