/* SPDX-License-Identifier: GPL-2.0 */
/* The address family, and the system calls that af_rds.c routes to their files. */
#ifndef _RDS_CALLS_H
#define _RDS_CALLS_H

#include "sock.h"

int rds_sock_family_init(void);
void rds_sock_family_exit(void);
int rds_sock_net_init(struct rds_net *rn);
void rds_sock_net_exit(struct rds_net *rn);

int rds_bind(struct socket *sock, struct sockaddr_unsized *name, int len);
int rds_connect(struct socket *sock, struct sockaddr_unsized *name, int len, int flags);
int rds_getname(struct socket *sock, struct sockaddr *name, int peer);
int rds_sendmsg(struct socket *sock, struct msghdr *mh, size_t len);
int rds_recvmsg(struct socket *sock, struct msghdr *mh, size_t len, int flags);
__poll_t rds_poll(struct file *file, struct socket *sock, poll_table *wait);
int rds_setsockopt(struct socket *sock, int level, int name, sockptr_t val, unsigned int len);
int rds_getsockopt(struct socket *sock, int level, int name, char __user *val,
		   int __user *lenp);
int rds_set_rcvlowat(struct sock *sk, int bytes);
int rds_ioctl(struct socket *sock, unsigned int cmd, unsigned long arg);

#endif /* _RDS_CALLS_H */
