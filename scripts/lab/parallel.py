# SPDX-License-Identifier: GPL-2.0
"""Run jobs side by side, and print their output as if they had taken turns.

Guests spend much of their time waiting for timers, so a second pair is nearly
free.
"""

import multiprocessing
import os
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from multiprocessing.connection import Connection

import ktap
from host import LabError

_FORK = multiprocessing.get_context("fork")


class Job:
    """A function that runs in a process of its own, with its output kept."""

    def __init__(self, name: str, function: Callable[[], ktap.Tally],
                 background: bool = False) -> None:
        """A background job takes no turn, and only CPU time that is spare."""
        self.name = name
        self.background = background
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
        if self.background:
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
        if self._result.poll():
            tally, self.times = self._result.recv()
        else:
            tally.failed.append("ended without a result")
        self._process.join()
        self.show()
        return tally


def _fill(jobs: Sequence[Job], turns: int) -> None:
    turns -= sum(job.running() for job in jobs
                 if job.started() and not job.background)
    for job in jobs:
        if not job.started() and (job.background or turns > 0):
            turns -= not job.background
            job.start()


def run(jobs: Sequence[Job], turns: int) -> ktap.Tally:
    """At most `turns` jobs run at a time, those in the background aside."""
    total = ktap.Tally()
    start = time.monotonic()
    for n, job in enumerate(jobs):
        _fill(jobs[n:], turns)
        while job.running():
            job.show()
            time.sleep(0.2)
            _fill(jobs[n:], turns)
        total.add(job.result(), job.name)
    print()
    for job in jobs:
        print(f"# {job.times:23} {job.name}")
    print(f"# {time.monotonic() - start:5.0f} s in all")
    return total
