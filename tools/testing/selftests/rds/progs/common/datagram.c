// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "datagram.h"

void datagram_out(struct datagram *d, const union addr *to, const void *data,
		  size_t len)
{
	memset(d->control, 0, sizeof(d->control));
	d->iov = (struct iovec){ (void *)data, len };
	d->hdr = (struct msghdr){
		.msg_iov = &d->iov,
		.msg_iovlen = 1,
		.msg_control = d->control,
	};
	if (to) {
		d->name = *to;
		d->hdr.msg_name = &d->name;
		d->hdr.msg_namelen = addr_len(to);
	}
}

struct cmsghdr *datagram_add(struct datagram *d, int type, const void *data,
			     size_t len)
{
	struct cmsghdr *cmsg = (void *)d->control + d->hdr.msg_controllen;

	d->hdr.msg_controllen += CMSG_SPACE(len);
	if (d->hdr.msg_controllen > sizeof(d->control))
		errx(EXIT_FAILURE, "too many control messages");
	cmsg->cmsg_len = CMSG_LEN(len);
	cmsg->cmsg_level = SOL_RDS;
	cmsg->cmsg_type = type;
	memcpy(CMSG_DATA(cmsg), data, len);
	return cmsg;
}

void datagram_in(struct datagram *d)
{
	memset(d, UNTOUCHED, sizeof(*d));
	d->iov = (struct iovec){ d->data, sizeof(d->data) };
	d->hdr = (struct msghdr){
		.msg_name = &d->name,
		.msg_namelen = sizeof(d->name),
		.msg_iov = &d->iov,
		.msg_iovlen = 1,
		.msg_control = d->control,
		.msg_controllen = sizeof(d->control),
	};
}

ssize_t datagram_receive(int fd, struct datagram *d, int flags)
{
	ssize_t ret;

	datagram_in(d);
	ret = recvmsg(fd, &d->hdr, flags);
	if (ret < 0)
		d->hdr.msg_controllen = 0;
	return ret;
}

void *datagram_find(struct datagram *d, int level, int type, size_t len)
{
	for (struct cmsghdr *c = CMSG_FIRSTHDR(&d->hdr); c; c = CMSG_NXTHDR(&d->hdr, c))
		if (c->cmsg_level == level && c->cmsg_type == type &&
		    c->cmsg_len == CMSG_LEN(len))
			return CMSG_DATA(c);
	return NULL;
}

int datagram_count_cmsgs(struct datagram *d)
{
	int count = 0;

	for (struct cmsghdr *c = CMSG_FIRSTHDR(&d->hdr); c; c = CMSG_NXTHDR(&d->hdr, c))
		count++;
	return count;
}

struct rds_iovec vector(const void *start, size_t len)
{
	return (struct rds_iovec){ (uintptr_t)start, len };
}

struct rds_get_mr_args region_args(const void *start, size_t len,
				   rds_rdma_cookie_t *cookie, uint64_t flags)
{
	return (struct rds_get_mr_args){ vector(start, len), (uintptr_t)cookie, flags };
}

int region_free(int fd, rds_rdma_cookie_t cookie, uint64_t flags)
{
	struct rds_free_mr_args args = { cookie, flags };

	return setsockopt(fd, SOL_RDS, RDS_FREE_MR, &args, sizeof(args));
}

struct rds_rdma_args rdma_args(rds_rdma_cookie_t cookie, uint64_t offset,
			       const struct rds_iovec *local, size_t count,
			       uint64_t flags)
{
	struct rds_rdma_args args = {
		.cookie = cookie,
		.remote_vec.addr = offset,
		.local_vec_addr = (uintptr_t)local,
		.nr_local = count,
		.flags = flags,
	};

	while (count--)
		args.remote_vec.bytes += local[count].bytes;
	return args;
}

bool status_is_refusal(int status)
{
	return status == RDS_RDMA_REMOTE_ERROR || status == RDS_RDMA_DROPPED;
}

void *pages_alloc(size_t bytes)
{
	void *start = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
			   MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	if (start == MAP_FAILED)
		err(EXIT_FAILURE, "mmap");
	return start;
}

int dax_file(size_t bytes)
{
	int file = open(getenv("DAX") ?: "", O_TMPFILE | O_RDWR, 0600);

	if (file < 0 || ftruncate(file, bytes))
		err(EXIT_FAILURE, "make a file in $DAX");
	return file;
}

void *dax_map(int file, size_t bytes, void *at)
{
	void *start = mmap(at, bytes, PROT_READ | PROT_WRITE,
			   MAP_SHARED | (at ? MAP_FIXED_NOREPLACE : 0), file, 0);

	if (start == MAP_FAILED)
		err(EXIT_FAILURE, "mmap");
	return start;
}

void *arena_alloc(size_t bytes, void *at)
{
	return getenv("DAX") ? dax_map(dax_file(bytes), bytes, at) : pages_alloc(bytes);
}

void fill_random(void *start, size_t len, uint64_t seed)
{
	for (uint8_t *byte = start; len--; byte++) {
		seed = seed * 6364136223846793005ULL + 1442695040888963407ULL;
		*byte = seed >> 56;
	}
}
