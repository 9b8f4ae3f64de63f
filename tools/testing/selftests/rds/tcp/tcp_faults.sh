#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Between two nodes of ours, nothing that happens to a TCP stream loses,
# repeats or reorders a datagram.

ONE_HOST=tcp
source "$(dirname "$0")/../lib/lib_tcp.sh"

# resets [MODULE.PARAMETER=VALUE]: for node b.
resets()
{
	local rounds

	rounds=$(promised 5 40 250)
	(($# == 0)) || on b rds_reload "$1"
	counters_mark b
	stream_start high a "$A4H" b "$B4" -k 2 -m "$(scaled 20000 300000 300000)"
	stream_start low a "$A4" b "$B4" -k "$(scaled 4 8 16)" -m 20000
	job_expect low.1 '^ready'
	job_expect high.1 '^ready'

	job_start abort.b b rds_abort "$rounds"
	job_start abort.a a rds_abort "$rounds"
	job_wait abort.{a,b}
	job_signal high.1 USR1
	stream_stop low
	stream_wait high

	expect_rise drop_reset '> 0'
	expect_rise drop_reset '> 0' b
	echo "$((2 * rounds)) blows ended" \
	     "$(($(job_value abort.a victims) + $(job_value abort.b victims))) streams;" \
	     "a resent $(rise send_resent) of $(rise send_queued) datagrams," \
	     "and discarded $(rise recv_drop_old_seq) duplicates"
	if (($# == 0)); then
		expect_rise send_resent '> 0'
	else
		# TCP's ack frees a datagram to a legacy peer, so a few blows may
		# all find one node with nothing in flight.
		assert "$(rise send_resent) + $(rise send_resent b) > 0"
	fi
}

# cold_connects NETWORK: a has all addresses of this /24, and uses each once.
cold_connects()
{
	local count crossed

	count=$(promised 4 25 100)
	ip route add local "$1.0/24" dev lo
	defer ip route del local "$1.0/24" dev lo
	on b ip route add "$1.0/24" via "$A4"
	defer on b ip route del "$1.0/24" via "$A4"
	# Keeps a handshake in flight for long enough to meet the other.
	on_both netem delay "$(scaled 50 5 5)ms"
	defer on_both netem delay 0ms

	counters_mark b
	job_start follower b rds_duel follow "$B4" "$1.1" 0 "$count"
	job_expect follower '^ready'
	job_start leader a rds_duel lead "$1.1" "$B4" 0 "$count"
	job_wait leader follower
	expect_rise conn_created "== $count"
	expect_few_timeouts "$count" a
	expect_few_timeouts "$count" b

	crossed=$(($(rise link_duel_won) + $(rise link_duel_won b) +
		   $(rise drop_replaced) + $(rise drop_replaced b)))
	echo "$count connects, $crossed attempts gave way;" \
	     "mean $(($(job_value leader total_ms) / count)) ms," \
	     "slowest $(job_value leader slowest_ms) ms"
	assert "$crossed > 0"
}

buffer_sizes()
{
	local dir=/proc/sys/net/rds/tcp word

	for word in sndbuf={0,4607} rcvbuf={-1,2303}; do
		! echo "${word#*=}" 2>/dev/null >"$dir/rds_tcp_${word%=*}" ||
			fail "accepted: $word"
	done
	assert "$(<"$dir/rds_tcp_sndbuf") == 0 && $(<"$dir/rds_tcp_rcvbuf") == 0"

	stream_start flow a "$A4H" b "$B4" -m 20000
	stream_flowing flow
	echo 10000 >"$dir/rds_tcp_sndbuf"
	echo 12000 >"$dir/rds_tcp_rcvbuf"
	wait_for sizes_are 10000 12000
	stream_flowing flow
	stream_stop flow
	expect_rise drop_reset '== 0'

	# Idle streams, and those that come later.
	echo 300000 | tee "$dir"/rds_tcp_{snd,rcv}buf >/dev/null
	rds_ping "$A4" "$B4"
	wait_for sizes_are 300000 300000
	expect_rise drop_reset '== 0'
}

# sizes_are SEND RECEIVE: of every stream.
sizes_are()
{
	local count

	count=$(ss -Htnm state established '( sport = 16385 or dport = 16385 )' |
		grep -cE "rb$2,t[0-9]+,tb$1,") && streams_are "== $count"
}

idle_lanes_go()
{
	local node

	for node in a b; do
		counters_mark "$node"
		setting "$node" rds.heartbeat_timeout_ms 4000
	done
	setting a rds.idle_timeout_ms 500
	stream a "$A4" b "$B4" -k 16 -s 64 -n 5
	wait_for streams_are '== 0'
	for node in a b; do
		wait_for rose conn_reaped '== 1' "$node"
		expect_rise drop_idle '> 0' "$node"
		expect_rise tombstone_created '== 0' "$node"
	done
	talk b ping
}

add_case "streams are reset at full load" resets
add_case --needs two_kernels "streams to a peer without extensions are reset" \
	resets rds.extensions=0
add_case "cold connects, a is lower" cold_connects 10.19.0
add_case "cold connects, a is higher" cold_connects 198.19.0
add_case "the buffer sizes apply to the live streams" buffer_sizes
add_case --needs short_scale "idle lanes go without a trace" idle_lanes_go
run_cases tcp
