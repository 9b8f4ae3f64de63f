#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# CPython's own tests of its RDS sockets, unmodified.

ONE_HOST=tcp
source "$(dirname "$0")/../lib/lib.sh"

: "${RDS_PYTHON:=/usr/bin/python3}"

unittests()
{
	local output

	output=$("$RDS_PYTHON" -m unittest -v \
		 test.test_socket.{BasicRDSTest,RDSTest} 2>&1) || {
		[[ $output != *"No module named"* && $output != *"$RDS_PYTHON: No such file"* ]] ||
			skip "CPython's test suite is not installed"
		fail "$output"
	}
	echo "$output"
	# They skip when RDS does not work, and then end in "OK (skipped=N)".
	[[ $output == *"Ran "[1-9]*[[:space:]]OK ]] || fail "not all of them ran"
}

add_case "test_socket" unittests
run_cases
