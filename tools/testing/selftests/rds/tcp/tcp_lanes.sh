#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Many sockets on cold TCP connections. Node b may run either set of modules.

ONE_HOST=tcp
source "$(dirname "$0")/../lib/lib_tcp.sh"

many=(-k 16 -m 20000 -n "$(scaled 8 60 500)")

# exchange FIRST: in both address orders, with node FIRST speaking first.
exchange()
{
	local address

	for address in "$A4" "$A4H"; do
		if [[ $1 == a ]]; then
			stream a "$address" b "$B4" "${many[@]}"
		else
			stream b "$B4" a "$address" "${many[@]}"
		fi
	done
}

# For a pair of which one is a legacy peer.
fan_out()
{
	rds_ping "$A4" "$B4"
	rds_ping "$A4H" "$B4"
	wait_for streams_are '== 16'
}

# A port stays on lane 0 for as long as it has anything outstanding there.
spreads()
{
	# Mainline 7.3 can reorder its own sends while it fans out.
	if [[ $(on b rds_loaded) == stock && $(on b uname -r) != [56].* ]]; then
		fan_out
	fi
	exchange "$1"
	exchange "$1"
	wait_for streams_are '>= 12'
	streams_are '<= 16'
}

# The checking kernel has no other modules than ours.
need_mainline()
{
	rds_module_dir stock &>/dev/null || skip "a lacks mainline's modules"
}

# A mainline peer remembers eight lanes, and neither probes nor waits.
takes_over()
{
	rds_switch stock
	defer rds_switch ours
	fan_out
	rds_switch ours
	exchange "$1"
}

# The cable is cut only while b binds, or its kernel would discard the lot.
loads_late()
{
	local address modules n=0 count=200

	modules=$(on b rds_loaded)
	on b rds_unload
	defer on b rds_switch "$modules"
	for address in "$A4" "$A4H"; do
		job_start "early.$((++n))" a rds_stream -P $((4100 + n)) -s 64 \
			-n "$count" "$address" "$B4"
	done
	sleep "$(promised 2 4 60)"

	defer cable_restore
	cable_cut
	on b rds_load "$modules"
	job_start late.1 b rds_stream -p 4101 -w -s 64 -n "$count" "$B4" "$A4"
	job_start late.2 b rds_stream -p 4102 -w -s 64 -n "$count" "$B4" "$A4H"
	job_expect late.1 '^ready'
	job_expect late.2 '^ready'
	cable_restore
	job_wait {early,late}.{1,2}
	for n in 1 2; do
		assert "$(job_value "late.$n" received) == $count"
	done
}

add_case "16 sockets, a speaks first" spreads a
add_case "16 sockets, b speaks first" spreads b
add_case --needs two_kernels,mainline "a replaces mainline's modules and speaks first" \
	takes_over a
add_case --needs two_kernels,mainline "a replaces mainline's modules and b speaks first" \
	takes_over b
add_case --needs two_kernels "a sends long before b has loaded RDS" loads_late
run_cases tcp
