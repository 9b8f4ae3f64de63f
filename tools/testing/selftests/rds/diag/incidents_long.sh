#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The variants of incidents.sh that wait for a transport's timers, or are large.
# shellcheck disable=SC2016,SC2031

source "$(dirname "$0")/../lib/lib_rdsctl.sh"

# Long enough for a link over RDMA to fail and open again.
AMPLE=(-W $((3 * RDS_MARGIN)))

ignore_icmp()
{
	setting b ipv4.icmp_echo_ignore_all 1
}

# jumbo_frames_without_icmp TCP_FALLBACK: the first ping that is too large ends the link.
# Then every link fails, unless the connection has a standby to move by.
jumbo_frames_without_icmp()
{
	setting a rds.tcp_fallback "$1"
	talk_start writer a ping "pause at=up" send pause
	reached writer up
	ignore_icmp
	drop_jumbo_frames
	finds mtu doctor "${AMPLE[@]}"
	says "$OUT" 'ping of 1024 bytes is answered, but one of 2048 is not'

	resume writer up
	if (($1)); then
		exits 1 doctor "${AMPLE[@]}" -j
		holds '.diagnosis == "mtu"'
		return
	fi
	finds mtu:io doctor "${AMPLE[@]}"
	checked connection '.ok == false and (.text | test("links open, and then fail"))'
}

# jumbo_frames PEER LARGEST OPTION...: the filter goes by IPv6's payload.
jumbo_frames()
{
	finds healthy rdsctl doctor "${PATIENT[@]}" -Q "$TOS" "${@:3}" "$1"
	drop_jumbo_frames
	finds mtu rdsctl doctor "${PATIENT[@]}" -Q "$TOS" "${@:3}" "$1"
	checked mtu ".path_mtu == $2"
}

# It gets a ping socket, where root has had a raw one.
jumbo_frames_without_privilege()
{
	talk a ping
	sysctl -qw net.ipv4.ping_group_range="65534 65534"
	defer sysctl -qw net.ipv4.ping_group_range="1 0"
	drop_jumbo_frames
	finds mtu "${NOBODY[@]}" rdsctl doctor "${PATIENT[@]}" -Q "$TOS" "$B4"
	checked mtu '.path_mtu == 2047'
}

loss_over_tcp()
{
	RDS_TRANSPORT=tcp talk a ping
	impair loss 10%
	finds loss doctor "${PATIENT[@]}" -t tcp
	exits 0 rdsctl -j conn show transport tcp local "$A4" peer "$B4"
	holds '.[0].retransmits > 0'
}

# Enough of it that the stalls cannot be missed. A fallback would tell its retransmits.
loss_without_icmp()
{
	setting a rds.tcp_fallback 0
	talk a ping
	ignore_icmp
	impair loss 20%
	finds delay doctor "${PATIENT[@]}"
}

restart_while_idle()
{
	setting a rds.heartbeat_timeout_ms 2000
	setting a rds.idle_timeout_ms 1
	talk a ping
	wait_for eval '! listed'
	on b rds_reload
	job_start events a rdsctl -j monitor tos "$TOS"
	job_expect events '"listening"'
	talk a ping
	job_expect events '"event":"restart".*"restarts":1'
}

# A host behind a slow cable.
far_host()
{
	container rds-far
	ip link add rds-far type veth peer eth0 netns rds-far
	ip address add "$RDS_ABSENT.3.1/30" dev rds-far
	ip link set rds-far up
	ip -n rds-far address add "$RDS_ABSENT.3.2/30" dev eth0
	ip -n rds-far link set eth0 up
	rdsctl ping -c 1 -W "$RDS_WAIT" "$RDS_ABSENT.3.2" >/dev/null
	tc qdisc add dev rds-far root netem delay "${RDS_MARGIN}s"
}

# Of 64, one is slow and one is off.
sixty_four_hosts()
{
	route_absent
	b_owns "$RDS_ABSENT.1.0/26"
	far_host
	exits 1 rdsctl -j sweep -t tcp -c 1 -W $((4 * RDS_MARGIN)) "$RDS_ABSENT.1.0/26" \
		"$RDS_ABSENT.3.2" "$ABSENT"
	holds '.[62:] | map(.diagnosis) == ["delay", "unreachable"]'
	# An emulated node does stall now and then, and that is a delay too.
	holds '(map(.mean_us | values) | sort[31]) as $median | .[:62] |
	       all(.diagnosis == if .mean_us > 150000 + 4 * $median then "delay"
				 else "healthy" end and .received == 1)'
}

