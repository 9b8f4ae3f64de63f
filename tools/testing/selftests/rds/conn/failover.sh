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

# First, while nothing is left of any link on the second cable.
add_case "with no configuration, TCP stands in for blocked RDMA" falls_back
add_case "a silent cut" survives cut a silent
add_case "a cookie works on every path, across drains" old_cookie
add_case "a client in a namespace gets its reply" contained_client 203.0.113
run_cases paths
