/* SPDX-License-Identifier: GPL-2.0 */
/* One real stream with one link, for a target to play the peer of. */
#ifndef _FUZZ_CORE_H
#define _FUZZ_CORE_H

#include "conn/conn.h"

extern struct rds_stream *stream;
extern struct rds_link *stream_link;

void core_start(void);
void core_send(u16 sport, u16 dport, int op_type, bool silent);
struct rds_message *core_send_ops(u16 sport, u16 dport, struct rds_op *ops, bool silent);
void core_transmit(void);
void core_complete(int status);
void core_refuse(u16 port);
void core_relink(void);
void core_check(void);
void core_stop(void);

/* kernel.c */
extern unsigned int nr_blocks;
/* Optional: told of each operation that is finished. */
extern void (*core_op_ends)(const struct rds_op *op, int status);
/* The allocation that fails, counted from 1; or 0. */
extern unsigned int fail_nth;

#endif /* _FUZZ_CORE_H */
