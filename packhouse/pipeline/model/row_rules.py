"""Apply a rule on a source's rows to whatever else is built from those rows, also through `sql` sources.

Where it cannot follow, the mapping is refused.
"""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import reduce
from typing import NamedTuple

from packhouse.config import cross_checks, graph
from packhouse.config.access import Rule
from packhouse.config.schema import Config
from packhouse.core import access_rules
from packhouse.core.access_rules import Audience, RuleTemplate, RuleTemplates
from packhouse.core.templates import fill
from packhouse.errors import ConfigError
from packhouse.pipeline.land import LandedSource
from packhouse.pipeline.land.decision_selection import select_decisions
from packhouse.pipeline.model.restricted_columns import passed_on, same_table
from packhouse.release.plan import RelationEnd

log = logging.getLogger(__name__)


def collection_key(config: Config, name: str) -> str:
    return f"glossaries.{name}" if name in config.glossaries else f"documents.{name}"


class _RowRule(NamedTuple):
    """The rule of a type, a collection or a source, as it applies to the rows of one source."""

    where: str
    """The key of `packhouse.yml` that it belongs to."""
    rule: Rule
    source: str | None
    """The source that it was stated for."""
    columns: Mapping[str, str]
    """For each column of that source that can fill the rule here, its name here."""
    type: str | None = None
    ends: tuple[RelationEnd, ...] = ()
    """Whoever sees one of these entities of a row passes the rule. With no key, any entity of the type counts."""
    is_default: bool = False

    @property
    def depends_on_the_row(self) -> bool:
        return bool(self.rule.columns or self.rule.like)

    def moved(self, fillers: Mapping[str, str], copies: Mapping[str, str]) -> "_RowRule":
        """Carry the rule across a query. `fillers` renames the rule's columns, and `copies` the keys of its ends."""
        columns = {column: fillers[name] for column, name in self.columns.items() if name in fillers}
        keys = [tuple(copies[c] for c in end.key) if copies.keys() >= set(end.key) else () for end in self.ends]
        return self._replace(columns=columns, ends=tuple(map(RelationEnd, (end.type for end in self.ends), keys)))


