#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Between our modules on a and the last release's on b, links that break lose,
# repeat and reorder nothing. The cases choose their own transport.

source "$(dirname "$0")/../lib/lib_rdma.sh"
source "$TEST_DIR/lib/lib_faults.sh"

# over rdma|tcp COMMAND...
over()
{
	RDS_TRANSPORT=$1
	[[ $1 == rdma ]] || TOS=0
	counters_mark b
	"${@:2}"
}

# both COUNTER: print its rise on the two nodes together.
both()
{
	local a b

	a=$(rise "$1") && b=$(rise "$1" b) && echo $((a + b))
}

# resets ADDRESS: of a. Both ends strike at random moments.
resets()
{
	local count resent

	count=$(promised 6 30 100)
	# These wait for traffic, and start much faster before there is any.
	job_start reset.b b rds_havoc "$B4" "$1" "$TOS" "reset count=$count"
	job_start reset.a a rds_havoc "$1" "$B4" "$TOS" "reset count=$count"
	stream_start flow a "$1" b "$B4" -q "$TOS" -k 2 -m 20000
	job_wait reset.{a,b}
	if [[ $RDS_TRANSPORT == tcp ]]; then
		# An abort gives the link no time to come to rest.
		job_start abort.b b rds_abort $((count / 3))
		job_start abort.a a rds_abort $((count / 3))
		job_wait abort.{a,b}
	fi
	stream_stop flow

	expect_rise link_up ">= $count"
	resent=$(both send_resent)
	echo "$RISE links, $(rise drop_reset) reset by a and $(rise drop_reset b) by b;" \
	     "$resent datagrams resent, $(both recv_drop_old_seq) duplicates discarded"
	assert "$resent > 0"
}

# The cable stays cut until each end has given up both links.
cut_cable()
{
	local node address

	for node in a b; do
		setting "$node" rds.heartbeat_timeout_ms 4000
	done
	stream_start low a "$A4" b "$B4" -q "$TOS" -m 20000
	stream_start high a "$A4H" b "$B4" -q "$TOS" -m 20000
	stream_flowing low
	stream_flowing high

	defer cable_restore
	cable_cut
	for address in "$A4" "$A4H"; do
		wait_for connection_down "$address" "$B4" "$TOS"
		wait_for on b connection_down "$B4" "$address" "$TOS"
	done
	cable_restore

	stream_flowing low
	stream_flowing high
	stream_stop low
	stream_stop high
	assert "$(both send_resent) > 0"
}

# operations NODE ADDRESS TARGET_NODE TARGET_ADDRESS: both ends reset, in turn.
operations()
{
	initiate "$@" "resets n=$(scaled 2 6 60)"
}

[[ $(on b rds_loaded) == release ]] || skip "needs the last release on b"

transports=(tcp)
[[ $RDS_TRANSPORT == tcp ]] || transports=(rdma tcp)
for transport in "${transports[@]}"; do
	# First, as a link keeps the heartbeat timeout that it opened with.
	add_case "$transport: a cut cable" over "$transport" cut_cable
	add_case "$transport: resets, ours is lower" over "$transport" resets "$A4"
	add_case "$transport: resets, ours is higher" over "$transport" resets "$A4H"
done
if [[ $RDS_TRANSPORT == rdma ]]; then
	add_case "our operations, ours is lower" operations a "$A4" b "$B4"
	add_case "our operations, ours is higher" operations a "$A4H" b "$B4"
	add_case "its operations, ours is lower" operations b "$B4" a "$A4"
	add_case "its operations, ours is higher" operations b "$B4" a "$A4H"
fi
run_cases faults pins
