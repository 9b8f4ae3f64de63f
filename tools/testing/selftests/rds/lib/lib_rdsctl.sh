# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2031,SC2034
# For tests of rdsctl, which must be on the PATH of both nodes, as must jq on a.

source "$(dirname "${BASH_SOURCE[0]}")/lib_faults.sh"

need_rdsctl
hash jq 2>/dev/null || skip "needs jq"

NOBODY=(setpriv --reuid=65534 --regid=65534 --clear-groups)

# exits STATUS COMMAND...: leaves what it printed in OUT, and its errors in ERR.
exits()
{
	local status=0

	OUT=$("${@:2}" 2>"$CASE_DIR/errors") || status=$?
	ERR=$(<"$CASE_DIR/errors")
	((status == $1)) || fail "${*:2}: status $status, not $1: $OUT $ERR"
}

# says TEXT REGEX
says()
{
	[[ $1 =~ $2 ]] || fail "no \"$2\" in: $1"
}

# holds EXPRESSION [JQ_OPTION...]: OUT is JSON, for which jq finds that true.
holds()
{
	[[ $(jq --arg a "$A4" --arg b "$B4" --argjson tos "$TOS" "${@:2}" "$1" \
		<<<"$OUT") == true ]] || fail "not true: $1, of: $OUT"
}

# Where the answer ends the wait, and where there will be none.
PATIENT=(-W "$RDS_WAIT")
BRIEF=(-W 0.5)

# finds DIAGNOSIS[:REASON] COMMAND...
finds()
{
	local diagnosis=${1%:*} reason=null status=1

	[[ $1 != *:* ]] || reason=\"${1#*:}\"
	[[ $diagnosis != healthy ]] || status=0
	exits "$status" "${@:2}" -j
	holds ".diagnosis == \"$diagnosis\" and .reason == $reason and
	       has(\"remedy\") == ($status == 1) and
	       all(.checks[]; .ok) == ($status == 0)"
}

# doctor OPTION...: from a to b, on this case's connection.
doctor()
{
	rdsctl doctor -I "$A4" -Q "$TOS" "$@" "$B4"
}

# listed [FILTER...]: does rdsctl show this case's connection so?
listed()
{
	rdsctl conn show local "$A4" peer "$B4" tos "$TOS" "$@" >/dev/null
}

# without_rds a|b: until the case ends.
without_rds()
{
	local modules

	modules=$(on "$1" rds_loaded)
	defer on "$1" rds_switch "$modules"
	on "$1" rds_unload
}

# Node b runs mainline's modules until the case ends.
mainline_on_b()
{
	on b eval "ls /lib/modules/\$(uname -r)/kernel/net/rds/rds.ko*" &>/dev/null ||
		skip "b lacks mainline's modules"
	without_rds b
	on b rds_load stock
}

# congest NODE: its job "reader" stops reading, and "writer" fills its port.
congest()
{
	local other=b

	[[ $1 == a ]] || other=a
	talk_start reader "$1" "open rcvbuf=4096" pause
	reached reader end
	talk_start writer "$other" "fill len=1000 error=ENOBUFS" pause
	reached writer end
}

# Node b drops IP packets of 2 KiB or more, until the case ends.
drop_jumbo_frames()
{
	local add="tc filter add dev $RDS_DEV ingress"

	defer on b tc filter del dev "$RDS_DEV" ingress
	on b eval "$add protocol ip prio 1 u32 match u16 0 0xf800 at 2 action pass &&
		   $add protocol ip prio 1 u32 match u8 0 0 action drop &&
		   $add protocol ipv6 prio 2 u32 match u16 0 0xf800 at 4 action pass &&
		   $add protocol ipv6 prio 2 u32 match u8 0 0 action drop"
}

# impair OPTION...: of netem, for what node a sends, until the case ends.
impair()
{
	defer netem loss 0% delay 0
	netem "$@"
}

# container NAME: a network namespace of node a, until the case ends.
container()
{
	ip netns add "$1"
	defer ip netns delete "$1"
	ip -n "$1" link set lo up
}

# checked NAME EXPRESSION: the doctor's JSON in OUT has such a check.
checked()
{
	holds "any(.checks[]; .name == \"$1\" and ($2))"
}

# path_is ROLE [FILTER...]: has this case's connection such a path?
path_is()
{
	[[ $(rdsctl -j path show peer "$B4" tos "$TOS" "${@:2}") == *\"role\":\"$1\"* ]]
}

# Until the case ends, a slow guest moves no lane, and a lane returns at once.
only_planned_moves()
{
	local node

	for node in a b; do
		setting "$node" rds.silence_ms 60000
		setting "$node" rds.failback_ms 100
	done
}

# drain ADDRESS [WORD...]: until the case ends. Leaves what it printed in OUT.
drain()
{
	defer eval "rdsctl path resume $* 2>/dev/null || :"
	exits 0 rdsctl path drain -W "$RDS_WAIT" "$@"
}

# New TCP links from a to b fail at once, until the case ends.
block_tcp()
{
	ip rule list &>/dev/null || skip "needs CONFIG_IP_MULTIPLE_TABLES"
	ip rule add to "$B4" ipproto tcp prohibit
	defer ip rule del to "$B4" ipproto tcp prohibit
}
