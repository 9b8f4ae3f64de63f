# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2031,SC2034
#
# For tests of the connection life cycle. Node a is the one on trial. Each
# script starts from freshly loaded modules, and each case has a TOS, and so a
# connection, of its own. TCP has no TOS, so there each case reloads them.

source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

: "${RDS_FULL:=0}"		# 1: the promised counts, whatever RDS_SCALE says
: "${RDS_MARGIN:=3}"		# how many times longer than promised may be taken
: "${RDS_ABSENT:=198.18}"	# a /16 that no host on the cable uses

ABSENT=$RDS_ABSENT.0.1

# Flags of a frame, features of a greeting, and kinds of refusal.
ACK_REQUIRED=2
RESENT=4
HEARTBEAT=1
GOODBYE=2
REFUSE_BUSY=1
REFUSE_VERSION=2
REFUSE_ADDRESS=3

# Counts and times

# promised TINY SHORT FULL: like scaled, but a full run is full on any kernel.
promised()
{
	if ((RDS_FULL)); then
		echo "$3"
	else
		scaled "$@"
	fi
}

clock_start()
{
	CLOCK_STARTED=${EPOCHREALTIME/[.,]}
}

# Set MS to the milliseconds since clock_start.
clock_read()
{
	MS=$(((${EPOCHREALTIME/[.,]} - CLOCK_STARTED) / 1000))
}

# sleep_until MS: since clock_start.
sleep_until()
{
	clock_read
	((MS >= $1)) || sleep $((($1 - MS + 999) / 1000))
}

