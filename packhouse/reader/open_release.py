"""One release, opened for reading, and the caller who reads it."""

import copy
import fcntl
import re
import threading
import time
import weakref
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from math import inf
from typing import TYPE_CHECKING, Any, TypeVar

from packhouse.core import access_rules, times
from packhouse.core.state_paths import StatePaths
from packhouse.errors import RequestError
from packhouse.reader.graph_view import GraphView
from packhouse.reader.journal.journal import Journal
from packhouse.reader.live.live_graph import LiveGraph
from packhouse.reader.trace_tokens import PackRequest, ShownMemories, TraceToken, sign
from packhouse.reader.trace_writer import TRACES, BackgroundWriter
from packhouse.release import canary_groups, model_files
from packhouse.release import manifest as stored
from packhouse.release.owners import Owner, owner_of

if TYPE_CHECKING:
    from packhouse.reader.search import SearchIndex

Part = TypeVar("Part")
MAX_QUERY_CHARACTERS = 2000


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
            held = access_rules.labels_of(self.claims, plan.clearances)
            labels = frozenset(label for label in held if access_rules.claim_of(label) in plan.claims)
            labels |= canary_groups.group_of(manifest, self.claims)
            self._for_release = manifest, labels
        return labels


class OpenRelease:
    """An open release. It is not pruned for as long as this object lives."""

    def __init__(self, state: StatePaths, name: str, *, thorough: bool) -> None:
        self.folder, self.state = state.releases / name, state
        self.manifest = stored.read_manifest(state, name)
        self._hold = (self.folder / stored.FILE).open("rb", buffering=0)
        weakref.finalize(self, self._hold.close)
        fcntl.flock(self._hold, fcntl.LOCK_SH)
        stored.verify_files(self.folder, self.manifest, content=thorough)
        if thorough:
            model_files.require_intact(state.encoders / self.manifest.tokenizer)
        self.journal = Journal(state)
        self.graph = LiveGraph(self.folder, self.manifest, self.journal, state.encoders / self.manifest.tokenizer)
        self.recorder = BackgroundWriter(state, self.journal, name, TRACES)
        self._pinned: tuple[int | None, int, dict[str, int]] | None = None
        self.pinned_memories: ShownMemories | None = None
        """In a pinned release, the only memories that packs take."""
        self.poll_interval, self._caught_up_at = 0.0, -inf
        self._parts: dict[object, Any] = {}
        self.lock = threading.RLock()
        """Held while the graph is read or live changes are applied, so that a request sees each of them whole."""

    @cached_property
    def index(self) -> "SearchIndex":
        from packhouse.reader.search import SearchIndex

        return SearchIndex(self.folder / "search", self.state.encoders)

    @contextmanager
    def view(self, caller: Caller, as_of: str | None) -> Iterator[GraphView]:
        """The graph as the caller may see it. The lock is held inside the block, so no live change is seen in part."""
        with self.lock:
            labels = caller.labels(self.manifest)
            if self._pinned:
                view = GraphView(self.graph, labels, *self._pinned[:2])
                view.stale_after = self._pinned[2]
            else:
                if (now := time.monotonic()) >= self._caught_up_at + self.poll_interval:
                    self.graph.catch_up()
                    self._caught_up_at = now
                view = GraphView(self.graph, labels, self._instant(as_of), times.now())
            yield view

    @contextmanager
    def latest_graph(self) -> Iterator[LiveGraph]:
        """Lock the graph and apply every live change in the journal. No access rule is applied: `view` does that."""
        with self.lock:
            self.graph.catch_up()
            yield self.graph

    def pinned(
        self,
        now: int,
        as_of: int | None,
        stale_after: dict[str, int] | None = None,
        memories: ShownMemories | None = None,
    ) -> "OpenRelease":
        """The same release, whose views have this clock and take in no further changes."""
        pinned = copy.copy(self)
        pinned._pinned = as_of, now, self.graph.stale_after if stale_after is None else stale_after
        pinned.pinned_memories = memories or ShownMemories()
        return pinned

    def owner(self, caller: Caller) -> Owner:
        owned = caller.owned
        if owned is None or owned[0] is not self.manifest:
            owned = caller.owned = self.manifest, owner_of(caller.claims, self.manifest.plan, self.journal.salt)
        return owned[1]

    def trace(
        self,
        caller: Caller,
        view: GraphView,
        request: PackRequest,
        position: int,
        tokens: int,
        late: list[str],
        memories: ShownMemories | None = None,
    ) -> str:
        """Signs the trace of an answer that was made at this journal `position`, with the sources that were `late`."""
        owner = self.owner(caller)
        now, as_of = (view.clock, None) if view.at == times.LATEST else (times.now(), view.at)
        self.recorder.caller(owner, now)
        token = TraceToken(self.manifest.number, position, now, owner.digest, tokens, request, as_of, late, memories)
        return sign(token, owner.key)

    def part(self, kind: Callable[["OpenRelease"], Part]) -> Part:
        """What a feature reads from this release, made on first use. It must keep no reference to the release."""
        if kind not in self._parts:
            self._parts[kind] = kind(self)
        part: Part = self._parts[kind]
        return part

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


def check_query(query: str) -> None:
    if not query.strip():
        raise RequestError(400, "The query is empty.")
    if len(query) > MAX_QUERY_CHARACTERS:
        raise RequestError(400, f"The query has {len(query)} characters, and the limit is {MAX_QUERY_CHARACTERS}.")
