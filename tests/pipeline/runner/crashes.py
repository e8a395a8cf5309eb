"""Running a command where it is killed, or where its disk fills up."""

import ctypes
import gc
import itertools
import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from threading import Lock, Timer, current_thread, main_thread

import pytest

from packhouse.pipeline.runner import build
from packhouse.reader.journal.journal import Journal
from tests.support import Site

processes = multiprocessing.get_context("forkserver")
"""Children that start with the batch libraries imported, which takes several times as long as a build."""
processes.set_forkserver_preload(
    ["dbt.cli.main", "great_expectations", "packhouse.pipeline.runner.candidate", __name__]
)
_NEW_USERS_AND_MOUNTS = 0x10000000 | 0x20000


def in_a_child(function, *arguments):
    """Gives its result, or raises what it raised."""
    with ProcessPoolExecutor(1, processes) as pool:
        return pool.submit(function, *arguments).result()


def killed_before(stage, root):
    build._Build._stops_before = lambda _, reached: reached == stage and os.kill(os.getpid(), signal.SIGKILL)
    Site(root).build()


def _at_each_step(action, root, command):
    """Run the command, and call `action` before each change to the pointer, the releases, history or the journal."""
    steps, acting = itertools.count(), Lock()

    def watch(event, _):
        if event in ("os.rename", "os.rmdir", "journal") and current_thread() is main_thread() and not acting.locked():
            with acting:
                action(next(steps))

    writing = Journal.writing
    Journal.writing = lambda journal: sys.audit("journal") or writing(journal)
    sys.addaudithook(watch)
    assert Site(root).cli(*command).exit_code == 0
    acting.acquire()  # an audit hook cannot be removed
    action(next(steps))


def remains(root, folder, command):
    """By step, what `kill -9` would leave. Call it in a child.

    A killed process loses nothing that it has written, so that is a copy of the workspace.
    """
    state, copies = root / ".packhouse", {}

    def copy(step):
        gc.collect()  # closing a connection to the journal deletes files, which must not happen half-way through
        names = (path for kept in ("releases", "history", "encoders") for path in (state / kept).iterdir())
        listing = (*names, *((path, path.stat().st_mtime_ns) for path in state.glob("*.*")))
        if listing not in copies:
            copies[listing] = step, Site(root).copy(folder / str(step))

    _at_each_step(copy, root, command)
    return dict(copies.values())


def killed_after(step, seconds, root, command):
    """Run the command, and kill it this long after that step, wherever it then is."""
    timer = Timer(seconds, os.kill, (os.getpid(), signal.SIGKILL))
    _at_each_step(lambda reached: reached == step and timer.start(), root, command)
    os.kill(os.getpid(), signal.SIGKILL)  # it ended first


def exit_codes(*calls):
    """Of children that run these (function, *arguments) at once."""
    children = [processes.Process(target=function, args=arguments) for function, *arguments in calls]
    for child in children:
        child.start()
    return [child.join() or child.exitcode for child in children]


class SmallDisk:
    """A copy of a workspace on a tmpfs that only this process sees. Make it in a child, before any thread starts."""

    def __init__(self, root, folder):
        folder.mkdir()
        user, group = os.getuid(), os.getgid()
        try:
            if ctypes.CDLL(None).unshare(_NEW_USERS_AND_MOUNTS):
                raise PermissionError
            for name, text in {"setgroups": "deny", "uid_map": f"0 {user} 1", "gid_map": f"0 {group} 1"}.items():
                Path("/proc/self", name).write_text(text)
            subprocess.run(["mount", "-t", "tmpfs", "-o", "size=128m", "tmpfs", folder], check=True)
        except (OSError, AttributeError, subprocess.CalledProcessError):
            raise NotImplementedError("this user may not mount a tmpfs in a namespace of its own") from None
        self.site, self._ballast = Site(shutil.copytree(root, folder / "site")), folder / "ballast"

    @contextmanager
    def full(self, room=0):
        with self._ballast.open("wb") as ballast:
            os.posix_fallocate(ballast.fileno(), 0, max(1, shutil.disk_usage(self._ballast).free - room))
        yield
        self._ballast.unlink()


def on_a_small_disk(test, site, folder):
    try:
        return in_a_child(_mounted, test, site.root, folder)
    except NotImplementedError as error:
        pytest.skip(str(error))


def _mounted(test, root, folder):
    return test(SmallDisk(root, folder))
