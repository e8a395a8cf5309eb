"""Answering a query with a trace, and running a traced query again as a pack that `verify` and feedback can take."""

import secrets
import time
from typing import NamedTuple

import msgspec
import numpy as np
from msgspec.structs import replace

from packhouse.core import times
from packhouse.core.decimal_json import decoder, encode
from packhouse.core.files import digest
from packhouse.core.json_limits import check_json
from packhouse.core.query_schemas import Query, QueryAnswer
from packhouse.decisions.deciding import rulebook_of
from packhouse.decisions.rule_inputs import RuleContext
from packhouse.packs.budget import FittedFragments, set_costs
from packhouse.packs.graph_walk import PackItem, PackItems
from packhouse.packs.pack import NO_PREAMBLE, AssembledPack
from packhouse.reader import Caller
from packhouse.reader.open_release import OpenRelease
from packhouse.reader.query import wording
from packhouse.reader.query.catalog import Hop, Path, catalog_of
from packhouse.reader.query.engine import Result, run
from packhouse.reader.query.planner import QueryPlan, plan_query
from packhouse.reader.query.snapshot import Column, QuerySnapshot, live_changes
from packhouse.reader.query.table_store import ID
from packhouse.reader.query.values import Array
from packhouse.reader.trace_tokens import PackRequest, TraceToken
from packhouse.release.fragments import Fragment
from packhouse.serving.traces.recheck_access import Edge, PackInputs

LARGEST_QUERY = 256 * 2**10
MAX_RECHECKED = 50_000
_ENTITIES_AT_ONCE = 200
_PAUSE_SECONDS = 0.0002


class TracedQuery(msgspec.Struct):
    """A row of the table `traces`."""

    query: Query
    digest: str


class Answered(NamedTuple):
    result: Result
    trace: str

    def body(self) -> QueryAnswer:
        result, view = self.result, self.result.snapshot.view
        about = wording.describe(result), wording.sources(result), wording.stale_sources(result)
        made = view.graph.manifest.id, times.rfc3339(view.clock)
        return QueryAnswer(result.rows, result.total, result.page.cursor, self.trace, *about, *made)


def answer(release: OpenRelease, caller: Caller, query: Query) -> Answered:
    snapshot, plan, position = prepare(release, caller, query)
    check_json(replace(query, cursor=None), LARGEST_QUERY, "The query")
    result, view, owner = run(snapshot, plan), snapshot.view, release.owner(caller)
    late = [name for name in wording.sources(result) if view.clock > view.stale_after.get(name, view.clock)]
    request = PackRequest("query", secrets.token_hex(8))
    trace = release.trace(caller, view, request, position, 0, late)
    release.recorder.question(request.subject, trace, owner, None, encode(TracedQuery(query, digest_of(result))))
    return Answered(result, trace)


def prepare(release: OpenRelease, caller: Caller, query: Query) -> tuple[QuerySnapshot, QueryPlan, int]:
    """Also gives the journal position. After a burst of live events, packs are served between parts of the reading."""
    with release.view(caller, query.as_of) as view:
        catalog = catalog_of(view)
    plan = plan_query(catalog, query, release.manifest.plan.zone)
    types, most, waited = plan.types, _ENTITIES_AT_ONCE, None
    while True:
        with release.view(caller, query.as_of) as view:
            if not isinstance(waiting := live_changes(view, types, most), int):
                return QuerySnapshot(view, types, plan.hops), plan, release.graph.position
        if waited is not None and waiting >= waited:  # events arrive faster than they are read
            most *= 2
        waited = waiting
        time.sleep(_PAUSE_SECONDS)


def digest_of(result: Result) -> str:
    return digest(encode([result.rows, result.total, len(result.matched)]).decode())


def read_row(body: str) -> TracedQuery:
    traced: TracedQuery = decoder(TracedQuery)(body)
    return traced


def run_again(release: OpenRelease, caller: Caller, trace_token: TraceToken, query: Query, as_of: int | None) -> Result:
    """On the release as it stands, with the ticket's clock."""
    pinned = release.pinned(trace_token.issued_at, as_of, dict.fromkeys(trace_token.late, -times.FOREVER))
    snapshot, plan, _ = prepare(pinned, caller, query)
    if as_of is None:
        snapshot.view.clock = trace_token.issued_at  # a later release would move it on
    return run(snapshot, plan)


