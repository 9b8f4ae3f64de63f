// SPDX-License-Identifier: GPL-2.0
/* Frame headers, the greeting and items, to and from their wire form. */

#include <kunit/visibility.h>
#include <linux/bitops.h>
#include <linux/export.h>
#include <linux/kernel.h>
#include <linux/string.h>
#include <linux/unaligned.h>
#include <net/checksum.h>
#include <net/rds/wire.h>

static_assert(sizeof(struct rds_wire_hdr) == 48);
static_assert(sizeof(struct rds_wire_greeting) == RDS_EXT_LEN);

/**
 * rds_hdr_encode() - write every byte of a wire header, with no checksum
 * @wire: the result
 * @hdr: the fields
 */
void rds_hdr_encode(struct rds_wire_hdr *wire, const struct rds_hdr *hdr)
{
	*wire = (struct rds_wire_hdr){
		.seq = cpu_to_be64(hdr->seq),
		.ack = cpu_to_be64(hdr->ack),
		.len = cpu_to_be32(hdr->len),
		.sport = cpu_to_be16(hdr->sport),
		.dport = cpu_to_be16(hdr->dport),
		.flags = hdr->flags,
		.control = hdr->control,
		.orders = hdr->orders,
	};
	memcpy(wire->ext, hdr->ext, RDS_EXT_LEN);
}
EXPORT_SYMBOL_GPL(rds_hdr_encode);

/**
 * rds_hdr_decode() - read a wire header
 * @hdr: the result; the caller checks its length against RDS_MAX_RECEIVE
 * @wire: as received
 */
void rds_hdr_decode(struct rds_hdr *hdr, const struct rds_wire_hdr *wire)
{
	hdr->seq = be64_to_cpu(wire->seq);
	hdr->ack = be64_to_cpu(wire->ack);
	hdr->len = be32_to_cpu(wire->len);
	hdr->sport = be16_to_cpu(wire->sport);
	hdr->dport = be16_to_cpu(wire->dport);
	hdr->flags = wire->flags;
	hdr->control = wire->control;
	hdr->orders = wire->orders;
	memcpy(hdr->ext, wire->ext, RDS_EXT_LEN);
}
EXPORT_SYMBOL_GPL(rds_hdr_decode);

static __sum16 hdr_sum(const struct rds_wire_hdr *wire)
{
	return ip_fast_csum(wire, sizeof(*wire) / sizeof(u32));
}

/**
 * rds_hdr_seal() - add the checksum
 * @wire: fresh from rds_hdr_encode()
 */
void rds_hdr_seal(struct rds_wire_hdr *wire)
{
	wire->csum = hdr_sum(wire);
}
EXPORT_SYMBOL_GPL(rds_hdr_seal);

/**
 * rds_hdr_intact() - verify the checksum
 * @wire: as received
 *
 * Return: true if it is right, or if it is 0, which stands for none.
 */
bool rds_hdr_intact(const struct rds_wire_hdr *wire)
{
	return !wire->csum || !hdr_sum(wire);
}
EXPORT_SYMBOL_GPL(rds_hdr_intact);

/* Body lengths by type, of all that any peer sends. The wire has no length. */
static const u8 ext_body_len[] = { 0, 4, 4, 8, 8, 2, 4, 4, 1, 8 };

/* RDS_EXT_RDMA carries the key half of @cookie. The area is all zeros. */
void rds_ext_encode(struct rds_hdr *hdr, u8 type, u64 cookie)
{
	hdr->ext[0] = type;
	put_unaligned_be32(lower_32_bits(cookie), &hdr->ext[1]);
	if (type == RDS_EXT_RDMA_DEST)
		put_unaligned_be32(upper_32_bits(cookie), &hdr->ext[5]);
}
EXPORT_SYMBOL_IF_KUNIT(rds_ext_encode);

