// SPDX-License-Identifier: GPL-2.0
/* The counters and tracepoints of the RDMA transport. */

#include "negotiate.h"
#include "stats.h"

#define CREATE_TRACE_POINTS
#include <trace/events/rds_rdma.h>

DEFINE_PER_CPU(u64, rds_rdma_counters[RDS_RDMA_NR_COUNTERS]);
