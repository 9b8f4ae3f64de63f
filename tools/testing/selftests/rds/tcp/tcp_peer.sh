#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The TCP transport against a scripted peer on node b. To it, A4 is the smaller
# address and A4H the larger.

source "$(dirname "$0")/../lib/lib_tcp.sh"

REPLY="frame from=0 port=1"

# raw_start NAME OUR_ADDRESS STEP...
raw_start()
{
	local from=$B4

	[[ $2 != *:* ]] || from=$B6
	job_start "$1" b rds_raw "$from" "${@:2}"
}

raw_run()
{
	raw_start peer "$@"
	job_wait peer
}

raw_listen()
{
	raw_start peer "$1" listen "${@:2}"
	job_expect peer '^listening'
}

# reader_start ADDRESS STEP...: on a, once its socket is bound.
reader_start()
{
	job_start reader a rds_talk "$1" "$B4" 0 "open rcvbuf=2304" \
		"pause at=bound" "${@:2}"
	reached reader bound
}

# refused REASON OUR_ADDRESS STEP...: the stream ends, and the log says why.
refused()
{
	raw_run "$2" connect "${@:3}" ended
	expect_refusal "$1" "$2"
}

# expect_refusal REASON OUR_ADDRESS
expect_refusal()
{
	wait_for rose "drop_$1" '>= 1'
	wait_for log_has "rds: $2 -> $B4 .*: $1 "
	expect_rise recv_queued '== 0'
}

silence()
{
	raw_start peer "$A4H" connect ended
	raw_start larger "$A4" connect "bytes len=20" ended
	job_wait peer larger
	expect_rise drop_timeout '>= 1'
	wait_for rose drop_heartbeat '== 1'
	wait_for log_has "rds: $A4 -> $B4 .*request refused: timeout "
	wait_for log_has "rds: $A4H -> $B4 .*link down: heartbeat "
}

# Each stream of the second kind announces 1 MiB, and sends a few bytes of it.
flood()
{
	local before peak lane steps=() count

	count=$(scaled 60 300 900)
	for lane in {0..7}; do
		steps+=("connect id=$lane" "map id=$lane lane=$lane"
			"frame id=$lane len=1048576 text=few" "acked id=$lane")
	done
	job_start reader a rds_talk "$A6H" "$B6" 0 open "pause at=bound" \
		"expect text=next"
	resume reader bound
	before=$(kernel_memory)

	raw_start flood "$A4H" "${steps[@]}" "connect id=8 count=$count" pause
	reached flood end
	clock_start
	raw_run "$A6H" connect map "frame text=next" acked
	job_wait reader
	in_time "another peer's datagram" 1500

	wait_for streams_are '<= 24' "$B4"
	expect_rise drop_resources "> 0"
	peak=$(kernel_memory)
	echo "kernel memory: +$((peak - before)) KiB for $((count + 8)) streams"
	assert "$peak - $before < 4096"
}

# crowd HOSTS EACH: their peers take one lane, so all but their first streams wait.
# So does a stream from a privileged port, which came before them.
crowd()
{
	b_owns 10.19.0.0/24
	reader_start "$A4H" "expect text=real" "expect text=privileged"
	resume reader bound
	job_start early b rds_raw 10.19.0.254 "$A4H" "connect port=704" \
		"$REPLY paths=1" "expect from=1" "connect id=1 port=712" \
		"frame id=1 seq=2 text=privileged" "acked id=1" "pause at=waiting" \
		"close reset" pause
	reached early waiting
	job_start crowd b rds_raw 10.19.0.1 "$A4H" \
		"crowd hosts=$1 each=$2 from=0 port=1 paths=1" pause
	reached crowd end
	wait_for rose drop_resources '> 0'

	raw_start peer "$A4H" connect map "frame text=real" "expect from=1" pause
	reached peer end
	wait_for rose recv_queued '== 1'
	resume early waiting
	job_wait reader
}

