/* SPDX-License-Identifier: GPL-2.0 */
/* Included ahead of every source file: the newest kernel's API on older ones. */
#ifndef _RDS_COMPAT_H
#define _RDS_COMPAT_H

/*
 * Sysctl handlers never wrote to their table, so declare them as they are now.
 * This must be the first to include that header.
 */
#ifndef HAVE_CONST_SYSCTL
#define proc_handler(...) proc_handler(const __VA_ARGS__)
#define proc_dointvec(...) proc_dointvec(const __VA_ARGS__)
#define proc_dointvec_minmax(...) proc_dointvec_minmax(const __VA_ARGS__)
#define proc_douintvec_minmax(...) proc_douintvec_minmax(const __VA_ARGS__)
#define proc_doulongvec_minmax(...) proc_doulongvec_minmax(const __VA_ARGS__)
#include <linux/sysctl.h>
#undef proc_handler
#undef proc_dointvec
#undef proc_dointvec_minmax
#undef proc_douintvec_minmax
#undef proc_doulongvec_minmax
#endif

#ifndef HAVE_SOCKADDR_UNSIZED
#define sockaddr_unsized sockaddr
#endif

/* The flag is a hint: without it, sendmsg() copies the pages. */
#ifndef HAVE_MSG_SPLICE_PAGES
#define MSG_SPLICE_PAGES 0
#endif

#ifndef HAVE_QUOTED_IMPORT_NS
#include <linux/module.h>
#undef MODULE_IMPORT_NS
#define MODULE_IMPORT_NS(ns) MODULE_INFO(import_ns, ns)
#endif

/*
 * Such a kernel looks at the end of the socket, which is where we keep it. The
 * offset goes to a member that proto_register() overwrites.
 */
#ifndef HAVE_IPV6_PINFO_OFFSET
#define ipv6_pinfo_offset inuse_idx
#endif

/* The two are alike while no command has both a doit and a dumpit. */
#ifndef HAVE_GENL_SPLIT_OPS
#define genl_split_ops genl_ops
#define split_ops ops
#define n_split_ops n_ops
#endif

/*
 * A bit that such a kernel ignores. It accepts the options that we would
 * refuse, and rds_sock_is_restricted() then stops the socket.
 */
#ifndef HAVE_CUSTOM_SOCKOPT
#define SOCK_CUSTOM_SOCKOPT 6
#endif

#ifndef HAVE_MEMCG_FROM_SK
#define mem_cgroup_from_sk(sk) ((sk)->sk_memcg)
#endif

/* There, a port's bucket has the list of owners itself. */
#ifndef HAVE_BHASH_NODE
#define for_each_bind2_bucket(tb2, tb) \
	for (tb2 = container_of(&(tb)->owners, typeof(*tb2), owners); tb2; tb2 = NULL)
#endif

/* There, the pages are held by references. */
#ifndef HAVE_EXTRACT_PAGES
#define iov_iter_extract_will_pin(iter) false
#define iov_iter_extract_pages(iter, pages, size, count, flags, offset) \
	iov_iter_get_pages2(iter, *(pages), size, count, offset)
#endif

/* Any device will do that is never registered. */
#ifndef HAVE_NETDEV_DUMMY
#define alloc_netdev_dummy(size) alloc_netdev(size, "dummy#", NET_NAME_UNKNOWN, ether_setup)
#endif

#include <linux/overflow.h>
#ifndef struct_size_t
#define struct_size_t(type, member, count) struct_size((type *)NULL, member, count)
#endif

#ifndef __counted_by
#define __counted_by(...)
#endif

#ifndef HAVE_RXE_NETNS
#include "rxe.h"
#endif

#ifndef HAVE_NS_ACTIVE
#include "netns.h"
#endif

#ifndef HAVE_ALLOC_OBJ
#include "alloc.h"
#endif

#ifndef HAVE_REQUIRE_COHERENT
#include "dma.h"
#endif

#ifndef HAVE_SYSCTL_SIZE
#include "sysctl.h"
#endif

/* For rds_rdma alone, under either form of its name, as they include much. */
#define kmod_rds_rdma 1
#define rds_rdma 1
#if __is_defined(__KBUILD_MODNAME)
#undef rds_rdma
#ifndef HAVE_CM_NODE_TYPE
#include "cm.h"
#endif
#ifndef HAVE_REQUIRE_COHERENT
#include "odp.h"
#endif
#endif
#undef rds_rdma
#undef kmod_rds_rdma

#endif /* _RDS_COMPAT_H */
