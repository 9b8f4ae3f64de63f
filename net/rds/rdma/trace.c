// SPDX-License-Identifier: GPL-2.0
/* The tracepoints of the RDMA transport. */

#include "rdma.h"

#define CREATE_TRACE_POINTS
#include <trace/events/rds_rdma.h>
