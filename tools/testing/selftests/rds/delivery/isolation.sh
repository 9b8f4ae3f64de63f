#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# A socket that is deaf, greedy or talks to a dead peer holds up no other.

ONE_HOST=tcp
source "$(dirname "$0")/../lib/lib_faults.sh"

CROWD=$RDS_ABSENT.9
# Over TCP, these source ports share a lane.
BULK_PORT=2000
SMALL_PORT=2021

# This case is the first, and so finds no connection but its own.
connections_are_shared()
{
	local user

	route_absent
	setting a rds.max_connections 40
	for user in 1 2; do
		job_start "user$user" a setpriv --reuid=$user \
			rds_talk "$A4" "$RDS_ABSENT.$user.1" 0 \
			"fill from=500$user spread error=ENFILE" pause
		reached "user$user" end
	done
	assert "$(job_value user1 sent) == 30"
	assert "$(job_value user2 sent) >= 7 && $(job_value user2 sent) <= 8"
	talk a ping
}

# crowd add|del COUNT: addresses of node b.
crowd()
{
	on b eval "printf 'address $1 $CROWD.%d/32 dev $RDS_DEV\\n' {1..$2} | ip -batch -"
}

reset_some()
{
	counters_mark a
	rds_talk "$A4" "$CROWD.1" "$TOS" "reset count=8 spread"
	wait_for rose drop_reset '>= 8'
}

# Each peer has one socket, which sends to a deaf port and calls another.
deaf_port()
{
	local peers asked held before memory call="call port=4599"

	peers=$(promised 8 100 100)
	# One emulated CPU serves so many busy queue pairs only on a quiet host.
	[[ $RDS_TRANSPORT == tcp ]] || peers=$(promised 8 32 100)
	route_absent
	defer crowd del "$peers"
	crowd add "$peers"
	# A disconnect without a route breaks Soft-RoCE's management queue pair for good.
	[[ $RDS_TRANSPORT == tcp ]] || defer reload_both
	# The RDMA device learns of an address a little later.
	wait_for on b rds_talk "$CROWD.$peers" "$A4" 0 open 2>/dev/null
	setting a rds.max_unread_bytes 65536
	# The delay below passes for silence, and new links would count as memory.
	tolerate_stalls

	job_start deaf a rds_service "$A4" "$B4" "$TOS" "listen rcvbuf=4096" \
		"pause at=deaf" "serve reply=4 count=$((4 * peers))" "pause at=reading" \
		"serve reply=4"
	job_start other a rds_service "$A4" "$B4" "$TOS" "port number=4599" listen \
		"serve reply=4"
	job_expect deaf '^listening'
	job_expect other '^listening'
	# Over TCP, the second call opens the sockets' own lanes.
	job_start crowd b rds_service "$CROWD.1" "$A4" "$TOS" "open sockets=$peers spread" \
		"$call" "$call" "pause at=up" "flood len=2048 most=16" "pause at=flooded" \
		"$call" "pause at=called" "$call" "pause at=reset" "collect reply=4"
	reached crowd up
	before=$(kernel_memory)

	# The news of the congestion comes too late to stop anybody.
	defer netem
	netem delay 500ms
	resume crowd up
	reached crowd flooded
	netem
	wait_for port_was_full
	resume crowd flooded
	reached crowd called
	asked=$(job_value crowd requests)
	held=$(($(rise recv_queued) - 3 * peers))
	memory=$(($(kernel_memory) - before))
	echo "$peers peers sent $asked datagrams; node a holds $held, and +$memory KiB"
	assert "$asked >= 12 * $peers && $held * 2048 <= 65536 + 4 * 4096 + 2048"
	# On one host, that figure includes all that waits in the peers' send buffers.
	((RDS_ONE_HOST)) || assert "$memory <= 1024 + 8 * $peers"

	reset_some
	resume crowd called
	reached crowd reset
	expect_rise recv_queued "== $peers"

	# All that is held comes again whenever the port is free, so let much of it fit.
	setting a rds.max_unread_bytes $((peers * 16384))
	resume deaf deaf
	resume crowd reset
	reached deaf reading
	reset_some
	resume deaf reading
	job_wait crowd
}

# All is queued while nothing can be acknowledged.
request_overtakes()
{
	talk_start reader b "open rcvbuf=8000000" "pause at=open" "find text=request" \
		"find text=last"
	resume reader open
	talk_start writer a "open from=$BULK_PORT sndbuf=4000000" "ping from=$BULK_PORT" \
		"ping from=$SMALL_PORT" "pause at=up" \
		"send from=$BULK_PORT len=65536 count=48" "send from=$BULK_PORT text=last" \
		"send from=$SMALL_PORT text=request" "pause at=queued"
	reached writer up
	defer netem
	netem loss 100%
	resume writer up
	reached writer queued
	netem
	job_expect reader '^found request after=([0-9]+)'
	echo "the request came after ${BASH_REMATCH[1]} of 48 large datagrams"
	assert "${BASH_REMATCH[1]} <= 8"
	job_wait reader
	assert "$(job_value reader after) >= 40"
}

# With sixteen sockets, some share a TCP lane too. They queue while nothing
# leaves, as a slow host would otherwise finish with each before the next.
pieces_arrive_whole()
{
	talk a ping
	defer netem rate 0
	netem loss 100%
	counters_mark a
	stream_start stream a "$A4" b "$B4" -q "$TOS" -k 16 -s 100001 -n "$(scaled 2 2 10)"
	wait_for rose send_queued '>= 16'
	netem rate 20mbit
	stream_wait stream
	expect_rise send_pieces '>= 1'
}

