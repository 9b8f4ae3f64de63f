/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A transport whose peer is the test itself. Sockets, connections, workers and
 * the workqueue are the real ones, in the initial namespace.
 *
 *   test --> socket --> lane --> rig --> struct rig_link, which the test reads
 *   test --> rig_establish(), rig_drop(), rig_receive() ... --> lane
 *
 * The functions that take a test abort it when they fail, and whatever they
 * make is released when it ends.
 */
#ifndef _RDS_TESTS_RIG_H
#define _RDS_TESTS_RIG_H

#include <kunit/test.h>
#include <linux/delay.h>

#include "../conn/conn.h"

/* The last byte of an address in 198.18.0.0/24, which is kept for testing. */
enum rig_host {
	RIG_SMALLER = 1,
	RIG_SELF,
	RIG_PEER,
	RIG_OTHER,
	RIG_NR_HOSTS
};

#define RIG_PORT	4000
#define RIG_PEER_PORT	4001
#define RIG_MAX_LINKS	16
#define RIG_MAX_FRAMES	16

/* Shorter than the timers of a lane that is not up, which hide a lost kick. */
#define RIG_TIMEOUT	(4 * HZ)

/* Return: false if @cond did not come true in time. */
#define rig_wait(cond) ({						\
	unsigned long __end = jiffies + RIG_TIMEOUT;			\
	bool __late, __met;						\
									\
	for (;;) {							\
		__late = time_after(jiffies, __end);			\
		__met = (cond);						\
		if (__met || __late)					\
			break;						\
		usleep_range(200, 1000);				\
	}								\
	__met;								\
})

#define RIG_AWAIT(test, cond) do {					\
	if (!rig_wait(cond))						\
		KUNIT_FAIL_AND_ABORT(test, "timed out on %s", #cond);	\
} while (0)

/* How far the worker has come with a link. */
enum rig_stage {
	RIG_REQUESTED,
	RIG_STARTED,		/* dial or accept was called */
	RIG_OPEN,		/* its first frame was sent */
	RIG_CLOSING,		/* close was called, and waits while it is pinned */
	RIG_RELEASING,		/* &rig_ops.close is about to run */
	RIG_CLOSED,
};

/* A datagram of the tests is a u32, its tag. */
struct rig_frame {
	struct rds_hdr hdr;
	u32 tag;
	struct rds_op *op;	/* its one operation, until that is reported */
};

/* A frame of a served operation; of a report, with its flags and first outcome. */
struct rig_service {
	struct rds_hdr hdr;
	struct rds_wire_outcome outcome;
	struct {
		u8 flags;
		u8 zero[7];
	} report;
};

/**
 * struct rig_link - the record of a link, which outlives it
 * @link: the link, until its close gets past the pins
 * @stage: see there
 * @pins: while there are any, its close is stuck
 * @dialled: it is our own attempt
 * @claimed: rig_dialled() has returned it
 * @started: when it was dialled or accepted; 0 if it never was
 * @hint: as the core gave it
 * @reason: why it was closed
 * @closer: the task that closes it
 * @capacity: how many datagrams it takes in all
 * @map: the header of its first frame, but for path frames
 * @items: the first few items that it has taken
 * @items_len: their bytes
 * @items_read: those that rig_item() has passed
 * @ack_at_refusal: @ack when it last took a refusal, that frame's own included
 * @ack: the acknowledgment in its last frame
 * @nr_frames: datagrams that it has taken
 * @frames: and those
 * @nr_services: frames of served operations that it has taken
 * @services_read: those that rig_service() has returned
 * @services: all of them
 */
struct rig_link {
	struct rds_link *link;
	enum rig_stage stage;
	unsigned int pins;
	bool dialled;
	bool claimed;
	unsigned long started;
	u32 hint;
	enum rds_reason reason;
	struct task_struct *closer;
	unsigned int capacity;
	struct rds_hdr map;
	u8 items[256];
	u32 items_len;
	u32 items_read;
	u64 ack_at_refusal;
	u64 ack;
	unsigned int nr_frames;
	struct rig_frame frames[RIG_MAX_FRAMES];
	unsigned int nr_services;
	unsigned int services_read;
	struct rig_service services[RIG_MAX_FRAMES];
};

/* Puts parts of a real transport under the rig. */
struct rig_ops {
	size_t link_size;
	void (*init)(struct rds_link *link);
	bool (*service)(struct rds_link *link);
	void (*close)(struct rds_link *link);
};

/**
 * struct rig - the private data of a test
 * @trans: registered under an id that no real transport has
 * @ops: see there; may be NULL
 * @rn: the namespace
 * @sock: bound to RIG_PORT of RIG_SELF
 * @peer_port: where it sends to; RIG_PEER_PORT at first
 * @tos: of the links that a peer asks for
 * @features: those that a peer greets with; RDS_FEATURES at first
 * @data: the suite's own
 * @asks: a dial reports at once that its request is on its way
 * @no_service: &rig_ops.service is not called
 * @before: the counters when the test began
 * @unpinned: where a stuck close waits
 * @lock: guards the rest, and serialises the upcalls
 * @ending: pins no longer hold
 * @nr_dials: calls of dial
 * @nr_links: records in use
 * @links: the records
 */
