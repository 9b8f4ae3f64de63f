#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Checked streams survive a cable that is cut, or that loses packets.

ONE_HOST=tcp
source "$(dirname "$0")/../lib/lib.sh"

CUT_SECONDS=2

# One stream for each address order, on IPv4 and on IPv6. Two would leave a
# checking kernel little time for this script.
[[ $RDS_SCALE == tiny ]] && streams=(v4) || streams=(v4 v6)

start_streams()
{
	defer cable_restore
	stream_start v4 a "$A4" b "$B4" -m 20000
	[[ $RDS_SCALE == tiny ]] || stream_start v6 b "$B6" a "$A6H" -m 20000
	all_flowing
}

all_flowing()
{
	local name

	for name in "${streams[@]}"; do
		stream_flowing "$name"
	done
}

cut_cable()
{
	local round name stall

	start_streams
	for ((round = $(scaled 1 1 10); round > 0; round--)); do
		cable_cut
		sleep "$CUT_SECONDS"
		# Or else the adapter's own retries might bridge the gap.
		[[ $RDS_TRANSPORT != rdma ]] ||
			wait_for connection_down "$A4" "$B4" 0
		cable_restore
		all_flowing
	done

	for name in "${streams[@]}"; do
		stream_stop "$name"
		stall=$(job_value "$name.1" stall_ms)
		echo "$name: longest stall $stall ms"
		# A cut that went unnoticed would prove nothing.
		assert "$stall >= 1000"
	done
}

dropped()
{
	[[ $(tc -s qdisc show dev "$RDS_DEV" root) =~ dropped\ ([0-9]+) ]]
	echo "${BASH_REMATCH[1]}"
}

dropped_beyond()
{
	(($(dropped) > $1))
}

lossy_cable()
{
	start_streams
	cable_loss 2
	wait_for dropped_beyond $(($(dropped) + 20))
	cable_restore
	all_flowing
	stream_stop v4
	stream_stop v6
}

add_case "cut and restored" cut_cable
add_case --needs time "2% loss" lossy_cable
run_cases
