#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Bring about each fault that keeps a link from opening, or a program from sending,
# and see "rdsctl doctor" name it. The faults of a path are in incidents.sh.

source "$(dirname "$0")/../lib/lib_rdsctl.sh"

healthy()
{
	finds healthy rdsctl doctor "${PATIENT[@]}" "$B6"
	exits 0 doctor "${PATIENT[@]}"
	says "$OUT" "ok +connection +up on $RDS_RXE.*Diagnosis: The peer answers"
	exits 0 doctor "${PATIENT[@]}" -t tcp
	says "$OUT" "uses tcp.*connection +up on $RDS_DEV;"
}

not_loaded()
{
	without_rds a
	finds not_loaded doctor
	exits 1 doctor
	says "$OUT" 'FAIL +module.*not loaded on this host.*Remedy: .*modprobe'
	exits 3 rdsctl conn
	says "$ERR" 'not loaded'

	modprobe rds
	finds no_transport doctor
}

wrong_address()
{
	finds not_local rdsctl doctor -I "$B4" "$B4"

	ip link add rds-plain up type dummy
	defer ip link delete rds-plain
	ip address add "$ABSENT/32" dev rds-plain
	finds no_rdma_device rdsctl doctor -t rdma -I "$ABSENT" "$B4"
	exits 0 rdsctl doctor "${PATIENT[@]}" -I "$ABSENT" "$ABSENT"
	says "$OUT" 'uses tcp, as it is on no RDMA device'
}

loopback_source()
{
	finds no_route rdsctl doctor -I 127.0.0.1 "$ABSENT"
	finds no_route rdsctl doctor -I ::1 "$B6"
	says "$OUT" 'loopback address'
	exits 3 rdsctl ping -c 1 -I 127.0.0.1 "$ABSENT"
	says "$ERR" 'unreachable'
	finds healthy rdsctl doctor "${PATIENT[@]}" -I 127.0.0.1 "$A4"
}

# elsewhere OPTION...: the doctor in a new namespace, to its own address.
elsewhere()
{
	unshare -n sh -c "ip link set lo up && ip address add $A4 dev lo &&
			  rdsctl doctor $* -I $A4 $A4"
}

other_namespace()
{
	finds no_route unshare -n rdsctl doctor "$B4"
	finds wrong_namespace unshare -n rdsctl doctor -t rdma -I "$A4" "$B4"

	exits 0 elsewhere
	says "$OUT" 'uses tcp, as RDMA does not serve this namespace'
	defer rds_switch "$(rds_loaded)"
	rmmod rds_tcp
	finds wrong_namespace elsewhere
}

at_the_limit()
{
	talk a "ping tos=0"
	setting a rds.max_connections 1
	finds limit doctor
}

no_listener()
{
	without_rds b
	finds no_listener:no_listener doctor "${PATIENT[@]}"
	# The larger address goes about it in another way.
	finds no_listener:no_listener doctor "${PATIENT[@]}" -t tcp
	finds no_listener:no_listener doctor "${PATIENT[@]}" -t tcp -I "$A4H"
}

incompatible()
{
	without_rds b
	peer_listen "accept version=3.0"
	finds incompatible:version doctor "${PATIENT[@]}"
}

refused()
{
	without_rds b
	peer_listen "reject code=1"
	talk_start writer a send pause
	wait_for rose drop_refused '>= 1'
	finds refused:refused doctor "${BRIEF[@]}"
}

unreachable()
{
	route_absent
	job_start writer a rds_talk "$A4" "$ABSENT" 0 send pause
	wait_for rose drop_unreachable '>= 1'
	finds unreachable:unreachable rdsctl doctor "${BRIEF[@]}" -I "$A4" "$ABSENT"

	ip route add unreachable "$ABSENT"
	defer ip route del unreachable "$ABSENT"
	finds unreachable:unreachable rdsctl doctor "${BRIEF[@]}" -t tcp -I "$A4" "$ABSENT"
}

# The long back-off leaves the doctor no newer attempt to go by.
other_reason()
{
	local own=$RDS_ABSENT.0.2

	setting a rds.reconnect_min_delay_ms 2000000000
	setting a rds.reconnect_max_delay_ms 2000000000
	ip address add "$own/16" dev "$RDS_DEV"
	defer ip address flush dev "$RDS_DEV" to "$own"
	job_start writer a rds_talk "$own" "$ABSENT" 0 open "pause at=bound" send pause
	reached writer bound
	ip address delete "$own/16" dev "$RDS_DEV"
	resume writer bound
	wait_for rose drop_address '>= 2'

	ip address add "$own/16" dev "$RDS_DEV"
	finds link_failure:address rdsctl doctor "${BRIEF[@]}" -I "$own" "$ABSENT"
}

# congested TRANSPORT
congested()
{
	export RDS_TRANSPORT=$1
	congest b
	finds congested doctor "${PATIENT[@]}" -t "$1"
	says "$OUT" 'at the peer, on port 4000'
	finds local_congestion on b rdsctl doctor "${PATIENT[@]}" -t "$1" "$A4"
	says "$OUT" 'local port 4000 .*rds_talk\([0-9]+\)'
}

no_answer()
{
	talk a ping
	setting b rds.ping_enable 0
	finds no_answer doctor "${BRIEF[@]}"
}

on_mainline()
{
	mainline_on_b
	finds healthy on b rdsctl doctor "${PATIENT[@]}" "$A4"
	finds healthy rdsctl doctor "${PATIENT[@]}" "$B4:4000"
	checked port .notable
	setting a rds.ping_enable 0
	finds unknown on b rdsctl doctor "${BRIEF[@]}" "$A4"
}

add_case "a healthy peer" healthy
add_case "no module, and no transport" not_loaded
add_case "a foreign address, and one on no RDMA device" wrong_address
add_case "a loopback source, and another host" loopback_source
add_case "no route, and no RDMA, in another namespace" other_namespace
add_case "too many connections" at_the_limit
add_case "no listener" no_listener
add_case "an incompatible version" incompatible
add_case "a peer that refuses" refused
add_case "an unreachable peer" unreachable
add_case "any other reason" other_reason
add_case "congestion, from either end" congested rdma
add_case "the same over TCP" congested tcp
add_case "a peer that ignores pings" no_answer
add_case "on mainline's modules" on_mainline
run_cases faults
