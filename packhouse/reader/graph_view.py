"""The graph as one caller sees it at one time. All that a request reads comes through here."""

import msgspec
import numpy as np
from numpy.typing import NDArray

from packhouse.core.times import LATEST, rfc3339
from packhouse.errors import RequestError
from packhouse.reader.passage_masks import searchable_mask
from packhouse.release.fragments import Fragment, RestrictedValue
from packhouse.release.graph import GUARD, ITEM, VALID_FROM, VALID_TO, Rows, StoredGraph

_LONG = 64  # rows from which whole-array operations beat a loop
_decode_data = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


def _reveal_cell(fragment: Fragment, secret: RestrictedValue) -> None:
    """Puts a restricted value in its cell. The lists are copied, since a live entity's are shared between callers."""
    cells, tokens, breaks = list(fragment.cells), list(fragment.cell_tokens), bytearray(fragment.break_tokens)
    cells[secret.place], tokens[secret.place] = secret.cell, secret.cell_tokens
    breaks[secret.place] = secret.break_tokens
    if secret.at is not None:
        tokens[len(cells)] += secret.tokens  # the citation's
    fragment.cells, fragment.cell_tokens, fragment.break_tokens = cells, tokens, bytes(breaks)


class GraphView:
    def __init__(self, graph: StoredGraph, labels: frozenset[str], as_of: int | None, now: int) -> None:
        self.graph, self.labels = graph, labels
        self.visibility_mask = graph.audiences.visibility_mask(labels)
        self.clock = max(now, graph.manifest.at) if as_of is None else as_of
        """When documents are in force, facts are stale and steps are overdue."""
        self.at = LATEST if as_of is None else as_of
        """Which version of an entity, edge or step is read."""
        self.stale_after = graph.stale_after
        """By source. A replay puts in what held for its pack."""
        self._rules = graph.present_rules if as_of is None else graph.rules

    def find(self, entity: str) -> int | None:
        """None for an entity that is hidden, exactly as for one that does not exist."""
        node = self.graph.find(entity)
        if node is None or not self.visibility_mask[self._rules[node]] or not self.graph.exists(node, self.at):
            return None
        return node

    def require(self, entity: str) -> int:
        if (node := self.find(entity)) is None:
            raise RequestError(404, "There is no such entity.")
        return node

    def is_late(self, origin: str, identifier: str) -> bool:
        """Whether its origin has missed its SLA. What no source has ever held does not wait for one."""
        return self.clock > self.stale_after.get(origin, self.clock) and not self.graph.is_live_only(identifier)

    def entities(self, rows: Rows, most: int) -> tuple[list[int], int]:
        """The first `most` that the caller can see, and how many more there are."""
        if self.at == LATEST:
            return self._first(rows, most, self.at, self._rules)
        items, _ = self._first(rows, len(rows), self.at, self._rules)
        items = [item for item in items if self.graph.exists(item, self.at)]
        return items[:most], max(0, len(items) - most)

    def passages(self, rows: Rows, most: int) -> tuple[list[int], int]:
        return self._first(rows, most, self.clock, self._rules)

    def steps(self, rows: Rows, most: int) -> tuple[list[int], int]:
        return self._first(rows, most, self.at, None)

    def searchable(self, *, archive: bool = False) -> NDArray[np.bool_]:
        """Mark the passages that are in force and that the caller may see. The array is shared, and read-only."""
        return searchable_mask(self.graph, self._flags(), self.clock, archive=archive)

    def fragment(self, node: int) -> Fragment:
        """Of a node that this view has given out, with the restricted values that the caller may see."""
        fragment = self.graph.fragment(node, self.at)
        assert fragment is not None
        if fragment.secrets:
            rules = self.graph.secret_rules(node)
            if shown := [secret for secret in fragment.secrets if self.visibility_mask[rules[secret.guard]]]:
                data = _decode_data(fragment.data)
                for secret in reversed(shown):
                    fragment.text = fragment.text[: secret.start] + secret.text + fragment.text[secret.end :]
                    fragment.tokens += secret.tokens
                    if secret.field:
                        data[secret.field] = msgspec.Raw(secret.value)
                    if secret.at is not None:
                        fragment.at, fragment.updated_at = secret.at, rfc3339(secret.at)
                    if secret.place >= 0:
                        _reveal_cell(fragment, secret)
                fragment.data = msgspec.json.encode(data)
        return fragment

    def _flags(self) -> NDArray[np.bool_]:
        return np.frombuffer(self.visibility_mask, np.bool_)

    def _first(self, rows: Rows, most: int, at: int, rules: memoryview | None) -> tuple[list[int], int]:
        if len(rows) < _LONG:
            visibility_mask, items = self.visibility_mask, []
            for (
                item,
                guard,
                valid_from,
                valid_to,
            ) in rows.tolist():  # most have one row, for which a comprehension is slower
                if (
                    valid_from <= at < valid_to
                    and visibility_mask[guard]
                    and (rules is None or visibility_mask[rules[item]])
                ):
                    items.append(item)
            return (items, 0) if len(items) <= most else (items[:most], len(items) - most)
        flags = self._flags()
        seen = (rows[:, VALID_FROM] <= at) & (at < rows[:, VALID_TO]) & flags[rows[:, GUARD]]
        if rules is not None:
            seen &= flags[np.asarray(rules)[rows[:, ITEM]]]
        places = seen.nonzero()[0]
        return rows[places[:most], ITEM].tolist(), max(0, len(places) - most)
