#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Regions and transfers in a DAX file system, whose memory cannot be pinned for
# long. Node a needs a device that pages on demand. The test makes the file system
# on $RDS_PMEM, and so erases that. Further cases are in progs/abi/on_demand.c.
#
# Soft-RoCE gets only aligned transfers right, and only in packets of a page.
# shellcheck disable=SC2031

source "$(dirname "$0")/../lib/lib_rdma.sh"
source "$TEST_DIR/lib/lib_faults.sh"
source "$TEST_DIR/lib/lib_abi.sh"

: "${RDS_PMEM:=}"	# persistent memory with no data

MOUNT=/tmp/rds-dax

[[ $RDS_PMEM ]] || skip "needs persistent memory to erase: set RDS_PMEM"

# reload FALLBACK: both nodes. A slow host must not move the connection to TCP.
reload()
{
	rds_unload && on b rds_reload && rds_load ours rds_rdma.unsafe_paging=1 &&
		on_both eval "echo 0 >/proc/sys/net/rds/silence_ms &&
			      echo $1 >/proc/sys/net/rds/tcp_fallback"
}

dax_begin()
{
	modprobe -q nd_e820
	modprobe -q nd_pmem
	wait_for test -b "$RDS_PMEM" && mkdir -p "$MOUNT" &&
		mkfs.ext4 -qF -b "$(getconf PAGESIZE)" -O ^has_journal "$RDS_PMEM" &&
		mount -t ext4 -o dax "$RDS_PMEM" "$MOUNT" && reload 0
}

no_keys()
{
	local made

	made=$(rds_info counters ib_odp_mr_alloc) &&
		[[ $made == "$(rds_info counters ib_odp_mr_free)" ]]
}

dax_setup()
{
	defer wait_for no_keys
}

dax_end()
{
	reload_both && umount "$MOUNT"
}

dax_target()
{
	job_start target a env DAX=$MOUNT rds_target "$A4"
	job_expect target '^ready'
}

# regions STEP...
regions()
{
	dax_target
	on b rds_initiator "$B4" "$A4" aligned "$@" >/dev/null
	expect_rise ib_odp_mr_alloc '> 0'
}

vectors()
{
	target_start b "$B4"
	DAX=$MOUNT rds_initiator "$A4" "$B4" aligned transfers hold reset use >/dev/null
	expect_rise ib_odp_mr_alloc '> 0'
	expect_rise send_rdma_served '== 0'
}

with_fallback()
{
	on_both eval "[[ -e /sys/module/rds_tcp ]]" || skip "needs rds_tcp"
	defer reload 0
	reload 1
	counters_mark a
}

# remove a|b: the node's device, while the initiator holds a region.
remove()
{
	initiator_at held
	wait_for rose standby_up '> 0'
	defer on "$1" rxe_add
	on "$1" rxe_remove
	wait_for rose path_moved '> 0'
}

region_without_device()
{
	with_fallback
	dax_target
	job_start initiator b rds_initiator "$B4" "$A4" \
		aligned hold "pause at=held" unserved free
	remove a
	no_keys
	initiator_resume
	job_wait initiator
	expect_rise serve_unpinned '== 2'
}

vector_over_tcp()
{
	with_fallback
	target_start b "$B4"
	job_start initiator a env DAX=$MOUNT rds_initiator "$A4" "$B4" \
		aligned hold "pause at=held" unserved
	remove b
	initiator_resume
	job_wait initiator
	expect_rise send_rdma_unserved '== 2'
}

group()
{
	DAX=$MOUNT abi_on_a "$1" "${RDS_ABI_CASE:-}"
}

by_default()
{
	rds_reload
	defer reload 0
	group unpaged
}

add_case "b reads and writes 1 B to 1 MiB of a file on a" regions transfers
add_case "only the registered bytes, and only while registered" \
	regions outside read-only freed orphaned once use spent hold reset use
add_case "a reads into a file and writes from it" vectors
add_case "truncation, unmapping, exit, limits and errors" group paged
add_case --needs rxe,new_peer "a region's key goes with its device, and TCP cannot serve it" \
	region_without_device
add_case --needs rxe,new_peer "a transfer from a file fails alone over TCP" vector_over_tcp
add_case --needs rxe "by default, Soft-RoCE refuses" by_default
run_cases faults pins dax
