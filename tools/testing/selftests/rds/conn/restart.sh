#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Either end loses its state. Node b may run either set of modules.

source "$(dirname "$0")/../lib/lib_faults.sh"

# exchange FIRST COUNT: node FIRST speaks first.
exchange()
{
	local ends=(a "$A4" b "$B4")

	[[ $1 == a ]] || ends=(b "$B4" a "$A4")
	stream "${ends[@]}" -q "$TOS" -s 64 -n "$2"
}

# restart NODE FIRST
restart()
{
	exchange a 30
	on "$1" rds_reload
	exchange "$2" 30
}

# b has seen 200 numbers. Nothing gets through on a's first new link, so all
# that a sends arrives flagged as resent, and must not be taken for old.
resend_after_reload()
{
	local filter=(dev "$RDS_DEV" ingress protocol ip prio 1)

	# No other connection may add to conn_reset.
	reload_both
	exchange a 200
	# IP packets of 4 KiB and more: the congestion map, which opens a link.
	on b tc filter add "${filter[@]}" u32 match u16 0 0xf000 at 2 action pass
	on b tc filter add "${filter[@]}" u32 match u8 0 0 action drop
	defer on b eval "tc filter del dev $RDS_DEV ingress"
	rds_reload
	counters_mark a
	stream_start flow a "$A4" b "$B4" -q "$TOS" -s 64 -n 300
	wait_for rose send_queued '>= 300'
	wait_for is_up
	wait_for rose conn_reset "> $(rise conn_reset)"
	on b tc filter del "${filter[@]}"
	stream_wait flow
	expect_rise send_resent '> 0'
	echo "$RISE resends; b received $(job_value flow.2 received) of 300"
}

# To a, this is a peer that loses power and boots again: it never says a word.
power_cut()
{
	exchange a 30
	is_up
	defer cable_restore
	cable_cut
	clock_start
	wait_for is_down
	in_time "noticing a dead, idle peer" 10000
	on b rds_reload
	cable_restore
	exchange "$1" 30
}

extensions_off()
{
	exchange a 30
	rds_reload rds.extensions=0
	defer rds_reload
	exchange b 30
}

add_case "a reloads and speaks first" restart a a
add_case "a reloads and b speaks first" restart a b
add_case "b reloads and speaks first" restart b b
add_case "b reloads and a speaks first" restart b a
add_case "a reloads and has to resend" resend_after_reload
add_case "b dies while idle, returns, and a speaks first" power_cut a
add_case --needs short_scale "b dies while idle, returns, and speaks first" \
	power_cut b
add_case "a comes back with its extensions off" extensions_off
run_cases faults