# The three streams that come during the first query need a second one.
held_in_order()
{
	local id steps=()

	callers_are checked
	for id in 1 2 3; do
		steps+=("connect id=$id" "map id=$id" "$REPLY id=$id paths=4"
			"frame id=$id seq=$((10 * id + 2)) text=held" "acked id=$id")
	done
	reader_start "$A4H" "expect text=held count=4"
	resume reader bound
	raw_listen "$A4H" connect map "$REPLY paths=4" "frame seq=2 text=held" \
		"queried id=8" "${steps[@]}" "close id=8" "queried id=8" \
		"close id=8 reset" "expect id=3 from=1" undisturbed pause
	reached peer end
	job_wait reader
	# Lanes deliver in any order, so their numbers must tell which stream is where.
	assert "$(rdsctl -j conn show peer "$B4" |
		  grep -c '"rx_seq":3,.*"rx_seq":13,.*"rx_seq":23,.*"rx_seq":33,') == 1"
}

# The host is upgraded between two calls.
no_verdict_is_kept()
{
	callers_are checked
	raw_listen "$A4" connect "map lane=1 len=0" "queried id=8" "close id=8" read \
		"connect id=1" "map id=1 lane=1 len=0" "queried id=8" "answer id=8" \
		"ended id=1" pause
	reached peer end
	expect_said peer '^frame id=0 map .* lane=1 '
	expect_said peer '^frame id=1 ' 0
	expect_rise drop_untrusted '== 1'
	expect_rise drop_replaced '== 0'
}

# The first is left open.
query_repeated()
{
	callers_are checked
	reader_start "$A4H" "expect text=kept"
	resume reader bound
	raw_listen "$A4H" connect map "frame text=kept" "queried id=8" \
		"queried id=9" "close id=9" pause
	reached peer end
	job_wait reader
}

# The reset comes as soon as the query fails, which may be before the frame is sent.
no_listener()
{
	callers_are checked
	raw_run "$A4H" "connect unwelcome" "frame text=forged" ended
	expect_refusal untrusted "$A4H"
	expect_rise conn_created '== 0'
}

# However late the query is half-closed, it gets the answer and nothing else.
queries_are_answered()
{
	local address

	callers_are checked
	for address in "$A4" "$A4H"; do
		raw_run "$address" listen "connect port=700" "undisturbed ms=300" shut \
			read "undisturbed ms=100" "close reset"
		expect_said peer '^frame id=0 map .* len=0 lane=254 '
	done
	expect_rise conn_created '== 0'
}

# The reader is so far behind that the lane stalls, with the rest left to TCP.
read_to_the_end()
{
	setting a rds.max_unread_bytes 65536
	reader_start "$A4H" "expect text=old count=600" "expect text=new"
	raw_start peer "$A4H" connect map "frame text=old count=600" acked \
		"close reset" connect map "frame seq=601 text=new" acked pause
	reached peer end
	wait_for rose recv_limit '> 0'
	resume reader bound
	job_wait reader
}

# The peer reads nothing, so the lent pages stay with TCP until the link ends.
close_while_stalled()
{
	local before

	setting a rds.max_unread_bytes 65536
	reader_start "$A4H" "lend from=4001" "pause at=lent" "close from=4001" \
		"pause at=closed" "expect text=old count=600"
	raw_start peer "$A4H" connect map "frame text=old count=600" acked pause
	reached peer end
	wait_for rose recv_limit '> 0'
	resume reader bound
	wait_for link_has_the_pages
	clock_start
	resume reader lent
	reached reader closed
	in_time "the close" 1500

	# Waiting for the reader must not keep a CPU busy either.
	before=$(kernel_ticks)
	sleep 1
	assert "$(kernel_ticks) - $before < 60"
	resume reader closed
	job_wait reader
	wait_for rose drop_canceled '== 1'
}

