#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# What any real adapter may meet: bounce buffers, and a GID that goes.

source "$(dirname "$0")/../lib/lib_strict.sh"

GIDS=/sys/class/infiniband/$RDS_RXE/ports/1/gids

# slot_of IPV4: set SLOT to the index of its GID.
slot_of()
{
	local gid

	# shellcheck disable=SC2086 # four numbers
	printf -v gid '*:ffff:%02x%02x:%02x%02x' ${1//./ }
	for ((SLOT = 0; SLOT < 32; SLOT++)); do
		# shellcheck disable=SC2053 # a pattern
		[[ $(<"$GIDS/$SLOT") != $gid ]] || return 0
	done
	return 1
}

has_no_slot()
{
	! slot_of "$1"
}

address_add()
{
	ip address add "$1/24" dev "$RDS_DEV" && wait_for slot_of "$1"
}

address_del()
{
	ip address del "$1/24" dev "$RDS_DEV" && wait_for has_no_slot "$1"
}

# A new address gets the lowest free slot.
slot_is_free()
{
	local got

	address_add "${SPARE[1]}" && got=$SLOT && address_del "${SPARE[1]}" &&
		((got == $1))
}

# The key queue takes the last GID.
gid_slot()
{
	local slot

	play mlx5
	defer ip address flush dev "$RDS_DEV" to "${SPARE[0]}"
	address_add "${SPARE[0]}"
	slot=$SLOT
	target_start a "$A4"
	rds_initiator "$A4H" "$A4" hold
	address_del "${SPARE[0]}"
	wait_for slot_is_free "$slot"
	rds_initiator "$A4H" "$A4" hold
}

scattered()
{
	on b true 2>/dev/null || skip "needs a second node"
	play mlx5 1
	initiate a "$A4" b "$B4" "transfers largest=200000"
}

add_case "bounced: datagrams and use-once regions" bounced erdma use-once add-once
add_case "bounced: no other region" no_region mlx5 1
add_case --needs two_kernels "bounced: pieces that share cache lines" scattered
add_case "the key queue lets go of a GID" gid_slot
run_cases strict
