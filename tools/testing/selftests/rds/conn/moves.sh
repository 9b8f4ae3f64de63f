#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# A service's address moves between hosts. What was queued for it arrives at its
# new place, although the service binds there only after the link is up.

ONE_HOST=tcp
source "$(dirname "$0")/../lib/lib_faults.sh"

SERVICE4=${RDS_SERVICE4:-192.0.2.77}
SERVICE6=${RDS_SERVICE6:-2001:db8::77}

# With its prefix, so that the routes to the other addresses stay as they are.
with_prefix()
{
	[[ $1 == *:* ]] && echo "$1/128" || echo "$1/32"
}

# arrive a|b ADDRESS
arrive()
{
	local flags=()

	[[ $2 != *:* ]] || flags=(nodad)
	on "$1" ip addr add "$(with_prefix "$2")" dev "$RDS_DEV" "${flags[@]}"
	defer on "$1" ip addr flush to "$2"
	ip neigh flush to "$2"
}

# none_up_from a|b ADDRESS
none_up_from()
{
	local list

	list=$(on "$1" rdsctl -j conn show local "$2") || (($? == 1)) || return
	[[ ! $list =~ \"state\":\ ?\"up\" ]]
}

# leave a|b ADDRESS: a link from it ends with it. RoCE may notice that first.
leave()
{
	local counter=drop_address

	[[ $RDS_TRANSPORT == tcp ]] || counter=conn_reset
	counters_mark "$1"
	on "$1" ip addr flush to "$2"
	wait_for rose "$counter" '> 0' "$1"
	# That may have been a link of an earlier case.
	[[ $RDS_TRANSPORT == tcp ]] || wait_for none_up_from "$@"
	ip neigh flush to "$2"
}

# client_start LOCAL SERVICE: it sends one datagram now, and one at each "next".
client_start()
{
	job_start client a rds_talk "$1" "$2" "$TOS" "send text=1" \
		"pause at=2" "send from=4001 text=2" "pause at=3" "send text=3" \
		"pause at=4" "send text=4" pause
	reached client 2
}

# serve NAME a|b ADDRESS FIRST: expect that datagram, ask for the next, and stay.
serve()
{
	job_start "$1" "$2" rds_talk "$3" "$3" "$TOS" "expect text=$4" \
		"pause at=first" "expect text=$(($4 + 1))" "pause at=served" drain
	resume "$1" first
	resume client $(($4 + 1))
	reached "$1" served
}

# linked_after COMMAND...: a link of node a comes up.
linked_after()
{
	counters_mark a
	"$@"
	wait_for rose link_up '> 0'
}

nothing_unacknowledged()
{
	local list

	list=$(rdsctl -j conn show) &&
		[[ ! $list =~ \"un(sent|acked)_bytes\":\ ?[1-9] ]]
}

# onto_and_off LOCAL SERVICE
onto_and_off()
{
	setting a rds.max_unacked_packets 0
	client_start "$1" "$2"
	linked_after arrive a "$2"
	serve here a "$2" 1
	wait_for nothing_unacknowledged

	leave a "$2"
	resume client 3
	linked_after arrive b "$2"
	serve there b "$2" 3
	resume here served
	job_wait here
	assert "$(job_value here received) == 0"
}

# Node b forgets everything in between, and so is another peer.
peer_to_peer()
{
	setting a rds.max_unacked_packets 0
	client_start "$A4" "$SERVICE4"
	linked_after arrive b "$SERVICE4"
	serve old b "$SERVICE4" 1
	wait_for nothing_unacknowledged

	leave b "$SERVICE4"
	resume client 3
	resume old served
	job_wait old
	assert "$(job_value old received) == 0"
	on b rds_reload
	linked_after arrive b "$SERVICE4"
	serve new b "$SERVICE4" 3
}

can_bind()
{
	rds_talk "$1" "$1" "$TOS" open 2>/dev/null
}

# A socket sends to its own address while that is away.
away_and_back()
{
	arrive a "$SERVICE4"
	wait_for can_bind "$SERVICE4"
	job_start service a rds_talk "$SERVICE4" "$SERVICE4" "$TOS" open \
		"pause at=bound" "send text=1" "pause at=queued" "send text=2" \
		"expect text=1" "expect text=2" ping
	reached service bound
	ip addr flush to "$SERVICE4"
	resume service bound
	reached service queued
	arrive a "$SERVICE4"
	resume service queued
	job_wait service
}

add_case "an address moves onto this host, and off it" \
	onto_and_off "$A4" "$SERVICE4"
add_case "so does an IPv6 address" onto_and_off "$A6" "$SERVICE6"
add_case --needs two_kernels "an address moves from one peer to another" peer_to_peer
add_case "a socket's own address goes and comes back" away_and_back
need_rdsctl
run_cases faults
