# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2030,SC2031,SC2034
#
# A test runs on node a, and reaches node b over a path that it never disturbs.
# Both nodes have these files in the same directory, and RDS loaded.
#
#          node a                                      node b
#  +--------------------+                      +--------------------+
#  | A4   192.0.2.1     |                      |                    |
#  | A4H  192.0.2.3     |      data cable      | B4   192.0.2.2     |
#  | A6   2001:db8::1   | RDS_DEV ---- RDS_DEV | B6   2001:db8::2   |
#  | A6H  2001:db8::3   |   netem      netem   |                    |
#  | ALL  fe80::1       |                      | BLL  fe80::2       |
#  | ALLH fe80::3       |                      |                    |
#  |                    |     second cable     |                    |
#  | A4_2 198.51.100.129| RDS_DEV2 -- RDS_DEV2 | B4_2 198.51.100.130|
#  |                    |                      |                    |
#  |                    | ---- RDS_REMOTE ---> |                    |
#  +--------------------+     control path     +--------------------+
#
# RDS breaks ties by address, so a has one address below b's and one above (H).
# The second cable is down, and has no addresses, until a test plugs it in.
#
# Without RDS_REMOTE, lib_host.sh makes both nodes on this machine. A test that
# can run so names the transports in ONE_HOST, before it sources a library.

CHOSEN_TRANSPORT=${RDS_TRANSPORT-}

: "${RDS_REMOTE:=}"		# runs one shell command on b: "ssh -n root@b"
: "${RDS_DEV:=eth0}"		# the data interface, on both nodes
: "${RDS_RXE:=rxe0}"		# the Soft-RoCE device on it
: "${RDS_SOFT:=rxe}"		# or siw: such devices are Soft-iWARP instead
: "${RDS_DEV2:=}"		# the second cable's interface, if there is one
: "${RDS_RXE2:=rxe1}"		# the Soft-RoCE device on that
: "${RDS_CARRIER:=}"		# a program that takes INTERFACE on|off
: "${RDS_TRANSPORT:=rdma}"	# rdma or tcp
: "${RDS_EXTENSIONS:=1}"	# 0: load our modules with their extensions off
: "${RDS_SCALE:=short}"		# tiny, short or full
: "${RDS_LONG:=0}"		# 1: run the cases that take long at any scale
: "${RDS_WAIT:=120}"		# seconds before waiting counts as failure
: "${RDS_CASE:=}"		# run only the cases that match this regex
: "${RDS_ONE_HOST:=0}"		# 1, from lib_host.sh: the nodes share a kernel
export RDS_DEV RDS_RXE RDS_SOFT RDS_TRANSPORT RDS_EXTENSIONS RDS_SCALE RDS_WAIT

A4=${RDS_A4:-192.0.2.1}
A4H=${RDS_A4H:-192.0.2.3}
B4=${RDS_B4:-192.0.2.2}
A6=${RDS_A6:-2001:db8::1}
A6H=${RDS_A6H:-2001:db8::3}
B6=${RDS_B6:-2001:db8::2}
ALL=${RDS_ALL:-fe80::1}%$RDS_DEV
ALLH=${RDS_ALLH:-fe80::3}%$RDS_DEV
BLL=${RDS_BLL:-fe80::2}%$RDS_DEV
A4_2=${RDS_A4_2:-198.51.100.129}
B4_2=${RDS_B4_2:-198.51.100.130}

