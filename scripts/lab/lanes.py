#!/usr/bin/python3 -B
# SPDX-License-Identifier: GPL-2.0
"""Measure what several lanes to one peer give: cables, and locks apart.

See Documentation/networking/rds/performance.rst.
"""

import argparse
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import report
from guest import Purpose
from host import LAB, LabError, run_main
from pair import Options, Pair, booted

LIMIT = 600
# Low enough that an emulated CPU fills two cables, even on a busy host.
MBIT = 3
RATE_SECONDS = 20
LEAST_GAIN = 1.7
LOCK_SECONDS = 10
# What the workers' reviews may cause. They come by the clock, not by traffic.
MOST_WAITS_PER_SECOND = 3

_ENTRY = re.compile(r"common_pid: *(\d+), lock_addr: *(\d+), \w*stacktrace:"
                    r"(.*?)\} hitcount: *(\d+)", re.S)
_LOCKING = re.compile(r"_raw_spin_lock|spin_lock_slowpath|mutex_lock")


class Wait(NamedTuple):
    """A task has so often waited in our code for a lock."""
    task: int
    lock: int
    sending: bool   # in sendmsg(), and not in a softirq that interrupted it
    times: int


class Contention(NamedTuple):
    sent: int
    shared: int     # locks for which both senders have waited
    shared_waits: int
    other_waits: int

    def is_contended(self) -> bool:
        return self.other_waits > MOST_WAITS_PER_SECOND * LOCK_SECONDS


def _step(pair: Pair, command: str) -> str:
    return pair.run_case("lanes.sh", command, LIMIT)


def _number(output: str, name: str) -> int:
    found = re.search(rf"^{name}=(\d+)$", output, re.M)
    if not found:
        raise LabError(f"no {name} in:\n{output}")
    return int(found[1])


def _waits(output: str) -> Iterator[Wait]:
    if re.search(r"Dropped: [1-9]", output):
        raise LabError("the histogram has overflowed")
    for task, lock, stack, times in _ENTRY.findall(output):
        frames = stack.strip().splitlines()
        while frames and any(map(_LOCKING.search, frames[:8])):
            del frames[0]
        if frames and "[rds" in frames[0]:
            yield Wait(int(task), int(lock),
                       "rds_sendmsg" in stack and "softirq" not in stack,
                       int(times))


def _contention(pair: Pair, arguments: str) -> Contention:
    output = _step(pair, f"contention {LOCK_SECONDS} {arguments}")
    waits = [*_waits(output)]
    senders = defaultdict(set)
    for wait in waits:
        if wait.sending:
            senders[wait.lock].add(wait.task)
    shared = {lock for lock, tasks in senders.items() if len(tasks) > 1}
    theirs = sum(wait.times for wait in waits if wait.lock in shared)
    return Contention(_number(output, "sent"), len(shared), theirs,
                      sum(wait.times for wait in waits) - theirs)


def _locks(pair: Pair) -> list[str]:
    runs = {name: _contention(pair, arguments) for name, arguments in (
        ("One lane", "one_way max_lanes=1"),
        ("Not steered", "one_way ib/steer_completions=0"),
        ("Default", "one_way"),
        ("Default, both ways", "both_ways"))}
    rows = [["Setup", "Datagrams", "Shared locks", "Waits for them",
             "Other waits"],
            *([name, *(f"{each:,}" for each in run)]
              for name, run in runs.items())]
    print("\n".join(["Two CPUs send on two sockets:", "", *report.grid(rows),
                     ""]), flush=True)

    one_lane, unsteered, default, both_ways = runs.values()
    if not one_lane.shared or not unsteered.is_contended():
        return ["a control shows no contention, so the method is blind"]
    misses = [f"the senders wait for {run.shared} shared locks"
              for run in (default, both_ways) if run.shared]
    if default.is_contended():
        misses.append("a lane waits for itself")
    return misses


def _cables(pair: Pair) -> list[str]:
    runs = {"One cable, one lane": (1, 1), "One cable": (1, 0),
            "Two cables": (2, 0)}
    rates = [_number(_step(pair, f"rate {count} {MBIT} {RATE_SECONDS} "
                                 f"{lanes}"), "kbit")
             for count, lanes in runs.values()]
    one = max(rates[:2])
    print("\n".join([
        f"Four sockets on cables of {MBIT} Mbit/s:", "",
        *report.grid([["Setup", "kbit/s", "Gain"],
                      *([name, f"{rate:,}", f"{rate / one:.2f}"]
                        for name, rate in zip(runs, rates))]), ""]),
          flush=True)
    if one < 0.85 * MBIT * 1000:
        return ["one cable is not full, so the host is too slow or too busy"]
    if rates[2] < LEAST_GAIN * one:
        return [f"two cables carry less than {LEAST_GAIN} times one"]
    return []


def main() -> int:
    parts = {"locks": _locks, "cables": _cables}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="?", default="", metavar="REGEX",
                        help=f"those of {' and '.join(parts)} that match")
    args = parser.parse_args()
    chosen = [part for name, part in parts.items()
              if re.search(args.parts, name)]
    if not chosen:
        raise LabError(f"no part matches {args.parts}")

    options = Options(limit=LIMIT, cpus=2, purpose=Purpose.TIME, tests=False,
                      extra=[LAB / "guest/lanes.sh"])
    with booted(["ours", "ours"], options, commands=8) as pair:
        _step(pair, "prepare")
        misses = [miss for part in chosen for miss in part(pair)]
        if problems := pair.check("true"):
            pair.show_consoles()
            raise LabError("; ".join(problems))
    for miss in misses:
        print(f"MISSED {miss}")
    return int(bool(misses))


if __name__ == "__main__":
    sys.exit(run_main(main))
