#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The commands of rdsctl that neither doctor.sh nor incidents.sh runs, in text and JSON.
# shellcheck disable=SC2016,SC2031

source "$(dirname "$0")/../lib/lib_rdsctl.sh"

shows_a_link()
{
	local lines

	only_planned_moves
	talk a ping
	rds_ping "$ALL" "$BLL"
	exits 0 rdsctl -j conn show peer "$B4" tos "$TOS"
	holds 'length == 1 and (.[0] |
	       .local == $a and .peer == $b and .tos == $tos and .state == "up" and
	       .transport == "rdma" and .version == "4.1" and .device == $device and
	       (.extensions | contains(["heartbeat", "goodbye", "privileged", "rest"])) and
	       .reconnects == 0 and .drops == [] and .age_ms < 600000 and
	       .lanes[0].dialled and .lanes[0].rx_seq > 0)' --arg device "$RDS_RXE"

	exits 0 rdsctl -br conn
	mapfile -t lines <<<"$OUT"
	says "${lines[1]}" "^[0-9]+ +$A4 +$B4 +$TOS +rdma +up .* $RDS_RXE +4.1 +privileged +heart"
	says "${lines[2]}" " $ALL +$BLL "
	lines=("${lines[0]%%STATE*}" "${lines[1]%%up *}" "${lines[2]%%up *}")
	assert "${#lines[0]} == ${#lines[1]} && ${#lines[1]} == ${#lines[2]}"

	exits 0 rdsctl conn show peer "$BLL" state idle,up
	[[ $OUT != *$B4* ]] || fail "the filter let through: $OUT"
	exits 0 rdsctl conn show local "${A4%.*}.0/30" transport rdma
	exits 1 rdsctl conn show local "${A4%.*}.4/30"
	exits 1 rdsctl conn show peer "${BLL%\%*}%lo"
	exits 1 rdsctl -j conn show state parked
	[[ $OUT == "[]" ]] || fail "no match gives: $OUT"
}

shows_lanes()
{
	RDS_TRANSPORT=tcp talk a ping
	exits 0 rdsctl -j conn show transport tcp
	holds 'length == 1 and (.[0] |
	       .state == "up" and .tos == 0 and .device == $device and .version == null and
	       (.extensions | contains(["heartbeat"])) and
	       (.lanes | map(.index)) == [range(8)] and .lanes[0].state == "up")' \
		--arg device "$RDS_DEV"
	exits 0 rdsctl -d conn show transport tcp
	says "$OUT" 'lane 0: up for .*, dialled, .*lane 7: '
}

# shows_the_kind ours|release|stock KIND: b runs those, and either end dials.
shows_the_kind()
{
	local other=privileged

	[[ $2 != privileged ]] || other=unproven
	on b rds_module_dir "$1" &>/dev/null || skip "b lacks the $1 modules"
	without_rds b
	on b rds_load "$1"
	rds_reload

	talk a ping
	talk b "ping tos=$((TOS + 100))"
	RDS_TRANSPORT=tcp rds_talk "$A4" "$B4" 0 ping
	RDS_TRANSPORT=tcp on b rds_talk "$B4" "$A4H" 0 ping
	exits 0 rdsctl -j conn show kind "$2"
	holds 'all(.kind == $kind) and
	       (map([.transport, .lanes[0].dialled]) | sort) ==
	       [["rdma", false], ["rdma", true], ["tcp", false], ["tcp", true]]' \
		--arg kind "$2"
	exits 1 rdsctl conn show kind "$other"
	exits 0 rdsctl conn show tos "$TOS"
	says "$OUT" " KIND .* 4.1 +$2 "
}

shows_what_waits_for_an_ack()
{
	without_rds b
	# A request for the ack would wait too.
	setting a rds.ack_delay_ms 0
	peer_listen "accept version=3.1" "set acks=0"
	talk_start writer a "send text=abc count=2" pause
	wait_for eval '(($(said peer "^data .*text=abc") == 2))'
	exits 0 rdsctl -j conn show tos "$TOS"
	holds '.[0] | .unacked_bytes == 6 and .unsent_msgs == 0 and
	       .version == "3.1" and .extensions == []'
}

