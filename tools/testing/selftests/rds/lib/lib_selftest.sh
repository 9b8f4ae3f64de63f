# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2031,SC2034
# For tests of "rdsctl selftest", whose client runs on node a.

source "$(dirname "${BASH_SOURCE[0]}")/lib_rdsctl.sh"

# To be followed by RDS_TAMPER=MODE; see progs/tamper.c.
TAMPERED=(env "LD_PRELOAD=$TEST_DIR/rds_tamper.so")

# serve [WRAPPER...]: on b. A slow guest must not make the connection move.
serve()
{
	only_planned_moves
	job_start server b "$@" rdsctl selftest -l "$B4"
	job_expect server '^listening'
}

SELFTEST=(rdsctl selftest -T 0.01 "${PATIENT[@]}" -I "$A4")

# concludes VERDICT COMMAND...: leaves the report in OUT.
concludes()
{
	local -A status=([passed]=0 [failed]=1 [incomplete]=5)

	exits "${status[$1]}" "${@:2}" -j
	# shellcheck disable=SC2016 # for jq
	holds '.verdict == $verdict and .passed + .failed + .skipped == (.checks | length)' \
		--arg verdict "$1"
}

# selftest VERDICT OPTION...: on this case's connection.
selftest()
{
	concludes "$1" "${SELFTEST[@]}" -Q "$TOS" "${@:2}" "$B4"
}

# result TRANSPORT CHECK RESULT [REGEX]: the report in OUT has that.
result()
{
	holds "any(.checks[]; .transport == \"$1\" and .name == \"$2\" and
			      .result == \"$3\" and (.text | test(\$text)))" --arg text "${4-}"
}

# results RESULT "TRANSPORT CHECK, ...": just these have it.
results()
{
	holds "[.checks[] | select(.result == \"$1\") | .transport + \" \" + .name] |
	       join(\", \") == \"$2\""
}
