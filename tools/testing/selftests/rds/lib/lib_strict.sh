# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2034
#
# For tests on the lab's strict device, which plays the rules of real adapters.
# They run between two addresses of node a, which has booted with swiotlb=force.

source "$(dirname "${BASH_SOURCE[0]}")/lib_rdma.sh"
source "$TEST_DIR/lib/lib_faults.sh"

SETTINGS=/sys/module/rds_strict/parameters
STATE=/sys/kernel/debug/rds_strict
# Unused addresses on the cable.
SPARE=(192.0.2.77 192.0.2.78)

[[ -e $SETTINGS ]] || skip "needs the lab's strict device"

# plug PROFILE BOUNCE
plug()
{
	echo "$1" >$SETTINGS/profile && echo "$2" >$SETTINGS/bounce && rxe_add
}

# The fixture "strict": between cases there is no device.
strict_begin()
{
	FIRST=("$(<$SETTINGS/profile)" "$(<$SETTINGS/bounce)")
	rxe_remove
}

strict_end()
{
	plug "${FIRST[@]}"
}

# unplug BROKEN: no rule may have been broken since there were so many.
unplug()
{
	rxe_remove && assert "$(<$STATE/broken_rules) == $1"
}

# play PROFILE [BOUNCE]: until the case ends.
play()
{
	defer unplug "$(<$STATE/broken_rules)"
	case_mark
	plug "$1" "${2:-0}"
}

operate()
{
	initiate a "$A4H" a "$A4" "$@"
}

# The small ones are packed, and the large ones enlarge the receive buffers.
datagrams()
{
	stream_start small a "$A4H" a "$A4" -n 200 -m 3000
	stream_start large a "$A4H" a "$A4" -n 12 -s 300001
	stream_wait small
	stream_wait large
	((!RDS_EXTENSIONS)) || expect_rise ib_rx_ring_enlarged '> 0'
}

# bounced PROFILE [STEP...]
bounced()
{
	play "$1" 1
	datagrams
	(($# == 1)) || operate "${@:2}"
}

# no_region PROFILE BOUNCE
no_region()
{
	play "$@"
	target_start a "$A4"
	job_start initiator a rds_initiator "$A4H" "$A4" hold
	job_expect target 'RDMA_MAP: Operation not supported'
}
