#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Each cap holds against the scripted peer, is counted, and lets go again.

source "$(dirname "$0")/../lib/lib_faults.sh"

PORTS="sport=1000 dport=4000"

# This case is the first, and so finds no connection but its own.
connection_cap()
{
	setting a rds.max_connections 1
	peer_start "$DIAL" "dial to=$A4 tos=200" "pause at=refused" \
		"dial to=$A4 tos=200" pause
	reached peer refused
	expect_said peer "^rejected status=28 code=-1 .* refusal=$REFUSE_BUSY "
	talk a send "send from=4001 tos=201 error=ENFILE"
	expect_rise conn_limit '== 2'

	setting a rds.max_connections 2
	resume peer refused
	job_expect peer '^up .* tos=200 '
}

# With room for one tombstone, the second connection evicts the first's.
tombstones()
{
	local send="send $PORTS flags=$((RESENT | ACK_REQUIRED))"
	local old="dial to=$A4 tos=202"

	on a rds_reload
	counters_mark a
	setting a rds.max_tombstones 1
	talk_start reader a open "pause at=open" "expect text=old" \
		"expect text=young" "expect text=next" "expect text=old"
	resume reader open
	peer_start "$old" "$send seq=10 text=old" "acked seq=10" close \
		"sleep ms=1000" \
		"$DIAL" "$send seq=10 text=young" "acked seq=10" close \
		"pause at=gone" \
		"$DIAL" "$send seq=10 text=young" "$send seq=11 text=next" \
		"acked seq=11" close \
		"$old" "$send seq=10 text=old" "acked seq=10"
	reached peer gone
	wait_for connections_are 0
	wait_for rose tombstone_evicted '== 1'
	expect_rise tombstone_created '== 2'

	resume peer gone
	job_wait peer reader
	expect_rise recv_drop_old_seq '== 1'
}

# Empty datagrams take no room in the send buffer, so they are counted.
queue_cap()
{
	setting a rds.max_queued_datagrams 20
	# The peer would count a request for an ack as a datagram.
	setting a rds.ack_delay_ms 0
	peer_listen accept "set acks=0" "await event=data count=20" \
		"pause at=full" "set acks=1" frame
	talk_start writer a "fill error=EAGAIN" "pause at=full" "send text=more" \
		pause
	resume writer full
	wait_for rose send_limit '>= 2'
	assert "$(job_value writer sent) == 20"
	expect_said peer 'text=more' 0

	resume peer full
	job_expect peer '^data n=21 .* text=more$'
}

# This peer ignores the congestion map, so its lane has to stall.
# unread_cap SYSCTL VALUE
unread_cap()
{
	local count=4000 held

	setting a "rds.$1" "$2"
	talk_start reader a "open rcvbuf=4096" "pause at=deaf" \
		"expect count=$count"
	reached reader deaf
	peer_start "set quiet" "$DIAL" "send seq=1 $PORTS count=$count" \
		"acked seq=$count"
	wait_for rose recv_limit '>= 1'
	held=$(rise recv_queued)
	sleep 1
	expect_rise recv_queued "== $held"
	echo "the lane stalled after $held empty datagrams"
	assert "$held < $count / 2"

	# Another peer is not held up.
	rds_ping "$A4H" "$A4"
	resume reader deaf
	job_wait reader peer
	expect_said peer '^down' 0
}

stall_ends_on_close()
{
	setting a rds.max_unread_bytes 65536
	talk_start reader a "open rcvbuf=4096" pause
	reached reader end
	peer_start "set quiet" "$DIAL" "send seq=1 $PORTS count=100 len=4096" \
		"acked seq=100"
	wait_for rose recv_limit '>= 1'
	resume reader end
	job_wait reader peer
}

pong_cap()
{
	local send="send flags=$ACK_REQUIRED"

	setting a rds.max_pongs 10
	setting a rds.ack_delay_ms 0
	peer_run "set acks=0" "$DIAL" "$send seq=1 sport=1000 count=50" \
		"acked seq=50" "await event=data count=10" "set acks=1" frame \
		"$send seq=51 sport=1001" "await event=data" frame close
	expect_rise pong_limit '== 40'
	expect_said peer '^data .* dport=1000 ' 10
	expect_said peer '^data .* dport=1001 '
}

add_case "max_connections" connection_cap
add_case "a tombstone knows a resend, up to max_tombstones" tombstones
add_case "max_queued_datagrams" queue_cap
add_case "max_unread_bytes stalls a peer until the reader drains" \
	unread_cap max_unread_bytes 65536
add_case "max_unread_pages stalls a peer until the reader drains" \
	unread_cap max_unread_pages 64
add_case "max_unread_bytes stalls a peer until the reader closes" \
	stall_ends_on_close
add_case "max_pongs" pong_cap
run_cases scripted
