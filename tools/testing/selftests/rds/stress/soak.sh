#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Checked streams on every transport, RDMA operations and random calls, all at
# once, while one fault after another strikes at random. They share their
# connections with a deaf socket and a user who has only bad cookies, and some
# share their sockets with a dead peer.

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
		stream_start "$transport-small" a "$A4" b "$B4" -T "$transport" -k 4 -m 300 \
			-d "$ABSENT"
		stream_start "$transport-mixed" b "$B6" a "$A6H" -T "$transport" -m 200000
		STREAMS+=("$transport-small" "$transport-mixed")
	done
}

# A socket at its hard limit, with more waiting for it on node b.
deaf_start()
{
	local transport port=4400

	setting a rds.max_unread_bytes 65536
	for transport in $(transports); do
		RDS_TRANSPORT=$transport rds_ping "$A4" "$B4"
		port=$((port + 100))
		job_start "$transport-deaf" a env RDS_TRANSPORT="$transport" \
			rds_service "$A4" "$B4" 0 "port number=$port" "listen rcvbuf=4096" \
			"pause at=deaf" "serve reply=4"
		reached "$transport-deaf" deaf
		counters_mark a
		job_start "$transport-waiting" b env RDS_TRANSPORT="$transport" \
			rds_service "$B4" "$A4" 0 "port number=$port" "open sockets=16" \
			"pause at=up" "flood len=1024 most=64" "pause at=waiting" "collect reply=4"
		reached "$transport-waiting" up
		# The news of the congestion comes too late to stop anybody.
		netem delay 500ms
		resume "$transport-waiting" up
		reached "$transport-waiting" waiting
		cable_restore
		wait_for port_was_full
	done
}

deaf_stop()
{
	local transport

	for transport in $(transports); do
		resume "$transport-deaf" deaf
		resume "$transport-waiting" waiting
		job_wait "$transport-waiting"
		echo "$transport: all $(job_value "$transport-waiting" replies) datagrams" \
		     "for the deaf socket arrived"
	done
}

guesser_start()
{
	job_start guesser a setpriv --reuid=65534 rds_writer "$A4" "$B4" 0 "guess ahead=4"
	job_expect guesser '^refused'
}

guesser_stop()
{
	job_signal guesser USR1
	job_wait guesser
	echo "$(job_value guesser failed) bad cookies were reported"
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
	deaf_start
	guesser_start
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
	guesser_stop
	deaf_stop
	expect_rise drop_protocol '== 0'
	echo "$SECONDS s, $(carried) checked datagrams, $CALLS random calls," \
	     "$faults faults, $(rise link_up) links"
}

add_case --needs new_peer "mixed load under random faults" over rdma soak
run_cases faults
