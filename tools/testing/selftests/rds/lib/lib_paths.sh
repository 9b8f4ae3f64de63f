# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2031,SC2034
#
# For tests of failover. A path is written "TRANSPORT LOCAL PEER", as node a sees
# it. Each case starts from freshly loaded modules, so it need not undo settings,
# endpoints or drains.

source "$(dirname "${BASH_SOURCE[0]}")/lib_faults.sh"

# from ADDRESS: the case's connection is between this address of a, and B4.
from()
{
	OWN=$1
	FIRST_RDMA="rdma $OWN $B4"
	FIRST_TCP="tcp $OWN $B4"
	SECOND_RDMA="rdma $A4_2 $B4_2"
	SECOND_TCP="tcp $A4_2 $B4_2"
}

# tune NAME=VALUE...: sysctls under net.rds, on both nodes.
tune()
{
	local word script=:

	for word; do
		script+=" && echo ${word#*=} >/proc/sys/net/rds/${word%=*}"
	done
	on_both eval "$script"
}

# endpoints [WORD...]: both nodes name their address on the second cable.
endpoints()
{
	rdsctl endpoint add "$A4_2" "$@" && on b rdsctl endpoint add "$B4_2" "$@"
}

# drain ADDRESS [WORD...]: of node a. It succeeds once no connection runs there.
drain()
{
	rdsctl path drain -W "$RDS_WAIT" "$@" >/dev/null
}