[[ $0 == /* ]] && TEST_SCRIPT=$0 || TEST_SCRIPT=$PWD/$0

# The folder above this one, which has the programs.
cd "${BASH_SOURCE[0]%lib.sh}.." || exit
TEST_DIR=$PWD
# The last one has rdsctl, in a source tree.
PATH=$TEST_DIR:$PATH:$TEST_DIR/../../../net/rds

# The last release's modules, and their version in the file "version".
: "${RDS_RELEASE_DIR:=$TEST_DIR/release}"

# Assertions

fail()
{
	echo "$*" >&2
	return 1
}

# skip REASON: end the case as skipped or, outside a case, the whole test.
skip()
{
	if [[ -v CASE_DIR ]]; then
		echo "$*" >"$CASE_DIR/skip"
	else
		ktap_print_header
		ktap_skip_all "$*"
	fi
	exit "$KSFT_SKIP"
}

# assert EXPRESSION: in shell arithmetic.
assert()
{
	(($1)) || fail "not true: $1"
}

# wait_for COMMAND...: until it succeeds.
wait_for()
{
	local deadline=$((SECONDS + RDS_WAIT))

	until "$@"; do
		((SECONDS < deadline)) || fail "timed out on: $*" || return
		sleep 0.2
	done
}

# seldom COMMAND...: for wait_for, where the streams must do the work. The script runs
# ahead of them, and on a slow node its polling would leave them no CPU.
seldom()
{
	"$@" || { sleep 2; return 1; }
}

# scaled TINY SHORT FULL: print the count for this run.
scaled()
{
	case $RDS_SCALE in
	tiny)	echo "$1" ;;
	short)	echo "$2" ;;
	full)	echo "$3" ;;
	*)	fail "unknown RDS_SCALE: $RDS_SCALE" ;;
	esac
}

# Running things

# on a|b COMMAND...: run a program, or a function of this file, on a node.
on()
{
	local name script

	if [[ $1 == a ]]; then
		"${@:2}"
		return
	fi
	[[ $RDS_REMOTE ]] || fail "RDS_REMOTE is not set" || return
	for name in "${!RDS_@}"; do
		script+="export $name=${!name@Q}; "
	done
	shift
	$RDS_REMOTE "${script}source ${TEST_DIR@Q}/lib/lib.sh; ${*@Q}"
}

on_both()
{
	on a "$@" && on b "$@"
}

declare -A JOB_NODE JOB_WAITER

job_main()
{
	echo "pid $BASHPID"
	[[ ! -v RDS_JOB_NICE ]] || set -- nice -n "$RDS_JOB_NICE" "$@"
	exec "$@"
}

# job_start NAME a|b PROGRAM...: run in the background, until the case ends.
job_start()
{
	: >"$CASE_DIR/$1"
	on "$2" job_main "${@:3}" >>"$CASE_DIR/$1" 2>&1 &
	JOB_NODE[$1]=$2
	JOB_WAITER[$1]=$!
}

# job_said NAME REGEX: has it printed such a line? Sets BASH_REMATCH.
job_said()
{
	local line

	while read -r line; do
		[[ ! $line =~ $2 ]] || return 0
	done <"$CASE_DIR/$1"
	return 1
}

job_running()
{
	kill -0 "${JOB_WAITER[$1]}" 2>/dev/null
}

job_ended()
{
	! job_running "$1"
}

job_said_or_ended()
{
	job_said "$@" || job_ended "$1"
}

# job_expect NAME REGEX: wait until it has printed such a line.
job_expect()
{
	wait_for job_said_or_ended "$@" || return
	job_said "$@" || fail "$1 ended without saying: $2"
}

# job_signal NAME SIGNAL
job_signal()
{
	job_expect "$1" '^pid ([0-9]+)$' &&
		on "${JOB_NODE[$1]}" kill "-$2" "${BASH_REMATCH[1]}"
}

# job_wait NAME...: wait for the end; fails if a job does.
job_wait()
{
	local name

	for name; do
		wait "${JOB_WAITER[$name]}" || fail "$name: exit status $?" ||
			return
	done
}

# job_value NAME KEY: print the number from its latest "KEY=number".
job_value()
{
	local text regex=".*[[:space:]]$2=([0-9]+)"

	# Matching all that a long job has said takes seconds.
	text=$(<"$CASE_DIR/$1")
	[[ ${text: -500} =~ $regex || $text =~ $regex ]] ||
		fail "$1 did not report $2" || return
	echo "${BASH_REMATCH[1]}"
}

# What a case can need. Each skips the case, or the test, if that is lacking.

need_time()
{
	((RDS_LONG)) || [[ $RDS_SCALE == full ]] || skip "takes long: set RDS_LONG=1"
}

need_short_scale()
{
	[[ $RDS_SCALE != tiny ]] || skip "needs RDS_SCALE=short or full"
}

need_extensions()
{
	((RDS_EXTENSIONS)) || skip "needs the extensions"
}

# To change the modules or the device of one node only, or to cut RDMA's cable.
need_two_kernels()
{
	((!RDS_ONE_HOST)) || skip "needs a second node: set RDS_REMOTE"
}

need_modules()
{
	if rds_is_built_in || on b rds_is_built_in; then
		skip "RDS is built in"
	fi
}

need_no_mainline_peer()
{
	[[ $(on b rds_loaded) != stock ]] || skip "b runs mainline's modules"
}

peer_is_new()
{
	((RDS_EXTENSIONS)) && [[ $(on b rds_loaded) == "$(rds_loaded)" ]]
}

need_new_peer()
{
	peer_is_new || skip "needs the same modules on b, with their extensions"
}

# A real adapter cannot be removed from here.
need_rxe()
{
	[[ -e /sys/class/infiniband/$RDS_RXE ]] || skip "needs Soft-RoCE"
}

need_iwarp()
{
	[[ $RDS_SOFT == siw ]] || skip "needs Soft-iWARP"
}

need_second_cable()
{
	need_two_kernels
	[[ $RDS_DEV2 ]] || skip "needs a second cable: set RDS_DEV2"
}

need_carrier()
{
	[[ $RDS_CARRIER ]] || skip "needs a way to take the carrier: set RDS_CARRIER"
}

need_rdsctl()
{
	hash rdsctl 2>/dev/null || skip "needs rdsctl"
}

# Sets TRACING to where tracefs is.
need_tracing()
{
	TRACING=/sys/kernel/tracing
	[[ -d $TRACING/events ]] || TRACING=/sys/kernel/debug/tracing
	[[ -d $TRACING/events ]] || skip "the kernel has no event tracing"
}

# Cases

CASE_NAMES=()
CASE_COMMANDS=()
CASE_DEFERRED=()
CASES_ADDED=0

# add_case [--needs NEED[,NEED...]] NAME COMMAND...
#
# Each NEED names a function need_NEED. Add a case whether or not it can run, so
# that it is reported as skipped.
add_case()
{
	local needs=

	if [[ $1 == --needs ]]; then
		needs=${2//,/ }
		shift 2
	fi
	CASES_ADDED=$((CASES_ADDED + 1))
	[[ $1 =~ $RDS_CASE ]] || return 0
	CASE_NAMES+=("$1")
	shift
	CASE_COMMANDS+=("case_main $CASES_ADDED ${needs@Q} ${*@Q}")
}

# fixtures_call begin|setup|end
fixtures_call()
{
	local fixture status

	for fixture in "${CASE_FIXTURES[@]}"; do
		declare -F "${fixture}_$1" >/dev/null || continue
		"${fixture}_$1"
		# Not "|| return", which would turn errexit off within the call.
		status=$?
		((status == 0)) || return "$status"
	done
}

# case_main NUMBER NEEDS COMMAND...: RDS_CASE does not change the number.
case_main()
{
	local need

	CASE_NUMBER=$1
	for need in $2; do
		"need_$need"
	done
	fixtures_call setup
	"${@:3}"
}

# defer COMMAND...: run when the case ends, however it does; last one first.
defer()
{
	CASE_DEFERRED=("${*@Q}" "${CASE_DEFERRED[@]}")
}

case_end()
{
	local status=$? name line

	set +e
	for name in "${!JOB_NODE[@]}"; do
		! job_running "$name" || job_signal "$name" KILL
		wait "${JOB_WAITER[$name]}" 2>/dev/null
		((status)) || continue
		while read -r line; do
			[[ $line =~ ^(pid|progress)\  ]] || echo "$name: $line"
		done <"$CASE_DIR/$name"
	done
	# Only in a subshell does a bare return not give the status before the trap.
	(
		for line in "${CASE_DEFERRED[@]}"; do
			eval "$line" || status=1
		done
		exit "$status"
	)
	exit $?
}

# case_run COMMAND: in a subshell, where any command that fails ends the case.
case_run()
(
	CASE_DIR=$(mktemp -d "$TEST_TMP/XXXXXX") || exit
	trap case_end EXIT
	set -eu
	shopt -s inherit_errexit
	eval "$1"
)

comment_lines()
{
	local line

	while IFS= read -r line || [[ $line ]]; do
		echo "# $line"
	done
}

# run_cases [FIXTURE...]: run the cases, report them and exit.
#
# A fixture is up to three functions. FIXTURE_begin runs before the first case,
# FIXTURE_setup at the start of each, and FIXTURE_end after the last.
run_cases()
{
	local n result skips

	CASE_FIXTURES=("$@")
	for n; do
		declare -F "${n}_begin" >/dev/null || declare -F "${n}_setup" >/dev/null ||
			ktap_exit_fail_msg "no fixture $n"
	done
	((${#CASE_NAMES[@]})) || skip "no case matches RDS_CASE"
	TEST_TMP=$(mktemp -d) || exit
	trap 'rm -rf "$TEST_TMP"' EXIT
	fixtures_call begin || ktap_exit_fail_msg "cannot prepare the nodes"

	ktap_print_header
	ktap_set_plan ${#CASE_NAMES[@]}
	for n in "${!CASE_NAMES[@]}"; do
		case_run "${CASE_COMMANDS[n]}" 2>&1 | comment_lines
		result=${PIPESTATUS[0]}
		skips=("$TEST_TMP"/*/skip)
		if ((result == 0)); then
			ktap_test_pass "${CASE_NAMES[n]}"
		elif ((result == KSFT_SKIP)) && [[ -e ${skips[0]} ]]; then
			ktap_print_msg "$(<"${skips[0]}")"
			ktap_test_skip "${CASE_NAMES[n]}"
		else
			ktap_test_fail "${CASE_NAMES[n]}"
		fi
		[[ ! -e ${skips[0]} ]] || rm "${skips[@]}"
	done

	fixtures_call end || ktap_exit_fail_msg "cannot restore the nodes"
	# ktap_finished would call it a pass.
	if ((KTAP_CNT_SKIP == KSFT_NUM_TESTS)); then
		ktap_print_totals
		exit "$KSFT_SKIP"
	fi
	ktap_finished
}

