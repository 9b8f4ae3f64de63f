#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Each fault of a path, at either end, and what failover must not do.

source "$(dirname "$0")/../lib/lib_paths.sh"

SERVICE=${RDS_SERVICE4:-192.0.2.77}

# with_tos COMMAND...: TCP has no type of service, yet carries one.
with_tos()
{
	TOS=7
	"$@"
}

# stalls FAULT: the connection has nowhere to go, and waits for its path.
stalls()
{
	flow_start
	stream_flowing flow
	"fault_$1" b
	wait_for connection_down "$OWN" "$B4" "$TOS"
	expect_rise path_moved '== 0'
	mend
	stream_flowing flow
	stream_stop flow
}

# unnamed [NODE]: only that node names its address on the second cable.
unnamed()
{
	local packets

	packets=$(second_packets)
	[[ ${1-} != a ]] || rdsctl endpoint add "$A4_2"
	[[ ${1-} != b ]] || on b rdsctl endpoint add "$B4_2"
	# Or TCP's standby could be the first to come back.
	tune tcp_fallback=0
	stalls cut
	assert "$(second_packets) == $packets"
}

# no_fallback NODE: one end is enough to forbid it.
no_fallback()
{
	on "$1" eval "echo 0 >/proc/sys/net/rds/tcp_fallback"
	stalls no_rdma
	expect_rise standby_up '== 0'
}

# 30% loss leaves a link alive, and its standby may answer again at any time.
lossy()
{
	endpoints
	flow_start
	await paths_are standby "$SECOND_RDMA"
	fault_loss
	flows_on "$SECOND_RDMA"
	moved_for silent
	mend
	flows_on "$FIRST_RDMA"
	stream_stop flow
}

never_up()
{
	tune failback_ms=300
	fault_no_rdma b
	flow_start
	flows_on "$FIRST_TCP"
	mend
	flows_on "$FIRST_RDMA"
	stream_stop flow
}

# client_without_rdma ADDRESS
client_without_rdma()
{
	local RDS_TRANSPORT=any

	rmmod rds_rdma
	stream a "$1" b "$B4" -m 20000 -n 100
	[[ $(rds_loaded rds_rdma) == none ]] || fail "rds_rdma is back"
}

tcp_endpoints()
{
	tune failback_ms=300
	endpoints
	flow_start -T tcp -k 4
	flows_on "$FIRST_TCP"
	await paths_are standby "$SECOND_TCP"
	[[ $(paths) != *rdma* ]] || fail "a TCP connection has an RDMA path"
	fault_cut a
	flows_on "$SECOND_TCP"
	moved_for silent
	mend
	flows_on "$FIRST_TCP"
	stream_stop flow
}

backup_is_second()
{
	tune silence_ms=60000 failback_ms=300
	endpoints backup transport tcp
	flow_start
	await paths_are standby "$FIRST_TCP" "$SECOND_TCP"
	drain "$OWN" transport rdma
	flows_on "$FIRST_TCP"
	drain "$OWN" transport tcp
	flows_on "$SECOND_TCP"
	stream_stop flow
}

# An endpoint need not be of the connection's family.
ipv6_connection()
{
	endpoints
	stream_start flow a "$A6" b "$B6" -m 20000 -g 20
	await paths_are standby "$SECOND_RDMA" "tcp $A6 $B6"
	fault_cut a
	flows_on "$SECOND_RDMA"
	stream_stop flow
}

# meet_and_forget PEER: the nodes learn each other's endpoints, and fall idle.
meet_and_forget()
{
	tune idle_timeout_ms=1000
	stream_start met a "$OWN" b "$1" -m 1000 -g 20
	await paths_are standby "$SECOND_RDMA"
	stream_stop met
	wait_for rose conn_reaped '> 0'
	wait_for rose conn_reaped '> 0' b
	tune idle_timeout_ms=60000
}

