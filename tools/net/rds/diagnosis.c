// SPDX-License-Identifier: GPL-2.0
/* The doctor's words, and what the history of a connection points to. */

#include "diagnosis.h"
#include "show.h"

const struct diagnosis diagnoses[] = {
	[HEALTHY] = {
		"healthy",
		"The peer answers, and no problem was found.",
	},
	[NOT_LOADED] = {
		"not_loaded",
		"RDS is not loaded on this host.",
		"Load a transport, which brings the core: \"modprobe rds_rdma\" or \"modprobe rds_tcp\"."
	},
	[NO_TRANSPORT] = {
		"no_transport",
		"The core of RDS is loaded, but the transport is not.",
		"Run \"modprobe rds_rdma\" or \"modprobe rds_tcp\". If that fails, dmesg says why."
	},
	[NOT_LOCAL] = {
		"not_local",
		"The local address is not one of this host's.",
		"Choose one that \"ip address\" lists, in this network namespace."
	},
	[NO_RDMA_DEVICE] = {
		"no_rdma_device",
		"The local address is on no RDMA device that RDS can use.",
		"Use an address of an InfiniBand, RoCE or iWARP interface (\"rdma link\" lists them, and -I chooses one), or use TCP: \"modprobe rds_tcp\"."
	},
	[WRONG_NAMESPACE] = {
		"wrong_namespace",
		"This network namespace has no interface on an RDMA device that can work there.",
		"Give it one, and in the exclusive mode of \"rdma system\" the device too; the kernel log says if a program holds RDS's port. Or use TCP: \"modprobe rds_tcp\"."
	},
	[NO_ROUTE] = {
		"no_route",
		"This host has no route to the peer.",
		"Check the peer's address, and that its interface here is up; see \"ip route\"."
	},
	[LIMIT] = {
		"limit",
		"This host, or this user, has as many connections as are allowed.",
		"See in \"rdsctl conn\" what holds them, or raise net.rds.max_connections."
	},
	[NO_LISTENER] = {
		"no_listener",
		"The peer's host is there, but nothing listens for RDS on this transport.",
		"Load the same transport on the peer: rds_rdma or rds_tcp. If it has it, look for a firewall that rejects TCP port 16385."
	},
	[INCOMPATIBLE] = {
		"incompatible",
		"The peer speaks no version of the protocol that this host does (3.1 and 4.1).",
		"Upgrade RDS on the peer. Queued datagrams are kept; the next send or \"rdsctl conn unpark\" tries again."
	},
	[REFUSED] = {
		"refused",
		"The peer runs RDS, but refuses to connect.",
		"Read the peer's kernel log. It may be at its limit of connections, speak no common version, not trust the port that we call from, or still be closing an old link, which can take 70 s."
	},
	[UNTRUSTED] = {
		"untrusted",
		"A caller with the peer's address is not known to be the kernel of that host.",
		"If the peer runs mainline's RDS or rds-ng 0.1, upgrade it, or set net.rds.unprivileged_callers to 1 and let this host reach its listener. Otherwise look for a program there that calls us, or for a NAT that changes source ports."
	},
	[UNREACHABLE] = {
		"unreachable",
		"Nothing comes back from the peer.",
		"Check with ping(8) that its host is up. Then look for a firewall (TCP port 16385; UDP port 4791 for RoCE; TCP port 18635 for iWARP), and on the peer for an RDMA device that has the address."
	},
	[CONGESTED] = {
		"congested",
		"An application on the peer does not read, so sends to its port block or fail with ENOBUFS.",
		"Find it with \"rdsctl sock show congested\" on the peer. Make it read, or raise its SO_RCVBUF."
	},
	[LOCAL_CONGESTION] = {
		"local_congestion",
		"An application on this host does not read, so the peer's sends to its port block or fail.",
		"Make it read, or raise its SO_RCVBUF."
	},
	[NO_ANSWER] = {
		"no_answer",
		"A link is up, but the ping was not answered.",
		"Check net.rds.ping_enable on the peer. If the path has only just failed, or much is queued, ask again with a longer -W."
	},
	[LINK_FAILURE] = {
		"link_failure",
		"Links to the peer keep ending.",
		"Look the reason up in Documentation/networking/rds/operating.rst, and read the kernel log of both hosts."
	},
	[NO_SOCKET] = {
		"no_socket",
		"The peer answers, but no socket is bound to that port, so datagrams to it are discarded.",
		"Start the service there. \"rdsctl sock\" on the peer shows what is bound: it may have another of that host's addresses."
	},
	[MTU] = {
		"mtu",
		"Small packets reach the peer, but large ones vanish: an MTU on the path is too small.",
		"Give both hosts and every switch port between them the same MTU, or lower it on both hosts (\"ip link set DEVICE mtu BYTES\"). Then check with \"rdsctl ping -s 16k\" from each end."
	},
	[LOSS] = {
		"loss",
		"The path loses packets, and each loss stalls the link until the packet is sent again.",
		"Look for errors and drops in \"ip -s link\" on both hosts and on the switch ports between them. RoCE needs flow control (PFC) or ECN along the whole path."
	},
	[DELAY] = {
		"delay",
		"The peer answers, but slowly.",
		"See in \"rdsctl conn\" whether much is queued, and check the load of both hosts. Otherwise suspect a loss of packets in the traffic class that RDS uses."
	},
	[FALLBACK] = {
		"fallback",
		"The peer answers, but not on the connection's own path. The fallback may be slower, and the next fault may stop the traffic.",
		"Mend the path that \"rdsctl path\" marks as home. The connection returns by itself."
	},
	[NO_STANDBY] = {
		"no_standby",
		"The peer answers, but none of the connection's spare paths works, so a fault would stop the traffic.",
		"See why in \"rdsctl path\" on both hosts. TCP needs rds_tcp on the peer and its port 16385 open; net.rds.tcp_fallback=0 does without it."
	},
	[ENDPOINT_GONE] = {
		"endpoint_gone",
		"The peer answers, but an endpoint has an address that this host lacks, so no path can use it.",
		"Put the address back, or run \"rdsctl endpoint del\" and take it out of the file that has it."
	},
	[DRAINED] = {
		"drained",
		"An operator has drained that path.",
		"Run \"rdsctl path resume\" on the host where \"rdsctl endpoint\" shows the drain."
	},
	[UNKNOWN] = {
		"unknown",
		"The ping was not answered, and the loaded module cannot say why.",
		"Check with ping(8) that the peer's host is up, and that it has the same transport loaded."
	},
};

