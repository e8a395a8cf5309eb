"""Compares two releases. It reads only their files, so it needs no history and never waits for a build."""

from pathlib import Path
from typing import Any, NamedTuple

import duckdb
import msgspec
import numpy as np
import pyarrow as pa

from packhouse.core import ids, times
from packhouse.core.access_rules import HIDDEN
from packhouse.core.decimal_json import Record, decode, decode_record
from packhouse.core.state_paths import StatePaths
from packhouse.errors import PackhouseError
from packhouse.pipeline import publish
from packhouse.pipeline.approval import policy_changes
from packhouse.pipeline.check.redaction import Redactor
from packhouse.reader.journal.journal import Journal
from packhouse.release import manifest as stored
from packhouse.release import mapped_arrays, rulebook
from packhouse.release.fragments import decode_fragment, decode_step
from packhouse.release.graph import ITEM, VALID_TO, StoredGraph
from packhouse.release.plan import Plan, Slot


class Difference(msgspec.Struct, omit_defaults=True):
    """One entity, edge, event, document or policy that was added, removed or changed."""

    kind: str
    id: str
    change: str
    part: str = ""
    """For an edge, its relation and other end. For an event, its activity, time and log."""
    fields: dict[str, tuple[object, object]] = {}
    """Each changed field's old and new value. A restricted field shows as ***."""


class _Key(NamedTuple):
    """What identifies one item when two releases are compared."""

    kind: str
    id: str
    part: str = ""
    far_end: str = ""


class _Version(NamedTuple):
    """An item's content in one release."""

    values: Record
    updated_at: int
    audience: bytes


def diff(state: StatePaths, old: str | None, new: str | None, *, with_erased: bool = False) -> list[Difference]:
    """Return the differences between two releases, hiding what is restricted or erased today.

    `with_erased` is for a caller that only counts them.
    """
    pointer = stored.require_pointer(state)
    last = publish.find_release(state, pointer, new or pointer.release)
    earlier = [manifest for manifest in publish.published_releases(state, pointer) if manifest.number < last.number]
    if not (old or earlier):
        raise PackhouseError(f"No release older than {last.id} is kept.")
    first = publish.find_release(state, pointer, old) if old else earlier[0]
    for manifest in (first, last):
        stored.verify_files(state.releases / manifest.id, manifest, content=False)
    graphs = [StoredGraph(state.releases / manifest.id, manifest) for manifest in (first, last)]
    before, after = _contents(graphs)

    plan, journal = stored.read_manifest(state, pointer.newest).plan, Journal(state)
    erased, redactor, found = set(() if with_erased else journal.erasures()), Redactor(plan), []
    for key in sorted(before | after):
        was, now = before.get(key), after.get(key)
        if was != now and not (erased and erased & {journal.keyed_hash(key.id), journal.keyed_hash(key.far_end)}):
            change = "added" if was is None else "removed" if now is None else "changed"
            fields = _fields(plan, key.id, was.values, now.values) if key.kind == "entity" and was and now else {}
            part = key.part + redactor.key(key.far_end)
            found.append(Difference(key.kind, redactor.key(key.id), change, part, fields))
    return found + [Difference(*change[:3]) for change in policy_changes.changes(*map(_policies, graphs))]


def _contents(graphs: list[StoredGraph]) -> list[dict[_Key, Any]]:
    """Return, for each of two graphs, the items that may differ. Items with identical bytes are never decoded."""
    sides: list[dict[_Key, Any]] = [{}, {}]
    for packed, audience, side in _unshared(*map(_entities, graphs)):
        entity = decode_fragment(packed)
        secrets = {one.field: decode(one.value) for one in entity.secrets if one.field}
        sides[side][_Key("entity", entity.id)] = _Version(decode_record(entity.data) | secrets, entity.at, audience)
    for start, relation, end, side in _unshared(*(_links(graph, "facts", "ids") for graph in graphs)):
        sides[side][_Key("edge", start.decode(), f"-{relation}-> ", end.decode())] = True
    for subject, log, packed, side in _unshared(*(_links(graph, "process", "steps") for graph in graphs)):
        step = decode_step(packed)
        sides[side][_Key("event", subject.decode(), f"{step.activity} {times.rfc3339(step.at)} {log}")] = True
    for graph, found in zip(graphs, sides, strict=True):
        for node, (*_, valid_from, valid_to) in enumerate(graph.passages.tolist(), graph.first_passage):
            if valid_to > graph.manifest.data_at and (passage := graph.fragment(node, valid_from)):
                name = passage.id if passage.id.startswith("term:") else f"doc:{passage.source}"
                found.setdefault(_Key("document", name), set()).add((passage.data, graph.audiences[graph.rules[node]]))
    return sides


