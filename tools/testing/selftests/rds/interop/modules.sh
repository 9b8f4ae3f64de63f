#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Either set of modules can take the other's place on a running node.

source "$(dirname "$0")/../lib/lib.sh"

# switch_to ours|release|stock
switch_to()
{
	on b rds_switch "$1"
	stream a "$A4" b "$B4" -m 20000 -n "$(scaled 40 300 5000)"
}

first=$(on b rds_loaded)
[[ $first == ours ]] && order=(stock ours) || order=(ours "$first")
add_case "b switches to ${order[0]}" switch_to "${order[0]}"
add_case "b switches back to ${order[1]}" switch_to "${order[1]}"
need_modules
run_cases
