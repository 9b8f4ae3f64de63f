/* SPDX-License-Identifier: GPL-2.0 */
/* What the cases of rds_abi share. */
#ifndef RDS_SELFTEST_ABI_H
#define RDS_SELFTEST_ABI_H

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <linux/sockios.h>

#include "control.h"
#include "datagram.h"
#include "genl.h"
#include "pins.h"

#include "kselftest_harness.h"

/* A case's own alarm comes first, so that its teardown still runs. */
#undef TEST_TIMEOUT_DEFAULT
#define TEST_TIMEOUT_DEFAULT	(3 * patience_ms() / 1000)

/* The running case, so that helpers can use the harness's checks. */
static struct __test_metadata *_metadata;

extern bool over_tcp;
/* With the extensions off, a zero-copy send over TCP copies. */
bool lends_pages(void);
/* With them on, the CPU does the operations that no device can. */
bool serves(void);

#define TRANSPORT	(over_tcp ? RDS_TRANS_TCP : RDS_TRANS_IB)

const char *errno_name(int error);
bool keep_waiting(const char *file, int line, const char *text, bool done);

/* A system call fails with @error, or succeeds if that is 0. */
#define EXPECT_ERRNO(call, error) do {					\
	int _got = (long)(call) == -1 ? errno : 0, _want = (error);	\
									\
	EXPECT_EQ(_got, _want)						\
		TH_LOG("%s gave %s, not %s", #call, errno_name(_got),	\
		       errno_name(_want));				\
} while (0)

/* Poll until @truth holds. A time-out ends the case. */
#define AWAIT(truth) \
	do {} while (keep_waiting(__FILE__, __LINE__, #truth, truth))

/* Known differences from mainline. Each @id is a row of the table in
 * Documentation/networking/rds/api.rst, which lists just these.
 */
bool mainline(const char *id);
long differs(const char *id, long ours, long theirs);

/* Run @run in a further process, whose failures count for this case. */
void in_child(void (*run)(void));
/* How often to repeat a call that might leak. */
int repeats(void);
/* Set net.rds.@name until the case ends. */
void set_sysctl(const char *name, long value);

/* Helpers */

/* How long to watch for something that must not happen. */
#define GLANCE_MS	50
#define PAGE		((size_t)getpagesize())
#define BAD_POINTER	((void *)8)
#define TRANS_LOOP	3
#define NOBODY		65534

/* All with port 0. Those from own4 to peer_ll are on this node's RDMA device,
 * or at the two ends of a veth pair. The absent ones are neighbours that never
 * answer.
 */
extern union addr own4, peer4, own6, peer6, own_ll, peer_ll, lo4, lo6;
extern union addr absent4, other_absent4, absent6;
extern uint8_t payload[RDS_MAX_DATAGRAM + 1];

void addresses_init(void);
union addr mapped(const union addr *v4);

int unbound(void);
int preset(int transport);
/* In the namespace that has the address. */
int bound(const union addr *local);
/* A socket that has no connection to peer4 yet. */
int bound_cold(void);
int try_bind(int fd, union addr local);
int try_connect(int fd, union addr peer);
union addr name_of(int fd);
bool name_is(const union addr *name, socklen_t len, const union addr *want);

int try_option(int fd, int name, int value);
int get_option(int fd, int level, int name);
int get_ioctl(int fd, unsigned long request);
void set_send_timeout(int fd, int ms);
int cancel(int fd, const union addr *to);

ssize_t send_to(int fd, const union addr *to, size_t len, int flags);
ssize_t send_cmsg(int fd, const union addr *to, size_t len, int type,
		  const void *data, size_t size);
/* For the absent: over TCP, mainline makes a blocking send wait for its peer. */
ssize_t post(int fd, const union addr *to, size_t len);
ssize_t send_zerocopy(int fd, const union addr *to, const void *data, size_t len,
		      uint32_t cookie);
/* Receive and discard a datagram; returns its length. */
ssize_t take(int fd, int flags);
/* All events that are pending now. */
int events(int fd);
void await_readable(int fd);
/* A socket whose send buffer is full of a datagram for absent4, port 9. */
int full_socket(void);
/* The same with eight buffers' worth, which leaves nothing for any other peer. */
int jammed_socket(void);

struct pair {
	int tx, rx;
	union addr from, to;
	uint8_t tos;
};

/* Two sockets, with their connection up. */
struct pair pair_open(const union addr *from, const union addr *to, uint8_t tos);
/* From own4 to peer4. */
struct pair pair_wire(void);
struct pair pair_loop(void);
/* A pair with a connection of its own, for cases that break it. */
struct pair pair_private(void);
/* Returns once all that was sent from tx has been dealt with at rx. */
void pair_settle(const struct pair *p);
uint8_t unused_tos(void);

#define CONGESTED_RCV	4096

/* Congest rx with one datagram. Taking that ends the congestion. */
void pair_congest(const struct pair *p);
/* Asks with an empty datagram from another socket. */
bool pair_congested(const struct pair *p);

/* Queue a write to absent4 and cancel it, which raises a status at once. */
void cancel_write(int fd, uint64_t token, uint64_t flags);
/* Make a socket readable with a status, or with a zero-copy completion. */
void raise_notice(int fd);
/* Wait for a status, which must come alone. */
int take_status(int fd, uint64_t token);
/* Register memory at rx and pass the cookie to tx. */
rds_rdma_cookie_t pair_map(const struct pair *p, void *start, size_t len,
			   uint64_t flags);
/* An operation from tx with an empty datagram; returns its status. */
int pair_transfer(const struct pair *p, rds_rdma_cookie_t cookie,
		  uint64_t offset, void *local, size_t len, uint64_t flags);

int bound_tcp(const union addr *local);
/* The socket is of no use afterwards. */
void check_generic_options(int fd);

/* A writable page, followed by an unmapped one. */
void *page_before_hole(void);
void *read_only_page(void);
bool all_bytes(const void *start, size_t len, uint8_t value);

/* Call @run from another thread, once this one sleeps in a system call. */
void when_asleep(void (*run)(void *), void *arg);
void interrupt_when_asleep(void);
/* The same under SA_RESTART; @run follows when it has gone back to sleep. */
void restart_when_asleep(void (*run)(void *), void *arg);
/* Until those calls have returned, and no longer use their arguments. */
void await_actions(void);

void drop_privileges(void);
void enter_new_netns(void);
/* How many records of an RDS6_INFO_* message list have this name. */
int count_messages(int query, const union addr *local);
int count_connections(const union addr *local);
int count_streams(const union addr *local, const union addr *peer);
struct in6_addr wide(const union addr *addr);
/* A counter of own4's namespace and peer4's together. */
uint64_t counter_total(const char *name);

/* Two namespaces for TCP (network.c) */

/* Make a new pair, and move to the near one. */
void network_create(void);
/* Lose every packet that the end with this address sends. */
void network_mute(const union addr *end);
void network_unmute(const union addr *end);
/* A near address that has no connection. */
union addr unused_address(void);

int netns_visit(const union addr *addr);
void netns_leave(int home);

/* Evaluate @value in the namespace of @addr; for NULL, where rds_abi started. */
#define AT(addr, value) ({						\
	int _home = netns_visit(addr);					\
	__auto_type _result = (value);					\
									\
	netns_leave(_home);						\
	_result;							\
})

#endif
