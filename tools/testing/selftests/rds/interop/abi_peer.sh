#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The same as abi.sh on node b, which is meant to have mainline's modules. They
# never stop dialling an absent peer, so this is best run last.

source "$(dirname "$0")/../lib/lib_abi.sh"

second4=${RDS_B4H:-192.0.2.4}
second6=${RDS_B6H:-2001:db8::4}
second_ll=${RDS_BLLH:-fe80::4}

# addresses add|del
addresses()
{
	on b eval "ip addr $1 $second4/24 dev $RDS_DEV &&
		   ip addr $1 $second6/64 dev $RDS_DEV &&
		   ip addr $1 $second_ll/64 dev $RDS_DEV"
}

addresses add || exit "$KSFT_FAIL"
trap 'addresses del' EXIT
fixtures="any $RDS_TRANSPORT"
[[ $RDS_TRANSPORT == tcp ]] || fixtures+=" remote"
abi_run b "$fixtures" "$RDS_CASE" OWN4="$B4" PEER4="$second4" \
	OWN6="$B6" PEER6="$second6" OWN_LL="$BLL" PEER_LL="$second_ll%$RDS_DEV"
