#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# What an open link makes of the scripted peer's frames, and of its silence.

source "$(dirname "$0")/../lib/lib_faults.sh"

PORTS="sport=1000 dport=4000"

# malformed "REASON..." STEP...: the link goes, and the next one is unharmed.
malformed()
{
	local reason drops=0

	talk_start reader a open "pause at=open" "expect text=sound"
	resume reader open
	peer_run "$DIAL" "${@:2}" "await event=down" \
		"$DIAL" "send seq=9 $PORTS flags=$ACK_REQUIRED text=sound" "acked seq=9"
	job_wait reader
	for reason in $1; do
		drops=$((drops + $(rise "drop_$reason")))
	done
	assert "$drops == 1"
	expect_rise recv_queued '== 1'
}

odd_but_legal()
{
	talk_start reader a open "pause at=open" "expect text=sound"
	resume reader open
	peer_run "$DIAL" "send flags=1 len=100" "frame control=200" \
		"frame csum=0" "frame control=1" "frame ack=-1" \
		"send seq=9 $PORTS flags=0xc2 text=sound" "acked seq=9"
	job_wait reader
	expect_said peer '^down' 0
}

incarnations()
{
	local resend="send $PORTS flags=$((RESENT | ACK_REQUIRED))"

	talk_start reader a open "pause at=open" "expect text=first" \
		"expect text=reborn"
	resume reader open
	peer_run "$DIAL marker" "map incarnation=1" \
		"$resend seq=500 text=first" "acked seq=500" close \
		"$DIAL marker" "map incarnation=1" \
		"$resend seq=500 text=again" "acked seq=500" close \
		"$DIAL marker" "map incarnation=2" \
		"$resend seq=1 text=reborn" "acked seq=1"
	job_wait reader
	expect_rise recv_drop_old_seq '== 1'
	expect_rise peer_restarted '== 1'
}

# Its adapter still acknowledges every packet, so only RDS can notice.
silent_peer()
{
	local timeout silence

	timeout=$(promised 2000 2000 10000)
	setting a rds.heartbeat_timeout_ms "$timeout"
	peer_run "set beat=200" "$DIAL marker" \
		"map incarnation=1 features=$HEARTBEAT" "sleep ms=$((timeout + 500))" \
		"set beat=0" frame "await event=down"
	expect_said peer "^map .* features=8191 heartbeat=$timeout "
	assert "$(said peer '^ack') >= 4"
	expect_rise drop_heartbeat '== 1'
	expect_logged 'link down: heartbeat '

	job_said peer '^up .* ms=([0-9]+)'
	silence=$((-BASH_REMATCH[1] - timeout - 500))
	job_said peer '^down .* ms=([0-9]+)'
	silence=$((silence + BASH_REMATCH[1]))
	# The kernel aims 1/32 early, so that a late timer still keeps the limit.
	assert "$silence >= $timeout * 31 / 32 - 100"
	in_time "silence until the drop" "$timeout" "$silence"
}

legacy_link_stays()
{
	setting a rds.heartbeat_timeout_ms 1000
	setting a rds.idle_timeout_ms 500
	peer_run "$DIAL" map "await event=ack count=8"
	expect_said peer '^(down|goodbye)' 0
}

goodbye()
{
	setting a rds.heartbeat_timeout_ms 1000
	setting a rds.idle_timeout_ms 500
	peer_run "$DIAL marker" "map incarnation=1 features=$GOODBYE" \
		"send seq=1 $PORTS" "acked seq=1" "await event=goodbye" \
		"frame control=1" "await event=down"
	expect_rise drop_idle '== 1'
	expect_logged
}

add_case "shorter than a header" malformed protocol "frame cut=47"
add_case "a wrong checksum" malformed protocol "frame seq=1 $PORTS csum=1"
add_case "less payload than announced" \
	malformed protocol "frame seq=1 $PORTS len=100 payload=99"
add_case "fragments of two messages" malformed protocol \
	"frame seq=1 $PORTS len=8192 payload=4096" \
	"frame seq=2 $PORTS len=8192 payload=4096"
# Soft-RoCE does not report this as a length error.
add_case "longer than a buffer" \
	malformed "protocol io" "await event=map" "frame seq=1 $PORTS len=4097 payload=4097"
add_case "a length above 1 MiB and a page" \
	malformed oversize "frame seq=1 $PORTS len=0x110001 payload=4096"
add_case "a length of all ones" \
	malformed oversize "frame seq=1 $PORTS len=0xffffffff payload=4096"
add_case "odd but legal frames are tolerated" odd_but_legal
add_case "only a new incarnation resets duplicate detection" incarnations
add_case "heartbeats keep a link, and silence ends it" silent_peer
add_case "a silent, idle legacy link stays" legacy_link_stays
add_case "an idle link ends with a goodbye" goodbye
run_cases scripted
