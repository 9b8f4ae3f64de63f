#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Every check of "rdsctl selftest": that it passes, that it can fail, and when it is skipped.

source "$(dirname "$0")/../lib/lib_selftest.sh"

passes_all()
{
	serve
	selftest passed -T 0.5
	holds '.passed == 22 and
	       ([.checks[] | select(.served == false) | .transport + " " + .name] ==
		["rdma write", "rdma read", "rdma protection"]) and
	       all(.checks[] | select(.name == "latency"); .latency.median_us > 0) and
	       all(.checks[] | select(.name == "rate"); .tx_bytes_per_s > 0 and .rx_bytes_per_s > 0)'
	holds '.hosts.local.counters | .drop_reset >= 6 and .cong_send_error >= 2 and
				       .send_rdma_failed == 6'
}

over_ipv6_in_text()
{
	only_planned_moves
	job_start server b rdsctl selftest -l -P 4000 "$B6"
	job_expect server '^listening'
	exits 0 rdsctl selftest -T 0.01 "${PATIENT[@]}" -m write,reset "[$B6]:4000"
	says "$OUT" "adapter +$RDS_RXE +$RDS_RXE.*net.rds.silence_ms +60000 +60000.*"
	says "$OUT" 'ok +rdma +write.*ok +tcp +reset.*RISEN.*Verdict: passed; 6 passed'
}

# finds_tampering MODE CHECK REGEX: at the server, and then at the client.
finds_tampering()
{
	serve "${TAMPERED[@]}" "RDS_TAMPER=$1"
	selftest failed -t rdma -m "$2,latency"
	results failed "rdma $2"
	result rdma "$2" failed "$3"

	job_start honest b rdsctl selftest -l -P 4000 "$B4"
	job_expect honest '^listening'
	concludes failed "${TAMPERED[@]}" "RDS_TAMPER=$1" "${SELFTEST[@]}" -Q "$TOS" -t rdma \
		-m "$2" "$B4:4000"
	result rdma "$2" failed "$3"
}

# The connection works, over TCP.
rdma_is_blocked()
{
	serve
	defer on b port_restore
	on b port_block_rdma
	selftest failed -m datagrams
	result rdma doctor failed 'fallback: it runs on'
	result rdma datagrams skipped
	result tcp datagrams passed
}

is_streaming()
{
	rose copy_to_user '> 100000'
}

# disturbed OPTION...: start a long check, and return once it is under way.
disturbed()
{
	job_start client a "${SELFTEST[@]}" -j -Q "$TOS" -t rdma -m datagrams,latency "$@" "$B4"
	wait_for is_streaming
}

client_has_failed()
{
	wait_for job_ended client
	OUT=$(job_output client | tail -n 1)
	holds '.verdict == "failed"'
}

rdma_fails_midway()
{
	serve
	setting a rds.silence_ms 100
	disturbed -T 30 -W 20
	defer on b port_restore
	on b port_block_rdma
	client_has_failed
	result rdma datagrams failed 'the link did not last'
	result rdma latency failed 'spare path'
}

server_dies_midway()
{
	serve
	disturbed -T 60 -W 10
	job_signal server KILL
	client_has_failed
	result rdma datagrams failed 'nothing has come for 10s'
	result rdma latency failed 'no answer from port'
}

a_call_hangs()
{
	serve
	concludes failed "${TAMPERED[@]}" RDS_TAMPER=hang "${SELFTEST[@]}" -W 5 -t tcp \
		-m datagrams,atomics "$B4"
	result tcp datagrams failed 'has not ended in 40s'
	result tcp atomics passed
}

# spares_others NODE: a socket there shares the connection.
spares_others()
{
	serve
	talk_start other "$1" ping pause
	reached other end
	selftest incomplete -t rdma -m reset,protection
	result rdma reset skipped 'another program.*-Q'
	result rdma protection skipped 'another program.*-Q'
	selftest passed -t rdma -m reset,protection -Q $((TOS + 100))
	exits 0 rdsctl -j conn show local "$A4" peer "$B4" tos "$TOS"
	holds '.[0].reconnects == 0 and .[0].state == "up"'
}

without_privilege()
{
	serve "${NOBODY[@]}"
	setting a core.wmem_max 212992
	concludes incomplete "${NOBODY[@]}" "${SELFTEST[@]}" -Q "$TOS" -t rdma "$B4"
	results skipped "rdma large, rdma reset"
	result rdma large skipped wmem_max
	result rdma reset skipped CAP_NET_ADMIN
}

