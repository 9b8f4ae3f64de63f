#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# What operators see of failover, and how they steer it. One cable is enough: it has
# a path over RDMA and one over TCP, and node a has a second address on it.
# shellcheck disable=SC2016,SC2031

source "$(dirname "$0")/../lib/lib_rdsctl.sh"

adds_and_deletes()
{
	defer rdsctl endpoint flush
	exits 0 rdsctl endpoint add "$A4H"
	exits 0 rdsctl e A "[$A6H]/64" BACK tr roce
	exits 0 rdsctl -j endpoint
	holds "map([.local, .transports, .backup, .drained, .absent]) | sort ==
	       [[\"$A4H\", [\"rdma\", \"tcp\"], false, [], false],
		[\"$A6H\", [\"rdma\"], true, [], false]]"

	exits 0 rdsctl endpoint add "::ffff:$A4H" transport tcp backup
	exits 0 rdsctl endpoints delete "$A6H"
	exits 0 "${NOBODY[@]}" rdsctl endpoint ls
	says "$OUT" "^LOCAL [A-Z ]*.$A4H +tcp +yes +- +present\$"
	exits 1 rdsctl endpoint del "$A6H"
	says "$ERR" "$A6H: .*no endpoint"

	# The owner of a namespace has a table of its own.
	exits 0 unshare -Urn sh -c "ip link set lo up && ip address add $ABSENT dev lo &&
				    rdsctl endpoint add $ABSENT && rdsctl endpoint"
	[[ $OUT == *$ABSENT* && $OUT != *$A4H* ]] || fail "in a namespace: $OUT"
}

refuses_bad_changes()
{
	local words

	for words in "endpoint add" "endpoint $A4" "endpoint add $A4:4000" "path drain" \
		     "endpoint add $A4 transport" "endpoint add $A4 transport loopback" \
		     "endpoint add $RDS_DEV" "endpoint del $A4 backup" \
		     "path drain $A4 backup" "-A path drain $A4" "endpoint load $CASE_DIR/none"; do
		# shellcheck disable=SC2086 # several words
		exits 2 rdsctl $words
		[[ $ERR && ! $OUT ]] || fail "rdsctl $words printed: $OUT"
	done
	for words in "endpoint add" "path drain"; do
		# shellcheck disable=SC2086 # several words
		{
			exits 3 rdsctl $words "$B4"
			says "$ERR" "$B4: .*not local"
			exits 3 rdsctl $words 224.0.0.1
			says "$ERR" 'multicast'
			exits 4 "${NOBODY[@]}" rdsctl $words "$A4"
			says "$ERR" 'needs CAP_NET_ADMIN'
		}
	done
	exits 3 rdsctl endpoint add "$ALL"
	says "$ERR" 'link-local'
	exits 2 unshare -n rdsctl endpoint load <(seq -f "$RDS_ABSENT.0.%g" 9)
	says "$ERR" ":9: $RDS_ABSENT.0.9: there is room for 8 endpoints"
	exits 4 unshare -Ur rdsctl endpoint del "$A4"
	exits 4 unshare -Ur rdsctl path resume "$A4"
	exits 1 rdsctl path resume "$A4"
	[[ $(rdsctl -j endpoint) == "[]" ]] || fail "something has changed"
}

# The file is as an editor on Windows saves it, and its last line has no end.
loads_a_file()
{
	local file=$CASE_DIR/endpoints first

	defer rdsctl endpoint flush
	printf '\xef\xbb\xbf%s # port 1\r\n\r\n%s bakcup\r\n224.0.0.1\r\n\t%s\tbackup' \
		"$A4H" "$A4" "$A6H" >"$file"
	exits 2 rdsctl endpoint load "$file"
	says "$ERR" "^rdsctl: $file:3: unknown word \"bakcup\".*$file:4: 224.0.0.1: .*multicast"
	exits 0 rdsctl -j endpoint
	holds "map([.local, .backup]) | sort == [[\"$A4H\", false], [\"$A6H\", true]]"
	first=$OUT

	exits 0 eval 'sed 3,4d "$file" | rdsctl endpoint load -'
	[[ ! $ERR && $(rdsctl -j endpoint) == "$first" ]] || fail "a second load: $ERR"
}

endpoint_without_address()
{
	defer rdsctl endpoint flush
	exits 1 rdsctl endpoint load - <<<"$ABSENT"
	says "$ERR" "-:1: $ABSENT is not on this host"
	finds endpoint_gone doctor "${PATIENT[@]}"
	says "$OUT" "$ABSENT is no address of this host"

	ip address add "$ABSENT/32" dev lo
	defer ip address del "$ABSENT/32" dev lo
	exits 0 rdsctl endpoint
	says "$OUT" "$ABSENT .* present"
}

drains_under_a_stream()
{
	local way="$A4 -> $B4" labels="local=\"$A4\",peer=\"$B4\",transport=\"rdma\",tos=\"$TOS\""

	only_planned_moves
	job_start events a rdsctl -j monitor tos "$TOS"
	job_start lines a rdsctl monitor tos "$TOS"
	job_expect events '"listening"'
	job_expect lines ' listening$'
	stream_start load a "$A4" b "$B4" -q "$TOS" -m 2000
	stream_flowing load
	wait_for path_is standby transport tcp

	drain "$A4" transport rdma
	says "$OUT" "^$A4 over rdma is drained"
	stream_flowing load
	is_up || fail "RDS_INFO does not show it as connected"
	exits 0 rdsctl -j path show "$B4" tos "$TOS"
	holds 'map([.transport, .home, .drained, .role == "active"]) ==
	       [["rdma", true, true, false], ["tcp", false, false, true]] and
	       all(.local == $a and .peer == $b and .lane == 0 and .tx_bytes > 0 and .rx_msgs > 0)'
	exits 0 rdsctl -j conn show tos "$TOS"
	holds '.[0] | .state == "up" and .transport == "rdma" and .on_fallback and .moves == 1 and
	       .device == $device and .qpn == null and .faults == 0 and
	       .last_move.pause_us == .pause_us and (.paths | length) == 2' --arg device "$RDS_DEV"
	exits 0 rdsctl conn show tos "$TOS"
	says "$OUT" "path $way rdma \(home,drained\): .*path $way tcp: active, up, rtt [0-9.]+ms"
	says "$OUT" "sent [1-9].* ago: moved from $way rdma to $way tcp: drained"
	exits 0 rdsctl stats -P
	says "$OUT" "rds_peer_on_fallback\{$labels\} 1.*rds_peer_moves_total\{$labels\} 1"
	says "$OUT" "rds_last_move_pause_seconds\{$labels,reason=\"drained\"\} [0-9]"
	says "$OUT" "rds_path_active\{$labels,lane=\"0\",[^}]*path_transport=\"tcp\"\} 1"
	job_expect lines "lane 0: moved from $way rdma to $way tcp: drained \(.*\), paused [0-9.]+ms"

	exits 0 rdsctl path resume "$A4"
	job_expect events '"move".*"preferred"'
	stream_flowing load
	stream_stop load
	OUT=$(grep '"event":"move"' "$CASE_DIR/events")
	holds 'map([.from.transport, .to.transport, .reason]) ==
	       [["rdma", "tcp", "drained"], ["tcp", "rdma", "preferred"]] and
	       all(.to.peer == $b and .pause_us > 0)' --slurp
}

monitor_follows_the_fallback()
{
	only_planned_moves
	defer on b rds_reload
	on b rmmod rds_rdma
	job_start events a rdsctl -j monitor tos "$TOS"
	job_expect events '"listening"'
	talk_start writer a ping "pause at=up" ping pause
	reached writer up
	job_expect events '"state":"up"'

	exits 0 rdsctl conn reset peer "$B4" tos "$TOS"
	job_expect events '"previous_state":"up","state":"closing".*"reason":"reset"'
	resume writer up
	reached writer end
	wait_for told_up_twice
	OUT=$(grep '"event":"state"' "$CASE_DIR/events")
	# The connection may have been reaped after the reset.
	holds 'all(.previous_state != .state) and
	       all(group_by(.id)[]; map(.previous_state) == ["idle"] + map(.state)[:-1])' --slurp
}

told_up_twice()
{
	(($(grep -c '"state":"up"' "$CASE_DIR/events") >= 2))
}

doctor_sees_a_drain()
{
	only_planned_moves
	finds healthy doctor "${PATIENT[@]}"
	checked standby .ok
	drain "$A4" transport rdma
	finds fallback:drained doctor "${PATIENT[@]}"
	says "$OUT" "rdsctl path resume.*it runs on $A4 -> $B4 tcp"
}

# The pair of endpoints is all that is left when both transports of home are drained.
moves_to_an_endpoint()
{
	only_planned_moves
	defer rdsctl endpoint flush
	rdsctl endpoint add "$A4H" backup transport tcp
	talk_start writer a ping "pause at=up" ping pause
	reached writer up
	wait_for path_is standby local "$A4H"
	drain "$A4"
	resume writer up
	reached writer end
	exits 0 rdsctl path show tos "$TOS" local "$A4H"
	says "$OUT" "FLAGS.[0-9]+ +0 +$A4H +$B4 +tcp +active +up .* $RDS_DEV +backup\$"
	exits 0 rdsctl endpoint
	says "$OUT" "$A4 +- +no +rdma,tcp +present"
}

one_path_only()
{
	setting a rds.tcp_fallback 0
	talk_start writer a ping "pause at=up" ping pause
	reached writer up
	finds healthy doctor "${PATIENT[@]}"
	exits 0 rdsctl conn show tos "$TOS"
	[[ $OUT != *"path "* ]] || fail "a lone path is listed: $OUT"

	defer rdsctl path resume "$RDS_DEV"
	exits 1 rdsctl path drain -W "$RDS_WAIT" "$RDS_DEV"
	says "$OUT" "stays on $A4 -> $B4 rdma: it has nowhere else to go.*$RDS_DEV is not empty"
	resume writer up
	reached writer end
}

standby_is_blocked()
{
	block_tcp
	finds no_standby doctor "${PATIENT[@]}"
	checked path '.ok == false and (.text | test("tcp is down"))'
}

add_case "endpoint: add, show and del" adds_and_deletes
add_case "bad changes do nothing, and are told why" refuses_bad_changes
add_case "endpoint load" loads_a_file
add_case "an endpoint without its address" endpoint_without_address
add_case --needs new_peer "a drain under a stream, in every view" drains_under_a_stream
add_case --needs new_peer "monitor follows a lane on its fallback" monitor_follows_the_fallback
add_case --needs new_peer "the doctor sees a drain" doctor_sees_a_drain
add_case --needs new_peer "a move to an endpoint" moves_to_an_endpoint
add_case "one path is healthy, and cannot be emptied" one_path_only
add_case --needs new_peer "no standby" standby_is_blocked
run_cases faults
