#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# deb.sh FOLDER: write the packages rds-ng-dkms and rdsctl there.
set -euo pipefail
umask 022

mkdir -p "${1:?usage: $0 FOLDER}"
out=$(realpath "$1")
cd "$(dirname "$0")/../.."
here=scripts/packaging
version=$($here/version.sh)
name=${DEBFULLNAME:-$(git config user.name 2>/dev/null || id -un)}
email=${DEBEMAIL:-$(git config user.email 2>/dev/null || echo "$(id -un)@localhost")}

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT

# finish PACKAGE ARCHITECTURE: the rest of the control file is read from stdin.
finish()
{
	local root=$stage/$1 rest

	rest=$(cat)
	install -D -m 644 $here/copyright "$root/usr/share/doc/$1/copyright"
	mkdir -p "$root/DEBIAN"
	cat >"$root/DEBIAN/control" <<-END
	Package: $1
	Version: $version
	Architecture: $2
	Maintainer: $name <$email>
	Priority: optional
	Installed-Size: $(du -sk "$root" | cut -f 1)
	$rest
	END
	(cd "$root" && find [lu]* -type f -exec md5sum {} + >DEBIAN/md5sums)
	dpkg-deb --root-owner-group --build "$root" "$out"
}

modules()
{
	local root=$stage/rds-ng-dkms file script

	{
		printf '%s\n' Makefile Kbuild dkms.conf $here/version.sh
		find compat include net -type f ! -name '*.mod.c' \
			\( -name '*.[ch]' -o -name '*.mk' -o -name '*.sh' -o -name Makefile \)
	} | while read -r file; do
		install -D -m "$([[ -x $file ]] && echo 755 || echo 644)" \
			"$file" "$root/usr/src/rds-ng-$version/$file"
	done
	install -D -m 644 -t "$root/usr/share/doc/rds-ng-dkms" \
		Documentation/networking/rds/*.rst
	install -D -m 644 -t "$root/usr/share/doc/rds-ng-dkms/internals" \
		Documentation/networking/rds/internals/*.rst
	mkdir "$root/DEBIAN"
	for script in postinst prerm; do
		sed "s/@VERSION@/$version/" $here/$script >"$root/DEBIAN/$script"
		chmod 755 "$root/DEBIAN/$script"
	done

	finish rds-ng-dkms all <<-END
	Section: kernel
	Depends: dkms (>= 3.0.10)
	Recommends: rdsctl
	Description: Reliable Datagram Sockets kernel modules (DKMS)
	 DKMS builds these modules for each kernel that has its headers installed.
	 They take the place of the kernel's own rds, rds_rdma and rds_tcp.
	END
}

tool()
{
	local root=$stage/rdsctl depends

	make -s tools_install DESTDIR="$root" PREFIX=/usr UNITDIR=/lib/systemd/system \
		LUADIR="/usr/lib/$(dpkg-architecture -qDEB_HOST_MULTIARCH)/wireshark/plugins"
	strip "$root/usr/sbin/rdsctl"
	gzip -9n "$root"/usr/share/man/man8/*
	install -D -m 755 $here/rdsctl.postrm "$root/DEBIAN/postrm"
	echo /etc/rds/endpoints >"$root/DEBIAN/conffiles"

	# dpkg-shlibdeps insists on a source package around it.
	install -D /dev/null "$stage/debian/control"
	depends=$(cd "$stage" && dpkg-shlibdeps -O "$root/usr/sbin/rdsctl" 2>/dev/null)

	finish rdsctl "$(dpkg --print-architecture)" <<-END
	Section: net
	Depends: ${depends#*=}
	Description: show and control Reliable Datagram Sockets
	 rdsctl lists RDS connections and sockets, says why a peer is unreachable,
	 and measures a path. A Wireshark dissector, the headers of the new socket
	 and netlink interfaces, and a unit that adds endpoints at boot come with it.
	END
}

modules
tool
