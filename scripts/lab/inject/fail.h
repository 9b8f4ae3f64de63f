/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The lab includes this ahead of every file of the RDMA transport, so that each
 * CM and verbs call that can fail does so on demand. fail_function cannot: many
 * of these calls are inline, and none has ALLOW_ERROR_INJECTION().
 */
#ifndef _RDS_RDMA_FAIL_H
#define _RDS_RDMA_FAIL_H

#include <rdma/ib_cache.h>
#include <rdma/ib_verbs.h>
#include <rdma/rdma_cm.h>

bool rds_rdma_should_fail(const char *call, const char *caller);

#define FAIL_WITH(result, call, ...) \
	(rds_rdma_should_fail(#call, __func__) ? (result) : call(__VA_ARGS__))
#define FAIL_INT(...)	FAIL_WITH(-ENOMEM, __VA_ARGS__)
#define FAIL_PTR(...)	FAIL_WITH(ERR_PTR(-ENOMEM), __VA_ARGS__)

#define __ib_alloc_pd(...)		FAIL_PTR(__ib_alloc_pd, __VA_ARGS__)
#define __ib_create_cq(...)		FAIL_PTR(__ib_create_cq, __VA_ARGS__)
#define __rdma_create_kernel_id(...)	FAIL_PTR(__rdma_create_kernel_id, __VA_ARGS__)
#define ib_alloc_mr(...)		FAIL_PTR(ib_alloc_mr, __VA_ARGS__)
#define ib_create_qp(...)		FAIL_PTR(ib_create_qp, __VA_ARGS__)
#define ib_dma_map_sgtable_attrs(...)	FAIL_INT(ib_dma_map_sgtable_attrs, __VA_ARGS__)
#define ib_dma_mapping_error(...)	FAIL_INT(ib_dma_mapping_error, __VA_ARGS__)
#define ib_map_mr_sg(...)		FAIL_INT(ib_map_mr_sg, __VA_ARGS__)
#define ib_modify_qp(...)		FAIL_INT(ib_modify_qp, __VA_ARGS__)
#define ib_poll_cq(...)			FAIL_INT(ib_poll_cq, __VA_ARGS__)
#define ib_post_recv(...)		FAIL_INT(ib_post_recv, __VA_ARGS__)
#define ib_post_send(...)		FAIL_INT(ib_post_send, __VA_ARGS__)
#define ib_query_port(...)		FAIL_INT(ib_query_port, __VA_ARGS__)
#define ib_register_client(...)		FAIL_INT(ib_register_client, __VA_ARGS__)
#define ib_req_notify_cq(...)		FAIL_INT(ib_req_notify_cq, __VA_ARGS__)
#define rdma_accept(...)		FAIL_INT(rdma_accept, __VA_ARGS__)
#define rdma_bind_addr(...)		FAIL_INT(rdma_bind_addr, __VA_ARGS__)
#define rdma_connect(...)		FAIL_INT(rdma_connect, __VA_ARGS__)
#define rdma_connect_locked(...)	FAIL_INT(rdma_connect_locked, __VA_ARGS__)
#define rdma_create_qp(...)		FAIL_INT(rdma_create_qp, __VA_ARGS__)
#define rdma_disconnect(...)		FAIL_INT(rdma_disconnect, __VA_ARGS__)
#define rdma_read_gid_l2_fields(...)	FAIL_INT(rdma_read_gid_l2_fields, __VA_ARGS__)
#define rdma_reject(...)		FAIL_INT(rdma_reject, __VA_ARGS__)
#define rdma_resolve_addr(...)		FAIL_INT(rdma_resolve_addr, __VA_ARGS__)
#define rdma_resolve_route(...)		FAIL_INT(rdma_resolve_route, __VA_ARGS__)
#define rdma_set_afonly(...)		FAIL_INT(rdma_set_afonly, __VA_ARGS__)
#define rdma_set_reuseaddr(...)		FAIL_INT(rdma_set_reuseaddr, __VA_ARGS__)

#ifdef HAVE_CM_NODE_TYPE
#define rdma_listen(...)		FAIL_INT(rdma_listen, __VA_ARGS__)
#else
#define compat_listen(...)		FAIL_INT(compat_listen, __VA_ARGS__)
#endif

#endif /* _RDS_RDMA_FAIL_H */
