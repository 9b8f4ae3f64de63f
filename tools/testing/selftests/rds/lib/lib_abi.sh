# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2034
# For tests that run rds_abi.

source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

# Neighbours on the data cable that do not exist.
NOBODY=(ABSENT4="${RDS_ABSENT4:-192.0.2.77}"
	OTHER_ABSENT4="${RDS_OTHER_ABSENT4:-192.0.2.78}"
	ABSENT6="${RDS_ABSENT6:-2001:db8::77}")

# abi_run a|b "FIXTURE..." REGEX NAME=ADDRESS...: run those cases of the fixtures
# whose names match, with spaces for underscores.
abi_run()
{
	local abi=(env "${@:4}" "${NOBODY[@]}") cases=() fixture name

	# The list names a fixture in the row of its first case only.
	while read -ra name; do
		((${#name[@]} != 2)) || fixture=${name[0]}
		[[ " $2 " != *" ${fixture-} "* || ${name[-1]} == -* ||
		   ! ${name[-1]//_/ } =~ $3 ]] || cases+=(-r "$fixture.${name[-1]}")
	done <<<"$("${abi[@]}" RDS_TRANSPORT=rdma rds_abi -l 2>&1)"
	((${#cases[@]})) || fail "rds_abi has no such case in: $2" || return
	on "$1" "${abi[@]}" rds_abi "${cases[@]}"
}

# abi_on_a "FIXTURE..." [REGEX]
abi_on_a()
{
	abi_run a "$1" "${2-}" OWN4="$A4" PEER4="$A4H" OWN6="$A6" PEER6="$A6H" \
		OWN_LL="$ALL" PEER_LL="$ALLH"
}