# Checked streams
#
# A stream is two rds_stream jobs: NAME.1, which sends first, and NAME.2.

STREAM_PORT=4000

# stream_start NAME NODE1 ADDRESS1 NODE2 ADDRESS2 [OPTION...]
stream_start()
{
	local port1=$STREAM_PORT port2=$((STREAM_PORT + 100))

	STREAM_PORT=$((STREAM_PORT + 200))
	job_start "$1.2" "$4" rds_stream -p $port2 -P $port1 -w "${@:6}" "$5" "$3"
	job_expect "$1.2" '^ready' || return
	job_start "$1.1" "$2" rds_stream -p $port1 -P $port2 "${@:6}" "$3" "$5"
}

stream_end_beyond()
{
	job_running "$1" || return 0
	job_said "$1" '^progress' && (($(job_value "$1" received) > $2))
}

# stream_flowing NAME: wait until both ends have received something more.
stream_flowing()
{
	local end count

	for end in "$1".{1,2}; do
		count=$(job_value "$end" received 2>/dev/null) || count=0
		wait_for stream_end_beyond "$end" "$count" || return
		job_running "$end" || fail "$end has ended" || return
	done
}

# stream_wait NAME: for its end. Each side must have got what the other sent.
stream_wait()
{
	local first sent1 sent2

	# If one end fails, the other would wait in vain.
	wait -n -p first "${JOB_WAITER[$1.1]}" "${JOB_WAITER[$1.2]}" 2>/dev/null ||
		[[ ! -v first ]] || fail "$1: one end failed" || return
	job_wait "$1".{1,2} || return
	sent1=$(job_value "$1.1" sent) && sent2=$(job_value "$1.2" sent) &&
		assert "$sent1 > 0 && $(job_value "$1.2" received) == $sent1" &&
		assert "$sent2 > 0 && $(job_value "$1.1" received) == $sent2"
}

