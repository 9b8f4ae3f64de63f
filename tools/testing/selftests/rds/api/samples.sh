#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The programs of samples/rds, with their servers on node b.

ONE_HOST="rdma tcp"
source "$(dirname "$0")/../lib/lib_rdma.sh"
source "$TEST_DIR/lib/lib_faults.sh"

: "${RDS_PYTHON:=/usr/bin/python3}"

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

need_our_server()
{
	[[ $(on b rds_loaded) == ours ]] || skip "b lacks the events"
}

# Python is slow to start, so a short run has it on one transport only.
need_tcp_or_time()
{
	[[ $RDS_TRANSPORT == tcp ]] || need_time
}

need_python()
{
	[[ -x $RDS_PYTHON ]] || skip "needs Python"
}

server_start()
{
	job_start server b rds_sample_sum_server "$B4" "$B6"
	job_expect server '^listening'
}

# expect_sum LOCAL SERVER LENGTH: of so many times the letter a.
expect_sum()
{
	local sum

	sum=$(head -c "$3" /dev/zero | tr '\0' a | rds_sample_sum_client "$1" "$2")
	[[ $sum == $((97 * $3)) ]] || fail "the sum of $3 bytes is: $sum"
}

# One client sends, and reads no reply until the others have had theirs.
service()
{
	local ballast

	printf -v ballast %02000d 0
	server_start
	job_start slow a rds_talk "$A4" "$B4" 0 "open rcvbuf=1200" "pause at=open" \
		"send port=4002 text=tag:aa count=50" "pause at=behind" \
		"expect text=$ballast" "expect text=tag:194 count=50"
	reached slow open
	on b rds_talk "$B4" "$A4" 0 "send text=$ballast" ping
	resume slow open
	job_expect server "^$A4 port 4000: congested"

	expect_sum "$A4" "$B4" 5
	expect_sum "$A4H" "$B4" 4096
	expect_sum "$A6" "$B6" 0
	[[ $RDS_TRANSPORT != rdma ]] || expect_sum "$A6" "$B6" 100000
	resume slow behind
	job_wait slow
}

dying_client()
{
	local modules

	server_start
	expect_sum "$A4" "$B4" 1
	setting b rds.unreachable_ms 1000
	modules=$(rds_loaded)
	rds_unload
	defer rds_load "$modules"
	job_expect server "^$A4 port [0-9]+: unreachable"
}

asyncio()
{
	local found wanted="$B4: 195"$'\n'"$A4H: no server"$'\n'"$ABSENT: unreachable"

	server_start
	route_absent
	# Only the absent host may run out of time.
	expect_sum "$A4" "$B4" 1
	rds_talk "$A4" "$A4H" 0 ping
	setting a rds.unreachable_ms 1000
	found=$("$RDS_PYTHON" "$TEST_DIR/rds_sample_sum_asyncio.py" "$A4" ab "$B4" "$A4H" "$ABSENT")
	[[ $found == "$wanted" ]] || fail "it said: $found"
}

add_case "request and reply" request_reply
if [[ $RDS_TRANSPORT == rdma ]]; then
	add_case "an RDMA write" rdma_write
else
	add_case --needs new_peer "an RDMA write" rdma_write
fi
add_case --needs our_server "a service with a client that does not read" service
add_case --needs our_server,extensions,python,tcp_or_time "an asyncio client" asyncio
add_case --needs our_server,two_kernels,modules "a service whose client's host dies" dying_client
run_cases pins
