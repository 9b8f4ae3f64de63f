#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# What a program on a learns of node b, which may run either set of modules.
# The events that need no second node are in progs/abi/events.c.

source "$(dirname "$0")/../lib/lib_faults.sh"

has_new_peer()
{
	((RDS_EXTENSIONS)) && [[ $(on b rds_loaded) != stock ]]
}

need_new_peer()
{
	has_new_peer || skip "needs a new peer"
}

# watch_start STEP...: the job "app", which has a link and nothing queued.
watch_start()
{
	job_start app a rds_events "$A4" "$B4" "$TOS" select ping acked "pause at=up" "$@"
	reached app up
}

watch_end()
{
	job_wait app
	job_output app | grep ' after '
}

# With heartbeats so rare, only a late ack can empty the queue. The first tick
# of a link comes early, whatever the setting.
late_acks()
{
	setting a rds.heartbeat_timeout_ms 3600000
	[[ $(on b rds_loaded) == stock ]] || setting b rds.heartbeat_timeout_ms 3600000
	talk_start sink b open pause
	reached sink end
	rds_events "$A4" "$B4" "$TOS" "send port=4000" acked "quiet ms=400" \
		"send port=4000" acked "send port=4000 count=12" acked
}

# The pong vouches for the datagram, and so for the absence of an event.
no_socket()
{
	local event=()

	! has_new_peer || [[ $(on b rds_loaded) != ours ]] ||
		event=("event type=no_socket port=9")
	rds_events "$A6" "$B6" "$TOS" select "send port=9" "${event[@]}" ping quiet
}

restart()
{
	local restarted=() modules

	! has_new_peer || restarted=("event type=restarted")
	modules=$(on b rds_loaded)
	watch_start "event type=unreachable" "pause at=gone" "${restarted[@]}" \
		"event type=reachable" ping quiet
	setting a rds.unreachable_ms 1000
	resume app up
	on b rds_unload
	reached app gone || { on b rds_load "$modules"; return 1; }
	resume app gone
	on b rds_load "$modules"
	watch_end
}

silence()
{
	setting a rds.heartbeat_timeout_ms $((RDS_MARGIN * 700))
	watch_start "event type=unreachable" "pause at=gone" "event type=reachable" ping quiet
	setting a rds.unreachable_ms 1000
	resume app up
	defer cable_restore
	cable_cut
	resume app gone
	cable_restore
	watch_end
}

# The link comes back with nothing to carry, and outlasts both ends' patience.
no_false_alarm()
{
	local patience=$((RDS_MARGIN * 700))

	setting a rds.heartbeat_timeout_ms "$patience"
	setting a rds.idle_timeout_ms 100
	setting b rds.idle_timeout_ms 100
	watch_start "quiet ms=$((patience + 500))" "pause at=quiet" unwatch "pause at=idle" quiet
	setting a rds.unreachable_ms "$patience"
	talk a reset
	wait_for rose drop_reset '> 0'
	resume app up
	reached app quiet
	is_up
	resume app quiet
	wait_for links_are_closed
	resume app idle
	job_wait app
}

links_are_closed()
{
	if [[ $RDS_TRANSPORT == tcp ]]; then
		(($(links) == 0))
	else
		rose drop_idle '> 0'
	fi
}

add_case "the last datagram is acknowledged without a heartbeat" late_acks
add_case "a port without a socket" no_socket
add_case "b restarts while a awaits a reply" restart
add_case --needs time "b falls silent, and is heard again" silence
add_case --needs new_peer,time "a reset and an idle link are no events" no_false_alarm
run_cases faults
