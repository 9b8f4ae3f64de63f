#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# What is particular to iWARP, whose links are TCP connections. Both nodes need
# our modules and Soft-iWARP.

source "$(dirname "$0")/../lib/lib_faults.sh"

PORT=18635
MARKER=52444e47
REFUSE_UNTRUSTED=4
# In an MPA reply, as hexadecimal digits.
REJECT_FLAG=0x20
FLAGS_AT=32
REFUSAL_AT=56

need_iwarp
need_two_kernels
need_extensions

# streams STATE [FILTER...]: print how many TCP connections of node a go to b's port.
streams()
{
	ss -Htn state "$1" dport = ":$PORT" "${@:2}" | grep -c . || :
}

beside_tcp()
{
	stream_start rdma4 a "$A4" b "$B4" -q "$TOS" -n 20 -m 20000
	stream_start rdma6 a "$A6" b "$B6" -n 20 -m 20000
	stream_wait rdma4
	stream_wait rdma6
	assert "$(streams established and sport '<' :1024) == 2"
	RDS_TRANSPORT=tcp rds_ping "$A6H" "$B6"
	connection_is "$A6H" "$B6" '?' '^tcp up '
}

# request MARKER: from an unprivileged port, as any program can. Sets REPLY_FD.
request()
{
	local byte hex='' bytes=''

	for byte in ${A4//./ } ${B4//./ }; do
		printf -v hex '%s%02x' "$hex" "$byte"
	done
	# MPA 1 with 32 bytes of data: addresses, version 4.1 and 16 credits, TOS.
	printf -v hex '00010020%s04011003%02x001000%024x%s' "$hex" "$TOS" 0 "$1"
	for ((byte = 0; byte < ${#hex}; byte += 2)); do
		bytes+="\\x${hex:byte:2}"
	done
	exec {REPLY_FD}<>"/dev/tcp/$B4/$PORT"
	# In one segment, which the shell's own printf would end at a newline.
	printf 'MPA ID Req Frame%b' "$bytes" | cat >&"$REPLY_FD"
}

# received SECONDS BYTES: print in hexadecimal what comes in that time, up to so much.
received()
{
	{ timeout "$1" dd bs=1 count="$2" status=none <&"$REPLY_FD" || :; } |
		od -An -v -tx1 | tr -d ' \n'
}

# expect_refused MARKER REFUSAL
expect_refused()
{
	local reply

	counters_mark b
	request "$1"
	reply=$(received "$RDS_WAIT" 36)
	assert "0x${reply:FLAGS_AT:2} & $REJECT_FLAG && 0x${reply:REFUSAL_AT:2} == $2"
	expect_rise conn_created '== 0' b
}

impostor()
{
	expect_refused $MARKER $REFUSE_UNTRUSTED
	expect_rise drop_untrusted '== 1' b
}

without_credits()
{
	setting b rds.unprivileged_callers 2
	expect_refused 00000000 "$REFUSE_VERSION"
}

# It has a greeting to send, and then heartbeats.
acceptor_waits()
{
	local reply

	setting b rds.unprivileged_callers 2
	counters_mark b
	request $MARKER
	reply=$(received "$RDS_WAIT" 52)
	assert "${#reply} == 2 * 52 && !(0x${reply:FLAGS_AT:2} & $REJECT_FLAG)"
	wait_for rose link_up '>= 1' b
	reply=$(received 2 1)
	[[ -z $reply ]] || fail "b has sent first"
}

no_listener()
{
	setting a rds.tcp_fallback 0
	defer on b rds_switch ours
	on b rds_unload
	talk_start caller a ping
	wait_for rose drop_no_listener '>= 1'
	on b rds_load ours
	job_wait caller
}

is_calling()
{
	(($(streams syn-sent)))
}

# The driver would try for two minutes.
silent_peer()
{
	local drop="ingress prio 7 protocol ip u32 match ip dport $PORT 0xffff action drop"

	defer rds_switch ours
	echo 0 >/proc/sys/net/rds/tcp_fallback
	defer on b port_restore
	on b eval "tc filter add dev $RDS_DEV $drop"
	talk_start caller a ping
	wait_for is_calling
	wait_for rose drop_timeout '>= 3'
	job_signal caller TERM
	wait_for job_ended caller
	unload_in_time 1
	assert "$(streams syn-sent) == 0"
}

unasked()
{
	local report

	need_rdsctl
	defer rds_switch ours
	rds_unload
	insmod "$(rds_module_dir ours)/rds.ko"
	insmod "$(rds_module_dir ours)/rds_rdma.ko"
	report=$(rdsctl doctor -t rdma "$B4" || :)
	[[ $report == *"$RDS_RXE is not used: "*"rds_rdma.iwarp=1"* ]] || fail "$report"
}

add_case "links come from privileged ports, beside rds_tcp" beside_tcp
add_case "a caller from an unprivileged port is refused" impostor
add_case "a caller without credits is refused" without_credits
add_case "the accepting end does not send first" acceptor_waits
add_case "a peer without RDS is reported as such" no_listener
add_case "a silent peer delays neither attempts nor unloading" silent_peer
add_case "the device is declined unless asked for" unasked
run_cases faults
