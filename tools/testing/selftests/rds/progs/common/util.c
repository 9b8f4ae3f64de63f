// SPDX-License-Identifier: GPL-2.0
#include <netdb.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#include "util.h"

union addr addr_parse(const char *text, uint16_t port)
{
	struct addrinfo hints = { .ai_flags = AI_NUMERICHOST }, *found;
	union addr addr = {};
	int ret;

	ret = getaddrinfo(text, NULL, &hints, &found);
	if (ret)
		errx(EXIT_USAGE, "%s: %s", text, gai_strerror(ret));
	memcpy(&addr, found->ai_addr, found->ai_addrlen);
	freeaddrinfo(found);
	return addr_with_port(&addr, port);
}

union addr addr_with_port(const union addr *addr, uint16_t port)
{
	union addr copy = *addr;

	if (copy.sa.sa_family == AF_INET)
		copy.v4.sin_port = htons(port);
	else
		copy.v6.sin6_port = htons(port);
	return copy;
}

socklen_t addr_len(const union addr *addr)
{
	if (addr->sa.sa_family == AF_INET)
		return sizeof(addr->v4);
	return sizeof(addr->v6);
}

uint16_t addr_port(const union addr *addr)
{
	if (addr->sa.sa_family == AF_INET)
		return ntohs(addr->v4.sin_port);
	return ntohs(addr->v6.sin6_port);
}

bool addr_equal(const union addr *a, const union addr *b)
{
	if (a->sa.sa_family != b->sa.sa_family || addr_port(a) != addr_port(b))
		return false;
	if (a->sa.sa_family == AF_INET)
		return a->v4.sin_addr.s_addr == b->v4.sin_addr.s_addr;
	return IN6_ARE_ADDR_EQUAL(&a->v6.sin6_addr, &b->v6.sin6_addr);
}

static bool addr_is_loopback(const union addr *addr)
{
	if (addr->sa.sa_family == AF_INET)
		return ntohl(addr->v4.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
	return IN6_IS_ADDR_LOOPBACK(&addr->v6.sin6_addr);
}

static int rds_socket(void)
{
	int fd = socket(AF_RDS, SOCK_SEQPACKET, 0);

	if (fd < 0)
		err(EXIT_FAILURE, "socket(AF_RDS)");
	return fd;
}

static void rds_set_transport(int fd, const char *name)
{
	if (!name || !strcmp(name, "any"))
		return;
	if (!strcmp(name, "rdma"))
		set_int_option(fd, SOL_RDS, SO_RDS_TRANSPORT, RDS_TRANS_IB);
	else if (!strcmp(name, "tcp"))
		set_int_option(fd, SOL_RDS, SO_RDS_TRANSPORT, RDS_TRANS_TCP);
	else
		errx(EXIT_USAGE, "unknown transport: %s", name);
}

int rds_open(const union addr *local)
{
	int fd = rds_socket();

	rds_set_linger(fd, 0);
	if (!addr_is_loopback(local))
		rds_set_transport(fd, getenv("RDS_TRANSPORT"));
	if (bind(fd, &local->sa, addr_len(local)))
		err(EXIT_FAILURE, "bind to port %u", addr_port(local));
	return fd;
}

void rds_set_linger(int fd, int seconds)
{
	struct linger linger = { .l_onoff = seconds >= 0, .l_linger = seconds };

	if (setsockopt(fd, SOL_SOCKET, SO_LINGER, &linger, sizeof(linger)))
		err(EXIT_FAILURE, "SO_LINGER");
}

void rds_set_tos(int fd, uint8_t tos)
{
	if (ioctl(fd, SIOCRDSSETTOS, &tos))
		err(EXIT_FAILURE, "SIOCRDSSETTOS");
}

/* The socket layer doubles the value, and RDS halves it again. */
static void set_buffer(int fd, int forced, int plain, int bytes)
{
	if (setsockopt(fd, SOL_SOCKET, forced, &bytes, sizeof(bytes)))
		set_int_option(fd, SOL_SOCKET, plain, bytes);
}

void rds_set_sndbuf(int fd, int bytes)
{
	set_buffer(fd, SO_SNDBUFFORCE, SO_SNDBUF, bytes);
}

void rds_set_rcvbuf(int fd, int bytes)
{
	set_buffer(fd, SO_RCVBUFFORCE, SO_RCVBUF, bytes);
}

void *rds_get_info(int query, size_t record_size, size_t *count)
{
	int ret, fd = rds_socket();
	void *records = NULL;
	socklen_t len = 0;

	/* ENOSPC comes with the size needed, but the list may grow again. */
	while ((ret = getsockopt(fd, SOL_RDS, query, records, &len)) < 0) {
		if (errno != ENOSPC)
			err(EXIT_FAILURE, "info query %d", query);
		free(records);
		records = xzalloc(len);
	}
	if (len && ((size_t)ret != record_size || len % record_size))
		errx(EXIT_FAILURE, "info query %d: %u bytes in records of %d",
		     query, len, ret);
	close(fd);
	*count = len / record_size;
	return records;
}

void set_int_option(int fd, int level, int name, int value)
{
	if (setsockopt(fd, level, name, &value, sizeof(value)))
		err(EXIT_FAILURE, "setsockopt(%d, %d, %d)", level, name, value);
}

void set_receive_timeout(int fd, int ms)
{
	struct timeval limit = { ms / 1000, ms % 1000 * 1000 };

	if (setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof(limit)))
		err(EXIT_FAILURE, "SO_RCVTIMEO");
}

void start_thread(void *(*run)(void *), void *arg)
{
	pthread_t thread;

	errno = pthread_create(&thread, NULL, run, arg);
	if (errno)
		err(EXIT_FAILURE, "pthread_create");
	pthread_detach(thread);
}

unsigned long parse_number(const char *text, unsigned long max)
{
	unsigned long value;
	char *end;

	errno = 0;
	value = strtoul(text, &end, 0);
	if (errno || end == text || *end || value > max)
		errx(EXIT_USAGE, "%s: not a number from 0 to %lu", text, max);
	return value;
}

void *xzalloc(size_t size)
{
	void *memory = calloc(1, size ?: 1);

	if (!memory)
		err(EXIT_FAILURE, "calloc");
	return memory;
}

uint64_t now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000ULL + now.tv_nsec / 1000000;
}

int patience_ms(void)
{
	return parse_number(getenv("RDS_WAIT") ?: "120", 86400) * 1000;
}