# paths [a|b]: print "ROLE TRANSPORT LOCAL PEER" for each that is up. Not with jq,
# which takes a second to start under emulation.
paths()
{
	local list record key line

	list=$(on "${1:-a}" rdsctl -j path) || (($? == 1)) || return
	while read -r record; do
		[[ $record == *'"state":"up"'* ]] || continue
		line=
		for key in role transport local peer; do
			[[ ! $record =~ \"$key\":\"([^\"]*)\" ]] || line+=" ${BASH_REMATCH[1]}"
		done
		echo "${line# }"
	done <<<"${list//\},\{/$'\n'}"
}

# paths_are ROLE PATH...: on node a.
paths_are()
{
	local list path

	list=$'\n'$(paths)$'\n' || return
	for path in "${@:2}"; do
		[[ $list == *$'\n'"$1 $path"$'\n'* ]] || return
	done
}

# only_active PATH: it carries every lane that is in use.
only_active()
{
	local list line found=1

	list=$(paths) || return
	while read -r line; do
		[[ $line == active* ]] || continue
		[[ $line == "active $1" ]] || return
		found=0
	done <<<"$list"
	return "$found"
}

# await COMMAND...: wait_for, which shows the paths if it fails.
await()
{
	wait_for "$@" || { on_both rdsctl path >&2; return 1; }
}

# moved_for REASON: either end may be the one that decides.
moved_for()
{
	rose "drop_$1" '> 0' || rose "drop_$1" '> 0' b || fail "no link ended as \"$1\""
}

# flow_start [OPTION...]: the checked stream "flow". Short of a full run it is
# paced, to leave the CPU to the script.
flow_start()
{
	stream_start flow a "$OWN" b "$B4" -q "$TOS" -m 20000 -g "$(scaled 100 20 0)" "$@"
}

# flows_on PATH
flows_on()
{
	await only_active "$1" && stream_flowing flow
}

# Faults. Each takes the node that suffers it, and lasts until "mend".

# until_mended COMMAND...: what undoes the fault.
until_mended()
{
	MEND=${*@Q}
	defer mend
}

mend()
{
	local command=${MEND-}

	MEND=
	eval "$command"
}

fault_cut()
{
	until_mended on "$1" port_restore
	on "$1" port_cut
}

fault_one_way()
{
	until_mended on "$1" port_restore
	on "$1" netem loss 100%
}

fault_loss()
{
	until_mended cable_restore
	cable_loss 30
}

fault_carrier()
{
	until_mended on "$1" carrier_on
	on "$1" carrier_off
}

fault_device()
{
	need_rxe
	on "$1" rxe_remove
	until_mended on "$1" rxe_add
}

# On both cables.
fault_no_rdma()
{
	until_mended on "$1" eval "port_restore && second port_restore"
	on "$1" eval "second port_block_rdma && port_block_rdma"
}

# fault_drain NODE [transport TRANSPORT]
fault_drain()
{
	local address=$OWN

	[[ $1 == a ]] || address=$B4
	until_mended on "$1" rdsctl path resume "$address" "${@:2}"
	# Without waiting: status 1 says that a connection has yet to leave.
	on "$1" rdsctl path drain -W 1ms "$address" "${@:2}" >/dev/null || (($? == 1))
}

# Cases that several tests have

# survives FAULT NODE REASON [PATH]: the stream leaves for the second cable, or for
# the path that the variable PATH names, and comes back.
survives()
{
	local refuge=${4:-SECOND_RDMA}

	tune failback_ms=300
	# Then only the event can be what moves it.
	[[ $3 == silent ]] || tune silence_ms=60000
	endpoints
	flow_start
	await paths_are standby "$SECOND_RDMA" "$FIRST_TCP" "$SECOND_TCP"
	flows_on "$FIRST_RDMA"

	"fault_$1" "$2"
	flows_on "${!refuge}"
	moved_for "$3"

	mend
	flows_on "$FIRST_RDMA"
	moved_for preferred
	stream_stop flow
	expect_rise path_moved '>= 2'
}

# higher COMMAND...: the same with a's address above b's, so that b dials.
higher()
{
	from "$A4H"
	"$@"
}

# Print how many packets have crossed the second cable.
second_packets()
{
	local dir=/sys/class/net/$RDS_DEV2/statistics

	echo $(($(<"$dir/rx_packets") + $(<"$dir/tx_packets")))
}

# With no configuration. The second cable is there, and must stay unused.
falls_back()
{
	local packets

	packets=$(second_packets)
	tune failback_ms=300
	flow_start
	await paths_are standby "$FIRST_TCP"
	fault_no_rdma b
	flows_on "$FIRST_TCP"
	moved_for silent
	mend
	flows_on "$FIRST_RDMA"
	stream_stop flow
	assert "$(second_packets) == $packets"
}

# mix_start NODE [KEY=VALUE...]: reads, writes and atomics on the other's memory.
mix_start()
{
	local other=b ends=("$OWN" "$B4")

	[[ $1 == a ]] || { other=a; ends=("$B4" "$OWN"); }
	job_start "target.$other" $other rds_target "${ends[1]}"
	job_expect "target.$other" '^ready'
	job_start "mix.$1" "$1" rds_initiator "${ends[@]}" "mix ${*:2}"
	job_expect "mix.$1" '^progress'
}

mix_beyond()
{
	job_ended "mix.$1" || (($(job_value "mix.$1" rounds) > $2))
}

# mix_flowing NODE: it has made a whole round with its first cookie since now.
mix_flowing()
{
	wait_for mix_beyond "$1" $(($(job_value "mix.$1" rounds) + 3))
	job_running "mix.$1" || fail "the operations of $1 have ended"
}

mix_stop()
{
	job_signal "mix.$1" USR1 && job_wait "mix.$1"
}

# contained_client NETWORK: a program in a namespace of a, where there is no RDMA,
# asks one on b that leaves the transport to the kernel.
contained_client()
{
	local RDS_TRANSPORT=any

	ip netns add client
	defer ip netns delete client
	setting a ipv4.ip_forward 1
	ip -batch - <<-EOF
		link add to_client up type veth peer wire netns client
		address add $1.1/24 dev to_client
	EOF
	defer ip link delete to_client
	ip -n client -batch - <<-EOF
		link set wire up
		address add $1.2/24 dev wire
		route add default via $1.1
	EOF
	on b ip route add "$1.0/24" via "$A4"
	defer on b ip route del "$1.0/24"

	job_start server b rds_echo "$B4" "$1.2" 0 serve
	job_expect server '^ready'
	ip netns exec client rds_echo "$1.2" "$B4" 0 "ask count=20"
}

# The fixture "paths": a second cable, and fresh modules for each case.

paths_begin()
{
	need_second_cable
	need_modules
	need_rdsctl
	need_new_peer
	[[ $RDS_TRANSPORT == rdma ]] || skip "needs RDMA"
	second_plug "$A4_2" && on b second_plug "$B4_2"
}

paths_setup()
{
	TOS=0
	from "$A4"
	reload_both
	case_mark
	counters_mark b
}

paths_end()
{
	reload_both && on_both second_unplug
}
