// SPDX-License-Identifier: GPL-2.0
#include <infiniband/verbs.h>
#include <linux/netlink.h>
#include <rdma/rdma_netlink.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "rxe.h"
#include "util.h"

struct message {
	struct nlmsghdr header;
	union {
		char attributes[256];
		struct nlmsgerr answer;
	};
};

static const char *rxe_name(void)
{
	return getenv("RDS_RXE") ?: "rxe0";
}

static struct message request(unsigned int command)
{
	return (struct message){ .header = {
		.nlmsg_len = NLMSG_HDRLEN,
		.nlmsg_type = RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, command),
		.nlmsg_flags = NLM_F_REQUEST | NLM_F_ACK,
	} };
}

static void put(struct message *msg, uint16_t type, const void *data, size_t len)
{
	struct nlattr attr = { .nla_len = NLA_HDRLEN + len, .nla_type = type };
	char *end = (char *)msg + msg->header.nlmsg_len;

	msg->header.nlmsg_len += NLA_ALIGN(attr.nla_len);
	if (msg->header.nlmsg_len > sizeof(*msg))
		errx(EXIT_USAGE, "the device's name is too long");
	memcpy(end, &attr, sizeof(attr));
	memcpy(end + NLA_HDRLEN, data, len);
}

static void put_string(struct message *msg, uint16_t type, const char *text)
{
	put(msg, type, text, strlen(text) + 1);
}

static void call(struct message *msg, const char *what)
{
	int fd = socket(AF_NETLINK, SOCK_RAW, NETLINK_RDMA);

	if (fd < 0 || send(fd, msg, msg->header.nlmsg_len, 0) < 0 ||
	    recv(fd, msg, sizeof(*msg), 0) < 0)
		err(EXIT_FAILURE, "netlink");
	errno = msg->header.nlmsg_type == NLMSG_ERROR ? -msg->answer.error : EPROTO;
	if (errno)
		err(EXIT_FAILURE, "%s %s", what, rxe_name());
	close(fd);
}

uint32_t rxe_index(void)
{
	struct ibv_device **list = ibv_get_device_list(NULL);
	int index = -1;

	for (struct ibv_device **device = list; list && *device; device++)
		if (!strcmp(ibv_get_device_name(*device), rxe_name()))
			index = ibv_get_device_index(*device);
	if (index < 0)
		errx(EXIT_FAILURE, "there is no %s", rxe_name());
	ibv_free_device_list(list);
	return index;
}

void rxe_remove(uint32_t index)
{
	struct message msg = request(RDMA_NLDEV_CMD_DELLINK);

	put(&msg, RDMA_NLDEV_ATTR_DEV_INDEX, &index, sizeof(index));
	call(&msg, "remove");
}

void rxe_add(void)
{
	struct message msg = request(RDMA_NLDEV_CMD_NEWLINK);

	put_string(&msg, RDMA_NLDEV_ATTR_DEV_NAME, rxe_name());
	put_string(&msg, RDMA_NLDEV_ATTR_LINK_TYPE, getenv("RDS_SOFT") ?: "rxe");
	put_string(&msg, RDMA_NLDEV_ATTR_NDEV_NAME, getenv("RDS_DEV") ?: "eth0");
	call(&msg, "add");
}
