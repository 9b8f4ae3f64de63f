// SPDX-License-Identifier: GPL-2.0
/* Requests to the netlink family that rdsctl would never make.
 *
 * rds_netlink conns|socks: begin a dump, and read it only after SIGUSR1.
 *	Prints the id of each entry, and its peer and state, or its port.
 * rds_netlink reset [TYPE:LENGTH]: with at most one attribute, of all ones.
 *	Prints the error and its text.
 */
#include <arpa/inet.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "genl.h"
#include "util.h"

static void print_conn(const struct nlmsghdr *msg)
{
	struct in_addr peer;
	uint32_t state;
	uint64_t id;

	GENL_GET(msg, RDS_A_CONN_ID, id);
	GENL_GET(msg, RDS_A_CONN_PEER_IPV4, peer);
	GENL_GET(msg, RDS_A_CONN_STATE, state);
	printf("entry %llu %s %s\n", (unsigned long long)id, inet_ntoa(peer),
	       state == RDS_CONN_STATE_FAILED ? "failed" : "live");
}

static void print_sock(const struct nlmsghdr *msg)
{
	uint32_t port;
	uint64_t id;

	GENL_GET(msg, RDS_A_SOCK_ID, id);
	GENL_GET(msg, RDS_A_SOCK_LOCAL_PORT, port);
	printf("entry %llu %u\n", (unsigned long long)id, port);
}

/* The kernel fills the first batch at once, and each later one on a read. */
static void slow_dump(uint8_t cmd, void (*print)(const struct nlmsghdr *msg))
{
	const struct nlmsghdr *msg;
	sigset_t resume;

	sigemptyset(&resume);
	sigaddset(&resume, SIGUSR1);
	sigprocmask(SIG_BLOCK, &resume, NULL);

	genl_request(genl_open(), cmd, NLM_F_DUMP, 0, NULL, 0);
	puts("paused dump");
	fflush(stdout);
	while (sigwaitinfo(&resume, NULL) < 0)
		;

	setvbuf(stdout, NULL, _IOFBF, 0);
	while ((msg = genl_next_entry()))
		print(msg);
}

static void bad_reset(const char *attr)
{
	static const uint64_t ones[] = { UINT64_MAX, UINT64_MAX };
	unsigned int type = 0, len = 0;
	const struct nlmsghdr *msg;
	char text[128] = "";

	if (attr && (sscanf(attr, "%u:%u", &type, &len) != 2 || len > sizeof(ones)))
		errx(EXIT_USAGE, "bad attribute: %s", attr);
	genl_request(genl_open(), RDS_CMD_CONN_RESET, NLM_F_ACK, type, ones, len);
	msg = genl_next();
	genl_get(msg, sizeof(struct nlmsgerr), NLMSGERR_ATTR_MSG, text, sizeof(text) - 1);
	printf("%s: %s\n", strerrorname_np(-*(int *)NLMSG_DATA(msg)), text);
}

int main(int argc, char **argv)
{
	if (argc == 2 && !strcmp(argv[1], "conns"))
		slow_dump(RDS_CMD_CONN_GET, print_conn);
	else if (argc == 2 && !strcmp(argv[1], "socks"))
		slow_dump(RDS_CMD_SOCK_GET, print_sock);
	else if (argc >= 2 && !strcmp(argv[1], "reset"))
		bad_reset(argv[2]);
	else
		errx(EXIT_USAGE, "usage: rds_netlink conns | socks | reset [TYPE:LENGTH]");
	return EXIT_SUCCESS;
}
