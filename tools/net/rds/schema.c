// SPDX-License-Identifier: GPL-2.0
/*
 * The keys here are those of the JSON output: add to them, and change none.
 * Flags and lists are always present. Unknown attributes are left out, and
 * unknown values are shown as numbers.
 */

#include <arpa/inet.h>
#include <libmnl/libmnl.h>
#include <net/if.h>

#include "schema.h"

enum kind {
	U32, U64, STRING, FLAG, IPV4, IPV6, INTERFACE, VERSION,
	NAMED,		/* one of @names */
	NEST,		/* a record with the fields of @nest */
	BITS,		/* a list of @names */
	U32_LIST,
	NEST_LIST,	/* of records with the fields of @nest */
};

struct field {
	uint16_t type;
	const char *key;
	enum kind kind;
	union {
		const char * const *names;
		const struct field *nest;
	};
};

#define FIELD(attr, name, how, ...) \
	{ .type = RDS_A_##attr, .key = (name), .kind = (how), __VA_ARGS__ }

const char * const transport_names[] = { "rdma", "", "tcp", "loopback", NULL };

const char * const state_names[] = {
	"idle", "connecting", "up", "closing", "backoff", "parked", "dead",
	"failed", NULL
};

const char * const kind_names[] = { "unproven", "privileged", NULL };

static const char * const extension_names[] = {
	"heartbeat", "goodbye", "packing", "privileged", "rest", "items", "ports", "replay",
	"pieces", "paths", "serve", "credits", "lanes", NULL
};

static const char * const role_names[] = { "down", "standby", "active", NULL };

static const struct field drop_fields[] = {
	FIELD(DROP_REASON, "reason", STRING),
	FIELD(DROP_TEXT, "text", STRING),
	FIELD(DROP_WAS_UP, "was_up", FLAG),
	FIELD(DROP_COUNT, "count", U32),
	FIELD(DROP_AGE_MS, "age_ms", U64),
	{}
};

static const struct field lane_fields[] = {
	FIELD(LANE_INDEX, "index", U32),
	FIELD(LANE_STATE, "state", NAMED, .names = state_names),
	FIELD(LANE_AGE_MS, "age_ms", U64),
	FIELD(LANE_RETRY_MS, "retry_ms", U64),
	FIELD(LANE_TX_SEQ, "tx_seq", U64),
	FIELD(LANE_RX_SEQ, "rx_seq", U64),
	FIELD(LANE_UNSENT_MSGS, "unsent_msgs", U64),
	FIELD(LANE_UNSENT_BYTES, "unsent_bytes", U64),
	FIELD(LANE_UNACKED_MSGS, "unacked_msgs", U64),
	FIELD(LANE_UNACKED_BYTES, "unacked_bytes", U64),
	FIELD(LANE_HELD_MSGS, "held_msgs", U64),
	FIELD(LANE_DIALLED, "dialled", FLAG),
	FIELD(LANE_STALLED, "stalled", FLAG),
	FIELD(LANE_SILENT_MS, "silent_ms", U64),
	FIELD(LANE_EXTENSIONS, "extensions", BITS, .names = extension_names),
	FIELD(LANE_VERSION, "version", VERSION),
	FIELD(LANE_FRAG_SIZE, "frag_size", U32),
	FIELD(LANE_DEVICE, "device", STRING),
	FIELD(LANE_RTT_US, "rtt_us", U32),
	FIELD(LANE_MTU, "mtu", U32),
	FIELD(LANE_QPN, "qpn", U32),
	FIELD(LANE_TX_MSGS, "tx_msgs", U64),
	FIELD(LANE_TX_BYTES, "tx_bytes", U64),
	FIELD(LANE_RX_MSGS, "rx_msgs", U64),
	FIELD(LANE_RX_BYTES, "rx_bytes", U64),
	FIELD(LANE_RESENT_MSGS, "resent_msgs", U64),
	{}
};

/* What tells a path from the others of its lane. */
static const struct field way_fields[] = {
	FIELD(PATH_TRANSPORT, "transport", NAMED, .names = transport_names),
	FIELD(PATH_LOCAL_IPV4, "local", IPV4),
	FIELD(PATH_LOCAL_IPV6, "local", IPV6),
	FIELD(PATH_PEER_IPV4, "peer", IPV4),
	FIELD(PATH_PEER_IPV6, "peer", IPV6),
	FIELD(PATH_IFINDEX, "scope", INTERFACE),
	{}
};

static const struct field path_fields[] = {
	FIELD(PATH_CONN, "conn", U64),
	FIELD(PATH_LANE, "lane", U32),
	FIELD(PATH_TRANSPORT, "transport", NAMED, .names = transport_names),
	FIELD(PATH_LOCAL_IPV4, "local", IPV4),
	FIELD(PATH_LOCAL_IPV6, "local", IPV6),
	FIELD(PATH_PEER_IPV4, "peer", IPV4),
	FIELD(PATH_PEER_IPV6, "peer", IPV6),
	FIELD(PATH_IFINDEX, "scope", INTERFACE),
	FIELD(PATH_STATE, "state", NAMED, .names = state_names),
	FIELD(PATH_AGE_MS, "age_ms", U64),
	FIELD(PATH_ROLE, "role", NAMED, .names = role_names),
	FIELD(PATH_HOME, "home", FLAG),
	FIELD(PATH_BACKUP, "backup", FLAG),
	FIELD(PATH_DRAINED, "drained", FLAG),
	FIELD(PATH_SILENT_MS, "silent_ms", U64),
	FIELD(PATH_DEVICE, "device", STRING),
	FIELD(PATH_RTT_US, "rtt_us", U32),
	FIELD(PATH_MTU, "mtu", U32),
	FIELD(PATH_TX_MSGS, "tx_msgs", U64),
	FIELD(PATH_TX_BYTES, "tx_bytes", U64),
	FIELD(PATH_RX_MSGS, "rx_msgs", U64),
	FIELD(PATH_RX_BYTES, "rx_bytes", U64),
	FIELD(PATH_REASON, "reason", STRING),
	FIELD(PATH_TEXT, "text", STRING),
	{}
};

static const struct field move_fields[] = {
	FIELD(MOVE_LANE, "lane", U32),
	FIELD(MOVE_FROM, "from", NEST, .nest = way_fields),
	FIELD(MOVE_TO, "to", NEST, .nest = way_fields),
	FIELD(MOVE_REASON, "reason", STRING),
	FIELD(MOVE_TEXT, "text", STRING),
	FIELD(MOVE_PAUSE_US, "pause_us", U64),
	FIELD(MOVE_AGE_MS, "age_ms", U64),
	{}
};

static const struct field conn_fields[] = {
	FIELD(CONN_ID, "id", U64),
	FIELD(CONN_TRANSPORT, "transport", NAMED, .names = transport_names),
	FIELD(CONN_LOCAL_IPV4, "local", IPV4),
	FIELD(CONN_LOCAL_IPV6, "local", IPV6),
	FIELD(CONN_PEER_IPV4, "peer", IPV4),
	FIELD(CONN_PEER_IPV6, "peer", IPV6),
	FIELD(CONN_IFINDEX, "scope", INTERFACE),
	FIELD(CONN_TOS, "tos", U32),
	FIELD(CONN_TWIN, "twin", FLAG),
	FIELD(CONN_PREVIOUS_STATE, "previous_state", NAMED, .names = state_names),
	FIELD(CONN_STATE, "state", NAMED, .names = state_names),
	FIELD(CONN_AGE_MS, "age_ms", U64),
	FIELD(CONN_DOWN_MS, "down_ms", U64),
	FIELD(CONN_ATTEMPTS, "attempts", U32),
	FIELD(CONN_RECONNECTS, "reconnects", U32),
	FIELD(CONN_REACHED, "reached", FLAG),
	FIELD(CONN_FAULTS, "faults", U32),
	FIELD(CONN_RETRANSMITS, "retransmits", U64),
	FIELD(CONN_RESTARTS, "restarts", U32),
	FIELD(CONN_RESTART_AGE_MS, "restart_age_ms", U64),
	FIELD(CONN_MOVES, "moves", U32),
	FIELD(CONN_PAUSE_US, "pause_us", U64),
	FIELD(CONN_LAST_MOVE, "last_move", NEST, .nest = move_fields),
	FIELD(CONN_PEER_KIND, "kind", NAMED, .names = kind_names),
	FIELD(CONN_CONGESTED_PORTS, "congested_ports", U32_LIST),
	FIELD(CONN_DROPS, "drops", NEST_LIST, .nest = drop_fields),
	FIELD(CONN_LANES, "lanes", NEST_LIST, .nest = lane_fields),
	{}
};

static const struct field sock_fields[] = {
	FIELD(SOCK_ID, "id", U64),
	FIELD(SOCK_TRANSPORT, "transport", NAMED, .names = transport_names),
	FIELD(SOCK_LOCAL_IPV4, "local", IPV4),
	FIELD(SOCK_LOCAL_IPV6, "local", IPV6),
	FIELD(SOCK_LOCAL_PORT, "local_port", U32),
	FIELD(SOCK_PEER_IPV4, "peer", IPV4),
	FIELD(SOCK_PEER_IPV6, "peer", IPV6),
	FIELD(SOCK_PEER_PORT, "peer_port", U32),
	FIELD(SOCK_IFINDEX, "scope", INTERFACE),
	FIELD(SOCK_TOS, "tos", U32),
	FIELD(SOCK_INODE, "inode", U64),
	FIELD(SOCK_UID, "uid", U32),
	FIELD(SOCK_SNDBUF, "sndbuf", U32),
	FIELD(SOCK_RCVBUF, "rcvbuf", U32),
	FIELD(SOCK_SEND_MSGS, "send_msgs", U64),
	FIELD(SOCK_SEND_BYTES, "send_bytes", U64),
	FIELD(SOCK_RECV_BYTES, "recv_bytes", U64),
	FIELD(SOCK_RECV_MEMORY, "recv_memory", U64),
	FIELD(SOCK_CONGESTED, "congested", FLAG),
	FIELD(SOCK_FULL, "full", FLAG),
	FIELD(SOCK_STALLING, "stalling", FLAG),
	FIELD(SOCK_WAITING, "waiting", FLAG),
	{}
};

static const struct field region_fields[] = {
	FIELD(REGION_SOCK, "sock", U64),
	FIELD(REGION_UID, "uid", U32),
	FIELD(REGION_PID, "pid", U32),
	FIELD(REGION_NAME, "name", STRING),
	FIELD(REGION_BYTES, "bytes", U64),
	FIELD(REGION_PINNED_BYTES, "pinned_bytes", U64),
	FIELD(REGION_WRITABLE, "writable", FLAG),
	FIELD(REGION_AGE_MS, "age_ms", U64),
	{}
};

static const struct field device_fields[] = {
	FIELD(DEVICE_NAME, "name", STRING),
	FIELD(DEVICE_TRANSPORT, "transport", NAMED, .names = transport_names),
	FIELD(DEVICE_INDEX, "index", U32),
	FIELD(DEVICE_LINKS, "links", U32),
	FIELD(DEVICE_ATOMICS, "atomics", FLAG),
	FIELD(DEVICE_DECLINED, "declined", STRING),
	{}
};

static const struct field endpoint_fields[] = {
	FIELD(ENDPOINT_IPV4, "local", IPV4),
	FIELD(ENDPOINT_IPV6, "local", IPV6),
	FIELD(ENDPOINT_TRANSPORTS, "transports", BITS, .names = transport_names),
	FIELD(ENDPOINT_USABLE, "usable", BITS, .names = transport_names),
	FIELD(ENDPOINT_BACKUP, "backup", FLAG),
	FIELD(ENDPOINT_DRAINED, "drained", BITS, .names = transport_names),
	FIELD(ENDPOINT_ABSENT, "absent", FLAG),
	{}
};

static const struct field counter_fields[] = {
	FIELD(COUNTER_NAME, "name", STRING),
	FIELD(COUNTER_VALUE, "value", U64),
	FIELD(COUNTER_TRANSPORT, "transport", NAMED, .names = transport_names),
	{}
};

static bool has_size(const struct nlattr *attr, enum kind kind)
{
	size_t len = mnl_attr_get_payload_len(attr);

	switch (kind) {
	case FLAG:
	case NEST:
	case NEST_LIST:
		return true;
	case STRING:
		return !mnl_attr_validate(attr, MNL_TYPE_NUL_STRING);
	case U64:
		return len == sizeof(uint64_t);
	case IPV6:
		return len == sizeof(struct in6_addr);
	default:
		return len == sizeof(uint32_t);
	}
}

static const char *name_at(const char * const *names, uint32_t index)
{
	for (; *names && index; index--)
		names++;
	return *names && **names ? *names : NULL;
}

static char *value_text(const struct nlattr *attr, const struct field *field)
{
	const void *data = mnl_attr_get_payload(attr);
	char text[INET6_ADDRSTRLEN];
	const char *name;
	uint32_t value;

	if (field->kind == STRING)
		return printable(data);
	if (field->kind == IPV4 || field->kind == IPV6)
		return printable(inet_ntop(field->kind == IPV4 ? AF_INET : AF_INET6,
					   data, text, sizeof(text)));

	value = mnl_attr_get_u32(attr);
	if (field->kind == VERSION)
		return text_of("%u.%u", value >> 8, value & 0xff);
	if (field->kind == INTERFACE)
		name = if_indextoname(value, text);
	else
		name = name_at(field->names, value);
	return name ? printable(name) : text_of("%u", value);
}

static void append_bits(struct json_object *list, uint32_t bits,
			const char * const *names)
{
	char number[16];

	for (unsigned int bit = 0; bit < 32; bit++) {
		if (!(bits & 1U << bit))
			continue;
		snprintf(number, sizeof(number), "0x%x", 1U << bit);
		append(list, json_object_new_string(name_at(names, bit) ?: number));
	}
}

static struct json_object *decode(const struct field *fields, const void *attrs,
				  size_t len);

static void decode_attr(struct json_object *record, const struct field *field,
			const struct nlattr *attr)
{
	const char *key = field->key;

	if (!has_size(attr, field->kind))
		errx(EXIT_ERROR, "the kernel sent a malformed \"%s\"", key);

	switch (field->kind) {
	case U32:
		set_number(record, key, mnl_attr_get_u32(attr));
		break;
	case U64:
		set_number(record, key, mnl_attr_get_u64(attr));
		break;
	case FLAG:
		set_flag(record, key, true);
		break;
	case BITS:
		append_bits(get(record, key), mnl_attr_get_u32(attr), field->names);
		break;
	case U32_LIST:
		append(get(record, key), json_object_new_uint64(mnl_attr_get_u32(attr)));
		break;
	case NEST:
		set(record, key, decode(field->nest, mnl_attr_get_payload(attr),
					mnl_attr_get_payload_len(attr)));
		break;
	case NEST_LIST:
		append(get(record, key), decode(field->nest, mnl_attr_get_payload(attr),
						mnl_attr_get_payload_len(attr)));
		break;
	default:
		set_text(record, key, value_text(attr, field));
	}
}

static struct json_object *decode(const struct field *fields, const void *attrs,
				  size_t len)
{
	struct json_object *record = record_new();
	const struct nlattr *attr;

	for (const struct field *field = fields; field->key; field++) {
		if (field->kind == FLAG)
			set_flag(record, field->key, false);
		else if (field->kind >= BITS)
			set(record, field->key, list_new());

		mnl_attr_for_each_payload((void *)attrs, len)
			if (mnl_attr_get_type(attr) == field->type)
				decode_attr(record, field, attr);
	}
	return record;
}

struct json_object *schema_decode(uint8_t cmd, const void *attrs, size_t len)
{
	switch (cmd) {
	case RDS_CMD_CONN_GET:
	case RDS_CMD_CONN_CHANGE_NTF:
	case RDS_CMD_PEER_RESTART_NTF:
	case RDS_CMD_PATH_MOVE_NTF:
		return decode(conn_fields, attrs, len);
	case RDS_CMD_PATH_GET:
		return decode(path_fields, attrs, len);
	case RDS_CMD_ENDPOINT_GET:
		return decode(endpoint_fields, attrs, len);
	case RDS_CMD_SOCK_GET:
		return decode(sock_fields, attrs, len);
	case RDS_CMD_REGION_GET:
		return decode(region_fields, attrs, len);
	case RDS_CMD_DEVICE_GET:
		return decode(device_fields, attrs, len);
	case RDS_CMD_COUNTER_GET:
		return decode(counter_fields, attrs, len);
	default:
		return NULL;
	}
}