without_pinning()
{
	serve prlimit --memlock=0 "${NOBODY[@]}"
	selftest incomplete -t rdma -m write
	result rdma write skipped '^at the peer: .*pinned memory'
}

peer_has_no_tcp()
{
	defer on b rds_reload
	on b rmmod rds_tcp
	serve
	selftest incomplete -m latency
	results skipped "tcp all"
	selftest failed -t tcp -m latency
	result tcp doctor failed 'no_listener'
	on b test ! -e /sys/module/rds_tcp
}

with_mainline()
{
	local rdma="rdma atomics, rdma reset, rdma protection"

	mainline_on_b
	job_start server b rdsctl selftest -l "$B4"
	job_expect server '^listening'
	selftest incomplete
	results skipped "$rdma, tcp write, tcp read, ${rdma//rdma/tcp}"
	result rdma reset skipped "the peer runs mainline's"

	job_start ours a rdsctl selftest -l "$A4"
	job_expect ours '^listening'
	concludes incomplete on b rdsctl selftest -T 0.01 "${PATIENT[@]}" -t rdma -m read,reset "$A4"
	result rdma read passed
	result rdma reset skipped "this host runs mainline's"
}

with_the_last_release()
{
	on b rds_module_dir release &>/dev/null || skip "b lacks the last release"
	without_rds b
	on b rds_load release
	job_start server b rdsctl selftest -l "$B4"
	job_expect server '^listening'
	selftest incomplete
	results skipped "tcp write, tcp read, tcp atomics, tcp protection"
}

bad_requests()
{
	serve
	talk a "send port=18636 text={" 'send port=18636 text={"step":"request"}' \
		'send port=18636 text={"step":"request","selftest":1,"ports":7,"name":[]}' \
		'send port=18636 text={"step":"request","selftest":1,"name":"\u001b"}' ping
	selftest passed -t tcp -m latency
}

outside_text_stays_text()
{
	serve "${TAMPERED[@]}" RDS_TAMPER=escape
	exits 1 "${SELFTEST[@]}" -t tcp -m latency "$B4"
	says "$OUT" 'FAIL +tcp +server .*garbled'
	[[ $OUT != *$'\e'* ]] || fail "an escape in: ${OUT@Q}"
}

refuses_bad_commands()
{
	local words

	for words in "" "-m bogus $B4" "-m read, $B4" "-T 601 $B4" "-W 0 $B4" "$B4 $B4" \
		     "-l -t tcp $A4" "-A $B4"; do
		# shellcheck disable=SC2086 # several words
		exits 2 rdsctl selftest $words
		[[ $ERR && ! $OUT ]] || fail "rdsctl selftest $words printed: $OUT"
	done
}

without_rds_here()
{
	without_rds a
	concludes failed "${SELFTEST[@]}" "$B4"
	results skipped "rdma all, tcp all"
}

need_extensions
add_case "every check passes, on both transports" passes_all
add_case --needs rxe "over IPv6, in text" over_ipv6_in_text
add_case "finds a corrupt datagram" finds_tampering flip large 'is corrupt'
add_case "finds a lost one" finds_tampering drop datagrams 'a loss'
add_case "finds a duplicate" finds_tampering double reset 'a duplicate'
add_case "finds one that congestion has spoilt" finds_tampering flip congestion 'is wrong'
add_case "finds a short write" finds_tampering short write 'write of 256 bytes, byte 255'
add_case "finds a short read" finds_tampering short read 'read of 256 bytes, byte 255'
add_case "finds a wrong sum" finds_tampering add atomics 'after a compare-and-swap'
add_case "finds a region that is open" finds_tampering open protection 'read-only|"moved" has come'
add_case "RDMA that does not work is not hidden by TCP" rdma_is_blocked
add_case "nor RDMA that fails midway" rdma_fails_midway
add_case "the server dies midway" server_dies_midway
add_case "a call that never returns" a_call_hangs
add_case "spares the connection of a program here" spares_others a
add_case "and that of a program at the peer" spares_others b
add_case "without privilege" without_privilege
add_case "without pinned memory" without_pinning
add_case "a peer without TCP" peer_has_no_tcp
add_case "with mainline's modules" with_mainline
add_case "with the last release" with_the_last_release
add_case "the server outlives bad requests" bad_requests
add_case "a server cannot steer the terminal" outside_text_stays_text
add_case "bad commands" refuses_bad_commands
add_case "without RDS" without_rds_here
run_cases faults