parks_and_unparks()
{
	local before

	without_rds b
	peer_listen "accept version=3.0"
	talk_start writer a "send text=kept" pause
	wait_for listed state parked
	exits 0 rdsctl -j conn show tos "$TOS"
	holds '.[0] | .unsent_msgs == 1 and .unsent_bytes == 4 and .down_ms >= .age_ms and
	       .kind == null and
	       .retry_ms > 0 and .retry_ms <= 30000 and
	       (.drops[0] | .reason == "version" and (.was_up | not) and
		(.time | sub("[.].*"; "Z") | now - fromdate | fabs < 30))'
	exits 0 rdsctl conn show tos "$TOS"
	says "$OUT" 'parked .* 1/4B .*next retry in .*cannot connect: version \(the'

	# Left alone, it would wait for 30 s.
	before=$(requests)
	clock_start
	exits 0 rdsctl conn unpark tos "$TOS"
	wait_for eval "((\$(requests) > $before))"
	in_time "from unpark to a request" 1000
	exits 1 rdsctl conn unpark peer "$ABSENT"
	says "$ERR" 'no parked connection'
}

remembers_failures()
{
	local tos steps=()

	rds_reload
	counters_mark a
	# This one is merely closed by the peer.
	talk_start visitor b send pause
	wait_for listed state up
	resume visitor end
	job_wait visitor
	without_rds b
	for tos in 101 102 103 104; do
		steps+=("send from=$tos tos=$tos")
	done
	talk_start writer a "${steps[@]}" pause
	wait_for eval '(($(rdsctl conn | grep -c "connect: no_listener") == 4))'
	resume writer end
	wait_for connections_are 0

	assert "$(rdsctl conn | grep -c ' failed ') == 4"
	setting a rds.max_failed 3
	exits 0 rdsctl -j conn
	holds 'length == 3 and all(.state == "failed" and .peer == $b and .lanes == [] and
	       any(.drops[]; .reason == "no_listener"))'
	[[ $OUT =~ \"tos\":([0-9]+) ]]
	tos=${BASH_REMATCH[1]}
	exits 1 rdsctl conn reset all

	# A successor takes the history over.
	on b rds_load "$B_MODULES"
	talk a "ping tos=$tos"
	exits 0 rdsctl -j conn show tos "$tos"
	holds 'length == 1 and .[0].state == "up" and
	       any(.[0].drops[]; .reason == "no_listener")'

	exits 0 rdsctl conn show state failed
	exits 4 "${NOBODY[@]}" rdsctl conn flush all
	exits 1 rdsctl conn flush tos "$tos"
	exits 0 rdsctl -j conn show state failed
	[[ $OUT =~ \"id\":([0-9]+) ]]
	exits 0 rdsctl conn flush id "${BASH_REMATCH[1]}"
	assert "$(rdsctl conn | grep -c ' failed ') == 1"
	setting a rds.keep_failed_ms 1
	exits 1 rdsctl conn show state failed
}

reset_needs_privilege()
{
	talk a ping
	exits 0 "${NOBODY[@]}" rdsctl conn show tos "$TOS"
	exits 4 "${NOBODY[@]}" rdsctl conn reset tos "$TOS"
	says "$ERR" 'needs CAP_NET_ADMIN'
	exits 4 unshare -Ur rdsctl conn reset tos "$TOS"
	exits 1 rdsctl conn unpark tos "$TOS"
	listed state up
	expect_rise drop_reset '== 0'

	# The owner of a namespace sees only that, and may act on it.
	exits 0 unshare -Urn sh -c \
		'rdsctl ping -c 1 -I 127.0.0.1 127.0.0.1 >&2 && rdsctl -j conn reset all'
	holds 'length == 1 and .[0].transport == "loopback"'
}

# resets_lose_nothing TRANSPORT
resets_lose_nothing()
{
	local count=3 filter=(transport "$1" peer "$B4") n

	only_planned_moves
	export RDS_TRANSPORT=$1
	[[ $1 == rdma ]] || TOS=0
	filter+=(tos "$TOS")
	job_start events a rdsctl -j monitor "${filter[@]}"
	job_expect events '"listening"'
	stream_start load a "$A4" b "$B4" -q "$TOS" -m 20000
	for ((n = 1; n <= count; n++)); do
		stream_flowing load
		wait_for listed transport "$1" state up
		counters_mark a
		exits 0 rdsctl conn reset "${filter[@]}"
		# The link comes to rest first, and until then a reset adds nothing.
		wait_for rose drop_reset '> 0'
	done
	stream_flowing load
	stream_stop load

	exits 0 rdsctl -j conn show "${filter[@]}"
	holds ".[0] | .reconnects >= $count and .unsent_bytes + .unacked_bytes == 0 and
	       .unsent_msgs + .unacked_msgs < 100 and
	       any(.drops[]; .reason == \"reset\" and .was_up and .count >= $count)"
	OUT=$(grep '^{' "$CASE_DIR/events")
	holds "map(select(.reason == \"reset\" and .state == \"closing\")) as \$resets |
	       (\$resets | length) >= $count and
	       (map(select(.state == \"up\")) | length) >= $count and
	       all(.[1:][]; .peer == \$b and .tos == \$tos)" --slurp
}

monitor_ends_with_the_module()
{
	local status=0

	job_start events a rdsctl monitor tos "$TOS"
	job_expect events ' listening$'
	talk a "ping tos=0" "ping from=4001"
	without_rds a
	wait "${JOB_WAITER[events]}" || status=$?
	assert "$status == 3"
	OUT=$(job_output events)
	says "$OUT" "$A4 -> $B4 tos $TOS rdma lane 0: up on $RDS_RXE, version 4.1"
	says "$OUT" 'closing: shutdown \(.*: dead.*was unloaded'
	[[ $OUT != *"tos 0"* ]] || fail "the filter let through: $OUT"
}

shows_sockets()
{
	congest a
	job_expect reader '^pid ([0-9]+)$'
	exits 0 rdsctl -j sock show local "$A4" port 4000
	holds "length == 1 and (.[0] | .congested and .recv_bytes >= 4096 and
	       .recv_memory > .recv_bytes and .rcvbuf == 4096 and .tos == \$tos and
	       .uid == 0 and .transport == \"rdma\" and
	       (.processes | map([.name, .pid])) == [[\"rds_talk\", ${BASH_REMATCH[1]}]])"
	exits 0 rdsctl sock show congested
	says "$OUT" "$A4:4000 .* congested +0 +rds_talk\("
	exits 1 rdsctl sock show port 4001

	exits 0 on b rdsctl -j sock
	holds '.[0] | .waiting and (.congested | not)'
	exits 0 on b rdsctl -j conn show congested tos "$TOS"
	holds 'map(.congested_ports) == [[4000]]'
}

shows_a_lingering_socket()
{
	without_rds b
	job_start closer a /usr/bin/python3 -c "
import socket as s, struct
fd = s.socket(s.AF_RDS, s.SOCK_SEQPACKET)
fd.bind(('$A4', 4000))
fd.setsockopt(s.SOL_SOCKET, s.SO_LINGER, struct.pack('ii', 1, 600))
fd.sendto(b'late', ('$B4', 4000))
fd.close()"
	wait_for eval 'rdsctl -j sock show port 4000 |
		       grep -q "\"send_bytes\":4,.*\"processes\":\[\]"'
	job_signal closer TERM
	wait_for job_ended closer
	exits 1 rdsctl sock show port 4000
}

only_printable()
{
	! LC_ALL=C grep -q '[^ -~]' <<<"$OUT" || fail "raw bytes in: ${OUT@Q}"
}

outside_text_stays_text()
{
	local name=$'a\e[2J"\\\n\xff\x9b' shown='a\x1b[2J"\x5c\x0a\xff\x9b'

	ln -s "$TEST_DIR/rds_talk" "$CASE_DIR/$name"
	job_start odd a "$CASE_DIR/$name" "$A4" "$B4" "$TOS" ping pause
	reached odd end
	rdma dev set "$RDS_RXE" name "$name"
	defer rdma dev set "$name" name "$RDS_RXE"

	exits 0 eval 'rdsctl sock && rdsctl dev && rdsctl conn show tos "$TOS"'
	only_printable
	assert "$(grep -cF "$shown" <<<"$OUT") == 3"
	exits 0 eval 'rdsctl -j sock && rdsctl -j dev'
	only_printable
	holds '[.[0][0].processes[0].name, .[1][0].name] == [$shown, $shown]' \
		--slurp --arg shown "$shown"
	exits 0 rdsctl stats -P
	only_printable
	grep -qF 'links{device="a\\x1b[2J\"\\x5c\\x0a\\xff\\x9b"} ' <<<"$OUT" ||
		fail "the label is not escaped: $OUT"
}

counts()
{
	local label='[a-z_]+="[^"]*"' names

	talk a ping reset ping
	exits 0 rdsctl -j stats
	names=$(rds_info counters | cut -d ' ' -f 1)
	holds "keys_unsorted == (\$names | split(\"\\n\")) and
	       .drop_reset == $(rds_info counters drop_reset) and .drop_reset > 0" \
		--arg names "$names"
	exits 0 rdsctl stats
	[[ $OUT == *drop_reset* && $OUT != *drop_oversize* ]] || fail "$OUT"
	exits 1 rdsctl stats 'none_*'

	exits 0 rdsctl stats -P
	says "$OUT" 'rds_drops_total\{reason="reset"\} [1-9]'
	says "$OUT" 'rds_connections\{transport="rdma",state="up"\} [1-9]'
	says "$OUT" $'# TYPE rds_link_up_total counter\nrds_link_up_total [1-9]'
	! grep -vE "^# (HELP|TYPE) rds_|^rds_[a-z0-9_]+(\{$label(,$label)*\})? [0-9.]+$" \
		<<<"$OUT" || fail "those lines are not in the format"
	! cut -d ' ' -f 1-3 <<<"$OUT" | sort | uniq -d | grep . || fail "repeated"
}

# pings_and_measures: from b, whatever modules it has.
pings_and_measures()
{
	exits 0 on b rdsctl -j ping -c 3 -i 0.01 -W "$RDS_WAIT" "$A4"
	holds '.sent == 3 and .received == 3 and .local == $b and .transport == "rdma" and
	       0 < .min_us and .min_us <= .mean_us and .mean_us <= .max_us'
	expect_rise recv_ping '>= 3'

	job_start server a rdsctl bench -l "$A4"
	job_expect server '^listening'
	counters_mark a
	exits 0 on b rdsctl -j bench -s 1000 -T 0.2 -W "$RDS_WAIT" "$A4"
	# Two more frame the measurements.
	holds ".latency.round_trips + .stream.datagrams + 2 == $(rise recv_delivered) and
	       .latency.median_us > 0 and .stream.bytes_per_s > 0"
	job_signal server TERM
}

on_mainline()
{
	mainline_on_b
	pings_and_measures
	exits 3 on b rdsctl conn
	says "$ERR" 'no netlink interface'
}

# Each of its requests would hold the server up for a second.
bench_outlives_a_bad_client()
{
	job_start server a rdsctl bench -l -Q "$TOS" "$A4"
	job_expect server '^listening'
	job_signal server STOP
	talk_start bad b "open rcvbuf=4096" "pause at=open" \
		"send port=18635 text=E count=1000" "ping from=4001" pause
	reached bad open
	talk a "fill len=1000 error=ENOBUFS"
	resume bad open
	reached bad end
	job_signal server CONT
	job_expect server 'cannot answer'
	exits 0 on b rdsctl bench -m latency -T 0.01 -W "$RDS_WAIT" -Q "$TOS" "$A4"
	job_signal server TERM
}

gets_no_answer()
{
	talk a "ping tos=0"
	exits 1 rdsctl bench -W 0.2 -I "$A4" "$B4"
	says "$ERR" 'does "rdsctl bench -l" run there'
	setting b rds.ping_enable 0
	exits 1 rdsctl ping -c 2 -i 0.01 -W 0.1 -I "$A4" "$B4"
	says "$OUT" 'no reply .* seq=2.*2 sent, 0 received'

	job_start pinger a rdsctl ping -i 60 -I 127.0.0.1 127.0.0.1
	job_expect pinger '^reply from'
	job_signal pinger INT
	job_wait pinger
	job_expect pinger '^1 sent, 1 received'
}

# Each form must choose the one connection, and no other.
takes_what_ip_takes()
{
	local words hex id

	talk a ping "ping from=4001 tos=$((TOS + 100))"
	rdsctl ping -c 1 -W "$RDS_WAIT" -Q "$TOS" "[$B6]" >/dev/null
	printf -v hex 0x%x "$TOS"
	[[ $(rdsctl -j conn show peer "$B4" tos "$TOS") =~ \"id\":([0-9]+) ]]
	id=${BASH_REMATCH[1]}
	for words in "con list $B4 state UP" "-4 c s dst ${B4%.*}/24 up" \
		     "connections to [::ffff:$B4] dev $RDS_RXE tr IB"; do
		# shellcheck disable=SC2086 # several words
		exits 0 rdsctl -json $words tos "$hex"
		says "$OUT" "^\[\{\"id\":$id,"
		[[ $OUT != *\"id\"*\"id\"* ]] || fail "rdsctl $words: $OUT"
	done
	exits 1 rdsctl conn show tos "$TOS" state down

	printf '%s node-b\n' "$B4" "$B6" >"$CASE_DIR/hosts"
	exits 0 unshare -m sh -c "mount --bind $CASE_DIR/hosts /etc/hosts &&
				  rdsctl -br conn show peer node-b tos $TOS"
	says "$OUT" " $B4 .* $B6 "

	exits 0 rdsctl ping -c 1 -W "${RDS_WAIT}s" -t RDMA -s 8k -Q "$hex" -I "$RDS_DEV" \
		"[${BLL%\%*}]"
	says "$OUT" "ping to $BLL from fe80:.*%$RDS_DEV over rdma, 8192 bytes.*1 received"
	exits 0 rdsctl stat show 'LINK_UP'
	says "$OUT" 'link_up +[1-9]'
	exits 2 rdsctl ping "${B4%.*}.255"
	says "$ERR" 'is a broadcast'
	exits 2 rdsctl s
	says "$ERR" 'could be'
}

refuses_bad_commands()
{
	local words

	talk a ping
	for words in "" bogus "conn reset" "conn reset all tos 1" "conn reset peer" \
		     "conn reset peer $B4/33" "conn reset tos -1" "conn show state bogus" \
		     "conn show kind bogus" "sock show kind unproven" \
		     "sock show state up" "stats -j -P" "ping -c 0 $B4" "ping $B4 $B4" \
		     "doctor ${BLL%\%*}" "bench -s 1048577 $B4" "conn -x" \
		     "conn reset 192.0.2" "ping $B4:4000" "ping -s 8.000 $B4"; do
		# shellcheck disable=SC2086 # several words
		exits 2 rdsctl $words
		[[ $ERR && ! $OUT ]] || fail "rdsctl $words printed: $OUT"
	done
	expect_rise drop_reset '== 0'
	exits 3 eval 'rdsctl conn >/dev/full'
}

colours_a_terminal()
{
	talk a ping
	exits 0 env TERM=xterm script -qec "rdsctl conn" /dev/null
	[[ $OUT == *$'\e[32mup\e[0m'* ]] || fail "no colour in: ${OUT@Q}"
	exits 0 env TERM=xterm NO_COLOR=1 script -qec "rdsctl conn" /dev/null
	[[ $OUT != *$'\e'* ]] || fail "colour in: ${OUT@Q}"
}

B_MODULES=$(on b rds_loaded)

add_case "conn show: a link, and filters" shows_a_link
add_case "conn show: the lanes of TCP" shows_lanes
add_case "conn show: a peer of ours is privileged" shows_the_kind ours privileged
add_case "conn show: mainline is unproven" shows_the_kind stock unproven
add_case "conn show: so is the last release" shows_the_kind release unproven
add_case "conn show: unacknowledged data, to a legacy peer" shows_what_waits_for_an_ack
add_case "a parked connection, and unpark" parks_and_unparks
add_case "a failure outlives its connection, within bounds" remembers_failures
add_case "a reset needs CAP_NET_ADMIN over the namespace" reset_needs_privilege
add_case "resets under a checked stream lose nothing" resets_lose_nothing rdma
add_case "nor over TCP" resets_lose_nothing tcp
add_case "monitor, until the module goes" monitor_ends_with_the_module
add_case "sock show: owner, queues and congestion" shows_sockets
add_case "sock show: one that lingers" shows_a_lingering_socket
add_case "outside text stays text" outside_text_stays_text
add_case "stats, for Prometheus too" counts
add_case "ping and bench" pings_and_measures
add_case "ping and bench on mainline's modules" on_mainline
add_case "bench outlives a client that does not read" bench_outlives_a_bad_client
add_case "ping and bench without an answer" gets_no_answer
add_case "what a user of ip types" takes_what_ip_takes
add_case "bad commands do nothing" refuses_bad_commands
add_case "colour on a terminal" colours_a_terminal
run_cases faults
