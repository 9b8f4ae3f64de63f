#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# A server on node a that is slow, deaf or far behind its clients on node b.

ONE_HOST=tcp
source "$(dirname "$0")/../lib/lib_faults.sh"

# server_start STEP...
server_start()
{
	job_start server a rds_service "$A4" "$B4" "$TOS" "$@"
	job_expect server '^listening'
}

clients_start()
{
	job_start clients b rds_service "$B4" "$A4" "$TOS" "$@"
}

# behind REPLY_BYTES [region] "ask OPTIONS": the requests pile up during an
# outage, and then fill the server's socket. The server blocks in sendto().
behind()
{
	local reply=$1 region=$2 ask=$3

	((RDS_FULL)) || setting a rds.max_unread_bytes 65536
	server_start "listen region=$region" "pause at=full" "serve reply=$reply"
	defer cable_restore
	cable_cut
	clients_start "$ask cookie=$(job_value server cookie)" "collect reply=$reply"
	job_expect clients '^asked'
	cable_restore
	wait_for port_was_full
	resume server full
	job_wait clients
	echo "$(job_value clients replies) replies; $(rise recv_overdraft) requests" \
	     "overdrawn, $(rise recv_skipped) skipped, $(rise recv_refused) refusals"
	# A lane to a new peer never stalls.
	! peer_is_new || expect_rise recv_limit '== 0'
}

small_replies()
{
	behind "$(promised 512 512 64)" "$1" "ask sockets=$(promised 2 3 125)"
}

# Each reply fills the server's send buffer, and congests its client.
large_replies()
{
	behind 131072 0 "ask len=8192 sockets=$(promised 7 7 400)"
}

# The server's user has no memory for an overdraft.
no_overdraft()
{
	setting a rds.max_unread_pages $((256 * 1024 / $(getconf PAGESIZE)))
	behind 512 0 "ask sockets=$(promised 1 2 4)"
	peer_is_new || [[ $RDS_TRANSPORT == tcp && $(on b rds_loaded) == stock ]] ||
		((!RDS_EXTENSIONS)) || expect_rise recv_skipped '> 0'
}

# Each server's replies are behind its own host's requests to the other.
both_ways()
{
	local node ends ask

	ask="ask sockets=$(promised 3 3 125)"
	counters_mark b
	defer cable_restore
	cable_cut
	for node in a b; do
		ends=("$A4" "$B4")
		[[ $node == a ]] || ends=("$B4" "$A4")
		((RDS_FULL)) || setting "$node" rds.max_unread_bytes 65536
		job_start "server.$node" "$node" rds_service "${ends[@]}" "$TOS" listen \
			"pause at=full" "serve reply=512"
		job_start "clients.$node" "$node" rds_service "${ends[@]}" "$TOS" "$ask" \
			"collect reply=512" pause
	done
	for node in a b; do
		job_expect "server.$node" '^listening'
		job_expect "clients.$node" '^asked'
	done
	cable_restore
	for node in a b; do
		wait_for port_was_full "$node"
	done
	resume server.a full
	resume server.b full
	# The clients give up by themselves once replies stop coming.
	for node in a b; do
		RDS_WAIT=$((RDS_WAIT * 10)) job_expect "clients.$node" '^collected'
	done
}

# The reader on a never reads. Nothing but its reading may admit a datagram.
congestion_holds()
{
	local refused="send count=15 gap=200 nowait error=ENOBUFS"

	setting a rds.heartbeat_timeout_ms 2000
	setting a rds.idle_timeout_ms 200
	setting b rds.idle_timeout_ms 200
	talk_start reader a open "pause at=deaf" drain pause
	reached reader deaf
	talk_start writer b "fill len=1024 error=ENOBUFS" "$refused" \
		"pause at=idle" "$refused" "pause at=broken" send
	reached writer idle

	# There is nothing to resend, so only the map is a reason to dial.
	resume writer idle
	talk a "reset"
	wait_for rose drop_reset '>= 1'
	reached writer broken
	resume reader deaf
	resume writer broken
	job_wait writer
}

# Bring up links to $1 more peers, all on node b.
idle_peers()
{
	if [[ $RDS_TRANSPORT == rdma ]]; then
		talk a "links count=$1"
		return
	fi
	on b ip route add local "$RDS_ABSENT.9.0/24" dev lo
	defer on b ip route del local "$RDS_ABSENT.9.0/24" dev lo
	ip route add "$RDS_ABSENT.9.0/24" via "$B4"
	defer ip route del "$RDS_ABSENT.9.0/24"
	rds_talk "$A4" "$RDS_ABSENT.9.1" 0 "send port=0 count=$1 spread" \
		"expect count=$1"
}

# The port is congested and freed at most once in seven datagrams.
bystanders()
{
	local count=300 updates

	idle_peers "$(promised 10 20 50)"
	counters_mark a
	counters_mark b
	server_start listen "serve count=$count delay=$(scaled 20000 5000 5000)"
	clients_start "ask len=8192 count=$count" pause
	job_wait server
	expect_rise cong_send_blocked '>= 3' b
	updates=$(($(rise cong_update_queued) + $(rise cong_change_queued)))
	echo "$RISE waits for the port, $updates maps and changes"
	assert "$updates <= 2 * $count / 7 + 40"
}

add_case "a full server that blocks in sendto() answers all" small_replies 0
add_case "the same with replies as large as the send buffer" large_replies
[[ $RDS_TRANSPORT != rdma ]] ||
	add_case "the same with requests that follow writes" small_replies 1
add_case "the same without memory for an overdraft" no_overdraft
add_case --needs new_peer "the same on both nodes at once" both_ways
add_case --needs new_peer "congestion outlasts idleness and a broken link" \
	congestion_holds
add_case --needs no_mainline_peer "idle peers get no maps" bystanders
run_cases faults
