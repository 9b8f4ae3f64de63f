# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2119,SC2154
# The steps of lanes.py on node a.

# shellcheck source=../../../tools/testing/selftests/rds/lib/lib_paths.sh
source ./lib/lib_paths.sh

TRACING=/sys/kernel/tracing
# The tracepoint misses a spinlock's first waiter, and with two CPUs there is no other.
WAITS=(kprobes/spin_wait lock/contention_begin)
HISTOGRAM=hist:keys=common_pid,lock_addr,stacktrace:size=16384

prepare()
{
	paths_begin
	# A reader that lags would else congest its port, which is not what is measured.
	on_both sysctl -qw net.core.rmem_default=$((16 << 20))
	[[ -e $TRACING/kprobe_events ]] || mount -t tracefs none $TRACING
	echo 'p:spin_wait native_queued_spin_lock_slowpath lock_addr=%di' >$TRACING/kprobe_events
}

# Set BYTES to what b has received, and MS, just as it reports.
sample()
{
	local before

	before=$(job_value flow.2 bytes)
	while BYTES=$(job_value flow.2 bytes) && ((BYTES == before)); do
		job_running flow.2
		sleep 0.02
	done
	clock_read
}

# one_way ARGUMENT...: start a stream from a. Next to nothing comes back.
one_way()
{
	job_start flow.2 b rds_stream "$@" -w -g 2000 "$B4" "$A4"
	job_expect flow.2 '^ready'
	job_start flow.1 a rds_stream "$@" "$A4" "$B4"
}

both_ways()
{
	stream_start flow a "$A4" b "$B4" "$@"
}

# rate CABLES MBIT SECONDS LANES: four sockets. 0 lanes is the default.
rate()
{
	local bytes ms

	paths_setup
	# On so slow a cable, a short queue takes long enough to pass for silence.
	tune silence_ms=2000 "max_lanes=$4"
	on_both netem rate "$2mbit"
	on_both second netem rate "$2mbit"
	defer on_both netem rate 0
	(($1 == 1)) || endpoints
	one_way -k 4 -s 200
	(($1 == 1)) || await paths_are active "$FIRST_RDMA" "$SECOND_RDMA"
	stream_flowing flow
	sleep 5

	clock_start
	sample
	bytes=$BYTES ms=$MS
	sleep "$3"
	sample
	stream_stop flow
	echo "kbit=$(((BYTES - bytes) * 8 / (MS - ms)))"
}

# Give the two threads of each of a's sockets a CPU.
pin_sockets()
{
	local task n=0

	job_said flow.1 '^pid ([0-9]+)$'
	for task in $(printf '%s\n' "/proc/${BASH_REMATCH[1]}/task/"* | sort -V | tail -n +2); do
		taskset -pc $((n++ / 2)) "${task##*/}" >/dev/null
	done
}

# contention SECONDS one_way|both_ways [SETTING...]: print who has waited for which lock.
contention()
{
	local event sent

	paths_setup
	tune "${@:3}"
	"$2" -k 2 -s 64
	stream_flowing flow
	pin_sockets
	if [[ ${3-} != max_lanes=1 ]]; then
		await rose lane_changed '>= 1'
		[[ $2 == one_way ]] || await rose lane_changed '>= 1' b
	fi

	sent=$(job_value flow.1 sent)
	for event in "${WAITS[@]}"; do
		echo "$HISTOGRAM" >"$TRACING/events/$event/trigger"
	done
	sleep "$1"
	for event in "${WAITS[@]}"; do
		echo "$HISTOGRAM:pause" >>"$TRACING/events/$event/trigger"
	done
	echo "sent=$(($(job_value flow.1 sent) - sent))"
	stream_stop flow
	for event in "${WAITS[@]}"; do
		cat "$TRACING/events/$event/hist"
		echo "!$HISTOGRAM" >>"$TRACING/events/$event/trigger"
	done
}

# shellcheck disable=SC2034 # read by case_run
TEST_TMP=/tmp
