#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Stage what operators get called for, and see rdsctl tell them what it is.
# incidents_long.sh has the variants that must wait for a transport's timers.
# shellcheck disable=SC2016,SC2031

source "$(dirname "$0")/../lib/lib_rdsctl.sh"

jumbo_frames_vanish()
{
	talk a ping
	drop_jumbo_frames
	finds mtu doctor "${PATIENT[@]}"
	checked mtu '.path_mtu == 2047'
	exits 0 rdsctl ping -c 1 -W "$RDS_WAIT" -s 1k -I "$A4" -Q "$TOS" "$B4"
	expect_rise conn_reset '== 0'
	exits 1 rdsctl ping -c 1 -W 0.2 -s 2k -I "$A4" -Q "$TOS" "$B4"

	# A new link opens, and then not even its first frame passes.
	TOS=$((TOS + 100))
	exits 1 doctor "${PATIENT[@]}"
	says "$OUT" 'FAIL +ping.*FAIL +mtu +IP packets of up to 2047 bytes.*Diagnosis: .* MTU'
}

# Node b asks for small segments and merges none, so TCP passes where RDMA does not.
jumbo_frames_spare_tcp()
{
	on b ip route add "$A4" dev "$RDS_DEV" advmss 1400
	defer on b ip route del "$A4" dev "$RDS_DEV"
	on b ip link set "$RDS_DEV" gro_max_size 1500
	defer on b ip link set "$RDS_DEV" gro_max_size 65536
	talk a ping
	wait_for path_is standby transport tcp
	setting a rds.failback_ms 3600000
	drop_jumbo_frames
	exits 0 rdsctl ping -c 1 -W "$RDS_WAIT" -s 8k -I "$A4" -Q "$TOS" "$B4"
	finds mtu doctor "${PATIENT[@]}"
	checked mtu '.path_mtu == 2047'
	checked fallback ".text | test(\"runs on $A4 -> $B4 tcp\")"
}

loss_one_way()
{
	talk a ping
	impair loss 10%
	finds loss doctor "${PATIENT[@]}"
	checked loss '.loss_percent > 0 and .loss_percent < 40'
	checked delay '.max_us > 90000'
}

peer_has_only_tcp()
{
	defer on b rds_reload
	on b rmmod rds_rdma
	if ((RDS_EXTENSIONS)); then
		finds fallback:no_listener doctor "${PATIENT[@]}"
		says "$OUT" "nothing listens for RDS.*it runs on $A4 -> $B4 tcp"
		TOS=$((TOS + 100))
	fi

	setting a rds.tcp_fallback 0
	exits 1 doctor "${PATIENT[@]}"
	says "$OUT" 'no_listener.*ok +tcp +the peer answers.*Works: +icmp,tcp'
}

# The service must not notice the question.
nobody_listens()
{
	talk_start service b open "pause at=bound" drain
	reached service bound
	finds no_socket rdsctl doctor "${PATIENT[@]}" -Q "$TOS" "$B4:4001"
	finds no_socket rdsctl doctor "${PATIENT[@]}" -t tcp "[$B6]:4000"
	finds healthy rdsctl doctor "${PATIENT[@]}" -Q "$TOS" "$B4:4000"
	checked port '.notable == false'
	resume service bound
	job_wait service
	expect_said service '^drained received=0$'
}

peer_restarts()
{
	job_start events a rdsctl monitor tos "$TOS"
	job_expect events ' listening$'
	talk_start writer a ping "pause at=met" ping pause
	reached writer met
	exits 0 rdsctl -j conn show tos "$TOS"
	holds '.[0] | .restarts == 0 and .restart_time == null'

	clock_start
	on b rds_reload
	resume writer met
	reached writer end
	job_expect events "^[0-9:.]+ $A4 -> $B4 tos $TOS rdma: the peer has restarted"
	says "$(logged)" 'the peer has restarted'
	exits 0 rdsctl conn show tos "$TOS"
	says "$OUT" '[0-9:]{8}, [0-9ms]+ ago: the peer has restarted'
	finds healthy doctor "${PATIENT[@]}"
	checked restart "(.restart_time | sub(\"[.].*\"; \"Z\") | fromdate) as \$time |
			 \$time + 1 >= ${CLOCK_STARTED%??????} and \$time <= now"
}

# counts_traffic TRANSPORT EXPRESSION
counts_traffic()
{
	local labels before

	only_planned_moves
	export RDS_TRANSPORT=$1
	[[ $1 == rdma ]] || TOS=0
	labels="\{local=\"$A4H\",peer=\"$B4\",transport=\"$1\",tos=\"$TOS\"\}"
	job_start writer a rds_talk "$A4H" "$B4" "$TOS" ping "pause at=up" \
		"send text=0123456789 count=7" ping pause
	reached writer up
	before=$(rdsctl -j conn show local "$A4H" transport "$1")
	resume writer up
	reached writer end

	exits 0 rdsctl -j conn show local "$A4H" transport "$1"
	holds ".[0] | .tx_msgs == \$old[0].tx_msgs + 8 and .tx_bytes == \$old[0].tx_bytes + 70 and
	       .rx_msgs == \$old[0].rx_msgs + 1 and .resent_msgs == 0 and .faults == 0 and
	       $2" --argjson old "$before"
	# RDMA times only the sends that it wants a completion for.
	rdsctl ping -c 20 -i 1ms -W "$RDS_WAIT" -I "$A4H" -Q "$TOS" "$B4" >/dev/null
	exits 0 rdsctl -s conn show local "$A4H" transport "$1"
	says "$OUT" 'sent [0-9]+/70B, received [0-9]+/0B, resent 0, rtt [0-9.]+ms, .*mtu [1-9]'
	exits 0 rdsctl stats -P
	says "$OUT" "# HELP rds_peer_sent_bytes_total .*rds_peer_sent_bytes_total$labels 70"
	says "$OUT" "rds_peer_rtt_seconds$labels [0-9]+\.[0-9]{6}"
}

