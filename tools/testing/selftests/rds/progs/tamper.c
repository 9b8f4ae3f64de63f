// SPDX-License-Identifier: GPL-2.0
/*
 * For LD_PRELOAD: make RDS seem faulty to "rdsctl selftest", as RDS_TAMPER says.
 *
 *   flip, drop, double   the third datagram of 100 bytes or more that goes by sendto()
 *   hang                 for ever, at that datagram
 *   short                a transfer of 256 bytes lacks its last
 *   add                  a fetch-and-add adds one too many
 *   open                 a read-only region is writable
 *   escape               the name of the kernel begins with an escape character
 */

#include <dlfcn.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include <linux/rds_ext.h>

#define VICTIM		3
#define MIN_LEN		100

static bool is_mode(const char *name)
{
	return !strcmp(getenv("RDS_TAMPER") ?: "", name);
}

ssize_t sendto(int fd, const void *data, size_t len, int flags, __CONST_SOCKADDR_ARG to,
	       socklen_t to_len)
{
	typeof(sendto) *real = dlsym(RTLD_NEXT, "sendto");
	static const char zeros[MIN_LEN];
	static unsigned int count;
	socklen_t size = sizeof(int);
	ssize_t sent;
	int domain;

	/* A ping has only zeros. */
	if (getsockopt(fd, SOL_SOCKET, SO_DOMAIN, &domain, &size) || domain != AF_RDS ||
	    len < MIN_LEN || !memcmp(data, zeros, MIN_LEN))
		return real(fd, data, len, flags, to, to_len);
	if (count + 1 == VICTIM) {
		/* A second attempt would tamper again. */
		flags &= ~MSG_DONTWAIT;
		while (is_mode("hang"))
			pause();
		if (is_mode("flip"))
			((uint8_t *)data)[len - 1] ^= 1;
		if (is_mode("double"))
			real(fd, data, len, flags, to, to_len);
		if (is_mode("drop")) {
			count++;
			return len;
		}
	}
	sent = real(fd, data, len, flags, to, to_len);
	count += sent >= 0;
	return sent;
}

static void shorten(const struct rds_rdma_args *args)
{
	struct rds_iovec *local = (void *)(uintptr_t)args->local_vec_addr;

	if (args->remote_vec.bytes == 256)
		local[args->nr_local - 1].bytes--;
}

static void add_escape(const struct iovec *payload)
{
	static const char key[] = "\"kernel\":\"", escape[] = "\\u001b";
	char *at = memmem(payload->iov_base, payload->iov_len, key, strlen(key));

	if (at)
		memcpy(at + strlen(key), escape, strlen(escape));
}

ssize_t sendmsg(int fd, const struct msghdr *msg, int flags)
{
	typeof(sendmsg) *real = dlsym(RTLD_NEXT, "sendmsg");
	struct cmsghdr *cmsg = CMSG_FIRSTHDR(msg);
	int type = cmsg && cmsg->cmsg_level == SOL_RDS ? cmsg->cmsg_type : 0;
	void *args = type ? CMSG_DATA(cmsg) : NULL;

	if (type == RDS_CMSG_RDMA_ARGS && is_mode("short"))
		shorten(args);
	if (type == RDS_CMSG_ATOMIC_FADD && is_mode("add"))
		((struct rds_atomic_args *)args)->fadd.add++;
	if (type == RDS_CMSG_RDMA_MAP && is_mode("open"))
		((struct rds_get_mr_args *)args)->flags &= ~RDS_RDMA_READ_ONLY;
	if (is_mode("escape"))
		add_escape(msg->msg_iov);
	return real(fd, msg, flags);
}
