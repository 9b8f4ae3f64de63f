#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# CPython's own tests of its RDS sockets, unmodified.

source "$(dirname "$0")/../lib/lib.sh"

: "${RDS_PYTHON:=/usr/bin/python3}"

unittests()
{
	local output

	output=$("$RDS_PYTHON" -m unittest -v \
		 test.test_socket.{BasicRDSTest,RDSTest} 2>&1) || fail "$output"
	echo "$output"
	# They skip when RDS does not work, and then end in "OK (skipped=N)".
	[[ $output == *"Ran "[1-9]*[[:space:]]OK ]] || fail "not all of them ran"
}

add_case "test_socket" unittests
run_cases
