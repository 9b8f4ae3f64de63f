#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Each kernel answers datagrams to port 0.

ONE_HOST="rdma tcp"
source "$(dirname "$0")/../lib/lib.sh"

both_ways()
{
	on a rds_ping "$1" "$2"
	on b rds_ping "$2" "$1"
}

add_case "IPv4" both_ways "$A4" "$B4"
add_case "IPv6" both_ways "$A6" "$B6"
run_cases
