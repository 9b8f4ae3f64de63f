#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Checked streams on every transport, RDMA operations and random calls, all at
# once, while one fault after another strikes at random.

source "$(dirname "$0")/../lib/lib_load.sh"

: "${RDS_SOAK_SECONDS:=60}"
: "${RDS_SOAK_DATAGRAMS:=0}"	# go on until the streams have carried so many

# Or the load leaves this script so little time that the faults become rare.
RDS_JOB_NICE=10

STREAMS=()
EXERCISES=()

fault_reset()
{
	on "$1" rds_talk "$2" "$3" 0 reset
}

fault_loss()
{
	cable_loss $((1 + RANDOM % 5))
	sleep $((1 + RANDOM % 3))
	cable_restore
}

fault_cut()
{
	cable_cut
	sleep $((1 + RANDOM % 12))
	cable_restore
}

fault_device()
{
	on "$1" rxe_remove
	sleep $((RANDOM % 3))
	on "$1" rxe_add
}

# Print how many datagrams the streams have carried, both ways.
carried()
{
	local name total=0

	for name in "${STREAMS[@]}"; do
		total=$((total + $(job_value "$name.1" received) +
			 $(job_value "$name.2" received)))
	done
	echo "$total"
}

streams_start()
{
	local transport

	for transport in $(transports); do
		stream_start "$transport-small" a "$A4" b "$B4" -T "$transport" -k 4 -m 300
		stream_start "$transport-mixed" b "$B6" a "$A6H" -T "$transport" -m 200000
		STREAMS+=("$transport-small" "$transport-mixed")
	done
}

all_flowing()
{
	local name

	for name in "${STREAMS[@]}"; do
		stream_flowing "$name" || return
	done
}

# Random calls, which include RDMA, cannot tell a missing device from a fault.
exercises_start()
{
	local transport port=7000

	EXERCISES=()
	for transport in $(transports); do
		RDS_SEED=$RANDOM RDS_TRANSPORT=$transport \
			exercise_start "calls-$transport" $((port += 10))
		EXERCISES+=("calls-$transport")
	done
}

exercises_stop()
{
	local name

	for name in "${EXERCISES[@]}"; do
		exercise_stop "$name" >/dev/null
		CALLS=$((CALLS + $(job_value "$name.a" calls) + $(job_value "$name.b" calls)))
	done
}

strike()
{
	local kinds=(reset reset reset loss loss cut device) ends=(a "$A4" "$B4")
	local fault=${kinds[RANDOM % ${#kinds[@]}]}

	((RANDOM % 2)) || ends=(b "$B4" "$A4")
	echo "$SECONDS s, $(carried) datagrams: $fault on ${ends[0]}"
	[[ $fault != device ]] || exercises_stop
	"fault_$fault" "${ends[@]}"
	all_flowing
	expect_rise drop_protocol '== 0'
	[[ $fault != device ]] || exercises_start
}

soak()
{
	local name faults=0 CALLS=0

	echo "to repeat this run: RDS_SEED=$RDS_SEED"
	RANDOM=$RDS_SEED
	route_absent
	defer cable_restore
	streams_start
	exercises_start
	all_flowing

	SECONDS=0
	while ((!faults || SECONDS < RDS_SOAK_SECONDS ||
		$(carried) < RDS_SOAK_DATAGRAMS)); do
		sleep $((1 + RANDOM % 10))
		strike
		faults=$((faults + 1))
	done

	exercises_stop
	for name in "${STREAMS[@]}"; do
		stream_stop "$name"
	done
	expect_rise drop_protocol '== 0'
	echo "$SECONDS s, $(carried) checked datagrams, $CALLS random calls," \
	     "$faults faults, $(rise link_up) links"
}

add_case "mixed load under random faults" over rdma soak
run_cases faults
