"""A small process that deletes a build's working copies if the build is killed before it can.

It waits on a pipe, which the kernel closes when the build dies. This file is also that process's program, so it
imports only the standard library.
"""

import fcntl
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

_pipes: dict[Path, IO[bytes]] = {}


def start(lock: Path, folders: Sequence[Path]) -> None:
    """Have `folders` deleted, under the build lock, if this process ends without calling `stop`."""
    if lock in _pipes:
        return
    command = [sys.executable, "-I", "-S", __file__, str(lock), *map(str, folders)]
    launcher = subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, start_new_session=True
    )
    assert launcher.stdin
    if status := launcher.wait():
        raise OSError(f"The process that clears up after a killed build did not start (exit status {status}).")
    _pipes[lock] = launcher.stdin


def stop(lock: Path) -> None:
    """Tell the watchdog that the build has ended normally, so that it deletes nothing."""
    if pipe := _pipes.pop(lock, None):
        with suppress(BrokenPipeError), pipe:  # somebody has killed the watchdog, which is no longer needed
            pipe.write(b"stop")


def _watch(lock: str, *folders: str) -> None:
    for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):  # a service manager sends these to every process
        signal.signal(number, signal.SIG_IGN)
    if os.fork():  # leave the build's process tree, which a scheduler kills as a whole
        return
    if sys.stdin.buffer.read(1):
        return
    with Path(lock).open("a") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        for folder in folders:
            shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    _watch(*sys.argv[1:])
