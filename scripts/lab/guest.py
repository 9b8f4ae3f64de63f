# SPDX-License-Identifier: GPL-2.0
"""One QEMU guest: its process, its console and its command channel."""

import os
import re
import socket
import subprocess
import threading
import time
from collections.abc import Callable, Sequence
from enum import Enum
from pathlib import Path

from host import LabError
from image import Flavour, Image
from machines import Machine

Sink = Callable[[str], None]

# The first line of everything that a kernel says about its own bugs.
_REPORT = re.compile(r"""
    WARNING: | \bBUG\b | KASAN: | UBSAN: | ODEBUG: | Oops | Kernel\ panic
  | general\ protection\ fault | blocked\ for\ more\ than
  | detected\ (expedited\ )?stall | INFO:\ trying\ to\ register
  | unregister_netdevice:\ waiting | new\ suspected\ memory\ leak
  | cm_destroy_id_wait_timeout
""", re.X)

_EXIT = re.compile(r"(.*)@@lab-exit (\d+)")
# What guest/carrier writes to the console.
_CARRIER = re.compile(r"lab: carrier (eth\d (?:on|off))$")

# In the order of a guest's interfaces, from eth0.
CABLES = ("data", "control", "data")


class GuestLost(LabError):
    """A guest died or ran out of time."""


class Purpose(Enum):
    TEST = "find bugs"
    TIME = "measure by the host's clock"
    COUNT = "measure with a clock that ticks once for each instruction"


def _accelerator(machine: Machine, purpose: Purpose) -> list[str]:
    if machine.foreign:
        return ["-accel", "tcg"]
    # Without RDRAND, each random number waits or digs for entropy.
    cpu = ["-cpu", "Westmere,+rdrand"]
    if purpose is Purpose.COUNT:
        return ["-accel", "tcg", *cpu,
                "-icount", "shift=0,sleep=off"]
    # A nested machine may offer /dev/kvm and yet be unable to run a guest.
    if (re.search(r"\b(vmx|svm)\b", Path("/proc/cpuinfo").read_text())
            and os.access("/dev/kvm", os.R_OK | os.W_OK)):
        return ["-accel", "kvm", "-cpu", "host"]
    return ["-accel", "tcg,thread=multi", *cpu]


def _tsc_khz() -> list[str]:
    """An emulated guest counts the host's TSC, whose rate it would measure.

    On a busy host that can go wrong by a factor of 25, and so does its clock.
    """
    found = re.search(r"^bogomips\s*: ([\d.]+)$",
                      Path("/proc/cpuinfo").read_text(), re.M)
    if not found or os.uname().machine != "x86_64":
        return []
    return [f"tsc_early_khz={float(found[1]) * 500:.0f}"]


def _card(node: str, flavour: Flavour, n: int) -> str:
    bus = flavour.kernel.machine.bus
    card = (f"virtio-net-{bus},netdev=eth{n},rx_queue_size=1024,"
            f"mac=02:00:00:00:0{n}:0{node}")
    if bus == "pci":
        card += ",romfile="
    if CABLES[n] == "data" and flavour.kernel.page_pool:
        # Soft-RoCE can deadlock when it frees a packet into a page pool. With
        # large buffers that are not merged, the driver uses none.
        card += ",mrg_rxbuf=off,host_mtu=4200"
    return card


def _command_line(node: str, flavour: Flavour, purpose: Purpose) -> str:
    machine = flavour.kernel.machine
    words = [f"console={machine.console}", "loglevel=5", "oops=panic",
             "panic=-1", "sysrq_always_enabled", "unknown_nmi_panic",
             "printk.devkmsg=on", "net.ifnames=0",
             # Emulated time is too uneven for these to be judged by.
             "no_timer_check", "tsc=reliable",
             # Nothing to defend here, and each costs emulated time.
             "mitigations=off", "nokaslr", "cryptomgr.notests",
             # QEMU would translate a program anew for each address.
             "norandmaps",
             f"LAB_NODE={node}", *flavour.kernel.arguments]
    if flavour.adapter:
        # No other device uses the DMA API, and the strict one can opt out.
        words += ["swiotlb=force", f"LAB_ADAPTER={flavour.adapter}",
                  f"LAB_BOUNCE={flavour.bounce:d}"]
    if flavour.iwarp:
        words += ["RDS_SOFT=siw", "RDS_RXE=siw0"]
    if purpose is Purpose.COUNT:
        # An idle guest's clock races ahead while the host serves it a file.
        words += ["nowatchdog", "sysctl.kernel.hung_task_timeout_secs=0",
                  # With one CPU, the kernel would drop its lock prefixes.
                  "noreplace-smp"]
    elif not machine.foreign:
        words += _tsc_khz()
    if (purpose is Purpose.TEST and flavour.modules != "stock"
            and not flavour.kernel.checking):
        words.append("slub_debug=FZP")
    return " ".join(words)


