#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# RDMA reads and writes across the cable, and writes that node a must refuse.
# Over RDMA, node b may have mainline's modules.

ONE_HOST="rdma tcp"
source "$(dirname "$0")/../lib/lib_rdma.sh"

transfers="transfers random=$(scaled 0 20 200)"

# Node b keeps a cookie while a reloads its modules and registers the same range.
stale_after_reload()
{
	need_modules
	target_start a "$A4" old
	job_start initiator b rds_initiator "$B4" "$A4" hold "pause at=held" stale
	initiator_at held
	job_signal old TERM
	wait_for job_ended old
	rds_switch ours
	target_start a "$A4"
	initiator_resume
	job_wait initiator
}

add_case "a reads and writes 1 B to 1 MiB" initiate a "$A4" b "$B4" "$transfers"
add_case "b reads and writes 1 B to 1 MiB" initiate b "$B6" a "$A6" "$transfers"
add_case --needs new_peer "writes, atomics and reads keep their order across a reset" \
	initiate a "$A4" b "$B4" "pipeline n=2 resets"
add_case "a write one byte outside is refused" initiate b "$B4" a "$A4" outside
add_case "a write to a read-only region is refused" \
	initiate b "$B4" a "$A4" read-only
add_case "a write after free is refused" initiate b "$B4" a "$A4" freed
add_case "a write after the owner's exit is refused" \
	initiate b "$B4" a "$A4" orphaned
add_case --needs two_kernels "a cookie from before a reload is refused" \
	stale_after_reload
run_cases pins
