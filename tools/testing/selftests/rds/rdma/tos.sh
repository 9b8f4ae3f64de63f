#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Over RDMA each type of service has a connection of its own.

ONE_HOST=rdma
source "$(dirname "$0")/../lib/lib.sh"

count=$(scaled 30 200 2000)
options=(-n "$count" -m 20000)

need_tos()
{
	[[ $RDS_TRANSPORT == rdma ]] || skip "$RDS_TRANSPORT ignores the TOS"
}

# expect_connection TOS: both nodes list it.
expect_connection()
{
	on a connection_is "$A4" "$B4" "$1" ' up ' || fail "a has no TOS $1"
	on b connection_is "$B4" "$A4" "$1" ' up ' || fail "b has no TOS $1"
}

side_by_side()
{
	need_tos
	stream_start low a "$A4" b "$B4" -q 8 "${options[@]}"
	stream_start high b "$B4" a "$A4" -q 255 "${options[@]}"
	stream_wait low
	stream_wait high
	expect_connection 8
	expect_connection 255
}

# A socket's TOS chooses how it sends, not what it receives.
crossed()
{
	need_tos
	job_start x.2 b rds_stream -w -q 32 "${options[@]}" "$B4" "$A4"
	job_expect x.2 '^ready'
	job_start x.1 a rds_stream -q 64 "${options[@]}" "$A4" "$B4"
	stream_wait x
	expect_connection 32
	expect_connection 64
}

add_case "two types of service at once" side_by_side
add_case "a different one in each direction" crossed
run_cases
