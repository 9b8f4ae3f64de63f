#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# A reset of node a's own choosing loses nothing, whatever the peer is.

ONE_HOST=tcp
source "$(dirname "$0")/../lib/lib_rdsctl.sh"

# lanes_up ADDRESS_OF_A: print their number. TCP may have a further stream in a handshake.
lanes_up()
{
	rdsctl -j conn show local "$1" peer "$B4" tos "$TOS" |
		jq '[.[].lanes[] | select(.state == "up")] | length'
}

has_lanes_up()
{
	(($(lanes_up "$1") >= $2))
}

# under_load ADDRESS_OF_A: sixteen sockets use every lane, in both directions.
under_load()
{
	local n lanes=1

	# A slow node under this load can leave a lane silent for a whole default timeout.
	if peer_is_new; then
		setting a rds.heartbeat_timeout_ms 3600000
		setting b rds.heartbeat_timeout_ms 3600000
	fi
	rds_ping "$1" "$B4"
	on b rds_ping "$B4" "$1"
	stream_start flow a "$1" b "$B4" -q "$TOS" -k 16 -m 3000
	stream_flowing flow
	[[ $RDS_TRANSPORT != tcp ]] || lanes=$(lanes_up "$1")
	assert "$lanes >= 1"
	for ((n = 1; n <= $(promised 1 2 3); n++)); do
		rdsctl conn reset local "$1" peer "$B4" tos "$TOS" >/dev/null
		wait_for seldom rose drop_reset ">= $n * $lanes"
		wait_for seldom has_lanes_up "$1" "$lanes"
	done
	stream_stop flow
	echo "$(rise drop_reset) links reset"
}

add_case "from the smaller address" under_load "$A4"
add_case "from the larger address" under_load "$A4H"
run_cases faults
