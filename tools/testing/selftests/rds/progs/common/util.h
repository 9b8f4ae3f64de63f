/* SPDX-License-Identifier: GPL-2.0 */
/* What the test programs share. On failure, these print why and exit. */
#ifndef RDS_SELFTEST_UTIL_H
#define RDS_SELFTEST_UTIL_H

#include <err.h>
#include <errno.h>
#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/socket.h>

#include <linux/rds.h>

#define ARRAY_SIZE(array)	(sizeof(array) / sizeof(*(array)))

#define EXIT_USAGE		2
#define RDS_MAX_DATAGRAM	(1024U * 1024)

union addr {
	struct sockaddr sa;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

/* @text is a numeric address; a link-local one ends in "%interface". */
union addr addr_parse(const char *text, uint16_t port);
union addr addr_with_port(const union addr *addr, uint16_t port);
socklen_t addr_len(const union addr *addr);
uint16_t addr_port(const union addr *addr);
/* Compares family, address and port. */
bool addr_equal(const union addr *a, const union addr *b);

/* Bind a new socket. It uses the transport that $RDS_TRANSPORT names: "rdma",
 * "tcp", or the kernel's choice if that is "any" or unset. Loopback addresses
 * are always left to the kernel. Closing it discards what it has queued, so that
 * a test leaves nothing for the next.
 */
int rds_open(const union addr *local);
/* Below 0 for the kernel's default. */
void rds_set_linger(int fd, int seconds);
void rds_set_tos(int fd, uint8_t tos);
/* Set the limits as RDS applies them, overriding the sysctls if allowed to. */
void rds_set_sndbuf(int fd, int bytes);
void rds_set_rcvbuf(int fd, int bytes);

/* Fetch an RDS_INFO_* list into memory that the caller frees. */
void *rds_get_info(int query, size_t record_size, size_t *count);

void set_int_option(int fd, int level, int name, int value);
void set_receive_timeout(int fd, int ms);
void start_thread(void *(*run)(void *), void *arg);
unsigned long parse_number(const char *text, unsigned long max);
void *xzalloc(size_t size);
uint64_t now_ms(void);
/* How long to wait for something that must happen: $RDS_WAIT seconds. */
int patience_ms(void);

#endif
