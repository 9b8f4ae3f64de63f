#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# No user, cgroup or namespace makes node a hold memory without bound or charge.
# The cases are in progs/abi/memory.c; $RDS_ABI_CASE selects among those of a fixture.
# shellcheck disable=SC2031

ONE_HOST="rdma tcp"
source "$(dirname "$0")/../lib/lib_abi.sh"

group()
{
	abi_on_a "$1" "${RDS_ABI_CASE:-}"
}

need_cgroups()
{
	grep -qw cgroup2 /proc/filesystems || skip "the kernel has no cgroups"
}

need_huge_pages()
{
	[[ -e /sys/kernel/mm/transparent_hugepage ]] ||
		skip "the kernel has no transparent huge pages"
}

in_cgroup()
{
	local top=$CASE_DIR/cgroup

	mkdir "$top"
	mount -t cgroup2 none "$top"
	defer umount "$top"
	grep -qw memory "$top/cgroup.controllers" || skip "no memory controller"
	echo +memory >"$top/cgroup.subtree_control"

	export CGROUP=$top/rds-$$
	mkdir "$CGROUP" "$CGROUP/inner"
	defer rmdir "$CGROUP/inner" "$CGROUP"
	echo +memory >"$CGROUP/cgroup.subtree_control"
	echo 16M >"$CGROUP/memory.max"
	group cgroup
}

add_case "unread datagrams and cookies" group unread
add_case --needs cgroups "memory cgroups" in_cgroup
if [[ $RDS_TRANSPORT == rdma ]]; then
	add_case "pinned pages, regions and statuses" group pinning
	add_case --needs huge_pages "huge pages" group huge
fi
run_cases
