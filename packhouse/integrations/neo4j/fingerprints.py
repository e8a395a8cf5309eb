"""Hash what Neo4j gets of each node of a release, so that two releases can be compared without reading their graphs.

A fingerprint covers a node's properties and the links that start at it. It must change whenever `GraphExport` would
export that node differently, and it contains no node number, since those shift between releases.
"""

from pathlib import Path

import duckdb
import msgspec
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from packhouse.core.times import FOREVER
from packhouse.release import mapped_arrays
from packhouse.release.audiences import EVERYBODY, NOBODY
from packhouse.release.fragments import decode_fragment
from packhouse.release.graph import GUARD, ITEM, VALID_TO, Rows, StoredGraph
from packhouse.release.plan import LinkType, Plan

Hashes = NDArray[np.uint64]
_FOLDER = "neo4j"


def save_fingerprints(release: Path, plan: Plan, built_at: int) -> None:
    fingerprints, nodes = _compute(release / "graph", plan, built_at)
    mapped_arrays.save(release / _FOLDER, "fingerprints", fingerprints, np.uint64)
    mapped_arrays.save(release / _FOLDER, "nodes", nodes, np.int32)


def differing_nodes(first: StoredGraph, second: StoredGraph) -> tuple[list[int], list[int]]:
    """Lists, for each of two releases with the same plan, the nodes that the other lacks or has in another form."""
    (ours, our_nodes), (theirs, their_nodes) = _load(first), _load(second)
    if not len(ours) or not len(theirs):
        return our_nodes.tolist(), their_nodes.tolist()
    places = theirs.searchsorted(ours)
    shared, matched = theirs.take(places, mode="clip") == ours, np.zeros(len(theirs), bool)
    matched[places[shared]] = True
    return our_nodes[~shared].tolist(), their_nodes[~matched].tolist()


def _load(graph: StoredGraph) -> tuple[Hashes, Rows]:
    if not (folder := graph.folder.parent / _FOLDER).is_dir():  # it was built before `neo4j` was configured
        return _compute(graph.folder, graph.plan, graph.manifest.at)
    return mapped_arrays.open_array(folder, "fingerprints"), mapped_arrays.open_array(folder, "nodes")


def _compute(graph: Path, plan: Plan, built_at: int) -> tuple[Hashes, Rows]:
    """Return the fingerprints in rising order, and their nodes. A node that stays out has none."""
    names = ("present_rules", "passages", "first_versions", "first_groups", "groups", "rows", "seals")
    rules, passages, first_versions, first_groups, groups, rows, seals = (
        mapped_arrays.open_array(graph, name) for name in names
    )
    first_passage, fragments = len(rules) - len(passages), _strings(graph, "fragments")
    entities = np.flatnonzero(rules[:first_passage] != NOBODY)
    own = np.zeros(len(rules), np.uint64)
    own[entities] = _hash(fragments.take(first_versions[entities]))
    own[first_passage:] = _hash_passages(fragments.take(first_versions[first_passage:-1]), passages)
    own[first_passage:] *= (rules[first_passage:] != NOBODY) & (passages[:, VALID_TO] > built_at)

    # The keyed hash of an entity's id, or of a passage's document.
    identities, steps = seals.view(np.uint64), _hash(_strings(graph, "steps"))
    starts, total = np.repeat(np.arange(len(rules)), np.diff(first_groups)), own.copy()
    for number, link_type in enumerate(plan.link_types):
        chosen = np.flatnonzero(groups[:, 0] == number)
        if len(chosen) and link_type.outward:
            spans = groups[chosen, 1:] - groups[chosen, 1].min()
            reached = rows[groups[chosen, 1].min() : groups[chosen, 2].max()]
            sums = _hash_groups(link_type, reached, spans, own, identities, steps)
            np.add.at(total, starts[chosen], _mix(sums * np.uint64(2 * number + 1)))
    nodes = np.flatnonzero(own)
    nodes = nodes[np.argsort(total[nodes])]
    return total[nodes], nodes


def _hash_groups(
    link_type: LinkType, rows: Rows, spans: Rows, own: Hashes, identities: Hashes, steps: Hashes
) -> Hashes:
    """Hash the links of each (start, stop) in `spans`. Rows of other link types may lie between those."""

    def sums(values: Hashes) -> Hashes:
        running = np.concatenate([np.zeros(1, np.uint64), values.cumsum()])
        return np.asarray(running[spans[:, 1]] - running[spans[:, 0]])

    items = rows[:, ITEM]
    if link_type.slot != "evidence":
        ends = (steps if link_type.slot == "process" else identities).take(items, mode="clip")
        return sums(_mix(ends + (rows[:, GUARD] == EVERYBODY)) * (rows[:, VALID_TO] == FOREVER))
    if link_type.searched:  # each link has a rank, so each passage is weighted by its place in the group
        ends = own.take(items, mode="clip")
        return np.asarray(sums(ends * np.arange(1, len(ends) + 1, dtype="u8")) - sums(ends) * spans[:, 0].astype("u8"))
    ends = identities.take(items, mode="clip") * (own.take(items, mode="clip") != 0)
    is_new = np.diff(ends, prepend=np.uint64(0)) != 0  # a document is one link, however many passages it has
    is_new[spans[:, 0]] = True
    return sums(_mix(ends) * is_new)


def _hash_passages(fragments: pa.Array, rows: Rows) -> Hashes:
    """Leave out a fragment's pointer to its summary, which shifts as node numbers do."""
    decoded = map(decode_fragment, fragments.to_pylist())
    stated = zip(decoded, rows[:, GUARD:].tolist(), strict=True)
    contents = [msgspec.msgpack.encode((one.id, one.origin, one.at, one.data, row)) for one, row in stated]
    return _hash(pa.array(contents, pa.large_binary()))


def _strings(folder: Path, name: str) -> pa.Array:
    stored = mapped_arrays.MappedStrings(folder, name)
    buffers = [None, pa.py_buffer(stored.offsets), pa.py_buffer(stored.content)]
    return pa.Array.from_buffers(pa.large_binary(), len(stored), buffers)


def _hash(contents: pa.Array) -> Hashes:
    with duckdb.connect() as connection:
        hashed = connection.from_arrow(pa.table({"content": contents})).select("(md5_number(content) >> 64)::ubigint")
        return np.asarray(hashed.to_arrow_table()[0].to_numpy(), np.uint64)


def _mix(values: Hashes) -> Hashes:
    """Scramble each value, so that different sets of values have different sums. 0 stays 0."""
    for factor in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
        values = (values ^ (values >> np.uint64(31))) * np.uint64(factor)
    return np.asarray(values ^ (values >> np.uint64(31)))
