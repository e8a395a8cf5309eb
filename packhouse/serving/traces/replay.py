"""Replays a traced pack from its release, journal position and time, under today's access."""

import time
from bisect import bisect_right, insort
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

import msgspec

from packhouse.core import ids, times
from packhouse.core.api_schemas import Replayed, Report
from packhouse.core.files import digest
from packhouse.core.retrieval_log import RetrievalLog
from packhouse.errors import PackhouseError, RequestError
from packhouse.packs.assemble import assemble_pack
from packhouse.packs.impact.pack import impact_pack
from packhouse.packs.memories import still_readable
from packhouse.packs.pack import AssembledPack, Pack
from packhouse.questions.retrieval_snapshot import (
    NodeFinder,
    RetrievalSnapshot,
    StoredQuestion,
    restore_items,
    without_counts,
)
from packhouse.reader import Caller, trace_tokens, trace_writer
from packhouse.reader.agent_settings import settings_of
from packhouse.reader.open_release import OpenRelease
from packhouse.reader.query.engine import Result
from packhouse.reader.trace_tokens import ShownMemories, TraceToken
from packhouse.release.manifest import release_id
from packhouse.serving import pack_by_id, query_answer
from packhouse.serving.traces import recheck_access
from packhouse.serving.traces.computed_inputs import ComputedInputs, computed_inputs
from packhouse.verify import verify

_IN_FLIGHT = times.HOUR // 360  # how long a row may take from another worker's recorder to the journal
_COPYING = times.HOUR // 12  # and a release from another host's store to this one
_MAX_TRAILING = 3
_QUESTION = "select body from traces where key = ?"
_CALLER = "select claims from trace_callers where digest = ?"
_position = attrgetter("graph.position")
_Made = tuple[AssembledPack, recheck_access.PackInputs, list[ComputedInputs]]


class Trace(Replayed):
    """The response to a replay, with its pack."""

    pack: Pack


@dataclass(slots=True)
class ReplayedPack:
    """A pack that was made again from its trace."""

    trace: str
    trace_token: TraceToken
    release: OpenRelease
    assembly: AssembledPack
    exact: bool
    record: RetrievalLog | None
    sources: recheck_access.PackInputs | None
    """The data that the pack used. None for a query or a pack with a computed fact, or if the replay is not exact."""

    def body(self) -> Trace:
        """Return the replay as an HTTP response body."""
        trace_token, pack = self.trace_token, self.assembly.pack()
        pack.trace = self.trace
        made = times.rfc3339(trace_token.issued_at), release_id(trace_token.release)
        return Trace(self.trace, trace_token.request.kind, *made, self.exact, self.assembly.text(), self.record, pack)

    def require_exact(self) -> None:
        """Raise a 409 error if access has changed, so that the pack is no longer as it was served."""
        if not self.exact:
            raise RequestError(409, "Access has changed since this trace, so its pack is not as it was. Ask again.")

    def require_sources(self) -> recheck_access.PackInputs:
        """Return the data that the pack used, to check before text based on it is shown to another caller."""
        self.require_exact()
        if self.sources is None:
            raise RequestError(422, "A query's totals depend on its caller, so cite the trace of a pack here.")
        return self.sources


def replay(live: OpenRelease, caller: Caller, trace: str) -> ReplayedPack:
    """Make a trace's pack again for its own caller. Raises 404 for anyone else, and 410 once it has expired."""
    owner = live.owner(caller)
    trace_token = trace_tokens.decode_verified(trace, owner.key)
    if trace_token.issued_at + times.duration_micros(settings_of(live).traces.ttl) < times.now():
        raise RequestError(410, "This trace has expired.")
    then = live if _require_kept(live, trace_token) == live.manifest.id else _reopened(live, trace_token)
    was = caller if trace_token.caller == owner.digest else _caller_of(live, trace_token)
    if trace_token.request.kind == "query":
        release, result, exact = _query_again(then, was, live, caller, trace_token)
        assembly: AssembledPack = query_answer.QueryAssembly(release, caller, result)
        return ReplayedPack(trace, trace_token, then if exact else live, assembly, exact, None, None)
    asked = None
    if trace_token.request.kind == "question":
        asked = msgspec.json.decode(
            _row(live, trace_token, _QUESTION, trace_token.request.subject), type=StoredQuestion
        )
    if recheck_access.access_is_unchanged(then, was, live, caller) and (
        made := _replay_exactly(then, live, was, trace_token, asked)
    ):
        assembly, sources, computed = made
        with live.view(caller, None) as view:
            view.clock = assembly.view.clock
            is_visible = sources.are_visible(live, view)
            if shown := trace_token.memories:
                is_visible &= len(still_readable(live, caller, assembly.findings, shown)) == len(shown.ids)
        if is_visible and all(one.are_visible(live, caller) for one in computed):
            record = _visible(live, caller, trace_token, asked)
            return ReplayedPack(trace, trace_token, then, assembly, True, record, None if computed else sources)
    with live.lock:
        live.graph.catch_up()
        snapshot = without_counts(asked.sketch) if asked else None
        clock = trace_token.issued_at if trace_token.as_of is None else trace_token.as_of
        memories = trace_token.memories and ShownMemories(trace_token.memories.ids)
        assembly = _assemble(
            live.pinned(trace_token.issued_at, clock, memories=memories), caller, trace_token, snapshot
        )
        return ReplayedPack(trace, trace_token, live, assembly, False, _visible(live, caller, trace_token, asked), None)