# in_time WHAT PROMISED_MS [MEASURED_MS]: by default, since clock_start.
in_time()
{
	(($# > 2)) || clock_read
	echo "$1: ${3-$MS} ms (promised: $2 ms)"
	assert "${3-$MS} <= $2 * $RDS_MARGIN"
}

# Counters

declare -A MARKS

# counters_mark a|b: rise counts from here.
counters_mark()
{
	MARKS[$1]=$'\n'$(on "$1" rds_info counters)
}

# rise COUNTER [a|b]
rise()
{
	local value

	value=$(on "${2:-a}" rds_info counters "$1") || return
	[[ ${MARKS[${2:-a}]} =~ [[:space:]]$1\ ([0-9]+) ]] || return
	echo $((value - BASH_REMATCH[1]))
}

# rose COUNTER CONDITION [a|b]: as in "rose link_up '>= 2'".
rose()
{
	RISE=$(rise "$1" "${3:-a}") && ((${RISE}$2))
}

expect_rise()
{
	rose "$@" || fail "$1 rose by $RISE on ${3:-a}, not $2"
}

# port_was_full [a|b]: a full port refuses a new peer, and stalls any other.
port_was_full()
{
	rose recv_refused '>= 1' "${1:-a}" || rose recv_limit '>= 1' "${1:-a}"
}

# expect_few_timeouts CONNECTS [a|b]: a loaded machine may let one connect in ten
# time out, but no more. Sets TIMEOUTS.
expect_few_timeouts()
{
	local most=$((($1 + 9) / 10))

	# On a checking kernel, a sound RDMA handshake takes about as long as the
	# first attempt may, so each connect can need a second one.
	[[ $RDS_TRANSPORT != rdma ]] || ((RDS_MARGIN < 10)) || most=$1
	expect_rise drop_timeout "<= $most" "${2:-a}" && TIMEOUTS=$RISE
}

# State of node a

# setting a|b NAME VALUE: set a sysctl under net, until the case ends.
setting()
{
	local path=/proc/sys/net/${2//.//} old

	old=$(on "$1" cat "$path")
	on "$1" eval "echo $3 >$path"
	defer on "$1" eval "echo $old >$path"
}

# connections [REGEX]: print how many are listed.
connections()
{
	local list

	list=$(rds_info connections) || return
	grep -cE "${1:-.}" <<<"$list" || :
}

connections_are()
{
	(($(connections "${2:-.}") == $1))
}

# Print how many links are up. A TCP connection has one for each lane in use.
links()
{
	if [[ $RDS_TRANSPORT == tcp ]]; then
		ss -Htn state established 'sport = 16385 or dport = 16385' |
			grep -c . || :
	else
		connections ' infiniband up '
	fi
}

# For a case that counts links: a node that stalls must not make connections move.
tolerate_stalls()
{
	local node

	for node in a b; do
		[[ $(on $node rds_loaded) != ours ]] || setting $node rds.silence_ms 60000
	done
}

is_up()
{
	connection_is "$A4" "$B4" "$TOS" ' up '
}

is_down()
{
	connection_down "$A4" "$B4" "$TOS"
}

is_reaped()
{
	connections_are 0 "^$A4 $B4 tos=$TOS "
}

# Print what RDS has logged about this case's connection.
logged()
{
	local log

	log=$(dmesg) || return
	grep -E "rds: $A4 -> $B4 tos $TOS( lane [0-9])?: " <<<"${log##*"$CASE_DIR"}" || :
}

# expect_logged REGEX...: exactly these lines, in this order.
expect_logged()
{
	local text lines=() n=0 regex

	text=$(logged)
	[[ -z $text ]] || mapfile -t lines <<<"$text"
	((${#lines[@]} == $#)) || fail "wanted $# log lines, got: $text" || return
	for regex; do
		[[ ${lines[n++]} =~ $regex ]] || fail "no \"$regex\" in: $text" ||
			return
	done
}

# Print the KiB that the kernel cannot reclaim, once its caches have let go.
kernel_memory()
{
	local file name value total=0

	# This empties KASAN's quarantine too.
	for file in /sys/kernel/slab/*/shrink; do
		[[ -L ${file%/*} ]] || echo 1 >"$file"
	done
	while read -r name value _; do
		[[ $name != @(SUnreclaim|VmallocUsed): ]] || total=$((total + value))
	done <<<"$(</proc/meminfo)"
	echo "$total"
}

# Make the absent addresses neighbours on the cable, until the case ends.
route_absent()
{
	ip route add "$RDS_ABSENT.0.0/16" dev "$RDS_DEV"
	defer ip route del "$RDS_ABSENT.0.0/16" dev "$RDS_DEV"
}

# b_owns NETWORK: b has all addresses of this prefix, until the case ends.
b_owns()
{
	on b ip route add local "$1" dev lo
	defer on b ip route del local "$1" dev lo
	ip route add "$1" via "$B4"
	defer ip route del "$1" via "$B4"
}

# log_has REGEX: has the kernel said so during this case?
log_has()
{
	local log

	log=$(dmesg) && grep -qE "$1" <<<"${log##*"$CASE_DIR"}"
}

# unload_in_time CONNECTIONS
unload_in_time()
{
	clock_start
	rds_unload
	in_time "unloading with $1 connections" $((2000 + 20 * $1))
}

# Scripted programs

# talk a|b STEP...: run rds_talk on this case's connection.
talk()
{
	if [[ $1 == a ]]; then
		rds_talk "$A4" "$B4" "$TOS" "${@:2}"
	else
		on b rds_talk "$B4" "$A4" "$TOS" "${@:2}"
	fi
}

# talk_start NAME a|b STEP...: the same as a job.
talk_start()
{
	local ends=("$A4" "$B4")

	[[ $2 == a ]] || ends=("$B4" "$A4")
	job_start "$1" "$2" rds_talk "${ends[@]}" "$TOS" "${@:3}"
}

# peer_start STEP...: the scripted peer, as the job "peer".
peer_start()
{
	job_start peer b rds_peer "$B4" "$@"
}

# peer_listen STEP...: the first step says how to answer. It stays afterwards.
peer_listen()
{
	peer_start "$@" pause
	job_expect peer '^listening'
}

# peer_run STEP...: to its end.
peer_run()
{
	peer_start "$@"
	job_wait peer
}

peer_stop()
{
	resume peer end
	job_wait peer
}

# reached JOB PLACE: wait until it is at "pause at=PLACE".
reached()
{
	job_expect "$1" "^paused $2\$"
}

resume()
{
	reached "$1" "$2" && job_signal "$1" USR1
}

job_output()
{
	cat "$CASE_DIR/$1"
}

# said JOB REGEX: print how many such lines it has printed.
said()
{
	grep -cE "$2" "$CASE_DIR/$1" || :
}

# expect_said JOB REGEX [COUNT]
expect_said()
{
	local count

	count=$(said "$1" "$2")
	((count == ${3:-1})) || fail "$1 said \"$2\" $count times, not ${3:-1}"
}

# Print how many requests of this case the scripted peer has seen.
requests()
{
	said peer "^request .* tos=$TOS "
}

# Fixtures

reload_both()
{
	local a

	a=$(rds_loaded) && rds_unload || return
	((RDS_ONE_HOST)) || on b rds_reload || return
	rds_load "$a"
}

# faults: each case has its own connection, counters and log.
faults_begin()
{
	need_modules
	[[ $RDS_TRANSPORT == tcp ]] || reload_both
}

faults_setup()
{
	TOS=$CASE_NUMBER
	if [[ $RDS_TRANSPORT == tcp ]]; then
		TOS=0
		reload_both
	fi
	DIAL="dial to=$A4 tos=$TOS"
	case_mark
}

# without_tos COMMAND...: for a case about version 3.1. Such cases share a connection.
without_tos()
{
	TOS=0
	DIAL="dial to=$A4 tos=0"
	"$@"
}

case_mark()
{
	STREAM_PORT=5000
	echo "rds selftest: $CASE_DIR" >/dev/kmsg
	counters_mark a
}

# scripted: the same without RDS on b, whose port the scripted peer needs.
scripted_begin()
{
	need_modules
	B_MODULES=$(on b rds_loaded) && on b rds_unload && rds_reload
}

scripted_setup()
{
	faults_setup
}

scripted_end()
{
	on b rds_load "$B_MODULES"
}
