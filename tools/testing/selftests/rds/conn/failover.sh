#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# A connection outlives its path. failover_long.sh has the other faults.

source "$(dirname "$0")/../lib/lib_paths.sh"

# The region is on b's first device, which neither of the other paths uses.
old_cookie()
{
	tune failback_ms=300 silence_ms=60000 max_lanes=1
	endpoints transport rdma
	mix_start a gap=50
	await paths_are standby "$SECOND_RDMA" "$FIRST_TCP"

	drain "$A4" transport rdma
	await only_active "$SECOND_RDMA"
	mix_flowing a
	drain "$A4_2"
	await only_active "$FIRST_TCP"
	mix_flowing a
	moved_for drained

	rdsctl path resume "$A4" transport rdma
	await only_active "$FIRST_RDMA"
	mix_flowing a
	mix_stop a
}

# An rmmod fails if it meets a reference, however brief, and a test cannot aim at one.
no_passing_pins()
{
	local event=$TRACING/events/module/module_get

	tune failback_ms=300 silence_ms=60000
	flow_start
	flows_on "$FIRST_RDMA"
	: >"$TRACING/trace"
	defer eval "echo 0 >$event/enable"
	echo 1 >"$event/enable"

	endpoints
	await paths_are standby "$SECOND_RDMA" "$FIRST_TCP" "$SECOND_TCP"
	drain "$A4_2"
	drain "$A4" transport rdma
	flows_on "$FIRST_TCP"
	rdsctl stats >/dev/null
	! grep -m 10 -E 'module_get: rds_(rdma|tcp) ' "$TRACING/trace" || fail "a transport was pinned"

	RDS_TRANSPORT=any rds_ping "$A4" "$B4"
	grep -q 'module_get: rds_rdma ' "$TRACING/trace" || fail "the trace misses a socket's pin"
	! grep 'module_get: rds_tcp ' "$TRACING/trace" || fail "bind pinned what it did not choose"
	stream_stop flow
}

# First, while nothing is left of any link on the second cable.
add_case "with no configuration, TCP stands in for blocked RDMA" falls_back
add_case "a silent cut" survives cut a silent
add_case "a cookie works on every path, across drains" old_cookie
add_case "a client in a namespace gets its reply" contained_client 203.0.113
add_case --needs tracing "only a socket keeps a transport from being unloaded" no_passing_pins
run_cases paths