dead_peer()
{
	route_absent
	stream a "$A4" b "$B4" -q "$TOS" -d "$ABSENT" -n 300 -m 3000
}

# expect_few_wakeups JOB: the waits double up to a second.
expect_few_wakeups()
{
	echo "$(job_value "$1" wakeups) wake-ups in $(job_value "$1" ms) ms"
	assert "$(job_value "$1" wakeups) <= 15 + $(job_value "$1" ms) / 500"
}

# waits_for_a_port [edge]
waits_for_a_port()
{
	talk_start reader b "open rcvbuf=4096" "pause at=deaf" "find text=late"
	reached reader deaf
	talk_start writer a "fill len=4096 error=ENOBUFS" \
		"persist error=ENOBUFS ms=500 $*" writable ping \
		"persist error=ENOBUFS text=late $*" pause
	job_expect writer '^gave up'
	expect_few_wakeups writer
	wait_for eval "((\$(said writer ^refused) == 2))"
	resume reader deaf
	job_wait reader
}

waits_for_a_peer()
{
	route_absent
	talk_start writer a ping "fill to=$ABSENT len=4096 error=EAGAIN" \
		"persist to=$ABSENT len=4096 error=EAGAIN ms=500" writable ping
	job_wait writer
	expect_few_wakeups writer
}

bytes_sent()
{
	cat "/sys/class/net/$RDS_DEV/statistics/tx_bytes"
}

WAITS=5

# Node b congests port 4600 of a, and waits for it, WAITS times in lockstep.
churn()
{
	local n reads=() writes=() ports="from=4601 port=4600"

	for ((n = 1; n <= WAITS; n++)); do
		reads+=("pause at=$n" "find from=4600 text=go$n")
		writes+=("pause at=$n" "send $ports len=8192" "ping from=4601"
			 "fill $ports error=ENOBUFS" "send $ports text=go$n")
	done
	counters_mark b
	talk_start server a "open from=4600 rcvbuf=4096" "${reads[@]}"
	talk_start client b "${writes[@]}" pause
	for ((n = 1; n <= WAITS; n++)); do
		reached server $n
		resume client $n
		wait_for rose cong_send_blocked ">= $n" b
		resume server $n
	done
	job_wait server
}

only_changes_are_sent()
{
	local bytes

	talk a ping
	bytes=$(bytes_sent)
	churn
	bytes=$(($(bytes_sent) - bytes))
	echo "$WAITS waits for the port; node a sent $bytes bytes in all"
	# Whole maps would be two for each wait.
	assert "$bytes < $WAITS * 8192 * 3 / 2"
}

# sleeps a|b JOB: print how often it has gone to sleep.
sleeps()
{
	job_said "$2" '^pid ([0-9]+)$'
	on "$1" sed -n 's/^voluntary_ctxt_switches:\s*//p' "/proc/${BASH_REMATCH[1]}/status"
}

# The two ports have the same bit in the mask of RDS_CONG_MONITOR.
only_waiters_are_woken()
{
	local port=$((4600 - 64)) before

	talk_start reader a "open from=$port rcvbuf=4096" "pause at=deaf" \
		"find from=$port text=late"
	reached reader deaf
	counters_mark b
	talk_start sleeper b "fill port=$port len=4096 error=ENOBUFS" \
		"send port=$port text=late" pause
	wait_for rose cong_send_blocked '== 1' b
	before=$(sleeps b sleeper)
	churn
	assert "$(sleeps b sleeper) - $before <= 1"
	resume reader deaf
	job_wait reader
}

# Node b's link carries datagrams for another port, and heartbeats.
only_senders_are_told()
{
	setting a rds.heartbeat_timeout_ms 4000
	setting b rds.heartbeat_timeout_ms 4000
	talk_start reader a "open rcvbuf=4096" "open from=4001" "pause at=deaf"
	reached reader deaf
	talk_start other b ping "send port=4001" ping "pause at=up" \
		"send port=4001 count=2 gap=1300" ping "pause at=idle" \
		send ping "fill error=ENOBUFS"
	reached other up
	counters_mark b
	rds_talk "$A4H" "$A4" "$TOS" "open linger=$RDS_WAIT" "send len=8192" close
	resume other up
	reached other idle
	# A link opens with a map, and a TCP lane may open late.
	expect_rise cong_update_received "<= $(rise link_up b)" b
	expect_rise cong_change_received '== 0' b
	resume other idle
	job_wait other
}

add_case "a user's absent peers leave connections for the others" connections_are_shared
add_case "a request overtakes another socket's backlog" request_overtakes
add_case --needs new_peer "large datagrams that compete go in pieces" pieces_arrive_whole
add_case --needs new_peer "a dead peer leaves a socket room for the others" dead_peer
add_case "an event loop sleeps while a port is congested" waits_for_a_port
add_case "the same, edge-triggered" waits_for_a_port edge
add_case "an event loop sleeps while a dead peer has its share" waits_for_a_peer
add_case --needs new_peer "a port that comes free wakes only those who wait for it" \
	only_waiters_are_woken
add_case --needs new_peer "a change of congestion costs no whole map" only_changes_are_sent
add_case --needs new_peer "only a port's senders hear of its congestion" only_senders_are_told
add_case --needs new_peer "many peers wait for a deaf port, and reach the others" deaf_port
run_cases faults