# stream_stop NAME: end a stream that has no -n.
stream_stop()
{
	job_signal "$1.1" USR1 && stream_wait "$1"
}

# stream NODE1 ADDRESS1 NODE2 ADDRESS2 -n COUNT [OPTION...]: start to end.
stream()
{
	stream_start stream "$@" && stream_wait stream
}

# slow_reader NODE ADDRESS WRITER_NODE WRITER_ADDRESS: see rds_congest.c.
slow_reader()
{
	job_start reader "$1" rds_congest reader "$2"
	job_expect reader '^ready' && on "$3" rds_congest writer "$4" "$2"
}

# connection_is LOCAL PEER TOS REGEX: match "TRANSPORT STATE ..." on this node.
# IPv6 connections are listed with "?" for their TOS.
connection_is()
{
	local line

	while read -r line; do
		[[ $line != "${1%\%*} ${2%\%*} tos=$3 "* ||
		   ! ${line#* * * } =~ $4 ]] || return 0
	done < <(rds_info connections)
	return 1
}

# connection_down LOCAL PEER TOS
connection_down()
{
	! connection_is "$@" ' up '
}

# The cable
#
# Taking the interface down, or adding a qdisc under load, breaks Soft-RoCE's
# management queue pair for good. So netem is there from the start, and only
# its settings change. So is an ingress qdisc, for tests to put filters on.

# netem [OPTION...]: set what happens to the packets that this node sends.
netem()
{
	tc qdisc change dev "$RDS_DEV" root netem limit 100000 "$@"
}

# Once on each node, before any traffic.
cable_init()
{
	tc qdisc replace dev "$RDS_DEV" root netem limit 100000 &&
		tc qdisc replace dev "$RDS_DEV" ingress
}

# cable_loss PERCENT
cable_loss()
{
	on_both netem loss "$1%"
}

cable_cut()
{
	cable_loss 100
}

cable_restore()
{
	cable_loss 0
}

# Faults at one end of a cable. These act on one node: use "on".

# Nothing leaves and nothing arrives. Unlike cable_cut, both begin at once.
port_cut()
{
	tc -batch - <<-EOF
		filter add dev $RDS_DEV ingress prio 9 u32 match u8 0 0 action drop
		qdisc change dev $RDS_DEV root netem limit 100000 loss 100%
	EOF
}

# RoCE does not arrive, and all else does.
port_block_rdma()
{
	local add="filter add dev $RDS_DEV ingress"

	tc -batch - <<-EOF
		$add prio 7 protocol ip u32 match ip protocol 17 0xff \
			match ip dport 4791 0xffff action drop
		$add prio 8 protocol ipv6 u32 match ip6 protocol 17 0xff \
			match ip6 dport 4791 0xffff action drop
	EOF
}

# Undo either of those, and netem.
port_restore()
{
	tc -batch - <<-EOF
		filter del dev $RDS_DEV ingress
		qdisc change dev $RDS_DEV root netem limit 100000 loss 0%
	EOF
}

carrier_is()
{
	[[ $(<"/sys/class/net/$RDS_DEV/carrier") == "$1" ]]
}

carrier_off()
{
	$RDS_CARRIER "$RDS_DEV" off && wait_for carrier_is 0
}

carrier_on()
{
	$RDS_CARRIER "$RDS_DEV" on && wait_for carrier_is 1 && rxe_revive
}

# Soft-RoCE's management queue pair fails for good if it sends without a carrier or a route.
rxe_revive()
{
	[[ -e /sys/class/infiniband/$RDS_RXE ]] || return 0
	[[ $(rdma resource show qp link "$RDS_RXE/1") != *"GSI state ERR"* ]] ||
		{ rxe_remove && rxe_add; }
}

# The second cable

# second COMMAND...: apply a function for a cable or a device to the second one.
second()
{
	RDS_DEV=$RDS_DEV2 RDS_RXE=$RDS_RXE2 "$@"
}

# second_plug ADDRESS: on one node. It gets Soft-RoCE if the first cable has that.
second_plug()
{
	# Without an IPv6 address, an idle cable is silent.
	ip -batch - <<-EOF || return
		link set $RDS_DEV2 addrgenmode none
		link set $RDS_DEV2 up
		address replace $1/25 dev $RDS_DEV2
	EOF
	second cable_init || return
	[[ ! -e /sys/class/infiniband/$RDS_RXE ]] || second rxe_add
}

second_unplug()
{
	[[ ! -e /sys/class/infiniband/$RDS_RXE2 ]] || second rxe_remove || return
	ip -batch - <<-EOF
		address flush dev $RDS_DEV2
		link set $RDS_DEV2 down
	EOF
}

# The device and the modules. These act on one node: use "on".

rxe_add()
{
	# In 6.12, each driver needs a checksum without depending on it.
	modprobe -q crc32_generic || :
	[[ $RDS_SOFT != siw ]] || modprobe -q crc32c_generic || :
	modprobe "${RDS_SOFT/rxe/rdma_rxe}" &&
		rdma link add "$RDS_RXE" type "$RDS_SOFT" netdev "$RDS_DEV"
}

rxe_remove()
{
	rdma link delete "$RDS_RXE"
}

# is_release VERSION. With RDS_MODULE_DIR there, the release stands in for ours.
is_release()
{
	[[ -e $RDS_RELEASE_DIR/version && $1 == "$(<"$RDS_RELEASE_DIR/version")" &&
	   ! ${RDS_MODULE_DIR-} -ef $RDS_RELEASE_DIR ]]
}

# rds_loaded [MODULE]: print ours, release, stock or none.
rds_loaded()
{
	local dir=/sys/module/${1:-rds} version=

	[[ ! -e $dir/version ]] || read -r version <"$dir/version"
	if is_release "$version"; then
		echo release
	elif [[ $version == ng-* ]]; then
		echo ours
	elif [[ -e $dir ]]; then
		echo stock
	else
		echo none
	fi
}

rds_is_built_in()
{
	[[ -e /sys/module/rds && ! -e /sys/module/rds/initstate ]]
}

# rds_expect ours|release|stock: a transport only links against its own core.
rds_expect()
{
	local found

	found=$(rds_loaded rds)
	[[ $found == "$1" ]] ||
		fail "$HOSTNAME: wanted $1 modules, found $found" || return
	[[ -e /sys/module/rds_$RDS_TRANSPORT ]] ||
		fail "$HOSTNAME: rds_$RDS_TRANSPORT is not loaded"
}

# rds_module_dir ours|release|stock: print where this node has those, if it does.
rds_module_dir()
{
	local dir

	case $1 in
	ours)	 dir=${RDS_MODULE_DIR:-/lib/modules/$(uname -r)/updates} ;;
	release) dir=$RDS_RELEASE_DIR ;;
	stock)	 dir=/lib/modules/$(uname -r)/kernel/net/rds ;;
	*)	 fail "ours, release or stock, not $1"; return ;;
	esac
	rds_is_built_in || compgen -G "$dir/rds.ko*" >/dev/null ||
		fail "$HOSTNAME: no $1 modules in $dir" || return
	echo "$dir"
}

