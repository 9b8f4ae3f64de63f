#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Random calls from several threads on both nodes, while links drop.

ONE_HOST=tcp
source "$(dirname "$0")/../lib/lib_load.sh"

# has_done KEY COUNT: or has ended, which exercise_stop then reports.
has_done()
{
	job_ended run.a || job_ended run.b ||
		{ job_said run.a '^progress' && (($(job_value run.a "$1") >= $2)); }
}

show_progress()
{
	job_said run.a '^done' || job_output run.a | grep '^progress' | tail -n 1
}

exercise()
{
	local step last stride

	echo "to repeat this run: RDS_SEED=$RDS_SEED"
	route_absent
	exercise_start run $((7000 + 10 * TOS))
	defer show_progress
	# In steps, so that a slow node is not taken for one that is stuck.
	last=$(scaled 2000 10000 100000)
	stride=$(scaled 500 500 5000)
	for ((step = stride; step <= last; step += stride)); do
		wait_for has_done calls "$step"
	done
	# A run in which nothing gets through would prove nothing.
	wait_for has_done from_peer 20
	[[ $RDS_TRANSPORT != rdma ]] || wait_for has_done operations 1
	exercise_stop run
	expect_rise drop_protocol '== 0'
	echo "$(rise link_up) links"
	stream a "$A4" b "$B4" -n 10 -m 20000
}

for transport in rdma tcp; do
	add_case "random calls over $transport" over "$transport" exercise
done
run_cases faults
