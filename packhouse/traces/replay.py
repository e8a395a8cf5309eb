"""Making a traced pack again: from its release, journal position and clock, under today's access."""

import time
from bisect import bisect_right, insort
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

import msgspec
from msgspec.structs import replace

from packhouse import ids, publish, times
from packhouse.agent.settings import settings_of
from packhouse.agent.shapes import Replayed, Report
from packhouse.errors import PackhouseError, RequestError
from packhouse.files import digest
from packhouse.impact.pack import impact_pack
from packhouse.packs.pack import Assembly, Pack
from packhouse.query.engine import Result
from packhouse.questions.record import Record
from packhouse.reader import Caller, Release
from packhouse.traces import queries, recorder, requests, tickets, today
from packhouse.traces.sketch import Asked, Finder, Sketch, findings_of
from packhouse.traces.tickets import Ticket
from packhouse.verify import verify

_IN_FLIGHT = times.HOUR // 360  # how long a row may take from another worker's recorder to the journal
_COPYING = times.HOUR // 12  # and a release from another host's store to this one
_MOST_TRAILING = 3
_QUESTION = "select body from traces where key = ?"
_CALLER = "select claims from trace_callers where digest = ?"
_position = attrgetter("graph.position")
_Made = tuple[Assembly, today.Sources]


class Trace(Replayed):
    pack: Pack


@dataclass(slots=True)
class Replay:
    trace: str
    ticket: Ticket
    release: Release
    assembly: Assembly
    exact: bool
    record: Record | None
    sources: today.Sources | None
    """None where it is not exact, and for a query."""

    def body(self) -> Trace:
        ticket, pack = self.ticket, self.assembly.pack()
        pack.trace = self.trace
        made = times.rfc3339(ticket.issued_at), publish.release_id(ticket.release)
        return Trace(self.trace, ticket.request.kind, *made, self.exact, self.assembly.text(), self.record, pack)

    def require_exact(self) -> None:
        if not self.exact:
            raise RequestError(409, "Access has changed since this trace, so its pack is not as it was. Ask again.")

    def require_sources(self) -> today.Sources:
        """For showing what was written from the pack to another caller."""
        self.require_exact()
        if self.sources is None:
            raise RequestError(422, "A query's totals depend on its caller, so cite the trace of a pack here.")
        return self.sources


def replay(live: Release, caller: Caller, trace: str) -> Replay:
    """Call it without the lock."""
    owner = live.owner(caller)
    ticket = tickets.checked(trace, owner.key)
    if ticket.issued_at + times.span(settings_of(live).traces.ttl) < times.now():
        raise RequestError(410, "This trace has expired.")
    then = live if _require_kept(live, ticket) == live.manifest.id else _reopened(live, ticket)
    was = caller if ticket.caller == owner.digest else _caller_of(live, ticket)
    if ticket.request.kind == "query":
        release, result, exact = _query_again(then, was, live, caller, ticket)
        assembly: Assembly = queries.QueryAssembly(release, caller, result)
        return Replay(trace, ticket, then if exact else live, assembly, exact, None, None)
    asked = None
    if ticket.request.kind == "question":
        asked = msgspec.json.decode(_row(live, ticket, _QUESTION, ticket.request.subject), type=Asked)
    if today.same_standing(then, was, live, caller) and (made := _as_it_was(then, live, was, ticket, asked)):
        assembly, sources = made
        with live.lock:
            view = live.view(caller, None)
            view.clock = assembly.view.clock
            if sources.are_visible(live, view):
                return Replay(trace, ticket, then, assembly, True, _visible(live, caller, ticket, asked), sources)
    with live.lock:
        live.graph.catch_up()
        drawn = replace(asked.sketch, omitted=dict.fromkeys(asked.sketch.omitted, 0)) if asked else None
        clock = ticket.issued_at if ticket.as_of is None else ticket.as_of
        assembly = _assemble(live.pinned(ticket.issued_at, clock), caller, ticket, drawn)
        return Replay(trace, ticket, live, assembly, False, _visible(live, caller, ticket, asked), None)


def check(live: Release, caller: Caller, trace: str, answer: str, question: str = "") -> Report:
    """Verify an answer against the pack that a trace stands for."""
    replayed = replay(live, caller, trace)
    replayed.require_exact()
    return verify(replayed.assembly, answer, live, question)


def caller_of(live: Release, trace: str) -> Caller:
    """For whoever runs the workspace."""
    ticket = tickets.unchecked(trace)
    _require_kept(live, ticket)
    return _caller_of(live, ticket)


def of_session(live: Release, session: str, owner: str | None = None, since: int = 0) -> list[str]:
    """Oldest first. With no owner, those of every caller who has a session of this name."""
    journal = live.journal
    live.recorder.flush()
    journal.ensure("traces", recorder.SCHEMA)
    query = "select trace, owner from traces where session = ? and at >= ? order by at"
    rows = journal.query(query, journal.seal(session), since)
    return [trace for trace, whose in rows if owner in (None, whose)]


def _require_kept(live: Release, ticket: Ticket) -> str:
    name = publish.release_id(ticket.release)
    if not (live.state.releases / name).is_dir():
        if ticket.release > live.manifest.number and times.now() < ticket.issued_at + _COPYING:
            raise RequestError(503, f"Release {name} has not reached this reader yet. Try again shortly.")
        raise RequestError(410, f"Release {name} has been pruned, so this trace cannot be replayed.")
    return name


def _reopened(live: Release, ticket: Ticket) -> Release:
    try:
        then = Release(live.state, publish.release_id(ticket.release), thorough=False)
    except (PackhouseError, OSError):
        _require_kept(live, ticket)  # it may have been pruned just now
        raise
    then.graph.catch_up(until=ticket.position)
    return then


