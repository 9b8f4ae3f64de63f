#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# A slow reader pushes back across the cable, and lets go again: ENOBUFS, a
# blocking send and CONG_UPDATE, while its other port flows. See rds_congest.c.

ONE_HOST="rdma tcp"
source "$(dirname "$0")/../lib/lib.sh"

add_case "IPv4, b is slow" slow_reader b "$B4" a "$A4"
add_case "IPv4, a is slow" slow_reader a "$A4" b "$B4"
add_case --needs short_scale "IPv6, b is slow" slow_reader b "$B6" a "$A6H"
add_case --needs short_scale "IPv6, a is slow" slow_reader a "$A6H" b "$B6"
run_cases
