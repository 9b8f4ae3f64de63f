/* SPDX-License-Identifier: GPL-2.0 */
/* The shim for the fuzzers, with sizes that keep a run short. */
#ifndef _SHIM_FUZZ_H
#define _SHIM_FUZZ_H

#include "kernel.h"

#include <net/rds/wire.h>

#undef RDS_SERVE_CHUNK
#define RDS_SERVE_CHUNK		2048U

#endif /* _SHIM_FUZZ_H */
