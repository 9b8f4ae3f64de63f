# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2034
# For tests that run rds_abi.

source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

# Neighbours on the data cable that do not exist.
NOBODY=(ABSENT4="${RDS_ABSENT4:-192.0.2.77}"
	OTHER_ABSENT4="${RDS_OTHER_ABSENT4:-192.0.2.78}"
	ABSENT6="${RDS_ABSENT6:-2001:db8::77}")

# abi_on_a GROUP [REGEX]
abi_on_a()
{
	env OWN4="$A4" PEER4="$A4H" OWN6="$A6" PEER6="$A6H" OWN_LL="$ALL" \
		PEER_LL="$ALLH" "${NOBODY[@]}" rds_abi "$@"
}
