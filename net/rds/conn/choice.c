// SPDX-License-Identifier: GPL-2.0
/* The decisions of a failover and of a change of lane. failover.c and lanes.c carry them out. */

#include <kunit/visibility.h>
#include <linux/bitops.h>
#include <linux/export.h>
#include <linux/minmax.h>

#include "choice.h"

/* For a path that has not failed, and need only show that it works. */
#define SHORT_PROBATION_MS	MSEC_PER_SEC
#define MAX_DOUBLINGS		6U

static u8 rank_of_end(const struct rds_offers *offers, const struct in6_addr *addr, u8 transport)
{
	const struct rds_offer *offer;
	u8 rank;

	for (offer = offers->offer; offer < offers->offer + offers->count; offer++) {
		if (!ipv6_addr_equal(&offer->addr, addr))
			continue;
		rank = offer->transports & BIT(transport) ? 0 : RDS_RANK_NONE;
		if (offer->drained & BIT(transport))
			rank |= RDS_RANK_DRAINED;
		if (offer != offers->offer)
			rank |= RDS_RANK_ENDPOINT | (offer->backup ? RDS_RANK_BACKUP : 0);
		return rank;
	}
	return RDS_RANK_NONE;
}

/**
 * rds_choice_rank() - judge a path; both ends come to the same result
 * @ours: what we offer
 * @theirs: what the peer does
 * @home: the connection
 * @key: the path
 *
 * Return: its RDS_RANK_*.
 */
u8 rds_choice_rank(const struct rds_offers *ours, const struct rds_offers *theirs,
		   const struct rds_conn_key *home, const struct rds_conn_key *key)
{
	return rank_of_end(ours, &key->laddr, key->transport) |
	       rank_of_end(theirs, &key->faddr, key->transport) |
	       (key->transport == home->transport ? 0 : RDS_RANK_FOREIGN);
}
EXPORT_SYMBOL_IF_KUNIT(rds_choice_rank);

/**
 * rds_choice_pick() - choose among standbys that were all probed at once
 * @options: the standbys
 * @count: their number
 * @search: the circumstances
 *
 * A host that is merely slow is slow on all paths. So silence condemns a link only
 * if it lasts well beyond the first answer on another. Better standbys get as long.
 *
 * Return: the choice.
 */
struct rds_pick rds_choice_pick(const struct rds_option *options, unsigned int count,
				struct rds_search search)
{
	unsigned long first = ULONG_MAX, enough;
	u8 top = U8_MAX;
	int i, best = -1;

	for (i = 0; i < count; i++) {
		top = min(top, options[i].rank);
		if (!options[i].answered)
			continue;
		first = min(first, options[i].delay);
		if (best < 0 || options[i].rank < options[best].rank)
			best = i;
	}
	if (best < 0)
		return (struct rds_pick){ -1, LONG_MAX };

	enough = first + max(search.silence, first) / 2;
	if (search.age >= enough || (search.certain && options[best].rank == top))
		return (struct rds_pick){ best, LONG_MAX };
	return (struct rds_pick){ -1, enough - search.age };
}
EXPORT_SYMBOL_IF_KUNIT(rds_choice_pick);

/* Return: true to follow the peer to the standby that it has chosen, false to end that. */
bool rds_choice_follows(struct rds_summons summons)
{
	return !summons.stale && !(summons.crossed && (summons.plain || summons.leader));
}
EXPORT_SYMBOL_IF_KUNIT(rds_choice_follows);

/* Return: for how long a better path must have been healthy, before a stream returns. */
unsigned int rds_choice_probation_ms(unsigned int strikes, unsigned int failback_ms)
{
	if (!strikes)
		return min_t(unsigned int, failback_ms, SHORT_PROBATION_MS);
	return failback_ms << min(strikes - 1, MAX_DOUBLINGS);
}
EXPORT_SYMBOL_IF_KUNIT(rds_choice_probation_ms);

/**
 * rds_choice_spread() - relieve a lane on which buckets keep each other waiting
 * @spread: the circumstances
 *
 * A bucket goes only where it finds fewer than it leaves behind, so none goes to and fro.
 *
 * Return: the next step, if there is one.
 */
struct rds_spread_step rds_choice_spread(const struct rds_spread *spread)
{
	struct rds_spread_step step = { .to = -1, .open = -1 };
	unsigned int lane, fewest = hweight8(spread->busy);
	u8 movable;

	if (fewest-- < 2)
		return step;

	for (lane = 0; lane < spread->width; lane++) {
		movable = spread->busy & ~(lane % spread->nr_rails ? spread->transfers : 0);
		if (lane == spread->from || !movable)
			continue;
		if (!(spread->ready & BIT(lane))) {
			/* A lane that has fallen back to TCP shows that a new one would too. */
			if (step.open < 0 && spread->ready & BIT(spread->from))
				step.open = lane;
		} else if (spread->active[lane] < fewest) {
			fewest = spread->active[lane];
			step.to = lane;
			step.bucket = __fls(movable);
		}
	}
	if (!fewest)
		step.open = -1;
	return step;
}
EXPORT_SYMBOL_IF_KUNIT(rds_choice_spread);
