/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What pure kernel code takes for granted: types, arithmetic and byte order.
 * This is included ahead of every file, and the kernel's own headers are empty.
 */
#ifndef _SHIM_BASE_H
#define _SHIM_BASE_H

#include <assert.h>
#include <endian.h>
#include <errno.h>
#include <limits.h>
#include <netinet/in.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <linux/rtnetlink.h>
#include <linux/types.h>

typedef __u8 u8;
typedef __u16 u16;
typedef __u32 u32;
typedef __u64 u64;
typedef __s32 s32;
typedef __s64 s64;

#define __packed		__attribute__((packed))
#define __aligned(n)		__attribute__((aligned(n)))
#define __printf(a, b)		__attribute__((format(printf, a, b)))
#define __noreturn		__attribute__((noreturn))
#define __maybe_unused		__attribute__((unused))
#define fallthrough		__attribute__((__fallthrough__))
#define __counted_by(member)
#define __acquires(lock)
#define __releases(lock)
#define __force
#define __init
#define __percpu
#define __rcu
#define __read_mostly
#define __user
#define noinline		__attribute__((__noinline__))
#define likely(x)		(x)
#define unlikely(x)		(x)

#undef static_assert
#define static_assert(expr, ...)	_Static_assert(expr, #expr)
#define BUILD_BUG_ON(expr)		static_assert(!(expr))
#define EXPORT_SYMBOL_GPL(name)
#define EXPORT_SYMBOL_IF_KUNIT(name)
#define VISIBLE_IF_KUNIT
#define IS_ENABLED(option)		1

#define U8_MAX			UINT8_MAX
#define U16_MAX			UINT16_MAX
#define U32_MAX			UINT32_MAX
#define S32_MAX			INT32_MAX
#define U64_MAX			UINT64_MAX
#define SZ_1K			0x400
#define SZ_16K			0x4000
#define SZ_32K			0x8000
#define BITS_PER_BYTE		8
#define BIT(n)			(1UL << (n))
#define BIT_ULL(n)		(1ULL << (n))
#define BITS_PER_TYPE(type)	(sizeof(type) * BITS_PER_BYTE)
#define GENMASK(high, low)	((~0UL >> (63 - (high))) & (~0UL << (low)))
#define FIELD_GET(mask, v)	(((v) & (mask)) >> __builtin_ctzl(mask))
#define FIELD_PREP(mask, v)	(((unsigned long)(v) << __builtin_ctzl(mask)) & (mask))
#define ARRAY_SIZE(a)		(sizeof(a) / sizeof((a)[0]))
#define DIV_ROUND_UP(n, d)	(((n) + (d) - 1) / (d))
#define ALIGN(n, a)		(((n) + (a) - 1) & ~((typeof(n))(a) - 1))
#define lower_32_bits(n)	((u32)(n))
#define upper_32_bits(n)	((u32)((u64)(n) >> 32))
#define div_u64(n, d)		((u64)(n) / (d))
#define ilog2(n)		(63 - __builtin_clzll(n))
#define __ffs64(n)		__builtin_ctzll(n)
#define hweight8(n)		__builtin_popcount((u8)(n))
#define hweight64(n)		__builtin_popcountll(n)
#define __fls			ilog2
#define ffz(n)			__builtin_ctzl(~(unsigned long)(n))
#define is_power_of_2(n)	(__builtin_popcountl(n) == 1)
#define rounddown_pow_of_two(n)	(1UL << (63 - __builtin_clzll(n)))

#define min(a, b)	({ __auto_type a_ = (a); __auto_type b_ = (b); a_ < b_ ? a_ : b_; })
#define max(a, b)	({ __auto_type c_ = (a); __auto_type d_ = (b); c_ > d_ ? c_ : d_; })
#define min3(a, b, c)			min(min(a, b), c)
#define min_not_zero(a, b)		(!(a) ? (b) : !(b) ? (a) : min(a, b))
#define clamp(v, low, high)		min(max(v, low), high)
#define min_t(type, a, b)		min((type)(a), (type)(b))
#define max_t(type, a, b)		max((type)(a), (type)(b))
#define clamp_t(type, v, low, high)	min_t(type, max_t(type, v, low), high)
#define swap(a, b)	do { typeof(a) t_ = (a); (a) = (b); (b) = t_; } while (0)

#define ERR_PTR(err)		((void *)(long)(err))
#define PTR_ERR(p)		((long)(p))
#define IS_ERR(p)		((unsigned long)(p) > -4096UL)
#define IS_ERR_OR_NULL(p)	(!(p) || IS_ERR(p))
#define PTR_ERR_OR_ZERO(p)	(IS_ERR(p) ? PTR_ERR(p) : 0)

