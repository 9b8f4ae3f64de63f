#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# "rdsctl selftest" passes, reports a fault, and misses its server. The rest is in
# selftest_long.sh.

source "$(dirname "$0")/../lib/lib_selftest.sh"

# The modules are fresh, so any other setting is missing from rdsctl's defaults.
# Only a build with fault injection has fail_nth.
passes()
{
	serve
	selftest passed -t rdma -m datagrams,atomics
	results passed "rdma doctor, rdma datagrams, rdma atomics"
	holds ".hosts.local.address == \$a and .hosts.peer.address == \$b and
	       .hosts.peer.counters.recv_delivered >= .checks[1].sent and
	       all(.hosts[]; .adapter == \"$RDS_RXE\" and .interface == \"$RDS_DEV\" and
			     .mtu == $(<"/sys/class/net/$RDS_DEV/mtu") and .page_size >= 4096 and
			     (.settings | del(.[\"rds_rdma.fail_nth\"])) ==
			     {\"net.rds.failback_ms\": \"100\", \"net.rds.silence_ms\": \"60000\"})"
}

finds_corruption()
{
	serve "${TAMPERED[@]}" RDS_TAMPER=flip
	selftest failed -t tcp -m datagrams
	result tcp datagrams failed '^datagram [0-9]+ is corrupt: byte'
}

has_no_server()
{
	exits 1 "${SELFTEST[@]}" -t tcp "$B4"
	says "$OUT" 'FAIL +tcp +server +nothing listens.*skip +tcp +datagrams.*Verdict: failed; 1 passed'
}

add_case --needs extensions,rxe "two sound hosts pass" passes
add_case "a corrupt datagram fails" finds_corruption
add_case --needs extensions "without a server" has_no_server
run_cases faults
