// SPDX-License-Identifier: GPL-2.0
/* Fail the first of something during a piece of work, then the second, and so on
 * until the work ends untouched: rds_inject LOCAL SECOND_LOCAL PEER STEP...
 *
 * The work must succeed all the same, or give ENOMEM and succeed the next time.
 * The peer runs "serve". Connections are tried from the second local address,
 * which leaves the first one's in peace for requests to the peer.
 */
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "control.h"
#include "datagram.h"
#include "injector.h"
#include "script.h"

#define PORT		4700
#define FAILING		"rds_rdma: failing"
#define ECHO_BYTES	20000
#define REGION_BYTES	(3 * 4096)

/* What is not one of these is echoed. */
struct request {
	enum { CALL_BACK = 1, MAP } kind;
	uint32_t tos;
};

struct stage {
	const char *name;
	/* Returns false, with errno set, if a call has failed. */
	bool (*attempt)(void);
	/* Before each attempt, and with no fault armed. */
	void (*prepare)(void);
	/* Likewise after a success: has a fault that it hid left a mark? */
	void (*verify)(void);
};

static union addr local, second, peer;
static int main_fd, log_fd, trial_fd = -1;
static uint8_t tos;
static uint8_t *memory;
static rds_rdma_cookie_t peer_cookie;
static const char *module_path, *module_name;
static char module_options[32];

static int open_patient(const union addr *addr, uint8_t its_tos)
{
	int fd = rds_open(addr);

	if (its_tos)
		rds_set_tos(fd, its_tos);
	set_receive_timeout(fd, patience_ms());
	return fd;
}

static bool send_to(int fd, const union addr *to, const void *data, size_t len)
{
	return sendto(fd, data, len, 0, &to->sa, addr_len(to)) >= 0;
}

/* Whatever was accepted must come, so no error here is excused. */
static void expect(int fd, const void *data, size_t len)
{
	static uint8_t got[ECHO_BYTES + 1];
	ssize_t ret = recv(fd, got, sizeof(got), 0);

	if (ret < 0)
		err(EXIT_FAILURE, "receive");
	if ((size_t)ret != len || memcmp(got, data, len))
		errx(EXIT_FAILURE, "a datagram is damaged, lost or repeated");
}

static bool try_bind(void)
{
	int fd = socket(AF_RDS, SOCK_SEQPACKET, 0), id = -1, error;
	union addr any_port = addr_with_port(&local, 0);
	socklen_t len = sizeof(id);
	bool done;

	done = fd >= 0 && !bind(fd, &any_port.sa, addr_len(&any_port)) &&
	       !getsockopt(fd, SOL_RDS, SO_RDS_TRANSPORT, &id, &len);
	error = errno;
	close(fd);
	if (done && id != RDS_TRANS_IB)
		errx(EXIT_FAILURE, "bind has quietly taken transport %d", id);
	errno = error;
	return done;
}

/* RDMA gets a new connection each time. TCP has no TOS, and gets a new link. */
static void new_connection(void)
{
	close(trial_fd);
	link_reset(&second, NULL, 0);
	tos = tos % UINT8_MAX + 1;
	trial_fd = open_patient(&second, tos);
}

static bool try_dial(void)
{
	union addr ping = addr_with_port(&peer, 0);

	if (!send_to(trial_fd, &ping, NULL, 0))
		return false;
	expect(trial_fd, "", 0);
	return true;
}

static bool try_accept(void)
{
	struct request request = { CALL_BACK, tos };

	if (!send_to(main_fd, &peer, &request, sizeof(request)))
		return false;
	expect(trial_fd, &request, sizeof(request));
	return true;
}

static bool try_send(void)
{
	static const size_t sizes[] = { 100, ECHO_BYTES };
	static uint64_t serial;

	for (unsigned int i = 0; i < ARRAY_SIZE(sizes); i++) {
		fill_random(memory, 64, ++serial);
		if (!send_to(main_fd, &peer, memory, sizes[i]))
			return false;
		expect(main_fd, memory, sizes[i]);
	}
	return true;
}

static bool try_register(void)
{
	rds_rdma_cookie_t cookie;
	struct rds_get_mr_args args = region_args(memory, REGION_BYTES, &cookie, 0);

	if (setsockopt(trial_fd, SOL_RDS, RDS_GET_MR, &args, sizeof(args))) {
		/* That stands for a failed DMA mapping. */
		errno = errno == EBUSY ? ENOMEM : errno;
		return false;
	}
	if (region_free(trial_fd, cookie, RDS_RDMA_INVALIDATE))
		err(EXIT_FAILURE, "RDS_FREE_MR");
	return true;
}

static bool load(void)
{
	int fd = open(module_path, O_RDONLY), error;

	if (fd < 0)
		err(EXIT_FAILURE, "%s", module_path);
	error = syscall(SYS_finit_module, fd, module_options, 0) ? errno : 0;
	close(fd);
	/* That is how proto_register() says it. */
	errno = error == ENOBUFS ? ENOMEM : error;
	return !error;
}

