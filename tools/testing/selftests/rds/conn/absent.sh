#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Peers that are not there, or not reading, cost little and hold up nobody.

ONE_HOST=tcp
source "$(dirname "$0")/../lib/lib_faults.sh"

# Redialling 2,000 peers takes more time than an emulated checking kernel has,
# so it runs these paths with small counts even in a full run.
if ((RDS_FULL)) && [[ $RDS_SCALE != full ]]; then
	RDS_FULL=0 RDS_SCALE=tiny
fi

NEIGHBOURS=ipv4.neigh.default.gc_thresh3

packets_sent()
{
	cat "/sys/class/net/$RDS_DEV/statistics/tx_packets"
}

# The neighbour table is the kernel's own cache, and is not on trial.
settled_memory()
{
	ip neighbour flush to "$RDS_ABSENT.0.0/16" nud all
	kernel_memory
}

# The healthy links' heartbeats are all that may remain.
expect_quiet()
{
	# Each lane has its own, which the transport acknowledges; so has a standby.
	local packets most=$((8 * $(links)))

	[[ $RDS_TRANSPORT != tcp ]] || most=$((most / 2))
	counters_mark a
	packets=$(packets_sent)
	sleep 2
	packets=$(($(packets_sent) - packets))
	echo "$packets packets in the next 2 s"
	assert "$packets <= $most"
	expect_rise link_dialled '== 0'
}

# lists COUNT peers|rdma REGEX: so many of the records that monitors read match.
lists()
{
	local list

	list=$(rds_info "$2") || return
	(($(grep -cE "$3" <<<"$list") == $1)) || fail "not $1 of \"$3\" in: $list"
}

# lists_peer up|down: node b, once for each version of IP.
lists_peer()
{
	local gid4=::ffff:$B4 gid6=$B6 size='[1-9]'

	lists 2 peers "^($A4 $B4 tos=$TOS|$A6 $B6 tos=.) "
	lists 2 peers "^($A4 $B4 tos=$TOS|$A6 $B6 tos=.) [a-z]+ $1 next_tx=[1-9]"
	[[ $RDS_TRANSPORT == rdma ]] || return 0
	[[ $1 == up ]] || gid4=:: gid6=:: size=0
	lists 2 rdma "^(::ffff:)?$A4 (::ffff:)?$B4 $gid4 tos=$TOS send_wr=$size"
	lists 1 rdma "^$A6 $B6 $gid6 tos=0 send_wr=$size"
}

# settled_changes LOCAL: set CHANGES to how often that connection to b has changed its
# link. Fails while it is on TCP after a slow first handshake, as it will return to RDMA.
settled_changes()
{
	local record counts='"reconnects":([0-9]+).*"moves":([0-9]+)'

	record=$(rdsctl -j conn show local "$1" peer "$B4" tos "$TOS") || return
	[[ $record != *'"on_fallback":true'* && $record =~ $counts ]] || return
	CHANGES=$((BASH_REMATCH[1] + BASH_REMATCH[2]))
}

