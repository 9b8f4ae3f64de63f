// SPDX-License-Identifier: GPL-2.0
/* What the files under test call, but from no function that an input reaches. */

#include <stdlib.h>

#define UNREACHED(name) void name(void) { abort(); }

UNREACHED(rds_conn_get)
UNREACHED(rds_conn_put)
UNREACHED(rds_conn_wait_removed)
UNREACHED(rds_manager_event)
UNREACHED(rds_msg_append)
UNREACHED(rds_msg_zeroed)
UNREACHED(rds_op_run_locally)
UNREACHED(rds_path_frame_next)
UNREACHED(rds_pieces_last)
UNREACHED(rds_pieces_next)
UNREACHED(rds_site_vouch)