static void unload(void)
{
	if (syscall(SYS_delete_module, module_name, O_NONBLOCK))
		err(EXIT_FAILURE, "cannot remove %s", module_name);
}

/* Whatever is made for the first region of a device is made again. */
static void reload_transport(void)
{
	close(trial_fd);
	unload();
	if (!load())
		err(EXIT_FAILURE, "%s", module_path);
	trial_fd = open_patient(&second, 0);
}

static void fetch_cookie(void)
{
	struct request request = { .kind = MAP };

	if (!peer_cookie && (!send_to(main_fd, &peer, &request, sizeof(request)) ||
			     recv(main_fd, &peer_cookie, sizeof(peer_cookie), 0) < 0))
		err(EXIT_FAILURE, "ask for a cookie");
}

static bool operate(int fd, const union addr *to, int type, const void *args,
		    size_t len)
{
	struct rds_rdma_notify *status;
	struct datagram d;

	datagram_out(&d, to, NULL, 0);
	datagram_add(&d, type, args, len);
	if (sendmsg(fd, &d.hdr, 0) < 0)
		return false;
	if (datagram_receive(fd, &d, 0) < 0)
		err(EXIT_FAILURE, "receive a status");
	status = datagram_find(&d, SOL_RDS, RDS_CMSG_RDMA_STATUS, sizeof(*status));
	if (!status || status->status == RDS_RDMA_REMOTE_ERROR)
		errx(EXIT_FAILURE, "an operation has no fitting status");
	/* An operation is not retried, so a status is its way to fail. */
	errno = ENOMEM;
	return status->status == RDS_RDMA_SUCCESS;
}

static bool try_operate(void)
{
	uint64_t flags = RDS_RDMA_NOTIFY_ME | RDS_RDMA_SILENT;
	struct rds_iovec out = vector(memory, REGION_BYTES);
	struct rds_iovec in = vector(memory + REGION_BYTES, REGION_BYTES);
	struct rds_rdma_args write = rdma_args(peer_cookie, 0, &out, 1,
					       flags | RDS_RDMA_READWRITE);
	struct rds_rdma_args read = rdma_args(peer_cookie, 0, &in, 1, flags);
	struct rds_atomic_args add = {
		.cookie = peer_cookie,
		.local_addr = in.addr,
		.flags = flags,
	};

	fill_random(memory, REGION_BYTES, now_ms());
	if (!operate(main_fd, &peer, RDS_CMSG_RDMA_ARGS, &write, sizeof(write)) ||
	    !operate(main_fd, &peer, RDS_CMSG_RDMA_ARGS, &read, sizeof(read)) ||
	    !operate(main_fd, &peer, RDS_CMSG_ATOMIC_FADD, &add, sizeof(add)))
		return false;
	if (memcmp(memory, memory + REGION_BYTES, REGION_BYTES))
		errx(EXIT_FAILURE, "what was read is not what was written");
	return true;
}

static bool try_list(void)
{
	for (int query = RDS_INFO_FIRST; query <= RDS_INFO_LAST; query++) {
		socklen_t len = 2 * ECHO_BYTES;

		if (getsockopt(main_fd, SOL_RDS, query, memory, &len) < 0 &&
		    errno != ENOPROTOOPT && errno != ENOSPC)
			return false;
	}
	return true;
}

static bool try_namespace(void)
{
	return !unshare(CLONE_NEWNET);
}

static void verify_load(void)
{
	if (!strcmp(module_name, "rds_rdma") && !try_bind())
		err(EXIT_FAILURE, "the module has loaded, but bind");
	unload();
}

/* A failure that passes must not be taken for a lack of the device. */
static void verify_atomics(void)
{
	struct rds_atomic_args add = {
		.local_addr = (uintptr_t)memory + REGION_BYTES,
		.flags = RDS_RDMA_NOTIFY_ME | RDS_RDMA_SILENT,
	};
	struct rds_get_mr_args args = region_args(memory, REGION_BYTES, &add.cookie, 0);

	if (setsockopt(trial_fd, SOL_RDS, RDS_GET_MR, &args, sizeof(args)) ||
	    !operate(trial_fd, &second, RDS_CMSG_ATOMIC_FADD, &add, sizeof(add)))
		err(EXIT_FAILURE, "an atomic on a new region");
}

static const struct stage stages[] = {
	{ "bind", try_bind, NULL, NULL },
	{ "dial", try_dial, new_connection, NULL },
	{ "accept", try_accept, new_connection, NULL },
	{ "send", try_send, NULL, NULL },
	{ "register", try_register, reload_transport, verify_atomics },
	{ "operate", try_operate, fetch_cookie, NULL },
	{ "list", try_list, NULL, NULL },
	{ "namespace", try_namespace, NULL, NULL },
	{ "load", load, NULL, verify_load },
};

static const struct stage *find_stage(const char *name)
{
	for (unsigned int i = 0; i < ARRAY_SIZE(stages); i++)
		if (!strcmp(name, stages[i].name))
			return &stages[i];
	errx(EXIT_USAGE, "unknown stage: %s", name);
}

