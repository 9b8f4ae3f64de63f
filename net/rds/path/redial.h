/* SPDX-License-Identifier: GPL-2.0 */
/* What a path has learnt from its past links. Only its worker uses this. */
#ifndef _RDS_REDIAL_H
#define _RDS_REDIAL_H

#include <net/rds/transport.h>

struct rds_attempt;
struct rds_path;

/**
 * struct rds_redial - the history that times the next attempt
 * @not_before: no dial until then, in jiffies
 * @answer_timeout: how long a peer may take to answer
 * @refused_since: start of an unbroken run of RDS_REASON_REFUSED
 * @down_since: when the path was created or last had an open link
 * @parked_at: when it was last parked
 * @park_wait: for how long; 0 if it has not been since the last open link
 * @failures: links in a row that came to nothing
 * @hint: for the transport's next attempt
 * @reason: why the last link ended
 * @incompatible: that link showed that dialling is hopeless
 * @has_been_up: the path has had an open link
 * @paced: the path counts in &rds_net.nr_paced
 * @complained: the log's last word on this path is a failure
 */
struct rds_redial {
	unsigned long not_before;
	unsigned long answer_timeout;
	unsigned long refused_since;
	unsigned long down_since;
	unsigned long parked_at;
	unsigned long park_wait;
	unsigned int failures;
	u32 hint;
	enum rds_reason reason;
	bool incompatible;
	bool has_been_up;
	bool paced;
	bool complained;
};

bool rds_link_was_answered(const struct rds_link *link);
void rds_redial_log_refusal(const struct rds_conn_key *key,
			    enum rds_reason reason);
void rds_redial_init(struct rds_redial *rd);
void rds_redial_dialled(struct rds_path *path, ktime_t start);
void rds_redial_opened(struct rds_path *path, const struct rds_attempt *attempt);
void rds_redial_closed(struct rds_path *path, const struct rds_link *link,
		       enum rds_reason reason);
void rds_redial_answered_late(struct rds_path *path, const struct rds_link *link);
unsigned long rds_redial_park(struct rds_path *path);
void rds_redial_stop(struct rds_path *path);

#endif /* _RDS_REDIAL_H */