# dead_at_first_send NODE: which sends first.
dead_at_first_send()
{
	local ends=(a "$OWN" b "$B4")

	[[ $1 == a ]] || ends=(b "$B4" a "$OWN")
	endpoints
	meet_and_forget "$B4"
	fault_cut a
	stream_start flow "${ends[@]}" -m 20000 -g 20
	flows_on "$SECOND_RDMA"
	stream_stop flow
}

lacks_second()
{
	local list

	list=$(paths a && paths b) && [[ $list != *"$A4_2"* ]]
}

# endpoint_deleted NODE ADDRESS
endpoint_deleted()
{
	endpoints
	flow_start
	await paths_are standby "$SECOND_RDMA" "$FIRST_TCP"
	fault_drain a transport rdma
	flows_on "$SECOND_RDMA"
	on "$1" rdsctl endpoint del "$2"
	flows_on "$FIRST_TCP"
	await lacks_second
	stream_stop flow
}

# service_at NODE
service_at()
{
	on "$1" ip address add "$SERVICE/32" dev "$RDS_DEV"
	defer on "$1" ip address flush to "$SERVICE"
	ip neighbour flush to "$SERVICE"
}

can_bind()
{
	on "$1" rds_talk "$SERVICE" "$SERVICE" 0 open 2>/dev/null
}

# address_leaves linked|idle: from b, whose endpoint and socket stay.
address_leaves()
{
	endpoints
	service_at b
	wait_for can_bind b
	[[ $1 == linked ]] || meet_and_forget "$SERVICE"
	job_start old b rds_talk "$SERVICE" "$A4" 0 open "pause at=bound" drain
	reached old bound
	if [[ $1 == linked ]]; then
		rds_ping "$A4" "$SERVICE"
		await paths_are standby "$SECOND_RDMA"
	fi

	on b ip address flush to "$SERVICE"
	job_start client a rds_talk "$A4" "$SERVICE" 0 "send text=moved" pause
	reached client end
	# Long enough to try every path several times.
	sleep 4
	service_at a
	# The first socket to bind gets it, so this must not be a trial.
	job_start new a rds_talk "$SERVICE" "$A4" 0 "expect text=moved"
	resume old bound
	job_wait old
	assert "$(job_value old received) == 0"
	job_wait new
}

# module_add NODE NAME
module_add()
{
	on "$1" insmod "$(on "$1" rds_module_dir ours)/$2.ko"
}

# unload_tcp NODE standby|active: under the stream, whose sockets are RDMA's.
unload_tcp()
{
	tune failback_ms=300
	endpoints transport tcp
	flow_start
	await paths_are standby "$FIRST_TCP" "$SECOND_TCP"
	if [[ $2 == active ]]; then
		fault_drain a transport rdma
		flows_on "$FIRST_TCP"
	fi
	on "$1" rmmod rds_tcp
	flows_on "$FIRST_RDMA"
	mend
	module_add "$1" rds_tcp
	await paths_are standby "$FIRST_TCP"
	stream_stop flow
}

