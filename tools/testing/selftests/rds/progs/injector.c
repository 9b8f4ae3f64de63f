// SPDX-License-Identifier: GPL-2.0
/* See Documentation/fault-injection/fault-injection.rst in the kernel. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "injector.h"
#include "util.h"

#define SLAB		"/sys/kernel/debug/failslab/"
#define PAGE		"/sys/kernel/debug/fail_page_alloc/"
#define CALL		"/sys/module/rds_rdma/parameters/fail_nth"
#define TASK		"/proc/thread-self/fail-nth"
/* failslab fails each multiple of its interval, by a count that it hides. */
#define SLAB_COUNT	"/run/rds-failslab-count"
#define MODULES_START	0xffffffffa0000000
#define MODULES_END	0xffffffffff000000

static uint64_t text_start, text_end;
static unsigned int stack_depth;

static void put(const char *dir, const char *name, uint64_t value)
{
	char path[128];
	int fd;

	snprintf(path, sizeof(path), "%s%s", dir, name);
	fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0600);
	if (fd < 0 || dprintf(fd, "%llu", (unsigned long long)value) < 0)
		err(EXIT_FAILURE, "%s", path);
	close(fd);
}

static uint64_t get(const char *path)
{
	int fd = open(path, O_RDONLY);
	char text[32] = "";

	if (fd < 0 || read(fd, text, sizeof(text) - 1) <= 0)
		err(EXIT_FAILURE, "%s", path);
	close(fd);
	return strtoull(text, NULL, 0);
}

static void parse_range(const char *range)
{
	char *end;

	text_start = strtoull(range, &end, 16);
	text_end = *end == '-' ? strtoull(end + 1, &end, 16) : 0;
	if (*end || text_end <= text_start)
		errx(EXIT_USAGE, "%s: not a range of addresses", range);
}

static void aim(const char *dir, uint64_t start, uint64_t end, unsigned int depth)
{
	put(dir, "probability", 0);
	put(dir, "verbose", 0);
	put(dir, "ignore-gfp-wait", 0);
	put(dir, "require-start", start);
	put(dir, "require-end", end);
	put(dir, "stacktrace-depth", depth);
}

static void fire_once(const char *dir)
{
	put(dir, "times", 1);
	put(dir, "probability", 100);
}

static void slab_arm(unsigned int nth)
{
	uint64_t interval = (access(SLAB_COUNT, F_OK) ? 0 : get(SLAB_COUNT)) + nth;

	put(SLAB, "interval", interval);
	/* With an interval of 1 nothing is counted. */
	put(SLAB_COUNT, "", interval > 1 ? interval : 0);
	fire_once(SLAB);
}

/* Use up the rest of the interval, so that the hidden count is known again. */
static bool slab_disarm(void)
{
	put(SLAB, "probability", 0);
	if (!get(SLAB "times"))
		return true;

	aim(SLAB, 0, UINT64_MAX, stack_depth);
	put(SLAB, "task-filter", 1);
	put(SLAB, "probability", 100);
	while (get(SLAB "times")) {
		int fd = open("/proc/thread-self/make-it-fail", O_WRONLY);

		if (fd < 0 || write(fd, "1", 1) != 1)
			err(EXIT_FAILURE, "make-it-fail");
		close(socket(AF_UNIX, SOCK_DGRAM, 0));
		if (write(fd, "0", 1) != 1)
			err(EXIT_FAILURE, "make-it-fail");
		close(fd);
	}
	aim(SLAB, text_start, text_end, stack_depth);
	put(SLAB, "task-filter", 0);
	return false;
}

/* The space is in pages, so a run of them fails once for each of its pages. */
static void page_arm(unsigned int nth)
{
	put(PAGE, "space", nth);
	fire_once(PAGE);
}

static bool page_disarm(void)
{
	put(PAGE, "probability", 0);
	return !get(PAGE "times");
}

static void call_arm(unsigned int nth)
{
	put(CALL, "", nth);
}

static bool call_disarm(void)
{
	bool struck = !get(CALL);

	put(CALL, "", 0);
	return struck;
}

static void task_arm(unsigned int nth)
{
	put(TASK, "", nth);
}

static bool task_disarm(void)
{
	bool struck = !get(TASK);

	put(TASK, "", 0);
	return struck;
}

static const struct injector injectors[] = {
	{ "slab", slab_arm, slab_disarm },
	{ "page", page_arm, page_disarm },
	{ "call", call_arm, call_disarm },
	{ "task", task_arm, task_disarm },
};

const struct injector *injector_open(const char *name, const char *range,
				     unsigned int depth)
{
	text_start = MODULES_START;
	text_end = MODULES_END;
	stack_depth = depth;
	if (range)
		parse_range(range);

	aim(SLAB, text_start, text_end, depth);
	aim(PAGE, text_start, text_end, depth);
	put(PAGE, "min-order", 0);
	put(PAGE, "ignore-gfp-highmem", 0);

	for (unsigned int i = 0; i < ARRAY_SIZE(injectors); i++)
		if (!strcmp(name, injectors[i].name))
			return &injectors[i];
	errx(EXIT_USAGE, "unknown injector: %s", name);
}
