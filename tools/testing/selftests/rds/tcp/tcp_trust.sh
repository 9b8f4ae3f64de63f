#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Only the kernel of node b speaks for it over TCP. If it runs our modules, its
# user "nobody" gets nowhere; if it runs others, it is trusted after a query.

ONE_HOST=tcp
source "$(dirname "$0")/../lib/lib_tcp.sh"

# intruder_start ADDRESS STEP...
intruder_start()
{
	job_start intruder b "${AS_NOBODY[@]}" rds_raw "$B4" "$@"
}

# cannot_read OUR_ADDRESS [STEP]: only the smaller address may stay silent.
cannot_read()
{
	job_start reader b rds_talk "$B4" "$1" 0 open "pause at=bound" \
		"expect text=secret count=20"
	resume reader bound
	intruder_start "$1" "connect unwelcome" "${@:2}" "pause at=called" ended
	resume intruder called
	job_start writer a rds_talk "$1" "$B4" 0 "send text=secret count=20" pause
	wait_for job_ended intruder
	job_wait intruder
	expect_said intruder '^frame' 0
	job_wait reader
	expect_rise drop_untrusted '== 1'
}

# cannot_meddle OUR_ADDRESS [KEY=VALUE]: with each lane of a live connection, and
# after flooding its own host's listener. The key is for the map.
cannot_meddle()
{
	local lane steps=() ends=()

	job_start reader a rds_talk "$1" "$B4" 0 ping "pause at=linked" \
		"expect text=genuine"
	reached reader linked
	job_start flood b "${AS_NOBODY[@]}" rds_raw "$B4" "$B4" \
		"connect count=$(scaled 20 100 900)" pause
	for lane in {0..7}; do
		steps+=("connect id=$lane unwelcome" "map id=$lane lane=$lane ${2-}"
			"frame id=$lane ack=$((1 << 62)) text=forged")
		ends+=("ended id=$lane")
	done
	counters_mark a
	intruder_start "$1" "${steps[@]}" "${ends[@]}"
	wait_for job_ended intruder
	job_wait intruder
	expect_said intruder '^frame' 0
	expect_rise drop_untrusted '== 8'
	expect_rise drop_replaced '== 0'
	expect_rise recv_queued '== 0'

	resume reader linked
	on b rds_talk "$B4" "$1" 0 "send text=genuine" ping
	job_wait reader
}

# Our own kind needs no query, so it passes where others are refused.
needs_no_query()
{
	callers_are refused
	on b rds_ping "$B4" "$A4"
	on b rds_ping "$B4" "$A4H"
	expect_rise tcp_query_sent '== 0'
	expect_rise drop_untrusted '== 0'
}

# All peers share a few source ports, and none that is reserved.
many_peers()
{
	local count ports

	count=$(promised 10 100 2000)
	b_owns 198.19.0.0/16
	setting a ipv4.ip_local_reserved_ports 944-951
	job_start writer a rds_talk "$A4" 198.19.0.1 0 \
		"send port=0 count=$count spread" "expect count=$count" pause
	reached writer end
	ports=$(ss -Htn state established dport = 16385 |
		awk '{ sub(/.*:/, "", $3); print $3 }' | sort -nu)
	echo "$count peers from the ports ${ports//$'\n'/ }"
	assert "$(wc -l <<<"$ports") <= 32 && ${ports##*$'\n'} < 944"
}

# legacy_caller OUR_ADDRESS: it is refused until the setting lets it be checked.
legacy_caller()
{
	callers_are refused
	job_start refused b rds_talk "$B4" "$1" 0 "send port=4001 nowait" pause
	wait_for rose drop_untrusted '> 0'
	expect_rise conn_created '== 0'
	resume refused end

	callers_are checked
	stream b "$B4" a "$1" -k 16 -m 20000 -n "$(scaled 8 30 500)"
	echo "$(rise tcp_query_sent) queries for $(rise link_accepted) streams"
	expect_rise tcp_query_sent ">= ($(rise link_accepted) > 0)"
	expect_rise tcp_query_sent "<= 3 * $(rise link_accepted)"
}

if [[ $(on b rds_loaded) == ours ]]; then
	add_case "a user of the smaller address reads nothing" cannot_read "$A4H"
	add_case "a user of the smaller address changes nothing" cannot_meddle "$A4H"
	# Without the extensions a request is a mere knock.
	add_case --needs extensions "a user of the larger address reads nothing" \
		cannot_read "$A4" "map lane=0 len=0"
	add_case --needs extensions "a user of the larger address changes nothing" \
		cannot_meddle "$A4" len=0
	add_case "a kernel's call needs no query" needs_no_query
	add_case "many peers share a few privileged ports" many_peers
else
	add_case "a legacy caller from the smaller address" legacy_caller "$A4H"
	add_case "a legacy caller from the larger address" legacy_caller "$A4"
fi
run_cases tcp
