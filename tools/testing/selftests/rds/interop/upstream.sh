#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Mainline's own selftest, unmodified and in place, on node a.
# shellcheck disable=SC2031

source "$(dirname "$0")/../lib/lib.sh"

: "${RDS_PYTHON:=/usr/bin/python3}"
: "${RDS_LINUX:=}"		# the source tree of Linux 6.12
: "${RDS_NEWEST_LINUX:=}"	# a tree whose test has the option -T

# mainline_test TREE WRAPPER [OPTION...]
mainline_test()
{
	local script=$1/tools/testing/selftests/net/rds/test.py output start=$SECONDS

	[[ $1 ]] || skip "no kernel source: set RDS_LINUX and RDS_NEWEST_LINUX"
	output=$("$2" "$RDS_PYTHON" -Bu "$script" --timeout $((3 * RDS_WAIT)) \
		 "${@:3}" 2>&1) || fail "$output"
	[[ $output == *"done 50000 50000"*Success* ]] || fail "$output"
	echo "50000 datagrams in $(grep -c sending <<<"$output") bursts, $((SECONDS - start)) s"
}

# 6.12's test leaves its namespaces behind, and ends every tcpdump that it sees.
# It also wants that program in /usr/sbin, where Debian does not have it.
confined()
{
	# shellcheck disable=SC2016 # for the inner shell
	unshare --net --pid --fork --mount-proc bash -ec '
		mount -t tmpfs none /run
		mount -t tmpfs none /var
		ln -s /run /var/run
		mkdir /run/sbin
		cp $(command -v ip tc sysctl tcpdump) /run/sbin
		mount --bind /run/sbin /usr/sbin
		"$@"' - "$@"
}

# over_tcp TREE [OPTION...]: no other transport joins two namespaces.
over_tcp()
{
	defer eval "rm -f $CASE_DIR/*.pcap"
	mainline_test "$1" confined --logdir "$CASE_DIR" "${@:2}"
}

# The test makes Soft-RoCE devices of its own, and one has the name of ours.
over_rdma()
{
	rxe_remove
	defer rxe_add
	mainline_test "$RDS_NEWEST_LINUX" command -T rdma
}

if [[ $RDS_TRANSPORT == rdma ]]; then
	add_case "the newest kernel's test" over_rdma
	run_cases
fi

for ((run = 1; run <= $(scaled 1 1 10); run++)); do
	add_case "6.12's test, run $run" over_tcp "$RDS_LINUX"
done
for fault in loss corruption duplicate; do
	add_case --needs time "6.12's test with 5% $fault" \
		over_tcp "$RDS_LINUX" "--$fault" 5
done
add_case --needs time "the newest kernel's test" \
	over_tcp "$RDS_NEWEST_LINUX" -T tcp
run_cases
