# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2030,SC2031,SC2154
#
# Both nodes on one machine. lib.sh ends here if it has no RDS_REMOTE, and the
# test then runs once for each transport in its ONE_HOST, as a nested test.
#
#  tcp:   a  <---- veth, netem ---->  b, in a namespace of its own
#
#  rdma:  the addresses of a and b on one dummy interface with Soft-RoCE. No
#         packet crosses the interface, so there is no cable to cut.
#
# Node a is the initial namespace: an older Soft-RoCE works in no other, and only
# there can the limits that hold for the whole host be set.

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

host_test()
{
	local status=0

	RDS_REMOTE=$RDS_REMOTE RDS_CASE=$HOST_CASE "$TEST_SCRIPT" || status=$?
	((status != KSFT_SKIP)) || skip "nothing ran"
	return "$status"
}

host_over_tcp()
{
	local b=rds-b-$$

	ip netns add $b
	defer ip netns delete $b
	ip link add "$RDS_DEV" up type veth peer "$RDS_DEV" netns $b
	defer ip link delete "$RDS_DEV"
	host_addresses a | ip -batch -
	ip -n $b -batch - <<-EOF
		link set lo up
		link set $RDS_DEV up
		$(host_addresses b)
	EOF
	RDS_REMOTE="nsenter --net=/run/netns/$b bash -c"
	on_both cable_init
	host_test
}

host_over_rdma()
{
	hash rdma 2>/dev/null || skip "needs the program rdma"
	modinfo rdma_rxe &>/dev/null || skip "needs Soft-RoCE"

	# Room for Soft-RoCE's largest packets, which carry 4096 bytes.
	ip link add "$RDS_DEV" mtu 4200 arp on up type dummy
	defer ip link delete "$RDS_DEV"
	{ host_addresses a; host_addresses b; } | ip -batch -
	rxe_add
	defer rxe_remove
	RDS_REMOTE="bash -c"
	host_test
}

# host_over rdma|tcp
host_over()
{
	export RDS_ONE_HOST=1 RDS_TRANSPORT=$1 RDS_DEV=rdstest RDS_RXE=rxe_rdstest

	[[ ! $(ip route show root "${A4%.*}.0/24") ]] || skip "the subnet of $A4 is in use"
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