#define container_of(ptr, type, member) \
	((type *)((char *)(ptr) - offsetof(type, member)))
#define sizeof_field(type, member)	sizeof(((type *)0)->member)
#define flex_array_size(p, member, n)	((n) * sizeof((p)->member[0]))
#define struct_size(p, member, n)	(sizeof(*(p)) + flex_array_size(p, member, n))

#define cpu_to_be16	htobe16
#define cpu_to_be32	htobe32
#define cpu_to_be64	htobe64
#define be16_to_cpu	be16toh
#define be32_to_cpu	be32toh
#define be64_to_cpu	be64toh
#define be32_to_cpup(p)	be32toh(get_unaligned_as(u32, p))
#define le64_to_cpup(p)	le64toh(get_unaligned_as(u64, p))

#define get_unaligned_as(type, p)	({ type v_; memcpy(&v_, p, sizeof(v_)); v_; })
#define get_unaligned_be16(p)		be16toh(get_unaligned_as(u16, p))
#define get_unaligned_be32(p)		be32toh(get_unaligned_as(u32, p))
#define get_unaligned_be64(p)		be64toh(get_unaligned_as(u64, p))
#define get_unaligned_le32(p)		le32toh(get_unaligned_as(u32, p))
#define put_unaligned_be16(v, p)	memcpy(p, &(u16){ htobe16(v) }, sizeof(u16))
#define put_unaligned_be32(v, p)	memcpy(p, &(u32){ htobe32(v) }, sizeof(u32))
#define put_unaligned_be64(v, p)	memcpy(p, &(u64){ htobe64(v) }, sizeof(u64))

static inline __sum16 ip_fast_csum(const void *data, unsigned int words)
{
	u32 sum = 0;

	for (unsigned int i = 0; i < 2 * words; i++)
		sum += get_unaligned_as(u16, data + i * sizeof(u16));
	while (sum > U16_MAX)
		sum = (sum & U16_MAX) + (sum >> 16);
	return ~sum;
}

#define IPV6_ADDR_LINKLOCAL		1
#define __ipv6_addr_type(a)		IN6_IS_ADDR_LINKLOCAL(a)
#define ipv6_addr_v4mapped(a)		IN6_IS_ADDR_V4MAPPED(a)
#define ipv6_addr_any(a)		IN6_IS_ADDR_UNSPECIFIED(a)
#define ipv6_addr_loopback(a)		IN6_IS_ADDR_LOOPBACK(a)
#define ipv6_addr_v4mapped_loopback(a)	(ipv6_addr_v4mapped(a) && (a)->s6_addr[12] == 127)
#define ipv6_addr_is_multicast(a)	IN6_IS_ADDR_MULTICAST(a)
#define ipv6_addr_cmp(a, b)		memcmp(a, b, sizeof(struct in6_addr))
#define ipv6_addr_equal(a, b)		(!ipv6_addr_cmp(a, b))
#define ipv4_is_multicast(a)		IN_MULTICAST(ntohl(a))
#define ipv4_is_lbcast(a)		((a) == INADDR_BROADCAST)

/* No address is local, and none has a route. */
struct net;
struct net_device;

struct dst_entry { int error; };
struct rtable { struct dst_entry dst; };
struct flowi4 { __be32 saddr, daddr; };
struct flowi6 { struct in6_addr saddr, daddr; };
struct in_ifaddr { __be32 ifa_local; };
struct in_device { struct in_ifaddr *ifa_list; };

#define ip_route_output_key(net, flow)		((void)(flow), ERR_PTR(-ENETUNREACH))
#define ip6_route_output(net, sk, flow)		((void)(flow), NULL)
#define dst_dev_rcu(dst)			NULL
#define dst_release(dst)			((void)0)
#define __in_dev_get_rcu(dev)			NULL
#define in_dev_for_each_ifa_rcu(ifa, in_dev)	for (ifa = (in_dev)->ifa_list; ifa; ifa = NULL)
#define inet_addr_type(net, addr)	0
#define ipv6_chk_addr(net, addr, dev, strict)	((void)(dev), 0)
#define dev_get_by_index_rcu(net, index)	NULL
#define rcu_read_lock()			((void)0)
#define rcu_read_unlock()		((void)0)

static inline void ipv6_addr_set_v4mapped(__be32 v4, struct in6_addr *addr)
{
	*addr = (struct in6_addr){ .s6_addr32 = { 0, 0, htonl(0xffff), v4 } };
}

#endif /* _SHIM_BASE_H */