def verify_traced_answer(live: OpenRelease, caller: Caller, trace: str, answer: str, question: str = "") -> Report:
    """Verify an answer against the pack that a trace stands for."""
    replayed = replay(live, caller, trace)
    replayed.require_exact()
    return verify(replayed.assembly, answer, live, question)


def caller_of(live: OpenRelease, trace: str) -> Caller:
    """Return the caller that a trace recorded, for the operator's command line, which has no token."""
    trace_token = trace_tokens.decode_unverified(trace)
    _require_kept(live, trace_token)
    return _caller_of(live, trace_token)


def traces_of_session(live: OpenRelease, session: str, owner: str | None = None, since: int = 0) -> list[str]:
    """Return a session's traces, oldest first. With no owner, those of every caller who has a session with this id."""
    journal = live.journal
    live.recorder.flush()
    journal.ensure("traces", trace_writer.SCHEMA)
    query = "select trace, owner from traces where session = ? and at >= ? order by at"
    rows = journal.query(query, journal.keyed_hash(session), since)
    return [trace for trace, whose in rows if owner in (None, whose)]


def _require_kept(live: OpenRelease, trace_token: TraceToken) -> str:
    name = release_id(trace_token.release)
    if not (live.state.releases / name).is_dir():
        if trace_token.release > live.manifest.number and times.now() < trace_token.issued_at + _COPYING:
            raise RequestError(503, f"Release {name} has not reached this reader yet. Try again shortly.")
        raise RequestError(410, f"Release {name} has been pruned, so this trace cannot be replayed.")
    return name


def _reopened(live: OpenRelease, trace_token: TraceToken) -> OpenRelease:
    try:
        then = OpenRelease(live.state, release_id(trace_token.release), thorough=False)
    except (PackhouseError, OSError):
        _require_kept(live, trace_token)  # it may have been pruned just now
        raise
    then.graph.catch_up(until=trace_token.position)
    return then


def _replay_exactly(
    then: OpenRelease, live: OpenRelease, was: Caller, trace_token: TraceToken, asked: StoredQuestion | None
) -> _Made | None:
    """Make the pack exactly as it was, or return None if an erasure has changed it."""
    snapshot, late = asked.sketch if asked else None, dict.fromkeys(trace_token.late, -times.FOREVER)

    def made_from(release: OpenRelease) -> _Made | None:
        try:
            pinned = release.pinned(trace_token.issued_at, trace_token.as_of, late, trace_token.memories)
            assembly = _assemble(pinned, was, trace_token, snapshot)
        except RequestError:
            return None
        if assembly.fitted.tokens != trace_token.tokens:
            return None
        return assembly, recheck_access.inputs_of(assembly), computed_inputs(assembly.view, snapshot)

    with then.lock:
        if then.graph.position < trace_token.position:
            then.graph.catch_up(until=trace_token.position)
        if then is not live or live.graph.position == trace_token.position:
            return made_from(then)
        # Most events are about other things. Only a question's row has room to tell.
        if asked and (made := made_from(live)) and digest(made[0].text()) == asked.digest:
            return made
        live.graph.catch_up()
    with _release_copy_before(live, trace_token) as earlier, earlier.lock:
        earlier.graph.catch_up(until=trace_token.position)
        return made_from(earlier)