def _as_it_was(then: Release, live: Release, was: Caller, ticket: Ticket, asked: Asked | None) -> _Made | None:
    """None where an erasure has changed it."""
    drawn, late = asked.sketch if asked else None, dict.fromkeys(ticket.late, -times.FOREVER)

    def made_from(release: Release) -> _Made | None:
        try:
            assembly = _assemble(release.pinned(ticket.issued_at, ticket.as_of, late), was, ticket, drawn)
        except RequestError:
            return None
        return (assembly, today.sources_of(assembly)) if assembly.fitted.tokens == ticket.tokens else None

    with then.lock:
        if then.graph.position < ticket.position:
            then.graph.catch_up(until=ticket.position)
        if then is not live or live.graph.position == ticket.position:
            return made_from(then)
        # Most events are about other things. Only a question's row has room to tell.
        if asked and (made := made_from(live)) and digest(made[0].text()) == asked.digest:
            return made
        live.graph.catch_up()
    with _trailing(live, ticket) as earlier, earlier.lock:
        earlier.graph.catch_up(until=ticket.position)
        return made_from(earlier)


def _query_again(
    then: Release, was: Caller, live: Release, caller: Caller, ticket: Ticket
) -> tuple[Release, Result, bool]:
    """The release that it ran on, the result, and whether that is the result that the ticket was issued for."""
    traced = queries.read_row(_row(live, ticket, _QUESTION, ticket.request.subject))

    def unchanged(release: Release, who: Caller, as_of: int | None) -> Result | None:
        with suppress(RequestError):  # the rules or the mapping no longer allow the query, which the last run reports
            result = queries.run_again(release, who, ticket, traced.query, as_of)
            return result if queries.digest_of(result) == traced.digest else None
        return None

    with live.lock:
        live.graph.catch_up()
        is_current = then is live and live.graph.position == ticket.position
    if is_current and (result := unchanged(live, caller, ticket.as_of)):
        return live, result, True
    clock = ticket.issued_at if ticket.as_of is None else ticket.as_of
    if today.same_standing(then, was, live, caller):
        with _trailing(live, ticket) if then is live else nullcontext(then) as earlier:
            with earlier.lock:
                earlier.graph.catch_up(until=ticket.position)
            result = unchanged(earlier, was, ticket.as_of)
        if result and (sources := queries.sources_of(result)):
            if queries.are_visible(sources, live, caller):
                return earlier, result, True
        elif result and (unchanged(live, caller, ticket.as_of) or unchanged(live, caller, clock)):
            return earlier, result, True  # too many rows to recheck one by one, but today's access gives the same
    result = queries.run_again(live, caller, ticket, traced.query, clock)
    return live, result, queries.digest_of(result) == traced.digest


def _copies(_: Release) -> list[Release]:
    """Of the live release, where earlier replays left them. They only ever move forward."""
    return []


@contextmanager
def _trailing(live: Release, ticket: Ticket) -> Iterator[Release]:
    """The nearest copy that is not past the ticket. A new one has to apply every event since the build."""
    copies = live.part(_copies)
    with live.lock:
        copies[:] = [one for one in copies if one.graph.erased == live.graph.erased]
        place = bisect_right(copies, ticket.position, key=_position)
        copy = copies.pop(place - 1) if place else None
    yield (copy := copy or _reopened(live, ticket))
    with live.lock:
        insort(copies, copy, key=_position)
        del copies[_MOST_TRAILING:]


def _assemble(release: Release, caller: Caller, ticket: Ticket, drawn: Sketch | None) -> Assembly:
    request = ticket.request
    if drawn is None:
        return requests.assemble(release, caller, request, None)
    view, budget, audience, identity = release.view(caller, None), request.budget, request.audience, request.identity
    findings = findings_of(release, view, drawn)
    if drawn.as_impact and (anchors := [found.node for found in findings.anchors]):
        return impact_pack(release, caller, view, anchors, budget, audience=audience, identity=identity)
    return release.assemble(caller, view, findings, budget, drawn.status, audience=audience, identity=identity)


def _visible(live: Release, caller: Caller, ticket: Ticket, asked: Asked | None) -> Record | None:
    """The record, without the ids that the caller cannot see today."""
    if asked is None:
        return None
    record, view = asked.record, live.pinned(ticket.issued_at, ticket.as_of).view(caller, None)
    finder = Finder(live, view)

    def shown(name: str) -> bool:
        own = (name,) if name.startswith(ids.PROSE) else (name, *ids.endings(name))
        return any(finder.node(one) is not None for one in own)

    return Record(
        record.intent,
        list(filter(shown, record.anchors)),
        [one for one in record.candidates if shown(one.id)],
        {channel: list(filter(shown, names)) for channel, names in record.channels.items()},
        {name: reason for name, reason in record.dropped.items() if shown(name)},
        {name: summary for name, summary in record.shortened.items() if shown(name)},
    )


def _caller_of(live: Release, ticket: Ticket) -> Caller:
    return Caller(msgspec.json.decode(_row(live, ticket, _CALLER, ticket.caller.hex())))


def _row(live: Release, ticket: Ticket, query: str, key: str) -> Any:
    """It may still be on its way from another worker."""
    live.journal.ensure("traces", recorder.SCHEMA)
    deadline = min(ticket.issued_at, times.now()) + _IN_FLIGHT
    while not (rows := live.journal.query(query, key)):
        if times.now() > deadline:
            raise RequestError(410, "This trace is no longer kept.")
        time.sleep(0.005)
    return rows[0][0]
