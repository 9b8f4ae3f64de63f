# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2119
# Make the traffic that dissector.py expects, and print its capture in base64.
# Node b runs our modules, then none, then mainline's.

# shellcheck source=../../../tools/testing/selftests/rds/lib/lib_faults.sh
source ./lib/lib_faults.sh

# An address that nobody has, for the last packet of the capture.
END=192.0.2.99

rdma_with_ours()
{
	TOS=1
	talk a "send port=4001 text=hello" ping
	rds_ping "$A6" "$B6"
	rdsctl doctor -W "$RDS_WAIT" -Q "$TOS" "$B4:4001" >/dev/null || (($? == 1))

	talk_start reader b "open rcvbuf=4096" pause
	reached reader end
	talk a "fill len=1000 error=ENOBUFS"
	resume reader end
	job_wait reader

	job_start server b rds_sample_rdma_write serve "$B4" text
	job_expect server '^listening'
	rds_sample_rdma_write fetch "$A4" "$B4" >/dev/null
	job_wait server
}

# They gather while the link is down, and are packed once the peer has greeted.
burst()
{
	TOS=2
	defer cable_restore
	cable_cut
	talk_start burst a "send port=4002 text=packed count=2000" "pause at=queued" ping
	reached burst queued
	cable_restore
	resume burst queued
	job_wait burst
}

# They too gather first, so that many are under way when the port fills.
overfill()
{
	TOS=9
	setting b rds.max_unread_bytes 65536
	talk_start slow b "open from=4006 rcvbuf=4096" "pause at=full" "expect from=4006 text=x count=600"
	reached slow full
	counters_mark a
	cable_cut
	talk_start flood a "send port=4006 text=x count=600" "pause at=queued"
	reached flood queued
	cable_restore
	wait_for rose send_refused '>= 1'
	resume slow full
	job_wait slow
	resume flood queued
	job_wait flood
}

# Only sockets that compete for a full link get pieces, and a lone one fills it at 512 KiB.
pieces()
{
	# shellcheck disable=SC2034 # read by stream
	local STREAM_PORT=5000

	TOS=10
	defer netem rate 0
	netem rate 20mbit
	stream a "$A4" b "$B4" -q "$TOS" -k 12 -s 100001 -n 1
	netem rate 0
}

rest()
{
	TOS=8
	setting a rds.reset_wait_ms 3600000
	counters_mark a
	talk a ping
	rdsctl conn reset tos "$TOS"
	wait_for rose drop_reset '>= 1'
}

moves()
{
	TOS=11
	setting a rds.failback_ms 100
	rdsctl endpoint add "$A6H" backup transport tcp
	talk_start mover a ping pause
	wait_for eval 'rdsctl path tos 11 | grep -q standby'
	rdsctl path drain -W "$RDS_WAIT" "$A4" transport rdma >/dev/null
	rdsctl path resume "$A4"
	wait_for eval 'rdsctl -j conn tos 11 | grep -q "\"moves\":2"'
	rdsctl endpoint flush
	resume mover end
	job_wait mover
}

goodbye()
{
	TOS=3
	setting a rds.heartbeat_timeout_ms 2000
	setting a rds.idle_timeout_ms 1
	counters_mark a
	talk a ping
	wait_for rose drop_idle '>= 1'
}

all_acknowledged()
{
	rdsctl -j sock show port 4000 | grep -q '"send_msgs":0,'
}

# The larger address has to ask the smaller for a stream.
tcp_with_ours()
{
	RDS_TRANSPORT=tcp job_start tcp a rds_talk "$A4H" "$B4" 0 \
		"send port=4004 text=stream" pause
	reached tcp end
	# With no reply to carry it, the ack takes a frame.
	wait_for all_acknowledged
	resume tcp end
	job_wait tcp
	RDS_TRANSPORT=tcp rds_ping "$A6H" "$B6"

	job_start target b env RDS_TRANSPORT=tcp rds_target "$B4"
	job_expect target '^ready'
	RDS_TRANSPORT=tcp rds_initiator "$A4H" "$B4" hold add-once
	job_signal target TERM
	wait_for job_ended target
}

rejects()
{
	on b rds_unload
	peer_run "dial to=$A4 tos=4 version=3.0"
	rdsctl doctor -W "$RDS_WAIT" -Q 5 "$B4" >/dev/null || (($? == 1))
}

with_mainline()
{
	rds_reload
	on b rds_load stock
	TOS=6
	talk a "send port=4003 text=legacy" ping
	TOS=7
	talk b ping
	RDS_TRANSPORT=tcp rds_talk "$A4" "$B4" 0 "send port=4005 text=old" ping
}

# Packets reach the file in order, so this one shows that all have.
capture_ends()
{
	echo "end of capture" >/dev/udp/$END/9
	grep -qa "end of capture" "$CASE_DIR/capture"
}

capture()
{
	defer reload_both
	reload_both
	ip neighbour add $END lladdr 02:00:00:00:00:99 dev "$RDS_DEV"
	defer ip neighbour delete $END dev "$RDS_DEV"
	job_start tcpdump a tcpdump -i "$RDS_DEV" -Z root -B 32768 -s 66000 -U \
		-w "$CASE_DIR/capture" "udp port 4791 or tcp port 16385 or host $END"
	job_expect tcpdump 'listening on'

	# A slow guest must not move what is expected over RDMA.
	on_both sysctl -qw net.rds.silence_ms=0
	moves
	on_both sysctl -qw net.rds.tcp_fallback=0
	rdma_with_ours
	burst
	overfill
	pieces
	tcp_with_ours
	rest
	goodbye
	defer on b rds_switch ours
	rejects
	with_mainline

	wait_for capture_ends
	job_signal tcpdump TERM
	job_expect tcpdump '^0 packets dropped by kernel'
	gzip -1 <"$CASE_DIR/capture" | base64 -w 4096 | sed 's/^/pcap /'
}

# shellcheck disable=SC2034 # read by case_run
TEST_TMP=/tmp
case_run capture
