#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Links are dropped under traffic, and nothing is lost, stuck or left behind.

ONE_HOST=tcp
source "$(dirname "$0")/../lib/lib_faults.sh"

# reset_links COUNT: at random moments, from each end that can.
reset_links()
{
	local step="reset count=$1" jobs=(reset.a)

	setting a rds.reset_wait_ms 0
	counters_mark b
	if [[ $(on b rds_loaded) == ours ]]; then
		setting b rds.reset_wait_ms 0
		job_start reset.b b rds_havoc "$B4" "$A4" "$TOS" "$step"
		jobs+=(reset.b)
	fi
	job_start reset.a a rds_havoc "$A4" "$B4" "$TOS" "$step"
	job_wait "${jobs[@]}"

	expect_rise link_up ">= $1"
	echo "$RISE links, $(rise drop_reset) reset by a;" \
	     "$(rise send_resent) datagrams resent by a," \
	     "$(rise recv_drop_old_seq) duplicates discarded;" \
	     "slowest recovery $(job_value reset.a slowest_ms) ms"
	expect_rise send_resent '> 0'
	((${#jobs[@]} == 1)) || expect_rise drop_reset '> 0' b
}

random_drops()
{
	stream_start flow a "$A4" b "$B4" -q "$TOS" -m 20000
	reset_links "$(promised 10 60 1000)"
	stream_stop flow
	in_time "traffic after the last drop" 2000 "$(job_value reset.a last_ms)"
	in_time "traffic after any drop" 3000 "$(job_value reset.a slowest_ms)"
}

packets_lost()
{
	[[ $(tc -s qdisc show dev "$RDS_DEV" root) =~ dropped\ ([0-9]+) ]]
	echo "${BASH_REMATCH[1]}"
}

lost_beyond()
{
	(($(packets_lost) > $1))
}

# Most datagrams have several fragments, so a drop tends to cut one short.
lossy_drops()
{
	local before

	before=$(packets_lost)
	stream_start flow a "$A4" b "$B4" -q "$TOS" -m 20000
	stream_flowing flow
	defer cable_restore
	cable_loss 5
	reset_links "$(promised 2 4 50)"
	wait_for lost_beyond $((before + $(promised 3 10 100)))
	echo "$(($(packets_lost) - before)) of a's packets lost"
	cable_restore
	stream_stop flow
}

# wake_ups [epoll]: the heartbeats are slowed, as they would hide a miss.
wake_ups()
{
	local count

	count=$(scaled 150 1000 10000)
	setting a rds.heartbeat_timeout_ms 3600000
	[[ $(on b rds_loaded) != ours ]] ||
		setting b rds.heartbeat_timeout_ms 3600000
	job_start server b rds_echo "$B4" "$A4" "$TOS" "serve $*"
	job_expect server '^ready'
	job_start client a rds_echo "$A4" "$B4" "$TOS" \
		"ask count=$count reset=100 $*"
	job_wait client
	expect_rise link_up ">= $count / 100"
	echo "$count round trips, mean $(job_value client mean_us) us"
	in_time "the slowest" 1000 "$(job_value client slowest_ms)"
}

short_lived_sockets()
{
	local count

	count=$(scaled 10 50 500)
	route_absent
	rds_havoc "$A4" "$B4" "$TOS" "sockets absent=$ABSENT threads=8 count=$count"
	expect_rise send_queued ">= 3 * 8 * $count"
	expect_rise drop_reset '> 0'
	talk a ping
	wait_for connections_are 0 " $ABSENT "
}

# A congested port stays so across a drop. If its reader catches up while the
# cable is cut, the update is lost, and the next link must make up for it.
stale_congestion()
{
	talk_start reader b "open rcvbuf=8192" "pause at=deaf" drain \
		"pause at=drained" "expect text=again"
	reached reader deaf
	talk_start writer a "fill len=1024 error=ENOBUFS most=100000" ping \
		reset ping "send nowait error=ENOBUFS" "pause at=congested" \
		"send text=again" ping
	reached writer congested

	defer cable_restore
	cable_cut
	resume reader deaf
	resume reader drained
	assert "$(job_value reader received) == $(job_value writer sent)"
	talk a reset
	cable_restore
	clock_start
	resume writer congested
	job_wait reader writer
	in_time "delivery after the cable is back" 3000
}

add_case "a stream survives random drops" random_drops
add_case "a stream survives drops with 5% loss" lossy_drops
add_case "no wake-up is missed, blocking" wake_ups
add_case "no wake-up is missed, epoll" wake_ups epoll
add_case "sockets close during resets and listings" short_lived_sockets
add_case "congestion does not go stale" stale_congestion
run_cases faults
