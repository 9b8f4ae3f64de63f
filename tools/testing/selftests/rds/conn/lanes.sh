#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Busy sockets spread over several lanes of an RDMA connection, and over endpoints.

source "$(dirname "$0")/../lib/lib_paths.sh"

# lanes_are COUNT [a|b]: so many are up.
lanes_are()
{
	(($(paths "${2:-a}" | grep -c ^active) == $1))
}

# load_start SOCKETS: checked streams that keep their send buffers full. Short datagrams
# are load even on a slow host.
load_start()
{
	stream_start flow a "$OWN" b "$B4" -m 400 -k "$@"
}

# spread_to LANES: sockets of both nodes have gone to the last of them.
spread_to()
{
	await seldom lanes_are "$1"
	await seldom rose lane_changed ">= $1 - 1"
	await seldom rose lane_changed ">= $1 - 1" b
	stream_flowing flow
}

none_on_fallback()
{
	[[ $(rdsctl -j conn) == *'"on_fallback":false'* ]]
}

on_both_cables()
{
	await paths_are active "$FIRST_RDMA" "$SECOND_RDMA"
	await none_on_fallback
	stream_flowing flow
}

# The paced stream has the same ports, and so begins on the lanes that the load has left.
open_and_close()
{
	local list port=$STREAM_PORT

	tune max_lanes=3 silence_ms=60000
	load_start 3
	spread_to 3
	list=$(rdsctl -d conn)
	[[ $list == *'lane 2: up'* ]] || fail "$list"
	stream_stop flow

	STREAM_PORT=$port
	stream_start flow a "$OWN" b "$B4" -k 3 -s 64 -g 100
	tune idle_timeout_ms=2000
	await lanes_are 1
	await lanes_are 1 b
	stream_flowing flow
	stream_stop flow
	expect_rise link_up '== 3'
}

# one_lane SOCKETS [ours|stock|release]: what b runs.
one_lane()
{
	tune max_lanes=4
	if (($# > 1)); then
		on b rds_module_dir "$2" &>/dev/null || skip "b lacks the $2 modules"
		defer on b rds_switch ours
		on b rds_switch "$2"
	fi
	load_start "$1"
	stream_flowing flow
	sleep 3
	stream_stop flow
	expect_rise link_up '== 1'
	expect_rise link_dialled '== 1'
}

across_resets()
{
	local n

	tune max_lanes=4
	load_start 8
	await seldom rose lane_changed '>= 1'
	for ((n = 1; n <= $(promised 2 2 40); n++)); do
		counters_mark a
		rdsctl conn reset local "$OWN" peer "$B4" >/dev/null
		await seldom rose link_up '>= 2'
		stream_flowing flow
	done
	await seldom lanes_are 4
	stream_stop flow
}

# Soft-RoCE would else preempt each sender at once, so that none ever waits.
own_address()
{
	tune max_lanes=2 ib/max_send_wr=2
	stream_start flow a "$A4" a "$A4" -m 20000 -k 4
	stream_flowing flow
	job_said flow.1 '^pid ([0-9]+)$'
	chrt --all-tasks --rr --pid 1 "${BASH_REMATCH[1]}"
	await rose lane_changed '>= 1'
	stream_flowing flow
	stream_stop flow
}

backup_is_spared()
{
	tune max_lanes=2 silence_ms=60000
	endpoints backup
	load_start 2
	spread_to 2
	await paths_are standby "$SECOND_RDMA"
	sleep 3
	only_active "$FIRST_RDMA"
	stream_stop flow
}

# rails FAULT NODE REFUGE: both lanes take the path that REFUGE names, and part again.
rails()
{
	tune max_lanes=2 failback_ms=300 silence_ms=1000
	endpoints
	load_start 4
	spread_to 2
	on_both_cables

	"fault_$1" "$2"
	flows_on "${!3}"
	mend
	on_both_cables
	stream_stop flow
}

# Every bucket is busy, so the initiators share theirs with datagrams.
with_operations()
{
	local node

	tune max_lanes=2 silence_ms=60000
	endpoints
	load_start 12
	spread_to 2
	on_both_cables
	for node in a b; do
		mix_start $node
		mix_flowing $node
		mix_stop $node
	done
	stream_stop flow
}

# Each initiator has a new port, and half of the buckets are on the second cable.
transfers_come_home()
{
	local n

	tune max_lanes=2 silence_ms=60000
	endpoints
	load_start 12
	spread_to 2
	on_both_cables
	job_start target b rds_target "$B4"
	job_expect target '^ready'
	for ((n = 0; n < 8; n++)); do
		rds_initiator "$OWN" "$B4" hold free
	done
	stream_stop flow
	expect_rise send_rdma_served '== 0'
}

add_case "lanes open under load, and close under little" open_and_close
add_case "a lone socket has one lane" one_lane 1
add_case "a legacy peer has one lane" one_lane 4 stock
add_case "the last release has one lane" one_lane 4 release
add_case "streams survive resets while they spread" across_resets
add_case "a connection to the own address has lanes" own_address
add_case "a backup endpoint gets no lane" backup_is_spared
add_case "lanes take both cables, and survive the loss of one" rails cut a SECOND_RDMA
add_case "so they do when b dials, and fall back to TCP" higher rails no_rdma b FIRST_TCP
add_case "reads, writes and atomics beside streams on both cables" with_operations
add_case "a transfer leaves the second cable, and is not served there" transfers_come_home
run_cases paths
