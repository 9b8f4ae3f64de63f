# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2031,SC2034,SC2119
#
# For tests of the TCP transport. It has no types of service, so each case
# starts from freshly loaded modules instead.

source "$(dirname "${BASH_SOURCE[0]}")/lib_faults.sh"

AS_NOBODY=(setpriv --reuid=65534 --regid=65534 --clear-groups)

tcp_case()
{
	TOS=0
	STREAM_PORT=5000
	if [[ -v B_STANDS_ASIDE ]]; then
		rds_reload
		# Few scripts have a listener that could be queried.
		callers_are accepted
	else
		reload_both
	fi
	echo "rds selftest: $CASE_DIR" >/dev/kmsg
	counters_mark a
	"$@"
}

# callers_are refused|checked|accepted: those from unprivileged ports, on node a.
callers_are()
{
	local -A values=([refused]=0 [checked]=1 [accepted]=2)

	echo "${values[$1]}" >/proc/sys/net/rds/unprivileged_callers
}

# b_owns NETWORK: b has all addresses of this prefix, until the case ends.
b_owns()
{
	on b ip route add local "$1" dev lo
	defer on b ip route del local "$1" dev lo
	ip route add "$1" via "$B4"
	defer ip route del "$1" via "$B4"
}

# add_tcp NAME COMMAND...
add_tcp()
{
	add_case "$1" tcp_case "${@:2}"
}

# run_tcp together|alone: with "alone", node b leaves the port to a scripted peer.
run_tcp()
{
	local a b status transport=$RDS_TRANSPORT

	need_modules
	a=$(rds_loaded) && b=$(on b rds_loaded) || exit $KSFT_FAIL
	RDS_TRANSPORT=tcp
	if [[ $1 == alone ]]; then
		B_STANDS_ASIDE=1
		on b rds_unload || exit $KSFT_FAIL
	fi
	(run_cases)
	status=$?
	RDS_TRANSPORT=$transport
	rds_unload && on b rds_switch "$b" && rds_load "$a" || status=$KSFT_FAIL
	exit "$status"
}

# log_has REGEX: has the kernel said so during this case?
log_has()
{
	local log

	log=$(dmesg) && grep -qE "$1" <<<"${log##*"$CASE_DIR"}"
}

# streams [PEER]: print how many TCP streams of RDS this node has.
streams()
{
	local list

	list=$(ss -Htn state established ${1:+dst "$1"} \
	       '( sport = 16385 or dport = 16385 )') || return
	grep -c . <<<"$list" || :
}

# streams_are CONDITION [PEER]: as in "streams_are '>= 2'".
streams_are()
{
	local count

	count=$(streams "${2-}") && ((${count}$1))
}
