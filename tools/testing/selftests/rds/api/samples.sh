#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The programs of samples/rds, with their servers on node b.

ONE_HOST="rdma tcp"
source "$(dirname "$0")/../lib/lib_rdma.sh"

request_reply()
{
	local reply

	job_start server b rds_sample_request_reply "$B4"
	job_expect server '^listening'
	reply=$(rds_sample_request_reply "$A4" "$B4" "hello, world")
	[[ $reply == "HELLO, WORLD" ]] || fail "the reply is: $reply"
}

rdma_write()
{
	local text

	job_start server b rds_sample_rdma_write serve "$B4" "written from afar"
	job_expect server '^listening'
	text=$(rds_sample_rdma_write fetch "$A4" "$B4")
	[[ $text == "written from afar" ]] || fail "the buffer holds: $text"
	job_wait server
}

add_case "request and reply" request_reply
[[ $RDS_TRANSPORT != rdma ]] || add_case "an RDMA write" rdma_write
run_cases pins
