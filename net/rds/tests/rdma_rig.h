/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The rig with real RDMA links under it. Each has a CM id that is bound to no
 * device, gets its events from the test, and is closed by the real transport.
 */
#ifndef _RDS_TESTS_RDMA_RIG_H
#define _RDS_TESTS_RDMA_RIG_H

#include "../rdma/listen.h"
#include "../rdma/stats.h"
#include "../rdma/ops.h"
#include "rig.h"

/* An event, and a buffer for its private data: the most that the CM passes up. */
struct rig_event {
	struct rdma_cm_event cm;
	u8 data[196];
};

int rdma_rig_init(struct kunit *test);
struct rdma_cm_id *rdma_rig_create_id(void *context);
u64 rdma_rig_counter(unsigned int counter);

struct rig_event *rdma_rig_event(struct kunit *test, enum rdma_cm_event_type type);
struct rig_event *rdma_rig_reply(struct kunit *test, u16 version, bool marked);

bool rdma_rig_blocked(const struct task_struct *task);
bool rdma_rig_handle_locked(struct kunit *test, struct rdma_cm_id *id,
			    struct rig_event *event);
enum rds_reason rdma_rig_handle(struct kunit *test, struct rig_link *rec,
				struct rig_event *event);

#endif /* _RDS_TESTS_RDMA_RIG_H */
