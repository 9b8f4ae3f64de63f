# SPDX-License-Identifier: GPL-2.0
"""The host's side of the lab: paths, locks and long-running commands."""

import fcntl
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

LAB = Path(__file__).resolve().parent
TOP = LAB.parents[1]
CACHE = Path(
    os.environ.get("RDS_CACHE")
    or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    / "rds-ng").resolve()
JOBS = f"-j{len(os.sched_getaffinity(0))}"
SLOTS = max(1, int(os.environ.get("RDS_SLOTS", "4")))

# The make that started us must not steer the makes that we start.
ENV = {name: value for name, value in os.environ.items()
       if name not in ("MAKEFLAGS", "MAKELEVEL", "MFLAGS", "V", "O", "W", "C")}
ENV["PATH"] += ":/usr/sbin:/sbin"
ENV["LC_ALL"] = "C"

Arg = str | Path


class LabError(Exception):
    """The lab cannot go on; the message says why."""


def say(message: str) -> None:
    print(f"lab: {message}", file=sys.stderr, flush=True)


def run_main(main: Callable[[], int]) -> int:
    """Return a program's exit status, however it ends."""
    # Unwind, so that guests and temporary files go too.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
    try:
        return main()
    except LabError as error:
        say(str(error))
        return 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT


def run(*argv: Arg, cwd: Path | None = None, doing: str = "") -> str:
    """Return a command's output. With `doing`, show that it makes progress."""
    if doing:
        say(doing)
    start = time.monotonic()
    with tempfile.NamedTemporaryFile() as log:
        path = Path(log.name)
        with subprocess.Popen(argv, cwd=cwd, env=ENV, stdout=log, stderr=log,
                              stdin=subprocess.DEVNULL) as child:
            while not _exits_within(child, 30):
                last = path.read_text(errors="replace").splitlines()[-1:]
                say(f"  {time.monotonic() - start:4.0f} s {''.join(last)}")
        output = path.read_text(errors="replace")
    if child.returncode:
        tail = "\n".join(output.splitlines()[-100:])
        raise LabError(f"failed: {' '.join(map(str, argv))}\n{tail}")
    return output


def _exits_within(child: subprocess.Popen[bytes], seconds: float) -> bool:
    try:
        child.wait(seconds)
    except subprocess.TimeoutExpired:
        return False
    return True


def _lock_file(name: str) -> IO[str]:
    (CACHE / "locks").mkdir(parents=True, exist_ok=True)
    return open(CACHE / "locks" / name, "w")


def _try_lock(file: IO[str]) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


@contextmanager
def lock(name: str, shared: bool = False) -> Iterator[None]:
    """Hold a lock against every other run that uses this cache."""
    mode = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
    with _lock_file(name) as file:
        notice = threading.Timer(3, say, [f"waiting for another run: {name}"])
        notice.start()
        try:
            fcntl.flock(file, mode)
        finally:
            notice.cancel()
        yield


@contextmanager
def slots(count: int) -> Iterator[None]:
    """Hold `count` of the RDS_SLOTS permits to run guests.

    Too many emulated guests starve each other into their time limits. Only
    the run at the head of the queue takes permits, so none is overtaken for
    ever, and no two wait for each other's.
    """
    files = [_lock_file(f"slot-{n}") for n in range(SLOTS)]
    held: set[IO[str]] = set()

    def take() -> bool:
        for file in files:
            if len(held) < count and _try_lock(file):
                held.add(file)
        return len(held) == count

    try:
        with lock("slot-queue"):
            if not take():
                say(f"waiting for {count} of {SLOTS} guest slots")
                while not take():
                    time.sleep(0.5)
        yield
    finally:
        for file in files:
            file.close()


@contextmanager
def creating(target: Path) -> Iterator[Path]:
    """Fill a directory that appears whole or not at all. Needs a lock."""
    partial = target.with_name(target.name + ".partial")
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir(parents=True)
    yield partial
    partial.rename(target)
