"""Logs decisions and their reported outcomes in the journal. The log holds no caller, input or field."""

from __future__ import annotations

import hmac
import secrets
from collections.abc import Iterator
from hashlib import blake2b
from typing import TYPE_CHECKING, NamedTuple

from packhouse.core import times
from packhouse.errors import RequestError
from packhouse.reader.agent_settings import settings_of
from packhouse.reader.journal.journal import Journal
from packhouse.reader.trace_tokens import trace_not_found
from packhouse.reader.trace_writer import BackgroundWriter, LogTables
from packhouse.release import canary_groups

if TYPE_CHECKING:
    from packhouse.config.agents import Traces
    from packhouse.reader import Caller
    from packhouse.reader.open_release import OpenRelease

PREFIX = "decision."
"""The prefix of a decision's trace id. A pack's trace id never contains a dot."""
# Two tables, as an outcome may reach one worker before another has written its decision. A key starts with its time.
SCHEMA = [
    """create table decisions (
        key text primary key, name text not null, entity text, seal text, outcome text not null)""",
    "create table decision_reports (key text primary key, outcome text not null, at bigint not null)",
    "alter table decisions add column cohort text not null default ''",
]
_TIME_DIGITS = 14
_PAGE = 20_000


class LoggedDecision(NamedTuple):
    """One row of the decision log."""

    key: str
    name: str
    entity: str | None
    outcome: str
    reported: str | None
    reported_at: int | None

    @property
    def at(self) -> int:
        """The time of the decision."""
        return _time_of(self.key)


def writer(release: OpenRelease) -> BackgroundWriter:
    """Return the log's background writer, so that a decision never waits for the journal or fails with it."""
    return BackgroundWriter(
        release.state, release.journal, release.manifest.id, LogTables("decisions", SCHEMA, delete_expired)
    )


def log_decision(release: OpenRelease, caller: Caller, name: str, entity: str | None, outcome: str) -> str:
    """Log a decision, and return the trace id with which only this caller can report its outcome."""
    key = _key_at(times.now()) + secrets.token_hex(6)
    cohort = canary_groups.cohort_name(release.manifest, caller.labels(release.manifest))
    row = key, name, entity, entity and release.journal.keyed_hash(entity), outcome, cohort
    release.part(writer).add("insert into decisions values (?, ?, ?, ?, ?, ?)", row)
    return _signed(key, release.owner(caller).key)


def report_outcome(release: OpenRelease, caller: Caller, trace: str, outcome: str) -> None:
    """Record what happened after a decision. A new outcome replaces an earlier one."""
    key, journal, now = trace.removeprefix(PREFIX).partition(".")[0], release.journal, times.now()
    if not hmac.compare_digest(_signed(key, release.owner(caller).key).encode(), trace.encode()):
        raise trace_not_found()
    if _time_of(key) < now - times.duration_micros(settings_of(release).traces.feedback_ttl):
        raise RequestError(410, "This decision is older than traces.feedback_ttl, and is no longer kept.")
    journal.ensure("decisions", SCHEMA)
    with journal.writing():
        journal.query(
            "insert into decision_reports values (?, ?, ?) on conflict (key) do update "
            "set outcome = excluded.outcome, at = excluded.at where decision_reports.outcome != excluded.outcome",
            *(key, outcome, max(now, _time_of(key))),  # another host's clock may be behind
        )


def read(journal: Journal) -> Iterator[LoggedDecision]:
    """Yield the logged decisions, oldest first."""
    journal.ensure("decisions", SCHEMA)
    query = (
        "select made.key, name, entity, made.outcome, reported.outcome, reported.at from decisions made "
        "left join decision_reports reported on reported.key = made.key where made.key > ? order by made.key limit ?"
    )
    last = ""
    while rows := journal.query(query, last, _PAGE):
        yield from map(LoggedDecision._make, rows)
        last = rows[-1][0]


def delete_erased(journal: Journal) -> None:
    """Delete the decisions about every erased id."""
    journal.ensure("decisions", SCHEMA)
    erased = "seal in (select id from entries where kind = 'erasure')"
    with journal.writing():
        journal.query(f"delete from decision_reports where key in (select key from decisions where {erased})")
        journal.query(f"delete from decisions where {erased}")


def delete_expired(journal: Journal, settings: Traces) -> None:
    """Delete what is older than `feedback_ttl`, and the oldest beyond `most`."""
    journal.ensure("decisions", SCHEMA)
    expired = _key_at(max(0, times.now() - times.duration_micros(settings.feedback_ttl)))
    surplus = journal.query("select key from decisions order by key desc limit 1 offset ?", settings.most)
    with journal.writing():
        for table in ("decisions", "decision_reports"):
            journal.query(f"delete from {table} where key <= ?", max([expired, *(key for (key,) in surplus)]))


def _key_at(at: int) -> str:
    return f"{at:0{_TIME_DIGITS}x}"


def _time_of(key: str) -> int:
    return int(key[:_TIME_DIGITS], 16)


def _signed(key: str, secret: bytes) -> str:
    return f"{PREFIX}{key}.{blake2b(key.encode(), key=secret, digest_size=12).hexdigest()}"
