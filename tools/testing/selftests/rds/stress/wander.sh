#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# One connection is moved at random from both ends, under checked streams and
# under reads, writes and atomics in both directions.

source "$(dirname "$0")/../lib/lib_paths.sh"
source "$TEST_DIR/lib/lib_rdma.sh"

# A random fault of this node's cables, for 0.3 to 0.7 s.
break_some()
{
	case $((RANDOM % 5)) in
	0) port_cut ;;
	1) netem loss 100% ;;
	2) second port_cut ;;
	3) port_block_rdma && second port_block_rdma ;;
	4) second port_cut && port_block_rdma ;;
	esac || return
	sleep "0.$((3 + RANDOM % 5))"
	port_restore && second port_restore
}

# On one node, until SIGUSR1.
break_often()
{
	local stopping=0

	trap stopping=1 USR1
	echo ready
	until ((stopping)); do
		break_some || return
		sleep "$((RANDOM % 4)).$((RANDOM % 10))"
	done
}

# disturber NAME NODE PROGRAM...
disturber()
{
	job_start "$@"
	job_expect "$1" '^ready'
	DISTURBERS+=("$1")
}

all_running()
{
	local job

	for job in "${!JOB_NODE[@]}"; do
		job_running "$job" || fail "$job has ended" || return
	done
}

moved_beyond()
{
	! all_running 2>/dev/null || rose path_moved "> $1"
}

# wander MOVES [faults]
wander()
{
	local node job moves=0 functions

	tune failback_ms=20 max_lanes=1
	if [[ ${2-} ]]; then
		defer on_both eval "port_restore && second port_restore"
	else
		# Then only drains move it.
		tune silence_ms=60000 reset_wait_ms=60000
	fi
	endpoints
	flow_start -k 2 -g 50
	for node in a b; do
		RDS_JOB_NICE=10 mix_start $node gap=100
	done
	await paths_are standby "$SECOND_RDMA" "$FIRST_TCP" "$SECOND_TCP"

	disturber drains.a a rds_havoc "$A4" "$B4" 0 "drain endpoint=$A4_2 within=300"
	disturber drains.b b rds_havoc "$B4" "$A4" 0 "drain endpoint=$B4_2 within=300"
	functions="source ${TEST_DIR@Q}/lib/lib.sh; $(declare -f break_some break_often)"
	for node in ${2:+a b}; do
		disturber "faults.$node" "$node" bash -c "$functions; break_often"
	done

	while ((moves < $1)); do
		sleep 3
		await moved_beyond "$moves"
		all_running
		moves=$RISE
	done

	for job in "${DISTURBERS[@]}"; do
		job_signal "$job" USR1
	done
	job_wait "${DISTURBERS[@]}"
	mix_stop a
	mix_stop b
	stream_stop flow
	echo "$(rise path_moved) moves;" \
	     "$(($(job_value flow.1 sent) + $(job_value flow.2 sent))) datagrams;" \
	     "$(($(job_value mix.a operations) + $(job_value mix.b operations))) operations"
}

MOVES=${RDS_MOVES:-$(scaled 10 40 200)}

add_case "drains lose, double and reorder nothing" wander "$MOVES"
add_case "nor do faults and drains together" wander "$MOVES" faults
run_cases paths pins
