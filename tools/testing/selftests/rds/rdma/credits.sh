#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Between new peers no SEND lacks a buffer, and the window follows the path. The
# judges are Soft-RoCE's own counters, and the bytes that wait in netem.

source "$(dirname "$0")/../lib/lib_faults.sh"

# What 400 Gbit/s has in flight over 10 us. Soft-RoCE itself stops at 128 packets.
PIPE=500000

# Print how often a device of either node has found no buffer for a SEND.
not_ready()
{
	local a b file=/sys/class/infiniband/$RDS_RXE/ports/1/hw_counters/send_rnr_err

	# A reading is kept for 10 ms.
	sleep 0.1
	a=$(<"$file") && b=$(on b cat "$file") && echo $((a + b))
}

# always_ready COMMAND...
always_ready()
{
	local before after

	tolerate_stalls
	before=$(not_ready)
	counters_mark b
	"$@"
	after=$(not_ready)
	echo "not ready: $((after - before)); waits for credit: $(rise ib_tx_throttle)"
	assert "$after == $before"
}

# The first is queued before there is a link, and is 65 SENDs for its 16 buffers.
bursts()
{
	# An emulated sender is too slow for a burst, unless its packets are bunched.
	defer netem slot 0ms 0ms
	netem slot 100ms 100ms
	stream a "$A4" b "$B4" -q "$TOS" -s 262144 -n "$(scaled 2 8 80)"
	stream a "$A4H" b "$B4" -q "$TOS" -k 8 -m 9000 -n "$(scaled 10 50 500)"
}

least_window()
{
	setting a rds.ib.max_recv_wr 1
	setting b rds.ib.max_recv_wr 1
	stream a "$A4" b "$B4" -q "$TOS" -m 40000 -n "$(scaled 10 50 500)"
	expect_rise link_up '== 1'
}

no_memory_to_grow()
{
	setting b rds.ib.max_recv_allocation 0
	stream a "$A4" b "$B4" -q "$TOS" -s 262144 -n "$(scaled 2 8 80)"
	expect_rise ib_rx_alloc_limit '> 0' b
	expect_rise link_up '== 1'
}

# Heartbeats return the credits of heartbeats, unless one end stalls for several.
idle()
{
	setting a rds.heartbeat_timeout_ms 1000
	talk a send
	wait_for rose ib_ack_received '>= 20'
	expect_rise ib_tx_credit_updates '< 5'
	expect_rise ib_tx_credit_updates '< 5' b
}

in_flight()
{
	local -A unit=([b]=1 [Kb]=1024 [Mb]=1048576)

	[[ $(tc -s qdisc show dev "$RDS_DEV" root) =~ backlog\ ([0-9]+)([KM]?b) ]] || return
	BYTES=$((BASH_REMATCH[1] * ${unit[${BASH_REMATCH[2]}]}))
	((BYTES >= PIPE))
}

# b_has_buffers CONDITION
b_has_buffers()
{
	[[ $(on b rds_info rdma) =~ tos=$TOS\ send_wr=[0-9]+\ buffers=([0-9]+) ]] || return
	BUFFERS=${BASH_REMATCH[1]}
	((${BUFFERS}$1))
}

# long_path DATAGRAM_BYTES [PIPE]: packed SENDs end in a short packet, so 128 hold less.
# No socket reads the datagrams, so no port is ever full.
long_path()
{
	local PIPE=${2:-$PIPE}

	setting a core.wmem_default $((16 * PIPE))
	defer netem delay 0ms
	netem delay 150ms
	talk_start writer a "send len=$1 count=1000000"
	wait_for rose ib_rx_ring_widened '>= 1' b
	wait_for in_flight
	b_has_buffers '>= 32'
	echo "$BYTES bytes in flight, and $BUFFERS buffers"

	setting a rds.orphan_timeout_ms 0
	job_signal writer KILL
	netem delay 0ms
	counters_mark b
	wait_for b_has_buffers '<= 16'
	# Heartbeats would have used up the buffers one by one.
	expect_rise ib_ack_received '< 16' b
	expect_rise link_up '== 1'
}

add_case --needs rxe,new_peer "bursts on a new link" always_ready bursts
add_case --needs rxe,new_peer "the least window, both ways" always_ready least_window
add_case --needs rxe,new_peer "a ring that cannot grow" always_ready no_memory_to_grow
add_case --needs rxe,new_peer,short_scale "a long path is filled, and the window shrinks after" \
	always_ready long_path 65536
add_case --needs rxe,new_peer,time "small datagrams fill it too" \
	always_ready long_path 4096 400000
# Last, as its link goes on with heartbeats that the others would count.
add_case --needs rxe,new_peer,time "updates on an idle link die out" always_ready idle
run_cases faults