# unload_rdma NODE [PATH]: the connection's own transport, once no socket holds it.
unload_rdma()
{
	endpoints
	flow_start
	await paths_are standby "$SECOND_RDMA" "$FIRST_TCP" "$SECOND_TCP"
	if (($# > 1)); then
		drain "$OWN" transport rdma
		[[ $2 == SECOND_RDMA ]] || drain "$A4_2"
		flows_on "${!2}"
	fi
	stream_stop flow
	on "$1" rmmod rds_rdma
	[[ $(paths "$1") != *rdma* ]] || fail "RDMA paths outlive their module"
	module_add "$1" rds_rdma
	stream a "$OWN" b "$B4" -m 20000 -n 100
}

# cookie_across FAULT NODE PATH: both nodes work on each other's memory.
cookie_across()
{
	local node

	tune failback_ms=300 max_lanes=1
	endpoints
	mix_start a gap=50
	mix_start b gap=50
	await paths_are standby "$SECOND_RDMA" "$FIRST_TCP"
	"fault_$1" "$2"
	await only_active "${!3}"
	mix_flowing a
	mix_flowing b
	mend
	await only_active "$FIRST_RDMA"
	for node in a b; do
		mix_flowing $node
		mix_stop $node
	done
}

busy_pair()
{
	# A second lane would move to its cable.
	tune max_lanes=1
	endpoints
	rds_ping "$OWN" "$B4"
	await paths_are standby "$SECOND_RDMA" "$FIRST_TCP" "$SECOND_TCP"
	await only_active "$FIRST_RDMA"
	counters_mark a
	stream_start flow a "$OWN" b "$B4" -k 4
	mix_start a
	sleep "$(scaled 5 15 120)"
	mix_stop a
	stream_stop flow
	expect_rise path_moved '== 0'
	expect_rise standby_lost '== 0'
}

# one_path stock|release: what b runs.
one_path()
{
	local packets

	on b rds_module_dir "$1" &>/dev/null || skip "b lacks the $1 modules"
	defer on b rds_switch ours
	on b rds_switch "$1"
	rdsctl endpoint add "$A4_2"
	packets=$(second_packets)
	stalls no_rdma
	expect_rise standby_up '== 0'
	assert "$(second_packets) == $packets"
}

# First, while nothing is left of any link on the second cable.
add_case "no endpoint, no traffic on the second cable" unnamed
add_case "none either if only a has an endpoint" unnamed a
add_case "none either if only b has an endpoint" unnamed b
add_case "a legacy peer stays on one path" one_path stock
add_case "the last release stays on one path" one_path release
add_case "TCP stands in when b dials, with a type of service" higher with_tos falls_back
add_case "tcp_fallback=0 on a" no_fallback a
add_case "tcp_fallback=0 on b" no_fallback b

add_case "a silent cut when b dials" higher survives cut b silent
add_case "a one-way cut from a" survives one_way a silent
add_case "a one-way cut from b" survives one_way b silent
add_case "30% loss" lossy
for node in a b; do
	add_case --needs carrier "$node loses the carrier" survives carrier $node carrier
	add_case "$node loses the device" survives device $node device
	add_case "$node drains and resumes" survives drain $node drained
done
add_case "RDMA is blocked on both cables" survives no_rdma a silent FIRST_TCP
add_case "RDMA never comes up" never_up
add_case "RDMA never comes up, and a is higher" higher never_up
add_case "a TCP connection moves between TCP endpoints" tcp_endpoints
add_case "a TCP endpoint comes after TCP on the own addresses" backup_is_second
add_case "an IPv6 connection moves" ipv6_connection

add_case "a lower client without rds_rdma gets its reply" client_without_rdma "$A4"
add_case "a higher client without rds_rdma gets its reply" client_without_rdma "$A4H"
add_case "a lower client in a namespace gets its reply" contained_client 10.0.113

add_case "a dead path at the first send of a" dead_at_first_send a
add_case "a dead path at the first send of b" dead_at_first_send b
add_case "a deletes an endpoint in use" endpoint_deleted a "$A4_2"
add_case "b deletes an endpoint in use" endpoint_deleted b "$B4_2"
add_case "an address leaves its host's endpoints behind" address_leaves linked
add_case "so it does while the connection is idle" address_leaves idle

add_case "unloading rds_tcp with standbys" unload_tcp a standby
add_case "unloading rds_tcp while on TCP" unload_tcp b active
add_case "unloading rds_rdma with standbys" unload_rdma b
add_case "unloading rds_rdma while on the second cable" unload_rdma a SECOND_RDMA
add_case "unloading rds_rdma while on TCP" unload_rdma a FIRST_TCP

add_case "cookies outlive a cut" cookie_across cut a SECOND_RDMA
add_case "cookies outlive all RDMA" cookie_across no_rdma b FIRST_TCP
add_case "cookies outlive their device" cookie_across device b SECOND_RDMA
add_case "a busy, healthy pair does not move" busy_pair
run_cases paths
