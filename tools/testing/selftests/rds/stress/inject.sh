#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Fail each allocation in turn, and each CM or verbs call. Node a needs a kernel
# with fault injection, which also finds what a failure leaks.

source "$(dirname "$0")/../lib/lib_load.sh"

: "${RDS_STRIDE:=$((RDS_FULL ? 1 : 8))}"	# after the first fault, try one in so many
: "${RDS_DEPTH:=8}"	# frames between an allocation and our code, at most

MODULE_DIR=${RDS_MODULE_DIR:-/lib/modules/$(uname -r)/updates}
declare -A CODE
CAN_FAIL_CALLS=true
CALLS_LEFT_OUT=false

# A fixture: where each module's code lies, from its first function to its last.
code_begin()
{
	local module symbols own

	symbols=$(grep -F '[rds' /proc/kallsyms | grep ' [tT] ' | sort)
	for module in rds rds_rdma rds_tcp; do
		mapfile -t own < <(grep -F "[$module]" <<<"$symbols")
		((${#own[@]} == 0)) || CODE[$module]=${own[0]%% *}-${own[-1]%% *}
	done
	[[ -e /sys/module/rds_rdma/parameters/fail_nth ]] || CAN_FAIL_CALLS=false
}

can_inject()
{
	[[ -e /sys/kernel/debug/failslab/require-start ]] ||
		skip "the kernel has no fault injection"
	echo "to repeat this run: RDS_SEED=$RDS_SEED"
}

# plan STAGE INJECTOR [KEY=VALUE...]
plan()
{
	local order="second=$((2 + RDS_SEED % RDS_STRIDE)) stride=$RDS_STRIDE"

	if [[ $2 == @(call|option) ]] && ! $CAN_FAIL_CALLS; then
		CALLS_LEFT_OUT=true
		return
	fi
	STEPS+=("sweep stage=$1 fail=$2 depth=$RDS_DEPTH $order ${*:3}")
}

carry_out()
{
	job_start sweep a rds_inject "$A4" "$A4H" "$B4" "${STEPS[@]}"
	job_wait sweep
	job_output sweep | grep '^swept'
	job_said sweep ' faults=[1-9]' || fail "no fault has struck"
}

# A case that could fail only allocations has not passed.
skip_if_partial()
{
	! $CALLS_LEFT_OUT || skip "rds_rdma was built without fail_nth"
}

# at_work STAGE
at_work()
{
	local module STEPS=("open tos=$((TOS * 40 % 255))")

	can_inject
	# Each further buffer of a ring would only repeat the second one's faults.
	setting a rds.ib.max_recv_wr 3
	job_start server b rds_inject "$B4" "$A4H" "$A4" serve
	job_expect server '^ready'
	for module in rds "rds_$RDS_TRANSPORT"; do
		# TCP's calls fail for want of memory, deep inside them.
		[[ $module != rds_tcp ]] || local RDS_DEPTH=32
		plan "$1" slab "code=${CODE[$module]}"
		plan "$1" page "code=${CODE[$module]}"
	done
	[[ $RDS_TRANSPORT != rdma ]] || plan "$1" call
	carry_out
	skip_if_partial
}

module_keys()
{
	echo "module=$1 path=$MODULE_DIR/$1.ko"
}

# The transport is reloaded before each attempt, so its code moves.
registering()
{
	local STEPS=()

	can_inject
	plan register task "$(module_keys rds_rdma)"
	plan register call "$(module_keys rds_rdma)"
	carry_out
	skip_if_partial
}

in_namespace()
{
	local STEPS=()

	can_inject
	plan namespace task
	carry_out
}

# Each attempt that loads a module unloads it too.
loading()
{
	local module STEPS

	can_inject
	defer rds_switch ours
	rds_unload
	for module in rds rds_rdma rds_tcp; do
		[[ -e $MODULE_DIR/$module.ko ]] || continue
		STEPS=()
		plan load task "$(module_keys "$module")"
		[[ $module != rds_rdma ]] || plan load option "$(module_keys "$module")"
		carry_out
		insmod "$MODULE_DIR/$module.ko"
	done
	rds_ping "$A4" "$B4"
	skip_if_partial
}

add_case "bind" at_work bind
add_case "queries" at_work list
add_case "a new namespace" in_namespace
for transport in rdma tcp; do
	add_case "dial over $transport" over "$transport" at_work dial
	add_case "accept over $transport" over "$transport" at_work accept
	add_case "send and receive over $transport" over "$transport" at_work send
done
add_case "operations" over rdma at_work operate
# These two move the modules' code, so no case that aims at it follows them.
add_case "register" over rdma registering
add_case "load and unload" loading
run_cases faults code