def _unshared(first: pa.Table, second: pa.Table) -> list[Any]:
    """Return the rows that are in only one of the two tables, each marked 0 or 1 for its table."""
    query = """
        select * exclude (side), min(side)
        from (select *, 0 as side from earlier union all select *, 1 from later)
        group by all having min(side) = max(side)
    """
    with duckdb.connect() as connection:
        return connection.register("earlier", first).register("later", second).sql(query).fetchall()


def _entities(graph: StoredGraph) -> pa.Table:
    """Return the text and audience of each entity that currently exists."""
    first = mapped_arrays.open_array(graph.folder, "first_versions")[: graph.first_passage + 1]
    nodes = np.flatnonzero(np.diff(first))
    nodes = nodes[mapped_arrays.open_array(graph.folder, "died")[first[nodes]] == times.FOREVER]
    audiences = graph.folder.with_name("audiences")
    places = mapped_arrays.open_array(audiences, "places")[np.asarray(graph.rules)[nodes]]
    fragments = _strings(graph.folder, "fragments").take(first[nodes])
    return pa.table({"fragment": fragments, "audience": _strings(audiences, "sorted").take(places)})


def _links(graph: StoredGraph, slot: Slot, items: str) -> pa.Table:
    """Return a slot's current outgoing links: each one's start, the name of its link type, and its entry of `items`."""
    groups, rows = mapped_arrays.open_array(graph.folder, "groups"), mapped_arrays.open_array(graph.folder, "rows")
    group_counts = np.diff(mapped_arrays.open_array(graph.folder, "first_groups"))
    wanted = np.array([one.slot == slot and one.outward for one in graph.plan.link_types], bool)[groups[:, 0]]
    nodes, (link_types, starts, stops) = np.repeat(np.arange(len(group_counts)), group_counts)[wanted], groups[wanted].T
    group = np.repeat(np.arange(len(nodes)), stops - starts)
    rows = rows[starts[group] + np.arange(len(group)) - np.searchsorted(group, group)]
    current = rows[:, VALID_TO] == times.FOREVER
    return pa.table(
        {
            "start": _strings(graph.folder, "ids").take(nodes[group[current]]),
            "link_type": pa.array([one.name for one in graph.plan.link_types], pa.string()).take(
                link_types[group[current]]
            ),
            "item": _strings(graph.folder, items).take(rows[current, ITEM]),
        }
    )


def _strings(folder: Path, name: str) -> pa.Array:
    mapped = mapped_arrays.MappedStrings(folder, name)
    buffers = [None, pa.py_buffer(mapped.offsets), pa.py_buffer(mapped.content)]
    return pa.Array.from_buffers(pa.large_binary(), len(mapped), buffers)


def _fields(plan: Plan, entity: str, before: Record, after: Record) -> dict[str, tuple[object, object]]:
    if not (shape := plan.types.get(ids.type_of(entity))):
        return {}
    return {
        field: (HIDDEN, HIDDEN) if field in shape.secret_of else (before.get(field), after.get(field))
        for field in shape.fields
        if before.get(field) != after.get(field)
    }


def _policies(graph: StoredGraph) -> dict[str, policy_changes.Versions]:
    found = rulebook.read(graph.folder.parent).policies
    return {name: [(one.stated.id, repr(one.stated)) for one in policy.versions] for name, policy in found.items()}
