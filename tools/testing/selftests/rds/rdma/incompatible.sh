#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# A peer that speaks no version of ours is parked: it costs next to nothing,
# holds nothing up, and is found again once it has been upgraded.

source "$(dirname "$0")/../lib/lib_faults.sh"

is_parked()
{
	wait_for rose conn_parked '>= 1'
}

# hopeless ANSWER: until a real peer takes the scripted one's place.
hopeless()
{
	local seconds count

	seconds=$(promised 3 3 16)
	peer_listen "$1"
	talk_start writer a "send text=first" "pause at=queued" \
		"send text=second" ping
	job_expect peer '^request'
	clock_start
	stream a "$A4" a "$A4H" -n 30 -m 20000
	sleep_until $((seconds * 1000))

	count=$(requests)
	echo "requests in $seconds s: $count"
	assert "$count <= 2"
	expect_said peer '^(map|data)' 0
	expect_logged 'parked: version '

	# Even the rare retry must not find b before its socket is there.
	defer netem loss 0%
	peer_stop
	netem loss 100%
	on b rds_load "$B_MODULES"
	defer on b rds_unload
	talk_start reader b open "pause at=open" "expect text=first" \
		"expect text=second"
	resume reader open
	netem loss 0%

	clock_start
	resume writer queued
	job_wait reader writer
	in_time "from the next send to both datagrams" 3000
}

unload_while_parked()
{
	local modules

	modules=$(rds_loaded)
	peer_listen "accept version=3.0"
	talk_start writer a send pause
	job_expect peer '^down'
	resume writer end
	job_wait writer

	clock_start
	rds_unload
	defer rds_load "$modules"
	in_time "unloading" 2000
}

sends_are_paced()
{
	local count

	peer_listen "accept version=3.0"
	clock_start
	talk a "send count=50 gap=50"
	clock_read
	count=$(requests)
	echo "$count requests for 50 sends in $MS ms"
	assert "$count >= 2 && $count <= $MS / 1000 + 1"
	expect_logged 'parked: version '
}

revived_by_peer()
{
	peer_listen "accept version=3.0" "pause at=old" "$DIAL" "await event=data"
	talk_start writer a "send text=kept" pause
	is_parked
	resume peer old
	job_expect peer '^data .* text=kept$'
	expect_logged 'parked: version ' 'link up'
}

# Such a reject also means "busy", so only persistence tells.
only_rejects()
{
	local count

	setting a rds.park_after_ms 1500
	peer_listen "reject code=1"
	clock_start
	talk_start writer a send pause
	is_parked
	clock_read
	assert "$MS >= 1500"

	count=$(requests)
	sleep 2
	assert "$(requests) == $count"
	assert "$(said peer '^request .* version=3.1 ') >= 2"
	assert "$(said peer '^request .* version=4.1 ') >= 2"
	[[ $(logged) == *"parked: refused "* ]] || fail "parking was not logged"
}

no_common_range()
{
	peer_listen "reject refusal=$REFUSE_VERSION min=5.0 max=5.2"
	talk_start writer a send pause
	is_parked
	expect_few_timeouts 1
	assert "$(requests) == 1 + $TIMEOUTS"
	expect_logged 'parked: version '
}

add_case "a reply of 3.0" hopeless "accept version=3.0"
add_case "a reply without private data" hopeless "accept data="
add_case "unloading does not wait for a parked peer" unload_while_parked
add_case "sends cause one attempt a second" sends_are_paced
add_case "the peer's own request revives it" revived_by_peer
add_case "a peer that only ever rejects" without_tos only_rejects
add_case "a typed reject with no common version" no_common_range
run_cases scripted
