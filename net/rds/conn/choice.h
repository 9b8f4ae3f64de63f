/* SPDX-License-Identifier: GPL-2.0 */
/* Which path should carry a stream, and which lane a bucket. No lock, clock or I/O. */
#ifndef _RDS_CHOICE_H
#define _RDS_CHOICE_H

#include <net/rds/addr.h>
#include <net/rds/path_manager.h>

/* Besides a connection's own address. */
#define RDS_MAX_ENDPOINTS	8
/* The spare paths that a stream makes for each transport. It accepts twice as many. */
#define RDS_MAX_SPARES		4
#define RDS_MAX_PATHS		(1 + 4 * RDS_MAX_SPARES)

/* A rank is a sum of these. A lane's best path has none but the fourth; see rds_lanes_rank(). */
#define RDS_RANK_ENDPOINT	BIT(0)
#define RDS_RANK_BACKUP		BIT(1)
#define RDS_RANK_FOREIGN	BIT(2)	/* not the connection's transport */
#define RDS_RANK_DRAINED	BIT(3)
#define RDS_RANK_NONE		BIT(4)	/* an end does not offer the path */

/**
 * struct rds_offer - an address by which one end can be reached
 * @addr: the address
 * @transports: a bit for each RDS_TRANS_* that may use it
 * @drained: and for each that should not, while another path works
 * @backup: it comes after the other addresses
 * @zero: keeps the structure free of padding
 */
struct rds_offer {
	struct in6_addr addr;
	u8 transports;
	u8 drained;
	bool backup;
	u8 zero;
};

/**
 * struct rds_offers - all that one end offers for a connection; compared whole
 * @count: entries of @offer in use; 0 if nothing is known
 * @offer: the connection's own address, then the endpoints
 */
struct rds_offers {
	u32 count;
	struct rds_offer offer[1 + RDS_MAX_ENDPOINTS];
};

/**
 * struct rds_option - a standby that a stream could move to
 * @rank: of its path
 * @answered: it has answered since the search began
 * @delay: how soon after, in jiffies
 */
struct rds_option {
	u8 rank;
	bool answered;
	unsigned long delay;
};

/**
 * struct rds_search - the circumstances of a choice among standbys
 * @age: since the probes went out, in jiffies
 * @silence: net.rds.silence_ms, in jiffies
 * @certain: the stream leaves its link even if that answers
 */
struct rds_search {
	unsigned long age;
	unsigned long silence;
	bool certain;
};

/**
 * struct rds_pick - the result of a search so far
 * @index: of the option to take now, or -1
 * @wait: when to ask again if no echo comes, in jiffies; or LONG_MAX
 */
struct rds_pick {
	int index;
	long wait;
};

/**
 * struct rds_summons - the circumstances in which the peer moves a stream to a standby
 * @stale: the peer has since moved it elsewhere, and we have followed
 * @crossed: we have moved it to another link, where the peer has not followed yet
 * @plain: that link was not joined, but made for want of any
 * @leader: we have the smaller address
 */
struct rds_summons {
	bool stale;
	bool crossed;
	bool plain;
	bool leader;
};

/**
 * struct rds_spread - the lanes of a connection, of which one is under load
 * @from: the index of that one
 * @busy: a bit for each of its buckets that has had a good part of its turns
 * @transfers: and for each that reads or writes the peer's memory
 * @width: how many lanes may be used
 * @nr_rails: the adapters that they take in turn; only the first can do transfers
 * @ready: a bit for each lane that is up on the connection's own transport
 * @active: for each lane, its buckets that have something queued
 */
struct rds_spread {
	u8 from;
	u8 busy;
	u8 transfers;
	u8 width;
	u8 nr_rails;
	u8 ready;
	u8 active[RDS_MAX_LANES];
};

/**
 * struct rds_spread_step - what evens the load out
 * @to: the lane that is to get a bucket, or -1
 * @bucket: which
 * @open: a lane that is to be opened, or -1
 */
struct rds_spread_step {
	int to;
	int bucket;
	int open;
};

u8 rds_choice_rank(const struct rds_offers *ours, const struct rds_offers *theirs,
		   const struct rds_conn_key *home, const struct rds_conn_key *key);
struct rds_pick rds_choice_pick(const struct rds_option *options, unsigned int count,
				struct rds_search search);
bool rds_choice_follows(struct rds_summons summons);
unsigned int rds_choice_probation_ms(unsigned int strikes, unsigned int failback_ms);
struct rds_spread_step rds_choice_spread(const struct rds_spread *spread);

#endif /* _RDS_CHOICE_H */
