#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# A bad cookie hurts only the socket on node a that uses it, and a good one is
# hard to guess. Over RDMA, node b may have mainline's modules, or the last release's.

ONE_HOST="rdma tcp"
source "$(dirname "$0")/../lib/lib_rdma.sh"
source "$TEST_DIR/lib/lib_faults.sh"

# writer_start JOB a|b STEP...: towards the target on the other node.
writer_start()
{
	local ends=("$A4" "$B4")

	[[ $2 == a ]] || ends=("$B4" "$A4")
	job_start "$1" "$2" rds_writer "${ends[@]}" "$TOS" "${@:3}"
}

both_ways()
{
	target_start a "$A4" target.a
	target_start b "$B4" target.b
	writer_start back b writes
	job_expect back '^flowing'
	counters_mark a
	writer_start forth a "writes n=300 bad=3"
	job_wait forth
	job_signal back USR1
	job_wait back
	assert "$(job_value forth refused) == 3"
	expect_rise send_rdma_failed '== 3'
	echo "300 writes one way and $(job_value back writes) the other," \
	     "across $(rise link_up) new links"
}

older_target()
{
	if [[ $(on b rds_loaded) == ours ]]; then
		defer on b rds_reload
		on b rds_reload rds.extensions=0
	fi
	target_start b "$B4"
}

unserved()
{
	older_target
	counters_mark a
	rds_initiator "$A4" "$B4" unserved
	expect_rise send_rdma_unserved '== 2'
}

# Only if the peer hangs up before the device reports the refusal is it unknown
# which writes had started.
to_an_older_peer()
{
	local dropped refused

	older_target
	writer_start forth a "writes n=300 bad=3 lossy"
	job_wait forth
	dropped=$(job_value forth dropped) refused=$(job_value forth refused)
	echo "$refused of 3 refusals seen, $dropped good writes reported as dropped"
	assert "$refused < 3 || $dropped == 0"
}

endless_guesses()
{
	target_start b "$B4"
	job_start guesser a setpriv --reuid=65534 \
		rds_writer "$A4" "$B4" "$TOS" "guess ahead=50"
	job_expect guesser '^refused'
	wait_for rose send_rdma_paused '> 0'
	writer_start forth a "writes n=300"
	job_wait forth
	job_signal guesser USR1
	job_wait guesser
	echo "$(job_value guesser failed) refusals in $(job_value guesser ms) ms"
}

# A device cannot tell peers apart, so over RDMA the other one's read does succeed.
borrowed()
{
	local refused=1

	[[ $RDS_TRANSPORT == tcp ]] || refused=0
	target_start a "$A4"
	job_start initiator b rds_initiator "$B4" "$A4" once "pause at=held" use spent
	initiator_at held
	rds_initiator "$A4H" "$A4" "borrow cookie=$(job_value initiator cookie) refused=$refused"
	initiator_resume
	job_wait initiator
}

if [[ $RDS_TRANSPORT == rdma ]]; then
	add_case "each bit that a key can change is random" initiate b "$B4" a "$A4" keys
	add_case --needs two_kernels "to an older peer, no good write vanishes" to_an_older_peer
else
	add_case --needs two_kernels "to an older peer, an operation fails alone" unserved
fi
add_case --needs new_peer "good writes both ways outlast three bad ones" both_ways
add_case --needs new_peer "a user with only bad cookies waits, and others pass" endless_guesses
add_case "another peer cannot use up a region" borrowed
run_cases faults pins
