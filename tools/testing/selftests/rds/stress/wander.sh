#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# One connection is moved at random from both ends, under checked streams and
# under reads, writes and atomics in both directions.

source "$(dirname "$0")/../lib/lib_paths.sh"
source "$TEST_DIR/lib/lib_rdma.sh"

: "${RDS_SEED:=$SRANDOM}"	# repeats the choices, though not their timing

# doze: for up to 0.2 s.
doze()
{
	sleep "$(printf 0.%03d $((RANDOM % 200)))"
}

# Make the first one, two or three of the four paths the worst, for a moment.
drain_some()
{
	local all=("$1 transport rdma" "$2 transport rdma" "$1 transport tcp") words

	for words in "${all[@]:0:1 + RANDOM % 3}"; do
		# Status 1 says that the connection has yet to leave.
		# shellcheck disable=SC2086 # several words
		rdsctl path drain -W 1ms $words >/dev/null || (($? == 1)) || return
		((RANDOM % 2)) || doze
	done
	doze
	rdsctl path resume "$2" && rdsctl path resume "$1"
}

break_some()
{
	case $((RANDOM % 5)) in
	0) port_cut ;;
	1) netem loss 100% ;;
	2) port_block_rdma ;;
	3) port_block_rdma && second port_block_rdma ;;
	4) second port_cut && port_block_rdma ;;
	esac || return
	sleep 0.3
	doze
	port_restore && second port_restore
}

# disturb SEED BREAKS FIRST_ADDRESS SECOND_ADDRESS: on one node, until SIGUSR1.
# BREAKS of each ten blows are faults, and the others are drains.
disturb()
{
	local stopping=0

	trap stopping=1 USR1
	RANDOM=$1
	echo ready
	until ((stopping)); do
		if ((RANDOM % 10 < $2)); then
			break_some
		else
			drain_some "$3" "$4"
		fi || return
		doze
	done
}

# disturb_start NODE ARGUMENT...
disturb_start()
{
	local functions

	functions=$(declare -f doze drain_some break_some disturb)
	job_start "disturb.$1" "$1" bash -c \
		"source ${TEST_DIR@Q}/lib/lib.sh; $functions; disturb ${*:2}"
	job_expect "disturb.$1" '^ready'
}

moved_beyond()
{
	local job

	for job in flow.{1,2} {mix,target,disturb}.{a,b}; do
		job_running "$job" || return 0
	done
	rose path_moved "> $1"
}

# wander BREAKS MOVES
wander()
{
	local node moves=0 drops=drops=$(($1 > 0))

	echo "RDS_SEED=$RDS_SEED"
	tune failback_ms=50
	# A slow moment must not break a link here, as no operation may be dropped.
	(($1)) || tune silence_ms=60000 reset_wait_ms=60000
	endpoints
	defer on_both eval "port_restore && second port_restore"
	flow_start -k 2 -g 10
	mix_start a "$drops"
	mix_start b "$drops"
	await paths_are standby "$SECOND_RDMA" "$FIRST_TCP" "$SECOND_TCP"

	disturb_start a "$RDS_SEED" "$1" "$A4" "$A4_2"
	disturb_start b $((RDS_SEED + 1)) "$1" "$B4" "$B4_2"
	while ((moves < $2)); do
		sleep 2
		await moved_beyond "$moves"
		# Both fail if a job has ended.
		stream_flowing flow
		for node in a b; do
			mix_flowing $node
			job_running "disturb.$node"
		done
		moves=$(rise path_moved)
	done

	for node in a b; do
		job_signal "disturb.$node" USR1
	done
	job_wait disturb.{a,b}
	mix_stop a
	mix_stop b
	stream_stop flow
	echo "$(rise path_moved) moves;" \
	     "$(($(job_value flow.1 sent) + $(job_value flow.2 sent))) datagrams;" \
	     "$(($(job_value mix.a operations) + $(job_value mix.b operations))) operations," \
	     "$(($(job_value mix.a dropped) + $(job_value mix.b dropped))) reported as dropped"
}

add_case "drains drop no operation" wander 0 "$(scaled 10 40 1000)"
add_case "faults and drains double and reorder nothing" wander 3 "$(scaled 10 40 1000)"
run_cases paths pins
