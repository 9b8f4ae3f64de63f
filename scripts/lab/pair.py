# SPDX-License-Identifier: GPL-2.0
"""Guests a and b, joined by two data cables and a control cable."""

import socket
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import image
from guest import CABLES, Guest, GuestLost, Purpose, Sink
from host import SLOTS, LabError, say, slots

# Seconds for each of the lab's own steps: boot, health check, final check.
STEP_LIMIT = 240


@dataclass(frozen=True)
class Options:
    limit: int                  # seconds for each test or command
    full: bool = False          # full counts
    long: bool = False          # the cases that take long at any count
    cpus: int = 0               # per guest; 0 leaves it to the kernel's kind
    console: bool = False       # print the consoles as they run
    terminal: bool = False      # a's /dev/hvc0 is our terminal
    extra: Sequence[Path] = ()  # files to put beside the selftests
    env: Sequence[str] = ()     # NAME=value, for commands on a
    release: bool = False       # nodes can switch to the last release
    tests: bool = True          # False spares fetching the kernel source
    purpose: Purpose = Purpose.TEST
    qemu: Sequence[str] = ()    # further arguments for it


def comment(line: str) -> None:
    print(f"# {line}", flush=True)


class Pair:
    """Two guests, or a alone."""

    def __init__(self, guests: list[Guest]) -> None:
        self.guests = guests
        self._marks = 0
        self._shown = {guest: 0 for guest in guests}

    def _wait(self, guest: Guest, deadline: float, sink: Sink) -> int:
        while (status := guest.poll(sink)) is None:
            self._watch(deadline)
        return status

    def _watch(self, deadline: float) -> None:
        for guest in self.guests:
            if not guest.alive():
                raise GuestLost(f"guest {guest.node} died")
        if time.monotonic() > deadline:
            raise GuestLost("out of time")

    def run(self, command: str, limit: int, sink: Sink) -> int:
        """Run a bash command on a, with the selftests' library at hand."""
        self.guests[0].start(command)
        return self._wait(self.guests[0], time.monotonic() + limit, sink)

    def output(self, command: str, limit: int) -> str:
        """Run a command on a that must succeed. Returns what it printed."""
        lines: list[str] = []
        if self.run(command, limit, lines.append):
            self.show_consoles()
            raise LabError("\n".join([f"failed: {command}", *lines]))
        return "\n".join(lines)

    def run_case(self, script: str, command: str, limit: int) -> str:
        """The same for a function of a script, run as a test's case is."""
        output = self.output(f"source ./{script}; case_run '{command}'", limit)
        self.forget_consoles()
        return output

    def on_all(self, command: str) -> list[str]:
        """Run one of the lab's own steps everywhere. Returns what failed."""
        deadline = time.monotonic() + STEP_LIMIT
        for guest in self.guests:
            guest.start(command.format(modules=guest.flavour.modules))
        return [f"{command.split()[0].rstrip(';')} failed on {guest.node}"
                for guest in self.guests
                if self._wait(guest, deadline, comment)]

    def check(self, command: str = "lab_check {modules}") -> list[str]:
        """What is wrong with the guests, their consoles included."""
        # Silence only counts once a later line has come through.
        self._marks += 1
        mark = f"lab: check {self._marks} done"
        problems = self.on_all(f"{command}; lab_mark $? {mark}")
        deadline = time.monotonic() + STEP_LIMIT
        for guest in self.guests:
            while not any(line.endswith(mark) for line in guest.console):
                self._watch(deadline)
                time.sleep(0.05)
            problems += [f"kernel report on {guest.node}: {line}"
                         for line in guest.new_reports()[:1]]
        return problems

    def finish(self) -> list[str]:
        """Unload the modules and look for leaks."""
        return self.check("lab_finish")

    def cpu_seconds(self) -> float:
        return sum(guest.cpu_seconds() for guest in self.guests)

    def forget_consoles(self) -> None:
        self._shown = {guest: len(guest.console) for guest in self.guests}

    def show_consoles(self) -> None:
        """Print what is new on the consoles."""
        for guest in self.guests:
            lines = guest.console[self._shown[guest]:]
            if len(lines) > 1000:
                lines[400:-600] = [f"({len(lines) - 1000} lines left out)"]
            for line in lines:
                comment(f"[{guest.node}] {line}")
        self.forget_consoles()

    def post_mortem(self) -> None:
        for guest in self.guests:
            guest.show_tasks()
        self.show_consoles()


def _scale(flavours: Sequence[image.Flavour], full: bool, long: bool) -> str:
    """The checking kernel is ten times slower, or worse."""
    if any(flavour.kernel.checking for flavour in flavours):
        return f"RDS_SCALE={'short' if full else 'tiny'} RDS_MARGIN=10"
    return f"RDS_SCALE={'full' if full else 'short'} RDS_LONG={long:d}"


def _boot(stack: ExitStack, flavours: Sequence[image.Flavour],
          images: Sequence[image.Image], options: Options,
          lifetime: int) -> Pair:
    cables = [socket.socketpair() for _ in CABLES]
    guests = []
    for n, flavour in enumerate(flavours):
        guest = Guest("ab"[n], flavour, options.console)
        stack.callback(guest.halt)
        guest.boot(images[n], [cable[n] for cable in cables], options.cpus,
                   lifetime, options.terminal and n == 0, options.purpose,
                   options.qemu)
        guests.append(guest)
    for cable in cables:
        cable[1].close()
    return Pair(guests)


def slots_needed(names: Sequence[str], options: Options) -> int:
    """One for each CPU of the guests, less one: some CPU is always waiting."""
    cpus = sum(options.cpus or image.FLAVOURS[name].kernel.cpus
               for name in names)
    return min(max(cpus - 1, 1), SLOTS)


@contextmanager
def booted(names: Sequence[str], options: Options,
           commands: int = 1) -> Iterator[Pair]:
    """Boot guests of the named flavours, with time for so many commands.

    When a guest is lost, the consoles are printed before GuestLost goes on.
    """
    flavours = [image.FLAVOURS[name] for name in names]
    lifetime = commands * (options.limit + STEP_LIMIT) + 3 * STEP_LIMIT
    # Foreign guests are there for their pages and byte order, not for volume.
    full = options.full and not any(flavour.kernel.machine.foreign
                                    for flavour in flavours)
    env = " ".join([_scale(flavours, full, options.long), f"RDS_FULL={full:d}",
                    *options.env]).replace("{", "{{").replace("}", "}}")

    with ExitStack() as stack:
        folder = stack.enter_context(
            tempfile.TemporaryDirectory(prefix="rds-lab-"))
        images = image.assemble(Path(folder), flavours, options.extra,
                                options.release, options.tests)
        stack.enter_context(slots(slots_needed(names, options)))
        say(f"booting {' and '.join(names)}")
        pair = _boot(stack, flavours, images, options, lifetime)
        try:
            if problems := pair.check(f"lab_start {{modules}} {env}"):
                pair.show_consoles()
                raise LabError("; ".join(problems))
            pair.forget_consoles()
            yield pair
        except GuestLost:
            pair.post_mortem()
            raise
