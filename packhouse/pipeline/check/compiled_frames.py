"""Builds the tables for checking a compiled release: a sample of its packs, and its passages."""

from collections import Counter, defaultdict
from typing import Any

import numpy as np

from packhouse.core import times
from packhouse.errors import RequestError
from packhouse.packs.assemble import assemble_pack
from packhouse.packs.graph_walk import walk
from packhouse.pipeline.check.results import PackSample
from packhouse.pipeline.check.validation import MAX_KEYS, Frame
from packhouse.reader import Caller
from packhouse.reader.graph_view import GraphView
from packhouse.reader.open_release import OpenRelease
from packhouse.release import canary_groups, mapped_arrays
from packhouse.release.audiences import NOBODY
from packhouse.release.graph import VALID_TO
from packhouse.release.plan import SLOTS


def make_frame(rows: list[dict[str, Any]], names: list[str], lists: tuple[str, ...] = ()) -> Frame:
    """Build a table from rows. Each column in `lists` becomes two columns, `…_count` and `…_keys`."""
    import pandas as pd

    counted = [
        [*(row[name] for name in names), *(cell for name in lists for cell in (len(row[name]), row[name][:MAX_KEYS]))]
        for row in rows
    ]
    return Frame(pd.DataFrame(counted, columns=[*names, *(f"{n}_{end}" for n in lists for end in ("count", "keys"))]))


def unrestricted_view(release: OpenRelease) -> GraphView:
    """Return a view of the graph with nothing hidden, outside any canary. Never show its content to a caller."""
    release.graph.catch_up()
    view = GraphView(release.graph, frozenset(), None, times.now())
    view.visibility_mask = bytearray([1]) * len(view.visibility_mask)
    for number in (NOBODY, *canary_groups.audiences_of(release.graph, canary_groups.CANARY)):
        view.visibility_mask[number] = 0
    return view


def packs_frame(release: OpenRelease, sample: dict[str, list[str]]) -> tuple[Frame, list[PackSample]]:
    """Assemble packs for `sample`, which lists entities by type. Returns the `pack_health` table and the pack sizes."""
    graph, view, rows, samples = release.graph, unrestricted_view(release), [], []
    budget = graph.plan.whole_budget()
    for name, entities in sample.items():
        row: dict[str, Any] = defaultdict(list, type=name)
        nodes = {entity: node for entity in entities if (node := view.find(entity)) is not None}
        tokens, made = Counter[str](), 0
        for entity, node in nodes.items():
            try:
                pack = assemble_pack(release, Caller({}), view, walk(view, [node]), None)
            except RequestError:
                row["oversized"].append(entity)
                continue
            if graph.count([pack.text()])[0] > budget:
                row["over_budget"].append(entity)
            if entity not in (found.fragment.id for found in pack.kept):
                row["anchorless"].append(entity)
            made += 1
            for found in pack.kept:
                tokens[found.slot] += found.fragment.tokens
        row["pack_count"] = len(nodes)
        rows.append(row)
        if made:
            samples.append(PackSample(name, made, {slot: tokens[slot] / made for slot in SLOTS}))
    return make_frame(rows, ["type", "pack_count"], ("over_budget", "anchorless", "oversized")), samples


def passages_frame(release: OpenRelease) -> Frame:
    """Build the `passage_health` table: passages that lack a vector, or are too long and have no summary."""
    graph, vectors = release.graph, mapped_arrays.open_array(release.folder / "search", "vectors")
    lacking = np.zeros(len(graph.passages), np.bool_)
    if release.manifest.encoder:
        lacking[:] = True
        lacking[: len(vectors)] = ~(np.einsum("ij,ij->i", vectors, vectors) > 0.5)  # a whole one has length 1
    rows: dict[str, dict[str, Any]] = {}
    room = graph.plan.budget["evidence"]
    for place in (graph.passages[:, VALID_TO] == times.FOREVER).nonzero()[0].tolist():
        if (fragment := graph.fragment(graph.first_passage + place, times.LATEST)) is None:
            continue
        name = fragment.origin.removeprefix("doc:")
        row = rows.setdefault(name, defaultdict(list, collection=name, passage_count=0))
        row["passage_count"] += 1
        if lacking[place]:
            row["vectorless"].append(fragment.id)
        if 0 < room < fragment.tokens and fragment.shorter < 0:
            row["unsummarised"].append(fragment.id)
    return make_frame(list(rows.values()), ["collection", "passage_count"], ("vectorless", "unsummarised"))
