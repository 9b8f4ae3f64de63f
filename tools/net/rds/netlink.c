// SPDX-License-Identifier: GPL-2.0
/* The generic netlink family "rds", through libmnl. */

#include <libmnl/libmnl.h>
#include <linux/genetlink.h>
#include <unistd.h>

#include "netlink.h"
#include "netns.h"

/* The most that the kernel puts into one batch of a dump. */
#define BATCH_SIZE	32768
#define EVENT_BUFFER	(4 << 20)

static struct mnl_socket *sock;
static uint16_t family;
static uint32_t group;
static bool has_paths;

static union {
	struct nlmsghdr header;
	char bytes[BATCH_SIZE];
} buffer;

static const struct nlmsghdr *unread;
static int unread_len;

/* Return: the next message, which is good until the next call; or NULL. */
static const struct nlmsghdr *receive(void)
{
	const struct nlmsghdr *nlh;

	while (!mnl_nlmsg_ok(unread, unread_len)) {
		unread = &buffer.header;
		unread_len = mnl_socket_recvfrom(sock, &buffer, sizeof(buffer));
		if (unread_len < 0)
			return NULL;
	}
	nlh = unread;
	unread = mnl_nlmsg_next(nlh, &unread_len);
	return nlh;
}

static const struct nlattr *find_attr(const struct nlmsghdr *nlh, size_t offset,
				      uint16_t type)
{
	const struct nlattr *attr;

	mnl_attr_for_each(attr, nlh, offset)
		if (mnl_attr_get_type(attr) == type)
			return attr;
	return NULL;
}

static struct nlmsghdr *request_start(uint16_t type, uint8_t cmd, uint16_t flags)
{
	struct nlmsghdr *nlh = mnl_nlmsg_put_header(&buffer);
	struct genlmsghdr *genl = mnl_nlmsg_put_extra_header(nlh, GENL_HDRLEN);

	nlh->nlmsg_type = type;
	nlh->nlmsg_flags = NLM_F_REQUEST | flags;
	genl->cmd = cmd;
	genl->version = RDS_FAMILY_VERSION;
	return nlh;
}

static void request_send(const struct nlmsghdr *nlh)
{
	if (mnl_socket_sendto(sock, nlh, nlh->nlmsg_len) < 0)
		err(EXIT_ERROR, "cannot send to the kernel");
	unread_len = 0;
}

static char *refusal_text(const struct nlmsghdr *nlh, int error)
{
	size_t offset = nlh->nlmsg_type == NLMSG_DONE ? sizeof(int) :
							sizeof(struct nlmsgerr);
	const struct nlattr *text = NULL;

	if (nlh->nlmsg_flags & NLM_F_ACK_TLVS)
		text = find_attr(nlh, offset, NLMSGERR_ATTR_MSG);
	return printable(text ? mnl_attr_get_str(text) : strerror(error));
}

static const struct nlmsghdr *must_receive(void)
{
	const struct nlmsghdr *nlh = receive();

	if (!nlh)
		err(EXIT_ERROR, "cannot receive from the kernel");
	return nlh;
}

static int error_of(const struct nlmsghdr *nlh)
{
	return -*(const int *)mnl_nlmsg_get_payload(nlh);
}

/*
 * Return: the next message of the answer, or NULL at its end. If it ends in
 * ENOENT and @missing is not NULL, that is set instead of exiting.
 */
static const struct nlmsghdr *next_reply(bool *missing)
{
	const struct nlmsghdr *nlh = must_receive();
	int error;

	if (nlh->nlmsg_type != NLMSG_ERROR && nlh->nlmsg_type != NLMSG_DONE)
		return nlh;

	error = error_of(nlh);
	if (error == ENOENT && missing)
		*missing = true;
	else if (error)
		errx(exit_status_of(error), "%s", refusal_text(nlh, error));
	return NULL;
}

