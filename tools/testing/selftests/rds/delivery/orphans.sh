#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# What becomes of the datagrams that a socket on node a leaves behind.

ONE_HOST=tcp
source "$(dirname "$0")/../lib/lib_faults.sh"

DEFAULT="open linger=-1"

# reader_start STEP...: on node b, which then checks that nothing else came.
reader_start()
{
	talk_start reader b open "pause at=open" "$@" "expect text=end" drain
	resume reader open
}

reader_end()
{
	talk a "send text=end" ping
	job_wait reader
	assert "$(job_value reader received) == 0"
}

outage()
{
	defer cable_restore
	cable_cut
}

send_and_exit()
{
	local n steps=()

	for n in {1..20}; do
		steps+=("expect text=$n")
	done
	reader_start "${steps[@]}"
	for n in {1..20}; do
		talk a "$DEFAULT" "send text=$n"
	done
	reader_end
}

# To a legacy peer, the wait needs a message that asks for an ack.
linger()
{
	reader_start "expect text=one" "expect text=two"
	talk a "open linger=$RDS_WAIT" ping "send text=one" "send text=two" close
	expect_rise orphan_queued '== 0'
	reader_end
}

across_an_outage()
{
	local offer=()

	[[ $RDS_TRANSPORT != rdma ]] || offer=(offer "send text=behind-an-offer")
	reader_start "expect text=left count=3"
	outage
	talk a "open linger=0" "send text=aborted"
	talk a "$DEFAULT" "send text=cancelled" cancel "send port=0" \
		"send text=left count=3" "${offer[@]}"
	expect_rise orphan_queued '== 3'
	cable_restore
	reader_end
}

expiry()
{
	setting a rds.orphan_timeout_ms 300
	reader_start
	outage
	talk a "$DEFAULT" "send text=late count=5"
	wait_for rose orphan_expired '== 5'
	cable_restore
	reader_end
}

# The oldest datagrams are the ones kept, and each user has a limit of its own.
cap()
{
	local first second

	setting a rds.max_orphan_bytes 16384
	outage
	talk_start reader b open pause
	talk a "$DEFAULT" "send text=kept count=10" "send text=kept count=200"
	first=$(rise orphan_queued)
	assert "$first >= 10 && $first <= 16384 / 128"
	talk a "$DEFAULT" "send text=refused"
	expect_rise orphan_limit '== 2'
	setpriv --reuid=65534 rds_talk "$A4" "$B4" "$TOS" "$DEFAULT" \
		"send text=kept count=200"
	second=$(($(rise orphan_queued) - first))
	assert "$second == $first"

	counters_mark b
	cable_restore
	talk a ping
	expect_rise recv_queued "== $first + $second" b

	# Once delivered, they count no more.
	talk a "$DEFAULT" "send text=kept"
	expect_rise orphan_limit '== 3'
}

add_case "twenty programs send and exit" send_and_exit
add_case "SO_LINGER waits for the ack" linger
add_case --needs no_mainline_peer "only what needs no socket, and was not discarded, is kept" \
	across_an_outage
add_case --needs no_mainline_peer "orphan_timeout_ms" expiry
add_case --needs no_mainline_peer "max_orphan_bytes" cap
run_cases faults