class _Recording(QuerySnapshot):
    """Notes each entity, restricted value and edge that is read."""

    def __init__(self, snapshot: QuerySnapshot) -> None:
        vars(self).update(vars(snapshot))
        self.columns: dict[str, list[str]] = {}
        self.edges: set[Edge] = set()
        self.is_whole = True

    def ids(self, name: str, rows: Array) -> list[str]:
        if len(rows) + len(self.columns) > MAX_RECHECKED:
            self.is_whole = False
        if not self.is_whole:
            return []
        codes, dictionary = super().read(Path((), name, ID, "text"), rows)
        found = list(map(dictionary.value, codes.tolist()))
        for entity in found:
            self.columns.setdefault(entity, [])
        return found

    def follow(self, hop: Hop, rows: Array) -> tuple[Array, Array]:
        places, reached = super().follow(hop, rows)
        link_type = self.view.graph.plan.link_types[hop.link_type]
        for start, end in zip(self.ids(hop.start, rows[places]), self.ids(hop.end, reached), strict=False):
            # An edge is looked for among its first end's, so that end should not be a hub.
            forward, backward = (
                Edge(start, link_type.name, link_type.outward, end),
                Edge(end, link_type.name, not link_type.outward, start),
            )
            self.edges.add(backward if hop.many else forward)
        return places, reached

    def read(self, path: Path, rows: Array) -> Column:
        field = self.tables[path.type].stored.fields.get(path.field)
        if field and field.secret is not None:
            own = np.unique(rows[rows >= 0])
            for entity in self.ids(path.type, own[self.may_read(path.type, field.secret, own)]):
                self.columns[entity].append(field.column)
        return super().read(path, rows)


def sources_of(result: Result) -> PackInputs | None:
    """What the matching rows contributed. None where that is more than `MAX_RECHECKED` entities."""
    recording, name = _Recording(result.snapshot), result.plan.query.type
    recording.ids(name, result.matched)
    if recording.is_whole:
        run(recording, result.plan, recording.nodes(name, result.matched).tolist())
    return PackInputs(recording.columns, {}, [], list(recording.edges)) if recording.is_whole else None


def are_visible(sources: PackInputs, live: OpenRelease, caller: Caller) -> bool:
    """Whether the caller may see them all today. The lock is taken for a few at a time."""
    parts = [PackInputs({entity: own}, {}, [], []) for entity, own in sources.columns.items()]
    parts += [PackInputs({edge.start: [], edge.end: []}, {}, [], [edge]) for edge in sources.edges]
    for start in range(0, len(parts), _ENTITIES_AT_ONCE):
        time.sleep(_PAUSE_SECONDS)
        with live.view(caller, None) as view:
            if not all(part.are_visible(live, view) for part in parts[start : start + _ENTITIES_AT_ONCE]):
                return False
    return True


class QueryAssembly(AssembledPack):
    """A result as a pack: the summary, whose data is the query and its rows, and then a fragment for each row."""

    def __init__(self, release: OpenRelease, caller: Caller, result: Result) -> None:
        self._result, self._count, view = result, release.graph.count, result.snapshot.view
        name, source = f"query:{digest(encode(result.plan.query).decode())[:12]}", wording.sources(result)[0]

        def found(identifier: str, text: str, at: int, data: object) -> PackItem:
            fragment = Fragment(identifier, text, source, source, at, times.rfc3339(at), encode(data))
            return PackItem("facts", fragment, (0, 0), [])

        data = {"query": result.plan.query, "rows": result.rows}
        summary = found(name, wording.summary_line(result), view.clock, data)
        rows = [
            found(f"{name}#{number}" if result.plan.is_grouped else row[ID], *line, row)
            for number, (row, line) in enumerate(zip(result.rows, wording.row_lines(result), strict=True), 1)
        ]
        rule_context = RuleContext(rulebook_of(release), view, caller.claims)
        super().__init__(rule_context, PackItems([summary], rows), None, "ok", NO_PREAMBLE)

    def _fit(self, budget: int | None) -> FittedFragments:
        kept = self.findings.anchors + self.findings.others
        set_costs(self.view, kept)
        for mark, found in enumerate(kept, 1):
            found.mark = mark
        return FittedFragments(kept, self._count([self.text()])[0], self.findings.omitted, "")

    def text(self) -> str:
        return wording.as_text(self._result)

    def body(self) -> str:
        """Without the cursor, whose digits would pass for facts."""
        return "".join(f"[{found.mark}] {found.fragment.text}\n" for found in self.kept)
