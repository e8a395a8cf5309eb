"""Answering from the live release. The HTTP routes and the command line are a few lines each over this."""

import copy
import fcntl
import logging
import os
import re
import threading
import time
import weakref
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from math import inf
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from packhouse import times
from packhouse.access import canary, rules
from packhouse.access.owners import Owner, owner_of
from packhouse.decisions import audiences
from packhouse.decisions.deciding import rulebook_of
from packhouse.decisions.facts import Standing
from packhouse.decisions.rulings import add_rulings
from packhouse.errors import PackhouseError, RequestError
from packhouse.live import admission
from packhouse.live.journal import Journal, JournalLost
from packhouse.live.overlay import LiveGraph
from packhouse.live.writers import OPERATOR, Writer
from packhouse.packs.pack import NO_OPENING, Assembly, Opening, Status
from packhouse.packs.view import View
from packhouse.packs.walk import Findings, walk
from packhouse.prompt.blocks import identity_block
from packhouse.questions.definitions import add_definitions
from packhouse.release import manifest as stored
from packhouse.release import shared
from packhouse.state import State
from packhouse.traces.recorder import TRACES, Recorder
from packhouse.traces.tickets import Request, Ticket, sign

if TYPE_CHECKING:
    from packhouse.search import Index

log = logging.getLogger(__name__)
Part = TypeVar("Part")
LONGEST_QUERY = 2000
MOST_EVENTS = 100_000
_RETRY_SECONDS = 0.2
PATIENCE = 0.002
"""For how long a server's look at the pointer or the journal holds, since each is a system call.
A writer waits this long before it answers, so that no later request is served from an earlier look."""
_EVENTS_AT_ONCE = 2000  # packs are served between these parts of a large call


class Caller:
    """Someone whose claims have been verified."""

    def __init__(self, claims: Mapping[str, Any]) -> None:
        self.claims = claims
        self._for_release: tuple[stored.Manifest | None, frozenset[str]] = (None, frozenset())
        self.owned: tuple[stored.Manifest, Owner] | None = None

    def labels(self, manifest: stored.Manifest) -> frozenset[str]:
        """Those that the release's rules ask about. Callers who differ in no other share their work."""
        release, labels = self._for_release
        if release is not manifest:
            plan = manifest.plan
            held = rules.labels_of(self.claims, plan.clearances)
            labels = frozenset(label for label in held if rules.claim_of(label) in plan.claims)
            labels |= canary.group_of(manifest, self.claims)
            self._for_release = manifest, labels
        return labels


class Release:
    """An open release. It is not pruned for as long as this object lives."""

    def __init__(self, state: State, name: str, *, thorough: bool) -> None:
        self.folder, self.state = state.releases / name, state
        self.manifest = stored.manifest_of(state, name)
        self._hold = (self.folder / stored.FILE).open("rb", buffering=0)
        weakref.finalize(self, self._hold.close)
        fcntl.flock(self._hold, fcntl.LOCK_SH)
        stored.verify(self.folder, self.manifest, content=thorough)
        if thorough:
            shared.require_whole(state.encoders / self.manifest.tokenizer)
        self.journal = Journal(state)
        self.graph = LiveGraph(self.folder, self.manifest, self.journal, state.encoders / self.manifest.tokenizer)
        self.recorder = Recorder(state, self.journal, name, TRACES)
        self._pinned: tuple[int | None, int, dict[str, int]] | None = None
        self.patience, self._caught_up_at = 0.0, -inf
        self._parts: dict[object, Any] = {}
        self.lock = threading.RLock()
        """Held while the graph is read or live changes are applied, so that a request sees each of them whole."""

    @cached_property
    def index(self) -> "Index":
        from packhouse.search import Index

        return Index(self.folder / "search", self.state.encoders)

    def view(self, caller: Caller, as_of: str | None) -> View:
        """Call it with the lock held."""
        if self._pinned:
            view = View(self.graph, caller.labels(self.manifest), *self._pinned[:2])
            view.stale_after = self._pinned[2]
            return view
        if (now := time.monotonic()) >= self._caught_up_at + self.patience:
            self.graph.catch_up()
            self._caught_up_at = now
        return View(self.graph, caller.labels(self.manifest), self._instant(as_of), times.now())

    def pinned(self, now: int, as_of: int | None, stale_after: dict[str, int] | None = None) -> "Release":
        """The same release, whose views have this clock and take in no further changes."""
        pinned = copy.copy(self)
        pinned._pinned = as_of, now, self.graph.stale_after if stale_after is None else stale_after
        return pinned

    def owner(self, caller: Caller) -> Owner:
        owned = caller.owned
        if owned is None or owned[0] is not self.manifest:
            owned = caller.owned = self.manifest, owner_of(caller.claims, self.manifest.plan, self.journal.salt)
        return owned[1]

    def trace(self, caller: Caller, assembly: Assembly, request: Request, position: int) -> str:
        """`position` is the graph's when the assembly was made."""
        owner, view = self.owner(caller), assembly.view
        now, as_of = (view.clock, None) if view.at == times.LATEST else (times.now(), view.at)
        self.recorder.caller(owner, now)
        tokens, late = assembly.fitted.tokens, assembly.late_sources()
        return sign(Ticket(self.manifest.number, position, now, owner.digest, tokens, request, as_of, late), owner.key)

    def part(self, kind: Callable[["Release"], Part]) -> Part:
        """What a feature reads from this release, made on first use. It must keep no reference to the release."""
        if kind not in self._parts:
            self._parts[kind] = kind(self)
        part: Part = self._parts[kind]
        return part

    def pack(self, caller: Caller, request: Request, as_of: str | None) -> Assembly:
        """Call it with the lock held."""
        view = self.view(caller, as_of)
        findings = walk(view, [view.require(request.subject)])
        return self.assemble(
            caller, view, findings, request.budget, audience=request.audience, identity=request.identity
        )

    def assemble(
        self,
        caller: Caller,
        view: View,
        findings: Findings,
        budget: int | None,
        status: Status = "ok",
        *,
        audience: str | None = None,
        identity: bool = False,
        form: type[Assembly] = Assembly,
    ) -> Assembly:
        """Every pack ends here. Call it with the lock held."""
        standing, opening = Standing(rulebook_of(self), view, caller.claims), NO_OPENING
        add_definitions(self, view, findings)
        add_rulings(standing, findings)
        if audience:
            audiences.bar(standing.book, self.manifest.plan, findings, audience)
        if identity:
            opening = Opening(text := identity_block(standing), self.graph.count([text])[0])
        return form(standing, findings, budget, status, opening)

    def _instant(self, as_of: str | None) -> int | None:
        if as_of is None:
            return None
        try:
            # An unescaped + in a query string arrives as a space.
            at = times.parse(re.sub(r"(?<=:\d\d) (?=\d\d:\d\d$)", "+", as_of), self.manifest.plan.zone)
            times.rfc3339(at)
        except (ValueError, OverflowError):
            raise RequestError(400, "as_of must be a date or an RFC 3339 time, such as 2024-05-22T12:00:00Z.") from None
        return at


