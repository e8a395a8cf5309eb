"""Everything that depends on the anchors, by paths that the caller can see the whole of."""

import math
from collections.abc import Sequence
from itertools import filterfalse
from typing import Annotated, Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from packhouse.core import ids, times
from packhouse.core.api_schemas import Affected
from packhouse.core.policy_scopes import as_scope_value
from packhouse.decisions.deciding import rulebook_of
from packhouse.decisions.rule_inputs import EntityRow
from packhouse.errors import RequestError
from packhouse.reader import Caller
from packhouse.reader.graph_view import GraphView
from packhouse.reader.open_release import OpenRelease
from packhouse.release import mapped_arrays
from packhouse.release.rulebook import ImpactSettings

FOLDER = "impact"
_DIGITS = 12
MAX_COUNTED = 10_000
"""Entities beyond `max_hops` are counted until there are this many."""


class ReachedEntity(msgspec.Struct, gc=False):
    affected: Affected
    node: int
    parent: int
    link_type: int


class BlastRadius(msgspec.Struct):
    release: str
    as_of: str
    anchor: str
    affected: list[Affected]
    omitted: int
    """How many more `limit` cut off."""
    beyond_max_hops: int = 0
    """How many more depend on the anchor from further away than `max_hops`, whatever their score."""


class ImpactLimits(msgspec.Struct, frozen=True, kw_only=True):
    """What a request may set in place of the workspace's settings."""

    max_hops: Annotated[int, msgspec.Meta(ge=1, le=100)] | None = None
    threshold: Annotated[float, msgspec.Meta(ge=0)] | None = None


CONFIGURED = ImpactLimits()


def impact_settings(release: OpenRelease, bounds: ImpactLimits = CONFIGURED) -> ImpactSettings:
    if (settings := rulebook_of(release).impact) is None:
        raise RequestError(404, "This workspace sets no `impact`. Name its relations: impact: {relations: [CALLS]}.")
    given = {name: value for name in ImpactLimits.__struct_fields__ if (value := getattr(bounds, name)) is not None}
    return msgspec.structs.replace(settings, **given)


def blast_radius(
    release: OpenRelease,
    caller: Caller,
    entity: str,
    *,
    as_of: str | None = None,
    bounds: ImpactLimits = CONFIGURED,
    limit: int | None = None,
) -> BlastRadius:
    settings = impact_settings(release, bounds)
    with release.view(caller, as_of) as view:
        found = DependantSearch(release, view, settings, [view.require(entity)])
    kept = [one.affected for one in found.best(limit)]
    omitted = found.count - len(kept)
    return BlastRadius(release.manifest.id, times.rfc3339(view.clock), entity, kept, omitted, found.beyond)


def criticality_of(value: Any, settings: ImpactSettings) -> float:
    """NaN where it is unknown."""
    if value is None or value == "":
        return math.nan
    if isinstance(value, str | bool | list | dict) or (settings.levels and as_scope_value(value) in settings.levels):
        return settings.levels.get(as_scope_value(value), math.nan)
    return number if math.isfinite(number := float(value)) else math.nan


class _Compiled:
    """For each compiled entity: its last criticality, since when, who may see it, and if it has dependants."""

    def __init__(self, release: OpenRelease) -> None:
        self.criticality, self.since, self.guards, self.depended_on = (
            mapped_arrays.open_array(release.folder / FOLDER, name)
            for name in ("criticality", "since", "guards", "depended_on")
        )


