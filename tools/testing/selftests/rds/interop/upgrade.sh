#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# A rolling upgrade, and the way back: from the last release if b runs that, or
# else from mainline's modules. While one node changes its modules, one socket of
# one program stays open on the other.

source "$(dirname "$0")/../lib/lib.sh"

COUNT=$(scaled 20 100 1000)
declare -A ADDRESS=([a]=$A4 [b]=$B4) OTHER=([a]=b [b]=a)

# visit NODE PORT: talk to the survivor. Each visit has a port of its own, since
# a reply whose ack was cut off by the unload comes again after it.
visit()
{
	on "$1" rds_talk "${ADDRESS[$1]}" "${ADDRESS[${OTHER[$1]}]}" 0 \
		"send from=$2 count=$COUNT text=ask$2" \
		"expect from=$2 count=$COUNT text=answer$2" "ping from=$2"
}

# change NODE ours|release|stock
change()
{
	local other=${OTHER[$1]} port ports=($((PORT++)) $((PORT++))) steps=()

	for port in "${ports[@]}"; do
		steps+=("expect count=$COUNT text=ask$port"
			"send port=$port count=$COUNT text=answer$port")
	done
	job_start survivor "$other" rds_talk "${ADDRESS[$other]}" "${ADDRESS[$1]}" 0 \
		open "pause at=start" "${steps[@]}" "pause at=end" ping
	job_expect survivor '^paused start'
	job_signal survivor USR1

	visit "$1" "${ports[0]}"
	on "$1" rds_switch "$2"
	visit "$1" "${ports[1]}"

	job_expect survivor '^paused end'
	job_signal survivor USR1
	job_wait survivor
	echo "a is $(rds_loaded), b is $(on b rds_loaded)"
}

# roll TRANSPORT FIRST_NODE
roll()
{
	local node modules PORT=5000

	for node in a b; do
		for modules in "$OLD" ours; do
			on "$node" rds_module_dir "$modules" &>/dev/null ||
				skip "$node lacks one set of modules"
		done
		defer on "$node" rds_switch "$(on "$node" rds_loaded)"
	done
	defer export RDS_TRANSPORT="$RDS_TRANSPORT"
	RDS_TRANSPORT=$1
	on_both rds_unload
	on_both rds_load "$OLD"
	for modules in ours "$OLD"; do
		change "$2" "$modules"
		change "${OTHER[$2]}" "$modules"
	done
}

OLD=release needs=modules
[[ $(on b rds_loaded) == release ]] || OLD=stock needs=time
for transport in rdma tcp; do
	add_case "from $OLD over $transport, the lower address first" roll $transport a
	add_case --needs $needs "from $OLD over $transport, the higher address first" \
		roll $transport b
done
need_modules
run_cases