/* An unknown type hides where the next begins, so it ends the area. */
struct rds_ext rds_ext_decode(const struct rds_hdr *hdr)
{
	const u8 *at = hdr->ext, *end = at + RDS_EXT_LEN;
	struct rds_ext ext = {};

	while (at < end && *at != RDS_EXT_NONE && *at < ARRAY_SIZE(ext_body_len)) {
		u8 type = *at++;

		if (ext_body_len[type] > end - at)
			break;
		if (type == RDS_EXT_RDMA) {
			ext.used = true;
			ext.used_key = get_unaligned_be32(at);
		} else if (type == RDS_EXT_RDMA_DEST) {
			ext.cookie = (u64)get_unaligned_be32(at + 4) << 32 |
				     get_unaligned_be32(at);
		} else if (type == RDS_EXT_NPATHS) {
			ext.nr_paths = get_unaligned_be16(at);
		} else if (type == RDS_EXT_SPORT_IDX) {
			ext.sport_idx = true;
		}
		at += ext_body_len[type];
	}
	return ext;
}
EXPORT_SYMBOL_GPL(rds_ext_decode);

void rds_greeting_encode(struct rds_hdr *hdr, const struct rds_greeting *hello)
{
	struct rds_wire_greeting wire = {
		.version = RDS_GREETING_VERSION,
		.magic = cpu_to_be16(RDS_GREETING_MAGIC),
		.features = cpu_to_be16(hello->features),
		.heartbeat = cpu_to_be16(hello->heartbeat_ms /
					 RDS_GREETING_TICK_MS),
		.incarnation = cpu_to_be64(hello->incarnation),
	};

	memcpy(hdr->ext, &wire, sizeof(wire));
}
EXPORT_SYMBOL_IF_KUNIT(rds_greeting_encode);

/* Later versions keep these fields, and announce their own as features. */
bool rds_greeting_decode(struct rds_greeting *hello, const struct rds_hdr *hdr)
{
	struct rds_wire_greeting wire;

	memcpy(&wire, hdr->ext, sizeof(wire));
	if (!rds_hdr_is_map(hdr) || wire.end || !wire.version ||
	    wire.magic != cpu_to_be16(RDS_GREETING_MAGIC) || !wire.incarnation)
		return false;

	hello->incarnation = be64_to_cpu(wire.incarnation);
	hello->heartbeat_ms = be16_to_cpu(wire.heartbeat) *
			      RDS_GREETING_TICK_MS;
	hello->features = be16_to_cpu(wire.features);
	return true;
}
EXPORT_SYMBOL_IF_KUNIT(rds_greeting_decode);

/* @value may be in place already. Return: the bytes written, padding included. */
u32 rds_item_encode(void *to, u16 type, const void *value, u16 len)
{
	struct rds_wire_item head = { cpu_to_be16(type), cpu_to_be16(len) };
	u32 size = ALIGN(sizeof(head) + len, 4);

	memcpy(to, &head, sizeof(head));
	memmove(to + sizeof(head), value, len);
	memset(to + sizeof(head) + len, 0, size - sizeof(head) - len);
	return size;
}
EXPORT_SYMBOL_IF_KUNIT(rds_item_encode);

/* Return: the bytes up to the next item, or 0 if that is more than @left. */
u32 rds_item_decode(struct rds_item *item, const void *from, u32 left)
{
	struct rds_wire_item head;
	u32 size;

	if (left < sizeof(head))
		return 0;
	memcpy(&head, from, sizeof(head));
	item->type = be16_to_cpu(head.type) & ~RDS_ITEM_CRITICAL;
	item->critical = be16_to_cpu(head.type) & RDS_ITEM_CRITICAL;
	item->len = be16_to_cpu(head.len);
	item->value = from + sizeof(head);
	size = ALIGN(sizeof(head) + item->len, 4);
	return size <= left ? size : 0;
}
EXPORT_SYMBOL_IF_KUNIT(rds_item_decode);
