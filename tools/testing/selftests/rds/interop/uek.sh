#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# What UEK and older kernels need of a peer, played by the scripted one.

source "$(dirname "$0")/../lib/lib_faults.sh"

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

add_case "a heartbeat is answered, whatever the settings" heartbeat
add_case "one page over 1 MiB is taken" page_more
add_case "an ack is asked for without port 1" no_probe
run_cases scripted