link_has_the_pages()
{
	[[ $(rdsctl -j conn show) =~ \"unacked_bytes\":\ ?1048576 ]]
}

# Print the hundredths of a second that the workqueues have run.
kernel_ticks()
{
	local file fields total=0

	for file in /proc/[0-9]*/stat; do
		read -ra fields 2>/dev/null <"$file" || continue
		[[ ${fields[1]} != '(kworker'* ]] || total=$((total + fields[14]))
	done
	echo "$total"
}

# The map that arrives last is the older one. The next stream brings the truth.
stale_map()
{
	reader_start "$A4H" "expect text=last" "send nowait error=ENOBUFS" \
		"send text=free" pause
	resume reader bound
	raw_start peer "$A4H" connect map "expect from=1" "$REPLY paths=2" \
		"connect id=1" "map id=1" "expect id=1 from=1" "$REPLY id=1 paths=2" \
		"map congested=4000" "frame seq=2 text=last" "ended id=1" \
		"connect id=1" "map id=1" pause
	reached reader end
	expect_rise drop_resync '== 1'
}

tcp_acks()
{
	raw_listen "$A4" accept "expect text=one" "close reset" \
		accept "expect text=one" map "expect from=1" "pause at=legacy" \
		"expect text=two" "frame text=ask flags=2" "pause at=freed" \
		"close reset" accept "expect text=three"
	talk_start writer a "send text=one" "pause at=one" "send text=two" \
		"expect text=ask" "pause at=two" "send text=three" pause
	reached peer legacy
	resume writer one
	resume peer legacy
	reached peer freed
	wait_for nothing_unacknowledged
	resume peer freed
	resume writer two
	job_wait peer

	# The first stream's TCP had acknowledged it, but the peer had not spoken.
	expect_said peer '^frame id=0 message from=4000 .* flags=6 len=3 '
	expect_said peer '^frame id=0 ack ' 0
}

nothing_unacknowledged()
{
	local list

	list=$(rdsctl -j conn show) &&
		[[ ! $list =~ \"un(sent|acked)_bytes\":\ ?[1-9] ]]
}

fan_out()
{
	raw_listen "$A4" "accept index=0" map "expect from=1" undisturbed \
		"$REPLY paths=4" \
		"accept id=1 index=1" "map id=1" "expect id=1 from=1" undisturbed \
		"$REPLY id=1 paths=4" \
		"accept id=2 index=2" "expect id=2 from=1" "$REPLY id=2 paths=4" \
		"accept id=3 index=3" "map id=3" "$REPLY id=3 paths=4" undisturbed \
		"close id=2 reset" "expect from=1" "$REPLY seq=2 paths=4" \
		"expect id=1 from=1" undisturbed "$REPLY id=1 seq=2 paths=4" \
		"accept id=2 index=2"
	talk_start writer a "send text=hello" pause
	job_wait peer
	expect_said peer '^frame id=0 message from=1 port=0 .* ext=0500080800(00){11}$' 2
}

# Mainline 7.3 does this when it has taken our first stream for the second.
lane_left_unread()
{
	setting a rds.heartbeat_timeout_ms 1000
	raw_listen "$A4" "accept index=0" map "expect from=1" \
		"$REPLY paths=2 by_port" "accept id=1 index=1" "ended id=1" ended \
		"accept index=0"
	talk_start writer a "send text=hello" pause
	job_wait peer
	expect_rise drop_resync '>= 1'
}

# As a new peer does that hears nothing for a while, and so takes us for legacy.
lane_guessed()
{
	raw_listen "$A4" "accept index=0" "map lane=3" ended \
		"accept index=0" "map lane=0" "expect from=4000 text=hello"
	talk_start writer a "send text=hello" pause
	job_wait peer
	expect_rise drop_timeout '== 1'
	expect_rise drop_protocol '== 0'
}

probes_are_answered()
{
	setting a rds.ping_enable 0
	raw_run "$A4H" connect map "frame from=1 port=0 paths=8" "expect from=0"
	expect_said peer '^frame id=0 message from=0 port=1 .* ext=0500080800(00){11}$'
}

knock_heeded()
{
	callers_are checked
	raw_listen "$A4" "connect id=1" "close id=1" "accept index=0" read
	job_wait peer
	expect_rise tcp_knock_received '== 1'
}

knock_repeated()
{
	raw_listen "$A4H" accept read "close reset" accept read "close reset" \
		accept read "close reset" connect map "expect text=waiting"
	job_start writer a rds_talk "$A4H" "$B4" 0 "send text=waiting" pause
	job_wait peer
	expect_said peer '^frame id=0 map .* len=0 lane=0 ' 3
}

# Number 2 is a duplicate only on the lane that has seen it. That is the one
# that the peer's port tells, though the first stream got lane 0 regardless.
lanes_by_port()
{
	local hello="$REPLY paths=8 by_port"

	reader_start "$A4H" "expect text=first" "expect text=second" \
		"expect text=third"
	resume reader bound
	raw_start peer "$A4H" "connect port=20005" map "expect from=1" "$hello" \
		"frame seq=2 text=first" acked "close reset" \
		"connect id=1 port=20006" "map id=1" \
		"frame id=1 seq=2 flags=4 text=second" "expect id=1 from=1" \
		"connect port=20013" map "frame seq=2 flags=4 text=first" \
		"frame seq=3 text=third" pause
	job_wait reader
	expect_rise recv_drop_old_seq '== 1'
}

# Our reply lets the peer open its second lane, whether or not it has answered us.
# Number 1 would be a duplicate if that stream took the place of the first.
ports_from_probe()
{
	reader_start "$A4H" "expect text=first" "expect text=second"
	resume reader bound
	raw_start peer "$A4H" "connect port=20016" map "frame text=first" \
		"frame seq=2 from=1 port=0 paths=8 by_port" "expect from=0" \
		"connect id=1 port=20017" "map id=1" "acked id=1" "close reset" \
		"frame id=1 flags=4 text=second" pause
	job_wait reader
	expect_rise recv_drop_old_seq '== 0'
}

# A new peer's abandoned stream arrives after the one that has replaced it.
overtaken()
{
	reader_start "$A4H" "expect text=one" "expect text=two"
	resume reader bound
	raw_start peer "$A4H" connect "map lane=3" "frame seq=5 flags=6 text=one" \
		read "connect id=1" "map id=1 lane=3" "frame id=1 seq=5 text=one" \
		"frame id=1 seq=6 text=two" pause
	job_wait reader
	expect_rise recv_drop_old_seq '== 1'
	expect_said peer '^frame id=0 map .* lane=3 '
}

# Sixteen ports queue on eight lanes, of which the next peer takes one.
fewer_lanes()
{
	local port sends=()

	for port in {5001..5016}; do
		sends+=("send from=$port text=queued")
	done
	raw_listen "$A4" accept map "expect from=1" "$REPLY paths=8" \
		"accept id=1 index=1" "pause at=wide"
	talk_start writer a "send text=hello" "pause at=hello" "${sends[@]}" pause
	reached peer wide
	wait_for nothing_unacknowledged
	resume peer wide
	job_wait peer
	wait_for is_down
	resume writer hello
	reached writer end

	raw_listen "$A4" "accept index=0" map "$REPLY seq=2 paths=1" ended
	wait_for has_all_queued
}

has_all_queued()
{
	(($(said peer '^frame id=0 message from=50[01][0-9] ') == 16))
}

add_case "garbage is refused" refused protocol "$A4H" "bytes value=71"
add_case "zeros are refused" refused protocol "$A4H" bytes
add_case "garbage ends a link" refused protocol "$A4H" map "bytes value=71"
add_case "an oversized datagram is refused" \
	refused oversize "$A4H" "frame len=$((1048576 + 65536 + 1))"
add_case "an oversized datagram ends a link" \
	refused oversize "$A4H" map "frame len=4294967295"
add_case "data from the larger address is refused" \
	refused protocol "$A4" "frame text=lost"
add_case "silent streams are dropped" silence
add_case "a flood of streams costs little and delays nobody" flood
add_case "silent streams from 32 addresses shut nobody out" crowd 32 18
add_case --needs time "nor do those from 200 addresses" crowd 200 4
add_case "callers wait for a query, in order" held_in_order
add_case "each caller needs a query of its own" no_verdict_is_kept
add_case "an unanswered query is repeated" query_repeated
add_case "a caller without a listener is refused" no_listener
add_case "queries are answered" queries_are_answered
add_case "a reset stream is read to its end" read_to_the_end
add_case "a stalled stream holds up no close" close_while_stalled
add_case "an overtaken map blocks no port for good" stale_map
add_case "TCP's acks count once the peer is known as legacy" tcp_acks
add_case "lanes open after the reply, in order" fan_out
add_case "a lane that is left unread restarts the lower ones" lane_left_unread
add_case "a wrong guess at our lane is no malformed frame" lane_guessed
add_case "probes are answered with pings off" probes_are_answered
add_case "a knock is heeded" knock_heeded
add_case "our knock is repeated" knock_repeated
add_case "source ports tell the lanes" lanes_by_port
add_case "a probe tells that source ports count" ports_from_probe
add_case "an overtaken stream delivers nothing twice" overtaken
add_case "queued datagrams follow a peer to fewer lanes" fewer_lanes
run_cases tcp_scripted
