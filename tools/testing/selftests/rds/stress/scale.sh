#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The last tenth of many sockets or connections costs what the first tenth did,
# and many absent peers cost little. What a round trip costs beside them is for
# the benchmark, which counts instructions.

source "$(dirname "$0")/../lib/lib_faults.sh"

# Ten addresses from here on are free on the cable. Each carries 250 connections.
: "${RDS_SPARE:=192.0.2.100}"

# A host with other work to do can stretch any time by this much.
TIME_FACTOR=$RDS_MARGIN

add_addresses()
{
	local n address

	for ((n = 0; n <= $1 / 250; n++)); do
		address=${RDS_SPARE%.*}.$((${RDS_SPARE##*.} + n))
		ip address add "$address/32" dev "$RDS_DEV"
		defer ip address del "$address/32" dev "$RDS_DEV"
	done
}

# measure_memory PLACE: into MEMORY[PLACE], and go on.
measure_memory()
{
	reached run "$1"
	MEMORY[$1]=$(kernel_memory)
	resume run "$1"
}

compare_times()
{
	local first last

	first=$(job_value run "first_$1_us") last=$(job_value run "last_$1_us")
	echo "$1: $first us at first, $last us at last"
	# In a short run, the host's other work changes more than the count does.
	((!RDS_FULL)) || assert "$last <= $first * $TIME_FACTOR"
}

# grows sockets|connections COUNT [STEP...]
grows()
{
	local tenth=$(($2 / 10)) first all
	local -A MEMORY

	RDS_WAIT=$((RDS_WAIT * (RDS_FULL ? 10 : 1)))
	job_start run a rds_scale "$RDS_SPARE" "$B4" "round-trips count=10" \
		"pause at=none" \
		"$1 count=$tenth as=first_item" \
		"round-trips count=100 as=first_round_trip" "pause at=tenth" \
		"$1 count=$((8 * tenth))" "$1 count=$tenth as=last_item" \
		"round-trips count=100 as=last_round_trip" "pause at=all" "${@:3}"
	measure_memory none
	measure_memory tenth
	measure_memory all

	compare_times item
	first=$(((MEMORY[tenth] - MEMORY[none]) * 1024 / tenth))
	all=$(((MEMORY[all] - MEMORY[tenth]) * 1024 / (9 * tenth)))
	echo "memory: $first bytes each for the first $tenth, then $all"
	# Slabs and the device's pools grow in steps, which blurs a small sample.
	assert "$all <= $first * 3 / 2 + 262144 / $tenth"
}

many_sockets()
{
	add_addresses 0
	grows sockets "$(promised 200 2000 10000)"
	job_wait run
}

many_connections()
{
	local count

	count=$(promised 20 200 2500)
	reload_both
	add_addresses "$count"
	defer reload_both
	# The heartbeats of so many links would be all that emulation has time for.
	on_both eval "echo 3600000 >/proc/sys/net/rds/heartbeat_timeout_ms"
	# Nor has a guest room for so many of Soft-RoCE's full-sized queues.
	on_both eval "echo 8 | tee /proc/sys/net/rds/ib/max_{send,recv}_wr >/dev/null"
	echo "$count" >/proc/sys/net/rds/max_connections

	grows connections "$count" "refusals count=100 as=refusal"
	job_wait run
	connections_are "$count" ' up '
	echo "a refusal at the limit: $(job_value run refusal_us) us"
	assert "$(job_value run refusal_us) < $(job_value run first_item_us)"
	defer rds_load ours
	unload_in_time "$count"
}

# Print the ticks in which the CPUs were idle, and all ticks.
cpu_ticks()
{
	local ticks

	read -ra ticks </proc/stat
	echo "${ticks[4]} $((ticks[1] + ticks[2] + ticks[3] + ticks[4] + ticks[6] + ticks[7]))"
}

# attempts PEER: print how often it has been dialled.
attempts()
{
	local listing

	listing=$(rdsctl -j conn show peer "$1")
	[[ $listing =~ \"attempts\":\ ?([0-9]+) ]]
	echo "${BASH_REMATCH[1]}"
}

# One user has them all. Another has a single one, whose attempts fail at once.
many_absent()
{
	local count idle all idle_before all_before busy tries lone=$RDS_ABSENT.255.1

	count=$(promised 500 2000 2000)
	route_absent
	# Only a connection that has been up is spared, so it must not be reaped.
	setting a rds.idle_timeout_ms 0
	setting b rds.idle_timeout_ms 0
	talk a ping
	ip route add unreachable "$lone"
	defer ip route del unreachable "$lone"
	job_start lone a rds_talk "$A4" "$lone" 0 "send from=4002" pause
	job_start absent a setpriv --reuid=65534 rds_talk "$A4" "$ABSENT" 0 \
		"send count=$count spread text=anyone" pause
	reached absent end
	wait_for rose conn_reset ">= 3 * $count"

	tries=$(attempts "$lone")
	counters_mark a
	read -r idle_before all_before <<<"$(cpu_ticks)"
	sleep 5
	read -r idle all <<<"$(cpu_ticks)"
	busy=$((100 - 100 * (idle - idle_before) / (all - all_before)))
	echo "$count absent peers: $(rise link_dialled) dials in 5 s, $busy% busy"
	assert "$busy <= 40"
	tries=$(($(attempts "$lone") - tries))
	echo "the other user's peer: $tries dials"
	assert "$tries >= 3"

	defer cable_restore
	cable_cut
	talk_start writer a reset "ping from=4001"
	sleep 4
	cable_restore
	clock_start
	job_wait writer
	in_time "a peer that returns meanwhile is reached" 3000
	resume absent end
	job_wait absent
}

add_case "many sockets" many_sockets
add_case "many connections, and one too many" many_connections
add_case --needs rdsctl "absent peers take a bounded share of the time, by user" many_absent
run_cases faults
