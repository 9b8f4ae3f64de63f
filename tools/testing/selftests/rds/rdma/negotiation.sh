#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Requests, replies and rejects, as the scripted peer sees them.

source "$(dirname "$0")/../lib/lib_faults.sh"

TRY_AGAIN='^rejected status=28 code=-1'
ZEROS=$(printf '%064d' 0)

bad_offers()
{
	peer_run "$DIAL version=2.0" "$DIAL version=3.0" "$DIAL version=5.0" \
		"$DIAL version=0.0" "$DIAL data=$ZEROS" "$DIAL version=4.0 mask=1"
	expect_said peer \
		"$TRY_AGAIN marker=1 refusal=$REFUSE_VERSION min=3.1 max=4.1" 6
	expect_rise ib_reject_version '== 6'
	expect_rise conn_created '== 0'
	expect_rise link_dialled '== 0'
}

false_address()
{
	peer_run "$DIAL claim=$ABSENT"
	expect_said peer "$TRY_AGAIN marker=1 refusal=$REFUSE_ADDRESS "
	expect_rise ib_reject_address '== 1'
	expect_rise conn_created '== 0'
}

# good_offers PEER LOCAL: only a marked request earns a marked reply.
good_offers()
{
	local dial="dial to=$2 tos=$TOS" next=("await event=map" close)

	job_start peer b rds_peer "$1" "$dial version=3.1" "${next[@]}" \
		"$dial version=4.1 marker" "${next[@]}" \
		"$dial version=4.7 mask=0x83" "${next[@]}"
	job_wait peer
	expect_said peer '^up n=1 .* version=3.1 .* marker=0 credits=0'
	expect_said peer '^up n=2 .* version=4.1 .* marker=1 credits=0'
	expect_said peer '^up n=3 .* version=4.1 .* marker=0 credits=0'
	expect_said peer '^map n=2 .* greeting=1 '
}

# reach "VERSION..." STEP...: the datagram arrives after these proposals.
reach()
{
	local versions

	peer_listen "${@:2}"
	talk_start writer a "send text=hello" pause
	job_expect peer '^data .* text=hello$'
	versions=$(job_output peer |
		   sed -n "s/^request .* version=\(.*\) mask=$((16 << 8 | 3)) tos=$TOS .*/\1/p")
	expect_few_timeouts 1
	# An attempt that times out is repeated, perhaps from the highest version.
	((!TIMEOUTS)) || versions=$(uniq <<<"$versions" | tail -n "$(wc -w <<<"$1")")
	[[ ${versions//$'\n'/ } == "$1" ]] || fail "proposed: ${versions//$'\n'/ }"
	expect_rise conn_parked '== 0'
}

# retried REJECT COUNTER: reach a peer that relents at the third request.
retried()
{
	peer_listen "$1" "await event=request count=3" accept
	talk_start writer a "send text=hello" pause
	job_expect peer '^data .* text=hello$'
	expect_said peer '^request .* version=3.1 ' 0
	expect_rise "$2" '>= 2'
	expect_rise conn_parked '== 0'
}

downgrade_is_per_link()
{
	peer_listen "accept only=3.1" "await event=data" accept close
	talk_start writer a "send count=600 gap=200"
	job_expect peer '^up n=2 '
	expect_said peer '^up n=1 .* version=3.1 '
	expect_said peer '^up n=2 .* version=4.1 '
}

slow_peer()
{
	peer_listen "accept delay=2500"
	talk_start writer a "send text=hello" pause
	job_expect peer '^data .* text=hello$'
	expect_rise link_slow_peer '>= 1'
	echo "reached at request $(requests)"
}

# Left to the CM, an unanswered request would take over a minute to fail.
mute_peer()
{
	peer_listen "accept delay=600000" "await event=request count=2" accept
	clock_start
	talk_start writer a "send text=hello" pause
	job_expect peer '^data .* text=hello$'
	in_time "past two unanswered requests" 6000
	expect_rise drop_timeout '>= 2'
}

extensions_off()
{
	rds_reload rds.extensions=0
	defer rds_reload
	peer_listen "accept marker" "await event=data" "$DIAL version=5.0" \
		"$DIAL marker" "await event=map count=2"
	talk_start writer a send pause
	reached peer end
	expect_said peer 'marker=1' 0
	expect_said peer "$TRY_AGAIN marker=0 refusal=0 min=0.0 "
	assert "$(said peer '^map .* plain$') == $(said peer '^map')"
}

add_case "offers of 2.0, 3.0, 4.0, 5.0 and zeros allocate nothing" bad_offers
add_case "an offer in another's name is refused" false_address
add_case "the highest common version, IPv4" good_offers "$B4" "$A4"
add_case "the highest common version, IPv6" good_offers "$B6" "$A6"
add_case "a reply of 3.1 to 4.1" reach "4.1" "accept version=3.1"
add_case "3.1 only, code 0" without_tos reach "4.1 3.1" "accept only=3.1 code=0"
add_case "3.1 only, code 1" without_tos reach "4.1 3.1" "accept only=3.1 code=1"
add_case "3.1 only, code 1 in the other byte order" \
	without_tos reach "4.1 3.1" "accept only=3.1 code=0x01000000"
add_case "3.1 only, typed reject" \
	reach "4.1 3.1" "accept only=3.1 refusal=$REFUSE_VERSION max=3.1"
add_case "a downgrade lasts for one link" without_tos downgrade_is_per_link
add_case "a busy peer is retried" \
	retried "reject refusal=$REFUSE_BUSY" drop_busy
add_case "an unknown reject is retried" retried "reject code=7" drop_rejected
add_case "a peer that answers slowly is reached" slow_peer
add_case "an unanswered request is given up" mute_peer
add_case "extensions off" extensions_off
run_cases scripted
