// SPDX-License-Identifier: GPL-2.0
/* Requests to the netlink family that rdsctl would never make.
 *
 * rds_netlink conns|socks: begin a dump, and read it only after SIGUSR1.
 *	Prints the id of each entry, and its peer and state, or its port.
 * rds_netlink reset [TYPE:LENGTH]: with at most one attribute, of all ones.
 *	Prints the error and its text.
 */
#include <arpa/inet.h>
#include <linux/genetlink.h>
#include <linux/rds_netlink.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "util.h"

static int fd;

static void request(uint16_t family, uint8_t cmd, uint16_t flags, uint16_t type,
		    const void *value, size_t len)
{
	struct {
		struct nlmsghdr header;
		struct genlmsghdr genl;
		struct nlattr attr;
		char value[16];
	} msg = {
		.header.nlmsg_len = NLMSG_LENGTH(GENL_HDRLEN),
		.header.nlmsg_type = family,
		.header.nlmsg_flags = NLM_F_REQUEST | flags,
		.genl.cmd = cmd,
		.attr = { .nla_len = NLA_HDRLEN + len, .nla_type = type },
	};

	if (type) {
		memcpy(msg.value, value, len);
		msg.header.nlmsg_len += NLA_ALIGN(msg.attr.nla_len);
	}
	if (send(fd, &msg, msg.header.nlmsg_len, 0) < 0)
		err(EXIT_FAILURE, "send");
}

/* A buffer this small keeps the batches of a dump small too. */
static struct nlmsghdr *next_message(void)
{
	static uint32_t buffer[2048];
	static struct nlmsghdr *msg;
	static ssize_t left;

	if (msg)
		msg = NLMSG_NEXT(msg, left);
	if (left <= 0) {
		msg = (struct nlmsghdr *)buffer;
		left = recv(fd, buffer, sizeof(buffer), 0);
	}
	if (left < 0 || !NLMSG_OK(msg, left))
		err(EXIT_FAILURE, "recv");
	return msg;
}

/* Copy an attribute from those that begin @offset into the payload. */
static void get(const struct nlmsghdr *msg, size_t offset, uint16_t type,
		void *value, size_t size)
{
	const struct nlattr *attr;
	size_t len;

	memset(value, 0, size);
	for (offset += NLMSG_HDRLEN; offset < msg->nlmsg_len;
	     offset += NLA_ALIGN(attr->nla_len)) {
		attr = (const void *)msg + offset;
		len = attr->nla_len - NLA_HDRLEN;
		if (attr->nla_type == type)
			memcpy(value, attr + 1, len < size ? len : size);
	}
}

static uint16_t open_family(void)
{
	uint16_t family;

	fd = socket(AF_NETLINK, SOCK_RAW, NETLINK_GENERIC);
	if (fd < 0)
		err(EXIT_FAILURE, "socket");
	set_int_option(fd, SOL_NETLINK, NETLINK_EXT_ACK, 1);
	set_int_option(fd, SOL_NETLINK, NETLINK_CAP_ACK, 1);

	request(GENL_ID_CTRL, CTRL_CMD_GETFAMILY, 0, CTRL_ATTR_FAMILY_NAME,
		RDS_FAMILY_NAME, sizeof(RDS_FAMILY_NAME));
	get(next_message(), GENL_HDRLEN, CTRL_ATTR_FAMILY_ID, &family, sizeof(family));
	return family;
}

static void print_conn(const struct nlmsghdr *msg)
{
	struct in_addr peer;
	uint32_t state;
	uint64_t id;

	get(msg, GENL_HDRLEN, RDS_A_CONN_ID, &id, sizeof(id));
	get(msg, GENL_HDRLEN, RDS_A_CONN_PEER_IPV4, &peer, sizeof(peer));
	get(msg, GENL_HDRLEN, RDS_A_CONN_STATE, &state, sizeof(state));
	printf("entry %llu %s %s\n", (unsigned long long)id, inet_ntoa(peer),
	       state == RDS_CONN_STATE_FAILED ? "failed" : "live");
}

static void print_sock(const struct nlmsghdr *msg)
{
	uint32_t port;
	uint64_t id;

	get(msg, GENL_HDRLEN, RDS_A_SOCK_ID, &id, sizeof(id));
	get(msg, GENL_HDRLEN, RDS_A_SOCK_LOCAL_PORT, &port, sizeof(port));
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

	request(open_family(), cmd, NLM_F_DUMP, 0, NULL, 0);
	puts("paused dump");
	fflush(stdout);
	while (sigwaitinfo(&resume, NULL) < 0)
		;

	setvbuf(stdout, NULL, _IOFBF, 0);
	while ((msg = next_message())->nlmsg_type >= NLMSG_MIN_TYPE)
		print(msg);
	if (msg->nlmsg_type != NLMSG_DONE || *(int *)NLMSG_DATA(msg))
		errx(EXIT_FAILURE, "the dump ended in error %d", *(int *)NLMSG_DATA(msg));
}

static void bad_reset(const char *attr)
{
	static const uint64_t ones[] = { UINT64_MAX, UINT64_MAX };
	unsigned int type = 0, len = 0;
	const struct nlmsghdr *msg;
	char text[128] = "";

	if (attr && (sscanf(attr, "%u:%u", &type, &len) != 2 || len > sizeof(ones)))
		errx(EXIT_USAGE, "bad attribute: %s", attr);
	request(open_family(), RDS_CMD_CONN_RESET, NLM_F_ACK, type, ones, len);
	msg = next_message();
	get(msg, sizeof(struct nlmsgerr), NLMSGERR_ATTR_MSG, text, sizeof(text) - 1);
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
