# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2119,SC2154
# The steps of pauses.py on node a. No setting differs from its default.

# shellcheck source=../../../tools/testing/selftests/rds/lib/lib_paths.sh
source ./lib/lib_paths.sh

# Long enough for the old links of 256 connections to be closed and dialled again.
FAULT_SECONDS=12

fault_none()
{
	:
}

# role_count ROLE COUNT
role_count()
{
	(($(rdsctl -j path | grep -o "\"role\":\"$1\"" | grep -c .) == $2))
}

# Each connection is at home, and has its three standbys.
settled()
{
	role_count standby $((3 * $1)) && only_active "$FIRST_RDMA"
}

prepare()
{
	paths_begin
	# Or the first fault would load the modules of its filter.
	second port_cut
	second port_restore
}

# measure CONNECTIONS GAP_MS FAULT NODE
measure()
{
	paths_setup
	endpoints
	job_start server b rds_pause serve "$B4" "$A4" "$1"
	job_expect server '^ready'
	talk a "links count=$1"
	await settled "$1"
	job_start client a rds_pause ask "$A4" "$B4" "$1" "$2"
	job_expect client '^ready'
	counters_mark a

	# Starting a program takes long under emulation, and is no part of a pause.
	chrt --idle -p 0 $BASHPID
	"fault_$3" "$4"
	sleep $FAULT_SECONDS
	job_signal client USR1
	job_wait client
	chrt --other -p 0 $BASHPID
	echo "longest_us=$(job_value client longest_us) moves=$(rise path_moved)"
}

# shellcheck disable=SC2034 # read by case_run
TEST_TMP=/tmp