static void read_group(const struct nlattr *entry)
{
	const struct nlattr *attr;
	bool ours = false;
	uint32_t id = 0;

	mnl_attr_for_each_nested(attr, entry) {
		if (mnl_attr_get_type(attr) == CTRL_ATTR_MCAST_GRP_ID)
			id = mnl_attr_get_u32(attr);
		else if (mnl_attr_get_type(attr) == CTRL_ATTR_MCAST_GRP_NAME)
			ours = !strcmp(mnl_attr_get_str(attr), RDS_MCGRP_CONN);
	}
	if (ours)
		group = id;
}

static void read_op(const struct nlattr *entry)
{
	const struct nlattr *attr;

	mnl_attr_for_each_nested(attr, entry)
		if (mnl_attr_get_type(attr) == CTRL_ATTR_OP_ID &&
		    mnl_attr_get_u32(attr) == RDS_CMD_PATH_GET)
			has_paths = true;
}

static uint16_t family_named_in(const struct nlmsghdr *nlh)
{
	const struct nlattr *id = find_attr(nlh, GENL_HDRLEN, CTRL_ATTR_FAMILY_ID);

	return id ? mnl_attr_get_u16(id) : 0;
}

static void read_family(const struct nlmsghdr *nlh)
{
	const struct nlattr *groups, *ops, *entry;

	family = family_named_in(nlh);
	groups = find_attr(nlh, GENL_HDRLEN, CTRL_ATTR_MCAST_GROUPS);
	if (groups)
		mnl_attr_for_each_nested(entry, groups)
			read_group(entry);
	ops = find_attr(nlh, GENL_HDRLEN, CTRL_ATTR_OPS);
	if (ops)
		mnl_attr_for_each_nested(entry, ops)
			read_op(entry);
}

bool nl_available(void)
{
	const struct nlmsghdr *reply;
	struct nlmsghdr *nlh;
	bool missing;
	int on = 1;

	if (sock)
		return family;

	sock = mnl_socket_open2(NETLINK_GENERIC, SOCK_CLOEXEC);
	if (!sock || mnl_socket_bind(sock, 0, MNL_SOCKET_AUTOPID) ||
	    mnl_socket_setsockopt(sock, NETLINK_CAP_ACK, &on, sizeof(on)) ||
	    mnl_socket_setsockopt(sock, NETLINK_EXT_ACK, &on, sizeof(on)))
		err(EXIT_ERROR, "cannot open a netlink socket");

	nlh = request_start(GENL_ID_CTRL, CTRL_CMD_GETFAMILY, NLM_F_ACK);
	mnl_attr_put_strz(nlh, CTRL_ATTR_FAMILY_NAME, RDS_FAMILY_NAME);
	request_send(nlh);
	while ((reply = next_reply(&missing)))
		read_family(reply);
	return family;
}

static void need_family(void)
{
	if (nl_available())
		return;
	if (access("/sys/module/rds", F_OK))
		errx(EXIT_ERROR, "the module rds is not loaded");
	errx(EXIT_ERROR,
	     "the loaded module rds has no netlink interface; ping, sweep, bench, selftest and doctor work without");
}

bool nl_has_paths(void)
{
	return nl_available() && has_paths;
}

void nl_need_paths(void)
{
	need_family();
	if (!has_paths)
		errx(EXIT_ERROR, "the loaded module rds is too old to have paths and endpoints");
}

static uint8_t command_of(const struct nlmsghdr *nlh)
{
	return ((const struct genlmsghdr *)mnl_nlmsg_get_payload(nlh))->cmd;
}

static struct json_object *decode(const struct nlmsghdr *nlh)
{
	return schema_decode(command_of(nlh),
			     mnl_nlmsg_get_payload_offset(nlh, GENL_HDRLEN),
			     mnl_nlmsg_get_payload_len(nlh) - GENL_HDRLEN);
}

/* A socket stays in the namespace where it was opened. */
static bool move_to(const char *netns)
{
	if (!netns_visit(netns))
		return false;
	if (sock)
		mnl_socket_close(sock);
	sock = NULL;
	return true;
}