class Guest:
    def __init__(self, node: str, flavour: Flavour, echo: bool) -> None:
        self.node = node
        self.flavour = flavour
        self.console: list[str] = []
        self._echo = echo
        self._checked = 0
        self._pending = b""
        self._serial, self._serial_far = socket.socketpair()
        self._control, self._control_far = socket.socketpair()
        self._monitor, self._monitor_far = socket.socketpair()
        self._reader = threading.Thread(target=self._read_console, daemon=True)
        self._qemu: subprocess.Popen[bytes] | None = None

    def boot(self, image: Image, cables: Sequence[socket.socket], cpus: int,
             lifetime: int, terminal: bool, purpose: Purpose,
             arguments: Sequence[str]) -> None:
        """Start QEMU, which ends with this process or after `lifetime`."""
        self._pidfile = image.kernel.with_name(f"{self.node}.pid")
        machine = self.flavour.kernel.machine
        argv = [
            "setpriv", "--pdeathsig", "TERM",
            "timeout", "--foreground", "-k", "5", str(lifetime),
            *machine.qemu.split(), *_accelerator(machine, purpose),
            "-nodefaults", "-no-user-config", "-no-reboot", "-display", "none",
            "-pidfile", str(self._pidfile),
            "-smp", str(cpus or self.flavour.kernel.cpus),
            "-m", str(self.flavour.kernel.memory_mib),
            "-kernel", str(image.kernel), "-initrd", str(image.initramfs),
            "-append", _command_line(self.node, self.flavour, purpose),
            "-virtfs", "local,path=/,mount_tag=host,security_model=none,"
                       "readonly=on,multidevs=remap",
            "-chardev", f"socket,id=con,mux=on,fd={self._serial_far.fileno()}",
            "-chardev", f"socket,id=ctl,fd={self._control_far.fileno()}",
            "-chardev", f"socket,id=mon,fd={self._monitor_far.fileno()}",
            "-mon", "mon",
            "-device", f"virtio-serial-{machine.bus},max_ports=2",
            "-device", "virtserialport,chardev=ctl", *arguments]
        for n, cable in enumerate(cables):
            argv += ["-netdev", f"socket,id=eth{n},fd={cable.fileno()}",
                     "-device", _card(self.node, self.flavour, n)]
        if terminal:
            argv += ["-chardev", "stdio,id=tty,signal=off",
                     "-device", "virtconsole,chardev=tty"]

        far_ends = [self._serial_far, self._control_far, self._monitor_far,
                    *cables]
        self._qemu = subprocess.Popen(
            argv, pass_fds=[end.fileno() for end in far_ends],
            stdin=None if terminal else subprocess.DEVNULL,
            stdout=None if terminal else self._serial_far.fileno(),
            stderr=self._serial_far.fileno())
        for end in far_ends:
            end.close()
        self._reader.start()

    def halt(self) -> None:
        if self._qemu:
            self._echo = False
            self._qemu.terminate()
            self._qemu.wait()
            self._reader.join()
        self._serial.close()
        self._control.close()
        self._monitor.close()

    def alive(self) -> bool:
        return self._qemu is not None and self._qemu.poll() is None

    def cpu_seconds(self) -> float:
        """The host's CPU time that QEMU has used so far."""
        try:
            stat = Path("/proc", self._pidfile.read_text().strip(), "stat")
            fields = stat.read_text().rpartition(")")[2].split()
        except OSError:
            return 0
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def _read_console(self) -> None:
        try:
            for raw in self._serial.makefile("rb"):
                line = raw.decode(errors="replace").rstrip()
                self.console.append(line)
                if carrier := _CARRIER.search(line):
                    self._monitor.sendall(f"set_link {carrier[1]}\n".encode())
                if self._echo:
                    print(f"# [{self.node}] {line}", flush=True)
        except ConnectionError:
            pass

    def new_reports(self) -> list[str]:
        """The kernel's bug reports since the last call, one line each."""
        lines = self.console[self._checked:]
        self._checked += len(lines)
        return [line for line in lines if _REPORT.search(line)]

    def show_tasks(self) -> None:
        """Have even a wedged kernel print its blocked and running tasks."""
        before = len(self.console)
        for key in b"8wl":
            if not self.alive():
                return
            self._serial.sendall(self.flavour.kernel.machine.sysrq
                                 + bytes([key]))
            self._await_quiet()
        if len(self.console) == before and self.alive():
            # It spins with interrupts off. The panic shows where.
            self._monitor.sendall(b"nmi\n")
            self._await_quiet()

    def _await_quiet(self) -> None:
        for _ in range(15):
            seen = len(self.console)
            time.sleep(1)
            if len(self.console) == seen:
                break

    def start(self, command: str) -> None:
        """Start a bash command; poll() collects its output and status."""
        line = command.replace("\\", "\\\\").replace("\n", "\\n")
        try:
            self._control.sendall(line.encode() + b"\n")
        except ConnectionError:
            raise GuestLost(f"guest {self.node} died") from None

    def poll(self, sink: Sink) -> int | None:
        """Wait briefly. Returns the command's status once it has ended."""
        self._control.settimeout(0.2)
        try:
            self._pending += self._control.recv(65536)
        except (TimeoutError, ConnectionError):
            return None
        *lines, self._pending = self._pending.split(b"\n")
        status = None
        for raw in lines:
            line = raw.decode(errors="replace")
            if end := _EXIT.fullmatch(line):
                line, status = end[1], int(end[2])
            if line or not end:
                sink(line)
        return status
