#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Both ways to install, and to remove, on node a. Both nodes start out stock.
#
# The guest's own /usr is read-only, so each case gets a writable overlay of the
# host's root as its system. installed.py sets the variables that name files.
# shellcheck disable=SC2317,SC2119 # cases are called by name; no fixture

# shellcheck source=../../../tools/testing/selftests/rds/lib/lib.sh
source "$(dirname "$0")/lib/lib.sh"

ROOT=/run/system/root
MODULES=/lib/modules/$(uname -r)
NAMES=(rds rds_rdma rds_tcp)

inside()
{
	chroot "$ROOT" env PATH=/usr/local/sbin:/usr/sbin:/usr/bin "$@"
}

new_system()
{
	local dir

	if [[ ! -e /sys/module/overlay ]]; then
		xz -dc "/host$OVERLAY" >/tmp/overlay.ko
		insmod /tmp/overlay.ko
	fi
	mkdir -p /run/system
	mount -t tmpfs tmpfs /run/system
	defer umount -l /run/system
	mkdir /run/system/{root,upper,work}
	mount -t overlay overlay "$ROOT" \
		-o lowerdir=/host,upperdir=/run/system/upper,workdir=/run/system/work
	for dir in /proc /sys /dev; do
		mount --bind "$dir" "$ROOT$dir"
	done
	mkdir -p "$ROOT/usr/lib/modules"
	mount -t tmpfs tmpfs "$ROOT/usr/lib/modules"
	cp -a "$MODULES" "$ROOT/usr/lib/modules"
	inside ln -s "$KDIR" "$MODULES/build"
	defer rds_switch stock
}

# modprobe_loads ours|stock
modprobe_loads()
{
	local name

	rds_unload
	inside modprobe -a rds_rdma rds_tcp
	for name in "${NAMES[@]}"; do
		[[ $(rds_loaded "$name") == "$1" ]] || fail "$name is not $1"
	done
}

# expect_installed PREFIX
expect_installed()
{
	local name transport version command

	version=ng-$(inside "$CLONE/scripts/packaging/version.sh")
	for name in "${NAMES[@]}"; do
		[[ $(inside modinfo -F version "$name") == "$version" ]] ||
			fail "modinfo: $name is not $version"
	done
	modprobe_loads ours
	for transport in rdma tcp; do
		inside rdsctl ping -c 3 -W 30 -t "$transport" -I "$A4" "$B4"
	done

	# The unit's own command, on the file as it is shipped.
	command=$(sed -n 's/^ExecStart=//p' "$ROOT$1/lib/systemd/system/rds-endpoints.service")
	inside sh -c "${command:?}"
}

expect_removed()
{
	local left

	modprobe_loads stock
	left=$(find /run/system/upper/{usr,etc} "$ROOT/usr$MODULES" -type f \
		-path '*rds*' ! -path '*/kernel/net/rds/*')
	[[ -z $left ]] || fail "left behind: $left"
	rds_ping "$A4" "$B4"
}

from_source()
{
	new_system
	inside make -s -C "$CLONE" install KDIR="$KDIR"
	expect_installed /usr/local
	inside make -s -C "$CLONE" uninstall
	expect_removed
}

from_packages()
{
	new_system
	inside sh -c "dpkg --no-triggers -i $DEBS/dkms_*.deb"
	inside sh -c "dpkg --no-triggers -i $DEBS/rds*.deb" || {
		cat "$ROOT"/var/lib/dkms/rds-ng/*/build/make.log
		false
	}
	expect_installed /usr
	[[ $(inside modinfo -F signer rds) == DKMS* ]] || fail "DKMS did not sign"
	inside dpkg --no-triggers --purge rds-ng-dkms rdsctl
	expect_removed
}

add_case "make install and make uninstall" from_source
add_case "the packages, through DKMS" from_packages
run_cases
