// SPDX-License-Identifier: GPL-2.0
/*
 * Which settings are not at their defaults. The kernel does not tell those, so they are
 * repeated here; a selftest compares the two. One that is missing here is always listed.
 */

#include <glob.h>
#include <unistd.h>

#include "facts.h"

static const struct {
	const char *name;
	const char *value;
	unsigned int part_of_ram;
} defaults[] = {
	{ "rds.extensions", "Y", 0 },
	{ "rds.inet", "N", 0 },
	{ "rds_rdma.iwarp", "N", 0 },
	{ "rds_rdma.rds_ib_mr_1m_pool_size", "4096", 0 },
	{ "rds_rdma.rds_ib_retry_count", "4", 0 },
	{ "rds_rdma.unsafe_paging", "N", 0 },
	{ "net.rds.ack_delay_ms", "30", 0 },
	{ "net.rds.failback_ms", "5000", 0 },
	{ "net.rds.heartbeat_timeout_ms", "10000", 0 },
	{ "net.rds.idle_timeout_ms", "60000", 0 },
	{ "net.rds.keep_failed_ms", "600000", 0 },
	{ "net.rds.max_connections", "8192", 0 },
	{ "net.rds.max_failed", "256", 0 },
	{ "net.rds.max_lanes", "0", 0 },
	{ "net.rds.max_orphan_bytes", "67108864", 0 },
	{ "net.rds.max_pinned_pages", NULL, 2 },
	{ "net.rds.max_pongs", "256", 0 },
	{ "net.rds.max_queued_datagrams", "16384", 0 },
	{ "net.rds.max_regions", "131072", 0 },
	{ "net.rds.max_tombstones", "65536", 0 },
	{ "net.rds.max_unacked_bytes", "16777216", 0 },
	{ "net.rds.max_unacked_packets", "8", 0 },
	{ "net.rds.max_unread_bytes", "33554432", 0 },
	{ "net.rds.max_unread_notices", "65536", 0 },
	{ "net.rds.max_unread_pages", NULL, 8 },
	{ "net.rds.orphan_timeout_ms", "30000", 0 },
	{ "net.rds.park_after_ms", "90000", 0 },
	{ "net.rds.ping_enable", "1", 0 },
	{ "net.rds.reconnect_max_delay_ms", "1000", 0 },
	{ "net.rds.reconnect_min_delay_ms", "4", 0 },
	{ "net.rds.reset_wait_ms", "2000", 0 },
	{ "net.rds.silence_ms", "100", 0 },
	{ "net.rds.tcp_fallback", "1", 0 },
	{ "net.rds.unprivileged_callers", "1", 0 },
	{ "net.rds.unreachable_ms", "5000", 0 },
	{ "net.rds.ib.max_recv_allocation", NULL, 3 },
	{ "net.rds.ib.max_recv_wr", "255", 0 },
	{ "net.rds.ib.max_send_wr", "127", 0 },
	{ "net.rds.ib.max_unsignaled_wr", "16", 0 },
	{ "net.rds.ib.steer_completions", "1", 0 },
	{ "net.rds.tcp.rds_tcp_rcvbuf", "0", 0 },
	{ "net.rds.tcp.rds_tcp_sndbuf", "0", 0 },
};

/* The kernel may have freed some memory of its own since the module was loaded. */
static bool is_part_of_ram(const char *name, const char *value, unsigned int part)
{
	long pages = sysconf(_SC_PHYS_PAGES) / part;

	/* The others count units of 4 KiB. */
	if (!strstr(name, "_pages"))
		pages *= sysconf(_SC_PAGESIZE) / 4096;
	return labs(atol(value) - pages) <= pages / 20;
}

static bool is_default(const char *name, const char *value)
{
	for (size_t i = 0; i < ARRAY_SIZE(defaults); i++)
		if (!strcmp(name, defaults[i].name))
			return defaults[i].value ? !strcmp(value, defaults[i].value) :
			       is_part_of_ram(name, value, defaults[i].part_of_ram);
	return false;
}

/* Return: as sysctl(8) or the kernel's command line writes it. */
static char *name_of(const char *file)
{
	char *name = printable(strchr(strchr(file + 1, '/') + 1, '/') + 1), *at;

	at = strstr(name, "/parameters/");
	if (at)
		memmove(at, strrchr(at, '/'), strlen(strrchr(at, '/')) + 1);
	while ((at = strchr(name, '/')))
		*at = '.';
	return name;
}

struct json_object *changed_settings(void)
{
	struct json_object *settings = record_new();
	char *name, *value;
	glob_t files;

	if (glob("{/sys/module/rds{,_rdma,_tcp}/parameters,/proc/sys/net/rds{,/*}}/*",
		 GLOB_BRACE, NULL, &files))
		return settings;
	for (char **file = files.gl_pathv; *file; file++) {
		name = name_of(*file);
		value = first_line("%s", *file);
		if (value && !is_default(name, value))
			set_text(settings, name, value);
		else
			free(value);
		free(name);
	}
	globfree(&files);
	return settings;
}
