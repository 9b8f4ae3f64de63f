# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# What "make demo" runs on node a.

# shellcheck source=../../../tools/testing/selftests/rds/lib/lib_faults.sh
source ./lib/lib_faults.sh

WATCH_SECONDS=8

tell()
{
	printf '%4d s  %s\n' $SECONDS "$*"
}

tell_counts()
{
	tell "   a has received $(job_value demo.1 received) datagrams," \
	     "b $(job_value demo.2 received)."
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

# Mainline's modules tell rdsctl nothing of their connections.
show_connections()
{
	[[ $(rds_loaded) != ours ]] || show conn show "$@"
}

# introduce NODE ADDRESS
introduce()
{
	local modules=rds-ng

	[[ $(on "$1" rds_loaded) == ours ]] || modules="mainline RDS"
	echo "Node $1: $2, Linux $(on "$1" uname -r), $modules"
}

demo()
{
	echo
	introduce a "$A4"
	introduce b "$B4"
	echo "One emulated cable joins them, and carries RDMA as Soft-RoCE."
	echo

	SECONDS=0
	tell "Both send numbered datagrams of 0 B to 1 MiB, and check every byte."
	stream_start demo a "$A4" b "$B4"
	stream_flowing demo
	sleep 2
	tell_counts
	show_connections

	tell "Cutting the cable."
	cable_cut
	wait_for connection_down "$A4" "$B4" 0
	tell "   The link is down. Unacknowledged datagrams wait; no send fails."
	show doctor -W 2 "$B4"
	show_connections
	tell_counts

	tell "Restoring the cable."
	cable_restore
	wait_for connection_is "$A4" "$B4" 0 ' up '
	stream_flowing demo
	tell "   A new link is up, and both streams have resumed."
	sleep 2
	stream_stop demo
	tell_counts
	show_connections

	echo "a sent $(job_value demo.1 sent) and b $(job_value demo.2 sent)," \
	     "$((($(job_value demo.1 bytes) + $(job_value demo.2 bytes)) >> 20))" \
	     "MiB in all. Each arrived once, in order and intact."
	echo "The longest pause was $(job_value demo.1 stall_ms) ms."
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
		show_connections state parked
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
case_run "demo; incompatible"
