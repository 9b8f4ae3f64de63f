#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# qperf, unmodified.

ONE_HOST=tcp
source "$(dirname "$0")/../lib/lib.sh"

# qperf's server names its TCP ports before it listens on them. With its
# resets dropped, an early SYN is sent again rather than refused.
drop_resets()
{
	tc filter add dev "$RDS_DEV" ingress pref 1 protocol ip u32 \
		match ip protocol 6 0xff match u8 0x04 0x04 at 33 action drop
	defer tc filter del dev "$RDS_DEV" ingress pref 1
}

# measures TEST FIGURE
measures()
{
	local output

	command -v qperf >/dev/null || skip "qperf is not installed"
	drop_resets
	job_start server b qperf
	output=$(qperf "$B4" --time "$(scaled 2 1 10)" --timeout "$RDS_WAIT" \
		 --wait_server "$RDS_WAIT" "$1") || fail "$output"
	echo "$output"
	[[ $output =~ $2\ +=\ +[0-9.]*[1-9] ]] || fail "no $2 above zero"
}

add_case "rds_lat" measures rds_lat latency
add_case "rds_bw" measures rds_bw bw
run_cases
