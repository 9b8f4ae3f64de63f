#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Random calls from several threads on both nodes, while links drop.

source "$(dirname "$0")/lib_load.sh"

# has_done KEY COUNT: or has ended, which exercise_stop then reports.
has_done()
{
	job_ended run.a || job_ended run.b ||
		{ job_said run.a '^progress' && (($(job_value run.a "$1") >= $2)); }
}

exercise()
{
	local step

	echo "to repeat this run: RDS_SEED=$RDS_SEED"
	route_absent
	exercise_start run $((7000 + 10 * TOS))
	for ((step = 1; step <= $(scaled 1 1 40); step++)); do
		wait_for has_done calls $((step * $(scaled 4000 12000 12000)))
	done
	# A run in which nothing gets through would prove nothing.
	wait_for has_done from_peer 20
	[[ $RDS_TRANSPORT != rdma ]] || wait_for has_done operations 1
	exercise_stop run
	expect_rise drop_protocol '== 0'
	echo "$(rise link_up) links"
	stream a "$A4" b "$B4" -n 10 -m 20000
}

for transport in $(transports); do
	add_fault "random calls over $transport" over "$transport" exercise
done
run_faults