static const struct {
	const char *reason;
	enum finding finding;
} reasons[] = {
	{ "shutdown", HEALTHY },
	{ "reset", HEALTHY },
	{ "replaced", HEALTHY },
	{ "resync", HEALTHY },
	{ "resend", HEALTHY },
	{ "idle", HEALTHY },
	{ "downgrade", HEALTHY },
	{ "drained", HEALTHY },
	{ "preferred", HEALTHY },
	{ "withdrawn", HEALTHY },
	{ "silent", UNREACHABLE },
	{ "timeout", UNREACHABLE },
	{ "heartbeat", UNREACHABLE },
	{ "unreachable", UNREACHABLE },
	{ "version", INCOMPATIBLE },
	{ "refused", REFUSED },
	{ "busy", REFUSED },
	{ "rejected", REFUSED },
	{ "untrusted", UNTRUSTED },
	{ "no_listener", NO_LISTENER },
};

enum finding finding_of_reason(const char *reason)
{
	for (size_t i = 0; i < ARRAY_SIZE(reasons); i++)
		if (!strcmp(reason, reasons[i].reason))
			return reasons[i].finding;
	return LINK_FAILURE;
}

static bool has_address(struct json_object *conn, const char *key, const char *wanted)
{
	char *text = address_text(conn, key);
	bool same = !strcmp(text, wanted);

	free(text);
	return same;
}

struct json_object *conn_of_path(struct json_object *conns, const struct path *path)
{
	char *local = addr_text(&path->local), *peer = addr_text(&path->peer);
	struct json_object *conn;

	for_each_item(conn, conns)
		if (text_is(conn, "transport", path_transport(path)) &&
		    get_number(conn, "tos") == path->tos && !get_flag(conn, "twin") &&
		    has_address(conn, "peer", peer) && has_address(conn, "local", local))
			break;
	free(local);
	free(peer);
	return conn;
}

struct json_object *last_failure(struct json_object *conn, uint64_t ms)
{
	struct json_object *drop;

	for_each_item(drop, get(conn, "drops"))
		if (finding_of_reason(get_text(drop, "reason")) != HEALTHY)
			return get_number(drop, "age_ms") <= ms ? drop : NULL;
	return NULL;
}

/* What came before its last link is over; the clocks differ by a tick. */
struct json_object *present_failure(struct json_object *conn)
{
	return get(conn, "down_ms") ? last_failure(conn, get_number(conn, "down_ms") + LOOK_MS) :
				      NULL;
}

bool is_pending(struct json_object *path)
{
	return text_is(path, "role", "down") && !get_flag(path, "drained") &&
	       (!get(path, "reason") || text_is(path, "state", "up") ||
		text_is(path, "reason", "silent") || text_is(path, "reason", "closed") ||
		finding_of_reason(get_text(path, "reason")) == HEALTHY);
}

/* A knock that has been heard ends as "busy", and the peer then dials us. */
static bool may_fall_back(struct json_object *conn)
{
	struct json_object *path;

	for_each_item(path, get(conn, "paths"))
		if (!get_flag(path, "home") &&
		    (is_pending(path) || text_is(path, "reason", "busy") ||
		     text_is(path, "state", "up")))
			return true;
	return false;
}

bool is_hopeless(struct json_object *conn, uint64_t ms)
{
	struct json_object *drop = last_failure(conn, ms);

	/* The kernel makes the fallback's path only after the failure. */
	if (text_is(conn, "state", "up") || get_number(drop, "age_ms") < LOOK_MS / 2 ||
	    may_fall_back(conn))
		return false;
	return text_is(drop, "reason", "version") || text_is(drop, "reason", "no_listener");
}

enum finding finding_of_silence(struct json_object *conn)
{
	struct json_object *drop = present_failure(conn);

	if (!conn || text_is(conn, "state", "up"))
		return NO_ANSWER;
	return drop ? finding_of_reason(get_text(drop, "reason")) : UNREACHABLE;
}
