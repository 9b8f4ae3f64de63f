#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The two devices understand each other. If they did not, most other tests would
# pass all the same, on the fallback to TCP.

source "$(dirname "$0")/../lib/lib_faults.sh"

over_rdma_alone()
{
	setting a rds.tcp_fallback 0
	setting b rds.tcp_fallback 0
	stream a "$A4" b "$B4" -q "$TOS" -m 20000 -n 30
}

add_case "a stream flows over RDMA alone" over_rdma_alone
run_cases faults
