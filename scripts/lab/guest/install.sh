#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Both ways to install on node a, across a kernel upgrade. Both nodes start out stock.
#
# The guest's own /usr is read-only, so each case gets a writable overlay of the
# host's root as its system. The first boot installs, adds the kernel NEXT_KERNEL, and
# saves each system. installed.py brings them to a boot of that kernel, and sets the
# variables that name files.
# shellcheck disable=SC2317,SC2119 # cases are called by name; no fixture

# shellcheck source=../../../tools/testing/selftests/rds/lib/lib.sh
source "$(dirname "$0")/lib/lib.sh"

ROOT=/run/system/root
: "${DISKS:=/tmp/disks}"
NAMES=(rds rds_rdma rds_tcp)

inside()
{
	chroot "$ROOT" env PATH=/usr/lib/ccache:/usr/local/sbin:/usr/sbin:/usr/bin "$@"
}

# add_kernel RELEASE STOCK_MODULES KDIR: what Debian's image and headers put there.
add_kernel()
{
	local dir=$ROOT/usr/lib/modules/$1

	mkdir -p "$dir"
	cp -r "/host$2" "$dir/kernel"
	touch "$dir"/modules.{order,builtin,builtin.modinfo}
	ln -sfn "$3" "$dir/build"
}

# boot_system [NAME]: a new one, or that which was saved so.
boot_system()
{
	local dir

	if [[ ! -e /sys/module/overlay ]]; then
		xz -dcf "/host$OVERLAY" >/tmp/overlay.ko
		insmod /tmp/overlay.ko
	fi
	mkdir -p /run/system
	mount -t tmpfs tmpfs /run/system
	defer umount -l /run/system
	mkdir /run/system/{root,upper,work,modules}
	(($# == 0)) || tar -C /run/system --xattrs --xattrs-include='*' -xf "$DISKS/$1.tar"
	mount -t overlay overlay "$ROOT" \
		-o lowerdir=/host,upperdir=/run/system/upper,workdir=/run/system/work
	for dir in /proc /sys /dev; do
		mount --bind "$dir" "$ROOT$dir"
	done
	mkdir -p "$ROOT/usr/lib/modules"
	mount --bind /run/system/modules "$ROOT/usr/lib/modules"
	add_kernel "$KERNEL" "$STOCK" "$KDIR"
	(($#)) || inside depmod
	defer rds_switch stock
}

# save_system NAME: less the stock modules, which add_kernel brings again.
save_system()
{
	mkdir -p "$DISKS"
	tar -C /run/system --xattrs --xattrs-include='*' --exclude='modules/*/kernel' \
		-cf "$DISKS/$1.tar" upper modules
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
	local name transport version command peer

	version=ng-$(inside "$CLONE/scripts/packaging/version.sh")
	for name in "${NAMES[@]}"; do
		[[ $(inside modinfo -F version "$name") == "$version" ]] ||
			fail "modinfo: $name is not $version"
	done
	modprobe_loads ours
	for peer in release stock; do
		on b rds_switch $peer
		for transport in rdma tcp; do
			inside rdsctl ping -c 3 -W 30 -t $transport -I "$A4" "$B4"
			RDS_TRANSPORT=$transport stream a "$A4" b "$B4" -n 100 -m 100000
		done
	done

	# The unit's own command, on the file as it is shipped.
	command=$(sed -n 's/^ExecStart=//p' "$ROOT$1/lib/systemd/system/rds-endpoints.service")
	inside sh -c "${command:?}"
}

expect_removed()
{
	local left

	modprobe_loads stock
	left=$(find /run/system/upper/{usr,etc} /run/system/modules -type f \
		-path '*rds*' ! -path '*/kernel/net/rds/*')
	[[ -z $left ]] || fail "left behind: $left"
	rds_ping "$A4" "$B4"
}

# Only DKMS builds for a new kernel by itself.
from_source()
{
	boot_system
	inside make -s -C "$CLONE" install KDIR="$KDIR"
	expect_installed /usr/local
	add_kernel "$NEXT_KERNEL" "$NEXT_STOCK" "$NEXT_KDIR"
	inside make -s -C "$NEXT_CLONE" install KDIR="$NEXT_KDIR"
	save_system source
}

source_after_reboot()
{
	local dir

	boot_system source
	expect_installed /usr/local
	for dir in /run/system/modules/*; do
		inside make -s -C "$CLONE" uninstall RELEASE="${dir##*/}"
	done
	expect_removed
}

# dkms_runs COMMAND...
dkms_runs()
{
	inside "$@" || { cat "$ROOT$DKMS_TREE"/rds-ng/*/build/make.log; false; }
}

from_packages()
{
	boot_system
	# The path is part of ccache's key.
	inside ln -s "$DKMS_TREE" /var/lib/dkms
	inside sh -c "dpkg --no-triggers -i $DEBS/dkms_*.deb"
	dkms_runs sh -c "dpkg --no-triggers -i $DEBS/rds*.deb"
	expect_installed /usr
	add_kernel "$NEXT_KERNEL" "$NEXT_STOCK" "$NEXT_KDIR"
	# As the package of the headers does.
	dkms_runs run-parts --exit-on-error --arg="$NEXT_KERNEL" /etc/kernel/header_postinst.d
	# Behind a symbolic link, DKMS takes no module for installed, and so removes none.
	inside rm /var/lib/dkms
	inside cp -a "$DKMS_TREE" /var/lib/dkms
	save_system packages
}

packages_after_reboot()
{
	boot_system packages
	expect_installed /usr
	[[ $(inside modinfo -F signer rds) == DKMS* ]] || fail "DKMS did not sign"
	inside dpkg --no-triggers --purge rds-ng-dkms rdsctl
	expect_removed
}

if [[ -v NEXT_KERNEL ]]; then
	add_case "source: make install, and again for a new kernel" from_source
	add_case "packages: DKMS builds, and again for a new kernel" from_packages
else
	add_case "source: it runs on that kernel, and is removed" source_after_reboot
	add_case "packages: it runs on that kernel, and is removed" packages_after_reboot
fi
run_cases