sweeps_known_peers()
{
	rds_reload
	talk a ping
	RDS_TRANSPORT=tcp rds_talk "$A6H" "$B6" 0 ping
	exits 0 rdsctl -j sweep -W "$RDS_WAIT" -s 8k
	holds "map([.local, .transport, .tos, .received]) ==
	       [[\$a, \"rdma\", \$tos, 3], [\"$A6H\", \"tcp\", 0, 3]]"

	drop_jumbo_frames
	exits 1 rdsctl -j sweep -W "$RDS_MARGIN" -s 8k -t rdma
	holds 'map(.diagnosis) == ["mtu"]'
	without_rds b
	exits 1 rdsctl sweep -W "$RDS_WAIT" "$B4" "$B6"
	says "$OUT" 'no_listener +the peer does not run RDS.*no_listener.*0 of 2 healthy'
}

# RDMA is refused within one trip, and the fallback takes several more.
distant_peer_has_only_tcp()
{
	defer on b rds_reload
	on b rmmod rds_rdma
	impair delay 200ms

	exits 1 doctor "${PATIENT[@]}" -j
	checked ping .ok
	OUT=$(rdsctl -j sweep -c 1 "${PATIENT[@]}" -Q $((TOS + 100)) "$B4") || true
	holds '.[0].received == 1'
}

sweeps_past_a_lost_address()
{
	local gone=${A4%.*}.77

	rds_reload
	talk a ping
	ip address add "$gone/32" dev "$RDS_DEV"
	RDS_TRANSPORT=tcp rds_talk "$gone" "$B4" 0 ping
	ip address del "$gone/32" dev "$RDS_DEV"
	exits 1 rdsctl -j sweep -W "$RDS_WAIT"
	holds 'map(.diagnosis) == ["healthy", "not_local"]'
}

# The datagrams gather first, so that many are under way when the port fills.
a_full_port()
{
	setting b rds.max_unread_bytes 65536
	talk_start reader b "open rcvbuf=4096" pause
	reached reader end
	defer cable_restore
	cable_cut
	talk_start writer a "send text=x count=600" pause
	reached writer end
	cable_restore
	wait_for eval 'rdsctl conn show tos "$TOS" | grep -q "wait for a full port: [1-9]"'
	exits 0 on b rdsctl -j sock show port 4000
	holds '.[0] | .full and (.stalling | not)'
}

# More than fit into a batch of the dump.
many_regions()
{
	local steps

	mapfile -t steps < <(yes $'offer\noffer from=4001' | head -n 1500)
	talk_start holder a "${steps[@]}" pause
	reached holder end
	exits 0 rdsctl -j region
	holds 'map([.regions, (.sockets | length)]) == [[1500, 2]]'
}

fail_many()
{
	TOS=$((TOS + 1))
	rds_talk "$A4" "$ABSENT" "$TOS" "open linger=0" "send count=20 spread=1"
}

# The count comes with the first line after the limit's five seconds.
log_names_rds()
{
	ip route add unreachable "$RDS_ABSENT.0.0/16"
	defer rds_reload
	defer ip route del unreachable "$RDS_ABSENT.0.0/16"
	wait_for eval 'fail_many && log_has "callbacks suppressed"'
	log_has '\] rds: [0-9]+ callbacks suppressed'
}

add_case "jumbo frames vanish, and the peer ignores ICMP" jumbo_frames_without_icmp 0
add_case --needs new_peer "jumbo frames vanish on both paths, without ICMP" \
	jumbo_frames_without_icmp 1
add_case "jumbo frames vanish over IPv6" jumbo_frames "$B6" 2087
add_case "jumbo frames vanish over TCP" jumbo_frames "$B4" 2047 -t tcp -I "$A4H"
add_case "jumbo frames vanish, for an ordinary user" jumbo_frames_without_privilege
add_case "loss over TCP" loss_over_tcp
add_case "loss, and the peer ignores ICMP" loss_without_icmp
add_case --needs extensions "the peer restarts after an idle close" restart_while_idle
add_case --needs extensions "a distant peer has only TCP" distant_peer_has_only_tcp
add_case "a sweep of 64 hosts" sixty_four_hosts
add_case "a sweep of the known peers, with large pings" sweeps_known_peers
add_case "a sweep past a local address that has gone" sweeps_past_a_lost_address
add_case --needs extensions "a full port" a_full_port
add_case "many regions" many_regions
add_case "a flood of log lines names RDS" log_names_rds
run_cases faults
