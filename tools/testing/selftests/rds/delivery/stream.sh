#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Checked streams across the cable, both ways at once.

ONE_HOST="rdma tcp"
source "$(dirname "$0")/../lib/lib.sh"

count=$(scaled 40 300 3000)
mixed=(-n "$count" -m "$(scaled 20000 1048576 1048576)")

# A TOS of its own gives the same addresses another connection to set up.
again=(-q 1)

add_case "IPv4, a is lower and dials" stream a "$A4" b "$B4" "${mixed[@]}"
add_case "IPv4, a is higher and dials" stream a "$A4H" b "$B4" "${mixed[@]}"
add_case "IPv6, b is higher and dials" stream b "$B6" a "$A6" "${mixed[@]}"
add_case "IPv6, b is lower and dials" stream b "$B6" a "$A6H" "${mixed[@]}"
add_case "link-local, a is lower and dials" \
	stream a "$ALL" b "$BLL" "${mixed[@]}"
add_case "link-local, b is lower and dials" \
	stream b "$BLL" a "$ALLH" "${mixed[@]}"
add_case "IPv4, b is higher and dials" \
	stream b "$B4" a "$A4" "${mixed[@]}" "${again[@]}"
add_case "IPv6, a is higher and dials" \
	stream a "$A6H" b "$B6" "${mixed[@]}" "${again[@]}"
add_case "16 sockets" \
	stream a "$A4" b "$B4" -k 16 -m 20000 -n $((count / 4))
add_case "empty datagrams" stream a "$A4" b "$B4" -s 0 -n $((count * 5))
add_case "1 MiB datagrams" \
	stream a "$A4" b "$B4" -s 1048576 -n "$(scaled 1 3 30)"
run_cases
