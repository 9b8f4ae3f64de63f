#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Both ends dial at the same instant, and settle on one link. Node b may run
# either set of modules.

source "$(dirname "$0")/../lib/lib_faults.sh"

# Each end dials once at most, and no time-out is needed to break the tie.
expect_one_round()
{
	local node

	for node in a b; do
		expect_few_timeouts "$1" "$node"
		expect_rise link_dialled "<= $1 + $TIMEOUTS" "$node"
		expect_rise link_up "== $1" "$node"
	done
}

# duels LOCAL COUNT
duels()
{
	local crossed

	tolerate_stalls
	# Keeps a request in flight for long enough to meet the other.
	on_both netem delay "$(scaled 100 30 30)ms"
	defer on_both netem delay 0ms
	# With its default, mainline has no memory for so many connections.
	setting b rds.ib.max_recv_wr 32
	counters_mark b
	job_start follower b rds_duel follow "$B4" "$1" 0 "$2"
	job_expect follower '^ready'
	job_start leader a rds_duel lead "$1" "$B4" 0 "$2"
	job_wait leader follower
	wait_for connections_are "$2" "^$1 $B4 .* up "

	if ((RDS_EXTENSIONS)) && [[ $(on b rds_loaded) != stock ]]; then
		expect_one_round "$2"
		crossed=$(($(rise link_duel_won a) + $(rise link_duel_won b)))
		# Over iWARP, the transport settles it before the core can.
		[[ $RDS_SOFT != siw ]] ||
			crossed=$(($(rise ib_reject_busy a) + $(rise ib_reject_busy b)))
		# A checking kernel may be called before its own request has left.
		((RDS_MARGIN < 10)) ||
			crossed=$(($(rise link_dialled a) + $(rise link_dialled b) - $2))
	else
		crossed=$(($(rise link_dialled) + $(rise link_accepted) - $2))
	fi
	echo "$2 connects, $crossed crossed requests;" \
	     "mean $(($(job_value leader total_ms) / $2)) ms," \
	     "slowest $(job_value leader slowest_ms) ms"
	# Requests that never crossed would prove nothing.
	assert "$crossed > 0"
}

count=$(promised 4 15 100)
add_case "cold connects, a is lower" duels "$A4" "$count"
add_case "cold connects, a is higher" duels "$A4H" "$count"
run_cases faults
