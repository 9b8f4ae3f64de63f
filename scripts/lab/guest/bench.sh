# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2154
# The benchmark's steps on node a, for bench.py. The addresses are lib.sh's.

# Within one namespace RDS would not use TCP at all.
BENCH_NETNS=bench
BENCH_NEAR=203.0.113.1
BENCH_FAR=203.0.113.2

ulimit -n 16384

bench_make_netns()
{
	[[ ! -e /run/netns/$BENCH_NETNS ]] || return 0
	modprobe veth && ip netns add $BENCH_NETNS &&
		ip link add near type veth peer name far netns $BENCH_NETNS &&
		ip addr add $BENCH_NEAR/24 dev near &&
		ip -n $BENCH_NETNS addr add $BENCH_FAR/24 dev far &&
		ip link set near up && ip -n $BENCH_NETNS link set far up &&
		sleep 2
}

# bench_alone TRANSPORT ARGUMENT...: both ends on this node.
bench_alone()
{
	if [[ $1 == tcp ]]; then
		bench_make_netns &&
			rds_bench -N /run/netns/$BENCH_NETNS \
				-t "$@" $BENCH_NEAR $BENCH_FAR
	else
		rds_bench -t "$@" "$A4" "$A4H"
	fi
}

# bench_apart TRANSPORT ARGUMENT...: the same, with Soft-RoCE on the first CPU.
bench_apart()
{
	echo 1 >/sys/devices/virtual/workqueue/cpumask && bench_alone "$@"
}

# bench_large TRANSPORT ARGUMENT...: the same, with most of the memory for receive
# buffers. Mainline stops for good at its default limit.
bench_large()
{
	echo 900000 >/proc/sys/net/rds/ib/max_recv_allocation && bench_alone "$@"
}

# bench_slow_link tcp ARGUMENT...: the same at 1 Gbit/s towards the server. A
# bare veth takes all that the one CPU can send, so little ever queues for it.
bench_slow_link()
{
	bench_make_netns && modprobe sch_tbf &&
		tc qdisc add dev near root tbf rate 1gbit burst 128k limit 16m &&
		bench_alone "$@" && tc qdisc del dev near root
}

# bench_across TRANSPORT ARGUMENT...: the server on node b.
bench_across()
{
	local server

	exec {server}< <(on b rds_bench -r server -t "$@" "$A4" "$B4")
	read -ru "$server" _ && rds_bench -r client -t "$@" "$A4" "$B4" &&
		cat <&"$server"
}

# bench_crowd rdma ARGUMENT...: as bench_alone, for up to 2,560 connections.
bench_crowd()
{
	local n

	for n in {100..109}; do
		ip address replace "192.0.2.$n/32" dev "$RDS_DEV" || return
	done
	rds_bench -t "$@" 192.0.2.100 "$A4H"
}

# bench_dump rdma sockets|connections|paths|failures COUNT: for each entry.
bench_dump()
{
	local make="absent count=$3"

	[[ $2 != sockets ]] || make="sockets count=$3"
	[[ $2 != failures ]] || make+=" close"
	sysctl -q net.rds.reconnect_{max,min}_delay_ms=2000000000 \
		net.rds.max_failed=4096 net.rds.orphan_timeout_ms=0 &&
		ip route replace unreachable 198.18.0.0/16 &&
		rds_scale "$A4" 198.18.0.1 "$make" "dump of=$2 count=$3"
}

# bench_calls tcp COUNT: for each of so many hosts that call, and say nothing.
bench_calls()
{
	bench_make_netns &&
		ip route replace 198.19.0.0/16 via $BENCH_FAR &&
		ip -n $BENCH_NETNS link set lo up &&
		ip -n $BENCH_NETNS route replace local 198.19.0.0/16 dev lo &&
		ip -n $BENCH_NETNS route replace default via $BENCH_NEAR &&
		ip netns exec $BENCH_NETNS rds_scale 198.19.0.1 "$A4" "calls count=$2"
}
