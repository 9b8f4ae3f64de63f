/* SPDX-License-Identifier: GPL-2.0 */
/* The names of sockets, and the addresses that they are bound to. */
#ifndef _RDS_BIND_H
#define _RDS_BIND_H

#include "sock.h"

/* bind.c */
int rds_name_read(struct rds_sock *rs, struct rds_endpoint *ep, const void *name, int len);
int rds_name_write(struct rds_sock *rs, const struct rds_endpoint *ep, void *name);
void rds_unbind(struct rds_sock *rs);
struct rds_sock *rds_bind_lookup(struct rds_net *rn, const struct rds_endpoint *ep);
int rds_bind_net_init(struct rds_net *rn);

/* address.c */
bool rds_address_holds(struct rds_stream *stream);
void rds_address_bound(struct rds_net *rn, const struct rds_endpoint *local);
void rds_address_net_init(struct rds_net *rn);
void rds_address_net_exit(struct rds_net *rn);
void rds_address_watch(void);
void rds_address_unwatch(void);

#endif /* _RDS_BIND_H */
