# SPDX-License-Identifier: GPL-2.0
"""Run jobs side by side, and print their output as if they had taken turns.

Guests on a fast kernel spend most of their time waiting for timers, so four
such pairs fit on two cores.
"""

import multiprocessing
import os
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from multiprocessing.connection import Connection

import ktap
from host import SLOTS, LabError

_FORK = multiprocessing.get_context("fork")


class Job:
    """A function that runs in a process of its own, with its output kept."""

    def __init__(self, name: str, function: Callable[[], ktap.Tally],
                 slots: int) -> None:
        """A job that takes no guest slot gets only CPU time that is spare."""
        self.name = name
        self.slots = slots
        self._function = function
        self._log = tempfile.TemporaryFile()
        self._shown = 0
        self.times = ""
        self._result, sender = _FORK.Pipe(duplex=False)
        self._process = _FORK.Process(target=self._main, args=(sender,),
                                      daemon=True)

    def _main(self, sender: Connection) -> None:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(self._log.fileno(), stream.fileno())
        if not self.slots:
            os.nice(19)
        start = time.monotonic()
        try:
            tally = self._function()
            sender.send((tally, f"{time.monotonic() - start:5.0f} s, "
                                f"{sum(os.times()[:4]):5.0f} s of CPU"))
        except LabError as error:
            print(error, flush=True)
        except KeyboardInterrupt:
            pass

    def start(self) -> None:
        sys.stdout.flush()
        self._process.start()

    def started(self) -> bool:
        return self._process.pid is not None

    def running(self) -> bool:
        return self._process.is_alive() and not self._result.poll()

    def show(self) -> None:
        """Print what it has written since the last call."""
        while data := os.pread(self._log.fileno(), 65536, self._shown):
            self._shown += len(data)
            sys.stdout.buffer.write(data)
        sys.stdout.flush()

    def result(self) -> ktap.Tally:
        tally = ktap.Tally()
        try:
            if not self._result.poll():
                raise EOFError
            tally, self.times = self._result.recv()
        except EOFError:
            tally.failed.append("ended without a result")
        self._process.join()
        self.show()
        return tally


def _fill(jobs: Sequence[Job]) -> None:
    """Start, in order, each job that fits into the free slots."""
    free = SLOTS - sum(job.slots for job in jobs
                       if job.started() and job.running())
    for job in jobs:
        if not job.started() and job.slots <= free:
            free -= job.slots
            job.start()


def run(jobs: Sequence[Job]) -> ktap.Tally:
    total = ktap.Tally()
    start = time.monotonic()
    for n, job in enumerate(jobs):
        while not job.started() or job.running():
            _fill(jobs[n:])
            job.show()
            time.sleep(0.2)
        total.add(job.result(), job.name)
    print()
    for job in jobs:
        print(f"# {job.times:23} {job.name}")
    print(f"# {time.monotonic() - start:5.0f} s in all")
    return total