# One namespace has a name, and the other only a process.
trouble_in_a_container()
{
	local pid

	container rds-box
	job_start reader a ip netns exec rds-box rds_talk 127.0.0.1 127.0.0.1 0 \
		"open from=4001 rcvbuf=4096" "fill port=4001 len=4000 most=100000 error=ENOBUFS" pause
	job_start other a unshare -n sh -c \
		"ip link set lo up && exec rds_talk 127.0.0.1 127.0.0.1 0 'open from=4002' pause"
	reached reader end
	reached other end
	job_expect other '^pid ([0-9]+)$'
	pid=${BASH_REMATCH[1]}

	exits 1 rdsctl sock show congested
	exits 0 rdsctl -all sock show congested
	says "$OUT" '^NETNS .*rds-box +[0-9]+ +127.0.0.1:4001 .*congested .*rds_talk\('
	finds local_congestion rdsctl -n rds-box doctor "${PATIENT[@]}" 127.0.0.1
	finds no_socket rdsctl -n "$pid" doctor "${PATIENT[@]}" -I 127.0.0.1 127.0.0.1:4001
	exits 0 rdsctl -A -j sock show :4002
	holds "map(.netns) == [\"pid:$pid\"]"
	exits 0 rdsctl -n "pid:$pid" sock show port 4002
	exits 0 rdsctl -A stats -P
	says "$OUT" 'rds_sockets_congested\{netns="rds-box"\} 1'
	exits 4 "${NOBODY[@]}" rdsctl -A conn
}

# The file is as an editor on Windows saves it.
one_host_among_many()
{
	b_owns "$RDS_ABSENT.1.0/29"
	ip route add unreachable "$RDS_ABSENT.2.0/24"
	defer ip route del unreachable "$RDS_ABSENT.2.0/24"
	printf '\xef\xbb\xbf# rack 1\r\n%s, %s\r\n\r\n' "$RDS_ABSENT.1.0/29" "$RDS_ABSENT.1.2" \
		>"$CASE_DIR/hosts"
	exits 1 rdsctl sweep -t tcp -c 2 -W "$RDS_WAIT" -f "$CASE_DIR/hosts" "$RDS_ABSENT.2.1-2"
	assert "$(grep -cE "^$RDS_ABSENT.1.[1-6] +$A4 +0 +tcp +2 .*ms +healthy" <<<"$OUT") == 6"
	says "$OUT" "$RDS_ABSENT.2.1 .* no_route.*$RDS_ABSENT.2.2 .* no_route.*6 of 8 healthy"
}

who_has_pinned_it()
{
	local pid

	talk_start big a offer offer "offer from=4001" pause
	job_start small a "${NOBODY[@]}" rds_talk "$A4" "$B4" "$TOS" "offer from=4002" pause
	reached big end
	reached small end
	job_expect big '^pid ([0-9]+)$'
	pid=${BASH_REMATCH[1]}

	exits 0 rdsctl -j region
	holds "map([.uid, .name, .regions, .pinned_bytes / $(getconf PAGESIZE), .bytes,
		    (.sockets | length)]) ==
	       [[0, \"rds_talk\", 3, 3, 3, 2], [65534, \"rds_talk\", 1, 1, 1, 1]] and
	       .[0].pid == $pid"
	exits 0 rdsctl region show user root
	says "$OUT" "root +$pid +rds_talk +3 "
	exits 1 "${NOBODY[@]}" rdsctl region show pid "$pid"
	resume big end
	job_wait big
	exits 1 rdsctl region show user root
}

add_case "jumbo frames vanish" jumbo_frames_vanish
add_case --needs new_peer "jumbo frames vanish, and TCP takes over" jumbo_frames_spare_tcp
add_case "a tenth of the packets are lost, one way" loss_one_way
add_case "the peer has only TCP" peer_has_only_tcp
add_case --needs extensions "nobody listens on the port" nobody_listens
add_case --needs extensions "the peer has restarted" peer_restarts
add_case "a connection's traffic" counts_traffic rdma '.mtu >= 256 and .qpn > 0'
add_case "the same over TCP" counts_traffic tcp '.mtu >= 576 and .qpn == null'
add_case "the trouble is in a container" trouble_in_a_container
add_case "or on one host among many" one_host_among_many
add_case "who has pinned this memory" who_has_pinned_it
run_cases faults
