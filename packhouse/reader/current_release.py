"""Following the pointer: opening each release as it is published, and taking live events for it."""

import logging
import os
import threading
import time
from collections.abc import Callable, Sequence
from math import inf
from pathlib import Path

from packhouse.core.state_paths import StatePaths
from packhouse.errors import PackhouseError, RequestError
from packhouse.reader.journal.journal import JournalLost
from packhouse.reader.live import admission
from packhouse.reader.live.writers import OPERATOR, Writer
from packhouse.reader.open_release import Caller, OpenRelease
from packhouse.release import manifest as stored

MAX_EVENTS_PER_CALL = 100_000
_RETRY_SECONDS = 0.2
POLL_INTERVAL_SECONDS = 0.002
"""For how long a server's look at the pointer or the journal holds, since each is a system call.
A writer waits this long before it answers, so that no later request is served from an earlier look."""
_EVENTS_AT_ONCE = 2000  # packs are served between these parts of a large call
log = logging.getLogger(__name__)


class Reader:
    def __init__(self, workspace: Path, *, thorough: bool = False) -> None:
        """With `thorough`, a release's checksums are verified before it is served."""
        self.state, self._thorough = StatePaths.of(workspace), thorough
        self._pointer = str(self.state.pointer)
        self._seen: object = None
        self._retry_at = inf
        self._release: OpenRelease | None = None
        self._switching = threading.Lock()
        self.problem: str | None = None
        """Why the release that the pointer names is not the one that is served."""
        self.poll_interval, self._refreshed_at = 0.0, -inf
        """For how many seconds a look at the pointer or the journal holds. At most `POLL_INTERVAL_SECONDS`."""
        self.on_switch: list[Callable[[OpenRelease], None]] = []

    def release(self) -> OpenRelease:
        """The live release. A request takes it once, and so is answered from one release whatever happens meanwhile."""
        self.refresh()
        if self._release is None:
            raise RequestError(503, self.problem or "")
        return self._release

    def refresh(self) -> None:
        if not self.is_current():
            self._switch()

    def is_current(self) -> bool:
        """Whether `release` will answer with no release to open first."""
        if (now := time.monotonic()) < self._refreshed_at + self.poll_interval:
            return True
        if self._release is None or self._signature() != self._seen:
            return False
        if now > self._retry_at and "journal" not in self._release.journal.lost():
            return False
        self._refreshed_at = now
        return True

    def _signature(self) -> object:
        try:
            status = os.stat(self._pointer)  # noqa: PTH116 (on every request, and Path.stat takes twice as long)
        except FileNotFoundError:
            return None
        return status.st_ino, status.st_mtime_ns

    def _switch(self) -> None:
        """Each pointer is tried once, unless it came while the journal was away."""
        with self._switching:
            if self.is_current():
                return
            signature, self._retry_at = self._signature(), inf
            try:
                pointer = stored.require_pointer(self.state)
                release = OpenRelease(self.state, pointer.release, thorough=self._thorough)
                release.graph.stale_after, release.poll_interval = pointer.stale_after, self.poll_interval
                self._release, self.problem = release, None
                for listener in self.on_switch:
                    listener(release)
            except (PackhouseError, OSError) as error:
                if self.problem != str(error) and self._release:
                    log.error("%s Release %s is still served.", error, self._release.manifest.id)
                self.problem = str(error)
                if isinstance(error, JournalLost):
                    self._retry_at = time.monotonic() + _RETRY_SECONDS
            self._seen = signature

    def submit(self, writer: Caller | None, events: Sequence[object]) -> list[admission.Receipt]:
        """With no writer, the events come from whoever runs the workspace."""
        release = self.release()
        sender = OPERATOR if writer is None else Writer.of(writer.claims, release.manifest.plan)
        if len(events) > MAX_EVENTS_PER_CALL:
            raise RequestError(
                413, f"There are {len(events)} events, and the limit for one call is {MAX_EVENTS_PER_CALL}."
            )
        receipts = []
        for start in range(0, len(events), _EVENTS_AT_ONCE):
            with release.journal.writing(), release.latest_graph() as graph:
                receipts += admission.admit_events(
                    graph, release.journal, sender, events[start : start + _EVENTS_AT_ONCE]
                )
        time.sleep(POLL_INTERVAL_SECONDS)
        return receipts

    def review(self, event_ids: Sequence[str], *, accept: bool) -> list[admission.Receipt]:
        release = self.release()
        with release.journal.writing(), release.latest_graph() as graph:
            return admission.review_events(graph, release.journal, event_ids, accept=accept)