# many_absent [NEIGHBOURS]: with the neighbour table as it is, or this large.
many_absent()
{
	local count before peak after own
	local -A changes

	need_rdsctl
	count=$(promised 50 300 2000)
	tolerate_stalls
	route_absent
	# The new connection carries one ping, and must last to be asked about its link.
	setting a rds.idle_timeout_ms 0
	setting b rds.idle_timeout_ms 0
	(($# == 0)) || setting a "$NEIGHBOURS" "$1"
	job_start server b rds_echo "$B4" "$A4" "$TOS" serve
	job_expect server '^ready'
	job_start client a rds_echo "$A4" "$B4" "$TOS" "ask gap=50"
	job_expect client '^answered'
	wait_for settled_changes "$A4"
	changes[$A4]=$CHANGES
	before=$(settled_memory)

	job_start absent a rds_talk "$A4" "$ABSENT" 0 \
		"send count=$count spread text=anyone" pause
	reached absent end
	wait_for rose drop_unreachable ">= $count"
	sleep "$(promised 1 1 10)"
	connections_are "$count" " $RDS_ABSENT\\."
	peak=$(kernel_memory)
	clock_start
	rds_talk "$A4H" "$B4" "$TOS" ping
	in_time "a new connection to the healthy peer meanwhile" 3000
	wait_for settled_changes "$A4H"
	changes[$A4H]=$CHANGES

	clock_start
	resume absent end
	job_wait absent
	wait_for connections_are 0 " $RDS_ABSENT\\."
	in_time "reaping $count connections" 20000
	lists 0 peers " $RDS_ABSENT\\."
	job_signal client USR1
	job_wait client
	# Both have kept their links. The node's counters cannot tell, as a
	# connection that began on TCP has opened two.
	for own in "$A4" "$A4H"; do
		wait_for settled_changes "$own"
		((CHANGES == ${changes[$own]})) || fail "$own has lost its link to $B4"
	done
	echo "healthy peer: $(job_value client count) round trips," \
	     "mean $(job_value client mean_us) us"
	in_time "its slowest" 1000 "$(job_value client slowest_ms)"

	expect_quiet
	after=$(settled_memory)
	echo "kernel memory: +$((peak - before)) KiB, then +$((after - before)) KiB"
	# Slabs that stay partly used account for the allowance.
	assert "$after - $before <= ($peak - $before) / 8 + 1024"
}

# returns cable|modules: the retries must not thin out, however long it takes.
returns()
{
	local modules seconds

	modules=$(on b rds_loaded)
	seconds=$(scaled 4 6 60)
	# Or TCP could get through before the next attempt over RDMA.
	setting a rds.tcp_fallback 0
	# One attempt over TCP lasts for 6 s, and at least one must fail.
	[[ $RDS_TRANSPORT != tcp ]] || ((seconds > 8)) || seconds=8
	if [[ $1 == cable ]]; then
		defer cable_restore
		cable_cut
	else
		on b rds_unload
	fi
	talk_start writer a ping
	sleep "$seconds"
	if [[ $1 == cable ]]; then
		cable_restore
	else
		on b rds_load "$modules"
	fi

	clock_start
	job_wait writer
	in_time "reached after $seconds s away" 3000
	expect_rise link_dialled ">= $seconds / 3"
	expect_logged 'cannot connect: ' 'link up'
}

idle_links_go()
{
	local node

	reload_both
	for node in a b; do
		counters_mark "$node"
		setting "$node" rds.heartbeat_timeout_ms 4000
	done
	setting a rds.idle_timeout_ms 500
	talk a ping
	rds_ping "$A6" "$B6"
	wait_for connections_are 0
	for node in a b; do
		wait_for rose conn_reaped '== 2' "$node"
		expect_rise drop_idle "== $(rise link_up "$node")" "$node"
		expect_rise tombstone_created '== 0' "$node"
	done
	lists_peer up

	setting a rds.idle_timeout_ms 0
	talk b ping
	lists_peer up
}

dead_peer_stays_listed()
{
	local modules

	reload_both
	counters_mark a
	talk a ping
	rds_ping "$A6" "$B6"
	modules=$(on b rds_loaded)
	defer on b rds_load "$modules"
	on b rds_unload
	wait_for connections_are 0
	lists_peer down

	# A successor that never gets a link inherits the entry.
	talk_start writer a "send port=0" "pause at=sent"
	wait_for rose conn_created '== 3'
	lists 1 peers "^$A4 $B4 "
	resume writer sent
	job_wait writer
	wait_for connections_are 0
	lists_peer down

	rmmod "rds_$RDS_TRANSPORT"
	modprobe "rds_$RDS_TRANSPORT"
	lists 0 peers .
}

# Empty datagrams never fill a receive buffer, so their true size must count.
never_reads()
{
	local before peak sent

	if ((!RDS_FULL)); then
		setting a rds.max_unread_bytes 262144
		setting b rds.max_queued_datagrams 128
	fi
	talk_start reader a open "pause at=deaf" drain
	reached reader deaf
	before=$(kernel_memory)
	talk_start writer b "fill error=ENOBUFS most=$(promised 20000 20000 400000)" \
		ping "pause at=full" "send nowait error=ENOBUFS count=1000"
	reached writer full
	peak=$(kernel_memory)

	stream b "$B4" a "$A4" -q "$TOS" -n 30 -m 20000
	resume writer full
	job_wait writer
	resume reader deaf
	job_wait reader

	sent=$(job_value writer sent)
	assert "$(job_value reader received) == $sent"
	echo "refused after $sent datagrams, at +$((peak - before)) KiB"
	# Debugging allocators take up to twice the room, or a little more.
	assert "$peak - $before < $(</proc/sys/net/rds/max_unread_bytes) / 512 + 4096"
}

# These two read the log, whose rate limit the many absent peers use up.
add_case "a peer returns to the cable" returns cable
add_case --needs two_kernels "a peer loads RDS late" returns modules
add_case "many absent peers" many_absent
add_case --needs time "many absent peers, in a large neighbour table" \
	many_absent 8192
add_case --needs extensions "an idle connection is freed, and its peer stays listed" \
	idle_links_go
add_case --needs two_kernels "a dead peer stays listed until its transport goes" \
	dead_peer_stays_listed
add_case "a socket that never reads" never_reads
run_cases faults
