/* SPDX-License-Identifier: GPL-2.0 */
/* Datagrams with control messages. Calls return what their system call does. */
#ifndef RDS_SELFTEST_DATAGRAM_H
#define RDS_SELFTEST_DATAGRAM_H

#include "util.h"

#include <linux/rds_ext.h>

/* What a receive buffer holds where the kernel has not written. */
#define UNTOUCHED	0xee

struct datagram {
	struct msghdr hdr;
	struct iovec iov;
	union addr name;
	uint64_t control[64];
	uint8_t data[512];
};

/* For sendmsg(); @to may be NULL. */
void datagram_out(struct datagram *d, const union addr *to, const void *data,
		  size_t len);
struct cmsghdr *datagram_add(struct datagram *d, int type, const void *data,
			     size_t len);
/* For recvmsg(), into @d->data. */
void datagram_in(struct datagram *d);
ssize_t datagram_receive(int fd, struct datagram *d, int flags);
/* The data of a control message that has exactly this length, or NULL. */
void *datagram_find(struct datagram *d, int level, int type, size_t len);
int datagram_count_cmsgs(struct datagram *d);

struct rds_get_mr_args region_args(const void *start, size_t len,
				   rds_rdma_cookie_t *cookie, uint64_t flags);
int region_free(int fd, rds_rdma_cookie_t cookie, uint64_t flags);

struct rds_iovec vector(const void *start, size_t len);
struct rds_rdma_args rdma_args(rds_rdma_cookie_t cookie, uint64_t offset,
			       const struct rds_iovec *local, size_t count,
			       uint64_t flags);
/* The target hangs up after it refuses an operation, and that news can be first. */
bool status_is_refusal(int status);

/* Page-aligned, zeroed, and shared with children. */
void *pages_alloc(size_t bytes);
/* Soft-RoCE pages on demand only where the address fits a cookie. */
#define DAX_LOW		((void *)0x20000000)
/* A new file with no name, in the folder $DAX. */
int dax_file(size_t bytes);
/* Shared and writable. @at may be NULL. */
void *dax_map(int file, size_t bytes, void *at);
/* As pages_alloc(), but from such a file if $DAX is set. */
void *arena_alloc(size_t bytes, void *at);
void fill_random(void *start, size_t len, uint64_t seed);

#endif