class Reader:
    def __init__(self, workspace: Path, *, thorough: bool = False) -> None:
        """With `thorough`, a release's checksums are verified before it is served."""
        self.state, self._thorough = State.of(workspace), thorough
        self._pointer = str(self.state.pointer)
        self._seen: object = None
        self._retry_at = inf
        self._release: Release | None = None
        self._switching = threading.Lock()
        self.problem: str | None = None
        """Why the release that the pointer names is not the one that is served."""
        self.patience, self._refreshed_at = 0.0, -inf
        """For how many seconds a look at the pointer or the journal holds. At most `PATIENCE`."""
        self.on_switch: list[Callable[[Release], None]] = []

    def release(self) -> Release:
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
        if (now := time.monotonic()) < self._refreshed_at + self.patience:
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
                pointer = stored.required(self.state)
                release = Release(self.state, pointer.release, thorough=self._thorough)
                release.graph.stale_after, release.patience = pointer.stale_after, self.patience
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

    def pack(self, caller: Caller, entity: str, *, budget: int | None = None, as_of: str | None = None) -> Assembly:
        """With no trace. `packhouse.traces.requests.answer` gives one too."""
        release = self.release()
        with release.lock:
            return release.pack(caller, Request("pack", entity, budget), as_of)

    def submit(self, writer: Caller | None, events: Sequence[object]) -> list[admission.Receipt]:
        """With no writer, the events come from whoever runs the workspace."""
        release = self.release()
        sender = OPERATOR if writer is None else Writer.of(writer.claims, release.manifest.plan)
        if len(events) > MOST_EVENTS:
            raise RequestError(413, f"There are {len(events)} events, and the limit for one call is {MOST_EVENTS}.")
        receipts = []
        for start in range(0, len(events), _EVENTS_AT_ONCE):
            with release.journal.writing(), release.lock:
                release.graph.catch_up()
                receipts += admission.admit(
                    release.graph, release.journal, sender, events[start : start + _EVENTS_AT_ONCE]
                )
        time.sleep(PATIENCE)
        return receipts

    def review(self, event_ids: Sequence[str], *, accept: bool) -> list[admission.Receipt]:
        release = self.release()
        with release.journal.writing(), release.lock:
            release.graph.catch_up()
            return admission.review(release.graph, release.journal, event_ids, accept=accept)


def check_query(query: str) -> None:
    if not query.strip():
        raise RequestError(400, "The query is empty.")
    if len(query) > LONGEST_QUERY:
        raise RequestError(400, f"The query has {len(query)} characters, and the limit is {LONGEST_QUERY}.")
