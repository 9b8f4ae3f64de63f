#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# What UEK and older kernels need of a peer, played by the scripted one.

source "$(dirname "$0")/../lib/lib_rdsctl.sh"

BEAT_PING=$((0x08 | ACK_REQUIRED))
BEAT_PONG=$((0x10 | ACK_REQUIRED))

heartbeat()
{
	setting a rds.max_pongs 0
	setting a rds.ping_enable 0
	peer_run "$DIAL" map "send seq=1 flags=$BEAT_PING" "acked seq=1" \
		"await event=data" "send seq=2 flags=$BEAT_PONG" "acked seq=2" \
		"send seq=3 flags=$BEAT_PING" "await event=data"
	expect_said peer "^data .* sport=0 dport=0 .*flags=$BEAT_PONG " 2
	expect_said peer '^down' 0
}

page_more()
{
	talk_start reader a open pause
	reached reader end
	peer_run "$DIAL" map \
		"send seq=1 sport=1000 dport=4000 len=0x110000 flags=$ACK_REQUIRED" \
		"acked seq=1"
	expect_rise recv_bytes_added_to_sock "== 0x110000"
}

# Mainline before 6.1.193 and 6.12.118 warns of port 1 over RDMA.
no_probe()
{
	peer_listen accept "set acks=0" "await event=data count=2" \
		"send seq=1 sport=1 flags=$ACK_REQUIRED" "acked seq=1" "set acks=1" frame
	talk_start writer a "send text=tail" pause
	reached peer end
	expect_said peer '^data .* [sd]port=1 ' 0
	expect_said peer '^data .* sport=0 dport=0 '
}

# exchange LOCAL PEER STEP...: after those, datagrams of several fragments each way.
exchange()
{
	# The payload's checksum; and a transfer's key and length, with their flag.
	local checksum=09deadbeef01 transfer="0200000007040000100001 flags=0x22"

	job_start peer b rds_peer "$2" "${@:3}" "await event=pong" \
		"pause at=up" "send sport=4000 dport=4000 len=40000 text=a ext=$checksum" \
		"send sport=4000 dport=4000 text=b ext=$transfer" acked pause
	job_expect peer '^listening'
	[[ $* != *dial* ]] || reached peer up
	job_start talker a rds_talk "$1" "$2" "$TOS" "send len=40000" "pause at=sent" \
		"find text=b" "send text=done" pause
	resume talker sent
	resume peer up
	job_expect peer '^data .* text=done$'
	reached peer end
	expect_said peer '^data .* len=40000 '
	expect_said peer '^agreed fragment=4096$'
	expect_said peer '^down' 0
	expect_rise recv_bytes_added_to_sock "== 40001"
}

accepts()
{
	exchange "$A6" "$B6" "uek fragment=8192"
}

dials()
{
	exchange "$A4" "$B4" uek "$DIAL version=$1"
	expect_said peer "^up .* version=$1 .* tos=$TOS marker=0 "
}

# If we announced the capability, UEK would end a link that a full socket stalls.
insists()
{
	peer_run "uek insist=20" "$DIAL" "await event=pong count=5"
	expect_said peer '^pong .* capable=1' 0
	expect_said peer '^(down|failed)' 0
}

# duel LOCAL STAGE: our request arrives when UEK's own has come so far.
duel()
{
	peer_listen "uek cross=$2 to=$1 tos=$TOS"
	clock_start
	job_start talker a rds_talk "$1" "$B4" "$TOS" "send text=first" "pause at=sent" ping \
		"send text=last" pause
	job_expect peer '^data .* text=first$'
	in_time "the duel" 3000
	resume talker sent
	job_expect peer '^data .* text=last$'
	expect_said peer '^data .* text=first$'
	expect_said peer '^up .* version=3.1 ' 0
	[[ $1 != "$A4" ]] || job_expect peer '^yielded'
}

# busy VERSION: UEK's right of way looks like a peer that wants an older version.
busy()
{
	peer_listen "reject code=1" "await event=request" uek
	talk_start writer a "send text=hello" pause
	job_expect peer '^data .* text=hello$'
	expect_few_timeouts 1
	((TIMEOUTS)) || expect_said peer "^up .* version=$1 .* tos=$TOS "
}

# Such a peer would take all types of service for one connection, and mix their numbers.
knows_no_tos()
{
	setting a rds.park_after_ms 300
	peer_listen "accept only=3.1"
	talk_start writer a send pause
	wait_for rose conn_parked '>= 1'
	expect_said peer '^request .* version=3.1 ' 0
}

# UEK answers no ping that has a payload.
diagnosis()
{
	peer_listen uek
	OUT=$(rdsctl -j doctor -I "$A4" -Q "$TOS" "${PATIENT[@]}" "$B4:4000") || :
	holds '.diagnosis != "mtu" and any(.checks[]; .name == "port" and .ok)'
	# A busy host may be found to delay pings, and then no large ones are tried.
	holds '.diagnosis == "delay" or any(.checks[]; .name == "mtu" and .ok)'
}

add_case "a heartbeat is answered, whatever the settings" heartbeat
add_case "one page over 1 MiB is taken" page_more
add_case "an ack is asked for without port 1" no_probe
add_case "UEK accepts, and has larger fragments" accepts
add_case "UEK dials, and offers larger fragments" dials 4.1
add_case "UEK dials after a downgrade" without_tos dials 3.1
add_case "an older UEK insists on its heartbeat" insists
add_case "a duel in which UEK yields" duel "$A4" request
add_case "a duel in which both yield" duel "$A4" reply
add_case "a duel in which UEK has right of way" duel "$A4H" request
add_case "a duel in which UEK rejects late" duel "$A4H" reply
add_case "a busy UEK is asked for 3.1" without_tos busy 3.1
add_case "but not with a type of service" busy 4.1
add_case "nor is a peer that has only 3.1" knows_no_tos
add_case "the doctor finds no fault in unanswered payloads" diagnosis
run_cases scripted