/* Returns whether the fault struck. */
static bool try_nth(const struct stage *stage, const struct injector *injector,
		    unsigned int nth, unsigned int *errors)
{
	bool done, struck;
	int error;

	if (stage->prepare)
		stage->prepare();
	injector->arm(nth);
	done = stage->attempt();
	error = errno;
	struck = injector->disarm();

	if (!done) {
		++*errors;
		if (!struck || error != ENOMEM)
			errx(EXIT_FAILURE, "%s, with fault %u%s: %s", stage->name, nth,
			     struck ? "" : " still to come", strerror(error));
		if (!stage->attempt())
			err(EXIT_FAILURE, "%s, after fault %u", stage->name, nth);
	}
	if (stage->verify)
		stage->verify();
	return struck;
}

/* A module that is not loaded takes its countdown as a parameter. */
static void option_arm(unsigned int nth)
{
	if (!log_fd)
		log_fd = open("/dev/kmsg", O_RDONLY | O_NONBLOCK);
	if (log_fd < 0 || lseek(log_fd, 0, SEEK_END) < 0)
		err(EXIT_FAILURE, "/dev/kmsg");
	snprintf(module_options, sizeof(module_options), "fail_nth=%u", nth);
}

static bool option_disarm(void)
{
	bool struck = false;
	char record[1024];
	ssize_t len;

	while ((len = read(log_fd, record, sizeof(record))) > 0)
		struck |= !!memmem(record, len, FAILING, strlen(FAILING));
	module_options[0] = 0;
	/* If it has loaded, the rest of its countdown is still running. */
	if (!access("/sys/module/rds_rdma", F_OK))
		injector_open("call", NULL, 0)->disarm();
	return struck;
}

static void do_sweep(const struct step *step)
{
	static const struct injector by_option = { "option", option_arm, option_disarm };
	const struct stage *stage = find_stage(step_need(step, "stage"));
	unsigned int nth = 1, faults = 0, errors = 0;
	uint64_t start = now_ms();
	const char *name = step_need(step, "fail");
	const struct injector *injector = &by_option;

	module_path = step_text(step, "path", NULL);
	module_name = step_text(step, "module", NULL);
	if (strcmp(name, by_option.name))
		injector = injector_open(name, step_text(step, "code", NULL),
					 step_number(step, "depth", 32));
	for (; try_nth(stage, injector, nth, &errors); faults++)
		nth = faults ? nth + step_number(step, "stride", 1) :
			       step_number(step, "second", 2);
	printf("swept stage=%s fail=%s faults=%u errors=%u ms=%llu\n", stage->name,
	       name, faults, errors, (unsigned long long)(now_ms() - start));
}

static void do_open(const struct step *step)
{
	main_fd = open_patient(&local, 0);
	tos = step_number(step, "tos", 0);
	if (!try_send())
		err(EXIT_FAILURE, "send");
}

static void answer(const union addr *from, const void *data, size_t len)
{
	const struct request *request = data;
	rds_rdma_cookie_t cookie;
	struct rds_get_mr_args args;
	int fd = main_fd;

	if (len == sizeof(*request) && request->kind == MAP) {
		args = region_args(memory, REGION_BYTES, &cookie, 0);
		if (setsockopt(fd, SOL_RDS, RDS_GET_MR, &args, sizeof(args)))
			err(EXIT_FAILURE, "RDS_GET_MR");
		data = &cookie;
	} else if (len == sizeof(*request)) {
		union addr any_port = addr_with_port(&local, 0);

		close(trial_fd);
		trial_fd = open_patient(&any_port, request->tos);
		fd = trial_fd;
		from = &second;
	}
	if (!send_to(fd, from, data, len))
		err(EXIT_FAILURE, "send");
}

/* Here SECOND_LOCAL is the other node's. */
static void do_serve(const struct step *step)
{
	static uint64_t data[ECHO_BYTES / sizeof(uint64_t)];

	main_fd = rds_open(&local);
	puts("ready");
	for (;;) {
		socklen_t len = sizeof(union addr);
		union addr from;
		ssize_t ret = recvfrom(main_fd, data, sizeof(data), 0, &from.sa, &len);

		if (ret < 0)
			err(EXIT_FAILURE, "receive");
		answer(&from, data, ret);
	}
}

static const struct verb verbs[] = {
	{ "open", "tos", do_open },
	{ "sweep", "stage fail code depth second stride path module", do_sweep },
	{ "serve", "", do_serve },
	{}
};

int main(int argc, char **argv)
{
	if (argc < 5)
		errx(EXIT_USAGE, "usage: rds_inject LOCAL SECOND_LOCAL PEER STEP...");
	local = addr_parse(argv[1], PORT);
	second = addr_parse(argv[2], PORT);
	peer = addr_parse(argv[3], PORT);
	memory = pages_alloc(2 * ECHO_BYTES);
	script_run(verbs, argc - 4, argv + 4);
	return EXIT_SUCCESS;
}