# rds_load ours|release|stock [MODULE.PARAMETER=VALUE...]
#
# By path, since modprobe knows only one module of each name. A single host has
# only that one.
rds_load()
{
	local dir module path word parameters

	((RDS_ONE_HOST)) || dir=$(rds_module_dir "$1") || return
	[[ -e /sys/module/rdma_cm ]] || modprobe -q rdma_cm || :

	for module in rds rds_rdma rds_tcp; do
		# Or programs that leave the choice to bind() would get RDMA.
		[[ $module != rds_rdma || $RDS_TRANSPORT != tcp ]] || continue
		parameters=()
		[[ $1 == stock || $module != rds ]] ||
			parameters=("extensions=$RDS_EXTENSIONS")
		[[ $1 != ours || $module != rds_rdma || $RDS_SOFT != siw ]] ||
			parameters=(iwarp=1)
		for word in "${@:2}"; do
			[[ $word != "$module".* ]] || parameters+=("${word#*.}")
		done
		if ((RDS_ONE_HOST)); then
			modprobe -q $module "${parameters[@]}" || :
			continue
		fi
		for path in "$dir/$module".ko*; do
			[[ ! -e $path ]] || insmod "$path" "${parameters[@]}" ||
				return
		done
	done
	rds_expect "$1"
}

rds_unload()
{
	local module

	for module in rds_tcp rds_rdma rds; do
		[[ ! -e /sys/module/$module ]] || rmmod $module || return
	done
}

# rds_switch ours|release|stock [MODULE.PARAMETER=VALUE...]
rds_switch()
{
	rds_unload && rds_load "$@"
}

# rds_reload [MODULE.PARAMETER=VALUE...]
rds_reload()
{
	rds_switch "$(rds_loaded rds)" "$@"
}

# The shells that "on" starts are not tests.
if [[ $0 == *.sh ]] && ! declare -F ktap_finished >/dev/null; then
	# shellcheck source=/dev/null
	source "$TEST_DIR/../kselftest/ktap_helpers.sh" ||
		{ echo "Run the installed tests: see \"make install\"." >&2; exit 1; }
	((EUID == 0)) || skip "needs root"
	# shellcheck source=lib_host.sh
	[[ $RDS_REMOTE ]] || source "$TEST_DIR/lib/lib_host.sh"
fi
