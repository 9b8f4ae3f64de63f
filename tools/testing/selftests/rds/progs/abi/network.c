// SPDX-License-Identifier: GPL-2.0
/*
 * Within one namespace TCP gives way to loopback. So that its cases cross real
 * streams, they run in the near one of two, and visit the far one.
 *
 *	near: own4, own6, own_ll, spares <-- veth --> far: peer4, peer6, peer_ll
 */
#include <arpa/inet.h>
#include <fcntl.h>
#include <sched.h>

#include "abi.h"

#define DEVICE		"wire"
#define SPARES		"10.0.0.0/24"

static int first = -1, far = -1;

/* main() builds the network before any case runs, and so without the harness. */
static void must(bool done, const char *what)
{
	if (!done)
		err(KSFT_FAIL, "%s", what);
}

static int current_netns(void)
{
	int fd = open("/proc/thread-self/ns/net", O_RDONLY);

	must(fd >= 0, "open a namespace");
	return fd;
}

static int visit(int netns)
{
	int home;

	if (netns < 0)
		return -1;
	home = current_netns();
	must(!setns(netns, CLONE_NEWNET), "setns");
	return home;
}

static bool is_far(const union addr *addr)
{
	union addr host = addr_with_port(addr, 0);

	return addr_equal(&host, &peer4) || addr_equal(&host, &peer6) ||
	       addr_equal(&host, &peer_ll);
}

int netns_visit(const union addr *addr)
{
	if (!addr)
		return visit(first);
	return visit(is_far(addr) ? far : -1);
}

void netns_leave(int home)
{
	int saved = errno;

	if (home >= 0) {
		must(!setns(home, CLONE_NEWNET), "setns");
		close(home);
	}
	errno = saved;
}

static void add_address(FILE *ip, const union addr *addr)
{
	bool v4 = addr->sa.sa_family == AF_INET;
	char text[INET6_ADDRSTRLEN];

	inet_ntop(addr->sa.sa_family, v4 ? (void *)&addr->v4.sin_addr : &addr->v6.sin6_addr,
		  text, sizeof(text));
	fprintf(ip, "address add %s/%s dev " DEVICE "\n", text, v4 ? "24" : "64 nodad");
}

static FILE *ip_start(void)
{
	FILE *ip = popen("exec ip -batch -", "w");

	must(ip, "run ip");
	return ip;
}

static void add_host(FILE *ip, const union addr *v4, const union addr *v6,
		     const union addr *link_local)
{
	fputs("link set " DEVICE " up\n", ip);
	add_address(ip, v4);
	add_address(ip, v6);
	add_address(ip, link_local);
}

void enter_new_netns(void)
{
	must(!unshare(CLONE_NEWNET), "unshare");
}

void network_create(void)
{
	/* Both ends get the index that the link-local names have as their scope. */
	unsigned int index = own_ll.v6.sin6_scope_id;
	int near;
	FILE *ip;

	if (first < 0)
		first = current_netns();
	enter_new_netns();
	near = current_netns();
	enter_new_netns();
	far = current_netns();

	ip = ip_start();
	fprintf(ip, "link add %s index %u type veth peer %s index %u netns /proc/self/fd/%d\n",
		DEVICE, index, DEVICE, index, near);
	add_host(ip, &peer4, &peer6, &peer_ll);
	fputs("route add " SPARES " dev " DEVICE "\n", ip);
	must(!pclose(ip), "configure the veth");

	netns_leave(near);
	ip = ip_start();
	add_host(ip, &own4, &own6, &own_ll);
	fputs("link set lo up\nroute add local " SPARES " dev lo\n", ip);
	must(!pclose(ip), "configure the veth");
}

void network_mute(const union addr *end)
{
	ASSERT_EQ(AT(end, system("tc qdisc add dev " DEVICE " root netem loss 100%")), 0);
}

void network_unmute(const union addr *end)
{
	ASSERT_EQ(AT(end, system("tc qdisc delete dev " DEVICE " root")), 0);
}

union addr unused_address(void)
{
	union addr spare = addr_parse("10.0.0.0", 0);

	do
		spare.v4.sin_addr.s_addr = htonl(ntohl(spare.v4.sin_addr.s_addr) + 1);
	while (count_connections(&spare));
	return spare;
}
