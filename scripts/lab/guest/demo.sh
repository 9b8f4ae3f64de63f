# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2119
# What "make demo" runs on node a.

# shellcheck source=../../../tools/testing/selftests/rds/lib/lib_paths.sh
source ./lib/lib_paths.sh

CUT_SECONDS=8
WATCH_SECONDS=8
PAUSES=()

tell()
{
	printf '%4d s  %s\n' $SECONDS "$*"
}

# tell_counts STREAM
tell_counts()
{
	tell "   a has received $(job_value "$1.1" received) datagrams," \
	     "b $(job_value "$1.2" received)."
}

# show ARGUMENT...: run rdsctl on node a. Bad news is no failure of the demo.
show()
{
	local status=0 text

	text=$(rdsctl "$@" 2>&1) || status=$?
	printf '\n        a# rdsctl %s\n' "$*"
	printf '        %s\n\n' "${text//$'\n'/$'\n'        }"
	((status <= 1))
}

# Print what a node runs.
modules_of()
{
	case $(on "$1" rds_loaded) in
	ours)	 echo rds-ng ;;
	release) echo "the last release" ;;
	*)	 echo mainline ;;
	esac
}

# cut_under STREAM: with the modules that are loaded.
cut_under()
{
	local stream=$1 name failover=false

	name=$(modules_of a)
	[[ $(modules_of b) == "$name" ]] || name+=" with $(modules_of b)"
	[[ $name != rds-ng ]] || failover=true
	printf '\n%s:\n' "$name"

	SECONDS=0
	if $failover; then
		tell "Each node names its second address: rdsctl endpoint add ADDRESS"
		endpoints
	fi
	tell "Both send numbered datagrams of up to 20 kB, and check every byte."
	stream_start "$stream" a "$A4" b "$B4" -m 20000 -g 2
	! $failover || await paths_are standby "$SECOND_RDMA" "$FIRST_TCP"
	stream_flowing "$stream"
	sleep 2
	tell_counts "$stream"
	! $failover || show path

	tell "Cutting the first cable for $CUT_SECONDS s. No carrier is lost, and nobody is told."
	fault_cut a
	sleep $CUT_SECONDS
	tell_counts "$stream"
	! $failover || show path

	tell "Restoring the cable."
	mend
	if $failover; then
		await only_active "$FIRST_RDMA"
		tell "   It has stayed healthy, and the connection is back on it."
	fi
	stream_flowing "$stream"
	stream_stop "$stream"
	tell "a sent $(job_value "$stream.1" sent) and b $(job_value "$stream.2" sent)." \
	     "Each arrived once, in order and intact."
	PAUSES+=("$name" "$(longest_stall "$stream")")
}

longest_stall()
{
	local a b

	a=$(job_value "$1.1" stall_ms) && b=$(job_value "$1.2" stall_ms) &&
		echo $((a > b ? a : b))
}

demo()
{
	echo
	echo "Node a: $A4 and $A4_2, Linux $(uname -r)"
	echo "Node b: $B4 and $B4_2, Linux $(on b uname -r)"
	echo "Two emulated cables join them, and carry RDMA as Soft-RoCE."
	from "$A4"
	second_plug "$A4_2"
	on b second_plug "$B4_2"

	cut_under first
	if [[ $(rds_loaded) != stock ]] && on_both rds_module_dir stock &>/dev/null; then
		on_both rds_switch stock
		cut_under second
	fi
}

verdict()
{
	echo "The longest pause in a stream, with its cable cut for $CUT_SECONDS s:"
	printf '   %-9s %6d ms\n' "${PAUSES[@]}"
	echo
}

# meet_old_peer ours|stock NAME
meet_old_peer()
{
	rds_switch "$1"
	talk_start "$1" a send pause
	job_expect peer "^request .* tos=$TOS "
	sleep "$WATCH_SECONDS"
	printf '   %-9s requests in %d s: %d\n' "$2" "$WATCH_SECONDS" "$(requests)"
	if [[ $1 == ours ]]; then
		show conn show state parked
		show doctor -Q "$TOS" "$B4"
	fi
	resume "$1" end
	job_wait "$1"
}

incompatible()
{
	local modules

	modules=/lib/modules/$(uname -r)
	echo
	echo "Now b plays a peer that answers with version 3.0, which nobody speaks."
	echo "Node a sends it one datagram."
	on b rds_unload
	peer_listen "accept version=3.0"

	if [[ -e $modules/updates/rds.ko ]]; then
		TOS=1
		meet_old_peer ours rds-ng
	fi
	# Last, since some of its releases never unload after this.
	if [[ -e $modules/kernel/net/rds/rds.ko ]]; then
		TOS=2
		meet_old_peer stock mainline
	fi
	echo
}

# shellcheck disable=SC2034 # read by case_run
TEST_TMP=/tmp
case_run "demo; incompatible; verdict"
