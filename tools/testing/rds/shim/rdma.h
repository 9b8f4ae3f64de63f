/* SPDX-License-Identifier: GPL-2.0 */
/* As much of RDMA-CM as the event handler uses. model/rdma.c provides it. */
#ifndef _SHIM_RDMA_H
#define _SHIM_RDMA_H

#include "kernel.h"

#define PROT_SOCK	1024

enum rdma_cm_event_type {
	RDMA_CM_EVENT_ADDR_RESOLVED,
	RDMA_CM_EVENT_ADDR_ERROR,
	RDMA_CM_EVENT_ROUTE_RESOLVED,
	RDMA_CM_EVENT_ROUTE_ERROR,
	RDMA_CM_EVENT_CONNECT_REQUEST,
	RDMA_CM_EVENT_CONNECT_ERROR,
	RDMA_CM_EVENT_UNREACHABLE,
	RDMA_CM_EVENT_REJECTED,
	RDMA_CM_EVENT_ESTABLISHED,
	RDMA_CM_EVENT_DISCONNECTED,
	RDMA_CM_EVENT_DEVICE_REMOVAL,
	RDMA_CM_EVENT_ADDR_CHANGE,
};

enum {
	IB_CM_REJ_TIMEOUT = 4,
	IB_CM_REJ_INVALID_SERVICE_ID = 8,
	IB_CM_REJ_CONSUMER_DEFINED = 28,
};

struct rdma_conn_param {
	const void *private_data;
	u8 private_data_len;
	u8 responder_resources;
	u8 initiator_depth;
	u32 qp_num;
};

struct rdma_cm_event {
	enum rdma_cm_event_type event;
	int status;
	struct {
		struct rdma_conn_param conn;
	} param;
};

struct rdma_cm_id {
	struct ib_device *device;
	void *context;
	unsigned int channel;
	struct {
		struct {
			struct sockaddr_storage src_addr, dst_addr;
			struct {
				struct net *net;
				int bound_dev_if;
			} dev_addr;
		} addr;
	} route;
};

int rdma_reject(struct rdma_cm_id *id, const void *data, u8 len, u8 reason);

/* The model has its own way to resolve. */
#define rdma_resolve_route(id, ms)	0

/* What the transport's headers mention */

/* Only counters are per-CPU. */
#define DECLARE_PER_CPU(type, name)	extern u64 name

enum dma_data_direction { DMA_BIDIRECTIONAL, DMA_TO_DEVICE };

enum { RDMA_NODE_RNIC = 4 };

struct ib_device {
	u8 node_type;
	struct {
		u32 max_fast_reg_page_list_len;
	} attrs;
};

enum ib_wc_status { IB_WC_WR_FLUSH_ERR = 5 };

struct ib_event_handler {};

/* Nothing here posts a request, and a link's would fill the model's heap. */
struct ib_sge {
	u8 addr, length, lkey;
};

struct ib_send_wr {
	int opcode;
};

struct ib_rdma_wr {
	struct ib_send_wr wr;
};

struct ib_atomic_wr {
	struct ib_send_wr wr;
};

struct ib_cq { void *cq_context; };
struct ib_wc { int status; };
struct napi_struct {};
typedef struct {} call_single_data_t;
struct ib_mr;
struct ib_qp_init_attr;
struct ib_send_wr;

#endif /* _SHIM_RDMA_H */
