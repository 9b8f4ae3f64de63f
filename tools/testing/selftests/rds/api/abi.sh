#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The socket API, call by call, between two addresses of node a. Over TCP,
# rds_abi gives them two namespaces of its own.

ONE_HOST="rdma tcp"
source "$(dirname "$0")/../lib/lib_abi.sh"

fixtures="any $RDS_TRANSPORT"
[[ $RDS_TRANSPORT == tcp && $RDS_EXTENSIONS == 0 ]] || fixtures+=" remote"
abi_on_a "$fixtures" "$RDS_CASE"
