/* SPDX-License-Identifier: GPL-2.0 */
/* Such a kernel pages on demand even where peers would then see stale bytes. */
#ifndef _RDS_COMPAT_ODP_H
#define _RDS_COMPAT_ODP_H

#include <rdma/ib_verbs.h>

static inline struct ib_mr *compat_reg_user_mr(struct ib_pd *pd, u64 start, u64 length, u64 iova,
					       int access)
{
	if (!ib_uses_virt_dma(pd->device) && compat_dma_always_syncs(pd->device->dma_device))
		return ERR_PTR(-EOPNOTSUPP);
	return ib_reg_user_mr(pd, start, length, iova, access);
}

#define ib_reg_user_mr compat_reg_user_mr

#endif /* _RDS_COMPAT_ODP_H */
