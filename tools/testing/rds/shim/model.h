/* SPDX-License-Identifier: GPL-2.0 */
/* The shim for the model, with sizes that keep a state small. */
#ifndef _SHIM_MODEL_H
#define _SHIM_MODEL_H

#include "rdma.h"

#include <net/rds/message.h>
#include <net/rds/wire.h>

/* No port of the model is above 63, so a congestion map can be one word. */
#undef RDS_CONG_MAP_LEN
#define RDS_CONG_MAP_LEN	8
#undef RDS_MSG_CHUNK
#define RDS_MSG_CHUNK		RDS_CONG_MAP_LEN

/* Just enough for what precedes the refusals, which may thus need another frame. */
#ifndef LONG_FRAMES
#undef RDS_ITEMS_MAX_LEN
#define RDS_ITEMS_MAX_LEN	48
#endif

#endif /* _SHIM_MODEL_H */
