// SPDX-License-Identifier: GPL-2.0
/* The tracepoints of the core. */

#include "stats.h"

#define CREATE_TRACE_POINTS
#include <trace/events/rds.h>
