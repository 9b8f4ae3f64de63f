#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Traffic within node a: over loopback, and through the transport to the
# node's own addresses. TCP hands those to loopback as well.

ONE_HOST="rdma tcp"
source "$(dirname "$0")/../lib/lib.sh"

mixed=(-n "$(scaled 40 300 20000)" -m "$(scaled 20000 1048576 1048576)")

# within ADDRESS ADDRESS
within()
{
	stream a "$1" a "$2" "${mixed[@]}"
	rds_ping "$1" "$2"
}

two_loopback_addresses()
{
	[[ $(rds_loaded) == ours ]] || skip "mainline loses the pongs"
	within 127.0.0.1 127.0.0.2
}

add_case "loopback, IPv4" within 127.0.0.1 127.0.0.1
add_case "loopback, two addresses" two_loopback_addresses
add_case "loopback, IPv6" within ::1 ::1
add_case "one own address, IPv4" within "$A4" "$A4"
add_case "two own addresses, IPv4" within "$A4" "$A4H"
add_case "one own address, IPv6" within "$A6" "$A6"
add_case "two own addresses, IPv6" within "$A6H" "$A6"
add_case "slow reader at an own address" slow_reader a "$A4" a "$A4H"
run_cases
