# SPDX-License-Identifier: GPL-2.0
"""Whose instructions a benchmark runs; meter/ has the plugin that counts."""

import re
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import build
from host import LAB, TOP, LabError, run

# The first match of "function [module]" gives a role of meter.c.
_ROLES = [(re.compile(pattern), role) for pattern, role in (
    (r"rxe_cq_post ", "c"),
    # An adapter's interrupt would need no thread to run the softirq.
    (r".*\[(rdma_rxe|rds_strict)\]|smpboot_thread_fn ", "d"),
    (r"(ib_cq_completion_\w+|rds_\w+_cq_(comp_handler\w*|event)) ", "e"),
    (r"wake_up_process ", "k"),
    (r"worker_thread ", "w"),
    (r"try_to_wake_up ", "r"),
    (r".*\[rds\w*\]|(handle_softirqs|do_idle|do_syscall_64) ", "h"))]

# What takes time on an adapter, and the functions whose calls count it.
EVENTS = {
    "Doorbells": "rxe_post_send rxe_post_recv",
    "Completions": "rxe_cq_post",
    "Armed": "rxe_req_notify_cq",
}
_WAKES = "try_to_wake_up"
_MAPS = "dma_map_page_attrs dma_map_sg_attrs dma_map_sgtable"
_FUNCTIONS = "LC_ALL=C grep -i ' [tw] ' /proc/kallsyms | grep -v ' __pfx_'"


def _symbols(kallsyms: str) -> dict[int, tuple[str, str]]:
    """The name and the role at each address."""
    found = {}
    for address, _, function, *module in map(str.split, kallsyms.splitlines()):
        name = f"{function} {''.join(module)}"
        found[int(address, 16)] = name, next(
            (role for pattern, role in _ROLES if pattern.match(name)), "-")
    return found


class Reading(NamedTuple):
    """For each operation. The counters go by function."""

    host: dict[str, float]
    device: dict[str, float]
    calls: dict[str, float]
    host_calls: dict[str, float]
    locked: float
    delivery: float     # the host's, from a completion until recvmsg returns

    def _calls(self, functions: str, host_only: bool = False) -> float:
        calls = self.host_calls if host_only else self.calls
        return sum(count for name, count in calls.items()
                   if name.split()[0] in functions.split())

    def figures(self) -> dict[str, float]:
        return {"host": sum(self.host.values()), "delivery": self.delivery,
                **{name: self._calls(each) for name, each in EVENTS.items()},
                "Wake-ups": self._calls(_WAKES, host_only=True),
                "Mappings": self._calls(_MAPS), "Locked": self.locked}

    def profile(self) -> str:
        def top(counts: dict[str, float], most: int) -> list[str]:
            return [f"{count:10,.0f} {self.calls.get(name, 0):8.2f} {name}"
                    for name, count in Counter(counts).most_common(most)]

        return "\n".join([
            f"{sum(self.host.values()):10,.0f}    calls for the host",
            *top(self.host, 80),
            f"{sum(self.device.values()):10,.0f}    calls for the device",
            *top(self.device, 10)])


class Meter:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._kernel: dict[int, tuple[str, str]] = {}
        self._symbols: dict[int, tuple[str, str]] = {}
        plugin = folder / "meter.so"
        run("gcc", "-O2", "-Wall", "-Werror", "-shared", "-fPIC", "-o", plugin,
            f"-I{TOP / build.SELFTESTS}/bench", LAB / "meter/meter.c")
        self.qemu_arguments = ("-plugin", f"{plugin},folder={folder}")

    def learn(self, ask: Callable[[str], str]) -> None:
        """Take note of the functions that the guest has loaded now."""
        if not self._kernel:
            self._kernel = {0: ("(user space)", "h"), **_symbols(
                ask(f"{_FUNCTIONS} | grep -v ']$'"))}
        self._symbols = self._kernel | _symbols(
            ask(f"{_FUNCTIONS} | grep ']$'"))
        (self._folder / "symbols").write_text("".join(
            f"{address:x} {role}\n"
            for address, (_, role) in sorted(self._symbols.items())))

    def read(self, operations: float) -> Reading:
        """What was counted between the last two marks."""
        path = self._folder / "counts"
        if not path.exists():
            raise LabError("the meter has seen no marks")
        delivery, *lines = path.read_text().splitlines()
        path.unlink()

        host, device, calls, host_calls, locked = (
            dict[str, float]() for _ in range(5))
        for address, *words in map(str.split, lines):
            name = self._symbols[int(address, 16)][0]
            counts = [int(word) / operations for word in words]
            for column, count in ((host, counts[0]), (device, counts[1]),
                                  (host_calls, counts[2]), (locked, counts[4]),
                                  (calls, counts[2] + counts[3])):
                column[name] = column.get(name, 0) + count
        return Reading(host, device, calls, host_calls, sum(locked.values()),
                       int(delivery) / operations)
