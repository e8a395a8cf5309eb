"""Overlay a release's links with the edges and steps that live changes have replaced."""

import itertools
from bisect import bisect_left
from collections.abc import Sequence, Set
from pathlib import Path
from typing import Any

import numpy as np

from packhouse.core import access_rules, ids
from packhouse.reader.live.history_types import EdgeInterval, TimelineEvent
from packhouse.release import mapped_arrays
from packhouse.release.graph import ITEM, VALID_FROM, Rows, StoredGraph
from packhouse.release.manifest import Manifest
from packhouse.release.plan import LIVE

Row = tuple[int, int, int, int]
_TIME = 4
_NO_ROWS = np.zeros((0, 4), np.int64)
_COMPILED = "compiled"  # the origin of a link read back from the release, whose record is its guard's number


class LiveLinks(StoredGraph):
    def __init__(self, release: Path, manifest: Manifest) -> None:
        super().__init__(release, manifest)
        self._compiled_nodes = len(self.rules)
        self._step_times = mapped_arrays.open_array(self.folder, "step_times")
        self._links: dict[int, dict[int, dict[int, list[Row]]]] = {}
        """By node, link type and neighbour: the rows that replace the release's."""
        self._timelines: dict[int, dict[int, Rows]] = {}
        self._live_steps: dict[int, tuple[str, TimelineEvent]] = {}
        """By their items, which are negative, and each with its log."""
        self._step_items = itertools.count(-1, -1)
        self._merged: dict[int, list[tuple[int, Rows]]] = {}
        self.relinked: list[tuple[int, int, int, list[Row]]] = []
        """A log of replaced edges, as (node, link type, neighbour, rows). Queries follow it."""

    def groups(self, node: int) -> list[tuple[int, Rows]]:
        if node not in self._links and node not in self._timelines:
            return StoredGraph.groups(self, node) if node < self._compiled_nodes else []
        if node not in self._merged:
            link_types = {*self._compiled_groups(node), *self._links.get(node, ()), *self._timelines.get(node, ())}
            self._merged[node] = [(link_type, self._in_order(node, link_type)) for link_type in sorted(link_types)]
        return self._merged[node]

    def _in_order(self, node: int, link_type: int) -> Rows:
        """Put the replaced rows in their places by `time`. For a type with no `time` they stay in front."""
        rows, patches = self._rows_along(node, link_type), self._links.get(node, {}).get(link_type, {})
        layouts = self.manifest.layouts
        if not patches or not (layout := layouts.get(ids.type_of(self.id_of(node)))) or link_type not in layout.targets:
            return rows
        if not all(layouts[name].time for name in layout.targets[link_type].types):
            return rows
        count = sum(map(len, patches.values()))
        moved, compiled = sorted(rows[:count].tolist(), key=lambda row: self._place(row[ITEM])), rows[count:]
        items = compiled[:, ITEM].tolist()
        places = [bisect_left(items, self._place(row[ITEM]), key=self._place) for row in moved]
        return np.insert(compiled, places, moved, axis=0) if moved else rows

    def _place(self, node: int) -> tuple[Any, ...]:
        """Return an entity's sort key in a list of neighbours."""
        raise NotImplementedError

    def _move(self, node: int) -> None:
        """Mark every list that holds the entity to be sorted again."""
        for link_type in {*self._compiled_groups(node), *self._links.get(node, ())}:
            if self.plan.link_types[link_type].slot == "facts":
                own: dict[int, list[Row]] = {}
                for other, guard, start, end in self._rows_along(node, link_type).tolist():
                    own.setdefault(other, []).append((node, guard, start, end))
                for other, back in own.items():
                    self._links.setdefault(other, {}).setdefault(link_type ^ 1, {})[node] = back
                    self._merged.pop(other, None)

    def _compiled_spans(self, start: int, relation: str, end: int) -> list[EdgeInterval]:
        link_type = self.plan.link_type_id("facts", relation)
        sides = (self._compiled_rows(start, link_type), end), (self._compiled_rows(end, link_type ^ 1), start)
        compiled, other = min(sides, key=lambda side: len(side[0]))
        rows = compiled[compiled[:, ITEM] == other].tolist()
        return sorted(
            (EdgeInterval(valid_from, valid_to, _COMPILED, {"": guard}) for _, guard, valid_from, valid_to in rows),
            key=lambda s: s[:2],
        )

    def _replace_spans(self, start: int, relation: str, end: int, spans: Sequence[EdgeInterval]) -> None:
        link_type = self.plan.link_type_id("facts", relation)
        guards = [self._guard(self.plan.edge_guard(relation, span.origin), span) for span in spans]
        for node, direction, other in ((start, link_type, end), (end, link_type ^ 1, start)):
            rows = [(other, guard, *span[:2]) for guard, span in zip(guards, spans, strict=True)]
            self.relinked.append((node, direction, other, rows))
            self._links.setdefault(node, {}).setdefault(direction, {})[other] = rows
            self._merged.pop(node, None)

    def _timeline(self, node: int, link_type: int) -> Rows:
        """Return a timeline's link rows, the latest first, with each step's time in an extra column."""
        if link_type in self._timelines.get(node, ()):
            return self._timelines[node][link_type]
        rows = self._compiled_rows(node, link_type)
        return np.column_stack([rows, self._step_times[rows[:, ITEM]]])

    def _steps_at(self, node: int, log: str, instants: Set[int]) -> list[TimelineEvent]:
        rows, found = self._timeline(node, self.plan.link_type_id("process", log)), []
        for item, guard, valid_from, valid_to, at in rows[np.isin(rows[:, _TIME], list(instants))].tolist():
            if item < 0:
                found.append(self._live_steps[item][1])
            else:
                step = StoredGraph.step(self, item)
                origin = LIVE if step.live else _COMPILED
                found.append(
                    TimelineEvent(step.activity, at, valid_from, valid_to, origin, step.attributes | {"": guard})
                )
        return found

    def _replace_steps(self, node: int, log: str, steps: list[TimelineEvent], instants: Set[int] | None) -> None:
        """Replace all of a log's steps for this node, or only those at `instants`."""
        old, rows = self._timeline(node, link_type := self.plan.link_type_id("process", log)), []
        gone = np.isin(old[:, _TIME], list(instants)) if instants else np.ones(len(old), bool)
        for item in old[gone, ITEM].tolist():
            self._live_steps.pop(item, None)
        steps = sorted(steps, key=lambda step: self.plan.step_rank(log, step.activity, step.happened_at), reverse=True)
        for step in steps:
            self._live_steps[item := next(self._step_items)] = log, step
            guard = self._guard(self.plan.step_guard(log, step.origin), step)
            rows.append((item, guard, step.valid_from, step.valid_to, step.happened_at))
        kept, new = old[~gone], np.array(rows, np.int64).reshape(-1, _TIME + 1)
        merged = np.insert(kept, np.searchsorted(-kept[:, _TIME], -new[:, _TIME]), new, axis=0) if len(kept) else new
        self._timelines.setdefault(node, {})[link_type] = merged
        self._merged.pop(node, None)

    def _guard(self, guard: access_rules.RuleTemplates, link: EdgeInterval | TimelineEvent) -> int:
        if link.origin == _COMPILED:
            return int(link.record[""])
        return self.audiences.number(access_rules.audience_for_row(guard, link.record))

    def _compiled_groups(self, node: int) -> dict[int, Rows]:
        return dict(StoredGraph.groups(self, node)) if node < self._compiled_nodes else {}

    def _compiled_rows(self, node: int, link_type: int) -> Rows:
        return self._compiled_groups(node).get(link_type, _NO_ROWS)

    def _rows_along(self, node: int, link_type: int) -> Rows:
        if link_type in self._timelines.get(node, ()):
            return self._timelines[node][link_type][:, :_TIME]
        compiled = self._compiled_rows(node, link_type)
        if not (patches := self._links.get(node, {}).get(link_type)):
            return compiled
        live = np.array([row for rows in patches.values() for row in rows], np.int64).reshape(-1, 4)
        newest_first = live[np.lexsort((live[:, ITEM], -live[:, VALID_FROM]))]
        return np.concatenate([newest_first, compiled[~np.isin(compiled[:, ITEM], list(patches))]])
