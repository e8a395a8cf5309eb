"""Find the access rules that read a column which another entity type holds too.

A live event changes one entity. Documents and other entities that are made from the same source row keep the old value
until the next extract, so the reader has to know which of them to close. See `reader/live/row_copies.py`.
"""

from collections.abc import Callable, Iterator, Mapping
from functools import cache

from packhouse.config.schema import Config
from packhouse.core.access_rules import RuleTemplates, columns_of
from packhouse.pipeline.land import LandedSource
from packhouse.pipeline.model.restricted_columns import RestrictedColumns, passed_on, same_table
from packhouse.release.plan import MATCHED_KINDS, Kind, SharedRuleColumn, TypePlan

Column = tuple[str, str]
"""A source, and one of its columns."""
Varying = Callable[[str, tuple[str, ...], set[str]], set[str]]
"""Given a source, a key and some columns: those of the columns that differ between rows with the same key."""


def find_shared_rule_columns(
    config: Config,
    landed: Mapping[str, LandedSource],
    kinds: Mapping[str, Mapping[str, Kind]],
    types: Mapping[str, TypePlan],
    collections: Mapping[str, RuleTemplates],
    restricted: RestrictedColumns,
    varying: Varying,
) -> Iterator[SharedRuleColumn]:
    """List each rule column of a type or collection with each other type whose events can change that column."""
    lineage = _Lineage(config, landed)
    copies = [(one.name, one.source, one.key, one.access_columns) for one in types.values()]
    copies += [
        (f"doc:{name}", one.source, one.key or (), tuple(columns_of(collections[name])))
        for name, one in config.documents.items()
    ]

    def can_keep(source: str, key: tuple[str, ...], columns: set[str]) -> bool:
        """Whether history can store these columns with the entity or document that has this key."""
        more = columns.difference(key)
        return not restricted.on(source, more) and not varying(source, key, more)

    def join(original: TypePlan, column: str, source: str, key: tuple[str, ...]) -> dict[str, str]:
        """Pair the columns that match an original with its copies: the original's key, or else the copy's."""
        assert original.source
        original_kinds = kinds[original.source]
        same = {
            theirs: ours
            for theirs in sorted(original_kinds, key=lambda name: name in original.columns)
            for ours in sorted(kinds[source], key=lambda name: name in key)  # the last one wins
            if {original_kinds[theirs], kinds[source][ours]} <= MATCHED_KINDS
            and lineage.shared((original.source, theirs), (source, ours), same_row=True)
        }
        if column not in same:
            return {}
        if same.keys() >= set(original.key) and can_keep(source, key, {same[name] for name in original.key}):
            return {name: same[name] for name in original.key}
        by_copy = {ours: theirs for theirs, ours in same.items()}
        pairs = {by_copy[name]: name for name in key} if by_copy.keys() >= set(key) else {}
        return pairs if can_keep(original.source, original.key, pairs.keys() - original.columns.keys()) else {}

    for copy, source, key, rule_columns in copies:
        # A column of the key is part of the id. Whatever happens to one order, the Customer C1 stays that of C1.
        for ours in (name for name in rule_columns if source and name in kinds[source] and name not in key):
            for original in (one for one in types.values() if one.name != copy):
                for theirs in lineage.own_columns_like(original, (source or "", ours)):
                    assert source and original.source
                    pairs = join(original, theirs, source, key)
                    comparable = {original.columns[theirs], kinds[source][ours]} <= MATCHED_KINDS
                    outlives = bool(pairs and varying(original.source, tuple(pairs), set(original.key) - pairs.keys()))
                    yield SharedRuleColumn(
                        original.name, theirs, copy, ours, tuple(pairs), tuple(pairs.values()), comparable, outlives
                    )


class _Lineage:
    """Traces columns back through the `sql` sources that pass them on unchanged."""

    def __init__(self, config: Config, landed: Mapping[str, LandedSource]) -> None:
        self._config, self._landed = config, landed
        self._passed_on = cache(lambda parent, query, **options: passed_on(config, landed, parent, query, **options))
        self._origins = cache(self._find_origins)

    def shared(self, first: Column, second: Column, *, same_row: bool = False) -> set[Column]:
        """Return the columns that both are copies of. With `same_row`, no query in between may have mixed rows."""
        return self._origins(first, same_row) & self._origins(second, same_row)

    def own_columns_like(self, plan: TypePlan, other: Column) -> Iterator[str]:
        """Yield the type's columns that come from the same column as `other`, except those that it only looks up."""
        if not plan.source or self._tables(plan.source).isdisjoint(self._tables(other[0])):
            return
        keyed = set.intersection(*({s for s, _ in self._origins((plan.source, name), False)} for name in plan.key))
        for name in plan.columns:
            if name not in plan.key and any(source in keyed for source, _ in self.shared((plan.source, name), other)):
                yield name

    def _tables(self, source: str) -> set[str]:
        own = {source, *same_table(self._landed, source)}
        return own.union(*map(self._tables, self._landed[source].inputs))

    def _find_origins(self, column: Column, same_row: bool) -> set[Column]:
        source, name = column
        others = same_table(self._landed, source)
        found = {column, *((other, names[name]) for other, names in others.items() if name in names)}
        for parent in self._landed[source].inputs:
            for original, copy in self._passed_on(parent, source, unmixed=same_row, joined=True).items():
                if copy == name:
                    found |= self._origins((parent, original), same_row)
        return found
