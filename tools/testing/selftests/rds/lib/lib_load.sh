# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2031
# For tests that search rather than probe: the exerciser, injection and soak.

source "$(dirname "${BASH_SOURCE[0]}")/lib_faults.sh"

: "${RDS_SEED:=$SRANDOM}"	# repeats a run

has_transport()
{
	on_both test -e "/sys/module/rds_$1"
}

# Print the transports that both nodes have loaded.
transports()
{
	local name

	for name in rdma tcp; do
		! has_transport $name || echo $name
	done
}

# over TRANSPORT COMMAND...: a case that must leave no page pinned.
over()
{
	local node

	has_transport "$1" || skip "rds_$1 is not loaded"
	RDS_TRANSPORT=$1
	for node in a b; do
		defer on $node rds_pins "$(on $node rds_pins)"
	done
	"${@:2}"
}

# exercise_start NAME PORT: on both nodes, as the jobs NAME.a and NAME.b.
exercise_start()
{
	local command=(rds_exercise -s "$RDS_SEED" -p "$2")

	job_start "$1.a" a "${command[@]}" "$A4" "$B4" "$A6" "$B6" "$ABSENT"
	job_start "$1.b" b "${command[@]}" "$B4" "$A4" "$B6" "$A6" "$ABSENT"
	job_expect "$1.a" '^ready' && job_expect "$1.b" '^ready'
}

exercise_stop()
{
	local job

	for job in "$1".{a,b}; do
		! job_running "$job" || job_signal "$job" USR1
	done
	job_wait "$1".{a,b}
	grep -h '^done' "$CASE_DIR/$1".{a,b}
}
