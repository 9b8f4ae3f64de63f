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

# figure TRANSPORT KEY: of the connection to b, whose own comes between its lanes'
# and its paths'.
figure()
{
	local json

	json=$(rdsctl -j conn show transport "$1" peer "$B4") &&
		[[ ${json%%\"paths\":*} =~ .*\"$2\":([0-9]+) ]] && echo "${BASH_REMATCH[1]}"
}

# ping_until TRANSPORT KEY CONDITION [OPTION...]: once more. Does it hold now?
ping_until()
{
	local value

	ping_b -t "$1" "${@:4}" && value=$(figure "$1" "$2") && ((${value}$3))
}

quiet_scenes()
{
	only_planned_moves
	# A busy host can make the first round trips slow.
	wait_for ping_until rdma rtt_us '< 50000' -c 20 -i 1ms
	wait_for ping_until tcp rtt_us '< 50000' -c 20 -i 1ms
	wait_for path_is standby
	scrape start

	ip route add unreachable "$ABSENT"
	defer ip route del unreachable "$ABSENT"
	exits 1 rdsctl ping -c 1 -W 0.1 -I "$A4" "$ABSENT"
	scrape mistyped
	ping_b -t rdma
	ping_b -t tcp
	scrape healthy
	wait_for eval 'rdsctl conn show "$ABSENT" failed >/dev/null'
	scrape mistyped_earlier
}

failover_scenes()
{
	only_planned_moves
	ping_b
	drain "$A4" transport rdma
	scrape fallback
	rdsctl path resume "$A4"
	wait_for path_is active transport rdma state up
	wait_for eval '(($(figure rdma moves) >= 2))'
	scrape moves

	defer rdsctl endpoint flush
	exits 1 rdsctl endpoint load - <<<"$ABSENT"
	block_tcp
	ping_b -Q 2
	TOS=2 wait_for path_is down transport tcp
	scrape no_standby
}

path_scenes()
{
	setting a rds.tcp_fallback 0
	impair loss 10%
	wait_for ping_until tcp retransmits "> $(figure tcp retransmits) + 10" -s 256k
	scrape loss
	netem loss 0% delay 500ms
	wait_for ping_until tcp rtt_us '> 110000'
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
for scenes in quiet_scenes failover_scenes path_scenes peer_scenes; do
	# Not "|| return", which would turn errexit off within the case.
	case_run "$scenes"
	status=$?
	((status == 0)) || return "$status"
done
reload_both
