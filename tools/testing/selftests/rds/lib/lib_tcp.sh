# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2031,SC2034
#
# For tests of the TCP transport. It has no types of service, so each case
# starts from freshly loaded modules instead.

source "$(dirname "${BASH_SOURCE[0]}")/lib_faults.sh"

AS_NOBODY=(setpriv --reuid=65534 --regid=65534 --clear-groups)

# callers_are refused|checked|accepted: those from unprivileged ports, on node a.
callers_are()
{
	local -A values=([refused]=0 [checked]=1 [accepted]=2)

	echo "${values[$1]}" >/proc/sys/net/rds/unprivileged_callers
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

# Fixtures

# tcp: the test uses TCP, whatever RDS_TRANSPORT says.
tcp_begin()
{
	need_modules
	USUAL_TRANSPORT=$RDS_TRANSPORT
	RDS_TRANSPORT=tcp
	TOS=0
	A_MODULES=$(rds_loaded) && B_MODULES=$(on b rds_loaded)
}

tcp_setup()
{
	reload_both
	case_mark
}

tcp_end()
{
	RDS_TRANSPORT=$USUAL_TRANSPORT
	rds_unload || return
	((RDS_ONE_HOST)) || on b rds_switch "$B_MODULES" || return
	rds_load "$A_MODULES"
}

# tcp_scripted: the same without RDS on b, whose port the scripted peer needs.
tcp_scripted_begin()
{
	tcp_begin && on b rds_unload
}

tcp_scripted_setup()
{
	rds_reload
	# Few scripts have a listener that could be queried.
	callers_are accepted
	case_mark
}

tcp_scripted_end()
{
	tcp_end
}
