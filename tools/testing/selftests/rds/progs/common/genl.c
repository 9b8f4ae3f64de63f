// SPDX-License-Identifier: GPL-2.0
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "genl.h"
#include "util.h"

static int fd;

bool modules_are_ours(void)
{
	FILE *file = fopen("/sys/module/rds/version", "r");
	char version[4] = "";

	if (file) {
		if (!fgets(version, sizeof(version), file))
			err(EXIT_FAILURE, "read the module's version");
		fclose(file);
	}
	return !strcmp(version, "ng-");
}

void genl_request(uint16_t family, uint8_t cmd, uint16_t flags, uint16_t type,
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

void genl_change_drain(uint16_t family, uint8_t cmd, struct in_addr addr, uint32_t transports)
{
	struct {
		struct nlmsghdr header;
		struct genlmsghdr genl;
		struct {
			struct nlattr attr;
			uint32_t value;
		} attrs[2];
	} msg = {
		.header.nlmsg_len = sizeof(msg),
		.header.nlmsg_type = family,
		.header.nlmsg_flags = NLM_F_REQUEST | NLM_F_ACK,
		.genl.cmd = cmd,
		.attrs = {
			{ { sizeof(*msg.attrs), RDS_A_ENDPOINT_IPV4 }, addr.s_addr },
			{ { sizeof(*msg.attrs), RDS_A_ENDPOINT_TRANSPORTS }, transports },
		},
	};

	if (send(fd, &msg, sizeof(msg), 0) < 0)
		err(EXIT_FAILURE, "send");
	errno = -*(int *)NLMSG_DATA(genl_next());
	if (errno)
		err(EXIT_FAILURE, "change a drain");
}

/* A buffer this small keeps the batches of a dump small too. */
struct nlmsghdr *genl_next(void)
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

const struct nlmsghdr *genl_next_entry(void)
{
	const struct nlmsghdr *msg = genl_next();

	if (msg->nlmsg_type >= NLMSG_MIN_TYPE)
		return msg;
	if (msg->nlmsg_type != NLMSG_DONE || *(int *)NLMSG_DATA(msg))
		errx(EXIT_FAILURE, "the dump ended in error %d", *(int *)NLMSG_DATA(msg));
	return NULL;
}

bool genl_get(const struct nlmsghdr *msg, size_t offset, uint16_t type,
	      void *value, size_t size)
{
	const struct nlattr *attr;
	size_t len;

	memset(value, 0, size);
	for (offset += NLMSG_HDRLEN; offset < msg->nlmsg_len;
	     offset += NLA_ALIGN(attr->nla_len)) {
		attr = (const void *)msg + offset;
		len = attr->nla_len - NLA_HDRLEN;
		if (attr->nla_type == type) {
			memcpy(value, attr + 1, len < size ? len : size);
			return true;
		}
	}
	return false;
}

uint16_t genl_open(void)
{
	uint16_t family;

	fd = socket(AF_NETLINK, SOCK_RAW, NETLINK_GENERIC);
	if (fd < 0)
		err(EXIT_FAILURE, "socket");
	set_int_option(fd, SOL_NETLINK, NETLINK_EXT_ACK, 1);
	set_int_option(fd, SOL_NETLINK, NETLINK_CAP_ACK, 1);

	genl_request(GENL_ID_CTRL, CTRL_CMD_GETFAMILY, 0, CTRL_ATTR_FAMILY_NAME,
		     RDS_FAMILY_NAME, sizeof(RDS_FAMILY_NAME));
	genl_get(genl_next(), GENL_HDRLEN, CTRL_ATTR_FAMILY_ID, &family, sizeof(family));
	return family;
}