static void dump_into(struct json_object *list, uint8_t cmd, const struct filter *filter,
		      const char *netns)
{
	const struct nlmsghdr *reply;
	struct json_object *record;

	need_family();
	request_send(request_start(family, cmd, NLM_F_DUMP));
	while ((reply = next_reply(NULL))) {
		record = decode(reply);
		if (record && netns)
			set_text(record, "netns", text_of("%s", netns));
		if (record && (!filter || filter_matches(filter, record)))
			append(list, record);
		else
			json_object_put(record);
	}
}

struct json_object *nl_dump(uint8_t cmd, const struct filter *filter)
{
	struct json_object *list = list_new();
	struct json_object_iter each;

	if (!options.all_netns) {
		dump_into(list, cmd, filter, NULL);
		return list;
	}
	json_object_object_foreachC(netns_all(), each)
		if (move_to(each.key))
			dump_into(list, cmd, filter, each.key);
	return list;
}

bool nl_change(uint8_t cmd, struct json_object *conn)
{
	struct nlmsghdr *nlh;
	bool missing = false;

	if (options.all_netns && !move_to(get_text(conn, "netns")))
		return false;
	need_family();
	nlh = request_start(family, cmd, NLM_F_ACK);
	mnl_attr_put_u64(nlh, RDS_A_CONN_ID, get_number(conn, "id"));
	request_send(nlh);
	while (next_reply(&missing))
		;
	return !missing;
}

int nl_change_endpoint(uint8_t cmd, const struct endpoint *endpoint, char **why)
{
	const union addr *addr = &endpoint->addr;
	const struct nlmsghdr *reply;
	struct nlmsghdr *nlh;
	int error;

	nl_need_paths();
	nlh = request_start(family, cmd, NLM_F_ACK);
	mnl_attr_put(nlh, addr->sa.sa_family == AF_INET ? RDS_A_ENDPOINT_IPV4 : RDS_A_ENDPOINT_IPV6,
		     addr_bits(addr) / 8, addr_bytes(addr));
	if (endpoint->transports)
		mnl_attr_put_u32(nlh, RDS_A_ENDPOINT_TRANSPORTS, endpoint->transports);
	if (endpoint->backup)
		mnl_attr_put(nlh, RDS_A_ENDPOINT_BACKUP, 0, "");
	if (endpoint->may_be_absent)
		mnl_attr_put(nlh, RDS_A_ENDPOINT_ABSENT, 0, "");
	request_send(nlh);

	reply = must_receive();
	error = error_of(reply);
	if (error == EPERM)
		errx(EXIT_DENIED, "%s", refusal_text(reply, error));
	if (error)
		*why = refusal_text(reply, error);
	return error;
}

static void join(uint32_t id)
{
	if (mnl_socket_setsockopt(sock, NETLINK_ADD_MEMBERSHIP, &id, sizeof(id)))
		err(EXIT_ERROR, "cannot subscribe to events");
}

void nl_subscribe(void)
{
	int fd, size = EVENT_BUFFER;

	need_family();
	/* Best effort, since an overrun is reported. */
	fd = mnl_socket_get_fd(sock);
	if (setsockopt(fd, SOL_SOCKET, SO_RCVBUFFORCE, &size, sizeof(size)))
		setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &size, sizeof(size));

	/* The controller's own group tells when the family goes. */
	join(GENL_ID_CTRL);
	join(group);
}

struct json_object *nl_next_event(uint8_t *cmd)
{
	struct json_object *event;
	const struct nlmsghdr *nlh;

	while ((nlh = receive())) {
		event = nlh->nlmsg_type == family ? decode(nlh) : NULL;
		if (event) {
			*cmd = command_of(nlh);
			return event;
		}
		if (nlh->nlmsg_type == GENL_ID_CTRL &&
		    command_of(nlh) == CTRL_CMD_DELFAMILY &&
		    family_named_in(nlh) == family)
			errx(EXIT_ERROR, "the module rds was unloaded");
	}
	if (errno != ENOBUFS)
		err(EXIT_ERROR, "cannot receive events");
	return NULL;
}
