"""The tables and edges as one caller sees them at one moment. A query reads all its data through this module.

A snapshot is made from a view, inside `with release.view(...)`, and stays valid after that block. It identifies an
entity by its row: an index into its type's stored table, or past the table's end if live events have changed it. It
only ever returns visible rows.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from packhouse.core.times import LATEST
from packhouse.reader.graph_view import GraphView
from packhouse.reader.live.live_graph import LiveGraph
from packhouse.reader.query.arrays import expand_ranges, factorize, join_sorted, join_sorted_unique
from packhouse.reader.query.catalog import Hop, Path
from packhouse.reader.query.live_changes import NODE_BITS, LiveChanges
from packhouse.reader.query.table_store import ID, store_of
from packhouse.reader.query.values import Array, Dictionary, Integers, periods
from packhouse.release.graph import GUARD, ITEM, VALID_FROM, VALID_TO
from packhouse.release.query_tables import MISSING


class Column(NamedTuple):
    """The values of one field for some rows, as codes into a dictionary."""

    codes: Array
    dictionary: Dictionary


def live_changes(view: GraphView, types: set[str], most: int | None = None) -> LiveChanges | int:
    """Catch up with the live changes to these types. If over `most` are unread, return how many remain instead."""
    assert isinstance(view.graph, LiveGraph)
    changes = store_of(view.graph).changes(view.at)
    return changes.advance(view.graph, types, most) or changes


class QuerySnapshot:
    """One caller's unchanging view of the types and relations that a query reads."""

    def __init__(self, view: GraphView, types: set[str], hops: Iterable[Hop]) -> None:
        store, changes = store_of(view.graph), live_changes(view, types)
        assert isinstance(changes, LiveChanges)
        self.view, self.tables, self._arrays = view, store.tables, store.graph_arrays
        self._changed = {name: changes.rows(name) for name in types}
        self._relinked = {
            link_type: changes.edges(link_type) for hop in hops for link_type in (hop.link_type, hop.link_type ^ 1)
        }
        self._sees = np.frombuffer(view.graph.audiences.visibility_mask(view.labels), np.bool_)
        self._rules = self._arrays["present_rules" if view.at == LATEST else "rules"]

    def size(self, name: str) -> int:
        """Return an upper bound on the type's row numbers."""
        changed = self._changed[name]
        return self.tables[name].size + (len(changed.nodes) if changed else 0)

    def all_rows(self, name: str) -> Array:
        """Return every row of the type that the caller may see."""
        table, changed, at = self.tables[name], self._changed[name], self.view.at
        visible = self._sees.take(self._rules[table.first : table.first + table.count])
        if changed:
            visible[changed.nodes[: changed.nodes.searchsorted(table.first + table.count)] - table.first] = False
        if at != LATEST:
            versions = table.versions
            visible = visible[versions["node"] - table.first] & (versions["valid_from"] <= at)
            visible &= at < versions["valid_to"]
        rows = visible.nonzero()[0]
        if changed:
            return np.concatenate([rows, table.size + self._sees[changed.audiences[:, 0]].nonzero()[0]])
        return rows

    def rows_of(self, name: str, nodes: Array) -> Array:
        """Return each node's row, or -1 if it is hidden, missing or of another type."""
        table, changed, at = self.tables[name], self._changed[name], self.view.at
        rows = np.subtract(nodes, table.first, dtype=np.int64)
        if len(self._rules):
            rows[(rows.view(np.uint64) >= table.count) | ~self._sees.take(self._rules.take(nodes, mode="clip"))] = -1
        else:
            rows[:] = -1
        if at != LATEST:
            starts, ends = table.versions["valid_from"], table.versions["valid_to"]
            places = (rows >= 0).nonzero()[0]
            places = places[(at < starts[rows[places]]) | (ends[rows[places]] <= at)]
            rows[places] = -1
            owners, earlier = join_sorted(table.versions["node"][table.count :], nodes[places].astype(np.int32))
            earlier += table.count
            holds = (starts[earlier] <= at) & (at < ends[earlier])
            rows[places[owners[holds]]] = earlier[holds]
        if changed:
            places, own = join_sorted_unique(changed.nodes, nodes)
            rows[places] = np.where(self._sees[changed.audiences[own, 0]], table.size + own, -1)
        return rows

    def find(self, name: str, nodes: Iterable[int | None]) -> Array:
        """Return the distinct rows of those nodes that are visible and of this type."""
        rows = self.rows_of(name, np.array(sorted({node for node in nodes if node is not None}), np.int64))
        return rows[rows >= 0]

    def nodes(self, name: str, rows: Array) -> Array:
        """Return the graph node of each row."""
        nodes, live, own = self._stored(name, self.tables[name].versions["node"], rows)
        if changed := self._changed[name]:
            nodes[live] = changed.nodes[own]
        return nodes

    def follow(self, hop: Hop, rows: Array) -> tuple[Array, Array]:
        """Follow the visible edges from these rows to visible entities.

        Returns each edge's index in `rows`, and its end row.
        """
        nodes = self.nodes(hop.start, rows)
        places, others = self._stored_edges(hop, nodes)
        if relinked := self._relinked[hop.link_type]:
            starts = nodes.astype(np.int64) << NODE_BITS
            replaced, _ = join_sorted_unique(relinked.pairs, starts[places] + others)
            owners, own = expand_ranges(*relinked.pairs.searchsorted([starts, starts + (1 << NODE_BITS)]))
            seen = self._sees[relinked.audiences[own]]
            places = np.concatenate([np.delete(places, replaced), owners[seen]])
            others = np.concatenate([np.delete(others, replaced), relinked.pairs[own[seen]] % (1 << NODE_BITS)])
            order = places.argsort(kind="stable")
            places, others = places[order], others[order]
        reached = self.rows_of(hop.end, others)
        return (places, reached) if (kept := reached >= 0).all() else (places[kept], reached[kept])

    def _stored_edges(self, hop: Hop, nodes: Array) -> tuple[Array, Array]:
        table, at = self.tables[hop.start], self.view.at
        if self._changed[hop.start] and len(stored := (nodes < table.first + table.count).nonzero()[0]) < len(nodes):
            places, others = self._stored_edges(hop, nodes[stored])
            return stored[places], others
        if at == LATEST and (sole := table.neighbours.get(hop.link_type)):
            own = np.subtract(nodes, table.first, dtype=np.int64)
            places = self._sees.take(sole[1].take(own)).nonzero()[0]
            return places, sole[0].take(own if len(places) == len(own) else own[places])
        firsts, groups = self._arrays["first_groups"], self._arrays["groups"]
        places, own = expand_ranges(firsts[nodes], firsts[nodes + 1])
        along = groups[own, 0] == hop.link_type
        places, ranges = places[along], groups[own[along]]
        owners, own = expand_ranges(ranges[:, 1], ranges[:, 2])
        edges = self._arrays["rows"].take(own, axis=0)
        seen = (edges[:, VALID_FROM] <= at) & (at < edges[:, VALID_TO]) & self._sees[edges[:, GUARD]]
        return places[owners[seen]], edges[seen, ITEM]

    def read(self, path: Path, rows: Array) -> Column:
        """Read the path's last field for these rows.

        It is missing for row -1, and wherever the caller may not see it.
        """
        table, changed = self.tables[path.type], self._changed[path.type]
        if path.hops and rows.min(initial=0) < 0:
            found = self.read(path, rows[present := rows >= 0])
            codes = np.full(len(rows), MISSING)
            codes[present] = found.codes
            return Column(codes, found.dictionary)
        codes, live, own = self._stored(
            path.type, table.versions["node"] if path.field == ID else table.codes[path.field], rows
        )
        if path.field == ID:
            codes -= table.first
        if changed and len(live):
            codes = codes.astype(np.int64)
            codes[live] = [table.live_code(row, path.field) for row in changed.rows[own]]
        if path.field != ID and (secret := table.stored.fields[path.field].secret) is not None:
            codes[~self.may_read(path.type, secret, rows)] = MISSING
        column = Column(codes, table.dictionaries[path.field])
        return self._by_period(column, path) if path.is_period else column

    def may_read(self, name: str, secret: int, rows: Array) -> Array:
        """Return, for each row, whether the caller passes one of the type's restricted-field rules (`secrets`)."""
        nodes, live, own = self._stored(name, self.tables[name].versions["node"], rows)
        rules = self._arrays["secret_rules"]
        audiences = rules[nodes, secret] if len(rules) else np.zeros(len(rows), np.int32)
        if changed := self._changed[name]:
            audiences[live] = changed.audiences[own, 1 + secret]
        return self._sees.take(audiences)

    def update_times(self, name: str, rows: Array) -> tuple[Array, Array]:
        """Return when each row last changed, as far as the caller may know, and whether a live event changed it."""
        table, changed = self.tables[name], self._changed[name]

        def read(time: str, flag: str, *, whole: bool) -> tuple[Array, Array]:
            instants, live, own = self._stored(name, table.versions[time], rows)
            flags = self._stored(name, table.versions[flag], rows)[0]
            for place, row in zip(live.tolist(), changed.rows[own] if changed else (), strict=True):
                version = row.version
                instants[place], flags[place] = (not whole and version.open) or (version.updated_at, version.live)
            return instants, flags

        instants, flags = read("updated_at", "live", whole=True)
        if table.plan.all_hidden is None:
            return instants, flags
        sees_all, opened = self.may_read(name, table.plan.all_hidden, rows), read("open_at", "open_live", whole=False)
        return np.where(sees_all, instants, opened[0]), np.where(sees_all, flags, opened[1])

    def _stored(self, name: str, array: Array, rows: Array) -> tuple[Array, Array, Array]:
        """Read a stored array for these rows.

        Also returns the positions and indexes of live rows, for the caller to fill in.
        """
        if not self._changed[name]:
            return array.take(rows), rows[:0], rows[:0]
        live = (rows >= len(array)).nonzero()[0]
        taken = array.take(rows, mode="clip") if len(array) else np.zeros(len(rows), array.dtype)
        return taken, live, rows[live] - len(array)

    def _by_period(self, column: Column, path: Path) -> Column:
        dictionary = column.dictionary
        assert isinstance(dictionary.stored, Integers)
        used, which = factorize(column.codes, len(dictionary))
        stored, added = used[(used >= 0) & (used < dictionary.size)], used[used >= dictionary.size].tolist()
        moments = np.append(dictionary.stored.array[stored], np.array(list(map(dictionary.value, added)), np.int64))
        found = periods(moments, dictionary.kind, path.kind, self.view.graph.plan.zone)
        first = found.min(initial=0)
        distinct, codes = factorize(found - first, found.max(initial=0) - first + 1)
        codes = np.concatenate([used[used == MISSING], codes])
        return Column(codes.take(which), Dictionary(path.kind, Integers(distinct + first)))
