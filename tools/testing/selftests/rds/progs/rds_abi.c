// SPDX-License-Identifier: GPL-2.0
/*
 * Check the socket API on one node, with our modules or with mainline's, over
 * the transport that $RDS_TRANSPORT names.
 *
 * The cases are in abi/. Each runs in a process of its own, and so need not
 * clean up.
 */
#include <fcntl.h>
#include <regex.h>
#include <sys/stat.h>

#include "abi/abi.h"

#define MAX_SYSCTLS	4

struct saved_sysctl {
	ino_t netns;
	char path[64];
	char value[32];
};

/* What a case leaves for its teardown, which runs in the parent process. */
struct case_state {
	long pins;
	int nr_sysctls;
	struct saved_sysctl sysctls[MAX_SYSCTLS];
};

static struct case_state *running;
static bool our_modules;
bool over_tcp;

const char *errno_name(int error)
{
	return error ? strerrorname_np(error) ?: "an unknown error" : "success";
}

bool keep_waiting(const char *file, int line, const char *text, bool done)
{
	static __thread uint64_t deadline;

	if (done) {
		deadline = 0;
		return false;
	}
	if (!deadline)
		deadline = now_ms() + patience_ms() / 2;
	if (now_ms() > deadline)
		errx(KSFT_FAIL, "%s:%d: timed out on %s", file, line, text);
	usleep(2000);
	return true;
}

bool mainline(const char *id)
{
	static const char *last = "";
	int saved = errno;

	if (!our_modules && strcmp(id, last))
		ksft_print_msg("known difference: %s\n", id);
	last = id;
	errno = saved;
	return !our_modules;
}

long differs(const char *id, long ours, long theirs)
{
	return mainline(id) ? theirs : ours;
}

int repeats(void)
{
	const char *scale = getenv("RDS_SCALE") ?: "short";

	if (!strcmp(scale, "full"))
		return 10000;
	return strcmp(scale, "tiny") ? 200 : 10;
}

bool lends_pages(void)
{
	return strcmp(getenv("RDS_EXTENSIONS") ?: "1", "0");
}

void in_child(void (*run)(void))
{
	pid_t child = fork();
	int status;

	ASSERT_GE(child, 0);
	if (!child) {
		alarm(patience_ms() / 1000);
		run();
		_exit(KSFT_PASS);
	}
	ASSERT_EQ(waitpid(child, &status, 0), child);
	EXPECT_EQ(status, 0);
}

static ino_t netns_id(void)
{
	struct stat st;

	if (stat("/proc/thread-self/ns/net", &st))
		err(KSFT_FAIL, "identify the namespace");
	return st.st_ino;
}

static void write_sysctl(const char *path, const char *value)
{
	int fd = open(path, O_WRONLY);

	if (fd < 0 || write(fd, value, strlen(value)) < 0)
		err(KSFT_FAIL, "%s", path);
	close(fd);
}

void set_sysctl(const char *name, long value)
{
	struct saved_sysctl *saved = &running->sysctls[running->nr_sysctls];
	char text[32];
	int fd;

	ASSERT_LT(running->nr_sysctls, MAX_SYSCTLS);
	saved->netns = netns_id();
	snprintf(saved->path, sizeof(saved->path), "/proc/sys/net/rds/%s", name);
	fd = open(saved->path, O_RDONLY);
	if (fd < 0 || read(fd, saved->value, sizeof(saved->value) - 1) < 0)
		err(KSFT_FAIL, "%s", saved->path);
	close(fd);
	running->nr_sysctls++;

	snprintf(text, sizeof(text), "%ld", value);
	write_sysctl(saved->path, text);
}

/* Those of the namespace that has @addr; see netns_visit(). */
static void restore_sysctls(const struct case_state *state, const union addr *addr)
{
	int home = netns_visit(addr);

	for (int i = state->nr_sysctls - 1; i >= 0; i--)
		if (state->sysctls[i].netns == netns_id())
			write_sysctl(state->sysctls[i].path, state->sysctls[i].value);
	netns_leave(home);
}

static void case_setup(struct __test_metadata *metadata, struct case_state *state)
{
	_metadata = metadata;
	running = state;
	state->pins = pins_count();
	alarm(patience_ms() / 1000);
}

static void case_teardown(struct __test_metadata *metadata, struct case_state *state)
{
	_metadata = metadata;
	/* A namespace that the case has made has gone with it. */
	if (state->nr_sysctls) {
		restore_sysctls(state, &own4);
		restore_sysctls(state, &peer4);
		restore_sysctls(state, NULL);
	}
	/* Mainline unpins when it sees fit. */
	if (our_modules)
		EXPECT_TRUE(pins_reach(state->pins));
}

