#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The netlink family and the tracepoints, below what rdsctl shows of them.
# shellcheck disable=SC2031

ONE_HOST=rdma
source "$(dirname "$0")/../lib/lib_rdsctl.sh"

# entries FIELD: of the job "dump", whose ids must all differ.
entries()
{
	grep '^entry' "$CASE_DIR/dump" >"$CASE_DIR/entries"
	sort -cnu -k 2 "$CASE_DIR/entries"
	cut -d ' ' -f "$1" "$CASE_DIR/entries"
}

# holder NAME FIRST_PORT COUNT: a job with so many sockets.
holder()
{
	local steps

	mapfile -t steps < <(seq -f 'open from=%g' "$2" $(($2 + $3 - 1)))
	job_start "$1" a rds_talk 127.0.0.1 127.0.0.1 0 "${steps[@]}" pause
	reached "$1" end
}

# A dump that resumed from a position would skip as many as have gone.
sockets_come_and_go()
{
	local count ports

	count=$(promised 200 2000 20000)
	ulimit -n $((count + 100))
	holder early 1000 100
	holder lasting 30000 "$count"
	job_start dump a rds_netlink socks
	reached dump dump
	resume early end
	job_wait early
	holder late 2000 10
	resume dump dump
	job_wait dump

	ports=$(entries 3)
	says "$ports" '^1000'
	[[ $(grep -E '^.{5}$' <<<"$ports") == "$(seq 30000 $((29999 + count)))" ]] ||
		fail "the lasting sockets are not each listed once"
	assert "$(rdsctl sock | wc -l) == 1 + $count + 10"
	resume lasting end
	resume late end
	job_wait lasting late
}

# They have no route, so they fail without a packet, and then wait for long.
connections_fail_meanwhile()
{
	local count

	count=$(promised 50 1000 4000)
	setting a rds.reconnect_min_delay_ms 2000000000
	setting a rds.reconnect_max_delay_ms 2000000000
	setting a rds.max_failed 4096
	ip route add unreachable "$RDS_ABSENT.0.0/16"
	defer ip route del unreachable "$RDS_ABSENT.0.0/16"
	defer rds_reload

	job_start writer a rds_talk "$A4" "$ABSENT" 0 "send count=$count spread=1" pause
	wait_for rose conn_reset ">= 2 * $count"
	job_start dump a rds_netlink conns
	reached dump dump
	resume writer end
	wait_for rose conn_reaped ">= $count"
	wait_for connections_are 0
	resume dump dump
	job_wait dump

	says "$(entries 4)" '^live.*failed$'
	assert "$(entries 3 | wc -l) == $count && $(entries 3 | sort -u | wc -l) == $count"
}

# bad_request REGEX [TYPE:LENGTH]
bad_request()
{
	says "$(rds_netlink reset "${@:2}")" "$1"
}

errors_have_words()
{
	talk a ping
	bad_request '^EINVAL: the id of a connection is required'
	bad_request '^ENOENT: no live connection has this id' 2:8
	bad_request '^(EINVAL|ERANGE): .' 2:4
	bad_request '^EINVAL: .' 99:8
	expect_rise drop_reset '== 0'
}

trace_switch()
{
	echo "$1" >"$TRACING"/events/rds/enable
	echo "$1" >"$TRACING"/events/rds_rdma/enable
}

tracepoints()
{
	local pair="local=$A4 peer=$B4 tos=$TOS" trace regex
	local lane="conn=[0-9]+ $pair lane=0"

	need_tracing
	defer trace_switch 0
	: >"$TRACING"/trace
	trace_switch 1

	talk a "send text=hello" ping reset
	wait_for rose drop_reset '>= 1'
	talk b "ping tos=$((TOS + 100))"
	job_start server b rds_sample_rdma_write serve "$B4" text
	job_expect server '^listening'
	rds_sample_rdma_write fetch "$A4" "$B4" >/dev/null
	job_wait server

	trace=$(<"$TRACING"/trace)
	for regex in "lane_state: $lane from=connecting to=up" \
		"rdma_cm_event: $pair event=ESTABLISHED status=0" \
		"rdma_reply: $pair version=4.1 mask=0x3 marked=1 chosen=4.1" \
		"rdma_request: local=$A4 peer=$B4 tos=$((TOS + 100)) .* chosen=4.1" \
		"greeting: $lane features=0x[1-9a-f]+ heartbeat_ms=10000 " \
		"send: $lane seq=[0-9]+ sport=4000 dport=4000 len=5 " \
		"receive: $lane seq=[0-9]+ sport=0 dport=4000 len=0 " \
		"ack: $lane seq=[1-9]" \
		"link_drop: $lane reason=reset" \
		"link_closed: $lane reason=reset" \
		"region_expose: local=$A4 port=[0-9]+ bytes=[1-9][0-9]* writable=1 use_once=.$" \
		"region_revoke: local=$A4 "; do
		grep -qE " rds_$regex" <<<"$trace" || fail "no rds_$regex in: $trace"
	done
}

add_case "a dump of connections that fail meanwhile" connections_fail_meanwhile
add_case "a dump of sockets that come and go" sockets_come_and_go
add_case "errors have words" errors_have_words
add_case "tracepoints" tracepoints
run_cases faults
