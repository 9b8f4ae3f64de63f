#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Over RDMA, only a host's kernel speaks for it. Node b may run any modules.

source "$(dirname "$0")/../lib/lib_faults.sh"

NOBODY=(setpriv --reuid=65534 --regid=65534 --clear-groups)
REJECTED='^rejected status=28 code=-1 marker=1 refusal'
REFUSE_UNTRUSTED=4

# as_nobody LOCAL STEP...: the scripted peer, as an ordinary user of b.
as_nobody()
{
	job_start peer b "${NOBODY[@]}" rds_peer "$@"
	job_wait peer
}

expect_untrusted()
{
	expect_said peer "$REJECTED=$REFUSE_UNTRUSTED " "${1:-1}"
	expect_said peer '^(up|map|data)' 0
}

b_without_rds()
{
	defer on b rds_switch ours
	on b rds_unload
}

# Beside a kernel of ours

# impostor A B: with and without a link that it could take over.
impostor()
{
	local dial="dial to=$1 port=0"

	job_start reader b rds_talk "$2" "$1" "$TOS" open ping "pause at=up" \
		"expect text=secret"
	reached reader up
	counters_mark a
	as_nobody "$2" "$dial tos=$TOS" "$dial tos=$TOS marker" \
		"$dial tos=$TOS version=3.1" "$dial tos=200"
	expect_untrusted 4

	resume reader up
	rds_talk "$1" "$2" "$TOS" "send text=secret" ping
	job_wait reader
	expect_rise drop_untrusted '== 4'
	expect_rise link_accepted '== 0'
	expect_rise conn_created '== 0'
	expect_rise conn_reset '== 0'
}

plain_host()
{
	defer on b rds_reload
	on b rds_reload rds.extensions=0
	as_nobody "$B4" "$DIAL port=0"
	expect_untrusted
	setting a rds.unprivileged_callers 0
	talk b ping
}

# An id of the family AF_IB can claim any port, so the port alone proves nothing.
privileged_port()
{
	peer_run "$DIAL marker"
	expect_untrusted
	expect_rise conn_created '== 0'
}

# Such a listener would be given the queries, and the links too.
other_family()
{
	local ends

	for ends in "$B6 18634" "$B4 16385"; do
		if as_nobody "${ends% *}" "accept port=${ends#* } afonly"; then
			fail "a user listens on $ends"
		fi
		expect_said peer 'listen on port .*: Cannot assign requested address'
	done
}

kernels_only()
{
	setting a rds.unprivileged_callers 0
	talk b ping
	on b rds_ping "$B6" "$A6"
	expect_rise ib_reject_untrusted '== 0'
}

# Beside the scripted peer

no_verdict_is_kept()
{
	b_without_rds
	as_nobody "$B4" "$DIAL port=0"
	expect_untrusted

	as_nobody "$B4" accept "$DIAL port=0" "await event=map" close
	expect_said peer '^query' 1

	on b rds_load ours
	as_nobody "$B4" "$DIAL port=0"
	expect_untrusted
	expect_rise link_accepted '== 1'
}

# Leave a request waiting for an answer that does not come.
hold_request()
{
	b_without_rds
	peer_start "set mute" accept "$DIAL port=0"
	job_expect peer '^query'
}

silent_listener()
{
	hold_request
	job_wait peer
	expect_said peer "$REJECTED=$REFUSE_BUSY "
	expect_rise conn_created '== 0'
}

unload_while_held()
{
	hold_request
	rds_switch ours
	job_wait peer
	expect_said peer "$REJECTED=$REFUSE_BUSY "
}

removal_while_held()
{
	need_rxe
	hold_request
	rxe_remove
	rxe_add
	expect_rise ib_reject_busy '== 1'
	expect_rise conn_created '== 0'
}

# Beside a legacy kernel

legacy_kernel()
{
	talk b ping
	expect_rise ib_query_sent '>= 1'
	on b rds_ping "$B6" "$A6"
	expect_rise ib_reject_untrusted '== 0'
}

legacy_kernel_refused()
{
	setting a rds.unprivileged_callers 0
	talk_start caller b ping
	wait_for rose drop_untrusted '>= 2'
	connections_are 0 "tos=$TOS "

	setting a rds.unprivileged_callers 2
	job_wait caller
	expect_rise ib_query_sent '== 0'
}

if [[ $(on b rds_loaded) == ours ]]; then
	add_case "a user cannot take a link, IPv4" impostor "$A4" "$B4"
	add_case "a user cannot take a link, IPv6" impostor "$A6" "$B6"
	add_case "nor where the extensions are off" plain_host
	add_case "a privileged port is not enough" privileged_port
	add_case "a user cannot share the listener's port" other_family
	add_case "kernels call when all else is refused" kernels_only
	add_case "a host is asked anew for each request" no_verdict_is_kept
	add_case "a silent listener vouches for nothing" silent_listener
	add_case "unloading with a request held" unload_while_held
	add_case "a device goes with a request held" removal_while_held
else
	add_case "a legacy kernel can call" legacy_kernel
	add_case "a legacy kernel can be refused" legacy_kernel_refused
fi
run_cases faults