def _query_again(
    then: OpenRelease, was: Caller, live: OpenRelease, caller: Caller, trace_token: TraceToken
) -> tuple[OpenRelease, Result, bool]:
    """Run a traced query again. Returns the release used, the result, and whether that equals the original result."""
    traced = query_answer.read_row(_row(live, trace_token, _QUESTION, trace_token.request.subject))

    def unchanged(release: OpenRelease, who: Caller, as_of: int | None) -> Result | None:
        with suppress(RequestError):  # the rules or the mapping no longer allow the query, which the last run reports
            result = query_answer.run_again(release, who, trace_token, traced.query, as_of)
            return result if query_answer.digest_of(result) == traced.digest else None
        return None

    with live.lock:
        live.graph.catch_up()
        is_current = then is live and live.graph.position == trace_token.position
    if is_current and (result := unchanged(live, caller, trace_token.as_of)):
        return live, result, True
    clock = trace_token.issued_at if trace_token.as_of is None else trace_token.as_of
    if recheck_access.access_is_unchanged(then, was, live, caller):
        with _release_copy_before(live, trace_token) if then is live else nullcontext(then) as earlier:
            with earlier.lock:
                earlier.graph.catch_up(until=trace_token.position)
            result = unchanged(earlier, was, trace_token.as_of)
        if result and (sources := query_answer.sources_of(result)):
            if query_answer.are_visible(sources, live, caller):
                return earlier, result, True
        elif result and (unchanged(live, caller, trace_token.as_of) or unchanged(live, caller, clock)):
            return earlier, result, True  # too many rows to recheck one by one, but today's access gives the same
    result = query_answer.run_again(live, caller, trace_token, traced.query, clock)
    return live, result, query_answer.digest_of(result) == traced.digest


def _copies(_: OpenRelease) -> list[OpenRelease]:
    """Return the copies of the live release that earlier replays left at past positions. They only move forward."""
    return []


@contextmanager
def _release_copy_before(live: OpenRelease, trace_token: TraceToken) -> Iterator[OpenRelease]:
    """Yield the nearest copy that is not past the trace's position.

    A new copy must apply every event since the build.
    """
    copies = live.part(_copies)
    with live.lock:
        copies[:] = [one for one in copies if one.graph.erased == live.graph.erased]
        place = bisect_right(copies, trace_token.position, key=_position)
        copy = copies.pop(place - 1) if place else None
    yield (copy := copy or _reopened(live, trace_token))
    with live.lock:
        insort(copies, copy, key=_position)
        del copies[_MAX_TRAILING:]


def _assemble(
    release: OpenRelease, caller: Caller, trace_token: TraceToken, snapshot: RetrievalSnapshot | None
) -> AssembledPack:
    request = trace_token.request
    if snapshot is None:
        return pack_by_id.assemble_by_id(release, caller, request, None)
    budget, audience, identity = request.budget, request.audience, request.identity
    with release.view(caller, None) as view:
        findings = restore_items(release, view, snapshot)
        if snapshot.as_impact and (anchors := [found.node for found in findings.anchors]):
            return impact_pack(release, caller, view, anchors, budget, audience=audience, identity=identity)
        return assemble_pack(
            release, caller, view, findings, budget, snapshot.status, audience=audience, identity=identity
        )


def _visible(
    live: OpenRelease, caller: Caller, trace_token: TraceToken, asked: StoredQuestion | None
) -> RetrievalLog | None:
    """Return the retrieval log, without the ids that the caller may not see today."""
    if asked is None:
        return None
    record = asked.record
    with live.pinned(trace_token.issued_at, trace_token.as_of).view(caller, None) as view:
        finder = NodeFinder(live, view)

        def shown(name: str) -> bool:
            own = (name,) if name.startswith(ids.TEXT_ID_TYPES) else (name, *ids.id_suffixes(name))
            return any(finder.node(one) is not None for one in own)

        return RetrievalLog(
            record.intent,
            list(filter(shown, record.anchors)),
            [one for one in record.candidates if shown(one.id)],
            {channel: list(filter(shown, names)) for channel, names in record.channels.items()},
            {name: reason for name, reason in record.dropped.items() if shown(name)},
            {name: summary for name, summary in record.shortened.items() if shown(name)},
        )


def _caller_of(live: OpenRelease, trace_token: TraceToken) -> Caller:
    return Caller(msgspec.json.decode(_row(live, trace_token, _CALLER, trace_token.caller.hex())))


def _row(live: OpenRelease, trace_token: TraceToken, query: str, key: str) -> Any:
    """Read a trace's row from the journal, waiting briefly in case another worker is still writing it."""
    live.journal.ensure("traces", trace_writer.SCHEMA)
    # A trace is dated when its question began, so the row of a slow question may come after `_IN_FLIGHT`.
    deadline = max(min(trace_token.issued_at, times.now()) + _IN_FLIGHT, times.now() + _IN_FLIGHT // 50)
    while not (rows := live.journal.query(query, key)):
        if times.now() > deadline:
            raise RequestError(410, "This trace is no longer kept.")
        time.sleep(0.005)
    return rows[0][0]
