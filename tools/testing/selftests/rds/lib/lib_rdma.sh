# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2031
# For tests of RDMA operations, between rds_initiator and rds_target.

source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

# The fixture "pins": each case must leave no page pinned. Mainline unpins when
# it sees fit, so only our modules are held to the count.
pins_begin()
{
	OUR_NODES=(a)
	[[ $(on b rds_loaded) != ours ]] || OUR_NODES+=(b)
}

pins_setup()
{
	local node

	for node in "${OUR_NODES[@]}"; do
		defer on "$node" rds_pins "$(on "$node" rds_pins)"
	done
}

# target_start a|b ADDRESS [JOB]
target_start()
{
	job_start "${3:-target}" "$1" rds_target "$2"
	job_expect "${3:-target}" '^ready'
}

# initiate NODE ADDRESS TARGET_NODE TARGET_ADDRESS STEP...
initiate()
{
	target_start "$3" "$4"
	job_start initiator "$1" rds_initiator "$2" "$4" "${@:5}"
	job_wait initiator
	grep -vE '^(pid|progress) ' "$CASE_DIR/initiator" || :
}

# initiator_at PLACE: wait until the job is at "pause at=PLACE".
initiator_at()
{
	job_expect initiator "^paused $1\$"
}

initiator_resume()
{
	job_signal initiator USR1
}
