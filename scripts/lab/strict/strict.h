/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The strict device: a layer between Soft-RoCE and the RDMA core, which shows
 * the core and its clients the limits and refusals of a real driver.
 * See Documentation/networking/rds/internals/verification.rst.
 */
#ifndef _STRICT_H
#define _STRICT_H

#include <rdma/ib_verbs.h>

/**
 * struct profile - how a driver differs from Soft-RoCE; 0 is no difference
 * @name: for the module parameter
 * @driver: what the device calls itself
 * @send_sge: gather entries of a request
 * @recv_sge: scatter entries of a receive
 * @read_sge: scatter entries of a READ
 * @page_sizes: of a key's page list, as a mask
 * @key_pages: the length of that list
 * @max_sl: the highest service level
 * @refused: opcodes that the kernel must not post, as a mask
 * @no_atomics: it announces none
 * @claims_masked: it announces masked atomics
 * @no_inline: it has no inline requests for the kernel, or garbles them
 * @no_keys: it has no fast registration
 * @no_early_flush: a queue pair that has never been ready flushes nothing
 * @no_late_post: a queue pair in error takes no request
 * @no_rc: the kernel can have no reliable connected queue pair
 * @no_verbs: the kernel can post nothing
 */
struct profile {
	const char *name;
	enum rdma_driver_id driver;
	u32 send_sge;
	u32 recv_sge;
	u32 read_sge;
	u64 page_sizes;
	u32 key_pages;
	u8 max_sl;
	u64 refused;
	bool no_atomics;
	bool claims_masked;
	bool no_inline;
	bool no_keys;
	bool no_early_flush;
	bool no_late_post;
	bool no_rc;
	bool no_verbs;
};

/* Ends with an entry that has no name. */
extern const struct profile strict_profiles[];

/* Of the one device, while it exists: its profile, and Soft-RoCE's methods. */
extern const struct profile *strict_profile;
extern struct ib_device_ops strict_rxe;

extern atomic_t strict_nr_broken;

/* If @broken, count that and warn, which fails the lab's run. Return: @broken. */
#define RULE(broken, fmt, ...) ({						\
	bool __broken = (broken);						\
										\
	if (__broken)								\
		atomic_inc(&strict_nr_broken);					\
	WARN_ONCE(__broken, pr_fmt("%s: " fmt "\n"), strict_profile->name,	\
		  ##__VA_ARGS__);						\
	__broken;								\
})

/* dma.c */
int strict_dma_init(void);
void strict_dma_exit(void);
struct device *strict_dma_begin(bool bounce);
void strict_dma_end(void);
bool strict_dma_allows(u64 addr, u32 len, enum dma_data_direction dir);

/* Return: what Soft-RoCE takes for @addr. The guest has no IOMMU. */
static inline u64 strict_dma_to_rxe(u64 addr)
{
	return (uintptr_t)phys_to_virt(addr);
}

/* queues.c */
void strict_queues_interpose(struct ib_device_ops *ops);
int strict_queues_show(struct seq_file *seq, void *unused);

/* device.c: the lab makes rdma_rxe.ko call these in place of the core's. */
int strict_ib_register_device(struct ib_device *ibdev, const char *name, struct device *none);
struct ib_device *strict_ib_device_get_by_netdev(struct net_device *netdev,
						 enum rdma_driver_id rxe);
void strict_ib_unregister_driver(enum rdma_driver_id rxe);

#endif /* _STRICT_H */
