#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The device, an address, a namespace or the modules go away while in use.

source "$(dirname "$0")/../lib/lib_faults.sh"

# Connections to absent peers keep other attempts in their first steps.
device()
{
	local count

	need_rxe
	count=$(promised 2 6 50)
	route_absent
	job_start absent a rds_talk "$A4" "$ABSENT" 0 "send count=16 spread" pause
	reached absent end
	stream_start flow a "$A4" b "$B4" -q "$TOS" -m 20000
	job_start havoc a rds_havoc "$A4" "$B4" "$TOS" "remove count=$count"
	job_wait havoc
	stream_stop flow

	expect_rise drop_device ">= $count / 2"
	echo "$count removals, $(job_value havoc connecting) aimed at a handshake"
	in_time "slowest recovery" 3000 "$(job_value havoc recovery_ms)"
	in_time "slowest removal" 5000 "$(job_value havoc removal_ms)"
}

queues_outlive_device()
{
	need_rxe
	talk_start near a open "pause at=open" "pause at=removed" \
		"expect text=unread" "send text=queued" "pause at=sent" ping
	resume near open
	talk_start far b "send text=unread" ping "pause at=sent" "expect text=queued"
	resume far sent
	rxe_remove
	resume near removed
	reached near sent || { rxe_add; false; }
	rxe_add
	resume near sent
	job_wait near far
}

# A4H is the second address of its subnet, so it takes no other with it.
address()
{
	stream_start flow a "$A4H" b "$B4" -q "$TOS" -m 20000
	stream_flowing flow
	ip address del "$A4H/24" dev "$RDS_DEV"
	defer ip address replace "$A4H/24" dev "$RDS_DEV"
	wait_for rose drop_address '>= 1'
	rds_ping "$A4" "$B4"

	ip address add "$A4H/24" dev "$RDS_DEV"
	stream_flowing flow
	stream_stop flow
}

veth_is_gone()
{
	[[ ! -e /sys/class/net/rdstest0 ]]
}

# A namespace takes its veth with it, which shows that it has been torn down.
namespace()
{
	local steps="'send text=read' 'expect text=read' 'send text=unread'"

	job_start inside a unshare -n bash -c "ip link set lo up &&
		ip link add inner type veth peer name rdstest0 netns $$ &&
		exec rds_talk 127.0.0.1 127.0.0.1 0 $steps pause"
	reached inside end
	[[ -e /sys/class/net/rdstest0 ]]
	clock_start
	resume inside end
	job_wait inside
	wait_for veth_is_gone
	in_time "deleting the namespace" 5000
}

unload()
{
	local count modules

	count=$(promised 8 32 256)
	modules=$(rds_loaded)
	reload_both
	defer reload_both
	defer rds_load "$modules"
	echo 0 >/proc/sys/net/rds/idle_timeout_ms
	setting b rds.idle_timeout_ms 0
	# No timer may be what ends a link, at either end.
	echo 3600000 >/proc/sys/net/rds/heartbeat_timeout_ms
	setting b rds.heartbeat_timeout_ms 3600000
	talk a "links count=$count"
	connections_are "$count" ' up ' || fail "not all links are up"

	# Nor may it wait for the peer.
	[[ $1 == reachable ]] || netem loss 100%
	defer netem loss 0%
	counters_mark b
	unload_in_time "$count"
	if [[ $1 == reachable ]]; then
		wait_for rose conn_reset ">= $count" b
	else
		expect_rise conn_reset '== 0' b
	fi
}

add_case "a stream survives device removals" device
add_case "queued and unread datagrams outlive the device" queues_outlive_device
add_case "an address goes and returns" address
add_case "a namespace goes" namespace
add_case "unloading with many connections" unload reachable
add_case "unloading with the cable cut" unload cut
run_cases faults