class DependantSearch:
    """Breadth first, so each entity is met once, at its shortest distance.

    One that scores below the threshold is still passed through: what depends on it may be critical.
    """

    def __init__(self, release: OpenRelease, view: GraphView, settings: ImpactSettings, anchors: Sequence[int]) -> None:
        self._graph, self._alpha = release.graph, settings.alpha
        self._came_from: dict[int, tuple[int, int] | None] = dict.fromkeys(anchors)
        """The parent, and the link type from it."""
        compiled, touched = release.part(_Compiled), release.graph.touched()
        frontier, levels = list(self._came_from), list[tuple[NDArray[Any], ...]]()
        while frontier and len(levels) < settings.max_hops:
            level = self._dependants(view, settings, frontier)
            nodes = np.array(level, np.int64)
            # `clip` lets the nodes of live events through. They are touched, so what is taken for them is not used.
            shown = np.frombuffer(view.visibility_mask, np.bool_)[compiled.guards.take(nodes, mode="clip")]
            criticality = np.where(shown, compiled.criticality.take(nodes, mode="clip"), np.nan)
            changed = np.array([node in touched for node in level], np.bool_)
            changed |= view.at < compiled.since.take(nodes, mode="clip")
            criticality[changed] = [self._read(view, settings, node) for node in nodes[changed].tolist()]
            frontier = nodes[changed | compiled.depended_on.take(nodes, mode="clip")].tolist()
            levels.append((nodes, np.full(len(nodes), len(levels) + 1), criticality))
        self.beyond, within = 0, len(self._came_from)
        while frontier and self.beyond < MAX_COUNTED:
            frontier = self._dependants(view, settings, frontier[:MAX_COUNTED]) + frontier[MAX_COUNTED:]
            self.beyond = min(MAX_COUNTED, len(self._came_from) - within)
        nodes, hops, criticality = map(np.concatenate, zip(*levels, strict=True))
        with np.errstate(over="ignore"):  # rounded, so that 0.3 / 3 is at a threshold of 0.1
            scores = (np.nan_to_num(criticality, nan=1) / hops.astype(float) ** settings.alpha).round(_DIGITS)
            least = np.round(settings.threshold, _DIGITS)
        kept = np.isnan(criticality) | (scores >= least)  # what is unknown may be critical
        order = np.flatnonzero(kept)[np.lexsort((nodes[kept], hops[kept], -scores[kept]))]
        self._nodes, self._criticality, self.count = nodes[order], criticality[order], len(order)

    def best(self, most: int | None) -> list[ReachedEntity]:
        """The highest score first. It needs no lock."""
        # Compiled nodes are numbered in the order of their ids, which breaks ties. Those of live events are not.
        chosen = self._nodes >= self._graph.first_passage
        chosen[np.flatnonzero(~chosen)[:most]] = True
        found, paths = [], dict[int, tuple[str, ...]]()
        for node, given in zip(self._nodes[chosen].tolist(), self._criticality[chosen].tolist(), strict=True):
            path, known = self._path(node, paths), None if math.isnan(given) else given
            score = round((1 if known is None else known) / (len(path) - 1) ** self._alpha, _DIGITS)
            parent, link_type = self._came_from[node] or (-1, -1)
            found.append(ReachedEntity(Affected(path[-1], len(path) - 1, score, path, known), node, parent, link_type))
        return sorted(found, key=lambda one: (-one.affected.score, one.affected.hops, one.affected.id))[:most]

    def _dependants(self, view: GraphView, settings: ImpactSettings, parents: list[int]) -> list[int]:
        against = {self._graph.plan.link_type_id("facts", relation, outward=False) for relation in settings.relations}
        came_from, level = self._came_from, list[int]()
        for parent in parents:
            for link_type, rows in self._graph.groups(parent):
                if link_type in against:
                    visible = view.entities(rows, len(rows))[0]
                    came_from |= (
                        new := dict.fromkeys(filterfalse(came_from.__contains__, visible), (parent, link_type))
                    )
                    level += new
        return level

    def _read(self, view: GraphView, settings: ImpactSettings, node: int) -> float:
        column = settings.criticality.get(ids.type_of(entity := self._graph.id_of(node)))
        return 1.0 if column is None else criticality_of(EntityRow(view, node, entity).get(column), settings)

    def _path(self, node: int, known: dict[int, tuple[str, ...]]) -> tuple[str, ...]:
        if node not in known:
            step = self._came_from[node]
            known[node] = (*(self._path(step[0], known) if step else ()), self._graph.id_of(node))
        return known[node]
