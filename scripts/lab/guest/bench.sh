# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2154
# The benchmark's steps on node a, for bench.py. The addresses are lib.sh's.

# Within one namespace RDS would not use TCP at all.
BENCH_NETNS=bench
BENCH_NEAR=203.0.113.1
BENCH_FAR=203.0.113.2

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