struct rig {
	struct rds_transport trans;
	const struct rig_ops *ops;
	struct rds_net *rn;
	struct socket *sock;
	u16 peer_port;
	u8 tos;
	u16 features;
	void *data;
	bool asks;
	bool no_service;
	struct rds_stats before;
	wait_queue_head_t unpinned;

	spinlock_t lock; /* see above */
	bool ending;
	unsigned int nr_dials;
	unsigned int nr_links;
	struct rig_link links[RIG_MAX_LINKS];
};

void rig_start(struct kunit *test, const struct rig_ops *ops);
int rig_init(struct kunit *test);
void rig_set_sysctl(struct kunit *test, int *sysctl, int value);
struct rds_conn_key rig_key(enum rig_host peer);

/* How much a counter has grown during the test. */
u64 rig_counter(struct kunit *test, enum rds_counter counter);
#define rig_count(test, name)	rig_counter(test, RDS_STAT_##name)
#define rig_drops(test, reason)	rig_counter(test, RDS_STAT_DROPS + (reason) - 1)

/* The application */
int rig_try_send_data(struct kunit *test, enum rig_host peer, void *data, size_t len,
		      struct cmsghdr *cmsg);
int rig_try_send(struct kunit *test, enum rig_host peer, u32 tag);
int rig_try_send_cmsg(struct kunit *test, enum rig_host peer, u32 tag, int type,
		      const void *data, size_t len);
void rig_send(struct kunit *test, enum rig_host peer, u32 tag);
int rig_read(struct kunit *test, void *data, size_t len);
void rig_expect_read(struct kunit *test, u32 first, u32 count);
struct socket *rig_open_socket(struct kunit *test, u16 port);
void rig_close_socket(struct kunit *test);

/* The lane */
struct rds_path *rig_path(struct kunit *test, enum rig_host peer);
enum rds_state rig_state(struct rds_path *path);
void rig_settle(struct rds_path *path);
void rig_expire(struct rds_path *path);
unsigned int rig_dials(struct kunit *test);

/* The life of a link */
struct rig_link *rig_dialled(struct kunit *test);
struct rig_link *rig_try_request(struct kunit *test, enum rig_host peer,
				 unsigned int index, bool legacy);
struct rig_link *rig_try_join(struct kunit *test, enum rig_host from, u64 token);
struct rig_link *rig_try_answer(struct kunit *test, enum rig_host from, u64 token);
struct rig_link *rig_request(struct kunit *test, enum rig_host peer);
enum rig_stage rig_stage(struct kunit *test, const struct rig_link *rec);
void rig_establish(struct kunit *test, struct rig_link *rec);
struct rig_link *rig_connect(struct kunit *test, enum rig_host peer);
void rig_drop(struct kunit *test, struct rig_link *rec, enum rds_reason reason);
void rig_expect_closed(struct kunit *test, struct rig_link *rec,
		       enum rds_reason reason);
struct rds_link *rig_pin(struct kunit *test, struct rig_link *rec);
void rig_unpin(struct kunit *test, struct rig_link *rec);
void rig_unpin_all(struct rig *rig);

/* Its traffic */
const struct rig_frame *rig_frame(struct kunit *test, struct rig_link *rec,
				  unsigned int index);
struct rig_service rig_service(struct kunit *test, struct rig_link *rec, u8 control);
const void *rig_item(struct kunit *test, struct rig_link *rec, u16 type);
unsigned int rig_nr_items(struct kunit *test, struct rig_link *rec, u16 type);
void rig_set_capacity(struct kunit *test, struct rig_link *rec, unsigned int capacity);
u64 rig_last_ack(struct kunit *test, const struct rig_link *rec);
void rig_op_done(struct kunit *test, struct rig_link *rec, unsigned int index,
		 int status);
void rig_receive_frame(struct kunit *test, struct rig_link *rec,
		       const struct rds_hdr *hdr, const void *chunk);
void rig_receive_item(struct kunit *test, struct rig_link *rec, u16 type, const void *value,
		      u16 len);
void rig_receive_number(struct kunit *test, struct rig_link *rec, u16 type, u64 number);
void rig_greet(struct kunit *test, struct rig_link *rec, u64 incarnation);
struct rig_link *rig_meet(struct kunit *test, u64 incarnation);
void rig_receive(struct kunit *test, struct rig_link *rec, u64 seq, u8 flags,
		 u32 tag);
void rig_ack(struct kunit *test, struct rig_link *rec, u64 ack);

#endif /* _RDS_TESTS_RIG_H */
