#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# Install the Debian packages that the lab lacks. Kernels are not among them:
# those are unpacked into the cache, never installed.
set -eu

demo="python3 make gcc gcc-12 libc6-dev libelf1 xz-utils kmod cpio
      qemu-system-x86 busybox-static iproute2 librdmacm-dev libibverbs-dev
      ibverbs-providers libmnl-dev libjson-c-dev pkgconf"
tests="bc bison flex libelf-dev libssl-dev perl qperf libpython3.11-testsuite
       clang-14 libclang-rt-14-dev sparse shellcheck flake8 mypy
       python3-yaml python3-jsonschema python3-sphinx jq tcpdump tshark
       iputils-ping procps psmisc git e2fsprogs"
cross="gcc-aarch64-linux-gnu gcc-s390x-linux-gnu"

case ${1-} in
demo)	wanted=$demo ;;
test)	wanted="$demo $tests" ;;
deb)	wanted="make gcc dpkg-dev pkgconf libmnl-dev libjson-c-dev" ;;
docs)	wanted=python3-sphinx ;;
ship)	wanted="rsync lsb-release openssl pahole patch ccache" ;;
cross)	wanted=$cross ;;
foreign) wanted="$cross qemu-system-arm qemu-system-misc" ;;
update)	wanted= ;;
*)	echo "usage: $0 demo|test|deb|docs|ship|cross|foreign|update" >&2; exit 2 ;;
esac

if ! command -v apt-get >/dev/null; then
	echo "The lab needs Debian 12: it takes its kernels from there." >&2
	exit 1
fi

apt_get()
{
	set -- env DEBIAN_FRONTEND=noninteractive \
		apt-get -q -o DPkg::Lock::Timeout=600 "$@"
	[ "$(id -u)" = 0 ] || set -- sudo "$@"
	"$@" >&2
}

if [ "$1" = update ]; then
	echo "Updating the package lists" >&2
	apt_get update
	exit
fi

installed=$(dpkg-query -W -f '${db:Status-Status}=${Package} ')
missing=
for package in $wanted; do
	case " $installed" in
	*" installed=$package "*) ;;
	*) missing="$missing $package" ;;
	esac
done
[ -n "$missing" ] || exit 0

echo "Installing packages:$missing" >&2
apt_get update
# shellcheck disable=SC2086 # one word per package
apt_get install -y --no-install-recommends $missing