class RowRules:
    def __init__(self, config: Config, landed: Mapping[str, LandedSource]) -> None:
        self._config, self._landed = config, landed
        self._stated: dict[str, list[_RowRule]] = {name: [] for name in config.sources}
        self._found: dict[str, list[_RowRule]] = {}
        for one in self._read_mapping():
            assert one.source
            self._record_rule(one.source, one)

    def for_rows(self, where: str, source: str) -> RuleTemplates:
        """Return the rules that a type or collection with no `access` inherits, on top of the default."""
        default = self._config.access.default
        admitted = _audience(default, {column: column for column in default.columns})
        needed = [one for one in self._on(source) if not one.is_default and not self._is_implied(admitted, one)]
        if needed:
            log.warning(
                f"{where} states no `access`, so it takes the rule of {' and '.join(one.where for one in needed)}, "
                "whose rows it is made from."
            )
        return self._carried(where, source, needed, f"State who may see it, under `{where}.access`.")

    def for_link(self, where: str, source: str, *ends: RelationEnd) -> RuleTemplates:
        """Return the rules that an edge or a step inherits, on top of the rules of its ends."""
        # Several rows can make one edge or step. Only the columns of its ends are sure to be the same in them all.
        keys = {column for end in ends for column in end.key}
        needed = [
            one._replace(columns={column: name for column, name in one.columns.items() if name in keys})
            for one in self._uncovered_rules(source, ends)
        ]
        advice = "Attach it to the restricted type, or read it from a `sql` source that states its own `access`."
        return self._carried(where, source, needed, advice)

    def for_type_without_rows(self, where: str, links: Iterable[tuple[str, Sequence[RelationEnd]]]) -> RuleTemplates:
        """Return the rules that a type with no source and no `access` inherits from the links that name it."""
        advice = f"State who may see it, under `{where}.access`."
        guards = [
            self._carried(
                where, source, [one._replace(columns={}) for one in self._uncovered_rules(source, ends)], advice
            )
            for source, ends in links
        ]
        return tuple(dict.fromkeys(rule for guard in guards for rule in guard))

    def _read_mapping(self) -> Iterator[_RowRule]:
        config = self._config
        for name, entity in config.entities.items():
            if entity.source:
                own = RelationEnd(name, entity.key or ())
                one = self._of_type(name)._replace(source=entity.source, ends=(own, *self._lenders(own)))
                if one.depends_on_the_row or not (one.is_default or one.rule.everyone):
                    yield one._replace(columns={column: column for column in one.rule.columns})
        for name, collection in config.documents.items():
            # A fixed rule on a collection is about its text, and says nothing of the rest of the row.
            if collection.source and (rule := collection.access) and rule.columns:
                yield _RowRule(collection_key(config, name), rule, collection.source, {c: c for c in rule.columns})
        for name, source in config.sources.items():
            if source.access and not source.access.everyone:
                yield _RowRule(f"sources.{name}", source.access, name, {})

    def _of_type(self, name: str) -> _RowRule:
        stated = self._config.entities[name].access
        rule = stated or self._config.access.default
        return _RowRule(f"entities.{name}", rule, None, {}, name, (RelationEnd(name, ()),), stated is None)

    def _lenders(self, own: RelationEnd) -> Iterator[RelationEnd]:
        """Yield the entities that a row itself names, where its type's rule is only `like` one of them."""
        entity = self._config.entities[own.type]
        if not entity.access or entity.access.any or entity.access.all:
            return
        for relation in self._config.relations:
            ends = [RelationEnd(graph.type_of(end), graph.key_of(end)) for end in (relation.start, relation.end)]
            if (relation.type, relation.source) == (entity.access.like, entity.source) and own in ends:
                yield from (end for end in ends if end != own)

    def _record_rule(self, source: str, one: _RowRule) -> None:
        """Record a rule for a source and its inputs.

        A type on `select * from orders` also covers its rows in `orders`.
        """
        self._stated[source].append(one)
        if not (one.ends and one.depends_on_the_row):
            return
        for parent in self._landed[source].inputs:
            originals = {copy: name for name, copy in passed_on(self._config, self._landed, parent, source).items()}
            if originals.keys() >= set(one.ends[0].key):
                self._record_rule(parent, one.moved(originals, originals))

    def _on(self, source: str) -> list[_RowRule]:
        if source not in self._found:
            own = self._stated[source]
            inherited = () if self._config.sources[source].access else self._inherited(source)
            found = [*own, *(one for one in inherited if all(one.where != other.where for other in own))]
            self._found[source] = [one for place, one in enumerate(found) if one not in found[:place]]
        return self._found[source]

    def _inherited(self, source: str) -> Iterator[_RowRule]:
        config, landed = self._config, self._landed
        if config.sources[source].journal:
            about = [self._of_type(name) for _, name in select_decisions(config, source).decisions if name]
            yield from (one for one in about if not one.rule.everyone)
        for other in same_table(landed, source):
            names = same_table(landed, other)[source]
            yield from (one.moved(names, names) for one in self._stated[other])
        for parent in landed[source].inputs:
            if above := self._on(parent):
                fillers, copies = (passed_on(config, landed, parent, source, unmixed=flag) for flag in (True, False))
                yield from (one.moved(fillers, copies) for one in above)

    def _uncovered_rules(self, source: str, ends: Sequence[RelationEnd]) -> list[_RowRule]:
        """List the rules on the source's rows that a caller who sees these ends might not pass."""
        entities = self._config.entities
        own = [end for end in ends if (entities[end.type].source, entities[end.type].key) == (source, end.key)]
        if any(entities[end.type].access is None for end in own):
            return []  # that type has taken them all

        def is_covered(one: _RowRule) -> bool:
            if any(end.type == its.type and its.key in ((), end.key) for end in ends for its in one.ends):
                return True
            # A type that states its rule speaks for its own rows. In a flat table, a Buyer is not an Order's row.
            is_other_row = one.source == source and one.type and all(end.key != one.ends[0].key for end in own)
            return bool(own) and not is_other_row

        if not (uncovered := [one for one in self._on(source) if not is_covered(one)]):
            return []
        admitted = reduce(access_rules.intersect, (self._who_sees_end(end, is_own=end in own) for end in ends))
        return [one for one in uncovered if not self._is_implied(admitted, one)]

    def _who_sees_end(self, end: RelationEnd, *, is_own: bool) -> Audience:
        one = self._of_type(end.type)
        key = dict(zip(self._config.entities[end.type].key or (), end.key, strict=False))
        return self._who_sees(one._replace(columns={c: c for c in one.rule.columns} if is_own else key), "another row")

    def _who_sees(self, one: _RowRule, unknown: str | None) -> Audience:
        """Compute a symbolic audience. Each column's value is its name, or `unknown` if this source lacks it."""
        own = _audience(one.rule, {column: one.columns.get(column, unknown) for column in one.rule.columns})
        if not (one.rule.like and one.type):
            return own
        lenders = cross_checks.related_types(self._config, one.type, one.rule.like)
        lent = [self._who_sees(self._of_type(name), unknown) for name in lenders]
        # Any of the types may be at the other end: at most the callers of each, and at least those of all.
        return access_rules.inherited_audience(own, lent) if unknown else reduce(access_rules.intersect, lent, own)

    def _is_implied(self, admitted: Audience, one: _RowRule) -> bool:
        """Return whether all these callers pass the rule anyway, for every row."""
        allowed = self._who_sees(one, None)
        return all(access_rules.admits(allowed, grant) for grant in admitted)

    def _carried(self, where: str, source: str, needed: list[_RowRule], advice: str) -> RuleTemplates:
        for one in needed:
            if one.rule.like:
                cause = f"`like: {one.rule.like}` holds only for a {one.type}"
            elif lost := [column for column in one.rule.columns if column not in one.columns]:
                cause = f"it has no single value of {lost[0]!r} to fill the rule from"
            else:
                continue
            raise ConfigError(
                f"{where}: it is made from rows of {source!r}, which only those who pass the rule of {one.where} may "
                f"see. That rule cannot be carried over: {cause}. {advice}"
            )
        return tuple(dict.fromkeys(map(_renamed, needed)))


def _audience(rule: Rule, values: Mapping[str, str | None]) -> Audience:
    return access_rules.audience_for_row(
        (rule.template,), {column: value and f"{{{value}}}" for column, value in values.items()}
    )


def _renamed(one: _RowRule) -> RuleTemplate:
    names = {column: f"{{{name}}}" for column, name in one.columns.items()}
    return RuleTemplate(*(tuple(fill(label, names) for label in labels) for labels in (one.rule.any, one.rule.all)))
