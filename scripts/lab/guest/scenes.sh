# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2016,SC2119
# Stage the scenes that alerts.py expects, and print the metrics of each.

# shellcheck source=../../../tools/testing/selftests/rds/lib/lib_rdsctl.sh
source ./lib/lib_rdsctl.sh

# scrape SCENE: one line, as the console is slow.
scrape()
{
	local text

	text=$(rdsctl stats -P)
	echo "scrape $1 ${text//$'\n'/|}"
}

ping_b()
{
	rdsctl ping -c 1 -W "$RDS_WAIT" -I "$A4" "$@" "$B4" >/dev/null
}

# ping_until TRANSPORT REGEX [OPTION...]: once more. Does its JSON match now?
ping_until()
{
	ping_b -t "$1" "${@:3}" && [[ $(rdsctl -j conn show transport "$1" peer "$B4") =~ $2 ]]
}

# A busy host can make a first round trip slow.
quiet_scenes()
{
	# The connection's own figure, not a lane's, is under 50 ms.
	local fast='"rtt_us":[1-4]?[0-9]{1,4},"extensions"'

	ip route add unreachable "$ABSENT"
	defer ip route del unreachable "$ABSENT"
	exits 1 rdsctl ping -c 1 -W 0.1 -I "$A4" "$ABSENT"
	scrape mistyped
	wait_for ping_until rdma "$fast" -c 20 -i 1ms
	wait_for ping_until tcp "$fast" -c 20 -i 1ms
	scrape healthy
	wait_for eval 'rdsctl conn show "$ABSENT" failed >/dev/null'
	scrape mistyped_earlier
}

path_scenes()
{
	impair loss 30%
	wait_for ping_until tcp '"retransmits":[1-9]'
	scrape loss
	netem loss 0% delay 500ms
	wait_for ping_until tcp '"rtt_us":(1[1-9]|[2-9][0-9])[0-9]{4}'
	netem delay 0
	scrape slow

	congest a
	scrape slow_reader
	job_signal writer TERM

	counters_mark a
	drop_jumbo_frames
	exits 1 rdsctl ping -c 1 -W 0.1 -s 8k -I "$A4" "$B4"
	wait_for rose drop_io '>= 1'
	scrape jumbo
}

peer_scenes()
{
	rds_reload
	ping_b -Q 1
	ping_b
	defer on b rds_switch ours
	on b rds_unload
	exits 1 rdsctl ping -c 1 -W 0.1 -I "$A4" -Q 1 "$B4"
	talk_start writer a ping pause
	wait_for eval 'rdsctl conn show failed >/dev/null'
	scrape down
	rdsctl conn flush all
	on b rds_load ours
	reached writer end
	scrape restarted
}

# shellcheck disable=SC2034 # read by the library
TEST_TMP=/tmp TOS=0
reload_both || return
for scenes in quiet_scenes path_scenes peer_scenes; do
	# Not "|| return", which would turn errexit off within the case.
	case_run "$scenes"
	status=$?
	((status == 0)) || return "$status"
done
reload_both
