#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Several messages in one SEND, and larger fragments, against the scripted peer.

source "$(dirname "$0")/../lib/lib_faults.sh"

PORTS="sport=1000 dport=4000"
PACK=4
GREET="map incarnation=1 features=$PACK"
TEXT=$(printf %0100d 0)

records_arrive()
{
	talk_start reader a open "open from=4001" "pause at=open" \
		"expect text=packed count=30" "expect from=4001 text=packed"
	resume reader open
	peer_run "$DIAL marker" "$GREET" \
		"pack seq=1 $PORTS text=packed records=30 step=500 to=4001 asks" \
		"acked seq=530"
	job_wait reader
	expect_rise recv_queued '== 31'
}

duplicates_are_dropped()
{
	talk_start reader a open "pause at=open" "expect text=packed count=8"
	resume reader open
	peer_run "$DIAL marker" "$GREET" \
		"pack seq=1 $PORTS text=packed records=4 asks" "acked seq=5" close \
		"$DIAL marker" "$GREET" \
		"pack seq=3 $PORTS flags=$RESENT text=packed records=5 asks" "acked seq=8"
	job_wait reader
	expect_rise recv_drop_old_seq '== 3'
	expect_rise recv_queued '== 8'
}

# Like a legacy peer, the node takes the records for surplus bytes.
not_agreed()
{
	talk_start reader a open "pause at=open" "expect text=packed" "expect text=next"
	resume reader open
	peer_run "$DIAL marker" "map incarnation=1 features=$GOODBYE" \
		"pack seq=1 $PORTS text=packed records=3" \
		"send seq=9 $PORTS flags=$ACK_REQUIRED text=next" "acked seq=9"
	job_wait reader
	expect_rise recv_queued '== 2'
}

# malformed REASON KEY...: what precedes the bad record arrives; the link goes.
malformed()
{
	talk_start reader a open "pause at=open" "expect text=packed count=2" \
		"expect text=sound"
	resume reader open
	peer_run "$DIAL marker" "$GREET" \
		"pack seq=1 $PORTS text=packed records=2 ${*:2}" "await event=down" \
		"$DIAL" "send seq=9 $PORTS flags=$ACK_REQUIRED text=sound" "acked seq=9"
	job_wait reader
	expect_rise "drop_$1" '== 1'
	expect_rise recv_queued '== 3'
}

# bad_fragment STEP: the link goes, and nothing is delivered. The peer hangs up if a SEND
# fails, and a link that is not open yet would report only that. The map shows that it is.
bad_fragment()
{
	peer_run "$DIAL marker" "$GREET" "await event=map" "$1" "await event=down"
	assert "$(rise drop_protocol) + $(rise drop_io) == 1"
	expect_rise recv_drop_no_sock '== 0'
}

# burst FEATURES ROOM [close]: while the peer is stopped, its buffers fill and the link
# is busy. The peer fails on a SEND above the room that it offers.
burst()
{
	peer_start "set room=$2" "$DIAL marker" "map incarnation=1 features=$1" \
		"send seq=1 $PORTS flags=$ACK_REQUIRED" "acked seq=1" "pause at=up" \
		"await event=data count=$BURST"
	reached peer up
	job_signal peer STOP
	talk_start writer a "send text=$TEXT count=$BURST" "${@:3}" pause
	reached writer end
	job_signal peer CONT
	resume peer up
	job_wait peer
	expect_said peer "^data .* len=${#TEXT} " "$BURST"
}

# is_packed ROOM PAGES: a burst is more than the peer's 16 buffers hold at a page
# each, since any number of messages may gather while those last.
is_packed()
{
	local BURST=900

	burst "$PACK" "$1"
	expect_rise ib_tx_packed '>= 800'
	assert "$(said peer "^packed .* pages=$2\$") >= 1"
}

# The link takes all of so short a burst, whatever its limit.
close_spares_what_has_gathered()
{
	local BURST=200

	burst "$PACK" 2 close
	expect_rise ib_tx_packed '>= 100'
}

empties_are_packed()
{
	local BURST=6000 TEXT=

	burst "$PACK" 2
	assert "$(said peer '^packed .* pages=[2-4]$') >= 1"
}

is_not_packed()
{
	local BURST=100

	burst "$GOODBYE" 0
	expect_rise ib_tx_packed '== 0'
}

lone_messages_go_at_once()
{
	local n steps=()

	for n in {1..20}; do
		steps+=("send seq=$n sport=1000 dport=0" "await event=data")
	done
	# No ack, and no heartbeat, could be what lets them go.
	setting a rds.heartbeat_timeout_ms 3600000
	setting a rds.ack_delay_ms 0
	peer_run "set acks=0" "$DIAL marker" "$GREET" "${steps[@]}"
	expect_rise ib_tx_packed '== 0'
}

room_follows_load()
{
	setting a rds.heartbeat_timeout_ms 1000
	peer_run "set quiet" "$DIAL marker" "$GREET" \
		"send seq=1 $PORTS len=50000 until=room" "await event=room" \
		"send seq=100000 $PORTS len=50000 flags=$ACK_REQUIRED" "acked seq=100000" \
		"set beat=20" "await event=room" "sleep ms=1000" \
		"send seq=100001 $PORTS len=50000 flags=$ACK_REQUIRED" "acked seq=100001"
	expect_said peer '^room n=1 .* offered=4$'
	expect_said peer '^room n=2 .* offered=0$'
	expect_said peer '^down' 0
}

add_case "records arrive in order, each at its port" records_arrive
add_case "resent records are known as duplicates" duplicates_are_dropped
add_case "records are not read unless agreed" not_agreed
add_case "a record that is cut short" malformed protocol trim=7
add_case "a record with less payload than announced" malformed protocol trim=1
add_case "a record with a wrong checksum" malformed protocol csum=1
add_case "a record that repeats a number" malformed protocol step=0
add_case "a record that claims to be a map" malformed protocol map
add_case "a record above 1 MiB" malformed oversize claim=0xffffff
add_case "a fragment that is no multiple of 4096" \
	bad_fragment "frame seq=1 $PORTS len=9000 payload=4000"
add_case "a fragment above the room on offer" \
	bad_fragment "frame seq=1 $PORTS len=8192 payload=8192"
add_case "a burst is packed into small buffers" is_packed 0 1
add_case "a burst is packed into the room on offer" is_packed 2 '[2-4]'
add_case "a close takes back nothing that has gathered" close_spares_what_has_gathered
add_case "empty datagrams fill a SEND too" empties_are_packed
add_case "nothing is packed for a peer that cannot read it" is_not_packed
add_case "a lone message waits for nothing" lone_messages_go_at_once
add_case "bulk earns more room, and quiet takes it back" room_follows_load
run_cases scripted