/* All fixtures are alike. A script selects those that its node is prepared for. */

/* api/abi.sh: over either transport, or over one. */
FIXTURE(any) { struct case_state state; };
FIXTURE_SETUP(any) { case_setup(_metadata, &self->state); }
FIXTURE_TEARDOWN_PARENT(any) { case_teardown(_metadata, &self->state); }

FIXTURE(rdma) { struct case_state state; };
FIXTURE_SETUP(rdma) { case_setup(_metadata, &self->state); }
FIXTURE_TEARDOWN_PARENT(rdma) { case_teardown(_metadata, &self->state); }

/* Over RDMA, and over TCP with the extensions. */
FIXTURE(remote) { struct case_state state; };
FIXTURE_SETUP(remote) { case_setup(_metadata, &self->state); }
FIXTURE_TEARDOWN_PARENT(remote) { case_teardown(_metadata, &self->state); }

FIXTURE(tcp) { struct case_state state; };
FIXTURE_SETUP(tcp) { case_setup(_metadata, &self->state); }
FIXTURE_TEARDOWN_PARENT(tcp) { case_teardown(_metadata, &self->state); }

/* api/loading.sh: with rds.inet=1, and with no transport loaded. */
FIXTURE(inet) { struct case_state state; };
FIXTURE_SETUP(inet) { case_setup(_metadata, &self->state); }
FIXTURE_TEARDOWN_PARENT(inet) { case_teardown(_metadata, &self->state); }

FIXTURE(core_only) { struct case_state state; };
FIXTURE_SETUP(core_only) { case_setup(_metadata, &self->state); }
FIXTURE_TEARDOWN_PARENT(core_only) { case_teardown(_metadata, &self->state); }

/* api/memory.sh */
FIXTURE(unread) { struct case_state state; };
FIXTURE_SETUP(unread) { case_setup(_metadata, &self->state); }
FIXTURE_TEARDOWN_PARENT(unread) { case_teardown(_metadata, &self->state); }

FIXTURE(cgroup) { struct case_state state; };
FIXTURE_SETUP(cgroup) { case_setup(_metadata, &self->state); }
FIXTURE_TEARDOWN_PARENT(cgroup) { case_teardown(_metadata, &self->state); }

FIXTURE(pinning) { struct case_state state; };
FIXTURE_SETUP(pinning) { case_setup(_metadata, &self->state); }
FIXTURE_TEARDOWN_PARENT(pinning) { case_teardown(_metadata, &self->state); }

FIXTURE(huge) { struct case_state state; };
FIXTURE_SETUP(huge) { case_setup(_metadata, &self->state); }
FIXTURE_TEARDOWN_PARENT(huge) { case_teardown(_metadata, &self->state); }

/* rdma/on_demand.sh: on a device that pages on demand, and on one that does not. */
FIXTURE(paged) { struct case_state state; };
FIXTURE_SETUP(paged) { case_setup(_metadata, &self->state); }
FIXTURE_TEARDOWN_PARENT(paged) { case_teardown(_metadata, &self->state); }

FIXTURE(unpaged) { struct case_state state; };
FIXTURE_SETUP(unpaged) { case_setup(_metadata, &self->state); }
FIXTURE_TEARDOWN_PARENT(unpaged) { case_teardown(_metadata, &self->state); }

/* The harness works within one translation unit only. */
#include "abi/congestion.c"
#include "abi/events.c"
#include "abi/generic.c"
#include "abi/helpers.c"
#include "abi/inet.c"
#include "abi/info.c"
#include "abi/loops.c"
#include "abi/busy.c"
#include "abi/memory.c"
#include "abi/names.c"
#include "abi/network.c"
#include "abi/on_demand.c"
#include "abi/operations.c"
#include "abi/options.c"
#include "abi/recv.c"
#include "abi/regions.c"
#include "abi/send.c"
#include "abi/tcp.c"
#include "abi/uek.c"
#include "abi/uring.c"
#include "abi/zerocopy.c"

int main(int argc, char **argv)
{
	/* So that err() prints TAP comments. */
	program_invocation_short_name = "# rds_abi";
	over_tcp = !strcmp(getenv("RDS_TRANSPORT") ?: "rdma", "tcp");
	our_modules = modules_are_ours();
	addresses_init();
	return test_harness_run(argc, argv);
}
