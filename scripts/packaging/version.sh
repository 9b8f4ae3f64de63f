#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# Print the version of the packages: the modules' own, less its "ng-".

sed -n 's/^#define RDS_VERSION\s*"ng-\(.*\)"$/\1/p' \
	"$(dirname "$0")/../../include/net/rds/transport.h" | grep .
