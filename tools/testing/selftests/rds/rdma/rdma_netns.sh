#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# RDMA in network namespaces of node a, in both modes of the RDMA core. No other
# namespace may exist there, or the mode cannot be changed.
#
#   namespace "box"            node a                       node b
#   INNER  wire ---- veth ---- to_box, forwards ---- cable  B4
#          with the device rxe_box
#   INNER  tagged ------------ a VLAN, on RDS_RXE -- cable  OUTER

source "$(dirname "$0")/../lib/lib_rdsctl.sh"
source "$TEST_DIR/lib/lib_rdma.sh"

: "${RDS_PYTHON:=/usr/bin/python3}"

IN=(ip netns exec box)

# That of Linux 6.12 has its sockets in the initial namespace alone.
need_rxe_netns()
{
	[[ $SOCKETS == *:4791* ]] || skip "needs a Soft-RoCE that works in namespaces"
}

need_vlan()
{
	modprobe -q 8021q || skip "needs VLANs"
}

need_tun()
{
	[[ -x $RDS_PYTHON ]] || skip "needs Python"
	modprobe -q tun || skip "needs TUN"
}

# The mode can be changed only when the last namespace has been torn down.
none_left()
{
	local mode other=shared

	read -r _ mode _ < <(rdma system show)
	[[ $mode != shared ]] || other=exclusive
	rdma system set netns $other 2>/dev/null && rdma system set netns "$mode"
}

# Node b answers a box that has gone, and Soft-RoCE must find a route for that.
routes()
{
	on b ip route "$1" 10.20.0.0/16 via "$A4" &&
		on b ip route "$1" 2001:db8:20::/48 via "$A6"
}

