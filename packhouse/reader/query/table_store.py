"""Caches a release's query columns for all the queries of one worker. No access rule is applied here."""

from typing import Any
from weakref import WeakKeyDictionary

from cachetools import LRUCache

from packhouse.core.times import LATEST
from packhouse.errors import RequestError
from packhouse.reader.query.live_changes import LiveChanges, LiveRow
from packhouse.reader.query.values import Array, Dictionary, Integers, Texts, parse
from packhouse.release import mapped_arrays
from packhouse.release.graph import StoredGraph
from packhouse.release.query_tables import FOLDER, MISSING, StoredField, StoredTables
from packhouse.release.rendering import EntityRenderer

ID = "id"
_PAST_TIMES = 4


class Table:
    """The stored columns of one entity type."""

    def __init__(self, graph: StoredGraph, stored: StoredTables, name: str) -> None:
        self.name, self.plan, self.stored = name, graph.plan.types[name], stored.catalog[name]
        self.source = graph.plan.source_of(name)
        self.first, self.count = self.stored.first_node, self.stored.nodes
        self.versions = {key: stored.array(extent) for key, extent in self.stored.versions.items()}
        self.size = len(self.versions["node"])
        self.codes = {key: stored.array(field.codes) for key, field in self.stored.fields.items()}
        self.dictionaries = {key: _dictionary(stored, field) for key, field in self.stored.fields.items()}
        own_ids = graph.ids.offsets[self.first : self.first + self.count + 1]
        self.dictionaries[ID] = Dictionary("text", Texts(graph.ids.content, own_ids))
        self.neighbours = {
            link_type: tuple(map(stored.array, pair)) for link_type, pair in self.stored.neighbours.items()
        }
        self._writer, self._zone = EntityRenderer(graph.plan, self.plan), graph.plan.zone

    def live_code(self, row: LiveRow, field: str) -> int:
        """Return the dictionary code of a field's value in a row that live events have changed."""
        if (code := row.codes.get(field)) is None:
            value = row.entity if field == ID else self._live_value(row, self.stored.fields[field])
            code = row.codes[field] = MISSING if value is None else self.dictionaries[field].add(value)
        return code

    def _live_value(self, row: LiveRow, field: StoredField) -> Any:
        value = self._writer.masked({field.column: row.version.record.get(field.column)})[field.column]
        try:
            return None if value is None or value == "" else parse(value, field.kind, self._zone)
        except ValueError:  # history from when the column was of another kind, which a build stores as missing too
            return None


def _dictionary(stored: StoredTables, field: StoredField) -> Dictionary:
    values = stored.array(field.values)
    if field.offsets is None:
        return Dictionary(field.kind, Integers(values, field.scale))
    return Dictionary(field.kind, Texts(values.data, stored.array(field.offsets).data, numbers=field.kind == "number"))


class Store:
    """One release's query tables, with the catalogs and live changes that its queries share."""

    def __init__(self, graph: StoredGraph) -> None:
        if not (graph.folder.parent / FOLDER).is_dir():
            raise RequestError(
                409,
                f"Release {graph.manifest.id} was built before Packhouse had queries, so it has no columns to query. "
                "Run `packhouse build` once. Packs are served meanwhile.",
            )
        stored = StoredTables(graph.folder.parent)
        self.tables = {name: Table(graph, stored, name) for name in stored.catalog}
        # The graph's own copies of these change with live events.
        self.graph_arrays: dict[str, Array] = {
            name: mapped_arrays.open_array(graph.folder, name)
            for name in ("rules", "present_rules", "secret_rules", "first_groups", "groups", "rows")
        }
        self.catalogs: LRUCache[frozenset[str], Any] = LRUCache(1024)
        """What a caller with these labels may use, as `catalog.catalog_of` gives it."""
        self._today = LiveChanges(LATEST)
        self._past: LRUCache[int, LiveChanges] = LRUCache(_PAST_TIMES)

    def changes(self, at: int) -> LiveChanges:
        """Return the collected live changes as of the time `at`."""
        return self._today if at == LATEST else self._past.setdefault(at, LiveChanges(at))


_stores: WeakKeyDictionary[StoredGraph, Store] = WeakKeyDictionary()


def store_of(graph: StoredGraph) -> Store:
    """Return the shared query store of a graph, creating it on first use."""
    if graph not in _stores:
        _stores[graph] = Store(graph)
    return _stores[graph]
