#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# check-kernel.sh KDIR: print the modules that can be built for that kernel, or
# fail and say in one line why there are none.
set -eu

kdir=$1
config=$kdir/include/config/auto.conf
utsrelease=$kdir/include/generated/utsrelease.h

refuse()
{
	echo "rds-ng: $*" >&2
	exit 1
}

has()
{
	grep -qx "CONFIG_$1" "$config"
}

if [ ! -e "$kdir/Makefile" ] || [ ! -e "$config" ] || [ ! -e "$utsrelease" ]; then
	refuse "no kernel headers in $kdir: install them, or set KDIR"
fi
release=$(cut -d '"' -f 2 "$utsrelease")

printf '6.1\n%s\n' "${release%%[!0-9.]*}" | sort -CV ||
	refuse "Linux $release is too old: 6.1 or later is needed"
! has RDS=y ||
	refuse "Linux $release has RDS built in (CONFIG_RDS=y), so no module can replace it"
for option in MODULES INET; do
	has $option=y || refuse "Linux $release lacks CONFIG_$option"
done

echo net/rds/rds.ko
echo net/rds/tcp/rds_tcp.ko
if has INFINIBAND_ADDR_TRANS=y; then
	echo net/rds/rdma/rds_rdma.ko
fi
