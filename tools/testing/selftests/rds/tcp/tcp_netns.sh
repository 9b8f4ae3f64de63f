#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The TCP transport in network namespaces of node a. Node b may run either set
# of modules.

ONE_HOST=tcp
source "$(dirname "$0")/../lib/lib_tcp.sh"

NET=203.0.113
NAMESPACES=/proc/sys/user/max_net_namespaces

netns_add()
{
	ip netns add "$1"
	defer eval "[[ ! -e /run/netns/$1 ]] || ip netns del $1"
}

# veth_join NAMESPACE ADDRESS NAMESPACE ADDRESS
veth_join()
{
	ip -n "$1" -b - <<<"link add wire up type veth peer wire netns $3
			    addr add $2/24 dev wire"
	ip -n "$3" -b - <<<"link set wire up
			    addr add $4/24 dev wire"
}

# Two pairs of namespaces, alike in every address and port.
apart()
{
	local pair

	for pair in x y; do
		netns_add "$pair.1"
		netns_add "$pair.2"
		veth_join "$pair.1" "$NET.1" "$pair.2" "$NET.2"
		job_start "reader.$pair" a ip netns exec "$pair.2" \
			rds_talk "$NET.2" "$NET.1" 0 open "pause at=bound" \
			"expect text=$pair" "pause at=read" drain
		resume "reader.$pair" bound
	done
	for pair in x y; do
		ip netns exec "$pair.1" rds_talk "$NET.1" "$NET.2" 0 "send text=$pair" ping
	done
	for pair in x y; do
		resume "reader.$pair" read
		job_wait "reader.$pair"
		assert "$(job_value "reader.$pair" received) == 0"
	done
	connections_are 0
	expect_rise tcp_data_ready_calls '== 0'
	assert "$(ip netns exec x.2 rds_info counters tcp_data_ready_calls) > 0"
}

# routed_netns ADDRESS GATEWAY: "inner", which reaches b through this one.
routed_netns()
{
	local old

	# Only a namespace that is freed makes room for another. The initial one
	# does not count against the limit, which leaves room for "inner".
	old=$(<"$NAMESPACES")
	stat -Lc %i /proc/[0-9]*/ns/net /run/netns/* 2>/dev/null | sort -u |
		wc -l >"$NAMESPACES"
	defer eval "echo $old >$NAMESPACES"
	wait_for no_namespace

	wait_for ip netns add inner 2>/dev/null
	defer eval "[[ ! -e /run/netns/inner ]] || ip netns del inner"
	setting a ipv4.ip_forward 1
	ip -b - <<<"link add outer up type veth peer wire netns inner
		    addr add $2/24 dev outer"
	ip -n inner -b - <<<"link set wire up
			     addr add $1/24 dev wire
			     route add default via $2"
	on b ip route add "$1" via "$A4"
	defer on b ip route del "$1" via "$A4"
}

no_namespace()
{
	unshare -n true 2>/dev/null
}

inner_has()
{
	[[ $(ip netns exec inner ss -Htn state "$1") ]]
}

expect_freed()
{
	! no_namespace || fail "the namespace does not count"
	clock_start
	ip netns del inner
	wait_for no_namespace
	in_time "freeing the namespace" 2000
}

# linked NETWORK
linked()
{
	routed_netns "$1.1" "$1.254"
	ip netns exec inner rds_ping "$1.1" "$B4"
	inner_has established
	expect_freed
}

redialling()
{
	routed_netns 10.19.1.1 10.19.1.254
	ip netns exec inner rds_ping 10.19.1.1 "$B4"
	defer cable_restore
	cable_cut
	job_start writer a ip netns exec inner rds_talk 10.19.1.1 "$B4" 0 \
		"send text=anyone" reset pause
	wait_for inner_has syn-sent
	resume writer end
	job_wait writer
	inner_has syn-sent
	expect_freed
}

# port_taken bind|listen
port_taken()
{
	netns_add busy
	netns_add other
	veth_join busy "$NET.2" other "$NET.1"
	rmmod rds_tcp
	job_start squatter a ip netns exec busy "${AS_NOBODY[@]}" \
		rds_raw "$NET.2" "$NET.1" "$1" pause
	reached squatter end
	rds_switch ours
	log_has "rds_tcp: namespace [0-9]+: cannot listen on port 16385: .*(EADDRINUSE|-98)"

	# Other namespaces are served. What peers sent to this one would go astray.
	rds_ping "$A4" "$B4"
	! ip netns exec busy rds_talk "$NET.2" "$NET.1" 0 open 2>/dev/null ||
		fail "a socket was bound behind another program's listener"
	resume squatter end
	wait_for log_has "rds_tcp: namespace [0-9]+: listening on port 16385"
	ip netns exec other rds_ping "$NET.1" "$NET.2"
	ip netns exec busy rds_ping "$NET.2" "$NET.1"
}

# A user gives the port up, but keeps a stream to it and one from it.
streams_taken()
{
	netns_add busy
	ip -n busy link set lo up
	rmmod rds_tcp
	job_start squatter a ip netns exec busy "${AS_NOBODY[@]}" \
		rds_raw 127.0.0.1 127.0.0.1 listen connect "accept id=1 anyone" \
		unlisten pause
	reached squatter end
	assert "$(ip netns exec busy ss -Htn state established | wc -l) == 2"
	rds_switch ours
	assert "$(ip netns exec busy ss -Htn state established | wc -l) == 0"
}

# With a limit of no unsent bytes a write fails as it does for want of memory:
# with nothing in flight, and so with no callback to come. No tick comes either.
starved_write()
{
	local limit=/proc/sys/net/ipv4/tcp_notsent_lowat name

	for name in near far; do
		netns_add "$name"
		ip netns exec "$name" tee /proc/sys/net/rds/heartbeat_timeout_ms \
			<<<3600000 >/dev/null
	done
	veth_join near "$NET.1" far "$NET.2"
	job_start reader a ip netns exec far rds_talk "$NET.2" "$NET.1" 0 open \
		"pause at=bound" "expect text=fed"
	resume reader bound
	# The second ping opens the socket's own lane, which ticks fast until greeted.
	job_start writer a ip netns exec near rds_talk "$NET.1" "$NET.2" 0 ping \
		ping "pause at=linked" "send text=fed" pause
	reached writer linked
	ip netns exec near tee "$limit" <<<0 >/dev/null
	resume writer linked
	wait_for writes_failed near 20
	ip netns exec near tee "$limit" <<<1000000 >/dev/null
	job_wait reader
}

writes_failed()
{
	(($(ip netns exec "$1" rds_info counters tcp_sndbuf_full) >= $2))
}

listener_aborted()
{
	[[ $(ss -HKltn sport = 16385) ]] || fail "nothing was aborted"
	on b rds_ping "$B4" "$A4H"
}

add_case "two namespaces bind the same address and port" apart
add_case "a namespace is freed with links to a larger address" linked 10.19.1
add_case "a namespace is freed with links from a smaller address" linked "$NET"
add_case "a namespace is freed while it redials" redialling
add_case "a namespace that cannot listen says so, and recovers" port_taken listen
add_case "the same if a user has only bound the port" port_taken bind
add_case "a user's streams on the port end when it becomes ours" streams_taken
add_case "a write that is starved of memory is tried again" starved_write
add_case "an aborted listener comes back" listener_aborted
run_cases tcp
