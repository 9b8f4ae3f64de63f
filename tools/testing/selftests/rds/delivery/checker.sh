#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The other tests trust rds_stream, so show that it sees what can go wrong.

ONE_HOST=tcp
source "$(dirname "$0")/../lib/lib.sh"

# detects FAULT COUNT VERDICT
detects()
{
	local options=(-s 100 -n "$2" 127.0.0.1 127.0.0.1)

	job_start judge a rds_stream -p 4000 -P 4001 -w "${options[@]}"
	job_expect judge '^ready'
	job_start culprit a rds_stream -p 4001 -P 4000 -x "$1" "${options[@]}"
	job_expect judge "$3"
	if job_wait judge 2>/dev/null; then
		fail "a verdict, and yet exit status 0"
	fi
}

# They trust the checks that they defer, too.
deferred_check()
{
	case_run "defer on a true"
	if case_run "defer on a false"; then
		fail "a deferred check failed, and yet its case passed"
	fi
}

add_case "a lost datagram" detects drop 10 "datagram 5: lost or reordered"
add_case "a lost last datagram" detects drop 6 "datagram 5: wrong total"
add_case "a duplicate" detects repeat 10 "datagram 6: duplicate"
add_case "a reordering" detects swap 10 "datagram 5: lost or reordered"
add_case "a flipped bit" detects flip 10 "datagram 5: corrupt"
add_case "a missing byte" detects cut 10 "datagram 5: wrong size"
add_case "a failed check at the end of a case" deferred_check
run_cases
