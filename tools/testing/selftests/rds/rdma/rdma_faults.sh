#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Operations and regions under contention, resets, a cut cable and the removal
# of the device. Both nodes need our modules.

ONE_HOST="rdma tcp"
source "$(dirname "$0")/../lib/lib_rdma.sh"
source "$TEST_DIR/lib/lib_faults.sh"

need_atomics()
{
	local node

	((!RDS_EXTENSIONS)) || return 0
	need_rdsctl
	for node in a b; do
		[[ $(on $node rdsctl -j dev) =~ \"atomics\":\ *true ]] ||
			skip "the device of $node starts no atomics"
	done
}

# If no value was fetched twice or skipped, they add up to 0 + 1 + ... + total - 1.
one_counter()
{
	local cookie count total

	count=$(scaled 20 300 3000)
	total=$((2 * count))
	target_start a "$A4"
	cookie=$(rds_initiator "$A4H" "$A4" counter)
	job_start near a rds_initiator "$A4H" "$A4" "add cookie=$cookie n=$count"
	job_start far b rds_initiator "$B4" "$A4" "add cookie=$cookie n=$count"
	job_wait near far
	assert "$(job_value near total) == $total && $(job_value far total) == $total"
	assert "$(job_value near sum) + $(job_value far sum) == $total * ($total - 1) / 2"
}

breaks()
{
	setting a rds.reset_wait_ms 0
	setting b rds.reset_wait_ms 0
	initiate a "$A4" b "$B4" "resets n=$(scaled 4 30 300) lossless=$RDS_EXTENSIONS"
}

pipeline()
{
	setting a rds.reset_wait_ms 0
	setting b rds.reset_wait_ms 0
	counters_mark a
	initiate a "$A4" b "$B4" "pipeline n=$(scaled 2 8 80) resets"
	echo "$(rise send_rdma_interrupted) operations went on after a break"
}

resets()
{
	setting a rds.reset_wait_ms $((RDS_WAIT * 1000))
	setting b rds.reset_wait_ms $((RDS_WAIT * 1000))
	counters_mark a
	counters_mark b
	initiate a "$A4" b "$B4" "rests n=$(scaled 4 10 100)"
	expect_rise drop_reset '> 0'
	expect_rise drop_reset '> 0' b
}

# The target has nothing to send, and hears only heartbeats.
silent_writes()
{
	local timeout

	timeout=$(promised 10000 4000 10000)
	setting b rds.heartbeat_timeout_ms "$timeout"
	counters_mark b
	# A link keeps the timeout that it opened with.
	initiate a "$A4" b "$B4" hold reset "flood n=300 ms=$(promised 12000 5000 25000)"
	expect_rise drop_heartbeat '== 0' b
}

# abandon STEP
abandon()
{
	target_start b "$B4"
	job_start initiator a rds_initiator "$A4" "$B4" \
		hold "pause at=held" "$1" "pause at=abandoned" untouched
	initiator_at held
	defer cable_restore
	cable_cut
	initiator_resume
	initiator_at abandoned
	cable_restore
	initiator_resume
	job_wait initiator
}

# No region is freed before the case ends, so whatever waits for one times out.
held_across_errors()
{
	target_start a "$A4"
	job_start initiator b rds_initiator "$B4" "$A4" \
		hold reset use outside "pause at=refused"
	initiator_at refused
	stream a "$A4H" b "$B4" -q 77 -m 1000 -n 10
}

# hold_and_remove STEP...: the steps that follow, once the initiator is resumed.
hold_and_remove()
{
	need_rxe
	target_start a "$A4"
	job_start initiator b rds_initiator "$B4" "$A4" hold "pause at=held" "$@"
	initiator_at held
	job_start removal a rdma link delete "$RDS_RXE"
	defer eval "[[ -e /sys/class/infiniband/$RDS_RXE ]] || rxe_add"
	wait_for job_ended removal
	job_wait removal
}

# The connection falls back to TCP, and the second region never has a device.
registered_without_device()
{
	on_both eval "[[ -e /sys/module/rds_tcp ]]" || skip "needs rds_tcp"
	hold_and_remove use hold use
	initiator_resume
	job_wait initiator
}

held_across_removal()
{
	local after=(stale free)

	# The first operation behind the free tells the peer that its device will do again.
	((!RDS_EXTENSIONS)) || after=(use "pipeline n=1" free hold "pause at=freed" use)
	setting a rds.tcp_fallback 0
	hold_and_remove "${after[@]}"
	rxe_add
	initiator_resume
	if ((RDS_EXTENSIONS)); then
		initiator_at freed
		counters_mark b
		initiator_resume
	fi
	job_wait initiator
	# Over iWARP, all operations are served.
	[[ $RDS_SOFT == siw ]] || ((!RDS_EXTENSIONS)) || expect_rise send_rdma_served '== 0' b
}

add_case --needs atomics "both nodes' atomics add up on one counter" one_counter
add_case --needs atomics "breaks and signals double no effect" breaks
add_case --needs extensions "breaks keep large operations whole and in order" pipeline
add_case "heartbeats pass a backlog of silent writes" silent_writes
add_case --needs two_kernels "cancel ends a read in flight" abandon abandon
add_case --needs two_kernels "close ends a read in flight" abandon "abandon close"
if [[ $RDS_TRANSPORT == rdma ]]; then
	add_case --needs extensions "a reset from either end drops no operation" resets
	add_case "a region delays no reconnect and no other connection" held_across_errors
	add_case --needs two_kernels "a region outlives its device, and does not delay that" \
		held_across_removal
	add_case --needs two_kernels,extensions "regions work while the device is away" \
		registered_without_device
fi
run_cases pins
