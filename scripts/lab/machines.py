# SPDX-License-Identifier: GPL-2.0
"""The kinds of machine that a guest can be, and the programs that run on them.

An x86-64 guest runs the host's programs. Any other is foreign: it gets a root
of Debian's packages for it, and what we build for it is cross-compiled.
"""

import shlex
import shutil
from dataclasses import dataclass
from pathlib import Path

import debian
from host import LabError

# What the selftests run, and what their programs and rdsctl are built against.
_ROOT_PACKAGES = """
    bash busybox-static coreutils dash diffutils findutils grep
    ibverbs-providers iproute2 iputils-ping jq kmod libc-bin procps psmisc sed
    util-linux libc6-dev libibverbs-dev libjson-c-dev libmnl-dev librdmacm-dev
""".split()


@dataclass(frozen=True)
class Machine:
    name: str           # Debian's
    arch: str           # kbuild's
    triplet: str        # the compiler's, if it is foreign
    image: str          # what kbuild makes for booting
    qemu: str           # the emulator, and its options for the machine
    bus: str            # of its virtio devices
    console: str        # the kernel's name for the chardev "con"
    sysrq: bytes        # on that console, makes the next byte a SysRq key

    @property
    def foreign(self) -> bool:
        return bool(self.triplet)

    def tool(self, name: str) -> str:
        """The name of gcc, or of one of the binutils."""
        return f"{self.triplet}-{name}" if self.foreign else name

    def require_tools(self) -> None:
        for program in (self.tool("gcc"), self.qemu.split()[0]):
            if self.foreign and not shutil.which(program):
                raise LabError(f"{self.name} guests need {program}: run "
                               "scripts/lab/packages.sh foreign")

    def archive(self) -> debian.Archive:
        return debian.Foreign(self.name) if self.foreign else debian.HOST

    def root(self) -> Path:
        """The folder whose usr/ a guest mounts."""
        if not self.foreign:
            return Path("/")
        return debian.Foreign(self.name).root(_ROOT_PACKAGES)

    def kbuild_variables(self) -> list[str]:
        if not self.foreign:
            return []
        return [f"ARCH={self.arch}", f"CROSS_COMPILE={self.tool('')}"]

    def program_variables(self) -> list[str]:
        """For the makefiles of user programs."""
        if not self.foreign:
            return []
        root = shlex.quote(str(self.root()))
        return [f"CC={self.tool('gcc')} --sysroot={root}",
                f"PKG_CONFIG=env PKG_CONFIG_SYSROOT_DIR={root} "
                f"PKG_CONFIG_LIBDIR={root}/usr/lib/{self.triplet}/pkgconfig "
                "pkg-config"]


# C-a b makes QEMU send a break, which is SysRq on a serial line.
_BREAK = b"\x01b"

X86_64 = Machine(
    "amd64", "x86", "", "bzImage",
    "qemu-system-x86_64 -machine q35 -serial chardev:con",
    "pci", "ttyS0", _BREAK)
# Later CPUs authenticate pointers, which is slow to emulate.
ARM64 = Machine(
    "arm64", "arm64", "aarch64-linux-gnu", "Image",
    "qemu-system-aarch64 -machine virt -cpu cortex-a72 -serial chardev:con",
    "pci", "ttyAMA0", _BREAK)
S390X = Machine(
    "s390x", "s390", "s390x-linux-gnu", "bzImage",
    "qemu-system-s390x -machine s390-ccw-virtio "
    "-device sclpconsole,chardev=con",
    "ccw", "ttysclp0", b"\x0f")
