#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The limits and refusals of each driver.
# shellcheck disable=SC2031

source "$(dirname "$0")/../lib/lib_strict.sh"

# direct PROFILE STEP...
direct()
{
	play "$1"
	operate "${@:2}"
}

queue_pair_waits()
{
	[[ $(rdma resource show qp) == *"type RC state INIT"* ]]
}

unanswered()
{
	play qedr
	ip neighbour add "${SPARE[0]}" lladdr 02:00:00:00:00:77 dev "$RDS_DEV"
	defer ip neighbour del "${SPARE[0]}" dev "$RDS_DEV"
	job_start caller a rds_talk "$A4" "${SPARE[0]}" 0 send pause
	wait_for queue_pair_waits
	wait_for rose drop_timeout '>= 1'
	rxe_remove
	rxe_add
	expect_rise ib_device_stuck '== 0'
}

# declined PROFILE REASON
declined()
{
	local log

	need_rdsctl
	play "$1"
	! rds_ping "$A4H" "$A4" || fail "the device serves"
	log=$(dmesg)
	assert "$(grep -c "$RDS_RXE is not used: .*$2" <<<"${log##*"$CASE_DIR"}") == 1"
	[[ $(rdsctl dev) == *"$2"* ]] || fail "rdsctl dev gives no reason"
	log=$(rdsctl doctor -I "$A4H" "$A4") || :
	[[ $log == *"$2"* ]] || fail "rdsctl doctor gives no reason: $log"
}

# service PROFILE TOS LEVEL: what both ends tell the driver.
service()
{
	play "$1"
	stream a "$A4H" a "$A4" -q "$2" -n 1 -m 100
	assert "$(grep -cx "sl=$3 traffic_class=$2" $STATE/queue_pairs) == 2"
}

# qualify PROFILE BOUNCE STATUS REGEX: "rdsctl selftest" of the regions.
qualify()
{
	local report status=0

	need_rdsctl
	play "$1" "$2"
	job_start server a rdsctl selftest -l "$A4"
	job_expect server '^listening'
	report=$(rdsctl selftest -T 0.01 -W "$RDS_WAIT" -t rdma -m write,read,protection \
		 -I "$A4H" "$A4") || status=$?
	[[ $status == "$3" && $report =~ $4 ]] || fail "status $status: $report"
}

add_case "mlx5, bounced: datagrams and use-once regions" bounced mlx5 use-once
add_case "qedr, bounced: datagrams and use-once regions" bounced qedr use-once add-once
add_case "irdma, bounced: datagrams and use-once regions" bounced irdma use-once add-once
add_case "hns_hip08, bounced: datagrams" bounced hns_hip08
add_case "hns_hip08: no region" no_region hns_hip08 0
add_case "mlx5, bounced: the selftest passes" qualify mlx5 1 0 'ok +rdma protection'
add_case "hns_hip08: the selftest skips regions" \
	qualify hns_hip08 0 5 'skip +rdma write .*region is not supported'
add_case "vmw_pvrdma: and large ones" qualify vmw_pvrdma 0 5 'skip +rdma read .*too large'

# Only with the extensions off is an atomic left to the device.
plain=(add-once) none=(add-once)
((RDS_EXTENSIONS)) || plain=(add-once "lacks masked") none=(lacks "lacks masked")

for profile in mlx4 irdma bnxt_re hns qedr erdma ionic; do
	add_case "$profile: transfers, and atomics without masks" \
		direct $profile transfers freed "${plain[@]}"
done
for profile in mlx5 ocrdma; do
	add_case "$profile: transfers, and no atomics of its own" \
		direct $profile transfers freed "${none[@]}"
done
add_case "vmw_pvrdma: transfers of up to 500 KB, and atomics without masks" \
	direct vmw_pvrdma "transfers largest=500000" freed "${plain[@]}"

add_case "qedr: an unanswered request ends without a flush" unanswered
add_case "mana is declined" declined mana "no reliable connections"
add_case "efa is declined" declined efa "no verbs for the kernel"
add_case "a type of service is the traffic class and priority" service mlx5 110 6
add_case "hns, which refuses a higher level, is given none" service hns 110 6
run_cases strict
