# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# The lab's own steps inside a guest. Every command from the host starts here.

# shellcheck source=/dev/null
[[ ! -e /run/lab.env ]] || source /run/lab.env
# shellcheck source=../../../tools/testing/selftests/rds/lib/lib.sh
source /lab/tests/lib/lib.sh

# Put the strict device under Soft-RoCE. modprobe brings what that depends on.
lab_strict()
{
	modprobe rdma_rxe && rmmod rdma_rxe &&
		insmod /lab/strict/rds_strict.ko profile="$LAB_ADAPTER" bounce="$LAB_BOUNCE" &&
		insmod /lab/strict/rdma_rxe.ko
}

# lab_start ours|release|stock [NAME=value...]
lab_start()
{
	local modules=$1

	shift
	printf 'export %q\n' "$@" >/run/lab.env
	# shellcheck source=/dev/null
	source /run/lab.env
	# For librdmacm programs. The checking kernel has it built in.
	modprobe -q rdma_ucm
	[[ ! -v LAB_ADAPTER ]] || lab_strict || return
	cable_init && rxe_add && rds_load "$modules"
}

# lab_selftest NAME: a script that was put beside the selftests, or one of them.
lab_selftest()
{
	if [[ $1 == kselftest ]]; then
		lab_kselftest
	elif [[ -e $1.sh ]]; then
		exec "./$1.sh"
	else
		exec ./*/"$1.sh"
	fi
}

# What kselftest's own runner makes of a lone machine with nothing set up: one
# test or, with RDS_LONG, all that need no second node. None of them may skip.
lab_kselftest()
{
	local test tests=(delivery/ping.sh) options=()

	((!RDS_LONG)) || mapfile -t tests < <(grep -l '^ONE_HOST=' ./*/*.sh)
	for test in "${tests[@]}"; do
		options+=(-t "tests:${test#./}")
	done
	rds_unload && rxe_remove && ip address flush dev "$RDS_DEV" || return
	env -i PATH="$PATH" ../run_kselftest.sh "${options[@]}" | tee /tmp/kselftest
	rds_load ours &&
		! grep -qE '^(# )?ok .* (over \w+|selftests: .*) # SKIP' /tmp/kselftest
}

# lab_mark STATUS TEXT...: write to the console, and pass a status on.
lab_mark()
{
	echo "${*:2}" >/dev/kmsg
	return "$1"
}

# A second witness besides the console: bad page, oops, warning, soft lockup.
lab_untainted()
{
	local taint

	read -r taint </proc/sys/kernel/tainted
	((!(taint & (1 << 5 | 1 << 7 | 1 << 9 | 1 << 14)))) ||
		fail "$HOSTNAME: the kernel is tainted: $taint"
}

# lab_check ours|release|stock: a test must leave the node as it found it.
lab_check()
{
	rds_expect "$1" && lab_untainted
}

lab_no_leaks()
{
	local kmemleak=/sys/kernel/debug/kmemleak leaks

	[[ -e $kmemleak ]] || return 0
	# Objects under 5 s old are not reported, nor on the scan that first
	# sees their contents.
	echo scan >$kmemleak && sleep 5 && echo scan >$kmemleak || return
	leaks=$(<$kmemleak)
	[[ -z $leaks ]] || fail "$HOSTNAME: kmemleak: $leaks"
}

# Mainline's modules are not on trial, and do not always unload. Nor does
# what is built in.
lab_finish()
{
	if [[ $(rds_loaded) == ours ]] && ! rds_is_built_in; then
		lab_kunit_unload && rds_unload || return
	fi
	lab_no_leaks && lab_untainted
}

lab_kunit_modules()
{
	compgen -G "/lib/modules/$(uname -r)/updates/tests/*.ko"
}

# Loading a module runs its suites. modprobe brings what they share.
lab_kunit_load()
{
	local path

	for path in $(lab_kunit_modules); do
		path=${path##*/}
		modprobe "${path%.ko}" || return
	done
}

lab_kunit_unload()
{
	local path name names=()

	for path in $(lab_kunit_modules); do
		name=${path##*/}
		name=${name%.ko}
		names+=("${name//-/_}")
	done
	# /proc/modules lists the newest first, so users precede what they use.
	while read -r name _; do
		[[ " ${names[*]} " != *" $name "* ]] || rmmod "$name" || return
	done <<<"$(</proc/modules)"
}

lab_kunit_suites()
{
	ls /sys/kernel/debug/kunit
}

lab_kunit_results()
{
	cat "/sys/kernel/debug/kunit/$1/results"
}

lab_shell()
{
	# shellcheck disable=SC2094 # a terminal
	TERM=xterm setsid -wc bash --rcfile /lab/lab.sh \
		</dev/hvc0 >/dev/hvc0 2>&1 || :
}

PS1='\h:\w# '
