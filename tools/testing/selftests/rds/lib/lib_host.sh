# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2030,SC2031,SC2154
#
# Both nodes on one machine. lib.sh ends here if it has no RDS_REMOTE, and the
# test then runs once for each transport in its ONE_HOST, as a nested test.
#
#  tcp:   namespace a  <---- veth, netem ---->  namespace b
#
#  rdma:  the addresses of a and b on one dummy interface with Soft-RoCE, in the
#         initial namespace, which is the only one that RDMA serves. No packet
#         crosses the interface, so there is no cable to cut.

# host_addresses a|b: print commands for "ip -batch".
host_addresses()
{
	local address addresses=("$B4" "$B6" "$BLL")

	[[ $1 == b ]] || addresses=("$A4" "$A4H" "$A6" "$A6H" "$ALL" "$ALLH")
	for address in "${addresses[@]%\%*}"; do
		if [[ $address == *:* ]]; then
			echo "address add $address/64 dev $RDS_DEV nodad"
		else
			echo "address add $address/24 dev $RDS_DEV"
		fi
	done
}

# host_test REMOTE [WRAPPER...]
host_test()
{
	local status=0

	RDS_REMOTE=$1 RDS_CASE=$HOST_CASE "${@:2}" "$TEST_SCRIPT" || status=$?
	((status != KSFT_SKIP)) || skip "nothing ran"
	return "$status"
}

# host_netns_init a|b NAME
host_netns_init()
{
	ip -n "$2" -batch - <<-EOF
		link set lo up
		link set $RDS_DEV up
		$(host_addresses "$1")
	EOF
	tc -n "$2" -batch - <<-EOF
		qdisc add dev $RDS_DEV root netem limit 100000
		qdisc add dev $RDS_DEV ingress
	EOF
}

host_over_tcp()
{
	local a=rds-a-$$ b=rds-b-$$

	ip netns add $a
	defer ip netns delete $a
	ip netns add $b
	defer ip netns delete $b
	ip -n $a link add "$RDS_DEV" type veth peer "$RDS_DEV" netns $b
	host_netns_init a $a
	host_netns_init b $b
	host_test "nsenter --net=/run/netns/$b bash -c" ip netns exec $a
}

host_over_rdma()
{
	hash rdma 2>/dev/null || skip "needs the program rdma"
	modinfo rdma_rxe &>/dev/null || skip "needs Soft-RoCE"
	[[ ! $(ip route show root "${A4%.*}.0/24") ]] || skip "the subnet of $A4 is in use"

	# Room for Soft-RoCE's largest packets, which carry 4096 bytes.
	ip link add "$RDS_DEV" mtu 4200 up type dummy
	defer ip link delete "$RDS_DEV"
	{ echo "link set $RDS_DEV arp on"; host_addresses a; host_addresses b; } |
		ip -batch -
	rxe_add
	defer rxe_remove
	host_test "bash -c"
}

# host_over rdma|tcp
host_over()
{
	export RDS_ONE_HOST=1 RDS_TRANSPORT=$1 RDS_DEV=rdstest RDS_RXE=rxe_rdstest

	modinfo "rds_$1" &>/dev/null || skip "the kernel has no rds_$1"
	if [[ $(rds_loaded) == none ]]; then
		defer rds_unload
		modprobe rds "extensions=$RDS_EXTENSIONS"
	fi
	[[ $(rds_loaded) == ours ]] || skip "another implementation of RDS is loaded"
	rds_load ours
	"host_over_$1"
}

# RDS_CASE is for the nested tests.
HOST_CASE=$RDS_CASE
RDS_CASE=
for transport in ${ONE_HOST-}; do
	[[ $transport != "${CHOSEN_TRANSPORT:-$transport}" ]] ||
		add_case "over $transport" host_over "$transport"
done
((CASES_ADDED)) || skip "needs a second node: set RDS_REMOTE"
run_cases