boxes_begin()
{
	need_rxe
	need_new_peer
	[[ $RDS_TRANSPORT == rdma ]] || skip "needs RDMA"
	SOCKETS=$(unshare -n sh -c 'ip link add probe type veth &&
				    rdma link add rxe_probe type rxe netdev probe && ss -Huan')
	wait_for none_left && routes add
}

boxes_end()
{
	reload_both && routes del && on_both rxe_revive
}

# TCP would hide a failure of RDMA.
boxes_setup()
{
	NET=10.20.$CASE_NUMBER
	NET6=2001:db8:20:$CASE_NUMBER:
	INNER=$NET.1 INNER6=$NET6:1 OUTER=$NET.2
	on_both rxe_revive
	setting b rds.tcp_fallback 0
}

box_is_gone()
{
	[[ ! -e /sys/class/net/to_box ]] && none_left
}

box_delete()
{
	[[ ! -e /run/netns/box ]] || ip netns delete box
	wait_for box_is_gone
}

# box_add shared|exclusive: with a veth, which has no address.
box_add()
{
	local mtu

	wait_for none_left
	rdma system set netns "$1"
	defer rdma system set netns shared
	ip netns add box
	defer box_delete
	mtu=$(<"/sys/class/net/$RDS_DEV/mtu")
	# The CM takes a neighbour of any interface with this index for its own.
	ip link add to_box index 1000 up mtu "$mtu" type veth \
		peer wire index 1001 mtu "$mtu" netns box
	"${IN[@]}" sh -c 'ip link set wire up && echo 0 >/proc/sys/net/rds/tcp_fallback'
}

box_add_device()
{
	"${IN[@]}" rdma link add rxe_box type rxe netdev wire
}

# routed_box shared|exclusive: it reaches b through a device of its own.
routed_box()
{
	box_add "$1"
	setting a ipv4.ip_forward 1
	setting a ipv6.conf.all.forwarding 1
	ip -b - <<<"address add $NET.254/24 dev to_box
		    address add $NET6:254/64 dev to_box nodad"
	ip -n box -b - <<<"address add $INNER/24 dev wire
			   address add $INNER6/64 dev wire nodad
			   route add default via $NET.254
			   route add default via $NET6:254"
	box_add_device
	[[ $1 == shared ]] || rdma dev set rxe_box netns box
}

# The Soft-RoCE of Linux 7.3 loses this queue pair in a move.
box_has_gsi()
{
	[[ $("${IN[@]}" rdma resource show qp link rxe_box/1) == *GSI* ]]
}

working_box()
{
	routed_box "$1"
	box_has_gsi || skip "needs a Soft-RoCE that survives a move"
}

has_gid()
{
	grep -qs "ffff:0a14:$(printf %02x "$CASE_NUMBER")01" \
		"/sys/class/infiniband/$RDS_RXE/ports/1/gids/"?{,?}
}

# Give the box an address on the device of node a, and b another beside it.
box_add_vlan()
{
	on b modprobe 8021q
	on b ip link add link "$RDS_DEV" name tagged up type vlan id 7
	defer on b ip link delete tagged
	on b ip address add "$OUTER/24" dev tagged
	ip link add link "$RDS_DEV" name tagged netns box type vlan id 7
	ip -n box -b - <<<"address add $INNER/24 dev tagged
			   link set tagged up"
	wait_for has_gid
}

# box_stream NAME ADDRESS PEER [OPTION...]: as stream_start, from the box to b.
box_stream()
{
	job_start "$1.2" b rds_stream -p 4100 -P 4000 -w "${@:4}" "$3" "$2"
	job_expect "$1.2" '^ready'
	job_start "$1.1" a "${IN[@]}" rds_stream -p 4000 -P 4100 "${@:4}" "$2" "$3"
}

box_target()
{
	job_start box_target a "${IN[@]}" rds_target "$INNER"
	job_expect box_target '^ready'
}

job_kill()
{
	job_signal "$1" KILL
	wait "${JOB_WAITER[$1]}" 2>/dev/null || :
}

# devices_are NAMES [RDSCTL_OPTION...]
devices_are()
{
	OUT=$(rdsctl -j "${@:2}" dev) || :
	[[ $(jq -r 'map(.name) | sort | join(" ")' <<<"$OUT") == "$1" ]]
}

expect_devices()
{
	devices_are "$@" || fail "the devices are not \"$1\": $OUT"
}

# Print what all devices hold. The completion queues stay in their pools.
resources()
{
	rdma resource show | sed -E 's/^[0-9]+: //; s/ cq [0-9]+//'
}

resources_are()
{
	[[ $(resources) == "$1" ]]
}

# expect_tcp PEER: that is what a program gets which leaves the choice to bind().
expect_tcp()
{
	RDS_TRANSPORT=any "${IN[@]}" rds_ping "$INNER" "$1"
	says "$("${IN[@]}" rds_info connections)" "^$INNER $1 tos=0 tcp "
}

expect_freed()
{
	clock_start
	box_delete
	in_time "freeing the namespace" 4000
}

traffic()
{
	local address

	working_box "$1"
	counters_mark b
	# No program has run there yet.
	on b rds_ping "$B4" "$INNER"
	for address in "$INNER $B4" "$INNER6 $B6"; do
		box_stream flow "${address% *}" "${address#* }" -n "$(scaled 20 50 2000)"
		stream_wait flow
	done
	box_target
	on b rds_initiator "$B4" "$INNER" "transfers largest=100000" >/dev/null
	target_start b "$B4"
	"${IN[@]}" rds_initiator "$INNER" "$B4" hold use free
	expect_rise send_rdma_served '== 0' b

	expect_devices rxe_box -n box
	holds '.[0].links == 2'
	if [[ $1 == shared ]]; then
		expect_devices "$RDS_RXE rxe_box"
		holds '.[1].links == 0'
	else
		expect_devices "$RDS_RXE"
	fi
	connections_are 0 "$INNER"
	[[ $("${IN[@]}" rds_info counters) != *ib_* ]] || fail "the host's counters show"
}

# Node b goes on sending, and one link is still being dialled.
deletion()
{
	local before

	before=$(resources)
	working_box "$1"
	box_target
	job_start mix b rds_initiator "$B4" "$INNER" mix
	job_expect mix '^progress'
	box_stream flow "$INNER" "$B4" -q 1 -m 20000
	stream_flowing flow
	"${IN[@]}" rds_talk "$INNER" "$NET.99" 0 "open from=4500 linger=-1" "send from=4500"
	job_start pinger b rds_talk "$B4" "$INNER" 2 ping "pause at=up" \
		"send port=0 count=1000000 gap=20"
	resume pinger up

	job_kill flow.1
	job_kill box_target
	expect_freed
	wait_for resources_are "$before"
}

# It is the exit of the namespace that sends the device back.
device_leaves()
{
	box_add exclusive
	defer eval "rxe_remove && rxe_add"
	defer box_delete
	stream_start flow a "$A4" b "$B4" -q "$TOS" -m 20000
	stream_flowing flow

	rdma dev set "$RDS_RXE" netns box
	expect_rise drop_device '>= 1'
	expect_devices ""
	expect_freed
	expect_devices "$RDS_RXE"

	rxe_remove
	rxe_add
	on b rxe_revive
	stream_flowing flow
	stream_stop flow
}

broken_by_move()
{
	routed_box exclusive
	! box_has_gsi || skip "needs a Soft-RoCE that a move breaks"
	log_has "rxe_box is not used: it has lost its management queue pair"
	expect_devices "$RDS_RXE"
	expect_tcp "$B4"
	expect_freed
}

shared_device()
{
	local before cookie

	target_start a "$A4"
	on b rds_initiator "$B4" "$A4" hold
	before=$(resources)
	box_add shared
	box_add_device
	box_add_vlan
	wait_for devices_are "$RDS_RXE rxe_box" -n box
	on b rds_ping "$OUTER" "$INNER"

	box_target
	cookie=$(on b rds_initiator "$OUTER" "$INNER" once)
	cookie=cookie=${cookie##*=}
	counters_mark b
	on b rds_initiator "$B4" "$A4" hold "borrow $cookie refused=1"
	# The device has refused it, not the core.
	expect_rise send_rdma_served '== 0' b
	on b rds_initiator "$OUTER" "$INNER" "borrow $cookie"
	if rds_talk "$INNER" "$OUTER" 0 open 2>/dev/null; then
		fail "the host has bound the address of the box"
	fi

	stream_start flow a "$A4" b "$B4" -m 20000
	stream_flowing flow
	job_kill box_target
	counters_mark a
	expect_freed
	stream_flowing flow
	stream_stop flow
	expect_rise conn_reset '== 0'
	says "$(resources)" "^${before%% qp *} "
}

# As in rdma_callers, where the impostor is on b.
users()
{
	routed_box shared
	job_start listener a "${IN[@]}" "${NOBODY[@]}" rds_peer "$INNER" accept
	! job_wait listener 2>/dev/null || fail "a user listens on the port"
	expect_said listener 'listen on port .*: Cannot assign requested address'

	job_start caller a "${IN[@]}" "${NOBODY[@]}" rds_peer "$INNER" "dial to=$B4 port=0"
	job_wait caller
	expect_said caller '^rejected .* refusal=4 '
	job_start caller b "${NOBODY[@]}" rds_peer "$B4" "dial to=$INNER port=0"
	job_wait caller
	expect_said caller '^rejected .* refusal=4 '
	assert "$("${IN[@]}" rds_info counters drop_untrusted) == 1"
	expect_rise drop_untrusted '== 0'

	# The policy is the namespace's own, and its kernel passes the strictest.
	setting b rds.unprivileged_callers 0
	"${IN[@]}" rds_ping "$INNER" "$B4"
}

port_taken()
{
	routed_box shared
	defer rds_switch ours
	rds_unload
	job_start squatter a "${IN[@]}" "${NOBODY[@]}" rds_peer "$INNER" accept pause
	job_expect squatter '^listening'
	rds_load ours
	log_has "rds_rdma: namespace [0-9]+: cannot listen on 0.0.0.0:18634"
	expect_tcp "$B4"
	rds_ping "$A4" "$B4"

	job_kill squatter
	wait_for log_has "rds_rdma: namespace [0-9]+: listening"
	on b rds_ping "$B4" "$INNER"
}

unload()
{
	working_box "$1"
	on b rds_ping "$B4" "$INNER"
	defer rds_switch ours
	rds_reload
	expect_devices rxe_box -n box
	on b rds_ping "$B4" "$INNER"

	# Now it is the module that drops the last reference.
	ip netns delete box
	rds_unload
	wait_for box_is_gone
}

# The CM would bind the address, but no packet would ever reach the device.
unreachable_device()
{
	box_add "$1"
	box_add_vlan
	expect_devices "" -n box
	finds wrong_namespace rdsctl -n box doctor -t rdma -I "$INNER" "$OUTER"
	expect_tcp "$OUTER"
	expect_freed
}

# Of IPoIB, a TUN interface can have the type alone. That is enough for listeners.
TUN='
import fcntl, os, struct
tun = os.open("/dev/net/tun", os.O_RDWR)
fcntl.ioctl(tun, 0x400454ca, struct.pack("16sH22x", b"ib_test", 1))  # TUNSETIFF
fcntl.ioctl(tun, 0x400454cd, 32)  # TUNSETLINK, ARPHRD_INFINIBAND
fcntl.ioctl(tun, 0x400454cb, 1)  # TUNSETPERSIST
'
# Open an RDS socket in the box, and leave.
VISITOR='
import ctypes, os, signal, socket
def enter(fd):
    assert ctypes.CDLL(None).setns(fd, 0) == 0
    os.close(fd)
home = os.open("/proc/self/ns/net", os.O_RDONLY)
enter(os.open("/run/netns/box", os.O_RDONLY))
rds = socket.socket(socket.AF_RDS, socket.SOCK_SEQPACKET)
enter(home)
print("ready", flush=True)
signal.pause()
'

listeners_are()
{
	(($(rdma resource show cm_id | grep -c 'LISTEN.*rds_rdma') == $1))
}

# kept_by name|process|socket
kept_by()
{
	box_add shared
	listeners_are 2 || fail "a namespace without an adapter has listeners"
	"$RDS_PYTHON" -IS -c "$TUN"
	ip link set ib_test netns box
	wait_for listeners_are 4

	case $1 in
	process)
		job_start keeper a "${IN[@]}" sh -c 'echo ready; exec sleep inf' ;;
	socket)
		job_start keeper a "$RDS_PYTHON" -IS -c "$VISITOR" ;;
	esac
	if [[ $1 != name ]]; then
		job_expect keeper '^ready'
		ip netns delete box
	fi
	sleep 3
	listeners_are 4 || fail "it is no longer served"
	[[ $1 == name ]] || job_kill keeper
	expect_freed
	listeners_are 2
}

for mode in shared exclusive; do
	add_case --needs rxe_netns "$mode: datagrams and transfers" traffic $mode
	add_case --needs rxe_netns "$mode: deletion under traffic" deletion $mode
	add_case --needs rxe_netns "$mode: reloading and unloading" unload $mode
	add_case --needs vlan "$mode: TCP where a device cannot work" unreachable_device $mode
done
add_case --needs rxe_netns "a device leaves under traffic, and is sent back" device_leaves
add_case --needs rxe_netns "TCP where a move has broken the device" broken_by_move
add_case --needs rxe_netns,vlan "a device is shared, and its keys are not" shared_device
add_case --needs rxe_netns "only a namespace's kernel speaks for it" users
add_case --needs rxe_netns "a namespace that cannot listen has TCP, and recovers" port_taken
for keeper in name process socket; do
	add_case --needs tun "a $keeper keeps a namespace served" kept_by $keeper
done
run_cases faults pins boxes
