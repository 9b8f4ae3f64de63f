# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2031
# For tests of rdsctl, which must be on the PATH of both nodes, as must jq on a.

source "$(dirname "${BASH_SOURCE[0]}")/lib_faults.sh"

need_rdsctl
hash jq 2>/dev/null || skip "needs jq"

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
