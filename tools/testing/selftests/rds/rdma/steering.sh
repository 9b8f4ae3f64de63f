#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# A steady sender's completions are handled on its own CPU, and nothing else's are.
# On a, Soft-RoCE is kept on CPU 0 and the sender on CPU 1.

source "$(dirname "$0")/../lib/lib_faults.sh"

WORKER_CPUS=/sys/devices/virtual/workqueue/cpumask
ONLINE=/sys/devices/system/cpu/cpu1/online
# Several times the completions that decide the vote.
PLENTY=150

need_two_cpus()
{
	[[ -e $ONLINE && $(<"$ONLINE") == 1 ]] || skip "needs a second CPU that can go offline"
}

need_no_rt()
{
	[[ ! -e /sys/kernel/realtime ]] || skip "PREEMPT_RT has no steering"
}

keep_apart()
{
	tolerate_stalls
	defer eval "echo $(<"$WORKER_CPUS") >$WORKER_CPUS"
	echo 1 >"$WORKER_CPUS"
	setting a rds.ib.max_unsignaled_wr 1
	talk a ping
	counters_mark a
}

# stream_on_cpu COUNT: the job "reader" ends when it has them all.
stream_on_cpu()
{
	talk_start reader b open "pause at=open" "expect text=x count=$1"
	resume reader open
	job_start writer a taskset -c 1 rds_talk "$A4" "$B4" "$TOS" "send text=x count=$1 gap=5"
}

stream_ends()
{
	job_wait writer
	job_wait reader
}

# sender SETTING CONDITION
sender()
{
	setting a rds.ib.steer_completions "$1"
	keep_apart
	stream_on_cpu $((2 * PLENTY))
	stream_ends
	expect_rise ib_tx_cq_event ">= $PLENTY / 2"
	expect_rise ib_cq_steered "$2"
}

requests()
{
	local -a pings

	keep_apart
	mapfile -t pings < <(yes ping | head -$PLENTY)
	taskset -c 1 rds_talk "$A4" "$B4" "$TOS" "${pings[@]}"
	# The queue may be one that an earlier case has left steered.
	expect_rise ib_cq_steered "< $PLENTY / 5"
}

cpu_leaves()
{
	keep_apart
	stream_on_cpu $((8 * PLENTY))
	wait_for rose ib_cq_steered '>= 1'
	defer eval "echo 1 >$ONLINE"
	echo 0 >"$ONLINE"
	stream_ends
}

NEEDS=rxe,two_kernels,two_cpus,no_rt
add_case --needs $NEEDS "completions follow a steady sender" sender 1 '>= 10'
add_case --needs $NEEDS "steer_completions=0 leaves them" sender 0 '== 0'
add_case --needs $NEEDS "requests and replies are not steered" requests
add_case --needs $NEEDS "the sender's CPU goes offline" cpu_leaves
run_cases faults
