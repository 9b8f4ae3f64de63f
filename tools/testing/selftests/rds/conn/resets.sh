#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# A reset of node a's own choosing loses nothing, whatever the peer is.

ONE_HOST=tcp
source "$(dirname "$0")/../lib/lib_faults.sh"

all_lanes_up()
{
	(($(links) >= $1))
}

# under_load ADDRESS_OF_A: sixteen sockets use every lane, in both directions.
under_load()
{
	local n lanes

	rds_ping "$1" "$B4"
	on b rds_ping "$B4" "$1"
	stream_start flow a "$1" b "$B4" -q "$TOS" -k 16 -m 3000
	stream_flowing flow
	lanes=$(links)
	[[ $RDS_TRANSPORT == tcp ]] || lanes=1
	for ((n = 1; n <= $(promised 1 2 3); n++)); do
		rdsctl conn reset local "$1" peer "$B4" tos "$TOS" >/dev/null
		wait_for seldom rose drop_reset ">= $n * $lanes"
		wait_for seldom all_lanes_up "$lanes"
	done
	stream_stop flow
	echo "$(rise drop_reset) links reset"
}

add_case "from the smaller address" under_load "$A4"
add_case "from the larger address" under_load "$A4H"
need_rdsctl
run_cases faults
