#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Ways to load our modules on node a: with mainline's settings, with rds.inet,
# and on demand.

ONE_HOST=rdma
source "$(dirname "$0")/../lib/lib_abi.sh"

# Each differs from the default, ours and mainline's.
sysctls=(reconnect_max_delay_ms=2000 reconnect_min_delay_ms=20
	 max_unacked_packets=16 max_unacked_bytes=65536 ping_enable=2
	 ib/max_send_wr=512 ib/max_recv_wr=2048 ib/max_unsignaled_wr=32
	 ib/max_recv_allocation=100000)
rdma_parameters=(rds_ib_mr_1m_pool_size=1024 rds_ib_retry_count=7)

unload_for_now()
{
	defer rds_switch "$(rds_loaded)"
	rds_unload
}

# expect_values DIRECTORY NAME=VALUE...
expect_values()
{
	local word

	for word in "${@:2}"; do
		[[ $(<"$1/${word%=*}") == "${word#*=}" ]] || fail "not set: $word"
	done
}

# The kernel only logs an unknown parameter, so each is read back.
mainline_settings()
{
	local word

	unload_for_now
	modprobe rds_rdma "${rdma_parameters[@]}"
	expect_values /sys/module/rds_rdma/parameters "${rdma_parameters[@]}"
	for word in "${sysctls[@]}"; do
		echo "${word#*=}" >"/proc/sys/net/rds/${word%=*}"
	done
	expect_values /proc/sys/net/rds "${sysctls[@]}"
	stream a "$A4" b "$B4" -m 20000 -n "$(scaled 40 300 5000)"
}

on_demand()
{
	unload_for_now
	modprobe rds
	abi_on_a core_only
}

internet_families()
{
	unload_for_now
	rds_load ours rds.inet=1
	abi_on_a inet
}

user_limits()
{
	local name file

	for name in max_{unread_pages,orphan_bytes,pinned_pages,regions}; do
		file=/proc/sys/net/rds/$name
		defer eval "echo $(<"$file") >$file"
		echo 123456 >"$file"
		assert "$(unshare -n cat "$file") == 123456"
		! unshare -n sh -c "echo 654321 >$file" 2>/dev/null || fail "$name can be set there"
	done
}

add_case "mainline's parameters and sysctls are accepted" mainline_settings
add_case "SO_RDS_TRANSPORT loads a transport" on_demand
add_case "rds.inet offers SOCK_RDM" internet_families
add_case "other namespaces show a user's limits, and cannot set them" user_limits
need_modules
run_cases
