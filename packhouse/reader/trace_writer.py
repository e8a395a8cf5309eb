"""Writing traces to the journal behind the request's back."""

import atexit
import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from packhouse.core import times
from packhouse.core.state_paths import StatePaths
from packhouse.reader.agent_settings import read_settings
from packhouse.reader.journal.journal import Journal, JournalLost
from packhouse.release.owners import Owner

if TYPE_CHECKING:
    from packhouse.config.agents import Traces

log = logging.getLogger(__name__)
SCHEMA = [
    "create table trace_callers (digest text primary key, claims text not null, seen_at bigint not null)",
    """create table traces (
        key text primary key, trace text not null, owner text not null, session text, at bigint not null,
        body text not null)""",
    "create index traces_by_time on traces (at)",
    "create index traces_by_session on traces (session)",
]
_CALLER = "insert into trace_callers values (?, ?, ?) on conflict (digest) do update set seen_at = excluded.seen_at"
_QUESTION = "insert into traces values (?, ?, ?, ?, ?, ?)"
_MAX_WAITING = 10_000
_GATHER_SECONDS = 0.02
_RENEW = times.HOUR // 60
_TRIM_SECONDS = 600


class LogTables(NamedTuple):
    name: str
    schema: Sequence[str]
    trim: Callable[[Journal, "Traces"], None]


class BackgroundWriter:
    """Its thread lives only while rows wait."""

    def __init__(self, state: StatePaths, journal: Journal, release: str, tables: LogTables) -> None:
        self._state, self._journal, self._folder = state, journal, state.releases / release
        self._tables = tables
        self._waiting: deque[tuple[str, tuple[object, ...]]] = deque()
        self._renew_at: dict[bytes, int] = {}
        self._starting, self._writing = threading.Lock(), threading.Lock()
        self._running = self._lost = False
        self._trim_at = time.monotonic() + _TRIM_SECONDS

    def caller(self, owner: Owner, now: int) -> None:
        """Its claims are what a replay runs as."""
        if self._renew_at.get(owner.digest, 0) < now:
            if len(self._renew_at) > _MAX_WAITING:
                self._renew_at = {}
            self._renew_at[owner.digest] = now + _RENEW
            self.add(_CALLER, (owner.digest.hex(), owner.claims.decode(), now))

    def question(self, key: str, trace: str, owner: Owner, session: str | None, body: bytes) -> None:
        self.add(_QUESTION, (key, trace, owner.key.hex(), session, times.now(), body.decode()))

    def flush(self) -> None:
        with self._writing:
            rows = [self._waiting.popleft() for _ in range(len(self._waiting))]
            if not rows or not self._folder.exists():
                return
            self._journal.ensure(self._tables.name, self._tables.schema)
            with self._journal.writing():
                # An erasure removes the release and then its traces, and none may arrive after that.
                for statement, values in rows if self._folder.exists() else ():
                    self._journal.query(statement, *values)

    def add(self, statement: str, values: tuple[object, ...]) -> None:
        if len(self._waiting) >= _MAX_WAITING:
            log.warning("A trace was not recorded: %d are waiting for the journal.", _MAX_WAITING)
            return
        with self._starting:
            self._waiting.append((statement, values))
            if not self._running:
                self._running = True
                atexit.register(self._try_to_flush)
                threading.Thread(target=self._drain, name="traces", daemon=True).start()

    def _try_to_flush(self) -> None:
        """The answer has been given by now, so a failure is only logged."""
        try:
            self.flush()
            self._lost = False
            if time.monotonic() > self._trim_at:  # a workspace with no scheduler has nothing else that would
                self._trim_at = time.monotonic() + _TRIM_SECONDS
                self._tables.trim(self._journal, read_settings(self._state).traces)
        except JournalLost as error:
            if not self._lost:
                log.error("Traces are not being recorded. %s", error)
            self._lost, self._renew_at = True, {}
        except Exception:
            log.exception("Traces were not recorded.")
            self._renew_at = {}

    def _drain(self) -> None:
        while True:
            time.sleep(_GATHER_SECONDS)
            self._try_to_flush()
            with self._starting:
                if not self._waiting:
                    self._running = False
                    atexit.unregister(self._try_to_flush)
                    return


def delete_old_traces(journal: Journal, settings: "Traces") -> None:
    journal.ensure("traces", SCHEMA)
    expired = times.now() - times.duration_micros(settings.ttl)
    surplus = journal.query("select at from traces order by at desc limit 1 offset ?", settings.most)
    with journal.writing():
        journal.query("delete from traces where at <= ?", max([expired, *(at for (at,) in surplus)]))
        journal.query("delete from trace_callers where seen_at < ?", expired - _RENEW)


TRACES = LogTables("traces", SCHEMA, delete_old_traces)
